# The gain filter in double precision, for nodes that the quantized filter does not suit: for
# example with fractional weights, or with many classes.
#
# It looks up each row's weight and target by row number. It sweeps from each end of a sorted index
# to the middle of its weight. The running sums are thus always those of the lighter side, and stay
# accurate however uneven the weights are. A sweep writes its sums to a short buffer, the trace, and
# a second loop turns those into gains with vector code.
#
# Provides: prepare_float_filter, x_log_x, sweep_index
# Uses: util/numbers, util/sorting, data/sorted_index, data/rows, criteria/scales, criteria/stats,
#     criteria/criteria, state/filters, state/state, state/node_stats, split/presorted/estimates

cdef enum:
    TRACE_LENGTH = 128


cdef enum SweepKind:
    SWEEP_MEANS  # squared error, and Gini on two classes
    SWEEP_POISSON
    SWEEP_GINI  # on more than two classes
    SWEEP_ENTROPY


cdef struct Sweep:
    # The state of a sweep over one output.
    SweepKind kind
    const double* row_weights  # by row number
    const double* row_terms  # by row number: what the row adds to `total`
    const uint32_t* labels  # by row number
    double mean  # of the scaled targets; in classification, the share of the minor classes
    double offset  # added to a scaled target, it gives the distance from a target of 0
    int32_t first_class, end_class  # this output's range of the node's classes

    # The heaviest class is the major one, and all others are minor. It is left out of the sums by
    # class, where its rounding error could exceed the other classes' weights.
    uint32_t major
    double minor_weight  # in the whole node
    double share_squares  # the sum of the minor classes' squared shares of the node
    double loss  # the node's, for entropy
    double* is_minor  # by label: 0 or 1
    double* passed  # by label: the weight passed so far
    double* class_terms  # by label, for entropy

    # Sums over the rows passed so far.
    double weight
    double total  # of the terms, or of the weights of the minor classes
    double squares  # over the minor classes: their squared weights, or their entropy terms
    double cross_products  # over the minor classes: the weight passed times that in the node


cdef struct Trace:
    # The sums of a sweep at each of a run of cuts. For Gini, `extra` holds `cross_products`. For
    # entropy, `squares` and `extra` hold the passed and the total weight of the next row's class.
    double weight[TRACE_LENGTH]
    double total[TRACE_LENGTH]
    double squares[TRACE_LENGTH]
    double extra[TRACE_LENGTH]
    uint32_t label[TRACE_LENGTH]


cdef inline SweepKind sweep_kind(const Node* node, int32_t n_classes) noexcept nogil:
    cdef CriterionKind criterion = node.problem.criterion.kind
    if criterion == GINI:
        return SWEEP_GINI if n_classes > 2 else SWEEP_MEANS
    if criterion == ENTROPY:
        return SWEEP_ENTROPY
    return SWEEP_POISSON if criterion == POISSON else SWEEP_MEANS


cdef void init_sweep(Sweep* sweep, const Node* node, int32_t output) noexcept nogil:
    """Set the parts of a sweep that depend only on the node and the output."""
    cdef const Rows* rows = &node.problem.rows
    cdef const double* weights = node.by_class.weights
    cdef int32_t n, label
    sweep.row_weights = rows.scaled_weight + node.start
    sweep.row_terms = rows.spare + output * rows.stride + node.start
    sweep.first_class = sweep.end_class = 0
    if not rows.has_labels:
        sweep.mean = node.targets.means[output]
        sweep.offset = node.targets.origins[output] * node.scale.stretch
    else:
        sweep.labels = rows.label + output * rows.stride + node.start
        sweep.first_class = node.by_class.ends[output - 1] if output else 0
        sweep.end_class = node.by_class.ends[output]
        sweep.major = node.classes.labels[sweep.first_class]
        for n in range(sweep.first_class, sweep.end_class):
            label = node.classes.labels[n]
            sweep.major = label if weights[label] > weights[sweep.major] else sweep.major
        sweep.minor_weight = sweep.share_squares = 0
        for n in range(sweep.first_class, sweep.end_class):
            label = node.classes.labels[n]
            if label != <int32_t>sweep.major:
                sweep.minor_weight += weights[label]
                sweep.share_squares += weights[label] * weights[label]
        sweep.share_squares /= node.weight * node.weight
        sweep.mean = sweep.minor_weight / node.weight
    sweep.kind = sweep_kind(node, sweep.end_class - sweep.first_class)


