"""Sorting networks on 4 to 32 registers of 32-bit words, generated for the CPU's width.

A word's place in the result has as many bits as its register's number and its lane's together.
Comparing two registers compares the places that differ in one bit of the register's number, with
no shuffle. So before a bit is compared, it is traded into that number, at one shuffle a register.
"""

from collections.abc import Iterator
from typing import Any

from numba import types
from numba.extending import intrinsic

from kvsort._jit.declare import routine
from kvsort._jit.registers import REGISTER, constant_register, register_address, repeated
from kvsort._jit.span import INT64, Span, call_llvm
from kvsort._jit.target import REGISTER_LANES

# Twice what AVX2 has. The spills cost less than one more level of splits, but not at twice again.
MAX_NETWORK_LENGTH = 32 * REGISTER_LANES
_LANE_BITS = REGISTER_LANES.bit_length() - 1
_EACH_LANE = range(REGISTER_LANES)


def _odd_even_pairs(count: int) -> Iterator[tuple[int, int]]:
    """Batcher's network, which has fewer comparisons than the bitonic one."""
    for level in range(count.bit_length() - 1):
        run = 1 << level
        for gap in (run >> step for step in range(level + 1)):
            for low in range(gap % run, count - gap):
                in_one_merge = low // (2 * run) == (low + gap) // (2 * run)
                if in_one_merge and (low - gap % run) // gap % 2 == 0:
                    yield low, low + gap


class _Network:
    """Registers, and which bit of a place each bit of their numbers and lanes stands for."""

    def __init__(self, builder: Any, registers: list[Any]) -> None:
        self.builder, self.registers = builder, registers
        self.in_number = list(range(len(registers).bit_length() - 1))
        self.in_lane = [len(self.in_number) + bit for bit in range(_LANE_BITS)]

    def pairs(self, bit: int) -> list[tuple[int, int]]:
        step = 1 << self.in_number.index(bit)
        return [(low, low + step) for low in range(len(self.registers)) if not low & step]

    def compare(self, low: int, high: int) -> None:
        both = self.registers[low], self.registers[high]
        for number, name in (low, "umin"), (high, "umax"):
            name = f"llvm.{name}.v{REGISTER_LANES}i32"
            self.registers[number] = call_llvm(self.builder, name, REGISTER, *both)

    def invert(self, *bits: int) -> None:
        """Invert the words whose places have an odd count of these bits, so that they sort down."""
        where = self.in_lane + self.in_number
        mask = sum(1 << where.index(bit) for bit in bits if bit in where)
        for number, register in enumerate(self.registers):
            ones = (-(((number << _LANE_BITS | i) & mask).bit_count() % 2) for i in _EACH_LANE)
            self.registers[number] = self.builder.xor(register, constant_register(ones))

    def rotate(self, bit: int, *lane_bits: int) -> None:
        """`bit` leaves the number for the first of `lane_bits`, whose own goes on to the next."""
        # The number's bit counts as the one above the lanes', as a shuffle of two registers has it.
        ring = [_LANE_BITS, *lane_bits]
        moves = list(zip(ring, [*lane_bits, _LANE_BITS], strict=True))
        kept = ~sum(1 << each for each in ring)
        sources = [
            place & kept | sum((place >> new & 1) << old for old, new in moves)
            for place in range(2 * REGISTER_LANES)
        ]
        halves = [constant_register(sources[at:][:REGISTER_LANES]) for at in (0, REGISTER_LANES)]
        for pair in self.pairs(bit):
            both = [self.registers[number] for number in pair]
            for number, half in zip(pair, halves, strict=True):
                self.registers[number] = self.builder.shuffle_vector(*both, half)
        place = self.in_number.index(bit)
        for lane_bit in lane_bits:
            self.in_lane[lane_bit], bit = bit, self.in_lane[lane_bit]
        self.in_number[place] = bit

    def bring(self, bit: int, later: list[int]) -> None:
        """Trade `bit` into the number, for the one whose next use is the furthest off."""
        if bit in self.in_lane:
            leaving = max(self.in_number, key=lambda other: [*later, other].index(other))
            # One instruction cannot trade a lane's lowest bit alone, but can pass it round.
            self.rotate(leaving, *([1, 0] if self.in_lane[0] == bit else [self.in_lane.index(bit)]))

    def sort(self) -> list[Any]:
        first, bits = len(self.in_number), len(self.in_number) + _LANE_BITS
        uses = [bit for top in range(first, bits) for bit in range(top, -1, -1)]
        uses += [*range(2, _LANE_BITS), 1, 0]
        self.invert(first)
        for pair in _odd_even_pairs(len(self.registers)):
            self.compare(*pair)
        for top in range(first, bits):
            self.invert(top, top + 1)
            for _ in range(top + 1):
                self.bring(bit := uses.pop(0), uses)
                for pair in self.pairs(bit):
                    self.compare(*pair)
        # The lowest bits go to the lanes, so that each register is a stretch of the result.
        for bit in range(2, _LANE_BITS):
            self.bring(bit, [1, 0])
            self.rotate(bit, bit)
        self.bring(1, [0])
        self.bring(0, [1])
        self.rotate(1, 0, 1)
        self.rotate(0, 0, 1)
        weights = [1 << (bit - _LANE_BITS) for bit in self.in_number]
        places = [
            sum(weight for at, weight in enumerate(weights) if number >> at & 1)
            for number in range(len(self.registers))
        ]
        return [self.registers[places.index(place)] for place in range(len(places))]


def _network(count: int, filled: int) -> Any:
    """For up to `count` registers of words, of which the first `filled` are surely full."""

    @intrinsic
    def apply(typing: Any, words: Any, size: Any, target: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            starts = range(0, count * REGISTER_LANES, REGISTER_LANES)
            registers, end = [], repeated(builder, arguments[1])
            for start in starts:
                pointer = register_address(context, builder, arguments[0], INT64(start))
                registers.append(builder.load(pointer, align=4))
                if len(registers) > filled:
                    places = constant_register(start + i for i in _EACH_LANE)
                    beyond = builder.sext(builder.icmp_signed(">=", places, end), REGISTER)
                    registers[-1] = builder.or_(registers[-1], beyond)
            for start, register in zip(starts, _Network(builder, registers).sort(), strict=True):
                pointer = register_address(context, builder, arguments[2], INT64(start))
                builder.store(register, pointer, align=4)
            return context.get_dummy_value()

        return types.none(words, types.int64, target), generate

    return apply


_sort_4, _sort_8 = _network(4, 0), _network(8, 4)
_sort_16, _sort_32 = _network(16, 8), _network(32, 16)


@routine
def network_sort(words: Span, size: int, target: Span) -> None:
    """Sort `size` words into `target`. Both spans need room for `MAX_NETWORK_LENGTH`."""
    if size > 16 * REGISTER_LANES:
        _sort_32(words, size, target)
    elif size > 8 * REGISTER_LANES:
        _sort_16(words, size, target)
    elif size > 4 * REGISTER_LANES:
        _sort_8(words, size, target)
    else:
        _sort_4(words, size, target)
