"""The one exact comparison of two columns, which `isin` and `searchsorted` share.

`matched` turns keys and queries into *fields* that compare in turn. In a field, both sides are
numbers of one dtype, or text of one encoding. A query that had to be rounded to get there has an
error sign: that of the query less what it became.
"""

from typing import NamedTuple

import numpy as np

from kvsort._columns.column import (
    Categories,
    Column,
    Complex,
    Decimals,
    Numbers,
    Records,
    Scalars,
    Unordered,
    either,
    holds_nan,
    holds_numbers,
    if_any,
    joined_nulls,
    numbers,
)
from kvsort._columns.encode import (
    ASCENDING,
    Direction,
    by_dictionary,
    declared_numbers,
    encode,
    nan_classes,
)
from kvsort._columns.exact import spell_numbers
from kvsort._columns.text import Text
from kvsort._columns.times import TIMES, exact_time
from kvsort._encoding.codes import mark_nans
from kvsort._encoding.rules import KeyArrays, key_order
from kvsort._grouping.distinct import labelled
from kvsort._keys.queries import rounded

NOT_ROUNDED = np.zeros(1, np.int8)


class NumberField(NamedTuple):
    keys: Numbers
    queries: Numbers  # Native and contiguous.
    error_signs: np.ndarray  # One for each query, or one for all.
    direction: Direction


class TextField(NamedTuple):
    keys: Text
    queries: Text
    direction: Direction


Field = NumberField | TextField


def _described(column: Column) -> str:
    match column:
        case Column(meaning=str(meaning)):
            return meaning
        case Numbers():
            return str(column.values.dtype)
        case Text():
            return "bytes" if column.is_bytes else "text"
        case Scalars():
            return type(column.values[0]).__name__
        case Records() if type(column) is Records:
            return f"records of {list(dict.fromkeys(column.names))}"
    return type(column).__name__.lower()


def _refusal(keys: Column, queries: Column, name: str) -> TypeError:
    return TypeError(
        f"{name} must be of the keys' kind: "
        f"{_described(queries)} cannot be compared with {_described(keys)}"
    )


def _is_blank(column: Column) -> bool:
    """Whether it holds no value, as `[]` and `[None]` do, and so has no kind to speak of."""
    if not isinstance(column, Numbers):
        return not column.size
    return bool(np.all(either(column.values != column.values, column.nulls)))


def _presence(keys: Column, queries: Column, direction: Direction) -> NumberField:
    """A field in which all that is not null ties."""
    both = (numbers(np.zeros(each.size, np.uint8), each.nulls) for each in (keys, queries))
    return NumberField(next(both), next(both), NOT_ROUNDED, direction)


def _match_numbers(
    keys: Numbers, queries: Numbers | Scalars, direction: Direction, name: str
) -> NumberField:
    dtype, options = keys.values.dtype.newbyteorder("="), direction[:2]
    kinds = {dtype.kind, queries.values.dtype.kind}
    # Integers count the ticks of a duration, but objects have no unit of their own.
    if (
        "m" in kinds
        and not kinds <= {"m", "O"}
        and not holds_numbers(keys if dtype.kind == "m" else queries)
    ):
        raise _refusal(keys, queries, name)
    nears, error_signs = rounded(queries.values, dtype, *options, name)
    nulls = queries.nulls
    if keys.nulls is not None and dtype.kind in "biu" and queries.values.dtype.kind not in "biu":
        # Among keys that have no NaN of their own, +NaN finds the nulls.
        nans = queries.values != queries.values
        if direction.ordering == "total" and nans.any():
            nans[nans] = ~np.signbit(queries.values[nans].astype(np.float64))
        nulls = either(nulls, nans)
    return NumberField(keys, numbers(nears, nulls), error_signs, direction)


def _exact_items(column: Numbers | Scalars) -> tuple[set[str], list[object]]:
    """What kinds it holds, and Python's numbers that compare exactly within a kind."""
    values = column.values
    if values.dtype.kind not in "mMO":
        return {"number"}, (values if values.dtype.kind in "biu" else values.astype(float)).tolist()
    pairs = [exact_time(x) if isinstance(x, TIMES) else ("number", x) for x in values]
    return {kind for kind, _ in pairs}, [number for _, number in pairs]


