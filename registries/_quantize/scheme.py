"""The types that values are quantized to, and a range's scale and zero point in each."""

import dataclasses
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from .._kvsort import flag
from .levels import Levels

_INTEGERS = ("int4", "uint4", "int8", "uint8", "int16", "uint16")
_FLOATS = ("float8_e4m3fn", "float8_e5m2")
_DTYPES = tuple(np.dtype(getattr(ml_dtypes, name, name)) for name in (*_INTEGERS, *_FLOATS))
_TORCH_ALIASES = {"qint8": "int8", "quint8": "uint8", "quint4x2": "uint4"}
# Toolchains store scales as float32, where a smaller one loses its precision or becomes 0.
LEAST_SCALE = float(np.finfo(np.float32).smallest_normal)


class Quantization(NamedTuple):
    """A scale and a zero point: `value ~ scale * (quantized - zero_point)`.

    Parameters
    ----------
    scale : float, or an array of float64 with one for each channel or group
    zero_point : int, or an array of the quantized dtype, shaped like `scale`

    Examples
    --------
    >>> scale, zero_point = quantization_of([-1.0, 254.0], "uint8")
    >>> scale * (255 - zero_point)
    254.0
    """

    scale: float | np.ndarray
    zero_point: int | np.ndarray


@dataclasses.dataclass(frozen=True)
class Scheme:
    """How a range maps onto the levels from `qmin` to `qmax`: integers, or a float8's values."""

    qmin: int
    qmax: int
    symmetric: bool
    dtype: np.dtype

    @staticmethod
    def of_bits(bits: int, symmetric: bool) -> "Scheme":
        qmax = 2 ** (bits - 1) - 1
        return Scheme(-qmax - 1, qmax, symmetric, np.dtype(np.int64))

    @staticmethod
    def of_dtype(dtype: Any, symmetric: bool) -> "Scheme":
        """Check a caller's arguments. `dtype` is a name, or NumPy's, ml_dtypes' or torch's."""
        target, symmetric = _quantized_dtype(dtype), flag(symmetric, "symmetric")
        if target.name in _FLOATS:
            largest = int(ml_dtypes.finfo(target).max)
            return Scheme(-largest, largest, True, target)
        limits = ml_dtypes.iinfo(target)
        return Scheme(int(limits.min), int(limits.max), symmetric, target)

    @property
    def is_float(self) -> bool:
        return self.dtype in _DTYPES[-len(_FLOATS) :]

    @property
    def steps(self) -> int:
        """A range's width divided by its scale. A symmetric range leaves out the least integer."""
        return 2 * self.qmax if self.symmetric and self.qmin < 0 else self.qmax - self.qmin

    @property
    def middle(self) -> int:
        """The zero point of every symmetric range."""
        return 0 if self.qmin < 0 else (self.qmax + 1) // 2

    @property
    def lowest_level(self) -> int:
        """The least level that a range is sure to have: some kernels keep -128 out of int8."""
        return self.qmax - self.steps

    def levels(self) -> np.ndarray:
        """Return the levels from `lowest_level` up, as float64."""
        if not self.is_float:
            return np.arange(self.lowest_level, self.qmax + 1.0)
        largest = int(np.array(self.qmax, self.dtype).view(np.uint8))
        magnitudes = np.arange(largest + 1, dtype=np.uint8).view(self.dtype).astype(np.float64)
        return np.r_[-magnitudes[:0:-1], magnitudes]

    def for_kernel(self) -> Levels:
        info = ml_dtypes.finfo(self.dtype) if self.is_float else None
        spacing = (int(info.nmant), int(info.minexp)) if info else (0, 0)
        return Levels(self.qmin, self.qmax, self.steps, int(self.symmetric), self.middle, *spacing)

    def scale_and_zero_point(
        self, low: Any, high: Any, as_float16: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Map finite ranges, element by element, by ONNX Runtime's formulas in float64.

        `as_float16` rounds each scale up to a float16, since one rounded down would clip its range.
        """
        low, high = np.minimum(low, 0.0), np.maximum(high, 0.0)
        with np.errstate(all="ignore"):
            if self.symmetric:
                scale = np.maximum(-low, high) / (self.steps / 2)
            else:
                scale = (high - low) / self.steps
                # The width of a range can overflow float64 where its step does not.
                scale = np.where(np.isinf(scale), high / self.steps - low / self.steps, scale)
            if as_float16:
                nearest = np.asarray(scale).astype(np.float16)
                above = np.nextafter(nearest, np.float16(np.inf))
                scale = np.where(nearest < scale, above, nearest).astype(np.float64)
            zero_point: Any = self.middle
            if not self.symmetric:
                zero_point = np.minimum(np.rint(self.qmin - low / scale), self.qmax)
        usable = scale >= LEAST_SCALE
        return np.where(usable, scale, 1.0), np.where(usable, zero_point, 0.0)

    def quantization(self, low: Any, high: Any, as_float16: bool = False) -> Quantization:
        scale, zero_point = self.scale_and_zero_point(low, high, as_float16)
        if scale.ndim == 0:
            return Quantization(float(scale), int(zero_point))
        return Quantization(scale, zero_point.astype(self.dtype))


def _quantized_dtype(dtype: Any) -> np.dtype:
    problem = f"dtype must be one of {', '.join((*_INTEGERS, *_FLOATS))}, not {dtype!r}"
    if type(dtype).__module__ == "torch" and type(dtype).__name__ == "dtype":
        name = str(dtype).removeprefix("torch.")
        dtype = _TORCH_ALIASES.get(name, name)
    try:
        target = np.dtype(dtype)
    except TypeError:
        raise (ValueError if isinstance(dtype, str) else TypeError)(problem) from None
    if target not in _DTYPES:
        raise ValueError(problem)
    return target
