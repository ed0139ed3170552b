# Grouping a node's rows by their category in one column, with the stats of each group. A split on
# the column sends some of the groups left.
#
# Missing values form one more group. In a column of many categories, those that are rare in the
# node are pooled in another group, so that the column cannot win by memorising rows.
#
# Provides: MANY_CLASSES, Group, Grouping, n_cells_in, label_in, cell_in, add_group,
#     gather_categories, pools_categories, gather_pooled_categories, make_grouping, group_weight,
#     stats_weight, sort_groups, sort_by_category, number_groups, test_of_groups
# Uses: util/memory, data/byte_codes, data/columns, data/rows, criteria/scales, criteria/stats,
#     state/splits, state/state, state/node_stats, split/presorted/thresholds, split/histogram/build

cdef enum:
    MANY_CLASSES = 32  # with more, a group may have sparse stats: cells only for its own classes
    MAX_INSERTED_GROUPS = 48  # up to so many groups are sorted by insertion
    MAX_BINS_PER_ROW = 3  # in units of `bin_cost`; with more, most of a histogram would be empty


cdef struct Group:
    double key  # what `sort_groups` sorts by
    int32_t category  # `n_categories` for missing values, and `n_categories + 1` for the pool
    int32_t n_rows
    void* stats
    bint left
    int32_t n_labels
    int32_t* labels  # the rising label of each cell of sparse stats; NULL if they are dense


cdef struct Grouping:
    CategoricalColumn column
    int32_t source  # which of the problem's categorical columns it is
    Group* groups
    int32_t count
    uint32_t* row_categories  # by row number, the category of its group; NULL if made from bins


cdef inline int32_t n_cells_in(const Node* node, const Group* group) noexcept nogil:
    return node.classes.count if group.labels == NULL else group.n_labels


cdef inline int32_t label_in(
    const Node* node, const Cell* kind, const Group* group, int32_t n
) noexcept nogil:
    """Return the index that a group's nth cell has in dense stats."""
    return nth_cell(kind, node.classes, n) if group.labels == NULL else group.labels[n]


cdef inline const Cell* cell_in(
    const Node* node, const Cell* kind, const Group* group, int32_t n
) noexcept nogil:
    """Return a group's nth cell."""
    return <const Cell*>group.stats + (
        nth_cell(kind, node.classes, n) if group.labels == NULL else n
    )


cdef inline void add_group(
    const Node* node, Cell* stats, const Group* group, int64_t sign
) noexcept nogil:
    cdef int32_t n
    if group.labels == NULL:
        add_stats(stats, <const Cell*>group.stats, node.classes, sign)
        return
    for n in range(group.n_labels):
        add_cell(&stats[group.labels[n]], <const Cell*>group.stats + n, sign)


cdef inline void gather_categories(
    const Node* node, int32_t source, uint32_t* categories
) noexcept nogil:
    cdef const int32_t* column = node.problem.categorical.categories + source
    cdef const uint32_t* row_ids = node.problem.rows.row_ids + node.start
    cdef Py_ssize_t width = node.problem.categorical.n_columns, i
    for i in range(node.count):
        categories[i] = column[row_ids[i] * width]


cdef inline bint pools_categories(const Problem* problem, CategoricalColumn column) noexcept nogil:
    return column.n_categories > problem.categorical.pooled_categories


cdef void gather_pooled_categories(
    ThreadScratch* thread, const Node* node, int32_t source, uint32_t* categories
) noexcept nogil:
    """Write the category of each row's group, which is the pool's if its own category is rare.

    A row with a whole sample weight counts as that many rows. Missing values are never pooled.
    """
    cdef const Problem* problem = node.problem
    cdef CategoricalColumn column = problem.categorical.columns[source]
    cdef const double* weight = problem.rows.weight if problem.weights.whole else NULL
    cdef int32_t* sizes = thread.category_slots
    cdef uint8_t* rare = thread.codes
    cdef int32_t i
    gather_categories(node, source, categories)
    if not pools_categories(problem, column):
        return
    for i in range(node.count):
        sizes[categories[i]] += 1 if weight == NULL else <int32_t>weight[node.start + i]
    sizes[column.n_categories] = problem.categorical.rare_rows
    for i in range(node.count):
        rare[i] = sizes[categories[i]] < problem.categorical.rare_rows
    sizes[column.n_categories] = 0
    for i in range(node.count):
        sizes[categories[i]] = 0
        categories[i] = column.n_categories + 1 if rare[i] else categories[i]


