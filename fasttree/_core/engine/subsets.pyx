# The search for small nodes, where the lists are too short to be worth a pass each.
#
# Each row of a small node gets a bit, so that a cut is a 32-bit set of rows, and all the cuts
# of all the columns lie in one array. A descendant's cuts are those sets masked by its rows.

cdef enum:
    MAX_SMALL_ROWS = 31
    MISSING_FIRST = 1  # the low bit of a tag
    ENTROPY_BITS = 22  # of fixed-point precision, which 31 log 31 leaves room for

cdef uint32_t small_xlogx[MAX_SMALL_ROWS + 1 + PADDING]
for _count in range(1, MAX_SMALL_ROWS + 1):
    small_xlogx[_count] = round(_count * log2(_count) * (1 << ENTROPY_BITS))


cdef struct Subsets:
    # Cuts in the order of their lists. Each array may be read at index -1.
    uint32_t* sets  # the rows that a cut has passed
    uint32_t* tags  # the column times two, plus MISSING_FIRST if those include its missing rows
    int32_t count
    uint32_t members  # the node's rows


cdef struct SmallTree:
    # What the nodes under one small node share.
    const Node* top  # whose lists stay as they are
    uint32_t table_rows[MAX_SMALL_ROWS]  # by bit
    float* estimates
    Subsets shortlist


cdef inline int make_room(Worker* worker, Subsets* subsets, Py_ssize_t room) except -1 nogil:
    room += 2 * LANES
    cdef uint32_t* block = <uint32_t*>borrow(&worker.pool, 2 * room * sizeof(uint32_t))
    block[0] = block[room] = 0
    subsets.sets = block + 1
    subsets.tags = block + room + 1
    subsets.count = 0
    return 0


cdef inline void drop_subsets(Worker* worker, Subsets subsets) noexcept nogil:
    give_back(&worker.pool, subsets.sets - 1)


cdef inline uint32_t add_cuts(
    Subsets* subsets, const List* listed, int32_t number_mask, uint32_t passed, uint32_t tag
) noexcept nogil:
    """Append a list's cuts, given the rows that precede it. Return the rows passed in all."""
    cdef int32_t start = 0
    cdef Ints entries, bits, sets
    cdef Mask live, cuts
    while start <= listed.length:
        live = first_lanes(listed.length - start)
        entries = load(listed.entries + start, live)
        bits = choose(live, spread(1) << ((entries >> 1) & spread(number_mask)), spread(0))
        sets = running_sum(bits) + spread(passed)
        passed = last_lane(sets)
        sets -= bits
        cuts = cuts_among(entries, live) & ~(equal(sets, 0) | equal(sets, subsets.members))
        store(subsets.sets + subsets.count, pack(sets, cuts), ALL_LANES)
        store(subsets.tags + subsets.count, spread(tag), ALL_LANES)
        subsets.count += count_lanes(cuts)
        start += LANES
    return passed


cdef inline void list_subsets(Worker* worker, const Node* top, Subsets* subsets) noexcept nogil:
    cdef int32_t number_mask = numbers_of(top), i
    cdef const List* listed
    cdef uint32_t known, tag
    for i in range(top.n_lists):
        listed = &top.lists[i]
        worker.column_lists[listed.column] = i
        known = add_cuts(subsets, listed, number_mask, 0, 2 * listed.column)
        if missing_from(top, listed):
            tag = 2 * listed.column + MISSING_FIRST
            add_cuts(subsets, listed, number_mask, subsets.members ^ known, tag)


cdef inline void narrow_subsets(Subsets parent, Subsets* child) noexcept nogil:
    """Keep the cuts that part a child's rows, less those that now repeat the one before."""
    cdef Ints members = spread(child.members), sets, tags, changes
    cdef int32_t start = 0, count = 0
    cdef Mask kept
    while start < parent.count:
        sets = load(parent.sets + start, ALL_LANES) & members
        tags = load(parent.tags + start, ALL_LANES)
        changes = sets ^ (load(parent.sets + start - 1, ALL_LANES) & members)
        changes |= tags ^ load(parent.tags + start - 1, ALL_LANES)
        kept = first_lanes(parent.count - start) & ~(
            equal(changes, 0) | equal(sets, 0) | equal(sets ^ members, 0)
        )
        store(child.sets + count, pack(sets, kept), ALL_LANES)
        store(child.tags + count, pack(tags, kept), ALL_LANES)
        count += count_lanes(kept)
        start += LANES
    child.count = count


# Screening ------------------------------------------------------------------------------


