"""Choosing how a table is encoded, which decides the searches that its nodes can use.

Every choice here is about speed and memory, and none changes a tree. Costs are times, in units of
what the presorted search takes for one row of one column in one node.
"""

import math
from typing import TYPE_CHECKING, Any

from fasttree._core.threads import Team
from fasttree._core.train.settings import TrainingSet, TreeParams, Tuning

if TYPE_CHECKING:
    from fasttree._core.train.engine import Table

_TWICE_CODED_VALUES = 1 << 27  # a larger binned table saves the memory of a copy by column
_TYPICAL_NODE_ROWS = 100  # rows in a node; few, because trees on sparse tables are deep

_MIN_COARSE_ROWS = 2000  # with fewer, a sample of the rows costs too much of a sort
_MIN_SHARED_COARSE_ROWS = 150_000  # with fewer, deep trees do better to share one sort
_MIN_COARSE_COLUMNS = 5  # the bounds save little on the best column, and most on the others
_CACHED_WORDS = 20_000  # a histogram of up to so many 8-byte words stays in the CPU's own caches
_COARSE_NODE_COST = 450  # to search a coarse column in a node, besides what its bins add
_GATHERED_NODE_BINS = 120  # the same for a node that gathers, in units of the cost of a bin


def encode(
    engine: Any,
    table: Table,
    training: TrainingSet,
    params: TreeParams,
    tuning: Tuning,
    team: Team,
    n_trees: int = 1,
) -> Any:
    """Return the table's `Columns`, in the encoding that is fastest for these parameters."""
    if table.sparse:
        if params.max_bins is not None:
            bin_table(engine, table, training, params, team)
        columns = engine.encode_sparse(table)
        if params.max_surrogates is None and _gathering_is_faster(table, params, tuning):
            columns.keep_for_gathering()
        return columns
    if params.oblique_columns is not None:
        engine.keep_oblique_values(table)
    has_surrogates = params.max_surrogates is not None
    needs_order = has_surrogates or params.criterion == "absolute_error"
    tries_few = params.max_features < min(tuning.gathered_share, 1) * table.n_columns
    gathers_ranks = tries_few and not has_surrogates
    if params.max_bins is not None and not table.is_binned:
        bin_table(engine, table, training, params, team, keeps_columns=not gathers_ranks)
    bin_words = engine.bin_words(max(training.n_classes, default=0), training.weights is not None)
    max_bins = tuning.histogram_bytes // (8 * bin_words) // 4  # so that four histograms fit
    allows_histograms = training.targets.shape[1] == 1 and not needs_order
    bin_cost = tuning.bin_cost * (2 + bin_words / 3) if allows_histograms else math.inf
    allows_bounds = (
        bin_cost < math.inf
        and engine.has_bounds(params.criterion)
        and not table.is_binned
        and params.monotonic is None
        and params.oblique_columns is None
    )

    def encoder(bin_cost: float) -> Any:
        return engine.Encoder(table, training.n_categories, max_bins, bin_cost, team)

    if params.random_cuts:
        if tuning.gathered_share and not needs_order:
            return encoder(math.inf).copy_values()
        return encoder(math.inf).encode()
    if gathers_ranks:
        bin_cost *= 1.5  # nodes that gather cannot get a histogram by subtraction
        if params.max_bins is not None:
            return encoder(bin_cost).rank_bins()
        columns = encoder(math.inf).encode()
        n_bins = 255 if tuning.coarse_bins is None else tuning.coarse_bins
        n_bins *= bool(allows_bounds and training.n_classes)
        columns.rank(bin_cost, n_bins, _GATHERED_NODE_BINS * bin_cost)
        return columns
    if bin_cost < math.inf and 0 < (params.max_bins or 0) * table.n_columns <= max_bins:
        return encoder(bin_cost).take_bins()

    sums_squares = not training.n_classes
    coarse_words = bin_words * (1 + sums_squares)
    if tuning.coarse_bins is None:
        n_bins = _count_coarse_bins(table, params, coarse_words, n_trees)
    else:
        n_bins = tuning.coarse_bins
    n_bins = min(n_bins, max_bins // table.n_columns // (1 + sums_squares))
    if not allows_bounds or n_bins < (2 if tuning.coarse_bins else 32):
        return encoder(bin_cost).encode()
    node_cost = tuning.bin_cost * (_COARSE_NODE_COST + n_bins * coarse_words / 2)
    return encoder(bin_cost).encode(n_bins, sums_squares, node_cost)


def bin_table(
    engine: Any,
    table: Table,
    training: TrainingSet,
    params: TreeParams,
    team: Team,
    keeps_columns: bool = True,
) -> bool:
    """Bin a table for `max_bins`. Return whether it has its codes by column as well as by row."""
    if table.sparse:
        engine.SparseBinner(table, training.weights, params.max_bins).bin()
        return False
    keeps_columns = keeps_columns and table.n_values <= _TWICE_CODED_VALUES
    engine.Binner(
        table, training.n_categories, training.weights, params.max_bins, team, True, keeps_columns
    ).bin()
    return keeps_columns


def _count_coarse_bins(table: Table, params: TreeParams, bin_words: int, n_trees: int) -> int:
    """Return how many bins the bounded search should give a column, or 0 if it would not pay.

    More bins leave fewer rows to sort, but cost each node more.
    """
    n_leaves = min(1 << min(params.max_depth, 30), params.max_leaf_nodes or table.n_rows)
    is_deep = n_leaves * _COARSE_NODE_COST > table.n_rows
    min_deep_rows = _MIN_SHARED_COARSE_ROWS if n_trees > 1 else 2 * _MIN_COARSE_ROWS
    if table.n_rows < (min_deep_rows if is_deep else _MIN_COARSE_ROWS):
        return 0
    if table.n_rows > 400_000:
        return 250
    if table.n_columns < _MIN_COARSE_COLUMNS:
        return 0
    if table.n_rows < 15_000:
        return 64
    return 250 if 250 * table.n_columns * bin_words < _CACHED_WORDS else 128


def _gathering_is_faster(table: Table, params: TreeParams, tuning: Tuning) -> bool:
    """Return whether nodes of a sparse table should gather columns instead of partitioning all.

    It compares estimates, in nanoseconds, for a typical node.
    """
    max_features = params.max_features
    stored = _TYPICAL_NODE_ROWS * table.n_values / table.n_rows
    n_indexes = -table.n_columns * math.expm1(-stored / table.n_columns)
    partitioning = 25 * n_indexes + stored / 2
    gathering = max_features * (20 + table.n_values / table.n_columns / 2)
    share = tuning.gathered_share
    return max_features < table.n_columns and (share >= 1 or gathering < 2 * share * partitioning)
