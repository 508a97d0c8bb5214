"""The scalar types of message fields: how each is checked, read and printed."""

import math
import numbers
import re
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._dtypes import DataType, from_number
from ._errors import wrong_type

# Any double can be written exactly in 1,100 characters, so longer numbers only waste time.
MAX_NUMBER_CHARACTERS = 4096

# 20 decimal digits hold every uint64, and converting more takes quadratic time.
_INTEGER = re.compile(r"(?P<decimal>[1-9][0-9]{0,19})|(?P<octal>0[0-7]*)|0[xX][0-9a-fA-F]+")
_DECIMAL = re.compile(r"((?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)[fF]?")
_BOOLEAN_WORDS = {"true": True, "True": True, "t": True, "false": False, "False": False, "f": False}
_FLOAT32 = struct.Struct("<f")
_SMALLEST_NORMAL_FLOAT32 = 2.0**-126
_LARGEST_FLOAT32 = 2.0**128 - 2.0**104
# IEEE 754 rounds this tie up to infinity, but protobuf rounds it down.
_HALFWAY_PAST_LARGEST_FLOAT32 = 2.0**128 - 2.0**103


def _read_unsigned(token: str) -> int | None:
    match = _INTEGER.fullmatch(token)
    if not match:
        return None
    return int(token, 10 if match["decimal"] else 8 if match["octal"] else 16)


def _round_to_float32(value: float) -> float:
    try:
        return _FLOAT32.unpack(_FLOAT32.pack(value))[0]
    except OverflowError:
        is_tie = abs(value) == _HALFWAY_PAST_LARGEST_FLOAT32
        return math.copysign(_LARGEST_FLOAT32 if is_tie else math.inf, value)


@dataclass(frozen=True)
class Integer:
    low: int
    high: int

    @property
    def expected(self) -> str:
        return f"an integer from {self.low} to {self.high}"

    def check(self, value: Any, name: str) -> int:
        if not isinstance(value, int | np.integer) or isinstance(value, bool):
            raise wrong_type(name, "an integer", value)
        number = int(value)
        if not self.low <= number <= self.high:
            got = number if number.bit_length() <= 128 else f"one of {number.bit_length()} bits"
            raise ValueError(f"{name} must be {self.expected}, not {got}")
        return number

    def read(self, token: str, negative: bool) -> int | None:
        magnitude = _read_unsigned(token)
        if magnitude is None or (negative and self.low == 0):
            return None
        value = -magnitude if negative else magnitude
        return value if self.low <= value <= self.high else None

    def from_varint(self, number: int) -> int:
        """Keep the low bits, as a C++ cast does."""
        return (number - self.low) % (self.high - self.low + 1) + self.low

    def spell(self, value: int) -> str:
        return str(value)


class Enum(Integer):
    expected = "a DataType name such as DT_FLOAT, or an int32"

    def check(self, value: Any, name: str) -> int:
        return from_number(super().check(value, name))

    def read(self, token: str, negative: bool) -> int | None:
        number = super().read(token, negative)
        if number is not None:
            return from_number(number)
        return None if negative else DataType.__members__.get(token)

    def from_varint(self, number: int) -> int:
        return from_number(super().from_varint(number))

    def spell(self, value: int) -> str:
        return value.name if isinstance(value, DataType) else str(value)


class Double:
    expected = "a decimal number, inf or nan"
    dtype: np.dtype = np.dtype(np.float64)

    def round(self, value: float) -> float:
        return value

    def check(self, value: Any, name: str) -> float:
        if not isinstance(value, numbers.Real):
            raise wrong_type(name, "a real number", value)
        try:
            return self.round(float(value))
        except OverflowError:
            raise ValueError(f"{name} must fit a float64, but is beyond 1.8e308") from None

    def read(self, token: str, negative: bool) -> float | None:
        if match := _DECIMAL.fullmatch(token):
            token = match[1]
        elif not token.isascii() or token.lower() not in ("inf", "infinity", "nan"):
            return None
        return self.round(-float(token) if negative else float(token))

    def spell(self, value: float) -> str:
        short = f"{value:.15g}"
        return short if float(short) == value else f"{value:.17g}"


class Float(Double):
    dtype = np.dtype(np.float32)

    def round(self, value: float) -> float:
        return _round_to_float32(value)

    def spell(self, value: float) -> str:
        short = f"{value:.6g}"
        # C++ reads the short form back with strtof, which reports a subnormal as an error.
        if abs(value) >= _SMALLEST_NORMAL_FLOAT32 and _round_to_float32(float(short)) == value:
            return short
        return f"{value:.9g}"


class Boolean:
    expected = "true, false, 0 or 1"

    def check(self, value: Any, name: str) -> bool:
        if not isinstance(value, bool | np.bool_):
            raise wrong_type(name, "a bool", value)
        return bool(value)

    def read(self, token: str, negative: bool) -> bool | None:
        if negative:
            return None
        number = _read_unsigned(token)
        return bool(number) if number in (0, 1) else _BOOLEAN_WORDS.get(token)

    def from_varint(self, number: int) -> bool:
        return number != 0

    def spell(self, value: bool) -> str:
        return "true" if value else "false"


class Bytes:
    def check(self, value: Any, name: str) -> Any:
        if not isinstance(value, bytes | bytearray | memoryview):
            raise wrong_type(name, "bytes", value)
        return bytes(value)

    def from_bytes(self, data: bytes) -> Any:
        return data

    def to_bytes(self, value: Any) -> bytes:
        return value


class Text(Bytes):
    """C++ keeps strings that are not UTF-8; surrogate escapes carry such bytes through a str."""

    def check(self, value: Any, name: str) -> Any:
        if not isinstance(value, str):
            raise wrong_type(name, "a str", value)
        try:
            return self.from_bytes(self.to_bytes(value))
        except UnicodeEncodeError as error:
            got = value[error.start]
            raise ValueError(f"{name} must be text that UTF-8 can hold, not {got!r}") from None

    def from_bytes(self, data: bytes) -> Any:
        return data.decode("utf-8", "surrogateescape")

    def to_bytes(self, value: Any) -> bytes:
        return value.encode("utf-8", "surrogateescape")


INT32 = Integer(-(2**31), 2**31 - 1)
INT64 = Integer(-(2**63), 2**63 - 1)
UINT32 = Integer(0, 2**32 - 1)
UINT64 = Integer(0, 2**64 - 1)
DATA_TYPE = Enum(INT32.low, INT32.high)
FLOAT = Float()
DOUBLE = Double()
BOOL = Boolean()
BYTES = Bytes()
TEXT = Text()
