# The engine's face to Python: the steps that grow one tree.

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


cdef void mark_ungathered(Node* whole) noexcept:
    """Columns that are nominal or constant, and the bits past the last, are spent at the start."""
    cdef const Problem* problem = whole.problem
    cdef int32_t column, i
    memset(whole.spent, 255, n_column_words(problem) * sizeof(uint64_t))
    for column in range(problem.n_columns):
        if problem.ranks == NULL or problem.ranks[column].count:
            flip_column(whole.spent, column)
    for i in range(problem.n_nominal if problem.ranks == NULL else 0):
        flip_column(whole.spent, problem.nominal[i].column)


cdef class Grower(Workshop):
    """Members of the team may work at the same time on different buds."""

    cdef Record* root
    cdef int64_t n_splits

    def plant(self, uint64_t seed, bint shared, bint copy_lists):
        """Return the root as a list of buds, empty if it is a leaf.

        The root is the left child of the whole table, so it is opened like any other node.
        Without `copy_lists`, growth reorders the lists of the columns in place.
        """
        cdef Worker* worker = self.workers[0]
        cdef Columns columns = self.columns
        cdef Division division
        cdef int32_t i
        cdef Node* whole = new_node(worker, &self.problem, columns.n_lists, columns.n_counted)
        whole.start = 0
        whole.count = self.table.n_rows
        whole.depth = -1
        whole.seed = seed
        whole.screen.payload_shift = 32  # the table's lists have no payload
        whole.n_lists = columns.n_lists
        whole.n_counted = columns.n_counted
        for i in range(columns.n_lists):
            whole.lists[i] = columns.lists[i]
        for i in range(columns.n_counted):
            whole.counted[i] = i
        whole.n_nominal = columns.n_nominal
        for i in range(columns.n_nominal):
            whole.nominal[i] = i
        whole.classes.count = self.problem.n_cells
        for i in range(self.problem.n_cells):
            whole.classes.labels[i] = i
        whole.bounds[0], whole.bounds[1] = -INFINITY, INFINITY
        if whole.spent != NULL:
            mark_ungathered(whole)
        if whole.path != NULL:
            memset(whole.path, 0, n_column_words(&self.problem) * sizeof(uint64_t))
        if copy_lists:
            self.copy_lists(whole)

        crew = self.hand_down_together
        with nogil:
            lay_out(&division, whole, self.n_rows)
            open_child(worker, &division, 0, &self.root)
            finish_division(worker, &division, <void*>crew if shared else NULL)
        return buds_of(&division)

    cdef copy_lists(self, Node* whole):
        cdef Py_ssize_t n_entries = 0, i
        for i in range(whole.n_lists):
            n_entries += whole.lists[i].length
        cdef uint32_t* entries = <uint32_t*>self.search_memory.take(n_entries, sizeof(uint32_t))
        with nogil:
            for i in range(whole.n_lists):
                memcpy(entries, whole.lists[i].entries, whole.lists[i].length * sizeof(uint32_t))
                whole.lists[i].entries = entries
                entries += whole.lists[i].length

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

    def rows_by_leaf(self):
        """Return the rows that the grown tree saw, leaf after leaf. Call this before `harvest`."""
        if self.search_memory is None:
            raise ValueError("The rows are gone once the tree is harvested.")
        rows = np.empty(self.n_rows, np.int32)
        memcpy((<cnp.ndarray>rows).data, self.problem.rows.index, self.n_rows * sizeof(int32_t))
        return rows

    def harvest(self):
        """Return the arrays of the tree, by name. Nothing can grow after this."""
        self.columns = None
        self.search_memory = None
        return self.assemble(self.memory)

    cdef dict assemble(self, Arena memory):
        cdef int member
        cdef int64_t n_splits = self.n_splits or sum(
            [self.workers[member].n_splits for member in range(self.n_workers)]
        )
        cdef Assembly assembly = Assembly()
        assembly.problem = &self.problem
        assembly.worker = self.workers[0]
        assembly.memory = memory
        return assembly.assemble(self.root, n_splits, self.n_rows)
