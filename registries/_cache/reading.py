"""What a caller gives as a key, as one array if that loses nothing, and otherwise as a tree."""

import collections
import datetime
import decimal
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._kvsort import as_array
from .compound import ANNOTATED, Compound, Node, described
from .content import kind_of
from .frames import take_apart
from .libraries import SCALARS, is_array_like, is_tensor, library_of
from .padding import UNPADDED, join_unevenly

_SEQUENCES = (list, tuple, collections.deque)
_WORDS = (str, bytes)
_SCALARS = (int, float, complex, *_WORDS, np.generic)
_COMMON_SCALARS = SCALARS - {type(None)}
# Values without a dtype whose repr tells them apart. Other objects are refused.
_DESCRIBED = (decimal.Decimal, datetime.date, datetime.time, datetime.timedelta)
_LEAVES = (*_SCALARS, *_DESCRIBED, type(None))
_WHOLE = (np.ndarray, *_LEAVES)
# Their arrays are their values and no more. Those of any other may have units, labels or a palette.
_PLAIN_LIBRARIES = ("jax", "jaxlib", "ml_dtypes", "numpy", "torch")
_FIRST_INEXACT_INTEGER = 2**53
# A fingerprint covers every repeat of a shared object, and `x = [x, x]` doubles those each time.
# These admit a 4K image made by multiplying lists. Higher ones would let a key take many minutes.
_MAX_REPEATED_PARTS = 10**7
_MAX_REPEATED_VALUES = 10**9


def read_key(value: Any, name: str) -> Node:
    """Return `value` with arrays as its leaves, which may share its memory. Errors say `name`."""
    if type(value) is np.ndarray:
        return value
    outline = _Outline(name)
    opened = outline.opened(value)
    if outline.is_annotated:
        notes: list[Any] = []
        opened = _without_notes(opened, (), notes)
        opened = Compound(ANNOTATED, (Compound("notes", tuple(notes)), opened))
    return _read(opened, name)


def _without_notes(value: Any, path: tuple[int, ...], notes: list[Any]) -> Any:
    """Move each annotation to `notes`, after its place. Left there, it would alter fingerprints."""
    if isinstance(value, list):
        return [_without_notes(item, (*path, at), notes) for at, item in enumerate(value)]
    if not isinstance(value, Compound):
        return value
    if value.kind == ANNOTATED:
        notes += np.array(path, np.int64), _without_notes(value.parts[0], path, notes)
        return _without_notes(value.parts[1], path, notes)
    return Compound(value.kind, tuple(_without_notes(list(value.parts), path, notes)))