cdef inline int group_densely(
    ThreadScratch* thread, const Node* node, Cell* _kind, Grouping* grouping
) except -1 nogil:
    """Make a group with dense stats for each category that is listed in `thread.spill`."""
    cdef Rows rows = node.problem.rows
    cdef const uint32_t* categories = grouping.row_categories
    cdef int32_t* slots = thread.category_slots
    cdef int32_t count = grouping.count, n_cells = node.problem.layout.n_cells, output, i
    cdef Scale scale
    cdef Group* groups = <Group*>allocate(
        &thread.pool, count * (sizeof(Group) + node.problem.layout.n_bytes)
    )
    cdef Cell* group_stats = <Cell*>(groups + count)
    grouping.groups = groups
    for i in range(count):
        groups[i] = Group(0, thread.spill[i], 0, group_stats + i * n_cells, False, 0, NULL)
        slots[groups[i].category] = i * n_cells
        clear_stats(<Cell*>groups[i].stats, node.classes)
    for output in range(rows.n_outputs):
        scale = output_scale(node, output)
        for i in range(node.count if count > 1 else 0):
            add_row(group_stats + slots[categories[i]], &rows, node.start + i, output, &scale)
    for i in range(count):
        groups[i].n_rows = per_output(node, rows_in(<Cell*>groups[i].stats, node.classes))
    return 0


cdef void sort_by_class(
    const Node* node, int32_t output, int32_t* starts, int32_t* numbers
) noexcept nogil:
    """Write the numbers of a node's rows in the order of their class. `starts` is scratch space."""
    cdef const Rows* rows = &node.problem.rows
    cdef const uint32_t* labels = rows.label + output * rows.stride + node.start
    cdef int32_t n_cells = node.problem.layout.n_cells, i
    memset(starts, 0, (n_cells + 1) * sizeof(int32_t))
    for i in range(node.count):
        starts[labels[i] + 1] += 1
    for i in range(n_cells):
        starts[i + 1] += starts[i]
    for i in range(node.count):
        numbers[starts[labels[i]]] = i
        starts[labels[i]] += 1


cdef int group_sparsely(
    ThreadScratch* thread, const Node* node, Cell* _kind, Grouping* grouping
) except -1 nogil:
    """Make a group with sparse stats for each category that is listed in `thread.spill`."""
    cdef Rows rows = node.problem.rows
    cdef const uint32_t* categories = grouping.row_categories
    cdef int32_t* slots = thread.category_slots
    cdef int32_t count = grouping.count, output, label, i
    cdef Py_ssize_t room = <Py_ssize_t>node.count * rows.n_outputs, start = 0
    cdef Group* groups = <Group*>allocate(
        &thread.pool,
        count * sizeof(Group) + room * sizeof(Cell)
        + (room + node.count + node.problem.layout.n_cells + 1) * sizeof(int32_t),
    )
    cdef Cell* cells = <Cell*>(groups + count)
    cdef int32_t* labels = <int32_t*>(cells + room)
    cdef int32_t* numbers = labels + room
    cdef Group* group
    cdef Cell cell
    grouping.groups = groups
    for i in range(count):
        groups[i] = Group(0, thread.spill[i], 0, NULL, False, 0, NULL)
        slots[groups[i].category] = i
    for i in range(node.count):
        groups[slots[categories[i]]].n_rows += 1
    for i in range(count):
        groups[i].stats, groups[i].labels = cells + start, labels + start
        start += <Py_ssize_t>groups[i].n_rows * rows.n_outputs
    memset(cells, 0, room * sizeof(Cell))
    for output in range(rows.n_outputs):
        sort_by_class(node, output, numbers + node.count, numbers)
        for i in range(node.count):
            group = &groups[slots[categories[numbers[i]]]]
            label = row_cell(&cell, &rows, node.start + numbers[i], output, &node.scale)
            group.n_labels += group.n_labels == 0 or group.labels[group.n_labels - 1] != label
            group.labels[group.n_labels - 1] = label
            add_cell(<Cell*>group.stats + group.n_labels - 1, &cell, 1)
    return 0


