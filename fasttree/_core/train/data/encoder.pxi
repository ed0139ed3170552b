# Encoding a dense table: choosing the encoding of each column, and building it.
#
# `Encoder.encode` works in four steps:
#
#   1. If the bounded search applies, a sample of the rows gives each column its coarse bins.
#   2. One pass over the table codes those columns, and any whose values are their own byte codes.
#   3. Threads read the other columns, a group at a time. A column of few distinct values gets byte
#      codes, and any other is sorted. A column with a code for each value becomes a histogram
#      column if that is faster to search, and otherwise a sorted index.
#   4. The codes of the histogram columns are copied to row-major order.
#
# Provides: JOB_VALUES, GROUP_VALUES, EncoderScratch, Encoder
# Uses: util/memory, util/sorting, data/table, data/row_major, data/sorted_index, data/byte_codes,
#     data/sorting, data/transposition, data/coarse_bins, data/gathering, data/columns

cdef enum:
    JOB_VALUES = 1 << 19  # values in one thread's job
    GROUP_VALUES = 1 << 15  # short columns are read together, up to this many values
    # A column becomes a histogram column only if its rows cost more to search than this many
    # searches of its bins.
    MIN_HISTOGRAM_NODES = 8


cdef struct ColumnEncoding:
    # A column while it is being encoded. It ends with a sorted index, or with histogram bins, or
    # with neither if it is constant or is a categorical column that is not worth a histogram.
    int32_t n_categories  # 0 if it is ordered
    bint has_coarse_bins
    ByteCheck check
    SortedIndex sorted_index
    HistogramColumn hist_column


cdef inline bint is_unread(const ColumnEncoding* encoding) noexcept nogil:
    """Return whether a column is ordered, and the pass over the table has not coded it."""
    return not (encoding.n_categories or encoding.has_coarse_bins or holds_bytes(&encoding.check))


