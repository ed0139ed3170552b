# The search for nodes that try few of a sparse table's many columns.
#
# A node picks its own rows out of the table's sorted index of each drawn column. That keeps them in
# order, and costs only as much as those columns store.
#
# Provides: record_positions, search_sparse
# Uses: simd/operations, util/memory, util/sorting, data/sorted_index, data/partition,
#     data/gathering, data/rows, criteria/stats, state/splits, state/state, state/node_stats,
#     split/presorted/filter, split/presorted/search


cdef inline void record_positions(const Rows* rows, int32_t start, int32_t count) noexcept nogil:
    """Record where each table row of a range now is, in `rows.position`."""
    cdef Py_ssize_t position
    for position in range(start, start + count):
        rows.position[rows.row_ids[position]] = position


cdef inline int32_t select_node_entries(
    const Node* node, const SortedIndex* stored_index, uint32_t* entries
) noexcept nogil:
    """Write the entries of the node's rows, without quantized targets, and return how many.

    Other threads may be moving other rows, but never to or from this node's range.
    """
    cdef const Rows* rows = &node.problem.rows
    cdef Ints first = broadcast(node.start), last = broadcast(node.count - 1)
    cdef Ints stored_entries, numbers, unflagged
    cdef int32_t start = 0, length = 0
    cdef Mask live, kept, flags, pending = 0
    while start < stored_index.length:
        live = first_lanes(stored_index.length - start)
        stored_entries = load(stored_index.entries + start, live)
        numbers = table_lookup(rows.position, rows.stride, stored_entries >> 1) - first
        kept = live & ~negative(numbers | (last - numbers))
        flags = inherit_flags(odd(stored_entries), kept, &pending)
        unflagged = <Ints>(<UInts>numbers << 1)
        store(entries + length, compress(blend(flags, unflagged | 1, unflagged), kept), ALL_LANES)
        length += count_lanes(kept)
        start += LANES
    return length


cdef inline void add_quantized(const Node* node, SortedIndex* sorted_index) noexcept nogil:
    """Put each row's quantized target in its entry."""
    cdef const uint32_t* row_entries = node.problem.rows.entry + node.start
    cdef uint32_t* entries = sorted_index.entries
    cdef int32_t i
    for i in range(sorted_index.length):
        entries[i] = row_entries[entries[i] >> 1] | (entries[i] & NEW_VALUE)


cdef int search_sparse(
    ThreadScratch* thread, Node* node, Cell* passed, const int32_t* columns, int32_t n_columns
) except -1 nogil:
    """Search some columns, and write each row's side of the best cut.

    The node must have no best cut yet.
    """
    cdef const SparseIndexes* stored = node.problem.sampled.stored
    cdef uint32_t* entries = <uint32_t*>thread.gathered
    cdef SortedIndex* sorted_index
    cdef int32_t n, i, n_before
    node.presorted.indexes = <SortedIndex*>allocate(
        &thread.pool, 2 * <size_t>n_columns * sizeof(SortedIndex)
    )
    for n in range(n_columns):
        prefetch(stored.indexes[stored.firsts[columns[min(n + 4, n_columns - 1)]]].entries)
        n_before = node.presorted.n_indexes
        for i in range(stored.firsts[columns[n]], stored.firsts[columns[n] + 1]):
            sorted_index = &node.presorted.indexes[node.presorted.n_indexes]
            sorted_index[0] = stored.indexes[i]
            sorted_index.length = select_node_entries(node, &stored.indexes[i], entries)
            sorted_index.entries = entries
            entries += sorted_index.length
            node.presorted.n_indexes += sorted_index.length > 0
            count_work(thread, 64 + 4 * <int64_t>stored.indexes[i].length)
        if node.presorted.n_indexes == n_before:
            flip_column(node.limits.constant, columns[n])
    if node.presorted.n_indexes:
        prepare_filter(node, 0)
    for i in range(node.presorted.n_indexes):
        add_quantized(node, &node.presorted.indexes[i])
    set_peaks(thread, node, node.presorted.indexes, node.presorted.n_indexes)
    search_indexes(thread, node, passed)
    if node.best.rounded_gain != NO_SPLIT:
        mark_by_index(node)
    release(&thread.pool, node.presorted.indexes)
    node.presorted.indexes, node.presorted.n_indexes = NULL, 0
    return 0
