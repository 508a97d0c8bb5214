"""Sliding a window over a block of keys whose ranks within the block are known.

The window is then a set of distinct ranks, and each step adds the keys that come and removes those
that go. Missing keys have ranks too, above all the others, so they pass through the set without
ever being chosen.
"""

from typing import NamedTuple

from kvsort._jit.declare import inline, routine, unrolled
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.dialect.floats import float_at
from kvsort._jit.dialect.loads_and_stores import load_whole_wide, store_whole
from kvsort._jit.dialect.moves import as_float, nth_set_bit
from kvsort._jit.dialect.scalar import bit_count, float_bits, least, most, trailing_zeros
from kvsort._jit.dialect.simd import WIDE, as_lanes, wide_numbers
from kvsort._jit.dialect.span import Span, Span64, as_items, bits_of, clear, on_stack, subspan
from kvsort._keys.rounding import AS_BOOL, AS_FLOAT, AS_SIGNED, halves
from kvsort._ops.quantile.definition import NAN, Blending, blend
from kvsort._ops.rolling.bit_set import first_leaf, next_leaf, previous_leaf, toggle, words_needed

RANK_METHODS = ("average", "min", "max")
_AVERAGE, _MIN, _MAX = range(3)
_NODE_BITS = WIDE.bit_length() - 1


class Windows(NamedTuple):
    """By time, each place has the start and the end of its window. By count, those are absent."""

    before: int  # The places of a window by count before its own, and after it.
    after: int
    starts: Span64
    ends: Span64


@inline
def window_at(windows: Windows, place: int, length: int) -> tuple[int, int]:
    """The start and the end. Neither is less than that of the place before."""
    if is_present(windows.starts):
        return windows.starts[place], windows.ends[place]
    return most(place - windows.before, 0), least(place + windows.after + 1, length)


class Block(NamedTuple):
    """The keys from place `origin` on, which are all that the windows from place `first` hold."""

    ranks: Span  # For each key. They are a permutation.
    present: int  # Keys of lower ranks are neither NaN nor null.
    # For a quantile, the key as a float64. For a rank, two words of 32 bits: the first rank of its
    # ties, and for that first one also the last.
    by_rank: Span64
    windows: Windows
    origin: int
    first: int


class Statistic(NamedTuple):
    min_count: int
    rank_method: int  # -1 for quantiles.
    pct: bool
    lines: int  # Of results: one for each quantile.
    # For quantiles: a line of `find_places` for each count of keys from 0.
    places: Span64
    shares: Span64
    blending: Blending


@inline
def places_among(statistic: Statistic, count: int, line: int) -> tuple[int, int, float]:
    """The nearer and the farther place around one quantile, and the latter's share."""
    places, at = statistic.places, count * statistic.lines
    near, far = places[2 * at + line], places[2 * at + statistic.lines + line]
    return near, far, as_float(statistic.shares[at + line])


class Decoding(NamedTuple):
    reading: int
    table: Span64  # For floats of under 32 bits: each one's value as a float64. Otherwise absent.


@inline
def value_at(keys: Span, index: int, decoding: Decoding) -> float:
    if bits_of(keys) <= 16 and is_present(decoding.table):
        return as_float(decoding.table[keys[index]])
    if bits_of(keys) == 8 and decoding.reading == AS_BOOL:
        return 1.0 if keys[index] else 0.0
    if decoding.reading == AS_FLOAT:
        return float_at(keys, index)
    spare = 64 - bits_of(keys) if decoding.reading == AS_SIGNED else 0
    high, low = halves(keys[index] << spare >> spare, decoding.reading)
    return high + low


@inline
def scratch_words(size: int) -> int:
    """Enough for either slide over a block of up to `size` keys."""
    return words_needed(size) + (size >> 6) + 8 * WIDE


