"""NumPy's table of C functions, whose numbers are those of its `numpy_api.py`."""

import ctypes
from typing import Any

import numpy as np

_numpy: Any = np
_get_pointer = ctypes.PYFUNCTYPE(
    ctypes.POINTER(ctypes.c_uint64), ctypes.py_object, ctypes.c_char_p
)(("PyCapsule_GetPointer", ctypes.pythonapi))
NUMPY_API = _get_pointer(_numpy._core.multiarray._ARRAY_API, None)
