# The presorted search under absolute error. A side's loss does not follow from its stats, so these
# kernels compute exact gains by tracking the median as rows change sides.
#
# Here a row's rank is its position in the order of the node's targets. The balance of a set of rows
# is the cell of those above the median, less the cell of those below. The set's loss is the
# balance's total, less the median times the balance's weight.
#
# Provides: RegressionCell, RankedTargets, ranked_output, rank_rows, is_heavier_above, loss_of_set,
#     PrefixLosses, allocate_prefix_losses, find_prefix_losses, prefix_gain, has_enough_weight,
#     try_median_span
# Uses: util/numbers, util/memory, util/sorting, data/sorted_index, data/rows, criteria/scales,
#     criteria/stats, state/splits, state/state, state/node_stats, split/choice,
#     split/presorted/estimates

ctypedef fused RegressionCell:
    Sum
    WeightedSum


cdef enum:
    WALK_PER_ROW = 16  # the steps of the median, per row, before `walk_median` gives up


cdef struct RankedTargets:
    # One output's rows in the order of their targets. Ranks count from 1.
    void* cells  # by rank
    double* targets  # by rank, scaled
    int32_t* ranks  # by row number


cdef inline RankedTargets ranked_output(
    const Node* node, const RegressionCell* _kind, int32_t output
) noexcept nogil:
    """Return one output's arrays within `node.search.ranked`."""
    cdef Py_ssize_t size = (node.count + 3) & ~1
    cdef char* memory = <char*>node.search.ranked + output * size * (sizeof(RegressionCell) + 12)
    return RankedTargets(
        memory,
        <double*>(memory + size * sizeof(RegressionCell)),
        <int32_t*>(memory + size * (sizeof(RegressionCell) + 8)),
    )


cdef int rank_rows(ThreadScratch* thread, Node* node, const RegressionCell* kind) except -1 nogil:
    """Allocate and fill `node.search.ranked`. The caller releases it."""
    cdef const Rows* rows = &node.problem.rows
    cdef size_t size = <size_t>rows.n_outputs * (node.count + 3) * (sizeof(RegressionCell) + 12)
    cdef int32_t output, rank, number
    cdef Py_ssize_t first
    cdef RankedTargets ranked
    cdef Scale scale
    cdef double target
    node.search.ranked = allocate(&thread.pool, size)
    for output in range(rows.n_outputs):
        ranked = ranked_output(node, kind, output)
        scale = output_scale(node, output)
        first = output * rows.stride + node.start
        # `walk_median` may stand on the rank past the last, so that needs an empty cell.
        memset(<RegressionCell*>ranked.cells + node.count + 1, 0, sizeof(RegressionCell))
        for rank in range(1, node.count + 1):
            number = rows.order[first + rank - 1]
            ranked.ranks[number] = rank
            row_cell(
                <RegressionCell*>ranked.cells + rank, rows, node.start + number, output, &scale
            )
            target = scaled_target(&scale, rows.target[first + number])
            ranked.targets[rank] = round_to_int(target) if scale.whole else target
    return 0


cdef inline bint is_heavier_above(const RegressionCell* balance, const Scale* scale) noexcept nogil:
    if RegressionCell is Sum:
        return repeats_in(balance.rows) > 0
    else:
        return weight_of(balance, scale) > 0


cdef inline double loss_at_median(
    const RegressionCell* balance, double median, const Scale* scale
) noexcept nogil:
    if RegressionCell is Sum:
        return balance.total - <int64_t>median * repeats_in(balance.rows)
    else:
        return total_of(balance, scale) - median * weight_of(balance, scale)


