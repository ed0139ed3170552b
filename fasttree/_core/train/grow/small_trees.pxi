# Growing the whole subtree of a small node, by the subset search.
#
# The cuts are listed once, as sets of rows, and each descendant masks its parent's. No sorted index
# is partitioned.
#
# Provides: grow_small_tree
# Uses: util/memory, data/sorted_index, data/rows, state/splits, state/state, state/node_stats,
#     split/presorted/estimates, split/presorted/thresholds, split/subsets/subsets, grow/invariants,
#     grow/find_split, grow/children


cdef inline uint32_t mark_by_subset(
    const SmallTree* tree, const Node* node, SplitRecord* record
) noexcept nogil:
    """Write each row's side, record the rows next to the cut, and return the set of left rows."""
    cdef const SplitCandidate* cut = &node.best.cut
    cdef const SortedIndex* sorted_index = &tree.top.presorted.indexes[cut.source]
    cdef const Rows* rows = &node.problem.rows
    cdef uint32_t passed = cut.position, ahead = node.subsets.members ^ passed
    cdef uint32_t left = ahead if cut.stats_on_right else passed
    cdef int32_t number_mask = number_mask_of(tree.top), last_passed = 0, number = 0
    cdef Py_ssize_t i
    cdef int near = cut.stats_on_right
    record.neighbours[1 - near] = NO_ROW
    for i in range(sorted_index.length):
        number = row_number(sorted_index.entries[i], number_mask)
        if ahead & tree.bits[number]:
            record.neighbours[1 - near] = tree.table_rows[number]
            break
        last_passed = number if passed & tree.bits[number] else last_passed
    if record.neighbours[1 - near] == NO_ROW:
        record.neighbours[1 - near] = next_omitted_row(node, sorted_index)
    record.neighbours[near] = tree.table_rows[last_passed]
    for i in range(node.start, node.start + node.count):
        rows.side[i] = (rows.entry[i] & left) == 0
    return left


cdef int grow_by_subsets(
    ThreadScratch* thread, SmallTree* tree, Node* node, Subsets subsets
) except -1 nogil:
    """Grow a node's subtree, given its cuts. The recursion is under MAX_SMALL_ROWS deep."""
    cdef const Rows* rows = &node.problem.rows
    cdef Children children
    cdef Subsets narrowed
    cdef Node* child
    cdef int side
    node.subsets.in_small_tree, node.subsets.members = True, subsets.members
    tree.subsets = subsets
    if not find_split(thread, node, tree):
        thread.n_in_leaves += node.count
        return 0

    cdef SplitRecord* record = record_split(thread, node)
    cdef uint32_t left = 0
    cdef Py_ssize_t row
    if node.best.cut.kind == CATEGORICAL:
        mark_by_categories(thread, node, record)
        for row in range(node.start, node.start + node.count):
            left |= rows.entry[row] * (1 - rows.side[row])
    else:
        left = mark_by_subset(tree, node, record)
    if SANITIZED:
        check_sides(node, record.n_left)
    partition_rows(rows, node.start, node.count, record.n_left, True, thread.spill)
    init_children(&children, node, record.n_left)
    for side in range(2):
        open_child(thread, &children, side, &record.children[side])
        child = children.nodes[side]
        if child != NULL:
            child.subsets.firsts = node.subsets.firsts
            allocate_subsets(thread, &narrowed, subsets.count)
            narrowed.members = subsets.members ^ left if side else left
            narrow_subsets(subsets, &narrowed)
            grow_by_subsets(thread, tree, child, narrowed)
            release_subsets(thread, narrowed)
            drop_node(thread, child)
    return count_work(thread, subsets.count + 64)


cdef int grow_small_tree(ThreadScratch* thread, Node* top) except -1 nogil:
    cdef const Rows* rows = &top.problem.rows
    cdef SmallTree tree
    cdef Node node = top[0]  # a copy without sorted indexes, so that children allocate none
    cdef int32_t i
    open_small_tree(thread, &tree, top, 2 * <Py_ssize_t>top.count * top.presorted.n_indexes)
    assign_bits(&node)
    tree.subsets.members = node.subsets.members
    list_subsets(thread, top, &tree.subsets)
    node.presorted.n_indexes = 0
    for i in range(top.count):
        tree.table_rows[i] = rows.row_ids[top.start + i]
        tree.bits[i] = rows.entry[top.start + i]
    cdef Subsets subsets = tree.subsets
    grow_by_subsets(thread, &tree, &node, subsets)
    top.best.test = node.best.test
    tree.subsets = subsets
    close_small_tree(thread, &tree)
    return 0
