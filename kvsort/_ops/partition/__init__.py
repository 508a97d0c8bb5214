"""`partition` and `argpartition` from Python."""

from typing import Any

import numpy as np

from kvsort._columns.arrays import column_of
from kvsort._columns.column import Column, Records
from kvsort._jit.dialect.absence import absent
from kvsort._keys.keys import Keys, read_keys, refuse_frame
from kvsort._ops.partition.rows import partition_rows
from kvsort._ops.sort import flat_positions
from kvsort._sort.layout import NO_POSITIONS, Outputs


def by_fields(records: np.ndarray | Column, order: Any) -> np.ndarray | Column:
    """Keys that compare the fields in `order` first, and then the others, as in `np.sort`."""
    if order is None:
        return records
    column = column_of(records, "a")
    if type(column) is not Records:
        raise ValueError(f"order needs keys with fields, not {column.items(NO_POSITIONS).dtype}")
    first, names = [order] if isinstance(order, str) else order, column.names
    is_valid = isinstance(first, list | tuple) and all(name in names for name in first)
    if not is_valid or len(set(first)) < len(first):
        raise ValueError(f"order must name fields among {names}, each once, not {order!r}")
    ranks = {name: rank for rank, name in enumerate(first)}
    places = sorted(range(len(names)), key=lambda at: ranks.get(names[at], len(first)))
    return Records(
        shape=column.shape,
        nulls=column.nulls,
        source=column.items,
        names=tuple(names[at] for at in places),
        fields=tuple(column.fields[at] for at in places),
    )


def _read(a: object, kth: Any, axis: Any, order: Any, threads: Any) -> tuple[Keys, np.ndarray]:
    refuse_frame(a, axis, "a")
    keys = Keys(by_fields(read_keys(a, "a"), order), axis, False, "numpy", None, threads, name="a")
    keys.given = {"a": a}
    given, length = np.asarray(kth), keys.layout.rows.length
    if given.dtype.kind == "b" or given.ndim > 1:
        raise ValueError(f"kth must be an integer or a 1-D sequence of them, not {kth!r}")
    if given.dtype.kind not in "iu":
        raise TypeError(f"kth must be integers of up to 64 bits, not {given.dtype}")
    places = given.ravel().tolist()
    for place in places if all(keys.shape) else ():
        if not -length <= place < length:
            raise ValueError(f"kth must be from {-length} to {length - 1}, not {place}")
    return keys, np.array(sorted({place % (length or 1) for place in places}), np.uint64)


def _positions(keys: Keys, places: np.ndarray) -> np.ndarray:
    bits, order = keys.as_one_array()
    outputs = Outputs(np.empty(bits.size, np.intp), absent(bits), 0)
    partition_rows(bits, order, keys.layout.rows, places, outputs, keys.threads)
    return outputs.positions


def partitioned_positions(a: object, kth: Any, axis: Any, order: Any, threads: Any) -> np.ndarray:
    keys, places = _read(a, kth, axis, order, threads)
    return keys.layout.shaped(_positions(keys, places))


def partitioned_keys(a: object, kth: Any, axis: Any, order: Any, threads: Any) -> Any:
    keys, places = _read(a, kth, axis, order, threads)
    rows = keys.layout.rows
    if not (wrap := keys.wrap()):
        (result,) = keys.take(flat_positions(_positions(keys, places), rows, rows.length))
        return result if len(keys.shape) == 1 else keys.layout.shaped(result)
    bits, rules = keys.encoded[0]
    outputs = Outputs(NO_POSITIONS, np.empty(bits.size, bits.dtype), 0)
    partition_rows(bits, rules, rows, places, outputs, keys.threads)
    return wrap(keys.layout.shaped(outputs.keys))