cdef class EncoderScratch:
    """One thread's scratch space for a group of columns."""

    cdef Arena memory
    cdef int32_t* columns
    cdef double* values  # for each of those columns
    cdef SortScratch spare

    def __cinit__(self, Table table, Py_ssize_t width):
        cdef Py_ssize_t n_rows = table.n_rows
        self.memory = Arena(table.memory)
        self.columns = <int32_t*>self.memory.take(width, sizeof(int32_t))
        self.values = <double*>self.memory.take(n_rows * width, sizeof(double))
        self.spare = sort_scratch(self.memory.take(n_rows, SORT_SCRATCH_BYTES), n_rows)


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
    cdef CoarseBinner binner  # None without the bounded search
    cdef bint omits_extremes  # a column that is mostly one value should be a sorted index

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
            self.encodings[column].hist_column.column = column
            self.encodings[column].hist_column.bin_size = 1

    def encode(self, int n_coarse_bins=0, bint sums_squares=False, double coarse_cost=0):
        """Make each ordered column a histogram column or a sorted index.

        With `n_coarse_bins`, a column of many values gets about so many bins, for the bounded
        search. `sums_squares` says that those bins need room for the squares of the targets.
        `coarse_cost` is the time that a node takes to search one such column.
        """
        cdef Py_ssize_t width, i
        self.codes = <uint8_t*>self.columns.index_memory.take(self.table.n_values, 1)
        self.columns.coarse_cost, self.omits_extremes = coarse_cost, True
        if n_coarse_bins:
            self.plan_coarse_bins(n_coarse_bins)
        self.team.map(self.code_rows, self.row_ranges())
        for i in range(self.table.n_columns):
            if self.encodings[i].has_coarse_bins:
                self.binner.describe(i, 1 + sums_squares, &self.encodings[i].hist_column)
        self.encode_groups()

        self.collect_columns()
        width = self.columns.row_bytes = self.columns.n_hist_columns
        self.columns.codes = <uint8_t*>self.columns.memory.take(self.n_rows * width, 1)
        self.columns.byte_columns = <uint8_t**>self.columns.memory.take(width, sizeof(uint8_t*))
        for i in range(width):
            self.columns.byte_columns[i] = self.codes_of(self.columns.hist_columns[i].column)
        if width:
            self.team.map(self.transpose_codes, self.row_ranges())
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
            has_missing = n_categories > 0 or self.table.bins[column].has_missing
            if n_known < N_BYTE_CODES and n_known + has_missing > 1:
                self.encodings[column].hist_column = binned_column(
                    column, 0, n_known, has_missing, n_categories > 0
                )
        self.collect_columns()
        self.columns.codes, self.columns.row_bytes = self.table.codes, self.table.n_columns
        for i in range(self.columns.n_hist_columns):
            self.columns.hist_columns[i].byte = self.columns.hist_columns[i].column
        if self.table.column_codes != NULL:
            self.columns.set_byte_columns(self.table.column_codes)
        return self.columns

    cdef list row_ranges(self):
        cdef Py_ssize_t job_rows = max(BLOCK_ROWS, JOB_VALUES // self.table.n_columns)
        return [
            (start, min(start + job_rows, self.n_rows))
            for start in range(0, self.n_rows, job_rows)
        ]

    cdef inline uint8_t* codes_of(self, Py_ssize_t column) noexcept nogil:
        return self.codes + column * self.n_rows

    cdef plan_coarse_bins(self, int n_bins):
        cdef Py_ssize_t n_columns = self.table.n_columns, column
        self.binner = CoarseBinner(self.table, n_bins, self.team.size, self.columns.memory)
        self.binner.plan([i for i in range(n_columns) if self.encodings[i].n_categories == 0])
        self.omits_extremes = self.binner.omits_extremes
        for column in range(n_columns):
            self.encodings[column].has_coarse_bins = self.binner.bins[column].count > 0

    def code_rows(self, int thread_id, tuple rows):
        """Code the columns that have coarse bins or hold only small integers."""
        cdef Py_ssize_t start = rows[0], end = rows[1], column
        cdef int32_t count
        with nogil:
            while start < end:
                count = min(BLOCK_ROWS, end - start)
                for column in range(self.table.n_columns):
                    self.code_block(thread_id, column, start, count)
                start += count

    cdef inline void code_block(
        self, int thread_id, Py_ssize_t column, Py_ssize_t start, int32_t count
    ) noexcept nogil:
        cdef ColumnEncoding* encoding = &self.encodings[column]
        cdef uint8_t* codes = self.codes_of(column) + start
        cdef double values[BLOCK_ROWS]
        if not (encoding.has_coarse_bins or holds_bytes(&encoding.check)):
            return
        read_column(&self.table.sources[column], start, count, values)
        if encoding.has_coarse_bins:
            self.binner.code(thread_id, column, values, count, codes)
        else:
            code_bytes(values, count, codes, &encoding.check)

    cdef Py_ssize_t group_width(self):
        """Return how many columns a thread reads at once, within the memory that a fit may use."""
        cdef Py_ssize_t n_columns = self.table.n_columns, n_threads = self.team.size
        cdef Py_ssize_t affordable = min(LINE_COLUMNS, (n_columns // 4 + 8) // n_threads)
        cdef Py_ssize_t even_share = (n_columns + n_threads - 1) // n_threads
        cdef Py_ssize_t n_unread = sum([is_unread(&self.encodings[i]) for i in range(n_columns)])
        return max(1, min(even_share, n_unread + 1, max(affordable, GROUP_VALUES // self.n_rows)))

    cdef list column_groups(self, Py_ssize_t width):
        """Return ranges of columns, each with at most `width` unread ones, and allocate entries.

        A range is its first column, its end, and the place of its first entry.
        """
        cdef list groups = []
        cdef Py_ssize_t first = 0, n_unread = 0, column, n_columns = self.table.n_columns
        cdef Py_ssize_t first_entry = 0, n_entries = 0
        for column in range(n_columns):
            n_unread += is_unread(&self.encodings[column])
            n_entries += self.n_rows * (self.encodings[column].hist_column.is_mixed == NULL)
            if (
                n_unread == width
                or column + 1 == n_columns
                or (column + 1 - first) * self.n_rows > LINE_COLUMNS * max(JOB_VALUES, self.n_rows)
            ):
                if n_entries > first_entry:
                    groups.append((first, column + 1, first_entry))
                first, first_entry, n_unread = column + 1, n_entries, 0
        self.entries = <uint32_t*>self.columns.index_memory.take(n_entries, sizeof(uint32_t))
        return groups

    cdef encode_groups(self):
        """Finish the columns that are not coarse."""
        cdef Py_ssize_t width = self.group_width()
        groups = self.column_groups(width)
        if groups:
            self.thread_buffers = [EncoderScratch(self.table, width) for _ in range(self.team.size)]
            self.team.map(self.encode_group, groups)
            self.thread_buffers = None

    def encode_group(self, int thread_id, tuple group):
        cdef EncoderScratch buffers = self.thread_buffers[thread_id]
        cdef Py_ssize_t first = group[0], end = group[1], n_unread = 0, column
        cdef uint32_t* entries = self.entries + <Py_ssize_t>group[2]
        cdef double* values = buffers.values
        with nogil:
            for column in range(first, end):
                buffers.columns[n_unread] = column
                n_unread += is_unread(&self.encodings[column])
            read_columns(
                self.table.sources, buffers.columns, n_unread, NULL, 0, self.n_rows, values
            )
            for column in range(first, end):
                entries += self.encode_column(column, values, entries, buffers)
                values += self.n_rows * is_unread(&self.encodings[column])
                if self.n_rows > JOB_VALUES:
                    with gil:
                        PyErr_CheckSignals()
                        self.team.check()
        PyErr_CheckSignals()

    cdef Py_ssize_t encode_column(
        self, Py_ssize_t column, double* values, uint32_t* entries, EncoderScratch buffers
    ) noexcept nogil:
        """Finish a column, whose `values` are given if it is unread. Return the entries used."""
        cdef ColumnEncoding* encoding = &self.encodings[column]
        cdef HistogramColumn* hist_column = &encoding.hist_column
        cdef uint8_t* codes = self.codes_of(column)
        encoding.sorted_index.column = column
        encoding.sorted_index.entries = entries
        if hist_column.is_mixed != NULL:
            return 0
        if encoding.has_coarse_bins:
            return self.choose_encoding(encoding, codes, <uint32_t*>buffers.spare.values)
        if holds_bytes(&encoding.check):
            hist_column.missing_code = 255 if encoding.check.missing else NO_CODE
        elif encoding.n_categories:
            return 0
        elif not code_distinct_values(values, self.n_rows, codes, &hist_column.missing_code):
            number_entries(entries, self.n_rows)
            sort_index(&encoding.sorted_index, values, self.n_rows, ANY_NUMBER, buffers.spare)
            return self.n_rows
        return self.choose_encoding(encoding, codes, <uint32_t*>buffers.spare.values)

    cdef int32_t choose_encoding(
        self, ColumnEncoding* encoding, uint8_t* codes, uint32_t* scratch
    ) noexcept nogil:
        """Make a column of byte codes a histogram column, or else a sorted index if it is ordered.

        Return the number of entries used.
        """
        cdef HistogramColumn* hist_column = &encoding.hist_column
        cdef Extremes extremes = find_extremes(codes, self.n_rows, hist_column.missing_code)
        cdef double bin_cost = self.columns.bin_cost
        cdef bint has_missing = hist_column.missing_code != NO_CODE
        cdef bint visits_all = encoding.n_categories or bin_cost == 0 or not self.omits_extremes
        cdef Py_ssize_t n_known, n_visited
        if extremes.n_indexed == 0:
            return 0
        # A histogram visits every row, though cheaply. A sorted index skips its omitted rows, so it
        # is faster if they are nearly all.
        if bin_cost < INFINITY and (visits_all or extremes.n_indexed > self.n_rows // 8):
            hist_column.n_bins = close_gaps(codes, self.n_rows, extremes.highest, has_missing)
            if has_missing:
                hist_column.missing_code = hist_column.n_bins - 1
            hist_column.is_categorical = encoding.n_categories > 0
            n_known = hist_column.n_bins - has_missing
            n_visited = self.n_rows if visits_all else extremes.n_indexed
            if (
                MIN_HISTOGRAM_NODES * hist_column.n_bins * bin_cost < n_visited
                and encoding.n_categories in (0, n_known)
                and <Py_ssize_t>hist_column.n_bins * self.table.n_columns <= self.max_bins
            ):
                return 0
            hist_column.n_bins = 0
            extremes = find_extremes(codes, self.n_rows, hist_column.missing_code)
        if encoding.n_categories:
            return 0
        sort_codes(&encoding.sorted_index, codes, self.n_rows, extremes, NULL, scratch)
        return encoding.sorted_index.length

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
            elif encoding.hist_column.n_bins and encoding.hist_column.is_mixed == NULL:
                columns.add_hist_column(encoding.hist_column)
        for column in range(n_columns):
            if self.encodings[column].hist_column.is_mixed != NULL:
                columns.add_hist_column(self.encodings[column].hist_column)
        columns.categories = <int32_t*>columns.memory.take(self.n_rows * columns.n_categoricals, 4)
        if columns.n_categoricals:
            columns.link_categoricals()
            self.team.map(self.read_categories, self.row_ranges())

    def transpose_codes(self, int _thread_id, tuple rows):
        """Copy a range of rows of the histogram columns' codes to row-major order."""
        cdef Py_ssize_t start = rows[0], end = rows[1]
        cdef Columns columns = self.columns
        with nogil:
            copy_to_rows(columns.byte_columns, columns.row_bytes, start, end, columns.codes)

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
