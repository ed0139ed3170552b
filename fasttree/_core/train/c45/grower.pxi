# The face of C4.5 and ID3 to Python.

cdef double MANY_LEVELS = 0.3  # for each row


cdef class MultiwayGrower:
    """Takes columns that are all lists, and rows that all have weight."""

    cdef Course course
    cdef Desk* desks
    cdef int n_desks
    cdef Nursery nursery
    cdef Fork* root
    cdef Span whole
    cdef double row_weight  # what counts as one row, in the caller's units
    cdef Columns columns
    cdef Arena memory
    cdef object n_levels, team, check_in

    def __cinit__(
        self, Columns columns, n_levels, const uint32_t[::1] labels, const double[::1] weights,
        int32_t n_classes, rules, team, check_in,
    ):
        cdef Table table = columns.table
        cdef const int32_t[::1] levels = n_levels.copy()
        if not (len(labels) == table.n_rows and len(levels) == table.n_columns):
            raise ValueError("The grower needs a label for each row, and each column's levels.")
        self.columns, self.n_levels, self.team, self.check_in = columns, levels, team, check_in
        self.memory = Arena(table.memory)
        self.course.sources, self.course.n_levels = table.sources, &levels[0]
        self.course.n_columns, self.course.n_classes = table.n_columns, n_classes
        self.set_ranks()
        self.set_rules(rules, self.set_pieces(labels, weights))
        self.desks = <Desk*>zeros(team.size * sizeof(Desk))
        for self.n_desks in range(1, team.size + 1):
            self.furnish(&self.desks[self.n_desks - 1])
        self.root = new_fork(self.desks, 0)

    def __dealloc__(self):
        cdef int member
        for member in range(self.n_desks):
            free_pool(&self.desks[member].worker.pool)
        free(self.desks)

    cdef set_ranks(self):
        cdef Columns columns = self.columns
        cdef Course* course = &self.course
        cdef const List* listed
        cdef uint32_t* rows
        cdef Ranks ranks
        cdef int32_t n, i
        course.rows_by_rank = <uint32_t**>self.memory.take(course.n_columns, sizeof(uint32_t*))
        for n in range(columns.n_lists):
            listed = &columns.lists[n]
            describe_ranks(&ranks, listed, columns.table.n_rows)
            rows = <uint32_t*>self.memory.take(ranks.count, sizeof(uint32_t))
            course.rows_by_rank[listed.column] = rows
            course.has_missing |= listed.rest == REST_MISSING
            for i in range(listed.length):
                rows[0] = listed.entries[i] >> 1
                rows += listed.entries[i] & NEW_VALUE
            rows[0] = listed.rest_row
        columns.rank(INFINITY)
        course.ranks = columns.ranks

    cdef double set_pieces(self, const uint32_t[::1] labels, const double[::1] weights) except -1:
        """Return the rows that the table counts as. Weights that average under 1 are scaled up."""
        cdef int32_t count = len(labels), i
        cdef double total = count
        cdef Piece* pieces = <Piece*>self.memory.take(count, sizeof(Piece))
        cdef uint32_t* entries = <uint32_t*>self.memory.take(count, sizeof(uint32_t))
        cdef int64_t* ticks = NULL
        if weights is not None:
            if len(weights) != count:
                raise ValueError("The grower needs a weight for each row.")
            total = steady_sum(&weights[0], count)
            ticks = <int64_t*>self.memory.take(count, sizeof(int64_t))
        self.row_weight = min(total / count, 1.0)
        total /= self.row_weight
        self.course.row = ldexp(1, TICK_BITS - exponent_above(total))
        for i in range(count):
            pieces[i], entries[i] = Piece(i, labels[i], <int64_t>self.course.row), i << 1
            if pieces[i].label >= <uint32_t>self.course.n_classes:
                raise ValueError("A label is not among the classes.")
            if ticks != NULL:
                ticks[i] = max(<int64_t>(weights[i] / self.row_weight * self.course.row), 1)
                pieces[i].weight = ticks[i]
        self.whole = Span(pieces, count)
        self.course.entries, self.course.row_weights = entries, ticks
        return total

    cdef set_rules(self, rules, double n_rows):
        cdef Course* course = &self.course
        cdef int32_t i
        course.plain, course.prunes, course.raises = rules.plain, rules.prunes, rules.raises
        course.confidence, course.deviations = rules.confidence, rules.deviations
        course.min_weight = rules.min_rows * course.row
        for i in range(self.whole.count if course.plain else 0):  # any row may have its own leaf
            course.min_weight = min(course.min_weight, self.whole.pieces[i].weight)
        course.min_weight *= 1 - 1e-9  # as pieces are rounded
        course.many_levels = MANY_LEVELS * n_rows
        for i in range(course.n_columns):
            if course.ranks[i].count and course.n_levels[i] < course.many_levels:
                return
        course.many_levels = INFINITY  # since no other column varies

    cdef furnish(self, Desk* desk):
        cdef const Course* course = &self.course
        cdef Arena memory = self.memory
        cdef Py_ssize_t count = self.whole.count, n_cells = count + course.n_classes, n_slots = 3
        cdef int32_t column
        desk.course = course
        desk.worker.check_in = <void*>self.check_in
        desk.worker.spill = <uint32_t*>memory.take(n_cells, sizeof(uint32_t))
        desk.worker.gains = <double*>memory.take(n_cells, sizeof(double))
        desk.worker.gathered = memory.take(GATHERED_AT_ONCE * (count + PADDING), sizeof(uint32_t))
        desk.index = <uint32_t*>memory.take(count, sizeof(uint32_t))
        desk.labels = <uint32_t*>memory.take(count, sizeof(uint32_t))
        desk.weights = <int64_t*>memory.take(count, sizeof(int64_t))
        desk.cells.ranks = <int32_t*>memory.take(n_cells, sizeof(int32_t))
        desk.cells.labels = <uint32_t*>memory.take(n_cells, sizeof(uint32_t))
        desk.cells.weights = <int64_t*>memory.take(n_cells, sizeof(int64_t))
        desk.terms = <double*>memory.take(2 * n_cells + course.n_classes, sizeof(double))
        desk.spare = <Piece*>desk.terms  # which no search is using while pieces are parted
        desk.sides = <double*>memory.take(2 * n_cells, sizeof(double))
        desk.tally = <int64_t*>memory.take(course.n_classes, sizeof(int64_t))
        desk.known = <int64_t*>memory.take(course.n_classes, sizeof(int64_t))
        desk.passed = <int64_t*>memory.take(course.n_classes, sizeof(int64_t))
        desk.latest = <double*>memory.take(course.n_classes, sizeof(double))
        desk.ratings = <Rating*>memory.take(course.n_columns, sizeof(Rating))
        desk.columns = <int32_t*>memory.take(course.n_columns, sizeof(int32_t))
        self.course.n_varied = 0
        for column in range(course.n_columns):
            desk.columns[course.n_varied] = column
            self.course.n_varied += course.ranks[column].count > 0
            if course.n_levels[column]:
                n_slots = max(n_slots, course.ranks[column].count + 1)
        desk.parts = <Part*>memory.take(n_slots, sizeof(Part))
        desk.slots = <Part*>memory.take(n_slots, sizeof(Part))
        memset(desk.slots, 0, n_slots * sizeof(Part))

    def grow_top(self, int32_t most_pieces, int64_t shared_values):
        """Grow down to nodes of so many pieces, and return the size of each that is left."""
        cdef Nursery* nursery = &self.nursery
        crew = self.rate_together
        nursery.most, nursery.fewest = most_pieces, most_pieces // 1024 + 1
        nursery.room = 4 * <int64_t>self.whole.count
        nursery.seedlings = <Seedling*>self.memory.take(
            nursery.room // nursery.fewest, sizeof(Seedling)
        )
        nursery.crew, nursery.crew_values = <void*>crew, shared_values
        with nogil:
            develop(self.desks, self.root, self.whole, nursery)
        return [nursery.seedlings[number].span.count for number in range(nursery.count)]

    def rate_together(self, int32_t n_live):
        self.team.map(self.rate_part, [(n_live, part) for part in range(self.n_desks)])

    def rate_part(self, int member, tuple job):
        cdef Share share = share_of(job[0], job[1], self.n_desks)
        with nogil:
            rate_columns(self.desks, &self.desks[member], share)

    def grow_seedling(self, int member, Py_ssize_t number):
        cdef Seedling seedling = self.nursery.seedlings[number]
        with nogil:
            develop(&self.desks[member], seedling.fork, seedling.span, NULL)

    def harvest(self):
        """Grow and prune whatever is left, and return the arrays of the tree by name."""
        cdef Flattening flattening = Flattening()
        with nogil:
            develop(self.desks, self.root, self.whole, NULL)
        n_forks = sum([self.desks[member].n_forks for member in range(self.n_desks)])
        flattening.course = &self.course
        return flattening.flatten(self.root, n_forks, self.row_weight, self.memory)
