"""Weighted quantiles of the training targets that share a row's leaves."""

from libc.math cimport M_LN2, fabs
from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np

include "engine/tools/numbers.pyx"


def pool_quantiles(
    const int64_t[:, ::1] leaves,
    const int64_t[::1] starts,
    const int32_t[::1] ranks,
    const double[::1] shares,
    Py_ssize_t n_ranks,
    const double[::1] quantiles,
):
    """Return, for each row and rising quantile, the first rank with that share at or below it.

    `leaves` has a row's leaf in each tree. Leaf i has the `ranks` and `shares` from starts[i] to
    starts[i + 1], and its shares sum to 1. The caller vouches for all these indices.
    """
    found = np.zeros((len(leaves), len(quantiles)), np.intp)
    cdef Py_ssize_t[:, ::1] answers = found
    cdef double[::1] pooled = np.zeros(n_ranks)
    cdef uint64_t[::1] touched = np.zeros(n_ranks // 64 + 1, np.uint64)  # which spares a sort
    cdef double whole = leaves.shape[1] * (1 - 1e-12), below  # less what the sums may lose
    cdef Py_ssize_t row, tree, place, word, rank = 0, n_found
    with nogil:
        for row in range(len(leaves)):
            for tree in range(leaves.shape[1]):
                for place in range(starts[leaves[row, tree]], starts[leaves[row, tree] + 1]):
                    pooled[ranks[place]] += shares[place]
                    touched[ranks[place] >> 6] |= <uint64_t>1 << (ranks[place] & 63)
            below, n_found = 0, 0
            for word in range(len(touched)):
                while touched[word]:
                    rank = 64 * word + bit_length(touched[word] & -touched[word]) - 1
                    touched[word] &= touched[word] - 1
                    below += pooled[rank]
                    pooled[rank] = 0
                    while (
                        n_found < len(quantiles)
                        and quantiles[n_found] < 1
                        and below >= quantiles[n_found] * whole
                    ):
                        answers[row, n_found] = rank
                        n_found += 1
            for place in range(n_found, len(quantiles)):
                answers[row, place] = rank
    return found
