# A list holds a node's rows in the order of one column, as 32-bit entries:
#
#     | payload | the row's number within the node | 1 if a new value starts here |
#
# A cut before a flagged entry, or after the last, is a candidate split. The payload is a
# coarse copy of the row's target, in the bits that the row numbers leave free.
#
# Rows that share one extreme value are left out, as "the rest": the missing values if there
# are any, else the commoner of the lowest and the highest value. A column that is mostly
# zeros costs only its other rows. A sparse column has up to two lists, which run from each
# end towards zero; there the rest is every row that is not in the list.
#
# Provides: Omitted, OMITS_MISSING, OMITS_HIGHEST, OMITS_LOWEST, NEW_VALUE, NO_ROW, SortedIndex,
#     row_number, choose_omitted, copy_entries
# Uses: simd/operations

cdef enum Omitted:
    OMITS_MISSING
    OMITS_HIGHEST
    OMITS_LOWEST  # the list descends, so that the rest still lies past its end


cdef enum:
    NEW_VALUE = 1
    NO_ROW = -1


cdef struct SortedIndex:
    uint32_t* entries
    int32_t length
    int32_t column
    Omitted omitted
    int32_t omitted_row  # a row of the table that holds the rest's value; if sparse, NO_ROW
    double peak  # the screen's estimate of the best gain; negative if no cut is allowed


cdef inline int32_t row_number(uint32_t entry, int32_t number_mask) noexcept nogil:
    return (entry >> 1) & number_mask


cdef inline Omitted choose_omitted(
    int32_t n_missing, int32_t n_lowest, int32_t n_highest
) noexcept nogil:
    if n_missing:
        return OMITS_MISSING
    return OMITS_LOWEST if n_lowest > n_highest else OMITS_HIGHEST


cdef inline void copy_entries(
    uint32_t* target, const uint32_t* source, int32_t count
) noexcept nogil:
    if count > LANES:
        memcpy(target, source, count * sizeof(uint32_t))
    else:
        store(target, load(source, first_lanes(count)), first_lanes(count))
