"""Moving 32-bit words by a mask, a whole register at a time.

No portable form of this is fast everywhere, so each width has its own. All give the same result.
"""

from typing import Any

from llvmlite import ir
from numba import types

from kvsort._jit.dialect.intrinsic import intrinsic
from kvsort._jit.dialect.span import INT64, address, build_prefetch, call_llvm
from kvsort._jit.target import REGISTER_LANES

WORD = ir.IntType(32)
REGISTER = ir.VectorType(WORD, REGISTER_LANES)
# A register as long as a cache line is written across two, and outruns the CPU's own prefetching.
_LINES_AHEAD = 4


def constant_register(words: Any) -> Any:
    return REGISTER([WORD(word) for word in words])


def repeated(builder: Any, number: Any) -> Any:
    """An int64's low bits in every lane."""
    first = builder.insert_element(REGISTER(ir.Undefined), builder.trunc(number, WORD), WORD(0))
    return builder.shuffle_vector(first, first, REGISTER(None))


def register_address(context: Any, builder: Any, span: Any, index: Any) -> Any:
    pointer = address(context, builder, span, index, INT64(REGISTER_LANES))
    return builder.bitcast(pointer, REGISTER.as_pointer())


@intrinsic
def lanes_above(typing: Any, words: Any, index: Any, pivot: Any) -> Any:
    """Bit i says whether the word at `index + i` is above `pivot`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        register = builder.load(register_address(context, builder, *arguments[:2]), align=4)
        above = builder.icmp_unsigned(">", register, repeated(builder, arguments[2]))
        return builder.zext(builder.bitcast(above, ir.IntType(REGISTER_LANES)), INT64)

    return types.int64(words, types.int64, types.int64), generate


def _permutation(builder: Any, mask: Any, unit: Any) -> Any:
    """From a table, the source of each `unit` of the partitioned register."""
    parts = WORD.width // unit.width
    line = ir.VectorType(unit, REGISTER_LANES * parts)
    if "partitions" not in builder.module.globals:
        lines = []
        for bits in range(1 << REGISTER_LANES):
            lanes = sorted(range(REGISTER_LANES), key=lambda i: 99 - i if bits >> i & 1 else i)
            lines.append(line([unit(parts * i + part) for i in lanes for part in range(parts)]))
        table = ir.GlobalVariable(builder.module, ir.ArrayType(line, len(lines)), "partitions")
        table.linkage, table.global_constant = "internal", True
        table.initializer = table.value_type(lines)
    return builder.load(builder.gep(builder.module.globals["partitions"], [INT64(0), mask]))


def _partition_16(builder: Any, register: Any, mask: Any) -> Any:
    name, lanes = "llvm.experimental.vector.compress.v16i32", ir.VectorType(ir.IntType(1), 16)
    above = builder.bitcast(builder.trunc(mask, ir.IntType(16)), lanes)
    # Any filler will do but zeros: on AMD, that form waits for the last value of its destination,
    # which chains each step of a partition to the one before.
    high = call_llvm(builder, name, REGISTER, register, above, register)
    high = builder.shuffle_vector(high, high, constant_register(range(16)[::-1]))
    return call_llvm(builder, name, REGISTER, register, builder.not_(above), high)


def _partition_8(builder: Any, register: Any, mask: Any) -> Any:
    sources = _permutation(builder, mask, WORD)
    return call_llvm(builder, "llvm.x86.avx2.permd", REGISTER, register, sources)


def _partition_4(builder: Any, register: Any, mask: Any) -> Any:
    # LLVM turns this into the CPU's shuffle of bytes, if it has one.
    sources = _permutation(builder, mask, ir.IntType(8))
    sources = builder.and_(sources, sources.type([15] * 16))
    given, result = builder.bitcast(register, sources.type), sources.type(ir.Undefined)
    for place in map(WORD, range(16)):
        byte = builder.extract_element(given, builder.extract_element(sources, place))
        result = builder.insert_element(result, byte, place)
    return builder.bitcast(result, REGISTER)


@intrinsic
def partition_register(
    typing: Any, words: Any, index: Any, mask: Any, target: Any, left: Any, right: Any
) -> Any:
    """Write a register's words from `left` up, and those in `mask` from before `right` down.

    Both writes take a whole register, of which the other side's words fill the rest.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source, at, bits, span, low, high = arguments
        register = builder.load(register_address(context, builder, source, at), align=4)
        moved = {16: _partition_16, 8: _partition_8, 4: _partition_4}[REGISTER_LANES](
            builder, register, bits
        )
        for place, way in (low, 1), (builder.sub(high, INT64(REGISTER_LANES)), -1):
            pointer = register_address(context, builder, span, place)
            builder.store(moved, pointer, align=4)
            if REGISTER_LANES == 16:
                build_prefetch(builder, pointer, INT64(way * _LINES_AHEAD))
        return context.get_dummy_value()

    number = types.int64
    return types.none(words, number, number, target, number, number), generate
