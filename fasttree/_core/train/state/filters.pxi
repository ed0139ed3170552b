# What a gain filter keeps for a node, and what it reports of a sorted index.
#
# Provides: MAX_QUANTIZED_CLASSES, QUANTIZED_SUMS, QUANTIZED_CLASSES, QUANTIZED_OUTPUTS, FLOAT_SUMS,
#     NO_FILTER, GainFilter, FilterResult
# Uses: nothing

cdef enum:
    MAX_QUANTIZED_CLASSES = 20


cdef enum FilterKind:
    QUANTIZED_SUMS
    QUANTIZED_CLASSES
    QUANTIZED_OUTPUTS
    FLOAT_SUMS
    NO_FILTER


cdef struct GainFilter:
    # How a node's lists are screened. A gain is about an estimate times `unit`. Estimates
    # are off by at most `root_slack` in their square root, then by a share of 1 - `trust`,
    # and then by `slack`.
    FilterKind kind
    int quantized_shift
    bint keeps_quantized  # of the parent, as that has them
    double centre, factor  # that turn a single output's scaled targets into payloads
    float shares[MAX_QUANTIZED_CLASSES]  # the mean payload, or each present class's share of the rows
    uint32_t class_sizes[MAX_QUANTIZED_CLASSES]  # by label, if `n_pairs` is not 0
    int32_t n_pairs
    double unit
    double root_slack
    double trust
    double slack


cdef struct FilterResult:
    double floor  # given
    double peak  # the highest estimate, or negative if no cut is allowed
    int32_t first, last  # the span of the cuts whose estimate reaches the floor
