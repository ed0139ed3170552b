# The kernel of permutation importance: the leaf that a row reaches when one of its values is
# replaced by that of another row, the donor.
#
# Only a column that is tested on the row's own path can change its leaf, and the descent can resume
# at the first node that tests it. A row therefore costs a few descents, however many columns there
# are.
#
# Provides: swap_columns
# Uses: layout, descent, densify, single_tree

cdef struct Swaps:
    int32_t* found  # triples of row index, column and leaf
    Py_ssize_t count
    int32_t* last_row_tried  # by column, so that a row tries each column once


cdef inline void try_swap(
    Layout tree, double* row, const double* donor, int32_t row_index, int32_t column, Swaps* swaps
) noexcept nogil:
    cdef double original = row[column]
    cdef int32_t* found = swaps.found + 3 * swaps.count
    if swaps.last_row_tried[column] != row_index:
        swaps.last_row_tried[column] = row_index
        row[column] = donor[column]
        if row[column] != original:
            found[0], found[1], found[2] = row_index, column, find_leaf(tree, row, sizeof(double))
            swaps.count += 1
        row[column] = original


cdef void try_swaps(
    Layout tree, double* row, const double* donor, int32_t row_index, Swaps* swaps
) noexcept nogil:
    cdef uint32_t at = tree.roots[0]
    cdef const Test* test
    cdef int32_t i
    tree.roots = &at
    while tree.nodes[at].left != at:
        try_swap(tree, row, donor, row_index, tree.nodes[at].column, swaps)
        if tree.kinds[at] & TESTED:
            test = &tree.tests[tree.nodes[at].threshold.bits]
            for i in range(test.n_terms):
                try_swap(tree, row, donor, row_index, test.columns[i], swaps)
        at = step(tree, at, row, sizeof(double), tree.tests != NULL)


def swap_columns(TreePredictor predictor, rows, donors):
    """Return a row index, a column and the new leaf, for each swap that may change a row's leaf.

    `rows` and `donors` are both dense matrices, or both tuples of CSR arrays. The tree must have no
    surrogates.
    """
    cdef Layout tree = predictor.tree
    cdef Py_ssize_t n_columns = predictor.n_columns, n_rows, i
    cdef double[:, ::1] original, donor_rows
    cdef Densifier sparse_row = None, donor = None
    cdef bint sparse = isinstance(rows, tuple)
    if sparse:
        sparse_row, donor = densify(predictor, rows, 1), densify(predictor, donors, 1)
        tree, n_rows = predictor.compact, min(sparse_row.n_rows, donor.n_rows)
    else:
        original, donor_rows = [np.array(each, np.float64, order="C") for each in (rows, donors)]
        n_rows = min(len(original), len(donor_rows))
        if not original.shape[1] == donor_rows.shape[1] == n_columns:
            raise ValueError("The rows and the donors must have one column per feature.")
    cdef Py_ssize_t max_swaps_per_row = min(tree.depth * (1 + predictor.max_terms), n_columns)
    found = np.empty((n_rows * max_swaps_per_row + 1, 3), np.int32)
    cdef int32_t[:, ::1] triples = found
    cdef int32_t[::1] last_row_tried = np.full(n_columns, -1, np.int32)
    cdef Swaps swaps = Swaps(&triples[0, 0], 0, &last_row_tried[0])
    with nogil:
        for i in range(n_rows):
            if sparse:
                try_swaps(tree, sparse_row.next_row(), donor.next_row(), i, &swaps)
            else:
                try_swaps(tree, &original[i, 0], &donor_rows[i, 0], i, &swaps)
    for i in range(swaps.count if sparse else 0):
        triples[i, 1] = predictor.used_columns[triples[i, 1]]
    return found[:swaps.count]
