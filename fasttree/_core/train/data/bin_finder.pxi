# Finding the bin of each value, given the upper edges of a column's bins.
#
# A quick monotonic function maps a value to a cell of a grid. The cells are of equal width where
# the edges are densest, and widen geometrically away from there, which suits heavy tails too. A
# table gives the first bin that reaches into the cell. A binary search among the edges within the
# cell does the rest, and usually takes one step.
#
# Provides: ValueRange, BinFinder, finder_bytes, init_finder, find_bins, clear_ranges, merge_ranges,
#     draw_spread_rows
# Uses: util/numbers, data/table, data/byte_codes

cdef enum:
    CELLS_PER_BIN = 8


cdef struct ValueRange:
    double lowest, highest


cdef struct BinFinder:
    double centre, scale
    int32_t most_bits  # the `distance_bits` of the farthest edge
    int shift  # turns `distance_bits` into a number of cells
    int32_t n_cells  # also the cell of a missing value
    int n_steps  # of the binary search
    uint8_t* first_bins  # by cell
    double* edges  # the highest value of each bin but the last, and then infinities


cdef inline size_t finder_bytes(int max_bins) noexcept nogil:
    """Return the memory that `init_finder` needs. It is a multiple of 8 bytes."""
    return (2 * sizeof(double) + CELLS_PER_BIN << bit_length(max_bins)) + sizeof(double)


cdef inline int32_t distance_bits(float offset) noexcept nogil:
    """Return an integer that grows about as log(1 + abs(offset)) does."""
    cdef float distance = 1 + fabsf(offset)
    cdef int32_t bits
    memcpy(&bits, &distance, sizeof(bits))
    return bits - 0x3F800000


cdef inline bint find_cells(
    BinFinder finder, const double* values, Py_ssize_t count, int32_t* cells
) noexcept nogil:
    """Write the cell of each value, and return whether any value is missing.

    Every step is monotonic even after rounding, so a higher value never gets a lower cell.
    """
    cdef int32_t has_missing = False, n_away
    cdef Py_ssize_t i
    cdef float offset
    for i in range(count):
        offset = <float>((values[i] - finder.centre) * finder.scale)
        n_away = min(distance_bits(offset), finder.most_bits) >> finder.shift
        cells[i] = finder.n_cells // 2 + (~n_away if offset < 0 else n_away)
        cells[i] = finder.n_cells if offset != offset else cells[i]
        has_missing |= offset != offset
    return has_missing


