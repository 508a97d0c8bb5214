"""A call's keys and the options that go with them: checked, flattened and encoded."""

import functools
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from numpy import ndarray

from kvsort._columns.arrays import column_of
from kvsort._columns.column import (
    ALL,
    Categories,
    Column,
    Decimals,
    Numbers,
    Positions,
    Scalars,
    is_masked,
)
from kvsort._columns.encode import ASCENDING, Direction, encode, mark_missing, numbered
from kvsort._containers import (
    as_keys,
    as_values,
    is_frame,
    is_of_frame_library,
    origin_of,
)
from kvsort._containers._indexes import check_indexes
from kvsort._containers._origin import Origin
from kvsort._encoding.rules import KeyArray, KeyArrays, KeyOrder, is_number, key_order
from kvsort._grouping.distinct import labelled
from kvsort._jit.thread_counts import MIN_KEYS_PER_THREAD
from kvsort._keys.forms import is_several, named
from kvsort._keys.layout import Layout, layout_of, with_offsets
from kvsort._keys.options import (
    CACHED_CALLS,
    LAST_AXIS,
    ORDERINGS,
    choice,
    directions,
    flag,
    thread_limit,
)
from kvsort._sort.take import items_at


def read_keys(keys: object, name: str) -> ndarray | Column:
    """A column, or an array if that says as much."""
    column = as_keys(keys, name)
    if isinstance(column, Numbers) and column.nulls is column.source is None:
        says_more = column.is_zoned is not None or column.meaning
        return column if says_more else column.values.reshape(column.shape)
    return column


def default_ordering(given: Iterable[object]) -> str:
    """Those who hold data with nulls expect missing keys last. XLA's order is for plain arrays.

    A list must have been read, since only that shows whether it has nulls.
    """
    for keys in given:
        has_objects = isinstance(keys, ndarray) and keys.dtype.kind == "O"
        if has_objects or is_masked(keys) or isinstance(keys, Column) or is_of_frame_library(keys):
            return "numpy"
    return "total"


def refuse_frame(keys: object, axis: object, name: str) -> None:
    """The last axis of a frame runs across its columns, which is seldom what is meant."""
    if axis is LAST_AXIS and is_frame(keys):
        raise TypeError(
            f"{name} is a frame, so it needs an axis: axis=0 works down each column, and axis=1 "
            "across each row. To sort its rows by some of its columns, use sort_table"
        )


def as_real(column: Column) -> Column:
    """To interpolate between: categories by value, and decimals as the nearest float64."""
    if isinstance(column, Categories):
        column = column.expanded()
    if isinstance(column, Decimals):
        return column.as_floats()
    if isinstance(column, Scalars) and Decimal in map(type, column.values):
        return Numbers(shape=column.shape, values=column.values.astype(float), nulls=column.nulls)
    return column


def threads_for_keys(threads: Any, key_count: int) -> int:
    """As `thread_limit`. Counting the CPUs takes longer than a few keys do, so it is left out."""
    return 1 if threads is None and key_count < MIN_KEYS_PER_THREAD else thread_limit(threads)


def check_same_shapes(arrays: Sequence[Any], name: str = "keys") -> None:
    for array in arrays:
        if array.shape != arrays[0].shape:
            shapes = ", ".join(str(array.shape) for array in arrays)
            raise ValueError(f"the arrays in {name} must all have one shape, not {shapes}")


def check_value_shape(given: tuple[int, ...], name: str, shape: tuple[int, ...]) -> None:
    if given[: len(shape)] != shape:
        raise ValueError(
            f"the shape of {name} must begin with that of the keys, {shape}, but is {given}"
        )


def read_values(values: Any, name: str, shape: tuple[int, ...]) -> tuple[Any, Origin | None]:
    """An array for kernels to move, or None if its library takes the rows. And its origin."""
    origin = None if type(values) is ndarray else origin_of(values, name)
    if origin is None or len(shape) != 1:
        check_value_shape((array := as_values(values, name)).shape, name, shape)
        return array, None
    check_value_shape((len(values),), name, shape)
    return (as_values(as_keys(values, name), name) if origin.wrap else None), origin


@functools.lru_cache(CACHED_CALLS)
def plain_order(dtype: np.dtype, descending: bool, ordering: str) -> KeyOrder | None:
    """The rules for an array that kernels can take as it is, or None."""
    return key_order(dtype, descending, ordering) if is_number(dtype) and dtype.isnative else None


def _is_plain(keys: ndarray | Column) -> bool:
    if isinstance(keys, Numbers):
        return keys.nulls is keys.source is None and keys.values.dtype.isnative
    return type(keys) is ndarray


