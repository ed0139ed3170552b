# The gradients and hessians of boosting, and how they become a cell for each row.
#
# A row's cell first holds the bits of its hessian and of its negative gradient. Once the scale of
# the tree is known, both are rounded in place. The gradient becomes the total. The hessian becomes
# the repeats, which choose the splits, and a residue, which gives the leaves its full precision.
# The residue is where a cell would count its rows, so only `row_cell` may add it to stats.
#
# Provides: LeafIndex, DerivativeFactors, exponential, exponentiate, derive_logistic,
#     derive_softmax, store_derivatives, round_derivatives, sum_leaves, to_leaf_sums,
#     add_leaf_values
# Uses: util/numbers, criteria/stats

cdef enum:
    RESIDUE_BITS = 30


ctypedef fused LeafIndex:
    uint8_t
    int32_t


cdef struct DerivativeFactors:
    # The powers of two that derivatives are multiplied by before they are rounded.
    double gradient, hessian


cdef inline double exponential(double x) noexcept nogil:
    """Return exp(x) to within a few bits, with x clipped to 700 in magnitude.

    It calls no library function, so a loop over it vectorises, and every platform agrees.
    """
    x = min(max(x, -700.0), 700.0)
    cdef double shifted = x * (1 / M_LN2) + ROUNDER, n = shifted - ROUNDER
    # Subtract n log 2 in two parts. The first has so few bits that its multiples are exact.
    cdef double r = x - n * 0.6931471803691238 - n * 1.9082149292705877e-10
    cdef double r2 = r * r, r4 = r2 * r2
    # Taylor's series from its second term, in groups that do not wait for each other.
    cdef double low = 1 + r * 0.5 + r2 * (1 / 6.0 + r * (1 / 24.0))
    cdef double middle = 1 / 120.0 + r * (1 / 720.0) + r2 * (1 / 5040.0 + r * (1 / 40320.0))
    cdef double high = 1 / 362880.0 + r * (1 / 3628800.0)
    high += r2 * (1 / 39916800.0 + r * (1 / 479001600.0))
    cdef double power = from_bits((<uint64_t>to_bits(shifted) + 1023) << 52)
    return (1 + r * (low + r4 * (middle + r4 * high))) * power


def exponentiate(double[::1] values):
    """Replace each value by its exponential."""
    cdef double* value = &values[0]
    cdef Py_ssize_t count = len(values), i
    with nogil:
        for i in range(count):
            value[i] = exponential(value[i])


def derive_logistic(
    const uint32_t[::1] labels, const double[::1] raw, double[::1] gradients, double[::1] hessians
):
    """Write the negative gradients and the hessians of the log loss of two classes."""
    cdef const uint32_t* label = &labels[0]
    cdef const double* log_odds = &raw[0]
    cdef double* gradient = &gradients[0]
    cdef double* hessian = &hessians[0]
    cdef Py_ssize_t count = len(labels), i
    cdef double odds, first, second
    if not count == len(raw) == len(gradients) == len(hessians):
        raise ValueError("Each label needs a raw prediction and room for its derivatives.")
    with nogil:
        for i in range(count):
            odds = exponential(log_odds[i])
            first = 1 / (1 + odds)
            second = odds * first
            gradient[i], hessian[i] = <int32_t>label[i] - second, first * second


def derive_softmax(
    const uint32_t[::1] labels, const double[:, ::1] raw, double[:, ::1] gradients,
    double[:, ::1] hessians,
):
    """Do what `derive_logistic` does for several classes. The arrays have a row for each class."""
    cdef Py_ssize_t count = len(labels), n_classes = len(raw), label, i
    cdef double[:, ::1] scratch = np.zeros((2, count))
    cdef double* highest = &scratch[0, 0]
    cdef double* totals = &scratch[1, 0]
    cdef const uint32_t* own = &labels[0]
    cdef const double* scores
    cdef double* gradient
    cdef double* share
    if not count == raw.shape[1] == gradients.shape[1] == hessians.shape[1] or not (
        n_classes == len(gradients) == len(hessians)
    ):
        raise ValueError("Each label needs raw predictions and room for their derivatives.")
    with nogil:
        memcpy(highest, &raw[0, 0], count * sizeof(double))
        for label in range(1, n_classes):
            scores = &raw[label, 0]
            for i in range(count):
                highest[i] = max(highest[i], scores[i])
        for label in range(n_classes):
            scores, share = &raw[label, 0], &hessians[label, 0]
            for i in range(count):
                share[i] = exponential(scores[i] - highest[i])
                totals[i] += share[i]
        for i in range(count):
            totals[i] = 1 / totals[i]
        for label in range(n_classes):
            gradient, share = &gradients[label, 0], &hessians[label, 0]
            for i in range(count):
                share[i] *= totals[i]
                gradient[i] = (1.0 if own[i] == <uint32_t>label else 0.0) - share[i]
                share[i] *= 1 - share[i]


