# The search for nodes that try few of a sparse table's many columns. They sift the table's own
# lists for their rows, which keeps the order and costs only what those columns store.


cdef inline void note_positions(const Rows* rows, int32_t start, int32_t count) noexcept nogil:
    cdef Py_ssize_t place
    for place in range(start, start + count):
        rows.position[rows.index[place]] = place


cdef inline int32_t sift_list(
    const Node* node, const List* whole, uint32_t* entries
) noexcept nogil:
    """Write the entries of the node's rows, with no payloads yet, and return how many.

    Other threads may be moving other rows, but never to or from this node's range.
    """
    cdef const Rows* rows = &node.problem.rows
    cdef Ints first = spread(node.start), last = spread(node.count - 1), listed, numbers
    cdef int32_t start = 0, length = 0
    cdef Mask live, kept, flags, owed = 0
    while start < whole.length:
        live = first_lanes(whole.length - start)
        listed = load(whole.entries + start, live)
        numbers = look_up(rows.position, rows.stride, listed >> 1) - first
        kept = live & ~negative(numbers | (last - numbers))
        flags = inherit_flags(odd(listed), kept, &owed)
        store(
            entries + length, pack(choose(flags, numbers << 1 | 1, numbers << 1), kept), ALL_LANES
        )
        length += count_lanes(kept)
        start += LANES
    return length


cdef inline void add_payloads(const Node* node, List* listed) noexcept nogil:
    cdef const uint32_t* row_entries = node.problem.rows.entry + node.start
    cdef int32_t i
    for i in range(listed.length):
        listed.entries[i] = row_entries[listed.entries[i] >> 1] | (listed.entries[i] & NEW_VALUE)


cdef int search_stored(
    Worker* worker, Node* node, Cell* passed, const int32_t* columns, int32_t n_columns
) except -1 nogil:
    """The node must have no best cut yet."""
    cdef const Stored* stored = node.problem.stored
    cdef uint32_t* entries = <uint32_t*>worker.gathered
    cdef List* listed
    cdef int32_t n, i, n_before
    node.lists = <List*>borrow(&worker.pool, 2 * <size_t>n_columns * sizeof(List))
    for n in range(n_columns):
        prefetch(stored.lists[stored.firsts[columns[min(n + 4, n_columns - 1)]]].entries)
        n_before = node.n_lists
        for i in range(stored.firsts[columns[n]], stored.firsts[columns[n] + 1]):
            listed = &node.lists[node.n_lists]
            listed[0] = stored.lists[i]
            listed.entries, listed.length = entries, sift_list(node, &stored.lists[i], entries)
            entries += listed.length
            node.n_lists += listed.length > 0
            spend(worker, 64 + 4 * <int64_t>stored.lists[i].length)
        if node.n_lists == n_before:
            flip_column(node.spent, columns[n])
    if node.n_lists:
        prepare_screen(node, 0)
    for i in range(node.n_lists):
        add_payloads(node, &node.lists[i])
        node.lists[i].peak = peak_of(worker, node, &node.lists[i])
    search_lists(worker, node, passed)
    if node.best.merit != NO_SPLIT:
        mark_by_list(node)
    give_back(&worker.pool, node.lists)
    node.lists, node.n_lists = NULL, 0
    return 0
