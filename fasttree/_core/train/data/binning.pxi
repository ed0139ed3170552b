# Binning for `max_bins`: each column becomes one byte for each row. The table is coded a block of
# rows at a time, so its values are never copied.
#
# The edges of the bins are chosen from a sample of the rows. The lowest and highest value of each
# bin are then taken from all rows. From then on a binned column reads as the highest value in each
# row's bin, so every search works on it unchanged.
#
# Provides: cut_sample, Binner
# Uses: util/numbers, util/memory, data/table, data/byte_codes, data/encoder

cdef enum:
    SAMPLED_ROWS = 1 << 17  # the size of the sample from which edges are chosen
    BINNED_ROWS = 1024  # rows coded at a time: enough to repay loading a column's edges into cache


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


cdef inline void find_bins(
    const uint64_t* edges, int n_steps, const uint64_t* keys, int32_t count, uint8_t* codes
) noexcept nogil:
    """Write the bin of each key, by four branchless binary searches at a time.

    `keys` and `codes` must be padded to a multiple of four.
    """
    cdef Py_ssize_t positions[4]
    cdef Py_ssize_t start = 0, half, lane
    while start < count:
        for lane in range(4):
            positions[lane] = 0
        half = 1 << n_steps
        while half > 1:
            half >>= 1
            for lane in range(4):
                positions[lane] += half & -<Py_ssize_t>(
                    edges[positions[lane] + half - 1] < keys[start + lane]
                )
        for lane in range(4):
            codes[start + lane] = positions[lane]
        start += 4


