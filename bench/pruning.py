"""Cross-validated pruning, and saved models."""

import io
import pickle
from functools import partial

import numpy as np

import fasttree
from bench.libraries import FASTTREE, Library
from bench.measure import interleaved
from bench.report import Report, duration, print_means
from bench.tables import Table, Tables

GRID_ALPHAS = 20


def cross_validation(tables: Tables) -> None:
    headings = ["Table", "Plain fit", "Score", "cv", "Score", "Leaves", "Fits", "On 2 threads"]
    report = Report('ccp_alpha="cv", in plain fits', headings)
    for name, load in tables.items():
        table = load()
        plain, validated, plain_two, validated_two = interleaved(
            [
                FASTTREE.fitter(table, None, ccp_alpha=alpha, n_jobs=n_jobs)
                for n_jobs in (1, 2)
                for alpha in (0.0, "cv")
            ]
        )
        cells = [name]
        for run in (plain, validated):
            cells += [duration(run.seconds), f"{FASTTREE.score(run.result, table):.3f}"]
        report.row(
            [
                *cells,
                str(validated.result.get_n_leaves()),
                report.ratio("One thread", validated.seconds / plain.seconds),
                report.ratio("Two threads", validated_two.seconds / plain_two.seconds),
            ]
        )
    print_means(report.ratios)


def grid_search(name: str, table: Table, peer: Library) -> None:
    """The peer is handed its alphas, spread evenly in ratio over its own path."""
    from sklearn.model_selection import GridSearchCV

    tree = peer.fitter(table, None)()
    alphas = tree.cost_complexity_pruning_path(table.X, table.y).ccp_alphas
    grid = np.geomspace(alphas[alphas > 1e-12].min(), alphas.max(), GRID_ALPHAS)
    search = partial(GridSearchCV(tree, {"ccp_alpha": grid}).fit, table.X, table.y)
    ours, theirs = interleaved([FASTTREE.fitter(table, None, ccp_alpha="cv"), search])
    headings = ["Table", "fasttree", "Score", "GridSearchCV", "Score", "Ratio"]
    report = Report(f'ccp_alpha="cv", against a search of {GRID_ALPHAS} alphas', headings)
    cells = [name]
    for run in (ours, theirs):
        cells += [duration(run.seconds), f"{peer.score(run.result, table):.3f}"]
    report.row([*cells, report.ratio(peer.name, theirs.seconds / ours.seconds)])


def saved(model: object) -> bytes:
    file = io.BytesIO()
    fasttree.save(model, file)
    return file.getvalue()


def saving(tables: Tables, peer: Library) -> None:
    headings = ["Table", "Nodes", "Save", "Load", "Bytes a node", peer.name, "Ratio"]
    report = Report("A full tree's file, against a pickle", headings)
    for name, load in tables.items():
        table = load()
        ours, theirs = (library.fitter(table, None)() for library in (FASTTREE, peer))
        if (n_nodes := ours.tree_.node_count) < 1000:
            continue
        content = saved(ours)
        runs = interleaved([partial(saved, ours), lambda c=content: fasttree.load(io.BytesIO(c))])
        sizes = len(content) / n_nodes, len(pickle.dumps(theirs)) / theirs.tree_.node_count
        report.row(
            [
                name,
                str(n_nodes),
                *(duration(run.seconds) for run in runs),
                *(f"{size:.1f}" for size in sizes),
                report.ratio("Size", sizes[1] / sizes[0]),
            ]
        )
    print_means(report.ratios)
