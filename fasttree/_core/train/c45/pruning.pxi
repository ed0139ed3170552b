# C4.5's error-based pruning. The expected errors of a leaf are the upper confidence limit of its
# training errors. A node becomes a leaf, or is replaced by its heaviest branch (subtree raising),
# if that is expected to make no more errors than its subtree.
#
# Even without pruning, a subtree that makes no fewer training errors than a leaf is collapsed.
#
# Provides: make_leaf, prune_node
# Uses: util/memory, state/state, c45/state, c45/partition

cdef double PRUNING_SLACK = 0.1  # in rows, in favour of the smaller tree
cdef double COLLAPSE_SLACK = 1e-3  # in rows; a subtree must save more training errors than this


cdef double added_errors(const C45Problem* problem, double n_rows, double errors) noexcept nogil:
    """Return how far the upper confidence limit of a leaf's errors lies above `errors`."""
    cdef double if_no_errors, rate, half_width, square = problem.z_score * problem.z_score / n_rows
    if errors < 1:  # interpolate between the exact limit for no errors and the limit for one
        if_no_errors = -n_rows * expm1(log(problem.confidence) / n_rows)
        if errors == 0:
            return if_no_errors
        return if_no_errors + errors * (added_errors(problem, n_rows, 1) - if_no_errors)
    if errors + 0.5 >= n_rows:
        return max(n_rows - errors, 0.0)
    rate = (errors + 0.5) / n_rows
    half_width = sqrt(square * (rate * (1 - rate) + square / 4))
    return n_rows * (rate + square / 2 + half_width) / (1 + square) - errors


cdef inline double leaf_errors(
    const C45Problem* problem, const int64_t* stats, int64_t weight
) noexcept nogil:
    """Return the expected errors of a leaf with these class weights, or 0 without pruning."""
    cdef double errors = errors_in(problem, stats, weight)
    if not problem.prunes:
        return 0
    return errors + added_errors(problem, weight / problem.unit_weight, errors)


cdef inline double errors_added_to_leaf(
    C45Scratch* scratch, const C45Node* leaf, FractionSpan span
) noexcept nogil:
    """Return what some fractions add to the expected errors of a leaf. NULL is an empty leaf."""
    cdef size_t size = scratch.problem.n_classes * sizeof(int64_t)
    cdef int64_t* stats = scratch.passed_stats
    if leaf == NULL:
        memset(stats, 0, size)
        return leaf_errors(scratch.problem, stats, sum_fractions(stats, span))
    memcpy(stats, class_weights_of(leaf), size)
    cdef int64_t weight = leaf.weight + sum_fractions(stats, span)
    return leaf_errors(scratch.problem, stats, weight) - leaf.expected_errors


cdef double errors_if_raised(
    C45Scratch* scratch, C45Node* parent, C45Node* node, FractionSpan span, bint keeps_own,
    double limit,
) except? -1 nogil:
    """Return the expected errors of a subtree if the fractions in `span` were sent down it.

    With `keeps_own`, they are added to the fractions that it has; otherwise they replace them. The
    walk stops as soon as the errors exceed `limit`. Its work is charged to `parent`.

    Added fractions change the shares in which a split divides its missing values, and so the
    subtree's own fractions. With `keeps_own`, the result is NaN if they reach such a split.
    """
    cdef double errors = node.expected_errors * keeps_own
    cdef Partition* partition = NULL
    while True:
        if node != NULL and node.first_child != NULL:
            partition = open_partition(scratch, node, span, partition)
            parent.excess_raising += span.count
            if keeps_own and (node.saw_missing or partition.missing.count):
                errors = NAN
        else:
            errors += errors_added_to_leaf(scratch, node if keeps_own else NULL, span)
            count_work(&scratch.thread, 4 * <int64_t>span.count + scratch.problem.n_classes)
        while partition != NULL and not (
            errors <= limit and take_branch(scratch, partition, &span)
        ):
            partition = close_partition(scratch, partition)
        if partition == NULL:
            return errors
        node = branch_child(partition)


