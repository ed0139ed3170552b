"""Loops for encoding a column, for which NumPy has no fast function."""

from cpython.dict cimport PyDict_GetItemWithError
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.object cimport PyObject
from libc.math cimport NAN, fabs, isnan
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t

cimport numpy as cnp

import numpy as np

cnp.import_array()

cdef double LARGEST_EXACT_INTEGER = 2.0**53

ctypedef fused Code:
    int8_t
    int16_t
    int32_t
    int64_t


cdef bint mark_used(const Code* codes, Py_ssize_t n_rows, uint8_t* used, size_t n_values) noexcept:
    """Set `used[code + 1]` for each code. Return False at one that is out of range."""
    cdef size_t index
    cdef Py_ssize_t row
    for row in range(n_rows):
        index = <size_t>codes[row] + 1
        if index > n_values:
            return False
        used[index] = 1
    return True


def used_codes(column, Py_ssize_t n_values):
    """Return the sorted codes that occur in a column of signed codes, including -1 if it does."""
    cdef cnp.ndarray codes = cnp.PyArray_FROM_OF(column, cnp.NPY_ARRAY_CARRAY_RO)
    cdef bytearray memory = bytearray(n_values + 1)
    cdef uint8_t* used = memory
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(codes), n_rows = cnp.PyArray_SIZE(codes), index
    cdef bint valid = cnp.PyArray_ISSIGNED(codes) and (
        mark_used(<const int8_t*>codes.data, n_rows, used, n_values) if size == 1
        else mark_used(<const int16_t*>codes.data, n_rows, used, n_values) if size == 2
        else mark_used(<const int32_t*>codes.data, n_rows, used, n_values) if size == 4
        else mark_used(<const int64_t*>codes.data, n_rows, used, n_values)
    )
    if not valid:
        raise ValueError("A categorical column has codes outside its list of categories.")
    return [index - 1 for index in range(n_values + 1) if used[index]]


def factorize(list items):
    """Return the distinct items in order of appearance, and each item's code. NaN gets -1."""
    cdef dict code_of = {}
    cdef PyObject* known
    cdef Py_ssize_t row
    result = np.empty(len(items), np.int32)
    cdef int32_t[::1] codes = result
    for row in range(len(codes)):
        item = items[row]
        known = PyDict_GetItemWithError(code_of, item)
        if known != NULL:
            codes[row] = <object>known
        elif isinstance(item, float) and isnan(PyFloat_AS_DOUBLE(item)):
            codes[row] = -1  # or else each NaN would be a value of its own
        else:
            codes[row] = code_of.setdefault(item, len(code_of))
    return list(code_of), result


def exact_floats(list items, set others):
    """Convert the items to float64, or return None if that could merge distinct integers.

    Each item must be a float, None, or a number of a type in `others` that is below 2**53 in size.
    Any other item gives None.
    """
    cdef Py_ssize_t row
    result = np.empty(len(items))
    cdef double[::1] numbers = result
    for row in range(len(numbers)):
        item = items[row]
        if isinstance(item, float):
            numbers[row] = PyFloat_AS_DOUBLE(item)
        elif item is None:
            numbers[row] = NAN
        elif type(item) not in others:
            return None
        else:
            try:
                numbers[row] = item
            except OverflowError:
                return None
            if fabs(numbers[row]) >= LARGEST_EXACT_INTEGER:
                return None
    return result
