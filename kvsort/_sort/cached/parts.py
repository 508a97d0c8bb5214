"""A *part* is one of quicksort's subproblems: the keys for a stretch of the result's places.

They lie at those same places, as prefixes and indices, in one half of the `Buffers`.
"""

from typing import NamedTuple

from kvsort._jit.declare import inline
from kvsort._jit.dialect.span import Span, subspan
from kvsort._sort.cached.words import SLACK

# The flags of a part's state.
SIDE = 1  # It is in the second half of the buffers.
REVERSED = 2  # Its keys are in the reverse of their input order.
CUT = 4  # Its prefixes have lost low bits, so equal ones may stand for different keys.
STALE = 8  # Its prefixes are all equal, and must be made anew from the keys.
UNMOVED = 16  # Its indices are still 0, 1, 2 and so on.
# Above the flags is the count of bad pivots in a row that led to it.
BAD_PIVOTS_SHIFT = 5


class Part(NamedTuple):
    start: int
    size: int
    low: int  # No prefix is outside these.
    high: int
    state: int


class Buffers(NamedTuple):
    """Scratch. The first two each have two halves, with `SLACK` after a row's keys."""

    prefixes: Span
    indices: Span
    # A count, and then a stack of parts. All but the top one are disjoint and have over 16 keys.
    waiting: Span


_FIELDS = len(Part._fields)


@inline
def scratch_needed(size: int) -> int:
    """In 32-bit words: about 17 bytes a key."""
    return 4 * (size + SLACK) + _FIELDS * ((size >> 4) + 2)


@inline
def buffers_in(scratch: Span, size: int) -> Buffers:
    both = 2 * (size + SLACK)
    rest = scratch.size - 2 * both
    return Buffers(
        subspan(scratch, 0, both), subspan(scratch, both, both), subspan(scratch, 2 * both, rest)
    )


@inline
def halves_of(both: Span, current: Part, extra: int) -> tuple[Span, Span]:
    """A part's items, and the same places in the other half, each with up to `SLACK` more."""
    half, size = both.size >> 1, current.size + extra
    here = subspan(both, current.start + (current.state & SIDE) * half, size)
    return here, subspan(both, current.start + (~current.state & SIDE) * half, size)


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
