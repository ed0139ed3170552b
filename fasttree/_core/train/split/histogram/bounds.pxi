# Upper bounds on the gain of every cut inside a range of rows, from stats alone.
#
# A column's rows are divided into consecutive ranges, such as bins. An edge is the cut between two
# ranges. A cut inside a range sends left all earlier ranges and some of the range's own rows. The
# bounds hold for any subset of those rows, so the rows need no order.
#
# All sums are exact integers until they are read as doubles here. Each bound allows for that
# rounding and its own, and for the rounding in `split_gain`. The loops run over the ranges, and
# have no branches or calls, so that compilers vectorise them.
#
# Provides: N_RANGES, N_EDGES, GainBounds, bound_gains
# Uses: util/numbers, criteria/scales, criteria/stats, criteria/criteria, state/state,
#     split/presorted/float_filter

cdef enum:
    N_RANGES = 16  # some may be empty; a fixed number lets compilers unroll the loops
    N_EDGES = N_RANGES + 1

cdef double TINY_WEIGHT = 1e-100  # far below any row's; it keeps divisors from being 0
cdef double SUM_ERROR = 2.0**-40  # of a weight or a total, as a share of the most it can be
cdef double LOSS_ERROR = 2.0**-28  # of a gain, as a share of the node's loss or weight


cdef struct Edges:
    # What lies before each edge, in the node's scale. Range i is between edges i and i + 1.
    double rows[N_EDGES]
    double weights[N_EDGES]
    double totals[N_EDGES]  # in regression: the weighted sum of the targets
    double squares[N_EDGES]  # and the sum of `square_of`, of which only differences count
    double* classes  # in classification: N_EDGES weights for each class that is present


cdef struct GainBounds:
    # No gain is above these. They are -1 where the limits allow no cut.
    double at_edge[N_EDGES]
    double inside[N_EDGES]  # by range


cdef inline void read_edges(const Node* node, const Cell* sums, Edges* edges) noexcept nogil:
    cdef Scale scale = node.scale
    cdef int64_t rows[N_EDGES]
    cdef Py_ssize_t n, i
    cdef double weight
    if Cell is Sum or Cell is WeightedSum:
        for i in range(N_EDGES):
            rows[i], edges.weights[i] = sums[i].rows, weight_of(&sums[i], &scale)
            edges.totals[i], edges.squares[i] = total_of(&sums[i], &scale), sums[N_EDGES + i].rows
    else:
        for n in range(node.classes.count):
            for i in range(N_EDGES):
                edges.classes[n * N_EDGES + i] = weight = weight_of(&sums[i], &scale)
                rows[i] = (rows[i] if n else 0) + sums[i].rows
                edges.weights[i] = (edges.weights[i] if n else 0) + weight
            sums += N_EDGES
    for i in range(N_EDGES):
        edges.rows[i] = <int32_t>rows[i]


cdef inline void add_to_edges(const Node* node, const Cell* added, Edges* edges) noexcept nogil:
    """Put some more rows before every edge."""
    cdef double n_rows = rows_in(added, node.classes), total = total_of(added, &node.scale), weight
    cdef Py_ssize_t n, i
    for n in range(node.classes.count):
        weight = weight_of(&added[nth_cell(added, node.classes, n)], &node.scale)
        for i in range(N_EDGES):
            edges.weights[i] += weight
            if Cell is Sum or Cell is WeightedSum:
                edges.totals[i] += total
            else:
                edges.classes[n * N_EDGES + i] += weight
    for i in range(N_EDGES):
        edges.rows[i] += n_rows


cdef struct Deviations:
    # How targets lie around the node's mean. Each is an upper bound. Gini is the squared error of
    # targets that are vectors, with a 1 for the row's class, and then a size is a vector's length.
    double before[N_EDGES]  # the size of the weighted total before each edge
    double within[N_RANGES]  # the size of each range's own total
    double spreads[N_RANGES]  # each range's squared error about its own mean, along any direction


