# A screen estimates the gain of every cut of a list, quickly and within a known error. Only
# the few cuts that might be the best then go to the exact comparison.
#
# Unweighted Gini and squared error work on the entries' payloads, a vector at a time. The
# other criteria look up each row and update their sums in constant time.

cdef enum:
    MIN_PAYLOAD_BITS = 6


cdef struct Findings:
    double floor  # given
    double peak  # the highest estimate, or negative if no cut is allowed
    int32_t first, last  # the span of the cuts whose estimate reaches the floor


cdef inline double at_least(const Screen* screen, double estimate) noexcept nogil:
    """Bound a gain from below by its estimate, or an estimate by its gain, in units."""
    cdef double root = max(0.0, sqrt(estimate) - screen.root_slack)
    return max(0.0, root * root * (1 - 2.0**-12) - screen.slack)


# Preparing a node -----------------------------------------------------------------------


cdef void prepare_screen(Node* node, int side) noexcept nogil:
    """Choose a node's screen, and write its rows' entries with `side` as their low bit."""
    cdef const Problem* problem = node.problem
    cdef Screen* screen = &node.screen
    cdef uint32_t* entries = problem.rows.entry + node.start
    cdef int32_t i
    cdef int payload_bits = 32 - screen.payload_shift
    if problem.rows.weight == NULL and not is_small(node) and payload_bits >= MIN_PAYLOAD_BITS:
        if problem.criterion.kind == SQUARED_ERROR:
            load_targets(node, entries, side)
            weigh_positions(node)
            return
        if (
            problem.criterion.kind == GINI
            and node.classes.count <= max(2, LANES)
            and bit_length(problem.n_cells) < payload_bits
        ):
            load_labels(node, entries, side)
            weigh_positions(node)
            return
    for i in range(node.count):
        entries[i] = <uint32_t>i << 1 | side
    if not is_small(node):
        load_terms(node)


cdef inline void load_targets(Node* node, uint32_t* entries, int side) noexcept nogil:
    cdef Scale scale = node.scale
    cdef const double* target = node.problem.rows.target + node.start
    cdef int shift = node.screen.payload_shift
    cdef double mean = node.mean
    cdef double gain = (power_of_two(31 - shift) - 1) / node.reach
    cdef int32_t total = 0, payload, i
    for i in range(node.count):
        payload = <int32_t>nearest((scaled_target(&scale, target[i]) - mean) * gain)
        entries[i] = <uint32_t>payload << shift | <uint32_t>i << 1 | side
        total += payload
    node.screen.kind = PAYLOAD_SUMS
    node.screen.payload_total = total
    node.screen.shares[0] = <double>total / node.count
    node.screen.unit = node.count / (gain * gain)
    # The root of a gain is a seminorm of the targets, so it moves by no more than they do:
    # half a payload, and half a step of the exact tally.
    node.screen.root_slack = 0.51 + 0.5 * gain
    node.screen.slack = 0


cdef inline void load_labels(Node* node, uint32_t* entries, int side) noexcept nogil:
    cdef const uint32_t* label = node.problem.rows.label + node.start
    cdef int shift = node.screen.payload_shift
    cdef uint32_t second = node.classes.labels[1]
    cdef int32_t i
    if node.classes.count == 2:
        # Gini is twice the squared error of the targets 0 and 1.
        for i in range(node.count):
            entries[i] = <uint32_t>(label[i] == second) << shift | <uint32_t>i << 1 | side
        node.screen.kind = PAYLOAD_SUMS
        node.screen.payload_total = <int32_t>node.class_weights[second]
        node.screen.shares[0] = node.class_weights[second] / node.weight
        node.screen.unit = 2.0 * node.count
    else:
        for i in range(node.count):
            entries[i] = label[i] << shift | <uint32_t>i << 1 | side
        for i in range(node.classes.count):
            node.screen.shares[i] = node.class_weights[node.classes.labels[i]] / node.weight
        node.screen.kind = PAYLOAD_CLASSES
        node.screen.unit = node.count
    node.screen.root_slack = 2.0**-21 * sqrt(node.count)  # counts are rounded to float32
    node.screen.slack = 0


cdef inline double drift(const Node* node) noexcept nogil:
    """Bound the error of a running float64 sum of the node's weights."""
    return 2.0**-51 * node.count * node.weight