cdef struct Groups:
    # Sets of rows that count alike: in regression single rows, with a payload; else classes.
    int32_t sets[MAX_SMALL_ROWS]
    int32_t payloads[MAX_SMALL_ROWS]
    float shares[MAX_SMALL_ROWS]
    int32_t count


cdef inline void group_rows(Worker* worker, Node* node, Groups* groups) noexcept nogil:
    cdef const Rows* rows = &node.problem.rows
    cdef const uint32_t* bits = rows.entry + node.start
    cdef uint32_t* by_class = <uint32_t*>worker.class_sums
    cdef int32_t i, label
    if rows.label == NULL:
        groups.count = node.count
        load_targets(node, <uint32_t*>groups.payloads, 0)
        for i in range(node.count):
            groups.sets[i] = bits[i]
            groups.payloads[i] >>= node.screen.payload_shift
        return

    groups.count = node.classes.count
    for i in range(groups.count):
        by_class[node.classes.labels[i]] = 0
    for i in range(node.count):
        by_class[rows.label[node.start + i]] |= bits[i]
    for i in range(groups.count):
        label = node.classes.labels[i]
        groups.sets[i] = by_class[label]
        groups.shares[i] = node.class_weights[label] / node.weight
    node.screen.unit = node.count if node.problem.criterion.kind == GINI else 2.0**-ENTROPY_BITS
    node.screen.root_slack = 2.0**-16
    node.screen.slack = 0 if node.problem.criterion.kind == GINI else 4 * MAX_SMALL_ROWS


cdef inline Ints split_xlogx(Ints sets, Ints whole) noexcept nogil:
    cdef Ints passed = count_ones(sets & whole), ahead = count_ones(whole) - passed
    return (
        look_up(small_xlogx, MAX_SMALL_ROWS + 1, passed)
        + look_up(small_xlogx, MAX_SMALL_ROWS + 1, ahead)
    )


cdef inline Floats estimate_subsets(
    const Node* node, const Groups* groups, Ints sets, uint32_t members
) noexcept nogil:
    cdef Floats n_passed = to_floats(count_ones(sets)), squares = spread_float(0), excess
    cdef Ints total = spread(0)
    cdef int32_t i
    if node.problem.criterion.kind == ENTROPY:
        total = spread(<int32_t>(node.loss / node.screen.unit)) - split_xlogx(sets, spread(members))
        for i in range(groups.count):
            total += split_xlogx(sets, spread(groups.sets[i]))
        return to_floats(choose(negative(total), spread(0), total))
    if node.problem.criterion.kind == GINI:
        for i in range(groups.count):
            excess = to_floats(count_ones(sets & spread(groups.sets[i])))
            excess -= n_passed * groups.shares[i]
            squares += excess * excess
    else:
        for i in range(groups.count):
            total = choose(overlap(sets, groups.sets[i]), total + spread(groups.payloads[i]), total)
        excess = to_floats(total) - n_passed * node.screen.shares[0]
        squares = excess * excess
    return squares * reciprocal(n_passed * (<float>node.count - n_passed))


cdef inline double screen_subsets(
    Worker* worker, Node* node, Subsets subsets, float* estimates
) noexcept nogil:
    """Write each cut's estimate, or -1 if it is not allowed. Return the highest."""
    cdef Floats barred = spread_float(-1), peak = barred, rated
    cdef int32_t start = 0
    cdef Ints sets
    cdef Groups groups
    group_rows(worker, node, &groups)
    while start < subsets.count:
        sets = load(subsets.sets + start, ALL_LANES) & spread(subsets.members)
        rated = raise_where(
            first_lanes(subsets.count - start) & leave_enough_rows(node, count_ones(sets)),
            barred,
            estimate_subsets(node, &groups, sets, subsets.members),
        )
        store_floats(estimates + start, rated)
        peak = raise_where(ALL_LANES, peak, rated)
        start += LANES
    return highest(peak)


cdef double bar_undrawn(const Node* node, Subsets subsets, float* estimates) noexcept nogil:
    """Leave the drawn columns or, if none can be cut, the first that can. Return the peak."""
    cdef int32_t stand_in = -1, top_priority = -1, column, i
    cdef float peak = -1
    for i in range(subsets.count):
        column = subsets.tags[i] >> 1
        if estimates[i] >= 0 and is_drawn(node, column):
            stand_in = -1
            break
        if estimates[i] >= 0 and column_priority(node, column) > top_priority:
            stand_in, top_priority = column, column_priority(node, column)
    for i in range(subsets.count):
        column = subsets.tags[i] >> 1
        estimates[i] = estimates[i] if is_drawn(node, column) or column == stand_in else -1
        peak = max(peak, estimates[i])
    return peak


