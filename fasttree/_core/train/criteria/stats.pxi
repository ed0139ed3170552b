# The stats of a set of rows: the sums from which its impurity is computed, like one bin of a
# histogram in LightGBM. Stats are an array of cells. There is a cell for each class of each output
# in classification, and one for each output in regression.
#
# Cells hold integers. So stats are the same in any order of rows, and subtracting one side's stats
# from the node's gives the other side's exactly.
#
# There are four types of cell, and a function that takes a `Cell` is compiled for each:
#
#                     no weights, or whole ones   fractional weights
#     classification  Count                       WeightedCount
#     regression      Sum                         WeightedSum
#
# A whole weight counts as repeats of its row, and takes no extra room: the field `rows` has the
# number of rows in its low 32 bits, and the sum of their repeats in its high 32 bits. Fractional
# weights are summed in two limbs.
#
# Provides: Count, WeightedCount, Sum, WeightedSum, Cell, MAX_CELL_WORDS, CellKind, COUNT,
#     WEIGHTED_COUNT, SUM, cell_kind, cell_size, bin_words, row_cell, add_cell, scale_cell, add_row,
#     repeats_in, weight_of, total_of, square_of, ActiveCells, nth_cell, clear_stats, copy_stats,
#     add_stats, complement, rows_in
# Uses: util/numbers, data/rows, criteria/scales

cdef struct Count:
    int64_t rows


cdef struct WeightedCount:
    int64_t rows
    FixedPoint weight


cdef struct Sum:
    int64_t rows
    int64_t total


cdef struct WeightedSum:
    int64_t rows
    FixedPoint weight
    FixedPoint total


ctypedef fused Cell:
    Count
    WeightedCount
    Sum
    WeightedSum


cdef enum:
    MAX_CELL_WORDS = 5  # 8-byte words in the largest type of cell


cdef enum CellKind:
    COUNT
    WEIGHTED_COUNT
    SUM
    WEIGHTED_SUM


cdef inline CellKind cell_kind(bint classes, bint fractional) noexcept nogil:
    if classes:
        return WEIGHTED_COUNT if fractional else COUNT
    return WEIGHTED_SUM if fractional else SUM


cdef inline size_t cell_size(CellKind kind) noexcept nogil:
    if kind == COUNT:
        return sizeof(Count)
    if kind == WEIGHTED_COUNT:
        return sizeof(WeightedCount)
    return sizeof(Sum) if kind == SUM else sizeof(WeightedSum)


def bin_words(int32_t n_classes, bint fractional):
    """Return the number of 8-byte words in one output's stats. `n_classes` is 0 in regression."""
    return max(n_classes, 1) * cell_size(cell_kind(n_classes > 0, fractional)) // 8


cdef inline int32_t row_cell(
    Cell* cell, const Rows* rows, Py_ssize_t row, Py_ssize_t output, const Scale* scale
) noexcept nogil:
    """Fill a cell with one output of one row. Return the index in the stats that it adds to."""
    cdef double weight, target
    cdef int64_t repeats = 0
    cdef const Sum* stored
    if Cell is Sum:
        if rows.cells != NULL:
            stored = <const Sum*>rows.cells + rows.row_ids[row]  # see criteria/derivatives.pxi
            cell.rows, cell.total = stored.rows & -(1LL << 32) | 1, stored.total
            return 0
    if Cell is Count or Cell is Sum:
        repeats = repeats_of(rows, row)
    else:
        weight = rows.weight[row] * scale.weight_unit
        cell.weight = to_fixed_point(weight * scale.limb, scale.limb)
        cell.weight.low += (cell.weight.high | cell.weight.low) == 0  # no weight rounds to 0
    cell.rows = 1 + (repeats << 32)
    if Cell is Count or Cell is WeightedCount:
        return rows.label[output * rows.stride + row]
    else:
        target = scaled_target(scale, rows.target[output * rows.stride + row])
        if Cell is Sum:
            cell.total = round_to_int(max(target, 1.0) if target > scale.vanishing else target)
            cell.total *= repeats
        else:
            cell.total = to_fixed_point(weight * target, scale.limb)
            cell.total.low += target > scale.vanishing and (cell.total.high | cell.total.low) == 0
        return output


