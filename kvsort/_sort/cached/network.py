"""Sorting networks on 4, 8 or 16 registers of 32-bit words, generated for the CPU's width.

A word's place in the result has as many bits as its register's number and its lane's together.
Comparing two registers compares the places that differ in one bit of the register's number, with
no shuffle. So before a bit is compared, it is traded into that number, at one shuffle a register.
"""

from collections.abc import Callable, Iterator
from typing import Any

from numba import types

from kvsort._jit.declare import routine
from kvsort._jit.dialect.intrinsic import intrinsic
from kvsort._jit.dialect.registers import REGISTER, constant_register, register_address, repeated
from kvsort._jit.dialect.span import INT64, Span, call_llvm
from kvsort._jit.target import REGISTER_LANES

# With twice as many, the padding costs what one more level of partitions does.
MAX_NETWORK_LENGTH = 16 * REGISTER_LANES
_LANE_BITS = REGISTER_LANES.bit_length() - 1
# A group is half of the CPU's registers, of which AVX-512 has 32 and AVX2 has 16.
_BITS_IN_GROUP = 4 if REGISTER_LANES == 16 else 3
_EACH_LANE = range(REGISTER_LANES)


def _odd_even_merge(numbers: range) -> Iterator[tuple[int, int]]:
    if len(numbers) > 2:
        yield from _odd_even_merge(numbers[::2])
        yield from _odd_even_merge(numbers[1::2])
        yield from zip(numbers[1:-1:2], numbers[2::2], strict=True)
    else:
        yield numbers[0], numbers[1]


def _odd_even_sort(numbers: range) -> Iterator[tuple[int, int]]:
    """Batcher's network, which has fewer comparisons than the bitonic one."""
    if half := len(numbers) // 2:
        yield from _odd_even_sort(numbers[:half])
        yield from _odd_even_sort(numbers[half:])
        yield from _odd_even_merge(numbers)


class _Network:
    """Registers, and which bit of a place each bit of their numbers and lanes stands for."""

    def __init__(self, builder: Any, registers: list[Any]) -> None:
        self.builder, self.registers = builder, registers
        self.in_number = list(range(len(registers).bit_length() - 1))
        self.in_lane = [len(self.in_number) + bit for bit in range(_LANE_BITS)]
        # Steps on pairs of registers, with the difference of their numbers.
        self.steps: list[tuple[int, Callable[[int, int], None]]] = []

    def flush(self) -> None:
        """Write all the steps for one group of registers at a time, which then need no spills."""
        within = sum({gap for gap, _ in self.steps})
        numbers = range(len(self.registers))
        for group in (number for number in numbers if not number & within):
            for gap, step in self.steps:
                for low in (n for n in numbers if n & ~within == group and not n & gap):
                    step(low, low + gap)
        self.steps.clear()

    def on_pairs(self, bit: int, step: Callable[[int, int], None]) -> None:
        gap = 1 << self.in_number.index(bit)
        if len({gap, *(other for other, _ in self.steps)}) > _BITS_IN_GROUP:
            self.flush()
        self.steps.append((gap, step))

    def compare(self, low: int, high: int, by_xor: bool = False) -> None:
        both = self.registers[low], self.registers[high]
        least, most = (
            call_llvm(self.builder, f"llvm.{name}.v{REGISTER_LANES}i32", REGISTER, *both)
            for name in ("umin", "umax")
        )
        if by_xor:
            most = self.builder.xor(self.builder.xor(*both), least)
        self.registers[low], self.registers[high] = least, most

    def inverter(self, *bits: int) -> Callable[..., None]:
        """Inverts the words whose places have an odd count of these bits: they then sort down."""
        where = self.in_lane + self.in_number
        mask = sum(1 << where.index(bit) for bit in bits if bit in where)

        def invert(*numbers: int) -> None:
            for number in numbers:
                ones = (-(((number << _LANE_BITS | i) & mask).bit_count() % 2) for i in _EACH_LANE)
                inverted = self.builder.xor(self.registers[number], constant_register(ones))
                self.registers[number] = inverted

        return invert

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

        def shuffle(*pair: int) -> None:
            both = [self.registers[number] for number in pair]
            for number, half in zip(pair, halves, strict=True):
                self.registers[number] = self.builder.shuffle_vector(*both, half)

        self.on_pairs(bit, shuffle)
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
        self.inverter(first)(*range(len(self.registers)))
        # With 16 lanes, Intel has one port for minima and maxima, and another for shuffles. These
        # steps have no shuffles, so an xor gives that port work. Later it would only add latency.
        for pair in _odd_even_sort(range(len(self.registers))):
            self.compare(*pair, by_xor=REGISTER_LANES == 16)
        for top in range(first, bits):
            self.on_pairs(0, self.inverter(top, top + 1))
            for _ in range(top + 1):
                self.bring(bit := uses.pop(0), uses)
                self.on_pairs(bit, self.compare)
        # The lowest bits go to the lanes, so that each register is a stretch of the result.
        for bit in range(2, _LANE_BITS):
            self.bring(bit, [1, 0])
            self.rotate(bit, bit)
        self.bring(1, [0])
        self.bring(0, [1])
        self.rotate(1, 0, 1)
        self.rotate(0, 0, 1)
        self.flush()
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


_sort_4, _sort_8, _sort_16 = _network(4, 0), _network(8, 4), _network(16, 8)


@routine
def network_sort(words: Span, size: int, target: Span) -> None:
    """Sort `size` words into `target`. Both spans need room for `MAX_NETWORK_LENGTH`."""
    if size > 8 * REGISTER_LANES:
        _sort_16(words, size, target)
    elif size > 4 * REGISTER_LANES:
        _sort_8(words, size, target)
    else:
        _sort_4(words, size, target)
