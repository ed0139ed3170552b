# The layout of trees in memory that the prediction kernels read.
#
# The arrays may come from an untrusted file. They are checked while they are copied, so the kernels
# need no bounds checks.
#
# Provides: MISSING_RIGHT, MASKED, TESTED, PackedNode, Test, Layout, allocate, Trees
# Uses: nothing

# The bits of a node's kind and of a test's flags, by name, for Python code.
KINDS = {
    "is_split": IS_SPLIT,
    "sends_missing_left": SENDS_MISSING_LEFT,
    "saw_missing": SAW_MISSING,
    "has_tests": HAS_TESTS,
    "spreads_missing": SPREADS_MISSING,
    "joined": JOINED,
    "forced": FORCED,
}
FLAGS = {
    "others_left": OTHERS_LEFT,
    "others_right": OTHERS_RIGHT,
    "low_right": LOW_RIGHT,
    "surrogate": SURROGATE,
}

cdef enum:
    # The bits in `Layout.kinds`. With neither MASKED nor TESTED, a split is a plain threshold.
    MISSING_RIGHT = 1
    # The threshold is a mask with a bit for each category that goes right. Bit 63 stands for every
    # code from 63 up.
    MASKED = 2
    TESTED = 4  # the threshold is the index of the node's first test

cdef uint64_t QUIET_NAN = 0x7FF8000000000000ULL

cdef union Threshold:
    double value
    # A mask or a test's index. In a leaf, a NaN whose low 32 bits are the leaf's label.
    uint64_t bits


cdef struct PackedNode:
    # The right child follows the left child. A leaf is its own left child, and no value exceeds its
    # NaN threshold, so a row that has reached a leaf stays there on further steps.
    Threshold threshold
    uint32_t column
    uint32_t left


cdef struct Test:
    # A split on categories or on a weighted sum, or a split or surrogate of a node with surrogates.
    const int32_t* categories  # the `n_left` codes that go left, then the `n_right` that go right
    const int32_t* columns  # the columns of the weighted sum, if `n_terms` is above 0
    const double* weights
    double threshold
    int32_t n_left, n_right, n_terms, column
    uint8_t flags
    bint last  # no further surrogate follows this test


cdef struct Layout:
    PackedNode* nodes
    uint8_t* kinds  # by node
    Test* tests  # NULL if every split is a plain threshold
    int32_t depth  # of the deepest tree
    uint32_t* roots  # by tree
    # 0: every row of a block starts at the first root. 1: row i starts at root i.
    Py_ssize_t root_step


cdef int attach_test(PackedNode* node, const Test* tests, int32_t index) noexcept:
    """Store a test in a node, as a mask if it fits in one. Return MASKED or TESTED."""
    cdef const Test* test = &tests[index]
    cdef bint fits = (
        test.last and isnan(test.threshold) and test.flags & (OTHERS_LEFT | OTHERS_RIGHT)
    )
    cdef uint64_t mask = 0 if test.flags & OTHERS_LEFT else ~<uint64_t>0, bit
    cdef int32_t i
    for i in range(test.n_left + test.n_right):
        fits = fits and 0 <= test.categories[i] < 63
        bit = <uint64_t>1 << (test.categories[i] & 63)
        mask = mask & ~bit if i < test.n_left else mask | bit
    node.threshold.bits = mask if fits else index
    return MASKED if fits else TESTED


cdef void* allocate(list owner, cnp.npy_intp size) except NULL:
    """Return `size` bytes, which live as long as the list does."""
    cdef cnp.ndarray array = cnp.PyArray_SimpleNew(1, &size, cnp.NPY_UINT8)
    owner.append(array)
    return array.data


