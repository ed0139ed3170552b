"""Samples of rows. A saved forest holds only their seeds, so these draws must never change."""

from libc.math cimport M_LN2, fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

import numpy as np

include "../train/util/numbers.pxi"


def draw_uniformly(uint64_t seed, Py_ssize_t n_draws, Py_ssize_t n_rows):
    """Return how often each row is drawn."""
    drawn = np.zeros(n_rows)
    cdef double[::1] counts = drawn
    cdef Py_ssize_t i
    with nogil:
        for i in range(n_draws if n_rows else 0):
            counts[min(<Py_ssize_t>(uniform(~seed, i) * n_rows), n_rows - 1)] += 1
    return drawn


def draw_without_replacement(uint64_t seed, Py_ssize_t n_draws, const uint8_t[::1] eligible):
    """Return a mask of `n_draws` of the eligible rows, by selection sampling."""
    mask = np.empty(len(eligible), np.uint8)
    cdef uint8_t[::1] is_drawn = mask
    cdef Py_ssize_t n_left = np.count_nonzero(eligible), i
    with nogil:
        for i in range(len(eligible)):
            is_drawn[i] = eligible[i] & (uniform(~seed, i) * n_left < n_draws)
            n_left -= eligible[i]
            n_draws -= is_drawn[i]
    return mask


cdef class WeightedSampler:
    """Draws rows with replacement, with probabilities proportional to their weights."""

    # Each row owns an interval of [0, n_rows) in proportion to its weight, and ends at its item of
    # `ends`.
    cdef double[::1] ends
    cdef int32_t[::1] first_rows  # the row that owns each integer, where a search starts

    def __cinit__(self, weights):
        totals = np.cumsum(weights, dtype=np.float64)
        ends = totals / totals[len(totals) - 1] * len(totals)
        if not (np.diff(ends, prepend=0) >= 0).all():
            raise ValueError("Weights must be finite, not negative, and not all zero.")
        self.ends = ends
        self.first_rows = ends.searchsorted(np.arange(len(ends)), "right").astype(np.int32)

    def draw(self, uint64_t seed, Py_ssize_t n_draws):
        """Return how often each row is drawn."""
        cdef Py_ssize_t n_rows = len(self.ends), row, i
        drawn = np.zeros(n_rows)
        cdef double[::1] counts = drawn
        cdef double position
        with nogil:
            for i in range(n_draws):
                position = min(uniform(~seed, i) * n_rows, n_rows * (1 - 2.0**-52))
                row = self.first_rows[<Py_ssize_t>position]
                while self.ends[row] <= position:
                    row += 1
                counts[row] += 1
        return drawn
