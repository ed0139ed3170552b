# Creating a node and computing what its search needs: its stats, scale, weight and loss.
#
# A child normally keeps its parent's scale and gets its stats from the parent's best split, without
# a pass over its rows. When that scale has become too coarse for the child, the child chooses a
# finer one and sums its rows again.
#
# Provides: FILTER_TRUST, take_bytes, gathers, n_column_words, has_column, flip_column, new_node,
#     drop_node, per_output, output_scale, sum_rows, add_rows_at, class_loss, SquaredDeviations,
#     deviations_of, add_deviations, rescale, rescale_targets, is_coarse, finish_node_stats,
#     init_node_stats, set_newton_stats, largest_mean, least_loss, may_split, is_drawn, is_small,
#     open_node, in_root_units, sum_groups, read_stats
# Uses: util/numbers, util/memory, data/sorted_index, data/columns, data/rows, criteria/scales,
#     criteria/stats, criteria/criteria, state/state

# A child keeps its parent's scale, so that their histograms can be subtracted, until its scaled
# variance or its scaled weight falls below these.
cdef double MIN_VARIANCE = 2.0**64  # of the scaled targets
cdef double MIN_WEIGHT = 2.0**-10

cdef double FILTER_TRUST = 1 - 2.0**-12  # allows for float32 and the approximate reciprocal
# Gains are rounded to multiples of the node's loss divided by this. It is not a round number, so
# that no simple fraction of the loss lies halfway between two multiples.
cdef double GAIN_STEPS = 3141592653.589793


cdef inline void* take_bytes(char** cursor, size_t size) noexcept nogil:
    cdef char* taken = cursor[0]
    cursor[0] += size
    return taken


cdef inline bint gathers(const Problem* problem) noexcept nogil:
    """Return whether nodes read the columns that they try, instead of inheriting every column."""
    return problem.mode in (GATHER_RANKS, GATHER_VALUES, GATHER_SPARSE)


cdef inline int32_t n_column_words(const Problem* problem) noexcept nogil:
    """Return the number of 64-bit words in a set that has a bit for each column."""
    return problem.n_columns // 64 + 1


cdef inline bint has_column(const uint64_t* columns, int32_t column) noexcept nogil:
    return columns[column >> 6] >> (column & 63) & 1


cdef inline void flip_column(uint64_t* columns, int32_t column) noexcept nogil:
    columns[column >> 6] ^= <uint64_t>1 << (column & 63)


cdef Node* new_node(
    ThreadScratch* thread, const Problem* problem, int32_t n_indexes, int32_t n_hist_columns
) except NULL nogil:
    """Allocate a node and its arrays.

    It has room for a sorted index of each histogram column too, since a small node may switch to
    the presorted search.
    """
    cdef size_t by_cell = <size_t>problem.layout.n_cells * 8
    cdef size_t by_output = <size_t>problem.rows.n_outputs * 8
    cdef size_t by_column = n_column_words(problem) * sizeof(uint64_t)
    cdef size_t drawn_size = by_column * (problem.limits.max_columns < problem.n_columns)
    cdef size_t constant_size = by_column * gathers(problem)
    cdef size_t path_size = by_column * (problem.limits.interactions.most_columns > 0)
    cdef size_t peaks_size = problem.histogram.n_columns * sizeof(double) * (
        problem.helpers != NULL and n_hist_columns > 0
    )
    cdef char* cursor = <char*>allocate(
        &thread.pool,
        sizeof(Node) + 2 * problem.layout.n_bytes + 2 * by_cell + 4 * by_output + drawn_size
        + constant_size + path_size + peaks_size
        + (n_hist_columns + problem.categorical.n_columns) * sizeof(int32_t),
    )
    cdef Node* node = <Node*>take_bytes(&cursor, sizeof(Node))
    node.problem, node.forced = problem, NULL
    node.stats = take_bytes(&cursor, problem.layout.n_bytes)
    node.best.stats = take_bytes(&cursor, problem.layout.n_bytes)
    node.by_class.weights = <double*>take_bytes(&cursor, by_cell)
    node.classes.labels = <int32_t*>take_bytes(&cursor, by_cell)
    node.by_class.ends = <int32_t*>take_bytes(&cursor, by_output)
    node.targets.origins = <double*>take_bytes(&cursor, by_output)
    node.targets.means = <double*>take_bytes(&cursor, by_output)
    node.presorted.quantized_totals = <int32_t*>take_bytes(&cursor, by_output)
    node.limits.drawn = <uint64_t*>take_bytes(&cursor, drawn_size) if drawn_size else NULL
    node.limits.constant = <uint64_t*>take_bytes(&cursor, constant_size) if constant_size else NULL
    node.limits.path = <uint64_t*>take_bytes(&cursor, path_size) if path_size else NULL
    node.histogram.peaks = <double*>take_bytes(&cursor, peaks_size) if peaks_size else NULL
    node.histogram.columns = <int32_t*>cursor
    node.categorical.columns = node.histogram.columns + n_hist_columns
    node.presorted.n_indexes = node.histogram.n_columns = node.categorical.n_columns = 0
    node.subsets.in_small_tree = node.histogram.has_loose_bounds = False
    node.histogram.extra_cost, node.sparse = 0, NodeSparseHistogram(NULL, 0)
    node.histogram.bins = node.best.test = NULL
    node.presorted.own_entries = node.presorted.indexes = NULL
    if n_indexes + n_hist_columns:
        node.presorted.indexes = <SortedIndex*>allocate(
            &thread.pool, <size_t>(n_indexes + n_hist_columns) * sizeof(SortedIndex)
        )
    return node


