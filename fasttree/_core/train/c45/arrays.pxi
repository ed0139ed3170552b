# Converting a C4.5 or ID3 tree to the arrays of a binary tree, which is what models store.
#
# A node with many branches becomes a balanced tree of splits on its categories, so a row finds its
# branch in logarithmic time. All of those splits but the top one are marked JOINED.
#
# Provides: C45ArrayBuilder
# Uses: util/numbers, util/memory, c45/state

cdef struct Siblings:
    # Consecutive children of one node.
    const C45Node* parent
    const C45Node* first
    int32_t count


cdef inline Siblings children_of(const C45Node* node) noexcept nogil:
    cdef Siblings children = Siblings(node, node.first_child, 0)
    node = node.first_child
    while node != NULL:
        node = node.next_sibling
        children.count += 1
    return children


cdef class C45ArrayBuilder:
    """Fills arrays that have room for every node ever created, and then trims them."""

    cdef const C45Problem* problem
    cdef uint8_t[::1] kinds
    cdef int32_t[::1] feature, test_feature, test_flags, test_sizes, categories
    cdef double[::1] threshold, margin, n_rows
    cdef double[:, ::1] leaf_weights
    cdef Py_ssize_t n_splits, n_leaves, n_tests, n_categories

    cdef dict flatten(
        self, const C45Node* root, Py_ssize_t n_nodes, double row_weight, Arena memory
    ):
        """Return the arrays by name. `row_weight` is the sample weight that counts as one row."""
        cdef Siblings* stack = <Siblings*>memory.take(n_nodes, sizeof(Siblings))
        self.kinds = np.empty(2 * n_nodes, np.uint8)
        self.feature, self.test_feature, self.test_flags = np.empty((3, n_nodes), np.int32)
        self.threshold, self.margin, self.n_rows = np.empty((3, n_nodes))
        self.test_sizes = np.empty(2 * n_nodes, np.int32)
        self.categories = np.empty(n_nodes * bit_length(n_nodes), np.int32)
        self.leaf_weights = np.empty((n_nodes, self.problem.n_classes))
        with nogil:
            self.add_nodes(root, stack)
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
            "levels": self.categories[:self.n_categories],
            "n_rows": self.n_rows[:self.n_leaves],
            "spread": np.multiply(self.leaf_weights[:self.n_leaves], row_weight),
        }
        return {name: np.array(array) for name, array in arrays.items()}

    cdef void add_nodes(self, const C45Node* root, Siblings* stack) noexcept nogil:
        """Write all nodes in depth-first order, left child first."""
        cdef Py_ssize_t stack_size = 1
        cdef Siblings siblings
        stack[0] = Siblings(NULL, root, 1)
        while stack_size:
            stack_size -= 1
            siblings = stack[stack_size]
            if siblings.count > 1:
                self.add_split(siblings, JOINED, stack + stack_size)
            elif siblings.first.first_child != NULL:
                self.add_split(children_of(siblings.first), 0, stack + stack_size)
            else:
                self.add_leaf(siblings.first)
                continue
            stack_size += 2

    cdef void add_leaf(self, const C45Node* leaf) noexcept nogil:
        cdef int32_t label
        self.kinds[self.n_splits + self.n_leaves] = 0
        self.n_rows[self.n_leaves] = leaf.n_rows
        for label in range(self.problem.n_classes):
            self.leaf_weights[self.n_leaves, label] = (
                class_weights_of(leaf)[label] / self.problem.unit_weight
            )
        self.n_leaves += 1

    cdef void add_split(self, Siblings siblings, int kind, Siblings* halves) noexcept nogil:
        """Write a split that divides some siblings in half.

        `halves` receives the right half and then the left. A row that the split cannot decide goes
        to the half with the heaviest sibling.
        """
        cdef const C45Node* parent = siblings.parent
        cdef const C45Node* child = siblings.first
        cdef bint categorical = self.problem.n_categories[parent.column] > 0, heavy_left = False
        cdef int32_t n_left = siblings.count // 2, n
        cdef int64_t heaviest = 0
        halves[1] = Siblings(parent, child, n_left)
        for n in range(siblings.count):
            if n == n_left:
                halves[0] = Siblings(parent, child, siblings.count - n_left)
            if child.weight >= heaviest:
                heaviest, heavy_left = child.weight, n < n_left
            if categorical:
                self.categories[self.n_categories] = <int32_t>value_at_position(
                    self.problem, parent.column, child.key
                )
                self.n_categories += 1
            child = child.next_sibling
        kind |= IS_SPLIT | SPREADS_MISSING | SENDS_MISSING_LEFT * heavy_left
        kind |= SAW_MISSING * parent.saw_missing | HAS_TESTS * categorical
        self.kinds[self.n_splits + self.n_leaves] = kind
        self.feature[self.n_splits] = parent.column
        self.threshold[self.n_splits] = NAN if categorical else parent.placed.threshold
        self.margin[self.n_splits] = 0 if categorical else parent.placed.margin
        self.n_splits += 1
        if categorical:
            self.test_feature[self.n_tests] = parent.column
            self.test_flags[self.n_tests] = OTHERS_LEFT if heavy_left else OTHERS_RIGHT
            self.test_sizes[2 * self.n_tests] = n_left
            self.test_sizes[2 * self.n_tests + 1] = siblings.count - n_left
            self.n_tests += 1
