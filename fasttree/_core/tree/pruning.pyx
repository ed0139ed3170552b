"""The order in which cost-complexity pruning removes splits.

Splits are removed in groups. A group is a split and some of its descendants, and is removed at an
alpha equal to their mean gain. From the leaves up, each split absorbs the groups below it whose
alpha is higher than its own. Each subtree keeps its groups in a skew heap, so the total time is O(n
log n).
"""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t

import numpy as np

cdef enum:
    EMPTY = -1


cdef struct Group:
    # A group is stored at the node id of its top split.
    double gain, alpha
    int32_t n_splits
    int32_t below[2]  # the group's children in the heap, whose root has the highest alpha


cdef int32_t merge(Group* groups, int32_t one, int32_t other) noexcept nogil:
    cdef int32_t top
    cdef int32_t* link = &top
    cdef Group* group
    while one != EMPTY and other != EMPTY:
        if groups[one].alpha < groups[other].alpha:
            one, other = other, one
        link[0] = one
        group = &groups[one]
        one = group.below[1]
        group.below[1] = group.below[0]
        link = &group.below[0]
    link[0] = other if one == EMPTY else one
    return top


cdef void form_group(
    Group* groups, int32_t split, double gain, int32_t heap, bint joined
) noexcept nogil:
    """Form a split's group, and make it the root of the heap of groups that it does not absorb."""
    cdef Group* group = &groups[split]
    group.gain = group.alpha = gain
    group.n_splits = 1
    while heap != EMPTY and groups[heap].alpha > (DBL_MAX if joined else group.alpha):
        group.gain += groups[heap].gain
        group.n_splits += groups[heap].n_splits
        group.alpha = group.gain / group.n_splits
        heap = merge(groups, groups[heap].below[0], groups[heap].below[1])
    if joined:
        group.alpha = INFINITY  # so the parent absorbs this group, before any other
    group.below[0] = heap
    group.below[1] = EMPTY


def removal_alphas(const int32_t[::1] right, const double[::1] gain, const uint8_t[::1] joined):
    """Return the smallest alpha at which each node is no longer split. For a leaf it is 0.

    The nodes must form a tree in preorder. A split with a negative gain can have a negative alpha.
    A split that is `joined` to a multiway split is removed only together with its parent.
    """
    cdef int32_t n_nodes = len(right), node, one, other
    if n_nodes == 0 or not len(gain) == len(joined) == n_nodes:
        raise ValueError("The arrays of a tree must have one item for each node.")
    cdef unsigned char[::1] memory = np.zeros(n_nodes * sizeof(Group), np.uint8)
    cdef Group* groups = <Group*>&memory[0]
    alphas = np.empty(n_nodes)
    cdef double[::1] alpha = alphas
    with nogil:
        for node in reversed(range(n_nodes)):
            if right[node] >= 0:
                one = node + 1 if right[node + 1] >= 0 else EMPTY
                other = right[node] if right[right[node]] >= 0 else EMPTY
                form_group(groups, node, gain[node], merge(groups, one, other), joined[node])

        alpha[0] = groups[0].alpha
        for node in range(n_nodes):
            if right[node] >= 0:  # a split is removed no later than its parent
                alpha[node + 1] = min(alpha[node], groups[node + 1].alpha)
                alpha[right[node]] = min(alpha[node], groups[right[node]].alpha)
    return alphas
