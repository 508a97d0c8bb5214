"""Any column that exports Arrow's C interface. Its buffers are read where they lie."""

import ctypes
from typing import Any, NamedTuple

import nanoarrow  # type: ignore[import-untyped]
import numpy as np

from kvsort._columns.column import (
    Categories,
    Column,
    Decimals,
    Numbers,
    Records,
    Source,
    by_value,
    if_any,
    joined_nulls,
    null_column,
    numbers,
    struct,
)
from kvsort._columns.text import Text, text_in
from kvsort._containers.numpy import read_table as read_table
from kvsort._text.extents import FIXED, OFFSETS_32, OFFSETS_64, VIEWS, Piece

# By Arrow's format strings.
_NUMBERS = {"c": "i1", "C": "u1", "s": "i2", "S": "u2", "i": "i4", "I": "u4", "l": "i8", "L": "u8"}
_NUMBERS |= {"e": "f2", "f": "f4", "g": "f8"}
_UNITS = {"s": "s", "m": "ms", "u": "us", "n": "ns", "D": "D"}
_LISTS = ("+l", "+L", "+vl", "+vL", "+w")
_ORDERED = 1  # Among a schema's flags.


class Exported:
    """A column's schema and chunks, which can be read as often as need be."""

    schema: Any
    chunks: list[Any]

    def __init__(self, value: Any) -> None:
        if isinstance(value, Exported):
            self.schema, self.chunks = value.schema, value.chunks
        elif hasattr(value, "__arrow_c_stream__"):
            with nanoarrow.c_array_stream(value) as stream:
                self.schema, self.chunks = stream.get_schema(), list(stream)
        else:  # nanoarrow crashes if it makes a stream of one array of views.
            self.chunks = [nanoarrow.c_array(value)]
            self.schema = self.chunks[0].schema

    def __len__(self) -> int:
        return sum(map(len, self.chunks))

    def __arrow_c_array__(self, requested_schema: object = None) -> None:
        raise NotImplementedError("this only marks the class as one for this adapter")


class _Slice(NamedTuple):
    """Some rows of a chunk. A struct's rows say which of its fields' rows count.

    `view` must be the chunk's own, since a view's children do not keep their array alive.
    """

    chunk: Any
    view: Any
    offset: int
    length: int

    def items(self, dtype: Any, extra: int = 0) -> np.ndarray:
        start = self.offset * np.dtype(dtype).itemsize
        return np.frombuffer(self.view.buffer(1), dtype, self.length + extra, start)

    def bits(self, buffer: int, flip: int = 0) -> np.ndarray:
        first, skipped = divmod(self.offset, 8)
        packed = np.frombuffer(self.view.buffer(buffer), np.uint8)[
            first : (self.offset + self.length + 7) // 8
        ]
        return np.unpackbits(
            packed ^ np.uint8(flip), count=skipped + self.length, bitorder="little"
        )[skipped:].view(np.bool_)

    def nulls(self) -> np.ndarray | None:
        has_mask = self.view.null_count and self.chunk.buffers[0]
        return if_any(self.bits(0, 0xFF)) if has_mask else None

    def field(self, number: int) -> "_Slice":
        child = self.chunk.child(number)
        return _Slice(child, child.view(), child.offset + self.offset, self.length)

    def dictionary(self) -> "_Slice":
        values = self.chunk.dictionary
        return _Slice(values, values.view(), values.offset, values.length)


def _joined(parts: list[np.ndarray], dtype: Any) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, dtype), *parts])


def _piece(rows: _Slice, form: str, owners: list[Any]) -> Piece:
    addresses = rows.chunk.buffers
    if form.startswith("w:"):
        width = int(form[2:])
        return Piece(rows.length, FIXED, addresses[1] + rows.offset * width, width, width)
    if form[0] != "v":
        layout, width = (OFFSETS_32, 4) if form.islower() else (OFFSETS_64, 8)
        limit = rows.view.buffer(2).size_bytes
        return Piece(rows.length, layout, addresses[1] + rows.offset * width, addresses[2], limit)
    buffers = np.empty((len(addresses) - 3, 2), np.int64)
    buffers[:, 0] = addresses[2:-1]
    buffers[:, 1] = np.frombuffer(ctypes.string_at(addresses[-1], 8 * len(buffers)), np.int64)
    owners.append(buffers)
    return Piece(
        rows.length, VIEWS, addresses[1] + 16 * rows.offset, buffers.ctypes.data, len(buffers)
    )


def _text(slices: list[_Slice], form: str, name: str) -> Text:
    owners: list[Any] = [slices]
    pieces = [_piece(rows, form, owners) for rows in slices]
    return text_in(pieces, owners, form[-1] not in "uU", name)


