"""Words that are nearly in order, or nearly reversed: take out the strays, sort, merge back."""

from kvsort._jit.declare import inline, routine
from kvsort._jit.scalar import below, least, trailing_zeros
from kvsort._jit.simd import LANES, lane_bits, load, load_whole, mirrored, store, store_whole
from kvsort._jit.span import Span, copy, part
from kvsort._sort.cached.words import MAX_FEW, rising_end, sort_words

# Giving up on random words costs as much as sorting some 30 of them, which short rows would feel.
MIN_LENGTH_TO_TRY = 256
# A stray costs about five times what sorting a word does, so the search ends when a fifth of the
# words seen, beyond this allowance, are strays.
STRAY_ALLOWANCE = 8
WORDS_PER_STRAY = 5


@inline
def _split_off_strays(words: Span, spare: Span) -> int:
    """Copy a rising subsequence to the front of `spare`, and the rest to its back.

    A word that falls takes the last one kept with it. Since one of the two must be a stray, that
    drops at most twice the fewest possible. Returns how many were kept, or 0 on giving up.
    """
    kept, strays = 0, 0
    while kept + strays < words.size:
        seen = kept + strays
        word = words[seen]
        if kept and below(word, spare[kept - 1]):
            if (strays - STRAY_ALLOWANCE) * WORDS_PER_STRAY > seen:
                return 0
            kept, strays = kept - 1, strays + 2
            spare[words.size - strays + 1] = spare[kept]
            spare[words.size - strays] = word
        else:
            size = rising_end(words, seen, words.size) - seen
            copy(part(words, seen, size), part(spare, kept, size))
            kept += size
    return kept


@routine
def _merge(kept: Span, strays: Span, words: Span) -> None:
    taken = 0
    for number in range(strays.size):
        stray = strays[number]
        while taken < kept.size:
            run = load(kept, taken)
            store(words, taken + number, run)
            later = lane_bits(run > stray)
            if later:
                taken += trailing_zeros(later)
                break
            taken = least(taken + LANES, kept.size)
        words[taken + number] = stray
    rest = kept.size - taken
    copy(part(kept, taken, rest), part(words, words.size - rest, rest))


@routine
def _reverse(words: Span) -> None:
    low, high = 0, words.size
    while high - low >= 2 * LANES:
        front, back = load_whole(words, low), load_whole(words, high - LANES)
        store_whole(words, low, mirrored(back))
        store_whole(words, high - LANES, mirrored(front))
        low, high = low + LANES, high - LANES
    while low < high - 1:
        words[low], words[high - 1] = words[high - 1], words[low]
        low, high = low + 1, high - 1


@routine
def sort_adaptively(words: Span, spare: Span, position_bits: int) -> None:
    """As `sort_words`, but several times faster on words that are nearly in either order."""
    falling = words.size > MAX_FEW and (
        lane_bits(load_whole(words, 1) < load_whole(words, 0)) == (1 << LANES) - 1
    )
    if falling:
        _reverse(words)
    turn = rising_end(words, 0, words.size)
    if turn == words.size:
        return
    if words.size > MAX_FEW and rising_end(words, turn, words.size) == words.size:
        copy(words, spare)
        first, second = part(spare, 0, turn), part(spare, turn, words.size - turn)
        longer, shorter = (first, second) if first.size > second.size else (second, first)
        _merge(longer, shorter, words)
        return
    kept = _split_off_strays(words, spare) if words.size >= MIN_LENGTH_TO_TRY else 0
    if kept:
        # Strays are out of input order, so their positions must be sorted with the rest.
        strays = part(spare, kept, words.size - kept)
        sort_words(strays, words, 0)
        _merge(part(spare, 0, kept), strays, words)
        return
    if falling:
        _reverse(words)
    sort_words(words, spare, position_bits)