cdef inline void bound_squared_error(
    const Node* node, const Edges* edges, const Deviations* deviations, GainBounds* bounds
) noexcept nogil:
    """Bound the gains under squared error or Gini.

    Measure targets from the node's mean. A cut that has weight w and total t on its left gains
    f(w, t) = t**2 / w + t**2 / (W - w). Let a range have weight m, total e and spread v. The bound
    is the lesser of two.

    1. A part of the range with weight s m has a total within d = sqrt(s (1 - s) m v) of s e, by the
       Cauchy-Schwarz inequality, and d <= sqrt(m v) / 2. So (w, t) lies in the convex hull of the
       range's two edges, each with t moved by up to that. f is convex, so it peaks at one of those.
    2. Dividing the rows further never adds loss. So no cut beats four parts: the rows before the
       range, those after it, and the range's own rows on each side. That gains t**2 / w at the
       first edge, t**2 / (W - w) at the second, e**2 / m for the range, and at most v within it.
    """
    cdef double factors[N_EDGES]  # 1 / w + 1 / (W - w)
    cdef double left_gains[N_EDGES]
    cdef double right_gains[N_EDGES]
    cdef const double* sizes = &deviations.before[0]
    cdef double whole = node.weight, error = SUM_ERROR * whole, n_rows = node.count
    cdef double slack = LOSS_ERROR * node.loss, left, right, per_both, weight, reach, own_gain
    cdef Py_ssize_t i
    for i in range(N_EDGES):
        left = max(edges.weights[i] - error, TINY_WEIGHT)
        right = max(whole - edges.weights[i] - error, TINY_WEIGHT)
        per_both = 1 / (left * right)
        factors[i] = (left + right) * per_both
        left_gains[i] = sizes[i] * sizes[i] * (right * per_both if edges.rows[i] > 0 else 0)
        right_gains[i] = sizes[i] * sizes[i] * (left * per_both if edges.rows[i] < n_rows else 0)
        bounds.at_edge[i] = left_gains[i] + right_gains[i] + slack
    for i in range(N_RANGES):
        weight = edges.weights[i + 1] - edges.weights[i]
        reach = sqrt((weight + error) * deviations.spreads[i]) / 2
        own_gain = deviations.within[i] * deviations.within[i] / max(weight - error, TINY_WEIGHT)
        bounds.inside[i] = slack + min(
            max(
                (sizes[i] + reach) * (sizes[i] + reach) * factors[i],
                (sizes[i + 1] + reach) * (sizes[i + 1] + reach) * factors[i + 1],
            ),
            left_gains[i] + right_gains[i + 1] + own_gain + deviations.spreads[i],
        )


cdef inline void find_target_deviations(
    const Node* node, const Edges* edges, Deviations* deviations
) noexcept nogil:
    cdef double mean = node.targets.means[0], limb = node.scale.limb
    cdef double weight_error = SUM_ERROR * node.weight, error = weight_error * limb
    cdef double square_error = 2.0**-48 * node.weight * limb * limb, weight, total, squares, least
    cdef Py_ssize_t i
    for i in range(N_EDGES):
        deviations.before[i] = fabs(edges.totals[i] - mean * edges.weights[i]) + error
    for i in range(N_RANGES):
        weight = edges.weights[i + 1] - edges.weights[i]
        total = edges.totals[i + 1] - edges.totals[i]
        squares = (edges.squares[i + 1] - edges.squares[i]) * limb + square_error
        squares -= mean * (2 * total - mean * weight)
        deviations.within[i] = fabs(total - mean * weight) + error
        least = max(deviations.within[i] - 2 * error, 0.0)
        deviations.spreads[i] = max(squares - least * least / (weight + weight_error), 0.0)


