# Sending a node's row fractions down its branches, one branch at a time and in place.
#
# `open_partition` sorts the fractions by branch, and puts those with a missing value first. Each
# `take_branch` then moves the missing ones to just before the next branch's fractions, and gives
# them that branch's share of their weight. So a row needs one extra copy for each split above it at
# which its value is missing, however many branches those splits have.
#
# Provides: Partition, open_partition, take_branch, branch_child, add_child, close_partition
# Uses: util/memory, util/sorting_network, data/gathering, state/state, c45/state

cdef struct Partition:
    # A node whose branches are being visited. The open partitions form a stack.
    Partition* outer  # the partition of the node's parent, or NULL
    C45Node* node
    C45Node** link  # where the child of the current branch is, or is to be inserted
    FractionSpan span  # all the node's fractions
    RowFraction* cursor  # where the fractions with a missing value now begin
    FractionSpan missing  # a copy of the fractions with a missing value, at their full weight
    Branch* branches
    int32_t n_branches, n_taken
    int64_t known_weight  # of the fractions that have a value
    int32_t n_active  # how many of `C45Scratch.columns` may still vary below the node
    C45Indexes* indexes  # the node's, if its children inherit them; the partition owns them
    bint after_raising  # the subtree has been raised, and its new rows are being sent down it


cdef inline int32_t sort_by_threshold(
    C45Scratch* scratch, const C45Node* node, FractionSpan span
) noexcept nogil:
    """Sort a node's fractions by branch, with the missing ones first.

    Describe those and each branch that is not empty in `scratch.branches`, and return how many
    items that makes.
    """
    cdef Ranks ranks = scratch.problem.ranks[node.column]
    cdef RowFraction* missing_fractions = <RowFraction*>scratch.branch_terms
    cdef RowFraction* spare = scratch.spare
    cdef int32_t missing = missing_rank(&ranks), rank, i
    cdef Py_ssize_t n_low = 0, n_high = 0, n_missing = 0, is_high
    cdef int64_t known = 0, high = 0
    cdef int32_t cut = node.cut
    cdef RowFraction fraction
    for i in range(span.count):
        fraction = span.fractions[i]
        rank = rank_of_row(&ranks, fraction.row)
        if rank == missing:
            missing_fractions[n_missing] = fraction
            n_missing += 1
            continue
        is_high = position_of_rank(&ranks, rank) > cut
        span.fractions[n_low] = spare[n_high] = fraction
        n_low, n_high = n_low + 1 - is_high, n_high + is_high
        known, high = known + fraction.weight, high + (fraction.weight & -is_high)
    if n_missing:
        memmove(span.fractions + n_missing, span.fractions, n_low * sizeof(RowFraction))
        memcpy(span.fractions, missing_fractions, n_missing * sizeof(RowFraction))
    memcpy(span.fractions + n_missing + n_low, spare, n_high * sizeof(RowFraction))
    scratch.branches[0] = Branch(NO_RANK, n_missing, 0)
    scratch.branches[1] = Branch(0, n_low, known - high)
    scratch.branches[1 + (n_low > 0)] = Branch(1, n_high, high)
    return 1 + (n_low > 0) + (n_high > 0)


cdef inline int32_t sort_by_categories(
    C45Scratch* scratch, const C45Node* node, FractionSpan span
) noexcept nogil:
    """`sort_by_threshold` for a categorical split: a counting sort of the categories present."""
    cdef Ranks ranks = scratch.problem.ranks[node.column]
    cdef int32_t missing = missing_rank(&ranks), n_used = 1, start = 0, rank, slot, i
    cdef uint32_t* slot_of = scratch.thread.spill
    cdef uint32_t* used = scratch.cells.labels
    cdef Branch* slots = scratch.slots
    used[0] = 0
    for i in range(span.count):
        rank = rank_of_row(&ranks, span.fractions[i].row)
        slot_of[i] = used[n_used] = slot = (rank != missing) * (1 + position_of_rank(&ranks, rank))
        n_used += (slots[slot].count == 0) & (slot != 0)
        slots[slot].count += 1
        slots[slot].weight += span.fractions[i].weight
    sort_keys(used, n_used, used)
    for i in range(n_used):
        slot = used[i]
        scratch.branches[i] = Branch(slot - 1, slots[slot].count, slots[slot].weight)
        slots[slot].count, start = start, start + slots[slot].count
    for i in range(span.count):
        scratch.spare[slots[slot_of[i]].count] = span.fractions[i]
        slots[slot_of[i]].count += 1
    for i in range(n_used):
        slots[used[i]] = Branch(0, 0, 0)
    memcpy(span.fractions, scratch.spare, span.count * sizeof(RowFraction))
    return n_used