cdef void load_terms(Node* node) noexcept nogil:
    cdef const Rows* rows = &node.problem.rows
    cdef Screen* screen = &node.screen
    cdef Scale scale = node.scale
    cdef double weight, share
    cdef uint32_t second
    cdef int32_t i
    screen.kind = CLASS_SUMS
    screen.unit = 1
    screen.root_slack = 0
    screen.slack = 256 * drift(node)
    if rows.term == NULL:
        return

    for i in range(node.start, node.start + node.count):
        rows.term[i].weight = 1 if rows.weight == NULL else rows.weight[i] * scale.weight_unit
    if rows.target != NULL:
        for i in range(node.start, node.start + node.count):
            weight = rows.term[i].weight
            rows.term[i].excess = weight * (scaled_target(&scale, rows.target[i]) - node.mean)
        screen.kind = WEIGHTED_SUMS
        screen.unit = node.weight
        screen.root_slack = 1 if scale.whole else 0
        screen.slack = 16 * drift(node) / node.weight
        screen.slack *= node.reach * max(node.reach, fabs(node.mean))
    elif node.problem.criterion.kind == GINI and node.classes.count == 2:
        second = node.classes.labels[1]
        share = node.class_weights[second] / node.weight
        for i in range(node.start, node.start + node.count):
            rows.term[i].excess = rows.term[i].weight * ((rows.label[i] == second) - share)
        screen.kind = WEIGHTED_SUMS
        screen.unit = 2 * node.weight
        screen.slack = 16 * drift(node) / node.weight


# Payloads, a vector at a time -----------------------------------------------------------


cdef inline Mask leave_enough_rows(const Node* node, Ints n_passed) noexcept nogil:
    cdef int32_t min_leaf = node.problem.limits.min_leaf
    return ~negative((n_passed - spread(min_leaf)) | (spread(node.count - min_leaf) - n_passed))


cdef inline void weigh_positions(const Node* node) noexcept nogil:
    """Write 1 / (rows before * rows after) for each cut, or NaN where a side is too small."""
    cdef float* weights = node.problem.rows.cut_weight + node.start
    cdef int32_t count = node.count, min_leaf = node.problem.limits.min_leaf, i
    for i in range(min_leaf, count - min_leaf + 1):
        weights[i] = 1 / (<float>i * <float>(count - i))
    for i in range(min_leaf):
        # The next node's range begins at `count`, with this same NaN.
        weights[i] = weights[count - i] = NAN


cdef inline Floats rate_cuts(
    Floats squares, const float* weights, Mask cuts, Floats peak, int32_t start, Findings* found
) noexcept nogil:
    """Turn squared excesses into estimates, note those that matter, and return the new peak."""
    cdef Floats estimates = squares * load_floats(weights + start)
    cdef Mask shortlist
    if found.floor < INFINITY:
        shortlist = cuts & reaching(estimates, <float>found.floor)
        if shortlist:
            found.first = min(found.first, start + first_lane(shortlist))
            found.last = max(found.last, start + bit_length(shortlist) - 1)
    return raise_where(cuts, peak, estimates)


cdef inline Mask cuts_among(Ints entries, Mask live) noexcept nogil:
    return (odd(entries) | (live + 1)) & ALL_LANES  # and the lane just past the list's end


cdef inline Floats square_excesses(
    Ints payloads, Floats expected, Ints* carried
) noexcept nogil:
    cdef Ints sums = running_sum(payloads)
    cdef Floats excess = to_floats(carried[0] + sums - payloads) - expected
    carried[0] += spread(last_lane(sums))
    return excess * excess


cdef inline int32_t sweep_payload_sums(
    const Node* node, const List* listed, int32_t n_passed, int32_t passed, Findings* found
) noexcept nogil:
    """Estimate each cut, given the rows and the payload before the list. Return the sum."""
    cdef const float* weights = node.problem.rows.cut_weight + node.start + n_passed
    cdef Ints shift = spread(node.screen.payload_shift), carried = spread(passed), entries
    cdef Ints places = lane_numbers() + spread(n_passed)
    cdef Floats peak = spread_float(-1), squares
    cdef float mean = node.screen.shares[0]
    cdef int32_t start = 0, length = listed.length
    cdef Mask live
    while length - start >= LANES:
        entries = load(listed.entries + start, ALL_LANES)
        squares = square_excesses(entries >> shift, to_floats(places) * mean, &carried)
        peak = rate_cuts(squares, weights, odd(entries), peak, start, found)
        places += spread(LANES)
        start += LANES
    live = first_lanes(length - start)
    entries = load(listed.entries + start, live)
    squares = square_excesses(entries >> shift, to_floats(places) * mean, &carried)
    peak = rate_cuts(squares, weights, cuts_among(entries, live), peak, start, found)
    found.peak = max(found.peak, highest(peak))
    return last_lane(carried)


