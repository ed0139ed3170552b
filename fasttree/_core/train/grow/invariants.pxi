# The main invariants of growth. Only the sanitizer build checks them, since each takes a pass
# over a node's rows.
#
# Provides: check_stats, check_indexes, check_sides
# Uses: util/memory, util/sorting, data/sorted_index, criteria/stats, state/state, state/node_stats,
#     split/presorted/estimates

cdef void check_stats(const Node* node, const Cell* stats) noexcept nogil:
    """A node's stats count each of its rows once for every output."""
    check_invariant(node.count > 0 and node.weight >= 0)
    check_invariant(per_output(node, rows_in(stats, node.classes)) == node.count)


cdef void check_indexes(const Node* node) noexcept nogil:
    """Each sorted index holds only rows of its node, and its first entry starts a new value."""
    cdef const SortedIndex* sorted_index
    cdef int32_t n, i
    for n in range(node.presorted.n_indexes):
        sorted_index = &node.presorted.indexes[n]
        check_invariant(0 <= sorted_index.length <= node.count)
        check_invariant(sorted_index.length == 0 or sorted_index.entries[0] & NEW_VALUE)
        for i in range(sorted_index.length):
            check_invariant(row_number(sorted_index.entries[i], number_mask_of(node)) < node.count)


cdef void check_sides(const Node* node, int32_t n_left) noexcept nogil:
    """A split gives every row a side, as many left as its search counted, and no empty child."""
    cdef const uint8_t* side = node.problem.rows.side + node.start
    cdef int32_t n_right = 0, i
    for i in range(node.count):
        check_invariant(side[i] <= 1)
        n_right += side[i]
    check_invariant(0 < n_left < node.count and n_left + n_right == node.count)
