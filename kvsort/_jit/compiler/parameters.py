"""How arguments reach declared functions: integers as int64, and a kernel's arrays as spans."""

from collections.abc import Iterator
from typing import Any

import numba
from numba import types
from numba.core import cgutils
from numba.np.numpy_support import as_dtype

from kvsort._jit.dialect.span import Bytes, Span, Span64, SpanType, make_span, span_as

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_FIXED_SPANS = {Bytes: SpanType(8), Span64: SpanType(64)}


def span_paths(name: str, annotation: Any) -> Iterator[str]:
    """An expression for each array in a kernel's argument whose item size picks a compilation."""
    if annotation is Span:
        yield name
    for field in getattr(annotation, "_fields", ()):
        yield from span_paths(f"{name}.{field}", annotation.__annotations__[field])


def declared_type(annotation: Any, item_sizes: Iterator[int]) -> Any:
    """The type of an argument from Python, given the item sizes of its `span_paths`."""
    if annotation is Span:
        return SpanType(8 * next(item_sizes))
    if annotation in _FIXED_SPANS:
        return _FIXED_SPANS[annotation]
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    fields = [declared_type(kind, item_sizes) for kind in annotation.__annotations__.values()]
    return types.BaseTuple.from_types(fields, annotation)


def parameter_type(kind: Any, annotation: Any, as_spans: bool) -> Any:
    """The type of an argument from compiled code."""
    if annotation is Bytes and as_spans:
        return _FIXED_SPANS[annotation]
    if isinstance(kind, types.Integer):
        return types.int64
    if isinstance(kind, types.Array) and as_spans:
        return _span_type(kind)
    if isinstance(kind, types.BaseNamedTuple) and kind.instance_class is annotation:
        each = zip(kind, annotation.__annotations__.values(), strict=True)
        fields = [parameter_type(types.unliteral(f), declared, as_spans) for f, declared in each]
        return types.BaseTuple.from_types(fields, annotation)
    return kind


def _span_type(array: Any) -> SpanType:
    if array.layout != "C":
        raise numba.TypingError(f"a kernel needs a C-contiguous array, not {array}")
    return SpanType(8 * as_dtype(array.dtype).itemsize)


def converted(context: Any, builder: Any, value: Any, kind: Any, parameter: Any) -> Any:
    if kind == parameter:
        return value
    if isinstance(parameter, SpanType):
        if isinstance(kind, types.Array):
            array, kind = context.make_array(kind)(context, builder, value), _span_type(kind)
            value = make_span(context, builder, kind, array.data, array.nitems)
        return span_as(context, builder, value, kind, parameter)
    if isinstance(parameter, types.BaseNamedTuple):
        each = zip(cgutils.unpack_tuple(builder, value), kind, parameter, strict=True)
        fields = [converted(context, builder, *field) for field in each]
        return context.make_tuple(builder, parameter, fields)
    return context.cast(builder, value, kind, parameter)
