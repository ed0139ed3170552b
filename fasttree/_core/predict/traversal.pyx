"""The prediction kernels, compiled as one module from the fragments below."""

from libc.math cimport isnan
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memset

cimport cython
cimport numpy as cnp

from fasttree._core.tree.sides cimport (
    FORCED,
    HAS_TESTS,
    IS_SPLIT,
    JOINED,
    LOW_RIGHT,
    OTHERS_LEFT,
    OTHERS_RIGHT,
    SAW_MISSING,
    SENDS_MISSING_LEFT,
    SPREADS_MISSING,
    SURROGATE,
    UNDECIDED,
    binary_search,
    side_by_test,
)

import numpy as np

cnp.import_array()

include "../simd/operations.pxi"
include "matrix.pxi"
include "layout.pxi"
include "counting.pxi"
include "descent.pxi"
include "densify.pxi"
include "single_tree.pxi"
include "stack_columns.pxi"
include "quantized_nodes.pxi"
include "oblique_nodes.pxi"
include "partition.pxi"
include "ensemble.pxi"
include "bitmask.pxi"
include "fractional.pxi"
include "shapley.pxi"
include "monitoring.pxi"
include "permutation.pxi"
