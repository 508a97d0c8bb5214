"""Every kind of column but `Text`. Nothing here imports Numba, which `registries` avoids."""

import abc
import dataclasses
import decimal
import functools
import math
from collections.abc import Callable, Sequence
from typing import Self, TypeAlias

import numpy as np

# Some flat positions, which all exist, or all of them.
Positions: TypeAlias = np.ndarray | slice
Source: TypeAlias = Callable[[Positions], np.ndarray]
ALL = slice(None)
_MAX_EXACT_POWER = 22  # Of ten, in a float64.


@dataclasses.dataclass(eq=False, kw_only=True)
class Column:
    """Keys of one kind, held flat in C's order. Making one reads the keys at most once.

    A column is never changed. It is not a frozen dataclass or an `ABC`, since those would double
    the time of a call on a few keys.
    """

    shape: tuple[int, ...]
    # A private mask of zeros and ones, or None if no key is null. What lies under a null is
    # arbitrary.
    nulls: np.ndarray | None = None
    # Where results get their items, if those are not the kind's own: from the user's array, say.
    source: Source | None = None
    # What the stored keys stand for, if not for themselves: periods of a month, say. They can then
    # be compared only with keys of the same meaning, and cannot be interpolated.
    meaning: str | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def replace(self, **changes: object) -> Self:
        new = object.__new__(type(self))
        new.__dict__ = self.__dict__ | changes
        return new

    def items(self, positions: Positions = ALL) -> np.ndarray:
        """The keys at some positions, as a result holds them."""
        return self.source(positions) if self.source else self._items(positions)

    def take(self, positions: np.ndarray) -> Self:
        """The column of the keys at some positions, in time that follows their count."""
        return self._take(positions).replace(
            shape=positions.shape,
            nulls=self.nulls_at(positions),
            source=self.source and (lambda at: self.items(positions[at])),
        )

    def nulls_at(self, positions: Positions) -> np.ndarray | None:
        return None if self.nulls is None else self.nulls[positions]

    def with_nulls(self, more: np.ndarray | None) -> Self:
        return self if more is None else self.replace(nulls=either(self.nulls, more))

    @abc.abstractmethod
    def _items(self, positions: Positions) -> np.ndarray: ...

    @abc.abstractmethod
    def _take(self, positions: np.ndarray) -> Self: ...


@dataclasses.dataclass(eq=False, kw_only=True)
class Numbers(Column):
    """Bools, integers, floats or times, of any stride and byte order."""

    values: np.ndarray
    # Whether instants are in a zone. None for NumPy's own, which compare with both kinds.
    is_zoned: bool | None = None

    def native(self) -> np.ndarray:
        """The values as kernels take them."""
        values = np.ascontiguousarray(self.values)
        if values.dtype.isnative:
            return values
        return values.view(f"u{values.itemsize}").byteswap().view(values.dtype.newbyteorder())

    def _items(self, positions: Positions) -> np.ndarray:
        return with_gaps(self.values[positions], self.nulls_at(positions))

    def _take(self, positions: np.ndarray) -> Self:
        return self.replace(values=self.values[positions])


@dataclasses.dataclass(eq=False, kw_only=True)
class Scalars(Column):
    """Python's numbers or times that no one dtype holds exactly, as objects."""

    values: np.ndarray
    is_zoned: bool | None = None

    def _items(self, positions: Positions) -> np.ndarray:
        return self.values[positions]

    def _take(self, positions: np.ndarray) -> Self:
        return self.replace(values=self.values[positions])


@dataclasses.dataclass(eq=False, kw_only=True)
class Unordered(Column):
    """Keys that are equal or not as Python has it, but have no order. They need a `source`."""

    refusal: str  # The error of a call that needs their order.

    def _items(self, positions: Positions) -> np.ndarray:
        raise NotImplementedError

    def _take(self, positions: np.ndarray) -> Self:
        return self


