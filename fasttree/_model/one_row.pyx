"""The fast path of `predict_one`: encoding one row and finding its leaf."""

from cpython.dict cimport PyDict_GetItemWithError
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from libc.math cimport NAN, isnan
from libc.string cimport memcpy

cimport cython
cimport numpy as cnp

cnp.import_array()

cdef object ABSENT = object()


cdef cnp.ndarray row_of(cnp.ndarray table, Py_ssize_t node):
    """Copy a row of a contiguous table."""
    cdef cnp.ndarray row = cnp.PyArray_SimpleNew(1, &table.shape[1], cnp.PyArray_TYPE(table))
    memcpy(row.data, cnp.PyArray_GETPTR1(table, node), cnp.PyArray_NBYTES(row))
    return row


@cython.final
cdef class CachedTree:
    """The attributes of a tree that a call needs. Looking them up would dominate its time."""

    cdef object tree, leaf
    cdef cnp.ndarray predictions, shares

    def __cinit__(self, tree):
        self.tree = tree
        self.leaf = tree.predictor.leaf
        self.predictions = cnp.PyArray_GETCONTIGUOUS(
            tree.predicted_classes if tree.class_counts else tree.means
        )
        self.shares = cnp.PyArray_GETCONTIGUOUS(tree.shares)


@cython.final
cdef class RowPredictor:
    """Predicts single rows. It encodes common types itself, and passes others to the schema.

    Threads may share it, so the attributes that change are used only in critical sections.
    """

    cdef object schema
    cdef readonly list labels  # the class labels of a single-output classifier, or None
    cdef tuple names, shortcuts  # see `Schema.row_shortcuts`
    cdef CachedTree cached
    cdef cnp.ndarray spare_matrix  # the encoded row of the last call, whose memory is reused

    def __cinit__(self, schema, list labels):
        self.schema = schema
        self.labels = labels

    def predict(self, row, on_unseen, tree):
        """Return a label or a value. For several outputs, return class indices or values."""
        cdef CachedTree cached = self.cached_tree(tree)
        cdef Py_ssize_t leaf = self.route(row, on_unseen, cached)
        if cached.predictions.ndim == 2:
            return row_of(cached.predictions, leaf)
        answer = cnp.PyArray_GETITEM(
            cached.predictions, cnp.PyArray_GETPTR1(cached.predictions, leaf)
        )
        if self.labels is None:
            return answer
        with cython.boundscheck(True):
            return self.labels[answer]

    def shares(self, row, on_unseen, tree):
        """Return the row's entry in `tree.shares`."""
        cdef CachedTree cached = self.cached_tree(tree)
        return row_of(cached.shares, self.route(row, on_unseen, cached))

    cdef inline CachedTree cached_tree(self, tree):
        cdef CachedTree cached
        with cython.critical_section(self):
            cached = self.cached
            if cached is None or cached.tree is not tree:
                self.cached = cached = CachedTree(tree)
        return cached

    def ask(self, row, on_unseen, answer):
        """Encode the row as a matrix, and return `answer(matrix)`, which must not keep it."""
        cdef cnp.ndarray matrix = self.encode(row, on_unseen)
        result = answer(matrix)
        with cython.critical_section(self):
            self.spare_matrix = matrix
        return result

    cdef Py_ssize_t route(self, row, on_unseen, CachedTree cached) except -1:
        cdef cnp.ndarray matrix = self.encode(row, on_unseen)
        leaf = cached.leaf(matrix)
        with cython.critical_section(self):
            self.spare_matrix = matrix
        return leaf

    cdef inline cnp.ndarray encode(self, row, on_unseen):
        cdef cnp.npy_intp shape[2]
        cdef cnp.ndarray matrix
        cdef bint has_shortcuts
        with cython.critical_section(self):
            has_shortcuts = self.names is not None
            # The spare is taken while in use, so a concurrent call allocates its own matrix.
            matrix, self.spare_matrix = self.spare_matrix, None
        if not has_shortcuts:
            self.load_shortcuts()
        shape[0], shape[1] = 1, len(self.names)
        if matrix is None:
            matrix = cnp.PyArray_SimpleNew(2, shape, cnp.NPY_DOUBLE)
        self.fill(row, <double*>matrix.data, on_unseen)
        return matrix

    cdef load_shortcuts(self):
        pairs = self.schema.row_shortcuts()
        names, shortcuts = tuple(pairs), tuple(pairs.values())
        with cython.critical_section(self):
            if self.names is None:  # they are set only once, since other threads read them unlocked
                self.names, self.shortcuts = names, shortcuts

    cdef int fill(self, row, double* numbers, on_unseen) except -1:
        cdef Py_ssize_t column
        if (
            type(row) is dict
            and (len(<dict>row) == len(self.names) or self.schema.has_names)
            and self.fill_by_name(<dict>row, numbers, on_unseen)
        ):
            return 0
        cdef tuple values = self.in_order(row)
        for column in range(len(values)):
            numbers[column] = self.number(column, values[column], on_unseen)
        return 0

    cdef bint fill_by_name(self, dict row, double* numbers, on_unseen) except -1:
        """Encode the values of a dict by feature name. Return False if a name is absent."""
        cdef Py_ssize_t column
        for column in range(len(self.names)):
            value = row.get(self.names[column], ABSENT)
            if value is ABSENT:
                return False
            numbers[column] = self.number(column, value, on_unseen)
        return True

    cdef tuple in_order(self, row):
        """Return exactly one value for each column."""
        if cnp.PyArray_CheckExact(row) and cnp.PyArray_NDIM(row) == 1 and cnp.PyArray_ISNUMBER(row):
            row = cnp.PyArray_ToList(row)
        if type(row) not in (list, tuple) or len(row) != len(self.names):
            row = self.schema.arrange_row(row)
        cdef tuple values = tuple(row)
        if len(values) != len(self.names):
            raise ValueError("A row needs one value for each column.")
        return values

    cdef inline double number(self, Py_ssize_t column, value, on_unseen) except? -1:
        cdef PyObject* known
        cdef long long whole
        cdef int overflowed = 0
        cdef bint is_float = type(value) is not str and isinstance(value, float)
        if value is None or (is_float and isnan(PyFloat_AS_DOUBLE(value))):
            return NAN
        shortcut = self.shortcuts[column]
        if shortcut is None:
            if is_float:
                return PyFloat_AS_DOUBLE(value)
            if isinstance(value, int):
                whole = PyLong_AsLongLongAndOverflow(value, &overflowed)
                if not overflowed:
                    return <double>whole
        elif is_float or isinstance(value, (str, int)):
            known = PyDict_GetItemWithError(shortcut, value)
            if known != NULL:
                return <object>known
        return self.schema.encode_value(column, value, on_unseen)
