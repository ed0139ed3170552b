# Making a split: recording it, dividing the node's rows, and opening its children.

cdef enum:
    RECORDS_PER_BLOCK = 227  # just under a power of two in bytes


cdef struct Division:
    Node* parent
    Node* children[2]  # NULL for a leaf
    int32_t starts[2]
    int32_t counts[2]
    Routing routing


cdef inline Record* record_split(Worker* worker, const Node* node) except NULL nogil:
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
    record.test = NULL
    record.gain = node.best.gain
    record.column = cut.column
    record.n_left = cut.n_below + cut.missing_left * cut.n_missing
    record.missing = MISSING_UNSEEN
    if cut.n_missing:
        record.missing = MISSING_LEFT if cut.missing_left else MISSING_RIGHT
    return record


cdef void mark_by_levels(Worker* worker, Node* node, Record* record) noexcept nogil:
    cdef Test* test = node.best_test
    cdef const int32_t* listed = levels_of(test)
    cdef uint8_t* side = node.problem.rows.side + node.start
    cdef int32_t* changes = worker.level_slots  # from the side of the unlisted levels
    cdef int32_t missing = node.problem.nominal[node.best.cut.source].n_levels, i
    cdef int others = (test.flags & OTHERS_RIGHT) != 0
    cdef uint32_t* levels = worker.row_levels
    record.test, node.best_test = test, NULL
    gather_levels(node, node.best.cut.source, levels)
    for i in range(test.n_levels[0] + test.n_levels[1]):
        changes[listed[i]] = (i >= test.n_levels[0]) - others
    changes[missing] = 1 - node.best.cut.missing_left - others
    if node.problem.surrogates:
        changes[missing] = UNDECIDED - others
    for i in range(node.count):
        side[i] = others + changes[levels[i]]
    for i in range(test.n_levels[0] + test.n_levels[1]):
        changes[listed[i]] = 0
    changes[missing] = 0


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


cdef inline Record* make_split(Worker* worker, Node* node) except NULL nogil:
    """Record a node's best split, and divide its rows."""
    cdef Record* record = record_split(worker, node)
    cdef Cut* cut = &node.best.cut
    if cut.kind == LISTED:
        mark_by_list(node)
    if cut.kind == COUNTED:
        mark_by_codes(worker, node, record)
    elif cut.kind == NOMINAL:
        mark_by_levels(worker, node, record)
    elif cut.kind == OBLIQUE:
        record.test, node.best_test = node.best_test, NULL
    else:
        record.neighbours = cut.neighbours
        record.placed = cut.placed
    if node.problem.surrogates:
        if record.test == NULL:
            record.test = new_test(worker, cut.column, 0)
            record.test.placed = cut.placed
        route_by_surrogates(worker, node, record)
    divide_rows(&node.problem.rows, node.start, node.count, record.n_left, worker.spill)
    if node.problem.stored != NULL:
        note_positions(&node.problem.rows, node.start, node.count)
    return record


cdef inline void lay_out(Division* division, Node* parent, int32_t n_left) noexcept nogil:
    division.parent = parent
    division.children[0] = division.children[1] = NULL
    division.starts[0] = parent.start
    division.starts[1] = parent.start + n_left
    division.counts[0] = n_left
    division.counts[1] = parent.count - n_left


cdef inline void hand_on_limits(Node* child, const Node* parent, int side) noexcept nogil:
    """Give a child its bounds, and the columns that it may use."""
    cdef const Cut* cut = &parent.best.cut
    cdef int32_t i
    child.n_nominal = parent.n_nominal
    for i in range(parent.n_nominal):
        child.nominal[i] = parent.nominal[i]
    child.bounds[0], child.bounds[1] = parent.bounds[0], parent.bounds[1]
    if parent.problem.monotonic != NULL and cut.column != NO_COLUMN:
        narrow_bounds(
            child.bounds, parent.problem.monotonic[cut.column], side, cut.values[0], cut.values[1]
        )
    for i in range(0 if child.spent == NULL else n_column_words(parent.problem)):
        child.spent[i] = parent.spent[i]
    if child.path != NULL:
        memcpy(child.path, parent.path, n_column_words(parent.problem) * sizeof(uint64_t))
        if cut.column != NO_COLUMN and not has_column(child.path, cut.column):
            flip_column(child.path, cut.column)
    if child.drawn != NULL:
        draw_columns(child)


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
        if open_node(child, parent, side):
            child.n_lists = parent.n_lists
            hand_on_limits(child, parent, side)
            division.children[side] = child
            return 0
        drop_node(worker, child)
    worker.n_settled += division.counts[side]
    return 0
