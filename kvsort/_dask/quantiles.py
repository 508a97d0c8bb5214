"""The task graph of exact medians and quantiles: a few rounds of `brackets`, and no shuffle."""

import math
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.graph_manipulation import bind

from kvsort._containers import as_array, refuse_losses
from kvsort._dask import brackets
from kvsort._dask.blocks import Array, as_dask_arrays, in_rows
from kvsort._dask.graphs import Graph, Key
from kvsort._encoding.rules import check_numbers
from kvsort._keys.options import integer, thread_limit
from kvsort._ops import quantile as in_memory
from kvsort._ops.quantile.arguments import Request, read_axes

# A round's sample of a row may be as long as a chunk of that row, or this long.
MIN_SAMPLE_ROOM = 1 << 14
# Each bracket needs this much of a sample, if the next round is to be left a quarter or less.
ROOM_PER_BRACKET = 1500
# Where a chunk has fewer keys of each row than this, the rows' samples would outweigh the chunks,
# so the chunks are first cut into whole rows.
MIN_KEYS_OF_ROW_IN_CHUNK = MIN_SAMPLE_ROOM // 4


def _sampling_rates(length: int, chunk_length: int, wanted: int) -> list[float]:
    """For each round. They are fixed before any key is read, and hold for any keys."""
    room, rates = max(chunk_length, MIN_SAMPLE_ROOM, wanted * ROOM_PER_BRACKET), []
    left = widest = float(length)  # The keys that a round keeps, and those of one bracket.
    while left > room:
        # A larger sample than this would take longer than the keys that it saves the next round.
        useful = (brackets.DEVIATIONS * wanted * widest * math.sqrt(left / widest)) ** (2 / 3)
        rates.append(min(room, useful) / left)
        widest = (brackets.DEVIATIONS + 1) * math.sqrt(widest / rates[-1])
        left = min(left, wanted * widest)
    return [*rates, 1.0]


def _of_block(block: np.ndarray, request: Request, axis: int | None, threads: Any) -> np.ndarray:
    return np.asarray(in_memory.quantiles(block, request, axis, None, False, None, None, threads))


def _lines_of_blocks(array: Array, whole: bool) -> dict[tuple[int, ...], list[tuple[Key, int]]]:
    """The blocks that share rows, each with its rows' length. `whole` makes all one row."""
    lines: dict[tuple[int, ...], list[tuple[Key, int]]] = {}
    for index in np.ndindex(array.numblocks):
        shape = [sizes[at] for sizes, at in zip(array.chunks, index, strict=True)]
        if all(shape):
            block = (array.name, *index), math.prod(shape) if whole else shape[-1]
            lines.setdefault(() if whole else index[:-1], []).append(block)
    return lines


def _by_rounds(array: Array, request: Request, whole: bool, dtype: np.dtype) -> Array:
    """Along the last axis, or of all the keys if `whole`. The result has one flat axis for `q`."""
    length = array.size if whole else array.shape[-1]
    chunk_length = math.prod(array.chunksize) if whole else array.chunksize[-1]
    constants = request, length, array.dtype.newbyteorder("=")
    rates, ranges = _sampling_rates(length, chunk_length, max(request.q.size, 1)), None
    for number, rate in enumerate(rates):
        # Each round computes the chunks again, once it can use them. Otherwise they would all wait
        # in memory from the first round to the last.
        keys = array if ranges is None else bind(array, ranges, seed=ranges.name)
        graph, results = (
            Graph([keys] if ranges is None else [keys, ranges], request[:4], whole, number),
            {},
        )
        step = brackets.finish if rate == 1 else brackets.next_ranges
        for line, (index, blocks) in enumerate(_lines_of_blocks(keys, whole).items()):
            before: list[Key] = [] if ranges is None else [(ranges.name, line)]
            tallies = [
                graph.add(
                    partial(brackets.tally_block, size, rate, (int(graph.token, 16), line, at)),
                    block,
                    *before,
                )
                for at, (block, size) in enumerate(blocks)
            ]
            results[index] = graph.add(partial(step, *constants), tallies, *before)
        if rate < 1:
            ranges = graph.objects(list(results.values()))
    chunks = ((request.q.size,), *(() if whole else array.chunks[:-1]))
    return graph.arrays({(0, *index): key for index, key in results.items()}, [(chunks, dtype)])[0]


def quantiles(a: Any, request: Request, axis: Any, keepdims: bool, threads: Any) -> Array:
    refuse_losses(a._meta, "a")
    array = as_dask_arrays({"a": a})["a"]
    dtype = as_array(array._meta, "a").dtype
    check_numbers(dtype, "a")
    thread_limit(threads)
    reduction = read_axes(array.shape, axis if axis is None else integer(axis, "axis"))
    shape, flat = request.q.shape + reduction.kept(keepdims), request._replace(q=request.q.ravel())
    if not array.size:
        result = in_memory.quantiles(
            np.empty(array.shape, dtype), request, axis, None, keepdims, None, None, 1
        )
        return da.from_array(np.asarray(result), -1)
    result_dtype = _of_block(np.ones(1, dtype), flat, None, 1).dtype
    if axis is None or array.ndim == 1:
        return _by_rounds(array, flat, True, result_dtype).reshape(shape)
    array = da.moveaxis(array, axis, -1)
    if array.chunksize[-1] < min(MIN_KEYS_OF_ROW_IN_CHUNK, array.shape[-1]) or 0 in sum(
        array.chunks, ()
    ):
        (array,) = in_rows([array])
    if array.numblocks[-1] > 1:
        result = _by_rounds(array, flat, False, result_dtype)
    else:
        axes, step = (
            tuple(range(1, array.ndim + 1)),
            partial(_of_block, request=flat, axis=-1, threads=threads),
        )
        result = da.blockwise(
            step,
            (0, *axes[:-1]),
            array,
            axes,
            new_axes={0: flat.q.size},
            concatenate=True,
            meta=np.empty((0,) * array.ndim, result_dtype),
        )
    return result.reshape(shape)
