"""Names for array types. Docstrings give the shapes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Matrix = NDArray[np.float64]
Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Index = NDArray[np.int64]
Mask = NDArray[np.bool_]
Array = NDArray[Any]
