# What growing a tree works on: the problem, which is fixed; its nodes; and each thread's scratch
# space. The three point at each other, so they are declared together. Each is made of parts that
# belong to one search or one job.
#
# Provides: StatsLayout, Interactions, Limits, HistogramData, SampledData, ObliqueData,
#     InitNodeStats, UseStats, SumGroups, SweepIndex, AddClaimedBlocks, SearchNode, BoundRowRanges,
#     CellKernels, Problem, SparseColumn, NodeSparseHistogram, SearchedRows, Node, MAX_SMALL_ROWS,
#     Subsets, SmallTree, ColumnRange, HistogramJob, PartWork, Helpers, HistogramTarget,
#     ThreadScratch, count_work, poll_interrupts
# Uses: util/memory, data/table, data/sorted_index, data/byte_codes, data/gathering, data/columns,
#     data/rows, criteria/scales, criteria/stats, criteria/criteria, state/splits, state/filters

# The problem -----------------------------------------------------------------------------------

cdef struct StatsLayout:
    # The shape of the stats of any set of rows: a cell for each class of each output.
    CellKind cell_kind
    int32_t n_classes  # the most that an output has; 1 in regression
    int32_t n_cells
    size_t n_bytes


cdef struct WeightInfo:
    bint whole  # every sample weight is a small integer, and counts as repeats of its row
    bint can_quantize  # there are no weights, or they fit beside a quantized target in an entry
    int repeat_bits  # the bits that the largest weight takes in an entry, or 0 if none is there


cdef struct RootInfo:
    Scale scale  # in which the gains of different nodes are compared
    Sum stats  # in boosting, the sums of the rounded derivatives


cdef struct Interactions:
    # Interaction constraints: which columns may be split on along one path.
    const uint64_t* groups  # for each group of columns that may interact, a bit for each column
    int32_t n_groups
    # Any set of up to this many columns may interact too; 0 means no constraint.
    int32_t most_columns


cdef struct Limits:
    int32_t max_depth
    int32_t min_split  # the fewest rows in a node that is split
    int32_t min_leaf  # the fewest rows in a leaf
    int32_t usual_leaf  # about how many rows a leaf will have, if the depth allows
    double min_weight  # the least weight of a leaf
    double min_gain  # the least gain of a split, in the root's scale
    int32_t max_columns  # how many columns each node tries
    int32_t max_surrogates
    int32_t small_rows  # nodes of up to this many rows use the subset search
    const int8_t* monotonic  # -1, 0 or 1 for each column, or NULL if none is constrained
    Interactions interactions


cdef struct HistogramData:
    # The columns that are searched by histogram.
    const HistogramColumn* columns
    int32_t n_columns
    int32_t n_coarse  # the last so many are coarse
    const uint8_t* codes  # their bins, row-major
    int32_t row_bytes
    uint8_t** byte_columns  # the same codes by column, or NULL
    double bin_cost  # the time to search one bin, in entries of a sorted index
    double coarse_cost  # the same for a coarse column; 0 keeps its bins in every node
    int32_t coarse_bins  # the most that a node makes of a column's ranks; 0 if it makes none
    const SparseCodes* sparse  # in place of all the above, in SPARSE_HISTOGRAM mode
    HistogramPool* pool


cdef struct CategoricalData:
    const CategoricalColumn* columns
    int32_t n_columns
    const int32_t* categories  # each row's code in each of those columns, row-major
    int32_t pooled_categories  # a column with more categories pools those that are rare in a node
    int32_t rare_rows  # a category with fewer rows in a node is rare there


cdef struct SampledData:
    # What nodes gather their drawn columns from. The mode says which of the first three is set.
    const Ranks* ranks  # by column
    const RowMajorValues* values
    const SparseIndexes* stored
    int64_t most_gathered  # ranks at a time, unless one column has more


cdef struct ObliqueData:
    bint enabled
    const RowMajorValues* values  # the table before any binning
    const int32_t* columns  # those that a weighted sum may use
    int32_t n_columns


# The kernels that depend on the type of a cell, with `void*` for `Cell*`. See grow/kernels.pxi.
ctypedef bint (*InitNodeStats)(Node*, void*, const Node*, int) noexcept nogil
ctypedef void (*UseStats)(Node*, void*) noexcept nogil
ctypedef void (*SumGroups)(const Node*, void*, const int32_t*) noexcept nogil
ctypedef void (*SweepIndex)(
    ThreadScratch*, const Node*, const SortedIndex*, void*, FilterResult*
) noexcept nogil
ctypedef int (*AddClaimedBlocks)(
    ThreadScratch*, const Node*, void*, const HistogramJob*, int64_t*
) except -1 nogil
ctypedef int (*SearchNode)(ThreadScratch*, Node*, void*, SmallTree*) except -1 nogil
ctypedef int (*BoundRowRanges)(
    ThreadScratch*, const Node*, void*, int32_t, int32_t, void*
) except -1 nogil