cdef class Trees:
    """The base of the predictors: a checked copy of some trees, in the kernels' layout.

    A descent returns the label of a leaf. The label is the leaf's node id, unless `lay_out` is
    given `labels`, which has an array of labels by leaf for each tree.
    """

    cdef list memory  # keeps alive the arrays that the pointers refer to
    cdef Layout tree
    # A copy of `tree` whose columns are indices into `used_columns`. It is built for the first
    # sparse input.
    cdef Layout compact
    cdef const int32_t[::1] used_columns
    cdef int32_t* depths  # by tree
    cdef Py_ssize_t n_tests, max_terms
    cdef readonly Py_ssize_t n_trees, n_nodes, n_columns

    cdef lay_out(self, list trees, Py_ssize_t n_columns, labels):
        cdef Py_ssize_t n_nodes = sum([len(arrays.kinds) for arrays in trees]), first_test
        cdef Py_ssize_t n_tests = sum([len(arrays.test_flags) for arrays in trees])
        if not (0 < n_nodes < 2.0**32 and n_tests < 2.0**31):
            raise ValueError("A model can have from 1 to 2**32 - 1 nodes.")
        self.memory = []
        self.n_columns = n_columns
        self.tree.nodes = <PackedNode*>self.allocate(n_nodes * sizeof(PackedNode))
        self.tree.kinds = <uint8_t*>self.allocate(n_nodes)
        self.tree.roots = <uint32_t*>self.allocate(len(trees) * sizeof(uint32_t))
        self.depths = <int32_t*>self.allocate(len(trees) * sizeof(int32_t))
        if n_tests:
            self.tree.tests = <Test*>self.allocate(n_tests * sizeof(Test))
        for arrays in trees:
            first_test = self.n_tests
            if len(arrays.test_flags):
                self.lay_out_tests(
                    arrays.test_feature.astype(np.int32),
                    arrays.test_threshold.astype(np.float64),
                    arrays.test_flags.astype(np.uint8),
                    arrays.test_sizes.astype(np.int32),
                    arrays.levels.astype(np.int32),
                )
            if len(arrays.term_counts) or len(arrays.term_feature):
                self.lay_out_terms(
                    arrays.term_counts.astype(np.int32),
                    arrays.term_feature.astype(np.int32),
                    arrays.term_weight.astype(np.float64),
                    first_test,
                )
            self.lay_out_nodes(
                arrays.kinds.astype(np.uint8),
                arrays.feature.astype(np.int32),
                np.asarray(arrays.threshold, np.float64),
                None if labels is None else labels[self.n_trees],
                first_test,
            )

    cdef void* allocate(self, Py_ssize_t size) except NULL:
        return allocate(self.memory, size)

    cdef lay_out_tests(
        self,
        const int32_t[::1] feature,
        const double[::1] threshold,
        const uint8_t[::1] flags,
        const int32_t[::1] sizes,
        const int32_t[::1] categories,
    ):
        cdef Py_ssize_t count = len(flags), i
        cdef int64_t first, middle, end = 0
        if not (count == len(threshold) == len(feature) and len(sizes) == 2 * count):
            raise ValueError("The arrays of a tree's tests must have one item per test.")
        self.memory.append(categories)
        for i in range(count):
            first, middle = end, end + sizes[2 * i]
            end = middle + sizes[2 * i + 1]
            if not (
                0 <= first <= middle <= end <= len(categories) and 0 <= feature[i] < self.n_columns
            ):
                raise ValueError("A test of this tree has a feature or category out of range.")
            self.tree.tests[self.n_tests + i] = Test(
                &categories[first], NULL, NULL, threshold[i], middle - first, end - middle, 0,
                feature[i], flags[i], i + 1 == count or not flags[i + 1] & SURROGATE,
            )
        self.n_tests += count

    cdef lay_out_terms(
        self,
        const int32_t[::1] counts,
        const int32_t[::1] feature,
        const double[::1] weight,
        Py_ssize_t first_test,
    ):
        cdef Py_ssize_t node_id = 0, first = 0, index
        cdef Test* test
        if not (
            len(counts) == sum([self.tree.tests[i].last for i in range(first_test, self.n_tests)])
            and np.sum(counts, dtype=np.int64) == len(feature) == len(weight) > 0
            and np.min(counts) >= 0
            and 0 <= np.min(feature) <= np.max(feature) < self.n_columns
        ):
            raise ValueError("The oblique terms of this tree do not fit its tests or its features.")
        self.memory += [feature, weight]
        for index in range(first_test, self.n_tests):
            test = &self.tree.tests[index]
            if index == first_test or self.tree.tests[index - 1].last:
                test.columns, test.weights = &feature[first], &weight[first]
                test.n_terms = counts[node_id]
                self.max_terms = max(self.max_terms, test.n_terms)
                first += counts[node_id]
                node_id += 1

    cdef lay_out_nodes(
        self,
        const uint8_t[::1] kinds,
        const int32_t[::1] feature,
        const double[::1] threshold,
        const int32_t[::1] labels,
        Py_ssize_t test,
    ):
        cdef Py_ssize_t n_nodes = len(kinds), n_splits = n_nodes // 2, stack_size = 0
        cdef Py_ssize_t node_id, label
        if not (
            n_nodes % 2
            and n_splits == len(feature) == len(threshold)
            and (labels is None or len(labels) == n_splits + 1)
        ):
            raise ValueError("The arrays of a tree must have one item for each split.")

        # The nodes come in preorder. The stack holds the index and depth of each pending right
        # child.
        cdef uint32_t[:, ::1] stack = np.empty((n_splits + 1, 2), np.uint32)
        cdef uint32_t root = self.n_nodes, index = root
        cdef int32_t split = 0, depth = 0, deepest = 0
        cdef PackedNode* node
        for node_id in range(n_nodes):
            node = &self.tree.nodes[index]
            deepest = max(deepest, depth)
            if kinds[node_id] & IS_SPLIT:
                if split == n_splits or not 0 <= feature[split] < self.n_columns:
                    break
                node.threshold.value = threshold[split]
                node.column = feature[split]
                self.tree.kinds[index] = 0 if kinds[node_id] & SENDS_MISSING_LEFT else MISSING_RIGHT
                if kinds[node_id] & HAS_TESTS:
                    if test == self.n_tests:
                        break
                    self.tree.kinds[index] |= attach_test(node, self.tree.tests, test)
                    while not self.tree.tests[test].last:
                        test += 1
                    test += 1
                node.left = index = root + 2 * split + 1
                split += 1
                depth += 1
                stack[stack_size, 0] = index + 1
                stack[stack_size, 1] = depth
                stack_size += 1
                continue
            label = node_id if labels is None else labels[node_id - split]
            node.threshold.bits = QUIET_NAN | label
            node.column = self.tree.kinds[index] = 0
            node.left = index
            if stack_size == 0:
                if node_id + 1 < n_nodes or test < self.n_tests:
                    break
                self.tree.roots[self.n_trees], self.depths[self.n_trees] = root, deepest
                self.tree.depth = max(self.tree.depth, deepest)
                self.n_nodes += n_nodes
                self.n_trees += 1
                return
            stack_size -= 1
            index, depth = stack[stack_size, 0], stack[stack_size, 1]
        raise ValueError("These arrays are not a tree in preorder.")

    @property
    def depth(self):
        return self.tree.depth

    cdef bint accepts(self, cnp.ndarray rows, Py_ssize_t max_rows) noexcept:
        """Return whether the kernels can read `rows` in place, and it has 1 to `max_rows` rows."""
        return (
            rows.ndim == 2
            and 0 < rows.shape[0] <= max_rows
            and rows.shape[1] == self.n_columns
            and cnp.PyArray_TYPE(rows) in (cnp.NPY_DOUBLE, cnp.NPY_FLOAT)
            and cnp.PyArray_ISBEHAVED_RO(rows)
        )
