"""One counting pass, for prefixes that take few values."""

from kvsort._jit.declare import inline
from kvsort._jit.scalar import bit_length, most
from kvsort._jit.simd import LANES, as_lanes, lane, load_whole, running_sum, store_whole
from kvsort._jit.span import Span, clear, on_stack, part

# Counting takes two scalar passes. Splits are quicker for fewer values than the least, and with
# more than the most, the counters and the places written outgrow the first-level cache.
MIN_VALUES_TO_COUNT = 9
MAX_VALUES_TO_COUNT = 2048
# Fewer keys than this, or than there are values, take less time as words.
MIN_LENGTH_TO_COUNT = 384


@inline
def suits_counting(size: int, values: int) -> bool:
    is_long = size >= most(MIN_LENGTH_TO_COUNT, values)
    return is_long & (values >= MIN_VALUES_TO_COUNT) & (values <= MAX_VALUES_TO_COUNT)


@inline
def count_prefixes(
    prefixes: Span,
    indices: Span,
    low: int,
    high: int,
    backwards: bool,
    new_prefixes: Span,
    new_indices: Span,
) -> None:
    """Sort stably, taking the keys from the last if `backwards`. `new_prefixes` may be empty."""
    places, mask = on_stack(MAX_VALUES_TO_COUNT, 32), (1 << bit_length(high - low)) - 1
    clear(part(places, 0, mask + 1))
    for i in range(prefixes.size):
        places[(prefixes[i] - low) & mask] += 1
    before, step = as_lanes(0, places), -1 if backwards else 1
    for value in range(0, mask + 1, LANES):
        counts = load_whole(places, value)
        through = running_sum(counts)
        store_whole(places, value, before + through - (as_lanes(1, 32) if backwards else counts))
        before += lane(through, LANES - 1)
    for i in range(prefixes.size):
        prefix = prefixes[i]
        place = places[(prefix - low) & mask]
        places[(prefix - low) & mask], new_indices[place] = place + step, indices[i]
        if new_prefixes.size:
            new_prefixes[place] = prefix
