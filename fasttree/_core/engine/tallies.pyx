# A tally sums a set of rows: one cell for each class, or a single cell in regression.
# Cells hold integers, so a tally is the same in any order of rows, and the difference of
# two is exact. A Scale turns weights and targets into those integers.

cdef struct Count:
    int64_t rows


cdef struct WeightedCount:
    int64_t rows
    Wide weight


cdef struct Sum:
    int64_t rows
    int64_t total


cdef struct WeightedSum:
    int64_t rows
    Wide weight
    Wide total


ctypedef fused Cell:
    Count
    WeightedCount
    Sum
    WeightedSum


cdef enum CellKind:
    COUNT
    WEIGHTED_COUNT
    SUM
    WEIGHTED_SUM


cdef struct Scale:
    # A target counts as (target * shrink - origin) * stretch, at most `limb` in size.
    # Both factors are powers of two, and the first keeps the subtraction from overflowing.
    double shrink
    double origin
    double stretch
    double limb
    double per_limb
    # Whole weights multiply the rounded target, exactly as repeated rows would. Others count
    # as weight * weight_unit, at most 1, and are summed in two limbs.
    bint whole
    double weight_unit
    double weight_step  # what 1 in the high limb of a weight stands for


cdef inline CellKind cell_kind(bint classes, bint weighted) noexcept nogil:
    if classes:
        return WEIGHTED_COUNT if weighted else COUNT
    return WEIGHTED_SUM if weighted else SUM


cdef inline size_t cell_size(CellKind kind) noexcept nogil:
    if kind == COUNT:
        return sizeof(Count)
    if kind == WEIGHTED_COUNT:
        return sizeof(WeightedCount)
    return sizeof(Sum) if kind == SUM else sizeof(WeightedSum)


def bin_words(int32_t n_classes, bint weighted):
    """Return the 8-byte words in a tally. Regression has 0 classes."""
    return max(n_classes, 1) * cell_size(cell_kind(n_classes > 0, weighted)) // 8


cdef bint fit_scale(
    Scale* scale, const Rows* rows, int32_t start, int32_t count, bint whole
) noexcept nogil:
    """Choose the finest scale for a range of rows. Return False if their targets are equal."""
    cdef const double* weight = NULL if rows.weight == NULL else rows.weight + start
    cdef double n_terms = count, heaviest = 1
    cdef int32_t i
    if weight != NULL and whole:
        n_terms = 0
        for i in range(count):
            n_terms += weight[i]
    elif weight != NULL:
        heaviest = largest_magnitude(weight, count)
    scale.whole = whole
    scale.limb = power_of_two(limb_bits(n_terms) - (0 if whole else 2))
    scale.per_limb = 1 / scale.limb
    scale.weight_unit = 1 if whole else power_of_two(-exponent_above(heaviest))
    scale.weight_step = 1 if whole else scale.per_limb
    scale.shrink = scale.stretch = 1
    if rows.target == NULL:
        return True

    cdef const double* target = rows.target + start
    cdef double lowest = target[0], highest = target[0], origin
    for i in range(count):
        lowest = min(lowest, target[i])
        highest = max(highest, target[i])
    origin = lowest
    if not whole:
        # The heaviest row is never far from the mean, however uneven the weights.
        origin = highest
        for i in range(count):
            if weight[i] == heaviest:
                origin = min(origin, target[i])
    scale.shrink = power_of_two(-exponent_above(max(fabs(lowest), fabs(highest))))
    scale.origin = origin * scale.shrink
    if lowest == highest:
        return False
    scale.stretch = scale.limb * power_of_two(
        -exponent_above(highest * scale.shrink - lowest * scale.shrink)
    )
    return True


cdef inline double scaled_target(const Scale* scale, double target) noexcept nogil:
    return (target * scale.shrink - scale.origin) * scale.stretch


