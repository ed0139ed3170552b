# The summed answers of many trees. Included by traversal.pyx.
#
# Every row adds its trees' answers in their order, so no grouping of rows changes a result.
#
# Provides: Adder
# Uses: hints, matrix, layout, descent, densify, quantized_nodes

cdef enum:
    FEW_ROWS = 24  # fewer go one by one, each down many trees at once
    SKETCHED_ROWS = 256  # fewer are not worth the memory of sketches
    COLUMNS_PER_TREE = 16  # with more, sketching the rows takes longer than it saves
    SPELLED_ROWS = 2048  # sparse ones that each tree takes in turn, if they have few columns
    FEW_COLUMNS = 4  # so short an answer is added sooner than a pure one is told apart


cdef struct Answers:
    const double* table  # by label
    Py_ssize_t width
    int32_t n_pure  # the first labels stand for a 1 in that column
    const int64_t* starts  # NULL, or with the next the arrays of a CSR matrix of `table`'s values
    const int32_t* columns


cdef inline void add_answers(
    Answers answers, const int32_t* labels, Py_ssize_t count, double* sums, Py_ssize_t step
) noexcept nogil:
    cdef Py_ssize_t width = answers.width, i, column, place
    cdef const double* answer
    if width == 1:
        for i in range(count):
            sums[i * step] += answers.table[labels[i]]
        return
    if answers.starts != NULL:
        for i in range(count):
            for place in range(answers.starts[labels[i]], answers.starts[labels[i] + 1]):
                sums[i * step + answers.columns[place]] += answers.table[place]
        return
    for i in range(count):
        answer = answers.table + labels[i] * width
        if width == 2:
            sums[0], sums[1] = sums[0] + answer[0], sums[1] + answer[1]
        elif width > FEW_COLUMNS and labels[i] < answers.n_pure:
            sums[labels[i]] += 1
        else:
            for column in range(width):
                sums[column] += answer[column]
        sums += step


