"""`Vector`: eight unsigned integers of one width, or `WIDE` of them, in portable LLVM.

Operators work lane by lane and wrap at the lane's width. An int64 beside a vector stands for
as many copies of its low bits. Comparisons are unsigned and give a vector of one-bit lanes.
`loads_and_stores` moves vectors to and from spans.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from kvsort._jit.dialect.intrinsic import intrinsic, literal_intrinsic
from kvsort._jit.dialect.span import INT64, SpanType, call_llvm, resize
from kvsort._jit.target import REGISTER_LANES


class Vector:
    """What annotations call a vector. It exists in compiled code only."""

    def _lanewise(self, other: "Vector | int") -> "Vector":
        raise TypeError("vectors exist in compiled code only")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __lshift__ = __rshift__ = _lanewise
    __and__ = __rand__ = __or__ = __ror__ = __xor__ = __lt__ = __le__ = __gt__ = _lanewise


# Eight 32-bit lanes fill an AVX2 register or two of NEON's, and eight 64-bit ones fill one of
# AVX-512's.
LANES = 8
# The sort in cache, where the time goes, fills AVX-512's too. Only functions with `wide` in their
# names make such vectors, and lane-wise ones, reductions and stores follow what they are given.
WIDE = max(LANES, REGISTER_LANES)
# A comparison of so many lanes, in several registers, gives one int64 of `lane_bits`.
MASK_LANES = 64
_INT32 = ir.IntType(32)


class VectorType(types.Type):
    def __init__(self, bits: int, lanes: int = LANES) -> None:
        self.bits, self.lanes = bits, lanes
        super().__init__(name=f"Vector{bits}x{lanes}")


def llvm_vector(bits: int, lanes: int = LANES) -> Any:
    return ir.VectorType(ir.IntType(bits), lanes)


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, llvm_vector(vector.bits, vector.lanes))


def constant_lanes(numbers: Sequence[int], bits: int = 32) -> Any:
    return llvm_vector(bits, len(numbers))(list(map(ir.IntType(bits), numbers)))


def shuffle(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, constant_lanes(lanes))


def build_lanes(builder: Any, value: Any, bits: int, lanes: int = LANES) -> Any:
    """`value` as a vector of that width. A scalar fills `lanes`, and a vector keeps its own."""
    if isinstance(value.type, ir.VectorType):
        return resize(builder, value, llvm_vector(bits, value.type.count))
    item = resize(builder, value, ir.IntType(bits))
    first = builder.insert_element(llvm_vector(bits)(ir.Undefined), item, _INT32(0))
    return shuffle(builder, first, first, [0] * lanes)


def operand_types(*operands: Any) -> tuple[Any, list[Any]]:
    """The widest vector's type, if there is one, and the types that the operands take."""
    vectors = (kind for kind in operands if isinstance(kind, VectorType))
    widest = max(vectors, key=operator.attrgetter("bits"), default=None)
    return widest, [kind if isinstance(kind, VectorType) else types.int64 for kind in operands]


def _define_operator(symbols: Sequence[Any], build: Callable[..., Any], *, test: bool) -> None:
    def typer(left: Any, right: Any) -> Any:
        kind, operands = operand_types(left, right)
        return kind and (VectorType(1, kind.lanes) if test else kind)(*operands)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, _ = operand_types(*signature.args)
        return build(
            builder, *(build_lanes(builder, each, kind.bits, kind.lanes) for each in arguments)
        )

    for symbol in symbols:
        type_callable(symbol)(lambda context: typer)
        for pair in (VectorType, VectorType), (VectorType, types.int64), (types.int64, VectorType):
            lower_builtin(symbol, *pair)(generate)


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.icmp_unsigned(sign, left, right)


def build_minimum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.icmp_unsigned("<", left, right), left, right)


def build_maximum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.icmp_unsigned(">", left, right), left, right)


def minimum(left: Vector, right: Vector | int) -> Any:
    """The smaller of each pair of lanes. Compiled code only."""


def maximum(left: Vector, right: Vector | int) -> Any:
    """The larger of each pair of lanes. Compiled code only."""


for _symbols, _build in [
    ((operator.add, operator.iadd), ir.IRBuilder.add),
    ((operator.sub, operator.isub), ir.IRBuilder.sub),
    ((operator.mul,), ir.IRBuilder.mul),
    ((operator.and_, operator.iand), ir.IRBuilder.and_),
    ((operator.or_, operator.ior), ir.IRBuilder.or_),
    ((operator.xor,), ir.IRBuilder.xor),
    ((operator.lshift,), ir.IRBuilder.shl),
    ((operator.rshift,), ir.IRBuilder.lshr),
    ((minimum,), build_minimum),
    ((maximum,), build_maximum),
]:
    _define_operator(_symbols, _build, test=False)
for _symbol, _sign in [
    (operator.lt, "<"),
    (operator.le, "<="),
    (operator.gt, ">"),
    (operator.eq, "=="),
    (operator.ne, "!="),
]:
    _define_operator([_symbol], _comparison(_sign), test=True)


