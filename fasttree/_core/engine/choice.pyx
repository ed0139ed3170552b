# The one comparison that decides between splits, whichever search proposes them.
#
# A gain is computed from integer tallies and rounded to a step of about 3e-10 of the node's
# loss, so that gains which differ only by floating-point error are equal. Ties go to the
# column that the node's seed ranks first, then to the lowest threshold.

cdef double MERIT_STEPS = 3141592653.589793  # no simple fraction of the loss is halfway


cdef inline void forget_best(Node* node) noexcept nogil:
    node.best.merit = NO_SPLIT
    node.best.floor = 0


cdef inline Ints column_priorities(const Node* node, Ints columns) noexcept nogil:
    """Shuffle the 24-bit numbers by the node's seed. Each step can be undone, so none tie."""
    cdef Ints mixed = ((columns + spread(<int32_t>node.seed)) * 0x9E3779) & 0xFFFFFF
    mixed = ((mixed ^ (mixed >> 12) ^ spread(<int32_t>(node.seed >> 32))) * 0x85EBCB) & 0xFFFFFF
    return ((mixed ^ (mixed >> 12)) * 0xC2B2AF) & 0xFFFFFF


cdef inline int32_t column_priority(const Node* node, int32_t column) noexcept nogil:
    return last_lane(column_priorities(node, spread(column)))


cdef inline bint is_drawn(const Node* node, int32_t column) noexcept nogil:
    return node.drawn == NULL or node.drawn[column >> 6] >> (column & 63) & 1


cdef void draw_columns(Node* node) noexcept nogil:
    """Choose the columns that a node tries, by Floyd's sampling."""
    cdef int32_t n_columns = node.problem.n_columns, last, column
    memset(node.drawn, 0, (n_columns // 64 + 1) * sizeof(uint64_t))
    for last in range(n_columns - node.problem.limits.max_columns, n_columns):
        column = (scramble(~node.seed, last) >> 32) * (last + 1) >> 32
        if is_drawn(node, column):
            column = last
        node.drawn[column >> 6] |= <uint64_t>1 << (column & 63)


cdef inline double split_gain(const Node* node, const Cell* side) noexcept nogil:
    """Return the gain of parting a tally from the node's other rows, or -1 if one is too light."""
    cdef const Criterion* criterion = &node.problem.criterion
    cdef Cell other
    cdef Mix mix = Mix(0, 0, 0), other_mix = Mix(0, 0, 0)
    cdef double weight, other_weight, gain
    cdef int32_t n, which
    for n in range(n_cells(side, node.classes)):
        which = nth_cell(side, node.classes, n)
        other = (<Cell*>node.tally)[which]
        add_cell(&other, &side[which], -1)
        weight = weight_of(&side[which], &node.scale)
        other_weight = weight_of(&other, &node.scale)
        if Cell is Count or Cell is WeightedCount:
            mix_in(&mix, criterion, weight)
            mix_in(&other_mix, criterion, other_weight)
    if Cell is Count or Cell is WeightedCount:
        weight = mix_weight(&mix)
        other_weight = mix_weight(&other_mix)
        gain = max(0.0, node.loss - (mix_loss(&mix, criterion) + mix_loss(&other_mix, criterion)))
    else:
        gain = squared_error_gain(
            weight, total_of(side, &node.scale), other_weight, total_of(&other, &node.scale)
        )
    if Cell is WeightedCount or Cell is WeightedSum:
        if min(weight, other_weight) < node.min_weight:
            return -1
    return gain


cdef void offer(Node* node, const Cell* side, double gain, const Cut* cut) noexcept nogil:
    """Keep a split if it is the best so far."""
    cdef Best* best = &node.best
    cdef double step = node.loss / MERIT_STEPS
    cdef int64_t merit = <int64_t>min(gain / step + 0.5, 2.0**62)
    if merit < best.merit:
        return
    if merit == best.merit:
        if cut.column != best.cut.column:
            if column_priority(node, cut.column) < column_priority(node, best.cut.column):
                return
        elif cut.n_below != best.cut.n_below:
            if cut.n_below > best.cut.n_below:
                return
        elif cut.missing_left:
            return
    best.cut = cut[0]
    best.gain = gain
    best.merit = merit
    best.floor = max(0.0, (merit - 1) * step * (1 - 1e-14))
    copy_tally(<Cell*>node.best_tally, side, node.classes)


cdef inline bint try_side(
    Node* node, const Cell* side, int32_t n_rows, const Cut* cut
) noexcept nogil:
    cdef double gain
    if min(n_rows, node.count - n_rows) < node.problem.limits.min_leaf:
        return False
    gain = split_gain(node, side)
    if gain >= node.best.floor:
        offer(node, side, gain, cut)
    return gain >= 0


cdef inline bint try_cut(
    Node* node, Cell* passed, int32_t n_passed, const Cell* missing, Cut* cut
) noexcept nogil:
    """Try a cut after the rows of a tally, with missing values on either side.

    Return whether the limits allow it.
    """
    cdef bint allowed
    cut.n_below = node.count - n_passed if cut.tally_is_right else n_passed
    cut.missing_left = False
    allowed = try_side(node, passed, n_passed, cut)
    if cut.n_missing:
        cut.missing_left = True
        add_tally(passed, missing, node.classes, 1)
        allowed |= try_side(node, passed, n_passed + cut.n_missing, cut)
        add_tally(passed, missing, node.classes, -1)
    return allowed


cdef inline bint has_worthy_split(Node* node) noexcept nogil:
    """End a search, and put its gain in the root's units."""
    if node.best.merit == NO_SPLIT:
        return False
    node.best.gain = in_root_units(node, node.best.gain)
    return node.best.gain >= node.problem.limits.min_gain
