# The engine's face to Python: one tree's memory, and the steps that grow it.

cdef double MAX_WHOLE_WEIGHT = 2.0**24  # in total; beyond it, two limbs are more precise
cdef double MAX_XLOGX_TABLE = 2.0**16  # unless there are more rows than that


cdef class Bud:
    """A node whose split is chosen but not yet made. It may be used once."""

    cdef Node* node
    cdef readonly int64_t n_rows, n_values


cdef list buds_of(const Division* division):
    cdef list buds = []
    cdef Bud bud
    cdef int side
    for side in range(2):
        if division.children[side] != NULL:
            bud = Bud()
            bud.node = <Node*>division.children[side]
            bud.n_rows = bud.node.count
            bud.n_values = n_values(bud.node)
            buds.append(bud)
    return buds


cdef class Grower:
    """Grows one tree. It reorders the lists of `columns` in place.

    `targets` are float64, or with `n_classes` above 0 uint32 labels below that. `weights` are
    None, or float64 of at least 0. The grower takes both arrays over, and reorders them too.
    Members of the team may work at the same time on different buds.
    """

    cdef Problem problem
    cdef Shelf histograms
    cdef Worker** workers
    cdef int n_workers
    cdef Record* root
    cdef int64_t n_splits
    cdef int32_t n_rows  # of positive weight
    cdef double total_weight
    cdef Columns columns
    cdef Table table
    cdef object targets, weights, team, check_in
    cdef Arena memory, search_memory

    def __cinit__(
        self,
        Columns columns,
        targets,
        weights,
        int32_t n_classes,
        str criterion,
        tuning,
        team,
        check_in,
    ):
        self.columns = columns
        self.table = columns.table
        self.team = team
        self.check_in = check_in
        self.targets = targets
        self.weights = weights
        self.memory = Arena(self.table.memory)
        self.search_memory = Arena(self.table.memory)
        self.problem.cell_kind = cell_kind(n_classes > 0, weights is not None)
        self.problem.n_cells = max(n_classes, 1)
        self.problem.tally_size = self.problem.n_cells * cell_size(self.problem.cell_kind)
        self.problem.criterion = Criterion(CRITERIA[criterion], NULL, -INFINITY)
        if weights is None:
            self.problem.small_rows = min(tuning.small_rows, MAX_SMALL_ROWS, 8 + 2 * LANES)
        self.set_columns(tuning.histogram_bytes)
        self.set_workers()
        self.set_rows(targets, weights, n_classes > 0)
        if self.problem.criterion.kind == ENTROPY and self.problem.whole_weights:
            self.set_xlogx_table()

    def __dealloc__(self):
        cdef int member
        for member in range(self.n_workers):
            free_pool(&self.workers[member].pool)
            free(self.workers[member])
        free(self.workers)
        if self.histograms.lock != NULL:
            PyThread_free_lock(self.histograms.lock)

    cdef set_columns(self, Py_ssize_t histogram_bytes):
        cdef Shelf* shelf = &self.histograms
        cdef Py_ssize_t n_slots
        self.problem.n_columns = self.table.n_columns
        self.problem.counted = self.columns.counted
        self.problem.n_counted = self.columns.n_counted
        self.problem.codes = self.columns.codes
        self.problem.bin_cost = self.columns.bin_cost
        self.problem.histograms = shelf
        if self.columns.n_counted:
            shelf.slot_size = self.columns.n_bins * self.problem.tally_size
            n_slots = min(histogram_bytes // shelf.slot_size, 32 * self.team.size)
            shelf.unused = <char*>self.search_memory.take(n_slots * shelf.slot_size, 1)
            shelf.end = shelf.unused + n_slots * shelf.slot_size
            shelf.lock = PyThread_allocate_lock()
            if shelf.lock == NULL:
                raise MemoryError()

    cdef set_workers(self):
        cdef Arena memory = self.search_memory
        cdef Worker* worker
        self.workers = <Worker**>zeros(self.team.size * sizeof(Worker*))
        for _ in range(self.team.size):
            worker = self.workers[self.n_workers] = <Worker*>zeros(sizeof(Worker))
            self.n_workers += 1
            worker.check_in = <void*>self.check_in
            worker.spill = <uint32_t*>memory.take(self.table.n_rows, sizeof(uint32_t))
            worker.codes = <uint8_t*>memory.take(self.table.n_rows, sizeof(uint8_t))
            worker.first_cells = <int32_t*>memory.take(self.problem.n_counted, sizeof(int32_t))
            worker.column_lists = <int32_t*>memory.take(self.table.n_columns, sizeof(int32_t))
            worker.class_sums = <double*>memory.take(4 * self.problem.n_cells, sizeof(double))
            worker.tallies[0] = self.memory.take(self.problem.tally_size, 1)
            worker.tallies[1] = memory.take(self.problem.tally_size, 1)

    cdef set_rows(self, targets, weights, bint classes):
        """Lay out the rows, with those of zero weight split off to the right."""
        cdef Rows* rows = &self.problem.rows
        cdef Arena memory = self.search_memory
        cdef int32_t count = self.table.n_rows, i
        cdef uint32_t[::1] labels
        cdef double[::1] values
        if len(targets) != count or (weights is not None and len(weights) != count):
            raise ValueError("The grower needs a target and a weight for each row.")
        if classes:
            labels = targets
            rows.label = &labels[0]
        else:
            values = targets
            rows.target = &values[0]
        rows.index = <uint32_t*>memory.take(count, sizeof(uint32_t))
        rows.side = <uint8_t*>memory.take(count, sizeof(uint8_t))
        rows.place = <uint32_t*>memory.take(count, sizeof(uint32_t))
        rows.entry = <uint32_t*>memory.take(count, sizeof(uint32_t))
        rows.cut_weight = <float*>memory.take(count, sizeof(float))
        if not classes or weights is not None:
            rows.spare = <double*>self.memory.take(count, sizeof(double))
        if weights is not None or (not classes and 31 - bit_length(count) < MIN_PAYLOAD_BITS):
            rows.term = <Term*>memory.take(count, sizeof(Term))
        for i in range(count):
            rows.index[i] = rows.place[i] = i

        self.total_weight = self.n_rows = count
        self.problem.whole_weights = True
        if weights is not None:
            values = weights
            rows.weight = &values[0]
            self.total_weight = steady_sum(rows.weight, count)
            self.problem.whole_weights = self.total_weight <= MAX_WHOLE_WEIGHT
            for i in range(count):
                self.problem.whole_weights &= <double>nearest(values[i]) == values[i]
                rows.side[i] = values[i] == 0
                self.n_rows -= rows.side[i]
            divide_rows(rows, 0, count, self.n_rows, self.workers[0].spill)
        fit_scale(&self.problem.root_scale, rows, 0, self.n_rows, self.problem.whole_weights)

    cdef set_xlogx_table(self):
        cdef Criterion* criterion = &self.problem.criterion
        cdef Py_ssize_t size = 1 + max(self.n_rows, <int>min(self.total_weight, MAX_XLOGX_TABLE)), i
        cdef double* table = <double*>self.search_memory.take(size, sizeof(double))
        for i in range(size):
            table[i] = xlogx(criterion, i)
        criterion.xlogx_table = table
        criterion.xlogx_size = size

    cdef set_limits(self, rules):
        cdef Limits* limits = &self.problem.limits
        cdef const Scale* scale = &self.problem.root_scale
        limits.max_depth = rules.max_depth
        limits.max_columns = rules.max_features
        limits.min_leaf = rules.min_samples_leaf
        limits.min_weight = rules.min_weight_fraction_leaf * self.total_weight
        if self.problem.rows.weight == NULL:
            limits.min_leaf = max(limits.min_leaf, <int32_t>ceil(limits.min_weight))
        limits.min_split = min(
            max(rules.min_samples_split, 2 * <int64_t>limits.min_leaf), self.n_rows + 1
        )
        # A gain that equals the limit but for rounding is enough.
        limits.min_gain = ldexp(
            rules.min_impurity_decrease * (1 - 1e-12) * (self.total_weight * scale.weight_unit),
            2 * (exponent_above(scale.shrink) + exponent_above(scale.stretch) - 2),
        )

    def plant(self, rules, uint64_t seed, bint shared):
        """Return the root as a list of buds, empty if it is a leaf.

        The root is the left child of the whole table, so it is opened like any other node.
        """
        cdef Worker* worker = self.workers[0]
        cdef Columns columns = self.columns
        cdef Division division
        cdef int32_t i
        self.set_limits(rules)
        cdef Node* whole = new_node(worker, &self.problem, columns.n_lists, columns.n_counted)
        whole.start = 0
        whole.count = self.table.n_rows
        whole.depth = -1
        whole.seed = seed
        whole.screen.payload_shift = 32  # the table's lists have no payload
        whole.n_lists = columns.n_lists
        whole.n_counted = columns.n_counted
        memcpy(whole.lists, columns.lists, columns.n_lists * sizeof(List))
        for i in range(columns.n_counted):
            whole.counted[i] = i

        crew = self.hand_down_together
        with nogil:
            lay_out(&division, whole, self.n_rows)
            open_child(worker, &division, 0, &self.root)
            finish_division(worker, &division, <void*>crew if shared else NULL)
        return buds_of(&division)

    def expand(self, int member, Bud bud, bint shared):
        """Make one split, with the whole team if shared, and return the buds below it."""
        cdef Division division
        crew = self.hand_down_together
        with nogil:
            expand(self.workers[member], bud.node, &division, <void*>crew if shared else NULL)
        return buds_of(&division)

    def grow_depth_first(self, int member, Bud bud):
        with nogil:
            grow_depth_first(self.workers[member], bud.node)

    def grow_best_first(self, list buds, int64_t max_leaves, int64_t shared_values):
        """Take what `plant` returned, even if that is nothing."""
        cdef Node* root = (<Bud?>buds[0]).node if buds else NULL
        crew = self.hand_down_together
        with nogil:
            self.n_splits = grow_best_first(
                self.workers[0], root, &self.root, max_leaves - 1, <void*>crew, shared_values
            )

    def hand_down_together(self, size_t division):
        self.team.map(self.hand_down_part, [(division, part) for part in range(self.n_workers)])

    def hand_down_part(self, int member, tuple job):
        cdef const Division* division = <const Division*><size_t>job[0]
        cdef int part = job[1]
        with nogil:
            hand_down(self.workers[member], division, part, self.n_workers)

    def harvest(self):
        """Return the arrays of the tree, by name. Nothing can grow after this."""
        cdef int member
        cdef int64_t n_splits = self.n_splits or sum(
            [self.workers[member].n_splits for member in range(self.n_workers)]
        )
        self.columns = None
        self.search_memory = None
        cdef void* stack = self.memory.take(n_splits, max(sizeof(Visit), sizeof(Moments)))
        cdef Assembly tree = Assembly(2 * n_splits + 1, self.problem.n_cells)
        with nogil:
            tree.number_nodes(self.root, self.n_rows, <Visit*>stack)
            tree.place_thresholds(self.table.sources)
            if self.problem.rows.label == NULL:
                tree.fill_means(&self.problem.rows, <Moments*>stack)
            else:
                tree.fill_shares(&self.problem, self.workers[0].tallies[0])
            tree.route_unseen_missing()
        return tree.arrays