cdef inline void drop_node(ThreadScratch* thread, Node* node) noexcept nogil:
    if node.histogram.bins != NULL:
        release_histogram(node.problem.histogram.pool, node.histogram.bins)
    if node.presorted.indexes != NULL:
        release(&thread.pool, node.presorted.indexes)
    if node.sparse.columns != NULL:
        release(&thread.pool, node.sparse.columns)
    if node.best.test != NULL:
        release(&thread.pool, node.best.test)
    release(&thread.pool, node)


cdef inline int32_t per_output(const Node* node, int32_t n_rows) noexcept nogil:
    """Turn a count from stats, which have each row once for every output, into a count of rows."""
    return n_rows // node.problem.rows.n_outputs if node.problem.rows.n_outputs > 1 else n_rows


cdef inline Scale output_scale(const Node* node, int32_t output) noexcept nogil:
    cdef Scale scale = node.scale
    scale.origin = node.targets.origins[output]
    return scale


cdef inline void sum_rows(const Node* node, Cell* stats) noexcept nogil:
    """Compute a node's stats from its rows."""
    cdef Rows rows = node.problem.rows
    cdef Scale scale
    cdef Py_ssize_t output, row
    clear_stats(stats, node.classes)
    for output in range(rows.n_outputs):
        scale = output_scale(node, output)
        for row in range(node.start, node.start + node.count):
            add_row(stats, &rows, row, output, &scale)


cdef enum:
    ROW_BATCH = 4


cdef inline void add_row_batch(
    Cell* stats, const uint32_t* places, const Rows* rows, const Scale* scale, Py_ssize_t start,
    const uint32_t* numbers, Py_ssize_t first, int count,
) noexcept nogil:
    cdef Py_ssize_t indices[ROW_BATCH]
    cdef Cell cells[ROW_BATCH]
    cdef Py_ssize_t row, i
    for i in range(count):  # all loads come before any store, as in util/counting_sort.pxi
        row = start + (first + i if numbers == NULL else numbers[first + i])
        indices[i] = <Py_ssize_t>places[first + i] + row_cell(&cells[i], rows, row, 0, scale)
    for i in range(count):
        add_cell(&stats[indices[i]], &cells[i], 1)