cdef inline double loss_of_set(
    const Node* node, RegressionCell balance, int32_t output, int32_t n_skipped,
    const uint32_t* row_bits, uint32_t members,
) noexcept nogil:
    """Return one output's loss for the rows whose bits are among `members`.

    Their median lies above the lowest `n_skipped` ranks, and `balance` counts just those as below.
    """
    cdef const Rows* rows = &node.problem.rows
    cdef const uint32_t* order = rows.order + output * rows.stride + node.start
    cdef RankedTargets ranked = ranked_output(node, &balance, output)
    cdef RegressionCell without
    cdef int32_t rank = 0
    for rank in range(n_skipped, node.count):
        without = balance
        add_cell(
            &without,
            <RegressionCell*>ranked.cells + rank + 1,
            -2 * <int64_t>((row_bits[order[rank]] & members) != 0),
        )
        if not is_heavier_above(&without, &node.scale):
            break
        balance = without
    return loss_at_median(&balance, ranked.targets[rank + 1], &node.scale)


cdef bint walk_median(
    RankedTargets ranked, const RegressionCell* whole, const Scale* scale, const int32_t* numbers,
    Py_ssize_t step, int32_t count, int32_t* links, double* losses, double* medians,
) noexcept nogil:
    """Remove rows one by one from a linked list, adding the loss of those that remain to `losses`.

    With equal weights, a removal moves the median by one step at most. If uneven weights move it
    too far in all, return False and leave `losses` unchanged.
    """
    cdef const RegressionCell* cells = <const RegressionCell*>ranked.cells
    cdef int32_t* lower = links
    cdef int32_t* higher = links + count + 2
    cdef double* new_losses = <double*>(links + 2 * (count + 2))
    cdef int64_t budget = WALK_PER_ROW * <int64_t>count
    cdef int32_t median = 1, down, up, rank, i
    cdef RegressionCell balance = whole[0]  # the median itself counts as above
    cdef RegressionCell without
    for rank in range(count + 2):
        lower[rank] = rank - 1
        higher[rank] = rank + 1
    for i in range(count):
        # The usual step, down, up or neither, is taken without a branch to mispredict.
        without = balance
        add_cell(&without, &cells[median], -2)
        down, up = not is_heavier_above(&balance, scale), is_heavier_above(&without, scale)
        rank = median + down * (lower[median] - median)
        add_cell(&balance, &cells[rank], 2 * (down - up))
        median = rank + up * (higher[median] - median)

        # The lower median is the first rank that takes the weight below to half or more.
        while not is_heavier_above(&balance, scale):
            median = lower[median]
            add_cell(&balance, &cells[median], 2)
            budget -= 1
        while True:
            without = balance
            add_cell(&without, &cells[median], -2)
            if not is_heavier_above(&without, scale):
                break
            balance = without
            median = higher[median]
            budget -= 1
        if budget < 0:
            return False
        new_losses[i] = loss_at_median(&balance, ranked.targets[median], scale)
        medians[i * step] = ranked.targets[median]

        rank = ranked.ranks[numbers[i * step]]
        add_cell(&balance, &cells[rank], 2 * (rank < median) - 1)
        higher[lower[rank]] = higher[rank]
        lower[higher[rank]] = lower[rank]
        median += (rank == median) * (higher[rank] - median)
    for i in range(count):
        losses[i * step] += new_losses[i]
    return True


cdef void fenwick_median(
    RankedTargets ranked, RegressionCell* sums, const Scale* scale, const int32_t* numbers,
    Py_ssize_t step, int32_t count, double* losses, double* medians,
) noexcept nogil:
    """Do what `walk_median` does by a Fenwick tree: slower, but O(log n) a row for any weights."""
    cdef const RegressionCell* cells = <const RegressionCell*>ranked.cells
    cdef RegressionCell total, balance, without
    cdef int64_t index, stride
    cdef int32_t rank, i
    memset(sums, 0, (count + 1) * sizeof(RegressionCell))
    memset(&total, 0, sizeof(RegressionCell))
    for i in reversed(range(count)):
        index = rank = ranked.ranks[numbers[i * step]]
        add_cell(&total, &cells[rank], 1)
        while index <= count:
            add_cell(&sums[index], &cells[rank], 1)
            index += index & -index
        balance, index, stride = total, 0, <int64_t>1 << (bit_length(count) - 1)
        while stride:
            if index + stride < count:
                without = balance
                add_cell(&without, &sums[index + stride], -2)
                if is_heavier_above(&without, scale):
                    balance, index = without, index + stride
            stride >>= 1
        losses[i * step] += loss_at_median(&balance, ranked.targets[index + 1], scale)
        medians[i * step] = ranked.targets[index + 1]


