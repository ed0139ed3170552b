"""The mark `covering(n)`, for a test whose parameters make too many cases.

The default run gets a few cases in which any n parameters take all their combinations of values.
The other cases are marked `long`.
"""

import itertools
from collections import Counter, defaultdict

import pytest


def mark_further_cases(items):
    by_test = defaultdict(list)
    for item in items:
        if (mark := item.get_closest_marker("covering")) and not item.get_closest_marker("long"):
            by_test[item.function, *mark.args].append(item)
    for (_, strength), cases in by_test.items():
        for case in further_cases({case: case.callspec.params for case in cases}, strength):
            case.add_marker(pytest.mark.long)


def further_cases(parameters_by_case, strength):
    """Choose cases greedily until each combination is covered, and return the others."""
    keys = {case: list(map(_key, values.items())) for case, values in parameters_by_case.items()}
    uses = Counter()

    def count_uses(case, size):
        return sorted(uses[each] for each in itertools.combinations(keys[case], size))

    while keys:
        # Ties go by the larger combinations. Otherwise two parameters could alternate in step.
        best = min(keys, key=lambda case: [count_uses(case, n) for n in (strength, strength + 1)])
        if all(count_uses(best, strength)):
            break
        chosen = keys.pop(best)
        for size in (strength, strength + 1):
            uses.update(itertools.combinations(chosen, size))
    return list(keys)


def _key(parameter):
    name, value = parameter
    return name, repr(value) if isinstance(value, str | int | float) else id(value)