cdef inline void add_rows_at(
    Cell* stats, const uint32_t* places, const Node* node, const uint32_t* numbers, Py_ssize_t count
) noexcept nogil:
    """Add the row `numbers[i]`, or row i if that is NULL, to the stats at `stats + places[i]`."""
    cdef Rows rows = node.problem.rows
    cdef Scale scale = node.scale
    cdef Py_ssize_t start = node.start, first = 0
    while count - first >= ROW_BATCH:
        add_row_batch(stats, places, &rows, &scale, start, numbers, first, ROW_BATCH)
        first += ROW_BATCH
    for first in range(first, count):
        add_row_batch(stats, places, &rows, &scale, start, numbers, first, 1)


cdef inline void inherit_stats(Cell* stats, const Node* parent, int side) noexcept nogil:
    """Compute a child's stats from those of its parent's best split."""
    cdef const Cell* one_side = <const Cell*>parent.best.stats
    if side == parent.best.cut.stats_on_right:
        copy_stats(stats, one_side, parent.classes)
    else:
        complement(stats, parent.stats, one_side, parent.classes)


cdef inline double class_loss(const Node* node, const Cell* stats, double* weight) noexcept nogil:
    """Return the loss of some class stats, summed over outputs, and write their total weight."""
    cdef const Criterion* criterion = &node.problem.criterion
    cdef double loss = 0
    cdef int32_t n = 0, output
    cdef ClassMix mix
    for output in range(node.problem.rows.n_outputs):
        mix = ClassMix(0, 0, 0)
        while n < node.by_class.ends[output]:
            add_class(&mix, criterion, weight_of(&stats[node.classes.labels[n]], &node.scale))
            n += 1
        loss += mix_loss(&mix, criterion)
        weight[0] = mix_weight(&mix)
    return loss


cdef inline void set_class_weights(Node* node, const Cell* stats) noexcept nogil:
    """Drop the absent classes from `node.classes`, and set the node's weights and loss."""
    cdef int32_t n_present = 0, output = 0, n, label
    for n in range(node.classes.count):
        label = node.classes.labels[n]
        output += label >= (output + 1) * node.problem.layout.n_classes
        node.classes.labels[n_present] = label
        n_present += stats[label].rows > 0
        node.by_class.ends[output] = n_present
        node.by_class.weights[label] = weight_of(&stats[label], &node.scale)
    node.classes.count = n_present
    node.loss = class_loss(node, stats, &node.weight)


cdef struct SquaredDeviations:
    # How far one output's scaled targets lie from their mean. The sum is coarsely rounded, but it
    # does not depend on the order of the rows.
    int64_t squares  # the weighted sum of the squared deviations, in multiples of the limb
    # The largest term of that sum under fractional weights, where all may round to 0.
    double largest
    double reach  # the largest deviation


cdef inline SquaredDeviations deviations_of(
    const Rows* rows, const Cell* _kind, const Scale* scale, int32_t output, Py_ssize_t start,
    int32_t count, double mean,
) noexcept nogil:
    """Sum the squared deviations of a range of rows. `_kind` only selects the type of cell."""
    cdef const double* target = rows.target + output * rows.stride + start
    cdef double distance, square
    cdef int64_t reach = 0, largest = 0, squares = 0
    cdef int32_t i
    for i in range(count):
        distance = scaled_target(scale, target[i]) - mean
        reach = max(reach, magnitude_bits(distance))
        square = distance * distance * scale.per_limb
        if Cell is Sum:
            squares += round_to_int(square) * repeats_of(rows, start + i)
        else:
            square *= rows.weight[start + i] * scale.weight_unit
            largest = max(largest, magnitude_bits(square))
            squares += round_to_int(square)
    return SquaredDeviations(squares, from_bits(largest), from_bits(reach))


cdef inline void set_means(Node* node, const Cell* stats) noexcept nogil:
    """Set the node's weight and means. Its loss then needs `add_deviations` for each output."""
    cdef int32_t output
    node.weight = weight_of(stats, &node.scale)
    node.targets.reach = node.loss = node.targets.least_deviance = 0
    for output in range(node.problem.rows.n_outputs):
        node.targets.means[output] = total_of(&stats[output], &node.scale) / node.weight