def _match_scalars(
    keys: Scalars, queries: Numbers | Scalars, direction: Direction, name: str
) -> TextField:
    (our_kinds, ours), (their_kinds, theirs) = _exact_items(keys), _exact_items(queries)
    if len(our_kinds | their_kinds) > 1:
        raise _refusal(keys, queries, name)
    both, places = spell_numbers(ours + theirs, name), np.arange(keys.size + queries.size)
    first, second = both.take(places[: keys.size]), both.take(places[keys.size :])
    return TextField(first.with_nulls(keys.nulls), second.with_nulls(queries.nulls), direction)


def _as_complex(column: Column) -> Column:
    if not isinstance(column, Numbers | Scalars):
        return column
    parts = column, numbers(np.zeros(column.size))
    return Complex(shape=column.shape, names=("real", "imag"), fields=parts, nulls=column.nulls)


def _match_records(keys: Records, queries: Records, direction: Direction, name: str) -> list[Field]:
    if keys.names != queries.names or type(keys) is not type(queries):
        raise _refusal(keys, queries, name)
    fields: list[Field] = []
    if isinstance(keys, Complex) and direction.either_end:  # A NaN in either part makes it missing.
        keys, queries = (each.with_nulls(if_any(holds_nan(each))) for each in (keys, queries))
    if keys.nulls is not None or queries.nulls is not None:
        fields.append(_presence(keys, queries, direction))
    has_classes = direction.ordering == "numpy" and not direction.either_end
    if isinstance(keys, Complex) and isinstance(queries, Complex) and has_classes:
        fields += matched(
            nan_classes(keys).with_nulls(keys.nulls),
            nan_classes(queries).with_nulls(queries.nulls),
            ASCENDING,
            name,
        )
    for ours, theirs in zip(keys.fields, queries.fields, strict=True):
        fields += matched(
            ours.with_nulls(keys.nulls), theirs.with_nulls(queries.nulls), direction, name
        )
    return fields


def joint_arrays(fields: list[Field], threads: int) -> KeyArrays:
    """The keys followed by the queries, encoded together, whatever their error signs."""
    arrays: KeyArrays = ()
    for field in fields:
        keys, queries = field.keys, field.queries
        both: Column
        if isinstance(keys, Text) and isinstance(queries, Text):
            both = keys.followed_by(queries)
        else:
            assert isinstance(field, NumberField)
            both = numbers(np.concatenate([field.keys.native(), field.queries.values]))
        nulls = joined_nulls([keys.nulls, queries.nulls], [keys.size, queries.size])
        arrays += encode(both.with_nulls(nulls), ASCENDING, threads)
    return arrays


def matchable(fields: list[Field]) -> np.ndarray:
    """Which queries can equal a key: those that lost nothing, and hold no NaN or null."""
    cannot = np.zeros(fields[0].queries.size, np.bool_)
    for field in fields:
        if field.queries.nulls is not None:
            cannot |= field.queries.nulls
        if isinstance(field, NumberField):
            values = field.queries.values
            if (order := key_order(values.dtype, False, "numpy")).nan_limit:
                mark_nans(values, order, cannot)
            if np.count_nonzero(field.error_signs):
                cannot |= field.error_signs != 0
    return ~cannot


def matched_for_equality(keys: Column, queries: Column, name: str) -> list[Field]:
    """As `matched`, but the fields' order may mean nothing, so the keys need have none."""
    if isinstance(queries, Categories):
        queries = queries.expanded()
    if Unordered not in (type(keys), type(queries)) or keys.meaning != queries.meaning:
        return matched(keys, queries, ASCENDING, name)
    seen: dict[object, int] = {}
    ours, theirs = (
        numbers(np.array([seen.setdefault(x, len(seen)) for x in each.items()], int), each.nulls)
        for each in (keys, queries)
    )
    return [NumberField(ours, theirs, NOT_ROUNDED, ASCENDING)]


