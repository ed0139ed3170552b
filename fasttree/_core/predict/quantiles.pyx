"""Weighted quantiles of the training targets that share a row's leaves."""

from libc.math cimport M_LN2, fabs
from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np

include "../train/util/numbers.pxi"


cdef inline Py_ssize_t pop_lowest(uint64_t* word) noexcept nogil:
    """Clear the lowest set bit, and return its index."""
    cdef Py_ssize_t index = bit_length(word[0] & -word[0]) - 1
    word[0] &= word[0] - 1
    return index


def pool_quantiles(
    const int64_t[:, ::1] leaves,
    const int64_t[::1] starts,
    const int32_t[::1] ranks,
    const double[::1] shares,
    Py_ssize_t n_ranks,
    const double[::1] needed,
):
    """Return the rank of each quantile of the targets in each row's leaves.

    That is the first rank whose cumulative share reaches the quantile's item of `needed`, or else
    the last rank. `needed` must be sorted.
    `leaves` has each row's leaf in each tree. Leaf i owns the `ranks` and `shares` from starts[i]
    to starts[i + 1], and its shares sum to 1. No index is checked.
    """
    found = np.zeros((len(leaves), len(needed)), np.intp)
    cdef Py_ssize_t[:, ::1] result = found
    cdef double[::1] pooled = np.zeros(n_ranks)
    # A bit marks each rank that occurs, so the ranks can be read in order without sorting. A second
    # bit set marks the nonzero words of the first, so that empty stretches are skipped.
    cdef uint64_t[::1] touched = np.zeros(n_ranks // 64 + 1, np.uint64)
    cdef uint64_t[::1] touched_words = np.zeros(n_ranks // 4096 + 1, np.uint64)
    cdef double below
    cdef Py_ssize_t row, tree, index, block, word, rank = 0, n_found
    with nogil:
        for row in range(len(leaves)):
            for tree in range(leaves.shape[1]):
                for index in range(starts[leaves[row, tree]], starts[leaves[row, tree] + 1]):
                    rank = ranks[index]
                    pooled[rank] += shares[index]
                    touched[rank >> 6] |= <uint64_t>1 << (rank & 63)
                    touched_words[rank >> 12] |= <uint64_t>1 << (rank >> 6 & 63)
            below, n_found = 0, 0
            for block in range(len(touched_words)):
                while touched_words[block]:
                    word = 64 * block + pop_lowest(&touched_words[block])
                    while touched[word]:
                        rank = 64 * word + pop_lowest(&touched[word])
                        below += pooled[rank]
                        pooled[rank] = 0
                        while n_found < len(needed) and below >= needed[n_found]:
                            result[row, n_found] = rank
                            n_found += 1
            for index in range(n_found, len(needed)):
                result[row, index] = rank
    return found


def merge_ties(
    const int64_t[::1] starts, const int32_t[::1] ranks, const double[::1] shares,
    Py_ssize_t n_ranks,
):
    """Return `starts`, `ranks` and `shares` with the equal ranks in each leaf merged into one."""
    new_starts = np.zeros(len(starts), np.int64)
    new_ranks, new_shares = np.empty(len(ranks), np.int32), np.zeros(len(ranks))
    cdef int64_t[::1] ends = new_starts[1:]
    cdef int32_t[::1] kept_ranks = new_ranks
    cdef double[::1] kept_shares = new_shares
    # `last_indices` has the latest index of each rank in `kept_ranks`.
    cdef int64_t[::1] last_indices = np.full(n_ranks, -1, np.int64)
    cdef int64_t count = 0, first, index
    cdef Py_ssize_t leaf
    with nogil:
        for leaf in range(len(ends)):
            first = count
            for index in range(starts[leaf], starts[leaf + 1]):
                if last_indices[ranks[index]] < first:
                    last_indices[ranks[index]], kept_ranks[count] = count, ranks[index]
                    count += 1
                kept_shares[last_indices[ranks[index]]] += shares[index]
            ends[leaf] = count
    return new_starts, new_ranks[:count].copy(), new_shares[:count].copy()
