"""The command line."""

import argparse
from pathlib import Path

from bench import (
    boosting,
    clusters,
    corners,
    explaining,
    exports,
    forests,
    interfaces,
    learners,
    lookahead,
    progress,
    pruning,
    serving,
    suites,
)
from bench.commits import import_commit
from bench.libraries import FASTTREE, SCIKIT_LEARN, YDF, Library, installed
from bench.report import print_means, print_setting
from bench.tables import real_tables, synthetic_tables

SUITES = [
    "progress",
    "continuous",
    "real",
    "frames",
    "options",
    "predict",
    "threads",
    "corners",
    "interfaces",
    "scaling",
    "pruning",
    "lookahead",
    "saving",
    "forests",
    "boosting",
    "sparse",
    "exact",
    "memory",
    "c45",
    "oblique",
    "shap",
    "compiled",
    "monitor",
    "dask",
    "spilling",
    "import",
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description="Time fasttree and peers.")
    parser.add_argument("--data", type=Path, help="a folder of real tables, with an index.json")
    parser.add_argument("--only", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument("--max-rows", type=int, default=10**9, help="leave out larger tables")
    parser.add_argument("--commit", help="an earlier commit, to time as one more peer")
    parser.add_argument("--bonsai-python", help="a Python that has bonsai-gbt, a peer in boosting")
    parser.add_argument("--optimal-python", help="a Python that has the peers of lookahead")
    parser.add_argument("--draw", action="store_true", help="draw the chart of lookahead anew")
    arguments = parser.parse_args()
    if arguments.data and not (arguments.data / "index.json").exists():
        parser.error(f"{arguments.data} has no index.json")

    peers = installed(SCIKIT_LEARN, YDF)
    real = real_tables(arguments.data, arguments.max_rows) if arguments.data else {}
    print_setting(peer.name for peer in peers)
    earlier = import_commit(arguments.commit) if arguments.commit else None
    if earlier:
        peers.append(Library(arguments.commit, earlier, **FASTTREE.parameters))
        if "progress" in arguments.only:
            progress.run(earlier, arguments.data, real, arguments.max_rows)

    groups = []
    if "continuous" in arguments.only:
        groups.append(suites.fit("continuous columns", synthetic_tables(arguments.max_rows), peers))
    if "real" in arguments.only and real:
        groups.append(suites.fit("real tables", real, peers))
    if len(groups) == 2:
        print_means(
            {f"Both groups, {name}": groups[0][name] + groups[1][name] for name in groups[0]}
        )
    if "frames" in arguments.only and SCIKIT_LEARN in peers and real.keys() & suites.FRAMES:
        suites.frames(arguments.data, real, SCIKIT_LEARN)
    if "options" in arguments.only and SCIKIT_LEARN in peers:
        suites.options(SCIKIT_LEARN)
    if "predict" in arguments.only and SCIKIT_LEARN in peers:
        serving.predict(suites.by_task(100_000) | real)
    if "threads" in arguments.only:
        suites.threads()
    if "corners" in arguments.only and SCIKIT_LEARN in peers:
        corners.run(arguments.max_rows)
    if "interfaces" in arguments.only:
        interfaces.run(arguments.max_rows)
    if "scaling" in arguments.only and SCIKIT_LEARN in peers:
        corners.scaling(arguments.max_rows)
    if "pruning" in arguments.only:
        pruning.cross_validation(synthetic_tables(min(arguments.max_rows, 100_000)) | real)
        if SCIKIT_LEARN in peers and "adult" in real:
            pruning.grid_search("adult", real["adult"](), SCIKIT_LEARN)
    if "lookahead" in arguments.only and (small := lookahead.sampled_tables(real)):
        lookahead.against_greedy(small)
        if arguments.optimal_python:
            lookahead.against_peers(small, arguments.optimal_python)
        if arguments.draw:
            lookahead.draw_chart(small)
    if "saving" in arguments.only and SCIKIT_LEARN in peers:
        pruning.saving(synthetic_tables(min(arguments.max_rows, 10_000)) | real, SCIKIT_LEARN)
    if "forests" in arguments.only:
        forests.run(arguments.max_rows, real)
    if "boosting" in arguments.only:
        boosting.run(arguments.data, real, arguments.max_rows, earlier, arguments.bonsai_python)
    if "sparse" in arguments.only and installed(boosting.LIGHTGBM):
        boosting.sparse_table(min(arguments.max_rows, 100_000))
    if "exact" in arguments.only and SCIKIT_LEARN in peers:
        tables = synthetic_tables(min(arguments.max_rows, 100_000)) | real
        boosting.exact({name: load for name, load in tables.items() if name != "covertype"})
    if "memory" in arguments.only:
        boosting.memory(min(arguments.max_rows, 10_000_000))
    if "c45" in arguments.only:
        learners.c45(arguments.data, real, synthetic_tables(min(arguments.max_rows, 100_000)))
    if "oblique" in arguments.only and arguments.data:
        learners.oblique(arguments.data, arguments.max_rows)
    if "oblique" in arguments.only:
        learners.oblique_prediction(suites.by_task(10_000) | real)
    if "shap" in arguments.only:
        explaining.shap_values(synthetic_tables(min(arguments.max_rows, 10_000)) | real)
    if "compiled" in arguments.only:
        exports.compiled(real or synthetic_tables(min(arguments.max_rows, 10_000)))
    if "monitor" in arguments.only:
        exports.monitored(real or synthetic_tables(min(arguments.max_rows, 10_000)))
    if "dask" in arguments.only:
        clusters.speed(min(arguments.max_rows, 10_000_000))
    if "spilling" in arguments.only and arguments.max_rows >= 10**8:
        clusters.beyond_memory()
    if "import" in arguments.only:
        suites.import_time()


if __name__ == "__main__":
    main()
