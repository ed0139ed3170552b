# Expanding a node: make its split, hand its columns down, and find the children's splits.
#
# Handing down is most of the work. It goes column by column, so threads can share it.

cdef enum:
    RECORDS_PER_BLOCK = 340
    BATCH_ENTRIES = 4096  # lists are screened while still in cache, but not straight after a store


cdef struct Division:
    Node* parent
    Node* children[2]  # NULL for a leaf
    int32_t starts[2]
    int32_t counts[2]
    Routing routing


# The split itself -----------------------------------------------------------------------


cdef inline void mark_by_list(const Node* node, Record* record) noexcept nogil:
    cdef const Cut* cut = &node.best.cut
    cdef const List* listed = &node.lists[cut.source]
    cdef const uint32_t* index = node.problem.rows.index + node.start
    cdef const uint32_t* entries = listed.entries
    cdef uint8_t* side = node.problem.rows.side + node.start
    cdef int32_t number_mask = numbers_of(node), first = 0, end = cut.position, i
    cdef uint8_t near = cut.tally_is_right, marked = near

    record.neighbours[near] = index[row_number(entries[cut.position - 1], number_mask)]
    record.neighbours[1 - near] = listed.rest_row
    if cut.position < listed.length:
        record.neighbours[1 - near] = index[row_number(entries[cut.position], number_mask)]

    # Mark the side that is wholly in the list; the smaller, if both are.
    if cut.missing_left or (listed.length == node.count and 2 * cut.position > node.count):
        first, end, marked = cut.position, listed.length, 1 - near
    memset(side, 1 - marked, node.count)
    for i in range(first, end):
        side[row_number(entries[i], number_mask)] = marked


cdef void mark_by_codes(Worker* worker, const Node* node, Record* record) noexcept nogil:
    cdef const Cut* cut = &node.best.cut
    cdef const uint32_t* index = node.problem.rows.index + node.start
    cdef uint8_t* side = node.problem.rows.side + node.start
    cdef uint8_t* codes = worker.codes
    cdef uint8_t below = cut.position, above = next_code(node, cut.source, below)
    cdef uint8_t highest = node.problem.counted[cut.source].n_bins - 1 - cut.missing_left
    cdef int32_t count = node.count, i
    gather_codes(node, cut.source, codes)
    record.neighbours[0] = index[find_code(codes, count, below)]
    record.neighbours[1] = index[find_code(codes, count, above)]
    for i in range(count):
        side[i] = (codes[i] > below) & (codes[i] <= highest)


cdef inline Record* make_split(Worker* worker, const Node* node) except NULL nogil:
    """Record a node's best split, and divide its rows."""
    cdef const Cut* cut = &node.best.cut
    if worker.n_records == 0:
        worker.records = <Record*>borrow(&worker.pool, RECORDS_PER_BLOCK * sizeof(Record))
        worker.n_records = RECORDS_PER_BLOCK
    cdef Record* record = worker.records
    worker.records += 1
    worker.n_records -= 1
    worker.n_splits += 1
    node.link[0] = record
    record.children[0] = record.children[1] = NULL
    record.gain = node.best.gain
    record.column = cut.column
    record.n_left = cut.n_below + cut.missing_left * cut.n_missing
    record.missing = MISSING_UNSEEN
    if cut.n_missing:
        record.missing = MISSING_LEFT if cut.missing_left else MISSING_RIGHT
    if cut.listed:
        mark_by_list(node, record)
    else:
        mark_by_codes(worker, node, record)
    divide_rows(&node.problem.rows, node.start, node.count, record.n_left, worker.spill)
    return record


# Before the columns are handed down -----------------------------------------------------


cdef inline int open_child(
    Worker* worker, Division* division, int side, Record** link
) except -1 nogil:
    """Set one of a division's children, unless it is a leaf already."""
    cdef const Node* parent = division.parent
    cdef Node* child
    if may_split(parent.problem, division.counts[side], parent.depth + 1):
        child = new_node(worker, parent.problem, parent.n_lists, parent.n_counted)
        child.link = link
        child.start = division.starts[side]
        child.count = division.counts[side]
        child.depth = parent.depth + 1
        child.seed = scramble(parent.seed, side)
        if open_node(child, parent if child.depth else NULL, side):
            child.n_lists = parent.n_lists
            if child.drawn != NULL:
                draw_columns(child)
            division.children[side] = child
            return 0
        drop_node(worker, child)
    worker.n_settled += division.counts[side]
    return 0


cdef int plan_counting(Worker* worker, Division* division) except -1 nogil:
    """Give each child a histogram or, if it is small or none is free, room for lists."""
    cdef Node* parent = division.parent
    cdef int larger = division.counts[1] > division.counts[0], turn
    cdef Node* child
    for turn in range(2):
        child = division.children[larger ^ turn]
        if child == NULL:
            continue
        if worth_counting(parent, child.count):
            if turn == 0 and parent.histogram != NULL:
                child.histogram, parent.histogram = parent.histogram, NULL
            else:
                child.histogram = take_slot(<Shelf*>parent.problem.histograms)
        if child.histogram != NULL:
            child.n_counted = parent.n_counted
            memcpy(child.counted, parent.counted, parent.n_counted * sizeof(int32_t))
        else:
            child.n_lists += parent.n_counted
            child.own_lists = borrow(
                &worker.pool, <size_t>child.count * parent.n_counted * sizeof(uint32_t)
            )
    return 0