class Keys:
    """What every operation starts from. `primary=-1` reads any sequence as `lexsort` does.

    Plain arrays of numbers are sorted as they are. Any other key is a column, which is encoded only
    if the operation asks for `encoded`. Unless `compound`, a tuple of arrays is a matrix.
    """

    _parts: list[tuple[ndarray | Column, bool, str]]  # Each flat, with its direction.
    _encoded: KeyArrays  # Empty until it is needed.
    _origins: Sequence[Origin | None] = ()  # So is this.
    given: dict[str, Any]  # Each as it came, by the name that errors give it.
    is_plain: bool  # Whether the keys that a sort writes are the items, with none to fetch.
    groups: Any  # A `Grouping`, where results for each key are found group by group.
    layout: Layout
    length: int  # Along the axis.
    several: bool
    shape: tuple[int, ...]  # As given.
    size: int
    threads: int

    def __init__(
        self,
        keys: Any,
        axis: Any,
        descending: Any,
        ordering: Any,
        offsets: Any,
        threads: Any,
        primary: int = 0,
        name: str = "keys",
        compound: bool = True,
    ) -> None:
        self.several = primary < 0 or (compound and type(keys) is not ndarray and is_several(keys))
        if self.several:
            self.given = dict([*named(keys, name).items()][:: primary or 1])
            each = directions(descending, len(keys))[:: primary or 1]
            check_indexes(self.given)
        else:
            self.given, each = {name: keys}, [flag(descending, "descending")]
        read = []
        for own_name, own in self.given.items():
            if type(own) is not ndarray:
                refuse_frame(own, axis, own_name)
                own = read_keys(own, own_name)
            read.append(own)
        if ordering is None:
            ordering = default_ordering([*self.given.values(), *read])
        choice(ordering, "ordering", ORDERINGS)
        if self.several:
            check_same_shapes(read[:: primary or 1], name)
        first = read[0]
        self.shape = shape = first.shape
        is_fortran = len(shape) > 1 and isinstance(first, ndarray) and first.flags.fnc
        layout = layout_of(shape, is_fortran, axis)
        self.layout = layout if offsets is None else with_offsets(layout, offsets, shape)
        self.size, self.length, self.groups = first.size, layout.rows.length, None
        self.threads = threads_for_keys(threads, self.size)
        self._parts, plain = [], []
        for own, down in zip(read, each, strict=True):
            if type(own) is ndarray and (order := plain_order(own.dtype, down, ordering)):
                own = layout.flat(own, len(shape)) if layout.transposed else own.ravel()
                plain.append((own, order))
            else:
                own = self._flat_column(own, name)
            self._parts.append((own, down, ordering))
        self._encoded = tuple(plain) if len(plain) == len(self._parts) else ()
        self.is_plain = len(self._parts) == 1 and _is_plain(own)

    def _flat_column(self, keys: ndarray | Column, name: str) -> Column:
        if not isinstance(keys, Column):
            return column_of(
                self.layout.flat(keys, keys.ndim) if keys.ndim > 1 else keys.ravel(), name
            )
        if not self.layout.transposed:
            return keys
        positions = np.arange(keys.size).reshape(keys.shape)
        return keys.take(self.layout.flat(positions, positions.ndim))

    @property
    def encoded(self) -> KeyArrays:
        if not self._encoded:
            arrays: list[Any] = []
            for keys, descending, ordering in self._parts:
                if isinstance(keys, Column):
                    arrays += encode(keys, Direction(descending, ordering), self.threads)
                else:
                    arrays.append((keys, plain_order(keys.dtype, descending, ordering)))
            self._encoded = tuple(arrays)
        return self._encoded

    @encoded.setter
    def encoded(self, arrays: KeyArrays) -> None:
        """The frameworks put in orderings of their own."""
        self._encoded = arrays

    def read_as(self, column: Column) -> None:
        """Put another flat column in the place of the only one."""
        self._parts, self._encoded = [(column, *self._parts[0][1:])], ()
        self.is_plain = False

    @property
    def directions(self) -> list[Direction]:
        return [Direction(descending, ordering) for _, descending, ordering in self._parts]

    @property
    def columns(self) -> list[Column]:
        return [column_of(keys, "keys") for keys, _, _ in self._parts]

    def items_of(self, part: int, positions: Positions) -> ndarray:
        """One array of the key at some flat positions, as NumPy holds it."""
        if isinstance(keys := self._parts[part][0], Column):
            return keys.items(positions)
        return items_at(keys, positions, self.threads)

    def items(self, positions: Positions = ALL) -> list[ndarray]:
        return [self.items_of(part, positions) for part in range(len(self._parts))]

    @property
    def origins(self) -> Sequence[Origin | None]:
        """For each array of the key. Only a call whose result has the keys themselves asks."""
        if not self._origins:
            each = self.given.items()
            found = [
                None if type(keys) is ndarray else origin_of(keys, name) for name, keys in each
            ]
            self._origins = found if len(self.shape) == 1 else [None] * len(found)
        return self._origins

    def wrap(self) -> Callable[[ndarray], Any] | None:
        """What makes a result of the keys that a kernel wrote. None if they must be taken."""
        if not self.is_plain:
            return None
        (origin,) = self.origins
        return origin.wrap if origin else np.asarray

    def take(self, positions: ndarray) -> list[Any]:
        """As `items`, but each in the library that it came from."""
        return [
            origin.take(positions) if origin else self.items_of(part, positions)
            for part, origin in enumerate(self.origins)
        ]

    def like_given(self, results: Sequence[ndarray]) -> Any:
        return tuple(results) if self.several else results[0]

    def require_vector(self, name: str) -> None:
        if len(self.shape) != 1:
            raise ValueError(f"{name} must be 1-D, not of shape {self.shape}: ravel them first")

    def as_one_array(self, marks_missing: bool = False) -> KeyArray:
        """One array that sorts as the keys do. `marks_missing` makes NaN of a key with a NaN."""
        if len(self.encoded) == 1:
            return self.encoded[0]
        labels, distinct = labelled(self.encoded, self.threads)
        labels += 1
        if marks_missing and (missing := mark_missing(self.encoded)) is not None:
            labels[missing] = distinct.counts.size + 1
        return numbered(labels, distinct.counts.size, ASCENDING)
