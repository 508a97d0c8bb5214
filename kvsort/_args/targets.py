"""Writing results over the user's arrays: all of them, or none."""

import collections
import itertools
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from kvsort._args.adapters.reading import as_array

# Exact overlap is NP-hard for contrived strides. Slices and columns take a handful of steps.
MAX_OVERLAP_WORK = 1_000_000


def _fields(array: np.ndarray) -> Iterator[np.ndarray]:
    """Views of just the bytes that hold data: a record's padding may be another column's."""
    if array.dtype.names is None:
        yield array
    else:
        for name in array.dtype.names:
            yield from _fields(array[name])


def _may_overlap(first: np.ndarray, second: np.ndarray) -> bool:
    try:
        return np.shares_memory(first, second, MAX_OVERLAP_WORK)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _overlaps_itself(array: np.ndarray) -> bool:
    # Two elements first differ in some axis, and shifting both makes that index 0 in one of them.
    while array.ndim and not (array.flags.c_contiguous or array.flags.f_contiguous):
        if _may_overlap(array[:1], array[1:]):
            return True
        array = array[0, ...]
    return False


def check_targets(targets: dict[str, Any]) -> None:
    """Refuse anything but writable arrays that share no element. The keys are argument names."""
    fields = []
    for name, target in targets.items():
        if not isinstance(target, np.ndarray):
            raise TypeError(f"sorting in place needs {name} to be an ndarray, not {type(target)}")
        if not target.flags.writeable:
            raise ValueError(f"{name} is read-only, so it cannot be sorted in place: pass a copy")
        for field in _fields(as_array(target, name)):
            if _overlaps_itself(field):
                raise ValueError(f"{name} repeats elements in memory: sort a copy of it instead")
            fields.append((name, field))
    for (name, field), (other_name, other) in itertools.combinations(fields, 2):
        if name != other_name and _may_overlap(field, other):
            raise ValueError(
                f"{name} and {other_name} share elements, so they cannot both be sorted in "
                "place: pass a copy of one"
            )


def commit(targets: list[np.ndarray], results: list[np.ndarray]) -> None:
    """Copy finished results into checked targets."""
    destinations: list[Any] = []
    sources: list[np.ndarray] = []
    for target, result in zip(targets, results, strict=True):
        destinations += _fields(np.asarray(target))
        sources += _fields(result.reshape(target.shape))
    # One call that runs no bytecode, so Ctrl-C cannot land between the keys and their values.
    collections.deque(map(operator.setitem, destinations, itertools.repeat(...), sources), 0)
