# The peak of a list under Gini, in a time that does not grow with the number of classes.
#
# A cut's gain is pairs / rows summed over its sides, less that of the node, where `pairs` counts
# the ordered pairs of rows of one class. A row that crosses the cut changes those by an amount
# that depends only on how many of its class crossed before.

cdef enum:
    MIN_PAIRED_CLASSES = 5  # fewer are quicker with a pass each
    MAX_PAIRED_ROWS = 46340  # whose pairs fit in a lane


cdef inline void prepare_pairs(Node* node) noexcept nogil:
    cdef Screen* screen = &node.screen
    cdef int32_t n, label
    if (
        node.problem.criterion.kind != GINI
        or node.problem.repeat_bits
        or node.problem.n_cells > LANES
        or node.classes.count < MIN_PAIRED_CLASSES
        or node.count > MAX_PAIRED_ROWS
    ):
        return
    screen.slack = 2.0**-20  # the gain is a difference of numbers rounded to float32
    for n in range(node.classes.count):
        label = node.classes.labels[n]
        screen.class_sizes[label] = <uint32_t>node.class_weights[label]
        screen.n_pairs += screen.class_sizes[label] * screen.class_sizes[label]


cdef inline Ints agree_in_bit(Ints labels, int32_t bit) noexcept nogil:
    """In each lane, the mask of the labels that agree with the lane's number in a bit."""
    cdef Ints flips = choose(overlap(lane_numbers(), bit), spread(0), spread(ALL_LANES))
    return spread(overlap(labels, bit)) ^ flips


cdef inline Ints rank_in_class(Ints labels, Ints* passed) noexcept nogil:
    """Return how many rows of each one's class came before it. `passed` counts by class."""
    cdef Ints members = (
        agree_in_bit(labels, 1) & agree_in_bit(labels, 2)
        & agree_in_bit(labels, 4) & agree_in_bit(labels, 8)
    )
    cdef Ints earlier = shuffle(members, labels) & ((spread(1) << lane_numbers()) - spread(1))
    cdef Ints ranks = shuffle(passed[0], labels) + count_ones(earlier)
    passed[0] += count_ones(members)
    return ranks


cdef struct Crossing:
    # Two vectors of a list are on their way at once, as one long chain of steps would stall.
    Ints sizes, passed  # by class
    Ints labels, ranks  # of the later vector
    Ints pairs[2]  # on each side of the earlier one's cuts
    Ints carried[2]


cdef inline void take_labels(Crossing* crossing, Ints labels) noexcept nogil:
    crossing.labels, crossing.ranks = labels, rank_in_class(labels, &crossing.passed)


cdef inline void count_pairs(Crossing* crossing) noexcept nogil:
    cdef Ints gained = 2 * crossing.ranks + spread(1)
    cdef Ints lost = 2 * shuffle(crossing.sizes, crossing.labels) - gained
    crossing.pairs[0] = sums_before(gained, &crossing.carried[0])
    crossing.pairs[1] = sums_before(-lost, &crossing.carried[1])


cdef float peak_by_pairs(const Node* node, const List* listed) noexcept nogil:
    """It reads past the list, but no cut depends on what follows it."""
    cdef const float* weights = node.problem.rows.cut_weight + node.start
    cdef Ints shift = spread(node.screen.payload_shift)
    cdef Floats behind = to_floats(lane_numbers()), peak = spread_float(-1), gains
    cdef Floats whole = spread_float(node.count), zero = spread_float(0)
    cdef float baseline = node.screen.n_pairs / node.weight
    cdef int32_t start = 0, length = listed.length
    cdef Crossing crossing
    cdef Mask live
    crossing.sizes = load(node.screen.class_sizes, ALL_LANES)
    crossing.passed = crossing.carried[0] = spread(0)
    crossing.carried[1] = spread(node.screen.n_pairs)
    take_labels(&crossing, load(listed.entries, ALL_LANES) >> shift)
    count_pairs(&crossing)
    take_labels(&crossing, load(listed.entries + LANES, ALL_LANES) >> shift)
    while start <= length:
        gains = (whole - behind) * (to_floats(crossing.pairs[0]) - behind * baseline)
        gains += behind * to_floats(crossing.pairs[1])
        gains = raise_where(ALL_LANES, zero, gains) * load_floats(weights + start)
        live = first_lanes(length - start)
        peak = raise_where(cuts_among(load(listed.entries + start, live), live), peak, gains)
        behind += spread_float(LANES)
        start += LANES
        count_pairs(&crossing)
        take_labels(&crossing, load(listed.entries + start + LANES, ALL_LANES) >> shift)
    return highest(peak) / node.count
