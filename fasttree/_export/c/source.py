"""`export_c`."""

import re
from typing import Any

import numpy as np

from fasttree._explain.wrappers import unwrapped
from fasttree._export.c.branches import as_branches, fit_in_branches
from fasttree._export.c.literals import AnswerRows, c_array, c_bytes, c_number, c_string
from fasttree._export.c.tables import as_spreading_tables, as_tables
from fasttree._export.formula import MAX_EXPONENT, ExportError, Formula, to_formula
from fasttree._model.categories import needed_categories
from fasttree._model.decisions import choose_classes
from fasttree._model.tree import Floats

_HEADER = """/* A model exported by fasttree. Do not compile it with -ffast-math, which drops NaN.
 *
 * A row has a double for each of $_columns. NAN is a missing value, a category is its
 * $_code, and a time is in microseconds, from 1970 for dates.
 */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "Missing values need NaN, so compile this file without -ffast-math."
#endif

enum { %s };

/* Returns the value, or the index of the class, of the first output. */
double $_predict(const double *row);
/* Writes the same for each of $_N_OUTPUTS. */
void $_predict_outputs(const double *row, double *outputs);
%s/* Returns the number for a column's level, given in UTF-8. NULL is missing. */
double $_code(int column, const char *level);
"""

_PROBA = """/* Writes $_N_CLASSES probabilities for each output, in the order of $_classes. */
void $_predict_proba(const double *row, double *probabilities);
"""

_CODE = """
double $_code(int column, const char *level) {
    size_t low, high;
    if (!level || column < 0 || column >= $_N_COLUMNS) return NAN;
    low = $_first_levels[column];
    high = $_first_levels[column + 1];
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int order = strcmp(level, $_levels[middle]);
        if (order == 0) return $_level_codes[middle];
        if (order < 0) high = middle;
        else low = middle + 1;
    }
    return $_new_codes[column];
}
"""

_ADD = """
static inline void $_add(size_t label, double *sums) {
    size_t i;
    for (i = 0; i < $_ANSWER_WIDTH; i++) sums[i] += $_answers[label * $_ANSWER_WIDTH + i];
}
"""

_SUM = """
static void $_sum(const double *row, double *sums) {
    size_t i;
    memcpy(sums, $_start, sizeof $_start);
    $_add_trees(row, sums);
    for (i = 0; i < $_N_SUMS; i++) sums[i] /= %s;
}
"""

_OUTPUTS = """
%sstatic void $_outputs(const double *row, double *outputs) {
    double sums[$_N_SUMS];
    size_t output;
    $_sum(row, sums);
    for (output = 0; output < $_N_OUTPUTS; output++) {
        %s
    }
}
"""

_CHOSEN_OUTPUTS = """
%s
static void $_outputs(const double *row, double *outputs) {
    const uint32_t *choices = $_choices + $_tree_0(row) * $_N_OUTPUTS;
    size_t output;
    for (output = 0; output < $_N_OUTPUTS; output++) outputs[output] = choices[output];
}
"""

_PREDICT = """
void $_predict_outputs(const double *row, double *outputs) { $_outputs(row, outputs); }

double $_predict(const double *row) {
    double outputs[$_N_OUTPUTS];
    $_outputs(row, outputs);
    return outputs[0];
}
"""

_EXP = f"""
static double $_exp(double x) {{
    return exp(x < -{MAX_EXPONENT} ? -{MAX_EXPONENT} : x > {MAX_EXPONENT} ? {MAX_EXPONENT} : x);
}}
"""

_SOFTMAX = """
static void $_softmax(double *sums) {
    double top = -HUGE_VAL, total = 0;
    size_t i;
    for (i = 0; i < $_N_CLASSES; i++) top = sums[i] > top ? sums[i] : top;
    for (i = 0; i < $_N_CLASSES; i++) total += sums[i] = exp(sums[i] - top);
    for (i = 0; i < $_N_CLASSES; i++) sums[i] /= total;
}
"""

_ARGMAX = """const double *own = sums + output * $_N_CLASSES;
        double top = own[0];
        size_t best = 0, i;
        for (i = 1; i < $_N_CLASSES; i++) {
            best += (i - best) * (size_t)(own[i] > top); /* a branch would be mispredicted */
            top = own[i] > top ? own[i] : top;
        }
        outputs[output] = (double)best;"""

