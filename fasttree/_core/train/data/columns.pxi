# The encoded columns of a table: what the searches read in place of its values.
#
# An ordered column is usually a sorted index, for the presorted search, or a byte for each row, for
# the histogram search. Both keep only the order of the values. A categorical column is a category
# code for each row, and may be a histogram column as well. Nodes that try only a few columns use
# the encodings in gathering.pxi and row_major.pxi.
#
# Provides: SearchMode, GATHER_RANKS, GATHER_VALUES, GATHER_SPARSE, SPARSE_HISTOGRAM, SHARDED,
#     CategoricalColumn, SparseCodes, Columns, encode_sparse, encode_sparse_bins
# Uses: util/memory, util/sorting, data/table, data/sorted_index, data/byte_codes, data/sorting,
#     data/transposition, data/gathering, data/bundles

cdef enum SearchMode:
    # How a node gets at the ordered columns that it searches.
    PARTITIONED  # its parent hands it a sorted index or a histogram of every column
    GATHER_RANKS  # it reads the ranks of its rows in the few columns that it has drawn
    GATHER_VALUES  # it reads their values, for random cuts
    GATHER_SPARSE  # it picks its rows out of the sorted indexes of a sparse table
    SPARSE_HISTOGRAM  # its parent hands it a histogram of a sparse table's stored values
    SHARDED  # the rows are on other machines, and it has only their histogram


cdef struct CategoricalColumn:
    int32_t column
    int32_t n_categories  # also the code of a missing value
    int32_t hist_column  # its index among the histogram columns, or NO_CODE


cdef struct SparseCodes:
    # A binned sparse table as a CSR matrix of codes, which leaves out those of the bins of zero.
    int64_t* row_starts
    int32_t* columns
    uint8_t* codes
    int64_t* first_bins  # where each column's bins start among those of all columns, and their end


cdef class Columns:
    """Owns the encoded columns of one table. `Encoder` or a function below fills it in."""

    cdef Table table
    cdef SearchMode mode
    cdef readonly int32_t n_indexes, n_hist_columns
    cdef readonly int32_t n_coarse  # the last so many histogram columns are coarse
    cdef SortedIndex* indexes
    cdef HistogramColumn* hist_columns
    cdef CategoricalColumn* categoricals
    cdef uint8_t* codes  # the bins of the histogram columns, row-major
    cdef int32_t row_bytes  # the size of a row of `codes`
    cdef uint8_t** byte_columns  # the same codes by column, or NULL
    cdef bint is_bundled
    cdef int32_t* categories  # the codes of the categorical columns, row-major
    cdef Ranks* ranks  # by column; set only in GATHER_RANKS mode
    cdef RowMajorValues* values  # set only in GATHER_VALUES mode
    cdef SparseIndexes* stored  # set only in GATHER_SPARSE mode
    cdef SparseCodes* sparse_codes  # set only in SPARSE_HISTOGRAM mode
    cdef int32_t n_categoricals, n_bins, max_categories, coarse_bins
    cdef double bin_cost, coarse_cost
    cdef Arena memory, index_memory

    def __cinit__(self, Table table):
        self.table = table
        self.memory = Arena(table.memory)
        self.index_memory = Arena(table.memory)
        self.indexes = <SortedIndex*>self.memory.take(
            table.n_columns * (1 + table.sparse), sizeof(SortedIndex)
        )

    cdef void add_hist_column(self, HistogramColumn hist_column) noexcept:
        """Give a column the next byte of a row and the next bins. Coarse columns must come last."""
        self.n_bins += self.n_bins % hist_column.bin_size  # so that no bin straddles a cache line
        hist_column.first_bin, hist_column.byte = self.n_bins, self.n_hist_columns
        self.hist_columns[self.n_hist_columns] = hist_column
        self.n_hist_columns += 1
        self.n_coarse += hist_column.is_mixed != NULL
        self.n_bins += hist_column.n_bins * hist_column.bin_size

    def rank(self, double bin_cost, int32_t coarse_bins=0, double coarse_cost=0):
        """Replace the sorted indexes by ranks. There must be no histogram columns.

        A node of at least `coarse_cost` rows may put its ranks in up to `coarse_bins` bins, for the
        bounded search. That needs labels of one output.
        """
        if self.n_hist_columns or self.table.sparse:
            raise ValueError("Ranks are made from the sorted indexes of a dense table.")
        self.mode = GATHER_RANKS
        self.ranks = make_ranks(self.indexes, self.n_indexes, self.table, self.memory)
        self.n_indexes = 0
        self.index_memory = None
        self.bin_cost, self.coarse_cost = bin_cost, coarse_cost
        self.coarse_bins = min(coarse_bins, N_BYTE_CODES - 1)

    cdef set_byte_columns(self, uint8_t* by_column):
        cdef Py_ssize_t i
        self.byte_columns = <uint8_t**>self.memory.take(self.row_bytes, sizeof(uint8_t*))
        for i in range(self.row_bytes):
            self.byte_columns[i] = by_column + i * self.table.n_rows

    def bundle(self):
        """Bundle a binned table's codes, for use by many trees."""
        cdef Py_ssize_t n_rows = self.table.n_rows, width = self.row_bytes, i
        cdef uint8_t* by_column = self.table.column_codes
        cdef Bundle* bundles = <Bundle*>self.memory.take(width, sizeof(Bundle))
        if by_column == NULL:
            raise ValueError("Bundles are made from the table's codes by column.")
        self.is_bundled, self.table.column_codes = True, NULL  # they are overwritten
        self.row_bytes = bundle_columns(
            self.hist_columns, self.n_hist_columns, by_column, n_rows, self.memory, bundles
        )
        for i in range(self.row_bytes):
            self.byte_columns[i] = bundles[i].codes
        self.codes = <uint8_t*>self.memory.take(n_rows * self.row_bytes, 1)
        copy_to_rows(self.byte_columns, self.row_bytes, 0, n_rows, self.codes)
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
    cdef double* values = <double*>scratch.take(table.n_rows, sizeof(double))
    cdef void* spare = scratch.take(table.n_rows, SORT_SCRATCH_BYTES)
    cdef uint32_t* entries = <uint32_t*>columns.memory.take(table.n_values, sizeof(uint32_t))
    cdef int32_t column
    for column in range(table.n_columns):
        PyErr_CheckSignals()
        columns.n_indexes += sort_sparse_column(
            &table.sources[column], column, entries, values, sort_scratch(spare, table.n_rows),
            columns.indexes + columns.n_indexes,
        )
        entries += table.sources[column].n_stored
    return columns


