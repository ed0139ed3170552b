# Telling each training row its leaf, once a tree is grown.
#
# Provides: assign_leaves
# Uses: criteria/derivatives

def assign_leaves(
    const int32_t[::1] rows, const Py_ssize_t[::1] sizes, LeafIndex[::1] leaves,
    const double[::1] terms,
):
    """Write the leaf of each of the `rows`, which are ordered by leaf, to `leaves[row]`.

    Every other row gets the number of leaves. Return each leaf's sum of `terms[row]`, or zeros if
    `terms` is None.
    """
    cdef Py_ssize_t n_rows = len(leaves), n_leaves = len(sizes), start = 0, leaf, i
    cdef LeafIndex* leaf_of = &leaves[0] if n_rows else NULL
    cdef const int32_t* ordered = &rows[0] if len(rows) else NULL
    cdef size_t row
    cdef double total
    cdef bint has_terms = terms is not None
    totals = np.zeros(n_leaves)
    cdef double[::1] total_of = totals
    if has_terms and len(terms) != n_rows:
        raise ValueError("Each row needs a term.")
    if <LeafIndex>n_leaves != n_leaves:
        raise ValueError("The type of `leaves` is too narrow for this tree.")
    if len(rows) < n_rows:
        leaves[:] = n_leaves
    with nogil:
        for leaf in range(n_leaves):
            if not 0 <= sizes[leaf] <= len(rows) - start:
                raise ValueError("The leaves have more rows than are listed.")
            total = 0
            for i in range(start, start + sizes[leaf]):
                row = ordered[i]
                if row >= <size_t>n_rows:
                    raise ValueError("A row is outside the table.")
                leaf_of[row] = leaf
                if has_terms:
                    total += terms[row]
            total_of[leaf], start = total, start + sizes[leaf]
    return totals
