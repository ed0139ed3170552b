# Counting sort, by small integer keys.
#
# Items are handled in batches whose keys are all read first. On a CPU that does not speculate past
# a store, as on many virtual machines, each load otherwise waits for the last store.
#
# Provides: Items, counting_sort
# Uses: nothing

cdef enum:
    BATCH = 8


cdef struct Items:
    uint32_t* entries
    double* values  # NULL if there are none


cdef inline void count_batch(const uint32_t* keys, int count, uint32_t* sizes) noexcept nogil:
    cdef Py_ssize_t batch[BATCH]
    cdef int i
    for i in range(count):
        batch[i] = keys[i]
    for i in range(count):
        sizes[batch[i]] += 1


cdef inline void move_batch(
    const uint32_t* keys, Items source, Py_ssize_t start, int count, uint32_t* ends, Items target
) noexcept nogil:
    cdef Py_ssize_t places[BATCH]
    cdef Py_ssize_t key, i
    for i in range(count):
        places[i] = keys[start + i]
    for i in range(count):
        key = places[i]
        places[i] = ends[key]
        ends[key] = places[i] + 1
    for i in range(count):
        target.entries[places[i]] = source.entries[start + i]
    for i in range(count if source.values != NULL else 0):
        target.values[places[i]] = source.values[start + i]


cdef void counting_sort(
    const uint32_t* keys, Items source, Py_ssize_t count, uint32_t* ends, Py_ssize_t n_keys,
    Items target,
) noexcept nogil:
    """Copy items to `target` in the order of their keys, and write where each key's items end."""
    cdef Py_ssize_t n_batched = count & -BATCH, i
    cdef uint32_t start = 0, size
    memset(ends, 0, n_keys * sizeof(uint32_t))
    for i in range(count // BATCH):
        count_batch(keys + i * BATCH, BATCH, ends)
    for i in range(n_batched, count):
        count_batch(keys + i, 1, ends)
    for i in range(n_keys):
        size, ends[i] = ends[i], start
        start += size
    for i in range(count // BATCH):
        move_batch(keys, source, i * BATCH, BATCH, ends, target)
    for i in range(n_batched, count):
        move_batch(keys, source, i, 1, ends, target)
