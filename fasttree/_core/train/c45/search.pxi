# Scoring each column of a node, and choosing the one to split on by gain ratio.
#
# Provides: score_columns, choose_column
# Uses: data/sorted_index, data/gathering, state/splits, state/state, split/sampled/ranks,
#     c45/state, c45/cells, c45/indexes, c45/gain_ratio, c45/index_scan

cdef double AVERAGE_SLACK = 1e-3  # a gain this far below the average still counts as average


cdef inline bint has_index(const C45Scratch* node_data, int32_t column) noexcept nogil:
    return node_data.indexes != NULL and not node_data.problem.n_categories[column]


cdef inline int score_gathered(
    const C45Scratch* node_data, C45Scratch* scratch, int32_t column, const uint32_t* gathered
) except -1 nogil:
    cdef const Ranks* ranks = &scratch.problem.ranks[column]
    cdef ColumnGain* score = &node_data.scores[column]
    if has_index(node_data, column):
        sort_c45_index(node_data, scratch, column, gathered)
        score_index(node_data, scratch, column, score)
        return 0
    cdef int64_t known = fill_cells(node_data, scratch, ranks, gathered)
    score.is_constant = known == 0
    if known and scratch.problem.n_categories[column]:
        score_categories(node_data, scratch, known, score)
    elif known:
        score_thresholds(node_data, scratch, known, ranks.omitted == OMITS_LOWEST, score)
    return 0


cdef int score_columns(
    const C45Scratch* node_data, C45Scratch* scratch, ColumnRange part
) except -1 nogil:
    """Fill `node_data.scores` for a range of the node's active columns."""
    cdef const uint32_t* gathered = <uint32_t*>scratch.thread.gathered
    cdef Py_ssize_t stride = rank_stride(node_data.count)
    cdef int32_t to_gather[GATHERED_AT_ONCE]
    cdef int32_t n_to_gather = 0, column, n, i
    cdef ColumnGain* score
    for n in range(part.first, part.end):
        column = node_data.columns[n]
        score = &node_data.scores[column]
        score.gain, score.split_info, score.is_constant = -1, 1, False
        if has_index(node_data, column) and node_data.parent_indexes.inheritance != BY_SORTING:
            node_data.indexes.by_column[column] = inherit_index(node_data, scratch, column)
            score_index(node_data, scratch, column, score)
            count_work(&scratch.thread, 2 * <int64_t>node_data.count)
        else:
            to_gather[n_to_gather] = column
            n_to_gather += 1
        if n_to_gather == GATHERED_AT_ONCE or (n_to_gather and n + 1 == part.end):
            gather_ranks(
                &scratch.thread, scratch.problem.ranks, node_data.row_ids, node_data.count,
                to_gather, n_to_gather,
            )
            for i in range(n_to_gather):
                score_gathered(node_data, scratch, to_gather[i], gathered + i * stride)
            n_to_gather = 0
    return 0


cdef inline double ratio_of(const C45Problem* problem, const ColumnGain* score) noexcept nogil:
    """Return the gain ratio, or for ID3 just the gain."""
    return score.gain / (1 if problem.is_id3 else max(score.split_info, SAME_GAIN))


cdef int32_t choose_column(const C45Scratch* scratch, int32_t n_active) noexcept nogil:
    """Return the column of highest ratio, or NO_COLUMN. Ties go to the first column.

    C4.5 considers only the columns whose gain is at least the average.
    """
    cdef const C45Problem* problem = scratch.problem
    cdef const ColumnGain* scores = scratch.scores
    cdef double total = 0, min_gain = 0, best = -1
    cdef int32_t n_averaged = 0, chosen = NO_COLUMN, column, n
    if not problem.is_id3:
        for n in range(n_active):
            column = scratch.columns[n]
            if scores[column].gain >= 0 and problem.n_categories[column] < problem.many_categories:
                total += scores[column].gain
                n_averaged += 1
        if n_averaged == 0:
            return NO_COLUMN
        min_gain = max(total / n_averaged - AVERAGE_SLACK, SAME_GAIN)
    for n in range(n_active):
        if scores[scratch.columns[n]].gain >= min_gain:
            best = max(best, ratio_of(problem, &scores[scratch.columns[n]]))
    for n in range(n_active):
        column = scratch.columns[n]
        if scores[column].gain >= min_gain and (
            ratio_of(problem, &scores[column]) >= best - SAME_GAIN
        ):
            chosen = column if chosen == NO_COLUMN else min(chosen, column)
    return chosen
