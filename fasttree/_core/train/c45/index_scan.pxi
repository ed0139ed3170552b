# Scoring an ordered column from its sorted index, in a node whose rows all weigh one.
#
# Every weight is then a count, so each x log x is read from a table. A cut is named by the number
# of entries before it. Its loss is the entropy of its two sides, in bits.
#
# Provides: score_index
# Uses: simd/operations, util/numbers, util/sorting, data/sorted_index, data/gathering, c45/state,
#     c45/gain_ratio

cdef inline int32_t count_new_values(
    const uint32_t* entries, Py_ssize_t first, Py_ssize_t end
) noexcept nogil:
    cdef int32_t count = 0
    cdef Py_ssize_t i
    for i in range(first, end):
        count += entries[i] & NEW_VALUE
    return count


cdef inline double count_known_classes(
    const C45Scratch* node_data, IndexSpan index, int32_t n_known, int64_t* counts
) noexcept nogil:
    """Count the rows of each class that have a value, and return the sum of their x log x."""
    cdef double total = 0
    cdef bint has_missing = n_known < node_data.count
    cdef Py_ssize_t i
    for i in range(node_data.n_classes):
        counts[i] = 0 if has_missing else node_data.stats[i] >> node_data.problem.unit_bits
    for i in range(n_known if has_missing else 0):
        counts[node_data.labels[index.entries[i] >> 1]] += 1
    for i in range(node_data.n_classes):
        total += node_data.problem.xlogx[counts[i]]
    return total


cdef inline void sum_class_terms(
    const C45Scratch* node_data, const uint32_t* entries, Py_ssize_t count, int64_t* counts,
    double* sums,
) noexcept nogil:
    """Write to `sums` by how much each cut changes the sum of x log x over classes and sides.

    An item of `counts` has a class's rows before the cut in its high half, and the others in its
    low half.
    """
    cdef const double* steps = node_data.problem.xlogx_steps
    cdef const uint32_t* labels = node_data.labels
    cdef double total = 0
    cdef int64_t both
    cdef Py_ssize_t label, i
    for i in range(count):
        prefetch(labels + (entries[i + PADDING // 2] >> 1))
        label = labels[entries[i] >> 1]
        counts[label] = both = counts[label] + 0xFFFFFFFFLL
        total += steps[(both >> 32) - 1] - steps[<uint32_t>both]
        sums[i + 1] = total


cdef inline double losses_at_cuts(
    const double* xlogx, IndexSpan index, Py_ssize_t n_known, Py_ssize_t first, Py_ssize_t last,
    double class_terms, double* losses,
) noexcept nogil:
    """Turn the sums of the cuts from `first` to `last` into losses, and return the least.

    The loss between equal values is infinite.
    """
    cdef Py_ssize_t end = min(last + 1, index.length), cut
    cdef int64_t least = to_bits(INFINITY), bits, is_tied
    for cut in range(first, last + 1):
        losses[cut] = fabs(xlogx[cut] + xlogx[n_known - cut] - class_terms - losses[cut])
    # Compilers vectorise this only as a loop of its own, on integers and with no branch.
    for cut in range(first, end):
        is_tied = ~index.entries[cut] & NEW_VALUE
        bits = max(to_bits(losses[cut]), to_bits(INFINITY) & -is_tied)
        losses[cut], least = from_bits(bits), min(least, bits)
    if last == index.length:  # the cut before the omitted rows
        least = min(least, to_bits(losses[last]))
    return from_bits(least)


cdef inline int32_t rank_of_entry(
    const C45Scratch* node_data, const Ranks* ranks, IndexSpan index, int32_t place
) noexcept nogil:
    if place == index.length:
        return ranks.omitted_rank
    return rank_of_row(ranks, node_data.row_ids[index.entries[place] >> 1])


cdef void score_index(
    const C45Scratch* node_data, C45Scratch* scratch, int32_t column, ColumnGain* score
) noexcept nogil:
    """`score_thresholds` from the column's sorted index."""
    cdef const C45Problem* problem = scratch.problem
    cdef const Ranks* ranks = &problem.ranks[column]
    cdef const double* xlogx = problem.xlogx
    cdef IndexSpan index = node_data.indexes.by_column[column]
    cdef int32_t count = node_data.count
    cdef int32_t n_known = index.length if ranks.omitted == OMITS_MISSING else count
    cdef int64_t min_side = min_side_weight(node_data, <int64_t>n_known << problem.unit_bits)
    cdef int64_t first = ((min_side - 1) >> problem.unit_bits) + 1
    cdef int64_t last = min(n_known - first, index.length)
    cdef int32_t n_cuts = count_new_values(index.entries, first, min(last + 1, index.length))
    n_cuts += first <= last and last == index.length
    if n_cuts == 0:
        score.is_constant = (
            count_new_values(index.entries, 0, index.length) + (index.length < n_known) < 2
        )
        return

    cdef double* losses = scratch.terms
    cdef double class_terms = count_known_classes(node_data, index, n_known, scratch.passed_stats)
    cdef double before = xlogx[n_known] - class_terms, cost = cost_of_cuts(node_data, n_cuts)
    sum_class_terms(node_data, index.entries, last, scratch.passed_stats, losses)
    cdef double least = losses_at_cuts(xlogx, index, n_known, first, last, class_terms, losses)
    if not problem.is_id3 and before - least <= cost * count:
        return
    cdef bint descends = ranks.omitted == OMITS_LOWEST
    cdef int32_t cut = last if descends else first  # ties go to the lowest threshold
    while losses[cut] > least + SAME_GAIN * count:
        cut += -1 if descends else 1
    score.gain = net_gain(problem, max((before - losses[cut]) / count, 0.0), cost)
    score.split_info = (
        xlogx[count] - xlogx[count - n_known] - (xlogx[cut] + xlogx[n_known - cut])
    ) / count
    score.ranks[descends] = rank_of_entry(node_data, ranks, index, cut - 1)
    score.ranks[not descends] = rank_of_entry(node_data, ranks, index, cut)
