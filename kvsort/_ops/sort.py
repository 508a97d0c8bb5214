"""The sorts."""

from typing import Any

import numpy as np
from numpy import ndarray

from kvsort._columns.column import ALL
from kvsort._encoding.rules import KeyArrays
from kvsort._jit.compiler.callers import Kinds
from kvsort._jit.declare import compiled_as, driver, for_each
from kvsort._jit.dialect.absence import absent
from kvsort._jit.dialect.arrays import as_bytes, bits_of_array, copy_fields, empty
from kvsort._keys.forms import like_pairs, named_values
from kvsort._keys.keys import Keys, read_values
from kvsort._keys.layout import flat_positions
from kvsort._njit.forms import after, as_flat, as_tuple, in_form_of, with_dtype_of
from kvsort._njit.keys import Given, check_shapes, checked_index, encoded, keys_of, rows_of, shaped
from kvsort._sort.compound import sort_columns
from kvsort._sort.layout import NO_POSITIONS, Outputs, Rows
from kvsort._sort.pairs import sort_pairs

Arrays = tuple[Any, ...]


@driver
def sorted_positions(keys: Keys, index_dtype: Any) -> Any:
    dtype = checked_index(index_dtype, keys.length)
    columns, positions = encoded(keys), empty(keys.size, dtype)
    outputs = Outputs(bits_of_array(positions), absent(columns[0][0]), 0)
    sort_columns(columns, rows_of(keys), outputs, keys.threads)
    return shaped(keys, positions, keys.length)


def _target_for(source: np.ndarray, payloads: list[Any], objects: list[Any]) -> np.ndarray:
    """Allocate it, and add the pair to `payloads`, or to `objects` if its items are references."""
    if type(source) is not ndarray:
        parts = np.ma.getdata(source), np.ma.getmaskarray(source)
        data, mask = (_target_for(np.ascontiguousarray(p), payloads, objects) for p in parts)
        return np.ma.MaskedArray(data, mask, keep_mask=False)
    dtype = source.dtype
    target = empty(source.shape, dtype)
    (objects if dtype.hasobject else payloads).append((source, target))
    return target


def sorted_arrays(
    keys: Keys, values: dict[str, Any], positions: np.ndarray = NO_POSITIONS
) -> list[Any]:
    """The sorted keys, and then the values moved with them. Fills flat `positions`, if given.

    Kernels move plain items. Objects, and another library's rows, are then taken by position.
    """
    layout, wrap = keys.layout, keys.wrap()
    sources: list[Any] = [read_values(given, name, keys.shape) for name, given in values.items()]
    sources = [(None if a is None else layout.flat(a, len(keys.shape)), o) for a, o in sources]
    if not wrap:
        each = enumerate(keys.origins)
        sources[:0] = [(None if o else keys.items_of(at, ALL).ravel(), o) for at, o in each]
    columns, rows = keys.encoded, layout.rows
    bits = columns[0][0]
    payloads: list[Any] = []
    objects: list[Any] = []
    targets: list[Any] = [
        None if flat is None else _target_for(flat, payloads, objects) for flat, _ in sources
    ]
    if (objects or any(flat is None for flat, _ in sources)) and not positions.size:
        positions = empty(bits.size, np.int64)
    sorted_keys = empty(bits.size if wrap else 0, bits.dtype)
    outputs = Outputs(positions, sorted_keys, 0)
    if payloads:
        sort_pairs(columns, rows, outputs, payloads, keys.threads)
    else:
        sort_columns(columns, rows, outputs, keys.threads)
    for source, target in objects:  # References must be counted, which needs NumPy and the GIL.
        target[...] = source.take(flat_positions(positions, rows, rows.length), 0)
    results = [wrap(layout.shaped(sorted_keys))] if wrap else []
    for target, (_, origin) in zip(targets, sources, strict=True):
        if origin is None:
            results.append(layout.shaped(target))
        else:
            results.append(origin.take(positions) if target is None else origin.wrap(target))
    return results


def _sorted_pairs(keys: Keys, values: Any) -> tuple[Any, Any]:
    """The keys and the values, in the forms that they came in."""
    each = named_values(values)
    return like_pairs(sorted_arrays(keys, each), keys.several, values, len(each))


@for_each
@driver
def _payload(number: int, array: Any) -> Arrays:
    source = as_bytes(as_flat(array))
    return source, empty(source.size, np.uint8)


