# The order in which nodes are expanded: depth first, or best first if the leaves are limited. Only
# in best-first growth does the order affect the tree.
#
# Provides: grow_depth_first, count_values, grow_best_first
# Uses: util/memory, data/sorted_index, state/splits, state/state, state/node_stats, grow/children,
#     grow/expansion

cdef enum:
    JOINED_ROWS = 512  # up to so many rows, scattered sorted indexes are worth copying together


cdef inline bint has_scattered_indexes(const Node* node) noexcept nogil:
    """Return whether a node's sorted indexes are short, omit no rows, and are not adjacent."""
    cdef int32_t n_gaps = 0, i
    cdef const SortedIndex* indexes = node.presorted.indexes
    if node.count > JOINED_ROWS or node.histogram.n_columns:
        return False
    for i in range(node.presorted.n_indexes):
        if indexes[i].length != node.count:
            return False
        n_gaps += i > 0 and indexes[i].entries != indexes[i - 1].entries + node.count
    return 8 * n_gaps > node.presorted.n_indexes


cdef int join_indexes(ThreadScratch* thread, Node* node) except -1 nogil:
    """Copy a node's sorted indexes end to end, so that several are partitioned in one pass."""
    cdef uint32_t* entries = allocate_entries(thread, <size_t>node.presorted.n_indexes * node.count)
    cdef int32_t i
    node.presorted.own_entries = entries
    for i in range(node.presorted.n_indexes):
        memcpy(
            entries, node.presorted.indexes[i].entries,
            node.presorted.indexes[i].length * sizeof(uint32_t),
        )
        node.presorted.indexes[i].entries = entries
        entries += node.presorted.indexes[i].length
    return 0


cdef int grow_depth_first(ThreadScratch* thread, Node* top) except -1 nogil:
    """Grow a whole subtree. Taking the smaller child first keeps under 32 nodes waiting."""
    cdef Node* waiting[34]
    cdef int n_waiting = 1, larger, step
    cdef Children children
    cdef Node* node
    cdef void* own_entries = top.presorted.own_entries
    top.presorted.own_entries = NULL
    waiting[0] = top
    while n_waiting:
        n_waiting -= 1
        node = waiting[n_waiting]
        if node.presorted.own_entries == NULL and has_scattered_indexes(node):
            join_indexes(thread, node)
        if node.presorted.own_entries != NULL:
            # The call releases the node's entries when its subtree is done. Few nodes on a path
            # own entries, so the recursion is shallow.
            grow_depth_first(thread, node)
            continue
        expand(thread, node, &children, NULL)
        larger = children.counts[1] > children.counts[0]
        for step in range(2):
            waiting[n_waiting] = children.nodes[larger ^ step]
            n_waiting += waiting[n_waiting] != NULL
    if own_entries != NULL:
        release(&thread.pool, own_entries)
    return 0


cdef struct HeapItem:
    # A split that best-first growth may take next: either a node to expand, or the record of a
    # split that was made early and has yet to be linked into the tree.
    double gain
    int32_t start  # where its rows start, which breaks ties
    Node* node
    SplitRecord* record
    SplitRecord** link


cdef struct Heap:
    HeapItem* items
    Py_ssize_t size


cdef inline bint comes_before(const HeapItem* one, const HeapItem* other) noexcept nogil:
    return one.gain > other.gain or (one.gain == other.gain and one.start < other.start)


cdef void heap_push(Heap* heap, HeapItem item) noexcept nogil:
    cdef Py_ssize_t index = heap.size
    heap.size += 1
    while index and comes_before(&item, &heap.items[(index - 1) // 2]):
        heap.items[index] = heap.items[(index - 1) // 2]
        index = (index - 1) // 2
    heap.items[index] = item


cdef HeapItem heap_pop(Heap* heap) noexcept nogil:
    cdef HeapItem top = heap.items[0]
    cdef Py_ssize_t index = 0, child = 1
    heap.size -= 1
    while child < heap.size:
        child += child + 1 < heap.size and comes_before(&heap.items[child + 1], &heap.items[child])
        if comes_before(&heap.items[heap.size], &heap.items[child]):
            break
        heap.items[index] = heap.items[child]
        index = child
        child = 2 * index + 1
    heap.items[index] = heap.items[heap.size]
    return top


cdef inline void push_record(Heap* heap, SplitRecord** link, int32_t start) noexcept nogil:
    """Take a split that was made early out of the tree, and put it in the heap."""
    if link[0] != NULL:
        heap_push(heap, HeapItem(link[0].gain, start, NULL, link[0], link))
        link[0] = NULL


cdef inline int push_node(
    ThreadScratch* thread, Heap* heap, Node* node, SplitRecord** link, int32_t start
) except -1 nogil:
    """Put a node in the heap. If `node` is NULL, push the split that is recorded at `link`, if any.

    The subtree of a node of few rows is grown at once, since its records take less memory than its
    columns.
    """
    if node != NULL and node.count > MAX_SMALL_ROWS:
        heap_push(heap, HeapItem(priority_of(node), start, node, NULL, link))
        return 0
    if node != NULL:
        grow_depth_first(thread, node)
    push_record(heap, link, start)
    return 0


cdef inline int64_t count_values(const Node* node) noexcept nogil:
    """Return about how many values a node's expansion handles."""
    cdef int32_t n_unsorted = node.histogram.n_columns + node.categorical.n_columns, i
    cdef int64_t count = <int64_t>node.count * n_unsorted
    if gathers(node.problem):
        return <int64_t>node.count * node.problem.limits.max_columns
    for i in range(node.presorted.n_indexes):
        count += node.presorted.indexes[i].length
    return count


cdef int64_t grow_best_first(
    ThreadScratch* thread, Node* root, SplitRecord** link, int64_t max_splits, void* run_parallel,
    int64_t parallel_values,
) except -1 nogil:
    """Make up to `max_splits` splits, highest gain first, and return their number.

    The team shares the work of a node that has at least `parallel_values` values.
    """
    cdef Heap heap = Heap(<HeapItem*>allocate(&thread.pool, (max_splits + 1) * sizeof(HeapItem)), 0)
    cdef int64_t n_splits = 0
    cdef HeapItem best
    cdef Children children
    cdef int side
    cdef bint shared
    push_node(thread, &heap, root, link, 0)
    while heap.size and n_splits < max_splits:
        best = heap_pop(&heap)
        n_splits += 1
        if best.node == NULL:
            best.link[0] = best.record
            push_record(&heap, &best.record.children[0], best.start)
            push_record(&heap, &best.record.children[1], best.start + best.record.n_left)
        elif n_splits == max_splits:
            make_split(thread, best.node)
        else:
            shared = count_values(best.node) >= parallel_values
            expand(thread, best.node, &children, run_parallel if shared else NULL)
            for side in range(2):
                link = &best.link[0].children[side]
                push_node(thread, &heap, children.nodes[side], link, children.starts[side])
    return n_splits
