# Absolute error. A side's loss is not a function of its tally, so these kernels give exact
# gains from the node's rows in the order of their targets, called ranks here.
#
# The loss of a set is the total above its median, less the total below, less the median times
# the like difference in weight. That difference of two cells is the set's "tilt".

ctypedef fused Summed:
    Sum
    WeightedSum


cdef enum:
    WALK_PER_ROW = 16  # steps of the median that a linked list may take, before a tree is used
    RANK_BLOCK = 16


cdef struct Ranked:
    # One output of a node. Ranks count from 1.
    void* cells  # by rank
    double* targets  # by rank, scaled
    int32_t* ranks  # by row number


cdef inline Ranked ranked_output(const Node* node, const Summed* _kind, int32_t output) noexcept nogil:
    cdef Py_ssize_t size = (node.count + 2) & ~1
    cdef char* memory = <char*>node.ranked + output * size * (sizeof(Summed) + 12)
    return Ranked(
        memory, <double*>(memory + size * sizeof(Summed)), <int32_t*>(memory + size * (sizeof(Summed) + 8))
    )


cdef int rank_rows(Worker* worker, Node* node, const Summed* kind) except -1 nogil:
    """Fill `node.ranked`, which the caller gives back."""
    cdef const Rows* rows = &node.problem.rows
    cdef size_t size = <size_t>rows.n_outputs * (node.count + 2) * (sizeof(Summed) + 12)
    cdef int32_t output, rank, number
    cdef Py_ssize_t first
    cdef Ranked ranked
    cdef Scale scale
    cdef double target
    node.ranked = borrow(&worker.pool, size)
    for output in range(rows.n_outputs):
        ranked = ranked_output(node, kind, output)
        scale = output_scale(node, output)
        first = output * rows.stride + node.start
        for rank in range(1, node.count + 1):
            number = rows.order[first + rank - 1]
            ranked.ranks[number] = rank
            row_cell(<Summed*>ranked.cells + rank, rows, node.start + number, output, &scale)
            target = scaled_target(&scale, rows.target[first + number])
            ranked.targets[rank] = nearest(target) if scale.whole else target
    return 0


cdef inline double loss_at(const Summed* tilt, double median, const Scale* scale) noexcept nogil:
    return total_of(tilt, scale) - median * weight_of(tilt, scale)


cdef bint walk_median(
    Ranked ranked, const Summed* whole, const Scale* scale, const int32_t* numbers, Py_ssize_t step,
    int32_t count, int32_t* links, double* losses, double* medians,
) noexcept nogil:
    """Remove rows one by one from a linked list, adding the loss of what is left to `losses`.

    Equal weights move the median a step at most. Return False, having added nothing, if uneven
    ones move it too far in all.
    """
    cdef const Summed* cells = <const Summed*>ranked.cells
    cdef int32_t* lower = links
    cdef int32_t* higher = links + count + 2
    cdef double* found = <double*>(links + 2 * (count + 2))
    cdef int64_t budget = WALK_PER_ROW * <int64_t>count
    cdef int32_t median = 1, rank, i
    cdef Summed tilt = whole[0]  # with the median counted above
    cdef Summed without
    for rank in range(count + 2):
        lower[rank] = rank - 1
        higher[rank] = rank + 1
    for i in range(count):
        # The lower median is the first rank that takes the weight below to half or more.
        while weight_of(&tilt, scale) <= 0:
            median = lower[median]
            add_cell(&tilt, &cells[median], 2)
            budget -= 1
        while True:
            without = tilt
            add_cell(&without, &cells[median], -2)
            if weight_of(&without, scale) <= 0:
                break
            tilt = without
            median = higher[median]
            budget -= 1
        if budget < 0:
            return False
        found[i] = loss_at(&tilt, ranked.targets[median], scale)
        medians[i * step] = ranked.targets[median]

        rank = ranked.ranks[numbers[i * step]]
        add_cell(&tilt, &cells[rank], 1 if rank < median else -1)
        higher[lower[rank]] = higher[rank]
        lower[higher[rank]] = lower[rank]
        median = higher[rank] if rank == median else median
    for i in range(count):
        losses[i * step] += found[i]
    return True


cdef void descend_to_median(
    Ranked ranked, Summed* sums, const Scale* scale, const int32_t* numbers, Py_ssize_t step,
    int32_t count, double* losses, double* medians,
) noexcept nogil:
    """As `walk_median`, by a Fenwick tree: slower, but O(log n) a row for any weights."""
    cdef const Summed* cells = <const Summed*>ranked.cells
    cdef Summed held, tilt, without
    cdef int64_t place, stride
    cdef int32_t rank, i
    memset(sums, 0, (count + 1) * sizeof(Summed))
    memset(&held, 0, sizeof(Summed))
    for i in reversed(range(count)):
        place = rank = ranked.ranks[numbers[i * step]]
        add_cell(&held, &cells[rank], 1)
        while place <= count:
            add_cell(&sums[place], &cells[rank], 1)
            place += place & -place
        tilt, place, stride = held, 0, <int64_t>1 << (bit_length(count) - 1)
        while stride:
            if place + stride < count:
                without = tilt
                add_cell(&without, &sums[place + stride], -2)
                if weight_of(&without, scale) > 0:
                    tilt, place = without, place + stride
            stride >>= 1
        losses[i * step] += loss_at(&tilt, ranked.targets[place + 1], scale)
        medians[i * step] = ranked.targets[place + 1]


