# Where a split or a surrogate sends a value, in training and in prediction.

from libc.stdint cimport int32_t


cdef enum:
    # The kind of a node. A leaf's is 0.
    IS_SPLIT = 1
    SENDS_MISSING_LEFT = 2
    SAW_MISSING = 4  # so that side was learned, rather than the heavier one
    HAS_TESTS = 8  # it splits on categories or on a sum of columns, or has surrogates
    SPREADS_MISSING = 16  # to both sides, in proportion to their weights, as in C4.5
    JOINED = 32  # it is a further part of its parent, a node of many branches

    # The flags of a test. With neither of the first two, other levels count as missing.
    OTHERS_LEFT = 1
    OTHERS_RIGHT = 2
    LOW_RIGHT = 4  # values up to the threshold go right
    SURROGATE = 8

    UNDECIDED = 2  # as a side, after 0 for left and 1 for right


cdef inline Py_ssize_t binary_search(
    const int32_t* items, Py_ssize_t count, int32_t item
) noexcept nogil:
    """Find an item among sorted ones, or return -1."""
    cdef Py_ssize_t index = 0, half
    while count > 1:
        half = count // 2
        index += half * (items[index + half] <= item)
        count -= half
    return index if count and items[index] == item else -1


cdef inline int side_by_test(
    const int32_t* categories,
    Py_ssize_t n_left,
    Py_ssize_t n_right,
    int flags,
    double threshold,
    double value,
) noexcept nogil:
    """If the threshold is NaN, `categories` are those that go left and then right, each sorted."""
    cdef int32_t category
    if value != value:
        return UNDECIDED
    if threshold == threshold:
        return (value > threshold) != ((flags & LOW_RIGHT) != 0)
    category = <int32_t>value if 0 <= value < 2147483647 else -1
    if flags & OTHERS_LEFT:
        return binary_search(categories + n_left, n_right, category) >= 0
    if binary_search(categories, n_left, category) >= 0:
        return 0
    if flags & OTHERS_RIGHT or binary_search(categories + n_left, n_right, category) >= 0:
        return 1
    return UNDECIDED
