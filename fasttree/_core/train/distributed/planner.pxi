# Choosing splits for rows that lie elsewhere. A node is opened as `init_node_stats` does it, but in
# steps, between which the shards report.

cdef class DriverContext(TrainContext):
    """One tree. Its table is a single row of the binned one, with all columns counted."""

    def set_newton_params(
        self, int32_t n_rows, double largest, total, steps, groups, int32_t most_columns
    ):
        """In boosting, call this first. Return the factors for `round_cells`."""
        self.problem.rows.cells = NULL  # the shards have them
        self.set_interactions(groups, most_columns)
        return scale_derivatives(&self.problem, n_rows, largest, total, steps)

    def root(self, uint64_t seed, int32_t count):
        self.problem.is_sharded = True
        cdef Node* whole = self.open_table(seed)
        whole.scale = self.problem.root_scale
        memset(whole.origins, 0, self.problem.rows.n_outputs * sizeof(double))
        return self.new_child(whole, 0, count)

    cdef RemoteNode new_child(self, const Node* parent, int side, int32_t count):
        cdef RemoteNode remote = RemoteNode()
        cdef Node* node = new_node(self.threads[0], &self.problem, 0, parent.n_hist_columns)
        remote.planner, remote.node, remote.seed = self, node, skip_ahead(parent.seed, side)
        node.start, node.count, node.depth = 0, count, parent.depth + 1
        node.link, node.seed = &remote.record, splitmix64(parent.seed, side)
        node.scale, node.n_hist_columns = parent.scale, parent.n_hist_columns
        memcpy(node.origins, parent.origins, self.problem.rows.n_outputs * sizeof(double))
        memcpy(node.hist_columns, parent.hist_columns, parent.n_hist_columns * sizeof(int32_t))
        memset(node.stats, 0, self.problem.stats_size)
        memset(node.best_stats, 0, self.problem.stats_size)
        inherit_limits(node, parent, side)
        return remote


cdef class RemoteNode:
    """A node. It starts in its parent's scale; `set_stats` it, and then `search` it."""

    cdef DriverContext planner
    cdef Node* node
    cdef SplitRecord* record  # once it has a split
    cdef readonly uint64_t seed  # that a `Grower` would plant to get this node's

    @property
    def count(self):
        return self.node.count

    @property
    def depth(self):
        return self.node.depth

    @property
    def bounds(self):
        return self.node.bounds

    @property
    def scale(self):
        return self.node.scale

    @property
    def origins(self):
        return [self.node.origins[i] for i in range(self.node.problem.rows.n_outputs)]

    @property
    def means(self):
        return [self.node.means[i] for i in range(self.node.problem.rows.n_outputs)]

    @property
    def stats(self):
        """A row of words for each cell."""
        return self.words_at(self.node.stats).copy()

    @property
    def may_split(self):
        return may_split(self.node.problem, self.node.count, self.node.depth)

    @property
    def is_pure(self):
        """Of classes, this is known once it is weighed."""
        cdef const Rows* rows = &self.node.problem.rows
        return rows.label != NULL and self.node.classes.count == rows.n_outputs

    @property
    def is_coarse(self):
        cdef const Problem* problem = self.node.problem
        return problem.criterion.kind != NEWTON and is_coarse(self.node, problem.rows.label == NULL)

    @property
    def gain(self):
        return self.node.best.gain

    cdef words_at(self, void* stats):
        cdef Py_ssize_t n_cells = self.node.problem.n_cells
        cdef Py_ssize_t n_words = cell_size(self.node.problem.cell_kind) // sizeof(int64_t)
        return np.asarray(<int64_t[:n_cells, :n_words]>stats)

    def rescale(self, Scale scale, origins):
        cdef int32_t output
        self.node.scale = scale
        for output in range(self.node.problem.rows.n_outputs):
            self.node.origins[output] = origins[output]

    def set_stats(self, stats):
        cdef Node* node = self.node
        cdef CellKind kind = node.problem.cell_kind
        cdef int32_t i
        self.words_at(node.stats).flat[:] = stats
        node.classes.count = node.problem.n_cells
        for i in range(node.problem.n_cells):
            node.classes.labels[i] = i
        if node.problem.criterion.kind == NEWTON:
            node.means[0] = 0
            set_newton_stats(node, <Sum*>node.stats)
        elif kind == COUNT:
            set_class_weights(node, <Count*>node.stats)
        elif kind == WEIGHTED_COUNT:
            set_class_weights(node, <WeightedCount*>node.stats)
        elif kind == SUM:
            set_means(node, <Sum*>node.stats)
        else:
            set_means(node, <WeightedSum*>node.stats)

    def add_deviations(self, int32_t output, int64_t squares, double largest, double reach):
        if not 0 <= output < self.node.problem.rows.n_outputs:
            raise IndexError(output)
        if self.node.problem.criterion.kind == NEWTON:
            self.node.squares = squares
        else:
            add_deviations(self.node, output, SquaredDeviations(squares, largest, reach))

    def search(self, const int64_t[::1] histogram):
        """Return whether the node has a split worth making."""
        cdef Node* node = self.node
        cdef ThreadScratch* thread = self.planner.threads[0]
        cdef size_t size = self.planner.columns.n_bins * node.problem.stats_size
        if len(histogram) * sizeof(int64_t) != size:
            raise ValueError("The histogram is not of this tree's table.")
        if node.problem.criterion.kind != NEWTON and not finish_node_stats(node):
            return False
        node.histogram = <void*>&histogram[0]
        try:
            if find_split(thread, node, NULL):
                self.record_split(thread)
        finally:
            node.histogram = NULL
        return self.record != NULL

    cdef record_split(self, ThreadScratch* thread):
        cdef const SplitCandidate* cut = &self.node.best.cut
        cdef const ColumnView* source = &self.node.problem.sources[cut.column]
        cdef SplitRecord* record = record_split(thread, self.node)
        if cut.kind == CATEGORICAL:
            record.test, record.placed = self.node.best_test, self.node.best_test.placed
            return
        record.placed = place_between(
            source,
            source.bins.highest[cut.position],
            source.bins.highest[next_code(self.node, cut.source, cut.position)],
            cut.placed.threshold if self.node.problem.random_cuts else NAN,
        )

    cdef const SplitRecord* split(self) except NULL:
        if self.record == NULL:
            raise ValueError("The node has no split.")
        return self.record

    def divide(self):
        """Return the split's column, the side of each of its codes, and the weighed children."""
        cdef const SplitRecord* record = self.split()
        cdef const SplitTest* test = record.test
        cdef const SplitCandidate* cut = &self.node.best.cut
        cdef Py_ssize_t n_bins = self.node.problem.hist_columns[cut.column].n_bins, i
        if test == NULL:
            sides = (np.arange(n_bins) > cut.position).view(np.uint8)
        else:
            sides = np.full(n_bins, test.flags & OTHERS_RIGHT != 0, np.uint8)
            for i in range(test.n_categories[0] + test.n_categories[1]):
                sides[categories_of(test)[i]] = i >= test.n_categories[0]
        sides[n_bins - 1] = not cut.missing_left
        left = self.planner.new_child(self.node, 0, record.n_left)
        right = self.planner.new_child(self.node, 1, self.node.count - record.n_left)
        left.set_stats(self.words_at(self.node.best_stats))
        right.set_stats(self.words_at(self.node.stats) - self.words_at(self.node.best_stats))
        return cut.column, sides, (left, right)

    def describe(self, bint left_is_heavier):
        """Return the split's items of the tree's arrays."""
        cdef const SplitRecord* record = self.split()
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
