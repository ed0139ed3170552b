import numpy as np
from numpy.typing import NDArray

def pool_quantiles(
    leaves: NDArray[np.int64],
    starts: NDArray[np.int64],
    ranks: NDArray[np.int32],
    shares: NDArray[np.float64],
    n_ranks: int,
    needed: NDArray[np.float64],
) -> NDArray[np.intp]: ...
def merge_ties(
    starts: NDArray[np.int64], ranks: NDArray[np.int32], shares: NDArray[np.float64], n_ranks: int
) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]]: ...