def encode_sparse_bins(Table table):
    """Return the `Columns` of a binned sparse table, for the histogram search of boosting."""
    if not (table.sparse and table.is_binned):
        raise ValueError("The table must be sparse, and binned.")
    cdef Columns columns = Columns(table)
    cdef SparseCodes* by_row = <SparseCodes*>columns.memory.take(1, sizeof(SparseCodes))
    cdef int64_t* starts = <int64_t*>columns.memory.take(table.n_rows + 2, sizeof(int64_t))
    cdef const ColumnView* source
    cdef int64_t place, column, i
    columns.mode, columns.sparse_codes, by_row.row_starts = SPARSE_HISTOGRAM, by_row, starts
    by_row.columns = <int32_t*>columns.memory.take(table.n_values, sizeof(int32_t))
    by_row.codes = <uint8_t*>columns.memory.take(table.n_values, 1)
    by_row.first_bins = <int64_t*>columns.memory.take(table.n_columns + 1, sizeof(int64_t))
    by_row.first_bins[0] = 0
    # A counting sort. Each row's start is first kept one place further on, and moves to its end.
    memset(starts, 0, (table.n_rows + 2) * sizeof(int64_t))
    for column in range(table.n_columns):
        source = &table.sources[column]
        by_row.first_bins[column + 1] = by_row.first_bins[column] + source.bins.count
        for i in range(source.n_stored):
            starts[source.stored_rows[i] + 2] += source.bins.codes[i] != source.bins.zero_code
    for i in range(table.n_rows):
        starts[i + 2] += starts[i + 1]
    for column in range(table.n_columns):
        PyErr_CheckSignals()
        source = &table.sources[column]
        for i in range(source.n_stored):
            if source.bins.codes[i] != source.bins.zero_code:
                place = starts[source.stored_rows[i] + 1]
                by_row.columns[place], by_row.codes[place] = column, source.bins.codes[i]
                starts[source.stored_rows[i] + 1] = place + 1
    return columns
