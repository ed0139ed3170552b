import numpy as np
from numpy.typing import NDArray

def encode_few(column: object) -> tuple[list[str], NDArray[np.int16]] | None: ...
