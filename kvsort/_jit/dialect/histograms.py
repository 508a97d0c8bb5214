"""Histograms of small numbers, and the scatter of a counting sort.

A read may have to wait until the addresses of earlier writes are known. So both go in batches,
whose reads come first: that takes half the time of one number after another.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils

from kvsort._jit.dialect.intrinsic import intrinsic, literal_intrinsic
from kvsort._jit.dialect.span import INT64, SpanType, address, build_prefetch, resize, span_as

# With more, a batch no longer fits x86's sixteen registers.
_BATCH = 8
_BYTES = SpanType(8)


def _in_batches(
    context: Any, builder: Any, numbers: Any, counts: Any, use: Callable[[Any, list[Any]], None]
) -> None:
    """Add one to each number's count. `use` gets a batch's first index, and the counts before."""

    def count(first: Any, size: int) -> None:
        batch, before = address(context, builder, numbers, first, INT64(size)), []
        for number in [builder.load(builder.gep(batch, [INT64(i)])) for i in range(size)]:
            counter = address(context, builder, counts, resize(builder, number, INT64), INT64(1))
            before.append(builder.load(counter))
            builder.store(builder.add(before[-1], before[-1].type(1)), counter)
        use(first, [resize(builder, each, INT64) for each in before])

    end = builder.extract_value(numbers, 1)
    whole = builder.and_(end, INT64(-_BATCH))
    for start, stop, size in (INT64(0), whole, _BATCH), (whole, end, 1):
        with cgutils.for_range_slice(builder, start, stop, INT64(size)) as (first, _):
            count(first, size)


@intrinsic
def histogram(typing: Any, numbers: Any, counts: Any) -> Any:
    """`counts[number] += 1` for each number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _in_batches(context, builder, arguments[0], arguments[1], lambda *_: None)
        return context.get_dummy_value()

    return types.none(numbers, counts), generate


@literal_intrinsic
def counting_scatter(
    typing: Any, items: Any, size: Any, numbers: Any, places: Any, target: Any, ahead: Any
) -> Any:
    """Copy each item, of a constant `size` in bytes, to its number's place, which then moves on.

    Unless the constant `ahead` is 0, it prefetches the memory that many bytes past each write.
    """
    if not isinstance(size, types.IntegerLiteral) or not isinstance(ahead, types.IntegerLiteral):
        return None
    width = INT64(size.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = span_as(context, builder, arguments[0], items, _BYTES)
        result = span_as(context, builder, arguments[4], target, _BYTES)

        def move(first: Any, found: list[Any]) -> None:
            for i, place in enumerate(found):
                at = builder.mul(builder.add(first, INT64(i)), width)
                old = address(context, builder, source, at, width)
                new = address(context, builder, result, builder.mul(place, width), width)
                cgutils.raw_memcpy(builder, new, old, width, 1)
                if ahead.literal_value:
                    build_prefetch(builder, new, INT64(ahead.literal_value))

        _in_batches(context, builder, arguments[2], arguments[3], move)
        return context.get_dummy_value()

    return types.none(items, size, numbers, places, target, ahead), generate
