"""Lossless compression of a tree's arrays."""

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

cimport numpy as cnp

import numpy as np

cnp.import_array()


cdef inline int64_t bits_of(double value) noexcept nogil:
    cdef int64_t bits
    memcpy(&bits, &value, sizeof(bits))
    return bits


cdef inline int integer_type(int64_t bits_used) noexcept nogil:
    if 0 <= bits_used < 1 << 16:
        return cnp.NPY_UINT8 if bits_used < 1 << 8 else cnp.NPY_UINT16
    return cnp.NPY_INT32


cdef int type_for_integers(const int32_t* values, Py_ssize_t count) noexcept nogil:
    cdef int32_t bits_used = 0
    cdef Py_ssize_t i
    for i in range(count):
        bits_used |= values[i]
    return integer_type(bits_used)


cdef int type_for_floats(const double* values, Py_ssize_t count) noexcept nogil:
    cdef int64_t bits_used = 0, lost_as_whole = 0, lost_as_single = 0
    cdef int32_t whole
    cdef Py_ssize_t i
    for i in range(count):
        whole = <int32_t>(values[i] if 0 <= values[i] < 65536 else 0)
        bits_used |= whole
        lost_as_whole |= bits_of(whole) ^ bits_of(values[i])
        lost_as_single |= bits_of(<float>values[i]) ^ bits_of(values[i])
        if lost_as_single:
            return cnp.NPY_DOUBLE
    return cnp.NPY_FLOAT if lost_as_whole else integer_type(bits_used)


def narrowed(cnp.ndarray array not None):
    """Return an array as a read-only vector of the smallest dtype that holds it exactly."""
    cdef bint floats = cnp.PyArray_ISFLOAT(array)
    cdef int dtype = cnp.NPY_UINT8
    if array.ndim != 1:
        array = array.ravel()
    if cnp.PyArray_TYPE(array) != dtype:
        array = cnp.PyArray_FROM_OTF(
            array,
            cnp.NPY_DOUBLE if floats else cnp.NPY_INT32,
            cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST,  # contiguous, aligned and native
        )
        if floats:
            dtype = type_for_floats(<double*>array.data, array.shape[0])
        else:
            dtype = type_for_integers(<int32_t*>array.data, array.shape[0])
    if cnp.PyArray_TYPE(array) != dtype:
        array = cnp.PyArray_Cast(array, dtype)
    cnp.PyArray_CLEARFLAGS(array, cnp.NPY_ARRAY_WRITEABLE)
    return array


def drop_zeros(const double[::1] values):
    """Return a bit mask that marks the nonzero values, and the nonzero values themselves."""
    marks = np.empty((len(values) + 7) // 8, np.uint8)
    kept = np.empty(len(values) + 1)
    cdef uint8_t[::1] bytes_ = marks
    cdef double[::1] nonzeros = kept
    cdef Py_ssize_t count = 0, byte, bit
    cdef unsigned int bits, present
    with nogil:
        for byte in range(len(bytes_)):
            bits = 0
            for bit in range(min(8, len(values) - 8 * byte)):
                present = bits_of(values[8 * byte + bit]) != 0
                nonzeros[count] = values[8 * byte + bit]
                count += present
                bits |= present << bit
            bytes_[byte] = bits
    return marks, kept[:count].copy()


def restore_zeros(const uint8_t[::1] marks, const double[::1] nonzeros, Py_ssize_t size):
    """Undo `drop_zeros`."""
    if len(marks) != (size + 7) // 8:
        raise ValueError("The mask of a packed array must have one bit per item.")
    restored = np.zeros(size)
    cdef double[::1] values = restored
    cdef Py_ssize_t n_nonzeros = len(nonzeros), count = 0, i
    cdef int present
    with nogil:
        for i in range(size):
            present = marks[i >> 3] >> (i & 7) & 1
            if count < n_nonzeros:
                values[i] = nonzeros[count] if present else 0
            count += present
    if count != n_nonzeros:
        raise ValueError("A packed array must have one value for each set bit of its mask.")
    return restored
