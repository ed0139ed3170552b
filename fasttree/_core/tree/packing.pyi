from typing import Any

import numpy as np
from numpy.typing import NDArray

def narrowed(array: NDArray[Any]) -> NDArray[Any]: ...
def drop_zeros(values: NDArray[np.float64]) -> tuple[NDArray[np.uint8], NDArray[np.float64]]: ...
def restore_zeros(
    marks: NDArray[np.uint8], nonzeros: NDArray[np.float64], size: int
) -> NDArray[np.float64]: ...
