"""`functools.lru_cache` for functions of arrays."""

import collections
import contextlib
import dataclasses
import functools
import sys
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Protocol, TypeVar, cast, overload

import numpy as np

from .._checks import integer_between
from .._guarded import Guarded
from .._kvsort import integer
from .call_keys import bytes_held, call_key, small_array_key
from .results import refuse_recorded_tensors, storable
from .single_flight import SingleFlight
from .visible import Uncacheable

R = TypeVar("R", covariant=True)
KeyFunction = Callable[..., Any]


class CacheInfo(NamedTuple):
    """What a memoized function's `cache_info()` gives, as `lru_cache`'s does.

    Parameters
    ----------
    hits, misses : int
        How many calls found a stored result, and how many ran the function.
    maxsize : int or None
    currsize : int
        How many results are stored.

    Examples
    --------
    >>> memoize(np.sum).cache_info()
    CacheInfo(hits=0, misses=0, maxsize=128, currsize=0)
    """

    hits: int
    misses: int
    maxsize: int | None
    currsize: int


class Memoized(Protocol[R]):
    def __call__(self, *arguments: Any, **keywords: Any) -> R: ...
    def cache_info(self) -> CacheInfo: ...
    def cache_clear(self) -> None: ...


@overload
def memoize(
    maxsize: Callable[..., R], max_bytes: int | None = None, *, key: KeyFunction | None = None
) -> Memoized[R]: ...
@overload
def memoize(
    maxsize: int | None = 128, max_bytes: int | None = None, *, key: KeyFunction | None = None
) -> Callable[[Callable[..., R]], Memoized[R]]: ...
def memoize(
    maxsize: Any = 128, max_bytes: int | None = None, *, key: KeyFunction | None = None
) -> Any:
    """Decorate a function to keep its latest results, keyed on the content of array arguments.

    Arrays, tensors, columns and frames count with all that the function could see of them, except
    their memory layout. Lists, tuples, dicts and dataclasses count by their items, and scalars with
    their types. Other arguments must be hashable. A call that changes an argument, or has an
    array-like that cannot be keyed in full or a tensor whose gradient is being recorded, runs and
    is not stored.

    Each call gets its own copy of a result's arrays, tensors, frames, containers and dataclasses.
    Other objects come back as they are. A hit does not repeat the function's side effects.
    Threads that make the same call wait for one of them to compute it.

    Parameters
    ----------
    maxsize : int or None
        The most results to keep, or None for any number.
    max_bytes : int, optional
        The most memory for the stored arguments and results together.
    key : callable, optional
        Takes the function's arguments, and returns what is to be keyed in their place.

    Examples
    --------
    >>> @memoize(max_bytes=2**20)
    ... def norm(matrix):
    ...     return float(np.linalg.norm(matrix))
    >>> norm(np.eye(4)), norm(np.eye(4))
    (2.0, 2.0)
    >>> norm.cache_info()
    CacheInfo(hits=1, misses=1, maxsize=128, currsize=1)
    >>> norm.cache_clear()
    """
    if callable(maxsize):
        return memoize(max_bytes=max_bytes, key=key)(maxsize)
    if maxsize is not None:
        maxsize = max(integer(maxsize, "maxsize"), 0)  # As `lru_cache` takes a negative one.
    if max_bytes is not None:
        max_bytes = integer_between(max_bytes, "max_bytes", 0, sys.maxsize)
    if key is not None and not callable(key):
        raise TypeError(f"key must be a function of the arguments, not {type(key).__name__}")
    return lambda function: _memoized(function, key, _Cache(maxsize, max_bytes))


