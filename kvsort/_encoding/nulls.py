"""Keys with a mask of nulls, which has a byte for each key. What lies under a null is arbitrary."""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.codes import key_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver, inline, kernel
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.loads_and_stores import load, store
from kvsort._jit.dialect.simd import LANES, Vector, as_lanes, lane, select
from kvsort._jit.dialect.span import Bytes, Span, as_items, subspan
from kvsort._jit.parallel import parallel

# The mask of keys that have no nulls.
NO_NULLS = np.empty(0, np.bool_)


class Nullable(NamedTuple):
    """Keys whose nulls sort last, for kernels that skip those without a copy of the keys."""

    keys: Span
    nulls: Bytes  # Absent if there are none.
    order: KeyOrder


@driver
def without_nulls(keys: np.ndarray, order: KeyOrder) -> Nullable:
    return Nullable(keys, absent(np.bool_), order)


@inline
def as_nullable(keys: Span, order: KeyOrder) -> Nullable:
    """`without_nulls`, for kernels."""
    return Nullable(keys, absent(as_items(keys, 8)), order)


@inline
def last_key(keys: Span, order: KeyOrder) -> int:
    """A key that nothing sorts after. A null that reads as this key needs no other treatment."""
    return lane(key_of(as_lanes(-1, keys), order), 0)


@kernel
def find_last_key(keys: Span, order: KeyOrder) -> int:
    return last_key(keys, order)


@inline
def nullable_at(row: Nullable, start: int, count: int) -> Nullable:
    keys, nulls, order = row
    return Nullable(
        subspan(keys, start, count),
        subspan(nulls, start, count) if is_present(nulls) else nulls,
        order,
    )


@inline
def with_fill(keys: Vector, nulls: Bytes, index: int, fill: int) -> Vector:
    """The vector of keys from `index`, with `fill` in the place of each null."""
    return select(load(nulls, index) != 0, fill, keys) if is_present(nulls) else keys


@inline
def key_at(row: Nullable, index: int, fill: int) -> int:
    return fill if is_present(row.nulls) and row.nulls[index] else row.keys[index]


@parallel
@kernel
def fill_nulls(start: int, stop: int, keys: Span, nulls: Bytes, fill: int, target: Span) -> None:
    own = subspan(target, start, stop - start)
    for i in range(start, stop, LANES):
        store(own, i - start, with_fill(load(keys, i), nulls, i, fill))
