"""Binary search of many queries at once."""

from kvsort._kernels.declare import kernel, parallel
from kvsort._kernels.partition import BLOCK, rank_block
from kvsort._kernels.ranks import rank_of
from kvsort._kernels.simd import LANES, gather, load_whole, select, store, store_whole
from kvsort._kernels.span import Span, clear, on_stack, part
from kvsort._ordering import KeyOrder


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
    ranks, lows = on_stack(BLOCK, queries), on_stack(BLOCK, 64)
    for first in range(start, stop, BLOCK):
        size = rank_block(queries, first, stop, order, ranks)
        clear(lows)
        # Each answer is one of the `choices` places from its `low`.
        choices = sorted_keys.size + 1
        while choices > 1:
            half = choices >> 1
            for i in range(0, size, LANES):
                low, query = load_whole(lows, i), load_whole(ranks, i)
                probe = rank_of(gather(sorted_keys, low + (half - 1)), order)
                beyond = probe <= query if right else probe < query
                store_whole(lows, i, select(beyond, low + half, low))
            choices -= half
        for i in range(0, size, LANES):
            store(part(places, first, size), i, load_whole(lows, i))
