# A gain filter for Gini whose time does not grow with the number of classes.
#
# Let `pairs` be the sum of the squared class weights of some rows. A cut's gain is pairs / weight,
# summed over its two sides, less pairs / weight of the node. A row that crosses the cut changes
# each side's pairs by an amount that depends only on the weight of its own class on that side.
#
# A class's two weights are kept in one word, its balance: the weight before the cut in the low
# half, and the weight after it in the high half.
#
# Provides: suits_pairs, prepare_pairs, filter_by_pairs
# Uses: simd/operations, util/switches, data/sorted_index, criteria/criteria, state/filters,
#     state/state, split/presorted/estimates, split/presorted/quantized_filter

cdef enum:
    MIN_PAIRED_CLASSES = 5  # with fewer, a pass for each class is quicker
    MAX_PAIRED_WEIGHT = 46340  # so that the pairs fit in 31 bits
    CROSSING = -0xFFFF  # what a unit of weight adds to a balance as it crosses the cut
    PAIRED_ENTRIES = 512  # entries whose balances are written before any is read


cdef inline bint suits_pairs(const Node* node) noexcept nogil:
    return (
        node.problem.criterion.kind == GINI
        and node.classes.count >= MIN_PAIRED_CLASSES
        and node.weight <= MAX_PAIRED_WEIGHT
    )


cdef inline void prepare_pairs(Node* node) noexcept nogil:
    """Turn this filter on, by setting `n_pairs`."""
    cdef int32_t n, weight
    node.filter.slack = 2.0**-20  # the gain is a difference of numbers rounded to float32
    for n in range(node.classes.count):
        weight = <int32_t>node.by_class.weights[node.classes.labels[n]]
        node.filter.n_pairs += weight * weight


cdef inline Ints after_crossing(Ints balances, Ints weights) noexcept nogil:
    return <Ints>(<UInts>balances + <UInts>weights - (<UInts>weights << 16))


cdef inline Ints cross_eight_classes(Ints ones, Ints labels, Ints* balances) noexcept nogil:
    """Move a vector of unweighted rows across the cut, and return the balance that each met.

    `ones` has a field of four bits for each of eight classes, with a 1 for the row's own class or
    all 0 if it has another. `labels` picks that field, and `balances` has a lane for each class.
    """
    cdef Ints so_far = prefix_sum(ones), last = broadcast(LANES - 1)
    cdef Ints counts = <Ints>(<UInts>so_far - <UInts>ones)
    cdef Ints fields = (lane_indices() & 7) << 2, met = shuffle(balances[0], labels)
    cdef Ints totals = shuffle(so_far if LANES < 16 else counts, last) >> fields & 15
    if LANES == 16:  # a total may not fit in its field
        totals += shuffle(ones, last) >> fields & 15
    balances[0] = after_crossing(balances[0], totals)
    return after_crossing(met, counts >> (labels << 2) & 15)


cdef inline Py_ssize_t cross_vectors(
    const Node* node, const uint32_t* entries, Py_ssize_t count, uint32_t* by_class, uint32_t* met,
    bint has_sixteen,
) noexcept nogil:
    """`cross_rows` for the full vectors, of up to 8 or 16 classes. Return how many rows it did."""
    cdef Ints shift = broadcast(node.filter.quantized_shift)
    cdef Ints labels, ones, is_high, found, found_high
    cdef Ints low = load(by_class, ALL_LANES), high = load(by_class + 8, ALL_LANES)
    cdef Py_ssize_t start = 0
    while count - start >= LANES:
        labels = load(entries + start, ALL_LANES) >> shift
        is_high = (broadcast(7) - labels) >> broadcast(31)
        labels &= broadcast(7)
        ones = broadcast(1) << (labels << 2)
        found = cross_eight_classes(ones & ~is_high if has_sixteen else ones, labels, &low)
        if has_sixteen:
            found_high = cross_eight_classes(ones & is_high, labels, &high)
            found = blend_by_sign(is_high, found_high, found)
        store(met + start, found, ALL_LANES)
        start += LANES
    store(by_class, low, ALL_LANES)
    store(by_class + 8, high, ALL_LANES)
    return start


cdef inline void cross_rows(
    const Node* node, const uint32_t* entries, Py_ssize_t count, uint32_t* by_class, uint32_t* met,
    bint repeated,
) noexcept nogil:
    """Move some entries' rows across the cut, and write the balance that each met."""
    cdef int shift = node.filter.quantized_shift, repeat_bits = node.problem.weights.repeat_bits
    cdef uint32_t crossing = CROSSING, label, balance
    cdef Py_ssize_t start = 0, i
    if LANES >= 8 and not repeated and node.problem.layout.n_cells <= 8:
        start = cross_vectors(node, entries, count, by_class, met, False)
    elif LANES >= 8 and not repeated and node.problem.layout.n_cells <= 16:
        start = cross_vectors(node, entries, count, by_class, met, True)
    for i in range(start, count):
        label = entries[i] >> shift
        if repeated:
            crossing = <uint32_t>CROSSING * (label & ((1u << repeat_bits) - 1))
            label >>= repeat_bits
        balance = by_class[label]
        by_class[label], met[i] = balance + crossing, balance