cdef inline void add_deviations(
    Node* node, int32_t output, SquaredDeviations deviations
) noexcept nogil:
    """Add one output's squared deviations to the node's loss and to the bounds that follow."""
    cdef double square = max(<double>deviations.squares, deviations.largest) * node.scale.limb, mean
    node.loss += square
    node.targets.reach = max(node.targets.reach, deviations.reach)
    if node.problem.criterion.traits.uses_counts and square:
        mean = node.targets.means[output] + node.targets.origins[output] * node.scale.stretch
        node.targets.least_deviance += square / (2 * (mean + deviations.reach))


cdef inline void set_target_stats(Node* node, const Cell* stats) noexcept nogil:
    """Set a regression node's weight, means and loss."""
    cdef const Rows* rows = &node.problem.rows
    cdef Scale scale
    cdef SquaredDeviations deviations
    cdef int32_t output
    set_means(node, stats)
    for output in range(rows.n_outputs):
        scale = output_scale(node, output)
        deviations = deviations_of(
            rows, stats, &scale, output, node.start, node.count, node.targets.means[output]
        )
        add_deviations(node, output, deviations)


cdef bint rescale(
    Scale* scale, double* origins, const Problem* problem, int32_t start, int32_t count
) noexcept nogil:
    """Choose the finest scale for a range of rows. Return False if their targets are equal."""
    cdef double heaviest = scale_weights(scale, &problem.rows, start, count, problem.weights.whole)
    return rescale_targets(scale, origins, problem, start, count, heaviest)


cdef inline bint rescale_targets(
    Scale* scale, double* origins, const Problem* problem, int32_t start, int32_t count,
    double heaviest,
) noexcept nogil:
    """The second half of `rescale`, for a scale whose weights are already set."""
    if problem.rows.target == NULL:
        return True
    if problem.weights.whole:
        heaviest = 0  # so that the origin is the one that repeated rows would have
    if problem.criterion.traits.uses_counts:
        heaviest = scale.vanishing = 0  # a total has to be zero exactly when all its targets are
    return scale_targets(scale, origins, &problem.rows, start, count, heaviest)


cdef inline bint is_coarse(const Node* node, bint of_targets) noexcept nogil:
    """Return whether the node's scale leaves too few bits for its weights or its targets."""
    return node.weight < MIN_WEIGHT or (of_targets and node.loss < MIN_VARIANCE * node.weight)


cdef inline bint finish_node_stats(Node* node) noexcept nogil:
    """Set the fields that depend on the node's loss. Return False if the node is pure."""
    node.limits.min_weight = node.problem.limits.min_weight * node.scale.weight_unit
    node.search.scope = SearchedRows(node.stats, node.count, node.loss)
    node.search.ceiling = INFINITY
    node.search.step = least_loss(node) * (1 / GAIN_STEPS)
    return node.search.step > 0


cdef inline bint init_node_stats(
    Node* node, Cell* stats, const Node* parent, int side
) noexcept nogil:
    """Set a node's stats, scale, weight and loss. Return False if the node is pure."""
    cdef const Problem* problem = node.problem
    cdef int32_t i
    node.classes.count = parent.classes.count
    for i in range(parent.classes.count):
        node.classes.labels[i] = parent.classes.labels[i]
    # The root has no stats to inherit. Neither has a child under surrogates, which add rows that
    # the parent's search did not sum.
    node.rescaled = node.depth == 0 or problem.surrogates
    if not node.rescaled:
        node.scale = parent.scale
        inherit_stats(stats, parent, side)
        if Cell is Count or Cell is WeightedCount:
            set_class_weights(node, stats)
        else:
            for i in range(problem.rows.n_outputs):
                node.targets.origins[i] = parent.targets.origins[i]
            set_target_stats(node, stats)
        node.rescaled = is_coarse(node, Cell is Sum or Cell is WeightedSum)

    if node.rescaled:
        if not rescale(&node.scale, node.targets.origins, problem, node.start, node.count):
            return False
        sum_rows(node, stats)
        if Cell is Count or Cell is WeightedCount:
            set_class_weights(node, stats)
        else:
            set_target_stats(node, stats)
    return finish_node_stats(node)


