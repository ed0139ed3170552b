"""A tree that is too large for a page, with its training rows and others."""

import numpy as np
import pandas as pd

import fasttree as ft


def noisy_table(n_rows, seed=0):
    """The full tree is deep and overfits. The names are too long for a narrow line."""
    rng = np.random.default_rng(seed)
    names = [f"median_income_of_the_households_in_block_{letter}" for letter in "abc"]
    rows = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=names)
    return rows, np.where(rows.sum(axis=1) + rng.normal(size=n_rows) > 2, "defaults", "pays")


NOISY, HELD_OUT = noisy_table(8000), noisy_table(2000, seed=1)
DEEP = ft.DecisionTreeClassifier().fit(*NOISY)
