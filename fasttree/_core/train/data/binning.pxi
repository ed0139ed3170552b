# Binning for `max_bins`: each column becomes one byte for each row. The table is coded a block of
# rows at a time, so its values are never copied.
#
# The edges of the bins are chosen from a sample of the rows. The lowest and highest value of each
# bin are then taken from all rows. From then on a binned column reads as the highest value in each
# row's bin, so every search works on it unchanged.
#
# Provides: SAMPLED_ROWS, merge_repeats, choose_edges, cut_sample, sample_rows, summable_weights,
#     Binner
# Uses: util/numbers, util/memory, data/table, data/byte_codes, data/transposition, data/bin_finder,
#     data/encoder

cdef enum:
    SAMPLED_ROWS = 1 << 17  # the size of the sample from which edges are chosen
    BINNED_ROWS = 2048  # rows coded at a time: enough to repay loading a column's bins into cache
    # Each thread has its own range of every bin. In a wide table those would outweigh its rows.
    JOB_ROWS_PER_BIN = 4  # at least


cdef Py_ssize_t merge_repeats(
    uint64_t* keys, double* weights, Py_ssize_t count, bint weighted
) noexcept nogil:
    """Reduce a sorted sample, in place, to its distinct keys and the total weight of each.

    Missing values are dropped. Return how many keys are left.
    """
    cdef Py_ssize_t n_distinct = 0, i
    cdef double weight
    for i in range(count):
        weight = weights[i] if weighted else 1
        if keys[i] == MISSING_KEY:
            break
        if n_distinct and keys[n_distinct - 1] == keys[i]:
            weights[n_distinct - 1] += weight
        else:
            keys[n_distinct], weights[n_distinct] = keys[i], weight
            n_distinct += 1
    return n_distinct


cdef int choose_edges(
    const uint64_t* keys, const double* weights, Py_ssize_t count, int max_bins, uint64_t* edges
) noexcept nogil:
    """Write the upper edge of each bin as a key, and return the number of bins.

    A heavy value is one that weighs more than an average bin, and it always ends a bin. The light
    values share the other bins evenly. Light values just below a heavy one join its bin if a bin of
    their own would leave too few bins for the values that follow.
    """
    cdef double light_weight = 0, mean_weight, bin_weight = 0
    cdef int n_light_bins = max_bins, n_bins = 0
    cdef bint closes_bin
    cdef Py_ssize_t i
    for i in range(count):
        light_weight += weights[i]
    mean_weight = light_weight / max_bins
    for i in range(count):
        if weights[i] > mean_weight:
            light_weight -= weights[i]
            n_light_bins -= 1
    for i in range(count - 1):
        bin_weight += weights[i] * (weights[i] <= mean_weight)
        if weights[i] > mean_weight or count - i <= max_bins - n_bins:
            closes_bin = True
        elif weights[i + 1] > mean_weight:
            closes_bin = light_weight - bin_weight <= 2 * mean_weight * (n_light_bins - 1)
        else:
            closes_bin = (bin_weight + weights[i + 1] / 2) * n_light_bins > light_weight
        if closes_bin and n_bins < max_bins - 1:
            edges[n_bins] = keys[i]
            n_bins += 1
            light_weight -= bin_weight
            n_light_bins -= weights[i] <= mean_weight
            bin_weight = 0
    if count:
        edges[n_bins] = MISSING_KEY - 1
    return n_bins + (count > 0)


def cut_sample(const double[::1] values, weights, int max_bins):
    """Return the bin edges for a column's sorted sample, padded to 256 with MISSING_KEY."""
    cdef uint64_t[::1] keys = np.empty(len(values), np.uint64)
    cdef double[::1] merged = np.array(weights, np.float64).reshape(len(values))
    edges = np.full(N_BYTE_CODES, MISSING_KEY, np.uint64)
    cdef uint64_t[::1] written = edges
    make_keys(&values[0], len(values), &keys[0])
    cdef Py_ssize_t count = merge_repeats(&keys[0], &merged[0], len(values), True)
    choose_edges(&keys[0], &merged[0], count, min(max_bins, N_BYTE_CODES - 1), &written[0])
    return edges


cdef sample_rows(Py_ssize_t n_rows, has_weight, Py_ssize_t size):
    """Draw up to `size` rows of positive weight, spread evenly. `has_weight` may be None."""
    if has_weight is None:
        return draw_spread_rows(n_rows, size)
    rows = np.flatnonzero(has_weight).astype(np.uint32)
    return rows[draw_spread_rows(len(rows), size)]


