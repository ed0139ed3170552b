# Drawing one more column for a node whose drawn columns are all constant, as scikit-learn does.
#
# If a drawn column varies, the node gets no other, even if the limits allow no cut of that column.
# The searches drop a column with no allowed cut just as they drop a constant one, so this reads the
# table to tell the two apart.
#
# Provides: list_columns, order_by_priority, choose_extra_column
# Uses: simd/operations, util/numbers, util/memory, util/sorting_network, data/table,
#     data/gathering, data/columns, criteria/stats, state/splits, state/state, state/node_stats,
#     split/choice, split/histogram/build, split/categorical/groups, grow/interactions

cdef enum:
    MANY_COLUMNS = 1 << 13  # from so many columns on, `first_varying_of_many` is tried first


cdef inline int32_t list_columns(
    const Node* node, const uint64_t* skipped, const uint64_t* among, int32_t* columns
) noexcept nogil:
    """List the columns in `among` that are not `skipped`, and return how many. NULL means all."""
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
    """Sort columns in place by their priority in the node, lowest first."""
    cdef int32_t start = 0
    cdef uint32_t* keys = <uint32_t*>columns
    while start < count:
        store(keys + start, column_priorities(node, load(keys + start, ALL_LANES)), ALL_LANES)
        start += LANES
    sort_keys(keys, count, keys)
    while start:
        start -= LANES
        store(keys + start, columns_by_priority(node, load(keys + start, ALL_LANES)), ALL_LANES)


cdef inline bint ranks_vary(const Node* node, int32_t column) noexcept nogil:
    cdef Ranks ranks = node.problem.sampled.ranks[column]
    cdef const uint32_t* row_ids = node.problem.rows.row_ids + node.start
    cdef uint32_t first = four_bytes(ranks.first + row_ids[0] * ranks.stride)
    cdef int32_t i
    for i in range(1, node.count):
        if rank_in(&ranks, first ^ four_bytes(ranks.first + row_ids[i] * ranks.stride)):
            return True
    return False


cdef inline double cached_value(
    const Problem* problem, int32_t column, Py_ssize_t row
) noexcept nogil:
    """Return a value of the table. Prefer the copy that random cuts read, as that is in cache."""
    cdef const RowMajorValues* copy = problem.sampled.values
    if problem.mode != GATHER_VALUES:
        return value_at(&problem.sources[column], row)
    if copy.is_float32:
        return (<const float*>copy.data)[row * copy.n_columns + column]
    return (<const double*>copy.data)[row * copy.n_columns + column]


cdef inline bint values_vary(const Node* node, int32_t column) noexcept nogil:
    """A missing value counts as one more distinct value, unless surrogates route it."""
    cdef const uint32_t* row_ids = node.problem.rows.row_ids + node.start
    cdef double first = NAN, value
    cdef bint has_missing = False
    cdef int32_t i
    for i in range(node.count):
        value = cached_value(node.problem, column, row_ids[i])
        if value != value:
            has_missing = not node.problem.surrogates
        elif first != first:
            first = value
        elif value != first:
            return True
    return has_missing and first == first


cdef inline bint stored_codes_vary(const Node* node, const ColumnView* source) noexcept nogil:
    """Check a binned sparse column that stores fewer values than the node has rows."""
    cdef const int32_t* row_ids = <const int32_t*>node.problem.rows.row_ids + node.start
    cdef int32_t i
    for i in range(source.n_stored):
        if source.bins.codes[i] != source.bins.zero_code:
            if binary_search(row_ids, node.count, source.stored_rows[i]) >= 0:
                return True
    return False


cdef inline bint bins_vary(const Node* node, const Cell* _kind, int32_t column) noexcept nogil:
    """Check a column by the node's histogram, for a tree whose rows are on other machines.

    That histogram has every column, so a column's number is also its index there.
    """
    cdef const Cell* bins = <const Cell*>bins_of(node, column)
    while rows_in(bins, node.classes) == 0:
        bins += node.problem.layout.n_cells
    return per_output(node, rows_in(bins, node.classes)) < node.count


cdef inline bint varies(
    ThreadScratch* thread, const Node* node, const Cell* kind, uint64_t* skipped, int32_t column
) except -1 nogil:
    """Return whether an ordered column varies in the node. If not, add it to `skipped`."""
    cdef const ColumnView* source = &node.problem.sources[column]
    cdef bint is_varied
    if has_column(skipped, column):
        return False
    if node.problem.mode == SHARDED:
        is_varied = bins_vary(node, kind, column)
    elif node.problem.mode == GATHER_RANKS:
        is_varied = ranks_vary(node, column)
    elif node.problem.mode == SPARSE_HISTOGRAM and source.n_stored < node.count:
        is_varied = stored_codes_vary(node, source)
    else:
        is_varied = values_vary(node, column)
    if not is_varied:
        flip_column(skipped, column)
        count_work(thread, 8 * <int64_t>node.count)
    return is_varied


