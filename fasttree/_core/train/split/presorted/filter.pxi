# Choosing a node's screen, and running it.

cdef enum:
    MIN_PAYLOAD_BITS = 6
    MIN_KEPT_REACH = 1 << 9  # in a parent's payloads, for its child to keep them

cdef double UNDRAWN = INFINITY  # the peak of a list that the node does not try
cdef double UNSCREENED = 1e300  # and of one that it has to try in full


cdef inline bint takes_payloads(const Node* node) noexcept nogil:
    cdef const Problem* problem = node.problem
    cdef int payload_bits = 32 - node.screen.payload_shift - problem.repeat_bits
    if not problem.payloads or payload_bits < MIN_PAYLOAD_BITS:
        return False
    if problem.rows.label == NULL:
        return problem.criterion.kind == SQUARED_ERROR
    if problem.rows.n_outputs > 1:
        return problem.criterion.kind == GINI and problem.n_classes <= 2
    # Each class costs a pass over the vector, so with many a row at a time is quicker.
    return bit_length(problem.n_cells) < payload_bits and node.classes.count <= (
        min(2 * LANES, MAX_PAYLOAD_CLASSES) if problem.criterion.kind == GINI else 3 * LANES // 4
    )


cdef inline bint may_keep_payloads(const Node* child, const Node* parent) noexcept nogil:
    """Tell whether a child can be screened on its parent's entries, renumbered."""
    cdef const Problem* problem = parent.problem
    cdef bint has_classes = problem.rows.label != NULL
    if child == NULL or not problem.payloads:
        return True
    if parent.screen.kind == SWEEPS:  # the child's shorter numbers may leave room for payloads
        return has_classes if is_small(child) else not takes_payloads(child)
    if parent.screen.kind != PAYLOAD_SUMS or has_classes or is_small(child):
        return True
    return not child.rescaled and child.reach * parent.screen.factor >= MIN_KEPT_REACH


cdef inline void prepare_screen(Node* node, int side) noexcept nogil:
    """Choose a node's screen, and write its rows' entries with `side` as their low bit."""
    prepare_list_screen(node, side, not is_small(node))


cdef inline void inherit_screen(Node* child, const Node* parent, int side) noexcept nogil:
    """Likewise, but keep the parent's payloads, and its width of row numbers."""
    child.screen = parent.screen
    child.screen.keeps_payloads, child.screen.trust = True, SCREEN_TRUST
    prepare_screen(child, side)


cdef void prepare_list_screen(Node* node, int side, bint scans) noexcept nogil:
    """Unless the node `scans` its lists, it only makes subsets of them."""
    cdef const Problem* problem = node.problem
    cdef uint32_t* entries = problem.rows.entry + node.start
    cdef bint screened = scans and not (
        problem.random_cuts or problem.criterion.kind in (ABSOLUTE_ERROR, NEWTON)
    )
    cdef bint by_payloads = screened and takes_payloads(node)
    cdef bint as_labels = node.screen.keeps_payloads and node.screen.kind == PAYLOAD_CLASSES
    cdef int32_t i
    node.screen.kind = NO_SCREEN
    node.screen.n_pairs = 0
    node.screen.unit = 1
    node.screen.root_slack = node.screen.slack = 0
    if by_payloads:
        weigh_positions(node)
    if by_payloads and problem.rows.n_outputs == 1:
        if problem.rows.label == NULL:
            load_targets(node, entries, side)
        else:
            load_labels(node, entries, side, as_labels)
            prepare_pairs(node)
        return
    for i in range(node.count):
        entries[i] = <uint32_t>i << 1 | side
    if by_payloads:
        load_outputs(node)
    elif screened:
        load_terms(node)
    elif scans:
        node.screen.trust = 1


cdef Findings screen_list(
    Worker* worker, const Node* node, const List* listed, double floor
) noexcept nogil:
    """Screen a list with any missing values after it, and then before it."""
    cdef Findings found = Findings(floor, -1, listed.length + 1, -1)
    cdef int32_t n_missing = missing_from(node, listed), n
    cdef Passed passed = Passed(0, 0, 0)
    cdef int32_t* counts = <int32_t*>worker.class_sums
    if node.screen.kind == PAYLOAD_SUMS:
        passed = sweep_payload_sums(node, listed, passed, &found)
        if n_missing:
            sweep_payload_sums(node, listed, all_but(node, passed), &found)
    elif node.screen.kind == PAYLOAD_CLASSES:
        for n in range(node.classes.count):
            counts[n] = 0
        passed = sweep_payload_classes(node, listed, passed, counts, &found)
        if n_missing:
            for n in range(node.classes.count):
                counts[n] = <int32_t>node.class_weights[node.classes.labels[n]] - counts[n]
            sweep_payload_classes(node, listed, all_but(node, passed), counts, &found)
    elif node.screen.kind == PAYLOAD_OUTPUTS:
        memset(counts, 0, node.problem.rows.n_outputs * sizeof(int32_t))
        sweep_payload_outputs(node, listed, 0, counts, &found)
        if n_missing:
            for n in range(node.problem.rows.n_outputs):
                counts[n] = node.payload_totals[n] - counts[n]
            sweep_payload_outputs(node, listed, n_missing, counts, &found)
    else:
        sweep_list(worker, node, listed, &found)
    return found


cdef inline bint is_screened(const Node* node, const List* listed) noexcept nogil:
    return node.screen.kind != NO_SCREEN and not (
        node.problem.surrogates and missing_from(node, listed)
    )


cdef inline bint has_cut(const Node* node, const List* listed) noexcept nogil:
    cdef int32_t i
    for i in range(1, listed.length):
        if listed.entries[i] & NEW_VALUE:
            return True
    return listed.length < node.count


cdef inline double peak_of(Worker* worker, const Node* node, const List* listed) noexcept nogil:
    cdef Findings found = Findings(INFINITY, -1, 0, 0)
    if node.screen.kind == PAYLOAD_SUMS and not missing_from(node, listed):
        sweep_payload_sums(node, listed, Passed(0, 0, 0), &found)
    elif node.screen.n_pairs and not missing_from(node, listed):
        found.peak = peak_by_pairs(node, listed)
    elif not is_screened(node, listed):
        return UNSCREENED if has_cut(node, listed) else -1
    else:
        found = screen_list(worker, node, listed, INFINITY)
    # A column that cannot be cut may still make a surrogate.
    return max(found.peak, 0.0) if node.problem.surrogates else found.peak


cdef inline double list_peak(Worker* worker, const Node* node, const List* listed) noexcept nogil:
    if listed.length == 0:
        return -1
    return peak_of(worker, node, listed) if is_drawn(node, listed.column) else UNDRAWN
