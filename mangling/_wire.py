"""Reads and writes protobuf's binary format, from the same description as the text format."""

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

from ._dtypes import cast_floats
from ._errors import ManglingError
from ._scalars import DOUBLE, Bytes, Double, Text
from ._schema import MAX_NESTING, Field, Message, fields_of, present_fields, require_shallow
from ._varints import MAX_BYTES_32_BIT, MAX_BYTES_64_BIT, decode_varint, encode_varint

M = TypeVar("M", bound=Message)

# A field starts with a tag: its number, then three bits that say how to find its end.
VARINT, FIXED64, SIZED, GROUP_START, GROUP_END, FIXED32 = range(6)
_WIRE_TYPE_BITS = 3
_NUMBER_LIMIT = 2 ** (32 - _WIRE_TYPE_BITS)
_FIXED_BYTES = {FIXED64: 8, FIXED32: 4}


def _wire_type(field: Field) -> int:
    """The wire type of one item. A list of numbers may also be packed into one SIZED run."""
    if field.is_message or isinstance(field.kind, Bytes):
        return SIZED
    if isinstance(field.kind, Double):
        return FIXED64 if field.kind is DOUBLE else FIXED32
    return VARINT


def encode(message: Message, depth: int = 0) -> bytes:
    """Write fields in order, with lists of numbers packed, as C++ does."""
    require_shallow(depth)
    pieces: list[bytes] = []
    for field, value in present_fields(message):
        wire_type = SIZED if field.repeated else _wire_type(field)
        tag = encode_varint(field.number << _WIRE_TYPE_BITS | wire_type)
        for payload in _payloads(field, value if field.repeated else (value,), depth):
            pieces += (tag, encode_varint(len(payload)) if wire_type == SIZED else b"", payload)
    return b"".join(pieces)


def _payloads(field: Field, items: tuple[Any, ...], depth: int) -> list[bytes]:
    if field.is_message:
        return [encode(item, depth + 1) for item in items]
    if isinstance(field.kind, Text):
        try:
            return [item.encode() for item in items]
        except UnicodeEncodeError:
            raise ManglingError(f"{field.name} must be UTF-8 for TensorFlow to read it") from None
    if isinstance(field.kind, Bytes):
        return list(items)
    if isinstance(field.kind, Double):
        floats = cast_floats(np.array(items), field.kind.dtype)
        return [floats.astype(floats.dtype.newbyteorder("<")).tobytes()]
    return [b"".join(map(encode_varint, items))]


def decode(message_type: type[M], data: bytes) -> M:
    """Read all of `data` as one message."""
    return _message(message_type, data, [(0, len(data))], depth=0)


def _message(message_type: type[M], data: bytes, spans: list[tuple[int, int]], depth: int) -> M:
    """Merge the message's parts, as protobuf does: lists join, and a scalar's last value wins."""
    by_number = {field.number: field for field in fields_of(message_type).values()}
    found: dict[Field, list[Any]] = {}
    for span in spans:
        for number, wire_type, start, end in _Cursor(data, *span).fields(depth):
            field = by_number.get(number)
            # protobuf passes over a field that it does not know, or knows with another type.
            if field and (
                wire_type == _wire_type(field) or (field.repeated and wire_type == SIZED)
            ):
                found.setdefault(field, []).extend(_items(field, data, start, end))
    values: dict[str, Any] = {}
    for field, items in found.items():
        if field.is_message:
            parts = ([span] for span in items) if field.repeated else [items]
            items = [_message(field.kind, data, part, depth + 1) for part in parts]
        values[field.name] = tuple(items) if field.repeated else items[-1]
    return message_type._unchecked(values)


def _items(field: Field, data: bytes, start: int, end: int) -> Iterator[Any]:
    """Yield the values in one payload. A message's is its span, since more of it may follow."""
    if field.is_message:
        yield start, end
    elif isinstance(field.kind, Text):
        try:
            yield data[start:end].decode()
        except UnicodeDecodeError as error:
            raise _malformed(start + error.start, f"UTF-8 for {field.name}", error.reason) from None
    elif isinstance(field.kind, Bytes):
        yield data[start:end]
    elif isinstance(field.kind, Double):
        count, surplus = divmod(end - start, field.kind.dtype.itemsize)
        if surplus:
            raise _malformed(start, f"whole items of {field.name}", f"{end - start} bytes")
        floats = np.frombuffer(data, field.kind.dtype.newbyteorder("<"), count, start)
        yield from cast_floats(floats.astype(field.kind.dtype), DOUBLE.dtype).tolist()
    else:
        while start < end:
            number, start = decode_varint(data, start, end, MAX_BYTES_64_BIT)
            yield field.kind.from_varint(number)


class _Cursor:
    """Splits `data[position:end]` into fields, without knowing what they mean."""

    def __init__(self, data: bytes, position: int, end: int) -> None:
        self.data = data
        self.position = position
        self.end = end

    def fields(self, depth: int, group: int | None = None) -> Iterator[tuple[int, int, int, int]]:
        """Yield each number, wire type and payload's span, to the end of the data or of `group`."""
        if depth > MAX_NESTING:
            raise _malformed(self.position, f"nesting no deeper than {MAX_NESTING}", "more")
        while self.position < self.end or group is not None:
            tag_start = self.position
            number, wire_type = divmod(self.varint(MAX_BYTES_32_BIT), 1 << _WIRE_TYPE_BITS)
            if (number, wire_type) == (group, GROUP_END):
                return
            if not 0 < number < _NUMBER_LIMIT or wire_type == GROUP_END or wire_type > FIXED32:
                got = f"number {number} with wire type {wire_type}"
                raise _malformed(tag_start, "a field of a binary protobuf", got)
            start = self.skip_payload(number, wire_type, depth)
            yield number, wire_type, start, self.position

    def skip_payload(self, number: int, wire_type: int, depth: int) -> int:
        """Move past a field's payload, and return where it started."""
        length = (
            self.varint(MAX_BYTES_32_BIT) if wire_type == SIZED else _FIXED_BYTES.get(wire_type)
        )
        start = self.position
        if length is not None:
            if length > self.end - start:
                got = f"only {self.end - start}"
                raise _malformed(start, f"the {length} bytes of field {number}", got)
            self.position += length
        elif wire_type == VARINT:
            self.varint(MAX_BYTES_64_BIT)
        else:
            for _ in self.fields(depth + 1, group=number):
                pass
        return start

    def varint(self, max_length: int) -> int:
        number, self.position = decode_varint(self.data, self.position, self.end, max_length)
        return number


def _malformed(position: int, expected: str, got: str) -> ManglingError:
    return ManglingError(f"expected {expected} at byte {position}, got {got}", position=position)