def _match_declared(
    keys: Categories, queries: Column, direction: Direction, name: str
) -> NumberField:
    """Both sides as places in the declared order. A query that is no category comes after all."""
    places, size = declared_numbers(keys, 1), keys.dictionary.size
    fields = matched_for_equality(keys.dictionary, queries, name)
    labels, distinct = labelled(joint_arrays(fields, 1), 1)
    by_label = np.full(distinct.counts.size, size + 1, np.uint32)
    by_label[labels[:size]] = places
    theirs = np.where(matchable(fields), by_label[labels[size:]], np.uint32(size + 1))
    ours = by_dictionary(keys, np.append(places, np.uint32(0)), np.uint32, 1)
    nulls = np.ones(queries.size, np.bool_) if _is_blank(queries) else queries.nulls
    return NumberField(numbers(ours, keys.nulls), numbers(theirs, nulls), NOT_ROUNDED, direction)


def _goes_by_value(keys: Categories) -> bool:
    """Such an order has a place for a query that is not among them, as rising numbers' has."""
    if keys.is_by_value and not isinstance(keys.dictionary, Unordered):
        return True
    if not isinstance(entries := keys.dictionary, Numbers) or entries.nulls is not None:
        return False
    return len(keys.declared or ()) <= 1 and bool((entries.values[:-1] < entries.values[1:]).all())


def _are_alike_decimals(keys: Column, queries: Column) -> bool:
    if not (isinstance(keys, Decimals) and isinstance(queries, Decimals)):
        return False
    return (keys.scale, keys.names) == (queries.scale, queries.names)


def _decimals_as_objects(column: Column) -> Column:
    return column.as_scalars() if isinstance(column, Decimals) else column


def matched(keys: Column, queries: Column, direction: Direction, name: str) -> list[Field]:
    """The keys' own kind and declared order count. Errors call the queries `name`."""
    if isinstance(queries, Categories):
        queries = queries.expanded()
    if isinstance(keys, Categories):
        if keys.declared is not None and keys.entries and not _goes_by_value(keys):
            return [_match_declared(keys, queries, direction, name)]
        keys = keys.expanded()
    if not _are_alike_decimals(keys, queries):
        keys, queries = _decimals_as_objects(keys), _decimals_as_objects(queries)
    if isinstance(keys, Complex) or isinstance(queries, Complex):
        keys, queries = _as_complex(keys), _as_complex(queries)
    if {getattr(keys, "is_zoned", None), getattr(queries, "is_zoned", None)} == {True, False}:
        raise TypeError(f"{name} and the keys mix naive times with zoned ones: give them a zone")
    try:
        return _match_alike(keys, queries, direction, name)
    except TypeError:
        blanks = [_is_blank(each) for each in (keys, queries)]
        if not any(blanks):
            raise
    if isinstance(keys, Numbers) and blanks[1]:
        absent = numbers(
            np.zeros(queries.size, keys.values.dtype.newbyteorder("=")),
            np.ones(queries.size, np.bool_),
        )
        return [NumberField(keys, absent, NOT_ROUNDED, direction)]
    keys, queries = (
        each.replace(nulls=np.ones(each.size, np.bool_)) if is_blank else each
        for each, is_blank in zip((keys, queries), blanks, strict=True)
    )
    return [_presence(keys, queries, direction)]


def _match_alike(keys: Column, queries: Column, direction: Direction, name: str) -> list[Field]:
    if keys.meaning != queries.meaning:
        raise _refusal(keys, queries, name)
    match keys, queries:
        case Numbers(), Numbers() | Scalars():
            return [_match_numbers(keys, queries, direction, name)]
        case Scalars(), Numbers() | Scalars():
            return [_match_scalars(keys, queries, direction, name)]
        case Text(), Text() if keys.is_bytes == queries.is_bytes:
            # The shorter side is the one to convert.
            unit = (keys if keys.size >= queries.size else queries).unit
            return [TextField(keys.in_unit(unit), queries.in_unit(unit), direction)]
        case Records(), Records():
            return _match_records(keys, queries, direction, name)
    raise _refusal(keys, queries, name)
