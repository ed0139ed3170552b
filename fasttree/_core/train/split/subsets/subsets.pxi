# The cuts of a small node as sets of rows. In such a node the sorted indexes are too short to be
# worth a pass each.
#
# Each row gets one bit, or as many bits as its whole sample weight. A cut is then the 32-bit set of
# the rows before it, and the cuts of all columns lie in one array. Each cut has a tag that names
# its column. A descendant's cuts are the same sets, masked by its own rows.
#
# Provides: MAX_UNFILTERED_ROWS, MISSING_FIRST, SECOND_INDEX, allocate_subsets, release_subsets,
#     open_small_tree, close_small_tree, assign_bits, rows_in_set, list_subsets, narrow_subsets
# Uses: simd/operations, util/memory, data/sorted_index, data/rows, state/state,
#     split/presorted/estimates, split/presorted/quantized_filter

cdef enum:
    MAX_UNFILTERED_ROWS = 6  # so few rows have few enough splits to give each an exact gain
    MISSING_FIRST = 1  # in a tag: the set includes the column's missing rows
    SECOND_INDEX = 2  # in a tag: the cut is of a sparse column's second sorted index


cdef inline int allocate_subsets(
    ThreadScratch* thread, Subsets* subsets, Py_ssize_t room
) except -1 nogil:
    room += 2 * LANES
    cdef uint32_t* block = <uint32_t*>allocate(&thread.pool, 2 * room * sizeof(uint32_t))
    block[0] = block[room] = 0
    subsets.sets = block + 1
    subsets.tags = block + room + 1
    subsets.count = 0
    return 0


cdef inline void release_subsets(ThreadScratch* thread, Subsets subsets) noexcept nogil:
    release(&thread.pool, subsets.sets - 1)


cdef inline int open_small_tree(
    ThreadScratch* thread, SmallTree* tree, const Node* top, Py_ssize_t room
) except -1 nogil:
    """Allocate a small tree's arrays, with room for `room` cuts."""
    tree.top = top
    allocate_subsets(thread, &tree.subsets, room)
    allocate_subsets(thread, &tree.shortlist, room)
    tree.estimates = <float*>allocate(&thread.pool, (room + LANES) * sizeof(float))
    return 0


cdef inline void close_small_tree(ThreadScratch* thread, SmallTree* tree) noexcept nogil:
    release(&thread.pool, tree.estimates)
    release_subsets(thread, tree.shortlist)
    release_subsets(thread, tree.subsets)


cdef inline void assign_bits(Node* node) noexcept nogil:
    """Write each row's bits to `rows.entry`, and set the node's `members` and `firsts`."""
    cdef const Rows* rows = &node.problem.rows
    cdef Py_ssize_t row
    cdef uint64_t bit = 1, end
    cdef uint32_t firsts = 0
    for row in range(node.start, node.start + node.count):
        end = bit << (repeats_of(rows, row) if node.problem.weights.repeat_bits else 1)
        rows.entry[row] = end - bit
        firsts |= bit
        bit = end
    node.subsets.members, node.subsets.firsts = bit - 1, firsts


cdef inline int32_t rows_in_set(const Node* node, uint32_t bits) noexcept nogil:
    return last_lane(popcount_lanes(broadcast(bits & node.subsets.firsts)))


cdef inline uint32_t add_cuts(
    Subsets* subsets, const Node* top, const SortedIndex* sorted_index, uint32_t passed,
    uint32_t tag,
) noexcept nogil:
    """Append the cuts of a sorted index, given the set of rows that come before it.

    Return that set with the index's rows added.
    """
    cdef const uint32_t* row_bits = top.problem.rows.entry + top.start
    cdef int32_t start = 0
    cdef Ints entries, numbers, bits, sets
    cdef Mask live, cuts
    while start <= sorted_index.length:
        live = first_lanes(sorted_index.length - start)
        entries = load(sorted_index.entries + start, live)
        numbers = (entries >> 1) & broadcast(number_mask_of(top))
        if top.problem.weights.repeat_bits:
            bits = blend(live, table_lookup(row_bits, top.count, numbers), broadcast(0))
        else:
            bits = blend(live, broadcast(1) << numbers, broadcast(0))
        sets = prefix_sum(bits) + broadcast(passed)
        passed = last_lane(sets)
        sets -= bits
        cuts = odd(cuts_among(entries, sorted_index.length - start))
        cuts &= ~(equal(sets, 0) | equal(sets, subsets.members))
        store(subsets.sets + subsets.count, compress(sets, cuts), ALL_LANES)
        store(subsets.tags + subsets.count, broadcast(tag), ALL_LANES)
        subsets.count += count_lanes(cuts)
        start += LANES
    return passed


cdef inline void list_subsets(
    ThreadScratch* thread, const Node* top, Subsets* subsets
) noexcept nogil:
    """Append the cuts of all the node's sorted indexes, with missing values on each side."""
    cdef int32_t i
    cdef const SortedIndex* indexes = top.presorted.indexes
    cdef const SortedIndex* sorted_index
    cdef uint32_t known, tag
    for i in range(top.presorted.n_indexes):
        sorted_index = &indexes[i]
        if sorted_index.length == 0:
            continue
        thread.missing_sets[i] = 0
        tag = 4 * sorted_index.column
        if i and indexes[i - 1].length and indexes[i - 1].column == sorted_index.column:
            tag += SECOND_INDEX
        else:
            thread.column_indexes[sorted_index.column] = i
        known = add_cuts(subsets, top, sorted_index, 0, tag)
        if count_missing(top, sorted_index):
            thread.missing_sets[i] = subsets.members ^ known
            add_cuts(subsets, top, sorted_index, subsets.members ^ known, tag + MISSING_FIRST)


cdef inline void narrow_subsets(Subsets parent, Subsets* child) noexcept nogil:
    """Give a child the cuts that divide its rows, except any that now equals the cut before it."""
    cdef Ints members = broadcast(child.members), sets, tags, changes
    cdef int32_t start = 0, count = 0
    cdef Mask kept
    while start < parent.count:
        sets = load(parent.sets + start, ALL_LANES) & members
        tags = load(parent.tags + start, ALL_LANES)
        changes = sets ^ (load(parent.sets + start - 1, ALL_LANES) & members)
        changes |= tags ^ load(parent.tags + start - 1, ALL_LANES)
        changes = min_lanes(changes, min_lanes(sets, sets ^ members))  # none is negative
        kept = first_lanes(parent.count - start) & ~equal(changes, 0)
        store(child.sets + count, compress(sets, kept), ALL_LANES)
        store(child.tags + count, compress(tags, kept), ALL_LANES)
        count += count_lanes(kept)
        start += LANES
    child.count = count