@for_each
@driver
def _moved(number: int, array: Any, payloads: Arrays, keys: Given) -> Any:
    return with_dtype_of(
        array, payloads[number][1], keys.shape + after(array.shape, keys.first.shape)
    )


@driver
def _sort_with(columns: KeyArrays, rows: Rows, sorted_keys: ndarray, payloads: Arrays) -> None:
    outputs = Outputs(absent(np.uint64), sorted_keys, 0)
    if len(payloads) == 0:
        sort_columns(columns, rows, outputs, 1)
    else:
        sort_pairs(columns, rows, outputs, payloads, 1)


@driver
def _sort_arrays(keys: Given, arrays: Arrays, values: Arrays) -> tuple[Arrays, Arrays]:
    check_shapes(values, keys.first.shape)
    columns, payloads = encoded(keys), _payload(values)
    if len(arrays) == 1:
        sorted_keys = empty(keys.size, columns[0][0].dtype)
        _sort_with(columns, rows_of(keys), sorted_keys, payloads)
        return (with_dtype_of(keys.first, sorted_keys, keys.shape),), _moved(values, payloads, keys)
    own = _payload(arrays)
    _sort_with(columns, rows_of(keys), absent(columns[0][0]), own + payloads)
    return _moved(arrays, own, keys), _moved(values, payloads, keys)


@compiled_as(_sorted_pairs)
@driver
def _compiled_pairs(keys: Given, values: Any) -> tuple[Any, Any]:
    new_keys, new_values = _sort_arrays(keys, as_tuple(keys.arrays), as_tuple(values))
    return in_form_of(keys.arrays, new_keys), in_form_of(values, new_values)


@driver
def sort_by_key(
    keys: Any, values: Any, axis: Any, descending: Any, ordering: Any, offsets: Any, threads: Any
) -> tuple[Any, Any]:
    return _sorted_pairs(keys_of(keys, axis, descending, ordering, offsets, None, threads), values)


@driver
def sort(keys: Any, axis: Any, descending: Any, ordering: Any, offsets: Any, threads: Any) -> Any:
    return sort_by_key(keys, None, axis, descending, ordering, offsets, threads)[0]


@driver
def argsort(
    keys: Any,
    axis: Any,
    descending: Any,
    ordering: Any,
    offsets: Any,
    index_dtype: Any,
    threads: Any,
) -> Any:
    checked = keys_of(keys, axis, descending, ordering, offsets, None, threads)
    return sorted_positions(checked, index_dtype)


@driver
def lexsort(keys: Arrays, axis: Any, descending: Any, ordering: int, index_dtype: Any) -> Any:
    """Compiled only. Python's `Keys` reverses any sequence, and keeps the names for its errors."""
    mirrored = in_form_of(descending, as_tuple(descending)[::-1])
    return argsort(keys[::-1], axis, mirrored, ordering, None, index_dtype, None)


@for_each
@driver
def _bytes_of(number: int, array: ndarray) -> ndarray:
    return as_bytes(array)


@for_each
@driver
def _overwrite(number: int, target: ndarray, results: Arrays) -> None:
    copy_fields(results[number], target)


@driver
def sort_in_place(
    keys: Any, values: Any, axis: Any, descending: Any, ordering: int, offsets: Any
) -> tuple[Any, Any]:
    """Compiled only. Python checks its targets, and writes them so that Ctrl-C cannot part them."""
    new_keys, new_values = sort_by_key(keys, values, axis, descending, ordering, offsets, None)
    results = _bytes_of(as_tuple(new_keys) + as_tuple(new_values))
    _overwrite(as_tuple(keys) + as_tuple(values), results)
    return keys, values


@driver
def sort_either_way(
    keys: Any, values: Any, axis: Any, descending: Any, ordering: int, offsets: Any, inplace: bool
) -> tuple[Any, Any]:
    if inplace:
        return sort_in_place(keys, values, axis, descending, ordering, offsets)
    return sort_by_key(keys, values, axis, descending, ordering, offsets, None)


def pairs_form(kinds: Kinds) -> Any:
    """A constant `inplace` spares the results a type that would suit both ways."""
    forms = {False: sort_by_key, True: sort_in_place}
    return forms.get(getattr(kinds["inplace"], "literal_value", None), sort_either_way)  # type: ignore[arg-type]
