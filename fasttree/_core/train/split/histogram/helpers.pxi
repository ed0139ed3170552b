# Adding a node's rows to its histogram, on several threads in boosting.
#
# Helper threads claim blocks of the rows and add them to histograms of their own, which are then
# summed. A tree builds dozens of histograms, each in under a millisecond. That is too short to wake
# a thread for, so the helpers spin until the tree is finished. A helper that is late for a job is
# not waited for.
#
# Provides: run_helper, add_to_histogram, build_histogram
# Uses: util/memory, criteria/stats, state/state, split/histogram/build


cdef inline int32_t n_useful_helpers(
    const HistogramHelpers* helpers, const HistogramJob* job
) noexcept nogil:
    cdef int64_t n_values = (job.end - job.start) * job.n_sources
    return min(helpers.n_helpers, n_values // helpers.values_per_helper)


cdef int add_with_helpers(
    ThreadScratch* thread, const Node* node, HistogramJob job
) except -1 nogil:
    """Open a job to the helpers, work on it too, and then add their histograms to the node's."""
    cdef HistogramHelpers* helpers = node.problem.histogram.helpers
    cdef Node helper_node = node[0]
    cdef size_t slot_size = node.problem.histogram.pool.slot_size
    cdef int32_t helper
    helpers.node, helpers.job, helpers.next_row = node, job, job.start
    fetch_and_add(&helpers.job_counter, 1)
    add_claimed_blocks(thread, node, <Sum*>node.histogram.bins, &job, &helpers.next_row, True)
    fetch_and_add(&helpers.job_counter, 1)
    while fetch(&helpers.n_at_work):
        let_others_run()
    for helper in range(helpers.n_helpers):
        if helpers.has_rows[helper]:
            helpers.has_rows[helper] = False
            helper_node.histogram.bins = helpers.histograms + helper * slot_size
            add_histogram(node, &helper_node, job.sources, job.n_sources, 1)
    return 0


cdef int run_helper(
    ThreadScratch* thread, HistogramHelpers* helpers, int32_t helper
) except -1 nogil:
    """Work on each job that is opened, until the helpers are released."""
    cdef int64_t last_turn = 0, turn
    cdef Node helper_node
    cdef size_t slot_size
    while not fetch(&helpers.released):
        turn = fetch(&helpers.job_counter)
        if turn % 2 == 0 or turn == last_turn:
            let_others_run()
            continue
        last_turn = turn
        fetch_and_add(&helpers.n_at_work, 1)
        if fetch(&helpers.job_counter) == turn and helper < n_useful_helpers(helpers, &helpers.job):
            helper_node = helpers.node[0]
            slot_size = helper_node.problem.histogram.pool.slot_size
            helper_node.histogram.bins = helpers.histograms + helper * slot_size
            clear_histogram(&helper_node, helpers.job.sources, helpers.job.n_sources)
            add_claimed_blocks(
                thread, &helper_node, <Sum*>helper_node.histogram.bins, &helpers.job,
                &helpers.next_row, False,
            )
            helpers.has_rows[helper] = True
        fetch_and_add(&helpers.n_at_work, -1)
    return 0


cdef int add_to_histogram(
    ThreadScratch* thread, const Node* node, ColumnRange part, int32_t start, int32_t count,
    int64_t sign,
) except -1 nogil:
    """Add a range of rows to a range of the columns of a node's histogram, or subtract them."""
    cdef HistogramJob job = HistogramJob(
        node.histogram.columns + part.first, part.end - part.first, start, start + count, sign
    )
    cdef int64_t next_row = start
    cdef const HistogramHelpers* helpers = node.problem.histogram.helpers
    if helpers != NULL and n_useful_helpers(helpers, &job):
        return add_with_helpers(thread, node, job)
    return node.problem.kernels.add_claimed_blocks(
        thread, node, node.histogram.bins, &job, &next_row, True
    )


cdef int build_histogram(ThreadScratch* thread, const Node* node, ColumnRange part) except -1 nogil:
    clear_histogram(node, node.histogram.columns + part.first, part.end - part.first)
    return add_to_histogram(thread, node, part, node.start, node.count, 1)
