# What C4.5 and ID3 work on. A row with a missing value goes down every branch, in pieces.
#
# Weights are whole numbers of ticks, so their sums are the same in any order.
#
# Provides: WEIGHT_BITS, SAME_GAIN, RowFraction, FractionSpan, C45Node, class_weights_of,
#     C45Problem, Cells, ColumnGain, Branch, C45Scratch, position_of_rank, missing_rank,
#     rank_of_row, value_at_position, new_c45_node, sum_fractions, set_node_weights, errors_in
# Uses: util/numbers, util/memory, data/table, data/sorted_index, data/gathering, state/splits,
#     state/state

cdef enum:
    WEIGHT_BITS = 61  # in the weight of the whole table

cdef double SAME_GAIN = 2e-9  # in bits a row; the logarithms are right to a twentieth of this


cdef struct RowFraction:
    uint32_t row, label
    int64_t weight


cdef struct FractionSpan:
    RowFraction* fractions
    int32_t count


cdef struct C45Node:
    # A node. The weight of each class follows it.
    C45Node* first_child  # child; NULL in a leaf
    C45Node* next_sibling  # sibling, by rising key
    int32_t key  # of the branch that leads here: 0 or 1 under a threshold, else a level's place
    int32_t column
    int32_t cut  # the place of the last value that goes to the first branch
    Threshold placed
    bint saw_missing
    bint searched
    bint is_finished  # its subtree is grown and pruned
    int64_t weight
    double n_rows  # each piece counts as its share of its row
    double training_errors  # of its subtree as grown, in rows
    double expected_errors  # of its subtree as pruned


cdef inline int64_t* class_weights_of(const C45Node* node) noexcept nogil:
    return <int64_t*>(node + 1)


cdef struct C45Problem:
    # What is fixed for the whole tree.
    const ColumnView* sources
    const Ranks* ranks  # by column, like the next two
    const int32_t* n_categories
    uint32_t** rows_by_rank
    int32_t n_columns, n_classes
    int32_t n_varying  # columns that are not constant
    const uint32_t* entries  # by a piece's number in its node
    const int64_t* row_weights  # or NULL
    double unit_weight  # the ticks in a row of weight 1
    bint has_missing

    bint is_id3  # ID3: information gain alone decides
    double min_weight  # of two branches at least
    double many_categories  # a column with so many does not count towards the average gain
    bint prunes, raises
    double confidence, z_score  # the second is the normal quantile of the first


cdef struct Cells:
    # The known weight of a node in one column, by rising rank. A rank and class may repeat.
    int32_t* ranks
    uint32_t* labels
    int64_t* weights
    int32_t count


cdef struct ColumnGain:
    # The best split on one column.
    double gain  # in bits a row; negative if there is no split
    double split_info  # that the branch of a row gives, or its lack of a value
    double ratio  # of those two
    int32_t ranks[2]  # beside a threshold
    bint is_constant  # the column has one value, here and below


cdef struct Branch:
    # The pieces of a node that have one key.
    int32_t key, count
    int64_t weight


cdef struct C45Scratch:
    # One thread's scratch space. Arrays have an item for each row, unless said otherwise.
    ThreadScratch thread
    const C45Problem* problem
    int64_t n_nodes

    # The node being searched. Its classes are renumbered, to leave out those that it lacks.
    int32_t count, n_classes
    int64_t weight
    double min_weight  # of two of its branches at least
    uint32_t* row_ids
    uint32_t* labels
    int64_t* weights
    int64_t* stats  # by class
    int32_t* columns  # those that may still vary come first
    ColumnGain* scores  # by column

    Cells cells
    double* terms  # two for each cell
    double* branch_terms  # and for each cut
    int64_t* known_stats  # by class, like the next two
    int64_t* passed_stats
    double* class_terms

    RowFraction* spare
    Branch* branches  # of the node last sorted
    Branch* slots  # by key, after one for missing values; all empty between uses


cdef inline int32_t position_of_rank(const Ranks* ranks, int32_t rank) noexcept nogil:
    """Return a known value's place in rising order, given its rank. The reverse works too."""
    return ranks.count - 1 - rank if ranks.omitted == OMITS_LOWEST else rank


cdef inline int32_t missing_rank(const Ranks* ranks) noexcept nogil:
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
    """Add some pieces to a tally, and return their weight."""
    cdef int64_t weight = 0
    cdef int32_t i
    for i in range(span.count):
        stats[span.fractions[i].label] += span.fractions[i].weight
        weight += span.fractions[i].weight
    return weight


cdef void set_node_weights(const C45Problem* problem, C45Node* node, FractionSpan span) noexcept nogil:
    cdef int64_t shares = 0
    cdef int32_t i
    memset(class_weights_of(node), 0, problem.n_classes * sizeof(int64_t))
    node.weight = sum_fractions(class_weights_of(node), span)
    node.n_rows = node.weight / problem.unit_weight
    if problem.row_weights != NULL:
        for i in range(span.count):
            shares += max(
                round_to_int(2.0**31 * span.fractions[i].weight / problem.row_weights[span.fractions[i].row]),
                1,
            )
        node.n_rows = shares * 2.0**-31


cdef inline double errors_in(
    const C45Problem* problem, const int64_t* stats, int64_t weight
) noexcept nogil:
    """Return the rows that a leaf would get wrong."""
    cdef int64_t heaviest = 0
    cdef int32_t label
    for label in range(problem.n_classes):
        heaviest = max(heaviest, stats[label])
    return (weight - heaviest) / problem.unit_weight
