# Surrogate splits, as in CART: the tests on other columns that best imitate a node's split. They
# route the rows that lack the split's column.
#
# Each row that has the split's column votes with its weight: positive for left, and negative for
# right. A surrogate has to agree with more of that weight than sending every row to the heavier
# side would.
#
# Provides: route_by_surrogates
# Uses: util/numbers, util/memory, util/sorting, data/table, data/sorted_index, data/rows,
#     state/splits, state/state, split/presorted/estimates, split/presorted/thresholds,
#     split/categorical/groups

cdef enum:
    MIN_SURROGATE_ROWS = 2  # on each side; a whole sample weight counts as that many rows


cdef struct SurrogateState:
    int64_t* votes  # by row number
    int64_t left, right  # the weight of each side
    int32_t n_voters  # the number of rows that vote, as `rows_in_vote` counts them
    SplitTest* ranking  # a linked list, by falling agreement and then by column


cdef inline int32_t rows_in_vote(const Node* node, int64_t vote) noexcept nogil:
    """Return how many rows a vote stands for."""
    return max(vote, -vote) if node.scale.whole else vote != 0


cdef inline void count_votes(const Node* node, SurrogateState* state) noexcept nogil:
    cdef const Rows* rows = &node.problem.rows
    cdef double unit = node.scale.weight_unit, limb = 1 if node.scale.whole else node.scale.limb
    cdef int64_t weight
    cdef int32_t i
    cdef uint8_t side
    state.left = state.right = state.n_voters = 0
    for i in range(node.count):
        weight = 1
        if rows.weight != NULL:
            weight = max(round_to_int(rows.weight[node.start + i] * unit * limb), 1)
        side = rows.side[node.start + i]
        state.votes[i] = 0 if side == UNDECIDED else -weight if side else weight
        state.left += weight * (side == 0)
        state.right += weight * (side == 1)
        state.n_voters += rows_in_vote(node, state.votes[i])


cdef void rank_surrogate(
    ThreadScratch* thread, const Node* node, SurrogateState* state, SplitTest* test,
    int64_t agreeing,
) noexcept nogil:
    """Insert a test in the ranking, which keeps the best few, and at most one for each column."""
    cdef SplitTest** link = &state.ranking
    cdef SplitTest* dropped
    cdef bint seen = False
    cdef int32_t n_kept = 0
    test.agreement = <double>agreeing / (state.left + state.right)
    test.flags |= SURROGATE
    while link[0] != NULL and (
        link[0].agreement > test.agreement
        or (link[0].agreement == test.agreement and link[0].column <= test.column)
    ):
        link = &link[0].next
    test.next, link[0] = link[0], test

    cdef int32_t column = test.column
    link = &state.ranking
    while link[0] != NULL:
        if n_kept == node.problem.limits.max_surrogates or (seen and link[0].column == column):
            dropped = link[0]
            link[0] = dropped.next
            release(&thread.pool, dropped)
        else:
            seen |= link[0].column == column
            n_kept += 1
            link = &link[0].next


cdef int try_ordered_surrogate(
    ThreadScratch* thread, const Node* node, SurrogateState* state, const SortedIndex* sorted_index
) except -1 nogil:
    """Find the threshold of a sorted index that agrees most with the votes, and rank it."""
    cdef const int64_t* votes = state.votes
    cdef int32_t number_mask = number_mask_of(node), n_voters = state.n_voters, n_passed = 0
    cdef int64_t left = state.left, right = state.right, lead = 0, vote
    cdef int64_t best = max(left, right), agreeing
    cdef int32_t position, last_voter = 0, near = -1, far = -1
    cdef bint descends = sorted_index.omitted == OMITS_LOWEST
    cdef bint changed = False, passed_left = False, improves
    if sorted_index.omitted == OMITS_MISSING:
        left = right = n_voters = 0
        for position in range(sorted_index.length):
            vote = votes[row_number(sorted_index.entries[position], number_mask)]
            left += max(vote, 0)
            right -= min(vote, 0)
            n_voters += rows_in_vote(node, vote)

    for position in range(sorted_index.length + 1):
        vote = 0
        if position < sorted_index.length:
            vote = votes[row_number(sorted_index.entries[position], number_mask)]
            changed |= sorted_index.entries[position] & NEW_VALUE
            if vote == 0:
                continue
        if (changed or vote == 0) and min(n_passed, n_voters - n_passed) >= MIN_SURROGATE_ROWS:
            agreeing = max(right + lead, left - lead)
            improves = agreeing > best or (agreeing == best and descends and near >= 0)
            if improves:  # a tie goes to the lowest threshold
                best, near, far = agreeing, last_voter, position
                passed_left = right + lead >= left - lead
        lead += vote
        n_passed += rows_in_vote(node, vote)
        last_voter, changed = position, False
    if near < 0:
        return 0

    cdef SplitTest* test = new_test(thread, sorted_index.column, 0)
    cdef double one = indexed_value(node, sorted_index, near)
    cdef const ColumnView* source = &node.problem.sources[sorted_index.column]
    cdef double other = value_at(source, row_at(node, sorted_index, far))
    test.placed = place_between(source, min(one, other), max(one, other), NAN)
    test.flags = LOW_RIGHT if passed_left == descends else 0
    rank_surrogate(thread, node, state, test, best)
    return 0


