"""The task graphs: a sample sort, and a tree of selections."""

import collections
import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from kvsort._dask import parcels, splitters, tasks
from kvsort._dask.blocks import Array, Chunks, in_rows, rechunked
from kvsort._ops.blocks import Order

# More rounds of exchange need fewer tasks, but each moves all the data. A task takes about as long
# as moving this many bytes. However large the chunks, the scheduler must hold the graph.
BYTES_PER_TASK = 1 << 19
MAX_FAN = 32
# Each level of the sample's tree makes a result's task sort about 1 / SAMPLES_PER_CHUNK more keys
# than it keeps. Large chunks can afford more samples than that.
SAMPLES_PER_CHUNK = 32
KEYS_PER_SAMPLE = 256
# Samples and selections can be as large as a chunk, so a task merges only this many.
MERGED_AT_ONCE = 4

Key = tuple[Any, ...]
Index = tuple[int, ...]


class Graph:
    def __init__(self, inputs: list[Array], *options: Any) -> None:
        self.inputs, self.token = inputs, tokenize(*inputs, *options)
        self.tasks: dict[Key, Any] = {}

    def add(self, task: partial, *needs: Key | list[Key]) -> Key:
        """Constants go in the `partial`, where Dask cannot take them for keys."""
        key = f"{task.func.__name__}-{self.token}", len(self.tasks)
        self.tasks[key] = task, *needs
        return key

    def reduce(self, task: partial, keys: list[Key]) -> Key:
        while len(keys) > 1:
            starts = range(0, len(keys), MERGED_AT_ONCE)
            keys = [self.add(task, keys[start : start + MERGED_AT_ONCE]) for start in starts]
        return keys[0]

    def rows(self) -> Iterator[tuple[Index, list[list[Key]]]]:
        """For each line of blocks along the keys' last axis: its index, and each block's arrays."""
        *outer, along = self.inputs[0].numblocks
        for row in np.ndindex(*outer):
            indices = [(*row, number) for number in range(along)]
            yield (
                row,
                [[_block_key(a.name, index, a.ndim) for a in self.inputs] for index in indices],
            )

    def objects(self, keys: list[Key]) -> Array:
        """The results of some tasks, whatever they are, as the chunks of an array to depend on."""
        name = f"objects-{self.token}"
        self.tasks |= {(name, number): key for number, key in enumerate(keys)}
        graph = HighLevelGraph.from_collections(name, self.tasks, self.inputs)
        return da.Array(graph, name, ((1,) * len(keys),), object)

    def arrays(self, blocks: dict[Index, Key], kinds: list[tuple[Chunks, Any]]) -> list[Array]:
        """Lazy arrays of these chunks and dtypes, from blocks that hold a part of each."""
        graph = HighLevelGraph.from_collections(f"kvsort-{self.token}", self.tasks, self.inputs)
        results = []
        for number, (chunks, dtype) in enumerate(kinds):
            name, layer = f"sorted{number}-{self.token}", {}
            for index, block in blocks.items():
                key = _block_key(name, index, len(chunks))
                shape = tuple(sizes[i] for sizes, i in zip(chunks, key[1:], strict=True))
                layer[key] = partial(tasks.array_of, number, shape), block
            whole = HighLevelGraph(
                {**graph.layers, name: layer},
                {**graph.dependencies, name: {f"kvsort-{self.token}"}},
            )
            results.append(da.Array(whole, name, chunks, dtype))
        return results


def _block_key(name: str, index: Index, ndim: int) -> Key:
    return name, *index, *[0] * (ndim - len(index))


def _origins(sizes: Sequence[int]) -> list[int]:
    return [0, *itertools.accumulate(sizes[:-1])]


def _best_fan(count: int, chunk_bytes: int) -> int:
    """How many parcels a chunk should send in each round, to reach `count` addresses."""

    def cost(fan: int) -> float:
        rounds = next(r for r in itertools.count(1) if count <= fan**r)
        return rounds * (fan + 1 + chunk_bytes / BYTES_PER_TASK)

    return min(range(2, MAX_FAN + 1), key=cost)


