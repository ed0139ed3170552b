# Encoding a dense table: each column gets the form that suits it.

cdef enum:
    JOB_CELLS = 1 << 19  # values in one thread's job
    SORT_CELLS = 1 << 15  # short columns are sorted in one call, up to this many values
    MIN_COUNTED_NODES = 8  # a column is counted only if that pays in so many nodes
    KEYED_ROWS = 32  # more rows of a row-major table may push each other out of the cache
    LINE_COLUMNS = 8  # float64 values in a cache line


cdef struct Draft:
    # A column being encoded. It ends with a list, or bins, or neither if it is constant.
    int32_t n_levels  # 0 if it is ordered
    ByteCheck check
    List listed
    Counted counted


cdef inline bint needs_keys(const Draft* draft) noexcept nogil:
    return not (draft.n_levels or holds_bytes(&draft.check))


cdef struct Unsorted:
    List* listed
    const uint64_t* keys
    bint whole_keys


cdef class Bench:
    """One thread's scratch space for a group of columns."""

    cdef Arena memory
    cdef uint64_t* keys  # for each column of the group
    cdef uint64_t* words  # for each column sorted in one call
    cdef Unsorted* unsorted
    cdef Py_ssize_t batch

    def __cinit__(self, Table table, Py_ssize_t width):
        cdef Py_ssize_t n_rows = table.n_rows
        self.memory = Arena(table.memory)
        self.keys = <uint64_t*>self.memory.take(n_rows * width, sizeof(uint64_t))
        self.unsorted = <Unsorted*>self.memory.take(width, sizeof(Unsorted))
        self.batch = max(1, min(width, SORT_CELLS // n_rows))
        self.words = <uint64_t*>self.memory.take(n_rows * self.batch, sizeof(uint64_t))


cdef class Encoder:
    """Encodes one table, on a team of threads.

    A histogram may have `max_bins` bins. `bin_cost` is the time that a node spends on each,
    in entries of a list: at 0 whatever can be counted is, and at infinity nothing.
    """

    cdef Columns columns
    cdef Table table
    cdef object team
    cdef Py_ssize_t n_rows, max_bins
    cdef Arena scratch
    cdef list benches
    cdef Draft* drafts
    cdef uint8_t* codes  # column-major, with room for every column
    cdef uint32_t* entries

    def __cinit__(
        self, Table table, const int32_t[::1] n_levels, Py_ssize_t max_bins, double bin_cost, team
    ):
        cdef int32_t column
        if table.sparse or len(n_levels) != table.n_columns:
            raise ValueError("The encoder takes a dense table, and the levels of each column.")
        self.columns = Columns(table)
        self.table = table
        self.columns.bin_cost = bin_cost
        self.team = team
        self.n_rows = table.n_rows
        self.max_bins = max_bins
        self.scratch = Arena(table.memory)
        self.drafts = <Draft*>self.scratch.take(table.n_columns, sizeof(Draft))
        memset(self.drafts, 0, table.n_columns * sizeof(Draft))
        for column in range(table.n_columns):
            self.drafts[column].n_levels = max(n_levels[column], 0)

    def encode(self):
        cdef Py_ssize_t n_cells = self.table.n_values
        self.entries = <uint32_t*>self.columns.list_memory.take(n_cells, sizeof(uint32_t))
        self.codes = <uint8_t*>self.scratch.take(n_cells, sizeof(uint8_t))
        row_ranges = self.row_ranges()
        self.team.map(self.try_bytes, row_ranges)

        cdef Py_ssize_t width = self.group_width()
        self.benches = [Bench(self.table, width) for _ in range(self.team.size)]
        self.team.map(self.encode_group, self.groups(width))
        self.benches = None

        self.collect()
        self.columns.n_carriers = self.columns.n_counted
        self.columns.codes = <uint8_t*>self.columns.memory.take(
            self.n_rows * self.columns.n_counted, 1
        )
        if self.columns.n_counted:
            self.team.map(self.transpose_codes, row_ranges)
        return self.columns

    def copy_values(self):
        """Leave the ordered columns as values, for random cuts."""
        self.columns.values = <Values*>self.columns.memory.take(1, sizeof(Values))
        self.columns.values[0] = copy_table(self.table, self.columns.memory)
        self.collect()
        return self.columns

    def rank_bins(self):
        """Leave the ordered columns of a binned table as ranks."""
        self.columns.ranks = ranks_of_bins(self.table, self.columns.memory)
        self.collect()
        return self.columns

    def take_bins(self, bint all_columns=False):
        """Count the columns of a binned table, from the codes that it has.

        `all_columns` adds those that are constant or too wide for a byte, for others to count.
        """
        cdef int32_t column, n_levels, n_known, i
        cdef bint has_missing
        if self.table.bins == NULL:
            raise ValueError("The table has not been binned.")
        for column in range(self.table.n_columns):
            n_levels = self.drafts[column].n_levels
            n_known = n_levels or self.table.bins[column].count
            has_missing = n_levels or self.table.bins[column].has_missing
            if all_columns or (n_known < MAX_LEVELS and n_known + has_missing > 1):
                self.drafts[column].counted = Counted(
                    column, 0, n_known + has_missing, n_known if has_missing else NO_CODE,
                    n_levels > 0, 0, 0, NULL,
                )
        self.collect()
        self.columns.codes, self.columns.n_carriers = self.table.codes, self.table.n_columns
        for i in range(self.columns.n_counted):
            self.columns.counted[i].carrier = self.columns.counted[i].column
        return self.columns

    cdef list row_ranges(self):
        cdef Py_ssize_t job_rows = max(BLOCK_ROWS, JOB_CELLS // self.table.n_columns)
        return [
            (start, min(start + job_rows, self.n_rows))
            for start in range(0, self.n_rows, job_rows)
        ]

    def try_bytes(self, int _member, tuple rows):
        """Code the columns that hold only small integers, in one pass over the table."""
        cdef Py_ssize_t start = rows[0], end = rows[1], column
        cdef int32_t count
        cdef double values[BLOCK_ROWS]
        cdef ByteCheck* check
        with nogil:
            while start < end:
                count = min(BLOCK_ROWS, end - start)
                for column in range(self.table.n_columns):
                    check = &self.drafts[column].check
                    if holds_bytes(check):
                        read_column(&self.table.sources[column], start, count, values)
                        code_bytes(values, count, self.codes + column * self.n_rows + start, check)
                start += count

    cdef Py_ssize_t group_width(self):
        """Return how many columns a thread reads at once, within the memory that a fit may use."""
        cdef Py_ssize_t n_columns = self.table.n_columns, n_threads = self.team.size
        cdef Py_ssize_t affordable = min(LINE_COLUMNS, (n_columns // 4 + 8) // n_threads)
        cdef Py_ssize_t fair = (n_columns + n_threads - 1) // n_threads
        return max(1, min(fair, max(affordable, SORT_CELLS // self.n_rows)))

    cdef list groups(self, Py_ssize_t width):
        """Return ranges of columns, each with at most `width` that have yet to be read."""
        cdef list ranges = []
        cdef Py_ssize_t first = 0, n_unread = 0, column, n_columns = self.table.n_columns
        for column in range(n_columns):
            n_unread += needs_keys(&self.drafts[column])
            if (
                n_unread == width
                or column + 1 == n_columns
                or (column + 1 - first) * self.n_rows > LINE_COLUMNS * max(JOB_CELLS, self.n_rows)
            ):
                ranges.append((first, column + 1))
                first = column + 1
                n_unread = 0
        return ranges

    def encode_group(self, int member, tuple group):
        cdef Bench bench = self.benches[member]
        cdef Py_ssize_t first = group[0], end = group[1], n_unsorted, start
        with nogil:
            self.read_keys(first, end, bench.keys)
            n_unsorted = self.code_columns(first, end, bench)
        for start in range(0, n_unsorted, bench.batch):
            PyErr_CheckSignals()
            self.team.check()
            with nogil:
                self.sort_columns(bench, start, min(bench.batch, n_unsorted - start))

    cdef Py_ssize_t code_columns(
        self, Py_ssize_t first, Py_ssize_t end, Bench bench
    ) noexcept nogil:
        """Finish the columns that NumPy need not sort. Bench the others, and count them."""
        cdef uint32_t* entries = self.entries + first * self.n_rows  # lists are packed from here
        cdef const uint64_t* keys = bench.keys
        cdef const uint64_t* column_keys = NULL
        cdef Py_ssize_t n_unsorted = 0, column
        cdef uint8_t* codes
        cdef Draft* draft
        cdef bint coded
        for column in range(first, end):
            draft = &self.drafts[column]
            draft.listed.column = draft.counted.column = column
            codes = self.codes + column * self.n_rows
            coded = holds_bytes(&draft.check)
            if coded:
                draft.counted.missing_code = 255 if draft.check.missing else NO_CODE
            elif draft.n_levels:
                continue
            else:
                coded = code_levels(keys, self.n_rows, codes, &draft.counted.missing_code)
                column_keys, keys = keys, keys + self.n_rows
            if coded:
                entries += self.place_codes(draft, codes, entries, <uint32_t*>bench.words)
                continue
            draft.listed.entries = entries
            if sort_smooth(column_keys, self.n_rows, <uint32_t*>bench.words, entries):
                finish_list(&draft.listed, column_keys, self.n_rows)
            else:
                bench.unsorted[n_unsorted] = Unsorted(&draft.listed, column_keys, False)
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
                if needs_keys(&self.drafts[column]):
                    read_column(&self.table.sources[column], start, count, values)
                    make_keys(values, count, keys + slot * self.n_rows + start)
                    slot += 1
            start += count

    cdef int32_t place_codes(
        self, Draft* draft, uint8_t* codes, uint32_t* entries, uint32_t* scratch
    ) noexcept nogil:
        """Keep a coded column for counting, or list it. Return the entries used."""
        cdef Counted* counted = &draft.counted
        cdef Extremes extremes = find_extremes(codes, self.n_rows, counted.missing_code)
        cdef double bin_cost = self.columns.bin_cost
        if extremes.n_listed == 0:
            return 0
        # Counting visits every row, if cheaply, where a list leaves out the commonest value.
        if draft.n_levels or bin_cost == 0 or extremes.n_listed > self.n_rows // 8:
            counted.n_bins = close_gaps(codes, self.n_rows, extremes.highest)
            if counted.missing_code != NO_CODE:
                counted.missing_code = counted.n_bins - 1
            counted.nominal = draft.n_levels > 0
            if (
                MIN_COUNTED_NODES * counted.n_bins * bin_cost < (
                    self.n_rows if counted.nominal else extremes.n_listed
                )
                and draft.n_levels in (0, counted.n_bins - (counted.missing_code != NO_CODE))
                and <Py_ssize_t>counted.n_bins * self.table.n_columns <= self.max_bins
            ):
                return 0
            counted.n_bins = 0
            if counted.nominal:
                return 0
            extremes = find_extremes(codes, self.n_rows, counted.missing_code)
        draft.listed.entries = entries
        list_codes(&draft.listed, codes, self.n_rows, extremes, NULL, scratch)
        return draft.listed.length

    cdef int sort_columns(self, Bench bench, Py_ssize_t first, Py_ssize_t count) except -1 nogil:
        cdef Unsorted* columns = bench.unsorted + first
        cdef Py_ssize_t n_rows = self.n_rows, i
        for i in range(count):
            columns[i].whole_keys = make_words(columns[i].keys, n_rows, bench.words + i * n_rows)
        sort_rows(bench.words, count, n_rows)
        for i in range(count):
            column = &columns[i]
            words = bench.words + i * n_rows
            order_entries(column.keys, n_rows, words, column.whole_keys, column.listed.entries)
            finish_list(column.listed, column.keys, n_rows)
        return 0

    cdef collect(self):
        cdef Columns columns = self.columns
        cdef int32_t n_columns = self.table.n_columns, column
        cdef Draft* draft
        columns.nominal = <Nominal*>columns.memory.take(n_columns, sizeof(Nominal))
        columns.counted = <Counted*>columns.memory.take(n_columns, sizeof(Counted))
        for column in range(n_columns):
            draft = &self.drafts[column]
            if draft.n_levels:
                columns.nominal[columns.n_nominal] = Nominal(column, draft.n_levels, NO_CODE)
                columns.n_nominal += 1
                columns.max_levels = max(columns.max_levels, draft.n_levels)
            if draft.listed.length:
                columns.lists[columns.n_lists] = draft.listed
                columns.n_lists += 1
            elif draft.counted.n_bins:
                draft.counted.first_bin, draft.counted.carrier = columns.n_bins, columns.n_counted
                columns.counted[columns.n_counted] = draft.counted
                columns.n_counted += 1
                columns.n_bins += draft.counted.n_bins
        columns.levels = <int32_t*>columns.memory.take(self.n_rows * columns.n_nominal, 4)
        if columns.n_nominal:
            columns.link_nominals()
            self.team.map(self.read_levels, self.row_ranges())

    def transpose_codes(self, int _member, tuple rows):
        cdef Py_ssize_t start = rows[0], end = rows[1], width = self.columns.n_counted
        cdef Py_ssize_t count, slot, i
        cdef const uint8_t* source
        cdef uint8_t* target
        with nogil:
            while start < end:
                count = min(BLOCK_ROWS, end - start)
                for slot in range(width):
                    source = self.codes + self.columns.counted[slot].column * self.n_rows + start
                    target = self.columns.codes + start * width + slot
                    for i in range(count):
                        target[i * width] = source[i]
                start += count

    def read_levels(self, int _member, tuple rows):
        """Anything that is not one of a column's codes is missing."""
        cdef Py_ssize_t start = rows[0], end = rows[1], width = self.columns.n_nominal
        cdef Py_ssize_t count, slot, i
        cdef double values[BLOCK_ROWS]
        cdef Nominal nominal
        cdef int32_t* levels
        with nogil:
            while start < end:
                count = min(BLOCK_ROWS, end - start)
                for slot in range(width):
                    nominal = self.columns.nominal[slot]
                    read_column(&self.table.sources[nominal.column], start, count, values)
                    levels = self.columns.levels + start * width + slot
                    for i in range(count):
                        levels[i * width] = <int32_t>(
                            values[i] if 0 <= values[i] < nominal.n_levels else nominal.n_levels
                        )
                start += count