cdef void prepare_float_filter(Node* node) noexcept nogil:
    """Write what each row adds to a sweep, and bound the error of the estimates."""
    cdef const Rows* rows = &node.problem.rows
    cdef Scale scale = node.scale
    cdef double* weights = rows.scaled_weight + node.start
    cdef double* terms
    cdef const double* target
    cdef double least = scale.per_limb * scale.per_limb, centre, size = 0
    cdef double drift = 2.0**-48 * node.count, n_units = max(node.weight, <double>node.count)
    cdef Sweep sweep
    cdef Py_ssize_t output, i
    sweep.kind = SWEEP_MEANS
    for i in range(node.count):
        weights[i] = 1 if rows.weight == NULL else rows.weight[node.start + i] * scale.weight_unit
        weights[i] = max(weights[i], least)
    for output in range(rows.n_outputs):
        init_sweep(&sweep, node, output)
        terms = <double*>sweep.row_terms
        if not rows.has_labels:
            scale = output_scale(node, output)
            target = rows.target + output * rows.stride + node.start
            centre = 0 if sweep.kind == SWEEP_POISSON else sweep.mean
            size += fabs(sweep.mean)
            for i in range(node.count):
                terms[i] = weights[i] * (scaled_target(&scale, target[i]) - centre)
        elif sweep.kind == SWEEP_MEANS:
            for i in range(node.count):
                terms[i] = weights[i] * ((sweep.labels[i] != sweep.major) - sweep.mean)

    # A float sum errs in proportion to its terms, and the exact stats by up to a unit a row.
    node.filter.kind = FLOAT_SUMS
    node.filter.trust = 1 - 16 * drift
    if rows.has_labels:
        drift += 2.0**-32 * (sweep.kind == SWEEP_ENTROPY)
        node.filter.slack = 16 * drift * node.loss + 256 * least * node.count
    elif sweep.kind == SWEEP_POISSON:
        node.filter.slack = (16 * drift + 2.0**-28) * size * node.weight
        node.filter.slack += 64 * n_units * rows.n_outputs
    else:
        node.filter.root_slack = (
            drift * sqrt(node.loss * node.count * rows.n_outputs)
            + 2.0**-48 * size * sqrt(node.weight)
            + 2 * sqrt(n_units * rows.n_outputs)
        )


cdef inline double x_log_x(double weight) noexcept nogil:
    return weight * fast_log2(weight)


cdef inline double major_loss(double weight, double minor) noexcept nogil:
    """Return a side's entropy loss, before the x log x of each minor class is subtracted."""
    cdef double major = max(weight - minor, 1e-200)
    return minor * fast_log2(weight) + major * fast_log2p1(max(minor, 0.0) / major)


cdef inline void begin_sweep(
    Sweep* sweep, const Node* node, const Cell* stats, int32_t output
) noexcept nogil:
    """Start a sweep with the rows of `stats` already passed, or with none if that is NULL."""
    cdef double weight, whole
    cdef int32_t n, label
    sweep.weight = sweep.total = sweep.squares = sweep.cross_products = 0
    if Cell is Sum or Cell is WeightedSum:
        if stats != NULL:
            sweep.weight = weight_of(stats, &node.scale)
            sweep.total = total_of(&stats[output], &node.scale)
    else:
        if sweep.kind == SWEEP_ENTROPY:
            sweep.loss = major_loss(node.weight, sweep.minor_weight)
        for n in range(sweep.first_class, sweep.end_class):
            label = node.classes.labels[n]
            weight = 0 if stats == NULL else weight_of(&stats[label], &node.scale)
            sweep.passed[label] = weight
            whole = node.by_class.weights[label]
            sweep.class_terms[label] = 0
            sweep.weight += weight
            sweep.is_minor[label] = label != <int32_t>sweep.major
            if label == <int32_t>sweep.major:
                continue
            sweep.total += weight
            if sweep.kind == SWEEP_ENTROPY:
                sweep.loss -= x_log_x(whole)
                sweep.class_terms[label] = x_log_x(weight) + x_log_x(whole - weight)
                sweep.squares += sweep.class_terms[label]
            else:
                sweep.squares += weight * weight
                sweep.cross_products += weight * whole
    if sweep.kind == SWEEP_MEANS:
        sweep.total -= sweep.mean * sweep.weight