cdef int try_categorical_surrogate(
    ThreadScratch* thread, const Node* node, SurrogateState* state, int32_t source
) except -1 nogil:
    """Send each category to the side that most of its votes are for, and rank that test.

    Missing values and pooled categories are left out, so the test does not decide their side.
    """
    cdef Grouping grouping
    cdef uint32_t* categories = thread.row_categories
    cdef int32_t* slots = thread.category_slots
    cdef int64_t twice_agreeing = 0
    cdef int32_t count = 0, n_left = 0, n_right = 0, i
    cdef Group* group
    grouping.column = node.problem.categorical.columns[source]
    gather_pooled_categories(thread, node, source, categories)
    cdef Py_ssize_t room = min(node.count, grouping.column.n_categories)
    grouping.groups = <Group*>allocate(&thread.pool, room * (sizeof(Group) + sizeof(int64_t)))
    cdef int64_t* leads = <int64_t*>(grouping.groups + room)
    for i in range(node.count):
        if state.votes[i] and categories[i] < <uint32_t>grouping.column.n_categories:
            if slots[categories[i]] == 0:
                grouping.groups[count] = Group(0, categories[i], 0, NULL, False, 0, NULL)
                leads[count] = 0
                count += 1
                slots[categories[i]] = count
            grouping.groups[slots[categories[i]] - 1].n_rows += rows_in_vote(node, state.votes[i])
            leads[slots[categories[i]] - 1] += state.votes[i]
            twice_agreeing += max(state.votes[i], -state.votes[i])
    for i in range(count):
        group = &grouping.groups[i]
        slots[group.category] = 0
        group.left = leads[i] > 0 if leads[i] else state.left > state.right
        twice_agreeing += max(leads[i], -leads[i])
        n_left += group.n_rows * group.left
        n_right += group.n_rows * (not group.left)
    grouping.count = count
    cdef int64_t agreeing = twice_agreeing // 2
    if agreeing > max(state.left, state.right) and min(n_left, n_right) >= MIN_SURROGATE_ROWS:
        rank_surrogate(thread, node, state, test_of_groups(thread, &grouping), agreeing)
    release(&thread.pool, grouping.groups)
    return 0


cdef inline int side_by_surrogates(
    const Problem* problem, SplitTest* test, int32_t row
) noexcept nogil:
    """Return the side from the first surrogate that can route a table row, or UNDECIDED."""
    cdef int side = UNDECIDED
    cdef double value
    cdef Threshold* placed
    while test != NULL and side == UNDECIDED:
        value, placed = raw_value_at(&problem.sources[test.column], row), &test.placed
        side = side_by_test(
            categories_of(test), test.n_categories[0], test.n_categories[1], test.flags,
            placed.threshold, value,
        )
        if fabs(value - placed.threshold) < placed.margin:
            # A threshold is printed within its margin, and must still route this row the same way.
            placed.margin = fabs(value - placed.threshold)
        test = test.next
    return side


cdef int route_by_surrogates(
    ThreadScratch* thread, const Node* node, SplitRecord* record
) except -1 nogil:
    """Find a split's surrogates, and give a side to each row that is marked UNDECIDED."""
    cdef const Problem* problem = node.problem
    cdef uint8_t* sides = problem.rows.side + node.start
    cdef const int8_t* monotonic = problem.limits.monotonic
    cdef const SortedIndex* sorted_index
    cdef SurrogateState state
    cdef int32_t i
    state.votes = thread.by_row.votes
    state.ranking = NULL
    count_votes(node, &state)
    for i in range(node.presorted.n_indexes):
        sorted_index = &node.presorted.indexes[i]
        if sorted_index.column == record.column:
            continue
        if monotonic != NULL and monotonic[sorted_index.column]:
            continue  # as a surrogate, it could move the prediction against its constraint
        try_ordered_surrogate(thread, node, &state, sorted_index)
        count_work(thread, 4 * <int64_t>sorted_index.length)
    for i in range(node.categorical.n_columns):
        if problem.categorical.columns[node.categorical.columns[i]].column != record.column:
            try_categorical_surrogate(thread, node, &state, node.categorical.columns[i])
            count_work(thread, 4 * <int64_t>node.count)
    record.test.next = state.ranking

    cdef int heavier = state.left <= state.right
    if record.missing != MISSING_UNSEEN:
        record.missing = MISSING_RIGHT if heavier else MISSING_LEFT
    for i in range(node.count):
        if sides[i] == UNDECIDED:
            sides[i] = side_by_surrogates(
                problem, state.ranking, problem.rows.row_ids[node.start + i]
            )
            sides[i] = heavier if sides[i] == UNDECIDED else sides[i]
            record.n_left += sides[i] == 0
    return 0