def store_derivatives(
    const double[::1] gradients, const double[::1] hessians, int64_t[:, ::1] cells
):
    """Put derivatives in their cells, and return the largest magnitude of a gradient.

    A NaN counts as infinite. If `hessians` is None, each is 1.
    """
    cdef const double* gradient = &gradients[0]
    cdef const double* hessian = <double*>NULL if hessians is None else <double*>&hessians[0]
    cdef Sum* cell = <Sum*>&cells[0, 0]
    cdef Py_ssize_t count = len(gradients), i
    cdef int64_t largest = 0
    if (len(cells), cells.shape[1]) != (count, 2) or (hessian != NULL and len(hessians) != count):
        raise ValueError("Each gradient needs a hessian and a cell.")
    with nogil:
        for i in range(count):
            cell[i].rows = to_bits(1.0 if hessian == NULL else hessian[i])
            cell[i].total = to_bits(gradient[i])
            largest = max(largest, magnitude_bits(gradient[i]))
    return from_bits(min(largest, to_bits(INFINITY)))


def round_derivatives(int64_t[:, ::1] cells, DerivativeFactors factors):
    """Round the cells from `store_derivatives` in place. Return the sum of the rounded cells."""
    cdef Sum* cell = <Sum*>&cells[0, 0]
    cdef int64_t count = len(cells), all_repeats = 0, total = 0, repeats, gradient, i
    cdef double hessian, rounded
    if cells.shape[1] != 2:
        raise ValueError("A cell has two words.")
    with nogil:
        for i in range(count):
            hessian = from_bits(cell[i].rows) * factors.hessian
            gradient = round_to_int(from_bits(cell[i].total) * factors.gradient)
            rounded = max(hessian, 1.0) + ROUNDER - ROUNDER
            repeats = round_to_int(rounded)
            # The residue counts from one repeat less, so that it is never negative.
            cell[i].rows = repeats << 32 | round_to_int(
                (hessian - (rounded - 1)) * (1 << RESIDUE_BITS)
            )
            cell[i].total = gradient
            all_repeats += repeats
            total += gradient
    return Sum(count + (all_repeats << 32), total)


cdef inline void add_precisely(Sum* sums, const Sum* cell) noexcept nogil:
    """Add a row's cell to sums whose first word holds hessians, in units of the residue."""
    sums.rows += ((cell.rows >> 32) - 1 << RESIDUE_BITS) + <uint32_t>cell.rows
    sums.total += cell.total


def sum_leaves(const int64_t[:, ::1] cells, const LeafIndex[::1] leaves, Py_ssize_t n_leaves):
    """Return each leaf's sums from `add_precisely`. A row in no leaf has the leaf `n_leaves`."""
    cdef Py_ssize_t count = len(leaves), i
    cdef cnp.ndarray by_leaf = np.zeros((n_leaves + 1, 2), np.int64)
    cdef Sum* sums = <Sum*>by_leaf.data
    if len(cells) != count:
        raise ValueError("Each cell needs a leaf.")
    cdef const LeafIndex* leaf_of = &leaves[0] if count else NULL
    with nogil:
        for i in range(count):
            add_precisely(&sums[leaf_of[i]], <const Sum*>&cells[i, 0])
    return by_leaf[:n_leaves]


def to_leaf_sums(sums, DerivativeFactors factors):
    """Return the sums of the hessians and of the gradients, given a row of `add_precisely` each."""
    return {
        "weight": sums[:, 0] / factors.hessian / (1 << RESIDUE_BITS),
        "means": sums[:, 1] / factors.gradient,
    }


def add_leaf_values(double[::1] raw, const LeafIndex[::1] leaves, const double[::1] values):
    """Do `raw += values[leaves]`, except in the rows whose leaf is past the last."""
    cdef Py_ssize_t count = len(raw), n_leaves = len(values), i
    cdef double[::1] padded = np.zeros(n_leaves + 1)
    padded[:n_leaves] = values
    if len(leaves) != count:
        raise ValueError("Each raw prediction needs a leaf.")
    with nogil:
        for i in range(count):
            raw[i] += padded[leaves[i]]