@dataclasses.dataclass(eq=False, kw_only=True)
class Categories(Column):
    """Indices into a dictionary.

    They may be the user's memory, which another thread can change after the adapter's check. So
    whatever reads them must clamp them.
    """

    indices: np.ndarray
    entries: int  # The dictionary's size.
    read_dictionary: Callable[[], Column]  # A sort in a declared order has no need to.
    # If its order is declared: the sizes of the chunks' dictionaries, which it was joined from.
    # There are none if its entries are known to be distinct and in that order.
    declared: tuple[int, ...] | None = None
    is_by_value: bool = False  # Whether that order is only the values' own, and not a ranking.
    null_item: object = None

    @functools.cached_property
    def dictionary(self) -> Column:
        return self.read_dictionary()

    def _entries(self, positions: Positions) -> np.ndarray:
        entries = self.indices[positions].astype(np.uint64)
        return np.minimum(entries, self.entries - 1, out=entries).view(np.int64)

    def expanded(self) -> Column:
        """The keys themselves, without the dictionary and its order."""
        if not self.entries:
            return null_column(self.shape) if self.size else self.dictionary
        keys = self.dictionary.take(self._entries(ALL))
        is_numbers = isinstance(keys, Numbers) and holds_numbers(keys)
        return keys.replace(nulls=self.nulls, source=None if is_numbers else self.items)

    def _items(self, positions: Positions) -> np.ndarray:
        if not self.entries:
            return np.full(self.indices[positions].size, self.null_item, object)
        entries, dictionary = self._entries(positions), self.dictionary
        if type(dictionary) is Records and self.nulls is not None:
            dictionary = dictionary.replace(has_dicts=True)
        are_few = entries.size < dictionary.size
        found = dictionary.items(entries) if are_few else dictionary.items()[entries]
        if holds_numbers(dictionary):
            return with_gaps(np.ma.getdata(found), self.nulls_at(positions))
        return put_nulls(found, self.nulls_at(positions), self.null_item)

    def _take(self, positions: np.ndarray) -> Self:
        return self.replace(indices=self.indices[positions])


@dataclasses.dataclass(eq=False, kw_only=True)
class Records(Column):
    """Keys that compare field by field."""

    names: tuple[str, ...]
    fields: tuple[Column, ...]
    has_dicts: bool = False  # Whether results hold dicts, and not NumPy's records.

    def _items(self, positions: Positions) -> np.ndarray:
        arrays = [field.items(positions) for field in self.fields]
        if self.has_dicts:
            count = np.broadcast_to(0, self.size)[positions].size
            # As objects, times in nanoseconds would turn into integers.
            lists = [
                put_nulls(
                    np.fromiter(array, object)
                    if array.dtype.kind in "mM"
                    else array.astype(object),
                    field.nulls_at(positions),
                ).tolist()
                for field, array in zip(self.fields, arrays, strict=True)
            ]
            rows = zip(*lists, strict=True) if lists else [()] * count
            dicts = (dict(zip(self.names, row, strict=True)) for row in rows)
            return put_nulls(np.fromiter(dicts, object, count), self.nulls_at(positions))
        layout = [(name, array.dtype) for name, array in zip(self.names, arrays, strict=True)]
        records = np.empty(len(arrays[0]), layout)
        for name, array in zip(records.dtype.names or (), arrays, strict=True):
            records[name] = array
        return records

    def _take(self, positions: np.ndarray) -> Self:
        return self.replace(fields=tuple(each.take(positions) for each in self.fields))


class Complex(Records):
    """The real parts, and then the imaginary ones."""


@dataclasses.dataclass(eq=False, kw_only=True)
class Decimals(Records):
    """Arrow's decimals: integers in parts of up to 64 bits, the highest first."""

    scale: int

    def _items(self, positions: Positions) -> np.ndarray:
        chosen = self if isinstance(positions, slice) else self.take(positions)
        return put_nulls(chosen.as_scalars().values, chosen.nulls)

    def as_scalars(self) -> Scalars:
        whole = np.zeros(self.size, object)
        for part in self.fields:
            whole = (whole << 64) + part.items().astype(object)
        exact = (decimal.Decimal(f"{integer}e{-self.scale}") for integer in whole.tolist())
        return Scalars(
            shape=self.shape, values=np.fromiter(exact, object, self.size), nulls=self.nulls
        )

    def as_floats(self) -> Numbers:
        """Each as the nearest float64. One division gives that, if both its sides are exact."""
        *highs, low = (part.items() for part in self.fields)
        whole = low.view(f"i{low.itemsize}").astype(np.int64)
        is_exact = (np.abs(whole.astype(np.float64)) < 2.0**53) & (
            0 <= self.scale <= _MAX_EXACT_POWER
        )
        for high in highs:
            is_exact &= high.view(np.int64) == whole >> 63
        if highs and highs[0].dtype.kind == "u":
            is_exact &= whole >= 0
        floats, others = (
            whole / 10.0 ** min(abs(self.scale), _MAX_EXACT_POWER),
            np.flatnonzero(~is_exact),
        )
        floats[others] = self.take(others).as_scalars().values
        return numbers(floats, self.nulls)


