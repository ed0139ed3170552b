# Limits on which columns may share a path. A column that a node may not use is barred below it
# too, so it is dropped like one that cannot be cut.


cdef void find_allowed(const Node* node, uint64_t* allowed) noexcept nogil:
    """Unite the groups that hold every column of the node's path."""
    cdef const Interactions* rules = &node.problem.interactions
    cdef Py_ssize_t n_words = n_column_words(node.problem), group, word
    cdef const uint64_t* members
    cdef uint64_t outside
    cdef int32_t n_used = 0
    for word in range(n_words):
        outside = allowed[word] = node.path[word]
        while outside:
            n_used += 1
            outside &= outside - 1
    if n_used < rules.most_columns:
        memset(allowed, 255, n_words * sizeof(uint64_t))
    for group in range(rules.n_groups):
        members, outside = rules.groups + group * n_words, 0
        for word in range(n_words):
            outside |= node.path[word] & ~members[word]
        for word in range(0 if outside else n_words):
            allowed[word] |= members[word]


cdef int drop_barred(Worker* worker, Node* node) except -1 nogil:
    cdef const Problem* problem = node.problem
    cdef uint64_t* allowed = <uint64_t*>borrow(&worker.pool, n_column_words(problem) * 8)
    cdef int32_t n_kept = 0, i
    find_allowed(node, allowed)
    for i in range(node.n_counted):
        node.counted[n_kept] = node.counted[i]
        n_kept += has_column(allowed, problem.counted[node.counted[i]].column)
    node.n_counted, n_kept = n_kept, 0
    for i in range(node.n_nominal):
        node.nominal[n_kept] = node.nominal[i]
        n_kept += has_column(allowed, problem.nominal[node.nominal[i]].column)
    node.n_nominal = n_kept
    for i in range(node.n_lists):
        if not has_column(allowed, node.lists[i].column):
            node.lists[i].peak = -1
    give_back(&worker.pool, allowed)
    return 0
