"""The memory that a stored result holds: how much, and whether its caller can still write to it."""

import collections
import copy
import dataclasses
import sys
from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from .._kvsort import as_array
from .call_keys import is_array

_CONTAINERS = (list, tuple, set, frozenset, collections.deque)


def bytes_in(result: Any) -> int:
    """Return the size of `result` and of all that it contains."""
    return sum(map(_size, _contents(result)))


def detached(result: Any, arguments: Any) -> Any:
    """Return `result`, or a copy if a change to an array or list in `arguments` would reach it."""
    given = [each for each in _contents(arguments) if _is_keyed_by_content(each)]
    identities = set(map(id, given))
    memory = [array for array in map(_memory_of, given) if array is not None]
    for each in _contents(result):
        array = _memory_of(each)
        if id(each) in identities or (
            array is not None and any(np.may_share_memory(array, other) for other in memory)
        ):
            # `deepcopy` refuses tensors within a graph, and copies all the storage behind a view.
            clones = {id(part): part.clone() for part in _contents(result) if _is_tensor(part)}
            return copy.deepcopy(result, clones)
    return result


def _contents(value: Any) -> Iterator[Any]:
    """Yield `value`, and once each all that its standard containers and dataclasses hold."""
    seen, pending = set(), [value]
    while pending:
        value = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        yield value
        if isinstance(value, _CONTAINERS):
            pending += value
        elif isinstance(value, dict):
            pending += *value, *value.values()
        elif dataclasses.is_dataclass(type(value)):
            pending += (getattr(value, field.name, None) for field in dataclasses.fields(value))


def _is_keyed_by_content(value: Any) -> bool:
    return isinstance(value, list | collections.deque) or (
        is_array(value) and not isinstance(value, np.generic)
    )


def _is_tensor(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def _memory_of(value: Any) -> np.ndarray | None:
    """Return a view of what NumPy, torch or a pandas Series lets its owner write to."""
    if _is_tensor(value):
        is_plain = value.is_cpu and value.layout == sys.modules["torch"].strided
        return as_array(value, "a tensor") if is_plain else None
    if isinstance(value, getattr(sys.modules.get("pandas"), "Series", ())):
        return _memory_of(cast(Any, value).values)
    return value if isinstance(value, np.ndarray) else None


def _size(value: Any) -> int:
    if isinstance(value, np.ndarray):
        # A view keeps all of its base alive.
        whole = value.base if isinstance(value.base, np.ndarray) else value
        objects = bytes_in(value.tolist()) if value.dtype == object else 0
        return whole.nbytes + objects
    if hasattr(type(value), "estimated_size"):  # Polars
        return int(value.estimated_size())
    # pandas and Arrow answer `getsizeof` with their data included, and tensors do not.
    return max(sys.getsizeof(value), value.nbytes if hasattr(type(value), "nbytes") else 0)