cdef Partition* open_partition(
    C45Scratch* scratch, C45Node* node, FractionSpan span, Partition* outer
) except NULL nogil:
    """Sort a node's fractions by branch, and push its partition on the stack."""
    count_work(&scratch.thread, 8 * <int64_t>span.count + 64)
    cdef int32_t n_branches = -1 + (
        sort_by_categories(scratch, node, span) if scratch.problem.n_categories[node.column]
        else sort_by_threshold(scratch, node, span)
    )
    cdef int32_t n_missing = scratch.branches[0].count, n
    cdef Partition* partition = <Partition*>allocate(
        &scratch.thread.pool,
        sizeof(Partition) + n_missing * sizeof(RowFraction) + n_branches * sizeof(Branch),
    )
    memset(partition, 0, sizeof(Partition))
    partition.outer, partition.node, partition.link = outer, node, &node.first_child
    partition.span, partition.cursor = span, span.fractions
    partition.missing = FractionSpan(<RowFraction*>(partition + 1), n_missing)
    partition.branches = <Branch*>(partition.missing.fractions + n_missing)
    partition.n_branches = n_branches
    memcpy(partition.missing.fractions, span.fractions, n_missing * sizeof(RowFraction))
    for n in range(n_branches):
        partition.branches[n] = scratch.branches[1 + n]
        partition.known_weight += partition.branches[n].weight
    return partition


cdef inline void leave_branch(const C45Scratch* scratch, Partition* partition) noexcept nogil:
    """Move the cursor past the branch that was taken last.

    Growing its subtree has mixed its own fractions with the missing ones, so its own are first
    moved to the front.
    """
    cdef Ranks ranks = scratch.problem.ranks[partition.node.column]
    cdef int32_t count = partition.branches[partition.n_taken - 1].count, n_kept = 0, i
    cdef RowFraction* fractions = partition.cursor
    if partition.missing.count:
        for i in range(count + partition.missing.count):
            fractions[n_kept] = fractions[i]
            n_kept += rank_of_row(&ranks, fractions[i].row) != ranks.omitted_rank
    partition.cursor += count


cdef bint take_branch(
    const C45Scratch* scratch, Partition* partition, FractionSpan* span
) noexcept nogil:
    """Set `span` to the fractions of the next branch.

    After the last branch, give the missing fractions their full weight back and return False.
    """
    cdef FractionSpan missing = partition.missing
    cdef int32_t i
    if partition.n_taken:
        leave_branch(scratch, partition)
    memcpy(partition.cursor, missing.fractions, missing.count * sizeof(RowFraction))
    if partition.n_taken == partition.n_branches:
        return False
    cdef Branch branch = partition.branches[partition.n_taken]
    cdef double share = <double>branch.weight / partition.known_weight
    for i in range(missing.count):
        partition.cursor[i].weight = max(<int64_t>(missing.fractions[i].weight * share), 1)
    span[0] = FractionSpan(partition.cursor, missing.count + branch.count)
    partition.n_taken += 1
    while partition.link[0] != NULL and partition.link[0].key < branch.key:
        partition.link = &partition.link[0].next_sibling
    return True


cdef inline C45Node* branch_child(const Partition* partition) noexcept nogil:
    """Return the child at the branch just taken, or NULL if it has none yet."""
    cdef C45Node* child = partition.link[0]
    cdef int32_t key = partition.branches[partition.n_taken - 1].key
    return child if child != NULL and child.key == key else NULL


cdef inline C45Node* add_child(C45Scratch* scratch, Partition* partition) except NULL nogil:
    """Create the child at the branch just taken."""
    cdef C45Node* child = new_c45_node(scratch, partition.branches[partition.n_taken - 1].key)
    child.next_sibling, partition.link[0] = partition.link[0], child
    return child


cdef inline Partition* close_partition(C45Scratch* scratch, Partition* partition) noexcept nogil:
    """Pop a partition off the stack, and return the one that is then on top."""
    cdef Partition* outer = partition.outer
    if partition.indexes != NULL:
        release(&scratch.thread.pool, partition.indexes)
    release(&scratch.thread.pool, partition)
    return outer
