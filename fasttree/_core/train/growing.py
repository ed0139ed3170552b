"""Growing CART trees, alone or as a forest: the Python entry to the compiled engine.

Each entry point encodes the table's columns, grows on a team of threads, and returns the arrays
of each tree.
"""

import importlib
import math
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.simd.cpu import instruction_sets
from fasttree._core.threads import Team, count_threads

if TYPE_CHECKING:
    from fasttree._core.train.portable import Grower, OpenNode, Table

MAX_ROWS = 2**30 - 1  # so that the nodes of a full tree can be numbered in 32 bits too
MAX_COLUMNS = 2**24

_TYPICAL_NODE_ROWS = 100  # rows in a node; few, because trees on sparse tables are deep


POOLED_CATEGORIES = 32  # in a column with more categories, a node pools those that are rare
RARE_ROWS = 10  # a category with fewer rows in a node is rare there


class SparseColumns(NamedTuple):
    """A CSC matrix with sorted, distinct indices and no NaN."""

    data: NDArray[np.float64]
    indices: NDArray[np.int32]
    indptr: NDArray[np.int64]
    n_rows: int


class TrainingSet(NamedTuple):
    """The data that a tree is grown on. `grow_tree` may overwrite `targets` and `weights`."""

    table: list[NDArray[Any]] | SparseColumns  # dense matrices lie side by side; NaN is missing
    # By column: 0 if it is ordered, or else the column holds codes from 0 to n_categories - 1.
    n_categories: NDArray[np.int32]
    targets: NDArray[np.uint32] | NDArray[np.float64]  # row-major, a column for each output
    n_classes: tuple[int, ...]  # by output, whose labels are 0, 1, ...; empty in regression
    weights: NDArray[np.float64] | None


class TreeParams(NamedTuple):
    """The hyperparameters of one tree, with sizes resolved to integers that fit in 32 bits."""

    criterion: str
    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    min_impurity_decrease: float
    max_features: int
    max_leaf_nodes: int | None
    seed: int
    random_cuts: bool = False  # try one random cut of each column, not every cut
    # By column: -1, 0 or 1, the direction of the mean or of the probability of class 1.
    monotonic: NDArray[np.int8] | None = None
    # None uses no surrogates, and learns a side for missing values.
    max_surrogates: int | None = None
    max_bins: int | None = None  # None searches every threshold
    oblique_columns: NDArray[np.int32] | None = None  # the columns that oblique splits may add up
    pooled_categories: int = POOLED_CATEGORIES
    rare_rows: int = RARE_ROWS


class TreeJob(NamedTuple):
    """One of several trees that share a training set."""

    params: TreeParams
    weights: NDArray[np.float64] | None  # replace those of the training set; may be overwritten
    chosen: NDArray[np.uint8] | None = None  # 0 for each row that the tree does not see
    keeps_rows: bool = False  # also return "rows": the rows that the tree saw, ordered by leaf


class RootStats(NamedTuple):
    """The total weight and the scale of a whole tree, for a grower with only some of its rows."""

    weight: float
    scale: dict[str, Any]


class SubtreeRoot(NamedTuple):
    """The node of a distributed tree below which a local grower takes over."""

    depth: int
    bounds: list[float]  # the lowest and highest prediction that monotonic constraints allow
    scale: dict[str, Any]  # the scale of the node's parent
    origins: list[float]  # of the parent's scale, by output


class Tuning(NamedTuple):
    """Settings that affect speed and memory but never the tree. The tests vary each of them."""

    instruction_set: str = instruction_sets()[0]
    bin_cost: float = 1.0  # a factor: 0 forces the histogram search, infinity the presorted search
    histogram_bytes: int = 60_000_000  # the memory for the pool of histograms
    small_rows: int = 31  # nodes of up to this many rows use the subset search
    gathered_share: float = 0.4  # nodes that try a smaller share of the columns gather them
    most_gathered: int = 1 << 23  # ranks gathered at a time, which bounds the memory of huge nodes
    values_per_thread: int = 50_000  # a thread is started only for this many values of the table
    shared_values: int = 400_000  # only a node of this many values is shared among threads


TUNING = Tuning()


GrownArrays = dict[str, NDArray[Any]]
"""The arrays of a tree by name, before they are packed."""


def grow_tree(
    training: TrainingSet,
    params: TreeParams,
    n_jobs: int | None,
    on_progress: Callable[[int], object],
) -> GrownArrays:
    """Grow one tree, and return its arrays.

    `on_progress` is called now and then with the number of rows that have reached their leaf since
    the last call.
    """
    engine = load_engine()
    table = engine.Table(training.table)
    with Team(team_size(table.n_values, n_jobs)) as team:

        def callback(n_in_leaves: int) -> None:
            team.check()
            on_progress(n_in_leaves)

        grower = _single_tree_grower(engine, table, training, params, team, callback)
        grow_to_completion(grower, table, params, team, copy_indexes=False)
        return grower.to_arrays()