cdef summable_weights(weights):
    """Round weights to whole numbers whose sums are exact, so that no order of rows moves an edge.

    No weight becomes 0. Equal weights become 1.
    """
    if not np.ptp(weights):
        return np.ones(len(weights))
    exponent = 52 - bit_length(len(weights)) - np.frexp(weights.max())[1]
    return np.maximum(np.rint(np.ldexp(weights, exponent)), 1)


cdef class Binner:
    """Bins a dense table in place. Rows of zero weight get a code, but do not affect the bins.

    `is_whole` is False if the table is only a part of a distributed one. `keeps_columns` leaves a
    column-major copy of the codes, from which a split reads its column faster.
    """

    cdef Table table
    cdef object team, weights
    cdef const int32_t[::1] n_categories
    cdef const uint8_t[::1] has_weight  # by row; None if no weight is zero
    cdef int max_bins
    cdef int bin_stride  # a power of two with room for a column's bins and its missing code
    cdef Arena scratch
    cdef BinMapper* bins
    cdef BinFinder* finders  # by column
    cdef char* finder_memory
    cdef ValueRange* ranges  # by thread, column and bin: of the values seen
    cdef uint8_t** blocks  # by thread and column: the codes of a block of rows
    cdef uint8_t* block_codes  # the memory for those, unless the table keeps its columns
    cdef double* tiles  # by thread: the values of a block of rows, in LINE_COLUMNS columns
    cdef Py_ssize_t block_rows, job_rows
    cdef Py_ssize_t n_threads  # that code rows; no more than there are jobs
    cdef object pending  # the columns that are being coded
    cdef uint8_t* has_bin_per_value  # by column: each value of its sample has a bin of its own

    def __cinit__(
        self, Table table, const int32_t[::1] n_categories, weights, int max_bins, team,
        bint is_whole=True, bint keeps_columns=False,
    ):
        cdef Py_ssize_t n_columns = table.n_columns, column
        if table.sparse or len(n_categories) != n_columns or not 1 < max_bins < N_BYTE_CODES:
            raise ValueError("A dense table has 2 to 255 bins, and each column's categories.")
        self.table, self.n_categories, self.weights, self.team = table, n_categories, weights, team
        self.has_weight = None
        if weights is not None and not weights.all():
            self.has_weight = (weights.reshape(table.n_rows) > 0).view(np.uint8)
        self.max_bins = min(max_bins, table.n_rows) if is_whole else max_bins
        self.bin_stride = 1 << bit_length(self.max_bins)
        self.scratch = Arena(table.memory)
        self.finders = <BinFinder*>self.scratch.take(n_columns, sizeof(BinFinder))
        self.finder_memory = <char*>self.scratch.take(n_columns * finder_bytes(self.max_bins), 1)
        cdef Py_ssize_t block_rows = max(min(BINNED_ROWS, JOB_VALUES // n_columns), TILE_ROWS)
        self.block_rows = block_rows = min(block_rows, table.n_rows)
        self.job_rows = max(block_rows, JOB_VALUES // n_columns, JOB_ROWS_PER_BIN * self.bin_stride)
        cdef Py_ssize_t n_threads = min(team.size, (table.n_rows - 1) // self.job_rows + 1)
        self.n_threads = n_threads
        self.ranges = <ValueRange*>self.scratch.take(
            n_threads * n_columns * self.bin_stride, sizeof(ValueRange)
        )
        self.blocks = <uint8_t**>self.scratch.take(n_threads * n_columns, sizeof(uint8_t*))
        self.tiles = <double*>self.scratch.take(
            n_threads * LINE_COLUMNS * block_rows, sizeof(double)
        )
        if not keeps_columns:
            self.block_codes = <uint8_t*>self.scratch.take(n_threads * n_columns * block_rows, 1)
        self.has_bin_per_value = <uint8_t*>self.scratch.take(n_columns, 1)
        table.bin_memory = Arena(table.memory)
        table.codes = <uint8_t*>table.bin_memory.take(table.n_values, 1)
        if keeps_columns:
            table.column_codes = <uint8_t*>table.bin_memory.take(table.n_values, 1)
        self.bins = <BinMapper*>table.bin_memory.take(n_columns, sizeof(BinMapper))
        cdef double* values = <double*>table.bin_memory.take(n_columns * self.bin_stride, 16)
        for column in range(n_columns):
            self.bins[column] = BinMapper(
                table.codes + column, n_columns, values, values + self.bin_stride, 0, False, 0
            )
            values += 2 * self.bin_stride

    def bin(self):
        cdef Py_ssize_t n_columns = self.table.n_columns, column
        memset(self.has_bin_per_value, False, n_columns)
        ordered = [column for column in range(n_columns) if self.n_categories[column] == 0]
        self.choose_from_sample(ordered, SAMPLED_ROWS)
        self.code_columns(range(n_columns))

        # A column with few distinct values should have a bin for each. If its sample missed a
        # value, choose its edges again from all rows.
        lossy_columns = [
            column for column in ordered if self.has_bin_per_value[column] and self.is_lossy(column)
        ]
        if lossy_columns:
            self.choose_from_sample(lossy_columns, self.table.n_rows)
            self.code_columns(lossy_columns)
        for column in range(n_columns):
            self.table.sources[column].bins = (
                NULL if self.n_categories[column] else &self.bins[column]
            )
        self.table.bins = self.bins

    def code_by(self, const uint64_t[:, ::1] edges):
        """Code a part of a distributed table, with the edges that `cut_sample` gave for all of it.

        Return the codes, and the lowest and the highest values by column and bin. Those of an empty
        bin are NaN.
        """
        cdef Py_ssize_t n_columns = self.table.n_columns, column, code
        if len(edges) != n_columns or not edges.shape[1] == self.bin_stride == N_BYTE_CODES:
            raise ValueError("Each column needs a full row of edges.")
        for column in range(n_columns):
            n_bins = np.argmax(np.equal(edges[column], MISSING_KEY))
            self.set_edges(column, &edges[column, 0], n_bins)
        self.code_columns(range(n_columns))
        extremes = np.full((2, n_columns, N_BYTE_CODES), NAN)
        cdef double[:, :, ::1] values = extremes
        for column in range(n_columns):
            for code in range(self.bins[column].count):
                values[0, column, code] = self.bins[column].lowest[code]
                values[1, column, code] = self.bins[column].highest[code]
        codes = np.array(<uint8_t[:self.table.n_rows, :n_columns]>self.table.codes)
        return codes, extremes

    cdef choose_from_sample(self, list columns, Py_ssize_t size):
        """Choose the edges of some columns on all threads, from a sample of up to `size` rows."""
        rows = sample_rows(self.table.n_rows, self.has_weight, size)
        cdef Py_ssize_t width = max(min(LINE_COLUMNS, 2 * JOB_VALUES // max(len(rows), 1)), 1)
        weights = None
        if self.weights is not None and np.ptp(self.weights[rows]):
            weights = summable_weights(self.weights[rows])
        scratch = np.empty((self.team.size, 2 + min(width, len(columns)), len(rows)))
        self.team.map(
            self.choose_edges_of,
            [
                (columns[at:at + width], rows, scratch, weights)
                for at in range(0, len(columns), width)
            ],
        )

    def choose_edges_of(self, int thread_id, tuple job):
        """`job` holds some columns, the sampled rows, each thread's scratch, and any weights."""
        cdef const int32_t[::1] columns = np.array(job[0], np.int32)
        cdef const uint32_t[::1] rows = job[1]
        cdef Py_ssize_t count = len(rows), n_distinct, n_bins, n
        scratch = job[2][thread_id]
        cdef double[::1] weights = scratch[0]
        cdef uint64_t[::1] keys = scratch[1].view(np.uint64)
        cdef double[:, ::1] sample = scratch[2:]
        cdef uint64_t edges[N_BYTE_CODES]
        cdef bint weighted = job[3] is not None
        with nogil:
            read_columns(
                self.table.sources, &columns[0], len(columns), &rows[0], 0, count, &sample[0, 0]
            )
        for n in range(len(columns)):
            if weighted:
                scratch[0] = job[3][scratch[2 + n].argsort()]
            scratch[2 + n].sort()
            with nogil:
                make_keys(&sample[n, 0], count, &keys[0])
                n_distinct = merge_repeats(&keys[0], &weights[0], count, weighted)
                self.has_bin_per_value[columns[n]] = n_distinct <= self.max_bins
                n_bins = choose_edges(&keys[0], &weights[0], n_distinct, self.max_bins, edges)
                self.set_edges(columns[n], edges, n_bins)
        PyErr_CheckSignals()

    cdef void set_edges(self, Py_ssize_t column, const uint64_t* keys, int n_bins) noexcept nogil:
        cdef double edges[N_BYTE_CODES]
        cdef int i
        for i in range(n_bins - 1):
            edges[i] = value_of_key(keys[i])
        self.bins[column].count = n_bins
        init_finder(
            &self.finders[column], self.finder_memory + column * finder_bytes(self.max_bins),
            self.max_bins, edges, n_bins,
        )

    cdef code_columns(self, columns):
        """Code some columns on all threads, and set the extremes of their bins."""
        cdef Py_ssize_t size = self.table.n_columns * self.bin_stride, n_rows = self.table.n_rows, i
        cdef Py_ssize_t step = self.job_rows
        self.pending = np.array(columns, np.int32)
        clear_ranges(self.ranges, self.n_threads * size)
        self.team.map(self.code_rows, [(i, min(i + step, n_rows)) for i in range(0, n_rows, step)])
        merge_ranges(self.ranges, size, self.n_threads)
        for i in columns:
            if self.n_categories[i] == 0:
                self.set_bin_extremes(&self.bins[i], self.ranges + i * self.bin_stride)

    cdef void set_bin_extremes(self, BinMapper* bins, const ValueRange* ranges) noexcept:
        cdef Py_ssize_t code
        for code in range(bins.count + 1):
            bins.lowest[code] = bins.highest[code] = NAN
            if code < bins.count and ranges[code].lowest <= ranges[code].highest:
                bins.lowest[code] = ranges[code].lowest + 0.0
                bins.highest[code] = ranges[code].highest + 0.0

    cdef bint is_lossy(self, Py_ssize_t column) noexcept:
        """Return whether a column's codes fail to tell two of its values apart."""
        cdef const BinMapper* bins = &self.bins[column]
        cdef ValueRange of_missing = self.ranges[column * self.bin_stride + bins.count]
        cdef Py_ssize_t code
        for code in range(bins.count):
            if bins.lowest[code] < bins.highest[code]:
                return True
        return of_missing.lowest <= of_missing.highest

    cdef inline uint8_t* block_of(
        self, Py_ssize_t thread_id, Py_ssize_t column, Py_ssize_t start
    ) noexcept nogil:
        """Return where a thread writes a column's codes for the block of rows from `start`."""
        if self.block_codes == NULL:
            return self.table.column_codes + column * self.table.n_rows + start
        return self.block_codes + (thread_id * self.table.n_columns + column) * self.block_rows

    def code_rows(self, Py_ssize_t thread_id, tuple rows):
        cdef Py_ssize_t start = rows[0], end = rows[1], n_columns = self.table.n_columns
        cdef Py_ssize_t count, first, n_read, column, n
        cdef ValueRange* ranges = self.ranges + thread_id * n_columns * self.bin_stride
        cdef uint8_t** blocks = self.blocks + thread_id * n_columns
        cdef double* values = self.tiles + thread_id * LINE_COLUMNS * self.block_rows
        cdef const int32_t[::1] pending = self.pending
        with nogil:
            while start < end:
                count, first = min(self.block_rows, end - start), 0
                for column in range(n_columns):
                    blocks[column] = self.block_of(thread_id, column, start)
                if len(pending) < n_columns:
                    copy_to_columns(self.table.codes + start * n_columns, n_columns, blocks, count)
                while first < len(pending):
                    n_read = min(LINE_COLUMNS, len(pending) - first)
                    read_columns(
                        self.table.sources, &pending[first], n_read, NULL, start, count, values
                    )
                    for n in range(n_read):
                        column = pending[first + n]
                        self.code_block(
                            column, values + n * count, start, count,
                            ranges + column * self.bin_stride, blocks[column],
                        )
                    first += n_read
                copy_to_rows(blocks, n_columns, 0, count, self.table.codes + start * n_columns)
                start += count

    cdef void code_block(
        self, Py_ssize_t column, double* values, int32_t start, int32_t count, ValueRange* ranges,
        uint8_t* codes,
    ) noexcept nogil:
        cdef int32_t n_categories = self.n_categories[column], n_weighted = 0, i
        cdef uint8_t unused[BINNED_ROWS]
        if n_categories:
            # Categories are their own codes. If a byte cannot hold them, every code is 0.
            n_categories *= n_categories < N_BYTE_CODES
            for i in range(count):
                codes[i] = <uint8_t>(values[i] if 0 <= values[i] < n_categories else n_categories)
            return
        if self.has_weight is not None:  # only the rows that have a weight affect the bins
            find_bins(self.finders[column], values, count, codes, NULL)
            for i in range(count):
                values[n_weighted] = values[i]
                n_weighted += self.has_weight[start + i]
            count, codes = n_weighted, unused
        if find_bins(self.finders[column], values, count, codes, ranges):
            self.bins[column].has_missing = True  # only ever set, so threads need no lock
