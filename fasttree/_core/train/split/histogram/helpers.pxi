# Threads that help a booster to count, by taking blocks of a node's rows into histograms of their
# own. A tree has dozens of counts of under a millisecond, too short to wake a thread for, so they
# stay awake for the length of the tree. One that is late is not waited for.


cdef inline int32_t n_useful(const HistogramHelpers* helpers, const HistogramJob* job) noexcept nogil:
    cdef int64_t n_values = (job.end - job.start) * job.n_sources
    return min(helpers.n_helpers, n_values // helpers.values_per_helper)


cdef int add_with_helpers(ThreadScratch* thread, const Node* node, HistogramJob job) except -1 nogil:
    cdef HistogramHelpers* helpers = node.problem.helpers
    cdef Node helper_node = node[0]
    cdef int32_t helper
    helpers.node, helpers.job, helpers.next_row = node, job, job.start
    fetch_and_add(&helpers.turn, 1)
    add_claimed_blocks(thread, node, <Sum*>node.histogram, &job, &helpers.next_row, True)
    fetch_and_add(&helpers.turn, 1)
    while fetch(&helpers.n_at_work):
        let_others_run()
    for helper in range(helpers.n_helpers):
        if helpers.has_counted[helper]:
            helpers.has_counted[helper] = False
            helper_node.histogram = helpers.histograms + helper * node.problem.histograms.slot_size
            add_histogram(node, &helper_node, job.sources, job.n_sources, 1)
    return 0


cdef int run_helper(ThreadScratch* thread, HistogramHelpers* helpers, int32_t helper) except -1 nogil:
    """Return once the counters are dismissed."""
    cdef int64_t last_turn = 0, turn
    cdef Node own
    while not fetch(&helpers.released):
        turn = fetch(&helpers.turn)
        if turn % 2 == 0 or turn == last_turn:
            let_others_run()
            continue
        last_turn = turn
        fetch_and_add(&helpers.n_at_work, 1)
        if fetch(&helpers.turn) == turn and helper < n_useful(helpers, &helpers.job):
            own = helpers.node[0]
            own.histogram = helpers.histograms + helper * own.problem.histograms.slot_size
            clear_histogram(&own, helpers.job.sources, helpers.job.n_sources)
            add_claimed_blocks(
                thread, &own, <Sum*>own.histogram, &helpers.job, &helpers.next_row, False
            )
            helpers.has_counted[helper] = True
        fetch_and_add(&helpers.n_at_work, -1)
    return 0
