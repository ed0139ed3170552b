# Scales and full-precision sums for rows that lie on several shards. These functions let Python run
# the steps of a local computation one at a time, and combine the shards' results between steps. The
# steps are the same code as in a local fit, so the results agree to the last bit.
#
# Provides: finest_scale, limbs_of, total_of_limbs, class_weights_in, terms_of_moment, LeafMoments
# Uses: util/numbers, criteria/scales, criteria/stats, criteria/criteria, state/state,
#     state/node_stats, grow/leaf_values, grow/context

LARGEST_WHOLE_WEIGHT = MAX_WHOLE_WEIGHT


def finest_scale(
    double n_terms, double heaviest, bint whole, int32_t n_outputs, double[:, ::1] marks,
    bint poisson,
):
    """Return a node's scale, its origins, and whether any output varies.

    `marks` is None in classification. In regression it has three targets for each output: the
    lowest, the highest, and the lowest among the heaviest rows. Three rows with those targets get
    the same scale as all the node's rows would.
    """
    cdef double[3] weights = [0, 0, heaviest]
    cdef double[::1] origins = np.zeros(n_outputs)
    cdef Problem problem
    cdef Scale scale
    memset(&problem, 0, sizeof(problem))
    problem.criterion = plain_criterion(POISSON if poisson else SQUARED_ERROR)
    problem.weights.whole = whole
    problem.rows.n_outputs, problem.rows.stride, problem.rows.weight = n_outputs, 3, weights
    if marks is not None:
        if (marks.shape[0], marks.shape[1]) != (n_outputs, 3):
            raise ValueError("Each output has three marks.")
        problem.rows.target = &marks[0, 0]
    fit_weights(&scale, &problem.rows, n_terms, heaviest, whole)
    varies = rescale_targets(&scale, &origins[0], &problem, 0, 3, heaviest)
    return scale, list(origins), varies


def limbs_of(const double[::1] terms, double largest, int32_t n_terms):
    """Return the two limbs of one shard's part of a sum.

    `largest` and `n_terms` are the largest magnitude and the number of terms on all shards.
    """
    cdef FixedPoint total
    with nogil:
        total = sum_limbs(&terms[0], len(terms), unit_for(largest), limb_for(n_terms))
    return total.high, total.low


def total_of_limbs(int64_t high, int64_t low, double largest, int32_t n_terms):
    """Return the value of a sum from the totals of all shards' `limbs_of`."""
    return join_limbs(FixedPoint(high, low), unit_for(largest), limb_for(n_terms))


def class_weights_in(const int64_t[:, ::1] cells, Scale scale):
    """Return the weight of each class. `cells` has a row of integers for each class."""
    cdef Py_ssize_t i
    if cells.shape[1] * sizeof(int64_t) != cell_size(cell_kind(True, not scale.whole)):
        raise ValueError("The cells are not of this scale.")
    if scale.whole:
        return [weight_of(<const Count*>&cells[i, 0], &scale) for i in range(len(cells))]
    return [
        weight_of(<const WeightedCount*>&cells[i, 0], &scale) / scale.weight_unit
        for i in range(len(cells))
    ]


def terms_of_moment(PartialMoments draft, const double[::1] targets, const double[::1] weights):
    """Return each row's term in the sum for the next moment of a `LeafMoments`."""
    cdef cnp.ndarray terms = np.empty(len(targets))
    cdef const double* weight = <double*>NULL if weights is None else <double*>&weights[0]
    if weights is not None and len(weights) != len(targets):
        raise ValueError("Each target needs a weight.")
    with nogil:
        moment_terms(&draft, &targets[0], weight, len(targets), <double*>terms.data)
    return terms


cdef class LeafMoments:
    """Computes a leaf's mean and impurity for one output, in several passes over the shards.

    Until `is_done`, sum `terms_of_moment` over all rows and pass the sum to `add`. Then call
    `finish`.
    """

    cdef readonly PartialMoments draft

    def __cinit__(self, double weight, bint weighted, double largest, bint poisson):
        self.draft = start_moments(weight, weighted, largest, poisson)

    @property
    def is_done(self):
        return self.draft.order == N_MOMENTS

    def add(self, double total):
        if not self.is_done:
            add_moment(&self.draft, total)

    def finish(self):
        """Return the mean, its residue and the impurity."""
        cdef Moments moments = finish_moments(&self.draft)
        return moments.mean, moments.residue, moments.impurity
