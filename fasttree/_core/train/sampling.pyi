from typing import Any

import numpy as np
from numpy.typing import NDArray

def draw_uniformly(seed: int, n_draws: int, n_rows: int) -> NDArray[np.float64]: ...

class WeightedSampler:
    def __init__(self, weights: NDArray[Any]) -> None: ...
    def draw(self, seed: int, n_draws: int) -> NDArray[np.float64]: ...