def numbers(values: np.ndarray, nulls: np.ndarray | None = None) -> Numbers:
    return Numbers(shape=values.shape, values=values, nulls=nulls)


def struct(shape: tuple[int, ...], fields: dict[str, Column], nulls: np.ndarray | None) -> Records:
    """Its results are records if every field is a number, bool or time and nothing is null."""
    is_plain = all(isinstance(each, Numbers) and each.nulls is None for each in fields.values())
    has_dicts = not (fields and is_plain and nulls is None)
    return Records(
        shape=shape,
        nulls=nulls,
        names=tuple(fields),
        fields=tuple(fields.values()),
        has_dicts=has_dicts,
    )


def categories(indices: np.ndarray, dictionary: Column) -> Categories:
    return Categories(
        shape=indices.shape,
        indices=indices,
        entries=dictionary.size,
        read_dictionary=lambda: dictionary,
    )


def periods(ordinals: Column, frequency: str) -> Column:
    return ordinals.replace(meaning=f"periods of {frequency}")


def intervals(left: Column, right: Column, closed: str) -> Records:
    meaning, names = f"intervals with closed={closed!r}", ("left", "right")
    return Records(shape=left.shape, names=names, fields=(left, right), meaning=meaning)


def unordered(objects: np.ndarray, refusal: str) -> Unordered:
    return Unordered(shape=objects.shape, source=objects.__getitem__, refusal=refusal)


def null_column(shape: tuple[int, ...]) -> Numbers:
    """Nulls of no particular kind."""
    size = math.prod(shape)
    return Numbers(shape=shape, values=np.zeros(size, np.float32), nulls=np.ones(size, np.bool_))


def holds_numbers(column: Column) -> bool:
    """Whether its results are made of NumPy's numbers or times, and not of objects."""
    if isinstance(column, Numbers) and column.source is None:
        return True
    is_numeric = isinstance(column, Numbers | Complex)
    return is_numeric and column.items(np.empty(0, np.int64)).dtype != object


def holds_nan(column: Column) -> np.ndarray:
    """Which keys have a NaN or a NaT, and not just a null, in some field."""
    found = np.zeros(column.size, np.bool_)
    if isinstance(column, Categories) and column.entries:
        found = holds_nan(column.expanded())
    if isinstance(column, Numbers | Scalars):
        with np.errstate(invalid="ignore"):
            found = column.values != column.values
    for field in column.fields if isinstance(column, Records) else ():
        found |= holds_nan(field)
    return found if column.nulls is None else found & ~column.nulls


def either(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    return first if second is None else second if first is None else first | second


def if_any(nulls: np.ndarray) -> np.ndarray | None:
    return nulls if np.count_nonzero(nulls) else None  # On a few, `any` takes five times as long.


def own_mask(mask: np.ndarray) -> np.ndarray:
    """A copy of a user's mask, which may have any byte for true, and may change during the call."""
    return mask.view(np.uint8) != 0


def joined_nulls(each: Sequence[np.ndarray | None], sizes: Sequence[int]) -> np.ndarray | None:
    if len(each) == 1 or all(nulls is None for nulls in each):
        return each[0] if each else None
    pairs = zip(each, sizes, strict=True)
    return np.concatenate([np.zeros(size, bool) if n is None else n for n, size in pairs])


def is_masked(array: object) -> bool:
    # `np.ma` is imported on first use, which plain arrays should not cause.
    return type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray)


def masked(array: np.ndarray, nulls: np.ndarray | None) -> np.ndarray:
    return array if nulls is None else np.ma.array(array, mask=nulls)


def with_gaps(array: np.ndarray, nulls: np.ndarray | None) -> np.ndarray:
    """With NaN or NaT at the nulls, or masked if the dtype has neither."""
    if nulls is None or array.dtype.kind not in "fmM":
        return masked(array, nulls)
    nan = np.array(np.nan if array.dtype.kind == "f" else "NaT", array.dtype)
    return np.where(nulls, nan, array).astype(array.dtype, copy=False)


def put_nulls(items: np.ndarray, nulls: np.ndarray | None, null_item: object = None) -> np.ndarray:
    """New items as objects, with `null_item` at the nulls."""
    if nulls is not None:
        items = items.astype(object, copy=False)
        items[nulls] = null_item
    return items