@unrolled
@routine
def slide_quantile(
    block: Block, statistic: Statistic, line: int, scratch: Span64, results: Span64
) -> None:
    """A cursor stays on the word that holds the wanted rank, and knows the count of bits before it.

    That count changes by at most one for each key that comes or goes, so the cursor seldom moves.
    """
    ranks, present, values, windows, origin, first = block
    tree, leaves = subspan(scratch, 0, words_needed(ranks.size)), first_leaf(ranks.size)
    clear(tree)
    cursor, before, count, added, removed = 0, 0, 0, origin, origin
    for j in range(results.size):
        start, end = window_at(windows, first + j, origin + ranks.size)
        while added < end:
            rank, added = ranks[added - origin], added + 1
            toggle(tree, 64 * leaves + rank)
            count, before = count + (rank < present), before + (rank >> 6 < cursor)
        while removed < start:
            rank, removed = ranks[removed - origin], removed + 1
            toggle(tree, 64 * leaves + rank)
            count, before = count - (rank < present), before - (rank >> 6 < cursor)
        result = NAN
        if count >= statistic.min_count:
            near, far, share = places_among(statistic, count, line)
            wanted = least(near, far)
            # The set holds `count` ranks and `wanted` is less, so each move finds a word.
            while wanted < before:
                cursor = previous_leaf(tree, leaves + cursor) - leaves
                before -= bit_count(tree[leaves + cursor])
            while wanted >= before + bit_count(tree[leaves + cursor]):
                before += bit_count(tree[leaves + cursor])
                cursor = next_leaf(tree, leaves + cursor) - leaves
            bit = nth_set_bit(tree[leaves + cursor], wanted - before)
            result = as_float(values[64 * cursor + bit])
            if near != far:
                word, rest = cursor, tree[leaves + cursor] & -2 << bit
                if not rest:
                    word = next_leaf(tree, leaves + cursor) - leaves
                    rest = tree[leaves + word]
                upper = as_float(values[64 * word + trailing_zeros(rest)])
                result, upper = (result, upper) if near < far else (upper, result)
                result = blend(result, upper, share, statistic.blending)
        results[j] = float_bits(result)


@inline
def rank_between(lowest: int, highest: int, count: int, statistic: Statistic) -> float:
    """The rank of a key whose ties take the ranks from `lowest` to `highest`, among `count`."""
    method = statistic.rank_method
    rank = 0.5 * ((highest if method == _MAX else lowest) + (lowest if method == _MIN else highest))
    return rank / count if statistic.pct else rank


@inline
def _count_in_tree(words: Span64, nodes: Span, levels: int, rank: int, change: int) -> None:
    """Each node has, for each of its children, the count of ranks in the children before it."""
    words[rank >> 6] ^= 1 << (rank & 63)
    child, at, count = rank >> 6, 0, words.size
    for _ in range(levels):
        node, later = at + (child & -WIDE), as_lanes(wide_numbers() > child & (WIDE - 1), 32)
        store_whole(nodes, node, load_whole_wide(nodes, node) + later * change)
        count = (count + WIDE - 1) >> _NODE_BITS
        child, at = child >> _NODE_BITS, at + count * WIDE


@inline
def _count_below(words: Span64, nodes: Span, root: Span, levels: int, rank: int) -> int:
    total = bit_count(words[rank >> 6] & ~(-1 << (rank & 63)))
    child, at, count = rank >> 6, 0, words.size
    for _ in range(levels):
        total += nodes[at + child]
        count = (count + WIDE - 1) >> _NODE_BITS
        child, at = child >> _NODE_BITS, at + count * WIDE
    return total + root[child]


@unrolled
@routine
def slide_rank(block: Block, statistic: Statistic, scratch: Span64, results: Span64) -> None:
    """Counts the set's bits below a rank, by a tree whose nodes are vectors of running counts.

    Every step changes the root, so that stays in a register.
    """
    ranks, present, _, windows, origin, first = block
    used, ties = (ranks.size + 63) >> 6, as_items(block.by_rank, 32)
    words, nodes = subspan(scratch, 0, used), as_items(subspan(scratch, used, used + 7 * WIDE), 32)
    clear(words)
    clear(nodes)
    levels, stored = 0, on_stack(WIDE, 32)
    while used > WIDE << levels * _NODE_BITS:
        levels += 1
    shift, root, count = 6 + levels * _NODE_BITS, wide_numbers() & 0, 0
    added = removed = origin
    for j in range(results.size):
        start, end = window_at(windows, first + j, origin + ranks.size)
        while added < end:
            rank, added = ranks[added - origin], added + 1
            _count_in_tree(words, nodes, levels, rank, 1)
            root, count = root + (wide_numbers() > rank >> shift), count + (rank < present)
        while removed < start:
            rank, removed = ranks[removed - origin], removed + 1
            _count_in_tree(words, nodes, levels, rank, -1)
            root, count = root - (wide_numbers() > rank >> shift), count - (rank < present)
        rank, result = ranks[first + j - origin], NAN
        if count >= statistic.min_count and rank < present:
            store_whole(stored, 0, root)
            # The sort is stable, so the newest key is the last of its ties in the window.
            low = ties[2 * rank]
            high = rank if first + j + 1 == end else ties[2 * low + 1]
            is_held = words[high >> 6] >> (high & 63) & 1
            highest = lowest = _count_below(words, nodes, stored, levels, high) + is_held
            if statistic.rank_method != _MAX and low != high:
                lowest = _count_below(words, nodes, stored, levels, low) + 1
            result = rank_between(lowest, highest, count, statistic)
        results[j] = float_bits(result)
