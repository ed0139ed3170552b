from typing import Any

import numpy as np
from numpy.typing import NDArray

def encode_few(
    offsets: NDArray[np.signedinteger[Any]], text: object
) -> tuple[list[str], NDArray[np.int32]] | None: ...
