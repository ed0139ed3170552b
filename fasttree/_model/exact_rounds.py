"""Friedman's rounds: an exact regression tree is fitted to the gradients, and gets new values."""

from collections.abc import Callable
from copy import copy

import numpy as np

from fasttree._core.threads import Team
from fasttree._core.train.growing import GrownArrays, TreeJob, load_engine
from fasttree._core.train.settings import TreeParams
from fasttree._inputs.sparse import SparseRows
from fasttree._inputs.tables import Blocks
from fasttree._model.arrays import pack
from fasttree._model.objectives import Binomial, Objective
from fasttree._model.pruning import prune
from fasttree._model.rounds import BoostedRows, BoostingParams, LocalRounds
from fasttree._model.tree import Floats, Tree

_MIN_HESSIAN = 1e-150  # a leaf with less, in units of its mean sample weight, gets the value 0


class ExactRounds(LocalRounds):
    """It records what scikit-learn reports of each round.

    Attributes
    ----------
    leaf_gradients : list of ndarrays
        By tree, the mean negative gradient in each leaf.
    scores : list of tuples
        By round, the loss of the rows that it drew, and that of the others after and before it.
    """

    def __init__(
        self,
        boosting: BoostingParams,
        rows: BoostedRows,
        table: Blocks | SparseRows | None,
        team: Team,
        grow: Callable[[TreeJob], GrownArrays],
        params: TreeParams,
        ccp_alpha: float,
    ) -> None:
        super().__init__(boosting, rows, table, team, team)
        params = params._replace(means_only=not ccp_alpha)  # only pruning needs impurities
        self._grow, self._params, self._ccp_alpha = grow, params, ccp_alpha
        self._gradients = np.empty_like(rows.raw)
        self._hessians = np.empty_like(rows.raw)  # weighted
        self._round_gradients: dict[int, Floats] = {}
        self.leaf_gradients: list[Floats] = []
        self.scores: list[tuple[float, float, float]] = []

    def derive(self) -> None:
        def derive_part(part: slice) -> None:
            rows = self.rows.take(part)
            self._gradients[:, part], hessians = rows.derive(self.objective)
            if hessians is not None:
                weights = 1 if rows.weights is None else rows.weights
                np.multiply(hessians, weights, out=self._hessians[:, part])

        self.for_parts(derive_part)

    def grow_tree(self, thread_id: int, index: int, seed: int) -> tuple[GrownArrays, Floats]:
        params, gradients = self._params._replace(seed=seed), self._gradients[index : index + 1]
        grown = self._grow(TreeJob(params, copy(self.rows.weights), self.chosen, True, gradients))
        if self._ccp_alpha:
            rows = grown.pop("rows")
            pruned = prune(Tree(pack(grown), self.boosting.task), self._ccp_alpha)
            grown = pruned.arrays._asdict() | {"rows": rows}
        rows, sizes = grown["rows"], grown["n_rows"].astype(np.intp)
        weight, leaves = grown["weight"].astype(np.float64), self.leaves[index]
        values = self._round_gradients[index] = grown["means"].astype(np.float64).ravel()
        row_hessians = self._hessians[index] if self.objective.has_hessians else None
        hessians = load_engine().assign_leaves(rows, sizes, leaves, row_hessians)
        if self.objective.has_hessians:
            hessians[hessians <= _MIN_HESSIAN * (weight / sizes)] = np.inf
            n_raws = self.objective.n_raws
            values = values * weight / hessians * ((n_raws - 1) / n_raws or 1)
        return grown | {"weight": weight, "n_rows": sizes}, values

    def add_to_raw(self, trees: list[Tree]) -> None:
        drawn, left_out = self._split_weights()
        before = np.nan if left_out is None or self.scores else self._score(left_out)
        super().add_to_raw(trees)
        after = np.nan if left_out is None else self._score(left_out)
        self.scores.append((self._score(drawn), after, before))
        self.leaf_gradients += [self._round_gradients[index] for index in range(len(trees))]

    def _split_weights(self) -> tuple[Floats | None, Floats | None]:
        """Return the weights of the rows that the round drew, and of any that it left out."""
        weights = self.rows.weights
        if self.chosen is None or self.boosting.subsample == 1:
            return weights, None
        weights = np.ones(len(self.chosen)) if weights is None else weights
        return (drawn := weights * self.chosen), weights - drawn

    def _score(self, weights: Floats | None) -> float:
        """Return a mean loss. scikit-learn doubles two of them, which makes them deviances."""
        factor = 2 if type(self.objective) in (Objective, Binomial) else 1
        with np.errstate(over="ignore"):
            return factor * self.mean_loss(self.objective, weights)
