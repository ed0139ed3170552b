# Drawing one more column for a node whose drawn columns are all constant, as scikit-learn does.
#
# A node with a drawn column that varies gets no other, even if the limits allow no cut of it.
# The searches drop such columns, so this reads the table to learn which columns vary.

cdef enum:
    MANY_COLUMNS = 1 << 13


cdef inline int32_t list_columns(
    const Node* node, const uint64_t* skipped, const uint64_t* among, int32_t* columns
) noexcept nogil:
    """List the columns of a set, or of all if it is NULL, apart from the skipped ones."""
    cdef int32_t count = 0, i
    cdef uint64_t word
    for i in range(n_column_words(node.problem)):
        word = ~skipped[i] if among == NULL else ~skipped[i] & among[i]
        while word:
            columns[count] = 64 * i + bit_length(word & -word) - 1
            count += 1
            word &= word - 1
    return count


cdef inline void order_by_priority(
    const Node* node, int32_t* columns, int32_t count
) noexcept nogil:
    cdef int32_t start = 0
    cdef uint32_t* keys = <uint32_t*>columns
    while start < count:
        store(keys + start, column_priorities(node, load(keys + start, ALL_LANES)), ALL_LANES)
        start += LANES
    sort_keys(keys, count, keys)
    while start:
        start -= LANES
        store(keys + start, columns_of(node, load(keys + start, ALL_LANES)), ALL_LANES)


cdef inline bint ranks_vary(const Node* node, int32_t column) noexcept nogil:
    cdef Ranks ranks = node.problem.ranks[column]
    cdef const uint32_t* index = node.problem.rows.index + node.start
    cdef uint32_t first = four_bytes(ranks.first + index[0] * ranks.stride)
    cdef int32_t i
    for i in range(1, node.count):
        if rank_in(&ranks, first ^ four_bytes(ranks.first + index[i] * ranks.stride)):
            return True
    return False


cdef inline double cached_value(
    const Problem* problem, int32_t column, Py_ssize_t row
) noexcept nogil:
    """Read the copy that random cuts gather from, if there is one, since that is in cache."""
    cdef const Values* copy = problem.values
    if copy == NULL:
        return value_at(&problem.sources[column], row)
    if copy.single:
        return (<const float*>copy.data)[row * copy.n_columns + column]
    return (<const double*>copy.data)[row * copy.n_columns + column]


cdef inline bint values_vary(const Node* node, int32_t column) noexcept nogil:
    """A missing value counts as one more, unless it is left to surrogates."""
    cdef const uint32_t* index = node.problem.rows.index + node.start
    cdef double first = NAN, value
    cdef bint has_missing = False
    cdef int32_t i
    for i in range(node.count):
        value = cached_value(node.problem, column, index[i])
        if value != value:
            has_missing = not node.problem.surrogates
        elif first != first:
            first = value
        elif value != first:
            return True
    return has_missing and first == first


cdef inline bint bins_vary(const Node* node, const Cell* _kind, int32_t column) noexcept nogil:
    """Take the histogram of all columns, which shards report in place of their rows."""
    cdef const Cell* bins = <const Cell*>words_of(node, column)
    while rows_in(bins, node.classes) == 0:
        bins += node.problem.n_cells
    return per_output(node, rows_in(bins, node.classes)) < node.count


cdef inline bint varies(
    Worker* worker, const Node* node, const Cell* kind, uint64_t* skipped, int32_t column
) except -1 nogil:
    """Test an ordered column, and skip it from now on if it is constant."""
    cdef bint is_varied
    if has_column(skipped, column):
        return False
    if node.problem.is_sharded:
        is_varied = bins_vary(node, kind, column)
    elif node.problem.ranks != NULL:
        is_varied = ranks_vary(node, column)
    else:
        is_varied = values_vary(node, column)
    if not is_varied:
        flip_column(skipped, column)
        spend(worker, 8 * <int64_t>node.count)
    return is_varied


