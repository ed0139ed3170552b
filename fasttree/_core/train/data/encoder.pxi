# Encoding a dense table: choosing the encoding of each column, and building it.
#
# `Encoder.encode` works in three steps:
#
#   1. One pass over the table finds the columns whose values are their own byte codes.
#   2. Threads read the other columns, a group at a time. A column of few distinct values gets byte
#      codes, and any other is sorted. A column with byte codes becomes a histogram column if that
#      is faster to search, and otherwise a sorted index.
#   3. The codes of the histogram columns are transposed to row-major order.
#
# Provides: JOB_VALUES, LINE_COLUMNS, EncoderScratch, Encoder
# Uses: util/memory, data/table, data/row_major, data/sorted_index, data/byte_codes, data/sorting,
#     data/distribution_sort, data/gathering, data/columns

cdef enum:
    JOB_VALUES = 1 << 19  # values in one thread's job
    SORT_VALUES = 1 << 15  # short columns are sorted in one call, up to this many values
    # A column becomes a histogram column only if its rows cost more to search than this many
    # searches of its bins.
    MIN_HISTOGRAM_NODES = 8
    KEYED_ROWS = 32  # rows read at a time; more could evict each other from the cache
    LINE_COLUMNS = 8  # float64 values in a cache line


cdef struct ColumnEncoding:
    # A column while it is being encoded. It ends with a sorted index, or with histogram bins, or
    # with neither if it is constant or is a categorical column that is not worth a histogram.
    int32_t n_categories  # 0 if it is ordered
    ByteCheck check
    SortedIndex sorted_index
    HistogramColumn hist_column


cdef inline bint needs_keys(const ColumnEncoding* encoding) noexcept nogil:
    """Return whether a column is ordered and its values cannot serve as their own codes."""
    return not (encoding.n_categories or holds_bytes(&encoding.check))


cdef struct UnsortedColumn:
    # A column that waits to be sorted by NumPy.
    SortedIndex* sorted_index
    const uint64_t* keys
    bint whole_keys  # the result of `make_words`


