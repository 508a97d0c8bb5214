"""Narrowing queries' ranges of places by one array of sorted keys, of any type."""

import bisect
import functools
from typing import Any, NamedTuple

import numpy as np

from kvsort._encoding.rules import key_order
from kvsort._keys.encoders import encoder_for
from kvsort._keys.keys import shared_columns
from kvsort._keys.queries import can_round, rounded
from kvsort._keys.stand_ins import is_plain
from kvsort._ops.search import narrow_ranges
from kvsort._sort.layout import NO_POSITIONS
from kvsort._sort.search import Lying

# Python bisects text in about the time that it takes to encode this many keys.
KEYS_PER_TEXT_QUERY = 256
# Other keys are probed in rounds, this many to a gap, and only the probes are encoded. All the
# rounds take as long as encoding `MIN_KEYS_TO_PROBE` keys, and `KEYS_PER_PROBED_QUERY` a query.
PROBES = 64
MIN_KEYS_TO_PROBE, KEYS_PER_PROBED_QUERY = 1 << 14, 1 << 10
BAD_SORTER = "sorter must hold indices into sorted_keys, but one is out of range"


class Sought(NamedTuple):
    keys: Any
    queries: Any
    descending: bool
    ordering: str

    def columns(self, sorter: np.ndarray, threads: int) -> list[Any]:
        """For each column: the keys, their order, and the queries with their leans."""
        keys, asked, descending, ordering = self
        if is_plain(keys) and can_round(asked):
            dtype = keys.dtype if keys.dtype.isnative else keys.dtype.newbyteorder()
            near, leans = rounded(asked, dtype, descending, ordering, "queries")
            among = Lying(keys, keys.strides[0], not keys.dtype.isnative, sorter)
            return [
                (
                    among,
                    key_order(dtype, descending, ordering),
                    (near, -leans if descending else leans),
                )
            ]
        encoder_for(keys.dtype, descending, ordering, "sorted_keys")  # It refuses what is no key.
        try:
            ours, theirs = shared_columns(keys, asked, descending, ordering, threads)
        except TypeError as error:
            raise TypeError(
                f"queries must be keys that compare with sorted_keys: {error}"
            ) from None
        return [
            (Lying(bits, bits.itemsize, False, sorter), order, (sought, np.zeros(1, np.int8)))
            for (bits, order), (sought, _) in zip(ours, theirs, strict=True)
        ]


def _narrow_by_text(
    keys: np.ndarray, asked: Any, descending: bool, sorter: Any, ranges: Any
) -> None:
    def key_at(place: int) -> Any:
        position = sorter[place] if sorter.size else place
        if not 0 <= position < keys.size:
            raise ValueError(BAD_SORTER)
        return keys[position]

    def sign(query: Any, place: int) -> int:
        key = key_at(place)
        return ((key > query) - (key < query)) * (-1 if descending else 1)

    for i, query in enumerate(asked.ravel().tolist()):
        search = range(keys.size), 0, int(ranges[i]), int(ranges[asked.size + i])
        key = functools.partial(sign, query)
        ranges[i] = bisect.bisect_left(*search, key=key)
        ranges[asked.size + i] = bisect.bisect_right(*search, key=key)


def _suits_bisecting(keys: Any, asked: Any) -> bool:
    if type(keys) is not np.ndarray or type(asked) is not np.ndarray:
        return False
    if keys.dtype.kind not in "SUT" or hasattr(keys.dtype, "na_object"):
        return False
    kind = bytes if keys.dtype.kind == "S" else str
    is_few = asked.size * KEYS_PER_TEXT_QUERY <= keys.size
    return is_few and all(isinstance(query, kind) for query in asked.flat)


def _narrow_by_probes(sought: Sought, sorter: np.ndarray, ranges: np.ndarray) -> None:
    """Search among a few of the keys, and add more from the gaps where the answers fell."""
    size, places = sought.keys.size, np.empty(0, np.int64)
    starts, ends = np.tile(ranges.reshape(2, -1), 2)
    lows, highs = starts, ends
    while (is_open := lows < highs).any():
        gaps = (highs - lows)[is_open, None] * np.arange(PROBES) // PROBES
        places = np.union1d(places, lows[is_open, None] + gaps)
        positions = sorter[places] if sorter.size else places
        if ((positions < 0) | (positions >= size)).any():
            raise ValueError(BAD_SORTER)
        found = np.searchsorted(places, ranges)
        probed = sought._replace(keys=sought.keys[positions])
        for among, order, queries in probed.columns(NO_POSITIONS, 1):
            narrow_ranges(among, order, queries, found, 1)
        edges = np.concatenate([[-1], places, [size]])
        lows, highs = np.maximum(edges[found] + 1, starts), np.minimum(edges[found + 1], ends)
    ranges[:] = highs


def narrow_by(sought: Sought, sorter: np.ndarray, ranges: np.ndarray, threads: int) -> None:
    """`ranges` has all the starts and then all the ends. A bad sorter may leave -1 in them."""
    keys, asked, descending, _ = sought
    is_few = MIN_KEYS_TO_PROBE + asked.size * KEYS_PER_PROBED_QUERY <= keys.size
    if (ranges < 0).any():
        return
    if _suits_bisecting(keys, asked):
        _narrow_by_text(keys, asked, descending, sorter, ranges)
    elif is_few and isinstance(keys, np.ndarray) and not (is_plain(keys) and can_round(asked)):
        _narrow_by_probes(sought, sorter, ranges)
    else:
        for among, order, queries in sought.columns(sorter, threads):
            narrow_ranges(among, order, queries, ranges, threads)