cdef struct PrefixLosses:
    # For each position in a sequence of rows: [0] describes the rows before it, and [1] the others.
    double* losses[2]
    double* medians[2]  # of the last output


cdef inline int allocate_prefix_losses(
    ThreadScratch* thread, const Node* node, PrefixLosses* prefix
) except -1 nogil:
    """The caller releases `losses[0]`, which holds all four arrays."""
    cdef Py_ssize_t size = node.count + 1
    prefix.losses[0] = <double*>allocate(&thread.pool, 4 * size * sizeof(double))
    prefix.losses[1] = prefix.losses[0] + size
    prefix.medians[0] = prefix.losses[1] + size
    prefix.medians[1] = prefix.medians[0] + size
    return 0


cdef int fill_prefix_losses(
    ThreadScratch* thread, const Node* node, const RegressionCell* kind, const int32_t* numbers,
    PrefixLosses prefix, int side,
) except -1 nogil:
    """Write the loss and the median of every prefix (side 0) or suffix (side 1) of `numbers`."""
    cdef void* scratch = allocate(&thread.pool, (node.count + 2) * sizeof(RegressionCell))
    cdef Py_ssize_t step = 1 if side else -1
    cdef double* losses = prefix.losses[side] + (0 if side else node.count)
    cdef double* medians = prefix.medians[side] + (0 if side else node.count)
    cdef int32_t output
    cdef RankedTargets ranked
    numbers += 0 if side else node.count - 1
    memset(prefix.losses[side], 0, (node.count + 1) * sizeof(double))
    for output in range(node.problem.rows.n_outputs):
        ranked = ranked_output(node, kind, output)
        if not walk_median(
            ranked, <const RegressionCell*>node.stats + output, &node.scale, numbers, step,
            node.count, <int32_t*>scratch, losses, medians,
        ):
            fenwick_median(
                ranked, <RegressionCell*>scratch, &node.scale, numbers, step, node.count, losses,
                medians,
            )
        count_work(thread, 16 * <int64_t>node.count)
    release(&thread.pool, scratch)
    return 0


cdef int find_prefix_losses(
    ThreadScratch* thread, const Node* node, const RegressionCell* kind, int32_t* numbers,
    PrefixLosses prefix,
) except -1 nogil:
    """Write the losses on both sides of every cut of the rows that the search divides.

    `numbers` lists all the node's rows, with those that are left to surrogates last.
    """
    cdef int32_t n_outside = node.count - node.search.scope.count, i
    fill_prefix_losses(thread, node, kind, numbers, prefix, 0)
    rotate_numbers(numbers, node.count, n_outside, thread.spill)
    fill_prefix_losses(thread, node, kind, numbers, prefix, 1)
    rotate_numbers(numbers, node.count, node.count - n_outside, thread.spill)
    for i in range(node.search.scope.count + 1 if n_outside else 0):
        prefix.losses[1][i] = prefix.losses[1][i + n_outside]
        prefix.medians[1][i] = prefix.medians[1][i + n_outside]
    return 0


cdef inline void rotate_numbers(
    int32_t* numbers, int32_t count, int32_t n_last, uint32_t* spill
) noexcept nogil:
    """Move the last `n_last` numbers to the front."""
    if 0 < n_last < count:
        memcpy(spill, numbers, count * sizeof(int32_t))
        memcpy(numbers, spill + count - n_last, n_last * sizeof(int32_t))
        memcpy(numbers + n_last, spill, (count - n_last) * sizeof(int32_t))


cdef inline double prefix_gain(const Node* node, PrefixLosses prefix, int32_t index) noexcept nogil:
    cdef double unsplit = prefix.losses[0][node.search.scope.count]
    return max(0.0, unsplit - (prefix.losses[0][index] + prefix.losses[1][index]))


