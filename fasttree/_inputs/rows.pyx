"""One row as a matrix for the router, in a few nanoseconds a column."""

from cpython.dict cimport PyDict_GetItemWithError
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from libc.math cimport NAN, isnan

cimport numpy as cnp

cnp.import_array()


cdef class RowEncoder:
    """Takes the usual rows and values itself, and leaves the rest, and all errors, to Python."""

    cdef tuple names
    cdef tuple shortcuts  # by column: a dict from value to number, or None for plain numbers
    cdef object arrange, encode_value

    def __cinit__(self, tuple names, tuple shortcuts, arrange, encode_value):
        if len(names) != len(shortcuts):
            raise ValueError("Each column needs a name and a shortcut.")
        self.names = names
        self.shortcuts = shortcuts
        self.arrange = arrange
        self.encode_value = encode_value

    def encode(self, row, on_unseen):
        """Return a float64 matrix of one row."""
        cdef cnp.npy_intp shape[2]
        shape[0], shape[1] = 1, len(self.names)
        cdef cnp.ndarray matrix = cnp.PyArray_SimpleNew(2, shape, cnp.NPY_DOUBLE)
        cdef double* numbers = <double*>matrix.data
        cdef Py_ssize_t column
        if type(row) is dict and self.fill_by_name(<dict>row, numbers, on_unseen):
            return matrix
        cdef tuple values = self.in_order(row)
        for column in range(shape[1]):
            numbers[column] = self.number(column, values[column], on_unseen)
        return matrix

    cdef bint fill_by_name(self, dict row, double* numbers, on_unseen) except -1:
        """Return False if a name is absent."""
        cdef PyObject* value
        cdef Py_ssize_t column
        for column in range(len(self.names)):
            value = PyDict_GetItemWithError(row, self.names[column])
            if value == NULL:
                return False
            numbers[column] = self.number(column, <object>value, on_unseen)
        return True

    cdef tuple in_order(self, row):
        """Return exactly one value for each column."""
        if cnp.PyArray_CheckExact(row) and cnp.PyArray_NDIM(row) == 1 and cnp.PyArray_ISNUMBER(row):
            row = cnp.PyArray_ToList(row)
        if type(row) not in (list, tuple) or len(row) != len(self.names):
            row = self.arrange(row)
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
        return self.encode_value(column, value, on_unseen)