# Choosing -------------------------------------------------------------------------------


cdef inline int32_t make_shortlist(
    const Node* node, Subsets subsets, const float* estimates, float floor, Subsets* shortlist
) noexcept nogil:
    """Keep the cuts whose estimate reaches a floor. Return the top priority among them."""
    cdef Floats top = spread_float(-1), rated
    cdef int32_t start = 0, count = 0
    cdef Ints tags
    cdef Mask kept
    while start < subsets.count:
        rated = load_floats(estimates + start)
        kept = reaching(rated, floor)
        tags = load(subsets.tags + start, ALL_LANES)
        store(shortlist.sets + count, pack(load(subsets.sets + start, ALL_LANES), kept), ALL_LANES)
        store(shortlist.tags + count, pack(tags, kept), ALL_LANES)
        top = raise_where(kept, top, to_floats(column_priorities(node, tags >> 1)))
        count += count_lanes(kept)
        start += LANES
    shortlist.count = count
    return <int32_t>highest(top)


cdef inline void try_subset(
    Worker* worker, Node* node, Cell* passed, const Node* top, uint32_t rows_passed, uint32_t tag
) noexcept nogil:
    cdef const Rows* rows = &node.problem.rows
    cdef int32_t n_passed = last_lane(count_ones(spread(rows_passed))), row, which
    cdef Cell cell
    cdef Cut cut
    clear_tally(passed, node.classes)
    for row in range(node.start, node.start + node.count):
        which = row_cell(&cell, rows, row, &node.scale)
        add_cell(&passed[which], &cell, (rows.entry[row] & rows_passed) != 0)
    cut.column = tag >> 1
    cut.source = worker.column_lists[cut.column]
    cut.position = rows_passed
    cut.missing_left = tag & MISSING_FIRST
    cut.tally_is_right = top.lists[cut.source].rest == REST_LOWEST
    cut.n_missing = 0
    if top.lists[cut.source].rest == REST_MISSING:
        cut.n_missing = node.count - known_rows(top, &top.lists[cut.source], node.members)
    cut.n_below = node.count - n_passed if cut.tally_is_right else n_passed
    cut.n_below -= cut.missing_left * cut.n_missing
    if cut.n_below:  # missing values alone are the column's last cut, mirrored
        try_side(node, passed, n_passed, &cut)


cdef inline int32_t known_rows(
    const Node* top, const List* listed, uint32_t members
) noexcept nogil:
    cdef int32_t count = 0, i
    for i in range(listed.length):
        count += members >> row_number(listed.entries[i], numbers_of(top)) & 1
    return count


cdef inline void try_shortlist(
    Worker* worker, Node* node, Cell* passed, const SmallTree* tree, int32_t top_priority
) noexcept nogil:
    """Many columns part a few rows alike. Only the first of them needs an exact gain."""
    cdef Subsets shortlist = tree.shortlist
    cdef int32_t start = 0, first, i
    cdef Mask found = 0
    cdef Ints sets
    while not found:
        found = equal(
            column_priorities(node, load(shortlist.tags + start, ALL_LANES) >> 1), top_priority
        )
        start += LANES
    first = start - LANES + first_lane(found)
    try_subset(worker, node, passed, tree.top, shortlist.sets[first], shortlist.tags[first])

    start = 0
    while start < shortlist.count:
        sets = load(shortlist.sets + start, ALL_LANES) ^ spread(shortlist.sets[first])
        found = first_lanes(shortlist.count - start) & ~(equal(sets, 0) | equal(sets, node.members))
        while found:
            i = start + first_lane(found)
            try_subset(worker, node, passed, tree.top, shortlist.sets[i], shortlist.tags[i])
            found &= found - 1
        start += LANES


cdef inline void search_subsets(
    Worker* worker, Node* node, SmallTree* tree, Subsets subsets
) noexcept nogil:
    cdef double peak = screen_subsets(worker, node, subsets, tree.estimates), floor
    cdef int32_t top_priority
    forget_best(node)
    if node.drawn != NULL:
        peak = bar_undrawn(node, subsets, tree.estimates)
    if peak < 0:
        return
    floor = at_least(&node.screen, peak) - 2 * node.loss / MERIT_STEPS / node.screen.unit
    floor = at_least(&node.screen, max(0.0, floor))
    top_priority = make_shortlist(node, subsets, tree.estimates, floor, &tree.shortlist)
    if node.problem.cell_kind == COUNT:
        try_shortlist(worker, node, <Count*>worker.tallies[0], tree, top_priority)
    else:
        try_shortlist(worker, node, <Sum*>worker.tallies[0], tree, top_priority)
