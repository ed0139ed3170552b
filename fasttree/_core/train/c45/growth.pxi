# One walk grows a subtree on the way down, and prunes it on the way up.
#
# Provides: SubtreeTask, TaskQueue, grow_and_prune
# Uses: util/numbers, util/memory, data/gathering, state/splits, state/state,
#     split/presorted/thresholds, c45/state, c45/partition, c45/gain_ratio, c45/pruning

cdef double HEAVY_ROW = 16.001  # times the least weight of a branch


cdef struct SubtreeTask:
    # A subtree that is left to any thread, with a copy of its pieces.
    C45Node* node
    FractionSpan span


cdef struct TaskQueue:
    # How the top of a tree is shared out.
    SubtreeTask* tasks
    int32_t count
    int32_t min_fractions, max_fractions  # pieces in a seedling
    int64_t capacity  # for pieces
    void* run_parallel  # a Python callable that runs `score_columns` on several threads
    int64_t parallel_values  # in a node that is worth that


cdef inline double min_branch_weight(
    const C45Problem* problem, const C45Node* node, FractionSpan span
) noexcept nogil:
    """Return the weight that two of a node's branches need.

    Missing values cut rows into pieces. The pieces of a heavy row would pass the usual limit until
    they were tiny, and the leaves would grow with the weights. So there it is one average row.
    """
    cdef double mean_weight = node.weight / node.n_rows
    cdef bint has_fractions = node.n_rows < span.count - 1e-6
    return mean_weight if has_fractions and mean_weight > HEAVY_ROW * problem.min_weight else problem.min_weight


cdef inline void load_node(C45Scratch* scratch, const C45Node* node, FractionSpan span) noexcept nogil:
    cdef int64_t* numbers = scratch.passed_stats
    cdef int32_t label, i
    scratch.count, scratch.weight, scratch.n_classes = span.count, node.weight, 0
    for label in range(scratch.problem.n_classes):
        numbers[label], scratch.stats[scratch.n_classes] = scratch.n_classes, class_weights_of(node)[label]
        scratch.n_classes += class_weights_of(node)[label] != 0
    for i in range(span.count):
        scratch.row_ids[i], scratch.weights[i] = span.fractions[i].row, span.fractions[i].weight
        scratch.labels[i] = numbers[span.fractions[i].label]


cdef void place_threshold(
    const C45Problem* problem, C45Node* node, const ColumnGain* score
) noexcept nogil:
    """ID3 cuts midway. C4.5 cuts at the table's highest value that is not above that."""
    cdef const Ranks* ranks = &problem.ranks[node.column]
    cdef int32_t low = position_of_rank(ranks, score.ranks[0]), middle
    cdef int32_t high = position_of_rank(ranks, score.ranks[1])
    cdef double threshold = midpoint(
        value_at_position(problem, node.column, low), value_at_position(problem, node.column, high)
    )
    if not problem.is_id3:
        while high - low > 1:
            middle = low + (high - low) // 2
            if value_at_position(problem, node.column, middle) <= threshold:
                low = middle
            else:
                high = middle
        threshold = value_at_position(problem, node.column, low)
    cdef double margin = value_at_position(problem, node.column, high) - threshold
    node.cut, node.placed = low, Threshold(threshold, margin if 0 < margin < INFINITY else 0)


cdef bint search_c45_node(
    C45Scratch* scratch, C45Node* node, FractionSpan span, int32_t* n_active, const TaskQueue* queue
) except -1 nogil:
    """Choose a node's split, if it has one, and set aside the columns that are spent."""
    cdef const C45Problem* problem = scratch.problem
    cdef int32_t* columns = scratch.columns
    cdef int32_t n
    scratch.min_weight = min_branch_weight(problem, node, span)
    if node.training_errors == 0 or node.weight < 2 * scratch.min_weight:
        return False
    load_node(scratch, node, span)
    if queue != NULL and <int64_t>span.count * n_active[0] >= queue.parallel_values:
        with gil:
            (<object>queue.run_parallel)(n_active[0])
    else:
        score_columns(scratch, scratch, ColumnRange(0, n_active[0]))
    for n in reversed(range(n_active[0])):
        if scratch.scores[columns[n]].is_constant:
            n_active[0] -= 1
            columns[n], columns[n_active[0]] = columns[n_active[0]], columns[n]
    node.column = choose_column(scratch, n_active[0])
    if node.column != NO_COLUMN and not problem.n_categories[node.column]:
        place_threshold(problem, node, &scratch.scores[node.column])
    return node.column != NO_COLUMN


cdef inline Partition* partition_c45_node(
    C45Scratch* scratch, C45Node* node, FractionSpan span, Partition* outer, int32_t n_active, bint after_raising
) except NULL nogil:
    cdef Partition* partition = open_partition(scratch, node, span, outer)
    partition.n_active, partition.after_raising = n_active, after_raising
    node.saw_missing = partition.missing.count > 0
    return partition


cdef Partition* enter_c45_node(
    C45Scratch* scratch, C45Node* node, FractionSpan span, Partition* outer, const TaskQueue* queue
) except? NULL nogil:
    """Return the node's parting, or the one above if it is a leaf."""
    cdef int32_t n_active = scratch.problem.n_varying if outer == NULL else outer.n_active
    cdef bint after_raising = outer != NULL and outer.after_raising, splits = node.first_child != NULL
    count_work(&scratch.thread, 4 * <int64_t>span.count + scratch.problem.n_classes)
    set_node_weights(scratch.problem, node, span)
    if not (after_raising or node.searched):
        node.searched = True
        node.training_errors = errors_in(scratch.problem, class_weights_of(node), node.weight)
        splits = search_c45_node(scratch, node, span, &n_active, queue)
        scratch.thread.n_in_leaves += 0 if splits else round_to_int(node.n_rows)
    if splits:
        return partition_c45_node(scratch, node, span, outer, n_active, after_raising)
    make_leaf(scratch.problem, node)
    node.is_finished = True
    return outer


cdef inline bint defer_subtree(
    C45Scratch* scratch, TaskQueue* queue, C45Node* node, FractionSpan span
) except -1 nogil:
    if queue == NULL or not queue.min_fractions <= span.count <= min(queue.max_fractions, queue.capacity):
        return False
    cdef RowFraction* fractions = <RowFraction*>allocate(
        &scratch.thread.pool, span.count * sizeof(RowFraction)
    )
    memcpy(fractions, span.fractions, span.count * sizeof(RowFraction))
    queue.tasks[queue.count] = SubtreeTask(node, FractionSpan(fractions, span.count))
    queue.count += 1
    queue.capacity -= span.count
    return True


cdef int grow_and_prune(
    C45Scratch* scratch, C45Node* top, FractionSpan span, TaskQueue* queue
) except -1 nogil:
    """Settle a subtree. With a nursery, only grow its top: a later call will settle that."""
    cdef Partition* partition = enter_c45_node(scratch, top, span, NULL, queue)
    cdef C45Node* node
    cdef bint is_raised
    while partition != NULL:
        if take_branch(scratch, partition, &span):
            node = branch_child(partition)
            if node == NULL:
                node = add_child(scratch, partition)
            if partition.after_raising or not (node.is_finished or defer_subtree(scratch, queue, node, span)):
                partition = enter_c45_node(scratch, node, span, partition, queue)
            continue
        node, span = partition.node, partition.span
        node.is_finished = queue == NULL
        is_raised = node.is_finished and not scratch.problem.is_id3 and prune_node(scratch, partition)
        partition = close_partition(scratch, partition)
        if is_raised:
            partition = partition_c45_node(scratch, node, span, partition, 0, True)
    return 0
