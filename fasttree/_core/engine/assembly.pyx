# From linked records to flat arrays. Nodes are numbered in preorder, so a left child follows
# its parent and the numbers owe nothing to the order of growth.

cdef enum:
    LEAF = -1  # as a child
    NO_COLUMN = -2  # also a leaf's threshold, as in scikit-learn


cdef struct Visit:
    const Record* record
    int32_t count
    int32_t parent  # if this is a right child


cdef class Assembly:
    """The arrays of a tree, while they are filled."""

    cdef int32_t[::1] right, feature, n_rows
    cdef double[::1] threshold, margin, weight, impurity
    cdef uint8_t[::1] missing_left, saw_missing
    cdef double[:, ::1] value
    cdef int32_t n_nodes
    cdef readonly dict arrays

    def __cinit__(self, Py_ssize_t n_nodes, Py_ssize_t n_values):
        self.n_nodes = n_nodes
        self.arrays = arrays = {}
        self.right = arrays["right"] = np.empty(n_nodes, np.int32)
        self.feature = arrays["feature"] = np.empty(n_nodes, np.int32)
        self.threshold = arrays["threshold"] = np.empty(n_nodes)
        self.margin = arrays["margin"] = np.empty(n_nodes)
        self.missing_left = arrays["missing_left"] = np.empty(n_nodes, np.uint8)
        self.saw_missing = arrays["saw_missing"] = np.empty(n_nodes, np.uint8)
        self.n_rows = arrays["n_rows"] = np.empty(n_nodes, np.int32)
        self.weight = arrays["weight"] = np.empty(n_nodes)
        self.impurity = arrays["impurity"] = np.empty(n_nodes)
        self.value = arrays["value"] = np.empty((n_nodes, n_values))

    cdef void number_nodes(self, const Record* root, int32_t count, Visit* waiting) noexcept nogil:
        """Write the structure. `threshold` and `margin` get the cut's neighbours, as rows."""
        cdef Visit visit = Visit(root, count, LEAF)
        cdef const Record* record
        cdef int32_t node, n_waiting = 0
        for node in range(self.n_nodes):
            record = visit.record
            self.n_rows[node] = visit.count
            if visit.parent != LEAF:
                self.right[visit.parent] = node
            if record == NULL:
                self.right[node] = LEAF
                self.feature[node] = NO_COLUMN
                self.missing_left[node] = self.saw_missing[node] = False
                self.threshold[node] = self.margin[node] = 0
                if n_waiting:
                    n_waiting -= 1
                    visit = waiting[n_waiting]
            else:
                self.feature[node] = record.column
                self.missing_left[node] = record.missing == MISSING_LEFT
                self.saw_missing[node] = record.missing != MISSING_UNSEEN
                self.threshold[node] = record.neighbours[0]
                self.margin[node] = record.neighbours[1]
                waiting[n_waiting] = Visit(record.children[1], visit.count - record.n_left, node)
                n_waiting += 1
                visit = Visit(record.children[0], record.n_left, LEAF)

    cdef void place_thresholds(self, const Source* sources) noexcept nogil:
        """Read each cut's neighbours from the table, and put the threshold between them."""
        cdef double below, above, threshold
        cdef int32_t node, ahead
        cdef const Source* source
        for node in range(self.n_nodes):
            ahead = min(node + 32, self.n_nodes - 1)
            source = &sources[max(self.feature[ahead], 0)]
            prefetch(source.data + <Py_ssize_t>self.threshold[ahead] * source.stride)
            prefetch(source.data + <Py_ssize_t>self.margin[ahead] * source.stride)
            if self.feature[node] == NO_COLUMN:
                self.threshold[node] = NO_COLUMN
                continue
            source = &sources[self.feature[node]]
            read_column(source, <int32_t>self.threshold[node], 1, &below)
            read_column(source, <int32_t>self.margin[node], 1, &above)
            threshold = below / 2 + above / 2
            if above != above:
                threshold = INFINITY  # known values against missing ones
            elif not below <= threshold < above:
                threshold = below
            self.threshold[node] = threshold + 0.0
            self.margin[node] = 0
            if below < threshold < above:
                self.margin[node] = min(threshold - below, above - threshold)

    cdef void fill_means(self, const Rows* rows, Moments* finished) noexcept nogil:
        """Going backwards, a node's children are the last two subtrees finished."""
        cdef int32_t end = self.n_rows[0], n_finished = 0, node
        cdef Moments moments
        for node in reversed(range(self.n_nodes)):
            if self.right[node] == LEAF:
                end -= self.n_rows[node]
                moments = leaf_moments(rows, end, self.n_rows[node])
            else:
                n_finished -= 2
                moments = merge_moments(finished[n_finished + 1], finished[n_finished])
            finished[n_finished] = moments
            n_finished += 1
            self.value[node, 0] = moments.mean
            self.weight[node] = moments.weight
            self.impurity[node] = moments.variance

    cdef void fill_shares(self, const Problem* problem, void* scratch) noexcept nogil:
        cdef int32_t end = self.n_rows[0], n_classes = problem.n_cells, node, i
        for node in reversed(range(self.n_nodes)):
            if self.right[node] == LEAF:
                end -= self.n_rows[node]
                leaf_classes(problem, end, self.n_rows[node], &self.value[node, 0], scratch)
            else:
                for i in range(n_classes):
                    self.value[node, i] = self.value[node + 1, i] + self.value[self.right[node], i]
        for node in range(self.n_nodes):
            self.weight[node] = share_out(
                &self.value[node, 0], n_classes, problem.criterion.kind, &self.impurity[node]
            )

    cdef void route_unseen_missing(self) noexcept nogil:
        """Where a node had no missing values, they follow its heavier child."""
        cdef int32_t node
        for node in range(self.n_nodes):
            if self.right[node] != LEAF and not self.saw_missing[node]:
                self.missing_left[node] = self.weight[node + 1] > self.weight[self.right[node]]
