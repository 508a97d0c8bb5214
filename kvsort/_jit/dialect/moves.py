"""Operations that spans and vectors lack: compressing lanes, strided reads, and bit tricks."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

from kvsort._jit.dialect.intrinsic import intrinsic
from kvsort._jit.dialect.simd import LANES, llvm_vector
from kvsort._jit.dialect.span import INT64, address, call_llvm, resize
from kvsort._jit.target import REGISTER_LANES

_BYTE, _INT32 = ir.IntType(8), ir.IntType(32)


def _chosen_line(builder: Any, mask: Any) -> Any:
    """Point at eight bytes: the numbers of the mask's set bits, and then those of the others."""
    if "chosen" not in builder.module.globals:
        line = llvm_vector(8)
        orders = (sorted(range(LANES), key=lambda i: ~bits >> i & 1) for bits in range(1 << LANES))
        table = ir.GlobalVariable(builder.module, ir.ArrayType(line, 1 << LANES), "chosen")
        table.linkage, table.global_constant = "internal", True
        table.initializer = table.value_type([line([*map(_BYTE, each)]) for each in orders])
    return builder.gep(builder.module.globals["chosen"], [INT64(0), mask])


@intrinsic
def compress(typing: Any, vector: Any, mask: Any) -> Any:
    """The lanes whose bits are set in `mask`, in order, followed by any.

    A `WIDE` vector may have lanes of up to 32 bits, which is one register.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given, lanes = arguments[0], vector.lanes
        if REGISTER_LANES == 16:
            bits, flags = max(vector.bits, 32), builder.trunc(arguments[1], ir.IntType(lanes))
            words = resize(builder, given, llvm_vector(bits, lanes))
            name = f"llvm.experimental.vector.compress.v{lanes}i{bits}"
            chosen = builder.bitcast(flags, llvm_vector(1, lanes))
            words = call_llvm(builder, name, words.type, words, chosen, words)
            return resize(builder, words, given.type)
        line = _chosen_line(builder, arguments[1])
        sources = builder.zext(builder.load(line), llvm_vector(32))
        if REGISTER_LANES >= 8 and vector.bits <= 32:
            words = resize(builder, given, sources.type)
            words = call_llvm(builder, "llvm.x86.avx2.permd", words.type, words, sources)
            return resize(builder, words, given.type)
        # LLVM turns this into one shuffle, if the CPU has one that is wide enough.
        result = given
        for place in map(_INT32, range(LANES)):
            item = builder.extract_element(given, builder.extract_element(sources, place))
            result = builder.insert_element(result, item, place)
        return result

    return vector(vector, types.int64), generate


@intrinsic
def strided_item(typing: Any, span: Any, index: Any, stride: Any, swapped: Any) -> Any:
    """An item of a span whose items are really `stride` bytes apart, and perhaps byte-swapped."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        items, at, step, is_swapped = arguments
        kind = address(context, builder, items, at, INT64(1)).type
        start = builder.bitcast(builder.extract_value(items, 0), _BYTE.as_pointer())
        pointer = builder.bitcast(builder.gep(start, [builder.mul(at, step)]), kind)
        item = builder.load(pointer, align=1)
        if span.bits > 8:
            item = builder.select(is_swapped, builder.bswap(item), item)
        return resize(builder, item, INT64)

    return types.int64(span, types.int64, types.int64, types.boolean), generate


def with_any_stride(array: np.ndarray) -> np.ndarray:
    """Let a kernel take this 1-D array as a span, which it must read by `strided_item` alone."""
    return array


@type_callable(with_any_stride)
def _type_with_any_stride(context: Any) -> Any:
    return lambda array: array.copy(layout="C")


@lower_builtin(with_any_stride, types.Array)
def _generate_with_any_stride(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    context.nrt.incref(builder, signature.return_type, arguments[0])
    return arguments[0]


@intrinsic
def as_float(typing: Any, bits: Any) -> Any:
    """The float64 with these bits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.DoubleType())

    return types.float64(types.int64), generate


@intrinsic
def nth_set_bit(typing: Any, word: Any, number: Any) -> Any:
    """Where a word's set bit `number` is, counting from 0 at the lowest. It must exist."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits, left = arguments
        # Some CPUs with AVX2 take hundreds of cycles for this instruction, but none with AVX-512.
        if REGISTER_LANES == 16:
            bit = call_llvm(
                builder, "llvm.x86.bmi.pdep.64", INT64, builder.shl(INT64(1), left), bits
            )
            return builder.cttz(bit, ir.IntType(1)(0))
        # Vigna's broadword selection. Each byte of `sums` counts the set bits up to its own end.
        ones, tops = INT64(0x0101010101010101), INT64(-0x7F7F7F7F7F7F7F80)
        counts = bits
        for width, mask in (1, 0x55), (2, 0x33), (4, 0x0F):
            fields = INT64(mask * 0x0101010101010101)
            upper = builder.and_(builder.lshr(counts, INT64(width)), fields)
            counts = builder.add(builder.and_(counts, fields), upper)
        sums = builder.mul(counts, ones)
        passed = builder.and_(builder.sub(builder.or_(builder.mul(left, ones), tops), sums), tops)
        place = builder.shl(builder.ctpop(passed), INT64(3))
        byte, before = (
            builder.and_(builder.lshr(each, place), INT64(0xFF))
            for each in (bits, builder.shl(sums, INT64(8)))
        )
        line = _chosen_line(builder, byte)
        bit = builder.gep(builder.bitcast(line, _BYTE.as_pointer()), [builder.sub(left, before)])
        return builder.add(place, builder.zext(builder.load(bit), INT64))

    return types.int64(types.int64, types.int64), generate


@intrinsic
def narrow_float_bits(typing: Any, number: Any) -> Any:
    """The bits of the nearest float32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fptrunc(arguments[0], ir.FloatType()), _INT32)
        return builder.zext(bits, INT64)

    return types.int64(types.float64), generate
