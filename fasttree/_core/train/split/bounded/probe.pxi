# The bounds on gains for given ranges of rows, so that tests can compare them with the true gains.
#
# Provides: bound_row_ranges
# Uses: util/memory, data/sorting, criteria/stats, state/state, split/histogram/bounds,
#     split/histogram/ranges

cdef int bound_row_ranges(
    ThreadScratch* thread, const Node* node, Cell* missing, int32_t n_known, int32_t step,
    GainBounds* bounds,
) except -1 nogil:
    """Bound the gains among the first `n_known` rows, in ranges of `step`. The rest are missing."""
    cdef Py_ssize_t stride = bin_cells(node.problem), i
    cdef Cell* sums = <Cell*>allocate(&thread.pool, 2 * N_EDGES * stride * sizeof(Cell))
    cdef Cell* bins = sums + N_EDGES * stride
    cdef const Cell* nothing = NULL
    number_entries(thread.spill, node.count)
    bin_rows(node, thread.spill, n_known, step, bins)
    sum_ranges(node, nothing, <const Cell*>bins, N_RANGES, 1, sums)
    clear_stats(missing, node.classes)
    for i in range(node.start + n_known, node.start + node.count):
        add_row(missing, &node.problem.rows, i, 0, &node.scale)
    bound_gains(thread, node, <const Cell*>sums, <const Cell*>missing, True, bounds)
    release(&thread.pool, sums)
    return 0
