# Memory that kernels take without the GIL. Owners free it all at once, so an error or an
# interrupt at any point leaks nothing.
#
# Provides: fetch, fetch_and_add, let_others_run, SANITIZED, check_invariant, BlockPool, allocate,
#     release, free_pool, HistogramPool, acquire_histogram, reset_histogram_pool, release_histogram,
#     CACHE_LINE, Arena, zeros
# Uses: simd/operations, util/numbers

cdef extern from "train/util/atomics.h" nogil:
    int64_t fetch(int64_t* shared)
    int64_t fetch_and_add(int64_t* shared, int64_t term)
    void let_others_run()

cdef extern from "train/util/sanitizer.h" nogil:
    const bint SANITIZED
    void check_invariant(bint holds)  # aborts in the sanitizer build, and costs nothing in others
    void forbid_access(void* memory, size_t size)
    void allow_access(void* memory, size_t size)


cdef struct PoolBlock:
    PoolBlock* next_owned
    PoolBlock* next_idle
    int64_t size_class
    int64_t padding  # keeps what follows 16-byte aligned


cdef struct BlockPool:
    # One thread's blocks. A block may be given back to another thread's pool.
    PoolBlock* owned
    PoolBlock* idle[64]  # by size class: the blocks of 2**class bytes


cdef void* allocate(BlockPool* pool, size_t size) except NULL nogil:
    cdef int size_class = bit_length(size)
    cdef PoolBlock* block = pool.idle[size_class]
    if block != NULL:
        pool.idle[size_class] = block.next_idle
        allow_access(block + 1, size)
        return block + 1
    block = <PoolBlock*>malloc(sizeof(PoolBlock) + (<size_t>1 << size_class))
    if block == NULL:
        with gil:
            raise MemoryError()
    block.size_class = size_class
    block.next_owned = pool.owned
    pool.owned = block
    forbid_access(<char*>(block + 1) + size, (<size_t>1 << size_class) - size)
    return block + 1


cdef inline void release(BlockPool* pool, void* memory) noexcept nogil:
    cdef PoolBlock* block = <PoolBlock*>memory - 1
    forbid_access(memory, <size_t>1 << block.size_class)
    block.next_idle = pool.idle[block.size_class]
    pool.idle[block.size_class] = block


cdef void free_pool(BlockPool* pool) noexcept nogil:
    cdef PoolBlock* block
    while pool.owned != NULL:
        block = pool.owned
        pool.owned = block.next_owned
        free(block)


cdef struct HistogramPool:
    # A fixed number of equal slots, shared by all threads.
    PyThread_type_lock lock
    char* first
    char* unused  # slots are first touched in order, so few are ever resident
    char* end
    size_t slot_size
    void* idle  # each idle slot begins with the address of the next


cdef void* acquire_histogram(HistogramPool* pool) noexcept nogil:
    """Return a slot, or NULL if all are taken."""
    cdef void* slot
    PyThread_acquire_lock(pool.lock, WAIT_LOCK)
    slot = pool.idle
    if slot != NULL:
        memcpy(&pool.idle, slot, sizeof(void*))
    elif pool.unused < pool.end:
        slot = pool.unused
        pool.unused += pool.slot_size
    PyThread_release_lock(pool.lock)
    return slot


cdef inline void reset_histogram_pool(HistogramPool* pool) noexcept nogil:
    pool.unused, pool.idle = pool.first, NULL


cdef void release_histogram(HistogramPool* pool, void* slot) noexcept nogil:
    PyThread_acquire_lock(pool.lock, WAIT_LOCK)
    memcpy(slot, &pool.idle, sizeof(void*))
    pool.idle = slot
    PyThread_release_lock(pool.lock)


cdef enum:
    HUGE_PAGE = 1 << 21
    CACHE_LINE = 64


cdef class Arena:
    """Arrays that live as long as it does, cut from NumPy arrays.

    NumPy asks for huge pages from 4 MB up, and the first touch of those costs a tenth as much.
    So lesser arrays share chunks of that size, which they take from the `common` arena.
    """

    cdef list chunks
    cdef Arena common
    cdef char* unused
    cdef size_t n_unused, chunk_size

    def __cinit__(self, Arena common=None, size_t expected_bytes=0):
        self.chunks = []
        self.common = common
        self.chunk_size = 4 * HUGE_PAGE if expected_bytes > HUGE_PAGE // 8 else expected_bytes

    cdef char* new_chunk(self, size_t size) except NULL:
        cdef size_t alignment = HUGE_PAGE if size >= HUGE_PAGE and not SANITIZED else CACHE_LINE
        cdef cnp.npy_intp padded = size + alignment
        cdef cnp.ndarray chunk = cnp.PyArray_SimpleNew(1, &padded, cnp.NPY_UINT8)
        self.chunks.append(chunk)
        return chunk.data + (-<size_t>chunk.data & (alignment - 1))

    cdef void* take(self, Py_ssize_t count, size_t item_size) except NULL:
        cdef size_t size = ((count + PADDING) * item_size + CACHE_LINE - 1) & -<size_t>CACHE_LINE
        if size > 2 * HUGE_PAGE or SANITIZED:  # a sanitizer sees no bounds within a chunk
            return self.new_chunk(size)
        if self.common is not None:
            return self.common.take(count, item_size)
        if size > self.n_unused:
            self.n_unused = max(size, self.chunk_size)
            self.unused = self.new_chunk(self.n_unused)
        self.n_unused -= size
        self.unused += size
        return self.unused - size


cdef void* zeros(size_t size) except NULL:
    cdef void* memory = calloc(size, 1)
    if memory == NULL:
        raise MemoryError()
    return memory
