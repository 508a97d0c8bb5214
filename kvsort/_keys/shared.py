"""Two sets of keys that are not both plain numbers, encoded so that their codes compare."""

from typing import Any

import numpy as np

from kvsort._encoding.rules import Columns
from kvsort._keys.encoders import Direction, encode, numbered
from kvsort._keys.foreign import (
    Categories,
    Foreign,
    Source,
    Text,
    is_masked,
    joined_nulls,
    materialized,
)
from kvsort._keys.objects import is_null
from kvsort._sort.text.extents import Strings


def _promotes_exactly(first: np.dtype, second: np.dtype) -> bool:
    if first.names or second.names:
        if first.names != second.names:
            raise TypeError(f"records of {first} cannot be compared with {second}")
        return True
    kinds = {first.kind, second.kind}
    return (
        first == second
        or kinds <= {"U", "T"}
        or (len(kinds) == 1 and kinds <= set("Sbiufc"))
        or kinds == {"c", "f"}
    )


def _objects(array: np.ndarray) -> np.ndarray:
    data = np.ma.getdata(array)
    # NumPy would turn nanoseconds into integers.
    items = np.fromiter(data, object, data.size) if data.dtype.kind in "mM" else data.astype(object)
    return np.where(np.ma.getmaskarray(array), None, items) if is_masked(array) else items  # type: ignore[call-overload]


def _joined(first: Any, second: Any) -> Source:
    texts: list[Any] = [getattr(each, "source", None) for each in (first, second)]
    if all(isinstance(text, Text) for text in texts) and texts[0].is_bytes == texts[1].is_bytes:
        extents = np.concatenate([text.strings.extents for text in texts])
        nulls = joined_nulls([text.nulls for text in texts], [first.size, second.size])
        return Text(Strings(extents, 1, 8), nulls, texts[0].is_bytes, texts)
    arrays = [materialized(each).ravel() for each in (first, second)]
    if not all(array.size for array in arrays):
        return max(arrays, key=len)
    if not _promotes_exactly(arrays[0].dtype, arrays[1].dtype):
        arrays = list(map(_objects, arrays))
    return (np.ma.concatenate if any(map(is_masked, arrays)) else np.concatenate)(arrays)


def _as_declared(keys: Foreign, others: Any, direction: Direction) -> Columns:
    """Keys that are none of the categories come after them all."""
    categories: Any = keys.source
    names = materialized(categories.values).tolist()
    count = len(names) + 1
    places = dict(zip(names, (categories.declared[:-1] + 1).tolist(), strict=True))
    mine = categories.declared[categories.indices] + 1
    items = _objects(materialized(others).ravel()).tolist()
    theirs = [places.get(item, 0 if is_null(item) else count) for item in items]
    numbers = np.append(mine, theirs).astype(np.uint32)
    return numbered(np.where(numbers, numbers, np.uint32(count + 1)), count, direction)


def shared_columns(
    first: Any, second: Any, descending: bool, ordering: str, threads: int
) -> tuple[Columns, Columns]:
    """For two results of `key_array`, in linear time. The first's declared order counts."""
    direction, source = (
        Direction(descending, ordering, "the keys and the queries"),
        getattr(first, "source", None),
    )
    if isinstance(source, Categories) and source.declared is not None:
        columns = _as_declared(first, second, direction)
    else:
        columns = encode(_joined(first, second), direction, threads)
    return (
        tuple((bits[: first.size], order) for bits, order in columns),
        tuple((bits[first.size :], order) for bits, order in columns),
    )