cdef struct Profile:
    # For each place in a sequence of rows, the rows before it and those from it on.
    double* losses[2]
    double* medians[2]  # of the last output


cdef inline int make_profile(Worker* worker, const Node* node, Profile* profile) except -1 nogil:
    """The caller gives `losses[0]` back."""
    cdef Py_ssize_t size = node.count + 1
    profile.losses[0] = <double*>borrow(&worker.pool, 4 * size * sizeof(double))
    profile.losses[1] = profile.losses[0] + size
    profile.medians[0] = profile.losses[1] + size
    profile.medians[1] = profile.medians[0] + size
    return 0


cdef int fill_profile(
    Worker* worker, const Node* node, const Summed* kind, const int32_t* numbers, Profile profile, int side
) except -1 nogil:
    cdef void* scratch = borrow(&worker.pool, (node.count + 2) * sizeof(Summed))
    cdef Py_ssize_t step = 1 if side else -1
    cdef double* losses = profile.losses[side] + (0 if side else node.count)
    cdef double* medians = profile.medians[side] + (0 if side else node.count)
    cdef int32_t output
    cdef Ranked ranked
    numbers += 0 if side else node.count - 1
    memset(profile.losses[side], 0, (node.count + 1) * sizeof(double))
    for output in range(node.problem.rows.n_outputs):
        ranked = ranked_output(node, kind, output)
        if not walk_median(
            ranked, <const Summed*>node.tally + output, &node.scale, numbers, step, node.count,
            <int32_t*>scratch, losses, medians,
        ):
            descend_to_median(ranked, <Summed*>scratch, &node.scale, numbers, step, node.count, losses, medians)
        spend(worker, 16 * <int64_t>node.count)
    give_back(&worker.pool, scratch)
    return 0


cdef int profile_sequence(
    Worker* worker, const Node* node, const Summed* kind, int32_t* numbers, Profile profile
) except -1 nogil:
    """Profile the scope's rows, which come first in a sequence of all the node's."""
    cdef int32_t n_outside = node.count - node.scope.count, i
    fill_profile(worker, node, kind, numbers, profile, 0)
    rotate(numbers, node.count, n_outside, worker.spill)
    fill_profile(worker, node, kind, numbers, profile, 1)
    rotate(numbers, node.count, node.count - n_outside, worker.spill)
    for i in range(node.scope.count + 1 if n_outside else 0):
        profile.losses[1][i] = profile.losses[1][i + n_outside]
        profile.medians[1][i] = profile.medians[1][i + n_outside]
    return 0


cdef inline void rotate(int32_t* numbers, int32_t count, int32_t n_last, uint32_t* spill) noexcept nogil:
    """Move the last numbers to the front."""
    if 0 < n_last < count:
        memcpy(spill, numbers, count * sizeof(int32_t))
        memcpy(numbers, spill + count - n_last, n_last * sizeof(int32_t))
        memcpy(numbers + n_last, spill, (count - n_last) * sizeof(int32_t))


cdef inline double profile_gain(const Node* node, Profile profile, int32_t place) noexcept nogil:
    return max(
        0.0, profile.losses[0][node.scope.count] - (profile.losses[0][place] + profile.losses[1][place])
    )


cdef inline bint allows_medians(const Node* node, Cut* cut, double near, double far) noexcept nogil:
    if node.problem.monotonic == NULL:
        return True
    cut.values[cut.tally_is_right] = unscaled_target(&node.scale, near)
    cut.values[1 - cut.tally_is_right] = unscaled_target(&node.scale, far)
    return keeps_monotonic(node, cut)


cdef inline bint has_enough_weight(const Node* node, const Summed* side) noexcept nogil:
    cdef Summed other = (<const Summed*>node.scope.tally)[0]
    add_cell(&other, side, -1)
    return min(weight_of(side, &node.scale), weight_of(&other, &node.scale)) >= node.min_weight


cdef inline void sequence_list(const Node* node, const List* listed, int32_t* numbers, uint8_t* seen) noexcept nogil:
    cdef int32_t number_mask = numbers_of(node), length = listed.length, i
    for i in range(length):
        numbers[i] = row_number(listed.entries[i], number_mask)
    if length < node.count:
        memset(seen, 0, node.count)
        for i in range(length):
            seen[numbers[i]] = True
        for i in range(node.count):
            numbers[length] = i
            length += not seen[i]