cdef class Binner:
    """Bins a dense table in place. Rows of zero weight get a code, but do not affect the bins.

    `is_whole` is False if the table is only a part of a distributed one.
    """

    cdef Table table
    cdef object team, weights, weighted_rows
    cdef const int32_t[::1] n_categories
    cdef const uint8_t[::1] has_weight  # by row; None if no weight is zero
    cdef int max_bins
    cdef int bin_stride  # a power of two with room for a column's bins and its missing code
    cdef Arena scratch
    cdef BinMapper* bins
    cdef uint64_t* edges  # by column and bin
    cdef uint64_t* extremes  # by thread, column and bin: the lowest and the highest key seen
    cdef uint8_t* pending  # by column: it has yet to be coded
    cdef uint8_t* has_bin_per_value  # by column: each value of its sample has a bin of its own

    def __cinit__(
        self, Table table, const int32_t[::1] n_categories, weights, int max_bins, team,
        bint is_whole=True,
    ):
        cdef Py_ssize_t n_columns = table.n_columns
        if table.sparse or len(n_categories) != n_columns or not 1 < max_bins < N_BYTE_CODES:
            raise ValueError("A dense table has 2 to 255 bins, and each column's categories.")
        self.table, self.n_categories, self.weights, self.team = table, n_categories, weights, team
        self.has_weight = None
        if weights is not None and not weights.all():
            self.has_weight = (weights.reshape(table.n_rows) > 0).view(np.uint8)
        self.max_bins = min(max_bins, table.n_rows) if is_whole else max_bins
        self.bin_stride = 1 << bit_length(self.max_bins)
        self.scratch = Arena(table.memory)
        self.edges = <uint64_t*>self.scratch.take(n_columns * self.bin_stride, sizeof(uint64_t))
        self.extremes = <uint64_t*>self.scratch.take(
            team.size * n_columns * self.bin_stride, 16
        )
        self.pending = <uint8_t*>self.scratch.take(n_columns, 1)
        self.has_bin_per_value = <uint8_t*>self.scratch.take(n_columns, 1)
        table.bin_memory = Arena(table.memory)
        table.codes = <uint8_t*>table.bin_memory.take(table.n_values, 1)
        self.bins = <BinMapper*>table.bin_memory.take(n_columns, sizeof(BinMapper))
        cdef double* values = <double*>table.bin_memory.take(n_columns * self.bin_stride, 16)
        cdef Py_ssize_t column
        for column in range(n_columns):
            self.bins[column] = BinMapper(
                table.codes + column, n_columns, values, values + self.bin_stride, 0, 0
            )
            values += 2 * self.bin_stride

    def bin(self):
        cdef Py_ssize_t n_columns = self.table.n_columns, column
        memset(self.pending, True, n_columns)
        memset(self.has_bin_per_value, False, n_columns)
        ordered = [column for column in range(n_columns) if self.n_categories[column] == 0]
        rows = self.sample_rows(SAMPLED_ROWS)
        groups = [ordered[at:at + LINE_COLUMNS] for at in range(0, len(ordered), LINE_COLUMNS)]
        self.team.map(self.choose_edges_of, [(group, rows) for group in groups])
        self.code_pending()

        # A column with few distinct values should have a bin for each. If its sample missed a
        # value, choose its edges again from all rows.
        lossy_columns = [
            column for column in ordered if self.has_bin_per_value[column] and self.is_lossy(column)
        ]
        if lossy_columns:
            memset(self.pending, False, n_columns)
            rows = self.sample_rows(self.table.n_rows)
            for column in lossy_columns:
                self.pending[column] = True
                self.choose_edges_of(0, ([column], rows))
            self.code_pending()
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
        memset(self.pending, True, n_columns)
        memcpy(self.edges, &edges[0, 0], n_columns * N_BYTE_CODES * sizeof(uint64_t))
        for column in range(n_columns):
            self.bins[column].count = np.argmax(np.equal(edges[column], MISSING_KEY))
        self.code_pending()
        extremes = np.full((2, n_columns, N_BYTE_CODES), NAN)
        cdef double[:, :, ::1] values = extremes
        for column in range(n_columns):
            for code in range(self.bins[column].count):
                values[0, column, code] = self.bins[column].lowest[code]
                values[1, column, code] = self.bins[column].highest[code]
        extremes[1, np.isnan(extremes[0])] = NAN
        codes = np.array(<uint8_t[:self.table.n_rows, :n_columns]>self.table.codes)
        return codes, extremes

    cdef sample_rows(self, Py_ssize_t size):
        """Divide the rows of positive weight into `size` equal ranges, and draw one from each."""
        has_weight = None if self.has_weight is None else np.flatnonzero(self.has_weight)
        cdef Py_ssize_t n_rows = self.table.n_rows if has_weight is None else len(has_weight)
        cdef Py_ssize_t first, i
        size = min(size, n_rows)
        rows = np.empty(size, np.int32)
        cdef int32_t[::1] positions = rows
        for i in range(size):
            first = i * n_rows // size
            positions[i] = first + splitmix64(0, i) % ((i + 1) * n_rows // size - first)
        return rows if has_weight is None else has_weight[rows].astype(np.int32)

    def choose_edges_of(self, int _thread_id, tuple job):
        """Choose the edges of some columns. `job` holds the columns and the sampled rows."""
        cdef const Py_ssize_t[::1] columns = np.array(job[0], np.intp)
        cdef const int32_t[::1] rows = job[1]
        cdef Py_ssize_t count = len(rows), n_distinct, n, i
        sample = np.empty((len(columns), count), np.uint64)
        cdef uint64_t[:, ::1] keys = sample
        cdef double[::1] weights = np.empty(count)
        cdef uint64_t* edges
        cdef double value
        cdef bint weighted = self.weights is not None
        with nogil:
            for i in range(count):
                for n in range(len(columns)):
                    value = raw_value_at(&self.table.sources[columns[n]], rows[i])
                    make_keys(&value, 1, &keys[n, i])
        for n in range(len(columns)):
            if weighted and np.ptp(sampled := self.weights[job[1]]):
                weights = sampled[sample[n].argsort()]
            else:
                weighted = False
            sample[n].sort()
            with nogil:
                n_distinct = merge_repeats(&keys[n, 0], &weights[0], count, weighted)
                self.has_bin_per_value[columns[n]] = n_distinct <= self.max_bins
                edges = self.edges + columns[n] * self.bin_stride
                memset(edges, 255, self.bin_stride * sizeof(uint64_t))
                self.bins[columns[n]].count = choose_edges(
                    &keys[n, 0], &weights[0], n_distinct, self.max_bins, edges
                )
        PyErr_CheckSignals()

    cdef code_pending(self):
        """Code the pending columns on all threads, and set the extremes of their bins."""
        cdef Py_ssize_t size = self.table.n_columns * self.bin_stride, n_rows = self.table.n_rows, i
        cdef Py_ssize_t step = max(BINNED_ROWS, JOB_VALUES // self.table.n_columns)
        for i in range(self.team.size * size):
            self.extremes[2 * i], self.extremes[2 * i + 1] = MISSING_KEY, 0
        self.team.map(self.code_rows, [(i, min(i + step, n_rows)) for i in range(0, n_rows, step)])
        for i in range(size, self.team.size * size):
            self.extremes[2 * (i % size)] = min(self.extremes[2 * (i % size)], self.extremes[2 * i])
            self.extremes[2 * (i % size) + 1] = max(
                self.extremes[2 * (i % size) + 1], self.extremes[2 * i + 1]
            )
        for i in range(self.table.n_columns):
            if self.pending[i] and self.n_categories[i] == 0:
                self.set_bin_extremes(&self.bins[i], self.extremes + 2 * i * self.bin_stride)

    cdef void set_bin_extremes(self, BinMapper* bins, const uint64_t* extremes) noexcept:
        cdef Py_ssize_t code
        for code in range(bins.count):
            bins.lowest[code] = value_of_key(extremes[2 * code])
            bins.highest[code] = value_of_key(extremes[2 * code + 1])
        bins.lowest[bins.count] = bins.highest[bins.count] = NAN
        bins.has_missing = extremes[2 * bins.count + 1] == MISSING_KEY

    cdef bint is_lossy(self, Py_ssize_t column) noexcept:
        """Return whether a column's codes fail to tell two of its values apart."""
        cdef const BinMapper* bins = &self.bins[column]
        cdef Py_ssize_t code
        for code in range(bins.count):
            if bins.lowest[code] < bins.highest[code]:
                return True
        return self.extremes[2 * (column * self.bin_stride + bins.count)] < MISSING_KEY

    def code_rows(self, Py_ssize_t thread_id, tuple rows):
        cdef Py_ssize_t start = rows[0], end = rows[1], n_columns = self.table.n_columns, column
        cdef int32_t count
        cdef uint64_t* extremes = self.extremes + 2 * thread_id * n_columns * self.bin_stride
        with nogil:
            while start < end:
                count = min(BINNED_ROWS, end - start)
                for column in range(n_columns):
                    if self.pending[column]:
                        self.code_block(
                            column, start, count, extremes + 2 * column * self.bin_stride
                        )
                start += BINNED_ROWS

    cdef void code_block(
        self, Py_ssize_t column, int32_t start, int32_t count, uint64_t* extremes
    ) noexcept nogil:
        cdef const ColumnView* source = &self.table.sources[column]
        cdef Py_ssize_t stride = self.table.n_columns, i
        cdef uint8_t* target = self.table.codes + start * stride + column
        cdef int32_t n_categories = self.n_categories[column]
        cdef double values[BINNED_ROWS]
        cdef uint64_t keys[BINNED_ROWS + 4]
        cdef uint8_t codes[BINNED_ROWS + 4]
        cdef uint64_t* pair
        cdef bint all_have_weight = self.has_weight is None
        read_column(source, start, count, values)
        if n_categories:
            # Categories are their own codes. If a byte cannot hold them, every code is 0.
            n_categories *= n_categories < N_BYTE_CODES
            for i in range(count):
                target[i * stride] = <uint8_t>(
                    values[i] if 0 <= values[i] < n_categories else n_categories
                )
            return
        make_keys(values, count, keys)
        memset(keys + count, 0, 4 * sizeof(uint64_t))
        find_bins(
            self.edges + column * self.bin_stride, bit_length(self.bins[column].count), keys,
            count, codes,
        )
        for i in range(count):
            target[i * stride] = codes[i]
            if all_have_weight or self.has_weight[start + i]:
                pair = extremes + 2 * codes[i]
                if keys[i] < pair[0]:
                    pair[0] = keys[i]
                if keys[i] > pair[1]:
                    pair[1] = keys[i]
