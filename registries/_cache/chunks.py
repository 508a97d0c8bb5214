"""Arrow's columns, a chunk at a time.

`combine_chunks` is for plain values only. Merging dictionaries, it takes -0.0 for 0.0, garbles
float16, refuses nulls and overflows narrow codes.
"""

import itertools
import sys
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from .libraries import is_instance


def chunks_of(column: Any) -> list[Any]:
    """Return at least one chunk."""
    if not is_instance(column, "pyarrow", "ChunkedArray"):
        return [column]
    return column.chunks or [column.combine_chunks()]


def one_chunk(column: Any) -> Any:
    chunks = chunks_of(column)
    return chunks[0] if len(chunks) == 1 else column.combine_chunks()


def per_chunk(function: Callable[[Any], Any], chunks: list[Any]) -> Any:
    """Return the column of the results."""
    results = list(map(function, chunks))
    return results[0] if len(results) == 1 else sys.modules["pyarrow"].chunked_array(results)


def once_per_memory(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Cache a function of arrays. Chunks that share a dictionary each wrap it in a new object."""
    known: dict[Hashable, tuple[Any, Any]] = {}

    def cached(array: Any) -> Any:
        if (place := _place_of(array)) not in known:
            known[place] = array, function(array)  # Held, so that no other takes its addresses.
        return known[place][1]

    return cached


def joined_by_dictionary(chunks: list[Any]) -> Iterator[Any]:
    """Join the neighbouring chunks of a dictionary column that share their dictionary."""
    arrow = sys.modules["pyarrow"]
    for _, (first, *others) in itertools.groupby(chunks, lambda chunk: _place_of(chunk.dictionary)):
        if others:
            codes = arrow.concat_arrays([chunk.indices for chunk in (first, *others)])
            first = type(first).from_arrays(
                codes, first.dictionary, ordered=first.type.ordered, safe=False
            )
        yield first


def dictionaries_in(array: Any) -> Iterator[Any]:
    """Yield the outermost dictionaries, which are not among an array's `buffers()`."""
    if is_instance(array, "pyarrow", "DictionaryArray"):
        yield array.dictionary
    else:
        for child in _children(array):
            yield from dictionaries_in(child)


def _children(array: Any) -> list[Any]:
    if hasattr(array, "field"):
        return list(map(array.field, range(array.type.num_fields)))
    names = ("run_ends", "values") if array.type.num_fields else ("dictionary", "storage")
    return [getattr(array, name) for name in names if hasattr(array, name)]


def _place_of(array: Any) -> Hashable:
    addresses = [buffer.address if buffer else 0 for buffer in array.buffers()]
    return str(array.type), array.offset, len(array), *addresses, *map(_place_of, _children(array))
