"""Any column that exports Arrow's C interface. Its buffers are read where they lie."""

import ctypes
from collections.abc import Callable
from typing import Any

import nanoarrow  # type: ignore[import-untyped]
import numpy as np

from kvsort._keys.encoders import Direction, encode
from kvsort._keys.foreign import (
    Categories,
    Foreign,
    Source,
    Text,
    as_foreign,
    joined_nulls,
    materialized,
    nulls_as_nan,
    with_nulls,
)
from kvsort._sort.text.extents import Strings, locate_by_offsets, locate_by_views

# By Arrow's format strings.
_NUMBERS = dict(zip("cCsSiIlLefg", map(np.dtype, "bBhHiIqQefd"), strict=True))
_UNITS = {"s": "s", "m": "ms", "u": "us", "n": "ns", "D": "D"}
_OFFSETS = {"u": "i4", "z": "i4", "U": "i8", "Z": "i8"}
_ORDERED = 1  # Among a schema's flags.
_NO_NULLS = np.empty(0, bool)


def _items(view: Any, number: int, dtype: Any, extra: int = 0) -> np.ndarray:
    if not view.length:
        return np.zeros(extra, dtype)
    start = view.offset * np.dtype(dtype).itemsize
    return np.frombuffer(view.buffer(number), dtype, view.length + extra, start)


def _bits(view: Any, number: int) -> np.ndarray:
    packed, skipped = (
        np.frombuffer(view.buffer(number), np.uint8)[view.offset >> 3 :],
        view.offset & 7,
    )
    return np.unpackbits(packed, count=skipped + view.length, bitorder="little")[skipped:].view(
        bool
    )


def _nulls(view: Any) -> np.ndarray | None:
    return ~_bits(view, 0) if view.null_count and view.length else None


def _joined(parts: list[np.ndarray], dtype: Any) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, dtype), *parts])


def _locate(view: Any, form: str, nulls: np.ndarray | None, extents: np.ndarray) -> bool:
    if form in _OFFSETS:
        offsets = _items(view, 1, _OFFSETS[form], 1)
        return locate_by_offsets(offsets, np.frombuffer(view.buffer(2), np.uint8), extents)
    if form.startswith("w:"):
        width = int(form[2:])
        offsets = (view.offset + np.arange(view.length + 1)) * width
        return locate_by_offsets(offsets, np.frombuffer(view.buffer(1), np.uint8), extents)
    data = [np.frombuffer(view.buffer(i), np.uint8) for i in range(2, view.n_buffers - 1)]
    buffers = np.array([(each.ctypes.data, each.size) for each in data], np.uint64)
    views = _items(view, 1, "V16").view(np.uint32)
    return locate_by_views(views, _NO_NULLS if nulls is None else nulls, buffers, extents)


def _text(views: list[Any], form: str, nulls: np.ndarray | None, name: str) -> Text:
    extents, start = np.empty(2 * sum(view.length for view in views), np.uint64), 0
    for view in views:
        end = start + view.length
        mine = None if nulls is None else nulls[start:end]
        if view.length and not _locate(view, form, mine, extents[2 * start : 2 * end]):
            raise ValueError(f"{name} is damaged: its offsets or views point outside its data")
        start = end
    return Text(Strings(extents, 1, 8), nulls, form[-1] not in "uU", views)


