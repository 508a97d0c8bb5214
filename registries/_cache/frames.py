"""The frames and columns of pandas, Polars and Arrow, taken apart into what a `TensorKey` counts.

Users store fingerprints, so these parts can never change. They are the same in every library, which
means decoding categories and making an object of each string. `visible.py` is for `memoize`, which
needs neither, and is up to 30 times as quick for leaving them as they are stored.

A column that NumPy reads whole becomes that array. The parts of any other result may still be
lists or scalars.
"""

import inspect
import re
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from .chunks import chunks_of, once_per_memory, one_chunk, per_chunk
from .compound import ANNOTATED, Compound, Node, described
from .content import kind_of
from .libraries import is_instance, library_of
from .padding import UNPADDED, is_uneven


def take_apart(value: Any) -> Node | None:
    """Return None for anything but a frame or a column."""
    if is_instance(value, "pandas", "DataFrame"):
        columns = (column for _, column in value.items())
        return _frame(_labels(value.columns), _labels(value.index), columns)
    if is_instance(value, "polars", "DataFrame"):
        value = value.clone()  # As in `_polars_values`.
        return _frame(value.columns, value.height, value.get_columns())
    if is_instance(value, "pyarrow", "Table", "RecordBatch"):
        return _frame(value.column_names, value.num_rows, value.columns)
    if is_instance(value, "pandas", "Series") and not _is_default(value.index):
        return Compound("series", (_labels(value.index), _typed(value)))
    values = _values(value)
    return None if values is None else _annotated(values, _left_out(value, values))


def _annotated(node: Node, notes: list[Compound]) -> Node:
    return Compound(ANNOTATED, (Compound("notes", tuple(notes)), node)) if notes else node


def _left_out(column: Any, values: Node) -> list[Compound]:
    """Return the zone and the order of categories that a column has and its `values` lack."""
    if is_instance(column, "pyarrow", "Array", "ChunkedArray"):
        return _arrow_notes(column)
    dtype = column.dtype
    if is_instance(column, "polars", "Series"):
        while is_instance(dtype, "polars", "Array"):
            dtype = dtype.inner
        if is_instance(dtype, "polars", "Enum"):
            return [Compound("ordered", (_values(dtype.categories),))]
        return _zone(getattr(dtype, "time_zone", None))
    if is_instance(dtype, "pandas", "ArrowDtype"):
        is_zoned = getattr(dtype.pyarrow_dtype, "tz", None) is not None
        return [] if is_zoned else _arrow_notes(_arrow_behind(column))
    if is_instance(dtype, "pandas", "CategoricalDtype"):
        return _pandas_order(dtype, values)
    if not isinstance(dtype, np.dtype) and library_of(dtype) != "pandas":
        raise TypeError(
            f"a key cannot hold all that a column of dtype {dtype} means, such as its units: "
            "convert it to a dtype of NumPy's or pandas' own"
        )
    return []


def _zone(name: str | None) -> list[Compound]:
    return [Compound("zone", (name,))] if name else []


def _pandas_order(dtype: Any, values: Node) -> list[Compound]:
    """pandas sorts even an unordered column by its categories, which ascend unless given."""
    if isinstance(values, Compound) and values.kind == "nullable":
        values = values.parts[1]
    categories = dtype.categories
    if isinstance(values, Compound) or (not dtype.ordered and categories.is_monotonic_increasing):
        return []  # A compound has the whole dtype already.
    order = _values(categories) if kind_of(np.asarray(categories)) else _labels(categories)
    return [Compound("ordered" if dtype.ordered else "categories", (order,))]


def _arrow_notes(column: Any, zones: bool = True) -> list[Compound]:
    """Look through the encodings, which `_arrow_values` undoes."""
    dtype = column.type
    if is_instance(dtype, "pyarrow", "BaseExtensionType"):
        return _arrow_notes(per_chunk(lambda chunk: chunk.storage, chunks_of(column)), zones)
    if is_instance(dtype, "pyarrow", "RunEndEncodedType"):
        return _arrow_notes(per_chunk(lambda chunk: chunk.values, chunks_of(column)), zones)
    order = []
    if is_instance(dtype, "pyarrow", "DictionaryType"):
        order = [Compound("ordered", (_values(_categories(column)),))] if dtype.ordered else []
        dtype = dtype.value_type
    return order + _zone(getattr(dtype, "tz", None) if zones else None)


def _arrow_behind(column: Any) -> Any:
    return getattr(column, "array", column).__arrow_array__()


def _values(column: Any) -> Node | None:
    if is_instance(column, "pandas", "Series", "Index") or is_instance(
        column, "pandas.api.extensions", "ExtensionArray"
    ):
        return _pandas_values(column)
    if is_instance(column, "polars", "Series"):
        return _polars_values(column)
    if is_instance(column, "pyarrow", "Array", "ChunkedArray"):
        return _arrow_values(column)
    return None


def _frame(names: Any, rows: Any, columns: Iterable[Any]) -> Compound:
    return Compound("frame", (names, rows, *map(_typed, columns)))