@intrinsic
def select(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """As `np.where`. At least one of the choices is a vector."""
    kind, operands = operand_types(chosen, otherwise)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choices = (build_lanes(builder, each, kind.bits, kind.lanes) for each in arguments[1:])
        return builder.select(arguments[0], *choices)

    return kind(mask, *operands), generate


@literal_intrinsic
def as_lanes(typing: Any, value: Any, item: Any) -> Any:
    """A scalar or vector as lanes of `item` bits, or like those of a span or vector."""
    bits = item.bits if isinstance(item, SpanType | VectorType) else item.literal_value
    lanes = getattr(value, "lanes", getattr(item, "lanes", LANES))
    signature = VectorType(bits, lanes)(*operand_types(value)[1], item)
    return signature, lambda _, builder, __, arguments: build_lanes(
        builder, arguments[0], bits, lanes
    )


@intrinsic
def sign_fill(typing: Any, vector: Any) -> Any:
    """All ones in the lanes whose top bit is set, and zero in the others."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ashr(
            arguments[0], constant_lanes([vector.bits - 1] * vector.lanes, vector.bits)
        )

    return vector(vector), generate


@intrinsic
def signed_above(typing: Any, left: Any, right: Any) -> Any:
    """All ones where `left > right` as signed numbers, which AVX2 compares in one instruction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sext(builder.icmp_signed(">", *arguments), arguments[0].type)

    return left(left, right), generate


@intrinsic
def highest_bit(typing: Any, vector: Any) -> Any:
    """The number of each lane's highest set bit, which must exist and not be the sign's.

    It is read from a float's exponent, since AVX2 takes dozens of steps to count leading zeros.
    """
    is_wide, lanes = vector.bits == 64, vector.lanes
    kind, digits, bias = (ir.DoubleType(), 52, 1023) if is_wide else (ir.FloatType(), 23, 127)
    convert = ir.IRBuilder.uitofp if is_wide else ir.IRBuilder.sitofp  # The quicker, with AVX2.

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (value,), whole = arguments, llvm_vector(64 if is_wide else 32, lanes)
        # With the next bit cleared, rounding cannot carry into the exponent.
        safe = builder.and_(value, builder.not_(builder.lshr(value, value.type([1] * lanes))))
        floats = builder.bitcast(convert(builder, safe, ir.VectorType(kind, lanes)), whole)
        exponent = builder.lshr(floats, whole([digits] * lanes))
        return resize(builder, builder.sub(exponent, whole([bias] * lanes)), value.type)

    return vector(vector), generate


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """0 to 7, in 64-bit lanes."""
    return VectorType(64)(), lambda *_: constant_lanes(range(LANES), 64)


@intrinsic
def wide_numbers(typing: Any) -> Any:
    """0 to `WIDE - 1`, in 32-bit lanes."""
    return VectorType(32, WIDE)(), lambda *_: constant_lanes(range(WIDE))


@intrinsic
def lane(typing: Any, vector: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return resize(builder, builder.extract_element(*arguments), INT64)

    return types.int64(vector, types.int64), generate


@intrinsic
def lane_bits(typing: Any, mask: Any) -> Any:
    """A comparison's result as an integer: bit i is lane i."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(mask.lanes)), INT64)

    return types.int64(mask), generate


@intrinsic
def top_bits(typing: Any, vector: Any) -> Any:
    """Bit i is the top bit of lane i."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        negative = builder.icmp_signed("<", arguments[0], arguments[0].type(None))
        return builder.zext(builder.bitcast(negative, ir.IntType(vector.lanes)), INT64)

    return types.int64(vector), generate


def _reduction(name: str) -> Any:
    @intrinsic
    def reduce(typing: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            function = f"llvm.vector.reduce.{name}.v{vector.lanes}i{vector.bits}"
            result = call_llvm(builder, function, ir.IntType(vector.bits), arguments[0])
            return resize(builder, result, INT64)

        return types.int64(vector), generate

    return reduce


lowest_lane = _reduction("umin")
highest_lane = _reduction("umax")
union_of_lanes = _reduction("or")
sum_of_lanes = _reduction("add")


@intrinsic
def mirrored(typing: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return shuffle(builder, arguments[0], arguments[0], range(vector.lanes)[::-1])

    return vector(vector), generate


@intrinsic
def running_sum(typing: Any, vector: Any) -> Any:
    """As `np.cumsum`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, zero = arguments[0], llvm_vector(vector.bits)(None)
        # Within each half first: moves between a register's 128-bit halves are the slow ones.
        for sources in [8, 0, 1, 2, 8, 4, 5, 6], [8, 8, 0, 1, 8, 8, 4, 5], [8, 8, 8, 8, 3, 3, 3, 3]:
            total = builder.add(total, shuffle(builder, total, zero, sources))
        return total

    return vector(vector), generate
