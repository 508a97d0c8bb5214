"""Taking rows of pyarrow's columns.

Its own `take` is slow on text, and refuses views, run ends and whatever holds them. Where chunks
have dictionaries of their own, it garbles float16, refuses nulls and makes up an order.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa  # type: ignore[import-untyped]

from kvsort._columns.encode import entry_places
from kvsort._columns.text import Text, packed
from kvsort._containers import _arrow
from kvsort._sort.take import items_at

VIEWS = (pa.string_view(), pa.binary_view())
# Arrow takes this many strings of one chunk in the time that we take to read where they lie.
_MAX_FEW_STRINGS = 2000
# Gives one array of a column's rows, or raises `OverflowError` if its type cannot hold so many.
Taker = Callable[[np.ndarray], Any]


def chunks_of(column: Any) -> list[Any]:
    return column.chunks if isinstance(column, pa.ChunkedArray) else [column]


def _joined(chunks: list[Any]) -> Any:
    return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)


def _bitmap(are_valid: np.ndarray) -> Any:
    return pa.py_buffer(np.packbits(are_valid, bitorder="little"))


def _validity(chunks: list[Any]) -> Taker:
    """Takes bitmaps."""
    if not any(chunk.null_count for chunk in chunks):
        return lambda at: None
    are_valid = np.concatenate([np.asarray(chunk.is_valid()) for chunk in chunks])
    return lambda at: _bitmap(are_valid[at])


def _of_structs(chunks: list[Any], kind: Any) -> Taker:
    fields = [_taker([chunk.field(at) for chunk in chunks]) for at in range(kind.num_fields)]
    validity = _validity(chunks)
    return lambda at: pa.Array.from_buffers(
        kind, at.size, [validity(at)], children=[take(at) for take in fields]
    )


def _list_ranges(chunk: Any) -> tuple[np.ndarray, np.ndarray]:
    """Where each list starts among the chunk's `values`, and its length."""
    if pa.types.is_fixed_size_list(chunk.type):
        size = chunk.type.list_size
        return (chunk.offset + np.arange(len(chunk))) * size, np.full(len(chunk), size)
    offsets = chunk.offsets.to_numpy().astype(np.int64)
    if hasattr(chunk, "sizes"):
        return offsets, chunk.sizes.to_numpy()
    return offsets[:-1], np.diff(offsets)


def _of_lists(chunks: list[Any], kind: Any) -> Taker:
    ranges, values, before = [], [], 0
    for chunk in filter(len, chunks):
        starts, lengths = _list_ranges(chunk)
        low, high = int(starts.min()), int((starts + lengths).max())
        ranges.append([starts - low + before, lengths])
        values.append(chunk.values[low:high])
        before += high - low
    (starts, lengths), validity, items = np.hstack(ranges), _validity(chunks), _taker(values)

    def take(at: np.ndarray) -> Any:
        own, buffers = lengths[at], [validity(at)]
        ends = np.append(0, own.cumsum())
        for numbers in (ends, own)[: kind.num_buffers - 1]:
            buffers.append(pa.array(numbers, chunks[0].offsets.type).buffers()[1])
        chosen = np.repeat(starts[at] - ends[:-1], own) + np.arange(ends[-1])
        return pa.Array.from_buffers(kind, at.size, buffers, children=[items(chosen)])

    return take


def _of_views(chunks: list[Any], kind: Any) -> Taker:
    """The views move, and the strings stay where they are."""
    array, validity = _joined(chunks), _validity(chunks)
    if not hasattr(kind, "has_variadic_buffers"):  # Such a pyarrow cannot put them together.
        return lambda at: pa.array(_arrow.read_column(array, "table").items(at), kind)
    _, buffer, *data = array.buffers()
    views = np.frombuffer(buffer, "V16", len(array), 16 * array.offset)
    return lambda at: pa.Array.from_buffers(
        kind, at.size, [validity(at), pa.py_buffer(items_at(views, at, 1).view(np.uint8)), *data]
    )


def _of_runs(chunks: list[Any], kind: Any) -> Taker:
    values, each, before = [], [], 0
    for chunk in filter(len, chunks):
        own = chunk.run_ends.to_numpy().searchsorted(chunk.offset + np.arange(len(chunk)), "right")
        values.append(chunk.values[own[0] : own[-1] + 1])
        each.append(own - own[0] + before)
        before += len(values[-1])
    runs, items = np.concatenate(each), _taker(values)

    def take(at: np.ndarray) -> Any:
        chosen = runs[at]
        ends = np.flatnonzero(np.diff(chosen, append=-1))
        if at.size >> kind.run_end_type.bit_width - 1:
            raise OverflowError
        children = pa.array(ends + 1, kind.run_end_type), items(chosen[ends])
        return pa.RunEndEncodedArray.from_arrays(*children, type=kind)

    return take


def _merged(dictionaries: list[Any], is_ordered: bool) -> tuple[np.ndarray, np.ndarray]:
    """For the entries of all in turn: those that one dictionary keeps, and where each is in it."""
    sizes = tuple(map(len, dictionaries))
    try:
        entries = _arrow.read_column(pa.chunked_array(dictionaries), "table")
        places = entry_places(entries, sizes if is_ordered else None, 1)
    except TypeError:  # They cannot be keys, so equal ones stay apart.
        places = np.arange(sum(sizes))
    kept, inverse = np.unique(places, return_index=True, return_inverse=True)[1:]
    return kept, inverse