def grow_trees[Result](
    training: TrainingSet,
    params: TreeParams,
    n_trees: int,
    build_tree: Callable[[int, Callable[[TreeJob], GrownArrays]], Result],
    n_jobs: int | None,
) -> list[Result]:
    """Encode a table once, and return `build_tree(number, grow)` for each tree.

    `build_tree` may run on any thread. It passes a `TreeJob` to `grow`, and makes its result from
    the arrays that it gets back. The job's params may differ from `params` only in the seed and the
    limits on size.
    """
    engine = load_engine()
    table = engine.Table(training.table)
    n_classes = max(training.n_classes, default=0)
    targets = _by_output(training.targets, n_classes)
    results: dict[int, Result] = {}

    def grow(job: TreeJob) -> GrownArrays:
        with Team(team_size(table.n_values, max(team.size // n_trees, 1))) as inner_team:

            def callback(_n_in_leaves: int) -> None:
                team.check()
                inner_team.check()

            grower: Grower = engine.CartGrower(
                columns,
                targets.copy(),
                job.weights,
                job.chosen,
                n_classes,
                job.params,
                TUNING,
                inner_team,
                callback,
                table.new_arena(),
            )
            grow_to_completion(grower, table, job.params, inner_team, copy_indexes=True)
            rows = {"rows": grower.rows_by_leaf()} if job.keeps_rows else {}
            return rows | grower.to_arrays()

    def work(_thread_id: int, number: int) -> None:
        results[number] = build_tree(number, grow)

    with Team(team_size(table.n_values * n_trees, n_jobs)) as team:
        columns = _encode(engine, table, training, params, team)
        team.map(work, range(n_trees))
    return [results[number] for number in range(n_trees)]


def grow_binned(
    training: TrainingSet,
    codes: NDArray[np.uint8],
    binning: Any,
    params: TreeParams,
    root_stats: RootStats | None,
    subtree_root: SubtreeRoot | None,
) -> tuple[GrownArrays, float]:
    """Grow a tree or subtree on rows that are already binned. Return its arrays and weight."""
    engine, team = load_engine(), Team(1)
    table = engine.Table(training.table)
    table.take_codes(codes, binning)
    grower = _single_tree_grower(engine, table, training, params, team, None, root_stats)
    grow_to_completion(grower, table, params, team, copy_indexes=False, subtree_root=subtree_root)
    return grower.to_arrays(), grower.weight


def _single_tree_grower(
    engine: Any,
    table: Any,
    training: TrainingSet,
    params: TreeParams,
    team: Team,
    callback: Callable[[int], object] | None,
    root_stats: RootStats | None = None,
) -> Grower:
    """Encode a table, and return the grower of the only tree that will use the encoding."""
    n_classes = max(training.n_classes, default=0)
    grower: Grower = engine.CartGrower(
        _encode(engine, table, training, params, team),
        _by_output(training.targets, n_classes),
        training.weights,
        None,
        n_classes,
        params,
        TUNING,
        team,
        callback,
        table.memory,
        root_stats,
    )
    return grower


def load_engine() -> Any:
    """Return the build of the engine for the instruction set in use."""
    return importlib.import_module(f"fasttree._core.train.{TUNING.instruction_set}")


def team_size(n_values: int, n_jobs: int | None) -> int:
    """Return how many threads to use for a job on `n_values` values."""
    return count_threads(n_values // TUNING.values_per_thread, n_jobs)


def grow_to_completion(
    grower: Grower,
    table: Table,
    params: TreeParams,
    team: Team,
    copy_indexes: bool,
    subtree_root: SubtreeRoot | None = None,
) -> None:
    """Grow a tree from its root: best first under `max_leaf_nodes`, and otherwise depth first.

    `copy_indexes` leaves the sorted indexes of the columns unchanged, for other trees to use.
    """
    shared_values = TUNING.shared_values if team.size > 1 else 2**62
    open_nodes = grower.init_root(
        params.seed, table.n_values >= shared_values, copy_indexes, subtree_root
    )
    if params.max_leaf_nodes is not None:
        grower.grow_best_first(open_nodes, params.max_leaf_nodes, shared_values)
    elif open_nodes and team.size > 1:
        _grow_in_parallel(grower, open_nodes[0], team, shared_values)
    elif open_nodes:
        grower.grow_depth_first(0, open_nodes[0])


def _encode(
    engine: Any, table: Table, training: TrainingSet, params: TreeParams, team: Team
) -> Any:
    """Return the table's `Columns`, in the encoding that is fastest for these parameters."""
    if table.sparse:
        columns = engine.encode_sparse(table)
        if params.max_surrogates is None and _gathering_is_faster(table, params.max_features):
            columns.keep_for_gathering()
        return columns
    if params.oblique_columns is not None:
        engine.keep_oblique_values(table)
    if params.max_bins is not None and not table.is_binned:
        engine.Binner(table, training.n_categories, training.weights, params.max_bins, team).bin()
    bin_words = engine.bin_words(max(training.n_classes, default=0), training.weights is not None)
    max_bins = TUNING.histogram_bytes // (8 * bin_words) // 4  # so that four histograms fit
    has_medians = params.criterion == "absolute_error"
    has_surrogates = params.max_surrogates is not None
    allows_histograms = training.targets.shape[1] == 1 and not (has_medians or has_surrogates)
    bin_cost = TUNING.bin_cost * (2 + bin_words / 3) if allows_histograms else math.inf

    def encoder(bin_cost: float) -> Any:
        return engine.Encoder(table, training.n_categories, max_bins, bin_cost, team)

    if params.random_cuts:
        if TUNING.gathered_share and not (has_medians or has_surrogates):
            return encoder(math.inf).copy_values()
        return encoder(math.inf).encode()
    if has_surrogates or params.max_features >= min(TUNING.gathered_share, 1) * table.n_columns:
        if bin_cost < math.inf and 0 < (params.max_bins or 0) * table.n_columns <= max_bins:
            return encoder(bin_cost).take_bins()
        return encoder(bin_cost).encode()
    bin_cost *= 1.5  # nodes that gather cannot get a histogram by subtraction
    if params.max_bins is not None:
        return encoder(bin_cost).rank_bins()
    columns = encoder(math.inf).encode()
    columns.rank(bin_cost)
    return columns


def _gathering_is_faster(table: Table, max_features: int) -> bool:
    """Return whether nodes of a sparse table should gather columns instead of partitioning all.

    It compares estimates, in nanoseconds, for a typical node.
    """
    stored = _TYPICAL_NODE_ROWS * table.n_values / table.n_rows
    n_indexes = -table.n_columns * math.expm1(-stored / table.n_columns)
    partitioning = 25 * n_indexes + stored / 2
    gathering = max_features * (20 + table.n_values / table.n_columns / 2)
    share = TUNING.gathered_share
    return max_features < table.n_columns and (share >= 1 or gathering < 2 * share * partitioning)


def _by_output(targets: NDArray[Any], n_classes: int) -> NDArray[Any]:
    """Transpose targets to a row for each output. Labels become indices of cells in the stats."""
    by_output = np.ascontiguousarray(targets.T)
    if n_classes and len(by_output) > 1:
        by_output = (
            by_output + n_classes * np.arange(len(by_output), dtype=np.uint32)[:, np.newaxis]
        )
    return by_output


def _grow_in_parallel(grower: Grower, root: OpenNode, team: Team, shared_values: int) -> None:
    """Grow a tree on several threads.

    While one open node has too many of the rows for the threads to be balanced, they share that
    node's columns. After that each thread takes whole nodes, largest first, and grows a small one's
    subtree to the end.
    """
    open_nodes = [root]  # largest last
    while open_nodes and open_nodes[-1].n_values >= shared_values:
        if open_nodes[-1].n_rows * team.size < 1.25 * sum(
            open_node.n_rows for open_node in open_nodes
        ):
            break
        open_nodes += grower.expand(0, open_nodes.pop(), True)
        open_nodes.sort(key=_size)

    subtree_values = max(root.n_values // (16 * team.size), shared_values // 8)
    changed = threading.Condition()
    n_expanding = 0

    def work(thread_id: int) -> None:
        nonlocal n_expanding
        while True:
            with changed:
                while n_expanding and not open_nodes:
                    changed.wait(0.1)
                    team.check()
                if not open_nodes:
                    return
                open_node = open_nodes.pop()
                n_expanding += open_node.n_values > subtree_values
            if open_node.n_values <= subtree_values:
                grower.grow_depth_first(thread_id, open_node)
                continue
            children = grower.expand(thread_id, open_node, False)
            with changed:
                open_nodes.extend(children)
                open_nodes.sort(key=_size)
                n_expanding -= 1
                changed.notify_all()

    team.run(work, team.size)


def _size(open_node: OpenNode) -> int:
    return open_node.n_values
