# The encoded columns of a table: what the searches read in place of its values.
#
# An ordered column is usually a sorted index, for the presorted search, or a byte for each row, for
# the histogram search. Both keep only the order of the values. A categorical column is a category
# code for each row, and may be a histogram column as well. Nodes that try only a few columns use
# the encodings in gathering.pxi and row_major.pxi.
#
# Provides: SearchMode, GATHER_RANKS, GATHER_VALUES, GATHER_SPARSE, SHARDED, CategoricalColumn,
#     Columns, encode_sparse
# Uses: util/memory, data/table, data/sorted_index, data/byte_codes, data/sorting, data/gathering,
#     data/bundles

cdef enum SearchMode:
    # How a node gets at the ordered columns that it searches.
    PARTITIONED  # its parent hands it a sorted index or a histogram of every column
    GATHER_RANKS  # it reads the ranks of its rows in the few columns that it has drawn
    GATHER_VALUES  # it reads their values, for random cuts
    GATHER_SPARSE  # it picks its rows out of the sorted indexes of a sparse table
    SHARDED  # the rows are on other machines, and it has only their histogram


cdef struct CategoricalColumn:
    int32_t column
    int32_t n_categories  # also the code of a missing value
    int32_t hist_column  # its index among the histogram columns, or NO_CODE


cdef class Columns:
    """Owns the encoded columns of one table. `Encoder` or `encode_sparse` fills it in."""

    cdef readonly Table table
    cdef SearchMode mode
    cdef readonly int32_t n_indexes, n_hist_columns, n_categoricals
    cdef SortedIndex* indexes
    cdef HistogramColumn* hist_columns
    cdef CategoricalColumn* categoricals
    cdef uint8_t* codes  # the bins of the histogram columns, row-major
    cdef int32_t row_bytes  # the size of a row of `codes`
    cdef uint8_t** byte_columns  # the same codes by column, or NULL
    cdef int32_t* categories  # the codes of the categorical columns, row-major
    cdef Ranks* ranks  # by column; set only in GATHER_RANKS mode
    cdef RowMajorValues* values  # set only in GATHER_VALUES mode
    cdef SparseIndexes* stored  # set only in GATHER_SPARSE mode
    cdef int32_t n_bins, max_categories
    cdef double bin_cost
    cdef Arena memory, index_memory

    def __cinit__(self, Table table):
        self.table = table
        self.memory = Arena(table.memory)
        self.index_memory = Arena(table.memory)
        self.indexes = <SortedIndex*>self.memory.take(
            table.n_columns * (1 + table.sparse), sizeof(SortedIndex)
        )

    def rank(self, double bin_cost):
        """Replace the sorted indexes by ranks. There must be no histogram columns."""
        if self.n_hist_columns or self.table.sparse:
            raise ValueError("Ranks are made from the sorted indexes of a dense table.")
        self.mode = GATHER_RANKS
        self.ranks = make_ranks(self.indexes, self.n_indexes, self.table, self.memory)
        self.n_indexes = 0
        self.index_memory = None
        self.bin_cost = bin_cost

    def bundle(self):
        """Bundle a binned table's codes, and keep them by column too, for use by many trees."""
        cdef Py_ssize_t n_rows = self.table.n_rows, width = self.row_bytes, i
        cdef uint8_t* by_column = <uint8_t*>self.memory.take(n_rows * width, 1)
        cdef Bundle* bundles = <Bundle*>self.memory.take(width, sizeof(Bundle))
        self.byte_columns = <uint8_t**>self.memory.take(width, sizeof(uint8_t*))
        for i in range(width):
            self.byte_columns[i] = by_column + i * n_rows
        transpose_bytes(self.codes, width, self.byte_columns, n_rows, False)
        self.row_bytes = bundle_columns(
            self.hist_columns, self.n_hist_columns, by_column, n_rows, self.memory, bundles
        )
        for i in range(self.row_bytes):
            self.byte_columns[i] = bundles[i].codes
        self.codes = <uint8_t*>self.memory.take(n_rows * self.row_bytes, 1)
        transpose_bytes(self.codes, self.row_bytes, self.byte_columns, n_rows, True)
        self.link_categoricals()

    cdef link_categoricals(self):
        """Tell each categorical column which histogram column it is, if any."""
        cdef int32_t[::1] positions = np.full(self.table.n_columns, NO_CODE, np.int32)
        cdef int32_t i
        for i in range(self.n_hist_columns):
            positions[self.hist_columns[i].column] = i
        for i in range(self.n_categoricals):
            self.categoricals[i].hist_column = positions[self.categoricals[i].column]

    def keep_for_gathering(self):
        """Let nodes gather from a sparse table's sorted indexes instead of partitioning them."""
        cdef int32_t n_passed = 0, column
        self.mode = GATHER_SPARSE
        self.stored = <SparseIndexes*>self.memory.take(1, sizeof(SparseIndexes))
        self.stored.indexes = self.indexes
        self.stored.firsts = <int32_t*>self.memory.take(self.table.n_columns, sizeof(int32_t))
        for column in range(self.table.n_columns + 1):
            while n_passed < self.n_indexes and self.indexes[n_passed].column < column:
                n_passed += 1
            self.stored.firsts[column] = n_passed
        self.n_indexes = 0


def encode_sparse(Table table):
    """Return the `Columns` of a sparse table, which are all sorted indexes."""
    cdef Columns columns = Columns(table)
    cdef Arena scratch = Arena(table.memory)
    cdef uint64_t* words = <uint64_t*>scratch.take(2 * <Py_ssize_t>table.n_rows, sizeof(uint64_t))
    cdef uint32_t* entries = <uint32_t*>columns.memory.take(table.n_values, sizeof(uint32_t))
    cdef int32_t column
    for column in range(table.n_columns):
        PyErr_CheckSignals()
        columns.n_indexes += sort_sparse_column(
            &table.sources[column], column, entries, words, columns.indexes + columns.n_indexes
        )
        entries += table.sources[column].n_stored
    return columns
