# Error-based pruning. A node becomes a leaf, or gives way to its heaviest branch, if that is
# expected to make no more errors than its subtree.

cdef double PRUNING_SLACK = 0.1  # in rows, in favour of the smaller tree
cdef double COLLAPSE_SLACK = 1e-3


cdef double added_errors(const Course* course, double n_rows, double errors) noexcept nogil:
    """Return how far the upper confidence limit of a leaf's errors lies above those seen."""
    cdef double none, rate, spread, square = course.deviations * course.deviations / n_rows
    if errors < 1:  # the limit is exact for none, and a line joins that to the limit for one
        none = -n_rows * expm1(log(course.confidence) / n_rows)
        return none + errors * (added_errors(course, n_rows, 1) - none) if errors else none
    if errors + 0.5 >= n_rows:
        return max(n_rows - errors, 0.0)
    rate = (errors + 0.5) / n_rows
    spread = sqrt(square * (rate * (1 - rate) + square / 4))
    return n_rows * (rate + square / 2 + spread) / (1 + square) - errors


cdef inline double leaf_errors(
    const Course* course, const int64_t* tally, int64_t weight
) noexcept nogil:
    cdef double errors = errors_in(course, tally, weight)
    return errors + added_errors(course, weight / course.row, errors) if course.prunes else 0


cdef inline double errors_from(Desk* desk, const Fork* kept, Span span) noexcept nogil:
    """Return what some pieces add to the expected errors of a leaf; with NULL, of an empty one."""
    cdef size_t size = desk.course.n_classes * sizeof(int64_t)
    if kept == NULL:
        memset(desk.passed, 0, size)
        return leaf_errors(desk.course, desk.passed, tally_pieces(desk.passed, span))
    memcpy(desk.passed, tally_of(kept), size)
    cdef int64_t weight = kept.weight + tally_pieces(desk.passed, span)
    return leaf_errors(desk.course, desk.passed, weight) - kept.expected_errors


cdef double errors_if_raised(
    Desk* desk, Fork* fork, Span span, bint adds, double limit
) except? -1 nogil:
    """Return what a subtree would expect of these pieces, or any number above the limit.

    With `adds`, it also keeps those that it has.
    """
    cdef double errors = fork.expected_errors * adds
    cdef Parting* parting = NULL
    while True:
        if fork != NULL and fork.first != NULL:
            parting = open_parting(desk, fork, span, parting)
        else:
            errors += errors_from(desk, fork if adds else NULL, span)
            spend(&desk.worker, 4 * <int64_t>span.count + desk.course.n_classes)
        while parting != NULL and (errors > limit or not take_branch(desk, parting, &span)):
            parting = close_parting(desk, parting)
        if parting == NULL:
            return errors
        fork = branch_child(parting)


cdef double try_raising(
    Desk* desk, const Parting* parting, Fork* heaviest, double limit
) except? -1 nogil:
    """Without missing values the heaviest branch's own pieces stay put, and need not be sent."""
    cdef bint adds = not desk.course.has_missing
    cdef Span span = parting.span
    cdef int32_t start = 0, n_own = 0, n = 0
    if adds:
        while parting.parts[n].key != heaviest.key:
            start += parting.parts[n].count
            n += 1
        n_own = parting.parts[n].count
    cdef int32_t count = span.count - n_own
    cdef Piece* pieces = <Piece*>borrow(&desk.worker.pool, count * sizeof(Piece))
    memcpy(pieces, span.pieces, start * sizeof(Piece))
    memcpy(pieces + start, span.pieces + start + n_own, (count - start) * sizeof(Piece))
    cdef double errors = errors_if_raised(desk, heaviest, Span(pieces, count), adds, limit)
    give_back(&desk.worker.pool, pieces)
    return errors


cdef inline void make_leaf(const Course* course, Fork* fork) noexcept nogil:
    fork.first = NULL
    fork.expected_errors = leaf_errors(course, tally_of(fork), fork.weight)


cdef bint prune_fork(Desk* desk, const Parting* parting) except -1 nogil:
    """Judge a node whose branches are settled. Return True if it now has a branch's split."""
    cdef const Course* course = desk.course
    cdef Fork* fork = parting.fork
    cdef Fork* child = fork.first
    cdef Fork* heaviest = child
    cdef double training_errors = 0, expected_errors = 0
    while child != NULL:
        training_errors += child.training_errors
        expected_errors += child.expected_errors
        heaviest = child if child.weight >= heaviest.weight * (1 - 1e-12) else heaviest
        child = child.next
    if not parting.again:
        fork.training_errors = training_errors
        if training_errors >= errors_in(course, tally_of(fork), fork.weight) - COLLAPSE_SLACK:
            make_leaf(course, fork)
            return False
    if not course.prunes:
        return False

    cdef double as_leaf = leaf_errors(course, tally_of(fork), fork.weight), raised = INFINITY
    cdef double limit = expected_errors + PRUNING_SLACK
    fork.expected_errors = expected_errors
    if course.raises and heaviest.first != NULL:
        raised = try_raising(desk, parting, heaviest, limit)
    if as_leaf <= min(limit, raised + PRUNING_SLACK):
        make_leaf(course, fork)
    elif raised <= limit:
        fork.first, fork.column = heaviest.first, heaviest.column
        fork.cut, fork.placed = heaviest.cut, heaviest.placed
        return True
    return False
