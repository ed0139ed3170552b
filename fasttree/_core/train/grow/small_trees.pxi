# Growing the whole subtree of a small node, by the search over subsets.


cdef inline uint32_t mark_by_subset(
    const SmallTree* tree, const Node* node, Record* record
) noexcept nogil:
    """Mark the sides of a node's rows, and return the set of the left ones."""
    cdef const Cut* cut = &node.best.cut
    cdef const List* listed = &tree.top.lists[cut.source]
    cdef const Rows* rows = &node.problem.rows
    cdef uint32_t passed = cut.position, ahead = node.members ^ passed
    cdef uint32_t left = ahead if cut.tally_is_right else passed
    cdef int32_t number_mask = numbers_of(tree.top), last_passed = 0, number = 0
    cdef Py_ssize_t i
    cdef int near = cut.tally_is_right
    record.neighbours[1 - near] = NO_ROW
    for i in range(listed.length):
        number = row_number(listed.entries[i], number_mask)
        if ahead & tree.bits[number]:
            record.neighbours[1 - near] = tree.table_rows[number]
            break
        last_passed = number if passed & tree.bits[number] else last_passed
    if record.neighbours[1 - near] == NO_ROW:
        record.neighbours[1 - near] = row_past(node, listed)
    record.neighbours[near] = tree.table_rows[last_passed]
    for i in range(node.start, node.start + node.count):
        rows.side[i] = (rows.entry[i] & left) == 0
    return left


cdef int grow_by_subsets(
    Worker* worker, SmallTree* tree, Node* node, Subsets subsets
) except -1 nogil:
    """Recurses, to a depth below MAX_SMALL_ROWS."""
    cdef const Rows* rows = &node.problem.rows
    cdef Division division
    cdef Subsets narrowed
    cdef Node* child
    cdef int side
    node.members = subsets.members
    tree.subsets = subsets
    if not find_split(worker, node, tree):
        worker.n_settled += node.count
        return 0

    cdef Record* record = record_split(worker, node)
    cdef uint32_t left = 0
    cdef Py_ssize_t row
    if node.best.cut.kind == NOMINAL:
        mark_by_levels(worker, node, record)
        for row in range(node.start, node.start + node.count):
            left |= rows.entry[row] * (1 - rows.side[row])
    else:
        left = mark_by_subset(tree, node, record)
    divide_rows(rows, node.start, node.count, record.n_left, worker.spill)
    pack_sides(
        rows.entry + node.start, rows.side + node.start, node.count, record.n_left, worker.spill
    )
    lay_out(&division, node, record.n_left)
    for side in range(2):
        open_child(worker, &division, side, &record.children[side])
        child = division.children[side]
        if child != NULL:
            child.firsts = node.firsts
            make_room(worker, &narrowed, subsets.count)
            narrowed.members = subsets.members ^ left if side else left
            narrow_subsets(subsets, &narrowed)
            grow_by_subsets(worker, tree, child, narrowed)
            drop_subsets(worker, narrowed)
            drop_node(worker, child)
    return spend(worker, subsets.count + 64)


cdef int grow_small_tree(Worker* worker, Node* top) except -1 nogil:
    cdef const Rows* rows = &top.problem.rows
    cdef SmallTree tree
    cdef Node node = top[0]  # one without lists, so that its children need no room for any
    cdef int32_t i
    open_small_tree(worker, &tree, top, 2 * <Py_ssize_t>top.count * top.n_lists)
    assign_bits(&node)
    tree.subsets.members = node.members
    list_subsets(worker, top, &tree.subsets)
    node.n_lists = 0
    for i in range(top.count):
        tree.table_rows[i] = rows.index[top.start + i]
        tree.bits[i] = rows.entry[top.start + i]
    cdef Subsets subsets = tree.subsets
    grow_by_subsets(worker, &tree, &node, subsets)
    top.best_test = node.best_test
    tree.subsets = subsets
    close_small_tree(worker, &tree)
    return 0
