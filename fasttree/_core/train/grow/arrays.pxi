# Turning the linked records of a grown tree into the flat arrays of a model.
#
# Nodes are numbered in preorder. A left child thus follows its parent, and the numbers do not
# depend on the order of growth.
#
# Provides: kind_of_split, route_missing, route_others, ArrayBuilder
# Uses: simd/operations, util/memory, data/table, data/sorted_index, data/rows, criteria/criteria,
#     state/splits, state/state, split/presorted/thresholds, grow/leaf_values

cdef struct Visit:
    const SplitRecord* record
    int32_t count


cdef struct Subtree:
    double weight
    int32_t count


cdef inline bint is_categorical(const SplitTest* test) noexcept nogil:
    return test.placed.threshold != test.placed.threshold


cdef inline bint is_plain(const SplitTest* test) noexcept nogil:
    """Return whether a test is just a threshold on one column, and has no surrogates.

    Such a split needs no entry in the arrays of tests.
    """
    if test.next != NULL or test.flags & SURROGATE:
        return False
    return test.n_terms == 0 and not is_categorical(test)


cdef inline uint8_t kind_of_split(const SplitRecord* record) noexcept nogil:
    return (
        IS_SPLIT
        | SENDS_MISSING_LEFT * (record.missing == MISSING_LEFT)
        | SAW_MISSING * (record.missing != MISSING_UNSEEN)
        | FORCED * record.by_user
    )


cdef inline uint8_t route_missing(uint8_t kind, bint left) noexcept nogil:
    """Return a node's kind with a side for missing values, if the node saw none in training."""
    return kind if kind & SAW_MISSING else kind | SENDS_MISSING_LEFT * left


cdef inline void route_others(SplitTest* test, bint left) noexcept nogil:
    """Give a side to the categories that a categorical split does not list, if they have none."""
    if test.flags == 0 and is_categorical(test):
        test.flags = OTHERS_LEFT if left else OTHERS_RIGHT