cdef inline void fit_grid(BinFinder* finder, int n_edges) noexcept nogil:
    """Centre the grid on the densest sixteenth of the edges, and stretch it over them all."""
    cdef const double* edges = finder.edges
    cdef int n_dense = n_edges // 16 + 1, i
    cdef double width = INFINITY
    finder.centre, finder.scale, finder.most_bits = 0, 1, 0
    for i in range(n_edges - n_dense):
        if 1e-300 + 1e-14 * fabs(edges[i]) < edges[i + n_dense] - edges[i] < width:
            width = edges[i + n_dense] - edges[i]
            finder.centre, finder.scale = edges[i] + width / 2, 1 / width
    for i in range(n_edges):
        if fabs(edges[i]) < INFINITY:
            finder.most_bits = max(
                finder.most_bits, distance_bits(<float>((edges[i] - finder.centre) * finder.scale))
            )
    finder.shift = max(bit_length(finder.most_bits) - bit_length(finder.n_cells // 2 - 1), 0)


cdef void init_finder(
    BinFinder* finder, void* memory, int max_bins, const double* edges, int n_bins
) noexcept nogil:
    """Set up the search among `n_bins` bins, which have one edge fewer between them.

    A missing value will get the code `n_bins`.
    """
    cdef int32_t cells[N_BYTE_CODES]
    cdef int room = 2 << bit_length(max_bins), n_edges = max(n_bins - 1, 0), i
    cdef int32_t n_filled = 0, n_sharing = 0, most_sharing = 0
    finder.edges = <double*>memory
    finder.first_bins = <uint8_t*>(finder.edges + room)
    finder.n_cells = CELLS_PER_BIN * room // 2
    for i in range(room):
        finder.edges[i] = edges[i] if i < n_edges else INFINITY
    fit_grid(finder, n_edges)
    find_cells(finder[0], edges, n_edges, cells)
    for i in range(n_edges):
        n_sharing = n_sharing + 1 if cells[i] < n_filled else 1
        most_sharing = max(most_sharing, n_sharing)
        memset(finder.first_bins + n_filled, i, cells[i] + 1 - n_filled)
        n_filled = cells[i] + 1
    memset(finder.first_bins + n_filled, n_edges, finder.n_cells - n_filled)
    finder.first_bins[finder.n_cells] = n_bins
    finder.n_steps = bit_length(most_sharing)


cdef inline void search_cells(
    BinFinder finder, int n_steps, const double* values, const int32_t* cells, Py_ssize_t count,
    uint8_t* codes, ValueRange* ranges,
) noexcept nogil:
    cdef size_t code
    cdef double value
    cdef Py_ssize_t i
    cdef int step
    for i in range(count):
        code, value = finder.first_bins[cells[i]], values[i]
        for step in reversed(range(n_steps)):
            code += <size_t>(finder.edges[code + (<size_t>1 << step) - 1] < value) << step
        codes[i] = code
        if ranges != NULL and value < ranges[code].lowest:
            ranges[code].lowest = value
        if ranges != NULL and value > ranges[code].highest:
            ranges[code].highest = value


cdef bint find_bins(
    BinFinder finder, const double* values, Py_ssize_t count, uint8_t* codes, ValueRange* ranges
) noexcept nogil:
    """Write the bin of each value, and return whether any value is missing.

    Unless `ranges` is NULL, widen the range of each value's bin to hold it.
    """
    cdef int32_t cells[BLOCK_ROWS]
    cdef bint has_missing = False
    cdef Py_ssize_t size
    while count:
        size = min(count, BLOCK_ROWS)
        has_missing |= find_cells(finder, values, size, cells)
        # A constant number of steps makes each call compile to its own loop.
        if finder.n_steps == 0:
            search_cells(finder, 0, values, cells, size, codes, ranges)
        elif finder.n_steps == 1:
            search_cells(finder, 1, values, cells, size, codes, ranges)
        elif finder.n_steps == 2:
            search_cells(finder, 2, values, cells, size, codes, ranges)
        else:
            search_cells(finder, finder.n_steps, values, cells, size, codes, ranges)
        values, codes, count = values + size, codes + size, count - size
    return has_missing


cdef inline void clear_ranges(ValueRange* ranges, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        ranges[i] = ValueRange(INFINITY, -INFINITY)


cdef inline void merge_ranges(ValueRange* ranges, Py_ssize_t count, int n_threads) noexcept nogil:
    """Widen the first thread's `count` ranges by those of the other threads, which follow."""
    cdef Py_ssize_t thread_id, i
    for thread_id in range(1, n_threads):
        for i in range(count):
            ranges[i].lowest = min(ranges[i].lowest, ranges[thread_id * count + i].lowest)
            ranges[i].highest = max(ranges[i].highest, ranges[thread_id * count + i].highest)


cdef draw_spread_rows(Py_ssize_t n_rows, Py_ssize_t size):
    """Divide the rows into `size` equal ranges, and draw one from each. Take all if too few."""
    size = min(size, n_rows)
    rows = np.empty(size, np.uint32)
    cdef uint32_t[::1] positions = rows
    cdef Py_ssize_t first, i
    for i in range(size):
        first = i * n_rows // size
        positions[i] = first + splitmix64(0, i) % ((i + 1) * n_rows // size - first)
    return rows
