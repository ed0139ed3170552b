# The search for small nodes, where the lists are too short to be worth a pass each.
#
# Each row of a small node gets a bit, so that a cut is a 32-bit set of rows, and all the cuts
# of all the columns lie in one array. A descendant's cuts are those sets masked by its rows.

cdef enum:
    MAX_SMALL_ROWS = 31
    MAX_UNSCREENED_ROWS = 6  # so few rows can be parted in few enough ways to try them all
    MISSING_FIRST = 1  # in a tag: the set includes the column's missing rows
    SECOND_LIST = 2  # in a tag: of a sparse column
    ENTROPY_BITS = 22  # of fixed-point precision, which 31 log 31 leaves room for

cdef uint32_t small_xlogx[MAX_SMALL_ROWS + 1 + PADDING]
for _count in range(1, MAX_SMALL_ROWS + 1):
    small_xlogx[_count] = round(_count * log2(_count) * (1 << ENTROPY_BITS))


cdef struct Subsets:
    # Cuts in the order of their lists. Each array may be read at index -1.
    uint32_t* sets  # the rows that a cut has passed
    uint32_t* tags  # the column times four, plus flags
    int32_t count
    uint32_t members  # the node's rows


cdef struct SmallTree:
    # What the nodes under one small node share.
    const Node* top  # whose lists stay as they are
    uint32_t table_rows[MAX_SMALL_ROWS]  # by bit
    Subsets subsets  # of the node being searched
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
        if listed.length == 0:
            continue
        tag = 4 * listed.column
        if i and top.lists[i - 1].length and top.lists[i - 1].column == listed.column:
            tag += SECOND_LIST
        else:
            worker.column_lists[listed.column] = i
        known = add_cuts(subsets, listed, number_mask, 0, tag)
        if missing_from(top, listed):
            add_cuts(subsets, listed, number_mask, subsets.members ^ known, tag + MISSING_FIRST)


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


cdef struct Members:
    # Sets of rows that count alike: in regression single rows, with a payload; else classes.
    int32_t sets[MAX_SMALL_ROWS]
    int32_t payloads[MAX_SMALL_ROWS]
    float shares[MAX_SMALL_ROWS]
    int32_t count


cdef inline bint screens_subsets(const Problem* problem) noexcept nogil:
    return problem.rows.weight == NULL and problem.rows.n_outputs == 1 and problem.criterion.kind != POISSON


cdef int32_t most_small_rows(const Problem* problem) noexcept nogil:
    """Return the size up to which a problem's nodes can be searched by subsets."""
    if problem.monotonic != NULL or problem.random_cuts or problem.surrogates or problem.criterion.kind == ABSOLUTE_ERROR:
        return 0  # there, two columns that part the rows alike may not be alike
    if screens_subsets(problem):
        return min(MAX_SMALL_ROWS, 8 + 2 * LANES)
    return MAX_UNSCREENED_ROWS if problem.limits.max_columns == problem.n_columns else 0


cdef inline void gather_members(Worker* worker, Node* node, Members* alike) noexcept nogil:
    cdef const Rows* rows = &node.problem.rows
    cdef const uint32_t* bits = rows.entry + node.start
    cdef uint32_t* by_class = <uint32_t*>worker.class_sums
    cdef int32_t i, label
    if rows.label == NULL:
        alike.count = node.count
        load_targets(node, <uint32_t*>alike.payloads, 0)
        for i in range(node.count):
            alike.sets[i] = bits[i]
            alike.payloads[i] >>= node.screen.payload_shift
        return

    alike.count = node.classes.count
    for i in range(alike.count):
        by_class[node.classes.labels[i]] = 0
    for i in range(node.count):
        by_class[rows.label[node.start + i]] |= bits[i]
    for i in range(alike.count):
        label = node.classes.labels[i]
        alike.sets[i] = by_class[label]
        alike.shares[i] = node.class_weights[label] / node.weight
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
    const Node* node, const Members* alike, Ints sets, uint32_t members
) noexcept nogil:
    cdef Floats n_passed = to_floats(count_ones(sets)), squares = spread_float(0), excess
    cdef Ints total = spread(0)
    cdef int32_t i
    if node.problem.criterion.kind == ENTROPY:
        total = spread(<int32_t>(node.loss / node.screen.unit)) - split_xlogx(sets, spread(members))
        for i in range(alike.count):
            total += split_xlogx(sets, spread(alike.sets[i]))
        return to_floats(choose(negative(total), spread(0), total))
    if node.problem.criterion.kind == GINI:
        for i in range(alike.count):
            excess = to_floats(count_ones(sets & spread(alike.sets[i])))
            excess -= n_passed * alike.shares[i]
            squares += excess * excess
    else:
        for i in range(alike.count):
            total = choose(overlap(sets, alike.sets[i]), total + spread(alike.payloads[i]), total)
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
    cdef Members alike
    cdef bint screened = screens_subsets(node.problem)
    if screened:
        gather_members(worker, node, &alike)
    while start < subsets.count:
        sets = load(subsets.sets + start, ALL_LANES) & spread(subsets.members)
        rated = raise_where(
            first_lanes(subsets.count - start) & leave_enough_rows(node, count_ones(sets)),
            barred,
            estimate_subsets(node, &alike, sets, subsets.members) if screened else spread_float(0),
        )
        store_floats(estimates + start, rated)
        peak = raise_where(ALL_LANES, peak, rated)
        start += LANES
    return highest(peak)


