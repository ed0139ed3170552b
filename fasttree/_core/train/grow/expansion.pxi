# Expanding a node: making its split, preparing its children's columns, and finding their splits.
#
# Preparing the columns is most of the work: it partitions the sorted indexes and builds the
# histograms. It goes column by column, so threads can share it.
#
# Provides: allocate_entries, filter_indexes, column_range_of, prepare_columns, search_child,
#     search_children, expand
# Uses: simd/operations, util/memory, data/sorted_index, data/routing, data/partition,
#     data/byte_codes, data/columns, data/rows, state/splits, state/state, state/helpers,
#     state/node_stats, split/presorted/estimates, split/presorted/filter, split/histogram/build,
#     split/histogram/helpers, split/histogram/search, split/histogram/sparse, split/bounded/costs,
#     split/bounded/sorting, split/categorical/search, grow/find_split, grow/children,
#     grow/small_trees

cdef enum:
    # Sorted indexes are partitioned and then filtered in batches of so many entries. A batch is
    # still in cache when it is filtered, but its stores have had time to finish.
    BATCH_ENTRIES = 4096
    # A histogram of up to BATCHED_ROWS rows is built in batches of columns, whose bins have about
    # BATCH_WORDS 8-byte words. The rows' codes stay in cache from one batch to the next.
    BATCHED_ROWS = 2048
    BATCH_WORDS = 20_000
    BINS_AS_ROWS = 1024  # adding so many rows takes as long as clearing and searching the bins


# Planning --------------------------------------------------------------------------------------


cdef inline uint32_t* allocate_entries(ThreadScratch* thread, size_t count) except NULL nogil:
    return <uint32_t*>allocate(&thread.pool, (count + PADDING) * sizeof(uint32_t))


cdef inline int32_t count_kept_columns(const Node* parent, const Node* child) noexcept nogil:
    """Return how many of the parent's histogram columns a child should search by histogram."""
    cdef int32_t n_exact = count_exact_columns(parent)
    if is_small(child):
        return 0
    if n_exact < parent.histogram.n_columns and worth_coarse_bins(child):
        return parent.histogram.n_columns
    return n_exact if worth_histogram(parent, child.count) else 0


cdef inline int add_indexes(ThreadScratch* thread, Node* node, int32_t count) except -1 nogil:
    """Give a node so many more sorted indexes, each with room for all its rows."""
    cdef SortedIndex* indexes = node.presorted.indexes + node.presorted.n_indexes
    cdef Py_ssize_t i
    if count:
        node.presorted.own_entries = allocate_entries(thread, <size_t>node.count * count)
    for i in range(count):
        indexes[i].entries = <uint32_t*>node.presorted.own_entries + i * node.count
    node.presorted.n_indexes += count
    return 0


cdef int plan_histograms(ThreadScratch* thread, Children* children) except -1 nogil:
    """Give each child a histogram of the first of its parent's columns, and room to sort the rest.

    The larger child takes over the parent's histogram, from which its sibling will be subtracted.
    A child gets no histogram if the pool is empty.
    """
    cdef Node* parent = children.parent
    cdef HistogramPool* pool = <HistogramPool*>parent.problem.histogram.pool
    cdef int larger = children.counts[1] > children.counts[0], step
    cdef int32_t n_kept
    cdef Node* child
    for step in range(2):
        child = children.nodes[larger ^ step]
        if child == NULL:
            continue
        n_kept = count_kept_columns(parent, child)
        if n_kept and step == 0 and parent.histogram.bins != NULL:
            child.histogram.bins, parent.histogram.bins = parent.histogram.bins, NULL
        elif n_kept:
            child.histogram.bins = acquire_histogram(pool)
        if child.histogram.bins != NULL:
            child.histogram.n_columns = n_kept
            memcpy(child.histogram.columns, parent.histogram.columns, n_kept * sizeof(int32_t))
        add_indexes(thread, child, parent.histogram.n_columns - child.histogram.n_columns)
    return 0


cdef inline bint routes_by_counts(const Children* children) noexcept nogil:
    """Return whether the children can use the routing by counts. See data/routing.pxi."""
    cdef const Node* parent = children.parent
    return (
        suits_counts(parent.count)
        and parent.presorted.n_indexes
        and parent.best.cut.column != NO_COLUMN  # else it is the table: no quantized targets
        and may_keep_quantized(children.nodes[0], parent)
        and may_keep_quantized(children.nodes[1], parent)
    )