class _Outline:
    """Copies nested lists and takes frames apart, visiting each object once.

    What is read afterwards is then beyond the reach of other threads, and of a known size.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self.is_annotated = False
        # By id: the object, held so that no other takes its id; its outline; and what it holds.
        self._seen: dict[int, tuple[Any, Any, int, int]] = {}
        self._parts = self._values = self._repeated_parts = self._repeated_values = 0

    def opened(self, value: Any) -> Any:
        if isinstance(value, _SEQUENCES):
            if isinstance(value, Compound):
                self.is_annotated |= value.kind == ANNOTATED
                return Compound(value.kind, tuple(self.opened(value.parts)))
            items = list(value)
            self._values += len(items)
            if SCALARS.issuperset(map(type, items)):
                return items
            return [item if isinstance(item, _LEAVES) else self._part(item) for item in items]
        if not isinstance(value, _WHOLE) and (parts := take_apart(value)) is not None:
            return self.opened(parts)
        shape = (len(value),) if isinstance(value, range) else getattr(value, "shape", None)
        self._values += math.prod(shape) if isinstance(shape, tuple) else 0
        return value

    def _part(self, value: Any) -> Any:
        self._parts += 1
        if known := self._seen.get(id(value)):
            self._count_repeat(*known[2:])
            return known[1]
        parts, values = self._parts, self._values
        outline = self.opened(value)
        self._seen[id(value)] = value, outline, self._parts - parts, self._values - values
        return outline

    def _count_repeat(self, parts: int, values: int) -> None:
        self._parts += parts
        self._values += values
        self._repeated_parts += parts
        self._repeated_values += values
        if (
            self._repeated_parts > _MAX_REPEATED_PARTS
            or self._repeated_values > _MAX_REPEATED_VALUES
        ):
            raise ValueError(
                f"{self._name} holds the same objects too many times: a key writes out every "
                f"repeat, and repeats may hold up to {_MAX_REPEATED_PARTS:,} lists or arrays "
                f"and {_MAX_REPEATED_VALUES:,} values in all"
            )


def _read(value: Any, name: str) -> Node:
    if type(value) is np.ndarray:
        return value
    if isinstance(value, Compound):
        if value.kind == "items":
            return _read_items(value.parts, name)
        return Compound(value.kind, tuple(_read(part, name) for part in value.parts))
    if isinstance(value, list):
        array = _lossless_array(value, name)
        return _read_items(value, name) if array is None else array
    if isinstance(value, _WORDS):
        array = _lossless_array([value], name)
        assert array is not None
        return array.reshape(())
    if is_array_like(value) and not _is_plain(value):
        raise TypeError(
            f"{name} is a {type(value).__name__} of {library_of(value)}, which may hold more than "
            "a key can, such as units or labels: pass its values as a NumPy array, in a tuple "
            "with whatever else tells it apart, or convert it to a pandas, Polars or Arrow frame"
        )
    return as_array(value, name)


def _is_plain(array: Any) -> bool:
    """A subclass of an array or of a tensor is plain while it has no attributes of its own."""
    if library_of(array) in _PLAIN_LIBRARIES or isinstance(array, np.generic):
        return True
    is_subclass = isinstance(array, np.ndarray) or is_tensor(array)
    return is_subclass and not object.__getstate__(array)


def _read_items(items: Sequence[Any], name: str) -> Node:
    """Read items so that each keeps its type. Nulls count as they do in a column."""
    missing = getattr(sys.modules.get("pandas"), "NA", None)
    nulls = np.array([item is None or item is missing for item in items], bool)
    if nulls.any():
        others = [item for item, is_null in zip(items, nulls, strict=True) if not is_null]
        return Compound("nullable", (nulls, _read_items(others, name)))
    kinds = set(map(type, items))
    if len(kinds) == 1 and issubclass(kinds.pop(), _SCALARS):
        array = _lossless_array(items, name)
        if array is not None:
            return array
    return Compound("items", tuple(_read_item(item, name) for item in items))


def _read_item(item: Any, name: str) -> Node:
    is_long = isinstance(item, int) and not -(2**63) <= item < 2**64
    return _read(described(item) if is_long or isinstance(item, _DESCRIBED) else item, name)


def _lossless_array(sequence: Sequence[Any], name: str) -> np.ndarray | None:
    """Return NumPy's reading, unless it is refused or changes a value or an array's dtype."""
    scalars: list[Any] = []
    kinds: set[type] = set()
    arrays: list[np.ndarray] = []
    nested = _gathered(sequence, scalars, kinds, arrays, name)
    if nested is None:
        return None
    try:
        if _needs_objects(scalars, kinds, arrays):
            return _unpadded(nested, scalars, arrays)
        array = np.asarray(nested)
    except (ValueError, OverflowError):  # Ragged, bytes that are not ASCII, or far-apart units.
        return None
    kind = kind_of(array)
    if kind is None or any(kind_of(each) != kind for each in arrays):
        return None
    if _holds_exactly(array.dtype, scalars, kinds):
        return array
    # Objects keep the trailing NULs that `U` drops.
    return _unpadded(nested, scalars, []) if not arrays and kind in ("text", "bytes") else None


def _gathered(
    sequence: Sequence[Any],
    scalars: list[Any],
    kinds: set[type],
    arrays: list[np.ndarray],
    name: str,
) -> Sequence[Any] | None:
    """Return nested lists of scalars and arrays, noting each, or None if there is anything else."""
    held = set(map(type, sequence))
    if held <= _COMMON_SCALARS or all(issubclass(kind, _SCALARS) for kind in held):
        scalars.extend(sequence)
        kinds |= held
        return sequence
    nested = []
    for item in sequence:
        if isinstance(item, _SCALARS):
            scalars.append(item)
            kinds.add(type(item))
        elif isinstance(item, (list, range)):
            item = _gathered(item, scalars, kinds, arrays, name)
        elif item is not None and isinstance(item := _read_item(item, name), np.ndarray):
            arrays.append(item)
        if item is None or isinstance(item, Compound):
            return None
        nested.append(item)
    return nested


def _needs_objects(scalars: list[Any], kinds: set[type], arrays: list[np.ndarray]) -> bool:
    """Say whether NumPy would pad uneven text, or make text of what stands beside it."""
    if not arrays and kinds <= _COMMON_SCALARS and kinds.isdisjoint(_WORDS):
        return False  # Spares lists of numbers the rest.
    held = {array.dtype.kind for array in arrays if array.dtype is not UNPADDED}
    if "O" not in held and any(array.dtype is UNPADDED for array in arrays):
        return True
    are_words = [issubclass(kind, _WORDS) for kind in kinds]
    # With objects or `StringDType` among the arrays, NumPy pads nothing.
    is_padded = held.isdisjoint("OT") and (any(are_words) or not held.isdisjoint("SU"))
    return is_padded and (not all(are_words) or join_unevenly(arrays, scalars))


def _unpadded(
    nested: Sequence[Any], scalars: list[Any], arrays: list[np.ndarray]
) -> np.ndarray | None:
    """Return text or bytes as objects. Beside an array, a word must be one that it could hold."""
    objects = np.array(nested, object)
    if any(array.ndim == 0 for array in arrays):  # NumPy keeps each of those as an object.
        items = (x.item() if type(x) is np.ndarray and x.ndim == 0 else x for x in objects.flat)
        objects = np.fromiter(items, object, objects.size).reshape(objects.shape)
    kind = kind_of(objects)
    if kind is None or any(kind_of(each) != kind for each in arrays):
        return None
    dtype = "T" if any(array.dtype.kind == "T" for array in arrays) else None
    is_changed = arrays and any(np.array(word, dtype).item() != word for word in scalars)
    return None if is_changed else objects


def _holds_exactly(dtype: np.dtype, scalars: list[Any], kinds: set[type]) -> bool:
    if dtype.kind in "SUT":
        return np.array(scalars, dtype).tolist() == scalars
    if dtype.kind in "mM":
        return all(type(scalar) is dtype.type and _survives(scalar, dtype) for scalar in scalars)
    if dtype.kind in "fc":
        integers = tuple(kind for kind in kinds if issubclass(kind, int | np.integer))
        found = (int(scalar) for scalar in scalars if integers and isinstance(scalar, integers))
        return all(n == int(dtype.type(n).real) for n in found if abs(n) > _FIRST_INEXACT_INTEGER)
    return True


def _survives(time: Any, dtype: np.dtype) -> bool:
    """Say whether `time` is unchanged as `dtype`, whose finer unit can overflow."""
    return bool(np.isnat(time) or time.astype(dtype).astype(time.dtype) == time)
