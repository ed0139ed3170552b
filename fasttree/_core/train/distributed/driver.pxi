# The driver's side of distributed training: choosing splits from the stats and histograms that the
# shards send. The driver has no rows.
#
# The search is the same as in a local fit. The work of `init_node_stats` is divided into several
# methods, so that Python can ask the shards for sums between them.
#
# Provides: DriverContext, RemoteNode
# Uses: util/numbers, data/table, data/byte_codes, data/columns, data/rows, criteria/scales,
#     criteria/stats, state/splits, state/state, state/node_stats, split/presorted/thresholds,
#     split/histogram/search, grow/find_split, grow/children, grow/arrays, grow/context,
#     grow/newton_grower

cdef class DriverContext(TrainContext):
    """One tree on the driver. In boosting, `root_stats` is None; see `set_newton_params`."""

    cdef object extremes  # keeps alive the array that the columns' bins point into
    cdef Py_ssize_t n_bins  # of all columns together

    def __cinit__(
        self, binning, int32_t n_outputs, int32_t n_classes, params, root_stats, bint is_weighted
    ):
        whole_weights = root_stats is None or root_stats.scale["whole"]
        self.set_criterion(params.criterion, n_outputs, n_classes, whole_weights)
        self.problem.mode, self.problem.n_columns = SHARDED, len(binning.n_known)
        self.set_threads(1, None, None)
        self.set_columns(binning)
        if root_stats is not None:
            self.total_weight, self.problem.root.scale = root_stats.weight, root_stats.scale
        self.set_params(params, is_weighted)

    cdef set_columns(self, binning):
        """Give every column a part of the histogram, with a last bin for missing values."""
        cdef Problem* problem = &self.problem
        cdef int32_t n_columns = problem.n_columns, column, n_categories, n_known
        cdef BinMapper* bins = bins_of_binning(binning, self.memory)
        cdef ColumnView* sources = <ColumnView*>self.memory.take(n_columns, sizeof(ColumnView))
        cdef HistogramColumn* hist_columns = <HistogramColumn*>self.memory.take(
            n_columns, sizeof(HistogramColumn)
        )
        cdef CategoricalColumn* categoricals = <CategoricalColumn*>self.memory.take(
            n_columns, sizeof(CategoricalColumn)
        )
        self.extremes = binning.extremes
        memset(sources, 0, n_columns * sizeof(ColumnView))
        for column in range(n_columns):
            n_categories = binning.n_categories[column]
            n_known = n_categories or bins[column].count
            hist_columns[column] = binned_column(
                column, self.n_bins, n_known, True, n_categories > 0
            )
            self.n_bins += n_known + 1
            if n_categories:
                categoricals[problem.categorical.n_columns] = CategoricalColumn(
                    column, n_categories, column
                )
                problem.categorical.n_columns += 1
            else:
                sources[column].bins = &bins[column]
        problem.sources, problem.categorical.columns = sources, categoricals
        problem.histogram.columns, problem.histogram.n_columns = hist_columns, n_columns

    def set_newton_params(
        self, int32_t n_rows, double largest, total, steps, groups, int32_t most_columns
    ):
        """Set the scale of a boosted tree, before `root`. Return its `DerivativeFactors`.

        `largest` is the largest magnitude of a gradient. `total` is the sum of the hessians, or
        None if each is 1.
        """
        self.set_interactions(groups, most_columns)
        return scale_derivatives(&self.problem, n_rows, largest, total, steps)

    def root(self, uint64_t seed, int32_t count):
        """Return the root, which has `count` rows."""
        cdef Node* whole = self.open_table(seed, count, 0)
        whole.scale = self.problem.root.scale
        memset(whole.targets.origins, 0, self.problem.rows.n_outputs * sizeof(double))
        return self.new_child(whole, 0, count)

    cdef RemoteNode new_child(self, const Node* parent, int side, int32_t count):
        cdef RemoteNode remote = RemoteNode()
        cdef Node* node = new_node(self.threads[0], &self.problem, 0, parent.histogram.n_columns)
        remote.context, remote.node, remote.seed = self, node, skip_ahead(parent.seed, side)
        node.start, node.count, node.depth = 0, count, parent.depth + 1
        node.link, node.seed = &remote.record, splitmix64(parent.seed, side)
        node.scale, node.histogram.n_columns = parent.scale, parent.histogram.n_columns
        memcpy(
            node.targets.origins, parent.targets.origins,
            self.problem.rows.n_outputs * sizeof(double),
        )
        memcpy(
            node.histogram.columns, parent.histogram.columns,
            parent.histogram.n_columns * sizeof(int32_t),
        )
        memset(node.stats, 0, self.problem.layout.n_bytes)
        memset(node.best.stats, 0, self.problem.layout.n_bytes)
        inherit_limits(node, parent, side)
        return remote


