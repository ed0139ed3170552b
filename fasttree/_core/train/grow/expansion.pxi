# Expanding a node: make its split, hand its columns down, and find the children's splits.
#
# Handing down is most of the work. It goes column by column, so threads can share it.

cdef enum:
    BATCH_ENTRIES = 4096  # lists are screened while still in cache, but not straight after a store


# Before the columns are handed down -----------------------------------------------------


cdef inline uint32_t* borrow_entries(Worker* worker, size_t count) except NULL nogil:
    return <uint32_t*>borrow(&worker.pool, (count + PADDING) * sizeof(uint32_t))


cdef int plan_counting(Worker* worker, Division* division) except -1 nogil:
    """Give each child a histogram or, if it is small or none is free, room for lists."""
    cdef Node* parent = division.parent
    cdef int larger = division.counts[1] > division.counts[0], turn
    cdef Node* child
    for turn in range(2):
        child = division.children[larger ^ turn]
        if child == NULL:
            continue
        if not is_small(child) and worth_counting(parent, child.count):
            if turn == 0 and parent.histogram != NULL:
                child.histogram, parent.histogram = parent.histogram, NULL
            else:
                child.histogram = take_slot(<Shelf*>parent.problem.histograms)
        if child.histogram != NULL:
            child.n_counted = parent.n_counted
            memcpy(child.counted, parent.counted, parent.n_counted * sizeof(int32_t))
        else:
            child.n_lists += parent.n_counted
            child.own_lists = borrow_entries(worker, <size_t>child.count * parent.n_counted)
    return 0


cdef inline bint routes_by_counts(const Division* division) noexcept nogil:
    cdef const Node* parent = division.parent
    return (
        suits_counts(parent.count)
        and parent.n_lists
        and parent.best.cut.column != NO_COLUMN  # else its lists have no payloads yet
        and may_keep_payloads(division.children[0], parent)
        and may_keep_payloads(division.children[1], parent)
    )


cdef inline void plan_routing(Division* division) noexcept nogil:
    """Write the children's entries, and the routing from the parent's to them."""
    cdef const Node* parent = division.parent
    cdef const Rows* rows = &parent.problem.rows
    cdef uint32_t* place = rows.place + parent.start
    cdef const uint32_t* entry = rows.entry + parent.start
    cdef int32_t i
    cdef int side
    if routes_by_counts(division):
        for side in range(2):
            if division.children[side] != NULL:
                inherit_screen(division.children[side], parent, side)
        division.routing = count_sides(
            rows.side + parent.start, parent.count, numbers_of(parent), place
        )
        return
    for side in range(2):
        if division.children[side] != NULL and division.children[side].n_lists:
            prepare_screen(division.children[side], side)
        elif parent.n_lists:
            memset(
                rows.entry + division.starts[side], side, division.counts[side] * sizeof(uint32_t)
            )
    if parent.n_lists:
        find_places(rows, parent.start, parent.count, division.counts[0])
        for i in range(parent.count):
            place[i] = entry[place[i]]
    division.routing = Routing(place, parent.count, numbers_of(parent), False)


# Handing down ---------------------------------------------------------------------------


cdef inline void screen_lists(
    Worker* worker, Node* node, int32_t first, int32_t end
) noexcept nogil:
    cdef int32_t i
    if not is_small(node):
        for i in range(first, end):
            node.lists[i].peak = list_peak(worker, node, &node.lists[i])


cdef inline int hand_down_lists(
    Worker* worker, const Division* division, Share share
) except -1 nogil:
    cdef Node* left = <Node*>division.children[0]
    cdef Node* right = <Node*>division.children[1]
    cdef Routing routing = division.routing
    cdef const Node* parent = division.parent
    cdef int32_t first = share.first, done = first, n_lists, length, n_left, each_left
    cdef int64_t n_entries = 0
    cdef const List* run
    while done < share.end:
        run = &parent.lists[done]
        n_lists = run_length(run, share.end - done, parent.count)
        length = n_lists * run.length
        n_left = partition_list(run.entries, length, routing, worker.spill)
        each_left = n_left if n_lists == 1 else division.counts[0]
        if left != NULL:
            lay_run(run, n_lists, run.entries, each_left, left.lists + done)
        if right != NULL:
            lay_run(run, n_lists, run.entries + n_left, run.length - each_left, right.lists + done)
        done += n_lists
        n_entries += length
        if n_entries >= BATCH_ENTRIES or done == share.end:
            if left != NULL:
                screen_lists(worker, left, first, done)
            if right != NULL:
                screen_lists(worker, right, first, done)
            spend(worker, (n_entries + 16 * (done - first)) * parent.problem.rows.n_outputs)
            first = done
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
            add_histogram(large, small, large.counted + share.first, share.end - share.first, -1)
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


cdef inline int finish_division(Worker* worker, Division* division, void* crew) except -1 nogil:
    """Leave only the children that have a split to make. Small ones are grown to the end.

    `crew` is NULL, or a Python callable that runs `hand_down` on several threads.
    """
    cdef Node* child
    cdef int side
    cdef bint hands_down = not gathers(division.parent.problem)
    if hands_down and (division.children[0] != NULL or division.children[1] != NULL):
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
        if child == NULL:
            continue
        if hands_down and is_small(child):
            grow_small_tree(worker, child)
        elif find_split(worker, child, NULL):
            continue
        else:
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