def _decimals(chunks: list[Any], form: str) -> np.ndarray:
    """As records of 64-bit parts, the highest and signed one first."""
    width = int([*form.split(","), "128"][2]) // 8
    parts = max(width // 8, 1)
    formats = [f"i{min(width, 8)}"] + ["u8"] * (parts - 1)
    offsets = [8 * part for part in reversed(range(parts))]
    fields = {"names": list(map(str, offsets)), "formats": formats, "offsets": offsets}
    # nanoarrow has no views of the narrow decimals' buffers.
    filled = [chunk for chunk in chunks if chunk.length]
    raw = [ctypes.string_at(c.buffers[1] + c.offset * width, c.length * width) for c in filled]
    return np.frombuffer(b"".join(raw), np.dtype(fields))  # type: ignore[call-overload]


def _times(views: list[Any], form: str) -> np.ndarray:
    """Times of day become durations since midnight."""
    stored = "i4" if form in ("tdD", "tts", "ttm") else "i8"
    counts = _joined([_items(view, 1, stored) for view in views], stored)
    return counts.astype(np.int64, copy=False).view(
        f"{'M' if form[1] in 'ds' else 'm'}8[{_UNITS[form[2]]}]"
    )


def _first_declared(values: Source, sizes: list[int], name: str) -> np.ndarray:
    """For the values of ordered dictionaries, their places in the longest."""
    if len(sizes) == 1:
        return np.append(np.arange(sizes[0]), -1)
    columns = encode(values, Direction(False, "total", name), 1)
    items = list(
        zip(*(bits.view(f"u{bits.itemsize}").tolist() for bits, _ in columns), strict=True)
    )
    ends = np.cumsum(sizes).tolist()
    each = [items[end - size : end] for end, size in zip(ends, sizes, strict=True)]
    places: dict[Any, int] = {}
    for dictionary in sorted(each, key=len, reverse=True):
        found = [places.setdefault(item, len(places)) for item in dictionary]
        if found != sorted(found):
            raise ValueError(f"the chunks of {name} declare different orders: unify them first")
    return np.array([*map(places.get, items), -1])


def _categories(schema: Any, chunks: list[Any], nulls: np.ndarray | None, name: str) -> Categories:
    views = [chunk.view() for chunk in chunks]
    sizes, parts = [view.dictionary.length for view in views], []
    for view, size, before in zip(views, sizes, np.cumsum([0, *sizes]), strict=False):
        indices, mine = _items(view, 1, _NUMBERS[schema.format]).astype(np.int64), _nulls(view)
        outside = indices.view(np.uint64) >= size
        if (outside if mine is None else outside & ~mine).any():
            raise ValueError(f"{name} is damaged: its codes point outside its dictionary")
        parts.append(indices + before if before else indices)
    indices, dictionaries = _joined(parts, np.int64), [view.dictionary for view in views]
    values = _source(schema.dictionary, [chunk.dictionary for chunk in chunks], name)
    if nulls is not None:
        indices[nulls] = -1
    unnamed = joined_nulls(list(map(_nulls, dictionaries)), sizes)
    if unnamed is not None:
        indices[unnamed[indices]] = -1
    if not schema.flags & _ORDERED or not views:
        return Categories(indices, values, None)
    return Categories(indices, values, _first_declared(values, sizes, name))


def _source(schema: Any, chunks: list[Any], name: str) -> Source:
    form, sizes = schema.format, [chunk.length for chunk in chunks]
    if form == "n":
        return np.ma.masked_all(sum(sizes), np.float32)
    if form[0] in "+_" or form.startswith("ti"):
        raise TypeError(
            f"{name} must be a column of numbers, times or text, not {schema._to_string()}"
        )
    try:
        views = [chunk.view() for chunk in chunks]
    except (RuntimeError, ValueError) as error:
        raise ValueError(f"{name} is damaged: {error}") from None
    nulls = joined_nulls(list(map(_nulls, views)), sizes)
    if schema.dictionary is not None:
        return _categories(schema, chunks, nulls, name)
    if form in _NUMBERS:
        items = _joined([_items(view, 1, _NUMBERS[form]) for view in views], _NUMBERS[form])
    elif form == "b":
        items = _joined([_bits(view, 1) for view in views if view.length], bool)
    elif form[0] in "td":
        items = _times(views, form) if form[0] == "t" else _decimals(chunks, form)
    else:
        return _text(views, form, nulls, name)
    return with_nulls(items, nulls)


def _exported(value: Any) -> tuple[Any, list[Any]]:
    """The schema and the chunks. nanoarrow crashes if it makes a stream of one array of views."""
    if hasattr(value, "__arrow_c_array__") and not hasattr(value, "__arrow_c_stream__"):
        chunk = nanoarrow.c_array(value)
        return chunk.schema, [chunk]
    with nanoarrow.c_array_stream(value) as stream:
        return stream.get_schema(), list(stream)


def read_column(value: Any, name: str, objects: Callable[[], np.ndarray]) -> np.ndarray | Foreign:
    """`objects` makes the column's items, for results, if NumPy has no dtype for them."""
    schema, chunks = _exported(value)
    return as_foreign(_source(schema, chunks, name), sum(map(len, chunks)), objects)


def time_zone(value: Any) -> bool | None:
    schema = _exported(value)[0]
    form = (schema if schema.dictionary is None else schema.dictionary).format
    return len(form) > len("tsu:") if form.startswith(("ts", "td")) else None


def read_keys(value: Any, name: str) -> np.ndarray | Foreign:
    def objects() -> np.ndarray:
        items = nanoarrow.Array(value)
        return np.fromiter(items.iter_py(), object, len(items))

    return read_column(value, name, objects)


def read(value: Any, name: str) -> np.ndarray:
    return nulls_as_nan(materialized(read_keys(value, name)))
