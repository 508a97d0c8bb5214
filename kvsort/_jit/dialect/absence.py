"""Optional arguments. Compiled code has no None, so an array or span with no items is *absent*."""

import functools
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from kvsort._jit.dialect.span import INT64, SpanType


@functools.cache
def _no_items(dtype: Any) -> np.ndarray:
    return np.empty(0, dtype)


def absent(like: Any) -> np.ndarray:
    """What to pass for an argument that is left out. It is like an array, a span or a dtype."""
    return like[:0] if isinstance(like, np.ndarray) else _no_items(like)


def is_present(items: np.ndarray) -> bool:
    return items.size != 0


@type_callable(absent)
def _type_absent(context: Any) -> Any:
    def typer(like: Any) -> Any:
        return types.Array(like.dtype, 1, "C") if isinstance(like, types.DTypeSpec) else like

    return typer


@lower_builtin(absent, types.Any)
def _generate_absent(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.return_type
    if isinstance(kind, SpanType):
        return builder.insert_value(arguments[0], INT64(0), 1)
    array = context.make_array(kind)(context, builder)  # It starts as all zeros.
    array.itemsize = INT64(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    array.strides = cgutils.pack_array(builder, [array.itemsize] * kind.ndim)
    return array._getvalue()


@type_callable(is_present)
def _type_is_present(context: Any) -> Any:
    return lambda items: types.boolean


@lower_builtin(is_present, types.Any)
def _generate_is_present(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    fields = context.make_helper(builder, signature.args[0], arguments[0])
    size = fields.size if isinstance(signature.args[0], SpanType) else fields.nitems
    return builder.icmp_unsigned("!=", size, INT64(0))
