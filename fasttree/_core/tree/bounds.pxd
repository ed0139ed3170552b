# The bounds that monotonic splits set, in growing a tree and in clipping its values.


cdef inline void narrow_bounds(
    double* bounds, int direction, int side, double left, double right
) noexcept nogil:
    """Keep all that lies under one child of a monotonic split to its side of the middle."""
    if direction:
        bounds[(direction > 0) != side] = left / 2 + right / 2