cdef struct CellKernels:
    InitNodeStats init_node_stats
    UseStats read_stats, sum_rows
    SumGroups sum_groups
    SweepIndex sweep_index
    AddClaimedBlocks add_claimed_blocks
    SearchNode search_node
    BoundRowRanges bound_row_ranges


cdef struct Problem:
    Criterion criterion
    Limits limits
    Rows rows
    StatsLayout layout
    CellKernels kernels
    WeightInfo weights
    RootInfo root
    ForcedSplit* forced  # the root's, or NULL
    Helpers* helpers  # NULL except in boosting

    SearchMode mode
    bint random_cuts  # a node tries one random threshold of each column
    bint surrogates  # missing values take no part in a search, and surrogates route them

    const ColumnView* sources  # the caller's table, by column
    int32_t n_columns
    HistogramData histogram
    CategoricalData categorical
    SampledData sampled
    ObliqueData oblique


# A node ----------------------------------------------------------------------------------------

cdef struct ClassStats:
    # In classification.
    int32_t* ends  # for each output, where its labels end in the node's `classes`
    double* weights  # by label


cdef struct TargetStats:
    # In regression. All are in the node's scale.
    double* origins  # for each output, the origin of its scale
    double* means  # by output
    double reach  # the largest distance of a target from its mean
    double least_deviance  # a lower bound on the Poisson loss
    int64_t squares  # in boosting, the sum of the squared gradients, in limbs; 0 until needed


cdef struct NodeLimits:
    # The last three are sets of columns, with a bit for each.
    double min_weight  # the least weight of a child, in the node's scale
    double bounds[2]  # the lowest and highest prediction that monotonic splits above allow
    uint64_t* drawn  # the columns that the node tries, or NULL for all
    uint64_t* constant  # those not worth gathering, as they cannot be cut; only if nodes gather
    uint64_t* path  # those that are split on above; NULL without interaction constraints


cdef struct NodeIndexes:
    # For the presorted search.
    SortedIndex* indexes
    int32_t n_indexes
    void* own_entries  # memory of the indexes made for this node, which its subtree then uses
    int32_t* quantized_totals  # for each output, the weighted sum of the quantized targets


cdef struct NodeHistogram:
    int32_t* columns  # which of the problem's histogram columns can still be cut
    int32_t n_columns
    void* bins  # stats for each bin of all the problem's columns; NULL if the node has none
    double* peaks  # by histogram column of the problem, from `peak_of_bins`; only in boosting
    # What sorting the rows of open bins has cost the node and its ancestors beyond a presorted
    # search, in entries for each value.
    double extra_cost
    bint has_loose_bounds  # its search was given up, and its coarse columns are to be sorted


cdef struct SparseColumn:
    # One column of a node's histogram of a sparse table. See split/histogram/sparse.pxi.
    int32_t column, n_bins
    Sum* bins  # those that have rows, and that of zero, which is valid only just after measuring
    uint8_t* codes  # of those bins
    # When the column was last measured: the node's Newton step; the hessians of the stored rows;
    # and the largest d / sqrt(h) of `may_win`, which is infinity if the bins have changed since.
    double step, weight, deviation


cdef struct NodeSparseHistogram:
    SparseColumn* columns  # owns the memory of their bins too
    int32_t n_columns


cdef struct NodeCategoricals:
    int32_t* columns  # which of the problem's categorical columns can still be cut
    int32_t n_columns


cdef struct NodeSubsets:
    # For the subset search, which gives a row one bit for each time that it repeats.
    bint in_small_tree  # the node's cuts are those of a `SmallTree`, and it has no indexes
    uint32_t members  # all the bits of the node's rows
    uint32_t firsts  # the first bit of each row, so that counting bits here counts rows


cdef struct SearchedRows:
    # The rows that a search divides: the node's, less any that are left to surrogates.
    const void* stats
    int32_t count
    double class_loss


cdef struct SearchState:
    SearchedRows scope
    double ceiling  # no gain is higher than this, which is infinity until it is known
    double step  # gains are rounded to multiples of this before they are compared
    void* ranked  # for absolute error, the rows in the order of their targets


cdef struct Node:
    const Problem* problem
    SplitRecord** link  # where this node's split is to be recorded
    int32_t start, count  # its range of the problem's rows
    int32_t depth
    ForcedSplit* forced  # or NULL
    uint64_t seed  # derived from its path, so that the order of growth changes nothing

    Scale scale
    bint rescaled  # the scale is not the parent's, so their histograms cannot be subtracted
    ActiveCells classes
    void* stats
    double weight
    double loss  # weight times impurity; in regression, the squared error under any criterion
    ClassStats by_class
    TargetStats targets
    NodeLimits limits

    NodeIndexes presorted
    GainFilter filter
    NodeHistogram histogram
    NodeSparseHistogram sparse
    NodeCategoricals categorical
    NodeSubsets subsets

    SearchState search
    BestSplit best


