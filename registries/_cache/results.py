"""Making a result safe to store: no later change to it, or to an argument, may reach the cache."""

import sys
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import Any

import numpy as np

from .call_keys import compares_by_fields
from .copies import (
    CONTAINERS,
    FRAME_LIBRARIES,
    MUTABLE_CONTAINERS,
    copier,
    detached,
    is_container,
    is_polars_data,
    parts_of,
)
from .libraries import SCALARS, is_array_like, is_instance, is_tensor, library_of
from .memory import covered, extents, reachable, size_of, views_of_polars
from .visible import Uncacheable, is_recorded

# What gives a hit its own copy of the result, and the bytes that it keeps.
Stored = tuple[Callable[[], Any], int]


def storable(result: Any, arguments: tuple[Any, ...], max_bytes: int | None) -> Stored:
    """Keep a private copy of `result`, measured if there is a bound, or raise `Uncacheable`."""
    if type(result) in SCALARS:
        return lambda: result, sys.getsizeof(result)
    if isinstance(result, Iterator | AsyncIterator | Coroutine):
        raise Uncacheable  # Its first user would use it up.
    try:
        return _independent(result, _Arguments(arguments), max_bytes)
    except Exception as error:  # The function has succeeded, so its caller must get the result.
        raise Uncacheable from error


def refuse_recorded_tensors(arguments: tuple[Any, ...]) -> None:
    """Raise `Uncacheable` if a stored result would cut an argument off from its gradient."""
    if "torch" in sys.modules:
        for each in reachable(arguments, is_container):
            if is_tensor(each) and is_recorded(each):
                raise Uncacheable


class _Arguments:
    """What the caller can change after a call: its containers, its arrays, and their memory."""

    def __init__(self, arguments: tuple[Any, ...]) -> None:
        # Held, since some are made on the way, and their ids must not pass to other objects.
        self._objects = objects = list(reachable(arguments, self._enters))
        # What is keyed by its hash stands for itself. It is never looked into, counted or copied.
        self.opaque = {id(each) for each in objects if not self._enters(each)}
        self.mutable = {id(each) for each in objects if _is_mutable(each)}
        arrays = [each for each in objects if id(each) not in self.opaque]
        # Held too, so that their addresses stay theirs if a column is edited meanwhile.
        self._views = [view for each in arrays for view in views_of_polars(each)]
        self._extents = [extent for each in arrays + self._views for extent in extents(each)]

    def held_by(self, result: Any, scalars: bool) -> list[Any]:
        """Return all that a result holds, other than opaque arguments."""
        found = reachable(result, lambda each: id(each) not in self.opaque, scalars)
        return [each for each in found if id(each) not in self.opaque]

    def reach(self, objects: list[Any]) -> bool:
        """Say whether a change to an argument could change one of `objects`."""
        if not self.mutable.isdisjoint(map(id, objects)):
            return True
        theirs = [extent for each in objects for extent in extents(each)] if self._extents else []
        return covered(theirs + self._extents) < covered(theirs) + covered(self._extents)

    @staticmethod
    def _enters(value: Any) -> bool:
        if is_instance(value, "pandas.api.extensions", "ExtensionDtype"):
            return hasattr(value, "categories")  # The others are constants, which all frames share.
        is_data = is_array_like(value) or library_of(value) in FRAME_LIBRARIES
        return is_data or isinstance(value, CONTAINERS) or compares_by_fields(value)


def _independent(result: Any, arguments: _Arguments, max_bytes: int | None) -> Stored:
    parts, measure = parts_of(result, arguments.opaque), max_bytes is not None
    if any(_is_in_a_graph(each) or (is_tensor(each) and each.requires_grad) for each in parts):
        raise Uncacheable  # A copy would be cut off from the gradient.
    if max_bytes is not None and sum(map(_size_of_a_copy, parts)) > max_bytes:
        raise Uncacheable
    stored, size = detached(result, arguments.opaque), 0
    if arguments.mutable or measure:  # Otherwise, a walk through a large object is spared.
        # The copy still has the result's other objects, and whatever those hold.
        objects = arguments.held_by(stored, scalars=measure)
        # Polars does not say whose memory it borrows, nor how much of it a slice keeps alive.
        hidden = {id(each): each for each in objects if is_polars_data(each)}
        if hidden and any(id(each) in hidden for each in arguments.held_by(result, False)):
            raise Uncacheable
        if arguments.reach(objects) or any(map(_is_in_a_graph, objects)):
            raise Uncacheable
        size = size_of(objects) if measure else 0
    return copier(stored, arguments.opaque), size


def _size_of_a_copy(value: Any) -> int:
    is_dense = type(value) is np.ndarray or is_tensor(value)
    return value.nbytes if is_dense else 0


def _is_mutable(value: Any) -> bool:
    if isinstance(value, np.generic):
        return isinstance(value, np.void)
    if compares_by_fields(value):
        return not value.__dataclass_params__.frozen
    return isinstance(value, MUTABLE_CONTAINERS) or is_array_like(value)


def _is_in_a_graph(value: Any) -> bool:
    """A node of autograd's graph, or of a JAX trace, serves only the call that made it."""
    if is_tensor(value):
        return value.grad_fn is not None
    return is_array_like(value) and is_instance(value, "jax.core", "Tracer")
