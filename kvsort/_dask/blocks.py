"""Chunking: users' Dask arrays, cut into blocks that suit the sort and are no larger than theirs.

In a list of arrays the first holds keys, and any further dimensions of the others move as a unit.
"""

import math
from functools import partial
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks
from dask.highlevelgraph import HighLevelGraph

from kvsort._containers import as_array
from kvsort._keys.forms import is_dask_array

Array: TypeAlias = Any
Chunks = tuple[tuple[int, ...], ...]


def _as_declared(block: Any, dtype: np.dtype, name: str) -> np.ndarray:
    array = as_array(block, f"a block of {name}")
    if not np.can_cast(array.dtype, dtype, "equiv"):
        raise TypeError(
            f"{name} is declared as {dtype}, but has a block of {array.dtype}: declare the dtype "
            "that its blocks have, or cast them with .map_blocks"
        )
    return array.astype(dtype, copy=False)


def _checked(array: Array, name: str) -> Array:
    """Dask takes on trust what `from_delayed` or `map_blocks` is told of the blocks."""
    meta = as_array(array._meta, name)
    return array.map_blocks(partial(_as_declared, dtype=meta.dtype, name=name), meta=meta)


def as_dask_arrays(arguments: dict[str, Any]) -> dict[str, Array]:
    """Arrays that are in memory get chunked like the first that is not."""
    lazy = {name: each for name, each in arguments.items() if is_dask_array(each)}
    for name, array in lazy.items():
        if not isinstance(array, da.core.Array):
            raise TypeError(
                f"{name} is a Dask expression, which has no lazy form here: turn off the setting "
                "array.query-planning (DASK_ARRAY__QUERY_PLANNING) before importing dask.array"
            )
        if math.isnan(array.size):
            raise ValueError(f"{name} has unknown chunk sizes: call .compute_chunk_sizes() first")
    sizes = dict(enumerate(max(size, 1) for size in next(iter(lazy.values())).chunksize))

    def chunked(array: np.ndarray) -> Array:
        chunks = tuple(sizes.get(axis, -1) for axis in range(array.ndim))
        return da.from_array(array, chunks, name=False)

    return {
        name: _checked(lazy[name], name) if name in lazy else chunked(as_array(each, name))
        for name, each in arguments.items()
    }


def rechunked(array: Array, chunks: Chunks) -> Array:
    """Dimensions after those in `chunks` are whole. No step on the way makes a larger chunk."""
    whole = tuple((size,) for size in array.shape[len(chunks) :])
    return array.rechunk(chunks + whole, block_size_limit=1, method="tasks")


def _fitted_chunks(arrays: list[Array], wanted: list[int]) -> Chunks:
    """Blocks of the `wanted` shape, cut down from the first axis to fit every array's chunks."""
    shape = arrays[0].shape
    room = min(
        math.prod(a.chunksize) // max(math.prod(a.shape[len(shape) :]), 1) for a in arrays if a.size
    )
    sizes: list[int] = []
    for size in reversed(wanted):
        sizes.insert(0, max(min(size, room), 1))
        room //= sizes[0]
    return normalize_chunks(tuple(sizes), shape)


def in_rows(arrays: list[Array]) -> list[Array]:
    """Blocks of whole rows, or of part of one row. Rows lie along the keys' last axis."""
    chunks = _fitted_chunks(arrays, [*arrays[0].chunksize[:-1], arrays[0].shape[-1]])
    return [rechunked(array, chunks) for array in arrays]


def flattened(arrays: list[Array]) -> list[Array]:
    """As `reshape(-1)` on the keys' dimensions, which Dask's own may do with far larger chunks."""
    keys = arrays[0]
    if keys.ndim == 1:
        return arrays
    shapes = [(keys.size, *array.shape[keys.ndim :]) for array in arrays]
    if not keys.size:
        return [da.empty(shape, dtype=a.dtype) for a, shape in zip(arrays, shapes, strict=True)]
    if not keys.ndim:
        return [array[None] for array in arrays]
    chunks = _fitted_chunks(arrays, list(keys.shape))
    return [_flatten_blocks(rechunked(array, chunks), keys.ndim) for array in arrays]


def _flatten_blocks(array: Array, ndim: int) -> Array:
    name, tasks, sizes = f"flatten{ndim}-{array.name}", {}, []
    zeros = (0,) * (array.ndim - ndim)
    for number, index in enumerate(np.ndindex(array.numblocks[:ndim])):
        sizes.append(math.prod(array.chunks[axis][i] for axis, i in enumerate(index)))
        shape = [sizes[-1], *array.shape[ndim:]]
        tasks[(name, number, *zeros)] = (np.reshape, (array.name, *index, *zeros), shape)
    graph = HighLevelGraph.from_collections(name, tasks, [array])
    return da.Array(graph, name, (tuple(sizes), *array.chunks[ndim:]), array.dtype)