cdef inline void plan_routing(Division* division) noexcept nogil:
    """Write the children's entries, and the routing from the parent's to them."""
    cdef const Node* parent = division.parent
    cdef const Rows* rows = &parent.problem.rows
    cdef uint32_t* place = rows.place + parent.start
    cdef const uint32_t* entry = rows.entry + parent.start
    cdef int32_t i
    cdef int side
    for side in range(2):
        if division.children[side] != NULL and division.children[side].n_lists:
            prepare_screen(division.children[side], side)
        elif parent.n_lists:
            memset(
                rows.entry + division.starts[side], side, division.counts[side] * sizeof(uint32_t)
            )
    if parent.n_lists:
        for i in range(parent.count):
            place[i] = entry[place[i]]
    division.routing = Routing(place, parent.count, numbers_of(parent))


# Handing down ---------------------------------------------------------------------------


cdef inline void screen_lists(Worker* worker, Node* node, int32_t first, int32_t end) noexcept nogil:
    cdef List* listed
    cdef int32_t i
    for i in range(first, end):
        listed = &node.lists[i]
        if listed.length == 0:
            listed.peak = -1
        elif is_drawn(node, listed.column):
            listed.peak = screen_list(worker, node, listed, INFINITY).peak
        else:
            listed.peak = INFINITY


cdef inline int hand_down_lists(Worker* worker, const Division* division, Share share) except -1 nogil:
    cdef Node* left = <Node*>division.children[0]
    cdef Node* right = <Node*>division.children[1]
    cdef Routing routing = division.routing
    cdef int32_t first = share.first, n_left, i
    cdef int64_t n_entries = 0
    cdef const List* listed
    for i in range(share.first, share.end):
        listed = &division.parent.lists[i]
        n_left = partition_list(listed.entries, listed.length, routing, worker.spill)
        if left != NULL:
            left.lists[i] = listed[0]
            left.lists[i].length = n_left
        if right != NULL:
            right.lists[i] = listed[0]
            right.lists[i].entries += n_left
            right.lists[i].length -= n_left
        n_entries += listed.length
        if n_entries >= BATCH_ENTRIES or i + 1 == share.end:
            if left != NULL:
                screen_lists(worker, left, first, i + 1)
            if right != NULL:
                screen_lists(worker, right, first, i + 1)
            spend(worker, n_entries + 16 * (i + 1 - first))
            first = i + 1
            n_entries = 0
    return 0


cdef int hand_down_counts(Worker* worker, const Division* division, Share share) except -1 nogil:
    cdef const Node* parent = division.parent
    cdef int smaller = division.counts[1] <= division.counts[0], side
    cdef Node* small = <Node*>division.children[smaller]
    cdef Node* large = <Node*>division.children[1 - smaller]
    cdef Node* child
    cdef List* listed
    cdef int32_t i
    cdef bint small_counts = small != NULL and small.histogram != NULL
    if small_counts:
        recount(worker, small, share)
    if large != NULL and large.histogram != NULL:  # it holds the parent's counts
        if large.rescaled:
            recount(worker, large, share)
        elif small_counts and not small.rescaled:
            subtract_histogram(large, small, share)
        else:
            count_rows(worker, large, share, division.starts[smaller], division.counts[smaller], -1)

    for side in range(2):
        child = <Node*>division.children[side]
        if child != NULL and child.histogram == NULL:
            for i in range(share.first, share.end):
                listed = &child.lists[parent.n_lists + i]
                listed.entries = <uint32_t*>child.own_lists + <Py_ssize_t>i * child.count
                list_counted(worker, child, parent.counted[i], listed)
                screen_lists(worker, child, parent.n_lists + i, parent.n_lists + i + 1)
                spend(worker, child.count)
    return 0


cdef inline Share share_of(int64_t count, int part, int n_parts) noexcept nogil:
    if n_parts == 1:
        return Share(0, count)
    return Share(count * part // n_parts, count * (part + 1) // n_parts)


cdef int hand_down(Worker* worker, const Division* division, int part, int n_parts) except -1 nogil:
    """Bring a part of the parent's columns to the children, ready for their search."""
    hand_down_lists(worker, division, share_of(division.parent.n_lists, part, n_parts))
    if division.parent.n_counted:
        hand_down_counts(worker, division, share_of(division.parent.n_counted, part, n_parts))
    return 0


# The whole step -------------------------------------------------------------------------


cdef inline void lay_out(Division* division, Node* parent, int32_t n_left) noexcept nogil:
    division.parent = parent
    division.children[0] = division.children[1] = NULL
    division.starts[0] = parent.start
    division.starts[1] = parent.start + n_left
    division.counts[0] = n_left
    division.counts[1] = parent.count - n_left


cdef inline int finish_division(Worker* worker, Division* division, void* crew) except -1 nogil:
    """Leave only the children that have a split to make.

    `crew` is NULL, or a Python callable that runs `hand_down` on several threads.
    """
    cdef Node* child
    cdef int side
    if division.children[0] != NULL or division.children[1] != NULL:
        if division.parent.n_counted:
            plan_counting(worker, division)
        plan_routing(division)
        if crew == NULL:
            hand_down(worker, division, 0, 1)
        else:
            with gil:
                (<object>crew)(<size_t>division)
    for side in range(2):
        child = division.children[side]
        if child != NULL and not find_split(worker, child):
            worker.n_settled += child.count
            if child.own_lists != NULL:
                give_back(&worker.pool, child.own_lists)
            drop_node(worker, child)
            division.children[side] = NULL
    drop_node(worker, division.parent)
    return 0


cdef int expand(Worker* worker, Node* node, Division* division, void* crew) except -1 nogil:
    cdef Record* record = make_split(worker, node)
    cdef int side
    lay_out(division, node, record.n_left)
    for side in range(2):
        open_child(worker, division, side, &record.children[side])
    spend(worker, 8 * <int64_t>node.count)
    return finish_division(worker, division, crew)