cdef inline int group_rows(
    ThreadScratch* thread, const Node* node, Cell* kind, Grouping* grouping
) except -1 nogil:
    """Make the groups by a pass over the node's rows."""
    cdef const Problem* problem = node.problem
    cdef uint32_t* categories = thread.row_categories
    cdef int32_t* slots = thread.category_slots
    cdef uint32_t* present = thread.spill
    cdef int32_t count = 0, n_rows = node.count, n_classes = problem.layout.n_classes, i
    grouping.row_categories = categories
    gather_pooled_categories(thread, node, grouping.source, categories)
    for i in range(n_rows):
        present[count] = categories[i]
        count += slots[categories[i]] == 0
        slots[categories[i]] = 1
    grouping.count = count
    if n_classes > MANY_CLASSES and <double>count * n_classes > 4.0 * n_rows:
        group_sparsely(thread, node, kind, grouping)
    else:
        group_densely(thread, node, kind, grouping)
    for i in range(count):
        slots[present[i]] = 0
    return count_work(thread, 4 * <int64_t>n_rows)


cdef inline void group_bins(
    ThreadScratch* thread, const Node* node, Cell* stats, int32_t n_bins, Grouping* grouping
) noexcept nogil:
    """Make the groups from the stats of each category. `grouping.groups` must have room."""
    cdef const Problem* problem = node.problem
    cdef int32_t count = 0, category, n_rows
    cdef bint pools = pools_categories(problem, grouping.column)
    cdef Group pool = Group(
        0, grouping.column.n_categories + 1, 0, thread.pooled_stats, False, 0, NULL
    )
    grouping.row_categories = NULL
    clear_stats(<Cell*>pool.stats, node.classes)
    for category in range(n_bins):
        n_rows = per_output(node, rows_in(stats, node.classes))
        if (
            pools
            and category < grouping.column.n_categories
            and size_for_pooling(node, stats) < problem.categorical.rare_rows
        ):
            add_stats(<Cell*>pool.stats, stats, node.classes, 1)
            pool.n_rows += n_rows
        elif n_rows:
            grouping.groups[count] = Group(0, category, n_rows, stats, False, 0, NULL)
            count += 1
        stats += problem.layout.n_cells
    if pool.n_rows:
        grouping.groups[count] = pool
        count += 1
    grouping.count = count


cdef inline int bin_categories(
    ThreadScratch* thread, const Node* node, Cell* _kind, Grouping* grouping
) except -1 nogil:
    """Make the groups from a histogram that is built here, of one output."""
    cdef Py_ssize_t n_bins = grouping.column.n_categories + 1, i
    cdef size_t n_bytes = n_bins * node.problem.layout.n_bytes
    cdef uint32_t* places = thread.row_categories
    cdef uint32_t n_cells = node.problem.layout.n_cells
    grouping.groups = <Group*>allocate(&thread.pool, n_bins * sizeof(Group) + n_bytes)
    cdef Cell* bins = <Cell*>(grouping.groups + n_bins)
    memset(bins, 0, n_bytes)
    gather_categories(node, grouping.source, places)
    for i in range(node.count if n_cells > 1 else 0):
        places[i] *= n_cells
    add_rows_at(bins, places, node, NULL, node.count)
    group_bins(thread, node, bins, n_bins, grouping)
    return count_work(thread, 4 * <int64_t>node.count)


