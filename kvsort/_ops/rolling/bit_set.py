"""A set of ranks, as a tree of 64-bit words that can skip any gap in logarithmic time.

Bit `i` of the whole tree is set if word `i` is not zero, so word 1 is the root. The ranks' own bits
are in the words from `first_leaf`, a power of 64, on.
"""

from kvsort._jit.declare import inline, routine
from kvsort._jit.dialect.scalar import bit_length, trailing_zeros
from kvsort._jit.dialect.span import Span


@inline
def first_leaf(size: int) -> int:
    """For a set of ranks below `size`."""
    leaf = 1
    while 64 * leaf < size:
        leaf <<= 6
    return leaf


@inline
def words_needed(size: int) -> int:
    return first_leaf(size) + ((size + 63) >> 6)


@inline
def toggle(tree: Span, bit: int) -> None:
    """Add a bit that is clear, or remove one that is set."""
    while True:
        word = bit >> 6
        old = tree[word]
        new = tree[word] = old ^ 1 << (bit & 63)
        if ((old != 0) & (new != 0)) | (word == 1):
            return
        bit = word


@routine
def next_leaf(tree: Span, leaf: int) -> int:
    """The first word after `leaf` that is not zero. There must be one."""
    node, depth = leaf, 0
    while not tree[node >> 6] & -2 << (node & 63):
        node, depth = node >> 6, depth + 1
    node = (node & -64) + trailing_zeros(tree[node >> 6] & -2 << (node & 63))
    for _ in range(depth):
        node = 64 * node + trailing_zeros(tree[node])
    return node


@routine
def previous_leaf(tree: Span, leaf: int) -> int:
    """The last word before `leaf` that is not zero. There must be one."""
    node, depth = leaf, 0
    while not tree[node >> 6] & ~(-1 << (node & 63)):
        node, depth = node >> 6, depth + 1
    node = (node & -64) + bit_length(tree[node >> 6] & ~(-1 << (node & 63))) - 1
    for _ in range(depth):
        node = 64 * node + bit_length(tree[node]) - 1
    return node
