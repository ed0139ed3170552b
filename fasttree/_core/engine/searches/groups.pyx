# A node's rows, grouped by their level of a nominal column.
#
# Missing values are one more group. In a column of many levels, those that are rare in the
# node are pooled in another, so that the column cannot win by memorising rows.

cdef struct Group:
    double key  # for ordering
    int32_t level  # n_levels if missing, and one more for the pool
    int32_t n_rows
    void* tally
    bint left


cdef struct Grouping:
    Nominal column
    int32_t source
    Group* groups
    int32_t count
    uint32_t* row_levels  # by row number, the level of its group; NULL if made from bins


cdef inline void gather_levels(const Node* node, int32_t source, uint32_t* levels) noexcept nogil:
    cdef const int32_t* column = node.problem.levels + source
    cdef const uint32_t* index = node.problem.rows.index + node.start
    cdef Py_ssize_t width = node.problem.n_nominal, i
    for i in range(node.count):
        levels[i] = column[index[i] * width]


cdef inline bint pools_levels(const Problem* problem, Nominal column) noexcept nogil:
    return column.n_levels > problem.pooled_levels


cdef void gather_pooled_levels(
    Worker* worker, const Node* node, int32_t source, uint32_t* levels
) noexcept nogil:
    """Write the level of each row's group. In pooling, whole weights count as so many rows."""
    cdef const Problem* problem = node.problem
    cdef Nominal column = problem.nominal[source]
    cdef const double* weight = problem.rows.weight if problem.whole_weights else NULL
    cdef int32_t* sizes = worker.level_slots
    cdef uint8_t* rare = worker.codes
    cdef int32_t i
    gather_levels(node, source, levels)
    if not pools_levels(problem, column):
        return
    for i in range(node.count):
        sizes[levels[i]] += 1 if weight == NULL else <int32_t>weight[node.start + i]
    sizes[column.n_levels] = problem.rare_rows
    for i in range(node.count):
        rare[i] = sizes[levels[i]] < problem.rare_rows
    sizes[column.n_levels] = 0
    for i in range(node.count):
        sizes[levels[i]] = 0
        levels[i] = column.n_levels + 1 if rare[i] else levels[i]


cdef inline int make_groups(
    Worker* worker, const Node* node, Grouping* grouping, Py_ssize_t room
) except -1 nogil:
    """The caller gives `groups` back."""
    cdef size_t tally_size = node.problem.tally_size
    cdef Py_ssize_t i
    grouping.groups = <Group*>borrow(&worker.pool, room * (sizeof(Group) + tally_size))
    for i in range(room):
        grouping.groups[i].tally = <char*>(grouping.groups + room) + i * tally_size
    return 0


cdef inline int group_rows(
    Worker* worker, const Node* node, Cell* _kind, Grouping* grouping
) except -1 nogil:
    cdef Rows rows = node.problem.rows
    cdef uint32_t* levels = worker.row_levels
    cdef int32_t* slots = worker.level_slots
    cdef int32_t* present = <int32_t*>worker.spill
    cdef int32_t count = 0, n_rows = node.count, output, i
    cdef Group* group
    cdef Cell* tallies
    cdef Scale scale
    grouping.row_levels = levels
    gather_pooled_levels(worker, node, grouping.source, levels)
    for i in range(n_rows):
        present[count] = levels[i]
        count += slots[levels[i]] == 0
        slots[levels[i]] = 1
    grouping.count = count
    make_groups(worker, node, grouping, count)
    for i in range(count):
        slots[present[i]] = i * node.problem.n_cells
        clear_tally(<Cell*>grouping.groups[i].tally, node.classes)
    tallies = <Cell*>grouping.groups[0].tally
    for output in range(rows.n_outputs):
        scale = output_scale(node, output)
        for i in range(n_rows if count > 1 else 0):
            add_row(tallies + slots[levels[i]], &rows, node.start + i, output, &scale)
    for i in range(count):
        group = &grouping.groups[i]
        slots[present[i]] = 0
        group.level = present[i]
        group.n_rows = per_output(node, rows_in(<Cell*>group.tally, node.classes))
    return spend(worker, 4 * <int64_t>n_rows)