cdef inline int32_t trace_rows(
    Sweep* state, SweepKind kind, const Node* node, const uint32_t* entries, Py_ssize_t step,
    int32_t n_cuts, int32_t n_entries, Trace* trace,
) noexcept nogil:
    """Record the sums at each cut, and pass the row after it. Return how many were recorded.

    A forward sweep (`step` of 1) stops once it has passed half of the node's weight.
    """
    cdef Sweep sweep = state[0]
    cdef int32_t number_mask = number_mask_of(node)
    cdef Py_ssize_t number, i
    cdef double half = node.weight / 2, weight, minor
    cdef uint32_t label
    for i in range(n_cuts):
        if sweep.weight > half and step > 0:
            return i
        trace.weight[i] = sweep.weight
        trace.total[i] = sweep.total
        if kind == SWEEP_GINI:
            trace.squares[i] = sweep.squares
            trace.extra[i] = sweep.cross_products
        if i == n_entries:
            trace.label[i] = sweep.major
            if kind == SWEEP_ENTROPY:
                trace.squares[i] = trace.extra[i] = 0
            break
        number = row_number(entries[i * step], number_mask)
        weight = sweep.row_weights[number]
        sweep.weight += weight
        if kind == SWEEP_MEANS:
            sweep.total += sweep.row_terms[number]
            continue
        label = sweep.labels[number]
        minor = weight * sweep.is_minor[label]
        sweep.total += minor
        sweep.passed[label] += minor
        if kind == SWEEP_GINI:
            sweep.squares += minor * (2 * sweep.passed[label] - minor)
            sweep.cross_products += minor * node.by_class.weights[label]
        else:
            trace.label[i] = label
            trace.squares[i] = sweep.passed[label]
            trace.extra[i] = node.by_class.weights[label]
    state.weight, state.total = sweep.weight, sweep.total
    if kind == SWEEP_GINI:
        state.squares, state.cross_products = sweep.squares, sweep.cross_products
    return n_cuts


cdef inline void estimate_entropy(
    Sweep* sweep, const Node* node, Trace* trace, int32_t count
) noexcept nogil:
    """Replace the totals of a trace by gains in entropy."""
    cdef double whole = node.weight, minor = sweep.minor_weight, loss = sweep.loss
    cdef double terms = sweep.squares
    cdef uint32_t label
    cdef int32_t i
    for i in range(count):
        trace.extra[i] = x_log_x(trace.squares[i]) + x_log_x(trace.extra[i] - trace.squares[i])
    for i in range(count):
        trace.squares[i] = terms
        label = trace.label[i]
        terms += (trace.extra[i] - sweep.class_terms[label]) * sweep.is_minor[label]
        sweep.class_terms[label] = trace.extra[i]
    sweep.squares = terms
    for i in range(count):
        trace.total[i] = loss + trace.squares[i] - (
            major_loss(trace.weight[i], trace.total[i])
            + major_loss(whole - trace.weight[i], minor - trace.total[i])
        )


cdef inline double fast_deviance(double excess, double expected) noexcept nogil:
    """Estimate `half_deviance`, with no call, so that it vectorises."""
    cdef double ratio = max(excess / expected, -1.0)
    return (1 + ratio) * expected * M_LN2 * fast_log2p1(ratio) - excess


cdef inline void estimate_trace(
    Sweep* sweep, const Node* node, Trace* trace, int32_t count
) noexcept nogil:
    """Replace the totals of a trace by gains."""
    cdef double whole = node.weight, mean = sweep.mean, offset = sweep.offset
    cdef double share_squares = sweep.share_squares, weight, excess, gain
    cdef double factor = whole if not node.problem.rows.has_labels else 2 * whole
    cdef int32_t i
    if sweep.kind == SWEEP_MEANS:
        for i in range(count):
            weight = trace.weight[i]
            trace.total[i] *= trace.total[i] * factor / (weight * (whole - weight))
    elif sweep.kind == SWEEP_GINI:
        for i in range(count):
            weight = trace.weight[i]
            excess = trace.total[i] - mean * weight
            gain = (trace.squares[i] + excess * excess) * whole
            gain += weight * (weight * share_squares * whole - 2 * trace.extra[i])
            trace.total[i] = gain / (weight * (whole - weight))
    elif sweep.kind == SWEEP_POISSON:
        for i in range(count):
            weight = trace.weight[i]
            excess = trace.total[i] - mean * weight
            gain = fast_deviance(excess, (mean + offset) * weight)
            gain += fast_deviance(-excess, (mean + offset) * (whole - weight))
            trace.total[i] = gain if trace.total[i] + offset > 0 else -INFINITY
    else:
        estimate_entropy(sweep, node, trace, count)