cdef inline int32_t row_cell(
    Cell* cell, const Rows* rows, Py_ssize_t row, const Scale* scale
) noexcept nogil:
    """Fill a cell with one row, and return which cell of a tally it belongs to."""
    cdef double weight
    cell.rows = 1
    if Cell is Sum:
        cell.total = nearest(scaled_target(scale, rows.target[row]))
    elif Cell is not Count:
        weight = rows.weight[row] * scale.weight_unit
        if scale.whole:
            cell.weight = Wide(nearest(weight), 0)
        else:
            cell.weight = widen(weight * scale.limb, scale.limb)
            cell.weight.low += (cell.weight.high | cell.weight.low) == 0  # never to nothing
    if Cell is WeightedSum:
        if scale.whole:
            cell.total = Wide(cell.weight.high * nearest(scaled_target(scale, rows.target[row])), 0)
        else:
            cell.total = widen(weight * scaled_target(scale, rows.target[row]), scale.limb)
    if Cell is Count or Cell is WeightedCount:
        return rows.label[row]
    else:
        return 0


cdef inline void add_cell(Cell* cell, const Cell* other, int64_t sign) noexcept nogil:
    cdef size_t word
    for word in range(sizeof(Cell) // sizeof(int64_t)):
        (<int64_t*>cell)[word] += sign * (<const int64_t*>other)[word]


cdef inline void scale_cell(Cell* cell, int64_t sign) noexcept nogil:
    cdef size_t word
    for word in range(sizeof(Cell) // sizeof(int64_t)):
        (<int64_t*>cell)[word] *= sign


cdef inline void add_row(
    Cell* tally, const Rows* rows, Py_ssize_t row, const Scale* scale
) noexcept nogil:
    cdef Cell cell
    cdef int32_t which = row_cell(&cell, rows, row, scale)
    add_cell(&tally[which], &cell, 1)


cdef inline double weight_of(const Cell* cell, const Scale* scale) noexcept nogil:
    if Cell is Count or Cell is Sum:
        return <double>cell.rows
    else:
        return (cell.weight.high + cell.weight.low * scale.per_limb) * scale.weight_step


cdef inline double total_of(const Cell* cell, const Scale* scale) noexcept nogil:
    if Cell is Sum:
        return <double>cell.total
    elif Cell is WeightedSum:
        return cell.total.high + cell.total.low * scale.per_limb
    else:
        return 0


cdef struct Classes:
    # The classes present in a node. The other cells of its tallies are never read or written.
    int32_t* labels
    int32_t count


cdef inline int32_t n_cells(const Cell* tally, Classes classes) noexcept nogil:
    if Cell is Sum or Cell is WeightedSum:
        return 1
    else:
        return classes.count


cdef inline int32_t nth_cell(const Cell* tally, Classes classes, int32_t n) noexcept nogil:
    if Cell is Sum or Cell is WeightedSum:
        return 0
    else:
        return classes.labels[n]


cdef inline void clear_tally(Cell* tally, Classes classes) noexcept nogil:
    cdef int32_t n
    for n in range(n_cells(tally, classes)):
        memset(&tally[nth_cell(tally, classes, n)], 0, sizeof(Cell))


cdef inline void copy_tally(Cell* tally, const Cell* other, Classes classes) noexcept nogil:
    cdef int32_t n, which
    for n in range(n_cells(tally, classes)):
        which = nth_cell(tally, classes, n)
        memcpy(&tally[which], &other[which], sizeof(Cell))


cdef inline int32_t add_tally(
    Cell* tally, const Cell* other, Classes classes, int64_t sign
) noexcept nogil:
    """Add or subtract another tally, and return its number of rows."""
    cdef int64_t n_rows = 0
    cdef int32_t n, which
    for n in range(n_cells(tally, classes)):
        which = nth_cell(tally, classes, n)
        add_cell(&tally[which], &other[which], sign)
        n_rows += other[which].rows
    return n_rows


cdef inline int32_t rows_in(const Cell* tally, Classes classes) noexcept nogil:
    cdef int64_t n_rows = 0
    cdef int32_t n
    for n in range(n_cells(tally, classes)):
        n_rows += tally[nth_cell(tally, classes, n)].rows
    return n_rows
