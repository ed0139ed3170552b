# Counted columns that share a byte. Where the codes of several occur in few combinations, as
# those of one-hot columns do, a row is counted once for all and the totals are then shared out.

cdef enum:
    BUNDLED_ROWS = 4096  # in a smaller table, sharing out costs more than it saves
    OPEN_BUNDLES = 4  # that a column tries to join


cdef struct Bundle:
    uint8_t* codes  # by row
    int n_codes


cdef bint join_bundle(
    Bundle* bundle, const uint8_t* codes, Py_ssize_t n_rows, uint16_t* pairs, int16_t* numbers
) noexcept nogil:
    """Give each pair of the bundle's code and the column's a code, unless they are too many.

    `pairs` gets the two for each new code. `numbers`, by pair, is all -1 between uses.
    """
    cdef uint8_t* joint = bundle.codes
    cdef int n_pairs = 0, pair
    cdef Py_ssize_t i
    for i in range(n_rows):
        pair = joint[i] << 8 | codes[i]
        if numbers[pair] < 0:
            numbers[pair], pairs[n_pairs] = n_pairs, pair
            n_pairs += 1
            if n_pairs > MAX_LEVELS:
                break
    if n_pairs <= MAX_LEVELS:
        bundle.n_codes = n_pairs
        for i in range(n_rows):
            joint[i] = numbers[joint[i] << 8 | codes[i]]
    for i in range(n_pairs):
        numbers[pairs[i]] = -1
    return n_pairs <= MAX_LEVELS


cdef void renumber_members(
    Counted* counted, int32_t n_placed, int32_t carrier, const uint16_t* pairs, int n_pairs
) noexcept nogil:
    """The last of the placed columns has just joined the others with its carrier."""
    cdef uint8_t own[MAX_LEVELS]
    cdef int32_t i, code
    for i in range(n_placed):
        if counted[i].carrier == carrier:
            memcpy(own, counted[i].own_codes, MAX_LEVELS)
            counted[i].n_shared = n_pairs
            for code in range(n_pairs):
                counted[i].own_codes[code] = own[pairs[code] >> 8 * (i + 1 < n_placed) & 255]


cdef int compare_carriers(const void* one, const void* other) noexcept nogil:
    cdef const Counted* first = <const Counted*>one
    cdef const Counted* second = <const Counted*>other
    return first.carrier - second.carrier or first.column - second.column


cdef int compare_sizes(const void* one, const void* other) noexcept nogil:
    cdef const Counted* first = <const Counted*>one
    cdef const Counted* second = <const Counted*>other
    return first.n_bins - second.n_bins or first.column - second.column


cdef int32_t bundle_columns(
    Counted* counted, int32_t n_counted, uint8_t* by_column, Py_ssize_t n_rows, Arena memory,
    Bundle* bundles,
) except -1:
    """Fill bundles from column-major codes, which they overwrite, and return how many there are.

    The columns end in the order of their bundles.
    """
    cdef int16_t[::1] numbers = np.full(1 << 16, -1, np.int16)
    cdef uint16_t pairs[MAX_LEVELS + 1]
    cdef uint8_t* tables = <uint8_t*>memory.take(n_counted, MAX_LEVELS)
    cdef int32_t n_bundles = 0, n_open = OPEN_BUNDLES * (n_rows >= BUNDLED_ROWS), carrier, i, code
    cdef uint8_t* codes
    qsort(counted, n_counted, sizeof(Counted), compare_sizes)
    for i in range(n_counted):
        PyErr_CheckSignals()
        codes = by_column + counted[i].carrier * n_rows
        counted[i].own_codes = tables + <Py_ssize_t>i * MAX_LEVELS
        for code in range(MAX_LEVELS):
            counted[i].own_codes[code] = code
        for carrier in range(max(0, n_bundles - n_open), n_bundles):
            if join_bundle(&bundles[carrier], codes, n_rows, pairs, &numbers[0]):
                counted[i].carrier = carrier
                renumber_members(counted, i + 1, carrier, pairs, bundles[carrier].n_codes)
                break
        else:
            counted[i].carrier = n_bundles
            bundles[n_bundles] = Bundle(codes, counted[i].n_bins)
            n_bundles += 1
    qsort(counted, n_counted, sizeof(Counted), compare_carriers)
    return n_bundles


cdef void transpose_bytes(
    uint8_t* rows, Py_ssize_t width, uint8_t** columns, Py_ssize_t n_rows, bint to_rows
) noexcept nogil:
    cdef Py_ssize_t start = 0, n, i
    cdef uint8_t* column
    while start < n_rows:
        for n in range(width):
            column = columns[n]
            for i in range(start, min(start + BLOCK_ROWS, n_rows)):
                if to_rows:
                    rows[i * width + n] = column[i]
                else:
                    column[i] = rows[i * width + n]
        start += BLOCK_ROWS