cdef inline int group_bins(
    Worker* worker, const Node* node, Cell* _kind, Grouping* grouping
) except -1 nogil:
    cdef const Problem* problem = node.problem
    cdef int32_t n_bins = problem.counted[grouping.column.counted].n_bins, count = 0, level, n_rows
    cdef Cell* tally = <Cell*>words_of(node, grouping.column.counted)
    cdef bint pools = pools_levels(problem, grouping.column)
    cdef Group pool = Group(0, grouping.column.n_levels + 1, 0, worker.tallies[3], False)
    grouping.row_levels = NULL
    grouping.groups = <Group*>borrow(&worker.pool, n_bins * sizeof(Group))
    clear_tally(<Cell*>pool.tally, node.classes)
    for level in range(n_bins):
        n_rows = per_output(node, rows_in(tally, node.classes))
        if pools and level < grouping.column.n_levels and size_of(node, tally) < problem.rare_rows:
            add_tally(<Cell*>pool.tally, tally, node.classes, 1)
            pool.n_rows += n_rows
        elif n_rows:
            grouping.groups[count] = Group(0, level, n_rows, tally, False)
            count += 1
        tally += problem.n_cells
    if pool.n_rows:
        grouping.groups[count] = pool
        count += 1
    grouping.count = count
    return 0


cdef inline double tally_weight(const Node* node, const Cell* tally) noexcept nogil:
    cdef double weight = 0
    cdef int32_t n
    if Cell is Sum or Cell is WeightedSum:
        return weight_of(tally, &node.scale)
    else:
        for n in range(node.class_ends[0]):
            weight += weight_of(&tally[node.classes.labels[n]], &node.scale)
        return weight


cdef inline double size_of(const Node* node, const Cell* tally) noexcept nogil:
    if node.problem.whole_weights:
        return tally_weight(node, tally)
    return per_output(node, rows_in(tally, node.classes))


cdef int compare_groups(const void* one, const void* other) noexcept nogil:
    cdef const Group* first = <const Group*>one
    cdef const Group* second = <const Group*>other
    if first.key != second.key:
        return -1 if first.key < second.key else 1
    return first.level - second.level


cdef inline void sort_groups(Grouping* grouping) noexcept nogil:
    """By key, and then by level."""
    cdef Group* groups = grouping.groups
    cdef Group group
    cdef int32_t i, place
    if grouping.count > 2 * SHORT_RUN:
        qsort(groups, grouping.count, sizeof(Group), compare_groups)
        return
    for i in range(1, grouping.count):
        group, place = groups[i], i
        while place and compare_groups(&groups[place - 1], &group) > 0:
            groups[place] = groups[place - 1]
            place -= 1
        groups[place] = group


cdef inline void sort_by_level(Grouping* grouping) noexcept nogil:
    cdef int32_t i
    for i in range(grouping.count):
        grouping.groups[i].key = 0
    sort_groups(grouping)


cdef void number_groups(
    Worker* worker, const Node* node, const Grouping* grouping, uint32_t* group_of
) noexcept nogil:
    """Write each row's place among the groups; their count if it is in none."""
    cdef int32_t i
    for i in range(grouping.count):
        worker.level_slots[grouping.groups[i].level] = grouping.count - i
    for i in range(node.count):
        group_of[i] = grouping.count - worker.level_slots[grouping.row_levels[i]]
    for i in range(grouping.count):
        worker.level_slots[grouping.groups[i].level] = 0


cdef Test* test_of_groups(Worker* worker, Grouping* grouping) except NULL nogil:
    """List the levels of each side. Those of the pool are the unlisted ones."""
    cdef Test* test = new_test(worker, grouping.column.column, grouping.count)
    cdef int32_t* levels = levels_of(test)
    cdef const Group* group
    cdef int32_t side, i
    sort_by_level(grouping)
    for side in range(2):
        for i in range(grouping.count):
            group = &grouping.groups[i]
            if group.left == side:
                continue
            if group.level < grouping.column.n_levels:
                levels[0] = group.level
                levels += 1
                test.n_levels[side] += 1
            elif group.level > grouping.column.n_levels:
                test.flags = OTHERS_RIGHT if side else OTHERS_LEFT
    return test
