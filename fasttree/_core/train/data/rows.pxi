# The labels, targets and weights of the training rows, and their partition at each split.
#
# Like LightGBM's DataPartition, the arrays are kept in the order of the tree: each node owns one
# range of every array. A row's number within a node is its position in that range. So look-ups from
# a node's sorted indexes stay inside the node's own memory, and threads that work on different
# nodes never write to the same items.
#
# Provides: Rows, repeats_of, split_by_side, find_new_positions, partition_rows
# Uses: simd/operations, data/sorted_index

cdef enum:
    FEW_ROWS = 16


cdef struct Rows:
    int32_t n_outputs
    bint has_labels  # True in classification
    Py_ssize_t stride  # arrays marked * have a part for each output, this far apart

    uint32_t* row_ids  # each row's index in the table
    uint32_t* label  # * the index of the cell that the row adds to; NULL in regression
    double* target  # * NULL in classification
    double* weight  # NULL if all are 1
    uint32_t* order  # * a node's row numbers by ascending target; only for absolute error
    void* cells  # in boosting, each table row's cell, in place of targets and weights
    uint32_t* position  # each table row's position here; only in GATHER_SPARSE mode

    # Scratch space, valid while a node is being searched or split.
    uint8_t* side  # 0 for left, 1 for right
    uint32_t* new_position  # each row's position after the partition, and then the routing table
    uint32_t* entry  # each row's entry, by its new position; in a small node, the row's bits
    float* cut_weight  # for the quantized filter: 1 / (rows before * rows after) of each cut
    double* scaled_weight  # for the float filter: each row's weight in the node's scale
    uint32_t* savings  # for the filter of absolute error: an item for each of a row's bands
    double* spare  # * for any short-lived use


cdef inline int64_t repeats_of(const Rows* rows, Py_ssize_t row) noexcept nogil:
    """Return a row's weight as an integer. The weights must be whole."""
    return 1 if rows.weight == NULL else <int32_t>rows.weight[row]


cdef inline void partition_doubles(
    double* values, const uint8_t* side, int32_t count, int32_t n_left, double* spare
) noexcept nogil:
    """`partition_by_side` for values that take two lanes each."""
    cdef int32_t start = 0, n_spilled = 0
    cdef Mask live, right
    cdef Ints halves
    if LANES == 1:
        for start in range(count):
            values[start - n_spilled] = spare[n_spilled] = values[start]
            n_spilled += side[start]
        start = count
    while start < count:
        live = first_lanes(2 * (count - start))
        prefetch_ahead(values + start)
        halves = load(<uint32_t*>(values + start), live)
        right = odd(shuffle(load_bytes(side + start), lane_indices() >> 1)) & live
        store(<uint32_t*>(values + start - n_spilled), compress(halves, right ^ live), live)
        store(<uint32_t*>(spare + n_spilled), compress(halves, right), live)
        n_spilled += count_lanes(right) >> 1
        start += LANES >> 1
    copy_entries(<uint32_t*>(values + n_left), <uint32_t*>spare, 2 * n_spilled)


cdef inline int32_t split_by_side(
    const uint32_t* items, const uint8_t* side, int32_t count, uint32_t* left, uint32_t* spill
) noexcept nogil:
    """Copy the left items to `left` and the right ones to `spill`, keeping their order.

    Return how many go right. `left` may be `items` itself.
    """
    cdef int32_t start = 0, n_spilled = 0
    cdef Mask live, right
    cdef Ints values
    while start < count:
        live = first_lanes(count - start)
        prefetch_ahead(items + start)
        values = load(items + start, live)
        right = odd(load_bytes(side + start)) & live
        store(left + start - n_spilled, compress(values, right ^ live), live)
        store(spill + n_spilled, compress(values, right), ALL_LANES)
        n_spilled += count_lanes(right)
        start += LANES
    return n_spilled


cdef inline void partition_by_side(
    uint32_t* items, const uint8_t* side, int32_t count, int32_t n_left, uint32_t* spill
) noexcept nogil:
    """Move the left items before the right ones, keeping the order within each side."""
    copy_entries(items + n_left, spill, split_by_side(items, side, count, items, spill))


