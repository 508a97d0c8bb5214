"""A column of text or bytes, and what operations can ask of it."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from kvsort._columns.column import ALL, Column, Positions, put_nulls
from kvsort._encoding.nulls import NO_NULLS, fill_nulls
from kvsort._grouping import hashing
from kvsort._host.borrowing import pointing_into
from kvsort._jit.thread_counts import threads_for
from kvsort._sort.sampling import sample_positions
from kvsort._sort.take import items_at
from kvsort._text import extents as layouts
from kvsort._text.extents import Stored, Strings, copy_strings, locate_all, locate_at
from kvsort._text.hashing import hash_strings, table_of
from kvsort._text.sorting import MAX_STRINGS_IN_ONE_CALL, Located, number_strings

_ENCODINGS = {1: "utf-8", 4: "utf-32-le"}
# Finding one string by its position takes as long as finding this many in order.
STRINGS_LOCATED_PER_LOOKUP = 8


@dataclasses.dataclass(eq=False, kw_only=True)
class Text(Column):
    pieces: np.ndarray  # A `piece_table`.
    is_bytes: bool
    name: str  # What an error calls it, since damage is found only when a string is read.
    unit: int = 1  # The bytes of a code unit: 1 for UTF-8, or 4 for UTF-32.

    @property
    def strings(self) -> Strings:
        return Strings(self.pieces, NO_NULLS if self.nulls is None else self.nulls)

    def check(self) -> None:
        """Call this after any kernel that has read `strings`."""
        if layouts.is_damaged(self.strings):
            raise ValueError(f"{self.name} is damaged: its offsets or views point outside its data")

    def extents(self, positions: Positions, threads: int = 1) -> np.ndarray:
        if isinstance(positions, slice):
            found = np.empty(2 * self.size, np.int64)
            if self.size:
                locate_all(self.strings, found)
        elif positions.size * STRINGS_LOCATED_PER_LOOKUP >= self.size:
            each = self.extents(ALL).view("V16")
            found = items_at(each, positions.ravel(), threads).view(np.int64)
        else:
            count, own = positions.size, np.ascontiguousarray(positions, np.int64)
            found = np.empty(2 * count, np.int64)
            locate_at.in_parallel(threads_for(count, threads), count, self.strings, own, found)
        self.check()
        return pointing_into(self.pieces, found)

    def _at_extents(self, *each: np.ndarray) -> Self:
        """A column of other strings of this kind, with no nulls."""
        pieces = layouts.piece_table([at_extents(extents) for extents in each])
        shape = (sum(extents.size for extents in each) // 2,)
        return self.replace(shape=shape, pieces=pieces, nulls=None, source=None)

    def followed_by(self, other: "Text") -> Self:
        """Both columns' strings, which have one unit. Nulls become empty strings."""
        return self._at_extents(self.extents(ALL), other.extents(ALL))

    def _take(self, positions: np.ndarray) -> Self:
        return self._at_extents(self.extents(positions))

    def strings_at(self, positions: Positions) -> list[Any]:
        """As `str` or `bytes`. A null is an empty one."""
        offsets, data = packed(self.extents(positions), self.unit)
        count, raw, encoding = offsets.size - 1, data.tobytes(), _ENCODINGS[self.unit]
        whole: Any = raw if self.is_bytes else raw.decode(encoding, "surrogatepass")
        # A NUL follows each string. Splitting there is several times quicker than slicing.
        if len(found := whole.split(b"\0" if self.is_bytes else "\0")) == count + 1:
            return found[:-1]
        each = [raw[start : end - self.unit] for start, end in itertools.pairwise(offsets.tolist())]
        return each if self.is_bytes else [s.decode(encoding, "surrogatepass") for s in each]

    def _items(self, positions: Positions) -> np.ndarray:
        found = self.strings_at(positions)
        return put_nulls(np.fromiter(found, object, len(found)), self.nulls_at(positions))

    def in_unit(self, unit: int) -> "Text":
        """The same strings, encoded so that their bytes compare with those of another column."""
        if unit == self.unit:
            return self
        converted = text_of(self.strings_at(slice(None)), False, self.name, unit)
        return converted.replace(shape=self.shape, nulls=self.nulls)

    def sample(self, count: int) -> "Text":
        """One string from a random place in each of `count` equal stretches."""
        return self.take(sample_positions(self.size, count))

    def _sorted_numbers(self, threads: int) -> tuple[np.ndarray, int]:
        extents = self.extents(slice(None))
        # The narrower the characters, the more of them share a sort key.
        bits = 8 if self.unit == 1 else max(layouts.character_bits(extents), 7)
        return number_strings(Located(extents, self.unit, bits), threads)

    def _hashed_numbers(self, threads: int) -> tuple[np.ndarray, int] | None:
        """If a sample shows many repeats, only the strings that a hash table keeps are sorted."""
        sample = self.sample(hashing.sample_length(self.size))
        distinct = hashing.estimate_distinct(table_of(sample.strings, sample.size)[1])
        chunks, capacity = hashing.tables_worth_filling(self.size, distinct, threads)
        if not chunks:
            return None
        tables, counts = hashing.new_tables(chunks, capacity), np.empty(chunks, np.int64)
        own = np.empty(self.size, np.uint32)
        hash_strings.in_parallel(chunks, chunks, self.strings, tables, counts, own)
        self.check()
        if counts.min() < 0:
            return None
        extents = np.empty(2 * counts.sum(), np.int64)
        hashing.list_extents(tables, counts, extents)
        kept = self._at_extents(pointing_into(self.pieces, extents))
        lookup, count = kept._sorted_numbers(threads)
        numbers = np.empty(self.size, np.uint8) if count < 255 else own
        lookup = np.append(lookup[:1], lookup)  # A table's numbers start from 1.
        hashing.renumber.in_parallel(chunks, chunks, own, counts, lookup, numbers)
        return numbers, count

    def order_numbers(self, threads: int) -> tuple[np.ndarray, int]:
        """Numbers from 1 that compare as the strings do, and the highest. Nulls get the next."""
        is_long = self.size > MAX_STRINGS_IN_ONE_CALL
        hashed = self._hashed_numbers(threads) if is_long else None
        numbers, count = hashed or self._sorted_numbers(threads)
        if self.nulls is not None:
            fill_nulls(0, self.size, numbers, self.nulls, count + 1, numbers)
        return numbers, count