cdef inline void find_class_deviations(
    const Node* node, const Edges* edges, Deviations* deviations
) noexcept nogil:
    """Let b hold a range's class weights. Its scatter matrix is diag(b) less a positive matrix.

    So its spread is at most max(b). It is also at most the range's Gini loss, which is at most
    twice the weight of all but the heaviest class.
    """
    cdef double excesses[N_EDGES]
    cdef double error = SUM_ERROR * node.weight * node.classes.count, share, change, others
    cdef const double* weights
    cdef Py_ssize_t n, i
    for i in range(N_EDGES):
        deviations.before[i] = TINY_WEIGHT
    for i in range(N_RANGES):
        deviations.within[i] = deviations.spreads[i] = TINY_WEIGHT
    for n in range(node.classes.count):
        weights = edges.classes + n * N_EDGES
        share = node.by_class.weights[node.classes.labels[n]] / node.weight
        for i in range(N_EDGES):
            excesses[i] = weights[i] - share * edges.weights[i]
            deviations.before[i] += excesses[i] * excesses[i]
        for i in range(N_RANGES):
            change = weights[i + 1] - share * edges.weights[i + 1] - excesses[i]
            deviations.within[i] += change * change
            deviations.spreads[i] = max(weights[i + 1] - weights[i], deviations.spreads[i])
    for i in range(N_EDGES):
        deviations.before[i] = sqrt(deviations.before[i]) + error
    for i in range(N_RANGES):
        others = edges.weights[i + 1] - edges.weights[i] - deviations.spreads[i]
        deviations.within[i] = sqrt(deviations.within[i]) + error
        deviations.spreads[i] = min(deviations.spreads[i], 2 * others) + error


cdef inline double two_class_loss(
    double first, double second, const double* whole
) noexcept nogil:
    """Return the Gini loss of both sides of a cut, from the two class weights on its left."""
    cdef double other_first = max(whole[0] - first, 0.0), other_second = max(whole[1] - second, 0.0)
    cdef double left = first + second + TINY_WEIGHT
    cdef double right = other_first + other_second + TINY_WEIGHT
    return 2 * (first * second * right + other_first * other_second * left) / (left * right)


cdef inline void bound_two_classes(
    const Node* node, const Edges* edges, GainBounds* bounds, bint has_inside
) noexcept nogil:
    """Bound the gains under Gini with two classes, more tightly than `bound_squared_error` can.

    The left side's two weights lie in a rectangle, of which the range's edges are two corners. The
    gain is convex in them, so it peaks at a corner. Then the range goes left whole, or not at all,
    or one of its classes does.
    """
    cdef const double* firsts = edges.classes
    cdef const double* seconds = edges.classes + N_EDGES
    cdef double loss = node.loss + LOSS_ERROR * node.weight
    cdef double whole[2]
    cdef Py_ssize_t i
    for i in range(2):
        whole[i] = node.by_class.weights[node.classes.labels[i]]
    for i in range(N_EDGES):
        bounds.at_edge[i] = loss - two_class_loss(firsts[i], seconds[i], whole)
    for i in range(N_RANGES if has_inside else 0):
        bounds.inside[i] = max(
            max(bounds.at_edge[i], bounds.at_edge[i + 1]),
            loss - min(
                two_class_loss(firsts[i + 1], seconds[i], whole),
                two_class_loss(firsts[i], seconds[i + 1], whole),
            ),
        )


cdef inline void bound_entropy(
    const Node* node, const Edges* edges, GainBounds* bounds, bint has_inside
) noexcept nogil:
    """Bound the gains under entropy.

    Let A hold the class weights before a range, and x those of a part of the range, which weighs m
    in all. A + x is an average of A and of the points A + m e_c, where e_c is class c alone, with
    the shares x_c / m. The loss L is concave, so L(A + x) >= L(A) + sum(x_c a_c), where the slope
    a_c is (L(A + m e_c) - L(A)) / m. The same holds on the right, with slopes b_c. Each row of the
    range goes to one side, so it adds at least min(a_c, b_c) to the loss.

    If A weighs w, then a_c is the mean of log2((w + t) / (A_c + t)) for t from 0 to m. That is
    convex in t, so the mean is at least its value at t = m / 2.
    """
    cdef double left_losses[N_EDGES]
    cdef double right_losses[N_EDGES]
    cdef double rights[N_EDGES]
    cdef const double* lefts = &edges.weights[0]
    cdef double loss = node.loss + LOSS_ERROR * node.weight, whole, half, right
    cdef const double* before
    cdef Py_ssize_t n, i
    for i in range(N_EDGES):
        left_losses[i] = x_log_x(lefts[i])
        right_losses[i] = rights[i] = TINY_WEIGHT
    for n in range(node.classes.count):
        before, whole = edges.classes + n * N_EDGES, node.by_class.weights[node.classes.labels[n]]
        for i in range(N_EDGES):
            right = max(whole - before[i], 0.0)
            rights[i] += right
            left_losses[i] -= x_log_x(before[i])
            right_losses[i] -= x_log_x(right)
    for i in range(N_EDGES):
        right_losses[i] += x_log_x(rights[i])
        bounds.at_edge[i] = loss - left_losses[i] - right_losses[i]
    for i in range(N_RANGES):
        bounds.inside[i] = loss - left_losses[i] - right_losses[i + 1]
    for n in range(node.classes.count if has_inside else 0):
        before, whole = edges.classes + n * N_EDGES, node.by_class.weights[node.classes.labels[n]]
        for i in range(N_RANGES):
            half = (max(lefts[i + 1] - lefts[i], 0.0) + SUM_ERROR * node.weight) / 2
            right = max(whole - before[i + 1], 0.0)
            bounds.inside[i] -= (before[i + 1] - before[i]) * fast_log2(
                min((lefts[i] + half) / (before[i] + half), (rights[i + 1] + half) / (right + half))
            )


