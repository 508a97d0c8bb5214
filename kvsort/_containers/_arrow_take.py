"""Taking rows of pyarrow's columns. Its own `take` is slow on text, and refuses views, run ends and
whatever holds them.
"""

from typing import Any

import numpy as np
import pyarrow as pa  # type: ignore[import-untyped]

from kvsort._columns.text import Text, packed
from kvsort._containers import _arrow
from kvsort._sort.take import items_at


def _validity(array: Any, positions: np.ndarray) -> Any:
    return array.is_valid().take(positions).buffers()[1] if array.null_count else None


def _take_by_offsets(array: Any, positions: np.ndarray) -> Any:
    """For lists that lie one after another."""
    offsets = array.offsets.to_numpy()
    starts, lengths = offsets[positions], np.diff(offsets)[positions]
    ends = np.append(0, lengths.cumsum())
    chosen = np.repeat(starts - ends[:-1], lengths) + np.arange(ends[-1])
    buffers = [_validity(array, positions), pa.array(ends, array.offsets.type).buffers()[1]]
    children = [take_rows(array.values, chosen)]
    return pa.Array.from_buffers(array.type, positions.size, buffers, children=children)


def _take_lists(array: Any, positions: np.ndarray) -> Any:
    """Arrow takes from lists of the items' positions, and those then take the items."""
    kind, items = array.type, array.values
    if pa.types.is_fixed_size_list(kind):
        like = pa.list_(pa.int64(), kind.list_size)
    elif pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind):
        like = (pa.list_view if pa.types.is_list_view(kind) else pa.large_list_view)(pa.int64())
    else:
        return _take_by_offsets(array, positions)
    own, places = array.buffers()[: kind.num_buffers], [pa.array(np.arange(len(items)))]
    taken = pa.Array.from_buffers(like, len(array), own, -1, array.offset, places).take(positions)
    # Under a null list of fixed size, the positions are null too.
    chosen = taken.values.fill_null(0).to_numpy()
    own = taken.buffers()[: kind.num_buffers]
    return pa.Array.from_buffers(kind, len(taken), own, children=[take_rows(items, chosen)])


def _take_views(array: Any, positions: np.ndarray) -> Any:
    """The views move, and the strings stay where they are."""
    if not hasattr(array.type, "has_variadic_buffers"):  # Such a pyarrow cannot put them together.
        return pa.array(_arrow.read_column(array, "table").items(positions), array.type)
    _, views, *data = array.buffers()
    taken = items_at(np.frombuffer(views, "V16", len(array), 16 * array.offset), positions, 1)
    buffers = [_validity(array, positions), pa.py_buffer(taken.view(np.uint8)), *data]
    return pa.Array.from_buffers(array.type, positions.size, buffers)


def take_rows(array: Any, positions: np.ndarray) -> Any:
    """Arrow's own `take` where it works, and otherwise the same by the column's layout."""
    try:
        if array.type.num_fields:  # Arrow would refuse a nested column only after most of the work.
            array[:1].take(np.zeros(min(len(array), 1), np.int64))
        return array.take(positions)
    except pa.ArrowNotImplementedError:
        if isinstance(array, pa.ChunkedArray):
            array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind, count = array.type, positions.size
    if not count:
        return array[:0]
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, take_rows(array.storage, positions))
    if kind in (pa.string_view(), pa.binary_view()):
        return _take_views(array, positions)
    if pa.types.is_struct(kind):
        fields = [take_rows(array.field(at), positions) for at in range(kind.num_fields)]
        return pa.Array.from_buffers(kind, count, [_validity(array, positions)], children=fields)
    if pa.types.is_run_end_encoded(kind):
        lengths = np.diff(array.run_ends.to_numpy(), prepend=0)
        runs = np.repeat(np.arange(lengths.size), lengths)[array.offset :][positions]
        ends = np.flatnonzero(np.append(runs[1:] != runs[:-1], True))
        children = pa.array(ends + 1, kind.run_end_type), take_rows(array.values, runs[ends])
        return pa.RunEndEncodedArray.from_arrays(*children, type=kind)
    if hasattr(array, "values"):
        return _take_lists(array, positions)
    return pa.concat_arrays([array.slice(at, 1) for at in positions.tolist()])


def _take_text(column: Any, positions: np.ndarray) -> Any:
    text = _arrow.read_column(column, "table")
    assert isinstance(text, Text)
    nulls = text.nulls_at(positions)
    validity = None if nulls is None else pa.py_buffer(np.packbits(~nulls, bitorder="little"))
    buffers = [validity, *map(pa.py_buffer, packed(text.extents(positions)))]
    return pa.Array.from_buffers(pa.large_string(), positions.size, buffers)


def take_column(column: Any, positions: np.ndarray) -> Any:
    """Arrow fetches text several times more slowly, since it waits for each string in turn."""
    is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
    if is_text and positions.size and column.nbytes < 2**31:
        return _take_text(column, positions).cast(column.type)
    return take_rows(column, positions)