cdef int32_t run_sweep(
    Sweep* sweep, const Node* node, const uint32_t* entries, Py_ssize_t step, int32_t n_cuts,
    int32_t n_entries, double* gains,
) noexcept nogil:
    """Add one output's estimates to `gains`, and return how many cuts were reached.

    `step` is 1 for a forward sweep, which stops at half of the weight, and -1 for a backward one.
    """
    cdef double min_weight = node.limits.min_weight * (1 - 2.0**-20)
    cdef Py_ssize_t done = 0, wanted, count, i
    cdef Trace trace
    while done < n_cuts:
        wanted = min(n_cuts - done, TRACE_LENGTH)
        # A constant kind makes each call compile to its own loop.
        if sweep.kind == SWEEP_GINI:
            count = trace_rows(
                sweep, SWEEP_GINI, node, entries, step, wanted, n_entries - done, &trace
            )
        elif sweep.kind == SWEEP_ENTROPY:
            count = trace_rows(
                sweep, SWEEP_ENTROPY, node, entries, step, wanted, n_entries - done, &trace
            )
        else:
            count = trace_rows(
                sweep, SWEEP_MEANS, node, entries, step, wanted, n_entries - done, &trace
            )
        estimate_trace(sweep, node, &trace, count)
        for i in range(count):
            trace.total[i] = trace.total[i] if trace.weight[i] >= min_weight else -INFINITY
        if step > 0:
            for i in range(count):
                gains[done + i] += trace.total[i]
        else:
            for i in range(count):
                gains[-done - i] += trace.total[i]
        done += count
        entries += step * count
        if count < wanted:
            break
    return done


cdef inline void report_gains(
    const Node* node, const SortedIndex* sorted_index, const double* gains, int32_t n_before,
    FilterResult* result,
) noexcept nogil:
    """Update `result` with the peak of the allowed cuts, and the span that reaches its floor."""
    cdef int32_t min_leaf = node.problem.limits.min_leaf, length = sorted_index.length
    cdef Py_ssize_t i
    cdef int32_t first = max(1, min_leaf - n_before)
    cdef int32_t last = min(length, node.count - min_leaf - n_before)
    cdef const uint32_t* entries = sorted_index.entries
    cdef int64_t disallowed = to_bits(-INFINITY), peak = -1, allowed, bits
    for i in range(first, min(last + 1, length)):
        bits = to_bits(gains[i])  # maxima of integers vectorise
        allowed = <int64_t>entries[i] & (bits != disallowed)
        peak = max(peak, max(bits, 0) | (allowed - 1))
    if first <= last == length and gains[last] > -INFINITY:
        peak = max(peak, max(to_bits(gains[last]), 0))
    if peak < 0:
        return
    result.peak = max(result.peak, from_bits(peak))
    if result.floor <= from_bits(peak):
        for i in range(first, last + 1):
            if max(gains[i], 0.0) >= result.floor and (i == length or entries[i] & NEW_VALUE):
                result.first = min(result.first, i)
                result.last = max(result.last, i)


cdef void sweep_index(
    ThreadScratch* thread, const Node* node, const SortedIndex* sorted_index, Cell* omitted,
    FilterResult* result,
) noexcept nogil:
    """Estimate each cut of a sorted index, with any missing values last and then first.

    `omitted` is scratch space for the stats of the rows that the index omits.
    """
    cdef int32_t n_missing = count_missing(node, sorted_index), length = sorted_index.length
    cdef int32_t output, n_light
    cdef double* gains = thread.by_row.gains
    cdef Cell* no_rows = NULL
    cdef bint knows_omitted = False
    cdef int missing_first
    cdef Sweep sweep
    sweep.passed = thread.sweep_sums
    sweep.class_terms = sweep.passed + node.problem.layout.n_cells
    sweep.is_minor = sweep.class_terms + node.problem.layout.n_cells
    for missing_first in range(1 + (n_missing > 0)):
        memset(gains, 0, (length + 1) * sizeof(double))
        for output in range(node.problem.rows.n_outputs):
            init_sweep(&sweep, node, output)
            begin_sweep(&sweep, node, omitted if missing_first else no_rows, output)
            n_light = run_sweep(&sweep, node, sorted_index.entries, 1, length + 1, length, gains)
            # If the omitted rows hold most of the weight, as in a sparse column, the forward sweep
            # reaches every cut, and their stats are not needed.
            if length < node.count and not knows_omitted and (n_light <= length or n_missing):
                sum_omitted(node, sorted_index, omitted, <Cell*>thread.known_stats)
                knows_omitted = True
            if n_light <= length:
                begin_sweep(
                    &sweep, node, omitted if knows_omitted and not missing_first else no_rows,
                    output,
                )
                run_sweep(
                    &sweep,
                    node,
                    sorted_index.entries + length - 1,
                    -1,
                    length + 1 - n_light,
                    length,
                    gains + length,
                )
        report_gains(node, sorted_index, gains, missing_first * n_missing, result)
