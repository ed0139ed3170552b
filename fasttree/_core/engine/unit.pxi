# The training engine: topic files compiled as one unit, so that calls between them inline.
# Each file uses only those above it. docs/architecture.md is the guided tour.

from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from libc.math cimport INFINITY, M_LN2, NAN, ceil, fabs, ldexp, log1p, log2, sqrt
from libc.stdint cimport (
    int8_t,
    int16_t,
    int32_t,
    int64_t,
    uint8_t,
    uint16_t,
    uint32_t,
    uint64_t,
)
from libc.stdlib cimport calloc, free, malloc, qsort
from libc.string cimport memchr, memcpy, memset

cimport numpy as cnp

from fasttree._core.sides cimport (
    LOW_RIGHT,
    OTHERS_LEFT,
    OTHERS_RIGHT,
    SURROGATE,
    UNDECIDED,
    side_by_test,
)

import numpy as np

cnp.import_array()

# Tools
include "lanes.pxi"
include "numbers.pyx"
include "memory.pyx"

# Table -> encoded columns
include "table.pyx"
include "lists.pyx"
include "levels.pyx"
include "sorting.pyx"
include "columns.pyx"
include "encoding.pyx"

# Rows and their statistics
include "rows.pyx"
include "scales.pyx"
include "tallies.pyx"
include "criteria.pyx"
include "state.pyx"
include "nodes.pyx"

# Estimates of gains
include "estimates.pyx"
include "payloads.pyx"
include "sweeps.pyx"
include "screens.pyx"

# The choice of a split
include "choice.pyx"
include "thresholds.pyx"
include "medians.pyx"
include "presorted.pyx"
include "counting.pyx"
include "subsets.pyx"
include "groups.pyx"
include "nominal.pyx"
include "search.pyx"

# Nodes -> tree
include "surrogates.pyx"
include "division.pyx"
include "small_trees.pyx"
include "expansion.pyx"
include "frontier.pyx"
include "values.pyx"
include "assembly.pyx"
include "grower.pyx"