cdef inline void sweep_payload_classes(
    const Node* node, const List* listed, int32_t n_passed, int32_t* passed, Findings* found
) noexcept nogil:
    """Likewise for several classes, given each one's count, which is brought up to date."""
    cdef const float* weights = node.problem.rows.cut_weight + node.start + n_passed
    cdef Ints shift = spread(node.screen.payload_shift), entries, labels
    cdef Ints places = lane_numbers() + spread(n_passed)
    cdef Floats peak = spread_float(-1), excess, squares, real_places
    cdef int32_t start = 0, length = listed.length, n_classes = node.classes.count, n
    cdef Mask live, members
    while start <= length:
        live = first_lanes(length - start)
        entries = load(listed.entries + start, live)
        labels = choose(live, entries >> shift, spread(-1))
        real_places = to_floats(-places)
        squares = spread_float(0)
        for n in range(n_classes):
            members = equal(labels, node.classes.labels[n])
            excess = multiply_add(
                real_places,
                spread_float(node.screen.shares[n]),
                to_floats(lanes_before(members) + spread(passed[n])),
            )
            squares = multiply_add(excess, excess, squares)
            passed[n] += count_lanes(members)
        peak = rate_cuts(squares, weights, cuts_among(entries, live), peak, start, found)
        places += spread(LANES)
        start += LANES
    found.peak = max(found.peak, highest(peak))


# Rows, one at a time --------------------------------------------------------------------


cdef struct MeanSweep:
    double weight
    double excess


cdef struct ClassSide:
    double weight
    double term  # for entropy, its x log x


cdef struct GiniSweep:
    double weight
    double passed, ahead  # sums of squared class weights
    double margin  # for the drift of `ahead`, which ends small
    ClassSide* classes  # two for each: passed and ahead


cdef struct EntropySweep:
    double weight
    double terms  # x log x of each class on each side
    ClassSide* classes


ctypedef fused Sweep:
    MeanSweep
    GiniSweep
    EntropySweep


cdef inline void begin_sweep(Sweep* sweep, const Node* node, bint missing_first) noexcept nogil:
    """Start with nothing passed or, after a whole sweep, with just what that left ahead."""
    cdef ClassSide* sides
    cdef int32_t n, label
    sweep.weight = max(0.0, node.weight - sweep.weight) if missing_first else 0
    if Sweep is MeanSweep:
        sweep.excess = -sweep.excess if missing_first else 0
    else:
        if Sweep is GiniSweep:
            sweep.passed = sweep.ahead = 0
            sweep.margin = 4 * drift(node) * node.weight
            if node.scale.whole and node.weight < 2.0**26:
                sweep.margin = 0  # the squares are exact
        else:
            sweep.terms = 0
        sweep.weight = 0
        for n in range(node.classes.count):
            label = node.classes.labels[n]
            sides = sweep.classes + 2 * label
            sides[0].weight = max(0.0, sides[1].weight) if missing_first else 0
            sides[1].weight = max(0.0, node.class_weights[label] - sides[0].weight)
            sweep.weight += sides[0].weight
            if Sweep is GiniSweep:
                sweep.passed += sides[0].weight * sides[0].weight
                sweep.ahead += sides[1].weight * sides[1].weight
            else:
                sides[0].term = xlogx(&node.problem.criterion, sides[0].weight)
                sides[1].term = xlogx(&node.problem.criterion, sides[1].weight)
                sweep.terms += sides[0].term + sides[1].term


cdef inline void pass_row(Sweep* sweep, const Problem* problem, Py_ssize_t row) noexcept nogil:
    cdef double weight = 1 if problem.rows.term == NULL else problem.rows.term[row].weight
    cdef double passed, ahead, before
    cdef ClassSide* sides
    sweep.weight += weight
    if Sweep is MeanSweep:
        sweep.excess += problem.rows.term[row].excess
    else:
        sides = sweep.classes + 2 * problem.rows.label[row]
        passed = sides[0].weight = sides[0].weight + weight
        ahead = sides[1].weight = sides[1].weight - weight
        if Sweep is GiniSweep:
            sweep.passed += weight * (2 * passed - weight)
            sweep.ahead -= weight * (2 * ahead + weight)
        else:
            before = sides[0].term + sides[1].term
            sides[0].term = xlogx(&problem.criterion, passed)
            sides[1].term = xlogx(&problem.criterion, ahead)
            sweep.terms += sides[0].term + sides[1].term - before


