"""Binary search of many queries at once."""

from kvsort._encoding.codes import code_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import kernel, parallel
from kvsort._jit.simd import LANES, gather, load_whole, select, store, store_whole
from kvsort._jit.span import Span, clear, on_stack, part
from kvsort._sort.long.scatter import BLOCK, code_block


@parallel
@kernel
def search(
    start: int,
    stop: int,
    sorted_keys: Span,
    order: KeyOrder,
    queries: Span,
    right: bool,
    places: Span,
) -> None:
    """A block of queries takes each step together, so their cache misses overlap."""
    codes, lows = on_stack(BLOCK, queries), on_stack(BLOCK, 64)
    for first in range(start, stop, BLOCK):
        size = code_block(queries, first, stop, order, codes)
        clear(lows)
        # Each answer is one of the `choices` places from its `low`.
        choices = sorted_keys.size + 1
        while choices > 1:
            half = choices >> 1
            for i in range(0, size, LANES):
                low, query = load_whole(lows, i), load_whole(codes, i)
                probe = code_of(gather(sorted_keys, low + (half - 1)), order)
                beyond = probe <= query if right else probe < query
                store_whole(lows, i, select(beyond, low + half, low))
            choices -= half
        for i in range(0, size, LANES):
            store(part(places, first, size), i, load_whole(lows, i))
