"""Answering one call while counting its rows."""

from typing import Any

import numpy as np

from fasttree._estimators.single import SingleTree
from fasttree._inputs.tables import read_table
from fasttree._inputs.values import plain
from fasttree._monitoring.ledger import Counts, Ledger


def answer_table(
    model: Any, method: str, X: Any, ledger: Ledger, counts: Counts
) -> tuple[Any, int | None]:
    """The model is a copy, and is made to use the table that is read here."""
    tally = ledger.tally(counts)
    table = read_table(X, model._schema, type(model).__name__, model.on_unseen, tally.unseen)
    model._read_table, model._quick_rows = lambda _: table, 0
    if isinstance(model, SingleTree) and not model._spreads_missing:  # one pass then does both
        vars(model)["_answer"] = lambda _, __, by_node: ledger.survey(
            table, by_node, counts, model.n_jobs
        )
    else:
        ledger.survey(table, None, counts, model.n_jobs)
    answer = getattr(model, method)(X)
    _part_unseen_from_missing(ledger, counts)
    if tally.depths.sum() > 1:
        return answer, None
    return answer, int(ledger.survey(table, None, ledger.blank(), 1)[0])


def answer_row(
    model: Any, method: str, row: Any, ledger: Ledger, counts: Counts
) -> tuple[Any, int]:
    answer = getattr(model, method)(row)
    numbers = model._one_row.ask(row, "ignore", np.copy)
    unseen = ledger.tally(counts).unseen
    for column, categories in ledger.schema.categories.items():
        if not numbers[0, column] < len(categories.values):
            unseen[column] = plain(ledger.schema.arrange_row(row)[column]) is not None
    leaf = int(ledger.survey([numbers], None, counts, 1)[0])
    _part_unseen_from_missing(ledger, counts)
    return answer, leaf


def _part_unseen_from_missing(ledger: Ledger, counts: Counts) -> None:
    """Unless a column is pooled, its new levels have been counted as missing too."""
    tally = ledger.tally(counts)
    for column in np.flatnonzero(tally.unseen).tolist():
        if not ledger.schema.categories[column].is_pooled:
            tally.missing[column] -= tally.unseen[column]


def span_attributes(ledger: Ledger, counts: Counts, leaf: int | None) -> dict[str, Any]:
    tally = ledger.tally(counts)
    n_rows, depths = int(tally.depths.sum()), np.flatnonzero(tally.depths)
    summary: dict[str, Any] = {
        "tree.rows": n_rows,
        "tree.missing_values": int(tally.missing.sum()),
        "tree.unseen_categories": int(tally.unseen.sum()),
    }
    if leaf is not None:
        return summary | {"tree.leaf_id": leaf, "tree.path_depth": int(depths[0])}
    mean = float(depths @ tally.depths[depths] / n_rows)
    return summary | {"tree.mean_path_depth": mean, "tree.max_path_depth": int(depths[-1])}