def _typed(column: Any) -> Node:
    node = Compound("typed", (*_type_of(column), _values(column)))
    # A type names its zone. But `_type_of` has Arrow's categories only where nothing wraps them.
    if is_instance(getattr(column, "dtype", None), "pandas", "ArrowDtype"):
        return _annotated(node, _arrow_notes(_arrow_behind(column), zones=False))
    is_arrow = is_instance(column, "pyarrow", "Array", "ChunkedArray")
    if is_arrow and not is_instance(column.type, "pyarrow", "DictionaryType"):
        return _annotated(node, _arrow_notes(column, zones=False))
    return node


def _type_of(column: Any) -> tuple[Any, ...]:
    """Return the name of a column's type, and any categories that the name leaves out."""
    if not is_instance(column, "pyarrow", "Array", "ChunkedArray"):
        dtype = column.dtype
        if is_instance(dtype, "pandas", "CategoricalDtype"):
            return str(dtype), bool(dtype.ordered), _labels(dtype.categories)
        # Older releases of Polars name an ordering that a Categorical no longer has.
        return (re.sub(r"\bCategorical\(ordering='\w+'\)", "Categorical", str(dtype)),)
    if getattr(column.type, "ordered", False):
        return str(column.type), _categories(column)
    return (str(column.type),)


def _is_default(index: Any) -> bool:
    positions = sys.modules["pandas"].RangeIndex(len(index))
    return index.names == [None] and index.dtype.kind in "iu" and index.equals(positions)


def _labels(index: Any) -> Compound:
    levels = (index.get_level_values(level) for level in range(index.nlevels))
    parts = (_label(tuple(each), {}) if each.dtype == object else _typed(each) for each in levels)
    return Compound("labels", (_label(tuple(index.names), {}), *parts))


def _label(label: Any, seen: dict[int, Compound]) -> Any:
    """Any hashable object can label a row or a column. Shared tuples stay shared."""
    if isinstance(label, tuple):
        if id(label) not in seen:
            seen[id(label)] = Compound("items", tuple(_label(item, seen) for item in label))
        return seen[id(label)]
    return label if type(label) in (str, bytes, bool, int, float) else described(label)


def _plain_or_items(array: np.ndarray) -> Node:
    return array if kind_of(array) else Compound("items", tuple(array.tolist()))


def _pandas_values(column: Any) -> Node:
    pandas, dtype = sys.modules["pandas"], column.dtype
    is_wrapper = type(column) is pandas.arrays.NumpyExtensionArray
    if is_wrapper or isinstance(dtype, np.dtype | pandas.SparseDtype):
        # Asked for NumPy's protocols, a Series would hash all its labels to see if one matches.
        plain = column.array if isinstance(column, pandas.Series) else column
        return _plain_or_items(np.asarray(plain))  # NaN and NaT are values here, as in an array.
    values = getattr(column, "array", column)
    if isinstance(dtype, pandas.ArrowDtype):
        read = _arrow_values(values.__arrow_array__())
        is_zoned = getattr(dtype.pyarrow_dtype, "tz", None) is not None
        return Compound("typed", (str(dtype), read)) if is_zoned else read
    if (nulls := np.asarray(values.isna())).any():
        return Compound("nullable", (nulls, _pandas_values(values[~nulls])))
    if isinstance(dtype, pandas.DatetimeTZDtype | pandas.PeriodDtype):
        ticks = values.asi8 if dtype.kind == "O" else np.asarray(values.tz_convert(None))
        return Compound("typed", (str(dtype), ticks))
    if isinstance(dtype, pandas.IntervalDtype):
        return Compound("typed", (str(dtype), values.left, values.right))
    read = _plain_or_items(np.asarray(values))
    if isinstance(read, Compound) and isinstance(dtype, pandas.CategoricalDtype):
        return Compound("typed", (*_type_of(values), values.codes))
    return read


def _polars_values(column: Any) -> Node:
    column = column.clone()  # Copies no data, but another thread's edit then goes to a copy.
    polars, dtype = sys.modules["polars"], column.dtype
    if column.has_nulls():
        nulls = column.is_null().to_numpy()
        return Compound("nullable", (nulls, _polars_values(column.drop_nulls())))
    if dtype == polars.Struct:
        return _frame([field.name for field in dtype.fields], len(column), column.struct.unnest())
    if dtype == polars.List:
        lengths = np.asarray(column.list.len(), np.int64)
        return Compound("lists", (lengths, _typed(_flattened(column, lengths))))
    if dtype == polars.Array:
        inner = _polars_values(_flattened(column, np.full(len(column), dtype.size)))
        if isinstance(inner, Compound):
            return Compound("arrays", (len(column), inner))
        return inner.reshape(len(column), *dtype.shape)
    if dtype == polars.Time:  # Python's times have no nanoseconds.
        return Compound("typed", (str(dtype), column.to_physical()))
    if str(dtype) in ("Int128", "UInt128"):
        return Compound("typed", (str(dtype), column.cast(polars.String)))
    if dtype == polars.String and len(column):  # `np.asarray` would give `U`.
        if column.str.ends_with("\0").any():  # It drops these.
            return column.to_numpy()
        lengths = column.str.len_chars().to_numpy()
        if is_uneven(int(lengths.max()), int(lengths.sum()), len(column)):
            return column.to_numpy().astype(UNPADDED)
    return _plain_or_items(np.asarray(column))


