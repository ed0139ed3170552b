# What growing a C4.5 or ID3 tree works on: the problem, its nodes, and each thread's scratch space.
#
# A row whose value is missing at a split goes down every branch, each time with a part of its
# weight. So a node holds row fractions, not rows. Weights are 64-bit integers in which a whole row
# of weight 1 is `unit_weight`, so their sums are the same in any order.
#
# Columns are read as ranks (see data/gathering.pxi). Ranks may descend, so this folder also uses a
# value's position, which is its index among the column's distinct values in ascending order.
#
# Provides: WEIGHT_BITS, SAME_GAIN, RowFraction, FractionSpan, C45Node, class_weights_of,
#     C45Problem, Cells, IndexSpan, BY_SORTING, BY_PARTITION, FROM_PARTS, C45Indexes, ColumnGain,
#     Branch, C45Scratch, position_of_rank, missing_rank, rank_of_row, value_at_position,
#     new_c45_node, sum_fractions, set_node_weights, errors_in
# Uses: util/numbers, util/memory, data/table, data/sorted_index, data/gathering, state/splits,
#     state/state

cdef enum:
    WEIGHT_BITS = 61  # the integer weight of the whole table is just under 2**WEIGHT_BITS

# Gains that differ by less than this, in bits per row, are ties. The error of `fast_log2` is a
# twentieth of it.
cdef double SAME_GAIN = 2e-9


cdef struct RowFraction:
    # A row of the table, with as much of its weight as has reached a node.
    uint32_t row, label
    int64_t weight


cdef struct FractionSpan:
    RowFraction* fractions
    int32_t count


cdef struct C45Node:
    # The weight of each class follows the node in memory; see `class_weights_of`.
    C45Node* first_child  # NULL in a leaf
    C45Node* next_sibling  # siblings are in ascending order of their keys
    int32_t key  # the branch that leads here: 0 or 1 under a threshold, or a category's position
    int32_t column
    int32_t cut  # the position of the highest value that goes to the first branch
    Threshold placed
    bint saw_missing  # some of the node's rows lack a value in `column`
    bint searched
    bint is_finished  # its subtree is grown and pruned
    int64_t weight
    double n_rows  # a fraction counts as the share of its row's weight that it has
    double training_errors  # the rows that its subtree gets wrong before pruning
    double expected_errors  # the pessimistic estimate of its subtree's errors after pruning
    int64_t excess_raising  # the moves of raising in its subtree, less the allowance for its values


cdef inline int64_t* class_weights_of(const C45Node* node) noexcept nogil:
    return <int64_t*>(node + 1)


cdef struct C45Problem:
    # What is fixed for the whole tree.
    const ColumnView* sources
    const Ranks* ranks  # by column
    const int32_t* n_categories  # by column; 0 if it is ordered
    uint32_t** rows_by_rank  # by column and rank: a table row that has that value
    int32_t n_columns, n_classes
    int32_t n_varying  # columns that are not constant
    int32_t n_ordered  # those of them that are ordered
    const uint32_t* entries  # i << 1 at index i: the routing that `sort_known_ranks` needs
    const int64_t* row_weights  # the integer weight of each table row; NULL without sample weights
    double unit_weight  # the integer weight of a row that counts as one
    int unit_bits  # its logarithm, which is whole
    bint has_missing
    # At index x, x log2 x and its increase to x + 1. They are NULL with sample weights.
    const double* xlogx
    const double* xlogx_steps

    bint is_id3  # choose splits by information gain alone
    double min_weight  # a split needs at least two branches of this weight
    double many_categories  # a column with this many categories is left out of the average gain
    bint prunes, raises  # whether to prune, and whether pruning may raise subtrees
    double confidence, z_score  # the confidence factor of pruning, and its normal quantile
    int64_t raising_per_value, max_excess_raising  # see `MultiwayParams.raising_limits`


cdef struct Cells:
    # A node's weight by rank and class in one column, in ascending order of rank. Missing values
    # are left out. A pair of a rank and a class may have several cells.
    int32_t* ranks
    uint32_t* labels
    int64_t* weights
    int32_t count


cdef struct IndexSpan:
    # A node's sorted index of one column (see data/sorted_index.pxi), with no quantized targets.
    uint32_t* entries
    int32_t length
    int32_t n_left  # the entries of the first branch, once the index is partitioned


cdef enum Inheritance:
    # How a node's children get their sorted indexes.
    BY_SORTING
    BY_PARTITION
    FROM_PARTS  # the partition is done, so each child only takes its part


cdef struct C45Indexes:
    IndexSpan* by_column  # valid for the node's active columns that are ordered
    Inheritance inheritance


cdef struct ColumnGain:
    # The best split on one column.
    double gain  # information gain in bits per row; negative if there is no split
    double split_info  # the entropy of the branches' weights, with missing values as one more
    int32_t ranks[2]  # of the values just below and just above a threshold
    bint is_constant  # the column has at most one value in this node, and so in its subtree


