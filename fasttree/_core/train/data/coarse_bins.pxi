# Coarse bins, for the bounded search: a byte for each row, although the column has more values.
#
# The bins only decide which rows the search has to sort, so any monotonic binning gives the same
# tree. Their edges are quantiles of a small sample. A value that is common in the sample gets a bin
# to itself, since a bin of one value never needs sorting. If every bin turns out to hold one value,
# the column is an ordinary histogram column.
#
# Provides: CoarseBinner
# Uses: util/memory, util/sorting, data/table, data/byte_codes, data/sorting, data/bin_finder

cdef enum:
    SAMPLED_PER_BIN = 8
    MAX_SEPARATED_VALUES = 127  # so that each can have two edges
    FIRST_LOOK = 4  # one in so many sampled rows shows whether a column needs coarse bins
    # The first sorted index costs each split a pass over its rows, which takes as long as so many
    # histogram columns do.
    FIRST_INDEX_COST = 12


cdef struct CoarseBins:
    # The plan for one column. It has no bins if `count` is 0.
    BinFinder finder
    int count
    bint separates_all  # each value of the sample has a bin, and the range of each bin is tracked
    uint8_t* is_mixed  # by code: the bin may hold several values
    ValueRange* ranges  # by thread and code, if it separates all
    bint has_missing


cdef inline bint is_mostly_extreme(const double* values, int32_t count) noexcept nogil:
    """Return whether a sorted index of these values would omit nearly all of them."""
    cdef double lowest = INFINITY, highest = -INFINITY
    cdef int32_t n_missing = 0, n_lowest = 0, n_highest = 0, i
    for i in range(count):
        lowest, highest = min(lowest, values[i]), max(highest, values[i])
    for i in range(count):
        n_missing += values[i] != values[i]
        n_lowest += values[i] == lowest
        n_highest += values[i] == highest
    return (n_missing or max(n_lowest, n_highest)) >= count - count // 8


cdef inline bint mark_own_bins(CoarseBins* bins, const double* values, int count) noexcept nogil:
    """If each of the values has a bin to itself, note that in `is_mixed` and return True."""
    cdef uint8_t codes[N_BYTE_CODES][3]
    cdef double probes[3]
    cdef int i
    for i in range(count):
        probes[:] = [nextafter(values[i], -INFINITY), values[i], nextafter(values[i], INFINITY)]
        find_bins(bins.finder, probes, 3, codes[i], NULL)
        if (probes[0] < probes[1] and codes[i][0] == codes[i][1]) or (
            probes[1] < probes[2] and codes[i][1] == codes[i][2]
        ):
            return False
    for i in range(count):
        bins.is_mixed[codes[i][1]] = False
    return True


cdef inline void shorten_search(CoarseBins* bins, const double* common, int count) noexcept nogil:
    """Skip the steps of the search for a bin that no common value needs. A few bins merge."""
    cdef int n_steps = bins.finder.n_steps
    bins.finder.n_steps = max(n_steps - 2, 0)
    while not mark_own_bins(bins, common, count) and bins.finder.n_steps < n_steps:
        bins.finder.n_steps += 1


