import numpy as np
from numpy.typing import NDArray

def removal_alphas(right: NDArray[np.int32], gain: NDArray[np.float64]) -> NDArray[np.float64]: ...