cdef struct Branch:
    # The row fractions of a node that go down one branch.
    int32_t key, count
    int64_t weight


cdef struct C45Scratch:
    # One thread's scratch space. Arrays have an item for each row, unless said otherwise.
    ThreadScratch thread
    const C45Problem* problem
    int64_t n_nodes

    # The node being searched, which `load_node` copies here. Its classes are renumbered to leave
    # out the absent ones. Several threads may score its columns, so functions take the scratch that
    # holds the node as `node_data`, and the calling thread's own as `scratch`.
    int32_t count, n_classes
    int64_t weight
    double min_weight  # a split needs at least two branches of this weight
    uint32_t* row_ids
    uint32_t* labels
    int64_t* weights
    int64_t* stats  # the weight of each class
    int32_t* columns  # the active columns, which are not known to be constant, come first
    ColumnGain* scores  # by column

    # Its sorted indexes and its parent's, which are NULL unless all its rows weigh one.
    C45Indexes* indexes
    C45Indexes* parent_indexes
    bint is_right_child
    uint32_t* routes  # the table of the `Routing` from the parent
    int32_t n_routes

    # The column being scored. A term is a weight, until it is replaced by its x log x.
    Cells cells
    double* terms  # of the node and of the classes in each branch; two for each cell
    double* branch_terms  # of the branches; two for each cut
    int64_t* known_stats  # by class: the weight of the rows that have a value
    int64_t* passed_stats  # by class: the weight that a scan has passed
    double* class_terms  # by class: the sum of its two terms at the current cut

    # For partitions.
    RowFraction* spare
    Branch* branches  # of the node that was last sorted by branch, missing values first
    Branch* slots  # by key + 1, with slot 0 for missing values; all empty between uses


cdef inline int32_t position_of_rank(const Ranks* ranks, int32_t rank) noexcept nogil:
    """Convert the rank of a known value to its position, or a position to its rank."""
    return ranks.count - 1 - rank if ranks.omitted == OMITS_LOWEST else rank


cdef inline int32_t missing_rank(const Ranks* ranks) noexcept nogil:
    """Return the rank of a column's missing values, or NO_RANK if it has none."""
    return ranks.omitted_rank if ranks.omitted == OMITS_MISSING else NO_RANK


cdef inline int32_t rank_of_row(const Ranks* ranks, uint32_t row) noexcept nogil:
    return rank_in(ranks, four_bytes(ranks.first + row * ranks.stride))


cdef inline double value_at_position(
    const C45Problem* problem, int32_t column, int32_t position
) noexcept nogil:
    cdef int32_t rank = position_of_rank(&problem.ranks[column], position)
    return value_at(&problem.sources[column], problem.rows_by_rank[column][rank]) + 0.0


cdef C45Node* new_c45_node(C45Scratch* scratch, int32_t key) except NULL nogil:
    cdef C45Node* node = <C45Node*>allocate(
        &scratch.thread.pool, sizeof(C45Node) + scratch.problem.n_classes * sizeof(int64_t)
    )
    memset(node, 0, sizeof(C45Node))
    node.key = key
    scratch.n_nodes += 1
    return node


cdef inline int64_t sum_fractions(int64_t* stats, FractionSpan span) noexcept nogil:
    """Add row fractions to the weights of their classes, and return their total weight."""
    cdef int64_t weight = 0
    cdef int32_t i
    for i in range(span.count):
        stats[span.fractions[i].label] += span.fractions[i].weight
        weight += span.fractions[i].weight
    return weight


cdef void set_node_weights(
    const C45Problem* problem, C45Node* node, FractionSpan span
) noexcept nogil:
    """Set a node's class weights, `weight` and `n_rows` from its row fractions."""
    cdef int64_t shares = 0, row_weight
    cdef int32_t i
    memset(class_weights_of(node), 0, problem.n_classes * sizeof(int64_t))
    node.weight = sum_fractions(class_weights_of(node), span)
    node.n_rows = node.weight / problem.unit_weight
    if problem.row_weights != NULL:
        for i in range(span.count):
            row_weight = problem.row_weights[span.fractions[i].row]
            shares += max(round_to_int(2.0**31 * span.fractions[i].weight / row_weight), 1)
        node.n_rows = shares * 2.0**-31


cdef inline double errors_in(
    const C45Problem* problem, const int64_t* stats, int64_t weight
) noexcept nogil:
    """Return the weight, in rows, that a leaf with these class weights gets wrong."""
    cdef int64_t heaviest = 0
    cdef int32_t label
    for label in range(problem.n_classes):
        heaviest = max(heaviest, stats[label])
    return (weight - heaviest) / problem.unit_weight
