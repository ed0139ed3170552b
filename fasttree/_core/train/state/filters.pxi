# The state of a gain filter. A filter estimates the gain of every cut quickly and within a known
# error, so that only the few cuts that might be the best are evaluated exactly. The filters
# themselves are in split/presorted/.
#
# Provides: MAX_QUANTIZED_CLASSES, N_BANDS, QUANTIZED_SUMS, QUANTIZED_CLASSES, QUANTIZED_OUTPUTS,
#     QUANTIZED_COUNTS, FLOAT_SUMS, MEDIAN_BANDS, NO_FILTER, GainFilter, FilterResult
# Uses: nothing

cdef enum:
    MAX_QUANTIZED_CLASSES = 20
    N_BANDS = 16


cdef enum FilterKind:
    # What a filter computes its estimates from.
    QUANTIZED_SUMS  # one quantized target in each entry; also serves Gini with two classes
    QUANTIZED_CLASSES  # the class label in each entry
    QUANTIZED_OUTPUTS  # a quantized target for each of several outputs
    QUANTIZED_COUNTS  # one quantized target in each entry, under the Poisson criterion
    FLOAT_SUMS  # each row's weight and target, in double precision
    MEDIAN_BANDS  # what each row saves if a side's median moves, under absolute error
    NO_FILTER


cdef struct GainFilter:
    # How the gains along a node's sorted indexes are estimated.
    FilterKind kind
    int quantized_shift  # the position of the quantized target in an entry
    bint keeps_quantized  # the node reuses its parent's quantized targets
    double centre, factor  # with one output, they turn a scaled target into a quantized one
    # The mean quantized target for QUANTIZED_SUMS. For QUANTIZED_CLASSES, the share of the node's
    # weight that each present class has.
    float shares[MAX_QUANTIZED_CLASSES]
    float per_excess  # for QUANTIZED_COUNTS: turns an excess into the s of poisson_filter.pxi
    int32_t n_pairs  # the sum of the squared class weights if the pair filter is used, else 0
    double unit  # a gain is about its estimate times this

    # The error of an estimate. To get a lower bound on the gain, subtract `root_slack` from the
    # estimate's square root, square it, multiply by `trust`, and subtract `slack`.
    double root_slack
    double trust
    double slack

    # For MEDIAN_BANDS, by band: the saving of all the node's rows, and what one unit of it gains.
    int32_t band_totals[N_BANDS]
    float band_units[N_BANDS]


cdef struct FilterResult:
    # What a filter finds in one sorted index.
    double floor  # set by the caller: the lowest estimate that is of interest
    double peak  # the highest estimate, or negative if no cut is allowed
    int32_t first, last  # the range of the cuts whose estimate reaches `floor`