cdef int try_median_span(
    Worker* worker, Node* node, Summed* passed, Cut* cut, int32_t first, int32_t last
) except -1 nogil:
    """Try the cuts of a list from one position to another."""
    cdef const List* listed = &node.lists[cut.source]
    cdef int32_t* numbers = <int32_t*>borrow(&worker.pool, (node.count + 1) * sizeof(int32_t))
    cdef int32_t position, place, n_tallied
    cdef int missing_left
    cdef double gain
    cdef Profile profile
    make_profile(worker, node, &profile)
    sequence_list(node, listed, numbers, worker.codes)
    for missing_left in range(2 if cut.n_missing and not node.problem.surrogates else 1):
        cut.missing_left = missing_left
        rotate(numbers, node.count, missing_left * cut.n_missing, worker.spill)
        profile_sequence(worker, node, passed, numbers, profile)
        clear_tally(passed, node.classes)
        n_tallied = 0
        for position in range(first, last + 1):
            place = position + missing_left * cut.n_missing
            gain = profile_gain(node, profile, place)
            if (
                gain >= node.best.floor
                and (position == listed.length or listed.entries[position] & NEW_VALUE)
                and has_enough_rows(node, place)
                and allows_medians(node, cut, profile.medians[0][place], profile.medians[1][place])
            ):
                tally_numbers(node, passed, numbers + n_tallied, place - n_tallied)
                n_tallied = place
                cut.position = position
                cut.n_below = node.count - position if cut.tally_is_right else position
                if has_enough_weight(node, passed):
                    offer(node, passed, gain, cut)
    give_back(&worker.pool, profile.losses[0])
    give_back(&worker.pool, numbers)
    return 0


cdef inline void tally_numbers(const Node* node, Summed* tally, const int32_t* numbers, int32_t count) noexcept nogil:
    cdef int32_t output, i
    cdef Ranked ranked
    for output in range(node.problem.rows.n_outputs):
        ranked = ranked_output(node, tally, output)
        for i in range(count):
            add_cell(&tally[output], <Summed*>ranked.cells + ranked.ranks[numbers[i]], 1)


# Any union of a few groups of rows --------------------------------------------------------


cdef inline Py_ssize_t n_rank_blocks(const Node* node) noexcept nogil:
    return (node.count + RANK_BLOCK - 1) // RANK_BLOCK


cdef void sum_rank_blocks(
    const Node* node, const uint32_t* group_of, int32_t n_groups, Summed* sums
) noexcept nogil:
    """Write each group's cell before each block of ranks: by output, block and group."""
    cdef const Rows* rows = &node.problem.rows
    cdef int32_t output, rank
    cdef uint32_t group
    cdef const Summed* cells
    for output in range(rows.n_outputs):
        cells = <const Summed*>ranked_output(node, sums, output).cells
        memset(sums, 0, n_groups * sizeof(Summed))
        for rank in range(node.count):
            if rank % RANK_BLOCK == 0:
                memcpy(sums + n_groups, sums, n_groups * sizeof(Summed))
                sums += n_groups
            group = group_of[rows.order[output * rows.stride + node.start + rank]]
            if group < <uint32_t>n_groups:
                add_cell(&sums[group], &cells[rank + 1], 1)
        sums += n_groups


cdef inline Summed tilt_at(const Summed* whole, const Summed* sums, uint32_t groups) noexcept nogil:
    cdef Summed tilt = whole[0]
    while groups:
        add_cell(&tilt, &sums[bit_length(groups & -groups) - 1], -2)
        groups &= groups - 1
    return tilt


cdef double union_loss(
    const Node* node, const uint32_t* group_of, int32_t n_groups, const Summed* sums,
    uint32_t groups, double* median,
) noexcept nogil:
    """Return the loss of a set of groups, by bisecting the blocks, and set its median."""
    cdef const Rows* rows = &node.problem.rows
    cdef Py_ssize_t n_blocks = n_rank_blocks(node), low, high, middle
    cdef int32_t output, rank = 0, group
    cdef const uint32_t* order
    cdef double loss = 0
    cdef Summed whole, tilt, without
    cdef Ranked ranked
    for output in range(rows.n_outputs):
        ranked = ranked_output(node, sums, output)
        memset(&whole, 0, sizeof(Summed))
        for group in range(n_groups):
            add_cell(&whole, &sums[n_blocks * n_groups + group], groups >> group & 1)
        low, high, tilt = 0, n_blocks, whole
        while high - low > 1:
            middle = (low + high) // 2
            without = tilt_at(&whole, sums + middle * n_groups, groups)
            if weight_of(&without, &node.scale) > 0:
                low, tilt = middle, without
            else:
                high = middle
        order = rows.order + output * rows.stride + node.start
        for rank in range(low * RANK_BLOCK, node.count):
            without = tilt
            add_cell(&without, <Summed*>ranked.cells + rank + 1, -2 * <int64_t>(groups >> group_of[order[rank]] & 1))
            if weight_of(&without, &node.scale) <= 0:
                break
            tilt = without
        median[0] = ranked.targets[rank + 1]
        loss += loss_at(&tilt, median[0], &node.scale)
        sums += (n_blocks + 1) * n_groups
    return loss