cdef inline int make_grouping(
    ThreadScratch* thread, const Node* node, Cell* kind, int32_t source, Grouping* grouping
) except -1 nogil:
    """Group a node's rows by one categorical column. The caller releases `grouping.groups`."""
    cdef const HistogramData* data = &node.problem.histogram
    cdef CategoricalColumn column = node.problem.categorical.columns[source]
    cdef int32_t n_bins
    grouping.source, grouping.column = source, column
    if node.histogram.bins != NULL and column.hist_column != NO_CODE:
        n_bins = data.columns[column.hist_column].n_bins
        grouping.groups = <Group*>allocate(&thread.pool, n_bins * sizeof(Group))
        group_bins(thread, node, <Cell*>bins_of(node, column.hist_column), n_bins, grouping)
        return 0
    if (
        column.n_categories * data.bin_cost < MAX_BINS_PER_ROW * node.count
        and node.problem.layout.n_classes <= MANY_CLASSES
        and not node.problem.random_cuts
    ):
        return bin_categories(thread, node, kind, grouping)
    return group_rows(thread, node, kind, grouping)


cdef inline double group_weight(
    const Node* node, const Cell* _kind, const Group* group
) noexcept nogil:
    cdef double weight = 0
    cdef int32_t n
    if group.labels == NULL:
        return stats_weight(node, <const Cell*>group.stats)
    for n in range(group.n_labels):
        if group.labels[n] < node.problem.layout.n_classes:  # of the first output
            weight += weight_of(<const Cell*>group.stats + n, &node.scale)
    return weight


cdef inline double stats_weight(const Node* node, const Cell* stats) noexcept nogil:
    cdef double weight = 0
    cdef int32_t n
    if Cell is Sum or Cell is WeightedSum:
        return weight_of(stats, &node.scale)
    else:
        for n in range(node.by_class.ends[0]):
            weight += weight_of(&stats[node.classes.labels[n]], &node.scale)
        return weight


cdef inline double size_for_pooling(const Node* node, const Cell* stats) noexcept nogil:
    """Return the number of rows in `stats`, where a whole sample weight counts as that many."""
    if node.problem.weights.whole:
        return stats_weight(node, stats)
    return per_output(node, rows_in(stats, node.classes))


cdef int compare_groups(const void* one, const void* other) noexcept nogil:
    cdef const Group* first = <const Group*>one
    cdef const Group* second = <const Group*>other
    if first.key != second.key:
        return -1 if first.key < second.key else 1
    return first.category - second.category


cdef inline void sort_groups(Grouping* grouping) noexcept nogil:
    """Sort the groups by key, and then by category."""
    cdef Group* groups = grouping.groups
    cdef Group group
    cdef int32_t i, position
    if grouping.count > MAX_INSERTED_GROUPS:
        qsort(groups, grouping.count, sizeof(Group), compare_groups)
        return
    for i in range(1, grouping.count):
        group, position = groups[i], i
        while position and compare_groups(&groups[position - 1], &group) > 0:
            groups[position] = groups[position - 1]
            position -= 1
        groups[position] = group


cdef inline void sort_by_category(Grouping* grouping) noexcept nogil:
    cdef int32_t i
    for i in range(grouping.count):
        grouping.groups[i].key = 0
    sort_groups(grouping)


cdef void number_groups(
    ThreadScratch* thread, const Node* node, const Grouping* grouping, uint32_t* group_of
) noexcept nogil:
    """Write the index of each row's group, or the number of groups for a row that is in none."""
    cdef int32_t i
    for i in range(grouping.count):
        thread.category_slots[grouping.groups[i].category] = grouping.count - i
    for i in range(node.count):
        group_of[i] = grouping.count - thread.category_slots[grouping.row_categories[i]]
    for i in range(grouping.count):
        thread.category_slots[grouping.groups[i].category] = 0


cdef SplitTest* test_of_groups(ThreadScratch* thread, Grouping* grouping) except NULL nogil:
    """Return a test that lists the categories of each side.

    Pooled categories are not listed: the test sends every unlisted category to the pool's side.
    """
    cdef SplitTest* test = new_test(thread, grouping.column.column, grouping.count)
    cdef int32_t* categories = categories_of(test)
    cdef const Group* group
    cdef int32_t side, i
    sort_by_category(grouping)
    for side in range(2):
        for i in range(grouping.count):
            group = &grouping.groups[i]
            if group.left == side:
                continue
            if group.category < grouping.column.n_categories:
                categories[0] = group.category
                categories += 1
                test.n_categories[side] += 1
            elif group.category > grouping.column.n_categories:
                test.flags = OTHERS_RIGHT if side else OTHERS_LEFT
    return test
