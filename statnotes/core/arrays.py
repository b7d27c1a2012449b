"""The array type and the machine epsilon."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]

EPS = np.finfo(float).eps