_LEAST_COST = """double least = HUGE_VAL;
        size_t chosen, i;
        %soutputs[output] = 0;
        for (chosen = 0; chosen < $_N_CLASSES; chosen++) {
            double expected = 0;
            for (i = 0; i < $_N_CLASSES; i++) {
                /* volatile, since a fused multiply-add would break ties differently */
                volatile double term = sums[i] * $_costs[i * $_N_CLASSES + chosen];
                expected += term;
            }
            if (expected < least) {
                least = expected;
                outputs[output] = (double)chosen;
            }
        }"""

_OUTPUT = {
    "identity": "outputs[output] = sums[output];",
    "exp": "outputs[output] = $_exp(sums[output]);",
    "logistic": "outputs[output] = sums[output] > 0;",
}

_PROBABILITIES = {
    "identity": "$_sum(row, probabilities);",
    "logistic": """double odds;
    $_sum(row, &odds);
    odds = $_exp(odds);
    probabilities[0] = 1 / (1 + odds);
    probabilities[1] = 1 / (1 + 1 / odds);""",
    "softmax": "$_sum(row, probabilities);\n    $_softmax(probabilities);",
}


def export_c(model: Any, prefix: str = "fasttree") -> str:
    """Return the source of one C99 file that predicts as the model does.

    The file needs only the standard library, and its first lines describe its functions.
    ``fasttree_predict`` takes an array with a double for each feature, and returns the value or the
    index of the class. ``fasttree_predict_proba`` writes a classifier's probabilities, and
    ``fasttree_code`` turns a category into its number.

    Parameters
    ----------
    model : estimator
        A fitted tree, forest or boosted model of fasttree.
    prefix : str, default="fasttree"
        The start of every name in the file. It must be a C identifier that starts with a letter.

    Returns
    -------
    source : str
        The C source. Link it with ``-lm``, and compile it without ``-ffast-math``.

    Raises
    ------
    ExportError
        If two categories of a feature have the same spelling, as 3 and "3" do.

    Examples
    --------
    >>> import fasttree
    >>> tree = fasttree.DecisionTreeClassifier().fit([[1], [2], [8]], ["small", "small", "large"])
    >>> "double size_predict(const double *row);" in fasttree.export_c(tree, prefix="size")
    True
    """
    if not isinstance(prefix, str) or not re.fullmatch(r"[A-Za-z]\w*", prefix, re.ASCII):
        raise ValueError(
            f"prefix must be a C identifier that starts with a letter. Got {prefix!r} instead."
        )
    model = unwrapped(model)
    formula = to_formula(model)
    sizes = {
        "N_COLUMNS": formula.schema.n_columns,
        "N_OUTPUTS": formula.n_outputs,
        "N_CLASSES": max(map(len, formula.classes), default=0),
        "N_TREES": len(formula.trees),
        "N_SUMS": len(formula.start),
        "ANSWER_WIDTH": formula.leaf_values[0].shape[1],
    }
    constants = ",\n       ".join(f"$_{name} = {size}" for name, size in sizes.items())
    header = _HEADER % (constants, _PROBA * bool(formula.classes))
    answers, answer_rows = _distinct_answers(formula)
    logic = _CODE + _trees(formula, answers, answer_rows) + _predictions(formula, answers)
    # The name tables are written apart, because a user's name may contain "$".
    return header.replace("$", prefix) + _name_tables(formula, prefix) + logic.replace("$", prefix)


def _name_tables(formula: Formula, prefix: str) -> str:
    """Write the arrays with the names of the columns, the classes and the categories."""
    schema = formula.schema
    names = (str(schema.name(column)) for column in range(schema.n_columns))
    tables = [c_array(f"const char *const {prefix}_columns", map(c_string, names), 1)]
    if formula.classes:
        width = max(map(len, formula.classes))
        labels = [
            c_string(str(classes[index])) if index < len(classes) else "NULL"
            for classes in formula.classes
            for index in range(width)
        ]
        tables.append(c_array(f"const char *const {prefix}_classes", labels, 1))
    return "\n" + "".join(tables) + _category_tables(formula, prefix)


def _spellings(name: Any, categories: list[Any], needed: list[int]) -> list[tuple[str, int]]:
    """Return the text for each needed category, and its code, in the order of `strcmp`."""
    is_needed, codes = set(needed), dict[str, int]()
    for code, category in enumerate(categories):
        for text in [str(category), *[f"{category}.0"] * (type(category) is int)]:
            if (other := codes.setdefault(text, code)) != code and is_needed & {code, other}:
                raise ExportError(
                    f"The C code takes categories as text, so it cannot tell {category!r} from "
                    f"{categories[other]!r} in feature {name!r}. Convert the feature's values to "
                    "one type, and fit again."
                )
    # C has no way to pass text with a NUL in it.
    pairs = [(text, code) for text, code in codes.items() if code in is_needed and "\0" not in text]
    return sorted(pairs, key=lambda pair: c_bytes(pair[0]))


