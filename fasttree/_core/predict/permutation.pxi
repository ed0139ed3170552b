# Where a row would go with one column's value taken from another row. Included by traversal.pyx.
#
# Only the columns that its own path asks about can move it, and only from where they are first
# asked. The work is thus that of a few paths, however many columns there are.
#
# Provides: swap_columns
# Uses: layout, descent, densify, single_tree

cdef struct Swaps:
    int32_t* found  # each a row, a column and a leaf
    Py_ssize_t count
    int32_t* last_tried  # by column: the row


cdef inline void try_swap(
    Layout tree, double* row, const double* donor, int32_t number, int32_t column, Swaps* swaps
) noexcept nogil:
    cdef double own = row[column]
    cdef int32_t* found = swaps.found + 3 * swaps.count
    if swaps.last_tried[column] != number:
        swaps.last_tried[column] = number
        row[column] = donor[column]
        if row[column] != own:
            found[0], found[1], found[2] = number, column, find_leaf(tree, row, sizeof(double))
            swaps.count += 1
        row[column] = own


cdef void try_swaps(
    Layout tree, double* row, const double* donor, int32_t number, Swaps* swaps
) noexcept nogil:
    cdef uint32_t at = tree.roots[0]
    cdef const Test* test
    cdef int32_t i
    tree.roots = &at
    while tree.forks[at].left != at:
        try_swap(tree, row, donor, number, tree.forks[at].column, swaps)
        if tree.kinds[at] & TESTED:
            test = &tree.tests[tree.forks[at].threshold.bits]
            for i in range(test.n_terms):
                try_swap(tree, row, donor, number, test.columns[i], swaps)
        at = step(tree, at, row, sizeof(double), tree.tests != NULL)


def swap_columns(Router router, rows, donors):
    """Return a row's number, a column and the leaf, for each swap that may move a row.

    `rows` and `donors` are both matrices, or both the arrays of CSR ones. The tree must have no
    surrogates.
    """
    cdef Layout tree = router.tree
    cdef Py_ssize_t n_columns = router.n_columns, n_rows, i
    cdef double[:, ::1] own, given
    cdef Speller own_row = None, donor = None
    cdef bint sparse = isinstance(rows, tuple)
    if sparse:
        own_row, donor = spell(router, rows, 1), spell(router, donors, 1)
        tree, n_rows = router.narrow, min(own_row.n_rows, donor.n_rows)
    else:
        own, given = [np.array(each, np.float64, order="C") for each in (rows, donors)]
        n_rows = min(len(own), len(given))
        if not own.shape[1] == given.shape[1] == n_columns:
            raise ValueError("Rows must be as wide as the tree's table.")
    cdef Py_ssize_t n_asked = min(tree.depth * (1 + router.most_terms), n_columns)
    found = np.empty((n_rows * n_asked + 1, 3), np.int32)
    cdef int32_t[:, ::1] triples = found
    cdef int32_t[::1] last_tried = np.full(n_columns, -1, np.int32)
    cdef Swaps swaps = Swaps(&triples[0, 0], 0, &last_tried[0])
    with nogil:
        for i in range(n_rows):
            if sparse:
                try_swaps(tree, own_row.next_row(), donor.next_row(), i, &swaps)
            else:
                try_swaps(tree, &own[i, 0], &given[i, 0], i, &swaps)
    for i in range(swaps.count if sparse else 0):
        triples[i, 1] = router.asked[triples[i, 1]]
    return found[:swaps.count]
