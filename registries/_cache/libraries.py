"""Telling other libraries' objects apart without importing those libraries."""

import functools
import sys
from typing import Any

SCALARS = frozenset([int, float, complex, str, bool, bytes, type(None)])
# The ways in which an object offers its data to others.
_ARRAY_PROTOCOLS = (
    "__array__",
    "__array_interface__",
    "__array_struct__",
    "__arrow_c_array__",
    "__arrow_c_stream__",
    "__cuda_array_interface__",
    "__dlpack__",
)
# Sparse matrices have only these. So do units and timestamps, but those are hashable.
_ARITHMETIC_PROTOCOLS = ("__array_function__", "__array_priority__", "__array_ufunc__")
# Programs use few classes of argument, but may make new ones without end.
_CACHED_CLASSES = 256


def is_instance(value: Any, module: str, *names: str) -> bool:
    """If a library is not loaded, no value can be one of its objects."""
    return isinstance(value, tuple(getattr(sys.modules.get(module), name, ()) for name in names))


def library_of(value: Any) -> str:
    """Return the package that defines the value's own class, which for a subclass is the user's."""
    return str(type(value).__module__).partition(".")[0]


def is_array_like(value: Any) -> bool:
    return _is_array_class(value.__class__)


def is_tensor(value: Any) -> bool:
    return is_array_like(value) and is_instance(value, "torch", "Tensor")


@functools.lru_cache(_CACHED_CLASSES)
def _is_array_class(kind: type) -> bool:
    protocols = _ARRAY_PROTOCOLS + (_ARITHMETIC_PROTOCOLS if kind.__hash__ is None else ())
    return any(hasattr(kind, name) for name in protocols)