cdef struct PairSweep:
    SweepState state
    Ints left, right  # the pairs on each side
    Floats baseline  # pairs / weight of the node
    Floats per_weight


cdef inline Floats estimate_pairs(
    PairSweep* sweep, Ints entries, Ints balances, bint repeated
) noexcept nogil:
    """Return the gain before each entry over the node's weight, for `estimate_cuts` to finish."""
    cdef Ints labels = entries >> sweep.state.shift, repeats = broadcast(1)
    cdef Floats before = running_weight(&sweep.state, &labels, &repeats, repeated)
    cdef Floats after = sweep.state.whole - before
    cdef Ints passed = balances & 0xFFFF, gained = repeats * (passed + passed + repeats)
    cdef Ints lost = repeats * (repeats - (balances >> 15 & 0x1FFFE))
    cdef Floats left = to_floats(sums_before(gained, &sweep.left))
    cdef Floats gains = after * multiply_add(-before, sweep.baseline, left)
    gains = multiply_add(before, to_floats(sums_before(lost, &sweep.right)), gains)
    gains = max_floats(broadcast_float(0), gains * sweep.per_weight)
    return gains * reciprocal(before * after) if repeated else gains


cdef inline void sweep_pairs(
    const Node* node, const SortedIndex* sorted_index, int32_t n_passed, uint32_t* by_class,
    FilterResult* result, Switch _repeated,
) noexcept nogil:
    """Estimate each cut of a sorted index, which `n_passed` rows come before.

    `by_class` has the balance of each label, and is updated. This reads past the end of the index,
    but no cut's estimate depends on what it finds there.
    """
    cdef bint repeated = Switch is On
    cdef const float* weights = node.problem.rows.cut_weight + node.start + n_passed
    cdef const uint32_t* first = sorted_index.entries
    cdef uint32_t met[PAIRED_ENTRIES + PADDING]
    cdef Py_ssize_t start = 0, length = sorted_index.length, count, n
    cdef int32_t left = 0, right = 0, weight = 0
    cdef uint32_t balance
    for n in range(node.classes.count):
        balance = by_class[node.classes.labels[n]]
        weight += balance & 0xFFFF
        left += (balance & 0xFFFF) * (balance & 0xFFFF)
        right += (balance >> 16) * (balance >> 16)
    cdef PairSweep sweep
    sweep.state = start_sweep_state(node, PrefixSums(n_passed, weight, 0), repeated)
    sweep.left, sweep.right = broadcast(left), broadcast(right)
    sweep.baseline = broadcast_float(node.filter.n_pairs / node.weight)
    sweep.per_weight = broadcast_float(1 / node.weight)
    cdef Floats peak = broadcast_float(-1), gains
    cdef FilterResult found = result[0]
    cdef const uint32_t* balances
    cdef Ints entries
    while True:
        count, balances = min(PAIRED_ENTRIES, length - start), met
        store(met + (count & -LANES), broadcast(0), ALL_LANES)
        cross_rows(node, first + start, count, by_class, met, repeated)
        for _ in range(count // LANES):
            entries = load(first + start, ALL_LANES)
            gains = estimate_pairs(&sweep, entries, load(balances, ALL_LANES), repeated)
            peak = estimate_cuts(gains, weights, entries, peak, start, &found)
            start, balances = start + LANES, balances + LANES
        if count < PAIRED_ENTRIES:
            break
    entries = load(first + start, ALL_LANES)
    gains = estimate_pairs(&sweep, entries, load(balances, ALL_LANES), repeated)
    peak = estimate_cuts(gains, weights, cuts_among(entries, length - start), peak, start, &found)
    found.peak = max(found.peak, reduce_max(peak))
    result[0] = found


cdef void filter_by_pairs(
    const Node* node, const SortedIndex* sorted_index, uint32_t* by_class, FilterResult* result
) noexcept nogil:
    """Estimate each cut, with any missing values last and then first. `by_class` is scratch."""
    cdef int32_t n_missing = count_missing(node, sorted_index), missing_first, label, n
    cdef uint32_t whole, passed
    for missing_first in range(1 + (n_missing > 0)):
        for n in range(node.classes.count):
            label = node.classes.labels[n]
            whole = <uint32_t>node.by_class.weights[label]
            passed = by_class[label] >> 16 if missing_first else 0
            by_class[label] = passed | (whole - passed) << 16
        if node.problem.weights.repeat_bits:
            sweep_pairs(node, sorted_index, missing_first * n_missing, by_class, result, ON)
        else:
            sweep_pairs(node, sorted_index, missing_first * n_missing, by_class, result, OFF)
