"""NumPy's scalars, and subclasses of its array."""

import sys
from typing import Any

import numpy as np


def read(value: Any, name: str) -> np.ndarray:
    if isinstance(value, getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())):
        raise TypeError(f"{name} is a masked array: use .filled() or .compressed() first")
    return np.asarray(value)
