# Limits on which columns may share a path. A column that a node may not use is barred below it
# too, so it is dropped like one that cannot be cut.


cdef void find_allowed(const Node* node, uint64_t* allowed) noexcept nogil:
    """Unite the groups that hold every column of the node's path."""
    cdef const Interactions* constraints = &node.problem.interactions
    cdef Py_ssize_t n_words = n_column_words(node.problem), group, word
    cdef const uint64_t* members
    cdef uint64_t outside
    cdef int32_t n_used = 0
    for word in range(n_words):
        outside = allowed[word] = node.path[word]
        while outside:
            n_used += 1
            outside &= outside - 1
    if n_used < constraints.most_columns:
        memset(allowed, 255, n_words * sizeof(uint64_t))
    for group in range(constraints.n_groups):
        members, outside = constraints.groups + group * n_words, 0
        for word in range(n_words):
            outside |= node.path[word] & ~members[word]
        for word in range(0 if outside else n_words):
            allowed[word] |= members[word]


cdef int drop_barred(ThreadScratch* thread, Node* node) except -1 nogil:
    cdef const Problem* problem = node.problem
    cdef uint64_t* allowed = <uint64_t*>allocate(&thread.pool, n_column_words(problem) * 8)
    cdef int32_t n_kept = 0, i
    find_allowed(node, allowed)
    for i in range(node.n_hist_columns):
        node.hist_columns[n_kept] = node.hist_columns[i]
        n_kept += has_column(allowed, problem.hist_columns[node.hist_columns[i]].column)
    node.n_hist_columns, n_kept = n_kept, 0
    for i in range(node.n_categoricals):
        node.categoricals[n_kept] = node.categoricals[i]
        n_kept += has_column(allowed, problem.categoricals[node.categoricals[i]].column)
    node.n_categoricals = n_kept
    for i in range(node.n_indexes):
        if not has_column(allowed, node.indexes[i].column):
            node.indexes[i].peak = -1
    release(&thread.pool, allowed)
    return 0