cdef inline void plan_routing(Children* children) noexcept nogil:
    """Write the children's entries, and the routing from the parent's to them."""
    cdef const Node* parent = children.parent
    cdef const Rows* rows = &parent.problem.rows
    cdef uint32_t* table = rows.new_position + parent.start
    cdef const uint32_t* entry = rows.entry + parent.start
    cdef int32_t i
    cdef int side
    if routes_by_counts(children):
        for side in range(2):
            if children.nodes[side] != NULL:
                inherit_filter(children.nodes[side], parent, side)
        children.routing = count_sides(
            rows.side + parent.start, parent.count, number_mask_of(parent), table
        )
        return
    for side in range(2):
        if children.nodes[side] != NULL and children.nodes[side].presorted.n_indexes:
            prepare_filter(children.nodes[side], side)
        elif parent.presorted.n_indexes:
            memset(
                rows.entry + children.starts[side], side, children.counts[side] * sizeof(uint32_t)
            )
    if parent.presorted.n_indexes:
        find_new_positions(rows, parent.start, parent.count, children.counts[0])
        for i in range(parent.count):
            table[i] = entry[table[i]]
    children.routing = Routing(table, parent.count, number_mask_of(parent), False)


# Preparing the columns -------------------------------------------------------------------------


cdef inline void filter_indexes(
    ThreadScratch* thread, Node* node, int32_t first, int32_t end
) noexcept nogil:
    """Set the peaks of a range of a node's sorted indexes. A small node needs none."""
    if first < end and not is_small(node):
        set_peaks(thread, node, node.presorted.indexes + first, end - first)


cdef inline int partition_indexes(
    ThreadScratch* thread, const Children* children, ColumnRange column_range
) except -1 nogil:
    """Partition a range of the parent's sorted indexes in place, and filter the children's."""
    cdef Node* left = <Node*>children.nodes[0]
    cdef Node* right = <Node*>children.nodes[1]
    cdef Routing routing = children.routing
    cdef const Node* parent = children.parent
    cdef int32_t first = column_range.first, done = first, n_indexes, length, n_left, each_left
    cdef int64_t n_entries = 0
    cdef const SortedIndex* run
    while done < column_range.end:
        run = &parent.presorted.indexes[done]
        n_indexes = run_length(run, column_range.end - done, parent.count)
        length = n_indexes * run.length
        n_left = partition_index(run.entries, length, routing, thread.spill)
        each_left = n_left if n_indexes == 1 else children.counts[0]
        if left != NULL:
            describe_run(run, n_indexes, run.entries, each_left, left.presorted.indexes + done)
        if right != NULL:
            describe_run(
                run, n_indexes, run.entries + n_left, run.length - each_left,
                right.presorted.indexes + done,
            )
        done += n_indexes
        n_entries += length
        if n_entries >= BATCH_ENTRIES or done == column_range.end:
            if left != NULL:
                filter_indexes(thread, left, first, done)
            if right != NULL:
                filter_indexes(thread, right, first, done)
            count_work(thread, (n_entries + 16 * (done - first)) * parent.problem.rows.n_outputs)
            first = done
            n_entries = 0
    return 0


cdef inline ColumnRange clip_range(ColumnRange part, int32_t first, int32_t end) noexcept nogil:
    """Return the columns of `part` that lie from `first` up to `end`."""
    first = max(part.first, first)
    return ColumnRange(first, max(min(part.end, end), first))


cdef inline int32_t count_hist_columns(const Node* child) noexcept nogil:
    return 0 if child == NULL else child.histogram.n_columns


cdef int build_child_histograms(
    ThreadScratch* thread, const Children* children, ColumnRange part
) except -1 nogil:
    """Build a range of the columns of the children's histograms.

    The larger child's histogram is the parent's less the smaller child's rows, unless its scale has
    changed.
    """
    cdef int smaller = children.counts[1] <= children.counts[0]
    cdef const Node* small = children.nodes[smaller]
    cdef const Node* large = children.nodes[1 - smaller]
    cdef int32_t n_small = count_hist_columns(small), n_large = count_hist_columns(large)
    cdef int32_t n_shared = 0, i  # the columns that are subtracted a bin at a time
    if n_small:
        build_histogram(thread, small, clip_range(part, 0, n_small))
    if n_large and large.rescaled:
        build_histogram(thread, large, clip_range(part, 0, n_large))
    elif n_large:
        n_shared = 0 if n_small == 0 or small.rescaled else min(n_small, n_large)
        add_to_histogram(
            thread, large, clip_range(part, n_shared, n_large), children.starts[smaller],
            children.counts[smaller], -1,
        )
    for i in range(part.first, part.end):  # one at a time, so that its bins stay in cache
        if i < n_shared:
            add_histogram(large, small, large.histogram.columns + i, 1, -1)
        if i < n_small and small.histogram.peaks != NULL:
            set_bin_peak(small, small.histogram.columns[i])
        if i < n_large and large.histogram.peaks != NULL:
            set_bin_peak(large, large.histogram.columns[i])
    return 0


