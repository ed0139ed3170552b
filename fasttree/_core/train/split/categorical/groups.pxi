# A node's rows, grouped by their level of a nominal column.
#
# Missing values are one more group. In a column of many levels, those that are rare in the
# node are pooled in another, so that the column cannot win by memorising rows.

cdef enum:
    MANY_CLASSES = 32  # with more, a group's tally may leave out the classes that it lacks


cdef struct Group:
    double key  # for ordering
    int32_t level  # n_levels if missing, and one more for the pool
    int32_t n_rows
    void* tally
    bint left
    int32_t n_labels
    int32_t* labels  # rising, one for each cell of a sparse tally; NULL for an ordinary tally


cdef struct Grouping:
    Nominal column
    int32_t source
    Group* groups
    int32_t count
    uint32_t* row_levels  # by row number, the level of its group; NULL if made from bins


cdef inline int32_t n_cells_in(const Node* node, const Group* group) noexcept nogil:
    return node.classes.count if group.labels == NULL else group.n_labels


cdef inline int32_t label_in(
    const Node* node, const Cell* kind, const Group* group, int32_t n
) noexcept nogil:
    """Return where a group's nth cell belongs in an ordinary tally."""
    return nth_cell(kind, node.classes, n) if group.labels == NULL else group.labels[n]


cdef inline const Cell* cell_in(
    const Node* node, const Cell* kind, const Group* group, int32_t n
) noexcept nogil:
    return <const Cell*>group.tally + (
        nth_cell(kind, node.classes, n) if group.labels == NULL else n
    )


cdef inline void add_group(
    const Node* node, Cell* tally, const Group* group, int64_t sign
) noexcept nogil:
    cdef int32_t n
    if group.labels == NULL:
        add_tally(tally, <const Cell*>group.tally, node.classes, sign)
        return
    for n in range(group.n_labels):
        add_cell(&tally[group.labels[n]], <const Cell*>group.tally + n, sign)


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


cdef inline int group_densely(
    Worker* worker, const Node* node, Cell* _kind, Grouping* grouping
) except -1 nogil:
    """Give each level that is listed in `spill` a group, with an ordinary tally."""
    cdef Rows rows = node.problem.rows
    cdef const uint32_t* levels = grouping.row_levels
    cdef int32_t* slots = worker.level_slots
    cdef int32_t count = grouping.count, n_cells = node.problem.n_cells, output, i
    cdef Scale scale
    cdef Group* groups = <Group*>borrow(
        &worker.pool, count * (sizeof(Group) + node.problem.tally_size)
    )
    cdef Cell* tallies = <Cell*>(groups + count)
    grouping.groups = groups
    for i in range(count):
        groups[i] = Group(0, worker.spill[i], 0, tallies + i * n_cells, False, 0, NULL)
        slots[groups[i].level] = i * n_cells
        clear_tally(<Cell*>groups[i].tally, node.classes)
    for output in range(rows.n_outputs):
        scale = output_scale(node, output)
        for i in range(node.count if count > 1 else 0):
            add_row(tallies + slots[levels[i]], &rows, node.start + i, output, &scale)
    for i in range(count):
        groups[i].n_rows = per_output(node, rows_in(<Cell*>groups[i].tally, node.classes))
    return 0


cdef void sort_by_class(
    const Node* node, int32_t output, int32_t* starts, int32_t* numbers
) noexcept nogil:
    """Write the numbers of a node's rows in the order of their class. `starts` is scratch space."""
    cdef const Rows* rows = &node.problem.rows
    cdef const uint32_t* labels = rows.label + output * rows.stride + node.start
    cdef int32_t n_cells = node.problem.n_cells, i
    memset(starts, 0, (n_cells + 1) * sizeof(int32_t))
    for i in range(node.count):
        starts[labels[i] + 1] += 1
    for i in range(n_cells):
        starts[i + 1] += starts[i]
    for i in range(node.count):
        numbers[starts[labels[i]]] = i
        starts[labels[i]] += 1


