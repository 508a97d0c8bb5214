"""Runs of sorted chunks on their way to the chunks of the result, packed into few arrays."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from kvsort._dask.splitters import Ranges, find_ranges
from kvsort._dask.tasks import joined
from kvsort._ops.blocks import Block, Order


class Label(NamedTuple):
    address: int  # Of the result's chunk.
    origin: int  # Of the chunk that the run is from.
    skipped: int  # How many keys of that chunk come before the run.


class Parcel(NamedTuple):
    arrays: Block
    runs: np.ndarray  # A line for each: its label, and where it starts and stops in the arrays.


def _unpack(arrays: Block, runs: np.ndarray) -> Iterator[tuple[Label, Block]]:
    for *label, start, stop in runs.tolist():
        yield Label(*label), [array[start:stop] for array in arrays]


def _pack(runs: Iterable[tuple[Label, Block]]) -> Parcel:
    labels, blocks = zip(*runs, strict=True)
    edges = np.cumsum([0, *(len(block[0]) for block in blocks)])
    return Parcel(joined(blocks), np.column_stack([labels, edges[:-1], edges[1:]]))


def address(
    order: Order, origin: int, addresses: np.ndarray, chunk: Block, ranges: Ranges
) -> Parcel:
    edges = find_ranges(order, origin, chunk, ranges)
    origins = np.full(addresses.size, origin)
    return Parcel(chunk, np.column_stack([addresses, origins, edges[:, 0], edges]))


def pick(residue: int, modulus: int, parcel: Parcel) -> Parcel:
    """A copy, so that the whole need not stay in memory for the sake of a part."""
    return _pack(_unpack(parcel.arrays, parcel.runs[parcel.runs[:, 0] % modulus == residue]))


def combine(parcels: list[Parcel]) -> Parcel:
    return _pack(run for parcel in parcels for run in _unpack(*parcel))


def deliver(order: Order, origin: int, size: int, parcels: list[Parcel]) -> Block:
    """The `size` keys from `origin` on in the sorted row, with their values."""
    runs = sorted(
        (run for each in parcels for run in _unpack(*each)), key=lambda run: run[0].origin
    )
    start = origin - sum(label.skipped for label, _ in runs)
    return [array[start : start + size] for array in order.sort(joined(block for _, block in runs))]
