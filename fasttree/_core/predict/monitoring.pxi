# Prediction that also counts leaves and missing values. Included by traversal.pyx.
#
# Provides: Surveyor
# Uses: counting, single_tree


@cython.final
cdef class Surveyor:
    """Each leaf adds to two places in an array of counts, and each column's holes to one."""

    cdef Router router
    cdef const int32_t[:, ::1] places  # by node
    cdef Py_ssize_t first_column

    def __cinit__(self, Router router not None, places, Py_ssize_t first_column):
        self.router, self.first_column = router, first_column
        self.places = places = np.array(places, np.int32, order="C")
        if not (
            places.shape == (router.n_nodes, 2) and 0 <= places.min() <= places.max() < first_column
        ):
            raise ValueError("Each node needs two places, before those of the columns.")

    def answer(self, cnp.ndarray rows not None, cnp.ndarray table, int64_t[::1] counts):
        """As `Router.answer`, for a matrix that it takes."""
        if not (
            self.router.reads(rows, len(rows))
            and len(counts) >= self.first_column + self.router.n_columns
        ):
            raise ValueError("The rows or the counts do not fit this tree.")
        cdef Census census = Census(&self.places[0, 0], &counts[0], &counts[self.first_column])
        return self.router.answer_matrix(rows, table, &census)
