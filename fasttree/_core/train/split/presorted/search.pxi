# The presorted search: exact gains for the cuts of a list that its screen shortlists.

cdef enum:
    SHORT_LIST = 4  # no longer than this, and screening again costs more than it saves


cdef int try_span(
    Worker* worker, Node* node, Cell* passed, int32_t source, int32_t first, int32_t last
) except -1 nogil:
    """Try the cuts of a list from one position to another."""
    cdef const List* listed = &node.lists[source]
    cdef Cell* missing = <Cell*>worker.tallies[1]
    cdef Cell* known = <Cell*>worker.tallies[2]
    cdef int32_t position
    cdef Cut cut
    cut.column = listed.column
    cut.kind = LISTED
    cut.source = source
    cut.n_missing = missing_from(node, listed)
    cut.tally_is_right = listed.rest == REST_LOWEST
    first = max(first, 1)
    if cut.n_missing:
        tally_rest(node, listed, missing, known)
        if node.problem.surrogates:
            narrow_scope(node, known, listed.length)

    if node.problem.criterion.kind == ABSOLUTE_ERROR:
        if Cell is Sum or Cell is WeightedSum:
            try_median_span(worker, node, passed, &cut, first, last)
    else:
        clear_tally(passed, node.classes)
        tally_entries(node, passed, listed.entries, first - 1)
        for position in range(first, last + 1):
            tally_entries(node, passed, listed.entries + position - 1, 1)
            if position == listed.length or listed.entries[position] & NEW_VALUE:
                cut.position = position
                try_cut(node, passed, position, missing, &cut)
                spend(worker, node.classes.count)
    widen_scope(node)
    return spend(worker, last)


cdef inline double winning_floor(const Node* node) noexcept nogil:
    """Return the least estimate that a cut as good as the best so far can have."""
    return at_least(&node.screen, node.best.floor / node.screen.unit)


cdef inline double column_floor(const Node* node, int32_t column) noexcept nogil:
    """Likewise for one column, which needs a higher merit if it would lose a tie."""
    if node.best.merit == NO_SPLIT or not outranks(node, node.best.cut.column, column):
        return winning_floor(node)
    return at_least(&node.screen, (node.best.merit + 0.49) * node.step / node.screen.unit)


cdef int search_list(Worker* worker, Node* node, Cell* passed, int32_t source) except -1 nogil:
    cdef const List* listed = &node.lists[source]
    cdef double floor = column_floor(node, listed.column), guess
    cdef int32_t position
    cdef Findings found
    if node.problem.random_cuts:
        position = random_position(node, source)
        return try_span(worker, node, passed, source, position, position)
    if min(listed.peak, node.ceiling) < floor:
        return 0
    if listed.length <= SHORT_LIST or not is_screened(node, listed):
        return try_span(worker, node, passed, source, 1, listed.length)

    # The list's peak most likely raises the floor. Assume so, and look again if it did not.
    guess = floor
    if listed.peak != UNDRAWN:
        guess = sure_floor(node, listed.peak)
    while True:
        guess = max(guess, floor)
        found = screen_list(worker, node, listed, guess * node.screen.trust)
        if found.first <= found.last:
            try_span(worker, node, passed, source, found.first, found.last)
        floor = column_floor(node, listed.column)
        if floor >= guess:
            return 0
        guess = floor


cdef inline int32_t drop_spent_lists(Worker* worker, Node* node) except -2 nogil:
    """Return which of the others has the highest peak, or -1 if none is drawn."""
    cdef int32_t n_lists = node.n_lists, n_kept = 0, top = -1, i
    cdef double top_peak = -1, peak
    cdef List* lists = node.lists
    for i in range(n_lists):
        peak = lists[i].peak
        lists[n_kept] = lists[i]
        if top_peak < peak < UNDRAWN:
            top_peak, top = peak, n_kept
        n_kept += peak >= 0
    node.n_lists = n_kept
    if n_lists > 4 * n_kept + 64:  # a sparse table's nodes shed most, and may wait long
        node.lists = <List*>borrow(&worker.pool, (n_kept + 1) * sizeof(List))
        memcpy(node.lists, lists, n_kept * sizeof(List))
        give_back(&worker.pool, lists)
    return top


cdef inline int search_lists(Worker* worker, Node* node, Cell* passed) except -1 nogil:
    """The list with the highest peak goes first, and seldom leaves the others a chance."""
    cdef int32_t top = drop_spent_lists(worker, node), i
    cdef double floor
    if top < 0 or node.lists[top].peak < winning_floor(node):
        return 0
    search_list(worker, node, passed, top)
    floor = winning_floor(node)
    for i in range(node.n_lists):
        if floor <= node.lists[i].peak < UNDRAWN and i != top:
            search_list(worker, node, passed, i)
            floor = winning_floor(node)
    return 0


cdef inline void mark_by_list(Node* node) noexcept nogil:
    """Mark the sides of the best cut, and note what places its threshold."""
    cdef Cut* cut = &node.best.cut
    cdef const List* listed = &node.lists[cut.source]
    cdef const uint32_t* entries = listed.entries
    cdef uint8_t* side = node.problem.rows.side + node.start
    cdef int32_t number_mask = numbers_of(node), first = 0, end = cut.position, i
    cdef uint8_t near = cut.tally_is_right, marked = near

    cut.neighbours[near] = listed_row(node, listed, cut.position - 1)
    cut.neighbours[1 - near] = row_at(node, listed, cut.position)

    # Mark the side that is wholly in the list; the smaller, if both are.
    if cut.missing_left or (listed.length == node.count and 2 * cut.position > node.count):
        first, end, marked = cut.position, listed.length, 1 - near
    memset(side, 1 - marked, node.count)
    if cut.n_missing and node.problem.surrogates:
        memset(side, UNDECIDED, node.count)
        for i in range(cut.position, listed.length):
            side[row_number(entries[i], number_mask)] = 1
    for i in range(first, end):
        side[row_number(entries[i], number_mask)] = marked
    cut.kind = MARKED
    if node.problem.random_cuts or node.problem.surrogates:
        place_cut(node)


cdef void place_cut(Node* node) noexcept nogil:
    """A random threshold needs its list, and surrogates a threshold to follow."""
    cdef Cut* cut = &node.best.cut
    cdef const Source* source = &node.problem.sources[cut.column]
    cut.placed = place_between(
        source,
        value_at(source, cut.neighbours[0]),
        value_at(source, cut.neighbours[1]),
        random_threshold(node, cut.source) if node.problem.random_cuts else NAN,
    )
    cut.neighbours[0] = NO_ROW
