"""Sliding a window over a block of keys whose ranks within the block are known.

The window is then a set of distinct ranks, and each step adds one and removes one. Missing keys
have ranks too, above all the others, so they pass through the set without ever being chosen.
"""

from typing import NamedTuple

from kvsort._jit.declare import inline, routine, unrolled
from kvsort._jit.dialect.floats import float_at
from kvsort._jit.dialect.loads_and_stores import load_whole_wide, store_whole
from kvsort._jit.dialect.moves import as_float, nth_set_bit
from kvsort._jit.dialect.scalar import bit_count, float_bits, least, trailing_zeros
from kvsort._jit.dialect.simd import WIDE, as_lanes, wide_numbers
from kvsort._jit.dialect.span import Span, Span64, as_items, bits_of, clear, on_stack, subspan
from kvsort._keys.rounding import AS_FLOAT, AS_SIGNED, halves
from kvsort._ops.quantile.definition import NAN, Blending, blend
from kvsort._ops.rolling.bit_set import first_leaf, next_leaf, previous_leaf, toggle, words_needed

RANK_METHODS = ("average", "min", "max")
_AVERAGE, _MIN, _MAX = range(3)
_NODE_BITS = WIDE.bit_length() - 1


class Block(NamedTuple):
    """Result `j` has the window from key `first_start + j` up to key `first_end + j`, inclusive.

    Both ends may lie outside the block, which then begins or ends with its row.
    """

    ranks: Span  # For each key. They are a permutation.
    present: int  # Keys of lower ranks are neither NaN nor null.
    by_rank: Span64  # For a quantile, the key as a float64. For a rank, the first rank of its ties.
    first_start: int
    first_end: int


class Statistic(NamedTuple):
    min_count: int
    rank_method: int  # -1 for a quantile.
    # For a quantile: a line of `find_places` for each count of keys from 0.
    places: Span64
    shares: Span64
    blending: Blending


class Decoding(NamedTuple):
    reading: int  # Of keys of 32 or 64 bits.
    table: Span64  # For narrower keys: each one's value as a float64.


@inline
def value_at(keys: Span, index: int, decoding: Decoding) -> float:
    if bits_of(keys) <= 16:
        return as_float(decoding.table[keys[index]])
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
def slide_quantile(block: Block, statistic: Statistic, scratch: Span64, results: Span64) -> None:
    """A cursor stays on the word that holds the wanted rank, and knows the count of bits before it.

    That count changes by at most one a step, so the cursor seldom moves.
    """
    ranks, present, values, first_start, first_end = block
    min_count, _, places, shares, blending = statistic
    tree, leaves = subspan(scratch, 0, words_needed(ranks.size)), first_leaf(ranks.size)
    clear(tree)
    origin, cursor, before, count = 64 * leaves, 0, 0, 0
    for i in range(least(first_end, ranks.size)):
        toggle(tree, origin + ranks[i])
        count += ranks[i] < present
    for j in range(results.size):
        if first_end + j < ranks.size:
            rank = ranks[first_end + j]
            toggle(tree, origin + rank)
            count, before = count + (rank < present), before + (rank >> 6 < cursor)
        result = NAN
        if count >= min_count:
            near, far, share = places[2 * count], places[2 * count + 1], as_float(shares[count])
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
                result = blend(result, upper, share, blending)
        results[j] = float_bits(result)
        if first_start + j >= 0:
            rank = ranks[first_start + j]
            toggle(tree, origin + rank)
            count, before = count - (rank < present), before - (rank >> 6 < cursor)


@inline
def rank_between(lowest: int, highest: int, method: int) -> float:
    """The rank of a key whose ties take the ranks from `lowest` to `highest`."""
    return 0.5 * ((highest if method == _MAX else lowest) + (lowest if method == _MIN else highest))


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
    ranks, present, first_ties, first_start, first_end = block
    min_count, method, _, _, _ = statistic
    used = (ranks.size + 63) >> 6
    words, nodes = subspan(scratch, 0, used), as_items(subspan(scratch, used, used + 7 * WIDE), 32)
    clear(words)
    clear(nodes)
    levels, stored = 0, on_stack(WIDE, 32)
    while used > WIDE << levels * _NODE_BITS:
        levels += 1
    shift, root, count = 6 + levels * _NODE_BITS, wide_numbers() & 0, 0
    for j in range(-first_end, results.size):
        rank = ranks[first_end + j]
        _count_in_tree(words, nodes, levels, rank, 1)
        root, count = root + (wide_numbers() > rank >> shift), count + (rank < present)
        if j < 0:
            continue
        result = NAN
        if count >= min_count and rank < present:
            store_whole(stored, 0, root)
            # The sort is stable, so the newest key is the last of its ties in the window.
            highest = lowest = _count_below(words, nodes, stored, levels, rank) + 1
            if method != _MAX and first_ties[rank] != rank:
                lowest = _count_below(words, nodes, stored, levels, first_ties[rank]) + 1
            result = rank_between(lowest, highest, method)
        results[j] = float_bits(result)
        if first_start + j >= 0:
            rank = ranks[first_start + j]
            _count_in_tree(words, nodes, levels, rank, -1)
            root, count = root - (wide_numbers() > rank >> shift), count - (rank < present)