cdef int group_sparsely(
    Worker* worker, const Node* node, Cell* _kind, Grouping* grouping
) except -1 nogil:
    """Likewise, with a cell for each class that the group has."""
    cdef Rows rows = node.problem.rows
    cdef const uint32_t* levels = grouping.row_levels
    cdef int32_t* slots = worker.level_slots
    cdef int32_t count = grouping.count, output, label, i
    cdef Py_ssize_t room = <Py_ssize_t>node.count * rows.n_outputs, start = 0
    cdef Group* groups = <Group*>borrow(
        &worker.pool,
        count * sizeof(Group) + room * sizeof(Cell)
        + (room + node.count + node.problem.n_cells + 1) * sizeof(int32_t),
    )
    cdef Cell* cells = <Cell*>(groups + count)
    cdef int32_t* labels = <int32_t*>(cells + room)
    cdef int32_t* numbers = labels + room
    cdef Group* group
    cdef Cell cell
    grouping.groups = groups
    for i in range(count):
        groups[i] = Group(0, worker.spill[i], 0, NULL, False, 0, NULL)
        slots[groups[i].level] = i
    for i in range(node.count):
        groups[slots[levels[i]]].n_rows += 1
    for i in range(count):
        groups[i].tally, groups[i].labels = cells + start, labels + start
        start += <Py_ssize_t>groups[i].n_rows * rows.n_outputs
    memset(cells, 0, room * sizeof(Cell))
    for output in range(rows.n_outputs):
        sort_by_class(node, output, numbers + node.count, numbers)
        for i in range(node.count):
            group = &groups[slots[levels[numbers[i]]]]
            label = row_cell(&cell, &rows, node.start + numbers[i], output, &node.scale)
            group.n_labels += group.n_labels == 0 or group.labels[group.n_labels - 1] != label
            group.labels[group.n_labels - 1] = label
            add_cell(<Cell*>group.tally + group.n_labels - 1, &cell, 1)
    return 0


cdef inline int group_rows(
    Worker* worker, const Node* node, Cell* kind, Grouping* grouping
) except -1 nogil:
    cdef const Problem* problem = node.problem
    cdef uint32_t* levels = worker.row_levels
    cdef int32_t* slots = worker.level_slots
    cdef uint32_t* present = worker.spill
    cdef int32_t count = 0, n_rows = node.count, i
    grouping.row_levels = levels
    gather_pooled_levels(worker, node, grouping.source, levels)
    for i in range(n_rows):
        present[count] = levels[i]
        count += slots[levels[i]] == 0
        slots[levels[i]] = 1
    grouping.count = count
    if problem.n_classes > MANY_CLASSES and <double>count * problem.n_classes > 4.0 * n_rows:
        group_sparsely(worker, node, kind, grouping)
    else:
        group_densely(worker, node, kind, grouping)
    for i in range(count):
        slots[present[i]] = 0
    return spend(worker, 4 * <int64_t>n_rows)


cdef inline int group_bins(
    Worker* worker, const Node* node, Cell* _kind, Grouping* grouping
) except -1 nogil:
    cdef const Problem* problem = node.problem
    cdef int32_t n_bins = problem.counted[grouping.column.counted].n_bins, count = 0, level, n_rows
    cdef Cell* tally = <Cell*>words_of(node, grouping.column.counted)
    cdef bint pools = pools_levels(problem, grouping.column)
    cdef Group pool = Group(0, grouping.column.n_levels + 1, 0, worker.tallies[3], False, 0, NULL)
    grouping.row_levels = NULL
    grouping.groups = <Group*>borrow(&worker.pool, n_bins * sizeof(Group))
    clear_tally(<Cell*>pool.tally, node.classes)
    for level in range(n_bins):
        n_rows = per_output(node, rows_in(tally, node.classes))
        if pools and level < grouping.column.n_levels and size_of(node, tally) < problem.rare_rows:
            add_tally(<Cell*>pool.tally, tally, node.classes, 1)
            pool.n_rows += n_rows
        elif n_rows:
            grouping.groups[count] = Group(0, level, n_rows, tally, False, 0, NULL)
            count += 1
        tally += problem.n_cells
    if pool.n_rows:
        grouping.groups[count] = pool
        count += 1
    grouping.count = count
    return 0


cdef inline int make_grouping(
    Worker* worker, const Node* node, Cell* kind, int32_t source, Grouping* grouping
) except -1 nogil:
    """The caller gives `groups` back."""
    grouping.source = source
    grouping.column = node.problem.nominal[source]
    if node.histogram != NULL and grouping.column.counted != NO_CODE:
        return group_bins(worker, node, kind, grouping)
    return group_rows(worker, node, kind, grouping)


cdef inline double group_weight(
    const Node* node, const Cell* _kind, const Group* group
) noexcept nogil:
    cdef double weight = 0
    cdef int32_t n
    if group.labels == NULL:
        return tally_weight(node, <const Cell*>group.tally)
    for n in range(group.n_labels):
        if group.labels[n] < node.problem.n_classes:  # of the first output
            weight += weight_of(<const Cell*>group.tally + n, &node.scale)
    return weight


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
