# Threads that help a booster to count, by taking blocks of a node's rows into histograms of their
# own. A tree has dozens of counts of under a millisecond, too short to wake a thread for, so they
# stay awake for the length of the tree. One that is late is not waited for.


cdef inline int32_t n_useful(const Counters* counters, const Counting* job) noexcept nogil:
    cdef int64_t n_values = (job.end - job.start) * job.n_sources
    return min(counters.n_helpers, n_values // counters.values_per_helper)


cdef int count_with_helpers(Worker* worker, const Node* node, Counting job) except -1 nogil:
    cdef Counters* counters = node.problem.counters
    cdef Node counted = node[0]
    cdef int32_t helper
    counters.node, counters.job, counters.next_row = node, job, job.start
    fetch_and_add(&counters.turn, 1)
    count_claimed(worker, node, <Sum*>node.histogram, &job, &counters.next_row, True)
    fetch_and_add(&counters.turn, 1)
    while fetch(&counters.n_at_work):
        let_others_run()
    for helper in range(counters.n_helpers):
        if counters.has_counted[helper]:
            counters.has_counted[helper] = False
            counted.histogram = counters.histograms + helper * node.problem.histograms.slot_size
            add_histogram(node, &counted, job.sources, job.n_sources, 1)
    return 0


cdef int help_to_count(Worker* worker, Counters* counters, int32_t helper) except -1 nogil:
    """Return once the counters are dismissed."""
    cdef int64_t last_turn = 0, turn
    cdef Node own
    while not fetch(&counters.dismissed):
        turn = fetch(&counters.turn)
        if turn % 2 == 0 or turn == last_turn:
            let_others_run()
            continue
        last_turn = turn
        fetch_and_add(&counters.n_at_work, 1)
        if fetch(&counters.turn) == turn and helper < n_useful(counters, &counters.job):
            own = counters.node[0]
            own.histogram = counters.histograms + helper * own.problem.histograms.slot_size
            clear_histogram(&own, counters.job.sources, counters.job.n_sources)
            count_claimed(
                worker, &own, <Sum*>own.histogram, &counters.job, &counters.next_row, False
            )
            counters.has_counted[helper] = True
        fetch_and_add(&counters.n_at_work, -1)
    return 0
