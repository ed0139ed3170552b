# The training engine: topic files compiled as one unit, so that calls between them inline.
# Each folder uses only those above it. docs/architecture.md is the guided tour.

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
    copysign,
    expm1,
    fabs,
    ldexp,
    log,
    log1p,
    log2,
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

from fasttree._core.bounds cimport narrow_bounds
from fasttree._core.sides cimport (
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
    place_of,
    side_by_test,
)

import numpy as np

cnp.import_array()

# Tools
include "tools/lanes.pxi"
include "tools/numbers.pyx"
include "tools/switches.pyx"
include "tools/memory.pyx"
include "tools/network.pyx"

# Table -> encoded columns
include "encoding/table.pyx"
include "encoding/lists.pyx"
include "encoding/routing.pyx"
include "encoding/partition.pyx"
include "encoding/levels.pyx"
include "encoding/sorting.pyx"
include "encoding/smooth_sorting.pyx"
include "encoding/gathering.pyx"
include "encoding/bundles.pyx"
include "encoding/columns.pyx"
include "encoding/encoding.pyx"
include "encoding/binning.pyx"

# Rows and their statistics
include "statistics/rows.pyx"
include "statistics/scales.pyx"
include "statistics/tallies.pyx"
include "statistics/criteria.pyx"
include "statistics/state.pyx"
include "statistics/nodes.pyx"

# Estimates of gains
include "screens/estimates.pyx"
include "screens/payloads.pyx"
include "screens/sweeps.pyx"
include "screens/pairs.pyx"
include "screens/screens.pyx"

# The choice of a split
include "searches/choice.pyx"
include "searches/thresholds.pyx"
include "searches/medians.pyx"
include "searches/presorted.pyx"
include "searches/bin_screen.pyx"
include "searches/counting.pyx"
include "searches/counters.pyx"
include "searches/subsets.pyx"
include "searches/subset_screen.pyx"
include "searches/subset_search.pyx"
include "searches/rank_lists.pyx"
include "searches/ranks.pyx"
include "searches/random_cuts.pyx"
include "searches/stored.pyx"
include "searches/groups.pyx"
include "searches/group_orders.pyx"
include "searches/running_gain.pyx"
include "searches/group_subsets.pyx"
include "searches/group_medians.pyx"
include "searches/nominal.pyx"
include "searches/interactions.pyx"

# Splits on sums of columns
include "oblique/covariances.pyx"
include "oblique/directions.pyx"
include "oblique/margins.pyx"
include "oblique/projections.pyx"
include "oblique/search.pyx"

# All searches together
include "searches/extra_column.pyx"
include "searches/search.pyx"

# Nodes -> tree
include "growth/surrogates.pyx"
include "growth/division.pyx"
include "growth/small_trees.pyx"
include "growth/expansion.pyx"
include "growth/frontier.pyx"
include "growth/values.pyx"
include "growth/assembly.pyx"
include "growth/workshop.pyx"
include "growth/grower.pyx"
include "growth/booster.pyx"

# A tree whose rows lie on other machines
include "shards/reports.pyx"
include "shards/sums.pyx"
include "shards/planner.pyx"

# C4.5 and ID3
include "multiway/state.pyx"
include "multiway/partings.pyx"
include "multiway/cells.pyx"
include "multiway/ratings.pyx"
include "multiway/pruning.pyx"
include "multiway/growth.pyx"
include "multiway/flattening.pyx"
include "multiway/grower.pyx"
