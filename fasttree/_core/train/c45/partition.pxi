# Sending a node's pieces down its branches, one branch at a time and in place.
#
# The pieces are sorted by branch, behind those that lack the value. Those move along, and lie
# just before each branch in its turn, with its share of their weight. So a row takes room once
# for each split above that it has no value for, however many branches there are.

cdef struct Parting:
    Parting* above
    Fork* fork
    Fork** link  # to the first child whose key may yet come
    Span span
    Piece* cursor  # where the pieces without a value begin
    Span missing  # a copy of them, at their whole weight
    Part* parts
    int32_t n_parts, n_taken
    int64_t known_weight
    int32_t n_live  # of the desk's columns
    bint again  # the subtree has been raised, and is taking in its new rows


cdef inline int32_t sort_by_cut(Desk* desk, const Fork* fork, Span span) noexcept nogil:
    """Sort pieces by branch. List the desk's parts, the missing first, and return their number."""
    cdef Ranks ranks = desk.course.ranks[fork.column]
    cdef Piece* holes = <Piece*>desk.sides
    cdef Piece* spare = desk.spare
    cdef int32_t missing = missing_rank(&ranks), rank, i
    cdef Py_ssize_t n_low = 0, n_high = 0, n_missing = 0, is_high
    cdef int64_t known = 0, high = 0
    cdef int32_t cut = fork.cut
    cdef Piece piece
    for i in range(span.count):
        piece = span.pieces[i]
        rank = rank_of_row(&ranks, piece.row)
        if rank == missing:
            holes[n_missing] = piece
            n_missing += 1
            continue
        is_high = place_of_rank(&ranks, rank) > cut
        span.pieces[n_low] = spare[n_high] = piece
        n_low, n_high = n_low + 1 - is_high, n_high + is_high
        known, high = known + piece.weight, high + (piece.weight & -is_high)
    if n_missing:
        memmove(span.pieces + n_missing, span.pieces, n_low * sizeof(Piece))
        memcpy(span.pieces, holes, n_missing * sizeof(Piece))
    memcpy(span.pieces + n_missing + n_low, spare, n_high * sizeof(Piece))
    desk.parts[0], desk.parts[1] = Part(NO_RANK, n_missing, 0), Part(0, n_low, known - high)
    desk.parts[1 + (n_low > 0)] = Part(1, n_high, high)
    return 1 + (n_low > 0) + (n_high > 0)


cdef inline int32_t sort_by_levels(Desk* desk, const Fork* fork, Span span) noexcept nogil:
    """Likewise, by a counting sort that visits only the levels in use."""
    cdef Ranks ranks = desk.course.ranks[fork.column]
    cdef int32_t missing = missing_rank(&ranks), n_used = 1, start = 0, rank, slot, i
    cdef uint32_t* slot_of = desk.worker.spill
    cdef uint32_t* used = desk.cells.labels
    cdef Part* slots = desk.slots
    used[0] = 0
    for i in range(span.count):
        rank = rank_of_row(&ranks, span.pieces[i].row)
        slot_of[i] = used[n_used] = slot = (rank != missing) * (1 + place_of_rank(&ranks, rank))
        n_used += (slots[slot].count == 0) & (slot != 0)
        slots[slot].count += 1
        slots[slot].weight += span.pieces[i].weight
    sort_keys(used, n_used, used)
    for i in range(n_used):
        slot = used[i]
        desk.parts[i] = Part(slot - 1, slots[slot].count, slots[slot].weight)
        slots[slot].count, start = start, start + slots[slot].count
    for i in range(span.count):
        desk.spare[slots[slot_of[i]].count] = span.pieces[i]
        slots[slot_of[i]].count += 1
    for i in range(n_used):
        slots[used[i]] = Part(0, 0, 0)
    memcpy(span.pieces, desk.spare, span.count * sizeof(Piece))
    return n_used


cdef Parting* open_parting(Desk* desk, Fork* fork, Span span, Parting* above) except NULL nogil:
    spend(&desk.worker, 8 * <int64_t>span.count + 64)
    cdef int32_t n_parts = -1 + (
        sort_by_levels(desk, fork, span) if desk.course.n_levels[fork.column]
        else sort_by_cut(desk, fork, span)
    )
    cdef int32_t n_missing = desk.parts[0].count, n
    cdef Parting* parting = <Parting*>borrow(
        &desk.worker.pool, sizeof(Parting) + n_missing * sizeof(Piece) + n_parts * sizeof(Part)
    )
    memset(parting, 0, sizeof(Parting))
    parting.above, parting.fork, parting.link = above, fork, &fork.first
    parting.span, parting.cursor = span, span.pieces
    parting.missing = Span(<Piece*>(parting + 1), n_missing)
    parting.parts, parting.n_parts = <Part*>(parting.missing.pieces + n_missing), n_parts
    memcpy(parting.missing.pieces, span.pieces, n_missing * sizeof(Piece))
    for n in range(n_parts):
        parting.parts[n] = desk.parts[1 + n]
        parting.known_weight += parting.parts[n].weight
    return parting


cdef inline void leave_branch(const Desk* desk, Parting* parting) noexcept nogil:
    """Growth below has shuffled the last branch's pieces. Move its own to the front."""
    cdef Ranks ranks = desk.course.ranks[parting.fork.column]
    cdef int32_t count = parting.parts[parting.n_taken - 1].count, n_kept = 0, i
    cdef Piece* pieces = parting.cursor
    if parting.missing.count:
        for i in range(count + parting.missing.count):
            pieces[n_kept] = pieces[i]
            n_kept += rank_of_row(&ranks, pieces[i].row) != ranks.rest_rank
    parting.cursor += count


cdef bint take_branch(const Desk* desk, Parting* parting, Span* span) noexcept nogil:
    """Give the next branch's pieces. After the last, restore the node's own and return False."""
    cdef Span missing = parting.missing
    cdef int32_t i
    if parting.n_taken:
        leave_branch(desk, parting)
    memcpy(parting.cursor, missing.pieces, missing.count * sizeof(Piece))
    if parting.n_taken == parting.n_parts:
        return False
    cdef Part part = parting.parts[parting.n_taken]
    cdef double share = <double>part.weight / parting.known_weight
    for i in range(missing.count):
        parting.cursor[i].weight = max(<int64_t>(missing.pieces[i].weight * share), 1)
    span[0] = Span(parting.cursor, missing.count + part.count)
    parting.n_taken += 1
    while parting.link[0] != NULL and parting.link[0].key < part.key:
        parting.link = &parting.link[0].next
    return True


cdef inline Fork* branch_child(const Parting* parting) noexcept nogil:
    """Return the child at the branch just taken, or NULL if it has none yet."""
    cdef Fork* child = parting.link[0]
    return child if child != NULL and child.key == parting.parts[parting.n_taken - 1].key else NULL


cdef inline Fork* add_child(Desk* desk, Parting* parting) except NULL nogil:
    cdef Fork* child = new_fork(desk, parting.parts[parting.n_taken - 1].key)
    child.next, parting.link[0] = parting.link[0], child
    return child


cdef inline Parting* close_parting(Desk* desk, Parting* parting) noexcept nogil:
    """Return the one above."""
    cdef Parting* above = parting.above
    give_back(&desk.worker.pool, parting)
    return above
