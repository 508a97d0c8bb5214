"""Argument checks that the registries share."""

import math
import os
import reprlib
from pathlib import Path
from typing import Any

import numpy as np

from ._kvsort import as_array, integer


def integer_between(value: object, name: str, lowest: int, highest: int) -> int:
    """Return `value` as a plain int, if it is a Python or NumPy integer within the bounds."""
    number = integer(value, name)
    if not lowest <= number <= highest:
        raise ValueError(f"{name} must be from {lowest} to {highest}, not {number}")
    return number


def real(value: Any, name: str) -> float:
    """Return a Python, NumPy or torch scalar as a float that is neither NaN nor -0.0."""
    if not isinstance(value, int | float):
        array = as_array(value, name)
        if array.ndim or not np.can_cast(array.dtype, np.float64, "same_kind"):
            raise TypeError(f"{name} must be one real number, not {reprlib.repr(value)}")
        value = array.astype(np.float64)
    try:
        number = float(value)
    except OverflowError:
        raise ValueError(f"{name} must fit float64, not {value.bit_length()} bits") from None
    if math.isnan(number):
        raise ValueError(f"{name} must be a number, not NaN")
    return number + 0.0


def checked_percentile(value: Any) -> float:
    percentile = real(value, "percentile")
    if not 50 <= percentile <= 100:
        raise ValueError(f"percentile must be from 50 to 100, such as 99.99, not {percentile}")
    return percentile


def checked_path(path: Any, name: str) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{name} must be a str or a path object, not {type(path).__name__}")
    return Path(path)


def mask_for(array: np.ndarray, where: Any) -> np.ndarray:
    """Return `where` as bools shaped like `array`. Tokenizers' masks are integers, 0 or 1."""
    mask = as_array(where, "where")
    if mask.size and (mask.dtype.kind not in "biu" or mask.min() < 0 or mask.max() > 1):
        raise TypeError(f"where must hold bools, or integers that are 0 or 1, not {mask.dtype}")
    try:
        # A copy: NumPy counts a mask, allocates for that many values, and then reads it again.
        return np.broadcast_to(mask.astype(bool), array.shape)
    except ValueError:
        raise ValueError(
            f"where must broadcast to the array's shape {array.shape}, but has shape {mask.shape}"
        ) from None


def check_version(found: object, newest: int, subject: str) -> None:
    """Refuse stored data unless its format version is one that this release reads."""
    if type(found) is not int or found < 1:
        raise ValueError(f"{subject} is damaged: its format version is {found!r}")
    if found > newest:
        raise ValueError(
            f"{subject} has format version {found}, newer than version {newest}, "
            "which this release reads; upgrade kvsort"
        )
