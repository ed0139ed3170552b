# Choosing the subset of a categorical column's groups that goes left, under absolute error.
#
# Prefixes of an order of the groups use the kernels of presorted/medians.pxi, which also explains
# ranks and balances. To try every subset of a few groups, each group's rows are summed by blocks of
# ranks, and the median of any subset is found by bisecting the blocks.
#
# Provides: try_median_prefixes, try_all_median_subsets
# Uses: util/numbers, util/memory, data/rows, criteria/stats, state/state, split/choice,
#     split/presorted/medians, split/categorical/groups, split/categorical/subsets

cdef enum:
    RANK_BLOCK = 16


cdef inline Py_ssize_t n_rank_blocks(const Node* node) noexcept nogil:
    return (node.count + RANK_BLOCK - 1) // RANK_BLOCK


cdef void sum_rank_blocks(
    const Node* node, const uint32_t* group_of, int32_t n_groups, RegressionCell* sums
) noexcept nogil:
    """Sum each group's rows before each block of ranks. `sums` is by output, block and group."""
    cdef const Rows* rows = &node.problem.rows
    cdef int32_t output, rank
    cdef uint32_t group
    cdef const RegressionCell* cells
    for output in range(rows.n_outputs):
        cells = <const RegressionCell*>ranked_output(node, sums, output).cells
        memset(sums, 0, n_groups * sizeof(RegressionCell))
        for rank in range(node.count):
            if rank % RANK_BLOCK == 0:
                memcpy(sums + n_groups, sums, n_groups * sizeof(RegressionCell))
                sums += n_groups
            group = group_of[rows.order[output * rows.stride + node.start + rank]]
            if group < <uint32_t>n_groups:
                add_cell(&sums[group], &cells[rank + 1], 1)
        sums += n_groups


cdef inline RegressionCell balance_at(
    const RegressionCell* whole, const RegressionCell* sums, uint32_t groups
) noexcept nogil:
    """Return the balance of a set of groups at the start of a block, given that block's sums."""
    cdef RegressionCell balance = whole[0]
    while groups:
        add_cell(&balance, &sums[bit_length(groups & -groups) - 1], -2)
        groups &= groups - 1
    return balance


cdef double union_loss(
    const Node* node, const uint32_t* group_bits, int32_t n_groups, const RegressionCell* sums,
    uint32_t groups,
) noexcept nogil:
    """Return the loss of the groups whose bits are set in `groups`, taken together."""
    cdef Py_ssize_t n_blocks = n_rank_blocks(node), low, high, middle
    cdef int32_t output, group
    cdef double loss = 0
    cdef RegressionCell whole, balance, without
    for output in range(node.problem.rows.n_outputs):
        memset(&whole, 0, sizeof(RegressionCell))
        for group in range(n_groups):
            add_cell(&whole, &sums[n_blocks * n_groups + group], groups >> group & 1)
        low, high, balance = 0, n_blocks, whole
        while high - low > 1:
            middle = (low + high) // 2
            without = balance_at(&whole, sums + middle * n_groups, groups)
            if is_heavier_above(&without, &node.scale):
                low, balance = middle, without
            else:
                high = middle
        loss += loss_of_set(node, balance, output, low * RANK_BLOCK, group_bits, groups)
        sums += (n_blocks + 1) * n_groups
    return loss


cdef int try_median_prefixes(
    ThreadScratch* thread, const Node* node, RegressionCell* left, Grouping* grouping,
    int32_t first, int32_t last, BestSubset* best_subset,
) except -1 nogil:
    """Try each prefix of `first` to `last` groups, and flag the best."""
    cdef int32_t* numbers = <int32_t*>allocate(
        &thread.pool, (node.count + grouping.count + 1) * sizeof(int32_t)
    )
    cdef int32_t* ends = numbers + node.count
    cdef uint32_t* group_of = thread.spill
    cdef int32_t best = 0, length, position, i
    cdef PrefixLosses prefix
    number_groups(thread, node, grouping, group_of)
    ends[0] = 0
    for i in range(grouping.count):
        ends[i + 1] = ends[i] + grouping.groups[i].n_rows
    for i in range(node.count):
        numbers[ends[group_of[i]]] = i
        ends[group_of[i]] += 1
    allocate_prefix_losses(thread, node, &prefix)
    find_prefix_losses(thread, node, left, numbers, prefix)
    best_subset.absolute_error = prefix.losses[0][node.search.scope.count]

    clear_stats(left, node.classes)
    for length in range(1, last + 1):
        add_stats(left, <const RegressionCell*>grouping.groups[length - 1].stats, node.classes, 1)
        position = ends[length - 1]
        if (
            length >= first
            and has_enough_rows(node, position)
            and has_enough_weight(node, left)
            and take_if_better(node, prefix_gain(node, prefix, position), best_subset)
        ):
            best = length
    flag_prefix(grouping, best)
    release(&thread.pool, prefix.losses[0])
    release(&thread.pool, numbers)
    return 0


cdef int try_all_median_subsets(
    ThreadScratch* thread, const Node* node, RegressionCell* left, Grouping* grouping,
    BestSubset* best_subset,
) except -1 nogil:
    cdef int32_t count = grouping.count, n_rows, i
    cdef uint32_t everything = (1u << count) - 1, best = 0, subset
    cdef size_t n_sums = (n_rank_blocks(node) + 1) * count * node.problem.rows.n_outputs
    cdef RegressionCell* sums = <RegressionCell*>allocate(
        &thread.pool, n_sums * sizeof(RegressionCell)
    )
    cdef uint32_t* group_of = thread.spill
    cdef double loss, gain
    sort_by_category(grouping)
    number_groups(thread, node, grouping, group_of)
    sum_rank_blocks(node, group_of, count, sums)
    for i in range(node.count):
        group_of[i] = 1u << group_of[i]  # from here on, a row's group is a bit
    loss = best_subset.absolute_error = union_loss(node, group_of, count, sums, everything)
    for subset in range(1, 1u << (count - 1)):
        flag_subset(grouping, subset)
        n_rows = sum_left(node, grouping, left, NULL)
        if has_enough_rows(node, n_rows) and has_enough_weight(node, left):
            gain = loss - (
                union_loss(node, group_of, count, sums, subset)
                + union_loss(node, group_of, count, sums, everything ^ subset)
            )
            if take_if_better(node, max(gain, 0.0), best_subset):
                best = subset
    flag_subset(grouping, best)
    release(&thread.pool, sums)
    return count_work(thread, <int64_t>256 << count)
