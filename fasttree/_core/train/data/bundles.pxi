# Bundling histogram columns, so that several share one byte of each row. It is like LightGBM's
# exclusive feature bundling, but exact, and the columns need not be exclusive.
#
# Columns can share a byte if their codes occur in at most 256 combinations, as those of one-hot
# columns do. Each combination gets a code. A row is then added to one bin for the whole bundle, and
# the bundle's bins are afterwards added to the bins of each of its columns.
#
# Provides: Bundle, bundle_columns
# Uses: util/memory, data/byte_codes

cdef enum:
    BUNDLED_ROWS = 4096  # with fewer rows, unpacking a bundle's bins costs more than it saves
    OPEN_BUNDLES = 4  # a column tries to join only this many of the latest bundles


cdef struct Bundle:
    uint8_t* codes  # by row
    int n_codes


cdef bint join_bundle(
    Bundle* bundle, const uint8_t* codes, Py_ssize_t n_rows, uint16_t* pairs, int16_t* pair_codes
) noexcept nogil:
    """Add a column to a bundle. Return False, and change nothing, if that takes too many codes.

    `pairs` receives, for each new code, the bundle's old code and the column's code. `pair_codes`
    is scratch space with an item for each possible pair, and is all -1 between calls.
    """
    cdef uint8_t* joint = bundle.codes
    cdef int n_pairs = 0, pair
    cdef Py_ssize_t i
    for i in range(n_rows):
        pair = joint[i] << 8 | codes[i]
        if pair_codes[pair] < 0:
            pair_codes[pair], pairs[n_pairs] = n_pairs, pair
            n_pairs += 1
            if n_pairs > N_BYTE_CODES:
                break
    if n_pairs <= N_BYTE_CODES:
        bundle.n_codes = n_pairs
        for i in range(n_rows):
            joint[i] = pair_codes[joint[i] << 8 | codes[i]]
    for i in range(n_pairs):
        pair_codes[pairs[i]] = -1
    return n_pairs <= N_BYTE_CODES


cdef void renumber_bundled_columns(
    HistogramColumn* hist_columns, int32_t n_bundled, int32_t byte, const uint16_t* pairs,
    int n_pairs,
) noexcept nogil:
    """Update `own_codes` in every column of the bundle that the last column has just joined."""
    cdef uint8_t own[N_BYTE_CODES]
    cdef int32_t i, code
    for i in range(n_bundled):
        if hist_columns[i].byte == byte:
            memcpy(own, hist_columns[i].own_codes, N_BYTE_CODES)
            hist_columns[i].n_shared = n_pairs
            for code in range(n_pairs):
                hist_columns[i].own_codes[code] = own[pairs[code] >> 8 * (i + 1 < n_bundled) & 255]


cdef int compare_by_byte(const void* one, const void* other) noexcept nogil:
    cdef const HistogramColumn* first = <const HistogramColumn*>one
    cdef const HistogramColumn* second = <const HistogramColumn*>other
    return (
        (first.n_shared == 0) - (second.n_shared == 0)
        or first.byte - second.byte
        or first.column - second.column
    )


cdef int compare_by_n_bins(const void* one, const void* other) noexcept nogil:
    cdef const HistogramColumn* first = <const HistogramColumn*>one
    cdef const HistogramColumn* second = <const HistogramColumn*>other
    return first.n_bins - second.n_bins or first.column - second.column


cdef int32_t bundle_columns(
    HistogramColumn* hist_columns, int32_t n_hist_columns, uint8_t* by_column, Py_ssize_t n_rows,
    Arena memory, Bundle* bundles,
) except -1:
    """Fill `bundles` from column-major codes, which are overwritten. Return how many there are.

    `hist_columns` ends up sorted by bundle, with the bundles of several columns first, and their
    bins are renumbered in that order. Neighbours can then be added to a histogram in one pass.
    """
    cdef int16_t[::1] pair_codes = np.full(1 << 16, -1, np.int16)
    cdef uint16_t pairs[N_BYTE_CODES + 1]
    cdef uint8_t* tables = <uint8_t*>memory.take(n_hist_columns, N_BYTE_CODES)
    cdef int32_t n_bundles = 0, n_open = OPEN_BUNDLES * (n_rows >= BUNDLED_ROWS), byte, i, code
    cdef int32_t n_bins = 0
    cdef uint8_t* codes
    qsort(hist_columns, n_hist_columns, sizeof(HistogramColumn), compare_by_n_bins)
    for i in range(n_hist_columns):
        PyErr_CheckSignals()
        codes = by_column + hist_columns[i].byte * n_rows
        hist_columns[i].own_codes = tables + <Py_ssize_t>i * N_BYTE_CODES
        for code in range(N_BYTE_CODES):
            hist_columns[i].own_codes[code] = code
        for byte in range(max(0, n_bundles - n_open), n_bundles):
            if join_bundle(&bundles[byte], codes, n_rows, pairs, &pair_codes[0]):
                hist_columns[i].byte = byte
                renumber_bundled_columns(hist_columns, i + 1, byte, pairs, bundles[byte].n_codes)
                break
        else:
            hist_columns[i].byte = n_bundles
            bundles[n_bundles] = Bundle(codes, hist_columns[i].n_bins)
            n_bundles += 1
    qsort(hist_columns, n_hist_columns, sizeof(HistogramColumn), compare_by_byte)
    for i in range(n_hist_columns):
        hist_columns[i].first_bin = n_bins
        n_bins += hist_columns[i].n_bins
    return n_bundles