cdef void choose_coarse_bins(
    CoarseBins* bins, const double* sample, const uint32_t* entries, int32_t count, int n_wanted,
    void* finder_memory,
) noexcept nogil:
    """Choose about `n_wanted` bins from a sample, which `entries` lists in sorted order."""
    cdef double edges[N_BYTE_CODES]
    cdef int32_t quota = (count + n_wanted - 1) // n_wanted, n_distinct = 0, n_edges = 0
    cdef int32_t first = 0, end = 0, n_binned = 0, i
    cdef double common[N_BYTE_CODES]
    cdef int n_common = 0
    cdef bint is_common
    cdef double value, below
    for i in range(count):
        n_distinct += entries[i] & NEW_VALUE
    bins.separates_all = n_distinct <= min(2 * n_wanted, count // 3, MAX_SEPARATED_VALUES)
    while end < count and n_edges < N_BYTE_CODES - 3:
        first, end, value = end, end + 1, sample[entries[end] >> 1]
        while end < count and not entries[end] & NEW_VALUE:
            end += 1
        is_common = end - first >= 2 * quota
        if is_common:
            common[n_common], below = value, nextafter(value, -INFINITY)
            n_common += 1
            edges[n_edges] = below
            n_edges += below < value and (n_edges == 0 or edges[n_edges - 1] < below)
        if is_common or bins.separates_all or (end - n_binned >= quota and end < count):
            edges[n_edges], n_binned = value, end
            n_edges += 1
    bins.count = n_edges + 1
    init_finder(&bins.finder, finder_memory, most_coarse_bins(n_wanted), edges, bins.count)
    memset(bins.is_mixed, True, bins.count)
    bins.is_mixed[bins.count] = False  # the missing values
    if not bins.separates_all:
        shorten_search(bins, common, n_common)


cdef inline int most_coarse_bins(int n_wanted) noexcept nogil:
    """Return the most bins that `choose_coarse_bins` makes, not counting that of missing values."""
    return min(3 * n_wanted + 1, N_BYTE_CODES - 1)


cdef class CoarseBinner:
    """Plans the coarse bins of a table's columns, and then codes their values on any threads."""

    cdef Table table
    cdef Arena scratch, lasting  # the second must last as long as the encoded columns
    cdef CoarseBins* bins  # by column
    cdef int n_wanted, n_threads
    cdef const uint32_t[::1] rows  # the sample
    cdef double* values  # room for the sample twice
    cdef uint32_t* entries
    cdef SortScratch spare
    # Columns that are mostly one value get no bins, as they are to become short sorted indexes.
    cdef bint omits_extremes

    def __cinit__(self, Table table, int n_wanted, int n_threads, Arena lasting):
        self.table, self.n_wanted, self.n_threads = table, n_wanted, n_threads
        self.scratch, self.lasting = Arena(table.memory), lasting
        self.rows = draw_spread_rows(table.n_rows, SAMPLED_PER_BIN * n_wanted)
        cdef Py_ssize_t count = len(self.rows)
        self.values = <double*>self.scratch.take(2 * count, sizeof(double))
        self.entries = <uint32_t*>self.scratch.take(count, sizeof(uint32_t))
        self.spare = sort_scratch(self.scratch.take(count, SORT_SCRATCH_BYTES), count)
        self.bins = <CoarseBins*>self.scratch.take(table.n_columns, sizeof(CoarseBins))
        memset(self.bins, 0, table.n_columns * sizeof(CoarseBins))

    cdef plan(self, list columns):
        """Give bins to those of the columns that need them: all whose values are not bytes."""
        cdef const uint32_t[::1] few_rows = np.array(self.rows[::FIRST_LOOK])
        cdef int32_t count = len(few_rows), n_extreme = 0, column
        cdef list extreme_columns = []
        cdef ByteCheck check
        cdef bint is_extreme
        for column in columns:
            PyErr_CheckSignals()
            read_rows(&self.table.sources[column], &few_rows[0], count, self.values)
            check, is_extreme = ByteCheck(0, 0, 0), is_mostly_extreme(self.values, count)
            code_bytes(self.values, count, <uint8_t*>self.entries, &check)
            n_extreme += is_extreme
            if is_extreme and not holds_bytes(&check):
                extreme_columns.append(column)
            elif not holds_bytes(&check):
                self.plan_column(column)
        self.omits_extremes = n_extreme >= FIRST_INDEX_COST
        for column in [] if self.omits_extremes else extreme_columns:
            self.plan_column(column)

    cdef plan_column(self, Py_ssize_t column):
        cdef CoarseBins* bins = &self.bins[column]
        cdef int32_t count = len(self.rows)
        cdef double* copy = self.values + count
        read_rows(&self.table.sources[column], &self.rows[0], count, self.values)
        memcpy(copy, self.values, count * sizeof(double))
        number_entries(self.entries, count)
        count = move_missing_last(copy, self.entries, count)
        sort_entries(copy, self.entries, count, self.spare)
        bins.is_mixed = <uint8_t*>self.lasting.take(N_BYTE_CODES, 1)
        choose_coarse_bins(
            bins, self.values, self.entries, count, self.n_wanted,
            self.scratch.take(finder_bytes(most_coarse_bins(self.n_wanted)), 1),
        )
        if bins.separates_all:
            count = self.n_threads * (bins.count + 1)
            bins.ranges = <ValueRange*>self.scratch.take(count, sizeof(ValueRange))
            clear_ranges(bins.ranges, count)

    cdef inline void code(
        self, int thread_id, Py_ssize_t column, const double* values, int32_t count, uint8_t* codes
    ) noexcept nogil:
        cdef CoarseBins* bins = &self.bins[column]
        cdef ValueRange* ranges = NULL
        if bins.separates_all:
            ranges = bins.ranges + thread_id * (bins.count + 1)
        if find_bins(bins.finder, values, count, codes, ranges):
            bins.has_missing = True  # only ever set, so threads need no lock

    cdef void describe(self, Py_ssize_t column, int bin_size, HistogramColumn* described) noexcept:
        """Describe a column once all its values are coded. It is coarse if any bin is mixed."""
        cdef CoarseBins* bins = &self.bins[column]
        cdef Py_ssize_t code
        described.missing_code = bins.count if bins.has_missing else NO_CODE
        if bins.separates_all:
            merge_ranges(bins.ranges, bins.count + 1, self.n_threads)
            for code in range(bins.count):
                bins.is_mixed[code] = bins.ranges[code].lowest < bins.ranges[code].highest
        if memchr(bins.is_mixed, True, <uint32_t>bins.count) != NULL:
            described.is_mixed, described.bin_size = bins.is_mixed, bin_size
            described.n_bins = bins.count + bins.has_missing