cdef inline bint medians_are_monotonic(
    const Node* node, SplitCandidate* cut, double near, double far
) noexcept nogil:
    """Check a cut's monotonic constraint, given the medians before (`near`) and after it."""
    if node.problem.limits.monotonic == NULL:
        return True
    cut.values[cut.stats_on_right] = unscaled_target(&node.scale, near)
    cut.values[1 - cut.stats_on_right] = unscaled_target(&node.scale, far)
    return is_monotonic(node, cut)


cdef inline bint has_enough_weight(const Node* node, const RegressionCell* side) noexcept nogil:
    cdef RegressionCell other = (<const RegressionCell*>node.search.scope.stats)[0]
    add_cell(&other, side, -1)
    cdef double lighter = min(weight_of(side, &node.scale), weight_of(&other, &node.scale))
    return lighter >= node.limits.min_weight


cdef inline void rows_in_index_order(
    const Node* node, const SortedIndex* sorted_index, int32_t* numbers, uint8_t* seen
) noexcept nogil:
    """Write the row numbers of a sorted index, and then those of the rows that it omits."""
    cdef int32_t number_mask = number_mask_of(node), length = sorted_index.length, i
    for i in range(length):
        numbers[i] = row_number(sorted_index.entries[i], number_mask)
    if length < node.count:
        memset(seen, 0, node.count)
        for i in range(length):
            seen[numbers[i]] = True
        for i in range(node.count):
            numbers[length] = i
            length += not seen[i]


cdef int try_median_span(
    ThreadScratch* thread, Node* node, RegressionCell* passed, SplitCandidate* cut, int32_t first,
    int32_t last,
) except -1 nogil:
    """Try the cuts of a sorted index from position `first` to `last`, inclusive."""
    cdef const SortedIndex* sorted_index = &node.presorted.indexes[cut.source]
    cdef int32_t* numbers = <int32_t*>allocate(&thread.pool, (node.count + 1) * sizeof(int32_t))
    cdef int32_t position, index, n_summed
    cdef int missing_left
    cdef double gain
    cdef PrefixLosses prefix
    allocate_prefix_losses(thread, node, &prefix)
    rows_in_index_order(node, sorted_index, numbers, thread.codes)
    for missing_left in range(2 if cut.n_missing and not node.problem.surrogates else 1):
        cut.missing_left = missing_left
        rotate_numbers(numbers, node.count, missing_left * cut.n_missing, thread.spill)
        find_prefix_losses(thread, node, passed, numbers, prefix)
        if node.search.scope.count == node.count:
            node.search.ceiling = prefix.losses[0][node.count]
        clear_stats(passed, node.classes)
        n_summed = 0
        for position in range(first, last + 1):
            index = position + missing_left * cut.n_missing
            gain = prefix_gain(node, prefix, index)
            if (
                gain >= node.best.floor
                and (position == sorted_index.length or sorted_index.entries[position] & NEW_VALUE)
                and has_enough_rows(node, index)
                and medians_are_monotonic(
                    node, cut, prefix.medians[0][index], prefix.medians[1][index]
                )
            ):
                sum_numbered_rows(node, passed, numbers + n_summed, index - n_summed)
                n_summed = index
                cut.position = position
                cut.n_below = node.count - position if cut.stats_on_right else position
                if has_enough_weight(node, passed):
                    keep_if_best(node, passed, gain, cut)
    release(&thread.pool, prefix.losses[0])
    release(&thread.pool, numbers)
    return 0


cdef inline void sum_numbered_rows(
    const Node* node, RegressionCell* stats, const int32_t* numbers, int32_t count
) noexcept nogil:
    """Add the rows with the given numbers to `stats`."""
    cdef int32_t output, i
    cdef RankedTargets ranked
    for output in range(node.problem.rows.n_outputs):
        ranked = ranked_output(node, stats, output)
        for i in range(count):
            add_cell(&stats[output], <RegressionCell*>ranked.cells + ranked.ranks[numbers[i]], 1)