cdef bint categories_vary(Worker* worker, Node* node, Cell* kind, int32_t source) except -1 nogil:
    """Say whether a nominal column has two groups, besides any that is left to surrogates."""
    cdef uint32_t missing = node.problem.nominal[source].n_levels, first = missing
    cdef const uint32_t* levels = worker.row_levels
    cdef Grouping grouping
    cdef int32_t i
    if node.problem.is_sharded:
        make_grouping(worker, node, kind, source, &grouping)
        give_back(&worker.pool, grouping.groups)
        return grouping.count > 1
    gather_pooled_levels(worker, node, source, worker.row_levels)
    for i in range(node.count):
        if i == 0 or (node.problem.surrogates and first == missing):
            first = levels[i]
        elif levels[i] != first and not (node.problem.surrogates and levels[i] == missing):
            return True
    return False


cdef int32_t first_varied_of_many(
    Worker* worker, const Node* node, const Cell* kind, uint64_t* skipped
) except -2 nogil:
    """Go down the priorities, which meets a column sooner than a sort of so many would.

    Give up, with NO_COLUMN, once the sort would have been quicker.
    """
    cdef int32_t n_columns = node.problem.n_columns, priority = 0xFFFFFF, lane
    cdef int32_t last = max(0, priority - 2 * LANES * n_columns)
    cdef int32_t columns[MAX_WIDE_LANES * 4]
    cdef Ints found
    cdef Mask exist
    while priority >= last:
        found = columns_of(node, spread(priority) - lane_numbers())
        exist = negative(found - spread(n_columns))
        if exist:
            store(<uint32_t*>columns, pack(found, exist), ALL_LANES)
            for lane in range(count_lanes(exist)):
                if varies(worker, node, kind, skipped, columns[lane]):
                    return columns[lane]
        priority -= LANES
    return NO_COLUMN


cdef int32_t first_varied(
    Worker* worker, Node* node, Cell* kind, uint64_t* skipped
) except -2 nogil:
    """Return the column of highest priority that varies in the node, or NO_COLUMN."""
    cdef int32_t chosen = NO_COLUMN, count = 0, column, i
    if node.problem.n_columns >= MANY_COLUMNS:
        chosen = first_varied_of_many(worker, node, kind, skipped)
    if chosen == NO_COLUMN:
        count = list_columns(node, skipped, NULL, worker.columns)
        order_by_priority(node, worker.columns, count)
    while count and chosen == NO_COLUMN:
        count -= 1
        if varies(worker, node, kind, skipped, worker.columns[count]):
            chosen = worker.columns[count]
    for i in range(node.n_nominal):
        column = node.problem.nominal[node.nominal[i]].column
        if chosen == NO_COLUMN or outranks(node, column, chosen):
            if categories_vary(worker, node, kind, node.nominal[i]):
                chosen = column
    return chosen


cdef bint any_drawn_varies(
    Worker* worker, Node* node, Cell* kind, uint64_t* skipped
) except -1 nogil:
    cdef int32_t i
    for i in range(list_columns(node, skipped, node.drawn, worker.columns)):
        if varies(worker, node, kind, skipped, worker.columns[i]):
            return True
    for i in range(node.n_nominal):
        if is_drawn(node, node.problem.nominal[node.nominal[i]].column):
            if categories_vary(worker, node, kind, node.nominal[i]):
                return True
    return False


cdef void mark_skipped(const Node* node, uint64_t* skipped) noexcept nogil:
    """Mark the columns that are nominal or barred from the node's path, and any bits past them."""
    cdef const Problem* problem = node.problem
    cdef int32_t n_words = n_column_words(problem), column, i
    memset(skipped, 255, n_words * sizeof(uint64_t))
    if node.path != NULL:
        find_allowed(node, skipped)
    for i in range(n_words):
        skipped[i] = ~skipped[i]
    skipped[n_words - 1] |= ~<uint64_t>0 << (problem.n_columns & 63)
    for i in range(problem.n_nominal):
        column = problem.nominal[i].column
        if not has_column(skipped, column):
            flip_column(skipped, column)


cdef int32_t choose_extra_column(Worker* worker, Node* node, Cell* kind) except -2 nogil:
    """Return NO_COLUMN if a drawn column varies, or if no column does."""
    cdef uint64_t* skipped = node.spent
    cdef int32_t chosen = NO_COLUMN
    if node.spent == NULL:
        skipped = <uint64_t*>borrow(&worker.pool, n_column_words(node.problem) * sizeof(uint64_t))
        mark_skipped(node, skipped)
    if not any_drawn_varies(worker, node, kind, skipped):
        chosen = first_varied(worker, node, kind, skipped)
    if node.spent == NULL:
        give_back(&worker.pool, skipped)
    return chosen
