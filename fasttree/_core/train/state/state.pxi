# What growing a tree works on: the problem, which is fixed; nodes; and each thread's worker.

cdef struct Limits:
    int32_t max_depth
    int32_t min_split  # rows
    int32_t min_leaf  # rows
    double min_weight  # of a leaf
    double min_gain  # in the root's units
    int32_t max_columns  # tried at each node


cdef struct Interactions:
    const uint64_t* groups  # a bit for each column
    int32_t n_groups
    int32_t most_columns  # so many may share a path, whatever their groups; 0 if nothing is limited


cdef struct Problem:
    Criterion criterion
    Limits limits
    Rows rows
    CellKind cell_kind
    int32_t n_classes  # of each output, at most; 1 in regression
    int32_t n_cells  # in a tally
    size_t stats_size
    bint whole_weights
    bint can_quantize  # the weights, if any, are whole and unlimited, so screens can count repeats
    int repeat_bits  # that the heaviest takes then; else 0
    Scale root_scale
    Sum root_stats  # in boosting

    const int8_t* monotonic  # by column, or NULL
    Interactions interactions
    bint is_sharded  # the rows lie elsewhere, and a node has only their histogram
    bint random_cuts
    bint surrogates  # missing values take no part in a search, and surrogates route them
    int32_t max_surrogates
    int32_t pooled_categories, rare_rows

    const ColumnView* sources
    int32_t n_columns
    const HistogramColumn* hist_columns
    int32_t n_hist_columns
    const uint8_t* codes
    int32_t row_bytes
    uint8_t** byte_columns
    const CategoricalColumn* categoricals
    int32_t n_categoricals
    const int32_t* categories
    const Ranks* ranks  # by column, if nodes gather those that they draw; else NULL
    const RowMajorValues* values  # likewise, for random cuts
    const SparseIndexes* stored  # likewise, for a sparse table
    const RowMajorValues* oblique_values  # the table unbinned, if splits may be oblique; else NULL
    const int32_t* oblique_columns  # the columns that those may use
    int32_t n_oblique_columns
    double bin_cost
    int64_t most_gathered  # ranks at a time, unless one column has more
    int32_t small_rows  # the most in a node that is searched by subsets
    HistogramPool* histograms
    HistogramHelpers* helpers  # or NULL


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


cdef struct SearchedRows:
    # The rows that a search divides: the node's, less any that are left to surrogates.
    const void* stats
    int32_t count
    double class_loss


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


cdef struct Node:
    const Problem* problem
    SplitRecord** link  # where this node's split is to be recorded
    int32_t start, count  # its range of the rows
    int32_t depth
    uint64_t seed  # from its path

    Scale scale
    bint rescaled  # the scale is not the parent's
    double* origins  # by output
    ActiveCells classes
    int32_t* class_ends  # by output: where its part of `classes` ends
    double* class_weights
    void* stats
    double weight
    double loss  # in regression, the squared error
    double least_deviance  # a lower bound on the Poisson loss
    double* means  # by output, of the scaled targets
    int32_t* quantized_totals  # by output
    double reach  # the farthest that one is from its mean
    int64_t squares  # of its gradients, in limbs, if its rows lie elsewhere
    double min_weight
    double bounds[2]  # on what it may predict

    SortedIndex* indexes
    int32_t n_indexes
    void* own_entries  # memory of the lists made here, which the whole subtree uses
    int32_t* hist_columns  # the counted columns that can still be cut
    int32_t n_hist_columns
    void* histogram  # a tally for each bin; NULL exactly when nothing is counted
    int32_t* categoricals  # the nominal columns that can still be cut
    int32_t n_categoricals
    uint32_t members  # in a small node, the set of its rows
    uint32_t firsts  # and a set with one bit for each, however often it repeats
    uint64_t* drawn  # a bit for each column that may be tried, or NULL for all
    uint64_t* constant  # and for each that is not worth gathering; NULL if nothing is gathered
    uint64_t* path  # and for each that is split on above; NULL unless interactions are limited

    GainFilter filter
    void* ranked  # for medians, during the search
    SearchedRows scope
    double ceiling  # no gain is higher, if that is known, else infinity
    double step  # gains that differ by less may count as equal
    BestSplit best
    void* best_stats
    SplitTest* best_test  # of the last nominal or oblique split that was the best, or NULL


cdef struct ColumnRange:
    # One thread's part of a node's columns.
    int32_t first, end


cdef struct HistogramJob:
    # Rows to add to some columns of a histogram, or to subtract.
    const int32_t* sources
    int32_t n_sources
    int64_t start, end, sign


cdef struct HistogramHelpers:
    int64_t turn  # odd while a job is open
    int64_t next_row, n_at_work, released
    const Node* node
    HistogramJob job
    int32_t n_helpers
    int64_t values_per_helper
    char* histograms  # by helper, like the next
    uint8_t* has_counted


cdef struct HistogramTarget:
    # A byte of each row, and where it is counted.
    Py_ssize_t byte
    void* bins


cdef struct ThreadScratch:
    BlockPool pool
    SplitRecord* records  # the unused part of a block of them
    int32_t n_records
    uint32_t* spill  # a row each
    uint8_t* codes  # a row each
    HistogramTarget* targets  # a counted column each
    void* shared_bins  # for the bundles being counted
    int32_t* column_indexes  # by column: which of a small node's lists it has
    uint32_t* missing_sets  # by list of a small node: the rows without a value
    uint32_t* row_categories  # a row each
    int32_t* category_slots  # by level; all 0 between uses
    void* gathered  # the ranks or values of the columns being searched
    int32_t* columns  # a column each
    double* gains  # a row each
    void* tallies[4]
    double* class_sums  # three a cell
    int64_t n_splits
    int64_t n_in_leaves  # rows that have reached their leaf since the last check-in
    int64_t work  # values handled since then
    void* callback  # a Python callable that takes n_settled, and raises to stop the fit


cdef enum:
    NO_SPLIT = -1
    NO_COLUMN = -1
    POLL_WORK = 1 << 24  # some tens of milliseconds


cdef inline int count_work(ThreadScratch* thread, int64_t work) except -1 nogil:
    thread.work += work
    if thread.work > POLL_WORK:
        poll_interrupts(thread)
    return 0


cdef int poll_interrupts(ThreadScratch* thread) except -1 with gil:
    PyErr_CheckSignals()
    (<object>thread.callback)(thread.n_in_leaves)
    thread.work = thread.n_in_leaves = 0
    return 0
