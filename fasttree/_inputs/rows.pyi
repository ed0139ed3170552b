from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

class RowEncoder:
    def __init__(
        self,
        names: tuple[Hashable, ...],
        shortcuts: tuple[dict[Any, float] | None, ...],
        arrange: Callable[[Any], Sequence[Any]],
        encode_value: Callable[[int, Any, str], float],
    ) -> None: ...
    def encode(self, row: Any, on_unseen: str) -> NDArray[np.float64]: ...
