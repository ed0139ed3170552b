# Keeping each ordered column sorted from a node to its children, for as long as rows are whole.
#
# A child's sorted index lies in the memory of its parent's. Two branches get theirs by a partition.
# With more branches, each sorts its own. Either happens just before the child's column is scored,
# so the index is then in cache, threads share the work, and leaves cost nothing.
#
# A row with a missing value would be in several children's indexes. So below a split that divides
# rows into fractions, nodes have no indexes, and gather every column.
#
# Provides: new_indexes, unsorted_indexes, pass_on_indexes, inherit_index, sort_c45_index
# Uses: simd/operations, util/memory, data/sorted_index, data/routing, data/partition,
#     split/sampled/rank_sorting, c45/state, c45/partition, c45/cells

cdef C45Indexes* new_indexes(C45Scratch* scratch, size_t n_entries) except NULL nogil:
    """Allocate the description of a node's indexes, followed by room for `n_entries` entries."""
    cdef C45Indexes* indexes = <C45Indexes*>allocate(
        &scratch.thread.pool,
        sizeof(C45Indexes) + scratch.problem.n_columns * sizeof(IndexSpan)
        + n_entries * sizeof(uint32_t),
    )
    indexes.by_column, indexes.inheritance = <IndexSpan*>(indexes + 1), BY_SORTING
    return indexes


cdef C45Indexes* unsorted_indexes(C45Scratch* scratch, Py_ssize_t count) except NULL nogil:
    """Allocate memory in which the top node of a subtree can sort its `count` rows."""
    cdef const C45Problem* problem = scratch.problem
    cdef C45Indexes* indexes = new_indexes(scratch, problem.n_ordered * count + PADDING)
    cdef uint32_t* entries = <uint32_t*>(indexes.by_column + problem.n_columns)
    cdef int32_t column
    for column in range(problem.n_columns):
        indexes.by_column[column].entries = entries
        entries += count * (problem.ranks[column].count > 0 and not problem.n_categories[column])
    return indexes


cdef inline void pass_on_indexes(C45Scratch* scratch, Partition* partition) noexcept nogil:
    """Hand the indexes of the node just searched to its partition, and route two branches."""
    cdef const RowFraction* fractions = partition.span.fractions
    cdef uint32_t n_first = partition.branches[0].count, n_left = 0, is_right, i
    if partition.missing.count:
        release(&scratch.thread.pool, scratch.indexes)
        return
    partition.indexes = scratch.indexes
    if partition.n_branches > 2:
        return
    partition.indexes.inheritance = BY_PARTITION
    # The fractions were sorted stably, so the first branch's are in the order of `row_ids`.
    for i in range(<uint32_t>scratch.count):
        is_right = (n_left == n_first) | (fractions[n_left].row != scratch.row_ids[i])
        scratch.routes[i] = (i - n_left if is_right else n_left) << 1 | is_right
        n_left += 1 - is_right
    scratch.n_routes = scratch.count


cdef inline IndexSpan inherit_index(
    const C45Scratch* node_data, C45Scratch* scratch, int32_t column
) noexcept nogil:
    """Return the node's part of its parent's index. The first child to ask partitions that."""
    cdef IndexSpan* parent = &node_data.parent_indexes.by_column[column]
    cdef Routing routing = Routing(node_data.routes, node_data.n_routes, ANY_NUMBER, False)
    if node_data.parent_indexes.inheritance == BY_PARTITION:
        parent.n_left = partition_index(
            parent.entries, parent.length, routing, scratch.thread.spill
        )
    if node_data.is_right_child:
        return IndexSpan(parent.entries + parent.n_left, parent.length - parent.n_left, 0)
    return IndexSpan(parent.entries, parent.n_left, 0)


cdef inline int sort_c45_index(
    const C45Scratch* node_data, C45Scratch* scratch, int32_t column, const uint32_t* gathered
) except -1 nogil:
    """Make the node's index from its gathered ranks, over that of its parent."""
    cdef uint32_t* entries = node_data.parent_indexes.by_column[column].entries
    cdef KnownRanks known_ranks = select_node_ranks(
        node_data, scratch, &scratch.problem.ranks[column], gathered
    )
    if known_ranks.count:
        sort_node_ranks(node_data, scratch, known_ranks)
        memcpy(entries, known_ranks.ranks, known_ranks.count * sizeof(uint32_t))
    node_data.indexes.by_column[column] = IndexSpan(entries, known_ranks.count, 0)
    return 0
