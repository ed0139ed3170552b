# The engine's allocators. Each frees all its memory at once when its owner goes away, so an error
# or an interrupt at any point leaks nothing.
#
#   BlockPool      short-lived blocks, such as nodes, for one thread and without the GIL
#   HistogramPool  a fixed number of histograms, shared by all threads
#   Arena          arrays that last as long as a table or a tree, for one thread with the GIL
#
# Provides: fetch, fetch_and_add, let_others_run, SANITIZED, check_invariant, CACHE_LINE, BlockPool,
#     allocate, release, free_pool, HistogramPool, acquire_histogram, reset_histogram_pool,
#     release_histogram, Arena, zeros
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

cdef extern from "train/util/pages.h" nogil:
    void advise_huge_pages(void* block, size_t size)

cdef enum:
    HUGE_PAGE = 1 << 21
    CACHE_LINE = 64


cdef struct PoolBlock:
    # The header that precedes the memory of each block.
    PoolBlock* next_owned  # in the chain of all blocks that one pool has allocated
    PoolBlock* next_idle  # in the chain of released blocks of one size class
    int64_t size_class  # the block has room for 2**size_class bytes
    int64_t padding  # keeps the block's memory 16-byte aligned


cdef struct BlockPool:
    # One thread's blocks. A block may be released to another thread's pool, which then reuses it;
    # the pool that allocated it still frees it.
    PoolBlock* owned
    PoolBlock* idle[64]  # the released blocks, by size class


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
    if size > HUGE_PAGE:
        advise_huge_pages(block, <size_t>1 << size_class)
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
    # A fixed number of slots of equal size, each for one histogram. All threads share it.
    PyThread_type_lock lock
    char* first
    # The first slot that has never been used. Slots are first used in order, so the pages of those
    # that are never needed take no physical memory.
    char* unused
    char* end
    size_t slot_size
    void* idle  # the released slots; each begins with the address of the next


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


cdef class Arena:
    """Allocates arrays that live as long as it does. The memory belongs to NumPy arrays.

    NumPy asks for huge pages from 4 MB up, and the first touch of a huge page costs a tenth as much
    for each byte. So smaller arrays are cut from shared chunks that are large enough to get them.
    An arena that is given a `common` arena takes its small arrays from that one.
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
        """Return uninitialised memory for `count` + PADDING items, aligned to a cache line."""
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
    """Return zeroed memory that the caller must free."""
    cdef void* memory = calloc(size, 1)
    if memory == NULL:
        raise MemoryError()
    return memory
