"""A *part* of a row in cache: keys, as prefixes and indices, whose places are neighbours."""

from typing import NamedTuple

from kvsort._jit.declare import inline
from kvsort._jit.dialect.span import Span, part
from kvsort._sort.cached.words import SLACK

# A part's state: which buffer it is in; whether it is reversed; whether its prefixes have lost
# bits; whether they must be made anew; whether its indices are 0, 1, 2... Above these is the count
# of lopsided splits that led to it.
SIDE, REVERSED, CUT, STALE, UNMOVED = (1 << bit for bit in range(5))
STRIKES_SHIFT = 5


class Part(NamedTuple):
    start: int
    size: int
    low: int  # No prefix is outside these.
    high: int
    state: int


class Room(NamedTuple):
    """Scratch. The first two each have two halves, with `SLACK` after a row's keys."""

    prefixes: Span
    indices: Span
    waiting: Span  # A count, and a stack of parts. They do not overlap, and have over 16 keys each.


_FIELDS = len(Part._fields)


@inline
def room_needed(size: int) -> int:
    """In 32-bit words: about 17 bytes a key."""
    return 4 * (size + SLACK) + _FIELDS * ((size >> 4) + 2)


@inline
def room_in(scratch: Span, size: int) -> Room:
    both = 2 * (size + SLACK)
    rest = scratch.size - 2 * both
    return Room(part(scratch, 0, both), part(scratch, both, both), part(scratch, 2 * both, rest))


@inline
def push(waiting: Span, later: Part) -> None:
    at = waiting[0] + 1
    waiting[at], waiting[at + 1], waiting[at + 2] = later.start, later.size, later.low
    waiting[at + 3], waiting[at + 4], waiting[0] = later.high, later.state, at + _FIELDS - 1


@inline
def pop(waiting: Span) -> Part:
    at = waiting[0] - _FIELDS + 1
    waiting[0] = at - 1
    return Part(waiting[at], waiting[at + 1], waiting[at + 2], waiting[at + 3], waiting[at + 4])
