"""Any column that exports Arrow's C interface. Its buffers are read where they lie."""

import json
from typing import Any, NoReturn

import nanoarrow  # type: ignore[import-untyped]
import numpy as np

from kvsort._columns.column import (
    Column,
    Decimals,
    Numbers,
    Records,
    Unordered,
    categories,
    if_any,
    intervals,
    joined_nulls,
    null_column,
    numbers,
    periods,
    struct,
)
from kvsort._columns.text import Text, at_offsets, text_in
from kvsort._containers import as_values
from kvsort._containers._matrix import as_matrix_of_keys
from kvsort._containers._table import Table
from kvsort._host.borrowing import borrowed, pointing_into
from kvsort._text.extents import FIXED, VIEWS, Stored

# By Arrow's format strings.
_NUMBERS = {"c": "i1", "C": "u1", "s": "i2", "S": "u2", "i": "i4", "I": "u4", "l": "i8", "L": "u8"}
_NUMBERS |= {"e": "f2", "f": "f4", "g": "f8"}
_UNITS = {"s": "s", "m": "ms", "u": "us", "n": "ns", "D": "D"}
_LISTS = ("+l", "+L", "+vl", "+vL", "+w")
_EXTENSION_NAME, _EXTENSION_METADATA = b"ARROW:extension:name", b"ARROW:extension:metadata"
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


class _Slice:
    """Some rows of a chunk, or of one of its children. Only `_buffer` reads their addresses."""

    def __init__(self, chunk: Any, array: Any, offset: int, length: int) -> None:
        self.chunk = (
            chunk  # It owns all its children's buffers, and frees them when it is released.
        )
        self.array, self.addresses = array, array.buffers
        self.offset, self.length = offset, length

    def _buffer(self, number: int, dtype: Any, start: int, count: int) -> np.ndarray:
        skipped = start and start * np.dtype(dtype).itemsize
        return borrowed(self.chunk, self.addresses[number] + skipped, dtype, count)

    def items(self, dtype: Any) -> np.ndarray:
        return self._buffer(1, dtype, self.offset, self.length)

    def bits(self, buffer: int, inverted: bool = False) -> np.ndarray:
        first, skipped = divmod(self.offset, 8)
        count = skipped + self.length
        packed = self._buffer(buffer, np.uint8, first, (count + 7) // 8)
        bits = np.unpackbits(~packed if inverted else packed, None, count, "little")
        return bits[skipped:].view(np.bool_)

    def nulls(self) -> np.ndarray | None:
        has_mask = self.array.null_count and self.addresses and self.addresses[0]
        return if_any(self.bits(0, inverted=True)) if has_mask else None

    def strings(self, form: str) -> Stored:
        if form.startswith("w:"):
            width = int(form[2:])
            data = self._buffer(1, np.uint8, self.offset * width, self.length * width)
            return self.length, FIXED, data, width, width
        if form[0] != "v":
            end = self.array.offset + self.array.length
            offsets = self._buffer(1, np.int32 if form.islower() else np.int64, 0, end + 1)
            data = self._buffer(2, np.uint8, 0, int(offsets[end]))
            return at_offsets(offsets[self.offset :][: self.length + 1], data)
        starts = self.addresses[2:-1]
        table = np.array([starts, self._buffer(-1, np.int64, 0, len(starts))], np.int64).T.ravel()
        return self.length, VIEWS, self.items("V16"), pointing_into(self.chunk, table), len(starts)

    def whole(self, array: Any) -> "_Slice":
        return _Slice(self.chunk, array, array.offset, array.length)

    def field(self, number: int) -> "_Slice":
        child = self.array.child(number)
        return _Slice(self.chunk, child, child.offset + self.offset, self.length)


def _identity(array: Any) -> tuple[Any, ...]:
    """Arrays that agree in this are the same rows of the same memory."""
    inner = [*array.children, *([] if array.dictionary is None else [array.dictionary])]
    # The last buffer of views has only the sizes of the others, and is made for each export.
    buffers = array.buffers[:-1] if array.schema.format[0] == "v" else array.buffers
    return array.offset, array.length, buffers, *map(_identity, inner)


def _joined(parts: list[np.ndarray], dtype: Any) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, dtype), *parts])


