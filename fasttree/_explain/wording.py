"""Tests and numbers in words, for every way of showing a tree."""

import math
from collections.abc import Sequence

from fasttree._inputs.categories import Categories
from fasttree._inputs.inference import Encoding
from fasttree._inputs.scales import NUMBERS
from fasttree._inputs.schema import Schema
from fasttree._inputs.times import DAY, SECOND
from fasttree._inputs.values import TIME_KINDS, Kind, Time, parse_number
from fasttree._model.questions import Term, Test
from fasttree._model.tree import Tree

_CLEARANCE = 0.99  # the error of a printed number must be clearly, not just barely, tolerable

_ROUND_TIMES = (DAY, 3600 * SECOND, 60 * SECOND, *(10**digits for digits in range(9, -1, -1)))


def word_split(
    tree: Tree, node: int, schema: Schema, names: Sequence[str], decimals: int
) -> tuple[str, ...]:
    """Return the condition of each branch, and say which takes missing values, if one does.

    They are mentioned if the node has surrogates, or had missing values in training.
    """
    split, *surrogates = tree.tests_at(node)
    encoding, name = schema.encoding(split.feature), names[split.feature]
    if tree.spreads_missing:
        return _word_branches(split, name, encoding, decimals)
    if split.terms:
        encoding, name = NUMBERS, word_sum(split.terms, names)
    left, right = word_test(split, name, encoding, decimals)
    missing_left = tree.missing_go_to_left[node]
    if surrogates:
        steps = [
            _word_surrogate(test, names[test.feature], schema.encoding(test.feature), decimals)
            for test in surrogates
        ]
        fallback = "yes" if missing_left else "no"
        return f"{left} [if missing: {', else '.join([*steps, fallback])}]", right
    if not tree.saw_missing[node] or _asks_if_missing(_simplified(split, encoding)):
        return left, right
    return (f"{left} or missing", right) if missing_left else (left, f"{right} or missing")


def _word_branches(test: Test, name: str, encoding: Encoding, decimals: int) -> tuple[str, ...]:
    """The threshold of such a node may be a training value, and so is only ever rounded up."""
    if isinstance(encoding, Categories) and not encoding.is_ordered:
        codes = test.left_levels + test.right_levels
        return tuple(f"{name} = {word_level(encoding.levels[code])}" for code in codes)
    threshold = test.threshold
    if encoding == NUMBERS:
        threshold = float(word_number(threshold, decimals, test.margin, least=threshold))
    sides = _word_cut(test._replace(threshold=threshold, margin=0), encoding, decimals)
    return tuple(f"{name} {side}" for side in sides)


def word_sum(terms: Sequence[Term], names: Sequence[str]) -> str:
    """The weights are short decimals, and are written in full."""
    signed = (
        f"{'-' if weight < 0 else '+'} {word_number(abs(weight), 2, 0)}*{names[feature]}"
        for feature, weight in terms
    )
    return " ".join(signed).removeprefix("+ ")


def word_test(test: Test, name: str, encoding: Encoding, decimals: int) -> tuple[str, str]:
    """Return the conditions under which a split or a surrogate sends a row left, and right."""
    test = _simplified(test, encoding)
    if _asks_if_missing(test):
        sides = "is not missing", "is missing"
        in_order = test.low_left if test.threshold == math.inf else _takes_levels(test, left=True)
    elif isinstance(encoding, Categories) and not encoding.is_ordered:
        sides, in_order = _word_subsets(test, encoding), True
    else:
        sides, in_order = _word_cut(test, encoding, decimals), test.low_left
    first, second = (f"{name} {side}" for side in sides)
    return (first, second) if in_order else (second, first)


def _word_surrogate(test: Test, name: str, encoding: Encoding, decimals: int) -> str:
    """Word the left side; and the right too, if some levels are on neither and so pass on."""
    left, right = word_test(test, name, encoding, decimals)
    if test.right_levels and test.others_left is None and not _lists_all(test, encoding):
        left += f" rather than {right.removeprefix(f'{name} in ')}"
    return f"{left} ({word_share(test.agreement)})"


def _simplified(test: Test, encoding: Encoding) -> Test:
    """Drop the side for other levels if there are none."""
    return test._replace(others_left=None) if _lists_all(test, encoding) else test


def _lists_all(test: Test, encoding: Encoding) -> bool:
    n_listed = len(test.left_levels) + len(test.right_levels)
    return isinstance(encoding, Categories) and n_listed == len(encoding.levels)


def _asks_if_missing(test: Test) -> bool:
    if math.isnan(test.threshold):
        return not (_takes_levels(test, left=True) and _takes_levels(test, left=False))
    return test.threshold == math.inf


def _takes_levels(test: Test, left: bool) -> bool:
    return bool(test.left_levels if left else test.right_levels) or test.others_left == left


def _word_subsets(test: Test, categories: Categories) -> tuple[str, str]:
    """The side that takes any unlisted levels is worded by what it does not take."""
    left, right = (
        f"in {{{', '.join(word_level(categories.levels[code]) for code in codes)}}}"
        for codes in (test.left_levels, test.right_levels)
    )
    if test.others_left is None:
        return left, right
    return (f"not {right}", right) if test.others_left else (left, f"not {left}")


def _word_cut(test: Test, encoding: Encoding, decimals: int) -> tuple[str, str]:
    if isinstance(encoding, Categories):
        bound = word_level(encoding.levels[math.floor(test.threshold)])
    elif encoding.kind is Kind.BOOLEAN:
        return "is False", "is True"
    elif encoding.kind in TIME_KINDS:
        bound = repr(_round_time(encoding.kind, test.threshold, test.margin))
    else:
        bound = word_number(test.threshold, decimals, test.margin)
    return f"<= {bound}", f">  {bound}"


def _round_time(kind: Kind, threshold: float, margin: float) -> Time:
    """Round down to the coarsest unit that keeps every training row on its side."""
    from fractions import Fraction  # slow to import

    exact, slack = Fraction(threshold) * 1000, Fraction(margin) * 1000
    fine_enough = (unit for unit in _ROUND_TIMES if exact % unit <= slack)
    unit = next(fine_enough, 1)
    microseconds, nanoseconds = divmod(exact // unit * unit, 1000)
    has_fraction = nanoseconds and kind is Kind.DURATION  # other times are whole microseconds
    return Time(kind, microseconds + nanoseconds / 1000 if has_fraction else microseconds)


def word_level(level: object) -> str:
    """Quote text that could be taken for a number, for several levels or for none."""
    if not isinstance(level, str):
        return word_name(level)
    is_clear = (
        level not in ("", "missing") and level == level.strip() and not set(level) & set(",{}")
    )
    return word_name(level) if is_clear and parse_number(level) is None else repr(level)


def word_share(share: float) -> str:
    """Write a percentage, which is 100 only for the whole."""
    return f"{100 if share == 1 else min(round(100 * share), 99)}%"


def word_number(value: float, decimals: int, tolerance: float, least: float = -math.inf) -> str:
    """Write a number with `decimals`, or with as many more as bring it within the tolerance.

    Sizes that would need a long run of zeros get an exponent.
    """
    if not math.isfinite(value):
        return str(value)
    style = "f" if value == 0 or 1e-6 <= abs(value) < 1e16 else "e"
    while True:
        text = f"{value:z.{decimals}{style}}"
        is_near = abs(float(text) - value) < tolerance * _CLEARANCE
        if float(text) == value or (is_near and float(text) >= least):
            return text
        decimals += 1


def word_name(name: object) -> str:
    """Keep a name on one line, with any control characters spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))
