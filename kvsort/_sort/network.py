"""Bitonic sorting networks on a *tile*: vectors of 32-bit words, a power of two of them.

Each lane is a column, and comparing two vectors compares eight pairs with no shuffle. A network
is not stable, so every word ends in its own position.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from kvsort._jit.declare import inline, routine
from kvsort._jit.simd import LANES, build_maximum, build_minimum, shuffle, vector_address
from kvsort._jit.span import INT64, Span

# A pass holds eight vectors in registers and so does three stages for one trip through memory.
GROUP = 8


def _vector_at(context: Any, builder: Any, tile: Any, number: Any) -> Any:
    return vector_address(context, builder, 32, tile, builder.mul(number, INT64(LANES)))


def _comparators(pairs: Sequence[tuple[int, int]]) -> Any:
    @intrinsic
    def apply(typing: Any, tile: Any, lower: Any, upper: Any, step: Any) -> Any:
        """Run `pairs` on four vectors from `lower` and four from `upper`, `step` apart."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            span, *halves, spacing = arguments
            offsets = [builder.mul(spacing, INT64(i)) for i in range(GROUP // 2)]
            numbers = [builder.add(half, offset) for half in halves for offset in offsets]
            pointers = [_vector_at(context, builder, span, number) for number in numbers]
            vectors = [builder.load(pointer, align=1) for pointer in pointers]
            for low, high in pairs:
                both = vectors[low], vectors[high]
                vectors[low] = build_minimum(builder, *both)
                vectors[high] = build_maximum(builder, *both)
            for vector, pointer in zip(vectors, pointers, strict=True):
                builder.store(vector, pointer, align=1)
            return context.get_dummy_value()

        return types.none(tile, types.int64, types.int64, types.int64), generate

    return apply


def _stages(*masks: int) -> list[tuple[int, int]]:
    """For each mask in turn, compare every vector with the one whose number differs by it."""
    return [(i, i ^ mask) for mask in masks for i in range(GROUP) if i < i ^ mask]


_sort_group = _comparators(_stages(1, 3, 1, 7, 2, 1))
_mirror_and_halve_twice = _comparators(_stages(7, 2, 1))
_halve_thrice = _comparators(_stages(4, 2, 1))
_halve_twice = _comparators(_stages(2, 1))
_halve_once = _comparators(_stages(1))


def _lane_merge(width: int) -> Any:
    """The stages across lanes that begin merging columns into runs of `width` of them."""

    def blend(builder: Any, bit: int, low: Any, high: Any) -> Any:
        return shuffle(builder, low, high, [i + LANES * bool(i & bit) for i in range(LANES)])

    def partners(builder: Any, vector: Any, mask: int) -> Any:
        return shuffle(builder, vector, vector, [i ^ mask for i in range(LANES)])

    def exchange(builder: ir.IRBuilder, first: Any, second: Any, mask: int) -> tuple[Any, Any]:
        other = partners(builder, second, mask)
        return build_minimum(builder, first, other), build_maximum(builder, first, other)

    @intrinsic
    def apply(typing: Any, tile: Any, top: Any, bottom: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointers = [_vector_at(context, builder, arguments[0], i) for i in arguments[1:]]
            first, second = (builder.load(pointer, align=1) for pointer in pointers)
            low, high = exchange(builder, first, second, width - 1)
            first = blend(builder, width // 2, low, high)
            second = partners(builder, blend(builder, width // 2, high, low), width - 1)
            for vector, pointer in zip((first, second), pointers, strict=True):
                for distance in (2, 1):
                    if distance < width // 2:
                        exchanged = exchange(builder, vector, vector, distance)
                        vector = blend(builder, distance, *exchanged)
                builder.store(vector, pointer, align=1)
            return context.get_dummy_value()

        return types.none(tile, types.int64, types.int64), generate

    return apply


_merge_two_lanes, _merge_four_lanes, _merge_eight_lanes = map(_lane_merge, (2, 4, 8))


@routine
def _finish_merge(tile: Span, count: int, run: int) -> None:
    """Sort each `run` of the first `count` vectors, given that every column of it is bitonic."""
    while run >= GROUP:
        run >>= 3
        for group in range(count >> 3):
            lower = ((group & -run) << 3) + (group & (run - 1))
            _halve_thrice(tile, lower, lower + 4 * run, run)
    if run > 1:
        for lower in range(0, count, GROUP):
            if run == 4:
                _halve_twice(tile, lower, lower + 4, 1)
            else:
                _halve_once(tile, lower, lower + 4, 1)


@routine
def sort_columns(tile: Span, used: int) -> None:
    """Sort each lane. Vectors from `used` up to a power of two, 8 at least, are all ones."""
    for lower in range(0, used, GROUP):
        _sort_group(tile, lower, lower + 4, 1)
    half = GROUP
    while half < used:
        step = half >> 2
        # A pair of runs whose second is all padding is sorted already.
        count = (used + half - 1) & -(2 * half)
        for group in range(count >> 3):
            start, offset = (group & -step) << 3, group & (step - 1)
            _mirror_and_halve_twice(tile, start + offset, start + half + step - 1 - offset, step)
        _finish_merge(tile, count, step)
        half <<= 1


@inline
def merge_columns(tile: Span, count: int) -> None:
    """Merge sorted lanes of `count` vectors into one run: all of lane 0, then lane 1, and so on."""
    for level in range(3):
        for top in range(count >> 1):
            if level == 0:
                _merge_two_lanes(tile, top, count - 1 - top)
            elif level == 1:
                _merge_four_lanes(tile, top, count - 1 - top)
            else:
                _merge_eight_lanes(tile, top, count - 1 - top)
        _finish_merge(tile, count, count)
