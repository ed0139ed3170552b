# Growing and pruning a C4.5 or ID3 tree. One depth-first walk splits nodes on the way down, and
# prunes them on the way up. It keeps a stack of partitions instead of recursing.
#
# With several threads, a first walk grows only the top of the tree, and queues the subtrees below
# it. Threads grow and prune those, and a last walk prunes the top.
#
# Provides: SubtreeTask, TaskQueue, grow_and_prune
# Uses: util/numbers, util/memory, data/gathering, state/splits, state/state,
#     split/presorted/thresholds, c45/state, c45/partition, c45/indexes, c45/search, c45/pruning

cdef double HEAVY_ROW = 16.001  # a row is heavy if it weighs this many times `min_weight`


cdef struct SubtreeTask:
    # A subtree for any thread to grow, with its own copy of its row fractions.
    C45Node* node
    FractionSpan span
    bint has_whole_rows  # all weigh one, so it keeps sorted indexes


cdef struct TaskQueue:
    # How the work is shared among threads while the top of the tree grows.
    SubtreeTask* tasks
    int32_t count
    int32_t min_fractions, max_fractions  # the sizes of node that become tasks
    int64_t capacity  # how many more fractions the tasks may copy
    void* run_parallel  # a Python callable that runs `score_columns` on several threads
    int64_t parallel_values  # a node of at least this many values uses `run_parallel`


cdef inline double min_branch_weight(
    const C45Problem* problem, const C45Node* node, FractionSpan span
) noexcept nogil:
    """Return the weight that at least two branches of a node's split must have.

    It is usually `problem.min_weight`. But missing values divide rows into fractions, and the
    fractions of a heavy row would pass that limit until they were tiny. The tree would then grow
    with the size of the weights. So in a node that has fractions of heavy rows, the limit is the
    weight of its average row.
    """
    cdef double mean_weight = node.weight / node.n_rows
    cdef bint has_fractions = node.n_rows < span.count - 1e-6
    if has_fractions and mean_weight > HEAVY_ROW * problem.min_weight:
        return mean_weight
    return problem.min_weight


cdef inline void load_node(
    C45Scratch* scratch, const C45Node* node, FractionSpan span
) noexcept nogil:
    """Copy a node's fractions to the scratch arrays, and renumber the classes that it has."""
    cdef int64_t* numbers = scratch.passed_stats
    cdef int32_t label, i
    scratch.count, scratch.weight, scratch.n_classes = span.count, node.weight, 0
    for label in range(scratch.problem.n_classes):
        numbers[label] = scratch.n_classes
        scratch.stats[scratch.n_classes] = class_weights_of(node)[label]
        scratch.n_classes += class_weights_of(node)[label] != 0
    for i in range(span.count):
        scratch.row_ids[i], scratch.weights[i] = span.fractions[i].row, span.fractions[i].weight
        scratch.labels[i] = numbers[span.fractions[i].label]


cdef void place_threshold(
    const C45Problem* problem, C45Node* node, const ColumnGain* score
) noexcept nogil:
    """Set a node's threshold from the two values beside its cut.

    ID3 uses their midpoint. C4.5 uses the highest value in the table that is not above the
    midpoint.
    """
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
    """Choose a node's split, and return False if it has none.

    Columns that turn out to be constant are moved out of the first `n_active`.
    """
    cdef const C45Problem* problem = scratch.problem
    cdef int32_t* columns = scratch.columns
    cdef int32_t n
    scratch.min_weight = min_branch_weight(problem, node, span)
    if node.training_errors == 0 or node.weight < 2 * scratch.min_weight:
        return False
    scratch.indexes = NULL if scratch.parent_indexes == NULL else new_indexes(scratch, 0)
    load_node(scratch, node, span)
    node.excess_raising -= problem.raising_per_value * span.count * n_active[0]
    if queue != NULL and <int64_t>span.count * n_active[0] >= queue.parallel_values:
        with gil:
            (<object>queue.run_parallel)(n_active[0])
    else:
        score_columns(scratch, scratch, ColumnRange(0, n_active[0]))
    if scratch.indexes != NULL and scratch.parent_indexes.inheritance == BY_PARTITION:
        scratch.parent_indexes.inheritance = FROM_PARTS
    for n in reversed(range(n_active[0])):
        if scratch.scores[columns[n]].is_constant:
            n_active[0] -= 1
            columns[n], columns[n_active[0]] = columns[n_active[0]], columns[n]
    node.column = choose_column(scratch, n_active[0])
    if node.column != NO_COLUMN and not problem.n_categories[node.column]:
        place_threshold(problem, node, &scratch.scores[node.column])
    if node.column == NO_COLUMN and scratch.indexes != NULL:
        release(&scratch.thread.pool, scratch.indexes)
    return node.column != NO_COLUMN


