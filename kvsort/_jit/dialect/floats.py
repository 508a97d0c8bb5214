"""Arithmetic on the bits in a `Vector`, as float32 or float64 by the width of its lanes.

A number beside a vector stands for a copy in each lane. Each operation rounds once, as IEEE 754
says, and the compiler fuses and reorders none, so every CPU gives the same bits.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from kvsort._jit.dialect.intrinsic import intrinsic, literal_intrinsic
from kvsort._jit.dialect.simd import LANES, VectorType, llvm_vector, shuffle
from kvsort._jit.dialect.span import INT64, address, call_llvm


def _floats(bits: int, lanes: int = LANES) -> Any:
    return ir.VectorType(ir.FloatType() if bits == 32 else ir.DoubleType(), lanes)


def _as_floats(builder: Any, value: Any, bits: int) -> Any:
    if isinstance(value.type, ir.VectorType):
        return builder.bitcast(value, _floats(bits, value.type.count))
    kind = _floats(bits)
    number = builder.fptrunc(value, kind.element) if bits == 32 else value
    first = builder.insert_element(kind(ir.Undefined), number, INT64(0))
    return shuffle(builder, first, first, [0] * LANES)


def _operation(build: Callable[..., Any]) -> Any:
    @intrinsic
    def operation(typing: Any, left: Any, right: Any) -> Any:
        vector = left if isinstance(left, VectorType) else right

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            result = build(builder, *(_as_floats(builder, each, vector.bits) for each in arguments))
            return builder.bitcast(result, llvm_vector(vector.bits))

        kinds = (kind if isinstance(kind, VectorType) else types.float64 for kind in (left, right))
        return vector(*kinds), generate

    return operation


plus = _operation(ir.IRBuilder.fadd)
minus = _operation(ir.IRBuilder.fsub)
times = _operation(ir.IRBuilder.fmul)
over = _operation(ir.IRBuilder.fdiv)
at_most = _operation(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
at_least = _operation(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))


@intrinsic
def times_plus(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    """`left * right + addend`, of three vectors, rounded once even where the CPU has no FMA."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        floats = [_as_floats(builder, each, left.bits) for each in arguments]
        result = call_llvm(builder, f"llvm.fma.v{LANES}f{left.bits}", floats[0].type, *floats)
        return builder.bitcast(result, llvm_vector(left.bits))

    return left(left, left, left), generate


@literal_intrinsic
def as_floats(typing: Any, vector: Any, bits: Any) -> Any:
    """The nearest floats of that width."""
    width = bits.literal_value

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        convert = builder.fpext if width > vector.bits else builder.fptrunc
        floats = convert(_as_floats(builder, arguments[0], vector.bits), _floats(width))
        return builder.bitcast(floats, llvm_vector(width))

    return VectorType(width)(vector, bits), generate


@intrinsic
def float_above(typing: Any, left: Any, right: Any) -> Any:
    """All ones where `left > right`, or either is NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = llvm_vector(left.bits, left.lanes)
        if left.bits < 32:  # Kernels are compiled for such keys too, but never get here.
            return kind(None)
        both = (_as_floats(builder, each, left.bits) for each in arguments)
        return builder.sext(builder.fcmp_unordered(">", *both), kind)

    return left(left, right), generate


@intrinsic
def float_at(typing: Any, span: Any, index: Any) -> Any:
    """An item of a span of float32 or float64, as a float64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = address(context, builder, arguments[0], arguments[1], INT64(1))
        bits = builder.load(pointer, align=1)
        if span.bits == 64:
            return builder.bitcast(bits, ir.DoubleType())
        if span.bits < 32:  # Kernels are compiled for such keys too, but never get here.
            return ir.DoubleType()(0)
        return builder.fpext(builder.bitcast(bits, ir.FloatType()), ir.DoubleType())

    return types.float64(span, types.int64), generate
