# From linked records to flat arrays. Nodes are numbered in preorder, so a left child follows
# its parent and the numbers owe nothing to the order of growth.

cdef enum:
    LEAF = -1  # as a child
    NO_COLUMN = -2  # also a leaf's threshold, as in scikit-learn
    NO_TEST = -1


cdef struct Visit:
    const Record* record
    int32_t count
    int32_t parent  # if this is a right child


cdef inline bint is_plain(const Test* test) noexcept nogil:
    """Tell a threshold with no surrogates, which needs only the arrays of the nodes."""
    return test.next == NULL and not test.flags & SURROGATE and test.threshold == test.threshold


cdef class Assembly:
    """The arrays of a tree, while they are filled."""

    cdef const Problem* problem
    cdef Worker* worker
    cdef Arena memory
    cdef int32_t n_nodes
    cdef int32_t[::1] right, feature, n_rows, test
    cdef double[::1] threshold, margin, weight, impurity
    cdef uint8_t[::1] missing_left, saw_missing
    cdef double[:, :, ::1] value
    cdef const Test** tests  # the first of each node that has any
    cdef Py_ssize_t n_tested

    cdef tuple assemble(self, const Record* root, Py_ssize_t n_splits, int32_t n_rows):
        """Return the arrays of the nodes and of the tests, by name."""
        cdef Py_ssize_t n_nodes = 2 * n_splits + 1
        cdef void* stack = self.memory.take(n_splits, max(sizeof(Visit), sizeof(Moments)))
        self.tests = <const Test**>self.memory.take(n_splits, sizeof(Test*))
        self.n_nodes = n_nodes
        nodes = {}
        self.right = nodes["right"] = np.empty(n_nodes, np.int32)
        self.feature = nodes["feature"] = np.empty(n_nodes, np.int32)
        self.threshold = nodes["threshold"] = np.empty(n_nodes)
        self.margin = nodes["margin"] = np.empty(n_nodes)
        self.missing_left = nodes["missing_left"] = np.empty(n_nodes, np.uint8)
        self.saw_missing = nodes["saw_missing"] = np.empty(n_nodes, np.uint8)
        self.n_rows = nodes["n_rows"] = np.empty(n_nodes, np.int32)
        self.weight = nodes["weight"] = np.empty(n_nodes)
        self.impurity = nodes["impurity"] = np.zeros(n_nodes)
        self.test = nodes["test"] = np.empty(n_nodes, np.int32)
        shape = n_nodes, self.problem.rows.n_outputs, self.problem.n_classes
        self.value = nodes["value"] = np.empty(shape)
        with nogil:
            self.number_nodes(root, n_rows, <Visit*>stack)
            self.place_thresholds()
            if self.problem.rows.label == NULL:
                self.fill_predictions(<Moments*>stack)
            else:
                self.fill_shares()
            self.route_unseen_missing()
            if self.problem.monotonic != NULL:
                self.clip_values(<double*>stack)
        return nodes, self.list_tests()

    cdef int number_nodes(self, const Record* root, int32_t count, Visit* waiting) except -1 nogil:
        """Write the structure. `threshold` and `margin` get the cut's neighbours, as rows."""
        cdef Visit visit = Visit(root, count, LEAF)
        cdef const Record* record
        cdef int32_t node, n_waiting = 0
        for node in range(self.n_nodes):
            spend(self.worker, 64)
            record = visit.record
            self.n_rows[node] = visit.count
            self.test[node] = NO_TEST
            self.threshold[node] = self.margin[node] = 0
            if visit.parent != LEAF:
                self.right[visit.parent] = node
            if record == NULL:
                self.right[node] = LEAF
                self.feature[node] = NO_COLUMN
                self.missing_left[node] = self.saw_missing[node] = False
                if n_waiting:
                    n_waiting -= 1
                    visit = waiting[n_waiting]
                continue
            self.feature[node] = record.column
            self.missing_left[node] = record.missing == MISSING_LEFT
            self.saw_missing[node] = record.missing != MISSING_UNSEEN
            if record.test == NULL:
                self.threshold[node] = record.neighbours[0]
                self.margin[node] = record.neighbours[1]
            else:
                self.test[node] = self.n_tested
                self.tests[self.n_tested] = record.test
                self.n_tested += 1
            waiting[n_waiting] = Visit(record.children[1], visit.count - record.n_left, node)
            n_waiting += 1
            visit = Visit(record.children[0], record.n_left, LEAF)
        return 0

    cdef int place_thresholds(self) except -1 nogil:
        """Read each cut's neighbours from the table, and put the threshold between them."""
        cdef const Source* source
        cdef const Test* test
        cdef double below, above
        cdef int32_t node, ahead
        for node in range(self.n_nodes):
            spend(self.worker, 64)
            ahead = min(node + 32, self.n_nodes - 1)
            source = &self.problem.sources[max(self.feature[ahead], 0)]
            prefetch(source.data + <Py_ssize_t>self.threshold[ahead] * source.stride)
            prefetch(source.data + <Py_ssize_t>self.margin[ahead] * source.stride)
            if self.feature[node] == NO_COLUMN:
                self.threshold[node] = NO_COLUMN
            elif self.test[node] == NO_TEST:
                source = &self.problem.sources[self.feature[node]]
                below = value_at(source, <int32_t>self.threshold[node])
                above = value_at(source, <int32_t>self.margin[node])
                self.threshold[node] = midpoint(below, above)
                self.margin[node] = margin_of(self.threshold[node], below, above)
            else:
                test = self.tests[self.test[node]]
                self.threshold[node], self.margin[node] = test.threshold, test.margin
                if is_plain(test):
                    self.test[node] = NO_TEST
        return 0

    cdef int fill_predictions(self, Moments* finished) except -1 nogil:
        """Going backwards, a node's children are the last two subtrees finished."""
        cdef const Rows* rows = &self.problem.rows
        cdef CriterionKind kind = self.problem.criterion.kind
        cdef int32_t start, n_finished, output, node, count
        cdef Py_ssize_t first
        cdef Moments moments
        for output in range(rows.n_outputs):
            start, n_finished = self.n_rows[0], 0
            for node in reversed(range(self.n_nodes)):
                count = self.n_rows[node]
                if self.right[node] == LEAF:
                    start -= count
                else:
                    n_finished -= 2
                if kind == ABSOLUTE_ERROR:
                    first = output * rows.stride + start
                    if self.right[node] != LEAF:
                        merge_orders(
                            rows.target + first,
                            rows.order + first,
                            self.n_rows[node + 1],
                            count,
                            <uint32_t*>rows.spare,
                        )
                    moments = median_moments(self.problem, output, start, count)
                    spend(self.worker, 8 * <int64_t>count)
                elif self.right[node] == LEAF:
                    moments = leaf_moments(rows, output, start, count, kind == POISSON)
                    spend(self.worker, 64 + 4 * <int64_t>count)
                else:
                    moments = merge_moments(
                        finished[n_finished + 1], finished[n_finished], kind == POISSON
                    )
                finished[n_finished] = moments
                n_finished += 1
                self.value[node, output, 0] = moments.mean
                self.weight[node] = moments.weight
                self.impurity[node] += moments.impurity / rows.n_outputs
        return 0

    cdef int fill_shares(self) except -1 nogil:
        cdef const Problem* problem = self.problem
        cdef Py_ssize_t n_cells = problem.n_cells, i
        cdef int32_t start = self.n_rows[0], output, node
        cdef double* values = &self.value[0, 0, 0]
        cdef double* value
        for node in reversed(range(self.n_nodes)):
            spend(self.worker, 16 + 4 * n_cells)
            value = values + node * n_cells
            if self.right[node] == LEAF:
                start -= self.n_rows[node]
                leaf_classes(problem, start, self.n_rows[node], value, self.worker.tallies[0])
            else:
                for i in range(n_cells):
                    value[i] = value[n_cells + i] + values[self.right[node] * n_cells + i]
        for node in range(self.n_nodes):
            spend(self.worker, 16 + 4 * n_cells)
            for output in range(problem.rows.n_outputs):
                self.weight[node] = share_out(
                    &self.value[node, output, 0],
                    problem.n_classes,
                    problem.criterion.kind,
                    &self.impurity[node],
                )
            self.impurity[node] /= problem.rows.n_outputs
        return 0

    cdef inline bint leans_left(self, int32_t node) noexcept nogil:
        """Safe to ask of a leaf too, so that callers need no branch."""
        return self.weight[node + 1] > self.weight[max(self.right[node], 0)]

    cdef void route_unseen_missing(self) noexcept nogil:
        """Where a node had no missing values, they follow its heavier child."""
        cdef int32_t node
        for node in range(self.n_nodes - 1):
            self.missing_left[node] |= (
                (self.right[node] != LEAF) & (not self.saw_missing[node]) & self.leans_left(node)
            )

    cdef void clip_values(self, double* waiting) noexcept nogil:
        """Hold each node within the bounds that monotonic splits above it set."""
        cdef int32_t last = self.problem.n_classes - 1, n_waiting = 0, node, side, child
        cdef double bounds[2]
        cdef double values[2]
        cdef int direction
        bounds[0], bounds[1] = -INFINITY, INFINITY
        for node in range(self.n_nodes):
            if self.right[node] == LEAF:
                n_waiting -= n_waiting > 0
                memcpy(bounds, waiting + 2 * n_waiting, sizeof(bounds))
                continue
            for side in range(2):
                child = self.right[node] if side else node + 1
                values[side] = min(max(self.value[child, 0, last], bounds[0]), bounds[1])
            direction = self.problem.monotonic[self.feature[node]]
            if direction * (values[1] - values[0]) < 0:
                values[0] = values[1] = values[0] / 2 + values[1] / 2
            for side in range(2):
                child = self.right[node] if side else node + 1
                if values[side] != self.value[child, 0, last]:
                    self.value[child, 0, 0] = 1 - values[side]
                    self.value[child, 0, last] = values[side]
            memcpy(waiting + 2 * n_waiting, bounds, sizeof(bounds))
            narrow_bounds(waiting + 2 * n_waiting, direction, 1, values[0], values[1])
            narrow_bounds(bounds, direction, 0, values[0], values[1])
            n_waiting += 1

    cdef dict list_tests(self):
        """Lay the tests end to end, and point each node at its first."""
        cdef Py_ssize_t n_tests = 0, n_levels = 0, i
        cdef const Test* test
        cdef int32_t node
        for i in range(self.n_tested):
            test = self.tests[i]
            while test != NULL and not is_plain(test):
                n_tests += 1
                n_levels += test.n_levels[0] + test.n_levels[1]
                test = test.next
        cdef dict tests = {
            "feature": np.empty(n_tests, np.int32),
            "threshold": np.empty(n_tests),
            "margin": np.empty(n_tests),
            "flags": np.empty(n_tests, np.uint8),
            "agreement": np.empty(n_tests),
            "level_starts": np.zeros(2 * n_tests + 1, np.int64),
            "levels": np.empty(n_levels, np.int32),
        }
        if n_tests == 0:
            return tests

        cdef int32_t[::1] feature = tests["feature"], levels = tests["levels"]
        cdef double[::1] threshold = tests["threshold"], margin = tests["margin"]
        cdef double[::1] agreement = tests["agreement"]
        cdef uint8_t[::1] flags = tests["flags"]
        cdef int64_t[::1] starts = tests["level_starts"]
        i = 0
        for node in range(self.n_nodes):
            if self.test[node] == NO_TEST:
                continue
            test, self.test[node] = self.tests[self.test[node]], i
            while test != NULL:
                feature[i], threshold[i], margin[i] = test.column, test.threshold, test.margin
                flags[i], agreement[i] = test.flags, test.agreement
                if test.flags == 0 and test.threshold != test.threshold:
                    # Levels that the node did not see follow its heavier child.
                    flags[i] = OTHERS_LEFT if self.leans_left(node) else OTHERS_RIGHT
                starts[2 * i + 1] = starts[2 * i] + test.n_levels[0]
                starts[2 * i + 2] = starts[2 * i + 1] + test.n_levels[1]
                memcpy(
                    &levels[starts[2 * i]],
                    levels_of(test),
                    (starts[2 * i + 2] - starts[2 * i]) * sizeof(int32_t),
                )
                test = test.next
                i += 1
        return tests
