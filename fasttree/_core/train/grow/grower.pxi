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


cdef class Grower(Workshop):
    """Members of the team may work at the same time on different buds."""

    cdef Record* root
    cdef int64_t n_splits
    cdef readonly double weight  # of the harvested tree, summed as its nodes were

    def plant(self, uint64_t seed, bint shared, bint copy_lists, graft=None):
        """Return the root as a list of buds, empty if it is a leaf.

        The root is the left child of the whole table, so it is opened like any other node.
        Without `copy_lists`, growth reorders the lists of the columns in place.
        With a `graft`, the root is a node of a larger tree, whose rows are all in this table.
        """
        cdef Worker* worker = self.workers[0]
        cdef Division division
        cdef Node* whole = self.open_table(seed)
        if graft is not None:
            self.take_graft(whole, graft)
        if copy_lists:
            self.copy_lists(whole)

        crew = self.hand_down_together
        with nogil:
            lay_out(&division, whole, self.n_rows)
            open_child(worker, &division, 0, &self.root)
            if division.children[0] != NULL:
                division.children[0].rescaled = True  # since there are no counts to subtract from
            finish_division(worker, &division, <void*>crew if shared else NULL)
        return buds_of(&division)

    cdef take_graft(self, Node* whole, graft):
        """Make the table stand for the node's parent, in that one's scale."""
        cdef CellKind kind = self.problem.cell_kind
        cdef int32_t output
        whole.depth, whole.scale, whole.bounds = graft.depth - 1, graft.scale, graft.bounds
        for output in range(self.problem.rows.n_outputs):
            whole.origins[output] = graft.origins[output]
        whole.best.cut.tally_is_right = False
        if kind == COUNT:
            tally_rows(whole, <Count*>whole.best_tally)
        elif kind == WEIGHTED_COUNT:
            tally_rows(whole, <WeightedCount*>whole.best_tally)
        elif kind == SUM:
            tally_rows(whole, <Sum*>whole.best_tally)
        else:
            tally_rows(whole, <WeightedSum*>whole.best_tally)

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
        arrays = assembly.assemble(self.root, n_splits, self.n_rows)
        self.weight = assembly.root_weight
        return arrays