cdef double bar_undrawn(const Node* node, Subsets subsets, float* estimates, bint stand_in) noexcept nogil:
    """Leave the drawn columns, or to stand in, the first that can be cut. Return the peak."""
    cdef int32_t chosen = -1, top_priority = -1, column, i
    cdef float peak = -1
    for i in range(subsets.count if stand_in else 0):
        column = subsets.tags[i] >> 2
        if estimates[i] >= 0 and column_priority(node, column) > top_priority:
            chosen, top_priority = column, column_priority(node, column)
    for i in range(subsets.count):
        column = subsets.tags[i] >> 2
        estimates[i] = estimates[i] if is_drawn(node, column) or column == chosen else -1
        peak = max(peak, estimates[i])
    return peak


# Choosing -------------------------------------------------------------------------------


cdef inline void make_shortlist(
    Subsets subsets, const float* estimates, float floor, Subsets* shortlist
) noexcept nogil:
    cdef int32_t start = 0, count = 0
    cdef Mask kept
    while start < subsets.count:
        kept = reaching(load_floats(estimates + start), floor)
        keep_cuts(subsets, start, kept, shortlist, count)
        count += count_lanes(kept)
        start += LANES
    shortlist.count = count


cdef inline void keep_cuts(Subsets source, int32_t start, Mask kept, Subsets* target, int32_t place) noexcept nogil:
    store(target.sets + place, pack(load(source.sets + start, ALL_LANES), kept), ALL_LANES)
    store(target.tags + place, pack(load(source.tags + start, ALL_LANES), kept), ALL_LANES)


cdef inline int32_t first_in_priority(const Node* node, Subsets shortlist) noexcept nogil:
    cdef Floats top = spread_float(-1)
    cdef int32_t start = 0, priority
    cdef Mask found = 0
    if shortlist.count == 1:
        return 0
    while start < shortlist.count:
        top = raise_where(
            first_lanes(shortlist.count - start),
            top,
            to_floats(column_priorities(node, load(shortlist.tags + start, ALL_LANES) >> 2)),
        )
        start += LANES
    priority, start = <int32_t>highest(top), 0
    while not found:
        found = equal(column_priorities(node, load(shortlist.tags + start, ALL_LANES) >> 2), priority)
        start += LANES
    return start - LANES + first_lane(found)


cdef inline void drop_partition(Subsets* shortlist, uint32_t one_side, uint32_t members) noexcept nogil:
    cdef int32_t start = 0, count = 0
    cdef Ints sets
    cdef Mask kept
    while start < shortlist.count:
        sets = load(shortlist.sets + start, ALL_LANES) ^ spread(one_side)
        kept = first_lanes(shortlist.count - start) & ~(equal(sets, 0) | equal(sets, members))
        keep_cuts(shortlist[0], start, kept, shortlist, count)
        count += count_lanes(kept)
        start += LANES
    shortlist.count = count


cdef inline int32_t known_rows(const Node* top, const List* listed, uint32_t members) noexcept nogil:
    cdef int32_t count = 0, i
    for i in range(listed.length):
        count += members >> row_number(listed.entries[i], numbers_of(top)) & 1
    return count


cdef inline void try_subset(
    Worker* worker, Node* node, Cell* passed, const Node* top, uint32_t rows_passed, uint32_t tag
) noexcept nogil:
    cdef Rows rows = node.problem.rows
    cdef int32_t n_passed = last_lane(count_ones(spread(rows_passed))), output, row, which
    cdef Scale scale
    cdef Cell cell
    cdef Cut cut
    clear_tally(passed, node.classes)
    for output in range(rows.n_outputs):
        scale = output_scale(node, output)
        for row in range(node.start, node.start + node.count):
            which = row_cell(&cell, &rows, row, output, &scale)
            add_cell(&passed[which], &cell, (rows.entry[row] & rows_passed) != 0)
    cut.column = tag >> 2
    cut.kind = LISTED
    cut.source = worker.column_lists[cut.column] + ((tag & SECOND_LIST) != 0)
    cut.position = rows_passed
    cut.missing_left = tag & MISSING_FIRST
    cut.tally_is_right = top.lists[cut.source].rest == REST_LOWEST
    cut.n_missing = 0
    if top.lists[cut.source].rest == REST_MISSING:
        cut.n_missing = node.count - known_rows(top, &top.lists[cut.source], node.members)
    cut.n_below = node.count - n_passed if cut.tally_is_right else n_passed
    cut.n_below -= cut.missing_left * cut.n_missing
    try_side(node, passed, n_passed, &cut)


cdef inline void search_subsets(
    Worker* worker, Node* node, Cell* passed, SmallTree* tree, bint stand_in
) noexcept nogil:
    cdef Subsets* shortlist = &tree.shortlist
    cdef double peak, floor = 0
    cdef int32_t first
    if node.count == 2 and node.drawn == NULL:
        if tree.subsets.count:  # and all part the rows alike
            first = first_in_priority(node, tree.subsets)
            try_subset(worker, node, passed, tree.top, tree.subsets.sets[first], tree.subsets.tags[first])
        return
    peak = screen_subsets(worker, node, tree.subsets, tree.estimates)
    if node.drawn != NULL:
        peak = bar_undrawn(node, tree.subsets, tree.estimates, stand_in)
    if peak > 0:
        floor = at_least(&node.screen, peak) - 2 * node.step / node.screen.unit
        floor = at_least(&node.screen, max(0.0, floor))
    make_shortlist(tree.subsets, tree.estimates, floor, shortlist)

    # Many columns part a few rows alike, and only the first of them needs an exact gain.
    while shortlist.count:
        first = first_in_priority(node, shortlist[0])
        try_subset(worker, node, passed, tree.top, shortlist.sets[first], shortlist.tags[first])
        drop_partition(shortlist, shortlist.sets[first], node.members)
