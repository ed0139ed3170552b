# Error-based pruning. A node becomes a leaf, or gives way to its heaviest branch, if that is
# expected to make no more errors than its subtree.
#
# Provides: make_leaf, prune_node
# Uses: util/memory, state/state, c45/state, c45/partition

cdef double PRUNING_SLACK = 0.1  # in rows, in favour of the smaller tree
cdef double COLLAPSE_SLACK = 1e-3


cdef double added_errors(const C45Problem* problem, double n_rows, double errors) noexcept nogil:
    """Return how far the upper confidence limit of a leaf's errors lies above those seen."""
    cdef double if_no_errors, rate, half_width, square = problem.z_score * problem.z_score / n_rows
    if errors < 1:  # the limit is exact for none, and a line joins that to the limit for one
        if_no_errors = -n_rows * expm1(log(problem.confidence) / n_rows)
        return if_no_errors + errors * (added_errors(problem, n_rows, 1) - if_no_errors) if errors else if_no_errors
    if errors + 0.5 >= n_rows:
        return max(n_rows - errors, 0.0)
    rate = (errors + 0.5) / n_rows
    half_width = sqrt(square * (rate * (1 - rate) + square / 4))
    return n_rows * (rate + square / 2 + half_width) / (1 + square) - errors


cdef inline double leaf_errors(
    const C45Problem* problem, const int64_t* stats, int64_t weight
) noexcept nogil:
    cdef double errors = errors_in(problem, stats, weight)
    return errors + added_errors(problem, weight / problem.unit_weight, errors) if problem.prunes else 0


cdef inline double errors_added_to_leaf(
    C45Scratch* scratch, const C45Node* kept, FractionSpan span
) noexcept nogil:
    """Return what some pieces add to the expected errors of a leaf; with NULL, of an empty one."""
    cdef size_t size = scratch.problem.n_classes * sizeof(int64_t)
    if kept == NULL:
        memset(scratch.passed_stats, 0, size)
        return leaf_errors(scratch.problem, scratch.passed_stats, sum_fractions(scratch.passed_stats, span))
    memcpy(scratch.passed_stats, class_weights_of(kept), size)
    cdef int64_t weight = kept.weight + sum_fractions(scratch.passed_stats, span)
    return leaf_errors(scratch.problem, scratch.passed_stats, weight) - kept.expected_errors


cdef double errors_if_raised(
    C45Scratch* scratch, C45Node* node, FractionSpan span, bint keeps_own, double limit
) except? -1 nogil:
    """Return what a subtree would expect of these pieces, or any number above the limit.

    With `keeps_own`, it also keeps those that it has.
    """
    cdef double errors = node.expected_errors * keeps_own
    cdef Partition* partition = NULL
    while True:
        if node != NULL and node.first_child != NULL:
            partition = open_partition(scratch, node, span, partition)
        else:
            errors += errors_added_to_leaf(scratch, node if keeps_own else NULL, span)
            count_work(&scratch.thread, 4 * <int64_t>span.count + scratch.problem.n_classes)
        while partition != NULL and (errors > limit or not take_branch(scratch, partition, &span)):
            partition = close_partition(scratch, partition)
        if partition == NULL:
            return errors
        node = branch_child(partition)


cdef double try_raising(
    C45Scratch* scratch, const Partition* partition, C45Node* heaviest, double limit
) except? -1 nogil:
    """Without missing values the heaviest branch's own pieces stay put, and need not be sent."""
    cdef bint keeps_own = not scratch.problem.has_missing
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
        scratch, heaviest, FractionSpan(fractions, count), keeps_own, limit
    )
    release(&scratch.thread.pool, fractions)
    return errors


cdef inline void make_leaf(const C45Problem* problem, C45Node* node) noexcept nogil:
    node.first_child = NULL
    node.expected_errors = leaf_errors(problem, class_weights_of(node), node.weight)


cdef bint prune_node(C45Scratch* scratch, const Partition* partition) except -1 nogil:
    """Judge a node whose branches are settled. Return True if it now has a branch's split."""
    cdef const C45Problem* problem = scratch.problem
    cdef C45Node* node = partition.node
    cdef C45Node* child = node.first_child
    cdef C45Node* heaviest = child
    cdef double training_errors = 0, expected_errors = 0
    while child != NULL:
        training_errors += child.training_errors
        expected_errors += child.expected_errors
        heaviest = child if child.weight >= heaviest.weight * (1 - 1e-12) else heaviest
        child = child.next_sibling
    if not partition.after_raising:
        node.training_errors = training_errors
        if training_errors >= errors_in(problem, class_weights_of(node), node.weight) - COLLAPSE_SLACK:
            make_leaf(problem, node)
            return False
    if not problem.prunes:
        return False

    cdef double as_leaf = leaf_errors(problem, class_weights_of(node), node.weight), raised = INFINITY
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