def packed(extents: np.ndarray, gap: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The int64 offsets and the bytes of some strings, with `gap` zeros after each."""
    count = extents.size // 2
    offsets = np.empty(count + 1, np.int64)
    data = (np.zeros if gap else np.empty)(int(extents[1::2].sum()) + gap * count, np.uint8)
    copy_strings(extents, gap, offsets, data)
    return offsets, data


def at_extents(extents: np.ndarray) -> Stored:
    return extents.size // 2, layouts.EXTENTS, extents, 0, 0


def at_offsets(offsets: np.ndarray, data: np.ndarray) -> Stored:
    layout = layouts.OFFSETS_64 if offsets.itemsize == 8 else layouts.OFFSETS_32
    return offsets.size - 1, layout, offsets, data, data.size


def text_in(pieces: list[Stored], is_bytes: bool, name: str, unit: int = 1) -> Text:
    shape, table = (sum(piece[0] for piece in pieces),), layouts.piece_table(pieces)
    return Text(shape=shape, pieces=table, is_bytes=is_bytes, name=name, unit=unit)


def text_of(strings: Sequence[Any], is_bytes: bool, name: str, unit: int = 1) -> Text:
    """A copy of Python's `str` or `bytes`."""
    if not is_bytes:
        strings = [str.encode(each, _ENCODINGS[unit], "surrogatepass") for each in strings]
    offsets = np.zeros(len(strings) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, strings), np.int64, len(strings)), out=offsets[1:])
    data = np.frombuffer(b"".join(strings), np.uint8)
    return text_in([at_offsets(offsets, data)], is_bytes, name, unit)