cdef class ArrayBuilder:
    """The arrays of a tree, while they are filled. docs/format.md says what each holds."""

    cdef const Problem* problem
    cdef ThreadScratch* thread
    cdef Arena memory
    cdef uint8_t[::1] kinds
    cdef int32_t[::1] feature, n_rows
    cdef double[::1] threshold, margin, weight
    cdef double[:, ::1] means, spread
    cdef SplitTest** tests  # for each node that has tests, in preorder, the first of them
    cdef Py_ssize_t n_tested
    cdef double root_weight
    cdef bint means_only

    cdef dict build_arrays(self, const SplitRecord* root, Py_ssize_t n_splits, int32_t n_rows):
        """Return the arrays by name."""
        cdef const Rows* rows = &self.problem.rows
        cdef Py_ssize_t n_leaves = n_splits + 1, n_nodes = n_splits + n_leaves
        cdef Py_ssize_t n_described = n_leaves if rows.order == NULL else n_nodes
        cdef bint classes = rows.has_labels
        cdef void* stack = self.memory.take(n_leaves, max(sizeof(Visit), sizeof(Subtree)))
        self.tests = <SplitTest**>self.memory.take(n_splits, sizeof(SplitTest*))
        arrays = {}
        self.kinds = arrays["kinds"] = np.empty(n_nodes, np.uint8)
        self.feature = arrays["feature"] = np.empty(n_splits, np.int32)
        self.threshold = arrays["threshold"] = np.empty(n_splits)
        self.margin = arrays["margin"] = np.empty(n_splits)
        self.n_rows = arrays["n_rows"] = np.empty(n_leaves, np.int32)
        self.weight = arrays["weight"] = np.empty(0 if classes else n_leaves)
        self.means = arrays["means"] = np.empty((0 if classes else n_described, rows.n_outputs))
        shape = n_described, self.problem.layout.n_cells + (not classes)
        self.spread = arrays["spread"] = np.empty(shape)
        with nogil:
            self.number_nodes(root, n_rows, <Visit*>stack)
            self.place_thresholds()
            self.sum_subtrees(n_rows, <Subtree*>stack)
        return arrays | self.list_tests() | self.list_terms()

    cdef int number_nodes(
        self, const SplitRecord* root, int32_t count, Visit* waiting
    ) except -1 nogil:
        """Write the structure of the tree, in preorder.

        Where a split has no threshold yet, `threshold` and `margin` get the table rows next to its
        cut, for `place_thresholds` to read.
        """
        cdef Visit visit = Visit(root, count)
        cdef const SplitRecord* record
        cdef Py_ssize_t node, split = 0, n_waiting = 0
        for node in range(len(self.kinds)):
            count_work(self.thread, 64)
            record = visit.record
            if record == NULL:
                self.kinds[node] = 0
                self.n_rows[node - split] = visit.count
                if n_waiting:
                    n_waiting -= 1
                    visit = waiting[n_waiting]
                continue
            self.kinds[node] = kind_of_split(record)
            self.feature[split] = ~record.column  # negative while the threshold is already known
            if record.test == NULL and record.neighbours[0] != NO_ROW:
                self.feature[split] = record.column
                self.threshold[split] = record.neighbours[0]
                self.margin[split] = record.neighbours[1]
            elif record.test == NULL:
                self.set_threshold(split, record.placed)
            else:
                self.set_threshold(split, record.test.placed)
                if not is_plain(record.test):
                    self.kinds[node] |= HAS_TESTS
                    self.tests[self.n_tested] = <SplitTest*>record.test
                    self.n_tested += 1
            split += 1
            waiting[n_waiting] = Visit(record.children[1], visit.count - record.n_left)
            n_waiting += 1
            visit = Visit(record.children[0], record.n_left)
        return 0

    cdef inline void set_threshold(self, Py_ssize_t split, Threshold placed) noexcept nogil:
        self.threshold[split], self.margin[split] = placed.threshold, placed.margin

    cdef int place_thresholds(self) except -1 nogil:
        """Give each split that lacks one a threshold, between the values of the rows next to it."""
        cdef const ColumnView* source
        cdef double below, above
        cdef Py_ssize_t n_splits = len(self.feature), split, ahead
        for split in range(n_splits):
            count_work(self.thread, 128)
            ahead = min(split + 16, n_splits - 1)
            if self.feature[ahead] >= 0:
                source = &self.problem.sources[self.feature[ahead]]
                prefetch(source.data + <Py_ssize_t>self.threshold[ahead] * source.stride)
                prefetch(source.data + <Py_ssize_t>self.margin[ahead] * source.stride)
            if self.feature[split] < 0:
                self.feature[split] = ~self.feature[split]
                continue
            source = &self.problem.sources[self.feature[split]]
            below = value_at(source, <int32_t>self.threshold[split])
            above = value_at(source, <int32_t>self.margin[split])
            self.set_threshold(split, place_between(source, below, above, NAN))
        return 0

    cdef int sum_subtrees(self, int32_t n_rows, Subtree* finished) except -1 nogil:
        """Write the leaves' statistics, and route what each split did not see in training.

        This goes backwards through the preorder, so a node's children are the last two subtrees
        that were finished.
        """
        cdef Py_ssize_t leaf = len(self.n_rows), n_tested = self.n_tested, n_finished = 0, node
        cdef int32_t start = n_rows
        cdef bint medians = self.problem.rows.order != NULL
        cdef Subtree left, right, whole
        for node in reversed(range(len(self.kinds))):
            if self.kinds[node] == 0:
                leaf -= 1
                whole.count = self.n_rows[leaf]
                start -= whole.count
                whole.weight = self.describe(node if medians else leaf, start, whole.count, 0)
                if len(self.weight):
                    self.weight[leaf] = whole.weight
            else:
                n_finished -= 2
                left, right = finished[n_finished + 1], finished[n_finished]
                whole = Subtree(left.weight + right.weight, left.count + right.count)
                if medians:
                    self.describe(node, start, whole.count, left.count)
                # Missing values and categories that the node did not see go to its heavier child.
                self.kinds[node] = route_missing(self.kinds[node], left.weight > right.weight)
                if self.kinds[node] & HAS_TESTS:
                    n_tested -= 1
                    route_others(self.tests[n_tested], left.weight > right.weight)
            finished[n_finished] = whole
            n_finished += 1
        self.root_weight = finished[0].weight
        return 0

    cdef inline double describe(
        self, Py_ssize_t index, int32_t start, int32_t count, int32_t n_left
    ) except -1 nogil:
        """Write the statistics of a leaf, and return its weight.

        Under absolute error this is called for splits too, with the `n_left` rows of the left
        child.
        """
        cdef const Problem* problem = self.problem
        cdef const Rows* rows = &problem.rows
        cdef double* spread = &self.spread[index, 0]
        cdef Py_ssize_t output, first
        cdef Moments moments
        count_work(self.thread, 64 + 4 * (problem.layout.n_cells + <int64_t>count * rows.n_outputs))
        if problem.criterion.traits.uses_derivatives:  # the booster sets the leaf values
            spread[0] = spread[1] = 0
            return count
        if rows.has_labels:
            return leaf_classes(problem, start, count, spread, self.thread.leaf_stats)
        moments.weight = spread[0] = 0
        for output in range(rows.n_outputs):
            first = output * rows.stride + start
            if n_left:
                merge_orders(
                    rows.target + first, rows.order + first, n_left, count, <uint32_t*>rows.spare
                )
            elif rows.order != NULL and count <= MAX_SMALL_ROWS:
                # Best-first growth may have split the leaf early, and then not taken that split.
                sort_order(rows.target + first, rows.order + first, count)
            if rows.order != NULL:
                moments = median_moments(problem, output, start, count)
            else:
                moments = leaf_moments(
                    rows, output, start, count, problem.criterion.traits.uses_counts,
                    self.means_only,
                )
            self.means[index, output] = moments.mean
            spread[0] += moments.impurity / rows.n_outputs
            spread[1 + output] = moments.residue
        return moments.weight

    cdef dict list_tests(self):
        """Return the arrays of all tests: categorical and oblique splits, and surrogates."""
        cdef Py_ssize_t n_tests = 0, n_categories = 0, node, i
        cdef const SplitTest* test
        if self.n_tested == 0:
            return {}
        for node in range(self.n_tested):
            test = self.tests[node]
            while test != NULL:
                n_tests += 1
                n_categories += test.n_categories[0] + test.n_categories[1]
                test = test.next
        cdef dict tests = {
            "test_feature": np.empty(n_tests, np.int32),
            "test_threshold": np.empty(n_tests),
            "test_margin": np.empty(n_tests),
            "test_flags": np.empty(n_tests, np.int32),
            "test_agreement": np.empty(n_tests),
            "test_sizes": np.empty(2 * n_tests, np.int32),
            "levels": np.empty(n_categories, np.int32),
        }
        cdef int32_t[::1] feature = tests["test_feature"], flags = tests["test_flags"]
        cdef int32_t[::1] sizes = tests["test_sizes"], categories = tests["levels"]
        cdef double[::1] threshold = tests["test_threshold"], margin = tests["test_margin"]
        cdef double[::1] agreement = tests["test_agreement"]
        i = n_categories = 0
        for node in range(self.n_tested):
            test = self.tests[node]
            while test != NULL:
                threshold[i], margin[i] = test.placed.threshold, test.placed.margin
                feature[i], flags[i], agreement[i] = test.column, test.flags, test.agreement
                sizes[2 * i], sizes[2 * i + 1] = test.n_categories[0], test.n_categories[1]
                memcpy(
                    &categories[n_categories],
                    categories_of(test),
                    (test.n_categories[0] + test.n_categories[1]) * sizeof(int32_t),
                )
                n_categories += test.n_categories[0] + test.n_categories[1]
                test = test.next
                i += 1
        return tests

    cdef dict list_terms(self):
        """Return the arrays of the terms of oblique splits. No surrogate has terms."""
        cdef Py_ssize_t count = 0, node, i
        cdef const ObliqueTerm* term
        if not self.problem.oblique.enabled:
            return {}
        counts = np.empty(self.n_tested, np.int32)
        cdef int32_t[::1] by_node = counts
        for node in range(self.n_tested):
            by_node[node] = self.tests[node].n_terms
            count += by_node[node]
        if count == 0:
            return {}
        cdef dict terms = {
            "term_counts": counts,
            "term_feature": np.empty(count, np.int32),
            "term_weight": np.empty(count),
            "term_share": np.empty(count, np.int32),
        }
        cdef int32_t[::1] feature = terms["term_feature"], share = terms["term_share"]
        cdef double[::1] weight = terms["term_weight"]
        count = 0
        for node in range(self.n_tested):
            for i in range(by_node[node]):
                term = &terms_of(self.tests[node])[i]
                feature[count], weight[count], share[count] = term.column, term.weight, term.share
                count += 1
        return terms