cdef inline Partition* partition_c45_node(
    C45Scratch* scratch, C45Node* node, FractionSpan span, Partition* outer, int32_t n_active,
    bint after_raising,
) except NULL nogil:
    cdef Partition* partition = open_partition(scratch, node, span, outer)
    partition.n_active, partition.after_raising = n_active, after_raising
    node.saw_missing = partition.missing.count > 0
    return partition


cdef Partition* enter_c45_node(
    C45Scratch* scratch, C45Node* node, FractionSpan span, Partition* outer, const TaskQueue* queue
) except? NULL nogil:
    """Weigh a node, and search it on its first visit.

    Return its partition, or `outer` if the node is a leaf. Without `outer`, the caller sets
    `scratch.parent_indexes`.
    """
    cdef int32_t n_active = scratch.problem.n_varying if outer == NULL else outer.n_active
    cdef bint after_raising = outer != NULL and outer.after_raising
    cdef bint splits = node.first_child != NULL
    cdef Partition* partition
    if outer != NULL:
        scratch.parent_indexes = outer.indexes
    scratch.indexes, scratch.is_right_child = NULL, outer != NULL and outer.n_taken == 2
    count_work(&scratch.thread, 4 * <int64_t>span.count + scratch.problem.n_classes)
    set_node_weights(scratch.problem, node, span)
    if not (after_raising or node.searched):
        node.searched = True
        node.training_errors = errors_in(scratch.problem, class_weights_of(node), node.weight)
        splits = search_c45_node(scratch, node, span, &n_active, queue)
        scratch.thread.n_in_leaves += 0 if splits else round_to_int(node.n_rows)
    if splits:
        partition = partition_c45_node(scratch, node, span, outer, n_active, after_raising)
        if scratch.indexes != NULL:
            pass_on_indexes(scratch, partition)
        return partition
    make_leaf(scratch.problem, node)
    node.is_finished = True
    return outer


cdef inline bint defer_subtree(
    C45Scratch* scratch, TaskQueue* queue, C45Node* node, FractionSpan span,
    const Partition* outer,
) except -1 nogil:
    """Queue a subtree as a task if its size suits, and return whether it was queued."""
    if queue == NULL:
        return False
    if not queue.min_fractions <= span.count <= min(queue.max_fractions, queue.capacity):
        return False
    cdef RowFraction* fractions = <RowFraction*>allocate(
        &scratch.thread.pool, span.count * sizeof(RowFraction)
    )
    memcpy(fractions, span.fractions, span.count * sizeof(RowFraction))
    queue.tasks[queue.count] = SubtreeTask(
        node, FractionSpan(fractions, span.count), outer.indexes != NULL
    )
    queue.count += 1
    queue.capacity -= span.count
    return True


cdef int grow_and_prune(
    C45Scratch* scratch, C45Node* top, FractionSpan span, C45Indexes* indexes, TaskQueue* queue
) except -1 nogil:
    """Grow and prune a subtree, skipping the parts that are finished.

    With a queue, only grow its top. A later call without a queue prunes that. The top
    node inherits its sorted indexes from `indexes`, which may be NULL.
    """
    scratch.parent_indexes = indexes
    cdef Partition* partition = enter_c45_node(scratch, top, span, NULL, queue)
    cdef C45Node* node
    cdef bint is_raised
    while partition != NULL:
        if take_branch(scratch, partition, &span):
            node = branch_child(partition)
            if node == NULL:
                node = add_child(scratch, partition)
            if partition.after_raising or not (
                node.is_finished or defer_subtree(scratch, queue, node, span, partition)
            ):
                partition = enter_c45_node(scratch, node, span, partition, queue)
            continue
        node, span = partition.node, partition.span
        node.is_finished = queue == NULL
        is_raised = (
            node.is_finished and not scratch.problem.is_id3 and prune_node(scratch, partition)
        )
        partition = close_partition(scratch, partition)
        if is_raised:
            partition = partition_c45_node(scratch, node, span, partition, 0, True)
    return 0
