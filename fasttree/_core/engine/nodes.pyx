# Opening a node: its memory, its tally and its scale.

# A child keeps its parent's scale, which lets histograms subtract, until it gets this coarse.
cdef double MIN_VARIANCE = 2.0**64  # of the scaled targets
cdef double MIN_WEIGHT = 2.0**-10


cdef inline void* carve(char** cursor, size_t size) noexcept nogil:
    cdef char* piece = cursor[0]
    cursor[0] += (size + 7) & ~<size_t>7
    return piece


cdef Node* new_node(
    Worker* worker, const Problem* problem, int32_t n_lists, int32_t n_counted
) except NULL nogil:
    """Return a node, in one block with its arrays. Counted columns may yet become lists."""
    cdef size_t lists_size = <size_t>(n_lists + n_counted) * sizeof(List)
    cdef size_t labels_size = <size_t>problem.n_cells * sizeof(int32_t)
    cdef size_t drawn_size = 0
    if problem.limits.max_columns < problem.n_columns:
        drawn_size = (problem.n_columns // 64 + 1) * sizeof(uint64_t)
    cdef char* cursor = <char*>borrow(
        &worker.pool,
        sizeof(Node) + 2 * problem.tally_size + 3 * labels_size + lists_size + drawn_size
        + n_counted * sizeof(int32_t) + 16,
    )
    cdef Node* node = <Node*>carve(&cursor, sizeof(Node))
    node.problem = problem
    node.tally = carve(&cursor, problem.tally_size)
    node.best_tally = carve(&cursor, problem.tally_size)
    node.class_weights = <double*>carve(&cursor, 2 * labels_size)
    node.classes.labels = <int32_t*>carve(&cursor, labels_size)
    node.lists = <List*>carve(&cursor, lists_size)
    node.drawn = <uint64_t*>carve(&cursor, drawn_size) if drawn_size else NULL
    node.counted = <int32_t*>cursor
    node.n_lists = node.n_counted = 0
    node.histogram = node.own_lists = NULL
    return node


cdef inline void drop_node(Worker* worker, Node* node) noexcept nogil:
    if node.histogram != NULL:
        return_slot(<Shelf*>node.problem.histograms, node.histogram)
    give_back(&worker.pool, node)


cdef inline void inherit_tally(
    Node* node, Cell* tally, const Node* parent, int side
) noexcept nogil:
    cdef const Cell* one_side = <const Cell*>parent.best_tally
    node.classes.count = parent.classes.count
    memcpy(node.classes.labels, parent.classes.labels, parent.classes.count * sizeof(int32_t))
    if side == parent.best.cut.tally_is_right:
        copy_tally(tally, one_side, parent.classes)
    else:
        copy_tally(tally, <const Cell*>parent.tally, parent.classes)
        add_tally(tally, one_side, parent.classes, -1)


cdef inline void weigh_classes(Node* node, const Cell* tally) noexcept nogil:
    """Set the classes that are present, and the node's weight and loss."""
    cdef Mix mix = Mix(0, 0, 0)
    cdef int32_t n_present = 0, n, label
    for n in range(node.classes.count):
        label = node.classes.labels[n]
        node.classes.labels[n_present] = label
        n_present += tally[label].rows > 0
        node.class_weights[label] = weight_of(&tally[label], &node.scale)
        mix_in(&mix, &node.problem.criterion, node.class_weights[label])
    node.classes.count = n_present
    node.weight = mix_weight(&mix)
    node.loss = mix_loss(&mix, &node.problem.criterion)


cdef inline void weigh_targets(Node* node, const Cell* tally) noexcept nogil:
    """Set the node's weight, mean, reach and loss. The loss is rough, but free of row order."""
    cdef Scale scale = node.scale
    cdef const double* target = node.problem.rows.target + node.start
    cdef const double* weight = NULL
    cdef double distance, square, mean
    cdef int64_t reach = 0, largest = 0, squares = 0
    cdef int32_t i
    node.weight = weight_of(tally, &scale)
    node.mean = mean = total_of(tally, &scale) / node.weight
    if Cell is WeightedSum:
        weight = node.problem.rows.weight + node.start
    for i in range(node.count):
        distance = scaled_target(&scale, target[i]) - mean
        reach = max(reach, magnitude_bits(distance))
        square = distance * distance * scale.per_limb
        if Cell is Sum:
            squares += nearest(square)
        elif scale.whole:
            squares += nearest(square) * nearest(weight[i])
        else:
            square *= weight[i] * scale.weight_unit
            largest = max(largest, magnitude_bits(square))
            squares += nearest(square)
    node.reach = from_bits(reach)
    node.loss = max(<double>squares, from_bits(largest)) * scale.limb


cdef inline bint take_stock(Node* node, Cell* tally, const Node* parent, int side) noexcept nogil:
    """Fill in a node's statistics. Return False if it is pure. The root has no parent."""
    cdef const Problem* problem = node.problem
    cdef int32_t i
    node.rescaled = parent == NULL
    if parent == NULL:
        node.classes.count = problem.n_cells
        for i in range(problem.n_cells):
            node.classes.labels[i] = i
    else:
        node.scale = parent.scale
        inherit_tally(node, tally, parent, side)
        if Cell is Count or Cell is WeightedCount:
            weigh_classes(node, tally)
        else:
            weigh_targets(node, tally)
            node.rescaled = node.loss < MIN_VARIANCE * node.weight
        node.rescaled |= node.weight < MIN_WEIGHT

    if node.rescaled:
        if not fit_scale(&node.scale, &problem.rows, node.start, node.count, problem.whole_weights):
            return False
        clear_tally(tally, node.classes)
        for i in range(node.start, node.start + node.count):
            add_row(tally, &problem.rows, i, &node.scale)
        if Cell is Count or Cell is WeightedCount:
            weigh_classes(node, tally)
        else:
            weigh_targets(node, tally)
    node.min_weight = problem.limits.min_weight * node.scale.weight_unit
    return node.loss > 0


cdef inline bint may_split(const Problem* problem, int32_t count, int32_t depth) noexcept nogil:
    return count >= problem.limits.min_split and depth < problem.limits.max_depth


cdef inline bint is_small(const Node* node) noexcept nogil:
    return node.count <= node.problem.small_rows


cdef bint open_node(Node* node, const Node* parent, int side) noexcept nogil:
    """Make a node ready for its search. Return False if it is pure."""
    cdef CellKind kind = node.problem.cell_kind
    node.screen.payload_shift = bit_length(node.count - 1) + 1
    if kind == COUNT:
        return take_stock(node, <Count*>node.tally, parent, side)
    if kind == WEIGHTED_COUNT:
        return take_stock(node, <WeightedCount*>node.tally, parent, side)
    if kind == SUM:
        return take_stock(node, <Sum*>node.tally, parent, side)
    return take_stock(node, <WeightedSum*>node.tally, parent, side)


cdef inline double in_root_units(const Node* node, double gain) noexcept nogil:
    cdef const Scale* root = &node.problem.root_scale
    cdef double narrowing = (root.shrink / node.scale.shrink) * (root.stretch / node.scale.stretch)
    return gain * narrowing * narrowing * (root.weight_unit / node.scale.weight_unit)