cdef class RemoteNode:
    """A node whose rows are on the shards.

    It starts in its parent's scale. Call `set_stats`, and in regression `add_deviations`, before
    `search`.
    """

    cdef DriverContext context
    cdef Node* node
    cdef SplitRecord* record  # NULL until `search` has found a split
    cdef readonly uint64_t seed  # gives this node's subtree when passed to `Grower.init_root`

    @property
    def count(self):
        return self.node.count

    @property
    def depth(self):
        return self.node.depth

    @property
    def bounds(self):
        return self.node.limits.bounds

    @property
    def scale(self):
        return self.node.scale

    @property
    def origins(self):
        return [self.node.targets.origins[i] for i in range(self.node.problem.rows.n_outputs)]

    @property
    def means(self):
        return [self.node.targets.means[i] for i in range(self.node.problem.rows.n_outputs)]

    @property
    def stats(self):
        """A copy of the node's stats, with a row of integers for each cell."""
        return self.stats_array(self.node.stats).copy()

    @property
    def may_split(self):
        return may_split(self.node.problem, self.node.count, self.node.depth)

    @property
    def is_pure(self):
        """Whether each output has only one class. It is valid after `set_stats`."""
        cdef const Rows* rows = &self.node.problem.rows
        return rows.has_labels and self.node.classes.count == rows.n_outputs

    @property
    def is_coarse(self):
        """Whether the node needs a finer scale; see `rescale`."""
        cdef const Problem* problem = self.node.problem
        return not problem.criterion.traits.uses_derivatives and is_coarse(
            self.node, not problem.rows.has_labels
        )

    @property
    def gain(self):
        return self.node.best.gain

    cdef stats_array(self, void* stats):
        """Return a NumPy view of some stats, with a row of integers for each cell."""
        cdef Py_ssize_t n_cells = self.node.problem.layout.n_cells
        cdef Py_ssize_t n_words = cell_size(self.node.problem.layout.cell_kind) // sizeof(int64_t)
        return np.asarray(<int64_t[:n_cells, :n_words]>stats)

    def rescale(self, Scale scale, origins):
        """Give the node a new scale. Its stats must then be summed and set again."""
        cdef int32_t output
        self.node.scale = scale
        for output in range(self.node.problem.rows.n_outputs):
            self.node.targets.origins[output] = origins[output]

    def set_stats(self, stats):
        cdef Node* node = self.node
        cdef int32_t i
        self.stats_array(node.stats).flat[:] = stats
        node.classes.count = node.problem.layout.n_cells
        for i in range(node.problem.layout.n_cells):
            node.classes.labels[i] = i
        if node.problem.criterion.traits.uses_derivatives:
            node.targets.means[0] = 0
            set_newton_stats(node, <Sum*>node.stats)
        else:
            node.problem.kernels.read_stats(node, node.stats)

    def add_deviations(self, int32_t output, int64_t squares, double largest, double reach):
        if not 0 <= output < self.node.problem.rows.n_outputs:
            raise IndexError(output)
        if self.node.problem.criterion.traits.uses_derivatives:
            self.node.targets.squares = squares
        else:
            add_deviations(self.node, output, SquaredDeviations(squares, largest, reach))

    def search(self, const int64_t[::1] histogram):
        """Search the node's histogram, and return whether it has a split worth making."""
        cdef Node* node = self.node
        cdef ThreadScratch* thread = self.context.threads[0]
        cdef size_t size = self.context.n_bins * node.problem.layout.n_bytes
        if len(histogram) * sizeof(int64_t) != size:
            raise ValueError("The histogram is not of this tree's table.")
        if not node.problem.criterion.traits.uses_derivatives and not finish_node_stats(node):
            return False
        node.histogram.bins = <void*>&histogram[0]
        try:
            if find_split(thread, node, NULL):
                self.record_split(thread)
        finally:
            node.histogram.bins = NULL
        return self.record != NULL

    cdef record_split(self, ThreadScratch* thread):
        cdef const SplitCandidate* cut = &self.node.best.cut
        cdef const ColumnView* source = &self.node.problem.sources[cut.column]
        cdef SplitRecord* record = record_split(thread, self.node)
        if cut.kind == CATEGORICAL:
            record.test, record.placed = self.node.best.test, self.node.best.test.placed
            return
        record.placed = place_between(
            source,
            source.bins.highest[cut.position],
            source.bins.highest[next_code(self.node, cut.source, cut.position)],
            cut.placed.threshold if self.node.problem.random_cuts else NAN,
        )

    cdef const SplitRecord* require_split(self) except NULL:
        if self.record == NULL:
            raise ValueError("The node has no split.")
        return self.record

    def divide(self):
        """Return the split's column, the side of each of the column's codes, and the children.

        The children already have their stats.
        """
        cdef const SplitRecord* record = self.require_split()
        cdef const SplitTest* test = record.test
        cdef const SplitCandidate* cut = &self.node.best.cut
        cdef Py_ssize_t n_bins = self.node.problem.histogram.columns[cut.column].n_bins, i
        if test == NULL:
            sides = (np.arange(n_bins) > cut.position).view(np.uint8)
        else:
            sides = np.full(n_bins, test.flags & OTHERS_RIGHT != 0, np.uint8)
            for i in range(test.n_categories[0] + test.n_categories[1]):
                sides[categories_of(test)[i]] = i >= test.n_categories[0]
        sides[n_bins - 1] = not cut.missing_left
        left = self.context.new_child(self.node, 0, record.n_left)
        right = self.context.new_child(self.node, 1, self.node.count - record.n_left)
        left.set_stats(self.stats_array(self.node.best.stats))
        right.set_stats(self.stats_array(self.node.stats) - self.stats_array(self.node.best.stats))
        return cut.column, sides, (left, right)

    def describe(self, bint left_is_heavier):
        """Return what the split adds to each of the tree's arrays."""
        cdef const SplitRecord* record = self.require_split()
        cdef ArrayBuilder builder = ArrayBuilder()
        cdef uint8_t kind = route_missing(kind_of_split(record), left_is_heavier)
        if record.test != NULL:
            kind |= HAS_TESTS
            route_others(<SplitTest*>record.test, left_is_heavier)
            builder.tests, builder.n_tested = <SplitTest**>&record.test, 1
        return builder.list_tests() | {
            "kinds": np.full(1, kind, np.uint8),
            "feature": np.full(1, record.column, np.int32),
            "threshold": np.full(1, record.placed.threshold),
            "margin": np.full(1, record.placed.margin),
        }
