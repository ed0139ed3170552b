# The training engine. It is made of fragments, one for each topic, which are compiled as one module
# so that calls between them can be inlined. A fragment uses only those that are included above it.
# docs/architecture.md explains how they work together. builds/ has one file for each engine.

from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from libc.math cimport (
    INFINITY,
    M_LN2,
    M_PI,
    NAN,
    ceil,
    expm1,
    fabs,
    fabsf,
    ldexp,
    log,
    log1p,
    log2,
    nextafter,
    pow,
    sqrt,
)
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
from libc.string cimport memchr, memcpy, memmove, memset

cimport numpy as cnp

from fasttree._core.tree.bounds cimport narrow_bounds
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

# Vectors, arithmetic and memory
include "../simd/operations.pxi"
include "util/numbers.pxi"
include "util/switches.pxi"
include "util/memory.pxi"
include "util/counting_sort.pxi"
include "util/sorting_network.pxi"
include "util/sorting.pxi"

# The table, its encoded columns, and the training rows
include "data/table.pxi"
include "data/row_major.pxi"
include "data/sorted_index.pxi"
include "data/routing.pxi"
include "data/partition.pxi"
include "data/byte_codes.pxi"
include "data/sorting.pxi"
include "data/transposition.pxi"
include "data/bin_finder.pxi"
include "data/coarse_bins.pxi"
include "data/gathering.pxi"
include "data/bundles.pxi"
include "data/columns.pxi"
include "data/encoder.pxi"
include "data/binning.pxi"
include "data/sparse_bins.pxi"
include "data/rows.pxi"

# Stats, which are exact sums over rows, and the criteria that score them
include "criteria/scales.pxi"
include "criteria/stats.pxi"
include "criteria/criteria.pxi"
include "criteria/derivatives.pxi"
include "criteria/losses.pxi"

# The problem and its nodes
include "state/splits.pxi"
include "state/filters.pxi"
include "state/state.pxi"
include "state/helpers.pxi"
include "state/node_stats.pxi"

# The comparison of splits, which all searches share
include "split/choice.pxi"

# The presorted search
include "split/presorted/estimates.pxi"
include "split/presorted/quantized_filter.pxi"
include "split/presorted/class_filter.pxi"
include "split/presorted/float_filter.pxi"
include "split/presorted/pair_filter.pxi"
include "split/presorted/poisson_filter.pxi"
include "split/presorted/median_filter.pxi"
include "split/presorted/filter.pxi"
include "split/presorted/thresholds.pxi"
include "split/presorted/medians.pxi"
include "split/presorted/search.pxi"

# The histogram search
include "split/histogram/filter.pxi"
include "split/histogram/build.pxi"
include "split/histogram/helpers.pxi"
include "split/histogram/bounds.pxi"
include "split/histogram/ranges.pxi"
include "split/histogram/search.pxi"
include "split/histogram/sparse.pxi"

# The bounded search, for coarse columns
include "split/bounded/costs.pxi"
include "split/bounded/columns.pxi"
include "split/bounded/search.pxi"
include "split/bounded/sorting.pxi"
include "split/bounded/probe.pxi"

# The subset search, for small nodes
include "split/subsets/subsets.pxi"
include "split/subsets/filter.pxi"
include "split/subsets/search.pxi"

# Searches for nodes that try few of the columns
include "split/sampled/rank_sorting.pxi"
include "split/sampled/rank_bins.pxi"
include "split/sampled/ranks.pxi"
include "split/sampled/values.pxi"
include "split/sampled/lane_sums.pxi"
include "split/sampled/random_splits.pxi"
include "split/sampled/sparse.pxi"

# Splits on categories
include "split/categorical/groups.pxi"
include "split/categorical/orders.pxi"
include "split/categorical/running_gain.pxi"
include "split/categorical/subsets.pxi"
include "split/categorical/medians.pxi"
include "split/categorical/search.pxi"

# Splits on weighted sums of columns
include "split/oblique/covariances.pxi"
include "split/oblique/directions.pxi"
include "split/oblique/refit.pxi"
include "split/oblique/projections.pxi"
include "split/oblique/search.pxi"

# Growing a tree from the splits of its nodes
include "split/forced.pxi"
include "grow/invariants.pxi"
include "grow/interactions.pxi"
include "grow/extra_feature.pxi"
include "grow/find_split.pxi"
include "grow/kernels.pxi"
include "grow/surrogates.pxi"
include "grow/children.pxi"
include "grow/small_trees.pxi"
include "grow/expansion.pxi"
include "grow/frontier.pxi"
include "grow/leaf_values.pxi"
include "grow/leaf_rows.pxi"
include "grow/arrays.pxi"
include "grow/context.pxi"
include "grow/local_context.pxi"
include "grow/grower.pxi"
include "grow/cart_grower.pxi"
include "grow/newton_grower.pxi"

# A tree whose rows are on other machines
include "distributed/reports.pxi"
include "distributed/sums.pxi"
include "distributed/driver.pxi"

# C4.5 and ID3
include "c45/state.pxi"
include "c45/partition.pxi"
include "c45/cells.pxi"
include "c45/indexes.pxi"
include "c45/gain_ratio.pxi"
include "c45/index_scan.pxi"
include "c45/search.pxi"
include "c45/pruning.pxi"
include "c45/growth.pxi"
include "c45/arrays.pxi"
include "c45/grower.pxi"
