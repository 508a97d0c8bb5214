"""Top-k by blocks. The best k keys of a row lie in the k blocks whose own best keys come first.

That holds for ties too, because blocks are contiguous and the earlier block wins a tie. It costs
the same on any input, where a running threshold would let every key of a rising row through.
"""

from kvsort._kernels.declare import kernel, parallel
from kvsort._kernels.ranks import rank_of
from kvsort._kernels.scalar import below, quotient, remainder
from kvsort._kernels.simd import LANES, as_lanes, load_whole, lowest_lane, minimum
from kvsort._kernels.span import Span, copy, part
from kvsort._ordering import KeyOrder


@parallel
@kernel
def block_minima(
    start: int, stop: int, keys: Span, order: KeyOrder, length: int, shift: int, minima: Span
) -> None:
    """The lowest rank in each whole block of `1 << shift` keys, which is at least `LANES`."""
    blocks = length >> shift
    row, block = quotient(start, blocks), remainder(start, blocks)
    for number in range(start, stop):
        first = row * length + (block << shift)
        lows = as_lanes(-1, keys)
        for i in range(first, first + (1 << shift), LANES):
            lows = minimum(lows, rank_of(load_whole(keys, i), order))
        minima[number] = lowest_lane(lows)
        row, block = (row, block + 1) if block + 1 < blocks else (row + 1, 0)


@parallel
@kernel
def collect_blocks(
    first_row: int,
    end_row: int,
    keys: Span,
    length: int,
    shift: int,
    k: int,
    minima: Span,
    ranking: Span,
    chosen: Span,
    candidates: Span,
) -> None:
    """Copy each row's best `k` blocks, in their input order, and then the keys after its last block.

    `ranking` is the argsort of `minima`. `chosen` gets those `k + 1` block numbers for each row.
    """
    blocks, size, tail = length >> shift, 1 << shift, length & ((1 << shift) - 1)
    width = (k << shift) + tail
    for row in range(first_row, end_row):
        lows, numbers = part(minima, row * blocks, blocks), part(chosen, row * (k + 1), k + 1)
        last = ranking[row * blocks + k - 1]
        threshold, count = lows[last], 0
        for block in range(blocks):
            numbers[count] = block
            count += below(lows[block], threshold) | ((lows[block] == threshold) & (block <= last))
        numbers[k] = blocks
        for i in range(k + 1):
            source = part(keys, row * length + (numbers[i] << shift), size if i < k else tail)
            copy(source, part(candidates, row * width + (i << shift), source.size))


@parallel
@kernel
def keep_first(
    first_row: int,
    end_row: int,
    candidates: Span,
    ranking: Span,
    width: int,
    shift: int,
    k: int,
    chosen: Span,
    positions: Span,
    values: Span,
) -> None:
    """Write each row's first `k` of `ranking`. With no `chosen` blocks, candidates are whole rows."""
    for row in range(first_row, end_row):
        for i in range(k):
            index = ranking[row * width + i]
            values[row * k + i] = candidates[row * width + index]
            if chosen.size:
                block = chosen[row * (k + 1) + (index >> shift)]
                index = (block << shift) + (index & ((1 << shift) - 1))
            positions[row * k + i] = index