cdef inline int build_in_batches(
    ThreadScratch* thread, const Children* children, ColumnRange part
) except -1 nogil:
    """Call `build_child_histograms`. With few rows, take only as many bins as fit in cache."""
    cdef const Node* parent = children.parent
    cdef int32_t first = part.first, i
    cdef int64_t n_words = 0
    if 0 < min(children.counts[0], children.counts[1]) <= BATCHED_ROWS:
        for i in range(part.first, part.end):
            if n_words >= BATCH_WORDS and (i - first) % TARGET_GROUP == 0:
                build_child_histograms(thread, children, ColumnRange(first, i))
                first, n_words = i, 0
            n_words += histogram_words(parent.problem, parent.histogram.columns[i])
    return build_child_histograms(thread, children, ColumnRange(first, part.end))


cdef int sort_hist_columns(
    ThreadScratch* thread, Node* node, const int32_t* sources, int32_t n_sources, int part,
    int n_parts,
) except -1 nogil:
    """Make one part of a node's last sorted indexes, from columns that it has no histogram of."""
    cdef const HistogramData* data = &node.problem.histogram
    cdef ColumnRange own = column_range_of(n_sources, part, n_parts)
    cdef int32_t n_older = node.presorted.n_indexes - n_sources, i = own.first
    cdef SortedIndex* indexes = node.presorted.indexes + n_older
    while i < own.end and data.columns[sources[i]].is_mixed == NULL:
        sort_hist_column(thread, node, sources[i], &indexes[i])
        count_work(thread, node.count)
        i += 1
    if i < own.end:
        sort_coarse_columns(thread, node, sources + i, own.end - i, indexes + i)
    filter_indexes(thread, node, n_older + own.first, n_older + own.end)
    return 0


