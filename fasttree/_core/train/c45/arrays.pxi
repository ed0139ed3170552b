# From forks to the arrays of a binary tree. A node of many branches becomes a balanced tree of
# splits on its levels, so a row finds its branch in logarithmic time.

cdef struct Siblings:
    const Fork* parent
    const Fork* first
    int32_t count


cdef inline Siblings children_of(const Fork* fork) noexcept nogil:
    cdef Siblings children = Siblings(fork, fork.first, 0)
    fork = fork.first
    while fork != NULL:
        fork = fork.next
        children.count += 1
    return children


cdef class Flattening:
    """The arrays are made for all the forks that there ever were, and cut to size."""

    cdef const Course* course
    cdef uint8_t[::1] kinds
    cdef int32_t[::1] feature, test_feature, test_flags, test_sizes, levels
    cdef double[::1] threshold, margin, n_rows
    cdef double[:, ::1] spread
    cdef Py_ssize_t n_splits, n_leaves, n_tests, n_levels

    cdef dict flatten(self, const Fork* root, Py_ssize_t n_forks, double row_weight, Arena memory):
        cdef Siblings* waiting = <Siblings*>memory.take(n_forks, sizeof(Siblings))
        self.kinds = np.empty(2 * n_forks, np.uint8)
        self.feature, self.test_feature, self.test_flags = np.empty((3, n_forks), np.int32)
        self.threshold, self.margin, self.n_rows = np.empty((3, n_forks))
        self.test_sizes = np.empty(2 * n_forks, np.int32)
        self.levels = np.empty(n_forks * bit_length(n_forks), np.int32)
        self.spread = np.empty((n_forks, self.course.n_classes))
        with nogil:
            self.add_nodes(root, waiting)
        arrays = {
            "kinds": self.kinds[:self.n_splits + self.n_leaves],
            "feature": self.feature[:self.n_splits],
            "threshold": self.threshold[:self.n_splits],
            "margin": self.margin[:self.n_splits],
            "test_feature": self.test_feature[:self.n_tests],
            "test_threshold": np.full(self.n_tests, NAN),
            "test_margin": np.zeros(self.n_tests),
            "test_flags": self.test_flags[:self.n_tests],
            "test_agreement": np.ones(self.n_tests),
            "test_sizes": self.test_sizes[:2 * self.n_tests],
            "levels": self.levels[:self.n_levels],
            "n_rows": self.n_rows[:self.n_leaves],
            "spread": np.multiply(self.spread[:self.n_leaves], row_weight),
        }
        return {name: np.array(array) for name, array in arrays.items()}

    cdef void add_nodes(self, const Fork* root, Siblings* waiting) noexcept nogil:
        cdef Py_ssize_t n_waiting = 1
        cdef Siblings next_up
        waiting[0] = Siblings(NULL, root, 1)
        while n_waiting:
            n_waiting -= 1
            next_up = waiting[n_waiting]
            if next_up.count > 1:
                self.add_split(next_up, JOINED, waiting + n_waiting)
            elif next_up.first.first != NULL:
                self.add_split(children_of(next_up.first), 0, waiting + n_waiting)
            else:
                self.add_leaf(next_up.first)
                continue
            n_waiting += 2

    cdef void add_leaf(self, const Fork* leaf) noexcept nogil:
        cdef int32_t label
        self.kinds[self.n_splits + self.n_leaves] = 0
        self.n_rows[self.n_leaves] = leaf.n_rows
        for label in range(self.course.n_classes):
            self.spread[self.n_leaves, label] = tally_of(leaf)[label] / self.course.row
        self.n_leaves += 1

    cdef void add_split(self, Siblings siblings, int kind, Siblings* halves) noexcept nogil:
        """Write the right half and then the left. The heaviest sibling takes what is undecided."""
        cdef const Fork* parent = siblings.parent
        cdef const Fork* child = siblings.first
        cdef bint nominal = self.course.n_levels[parent.column] > 0, heavy_left = False
        cdef int32_t n_left = siblings.count // 2, n
        cdef int64_t heaviest = 0
        halves[1] = Siblings(parent, child, n_left)
        for n in range(siblings.count):
            if n == n_left:
                halves[0] = Siblings(parent, child, siblings.count - n_left)
            if child.weight >= heaviest:
                heaviest, heavy_left = child.weight, n < n_left
            if nominal:
                self.levels[self.n_levels] = <int32_t>value_in_place(
                    self.course, parent.column, child.key
                )
                self.n_levels += 1
            child = child.next
        kind |= IS_SPLIT | SPREADS_MISSING | SENDS_MISSING_LEFT * heavy_left
        kind |= SAW_MISSING * parent.saw_missing | HAS_TESTS * nominal
        self.kinds[self.n_splits + self.n_leaves] = kind
        self.feature[self.n_splits] = parent.column
        self.threshold[self.n_splits] = NAN if nominal else parent.placed.threshold
        self.margin[self.n_splits] = 0 if nominal else parent.placed.margin
        self.n_splits += 1
        if nominal:
            self.test_feature[self.n_tests] = parent.column
            self.test_flags[self.n_tests] = OTHERS_LEFT if heavy_left else OTHERS_RIGHT
            self.test_sizes[2 * self.n_tests] = n_left
            self.test_sizes[2 * self.n_tests + 1] = siblings.count - n_left
            self.n_tests += 1