cdef void partition_order(
    uint32_t* order, const uint32_t* place, int32_t count, uint32_t n_left, uint32_t* spill
) noexcept nogil:
    """Partition a node's `order` into those of its children, with their own row numbers."""
    cdef int32_t n_spilled = 0, i
    cdef uint32_t number
    for i in range(count):
        number = place[order[i]]
        order[i - n_spilled] = number
        spill[n_spilled] = number - n_left
        n_spilled += number >= n_left
    copy_entries(order + n_left, spill, n_spilled)


cdef inline void find_new_positions(
    const Rows* rows, int32_t start, int32_t count, int32_t n_left
) noexcept nogil:
    """Fill `rows.new_position` with where `partition_rows` moves each row of a node."""
    cdef const uint8_t* side = rows.side + start
    cdef uint32_t* place = rows.new_position + start
    cdef int32_t done = 0, n_right = 0
    cdef Mask live, right
    cdef Ints rights_before
    while done < count:
        live = first_lanes(count - done)
        right = odd(load_bytes(side + done)) & live
        rights_before = lanes_before(right) + broadcast(n_right)
        store(
            place + done,
            blend(
                right, rights_before + broadcast(n_left),
                lane_indices() + broadcast(done) - rights_before,
            ),
            live,
        )
        n_right += count_lanes(right)
        done += LANES


cdef inline void partition_few_rows(
    Rows rows, Py_ssize_t start, Py_ssize_t count, Py_ssize_t n_left
) noexcept nogil:
    """`partition_rows` without masked stores, which are slow on some CPUs. It moves entries too."""
    cdef uint32_t row_ids[FEW_ROWS]
    cdef uint32_t entries[FEW_ROWS]
    cdef uint32_t labels[FEW_ROWS]
    cdef double targets[FEW_ROWS]
    cdef double weights[FEW_ROWS]
    cdef Py_ssize_t left = start, right = start + n_left, side, place, i
    memcpy(row_ids, rows.row_ids + start, sizeof(row_ids))
    memcpy(entries, rows.entry + start, sizeof(entries))
    if rows.label != NULL:
        memcpy(labels, rows.label + start, sizeof(labels))
    elif rows.target != NULL:
        memcpy(targets, rows.target + start, sizeof(targets))
    if rows.weight != NULL:
        memcpy(weights, rows.weight + start, sizeof(weights))
    for i in range(count):
        side = rows.side[start + i]
        place = left + ((right - left) & -side)
        left, right = left + 1 - side, right + side
        rows.row_ids[place], rows.entry[place] = row_ids[i], entries[i]
        if rows.label != NULL:
            rows.label[place] = labels[i]
        elif rows.target != NULL:
            rows.target[place] = targets[i]
        if rows.weight != NULL:
            rows.weight[place] = weights[i]


cdef void partition_rows(
    const Rows* rows, int32_t start, int32_t count, int32_t n_left, bint with_entries,
    uint32_t* spill,
) noexcept nogil:
    """Put a node's left rows before its right rows, by `side`."""
    cdef const uint8_t* side = rows.side + start
    cdef int32_t output
    cdef Py_ssize_t first
    if LANES < 16 and count <= FEW_ROWS <= rows.stride - start:
        if rows.n_outputs == 1 and rows.order == NULL:
            partition_few_rows(rows[0], start, count, n_left)
            return
    if with_entries:
        partition_by_side(rows.entry + start, side, count, n_left, spill)
    if rows.order != NULL:
        find_new_positions(rows, start, count, n_left)
    partition_by_side(rows.row_ids + start, side, count, n_left, spill)
    for output in range(rows.n_outputs):
        first = output * rows.stride + start
        if rows.has_labels:
            partition_by_side(rows.label + first, side, count, n_left, spill)
        elif rows.target != NULL:
            partition_doubles(rows.target + first, side, count, n_left, rows.spare + start)
        if rows.order != NULL:
            partition_order(rows.order + first, rows.new_position + start, count, n_left, spill)
    if rows.weight != NULL:
        partition_doubles(rows.weight + start, side, count, n_left, rows.spare + start)