cdef inline double estimate_gain(const Sweep* sweep, const Node* node, double pad) noexcept nogil:
    cdef double passed = sweep.weight, ahead = max(0.0, node.weight - sweep.weight)
    if Sweep is MeanSweep:
        return sweep.excess * sweep.excess / ((passed + pad) * (ahead + pad))
    elif Sweep is GiniSweep:
        passed += pad
        ahead += pad
        return node.loss - node.weight + (
            sweep.passed * ahead + min(sweep.ahead + sweep.margin, ahead * ahead) * passed
        ) / (passed * ahead)
    else:
        return node.loss + sweep.terms - (
            xlogx(&node.problem.criterion, passed) + xlogx(&node.problem.criterion, ahead)
        )


cdef void sweep_rows(
    Sweep* state, const Node* node, const List* listed, int32_t n_missing, Findings* found
) noexcept nogil:
    cdef Sweep sweep = state[0]
    cdef int32_t number_mask = numbers_of(node), min_leaf = node.problem.limits.min_leaf
    cdef int32_t position, n_passed
    cdef double pad = drift(node), min_weight = node.min_weight - pad
    cdef double peak = -1, estimate
    cdef int missing_first
    for missing_first in range(1 + (n_missing > 0)):
        begin_sweep(&sweep, node, missing_first)
        for position in range(listed.length + 1):
            n_passed = position + missing_first * n_missing
            if (
                (position == listed.length or listed.entries[position] & NEW_VALUE)
                and min(n_passed, node.count - n_passed) >= min_leaf
                and min(sweep.weight, node.weight - sweep.weight) >= min_weight
            ):
                estimate = max(0.0, estimate_gain(&sweep, node, pad))
                peak = max(peak, estimate)
                if estimate >= found.floor:
                    found.first = min(found.first, position)
                    found.last = max(found.last, position)
            if position < listed.length:
                pass_row(
                    &sweep,
                    node.problem,
                    node.start + row_number(listed.entries[position], number_mask),
                )
    found.peak = peak


# The way in -----------------------------------------------------------------------------


cdef inline int32_t numbers_of(const Node* node) noexcept nogil:
    """Return the mask that takes a row's number from the node's entries."""
    return (<uint32_t>1 << (node.screen.payload_shift - 1)) - 1


cdef inline int32_t missing_from(const Node* node, const List* listed) noexcept nogil:
    return node.count - listed.length if listed.rest == REST_MISSING else 0


cdef inline Findings screen_list(
    Worker* worker, const Node* node, const List* listed, double floor
) noexcept nogil:
    """Screen a list with any missing values after it, and then before it."""
    cdef Findings found = Findings(floor, -1, listed.length + 1, -1)
    cdef int32_t n_missing = missing_from(node, listed), listed_sum, n
    cdef int32_t* counts = <int32_t*>worker.class_sums
    cdef MeanSweep means
    cdef GiniSweep gini
    cdef EntropySweep entropy
    if node.screen.kind == PAYLOAD_SUMS:
        listed_sum = sweep_payload_sums(node, listed, 0, 0, &found)
        if n_missing:
            sweep_payload_sums(
                node, listed, n_missing, node.screen.payload_total - listed_sum, &found
            )
    elif node.screen.kind == PAYLOAD_CLASSES:
        store(<uint32_t*>counts, spread(0), ALL_LANES)
        sweep_payload_classes(node, listed, 0, counts, &found)
        if n_missing:
            for n in range(node.classes.count):
                counts[n] = <int32_t>node.class_weights[node.classes.labels[n]] - counts[n]
            sweep_payload_classes(node, listed, n_missing, counts, &found)
    elif node.screen.kind == WEIGHTED_SUMS:
        sweep_rows(&means, node, listed, n_missing, &found)
    elif node.problem.criterion.kind == GINI:
        gini.classes = <ClassSide*>worker.class_sums
        sweep_rows(&gini, node, listed, n_missing, &found)
    else:
        entropy.classes = <ClassSide*>worker.class_sums
        sweep_rows(&entropy, node, listed, n_missing, &found)
    return found


cdef inline double list_peak(Worker* worker, const Node* node, const List* listed) noexcept nogil:
    """As `screen_list`, with the commonest case in line: most of a fit's time passes here."""
    cdef Findings found = Findings(INFINITY, -1, 0, 0)
    if node.screen.kind != PAYLOAD_SUMS or missing_from(node, listed):
        return screen_list(worker, node, listed, INFINITY).peak
    sweep_payload_sums(node, listed, 0, 0, &found)
    return found.peak
