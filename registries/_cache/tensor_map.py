"""A thread-safe mapping whose keys are arrays."""

import operator
from collections.abc import Callable, ItemsView, Iterator, KeysView, MutableMapping, ValuesView
from typing import Any, TypeVar

import numpy as np

from .._checks import check_version
from .._guarded import Guarded
from .content import Content, kind_of
from .padding import join_unevenly
from .reading import read_key
from .single_flight import SingleFlight
from .tensor_key import TensorKey

_PICKLE_VERSION = 1
_MISSING: Any = object()
V = TypeVar("V")


class TensorMap(Guarded, MutableMapping[Any, V]):
    """A mapping keyed by the content of arrays, as `TensorKey` compares them.

    It keeps insertion order, and iterates over a snapshot. Every method is atomic. Looking up a
    C-contiguous native array does not copy it.

    Parameters
    ----------
    items : mapping, or iterable of (key, value) pairs

    Examples
    --------
    >>> table = TensorMap([([1, 2], "a")])
    >>> table[np.array([1, 2])]
    'a'
    """

    def __init__(self, items: Any = (), /) -> None:
        super().__init__()
        # Stored keys are TensorKeys; a borrowed Content finds one but is never stored. Hashing
        # and copying happen before the lock is taken.
        self._values: dict[Any, V] = {}
        self._in_flight = SingleFlight()
        self.update(items)

    def __getitem__(self, key: Any) -> V:
        return _found(self.get(key, _MISSING), key)

    def get(self, key: Any, default: Any = None) -> Any:
        """Return the value of `key`, or `default`.

        Parameters
        ----------
        key : array or TensorKey
        default : object

        Examples
        --------
        >>> TensorMap().get([1, 2], "absent")
        'absent'
        """
        probe = _probe(key)
        with self._lock:
            return self._values.get(probe, default)

    def __contains__(self, key: object) -> bool:
        return self.get(key, _MISSING) is not _MISSING

    def __setitem__(self, key: Any, value: V) -> None:
        key = _snapshot(key)
        with self._lock:
            self._values[key] = value

    def __delitem__(self, key: Any) -> None:
        self.pop(key)

    def insert(self, key: Any, value: V) -> bool:
        """Store `value` unless `key` has one already, and say whether it was stored.

        Parameters
        ----------
        key : array or TensorKey
        value : object

        Examples
        --------
        >>> table = TensorMap([([1, 2], "a")])
        >>> table.insert([1, 2], "b"), table.insert([3], "b")
        (False, True)
        """
        key = _snapshot(key)
        with self._lock:
            if key in self._values:
                return False
            self._values[key] = value
            return True

    def setdefault(self, key: Any, default: Any = None) -> Any:
        """Return the value of `key`, storing `default` first if it has none.

        Parameters
        ----------
        key : array or TensorKey
        default : object

        Examples
        --------
        >>> TensorMap().setdefault([1, 2], "a")
        'a'
        """
        key = _snapshot(key)
        with self._lock:
            return self._values.setdefault(key, default)

    def update(self, items: Any = (), /) -> None:  # type: ignore[override]
        """Store all of a mapping or of (key, value) pairs, or nothing if a key is refused.

        Parameters
        ----------
        items : mapping, or iterable of (key, value) pairs

        Examples
        --------
        >>> table = TensorMap([([1, 2], "a")])
        >>> table.update({(3, 4): "b"})
        >>> len(table)
        2
        """
        pairs = items.items() if hasattr(items, "items") else items
        additions = {_snapshot(key): value for key, value in pairs}
        with self._lock:
            self._values.update(additions)

    def pop(self, key: Any, default: Any = _MISSING) -> Any:
        """Remove `key` and return its value; if it has none, `default` or a KeyError.

        Parameters
        ----------
        key : array or TensorKey
        default : object, optional

        Examples
        --------
        >>> table = TensorMap([([1, 2], "a")])
        >>> table.pop([1, 2]), table.pop([1, 2], None)
        ('a', None)
        """
        probe = _probe(key)
        with self._lock:
            value = self._values.pop(probe, default)
        return _found(value, key)

    def popitem(self) -> tuple[TensorKey, V]:
        """Remove and return the newest (key, value) pair, as a dict does.

        Examples
        --------
        >>> TensorMap([([1, 2], "a")]).popitem()
        (<TensorKey int64 (2,) [1, 2]>, 'a')
        """
        with self._lock:
            return self._values.popitem()

    def clear(self) -> None:
        """Remove every key.

        Examples
        --------
        >>> table = TensorMap([([1, 2], "a")])
        >>> table.clear()
        >>> table
        <TensorMap: empty>
        """
        with self._lock:
            forgotten, self._values = self._values, {}
        forgotten.clear()  # Freeing large keys and running finalizers need not hold others up.

    def get_or_compute(self, key: Any, function: Callable[[], V]) -> V:
        """Return the value of `key`, storing `function()` first if it has none.

        One thread calls its function while others that want this key wait; other keys are not
        held up. If it raises, that thread gets the exception and a waiter tries its own. A
        function that needs its own key gets a RuntimeError. A value stored meanwhile wins.

        Parameters
        ----------
        key : array or TensorKey
        function : callable without arguments

        Examples
        --------
        >>> TensorMap().get_or_compute([1, 2], lambda: "computed")
        'computed'
        """
        if not callable(function):
            raise TypeError(f"function must be callable, not {type(function).__name__}")
        value = self.get(key, _MISSING)
        if value is not _MISSING:
            return value
        key = _snapshot(key)
        with self._in_flight.claim(key) as is_ours:
            value = self.get(key, _MISSING)
            if value is not _MISSING:
                return value
            if not is_ours:
                raise RuntimeError(
                    "function asked get_or_compute for its own key, directly or through "
                    "other keys, and would wait for itself forever"
                )
            return self.setdefault(key, function())

    def stack_keys(self) -> np.ndarray:
        """Return the keys as one new array, in insertion order. They must be alike.

        Examples
        --------
        >>> TensorMap([(1, "a"), (2, "b")]).stack_keys()
        array([1, 2])
        """
        keys = list(self)
        if not keys:
            raise ValueError("stack_keys needs at least one key, but the map is empty")
        arrays = [key.array for key in keys]
        first = kind_of(arrays[0]), arrays[0].shape
        for key, array in zip(keys, arrays, strict=True):
            if (kind_of(array), array.shape) != first:
                raise ValueError(
                    f"stack_keys needs keys of one dtype and shape, not {keys[0]} and {key}"
                )
        return np.stack(arrays, dtype=object if join_unevenly(arrays) else None)

    def __iter__(self) -> Iterator[TensorKey]:
        with self._lock:
            return iter(list(self._values))

    def keys(self) -> KeysView[TensorKey]:
        """Return a view of the keys. Each pass over it sees one snapshot.

        Examples
        --------
        >>> list(TensorMap([(1, "a")]).keys())
        [<TensorKey int64 () 1>]
        """
        return KeysView(self)

    def items(self) -> ItemsView[TensorKey, V]:
        """Return a view of the pairs. Each pass over it sees one snapshot.

        Examples
        --------
        >>> list(TensorMap([(1, "a")]).items())
        [(<TensorKey int64 () 1>, 'a')]
        """
        return _Items(self)

    def values(self) -> ValuesView[V]:
        """Return a view of the values. Each pass over it sees one snapshot.

        Examples
        --------
        >>> list(TensorMap([(1, "a")]).values())
        ['a']
        """
        return _Values(self)

    def __len__(self) -> int:
        with self._lock:
            return len(self._values)

    def __repr__(self) -> str:
        with self._lock:
            count, first = len(self._values), next(iter(self._values), None)
        if count == 0:
            return "<TensorMap: empty>"
        return f"<TensorMap: {count} {'key,' if count == 1 else 'keys, first'} {first}>"

    def __getstate__(self) -> dict[str, Any]:
        return {"version": _PICKLE_VERSION, "items": self._pairs()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state.get("version"), _PICKLE_VERSION, "the pickled TensorMap")
        TensorMap.__init__(self, state["items"])

    def _pairs(self) -> list[tuple[TensorKey, V]]:
        with self._lock:
            return list(self._values.items())


# The inherited views look each key up again, and so fail when another thread removes one.
# The first release's pickles name these two classes, so they keep their names.
class _Items(ItemsView[TensorKey, V]):
    _mapping: TensorMap[V]

    def __iter__(self) -> Iterator[tuple[TensorKey, V]]:
        return iter(self._mapping._pairs())

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.methodcaller("items"), (self._mapping,)


class _Values(ValuesView[V]):
    _mapping: TensorMap[V]

    def __iter__(self) -> Iterator[V]:
        return iter([value for _, value in self._mapping._pairs()])

    def __contains__(self, value: object) -> bool:
        return value in list(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.methodcaller("values"), (self._mapping,)


def _probe(key: Any) -> TensorKey | Content:
    return key if isinstance(key, TensorKey) else Content(read_key(key, "key"), own=False)


def _snapshot(key: Any) -> TensorKey:
    if isinstance(key, TensorKey):
        return key
    snapshot = TensorKey.__new__(TensorKey)  # So that errors name this module's argument.
    snapshot._freeze(read_key(key, "key"))
    return snapshot


def _found(value: V, key: Any) -> V:
    if value is _MISSING:
        raise KeyError(key)
    return value
