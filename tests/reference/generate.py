"""Write rpart.json and j48.json, by running rpart and Weka's J48 on the synthetic tables.

On Debian, with pandas installed:

    apt-get install --no-install-recommends r-cran-rpart weka
    PYTHONPATH=tests/helpers python tests/reference/generate.py

The results have the same fields as those for the real tables, so the same tests read both.
"""

import io
import json
import re
import subprocess
import tempfile
from pathlib import Path

import pandas as pd
from synthetic_tables import CATEGORICAL, RECIPES, checksum, rows_of, synthetic_table

WEKA = ["java", "-Duser.language=en", "-cp", "/usr/share/java/weka.jar"]
J48_OPTIONS = {"default": "-C 0.25 -M 2", "unpruned": "-U -M 2"}

# A negative cp turns pruning off, so "depth4" is the plain greedy tree.
RPART_CONTROLS = {
    "default": {"minsplit": 20, "minbucket": 7, "maxdepth": 30, "cp": 0.01},
    "fine": {"minsplit": 20, "minbucket": 7, "maxdepth": 30, "cp": 0.001},
    "depth4": {"minsplit": 20, "minbucket": 7, "maxdepth": 4, "cp": -1},
}

# Fits table.csv, and prints parts of the result as CSV, each followed by an empty line.
# By default, rpart keeps five surrogates, and sends a row that lacks them all with the majority.
RPART = """
data <- read.csv("table.csv", na.strings = "", stringsAsFactors = TRUE)
fit <- rpart::rpart(target ~ ., data, na.action = na.pass, xval = 0, maxcompete = 0, %s)
show <- function(part) { write.csv(part, row.names = FALSE); cat("\\n") }
show(cbind(node = rownames(fit$frame), fit$frame[c("var", "n", "dev", "nsurrogate")]))
show(data.frame(variable = rownames(fit$splits), fit$splits, row.names = NULL))
show(if (is.null(fit$csplit)) 0 else fit$csplit)
show(fit$cptable)
show(predict(fit, data, type = if (fit$method == "class") "class" else "vector"))
"""


def run(*command, folder=None):
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def rpart_split(split, directions, table):
    """Describe a row of rpart's `splits`, as ?rpart.object explains it."""
    found = {"variable": split.variable}
    if abs(split.ncat) == 1:
        return found | {"threshold": split.index, "left_is": "<" if split.ncat < 0 else ">="}
    # `csplit` has 1 for a category that goes left, and 3 for one that goes right.
    categories = sorted(table[split.variable].dropna().unique())
    sides = dict(zip(categories, directions.iloc[int(split.index) - 1], strict=False))
    return found | {
        "left_levels": [category for category in categories if sides[category] == 1],
        "right_levels": [category for category in categories if sides[category] == 3],
    }


def rpart_fit(table, is_regression, control, folder):
    arguments = ", ".join(f"{name} = {value}" for name, value in control.items())
    (folder / "fit.R").write_text(RPART % arguments)
    parts = run("Rscript", "--vanilla", "fit.R", folder=folder).strip().split("\n\n")
    nodes, splits, directions, path, predicted = (pd.read_csv(io.StringIO(p)) for p in parts)
    nodes = nodes.set_index("node")  # the children of node n are 2n and 2n + 1
    root, *surrogates = splits[: 1 + nodes["nsurrogate"][1]].itertuples(index=False)
    leaf_sizes = sorted(nodes["n"][nodes["var"] == "<leaf>"])
    sizes = {"n_left": int(nodes["n"][2]), "n_right": int(nodes["n"][3])}
    fit = {"control": control, "root_risk": float(nodes["dev"][1])}
    if control["cp"] < 0:
        fit |= {"leaves": len(leaf_sizes), "leaf_sizes": leaf_sizes}
        fit["root_split"] = rpart_split(root, directions, table) | sizes
        fit["root_surrogates"] = [
            rpart_split(split, directions, table) | {"agreement": split.improve}
            for split in surrogates
        ]
        if is_regression:
            fit["training_mse"] = ((predicted["x"] - table["target"]) ** 2).mean()
        else:
            fit["training_misclassified"] = int((predicted["x"] != table["target"]).sum())
    fit["cptable"] = path.rename(columns={"rel error": "rel_error"}).to_dict("list")
    return fit


def rpart_case(name, folder):
    recipe, table = RECIPES[name], synthetic_table(name)
    table.to_csv(folder / "table.csv", index=False)
    return {
        "checksum": checksum(name),
        "method": "class" if recipe.n_classes else "anova",
        "categorical_columns": [feature for feature in recipe.features if feature in CATEGORICAL],
        "dropped_columns": [],
        "complete_rows_only": False,
        "fits": {
            setting: rpart_fit(table, not recipe.n_classes, control, folder)
            for setting, control in RPART_CONTROLS.items()
        },
    }


def write_arff(path, table, rows):
    """Declare the whole table's categories and classes in sorted order, which can decide ties."""
    lines = ["@relation table"]
    for name, column in table.items():
        categories = ",".join(map(str, sorted(column.dropna().unique())))
        kind = f"{{{categories}}}" if name in (*CATEGORICAL, "target") else "numeric"
        lines.append(f"@attribute {name} {kind}")
    lines += ["@data", *(",".join("?" if x is None else str(x) for x in row) for row in rows)]
    path.write_text("\n".join(lines))


def j48_fit(name, options, folder):
    table, rows = synthetic_table(name), rows_of(name)

    def report(training_rows, test_rows):
        write_arff(folder / "train.arff", table, training_rows)
        write_arff(folder / "test.arff", table, test_rows)
        arguments = f"weka.classifiers.trees.J48 -t train.arff -T test.arff -v {options}"
        return run(*WEKA, *arguments.split(), folder=folder)

    whole = report(rows, rows)
    folds = [
        report([row for i, row in enumerate(rows) if i % 5 != fold], rows[fold::5])
        for fold in range(5)
    ]
    return {
        "options": options,
        "root_attribute": re.search(r"-{5,}\s+(\w+)", whole)[1],
        "leaves": int(re.search(r"Number of Leaves\s*:\s*(\d+)", whole)[1]),
        "empty_leaves": whole.count("(0.0)"),
        "fold_correct": [
            int(re.search(r"Correctly Classified Instances\s+(\d+)", fold)[1]) for fold in folds
        ],
    }


def j48_case(name, folder):
    fits = {setting: j48_fit(name, options, folder) for setting, options in J48_OPTIONS.items()}
    return {"checksum": checksum(name), **fits}


def write(tool, version, cases):
    """Write indented JSON, but with each innermost list on one line, and 12 decimal places."""
    content = json.dumps({"version": version.strip(), "cases": cases})
    text = json.dumps(json.loads(content, parse_float=lambda x: round(float(x), 12)), indent=1)
    text = re.sub(r"\[[^][{}]*\]|\{[^][{}]*\}", lambda m: json.dumps(json.loads(m[0])), text)
    Path(__file__).with_name(f"{tool}.json").write_text(text + "\n")


def main():
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        version = run("Rscript", "-e", 'cat(format(packageVersion("rpart")))')
        write("rpart", version, {name: rpart_case(name, folder) for name in RECIPES})
        version = run(*WEKA, "weka.core.Version").split()[0]
        names = [name for name, recipe in RECIPES.items() if recipe.n_classes]
        write("j48", version, {name: j48_case(name, folder) for name in names})


if __name__ == "__main__":
    main()
