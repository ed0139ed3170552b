# A gain filter for Gini whose time does not grow with the number of classes. It finds only the peak
# of a sorted index.
#
# Let `pairs` count the ordered pairs of rows that have the same class. A cut's gain is pairs /
# rows, summed over its two sides, less pairs / rows of the node. A row that crosses the cut changes
# each side's pairs by an amount that depends only on how many rows of its class crossed before it.
#
# Provides: prepare_pairs, peak_by_pairs
# Uses: simd/operations, data/sorted_index, criteria/criteria, state/filters, state/state,
#     split/presorted/quantized_filter

cdef enum:
    MIN_PAIRED_CLASSES = 5  # with fewer, a pass for each class is quicker
    MAX_PAIRED_ROWS = 46340  # so that the number of pairs fits in 31 bits


cdef inline void prepare_pairs(Node* node) noexcept nogil:
    """Turn this filter on, by setting `n_pairs`, if it suits the node."""
    cdef GainFilter* gain_filter = &node.filter
    cdef int32_t n, label
    if (
        node.problem.criterion.kind != GINI
        or node.problem.weights.repeat_bits
        or node.problem.layout.n_cells > LANES
        or node.classes.count < MIN_PAIRED_CLASSES
        or node.count > MAX_PAIRED_ROWS
    ):
        return
    gain_filter.slack = 2.0**-20  # the gain is a difference of numbers rounded to float32
    for n in range(node.classes.count):
        label = node.classes.labels[n]
        gain_filter.class_sizes[label] = <uint32_t>node.by_class.weights[label]
        gain_filter.n_pairs += gain_filter.class_sizes[label] * gain_filter.class_sizes[label]


cdef inline Ints agree_in_bit(Ints labels, int32_t bit) noexcept nogil:
    """In lane i, return the mask of the lanes whose label has the same value of `bit` as i."""
    cdef Ints flips = blend(test_bits(lane_indices(), bit), broadcast(0), broadcast(ALL_LANES))
    return broadcast(test_bits(labels, bit)) ^ flips


cdef inline Ints rank_in_class(Ints labels, Ints* passed) noexcept nogil:
    """Return for each row how many of its class came before it. `passed` counts by class."""
    cdef Ints members = (
        agree_in_bit(labels, 1) & agree_in_bit(labels, 2)
        & agree_in_bit(labels, 4) & agree_in_bit(labels, 8)
    )
    cdef Ints earlier = shuffle(members, labels) & ((broadcast(1) << lane_indices()) - broadcast(1))
    cdef Ints ranks = shuffle(passed[0], labels) + popcount_lanes(earlier)
    passed[0] += popcount_lanes(members)
    return ranks


cdef struct PairCounts:
    # The loop works on two vectors of entries at once, since one long chain of dependent steps
    # would stall the processor.
    Ints sizes, passed  # by class
    Ints labels, ranks  # of the later vector
    Ints pairs[2]  # on each side of each cut of the earlier vector
    Ints carried[2]  # the running totals of `pairs`


cdef inline void load_next_labels(PairCounts* counts, Ints labels) noexcept nogil:
    counts.labels, counts.ranks = labels, rank_in_class(labels, &counts.passed)


cdef inline void count_pairs(PairCounts* counts) noexcept nogil:
    cdef Ints gained = 2 * counts.ranks + broadcast(1)
    cdef Ints lost = 2 * shuffle(counts.sizes, counts.labels) - gained
    counts.pairs[0] = sums_before(gained, &counts.carried[0])
    counts.pairs[1] = sums_before(-lost, &counts.carried[1])


cdef float peak_by_pairs(const Node* node, const SortedIndex* sorted_index) noexcept nogil:
    """Return the highest estimate of any cut of a sorted index that has no missing values.

    This reads past the end of the index, but no cut's estimate depends on what it finds there.
    """
    cdef const float* weights = node.problem.rows.cut_weight + node.start
    cdef Ints shift = broadcast(node.filter.quantized_shift)
    cdef Floats n_before = to_floats(lane_indices()), peak = broadcast_float(-1), gains
    cdef Floats whole = broadcast_float(node.count), zero = broadcast_float(0)
    cdef float baseline = node.filter.n_pairs / node.weight
    cdef int32_t start = 0, length = sorted_index.length
    cdef PairCounts counts
    cdef Ints cuts
    counts.sizes = load(node.filter.class_sizes, ALL_LANES)
    counts.passed = counts.carried[0] = broadcast(0)
    counts.carried[1] = broadcast(node.filter.n_pairs)
    load_next_labels(&counts, load(sorted_index.entries, ALL_LANES) >> shift)
    count_pairs(&counts)
    load_next_labels(&counts, load(sorted_index.entries + LANES, ALL_LANES) >> shift)
    while start <= length:
        gains = (whole - n_before) * (to_floats(counts.pairs[0]) - n_before * baseline)
        gains += n_before * to_floats(counts.pairs[1])
        gains = max_floats(zero, gains) * load_floats(weights + start)
        cuts = cuts_among(load(sorted_index.entries + start, ALL_LANES), length - start)
        peak = max_where_odd(cuts, peak, gains)
        n_before += broadcast_float(LANES)
        start += LANES
        count_pairs(&counts)
        load_next_labels(&counts, load(sorted_index.entries + start + LANES, ALL_LANES) >> shift)
    return reduce_max(peak) / node.count
