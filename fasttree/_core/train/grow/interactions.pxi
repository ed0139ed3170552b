# Interaction constraints, which limit the columns that may be split on along one path.
#
# A column that a node may not use is not allowed in its descendants either, so it is dropped like a
# constant column.
#
# Provides: find_allowed, drop_disallowed
# Uses: util/memory, state/state, state/node_stats


cdef void find_allowed(const Node* node, uint64_t* allowed) noexcept nogil:
    """Write the set of columns that the node may split on.

    That is the union of the groups that hold every column of the node's path, and the path itself.
    While the path has fewer than `most_columns` columns, any column is allowed.
    """
    cdef const Interactions* constraints = &node.problem.limits.interactions
    cdef Py_ssize_t n_words = n_column_words(node.problem), group, word
    cdef const uint64_t* members
    cdef uint64_t outside
    cdef int32_t n_used = 0
    for word in range(n_words):
        outside = allowed[word] = node.limits.path[word]
        while outside:
            n_used += 1
            outside &= outside - 1
    if n_used < constraints.most_columns:
        memset(allowed, 255, n_words * sizeof(uint64_t))
    for group in range(constraints.n_groups):
        members, outside = constraints.groups + group * n_words, 0
        for word in range(n_words):
            outside |= node.limits.path[word] & ~members[word]
        for word in range(0 if outside else n_words):
            allowed[word] |= members[word]


cdef int drop_disallowed(ThreadScratch* thread, Node* node) except -1 nogil:
    """Drop the columns that the node may not split on. A sorted index gets a negative peak."""
    cdef const Problem* problem = node.problem
    cdef uint64_t* allowed = <uint64_t*>allocate(&thread.pool, n_column_words(problem) * 8)
    cdef int32_t n_kept = 0, i
    find_allowed(node, allowed)
    for i in range(node.histogram.n_columns):
        node.histogram.columns[n_kept] = node.histogram.columns[i]
        n_kept += has_column(allowed, problem.histogram.columns[node.histogram.columns[i]].column)
    node.histogram.n_columns, n_kept = n_kept, 0
    for i in range(node.categorical.n_columns):
        node.categorical.columns[n_kept] = node.categorical.columns[i]
        n_kept += has_column(
            allowed, problem.categorical.columns[node.categorical.columns[i]].column
        )
    node.categorical.n_columns, n_kept = n_kept, 0
    for i in range(node.sparse.n_columns):
        node.sparse.columns[n_kept] = node.sparse.columns[i]
        n_kept += has_column(allowed, node.sparse.columns[i].column)
    node.sparse.n_columns = n_kept
    for i in range(node.presorted.n_indexes):
        if not has_column(allowed, node.presorted.indexes[i].column):
            node.presorted.indexes[i].peak = -1
    release(&thread.pool, allowed)
    return 0