def _decimals(slices: list[_Slice], form: str) -> Decimals:
    _, scale, bits = map(int, [*form[2:].split(","), "128"][:3])
    width = bits // 8
    # nanoarrow has no views of the narrow decimals' buffers.
    raw = (
        ctypes.string_at(s.chunk.buffers[1] + s.offset * width, s.length * width) for s in slices
    )
    words = np.frombuffer(b"".join(raw), f"u{min(width, 8)}").reshape(-1, max(width // 8, 1))
    highest, *others = words.T[::-1]
    fields = tuple(map(numbers, [highest.view(f"i{words.itemsize}"), *others]))
    return Decimals(shape=highest.shape, names=("",) * len(fields), fields=fields, scale=scale)


def _times(slices: list[_Slice], form: str) -> Numbers:
    """Times of day become durations since midnight."""
    stored, is_instant = "i4" if form in ("tdD", "tts", "ttm") else "i8", form[1] in "ds"
    ticks = _joined([rows.items(stored) for rows in slices], stored).astype(np.int64, copy=False)
    times = numbers(ticks.view(f"{'M' if is_instant else 'm'}8[{_UNITS[form[2]]}]"))
    return times.replace(is_zoned=len(form) > len("tsu:") if is_instant else None)


def _categories(schema: Any, slices: list[_Slice], name: str) -> Column:
    dictionaries, parts, before = [rows.dictionary() for rows in slices], [], 0
    for rows, dictionary in zip(slices, dictionaries, strict=True):
        indices = rows.items(_NUMBERS[schema.format])
        # As unsigned numbers, negative indices are higher than any that a dictionary could have.
        limit = min(dictionary.length, np.iinfo(indices.dtype).max + 1)
        if indices.view(f"u{indices.itemsize}").max() >= limit:
            outside, own = (indices < 0) | (indices >= dictionary.length), rows.nulls()
            if own is None or (outside > own).any():
                raise ValueError(f"{name} is damaged: its codes point outside its dictionary")
        parts.append(indices.astype(np.int64) + before if len(slices) > 1 else indices)
        before += dictionary.length
    values, indices = _column(schema.dictionary, dictionaries, name), _joined(parts, np.int64)
    declared = tuple(each.length for each in dictionaries) if schema.flags & _ORDERED else None
    column = Categories(shape=indices.shape, indices=indices, dictionary=values, declared=declared)
    if values.nulls is None or not values.size:
        return column
    return column.with_nulls(if_any(values.nulls.take(indices.astype(np.int64), mode="clip")))


def _without_nulls(schema: Any, slices: list[_Slice], name: str) -> Column:
    form = schema.format
    if schema.dictionary is not None:
        return _categories(schema, slices, name)
    if form in _NUMBERS:
        values = _joined([rows.items(_NUMBERS[form]) for rows in slices], _NUMBERS[form])
        is_bool = (
            form == "c"
            and dict((schema.metadata or {}).items()).get(b"ARROW:extension:name") == b"arrow.bool8"
        )
        return numbers(values != 0 if is_bool else values)
    if form == "b":
        return numbers(_joined([rows.bits(1) for rows in slices], np.bool_))
    if form[0] in "td":
        return _times(slices, form) if form[0] == "t" else _decimals(slices, form)
    return _text(slices, form, name)


def _column(schema: Any, slices: list[_Slice], name: str) -> Column:
    slices = [rows for rows in slices if rows.length]
    sizes = [rows.length for rows in slices]
    if schema.format == "n":
        return null_column((sum(sizes),))
    nulls = joined_nulls([rows.nulls() for rows in slices], sizes)
    if schema.format != "+s":
        return _without_nulls(schema, slices, name).with_nulls(nulls)
    fields = {
        child.name: _column(
            child, [rows.field(at) for rows in slices], f"field {child.name!r} of {name}"
        )
        for at, child in enumerate(schema.children)
    }
    if len(fields) < schema.n_children:
        raise ValueError(f"{name} has two fields of one name: rename one")
    return struct((sum(sizes),), fields, nulls)


def _check_type(schema: Any, name: str) -> None:
    form = schema.format
    if form.startswith(_LISTS):
        raise TypeError(f"{name} must be a column of single keys, since lists cannot be keys")
    if (form[0] in "+_" and form != "+s") or form.startswith("ti"):
        raise TypeError(
            f"{name} must be a column of numbers, times, text or structs, not {schema._to_string()}"
        )
    for child in schema.children:
        _check_type(child, f"field {child.name!r} of {name}")
    if schema.dictionary is not None:
        _check_type(schema.dictionary, name)


def with_objects(column: Column, objects: Source | None) -> Column:
    """Let a library make the dicts of its own structs, so that fields have its usual types."""
    values = column.dictionary if isinstance(column, Categories) else column
    has_dicts = type(values) is Records and values.has_dicts
    return column.replace(source=objects) if has_dicts else column


def _slices(exported: Exported, name: str) -> list[_Slice]:
    try:
        return [_Slice(each, each.view(), each.offset, each.length) for each in exported.chunks]
    except (RuntimeError, ValueError) as error:
        raise ValueError(f"{name} is damaged: {error}") from None


def read_column(value: Any, name: str, objects: Source | None = None) -> Column:
    exported = Exported(value)
    _check_type(exported.schema, name)
    return with_objects(_column(exported.schema, _slices(exported, name), name), objects)


def read_only_column(table: Any, name: str) -> Column:
    """The column of a table that has just one."""
    exported = Exported(table)
    _check_type(schema := exported.schema.child(0), name)
    return _column(schema, [rows.field(0) for rows in _slices(exported, name)], name)


read_keys = read_column


def read_values(value: Any, name: str) -> np.ndarray:
    return by_value(read_column(value, name)).items()