cdef double send_down_heaviest(
    C45Scratch* scratch, const Partition* partition, C45Node* heaviest, bint keeps_own, double limit
) except? -1 nogil:
    """Call `errors_if_raised` on a copy of the node's fractions, or of the other branches' only."""
    cdef FractionSpan span = partition.span
    cdef int32_t start = 0, n_own = 0, n = 0
    if keeps_own:
        while partition.branches[n].key != heaviest.key:
            start += partition.branches[n].count
            n += 1
        n_own = partition.branches[n].count
    cdef int32_t count = span.count - n_own
    cdef RowFraction* fractions = <RowFraction*>allocate(
        &scratch.thread.pool, count * sizeof(RowFraction)
    )
    memcpy(fractions, span.fractions, start * sizeof(RowFraction))
    memcpy(fractions + start, span.fractions + start + n_own, (count - start) * sizeof(RowFraction))
    cdef double errors = errors_if_raised(
        scratch, partition.node, heaviest, FractionSpan(fractions, count), keeps_own, limit
    )
    release(&scratch.thread.pool, fractions)
    return errors


cdef double try_raising(
    C45Scratch* scratch, const Partition* partition, C45Node* heaviest, double limit
) except? -1 nogil:
    """Return the expected errors if the heaviest child took its parent's place.

    The result is exact only up to `limit`. Unless missing values are in the way, the child's own
    fractions stay in their leaves, so only those of its siblings are sent down.
    """
    cdef double errors = NAN
    if not partition.missing.count:  # a walk that stopped early might overlook a missing value
        errors = send_down_heaviest(
            scratch, partition, heaviest, True, INFINITY if scratch.problem.has_missing else limit
        )
    if errors != errors:
        errors = send_down_heaviest(scratch, partition, heaviest, False, limit)
    return errors


cdef int refuse_raising() except -1 with gil:
    raise ValueError(
        "This tree is too deep for subtree raising, which would take many times as long as growing "
        "it because X has missing values. Set subtree_raising=False, or fill in those values."
    )


cdef inline void make_leaf(const C45Problem* problem, C45Node* node) noexcept nogil:
    node.first_child = NULL
    node.expected_errors = leaf_errors(problem, class_weights_of(node), node.weight)


cdef bint prune_node(C45Scratch* scratch, const Partition* partition) except -1 nogil:
    """Prune a node whose children are finished. Return True if it has raised a child's subtree."""
    cdef const C45Problem* problem = scratch.problem
    cdef C45Node* node = partition.node
    cdef C45Node* child = node.first_child
    cdef C45Node* heaviest = child
    cdef double training_errors = 0, expected_errors = 0, errors_as_leaf
    while child != NULL:
        training_errors += child.training_errors
        expected_errors += child.expected_errors
        node.excess_raising += child.excess_raising
        child.excess_raising = 0  # after raising, the child may be visited again
        heaviest = child if child.weight >= heaviest.weight * (1 - 1e-12) else heaviest
        child = child.next_sibling
    if not partition.after_raising:
        if problem.has_missing and node.excess_raising > problem.max_excess_raising:
            refuse_raising()
        node.training_errors = training_errors
        errors_as_leaf = errors_in(problem, class_weights_of(node), node.weight)
        if training_errors >= errors_as_leaf - COLLAPSE_SLACK:
            make_leaf(problem, node)
            return False
    if not problem.prunes:
        return False

    cdef double as_leaf = leaf_errors(problem, class_weights_of(node), node.weight)
    cdef double raised = INFINITY
    cdef double limit = expected_errors + PRUNING_SLACK
    node.expected_errors = expected_errors
    if problem.raises and heaviest.first_child != NULL:
        raised = try_raising(scratch, partition, heaviest, limit)
    if as_leaf <= min(limit, raised + PRUNING_SLACK):
        make_leaf(problem, node)
    elif raised <= limit:
        node.first_child, node.column = heaviest.first_child, heaviest.column
        node.cut, node.placed = heaviest.cut, heaviest.placed
        return True
    return False
