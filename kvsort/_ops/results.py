"""The named results of the public functions."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Named = TypeVar("Named", bound=Callable[..., Any])
Indices: TypeAlias = NDArray[np.signedinteger[Any]]


def public(named: Named) -> Named:
    """Make pickles and Numba's caches name the package, and not a private module."""
    named.__module__ = "kvsort"
    return named


@public
class TopK(NamedTuple):
    """The chosen keys in order, and where they were along the axis."""

    values: Any  # An array, or a tuple of them for a compound key.
    indices: Indices


@public
class Groups(NamedTuple):
    """Group `i` has the key `keys[i]`, found at `indices[offsets[i]:offsets[i + 1]]`."""

    keys: Any  # An array, or a tuple of them for a compound key.
    offsets: Indices
    indices: Indices


@public
class Factors(NamedTuple):
    """Row `i` has the key `keys[inverse[i]]`. The keys are distinct, and in order."""

    inverse: Indices
    keys: Any  # An array, or a tuple of them for a compound key.


@public
class ByGroup(NamedTuple):
    """The distinct labels in order, and the values, which have those in the place of an axis."""

    keys: Any  # An array, or a tuple of them for compound labels.
    values: NDArray[Any]
