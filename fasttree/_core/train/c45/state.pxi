# What C4.5 and ID3 work on. A row with a missing value goes down every branch, in pieces.
#
# Weights are whole numbers of ticks, so their sums are the same in any order.

cdef enum:
    TICK_BITS = 61  # in the weight of the whole table

cdef double SAME_GAIN = 2e-9  # in bits a row; the logarithms are right to a twentieth of this


cdef struct Piece:
    uint32_t row, label
    int64_t weight


cdef struct Span:
    Piece* pieces
    int32_t count


cdef struct Fork:
    # A node. The weight of each class follows it.
    Fork* first  # child; NULL in a leaf
    Fork* next  # sibling, by rising key
    int32_t key  # of the branch that leads here: 0 or 1 under a threshold, else a level's place
    int32_t column
    int32_t cut  # the place of the last value that goes to the first branch
    Placed placed
    bint saw_missing
    bint searched
    bint settled  # its subtree is grown and pruned
    int64_t weight
    double n_rows  # each piece counts as its share of its row
    double training_errors  # of its subtree as grown, in rows
    double expected_errors  # of its subtree as pruned


cdef inline int64_t* tally_of(const Fork* fork) noexcept nogil:
    return <int64_t*>(fork + 1)


cdef struct Course:
    # What is fixed for the whole tree.
    const Source* sources
    const Ranks* ranks  # by column, like the next two
    const int32_t* n_levels
    uint32_t** rows_by_rank
    int32_t n_columns, n_classes
    int32_t n_varied  # columns that are not constant
    const uint32_t* entries  # by a piece's number in its node
    const int64_t* row_weights  # or NULL
    double row  # the ticks in a row of weight 1
    bint has_missing

    bint plain  # ID3: information gain alone decides
    double min_weight  # of two branches at least
    double many_levels  # a column with so many does not count towards the average gain
    bint prunes, raises
    double confidence, deviations  # the second is the normal quantile of the first


cdef struct Cells:
    # The known weight of a node in one column, by rising rank. A rank and class may repeat.
    int32_t* ranks
    uint32_t* labels
    int64_t* weights
    int32_t count


cdef struct Rating:
    # The best split on one column.
    double gain  # in bits a row; negative if there is no split
    double information  # that the branch of a row gives, or its lack of a value
    double ratio  # of those two
    int32_t ranks[2]  # beside a threshold
    bint is_spent  # the column has one value, here and below


cdef struct Part:
    # The pieces of a node that have one key.
    int32_t key, count
    int64_t weight


cdef struct Desk:
    # One thread's scratch space. Arrays have an item for each row, unless said otherwise.
    Worker worker
    const Course* course
    int64_t n_forks

    # The node being searched. Its classes are renumbered, to leave out those that it lacks.
    int32_t count, n_classes
    int64_t weight
    double min_weight  # of two of its branches at least
    uint32_t* index
    uint32_t* labels
    int64_t* weights
    int64_t* tally  # by class
    int32_t* columns  # those that may still vary come first
    Rating* ratings  # by column

    Cells cells
    double* terms  # two for each cell
    double* sides  # and for each cut
    int64_t* known  # by class, like the next two
    int64_t* passed
    double* latest

    Piece* spare
    Part* parts  # of the node last sorted
    Part* slots  # by key, after one for missing values; all empty between uses


cdef inline int32_t place_of_rank(const Ranks* ranks, int32_t rank) noexcept nogil:
    """Return a known value's place in rising order, given its rank. The reverse works too."""
    return ranks.count - 1 - rank if ranks.rest == REST_LOWEST else rank


cdef inline int32_t missing_rank(const Ranks* ranks) noexcept nogil:
    return ranks.rest_rank if ranks.rest == REST_MISSING else NO_RANK


cdef inline int32_t rank_of_row(const Ranks* ranks, uint32_t row) noexcept nogil:
    return rank_in(ranks, four_bytes(ranks.first + row * ranks.stride))


cdef inline double value_in_place(
    const Course* course, int32_t column, int32_t place
) noexcept nogil:
    cdef int32_t rank = place_of_rank(&course.ranks[column], place)
    return value_at(&course.sources[column], course.rows_by_rank[column][rank]) + 0.0


cdef Fork* new_fork(Desk* desk, int32_t key) except NULL nogil:
    cdef Fork* fork = <Fork*>borrow(
        &desk.worker.pool, sizeof(Fork) + desk.course.n_classes * sizeof(int64_t)
    )
    memset(fork, 0, sizeof(Fork))
    fork.key = key
    desk.n_forks += 1
    return fork


cdef inline int64_t tally_pieces(int64_t* tally, Span span) noexcept nogil:
    """Add some pieces to a tally, and return their weight."""
    cdef int64_t weight = 0
    cdef int32_t i
    for i in range(span.count):
        tally[span.pieces[i].label] += span.pieces[i].weight
        weight += span.pieces[i].weight
    return weight


cdef void weigh_fork(const Course* course, Fork* fork, Span span) noexcept nogil:
    cdef int64_t shares = 0
    cdef int32_t i
    memset(tally_of(fork), 0, course.n_classes * sizeof(int64_t))
    fork.weight = tally_pieces(tally_of(fork), span)
    fork.n_rows = fork.weight / course.row
    if course.row_weights != NULL:
        for i in range(span.count):
            shares += max(
                nearest(2.0**31 * span.pieces[i].weight / course.row_weights[span.pieces[i].row]), 1
            )
        fork.n_rows = shares * 2.0**-31


cdef inline double errors_in(
    const Course* course, const int64_t* tally, int64_t weight
) noexcept nogil:
    """Return the rows that a leaf would get wrong."""
    cdef int64_t heaviest = 0
    cdef int32_t label
    for label in range(course.n_classes):
        heaviest = max(heaviest, tally[label])
    return (weight - heaviest) / course.row