def _category_tables(formula: Formula, prefix: str) -> str:
    schema = formula.schema
    needed = needed_categories(formula.trees, schema)
    by_column: list[list[tuple[str, int]]] = [[] for _ in range(schema.n_columns)]
    new_codes = [np.nan] * schema.n_columns
    for column, categories in schema.categories.items():
        by_column[column] = _spellings(schema.name(column), categories.values, needed[column])
        new_codes[column] = categories.new_code
    spellings = [pair for pairs in by_column for pair in pairs]
    firsts = np.cumsum([0, *map(len, by_column)]).tolist()
    return (
        "\n/* The levels that affect an answer and their codes, and the code of any other. */\n"
        + c_array(f"const size_t {prefix}_first_levels", firsts, 20)
        + c_array(
            f"const char *const {prefix}_levels", [c_string(t) for t, _ in spellings] or ['""'], 1
        )
        + c_array(f"const double {prefix}_level_codes", (code for _, code in spellings), 20)
        + c_array(f"const double {prefix}_new_codes", map(c_number, new_codes), 20)
    )


def _distinct_answers(formula: Formula) -> tuple[Floats, list[AnswerRows]]:
    """Return the rows of `$_answers`, which leaves with equal values share, and each leaf's row.

    For C4.5 and ID3, the list ends with the row of each split.
    """
    first = formula.trees[0]
    parts = formula.leaf_values + ([first.shares[first.splits]] if formula.spreads_missing else [])
    stacked = np.concatenate(parts)
    as_bytes = stacked.view(f"V{stacked.shape[1] * 8}").ravel()
    _, first_indices, inverse = np.unique(as_bytes, return_index=True, return_inverse=True)
    return stacked[first_indices], np.split(inverse, np.cumsum(list(map(len, parts)))[:-1])


def _trees(formula: Formula, answers: Floats, answer_rows: list[AnswerRows]) -> str:
    """Write the trees, and the function `$_add_trees`."""
    trees = formula.trees
    source = "\n" + c_array("static const double $_start", map(c_number, formula.start))
    source += c_array("static const double $_answers", map(c_number, answers.ravel().tolist()))
    if formula.spreads_missing:
        return source + as_spreading_tables(trees[0], *answer_rows)
    if len(trees) == 1 or fit_in_branches(trees):
        return source + _ADD + as_branches(trees, answer_rows, formula.n_trees_per_round)
    return source + _ADD + as_tables(trees, answer_rows)


def _output(formula: Formula) -> str:
    """Write the statements that turn the sums into an output's value, or the index of its class."""
    link, decision = formula.link, formula.decision
    if decision is None:
        return _ARGMAX if formula.classes and link != "logistic" else _OUTPUT[link]
    if formula.cutoff is not None:
        index, (threshold, upper_class) = 0, formula.cutoff
    elif decision.threshold is not None:
        index, threshold, upper_class = decision.positive, decision.threshold, decision.positive
    else:
        return _LEAST_COST % ("$_softmax(sums);\n        " * (link == "softmax"))
    condition = f"sums[{index}] >= {c_number(threshold)}"
    return f"outputs[output] = {condition} ? {upper_class} : {1 - upper_class};"


def _outputs(formula: Formula, answers: Floats) -> str:
    """Write the function `$_outputs`. The classes of a single tree's leaves are chosen here."""
    decision = formula.decision
    is_one_tree = len(formula.trees) == 1 and not formula.spreads_missing
    if is_one_tree and formula.classes and formula.link == "identity":
        choices = choose_classes(answers.reshape(len(answers), formula.n_outputs, -1), decision)
        return _CHOSEN_OUTPUTS % c_array("static const uint32_t $_choices", choices.ravel(), 20)
    costs = ""
    if decision and decision.threshold is None and formula.cutoff is None:
        costs = c_array("static const double $_costs", map(c_number, np.ravel(decision.costs)))
    return _OUTPUTS % (costs, _output(formula))


def _predictions(formula: Formula, answers: Floats) -> str:
    link = formula.link
    source = _EXP * (link in ("exp", "logistic")) + _SOFTMAX * (link == "softmax")
    source += _SUM % c_number(formula.divisor) + _outputs(formula, answers) + _PREDICT
    if formula.classes:
        source += "\nvoid $_predict_proba(const double *row, double *probabilities) {\n"
        source += f"    {_PROBABILITIES[link]}\n}}\n"
    return source
