# The subset search, which finds the best cut of a small node.
#
# The cuts whose estimate might be the best go on a shortlist. Each distinct division of the rows on
# that list then gets one exact gain.
#
# Provides: search_subsets
# Uses: simd/operations, data/sorted_index, data/columns, data/rows, criteria/scales,
#     criteria/stats, state/splits, state/state, state/node_stats, split/choice,
#     split/presorted/estimates, split/presorted/medians, split/presorted/search,
#     split/subsets/subsets, split/subsets/filter


cdef inline void make_shortlist(
    Subsets subsets, const float* estimates, float floor, Subsets* shortlist
) noexcept nogil:
    cdef int32_t start = 0, count = 0
    cdef Mask kept
    while start < subsets.count:
        kept = greater_equal(load_floats(estimates + start), floor)
        keep_cuts(subsets, start, kept, shortlist, count)
        count += count_lanes(kept)
        start += LANES
    shortlist.count = count


cdef inline void keep_cuts(
    Subsets source, int32_t start, Mask kept, Subsets* target, int32_t position
) noexcept nogil:
    """Copy the `kept` lanes of the vector of cuts at `start` to `target`, from `position` on."""
    cdef Ints sets = compress(load(source.sets + start, ALL_LANES), kept)
    store(target.sets + position, sets, ALL_LANES)
    store(target.tags + position, compress(load(source.tags + start, ALL_LANES), kept), ALL_LANES)


cdef inline int32_t first_in_priority(const Node* node, Subsets shortlist) noexcept nogil:
    """Return the index of the first cut of the column that has the highest priority."""
    cdef Floats top = broadcast_float(-1)
    cdef int32_t start = 0, priority
    cdef Mask found = 0
    if shortlist.count == 1:
        return 0
    while start < shortlist.count:
        top = masked_max(
            first_lanes(shortlist.count - start),
            top,
            to_floats(column_priorities(node, load(shortlist.tags + start, ALL_LANES) >> 2)),
        )
        start += LANES
    priority, start = <int32_t>reduce_max(top), 0
    while not found:
        found = equal(
            column_priorities(node, load(shortlist.tags + start, ALL_LANES) >> 2), priority
        )
        start += LANES
    return start - LANES + first_lane(found)


cdef inline void drop_equivalent_cuts(
    Subsets* shortlist, uint32_t one_side, uint32_t members
) noexcept nogil:
    """Remove the cuts that divide the rows into `one_side` and the others, in either order."""
    cdef int32_t start = 0, count = 0
    cdef Ints sets
    cdef Mask kept
    while start < shortlist.count:
        sets = load(shortlist.sets + start, ALL_LANES) ^ broadcast(one_side)
        kept = first_lanes(shortlist.count - start) & ~(equal(sets, 0) | equal(sets, members))
        keep_cuts(shortlist[0], start, kept, shortlist, count)
        count += count_lanes(kept)
        start += LANES
    shortlist.count = count


cdef void try_median_subset(
    Node* node, const RegressionCell* passed, int32_t n_passed, const SplitCandidate* cut
) noexcept nogil:
    """Do what `try_side` does, under absolute error."""
    cdef const uint32_t* bits = node.problem.rows.entry + node.start
    cdef uint32_t members = node.subsets.members, rows_passed = cut.position
    cdef double unsplit = 0, passed_loss = 0, other_loss = 0
    cdef RegressionCell cell
    cdef int32_t output
    if not (has_enough_rows(node, n_passed) and has_enough_weight(node, passed)):
        return
    for output in range(node.problem.rows.n_outputs):
        cell = (<const RegressionCell*>node.stats)[output]
        unsplit += loss_of_set(node, cell, output, 0, bits, members)
        add_cell(&cell, &passed[output], -1)
        other_loss += loss_of_set(node, cell, output, 0, bits, members ^ rows_passed)
        cell = passed[output]
        passed_loss += loss_of_set(node, cell, output, 0, bits, rows_passed)
    keep_if_best(node, passed, max(0.0, unsplit - (passed_loss + other_loss)), cut)


cdef inline void try_subset(
    ThreadScratch* thread, Node* node, Cell* passed, const Node* top, uint32_t rows_passed,
    uint32_t tag,
) noexcept nogil:
    """Try the cut with the set `rows_passed`. That set is stored as the cut's position."""
    cdef Rows rows = node.problem.rows
    cdef int32_t n_passed = rows_in_set(node, rows_passed), which
    cdef Py_ssize_t output, row
    cdef Scale scale
    cdef Cell cell
    cdef SplitCandidate cut
    clear_stats(passed, node.classes)
    for output in range(rows.n_outputs):
        scale = output_scale(node, output)
        for row in range(node.start, node.start + node.count):
            which = row_cell(&cell, &rows, row, output, &scale)
            add_cell(&passed[which], &cell, (rows.entry[row] & rows_passed) != 0)
    cut.column = tag >> 2
    cut.kind = PRESORTED
    cut.source = thread.column_indexes[cut.column] + ((tag & SECOND_INDEX) != 0)
    cut.position = rows_passed
    cut.missing_left = tag & MISSING_FIRST
    cut.stats_on_right = top.presorted.indexes[cut.source].omitted == OMITS_LOWEST
    cut.n_missing = rows_in_set(node, thread.missing_sets[cut.source] & node.subsets.members)
    cut.n_below = node.count - n_passed if cut.stats_on_right else n_passed
    cut.n_below -= cut.missing_left * cut.n_missing
    if not node.problem.criterion.traits.uses_medians:
        try_side(node, passed, n_passed, &cut)
    elif Cell is Sum or Cell is WeightedSum:
        try_median_subset(node, passed, n_passed, &cut)


cdef inline void search_subsets(
    ThreadScratch* thread, Node* node, Cell* passed, SmallTree* tree
) noexcept nogil:
    cdef Subsets* shortlist = &tree.shortlist
    cdef bint has_undrawn = node.limits.drawn != NULL and node.problem.mode != GATHER_RANKS
    cdef double peak, floor = 0
    cdef int32_t first
    if node.count == 2 and not has_undrawn:
        if tree.subsets.count:  # every cut divides two rows in the same way
            first = first_in_priority(node, tree.subsets)
            try_subset(
                thread, node, passed, tree.top, tree.subsets.sets[first], tree.subsets.tags[first]
            )
        return
    peak = filter_subsets(thread, node, tree.subsets, tree.estimates)
    if has_undrawn:
        peak = exclude_undrawn(node, tree.subsets, tree.estimates)
    if peak > 0 and node.problem.criterion.traits.uses_counts:
        # The peak is only an upper bound, so the floor needs the exact gain of its cut.
        make_shortlist(tree.subsets, tree.estimates, peak, shortlist)
        try_subset(thread, node, passed, tree.top, shortlist.sets[0], shortlist.tags[0])
        floor = winning_floor(node)
        reset_best(node)  # another cut of that column may have to stand for these rows
    elif peak > 0:
        floor = floor_for_peak(node, peak)
    make_shortlist(tree.subsets, tree.estimates, floor, shortlist)

    # Under absolute error, often no cut gains anything. The first column then wins.
    cdef bint all_tie = peak == 0 and filters_subsets(node.problem)
    # Many columns divide a few rows in the same way. Only the one that wins the tie needs a gain.
    while shortlist.count:
        first = first_in_priority(node, shortlist[0])
        if all_tie and column_floor(node, shortlist.tags[first] >> 2) > 0:
            return
        try_subset(thread, node, passed, tree.top, shortlist.sets[first], shortlist.tags[first])
        drop_equivalent_cuts(shortlist, shortlist.sets[first], node.subsets.members)
