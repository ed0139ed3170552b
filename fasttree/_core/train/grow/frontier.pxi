# The order in which nodes are expanded. Only best-first growth lets it affect the tree.

cdef enum:
    JOINED_ROWS = 512  # shorter lists are worth copying into one run


cdef inline bint has_scattered_lists(const Node* node) noexcept nogil:
    cdef int32_t n_gaps = 0, i
    cdef const List* lists = node.lists
    if node.count > JOINED_ROWS or node.n_counted:
        return False
    for i in range(node.n_lists):
        if lists[i].length != node.count:
            return False
        n_gaps += i > 0 and lists[i].entries != lists[i - 1].entries + node.count
    return 8 * n_gaps > node.n_lists


cdef int join_lists(Worker* worker, Node* node) except -1 nogil:
    cdef uint32_t* entries = borrow_entries(worker, <size_t>node.n_lists * node.count)
    cdef int32_t i
    node.own_lists = entries
    for i in range(node.n_lists):
        memcpy(entries, node.lists[i].entries, node.lists[i].length * sizeof(uint32_t))
        node.lists[i].entries = entries
        entries += node.lists[i].length
    return 0


cdef int grow_depth_first(Worker* worker, Node* top) except -1 nogil:
    """Grow a whole subtree. Taking the smaller child first keeps under 32 nodes waiting."""
    cdef Node* waiting[34]
    cdef int n_waiting = 1, larger, turn
    cdef Division division
    cdef Node* node
    cdef void* own_lists = top.own_lists
    top.own_lists = NULL
    waiting[0] = top
    while n_waiting:
        n_waiting -= 1
        node = waiting[n_waiting]
        if node.own_lists == NULL and has_scattered_lists(node):
            join_lists(worker, node)
        if node.own_lists != NULL:
            grow_depth_first(worker, node)  # a few times on any path
            continue
        expand(worker, node, &division, NULL)
        larger = division.counts[1] > division.counts[0]
        for turn in range(2):
            waiting[n_waiting] = division.children[larger ^ turn]
            n_waiting += waiting[n_waiting] != NULL
    if own_lists != NULL:
        give_back(&worker.pool, own_lists)
    return 0


cdef struct Candidate:
    # A split that best-first growth may take: a node to expand, or a record to link.
    double gain
    int32_t start  # of its rows
    Node* node
    Record* record
    Record** link


cdef struct Heap:
    Candidate* items
    Py_ssize_t size


cdef inline bint comes_before(const Candidate* one, const Candidate* other) noexcept nogil:
    return one.gain > other.gain or (one.gain == other.gain and one.start < other.start)


cdef void push(Heap* heap, Candidate candidate) noexcept nogil:
    cdef Py_ssize_t place = heap.size
    heap.size += 1
    while place and comes_before(&candidate, &heap.items[(place - 1) // 2]):
        heap.items[place] = heap.items[(place - 1) // 2]
        place = (place - 1) // 2
    heap.items[place] = candidate


cdef Candidate pop(Heap* heap) noexcept nogil:
    cdef Candidate top = heap.items[0]
    cdef Py_ssize_t place = 0, child = 1
    heap.size -= 1
    while child < heap.size:
        child += child + 1 < heap.size and comes_before(&heap.items[child + 1], &heap.items[child])
        if comes_before(&heap.items[heap.size], &heap.items[child]):
            break
        heap.items[place] = heap.items[child]
        place = child
        child = 2 * place + 1
    heap.items[place] = heap.items[heap.size]
    return top


cdef inline void push_record(Heap* heap, Record** link, int32_t start) noexcept nogil:
    """Unlink a split that has been made already, until its turn comes."""
    if link[0] != NULL:
        push(heap, Candidate(link[0].gain, start, NULL, link[0], link))
        link[0] = NULL


cdef inline int push_node(
    Worker* worker, Heap* heap, Node* node, Record** link, int32_t start
) except -1 nogil:
    """A node of few rows is grown at once, since its records take less room than its columns.

    Not so for medians: a leaf needs its rows in the order that a further split would undo.
    """
    if node != NULL and (node.count > MAX_SMALL_ROWS or node.problem.rows.order != NULL):
        push(heap, Candidate(node.best.gain, start, node, NULL, link))
        return 0
    if node != NULL:
        grow_depth_first(worker, node)
    push_record(heap, link, start)
    return 0


cdef inline int64_t n_values(const Node* node) noexcept nogil:
    cdef int64_t count = <int64_t>node.count * (node.n_counted + node.n_nominal)
    cdef int32_t i
    if gathers(node.problem):
        return <int64_t>node.count * node.problem.limits.max_columns
    for i in range(node.n_lists):
        count += node.lists[i].length
    return count


cdef int64_t grow_best_first(
    Worker* worker, Node* root, Record** link, int64_t max_splits, void* crew, int64_t crew_values
) except -1 nogil:
    """Make the splits of highest gain, and return their number.

    The crew shares the work of nodes with at least `crew_values` values.
    """
    cdef Heap heap = Heap(<Candidate*>borrow(&worker.pool, (max_splits + 1) * sizeof(Candidate)), 0)
    cdef int64_t n_splits = 0
    cdef Candidate best
    cdef Division division
    cdef int side
    cdef bint shared
    push_node(worker, &heap, root, link, 0)
    while heap.size and n_splits < max_splits:
        best = pop(&heap)
        n_splits += 1
        if best.node == NULL:
            best.link[0] = best.record
            push_record(&heap, &best.record.children[0], best.start)
            push_record(&heap, &best.record.children[1], best.start + best.record.n_left)
        elif n_splits == max_splits:
            make_split(worker, best.node)
        else:
            shared = n_values(best.node) >= crew_values
            expand(worker, best.node, &division, crew if shared else NULL)
            for side in range(2):
                link = &best.link[0].children[side]
                push_node(worker, &heap, division.children[side], link, division.starts[side])
    return n_splits
