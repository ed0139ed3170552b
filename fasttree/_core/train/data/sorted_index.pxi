# A sorted index holds a node's rows in the order of one column, for the presorted search. It holds
# no values. Each row is a 32-bit entry, shown here from the highest bits to the lowest:
#
#     | quantized target | the row's number within the node | flag: a new value starts here |
#
# The candidate cuts lie before each flagged entry and after the last entry. The quantized target is
# a coarse copy of the row's target for the gain filter, in the bits that the row number leaves
# free.
#
# The rows that share one extreme value are omitted, and are taken to lie past the end of the index.
# They are the rows with a missing value if there are any. Otherwise they have the lowest or the
# highest value, whichever is more common. So a column that is mostly zeros costs only its other
# rows.
#
# A sparse column has up to two sorted indexes, one of its negative values and one of its positive
# values. Both run towards zero, and each omits every row that is not in it.
#
# Provides: Omitted, OMITS_MISSING, OMITS_HIGHEST, OMITS_LOWEST, NO_ROW, ANY_NUMBER, SortedIndex,
#     row_number, choose_omitted, copy_entries
# Uses: simd/operations

cdef enum Omitted:
    OMITS_MISSING
    OMITS_HIGHEST
    OMITS_LOWEST  # the index descends, so that the omitted rows still lie past its end


cdef enum:
    NO_ROW = -1
    ANY_NUMBER = 0x7FFFFFFF  # the mask for `row_number` if entries have no quantized target


cdef struct SortedIndex:
    uint32_t* entries
    int32_t length
    int32_t column
    Omitted omitted
    int32_t omitted_row  # a table row that has the omitted value; NO_ROW in a sparse column
    double peak  # the gain filter's highest estimate; negative if no cut is allowed


cdef inline int32_t row_number(uint32_t entry, int32_t number_mask) noexcept nogil:
    return (entry >> 1) & number_mask


cdef inline Omitted choose_omitted(
    int32_t n_missing, int32_t n_lowest, int32_t n_highest
) noexcept nogil:
    """Choose which rows an index omits, given how many have each kind of extreme value."""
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