cdef enum:
    MAX_SMALL_ROWS = 31  # so that a set of rows fits in 32 bits


cdef struct Subsets:
    # The cuts of a small node, in the order of their sorted indexes. Each array may be read at
    # index -1.
    uint32_t* sets  # the rows that a cut has passed
    uint32_t* tags  # the column times four, plus flags
    int32_t count
    uint32_t members  # the node's rows


cdef struct SmallTree:
    # What the nodes under one small node share.
    const Node* top  # that small node, whose sorted indexes are not partitioned
    uint32_t table_rows[MAX_SMALL_ROWS]  # the table row of each of the top node's rows
    uint32_t bits[MAX_SMALL_ROWS]  # the bits that stand for each of the top node's rows
    Subsets subsets  # the cuts of the node being searched
    float* estimates  # the estimated gain of each cut
    Subsets shortlist  # the cuts that may be the best, which are evaluated exactly


# A thread --------------------------------------------------------------------------------------

cdef struct ColumnRange:
    # One thread's part of a node's columns.
    int32_t first, end


cdef struct HistogramJob:
    # Rows to add to some columns of a histogram, or to subtract.
    const int32_t* sources
    int32_t n_sources
    int64_t start, end, sign


ctypedef int (*PartWork)(ThreadScratch*, void*, int, int) except -1 nogil  # job, part, n_parts


cdef struct Helpers:
    # What the threads share that help to grow one tree of a booster. See state/helpers.pxi.
    int64_t job_counter  # odd while a job is open
    int64_t next_part  # the first part of the open job that no thread has claimed
    int64_t n_at_work  # the helpers that may be reading the job
    int64_t released, failed  # not 0 once the tree is finished, and once a helper has raised
    PartWork work
    void* job
    int32_t n_parts
    int32_t n_helpers
    int64_t values_per_part  # a smaller part is not worth handing over
    char* histograms  # a histogram for each helper
    uint8_t* has_rows  # by histogram: it holds rows of the current job


cdef struct HistogramTarget:
    # One byte of each row's codes, and the bins that rows are added to by that byte.
    Py_ssize_t byte
    void* bins
    int64_t first_bin  # between two targets whose bins are in one array, the difference holds
    bint has_squares  # each bin is followed by a cell for the squares of its targets


cdef union RowScratch:
    # Eight bytes a row, for three jobs that never overlap.
    double* gains  # of each cut of one column
    uint32_t* keys  # two items a row, for a counting sort
    int64_t* votes  # of each row, in the search for surrogates


cdef struct ThreadScratch:
    BlockPool pool
    SplitRecord* records  # the unused part of a block of records
    int32_t n_records

    # An item for each row.
    uint32_t* spill  # the right side of a partition, or any other short-lived row numbers
    uint8_t* codes  # a node's bins in one column
    uint32_t* row_categories  # a node's categories in one column
    RowScratch by_row
    void* gathered  # the ranks or values of the columns being searched

    # An item for each column.
    int32_t* columns  # those that a node is about to try
    HistogramTarget* targets
    int32_t* column_indexes  # which of a small node's sorted indexes belongs to the column
    uint32_t* missing_sets  # for each of those indexes, the set of rows without a value

    # An item for each cell, unless said otherwise.
    void* passed_stats  # of the rows on one side of the cut being tried
    void* missing_stats  # of the rows that lack a value, or that a sorted index omits
    void* known_stats  # of the other rows
    void* pooled_stats  # of the rows of rare categories
    void* leaf_stats  # of a finished leaf
    int32_t* filter_counts  # what the quantized filter has passed of each class or output
    uint32_t* class_sets  # the rows of each class in a small node
    double* sweep_sums  # three items a cell, for the float filter
    double* edge_classes  # N_EDGES items a cell, for the bounds on gains
    double* component  # two items a cell, for the principal component of categories

    void* shared_bins  # stats for each code of the bundles being added to a histogram
    void* sparse_bins  # a cell for each bin of a sparse table; all 0 between uses
    int32_t* stored_counts  # by column, the rows in those bins; all 0 between uses
    int32_t* category_slots  # an item for each category; all 0 between uses

    int64_t n_splits
    int64_t n_in_leaves  # rows that have reached their leaf since the last poll
    int64_t work  # values handled since the last poll
    void* callback  # a Python callable that takes `n_in_leaves` and may raise, or NULL


cdef enum:
    POLL_WORK = 1 << 24  # values, which take some tens of milliseconds


cdef inline int count_work(ThreadScratch* thread, int64_t work) except -1 nogil:
    """Note that about `work` values were handled, and poll for interrupts now and then."""
    thread.work += work
    if thread.work > POLL_WORK:
        poll_interrupts(thread)
    return 0


cdef int poll_interrupts(ThreadScratch* thread) except -1 with gil:
    PyErr_CheckSignals()
    if thread.callback != NULL:
        (<object>thread.callback)(thread.n_in_leaves)
    thread.work = thread.n_in_leaves = 0
    return 0