cdef inline void add_cell(Cell* cell, const Cell* other, int64_t sign) noexcept nogil:
    cdef size_t word
    for word in range(sizeof(Cell) // sizeof(int64_t)):
        (<int64_t*>cell)[word] += sign * (<const int64_t*>other)[word]


cdef inline void scale_cell(Cell* cell, int64_t sign) noexcept nogil:
    cdef size_t word
    for word in range(sizeof(Cell) // sizeof(int64_t)):
        (<int64_t*>cell)[word] *= sign


cdef inline void add_row(
    Cell* stats, const Rows* rows, Py_ssize_t row, Py_ssize_t output, const Scale* scale
) noexcept nogil:
    cdef Cell cell
    cdef int32_t index = row_cell(&cell, rows, row, output, scale)
    add_cell(&stats[index], &cell, 1)


cdef inline int64_t repeats_in(int64_t rows) noexcept nogil:
    """Return the sum of the repeats in a cell's `rows`.

    It rounds, because a difference of two cells may have borrowed from the high 32 bits.
    """
    return (rows + 0x80000000LL) >> 32


cdef inline double weight_of(const Cell* cell, const Scale* scale) noexcept nogil:
    if Cell is Count or Cell is Sum:
        return <int32_t>repeats_in(cell.rows)  # which, unlike an int64, vectorises
    else:
        return (cell.weight.high + cell.weight.low * scale.per_limb) * scale.per_limb


cdef inline double total_of(const Cell* cell, const Scale* scale) noexcept nogil:
    """Return the weighted sum of a cell's scaled targets, or 0 for the cell of a class."""
    if Cell is Sum:
        return <double>cell.total
    elif Cell is WeightedSum:
        return cell.total.high + cell.total.low * scale.per_limb
    else:
        return 0


cdef inline int64_t square_of(const Cell* cell, const Scale* scale) noexcept nogil:
    """Return a row's weight times its squared scaled target, in limbs and rounded up."""
    cdef double total = total_of(cell, scale)
    return <int64_t>(total * total * scale.per_limb / weight_of(cell, scale)) + 1


cdef struct ActiveCells:
    # The indices of the cells that a node uses: its outputs in regression, or else the classes that
    # are present in it, one output after another. The other cells of its stats are never read or
    # written.
    int32_t* labels
    int32_t count


cdef inline int32_t nth_cell(const Cell* _kind, ActiveCells classes, int32_t n) noexcept nogil:
    """Return the index of the n-th active cell. `_kind` only selects the type of cell."""
    if Cell is Sum or Cell is WeightedSum:
        return n
    else:
        return classes.labels[n]


cdef inline void clear_stats(Cell* stats, ActiveCells classes) noexcept nogil:
    cdef int32_t n
    for n in range(classes.count):
        memset(&stats[nth_cell(stats, classes, n)], 0, sizeof(Cell))


cdef inline void copy_stats(Cell* stats, const Cell* other, ActiveCells classes) noexcept nogil:
    cdef int32_t n, index
    for n in range(classes.count):
        index = nth_cell(stats, classes, n)
        memcpy(&stats[index], &other[index], sizeof(Cell))


cdef inline int32_t add_stats(
    Cell* stats, const Cell* other, ActiveCells classes, int64_t sign
) noexcept nogil:
    """Add `other` to `stats`, or subtract it if `sign` is -1.

    Return the number of rows in `other` times the number of outputs.
    """
    cdef int64_t n_rows = 0
    cdef int32_t n, index
    for n in range(classes.count):
        index = nth_cell(stats, classes, n)
        add_cell(&stats[index], &other[index], sign)
        n_rows += other[index].rows
    return <int32_t>n_rows


cdef inline void complement(
    Cell* result, const void* whole, const Cell* part, ActiveCells classes
) noexcept nogil:
    """Write the stats of the rows that are in `whole` but not in `part`."""
    copy_stats(result, <const Cell*>whole, classes)
    add_stats(result, part, classes, -1)


cdef inline int32_t rows_in(const Cell* stats, ActiveCells classes) noexcept nogil:
    """Return the number of rows in the stats times the number of outputs."""
    cdef int64_t n_rows = 0
    cdef int32_t n
    for n in range(classes.count):
        n_rows += stats[nth_cell(stats, classes, n)].rows
    return <int32_t>n_rows
