"""Scale and zero point for a range, by ONNX Runtime's formulas."""

from typing import Any

import numpy as np

_DTYPES = tuple(np.dtype(name) for name in ("int8", "uint8", "int16", "uint16"))


def quantized_dtype(dtype: Any, symmetric: bool) -> np.dtype:
    """Return `dtype` as NumPy's, if values can be quantized to it."""
    problem = f"dtype must be int8, uint8, int16 or uint16, not {dtype!r}"
    try:
        target = np.dtype(dtype)
    except TypeError:
        raise (ValueError if isinstance(dtype, str) else TypeError)(problem) from None
    if target not in _DTYPES:
        raise ValueError(problem)
    if symmetric and target.kind == "u":
        raise ValueError(f"symmetric=True needs a signed dtype, int8 or int16, not {target}")
    return target


def scale_and_zero_point(
    low: Any, high: Any, qmin: int, qmax: int, symmetric: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Map finite ranges, element by element, onto the integers from `qmin` to `qmax`."""
    low, high = np.minimum(low, 0.0), np.maximum(high, 0.0)
    with np.errstate(all="ignore"):
        if symmetric:
            scale = np.maximum(-low, high) / qmax
            zero_point = np.zeros_like(scale)
        else:
            steps = qmax - qmin
            scale = (high - low) / steps
            # The width of a range can overflow float64 where its step does not.
            scale = np.where(np.isinf(scale), high / steps - low / steps, scale)
            zero_point = np.clip(np.rint(qmin - low / scale), qmin, qmax)
    return np.where(scale > 0, scale, 1.0), np.where(scale > 0, zero_point, 0.0)
