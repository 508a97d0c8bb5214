"""Keys that are no NumPy array, and are ordered without becoming one."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

if TYPE_CHECKING:  # `registries` reads arrays without importing Numba.
    from kvsort._sort.text.extents import Strings


class Text(NamedTuple):
    strings: "Strings"
    nulls: np.ndarray | None
    is_bytes: bool
    owners: Any  # Whatever keeps the strings' memory.


class Categories(NamedTuple):
    """Indices into some values, and -1 for a null. They are checked to be in range."""

    indices: np.ndarray
    values: "Source"
    declared: np.ndarray | None  # Each value's place in a declared order, and then -1.


class Foreign:
    """Another library's column. It is ordered by `source`, and results are made of `array()`."""

    ndim, dtype = 1, np.dtype(object)

    def __init__(self, source: "Source", size: int, array: Callable[[], np.ndarray]) -> None:
        self.source, self.size, self.shape, self.array = source, size, (size,), array


Source: TypeAlias = np.ndarray | Text | Categories | Foreign


def is_masked(array: Any) -> bool:
    # `np.ma` is imported on first use, which plain arrays should not cause.
    return type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray)


def with_nulls(array: np.ndarray, nulls: np.ndarray | None) -> np.ndarray:
    return array if nulls is None or not nulls.any() else np.ma.array(array, mask=nulls)


def nulls_as_nan(array: np.ndarray) -> np.ndarray:
    """A plain array, if the dtype has a NaN or a NaT for the nulls."""
    if not is_masked(array) or array.dtype.kind not in "fmM":
        return array
    nan = np.array(np.nan if array.dtype.kind == "f" else "NaT", array.dtype)
    return np.where(np.ma.getmaskarray(array), nan, np.ma.getdata(array)).astype(
        array.dtype, copy=False
    )


def joined_nulls(each: Sequence[np.ndarray | None], sizes: Sequence[int]) -> np.ndarray | None:
    if all(nulls is None for nulls in each):
        return None
    pairs = zip(each, sizes, strict=True)
    return np.concatenate([np.zeros(size, bool) if n is None else n for n, size in pairs])


def spelled_out(categories: Categories) -> np.ndarray:
    """Categories of numbers or times, as an array that is masked at the nulls."""
    indices, values = categories.indices, np.asarray(categories.values)
    found = values[indices] if values.size else np.zeros(indices.size, values.dtype)
    return with_nulls(found, indices < 0)


def has_numbers(source: Any) -> bool:
    return isinstance(source, np.ndarray) and source.dtype.kind in "biufcmM"


def as_foreign(source: Any, size: int, objects: Callable[[], np.ndarray]) -> np.ndarray | Foreign:
    """`objects` makes the items of results, unless they are numbers or times."""
    if has_numbers(source):
        return source
    if isinstance(source, Categories) and has_numbers(source.values):
        return Foreign(source, size, lambda: nulls_as_nan(spelled_out(source)))
    return Foreign(source, size, objects)


def materialized(keys: np.ndarray | Foreign) -> np.ndarray:
    return keys.array() if isinstance(keys, Foreign) else keys
