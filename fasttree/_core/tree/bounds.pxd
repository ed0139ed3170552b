# The bounds that monotonic constraints put on node values, for growing and for clipping a tree.


cdef inline void narrow_bounds(
    double* bounds, int direction, int side, double left, double right
) noexcept nogil:
    """Narrow the lower and upper `bounds` for the child on `side` of a monotonic split.

    The midpoint of the children's values, `left` and `right`, separates their subtrees.
    """
    if direction:
        bounds[(direction > 0) != side] = left / 2 + right / 2