cdef class EncoderScratch:
    """One thread's scratch space for a group of columns."""

    cdef Arena memory
    cdef uint64_t* keys  # for each column of the group
    cdef uint64_t* words  # for each column sorted in one call
    cdef UnsortedColumn* unsorted
    cdef Py_ssize_t batch  # how many columns are sorted in one call

    def __cinit__(self, Table table, Py_ssize_t width):
        cdef Py_ssize_t n_rows = table.n_rows
        self.memory = Arena(table.memory)
        self.keys = <uint64_t*>self.memory.take(n_rows * width, sizeof(uint64_t))
        self.unsorted = <UnsortedColumn*>self.memory.take(width, sizeof(UnsortedColumn))
        self.batch = max(1, min(width, SORT_VALUES // n_rows))
        self.words = <uint64_t*>self.memory.take(n_rows * self.batch, sizeof(uint64_t))


cdef class Encoder:
    """Encodes one table on a team of threads. Call one method, which returns its `Columns`.

    `max_bins` limits the bins of all columns together. `bin_cost` is the time that a node takes to
    search one bin, in entries of a sorted index. At 0, every column that can be a histogram column
    is one. At infinity, none is.
    """

    cdef Columns columns
    cdef Table table
    cdef object team
    cdef Py_ssize_t n_rows, max_bins
    cdef Arena scratch
    cdef list thread_buffers
    cdef ColumnEncoding* encodings
    cdef uint8_t* codes  # column-major, with room for every column
    cdef uint32_t* entries

    def __cinit__(
        self, Table table, const int32_t[::1] n_categories, Py_ssize_t max_bins, double bin_cost,
        team,
    ):
        cdef int32_t column
        if table.sparse or len(n_categories) != table.n_columns:
            raise ValueError("The encoder takes a dense table, and each column's categories.")
        self.columns = Columns(table)
        self.table = table
        self.columns.bin_cost = bin_cost
        self.team = team
        self.n_rows = table.n_rows
        self.max_bins = max_bins
        self.scratch = Arena(table.memory)
        self.encodings = <ColumnEncoding*>self.scratch.take(table.n_columns, sizeof(ColumnEncoding))
        memset(self.encodings, 0, table.n_columns * sizeof(ColumnEncoding))
        for column in range(table.n_columns):
            self.encodings[column].n_categories = max(n_categories[column], 0)

    def encode(self):
        """Make each ordered column a histogram column or a sorted index."""
        cdef Py_ssize_t n_values = self.table.n_values
        self.entries = <uint32_t*>self.columns.index_memory.take(n_values, sizeof(uint32_t))
        self.codes = <uint8_t*>self.scratch.take(n_values, sizeof(uint8_t))
        row_ranges = self.row_ranges()
        self.team.map(self.try_bytes, row_ranges)

        cdef Py_ssize_t width = self.group_width()
        self.thread_buffers = [EncoderScratch(self.table, width) for _ in range(self.team.size)]
        self.team.map(self.encode_group, self.column_groups(width))
        self.thread_buffers = None

        self.collect_columns()
        self.columns.row_bytes = self.columns.n_hist_columns
        self.columns.codes = <uint8_t*>self.columns.memory.take(
            self.n_rows * self.columns.n_hist_columns, 1
        )
        if self.columns.n_hist_columns:
            self.team.map(self.transpose_codes, row_ranges)
        return self.columns

    def copy_values(self):
        """Keep the ordered columns as a row-major copy of their values, for random cuts."""
        self.columns.mode = GATHER_VALUES
        self.columns.values = <RowMajorValues*>self.columns.memory.take(1, sizeof(RowMajorValues))
        self.columns.values[0] = copy_table(self.table, self.columns.memory)
        self.collect_columns()
        return self.columns

    def rank_bins(self):
        """Use the codes of a binned table as the ranks of its ordered columns."""
        self.columns.mode = GATHER_RANKS
        self.columns.ranks = ranks_of_bins(self.table, self.columns.memory)
        self.collect_columns()
        return self.columns

    def take_bins(self):
        """Use the codes of a binned table as its histogram columns, without copying them."""
        cdef int32_t column, n_categories, n_known, i
        cdef bint has_missing
        if self.table.bins == NULL:
            raise ValueError("The table has not been binned.")
        for column in range(self.table.n_columns):
            n_categories = self.encodings[column].n_categories
            n_known = n_categories or self.table.bins[column].count
            has_missing = n_categories or self.table.bins[column].has_missing
            if n_known < N_BYTE_CODES and n_known + has_missing > 1:
                self.encodings[column].hist_column = HistogramColumn(
                    column, 0, n_known + has_missing, n_known if has_missing else NO_CODE,
                    n_categories > 0, 0, 0, NULL,
                )
        self.collect_columns()
        self.columns.codes, self.columns.row_bytes = self.table.codes, self.table.n_columns
        for i in range(self.columns.n_hist_columns):
            self.columns.hist_columns[i].byte = self.columns.hist_columns[i].column
        return self.columns

    cdef list row_ranges(self):
        cdef Py_ssize_t job_rows = max(BLOCK_ROWS, JOB_VALUES // self.table.n_columns)
        return [
            (start, min(start + job_rows, self.n_rows))
            for start in range(0, self.n_rows, job_rows)
        ]

    def try_bytes(self, int _thread_id, tuple rows):
        """Code the columns that hold only small integers, in one pass over the table."""
        cdef Py_ssize_t start = rows[0], end = rows[1], column
        cdef int32_t count
        cdef double values[BLOCK_ROWS]
        cdef ByteCheck* check
        with nogil:
            while start < end:
                count = min(BLOCK_ROWS, end - start)
                for column in range(self.table.n_columns):
                    check = &self.encodings[column].check
                    if holds_bytes(check):
                        read_column(&self.table.sources[column], start, count, values)
                        code_bytes(values, count, self.codes + column * self.n_rows + start, check)
                start += count

    cdef Py_ssize_t group_width(self):
        """Return how many columns a thread reads at once, within the memory that a fit may use."""
        cdef Py_ssize_t n_columns = self.table.n_columns, n_threads = self.team.size
        cdef Py_ssize_t affordable = min(LINE_COLUMNS, (n_columns // 4 + 8) // n_threads)
        cdef Py_ssize_t even_share = (n_columns + n_threads - 1) // n_threads
        return max(1, min(even_share, max(affordable, SORT_VALUES // self.n_rows)))

    cdef list column_groups(self, Py_ssize_t width):
        """Return ranges of columns, each with at most `width` columns that need keys."""
        cdef list ranges = []
        cdef Py_ssize_t first = 0, n_unread = 0, column, n_columns = self.table.n_columns
        for column in range(n_columns):
            n_unread += needs_keys(&self.encodings[column])
            if (
                n_unread == width
                or column + 1 == n_columns
                or (column + 1 - first) * self.n_rows > LINE_COLUMNS * max(JOB_VALUES, self.n_rows)
            ):
                ranges.append((first, column + 1))
                first = column + 1
                n_unread = 0
        return ranges

    def encode_group(self, int thread_id, tuple group):
        cdef EncoderScratch buffers = self.thread_buffers[thread_id]
        cdef Py_ssize_t first = group[0], end = group[1], n_unsorted, start
        with nogil:
            self.read_keys(first, end, buffers.keys)
            n_unsorted = self.code_columns(first, end, buffers)
        for start in range(0, n_unsorted, buffers.batch):
            PyErr_CheckSignals()
            self.team.check()
            with nogil:
                self.sort_columns(buffers, start, min(buffers.batch, n_unsorted - start))

    cdef Py_ssize_t code_columns(
        self, Py_ssize_t first, Py_ssize_t end, EncoderScratch buffers
    ) noexcept nogil:
        """Encode the columns of a group that need no sort by NumPy.

        Put the others in `buffers.unsorted`, and return how many they are.
        """
        # The group's indexes start here.
        cdef uint32_t* entries = self.entries + first * self.n_rows
        cdef const uint64_t* keys = buffers.keys
        cdef const uint64_t* column_keys = NULL
        cdef Py_ssize_t n_unsorted = 0, column
        cdef uint8_t* codes
        cdef ColumnEncoding* encoding
        cdef bint coded
        for column in range(first, end):
            encoding = &self.encodings[column]
            encoding.sorted_index.column = encoding.hist_column.column = column
            codes = self.codes + column * self.n_rows
            coded = holds_bytes(&encoding.check)
            if coded:
                encoding.hist_column.missing_code = 255 if encoding.check.missing else NO_CODE
            elif encoding.n_categories:
                continue
            else:
                coded = code_distinct_values(
                    keys, self.n_rows, codes, &encoding.hist_column.missing_code
                )
                column_keys, keys = keys, keys + self.n_rows
            if coded:
                entries += self.choose_encoding(encoding, codes, entries, <uint32_t*>buffers.words)
                continue
            encoding.sorted_index.entries = entries
            if distribution_sort(column_keys, self.n_rows, <uint32_t*>buffers.words, entries):
                finish_index(&encoding.sorted_index, column_keys, self.n_rows)
            else:
                buffers.unsorted[n_unsorted] = UnsortedColumn(
                    &encoding.sorted_index, column_keys, False
                )
                n_unsorted += 1
            entries += self.n_rows
        return n_unsorted

    cdef void read_keys(self, Py_ssize_t first, Py_ssize_t end, uint64_t* keys) noexcept nogil:
        cdef double values[BLOCK_ROWS]
        cdef Py_ssize_t start = 0, column, slot
        cdef int32_t count
        while start < self.n_rows:
            count = min(KEYED_ROWS, self.n_rows - start)
            slot = 0
            for column in range(first, end):
                if needs_keys(&self.encodings[column]):
                    read_column(&self.table.sources[column], start, count, values)
                    make_keys(values, count, keys + slot * self.n_rows + start)
                    slot += 1
            start += count

    cdef int32_t choose_encoding(
        self, ColumnEncoding* encoding, uint8_t* codes, uint32_t* entries, uint32_t* scratch
    ) noexcept nogil:
        """Make a column of byte codes a histogram column, or else a sorted index if it is ordered.

        Return the number of entries used.
        """
        cdef HistogramColumn* hist_column = &encoding.hist_column
        cdef Extremes extremes = find_extremes(codes, self.n_rows, hist_column.missing_code)
        cdef double bin_cost = self.columns.bin_cost
        cdef Py_ssize_t n_known, n_visited
        if extremes.n_indexed == 0:
            return 0
        # A histogram visits every row, though cheaply. A sorted index skips its omitted rows, so it
        # is faster if they are nearly all.
        if encoding.n_categories or bin_cost == 0 or extremes.n_indexed > self.n_rows // 8:
            hist_column.n_bins = close_gaps(codes, self.n_rows, extremes.highest)
            if hist_column.missing_code != NO_CODE:
                hist_column.missing_code = hist_column.n_bins - 1
            hist_column.is_categorical = encoding.n_categories > 0
            n_known = hist_column.n_bins - (hist_column.missing_code != NO_CODE)
            n_visited = self.n_rows if hist_column.is_categorical else extremes.n_indexed
            if (
                MIN_HISTOGRAM_NODES * hist_column.n_bins * bin_cost < n_visited
                and encoding.n_categories in (0, n_known)
                and <Py_ssize_t>hist_column.n_bins * self.table.n_columns <= self.max_bins
            ):
                return 0
            hist_column.n_bins = 0
            if hist_column.is_categorical:
                return 0
            extremes = find_extremes(codes, self.n_rows, hist_column.missing_code)
        encoding.sorted_index.entries = entries
        sort_codes(&encoding.sorted_index, codes, self.n_rows, extremes, NULL, scratch)
        return encoding.sorted_index.length

    cdef int sort_columns(
        self, EncoderScratch buffers, Py_ssize_t first, Py_ssize_t count
    ) except -1 nogil:
        cdef UnsortedColumn* columns = buffers.unsorted + first
        cdef Py_ssize_t n_rows = self.n_rows, i
        for i in range(count):
            columns[i].whole_keys = make_words(columns[i].keys, n_rows, buffers.words + i * n_rows)
        sort_rows(buffers.words, count, n_rows)
        for i in range(count):
            column = &columns[i]
            words = buffers.words + i * n_rows
            order_entries(
                column.keys, n_rows, words, column.whole_keys, column.sorted_index.entries
            )
            finish_index(column.sorted_index, column.keys, n_rows)
        return 0

    cdef collect_columns(self):
        """Move the finished encodings into `Columns`, and read the categorical columns."""
        cdef Columns columns = self.columns
        cdef int32_t n_columns = self.table.n_columns, column
        cdef ColumnEncoding* encoding
        columns.categoricals = <CategoricalColumn*>columns.memory.take(
            n_columns, sizeof(CategoricalColumn)
        )
        columns.hist_columns = <HistogramColumn*>columns.memory.take(
            n_columns, sizeof(HistogramColumn)
        )
        for column in range(n_columns):
            encoding = &self.encodings[column]
            if encoding.n_categories:
                columns.categoricals[columns.n_categoricals] = CategoricalColumn(
                    column, encoding.n_categories, NO_CODE
                )
                columns.n_categoricals += 1
                columns.max_categories = max(columns.max_categories, encoding.n_categories)
            if encoding.sorted_index.length:
                columns.indexes[columns.n_indexes] = encoding.sorted_index
                columns.n_indexes += 1
            elif encoding.hist_column.n_bins:
                encoding.hist_column.first_bin = columns.n_bins
                encoding.hist_column.byte = columns.n_hist_columns
                columns.hist_columns[columns.n_hist_columns] = encoding.hist_column
                columns.n_hist_columns += 1
                columns.n_bins += encoding.hist_column.n_bins
        columns.categories = <int32_t*>columns.memory.take(self.n_rows * columns.n_categoricals, 4)
        if columns.n_categoricals:
            columns.link_categoricals()
            self.team.map(self.read_categories, self.row_ranges())

    def transpose_codes(self, int _thread_id, tuple rows):
        """Copy a range of rows of the histogram columns' codes to row-major order."""
        cdef Py_ssize_t start = rows[0], end = rows[1], width = self.columns.n_hist_columns
        cdef Py_ssize_t count, slot, column, i
        cdef const uint8_t* source
        cdef uint8_t* target
        with nogil:
            while start < end:
                count = min(BLOCK_ROWS, end - start)
                for slot in range(width):
                    column = self.columns.hist_columns[slot].column
                    source = self.codes + column * self.n_rows + start
                    target = self.columns.codes + start * width + slot
                    for i in range(count):
                        target[i * width] = source[i]
                start += count

    def read_categories(self, int _thread_id, tuple rows):
        """Copy a range of rows of the categorical columns. A value out of range is missing."""
        cdef Py_ssize_t start = rows[0], end = rows[1], width = self.columns.n_categoricals
        cdef Py_ssize_t count, slot, i
        cdef double values[BLOCK_ROWS]
        cdef CategoricalColumn categorical
        cdef int32_t* categories
        with nogil:
            while start < end:
                count = min(BLOCK_ROWS, end - start)
                for slot in range(width):
                    categorical = self.columns.categoricals[slot]
                    read_column(&self.table.sources[categorical.column], start, count, values)
                    categories = self.columns.categories + start * width + slot
                    for i in range(count):
                        categories[i * width] = <int32_t>(
                            values[i] if 0 <= values[i] < categorical.n_categories
                            else categorical.n_categories
                        )
                start += count
