"""The loss of each node of a tree on some rows, if the node were a leaf."""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, M_LN2, fabs, log1p, log2

import numpy as np

include "../train/criteria/criteria.pxi"


cdef inline double row_loss(CriterionKind kind, double target, double predicted) noexcept nogil:
    # A prediction of zero is raised a little, as an infinite loss would hide all other losses.
    if kind == POISSON:
        predicted = max(predicted, max(target * 2.0**-52, DBL_MIN))
        return half_deviance(target - predicted, predicted)
    if kind == ABSOLUTE_ERROR:
        return fabs(target - predicted)
    return (target - predicted) * (target - predicted)


def regression_losses(
    const Py_ssize_t[::1] parents,
    const double[:, ::1] means,
    const Py_ssize_t[::1] leaves,
    const double[:, ::1] targets,
    const double[::1] weights,
    str criterion_name,
):
    """Return each node's weighted loss, summed over the rows that reach it and over the outputs."""
    cdef CriterionKind kind = CRITERIA[criterion_name]
    cdef Py_ssize_t row, node, output
    if not (len(leaves) == len(targets) == len(weights) and means.shape[1] == targets.shape[1]):
        raise ValueError("Each row needs a leaf, a weight and a target for each output.")
    sums = np.zeros(len(parents))
    cdef double[::1] losses = sums
    with nogil:
        for row in range(len(leaves)):
            node = leaves[row] if weights[row] else -1
            while node >= 0:
                for output in range(means.shape[1]):
                    losses[node] += weights[row] * row_loss(
                        kind, targets[row, output], means[node, output]
                    )
                node = parents[node]
    return sums


cdef inline double brier_loss(
    const double* shares, Py_ssize_t n_classes, const double* class_weights, double weight
) noexcept nogil:
    cdef double squares = 0, hits = 0
    cdef Py_ssize_t i
    for i in range(n_classes):
        squares += shares[i] * shares[i]
        hits += shares[i] * class_weights[i]
    return max(0.0, (weight - hits) + (weight * squares - hits))


cdef inline double error_loss(
    const double* shares, Py_ssize_t n_classes, const double* class_weights, Py_ssize_t n_labels
) noexcept nogil:
    cdef double top_share = 0, wrong = 0
    cdef Py_ssize_t top = 0, i
    for i in range(n_classes):
        top = i if shares[i] > top_share else top
        top_share = max(top_share, shares[i])
    for i in range(n_labels):
        wrong += class_weights[i] * (i != top)
    return wrong


def class_losses(const double[:, :, ::1] shares, const double[:, :, ::1] class_weights, bint brier):
    """Return each node's Brier loss or misclassified weight, summed over the outputs.

    `class_weights` is the weight of each class among the rows that reach a node. It may have more
    classes than `shares`. The tree never predicts the extra classes.
    """
    cdef Py_ssize_t n_classes = shares.shape[2], n_labels = class_weights.shape[2], node, output, i
    cdef const double* weights
    cdef double weight
    if (
        len(class_weights) != len(shares)
        or class_weights.shape[1] != shares.shape[1]
        or n_labels < n_classes
    ):
        raise ValueError("Each node needs a weight for each class of each output.")
    sums = np.zeros(len(shares))
    cdef double[::1] losses = sums
    with nogil:
        for node in range(len(shares)):
            for output in range(shares.shape[1]):
                weights, weight = &class_weights[node, output, 0], 0
                for i in range(n_labels):
                    weight += weights[i]
                if weight and brier:
                    losses[node] += brier_loss(&shares[node, output, 0], n_classes, weights, weight)
                elif weight:
                    losses[node] += error_loss(
                        &shares[node, output, 0], n_classes, weights, n_labels
                    )
    return sums
