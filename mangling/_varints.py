"""protobuf's variable-length integers: seven bits a byte, lowest first."""

from ._errors import ManglingError

MAX_BYTES_32_BIT = 5
MAX_BYTES_64_BIT = 10


def encode_varint(number: int) -> bytes:
    """A negative number is written as its 64-bit two's complement."""
    number %= 2**64
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def decode_varint(data: bytes, start: int, end: int, max_length: int) -> tuple[int, int]:
    """Return the varint at the front of `data[start:end]`, and the index after it."""
    number = 0
    for place, byte in enumerate(data[start : min(start + max_length, end)]):
        number |= (byte & 0x7F) << (7 * place)
        if byte < 0x80:
            return number % 2**64, start + place + 1
    got = "a longer one" if start + max_length <= end else "one that is cut off"
    raise ManglingError(
        f"expected a varint of at most {max_length} bytes at byte {start}, got {got}",
        position=start,
    )
