# Prediction that also counts leaves and missing values. Included by traversal.pyx.
#
# Provides: CountingPredictor
# Uses: counting, single_tree


@cython.final
cdef class CountingPredictor:
    """Each leaf adds to two places in an array of counts, and each column's holes to one."""

    cdef Router router
    cdef const int32_t[:, ::1] count_indices  # by node
    cdef Py_ssize_t missing_offset

    def __cinit__(self, Router router not None, count_indices, Py_ssize_t missing_offset):
        self.router, self.missing_offset = router, missing_offset
        self.count_indices = count_indices = np.array(count_indices, np.int32, order="C")
        if not (
            count_indices.shape == (router.n_nodes, 2)
            and 0 <= count_indices.min() <= count_indices.max() < missing_offset
        ):
            raise ValueError("Each node needs two places, before those of the columns.")

    def predict(self, cnp.ndarray rows not None, cnp.ndarray table, int64_t[::1] counts):
        """As `Router.answer`, for a matrix that it takes."""
        if not (
            self.router.accepts(rows, len(rows))
            and len(counts) >= self.missing_offset + self.router.n_columns
        ):
            raise ValueError("The rows or the counts do not fit this tree.")
        cdef Counters counters = Counters(
            &self.count_indices[0, 0], &counts[0], &counts[self.missing_offset]
        )
        return self.router.predict_matrix(rows, table, &counters)