def _of_dictionaries(chunks: list[Any], kind: Any) -> Taker:
    dictionaries: list[Any] = []
    starts: dict[object, int] = {}
    parts, total = [], 0
    for chunk in chunks:
        own = chunk.dictionary
        identity = own.offset, len(own), *(getattr(each, "address", 0) for each in own.buffers())
        if identity not in starts:
            starts[identity], total = total, total + len(own)
            dictionaries.append(own)
        parts.append(chunk.indices.fill_null(0).to_numpy().astype(np.int64) + starts[identity])
    if len(dictionaries) == 1 or not total:
        indices, whole = _joined([chunk.indices for chunk in chunks]), dictionaries[0]
        return lambda at: pa.DictionaryArray.from_arrays(
            indices.take(at), whole, ordered=kind.ordered, safe=False
        )
    kept, places = _merged(dictionaries, kind.ordered)
    entries, items = places.take(np.concatenate(parts), mode="clip"), _taker(dictionaries)
    validity = _validity([chunk.indices for chunk in chunks])
    dtype = np.dtype(str(kind.index_type))

    room = 1 << kind.index_type.bit_width - (dtype.kind == "i")

    def take(at: np.ndarray) -> Any:
        used, own = np.arange(kept.size), entries[at]
        if used.size > room:
            used, own = np.unique(own, return_inverse=True)
        if used.size > room:
            raise OverflowError
        buffers = [validity(at), pa.py_buffer(own.astype(dtype))]
        return pa.DictionaryArray.from_buffers(kind, at.size, buffers, items(kept[used]))

    return take


def _suits_arrow(kind: Any, is_one_chunk: bool) -> bool:
    if isinstance(kind, pa.BaseExtensionType):
        return _suits_arrow(kind.storage_type, is_one_chunk)
    if pa.types.is_dictionary(kind):
        return is_one_chunk
    inner = (_suits_arrow(kind.field(at).type, is_one_chunk) for at in range(kind.num_fields))
    return kind not in VIEWS and not pa.types.is_run_end_encoded(kind) and all(inner)


def _taker(chunks: list[Any]) -> Taker:
    """For one chunk or more."""
    kind = chunks[0].type
    if not any(map(len, chunks)):
        return lambda at: chunks[0]
    if _suits_arrow(kind, len(chunks) == 1):
        return _joined(chunks).take
    if isinstance(kind, pa.BaseExtensionType):
        take = _taker([chunk.storage for chunk in chunks])
        return lambda at: pa.ExtensionArray.from_storage(kind, take(at))
    if kind in VIEWS:
        return _of_views(chunks, kind)
    if pa.types.is_dictionary(kind):
        return _of_dictionaries(chunks, kind)
    if pa.types.is_struct(kind):
        return _of_structs(chunks, kind)
    if pa.types.is_run_end_encoded(kind):
        return _of_runs(chunks, kind)
    if pa.types.is_union(kind):
        array = _joined(chunks)
        return lambda at: pa.concat_arrays([array[:0], *(array[i : i + 1] for i in at.tolist())])
    return _of_lists(chunks, kind)


def _of_text(column: Any) -> Taker:
    """Arrow fetches text several times more slowly, since it waits for each string in turn."""
    text, kind = _arrow.read_column(column, "table"), column.type
    assert isinstance(text, Text)
    dtype = np.dtype(np.int32 if pa.types.is_string(kind) else np.int64)

    def take(at: np.ndarray) -> Any:
        extents, nulls = text.extents(at), text.nulls_at(at)
        if int(extents[1::2].sum()) >> 8 * dtype.itemsize - 1:
            raise OverflowError
        offsets, data = packed(extents)
        buffers = pa.py_buffer(offsets.astype(dtype, copy=False)), pa.py_buffer(data)
        validity = None if nulls is None else _bitmap(~nulls)
        return pa.Array.from_buffers(kind, at.size, [validity, *buffers])

    return take


def _in_chunks(take: Taker, positions: np.ndarray) -> list[Any]:
    try:
        return [take(positions)]
    except OverflowError:
        halves = np.array_split(positions, 2)
        return [chunk for half in halves for chunk in _in_chunks(take, half)]


def take_column(column: Any, positions: np.ndarray) -> Any:
    """The rows at positions that all exist. They are chunked if the column is."""
    if not len(column):
        return column
    kind, is_one_chunk = column.type, isinstance(column, pa.Array) or column.num_chunks == 1
    is_text = pa.types.is_string(kind) or pa.types.is_large_string(kind)
    if is_text and (positions.size > _MAX_FEW_STRINGS or not is_one_chunk):
        take = _of_text(column)
    elif is_text or pa.types.is_primitive(kind) or _suits_arrow(kind, is_one_chunk):
        return column.take(positions)
    else:
        take = _taker(chunks_of(column))
    if isinstance(column, pa.ChunkedArray):
        return pa.chunked_array(_in_chunks(take, positions), column.type)
    return take(positions)
