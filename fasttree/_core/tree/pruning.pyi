import numpy as np
from numpy.typing import NDArray

def removal_alphas(
    right: NDArray[np.int32], gain: NDArray[np.float64], joined: NDArray[np.uint8]
) -> NDArray[np.float64]: ...
