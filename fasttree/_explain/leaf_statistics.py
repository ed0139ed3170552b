"""The rate of a class, or the mean target, among the rows in each leaf, with 95% intervals."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._model.tree import Floats

_Z = 1.959963984540054  # the normal quantile of a 95% interval


def observed_rates(
    leaves: NDArray[np.intp],
    counts: NDArray[Any],
    labels: NDArray[Any],
    target_classes: NDArray[np.intp],
) -> dict[str, Floats]:
    """Return the rate of each leaf's target class, with its interval, lift and recall.

    The interval is Wilson's, which is reliable for small leaves and for rates near 0 or 1.
    """
    target_classes = np.append(target_classes, 0)
    hits = np.bincount(leaves, labels == target_classes[leaves], len(counts))
    totals = np.bincount(labels + 1, minlength=target_classes.max() + 2)[target_classes + 1]
    with np.errstate(all="ignore"):
        rate = hits / counts
        half_width = _Z * np.sqrt(hits * (1 - rate) + _Z**2 / 4)
        low, high = (
            (hits + _Z**2 / 2 + each) / (counts + _Z**2) for each in (-half_width, half_width)
        )
        return {
            "rate": rate,
            "rate_low": np.clip(low, 0, rate),
            "rate_high": np.clip(high, rate, 1),
            "lift": rate / (totals / len(labels)),
            "recall": hits / totals,
        }


def observed_means(
    leaves: NDArray[np.intp], counts: NDArray[Any], values: Floats
) -> dict[str, Floats]:
    """Return the mean target of each leaf, with its interval and lift."""
    with np.errstate(all="ignore"):
        mean = np.bincount(leaves, values / counts[leaves], len(counts))
        mean[counts == 0] = np.nan
        squares = np.bincount(leaves, (values - mean[leaves]) ** 2, len(counts))
        half_width = _student_quantile(counts - 1.0) * np.sqrt(squares / (counts - 1) / counts)
        lift = mean / (values.mean() if values.min() >= 0 else np.nan)
    return {
        "mean": mean,
        "mean_low": mean - half_width,
        "mean_high": mean + half_width,
        "lift": lift,
    }


def _student_quantile(freedom: Floats) -> Floats:
    """Return Student's t for a 95% interval. Fisher's series gives it to within 1%."""
    terms = [_Z, (_Z**3 + _Z) / 4, (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96]
    terms.append((3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384)
    series = sum(term / freedom**power for power, term in enumerate(terms))
    return np.select([freedom == 1, freedom == 2], [12.706, 4.303], series)