def _decimals(slices: list[_Slice], bits: int, scale: int, highest_kind: str = "i") -> Decimals:
    word = min(bits // 8, 8)
    raw = _joined([rows.items(f"V{bits // 8}") for rows in slices], f"V{bits // 8}")
    highest, *others = raw.view(f"u{word}").reshape(raw.size, bits // 8 // word).T[::-1]
    fields = tuple(map(numbers, [highest.view(f"{highest_kind}{word}"), *others]))
    return Decimals(shape=highest.shape, names=("",) * len(fields), fields=fields, scale=scale)


def _times(slices: list[_Slice], form: str) -> Numbers:
    """Times of day become durations since midnight."""
    stored, is_instant = "i4" if form in ("tdD", "tts", "ttm") else "i8", form[1] in "ds"
    ticks = _joined([rows.items(stored) for rows in slices], stored).astype(np.int64, copy=False)
    times = numbers(ticks.view(f"{'M' if is_instant else 'm'}8[{_UNITS[form[2]]}]"))
    return times.replace(is_zoned=len(form) > len("tsu:") if is_instant else None)


def _categories(schema: Any, slices: list[_Slice], name: str) -> Column:
    """A dictionary that many chunks share is read once."""
    dictionaries: list[_Slice] = []
    starts: dict[object, int] = {}
    parts, total = [], 0
    for rows in slices:
        indices, dictionary = rows.items(_NUMBERS[schema.format]), rows.whole(rows.array.dictionary)
        # As unsigned numbers, negative indices are higher than any that a dictionary could have.
        limit = min(dictionary.length, 1 << 8 * indices.itemsize - (indices.dtype.kind == "i"))
        unsigned = indices.view(f"u{indices.itemsize}")
        if rows.length and unsigned[unsigned.argmax()] >= limit:
            outside, own = (indices < 0) | (indices >= dictionary.length), rows.nulls()
            if own is None or (outside > own).any():
                raise ValueError(f"{name} is damaged: its codes point outside its dictionary")
        if (identity := len(slices) > 1 and _identity(dictionary.array)) not in starts:
            starts[identity], total = total, total + dictionary.length
            dictionaries.append(dictionary)
        parts.append(indices.astype(np.int64) + starts[identity] if starts[identity] else indices)
    values = _column(schema.dictionary, dictionaries, name)
    indices = np.concatenate(parts, dtype=np.int64) if len(parts) > 1 else _joined(parts, np.int64)
    declared = tuple(each.length for each in dictionaries) if schema.flags & _ORDERED else None
    column = categories(indices, values).replace(declared=declared)
    if values.nulls is None or not values.size:
        return column
    return column.with_nulls(if_any(values.nulls.take(indices.astype(np.int64), mode="clip")))


def _runs(schema: Any, slices: list[_Slice], name: str) -> Column:
    runs, values, before = [], [], 0
    for rows in slices:
        ends = rows.whole(rows.array.child(0)).items(_NUMBERS[schema.child(0).format])
        first, last = ends.searchsorted([rows.offset, rows.offset + rows.length - 1], "right")
        own, count = rows.whole(rows.array.child(1)), int(last - first + 1)
        lengths = np.diff(
            np.append(ends[first:last], rows.offset + rows.length), prepend=rows.offset
        )
        if not first <= last < min(ends.size, own.length) or lengths.min() < 0:
            raise ValueError(f"{name} is damaged: its runs do not cover its rows")
        runs.append(np.repeat(np.arange(before, before + count), lengths))
        values.append(_Slice(own.chunk, own.array, own.offset + int(first), count))
        before += count
    return _column(schema.child(1), values, name).take(_joined(runs, np.int64))


def _without_nulls(schema: Any, slices: list[_Slice], name: str) -> Column:
    form = schema.format
    if schema.dictionary is not None:
        return _categories(schema, slices, name)
    if form in _NUMBERS:
        return numbers(_joined([rows.items(_NUMBERS[form]) for rows in slices], _NUMBERS[form]))
    if form == "b":
        return numbers(_joined([rows.bits(1) for rows in slices], np.bool_))
    if form == "+r":
        return _runs(schema, slices, name)
    if form[0] == "t":
        return _times(slices, form)
    if form[0] == "d":
        _, scale, bits = map(int, [*form[2:].split(","), "128"][:3])
        return _decimals(slices, bits, scale)
    return text_in([rows.strings(form) for rows in slices], form[-1] not in "uU", name)


def _stored(schema: Any, slices: list[_Slice], name: str) -> Column:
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


def _column(schema: Any, slices: list[_Slice], name: str) -> Column:
    """An extension type's storage says what it holds only if the type is known."""
    if schema.dictionary is None:  # Even an empty chunk declares an order.
        slices = [rows for rows in slices if rows.length]
    column, metadata = _stored(schema, slices, name), schema.metadata
    if metadata is None or _EXTENSION_NAME not in (tags := dict(metadata.items())):
        return column
    extension, details = tags[_EXTENSION_NAME].decode(), tags.get(_EXTENSION_METADATA, b"")
    if extension == "arrow.opaque" and (opaque := json.loads(details))["vendor_name"] == "DuckDB":
        extension = f"duckdb.{opaque['type_name']}"
    match extension, column:
        case "arrow.uuid" | "arrow.json", _:
            return column
        case "arrow.bool8", Numbers():
            return numbers(column.values != 0, column.nulls)
        case "pandas.period", Numbers():
            return periods(column, json.loads(details)["freq"])
        case "pandas.interval", Records(fields=(left, right)):
            return column.replace(
                meaning=intervals(left, right, json.loads(details)["closed"]).meaning
            )
        case "duckdb.hugeint" | "duckdb.uhugeint", Text() if schema.format == "w:16":
            highest_kind = "u" if extension == "duckdb.uhugeint" else "i"
            return _decimals(slices, 128, 0, highest_kind).with_nulls(column.nulls)
    meaning = f"the extension type {extension} {details.decode(errors='replace')}".strip()
    if isinstance(column, Numbers) or (isinstance(column, Text) and not column.is_bytes):
        return column.replace(meaning=meaning)
    refusal = f"{name} has {meaning}, whose order is not known: cast it, or pass its storage"
    return Unordered(
        shape=column.shape,
        nulls=column.nulls,
        source=column.items,
        meaning=meaning,
        refusal=refusal,
    )


def _check_type(schema: Any, name: str) -> None:
    form = schema.format
    if form.startswith(_LISTS):
        raise TypeError(f"{name} must be a column of single keys, since lists cannot be keys")
    if (form[0] in "+_" and form not in ("+s", "+r")) or form.startswith("ti"):
        raise TypeError(
            f"{name} must be a column of numbers, times, text or structs, not {schema._to_string()}"
        )
    for child in schema.children if form[0] == "+" else ():
        _check_type(child, f"field {child.name!r} of {name}")
    if schema.dictionary is not None:
        _check_type(schema.dictionary, name)


def _slices(exported: Exported, name: str) -> list[_Slice]:
    try:
        for chunk in exported.chunks:
            chunk.view()  # It checks the lengths of children, and the last offsets.
    except (RuntimeError, ValueError) as error:
        raise ValueError(f"{name} is damaged: {error}") from None
    return [_Slice(chunk, chunk, chunk.offset, chunk.length) for chunk in exported.chunks]


def read_column(value: Any, name: str) -> Column:
    exported = Exported(value)
    _check_type(exported.schema, name)
    return _column(exported.schema, _slices(exported, name), name)


def read_field(table: Any, number: int, name: str) -> Column:
    exported = Exported(table)
    _check_type(schema := exported.schema.child(number), name)
    return _column(schema, [rows.field(number) for rows in _slices(exported, name)], name)


def _is_table(value: Any) -> bool:
    """The interface does not tell a table from a column of structs."""
    return hasattr(type(value), "columns")


def read_table(value: Any) -> Table | None:
    def refuse(positions: np.ndarray) -> NoReturn:
        raise TypeError(f"kvsort cannot make a {type(value).__name__}: pass pa.table(table)")

    if not _is_table(value):
        return None
    exported = Exported(value)
    names = [child.name for child in exported.schema.children]
    return Table(names, lambda at: read_field(exported, at, f"column {names[at]!r}"), refuse)


def unnested(value: Any, name: str) -> Any:
    is_query = _is_table(value) and not hasattr(value, "__array__") and len(value.columns) == 1
    return read_field(value, 0, name) if is_query else value


def read_keys(value: Any, name: str) -> np.ndarray | Column:
    """A table that NumPy can read is a matrix, as it is there, and any other is records."""
    if hasattr(value, "__array__") and (whole := read_table(value)):
        return as_matrix_of_keys(value, whole, name)
    return read_column(value, name)


def read_values(value: Any, name: str) -> np.ndarray:
    if hasattr(value, "__array__") and Exported(value).schema.format.startswith(_LISTS):
        return np.asarray(value)
    return as_values(read_keys(value, name), name)