cdef inline void apply_limits(
    const Node* node, const Edges* edges, bint has_inside, GainBounds* bounds
) noexcept nogil:
    """Set a bound to -1 if the limits on a leaf allow no cut there, or if it repeats a cut."""
    cdef double min_rows = node.problem.limits.min_leaf, max_rows = node.count - min_rows
    cdef double min_weight = node.limits.min_weight - SUM_ERROR * node.weight
    cdef double max_weight = node.weight - min_weight
    cdef const double* rows = &edges.rows[0]
    cdef const double* weights = &edges.weights[0]
    cdef Py_ssize_t i
    cdef bint allowed
    bounds.at_edge[0] = bounds.inside[N_RANGES] = -1
    for i in range(1, N_EDGES):
        allowed = max(rows[i - 1] + 1, min_rows) <= rows[i]
        bounds.at_edge[i] = bounds.at_edge[i] if allowed & (rows[i] <= max_rows) else -1
    for i in range(N_RANGES):
        allowed = max(rows[i] + 1, min_rows) <= min(rows[i + 1] - 1, max_rows)
        bounds.inside[i] = bounds.inside[i] if allowed & has_inside else -1
    for i in range(N_RANGES if min_weight > 0 else 0):
        if weights[i + 1] < min_weight or weights[i + 1] > max_weight:
            bounds.at_edge[i + 1] = -1
        if weights[i + 1] < min_weight or weights[i] > max_weight:
            bounds.inside[i] = -1


cdef void bound_gains(
    ThreadScratch* thread, const Node* node, const Cell* sums, const Cell* missing,
    bint has_inside, GainBounds* bounds,
) noexcept nogil:
    """Bound the gains at and between edges, with the `missing` rows on either side unless NULL.

    `sums` has N_EDGES cells for each of the node's classes. In regression it has them for the
    targets, and then for their squares. Without `has_inside`, only the edges are of interest.
    """
    cdef GainBounds missing_left
    cdef GainBounds* found = bounds
    cdef Deviations deviations
    cdef Edges edges
    cdef Py_ssize_t side, i
    edges.classes = thread.edge_classes
    read_edges(node, sums, &edges)
    for side in range(1 + (missing != NULL)):
        if side:
            add_to_edges(node, missing, &edges)
            found = &missing_left
        if Cell is Sum or Cell is WeightedSum:
            find_target_deviations(node, &edges, &deviations)
            bound_squared_error(node, &edges, &deviations, found)
        elif node.problem.criterion.kind == ENTROPY:
            bound_entropy(node, &edges, found, has_inside)
        elif node.classes.count == 2:
            bound_two_classes(node, &edges, found, has_inside)
        else:
            find_class_deviations(node, &edges, &deviations)
            bound_squared_error(node, &edges, &deviations, found)
        apply_limits(node, &edges, has_inside, found)
    for i in range(N_EDGES if missing != NULL else 0):
        bounds.at_edge[i] = max(bounds.at_edge[i], missing_left.at_edge[i])
        bounds.inside[i] = max(bounds.inside[i], missing_left.inside[i])