def _flattened(column: Any, lengths: np.ndarray) -> Any:
    """Return the items of Polars' lists. Older releases would make a null of an empty list."""
    if "empty_as_null" in inspect.signature(column.explode).parameters:
        return column.explode(empty_as_null=False)
    filled = column.filter(lengths > 0)
    return filled.explode() if len(filled) else type(column)(dtype=column.dtype.inner)


def _arrow_values(column: Any) -> Node:
    arrow, chunks = sys.modules["pyarrow"], chunks_of(column)
    kinds, dtype = arrow.types, column.type
    if isinstance(dtype, arrow.BaseExtensionType):
        stored = _arrow_values(per_chunk(lambda chunk: chunk.storage, chunks))
        if isinstance(stored, Compound) or _is_encoded(dtype.storage_type):
            return stored
        return _plain_or_items(np.asarray(one_chunk(column)))
    if _is_encoded(dtype):  # Its values can be null too.
        return _arrow_values(_decoded(chunks))
    if column.null_count:
        column = _without_views(column)
        return Compound("nullable", (np.asarray(column.is_null()), _without_nulls(column)))
    if kinds.is_struct(dtype):
        return _frame([field.name for field in dtype], len(column), column.flatten())
    if kinds.is_map(dtype):
        as_lists = arrow.list_(dtype.field(0))
        lists = per_chunk(_map_as_list, chunks) if len(column) else one_chunk(column).cast(as_lists)
        return _arrow_values(lists)
    if hasattr(chunks[0], "value_lengths"):
        lengths = np.asarray(per_chunk(lambda chunk: chunk.value_lengths(), chunks), np.int64)
        return Compound("lists", (lengths, _typed(_list_items(chunks, lengths))))
    if kinds.is_nested(dtype):
        raise TypeError(f"a key cannot hold an Arrow column of type {dtype}: cast it first")
    if kinds.is_time64(dtype):  # Python's times have no nanoseconds.
        return Compound("typed", (str(dtype), column.cast(arrow.int64())))
    return _plain_or_items(np.asarray(one_chunk(column)))


def _is_encoded(dtype: Any) -> bool:
    return is_instance(dtype, "pyarrow", "DictionaryType", "RunEndEncodedType")


def _decoded(chunks: list[Any]) -> Any:
    """Undo a dictionary or run ends. `run_end_decode` knows neither views nor dictionaries."""
    plain = once_per_memory(_without_views)

    def decode(chunk: Any) -> Any:
        if hasattr(chunk, "dictionary"):
            return plain(chunk.dictionary).take(chunk.indices)
        ends = np.asarray(chunk.run_ends)
        rows = np.arange(chunk.offset, chunk.offset + len(chunk), dtype=ends.dtype)
        return plain(chunk.values).take(ends.searchsorted(rows, "right"))

    return per_chunk(decode, chunks)


def _without_nulls(column: Any) -> Any:
    """Arrow would drop a chunk of nulls whole, with any ordered categories that it alone has."""
    if column.null_count == len(column):
        return column.drop_null()
    return per_chunk(lambda chunk: chunk.filter(chunk.is_valid()), chunks_of(column))


def _map_as_list(chunk: Any) -> Any:
    """Arrow's cast of a sliced map gives wrong runs, and can abort the process on inner maps."""
    arrow = sys.modules["pyarrow"]
    dtype, buffers = arrow.list_(chunk.type.field(0)), chunk.buffers()[:2]
    return arrow.Array.from_buffers(dtype, len(chunk), buffers, -1, chunk.offset, [chunk.values])


def _list_items(chunks: list[Any], lengths: np.ndarray) -> Any:
    """Empty list views flatten to a new array, without the categories that other chunks need."""
    if "list_view" in str(chunks[0].type).partition("<")[0] and not lengths.any():
        return max(chunks, key=len).flatten()
    return per_chunk(lambda c: c.flatten() if np.any(c.value_lengths()) else c.values[:0], chunks)


def _categories(column: Any) -> Any:
    """Return the dictionary of all chunks or, if they differ, each entry where it first occurs."""
    arrow, first_alike = sys.modules["pyarrow"], once_per_memory(lambda dictionary: dictionary)
    dictionaries = (first_alike(chunk.dictionary) for chunk in chunks_of(column))
    first, *others = {id(dictionary): dictionary for dictionary in dictionaries}.values()
    if all(map(first.equals, others)):
        return first
    entries = _without_views(arrow.concat_arrays([first, *others]))
    is_half = arrow.types.is_float16(entries.type)  # Not every release can hash these.
    return entries.view("uint16").unique().view(entries.type) if is_half else entries.unique()


def _without_views(column: Any) -> Any:
    """Arrow cannot pick items from its view types."""
    plain = {"string_view": "large_string", "binary_view": "large_binary"}.get(str(column.type))
    return column.cast(plain) if plain else column