cdef class Adder(Trees):
    """Trees whose leaves are labelled with rows of one table of answers.

    A row's sums begin as `start`, and end divided by `divisor`. If there are more of them than
    an answer has, the trees take turns among them.

    The table is a matrix; or for the shares of many classes, the three arrays of a CSR matrix.
    """

    cdef Answers answers
    cdef const double[::1] start
    cdef double divisor
    cdef Py_ssize_t width, n_turns
    cdef Sketch* sketches  # NULL until they are needed
    cdef int column_bits
    cdef bint can_sketch

    def __cinit__(
        self, list trees, Py_ssize_t n_columns, list labels, answers, int32_t n_pure, start,
        double divisor,
    ):
        if len(labels) != len(trees):
            raise ValueError("Each tree needs labels for its leaves.")
        self.lay_out(trees, n_columns, labels)
        start = np.array(start, np.float64)
        if isinstance(answers, tuple):
            n_answers = self.take_sparse(answers, len(start))
        else:
            n_answers = self.take_dense(answers, n_pure, start, &divisor)
        if not all([0 <= each.min() <= each.max() < n_answers for each in labels]):
            raise ValueError("Each leaf needs the label of an answer.")
        self.column_bits = int(n_columns - 1).bit_length()
        largest = max([len(arrays.kinds) for arrays in trees])
        self.can_sketch = (
            self.tree.tests == NULL
            and largest.bit_length() + 1 + self.column_bits <= 32
            and n_columns <= COLUMNS_PER_TREE * self.n_trees
        )
        self.start, self.divisor, self.width = start, divisor, len(start)
        self.n_turns = self.width // self.answers.width

    cdef take_dense(self, answers, int32_t n_pure, start, double* divisor):
        """Return the number of answers. Huge ones are scaled, with the start and the divisor."""
        cdef cnp.ndarray table = np.array(answers, np.float64, order="C", ndmin=2)
        if n_pure > table.shape[1]:
            raise ValueError("Each pure answer needs a column.")
        if len(start) != table.shape[1] and (table.shape[1] > 1 or not len(start)):
            raise ValueError("Only trees with answers of one number can take turns.")
        if max(table.max(), -table.min()) > 1e298:  # so that no sum overflows
            table *= 2.0**-32
            start *= 2.0**-32
            divisor[0] *= 2.0**-32
        self.memory.append(table)
        self.answers = Answers(<const double*>table.data, table.shape[1], n_pure, NULL, NULL)
        return len(table)

    cdef take_sparse(self, tuple answers, Py_ssize_t width):
        """Return the number of answers."""
        cdef cnp.ndarray values = np.array(answers[0], np.float64)
        cdef cnp.ndarray columns = np.array(answers[1], np.int32)
        cdef cnp.ndarray starts = np.array(answers[2], np.int64)
        if not (
            (np.diff(starts, prepend=0, append=min(len(values), len(columns))) >= 0).all()
            and 0 <= columns.min() <= columns.max() < width
            and width > 1
        ):
            raise ValueError("The answers are no sound CSR matrix.")
        self.memory += [values, columns, starts]
        self.answers = Answers(
            <const double*>values.data, width, 0, <const int64_t*>starts.data,
            <const int32_t*>columns.data,
        )
        return len(starts) - 1

    cdef void add_row(
        self, Layout trees, const Real* row, Py_ssize_t stride, double* sums
    ) noexcept nogil:
        cdef int32_t labels[BLOCK]
        cdef Matrix copies = Matrix(<const char*>row, 0, self.n_columns, 0, stride, True)
        cdef Py_ssize_t n_left = self.n_trees, turn = 0, i
        cdef bint holes = False
        trees.root_step = 1
        while n_left:
            copies.n_rows = min(BLOCK, n_left)
            holes = find_leaves(trees, row, copies, holes, labels)
            if self.n_turns == 1:
                add_answers(self.answers, labels, copies.n_rows, sums, 0)
            for i in range(0 if self.n_turns == 1 else copies.n_rows):
                sums[turn] += self.answers.table[labels[i]]
                turn = 0 if turn + 1 == self.n_turns else turn + 1
            trees.roots += copies.n_rows
            n_left -= copies.n_rows

    cdef void add_rows(
        self, Layout trees, const Real* kind, Matrix matrix, uint32_t* keys, double* sums
    ) noexcept nogil:
        """Each tree takes all the rows in turn, while it is in cache; by sketches, given `keys`."""
        cdef int32_t labels[BLOCK]
        cdef Py_ssize_t width = self.width, number, start, count
        cdef Sketched work = Sketched(trees, NULL, self.column_bits, matrix, Real is double, keys)
        cdef Matrix rows = matrix
        cdef bint holes = keys != NULL and sketch_rows(kind, matrix, keys)
        if matrix.n_rows < FEW_ROWS:
            for start in range(matrix.n_rows):
                rows.data = matrix.data + start * matrix.row_stride
                self.add_row(trees, <Real*>rows.data, rows.column_stride, sums + start * width)
            return
        for number in range(self.n_trees):
            work.tree.roots, work.tree.depth = self.tree.roots + number, self.depths[number]
            start = 0
            if keys != NULL:
                work.sketches = self.sketches + self.tree.roots[number]
                self.fetch_sketches(number, matrix.n_rows)
            while start < matrix.n_rows:
                count = min(BLOCK, matrix.n_rows - start)
                if keys != NULL:
                    find_sketched_leaves(&work, start, count, holes, labels)
                else:
                    rows.data, rows.n_rows = matrix.data + start * matrix.row_stride, count
                    holes = find_leaves(work.tree, kind, rows, holes, labels)
                add_answers(
                    self.answers, labels, count, sums + start * width + number % self.n_turns, width
                )
                start += BLOCK

    cdef inline Py_ssize_t size_of(self, Py_ssize_t number) noexcept nogil:
        cdef const uint32_t* root = self.tree.roots + number
        return (self.n_nodes if number + 1 == self.n_trees else root[1]) - root[0]

    cdef void fetch_sketches(self, Py_ssize_t number, Py_ssize_t n_rows) noexcept nogil:
        """A tree that these rows will mostly visit comes sooner in one sweep."""
        cdef Py_ssize_t n_lines = self.size_of(number) * sizeof(Sketch) // CACHE_LINE, line
        for line in range(n_lines if n_lines < 2 * n_rows else 0):
            prefetch(<const char*>(self.sketches + self.tree.roots[number]) + line * CACHE_LINE)

    cdef bint sketches_suit(self, Py_ssize_t n_rows) except -1:
        """Make the sketches when they are first worth having."""
        cdef Py_ssize_t number
        cdef Layout tree = self.tree
        cdef Sketch* sketches
        if not (
            self.can_sketch
            and n_rows >= SKETCHED_ROWS
            and n_rows * self.n_columns < 2.0**31
        ):
            return False
        if self.sketches == NULL:
            sketches = <Sketch*>self.allocate(self.n_nodes * sizeof(Sketch))
            for number in range(self.n_trees):
                tree.roots = self.tree.roots + number
                sketch_tree(tree, self.size_of(number), self.column_bits, sketches)
            self.sketches = sketches
        return True

    cdef cnp.ndarray blank_sums(self, Py_ssize_t n_rows):
        cdef cnp.npy_intp shape[2]
        shape[0], shape[1] = n_rows, self.width
        cdef cnp.ndarray sums = cnp.PyArray_SimpleNew(2, shape, cnp.NPY_DOUBLE)
        cdef Py_ssize_t row, i
        for row in range(n_rows):
            for i in range(self.width):
                (<double*>sums.data)[row * self.width + i] = self.start[i]
        return sums

    cdef cnp.ndarray divided(self, cnp.ndarray sums):
        cdef Py_ssize_t i
        for i in range(cnp.PyArray_SIZE(sums)):
            (<double*>sums.data)[i] /= self.divisor
        return sums

    def total(self, rows, Py_ssize_t max_rows):
        """Return a row of sums for each row, or None for what `Router.answer` does not take."""
        if not cnp.PyArray_CheckExact(rows) or not self.reads(<cnp.ndarray>rows, max_rows):
            return None
        cdef Matrix matrix = matrix_of(<cnp.ndarray>rows)
        cdef bint doubles = cnp.PyArray_TYPE(<cnp.ndarray>rows) == cnp.NPY_DOUBLE
        cdef cnp.ndarray sums = self.blank_sums(matrix.n_rows)
        cdef double* target = <double*>sums.data
        cdef uint32_t[::1] room
        cdef uint32_t* keys = NULL
        if self.sketches_suit(matrix.n_rows):
            room = np.empty(matrix.n_rows * matrix.n_columns, np.uint32)
            keys = &room[0]
        with nogil:
            if doubles:
                self.add_rows(self.tree, <const double*>NULL, matrix, keys, target)
            else:
                self.add_rows(self.tree, <const float*>NULL, matrix, keys, target)
        return self.divided(sums)

    def total_sparse(self, data, indices, indptr):
        """As `total`, for the arrays of a CSR matrix. A row is spelled out once for all trees."""
        cdef Speller rows = spell(self, (data, indices, indptr), SPELLED_ROWS)
        cdef cnp.ndarray sums = self.blank_sums(rows.n_rows)
        cdef double* target
        with nogil:
            while rows.advance():
                target = <double*>sums.data + rows.first * self.width
                self.add_rows(self.narrow, <const double*>NULL, rows.block, NULL, target)
        return self.divided(sums)
