# One walk grows a subtree on the way down, and prunes it on the way up.

cdef double HEAVY_ROW = 16.001  # times the least weight of a branch


cdef struct Seedling:
    # A subtree that is left to any thread, with a copy of its pieces.
    Fork* fork
    Span span


cdef struct Nursery:
    # How the top of a tree is shared out.
    Seedling* seedlings
    int32_t count
    int32_t fewest, most  # pieces in a seedling
    int64_t room  # for pieces
    void* crew  # a Python callable that runs `rate_columns` on several threads
    int64_t crew_values  # in a node that is worth that


cdef inline double least_branch(const Course* course, const Fork* fork, Span span) noexcept nogil:
    """Return the weight that two of a node's branches need.

    Missing values cut rows into pieces. The pieces of a heavy row would pass the usual limit until
    they were tiny, and the leaves would grow with the weights. So there it is one average row.
    """
    cdef double row = fork.weight / fork.n_rows
    cdef bint has_pieces = fork.n_rows < span.count - 1e-6
    return row if has_pieces and row > HEAVY_ROW * course.min_weight else course.min_weight


cdef inline void lay_on_desk(Desk* desk, const Fork* fork, Span span) noexcept nogil:
    cdef int64_t* numbers = desk.passed
    cdef int32_t label, i
    desk.count, desk.weight, desk.n_classes = span.count, fork.weight, 0
    for label in range(desk.course.n_classes):
        numbers[label], desk.tally[desk.n_classes] = desk.n_classes, tally_of(fork)[label]
        desk.n_classes += tally_of(fork)[label] != 0
    for i in range(span.count):
        desk.index[i], desk.weights[i] = span.pieces[i].row, span.pieces[i].weight
        desk.labels[i] = numbers[span.pieces[i].label]


cdef void place_threshold(const Course* course, Fork* fork, const Rating* rating) noexcept nogil:
    """ID3 cuts midway. C4.5 cuts at the table's highest value that is not above that."""
    cdef const Ranks* ranks = &course.ranks[fork.column]
    cdef int32_t low = place_of_rank(ranks, rating.ranks[0]), middle
    cdef int32_t high = place_of_rank(ranks, rating.ranks[1])
    cdef double threshold = midpoint(
        value_in_place(course, fork.column, low), value_in_place(course, fork.column, high)
    )
    if not course.plain:
        while high - low > 1:
            middle = low + (high - low) // 2
            if value_in_place(course, fork.column, middle) <= threshold:
                low = middle
            else:
                high = middle
        threshold = value_in_place(course, fork.column, low)
    cdef double margin = value_in_place(course, fork.column, high) - threshold
    fork.cut, fork.placed = low, Placed(threshold, margin if 0 < margin < INFINITY else 0)


cdef bint search_fork(
    Desk* desk, Fork* fork, Span span, int32_t* n_live, const Nursery* nursery
) except -1 nogil:
    """Choose a node's split, if it has one, and set aside the columns that are spent."""
    cdef const Course* course = desk.course
    cdef int32_t* columns = desk.columns
    cdef int32_t n
    desk.min_weight = least_branch(course, fork, span)
    if fork.training_errors == 0 or fork.weight < 2 * desk.min_weight:
        return False
    lay_on_desk(desk, fork, span)
    if nursery != NULL and <int64_t>span.count * n_live[0] >= nursery.crew_values:
        with gil:
            (<object>nursery.crew)(n_live[0])
    else:
        rate_columns(desk, desk, Share(0, n_live[0]))
    for n in reversed(range(n_live[0])):
        if desk.ratings[columns[n]].is_spent:
            n_live[0] -= 1
            columns[n], columns[n_live[0]] = columns[n_live[0]], columns[n]
    fork.column = choose_column(desk, n_live[0])
    if fork.column != NO_COLUMN and not course.n_levels[fork.column]:
        place_threshold(course, fork, &desk.ratings[fork.column])
    return fork.column != NO_COLUMN


cdef inline Parting* part_fork(
    Desk* desk, Fork* fork, Span span, Parting* above, int32_t n_live, bint again
) except NULL nogil:
    cdef Parting* parting = open_parting(desk, fork, span, above)
    parting.n_live, parting.again = n_live, again
    fork.saw_missing = parting.missing.count > 0
    return parting


cdef Parting* enter_fork(
    Desk* desk, Fork* fork, Span span, Parting* above, const Nursery* nursery
) except? NULL nogil:
    """Return the node's parting, or the one above if it is a leaf."""
    cdef int32_t n_live = desk.course.n_varied if above == NULL else above.n_live
    cdef bint again = above != NULL and above.again, splits = fork.first != NULL
    spend(&desk.worker, 4 * <int64_t>span.count + desk.course.n_classes)
    weigh_fork(desk.course, fork, span)
    if not (again or fork.searched):
        fork.searched = True
        fork.training_errors = errors_in(desk.course, tally_of(fork), fork.weight)
        splits = search_fork(desk, fork, span, &n_live, nursery)
        desk.worker.n_settled += 0 if splits else nearest(fork.n_rows)
    if splits:
        return part_fork(desk, fork, span, above, n_live, again)
    make_leaf(desk.course, fork)
    fork.settled = True
    return above


cdef inline bint set_aside(Desk* desk, Nursery* nursery, Fork* fork, Span span) except -1 nogil:
    if nursery == NULL or not nursery.fewest <= span.count <= min(nursery.most, nursery.room):
        return False
    cdef Piece* pieces = <Piece*>borrow(&desk.worker.pool, span.count * sizeof(Piece))
    memcpy(pieces, span.pieces, span.count * sizeof(Piece))
    nursery.seedlings[nursery.count] = Seedling(fork, Span(pieces, span.count))
    nursery.count += 1
    nursery.room -= span.count
    return True


cdef int develop(Desk* desk, Fork* top, Span span, Nursery* nursery) except -1 nogil:
    """Settle a subtree. With a nursery, only grow its top: a later call will settle that."""
    cdef Parting* parting = enter_fork(desk, top, span, NULL, nursery)
    cdef Fork* fork
    cdef bint is_raised
    while parting != NULL:
        if take_branch(desk, parting, &span):
            fork = branch_child(parting)
            if fork == NULL:
                fork = add_child(desk, parting)
            if parting.again or not (fork.settled or set_aside(desk, nursery, fork, span)):
                parting = enter_fork(desk, fork, span, parting, nursery)
            continue
        fork, span = parting.fork, parting.span
        fork.settled = nursery == NULL
        is_raised = fork.settled and not desk.course.plain and prune_fork(desk, parting)
        parting = close_parting(desk, parting)
        if is_raised:
            parting = part_fork(desk, fork, span, parting, 0, True)
    return 0