cdef inline ColumnRange column_range_of(int64_t count, int part, int n_parts) noexcept nogil:
    """Return one of `n_parts` nearly equal ranges of `count` columns."""
    if n_parts == 1:
        return ColumnRange(0, count)
    return ColumnRange(count * part // n_parts, count * (part + 1) // n_parts)


cdef inline int32_t count_bytes(const Node* node, int32_t most, int32_t* n_columns) noexcept nogil:
    """Count the bytes of a node's first histogram columns, up to `most`, and those columns.

    The columns of a bundle are neighbours and share a byte.
    """
    cdef const HistogramColumn* hist_columns = node.problem.histogram.columns
    cdef int32_t n_bytes = 0, last_byte = -1, i
    for i in range(node.histogram.n_columns):
        if hist_columns[node.histogram.columns[i]].byte != last_byte:
            if n_bytes == most:
                n_columns[0] = i
                return n_bytes
            last_byte = hist_columns[node.histogram.columns[i]].byte
            n_bytes += 1
    n_columns[0] = node.histogram.n_columns
    return n_bytes


cdef inline ColumnRange hist_range_of(const Node* node, int part, int n_parts) noexcept nogil:
    """Return one of `n_parts` ranges of histogram columns with nearly equal numbers of bytes."""
    cdef ColumnRange columns = ColumnRange(0, node.histogram.n_columns), own
    if n_parts > 1:
        own = column_range_of(count_bytes(node, -1, &columns.end), part, n_parts)
        count_bytes(node, own.first, &columns.first)
        count_bytes(node, own.end, &columns.end)
    return columns


cdef int prepare_columns(
    ThreadScratch* thread, void* job, int part, int n_parts
) except -1 nogil:
    """Prepare one part of the parent's columns for the search of the `Children` in `job`."""
    cdef const Children* children = <const Children*>job
    cdef const Node* parent = children.parent
    cdef int32_t n_hist_columns = parent.histogram.n_columns, n_kept, side
    cdef Node* child = <Node*>children.loose
    if child != NULL:
        return sort_hist_columns(
            thread, child, child.histogram.columns + child.histogram.n_columns,
            parent.problem.histogram.n_coarse, part, n_parts,
        )
    if parent.problem.mode == SPARSE_HISTOGRAM:
        # The root is the only child of the table, and has nothing to be subtracted from.
        side = parent.depth >= 0 and children.counts[1] < children.counts[0]
        return divide_sparse_histogram(
            thread, children.parent, children.nodes[side], children.nodes[1 - side],
            children.starts[side], children.counts[side],
        )
    partition_indexes(thread, children, column_range_of(parent.presorted.n_indexes, part, n_parts))
    if n_hist_columns == 0:
        return 0
    build_in_batches(thread, children, hist_range_of(parent, part, n_parts))
    for side in range(2):
        child = <Node*>children.nodes[side]
        if child != NULL:
            n_kept = child.histogram.n_columns
            sort_hist_columns(
                thread, child, parent.histogram.columns + n_kept, n_hist_columns - n_kept, part,
                n_parts,
            )
    return 0


cdef inline int count_column_parts(const Children* children) noexcept nogil:
    """Return among how many threads a booster divides the columns, as opposed to the rows.

    A thread with its own rows must clear and merge a whole histogram. A thread with its own columns
    must read every row, which costs most when those columns are few.
    """
    cdef const Node* parent = children.parent
    cdef int32_t n_columns, n_bytes
    cdef int64_t n_added = min(children.counts[0], children.counts[1]) or parent.count
    if parent.problem.helpers == NULL or parent.problem.helpers.n_helpers == 0:
        return 1
    n_bytes = count_bytes(parent, -1, &n_columns)
    cdef int n_parts = count_parts(parent.problem, (n_added + BINS_AS_ROWS) * n_bytes)
    if n_added > BINS_AS_ROWS * max(n_bytes // n_parts, 2):
        return 1
    return max(min(n_parts, n_bytes), 1)


cdef inline int prepare_all_columns(
    ThreadScratch* thread, const Children* children, void* run_parallel
) except -1 nogil:
    if run_parallel == NULL:
        return share_job(
            thread, children.parent.problem, prepare_columns, <void*>children,
            count_column_parts(children),
        )
    with gil:
        (<object>run_parallel)(<size_t>children)
    return 0


# The whole step --------------------------------------------------------------------------------


cdef inline bint search_child(
    ThreadScratch* thread, Children* children, Node* child, void* run_parallel
) except -1 nogil:
    """Call `find_split`. If the bounded search gives up, sort its columns and call that again."""
    cdef bint has_split = find_split(thread, child, NULL)
    if not child.histogram.has_loose_bounds:
        return has_split
    if child.presorted.n_indexes == 0:
        prepare_filter(child, 0)
    child.histogram.has_loose_bounds = False
    child.histogram.n_columns = count_exact_columns(child)
    if child.histogram.n_columns == 0:
        release_histogram(child.problem.histogram.pool, child.histogram.bins)
        child.histogram.bins = NULL
    add_indexes(thread, child, child.problem.histogram.n_coarse)
    children.loose = child
    prepare_all_columns(thread, children, run_parallel)
    return find_split(thread, child, NULL)


cdef inline void divide_squares(Children* children) noexcept nogil:
    """If the parent's search needed its squared gradients, sum only the smaller child's."""
    cdef const Node* parent = children.parent
    cdef int smaller = children.counts[1] <= children.counts[0], side
    cdef int64_t squares
    if parent.depth < 0 or parent.targets.squares == 0:
        return
    squares = squared_gradients(parent, children.starts[smaller], children.counts[smaller])
    for side in range(2):
        if children.nodes[side] != NULL:
            children.nodes[side].targets.squares = (
                squares if side == smaller else parent.targets.squares - squares
            )


cdef inline int search_children(
    ThreadScratch* thread, Children* children, void* run_parallel
) except -1 nogil:
    """Find each child's split, and drop the parent and any child that has none to make.

    A small child's whole subtree is grown here, and the child is then dropped too. `run_parallel`
    is NULL, or a Python callable that runs `prepare_columns` on several threads.
    """
    cdef Node* child
    cdef int side
    cdef bint partitions_columns = not gathers(children.parent.problem)
    if partitions_columns and (children.nodes[0] != NULL or children.nodes[1] != NULL):
        if children.parent.histogram.n_columns:
            plan_histograms(thread, children)
        plan_routing(children)
        prepare_all_columns(thread, children, run_parallel)
    if children.parent.problem.criterion.traits.uses_derivatives:
        divide_squares(children)
    for side in range(2):
        child = children.nodes[side]
        if child == NULL:
            continue
        if partitions_columns and is_small(child):
            grow_small_tree(thread, child)
        elif search_child(thread, children, child, run_parallel):
            continue
        else:
            thread.n_in_leaves += child.count
        if child.presorted.own_entries != NULL:
            release(&thread.pool, child.presorted.own_entries)
        drop_node(thread, child)
        children.nodes[side] = NULL
    drop_node(thread, children.parent)
    return 0


cdef int expand(
    ThreadScratch* thread, Node* node, Children* children, void* run_parallel
) except -1 nogil:
    """Split a node and free it. `children` gets those of its children that have a split to make."""
    cdef SplitRecord* record = make_split(thread, node)
    cdef int side
    init_children(children, node, record.n_left)
    for side in range(2):
        open_child(thread, children, side, &record.children[side])
    count_work(thread, 8 * <int64_t>node.count)
    return search_children(thread, children, run_parallel)