def _memoized(function: Callable[..., R], key: KeyFunction | None, cache: "_Cache") -> Memoized[R]:
    if not callable(function):
        raise TypeError(f"memoize decorates a function, not {type(function).__name__}")

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> R:
        # The commonest call skips several steps, which would be a third of a small array's hit.
        is_lone_array = len(arguments) == 1 and type(arguments[0]) is np.ndarray and not keywords
        if is_lone_array and key is None and (entry := cache.find(small_array_key(arguments[0]))):
            return entry.copy_result()
        keyed = (arguments, keywords) if key is None else ((key(*arguments, **keywords),), {})
        try:
            if key is not None:
                refuse_recorded_tensors((*arguments, *keywords.values()))
            if entry := cache.find(probe := call_key(*keyed, False, cache.max_bytes)):
                return entry.copy_result()
            # Copied now, before the function can change an argument.
            stored_key = call_key(*keyed, True, None) if cache.has_room_for(probe) else None
            del probe  # It may hold a copy too.
        except Uncacheable:
            stored_key = None
        if stored_key is None:
            cache.count_miss()
            return function(*arguments, **keywords)
        # A call that needs its own result goes ahead without waiting, as in `lru_cache`.
        with cache.in_flight.claim(stored_key):
            if entry := cache.find(stored_key):
                return entry.copy_result()
            cache.count_miss()
            result = function(*arguments, **keywords)
            given = (*arguments, *keywords.values())
            with contextlib.suppress(Uncacheable):
                if call_key(*keyed, False, cache.max_bytes) == stored_key:  # No argument changed.
                    cache.store(stored_key, *storable(result, given, cache.max_bytes))
            return result

    call.__dict__.update(cache_info=cache.info, cache_clear=cache.clear)
    return cast(Memoized[R], call)


@dataclasses.dataclass(slots=True, eq=False)
class _Entry:
    key: Hashable
    copy_result: Callable[[], Any]
    size: int


class _Cache(Guarded):
    def __init__(self, maxsize: int | None, max_bytes: int | None) -> None:
        super().__init__()
        self.maxsize, self.max_bytes = maxsize, max_bytes
        self.in_flight = SingleFlight()
        self._entries: dict[Hashable, _Entry] = {}
        # Oldest first. Entries hash by identity, so a hit compares its arrays only once.
        self._by_age: collections.OrderedDict[_Entry, None] = collections.OrderedDict()
        self._hits = self._misses = self._bytes = 0

    def find(self, key: Hashable) -> _Entry | None:
        with self._lock:
            entry = self._entries.get(key)
            if entry is not None:
                self._by_age.move_to_end(entry)
                self._hits += 1
            return entry

    def count_miss(self) -> None:
        with self._lock:
            self._misses += 1

    def has_room_for(self, key: Hashable) -> bool:
        return not self._exceeds(1, 0 if self.max_bytes is None else bytes_held(key))

    def store(self, key: Hashable, copy_result: Callable[[], Any], result_size: int) -> None:
        size = 0 if self.max_bytes is None else bytes_held(key) + result_size
        if self._exceeds(1, size):
            return
        entry, evicted = _Entry(key, copy_result, size), []
        with self._lock:
            if self._entries.setdefault(key, entry) is not entry:
                return
            self._by_age[entry] = None
            self._bytes += size
            while self._exceeds(len(self._by_age), self._bytes):
                oldest, _ = self._by_age.popitem(last=False)
                del self._entries[oldest.key]
                self._bytes -= oldest.size
                evicted.append(oldest)  # Freed after the lock, since finalizers may call back.

    def info(self) -> CacheInfo:
        """Return the hits, the misses, `maxsize` and the number of stored results."""
        with self._lock:
            return CacheInfo(self._hits, self._misses, self.maxsize, len(self._entries))

    def clear(self) -> None:
        """Forget every result, and the counts of hits and misses."""
        with self._lock:
            forgotten, self._entries = self._entries, {}
            self._by_age = collections.OrderedDict()
            self._hits = self._misses = self._bytes = 0
        forgotten.clear()

    def __reduce__(self) -> tuple[Any, ...]:
        """A function that is sent to another process by value starts there with an empty cache."""
        return _Cache, (self.maxsize, self.max_bytes)

    def _exceeds(self, count: int, size: int) -> bool:
        too_many = self.maxsize is not None and count > self.maxsize
        return too_many or (self.max_bytes is not None and size > self.max_bytes)

    def _recover_from_fork(self, interrupted: bool) -> None:
        if interrupted:
            self.clear()
