import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

def regression_losses(
    parents: NDArray[np.intp],
    means: Floats,
    leaves: NDArray[np.intp],
    targets: Floats,
    weights: Floats,
    criterion_name: str,
) -> Floats: ...
def class_losses(shares: Floats, class_weights: Floats, brier: bool) -> Floats: ...
