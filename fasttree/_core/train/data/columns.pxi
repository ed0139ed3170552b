# The encoded columns of a table. An ordered column is a list, for the presorted search, or a
# byte a row, for the counting search. Neither holds any values, only their order. A nominal
# column is a level a row, and may be counted as well. gathering.pyx has further forms.

cdef struct Nominal:
    int32_t column
    int32_t n_levels  # which is also the level of a missing value
    int32_t counted  # its place among the counted columns, or NO_CODE


cdef class Columns:
    cdef readonly Table table
    cdef readonly int32_t n_lists, n_counted, n_nominal
    cdef List* lists
    cdef Counted* counted
    cdef Nominal* nominal
    cdef uint8_t* codes  # row-major
    cdef int32_t n_carriers  # bytes in a row
    cdef uint8_t** carriers  # the same by column, or NULL
    cdef int32_t* levels  # row-major, n_nominal a row
    cdef Ranks* ranks  # by column, or NULL
    cdef Values* values  # or NULL
    cdef Stored* stored  # or NULL
    cdef int32_t n_bins, max_levels
    cdef double bin_cost
    cdef Arena memory, list_memory

    def __cinit__(self, Table table):
        self.table = table
        self.memory = Arena(table.memory)
        self.list_memory = Arena(table.memory)
        self.lists = <List*>self.memory.take(table.n_columns * (1 + table.sparse), sizeof(List))

    def rank(self, double bin_cost):
        """Replace the lists by ranks. Nothing may be counted."""
        if self.n_counted or self.table.sparse:
            raise ValueError("Ranks are made from the lists of a dense table.")
        self.ranks = make_ranks(self.lists, self.n_lists, self.table, self.memory)
        self.n_lists = 0
        self.list_memory = None
        self.bin_cost = bin_cost

    def bundle(self):
        """For many trees on a binned table: bundle its codes, and keep them by column too."""
        cdef Py_ssize_t n_rows = self.table.n_rows, width = self.n_carriers, i
        cdef uint8_t* by_column = <uint8_t*>self.memory.take(n_rows * width, 1)
        cdef Bundle* bundles = <Bundle*>self.memory.take(width, sizeof(Bundle))
        self.carriers = <uint8_t**>self.memory.take(width, sizeof(uint8_t*))
        for i in range(width):
            self.carriers[i] = by_column + i * n_rows
        transpose_bytes(self.codes, width, self.carriers, n_rows, False)
        self.n_carriers = bundle_columns(
            self.counted, self.n_counted, by_column, n_rows, self.memory, bundles
        )
        for i in range(self.n_carriers):
            self.carriers[i] = bundles[i].codes
        self.codes = <uint8_t*>self.memory.take(n_rows * self.n_carriers, 1)
        transpose_bytes(self.codes, self.n_carriers, self.carriers, n_rows, True)
        self.link_nominals()

    cdef link_nominals(self):
        cdef int32_t[::1] places = np.full(self.table.n_columns, NO_CODE, np.int32)
        cdef int32_t i
        for i in range(self.n_counted):
            places[self.counted[i].column] = i
        for i in range(self.n_nominal):
            self.nominal[i].counted = places[self.nominal[i].column]

    def store(self):
        """Keep a sparse table's lists for nodes to sift, in place of handing them down."""
        cdef int32_t n_passed = 0, column
        self.stored = <Stored*>self.memory.take(1, sizeof(Stored))
        self.stored.lists = self.lists
        self.stored.firsts = <int32_t*>self.memory.take(self.table.n_columns, sizeof(int32_t))
        for column in range(self.table.n_columns + 1):
            while n_passed < self.n_lists and self.lists[n_passed].column < column:
                n_passed += 1
            self.stored.firsts[column] = n_passed
        self.n_lists = 0


def encode_sparse(Table table):
    cdef Columns columns = Columns(table)
    cdef Arena scratch = Arena(table.memory)
    cdef uint64_t* words = <uint64_t*>scratch.take(2 * <Py_ssize_t>table.n_rows, sizeof(uint64_t))
    cdef uint32_t* entries = <uint32_t*>columns.memory.take(table.n_values, sizeof(uint32_t))
    cdef int32_t column
    for column in range(table.n_columns):
        PyErr_CheckSignals()
        columns.n_lists += list_stored(
            &table.sources[column], column, entries, words, columns.lists + columns.n_lists
        )
        entries += table.sources[column].n_stored
    return columns
