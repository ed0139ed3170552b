# A split: as a candidate during a search, and as a record in the growing tree.
#
# Provides: NO_SPLIT, NO_COLUMN, PRESORTED, HISTOGRAM, CATEGORICAL, GATHERED, MARKED, OBLIQUE,
#     MISSING_UNSEEN, MISSING_LEFT, MISSING_RIGHT, Threshold, SplitCandidate, BestSplit,
#     ObliqueTerm, SplitTest, categories_of, terms_of, SplitRecord
# Uses: nothing

cdef enum:
    NO_SPLIT = -1
    NO_COLUMN = -1


cdef enum SplitKind:
    PRESORTED
    HISTOGRAM
    CATEGORICAL
    GATHERED
    MARKED  # its rows have their sides, and it has its neighbours or its threshold
    OBLIQUE  # its rows have their sides, and the node's best test has the rest


cdef enum Missing:
    MISSING_UNSEEN
    MISSING_LEFT
    MISSING_RIGHT


cdef struct Threshold:
    double threshold, margin


cdef struct SplitCandidate:
    # A place to cut one column of a node.
    int32_t column
    SplitKind kind
    int32_t source  # which of the node's lists, or of the problem's counted or nominal columns
    int32_t position  # the entry after the cut, or the bin or rank before it
    int32_t neighbours[2]  # as in a record, like the next
    Threshold placed
    int32_t n_below  # rows with a known value on the left
    int32_t n_missing
    bint missing_left
    bint stats_on_right  # the side that the accompanying tally sums
    double values[2]  # what the sides predict, if the problem has monotonic columns


cdef struct BestSplit:
    # The best split found so far.
    SplitCandidate cut
    double gain
    int64_t rounded_gain  # the gain in whole steps, or NO_SPLIT
    double floor  # no lesser gain can equal that merit
    void* stats  # of the side that `cut.stats_on_right` names
    SplitTest* test  # of the last categorical or oblique split that was the best, or NULL


cdef struct ObliqueTerm:
    double weight
    int32_t column
    int32_t share  # of the split's importance, in 255ths


cdef struct SplitTest:
    # A split that its neighbours do not describe, or a surrogate. Its levels or terms follow it.
    SplitTest* next  # surrogate
    Threshold placed  # the threshold is NaN for a nominal column
    double agreement
    int32_t column
    int32_t n_categories[2]  # that go to each side
    int32_t n_terms  # of the sum that it asks about, if that is not one column
    int32_t flags


cdef inline int32_t* categories_of(const SplitTest* test) noexcept nogil:
    return <int32_t*>(test + 1)


cdef inline ObliqueTerm* terms_of(const SplitTest* test) noexcept nogil:
    return <ObliqueTerm*>(test + 1)


cdef struct SplitRecord:
    # A split of the finished tree. A child that is NULL is a leaf.
    SplitRecord* children[2]
    SplitTest* test  # or NULL
    double gain  # in the root's units
    int32_t column
    int32_t n_left
    int32_t neighbours[2]  # table rows with the values next below and above the cut
    Threshold placed  # if the first neighbour is NO_ROW
    Missing missing