def _route(graph: Graph, sent: list[Key]) -> dict[int, list[Key]]:
    """The parcels that reach each address. A round settles one more of an address's digits."""
    count, held, settled = len(sent), dict(enumerate(sent)), 1
    fan = _best_fan(count, sum(math.prod(a.chunksize) * a.itemsize for a in graph.inputs))
    while True:
        arriving, modulus = collections.defaultdict(list), settled * fan
        for node, parcel in held.items():
            for residue in range(node % settled, min(modulus, count), settled):
                part = graph.add(partial(parcels.pick, residue, modulus), parcel)
                arriving[node - node % modulus + residue].append(part)
        if modulus >= count:
            return arriving
        held = {
            node: graph.add(partial(parcels.combine), parts) for node, parts in arriving.items()
        }
        settled = modulus


def _sort_row(graph: Graph, blocks: list[list[Key]], sizes: Index, order: Order) -> list[Key]:
    if len(blocks) == 1:
        return [graph.add(partial(Order.sort, order), blocks[0])]
    chunks = [graph.add(partial(tasks.sort_part_of_row, order), block) for block in blocks]
    placed = list(zip(_origins(sizes), chunks, strict=True))
    count = max(SAMPLES_PER_CHUNK * len(sizes), max(sizes) // KEYS_PER_SAMPLE)
    samples = [graph.add(partial(splitters.sample_chunk, order, count, at), c) for at, c in placed]
    sample = graph.reduce(partial(splitters.merge_samples, order, count), samples)
    ranges = graph.add(partial(splitters.choose_ranges, sizes), sample)
    # In order, addresses would let presorted or periodic keys pile up in a few nodes on the way.
    addresses = np.random.default_rng(int(graph.token, 16)).permutation(len(sizes))
    sent = [
        graph.add(partial(parcels.address, order, at, addresses), c, ranges) for at, c in placed
    ]
    arrived = _route(graph, sent)
    return [
        graph.add(partial(parcels.deliver, order, origin, size), arrived[address])
        for origin, size, address in zip(_origins(sizes), sizes, addresses, strict=True)
    ]


def _positions_like(keys: Array, dtype: np.dtype) -> Array:
    along = da.arange(keys.shape[-1], chunks=keys.chunks[-1:], dtype=dtype)
    return da.broadcast_to(along, keys.shape, keys.chunks)


def sort_along(
    arrays: list[Array], axis: int, order: Order, index_dtype: np.dtype | None = None
) -> list[Array]:
    """The sorted arrays, each chunked as it was, and then the argsort if it has a dtype."""
    keys, last = arrays[0], arrays[0].ndim - 1
    chunkings = [array.chunks for array in arrays] + [keys.chunks]
    if not keys.size:
        return arrays + [da.zeros_like(keys, index_dtype)] * (index_dtype is not None)
    inputs = in_rows([da.moveaxis(array, axis, last) for array in arrays])
    if index_dtype is not None:
        inputs.append(_positions_like(inputs[0], index_dtype))
    graph, results = Graph(inputs, order), {}
    for row, blocks in graph.rows():
        for number, block in enumerate(_sort_row(graph, blocks, inputs[0].chunks[-1], order)):
            results[(*row, number)] = block
    outputs = graph.arrays(results, [(array.chunks, array.dtype) for array in inputs])
    return [
        rechunked(da.moveaxis(output, last, axis), chunks)
        for output, chunks in zip(outputs, chunkings, strict=False)
    ]


def select_along(keys: Array, k: int, axis: int, order: Order, dtype: np.dtype) -> list[Array]:
    """`top_k`, for a `k` that fits in a chunk."""
    keys = da.moveaxis(keys, axis, -1)
    graph, results = Graph([keys], order, k, dtype), {}
    for row, blocks in graph.rows():
        selections = [
            graph.add(partial(tasks.select_in_block, order, k, origin, dtype), *block)
            for origin, block in zip(_origins(keys.chunks[-1]), blocks, strict=True)
        ]
        results[(*row, 0)] = graph.reduce(partial(tasks.select_among, order, k), selections)
    chunks = (*keys.chunks[:-1], (k,))
    outputs = graph.arrays(results, [(chunks, keys.dtype), (chunks, dtype)])
    return [da.moveaxis(output, -1, axis) for output in outputs]
