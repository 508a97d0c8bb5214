"""Vectors to and from spans: consecutive items, items at some indices, and transposed squares."""

from typing import Any

from llvmlite import ir
from numba import types

from kvsort._jit.dialect.intrinsic import intrinsic
from kvsort._jit.dialect.simd import (
    LANES,
    MASK_LANES,
    WIDE,
    VectorType,
    build_lanes,
    constant_lanes,
    llvm_vector,
    operand_types,
    shuffle,
)
from kvsort._jit.dialect.span import INT64, address, call_llvm, resize

_INT32 = ir.IntType(32)


def vector_address(
    context: Any, builder: Any, bits: int, span: Any, index: Any, lanes: int = LANES
) -> Any:
    pointer = address(context, builder, span, index, INT64(lanes))
    return builder.bitcast(pointer, llvm_vector(bits, lanes).as_pointer())


def _whole_loader(lanes: int) -> Any:
    @intrinsic
    def load_whole(typing: Any, span: Any, index: Any) -> Any:
        """A vector of the items from `index`, which must all exist."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointer = vector_address(context, builder, span.bits, arguments[0], arguments[1], lanes)
            return builder.load(pointer, align=1)

        return VectorType(span.bits, lanes)(span, types.int64), generate

    return load_whole


@intrinsic
def store_whole(typing: Any, span: Any, index: Any, value: Any) -> Any:
    """Write a vector of items from `index`, which must all exist, at the span's width."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        items, at, vector = arguments
        vector = build_lanes(builder, vector, span.bits)
        pointer = vector_address(context, builder, span.bits, items, at, vector.type.count)
        builder.store(vector, pointer, align=1)
        return context.get_dummy_value()

    return types.none(span, types.int64, *operand_types(value)[1]), generate


def _extent(context: Any, builder: Any, kind: Any, span: Any, index: Any) -> Any:
    """Item and vector pointers at `index`, whether a vector's items follow, and which do."""
    item = address(context, builder, span, index, INT64(1))
    left, lanes = builder.sub(builder.extract_value(span, 1), index), kind.count
    present = builder.icmp_unsigned(
        "<", constant_lanes(range(lanes)), build_lanes(builder, left, 32, lanes)
    )
    whole = builder.icmp_signed(">=", left, INT64(lanes))
    return item, builder.bitcast(item, kind.as_pointer()), whole, present


def _loader(lanes: int) -> Any:
    @intrinsic
    def load(typing: Any, span: Any, index: Any) -> Any:
        """The items from `index`. Lanes past the end repeat the first, so loops need no tail."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kind, name = llvm_vector(span.bits, lanes), f"llvm.masked.load.v{lanes}i{span.bits}.p0"
            item, pointer, whole, present = _extent(context, builder, kind, *arguments)
            with builder.if_else(whole, likely=True) as (all_lanes, some_lanes):
                with all_lanes:
                    full = builder.load(pointer, align=1), builder.block
                with some_lanes:
                    padding = build_lanes(builder, builder.load(item, align=1), span.bits, lanes)
                    tail = call_llvm(builder, name, kind, pointer, _INT32(1), present, padding)
                    partial = tail, builder.block
            result = builder.phi(kind)
            result.add_incoming(*full)
            result.add_incoming(*partial)
            return result

        return VectorType(span.bits, lanes)(span, types.int64), generate

    return load


load, load_whole = _loader(LANES), _whole_loader(LANES)
load_wide, load_whole_wide = _loader(WIDE), _whole_loader(WIDE)
load_for_mask = _whole_loader(MASK_LANES)


@intrinsic
def store(typing: Any, span: Any, index: Any, value: Any) -> Any:
    """Write lanes from `index` at the span's width, dropping those past its end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = build_lanes(builder, arguments[2], span.bits)
        _, pointer, whole, present = _extent(context, builder, lanes.type, *arguments[:2])
        with builder.if_else(whole, likely=True) as (all_lanes, some_lanes):
            with all_lanes:
                builder.store(lanes, pointer, align=1)
            with some_lanes:
                name = f"llvm.masked.store.v{lanes.type.count}i{span.bits}.p0"
                call_llvm(builder, name, ir.VoidType(), lanes, pointer, _INT32(1), present)
        return context.get_dummy_value()

    return types.none(span, types.int64, *operand_types(value)[1]), generate


def _lane_addresses(context: Any, builder: Any, span: Any, indices: Any) -> list[Any]:
    each = (builder.extract_element(indices, _INT32(i)) for i in range(indices.type.count))
    return [address(context, builder, span, resize(builder, i, INT64), INT64(1)) for i in each]


@intrinsic
def gather(typing: Any, span: Any, indices: Any) -> Any:
    """The items at some indices, by scalar loads: the gather instruction is often no faster."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = llvm_vector(span.bits, indices.lanes)(ir.Undefined)
        for number, pointer in enumerate(_lane_addresses(context, builder, *arguments)):
            result = builder.insert_element(result, builder.load(pointer, align=1), _INT32(number))
        return result

    return VectorType(span.bits, indices.lanes)(span, indices), generate


@intrinsic
def scatter(typing: Any, span: Any, indices: Any, value: Any) -> Any:
    """Write each lane to its index, at the span's width."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = build_lanes(builder, arguments[2], span.bits)
        for number, pointer in enumerate(_lane_addresses(context, builder, *arguments[:2])):
            builder.store(builder.extract_element(lanes, _INT32(number)), pointer, align=1)
        return context.get_dummy_value()

    return types.none(span, indices, value), generate


@intrinsic
def transpose(
    typing: Any, source: Any, start: Any, step: Any, target: Any, to: Any, gap: Any
) -> Any:
    """Copy a square of eight vectors, `step` apart, to vectors `gap` apart, mirrored."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def pointers(span: Any, first: Any, distance: Any) -> list[Any]:
            places = (builder.add(first, builder.mul(distance, INT64(i))) for i in range(LANES))
            return [vector_address(context, builder, source.bits, span, at) for at in places]

        vectors = [builder.load(pointer, align=1) for pointer in pointers(*arguments[:3])]
        for bit in 1, 2, 4:  # Trade that bit of a vector's number for the same bit of a lane's.
            low = [i + LANES - bit if i & bit else i for i in range(LANES)]
            for number in (i for i in range(LANES) if not i & bit):
                both = vectors[number], vectors[number + bit]
                vectors[number] = shuffle(builder, *both, low)
                vectors[number + bit] = shuffle(builder, *both, [i + bit for i in low])
        for vector, pointer in zip(vectors, pointers(*arguments[3:]), strict=True):
            builder.store(vector, pointer, align=1)
        return context.get_dummy_value()

    number = types.int64
    return types.none(source, number, number, target, number, number), generate