cdef bint categories_vary(
    ThreadScratch* thread, Node* node, Cell* kind, int32_t source
) except -1 nogil:
    """Return whether a categorical column has two groups, besides one that surrogates route."""
    cdef uint32_t missing = node.problem.categorical.columns[source].n_categories, first = missing
    cdef const uint32_t* categories = thread.row_categories
    cdef Grouping grouping
    cdef int32_t i
    if node.problem.mode == SHARDED:
        make_grouping(thread, node, kind, source, &grouping)
        release(&thread.pool, grouping.groups)
        return grouping.count > 1
    gather_pooled_categories(thread, node, source, thread.row_categories)
    for i in range(node.count):
        if i == 0 or (node.problem.surrogates and first == missing):
            first = categories[i]
        elif categories[i] != first and not (node.problem.surrogates and categories[i] == missing):
            return True
    return False


cdef int32_t first_varying_of_many(
    ThreadScratch* thread, const Node* node, const Cell* kind, uint64_t* skipped
) except -2 nogil:
    """Find the varying column of highest priority by counting down the 24-bit priorities.

    Among very many columns, this meets one sooner than sorting them would. Return NO_COLUMN once
    sorting would have been quicker.
    """
    cdef int32_t n_columns = node.problem.n_columns, priority = 0xFFFFFF, lane
    cdef int32_t last = max(0, priority - 2 * LANES * n_columns)
    cdef int32_t columns[MAX_WIDE_LANES * 4]
    cdef Ints found
    cdef Mask exist
    while priority >= last:
        found = columns_by_priority(node, broadcast(priority) - lane_indices())
        exist = negative(found - broadcast(n_columns))
        if exist:
            store(<uint32_t*>columns, compress(found, exist), ALL_LANES)
            for lane in range(count_lanes(exist)):
                if varies(thread, node, kind, skipped, columns[lane]):
                    return columns[lane]
        priority -= LANES
    return NO_COLUMN


cdef int32_t first_varying(
    ThreadScratch* thread, Node* node, Cell* kind, uint64_t* skipped
) except -2 nogil:
    """Return the column of highest priority that varies in the node, or NO_COLUMN."""
    cdef int32_t chosen = NO_COLUMN, count = 0, column, i
    if node.problem.n_columns >= MANY_COLUMNS:
        chosen = first_varying_of_many(thread, node, kind, skipped)
    if chosen == NO_COLUMN:
        count = list_columns(node, skipped, NULL, thread.columns)
        order_by_priority(node, thread.columns, count)
    while count and chosen == NO_COLUMN:
        count -= 1
        if varies(thread, node, kind, skipped, thread.columns[count]):
            chosen = thread.columns[count]
    for i in range(node.categorical.n_columns):
        column = node.problem.categorical.columns[node.categorical.columns[i]].column
        if chosen == NO_COLUMN or has_priority_over(node, column, chosen):
            if categories_vary(thread, node, kind, node.categorical.columns[i]):
                chosen = column
    return chosen


cdef bint any_drawn_varies(
    ThreadScratch* thread, Node* node, Cell* kind, uint64_t* skipped
) except -1 nogil:
    cdef int32_t i
    for i in range(list_columns(node, skipped, node.limits.drawn, thread.columns)):
        if varies(thread, node, kind, skipped, thread.columns[i]):
            return True
    for i in range(node.categorical.n_columns):
        if is_drawn(node, node.problem.categorical.columns[node.categorical.columns[i]].column):
            if categories_vary(thread, node, kind, node.categorical.columns[i]):
                return True
    return False


cdef void mark_skipped(const Node* node, uint64_t* skipped) noexcept nogil:
    """Write the set of columns that `varies` must not check.

    These are the categorical ones, those that interaction constraints rule out, and the bits past
    the last column.
    """
    cdef const Problem* problem = node.problem
    cdef int32_t n_words = n_column_words(problem), column, i
    memset(skipped, 255, n_words * sizeof(uint64_t))
    if node.limits.path != NULL:
        find_allowed(node, skipped)
    for i in range(n_words):
        skipped[i] = ~skipped[i]
    skipped[n_words - 1] |= ~<uint64_t>0 << (problem.n_columns & 63)
    for i in range(problem.categorical.n_columns):
        column = problem.categorical.columns[i].column
        if not has_column(skipped, column):
            flip_column(skipped, column)


cdef int32_t choose_extra_column(ThreadScratch* thread, Node* node, Cell* kind) except -2 nogil:
    """Return the column to try next; NO_COLUMN if a drawn column varies, or if no column does."""
    cdef uint64_t* skipped = node.limits.constant
    cdef int32_t chosen = NO_COLUMN
    if not gathers(node.problem):
        skipped = <uint64_t*>allocate(&thread.pool, n_column_words(node.problem) * sizeof(uint64_t))
        mark_skipped(node, skipped)
    if not any_drawn_varies(thread, node, kind, skipped):
        chosen = first_varying(thread, node, kind, skipped)
    if not gathers(node.problem):
        release(&thread.pool, skipped)
    return chosen
