# Limits on which columns may share a path. A column that a node may not use is barred below it
# too, so it is dropped like one that cannot be cut.
#
# Provides: find_allowed, drop_barred
# Uses: util/memory, state/state, state/node_stats


cdef void find_allowed(const Node* node, uint64_t* allowed) noexcept nogil:
    """Unite the groups that hold every column of the node's path."""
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
    node.categorical.n_columns = n_kept
    for i in range(node.presorted.n_indexes):
        if not has_column(allowed, node.presorted.indexes[i].column):
            node.presorted.indexes[i].peak = -1
    release(&thread.pool, allowed)
    return 0