cdef inline bint init_newton_stats(
    Node* node, Sum* stats, const Node* parent, int side
) noexcept nogil:
    """`init_node_stats` for boosting, where all nodes of a tree have the same scale."""
    node.rescaled = node.depth == 0
    if node.rescaled:
        stats[0] = node.problem.root.stats
    else:
        inherit_stats(stats, parent, side)
    set_newton_stats(node, stats)
    node.targets.squares = 0
    return True


cdef inline void set_newton_stats(Node* node, const Sum* stats) noexcept nogil:
    """Set a node's weight and loss in boosting, where `loss` holds its `newton_leaf_gain`."""
    node.classes.count, node.classes.labels[0], node.targets.origins[0] = 1, 0, 0
    node.scale = node.problem.root.scale
    node.weight = weight_of(stats, &node.scale)
    node.limits.min_weight = node.problem.limits.min_weight
    node.loss = newton_leaf_gain(&node.problem.criterion, node.weight, stats.total)
    node.search.scope = SearchedRows(stats, node.count, node.loss)
    node.search.ceiling, node.search.step = INFINITY, 0


cdef inline double largest_mean(const Node* node) noexcept nogil:
    """Return the largest mean of any output, in scaled units but measured from zero."""
    cdef double largest = 0
    cdef int32_t output
    for output in range(node.problem.rows.n_outputs):
        largest = max(
            largest, node.targets.means[output] + node.targets.origins[output] * node.scale.stretch
        )
    return largest


cdef inline double least_loss(const Node* node) noexcept nogil:
    """Return a lower bound on the node's loss under its own criterion."""
    if node.problem.criterion.traits.uses_counts:
        return node.targets.least_deviance
    if node.problem.criterion.traits.uses_medians:
        return node.loss / (2 * node.targets.reach)
    return node.loss


cdef inline bint may_split(const Problem* problem, int32_t count, int32_t depth) noexcept nogil:
    return count >= problem.limits.min_split and depth < problem.limits.max_depth


cdef inline bint is_drawn(const Node* node, int32_t column) noexcept nogil:
    return node.limits.drawn == NULL or has_column(node.limits.drawn, column)


cdef inline bint is_small(const Node* node) noexcept nogil:
    """Return whether the node is small enough for the subset search."""
    cdef double size = node.weight if node.problem.weights.repeat_bits else node.count
    return size <= node.problem.limits.small_rows and node.forced == NULL


cdef bint open_node(Node* node, const Node* parent, int side) noexcept nogil:
    """Make a node ready for its search. Return False if it is pure."""
    node.filter.trust = FILTER_TRUST
    node.filter.keeps_quantized = False
    node.filter.quantized_shift = bit_length(node.count - 1) + 1
    if node.problem.criterion.traits.uses_derivatives:
        return init_newton_stats(node, <Sum*>node.stats, parent, side)
    return node.problem.kernels.init_node_stats(node, node.stats, parent, side)


cdef inline double in_root_units(const Node* node, double gain) noexcept nogil:
    """Convert a gain from the node's scale to the root's, in which nodes can be compared."""
    cdef const Scale* root = &node.problem.root.scale
    cdef double factor = (root.shrink / node.scale.shrink) * (root.stretch / node.scale.stretch)
    if node.problem.criterion.traits.target_power == 2:
        factor *= factor
    return gain * factor * (root.weight_unit / node.scale.weight_unit)


cdef inline void sum_groups(
    const Node* node, Cell* group_stats, const int32_t* groups
) noexcept nogil:
    """Add each row to the stats of its group, or of group 0 if `groups` is NULL."""
    cdef Rows rows = node.problem.rows
    cdef Scale scale = node.scale
    cdef Py_ssize_t n_cells = node.problem.layout.n_cells, row
    for row in range(node.count):
        add_row(
            group_stats + (0 if groups == NULL else groups[row] * n_cells), &rows, row, 0, &scale
        )


cdef void read_stats(Node* node, const Cell* stats) noexcept nogil:
    """Set a node's weight, and its class weights or means, from stats summed elsewhere."""
    if Cell is Count or Cell is WeightedCount:
        set_class_weights(node, stats)
    else:
        set_means(node, stats)
