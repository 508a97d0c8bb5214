"""Reads MLIR's own spelling of a constant, `dense<...> : tensor<...>`."""

import binascii
import math
import re
from typing import Any

import numpy as np

from ._dtypes import Storage
from ._errors import ManglingError, unexpected
from ._mlir import DENSE_OPENING, Mark, unescape
from ._types import ELEMENT_TYPES, ShapedType, read_type
from ._values import Elements, from_content, keep_own_bits

_TOKEN = re.compile(r'[\w.+-]+|"[^"\\]*+(?:\\.[^"\\]*+)*+"|\S', re.ASCII)
_HEX_BODY = re.compile(r'\s*"0x([^"]*)"\s*>', re.ASCII)
# The digits are bounded because converting more than any type holds takes quadratic time.
_INTEGER = re.compile(r"-?(?:(?P<decimal>[0-9]{1,20})|0x[0-9a-fA-F]{1,16})")
_FLOAT = re.compile(r"-?[0-9]+\.[0-9]*(?:[eE][+-]?[0-9]+)?")
_BOOLEANS = {"false": False, "true": True, "0": False, "1": True, "-1": True}


def read_dense(text: str, mark: Mark) -> tuple[Elements, ShapedType, int]:
    """Return the constant, its type, and where it ends. A splat stores its one element once."""
    if not text.startswith(DENSE_OPENING, mark.start):
        raise unexpected(text, mark.start, "a constant that lists its elements, as dense<...> does")
    assert mark.end is not None
    if not text.startswith(">", mark.end):
        raise unexpected(text, mark.end, "an element, or the '>' that closes dense<")
    shaped_type, end = read_type(text, mark.start, mark.end)
    shape, storage = shaped_type.shape, shaped_type.storage
    total = math.prod(shape)
    start = mark.start + len(DENSE_OPENING)
    if storage.dtype != object and (hex_body := _HEX_BODY.match(text, start)):
        stored = _from_hex(hex_body[1], storage, total)
    else:
        stored = _Literal(text, start, shaped_type.element).read(shape)
    return Elements(shape, total, keep_own_bits(stored[:total], storage)), shaped_type, end


def _from_hex(digits: str, storage: Storage, total: int) -> np.ndarray:
    """The digits hold every element, or one to repeat, little-endian and in whole bytes."""
    try:
        data = binascii.a2b_hex(digits)
    except ValueError:
        raise ManglingError("hex data must have only pairs of hex digits") from None
    if storage.dtype == bool:
        data = _one_byte_per_bool(data, total)
    count = 1 if len(data) == storage.content_itemsize else total
    return from_content(data, storage, count, "hex data")


def _one_byte_per_bool(data: bytes, total: int) -> bytes:
    """Until February 2026 MLIR packed eight bools to a byte, lowest bit first."""
    if data == b"\xff":  # A packed splat of true.
        return b"\x01"
    if total < 2 or len(data) != (total + 7) // 8:
        return data
    if data == b"\x01":
        raise ManglingError(
            "hex data 0x01 is all true to newer MLIR, and only the first bool to older: "
            "write the bools as true and false"
        )
    bits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")
    if bits[total:].any():
        raise ManglingError(f"hex data must have no bit set beyond its {total} bools")
    return bits[:total].tobytes()


class _Literal:
    """Reads elements spelled one by one. The shape says which token must come next.

    The first wrong token ends the reading, so a huge declared shape allocates nothing.
    """

    def __init__(self, text: str, start: int, type_name: str) -> None:
        self.text = text
        self.type_name = type_name
        self.storage = ELEMENT_TYPES[type_name]
        self.is_complex = self.storage.dtype.kind == "c"
        self.part_dtype = self.storage.listed_as if self.is_complex else self.storage.dtype
        narrow_bits = self.storage.bits or (self.storage.mask or 0).bit_length()
        self.bits = narrow_bits or 8 * self.part_dtype.itemsize
        self.is_integer = type_name != "i1" and type_name.startswith(("i", "si", "ui"))
        self.read_part = (
            self.integer
            if self.is_integer
            else {"b": self.boolean, "O": self.string}.get(self.part_dtype.kind, self.real)
        )
        self.parts: list[Any] = []
        # Floats written as bits, by index. They skip Python's floats, which would alter NaNs.
        self.patterns: dict[int, int] = {}
        self.tokens = _TOKEN.finditer(text, start)
        # The body is known to end in '>', so the tokens do not run out before it.
        self.token = next(self.tokens)

    def read(self, shape: tuple[int, ...]) -> np.ndarray:
        if self.token[0] == "[":
            self.nested(shape)
        elif self.token[0] != ">" or 0 not in shape:
            self.nested(())
        if self.token[0] != ">":
            raise self.unexpected("'>' after the last element")
        return self.array()

    def array(self) -> np.ndarray:
        if self.part_dtype.kind in "bO":
            return np.array(self.parts, self.part_dtype)
        words = f"u{self.part_dtype.itemsize}"
        if self.is_integer:
            return np.array(self.parts, words).view(self.part_dtype)
        with np.errstate(all="ignore"):  # MLIR too rounds a double to the type, however large.
            parts = np.array(self.parts, np.float64).astype(self.part_dtype)
        parts.view(words)[list(self.patterns)] = np.array([*self.patterns.values()], words)
        return parts.view(self.storage.dtype)

    def nested(self, shape: tuple[int, ...]) -> None:
        if shape:
            self.expect("[", shape[0])
            for index in range(shape[0]):
                if index:
                    self.expect(",", shape[0])
                self.nested(shape[1:])
            self.expect("]", shape[0])
        elif self.is_complex:
            for symbol in "(,":
                self.expect(symbol, 2)
                self.part()
            self.expect(")", 2)
        else:
            self.part()

    def expect(self, symbol: str, count: int) -> None:
        if self.token[0] != symbol:
            raise self.unexpected(f"'{symbol}' for a list of {count}")
        self.token = next(self.tokens)

    def part(self) -> None:
        value = self.read_part(self.token[0])
        if value is None:
            raise self.unexpected(f"an element of type {self.type_name}")
        self.parts.append(value)
        self.token = next(self.tokens)

    def integer(self, token: str) -> int | None:
        """Return the number's bits. A signless type such as i8 takes both -1 and 255."""
        match = _INTEGER.fullmatch(token)
        if not match:
            return None
        number = int(token, 10 if match["decimal"] else 16)
        half = 1 << self.bits - 1
        low = 0 if self.type_name.startswith("ui") else -half
        high = half if self.type_name.startswith(("si", "index")) else 2 * half
        return number % (2 * half) if low <= number < high else None

    def real(self, token: str) -> float | None:
        if _FLOAT.fullmatch(token):
            number = float(token)
            # The `FNU` types have no sign and E8M0 has no zero: ml_dtypes would give a NaN.
            lacks_sign = self.type_name.endswith("FNU") and token.startswith("-")
            return None if lacks_sign or (self.type_name == "f8E8M0FNU" and not number) else number
        pattern = self.integer(token) if token.startswith("0x") else None
        if pattern is None:
            return None
        self.patterns[len(self.parts)] = pattern
        return 0.0

    def boolean(self, token: str) -> bool | None:
        return _BOOLEANS.get(token)

    def string(self, token: str) -> bytes | None:
        return unescape(self.text, *self.token.span()) if token.startswith('"') else None

    def unexpected(self, expected: str) -> ManglingError:
        return unexpected(self.text, self.token.start(), expected)
