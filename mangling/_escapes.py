"""Quoted strings of protobuf's text format, which hold nearly all of a large tensor's text."""

import codecs
import re
from collections.abc import Iterator

import numpy as np

from ._errors import unexpected

# Arrays for a block this long stay in the L2 cache; much shorter, and NumPy's calls dominate.
READ_BLOCK_CHARACTERS = 1 << 17
WRITE_BLOCK_BYTES = 1 << 15
# A regular expression starts faster than NumPy but pays time and memory for each escape, so it
# reads this many before a block is tried.
MAX_ESCAPES_PER_MATCH = 256
# Below this, a table lookup per byte costs less than setting up the arrays.
MIN_BYTES_FOR_NUMPY = 256
# A boolean index copies whole runs, and wins by a third when nearly all bytes are octal escapes.
# On random bytes the runs are short, and `compress`, which does not branch, wins by as much.
MIN_DENSITY_FOR_RUNS = 0.9

_BACKSLASH = ord("\\")
_OCTAL_ESCAPE_LENGTH = 4
_NAMED_ESCAPES = dict(zip(b"\t\n\r\"'\\", "tnr\"'\\", strict=True))
_SPELLINGS = [
    f"\\{_NAMED_ESCAPES[byte]}"
    if byte in _NAMED_ESCAPES
    else (chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}")
    for byte in range(256)
]
_PADDED_SPELLINGS = np.array(_SPELLINGS, "S4").view(np.uint32)

# A "shared" escape means the same in a Python bytes literal, so Python's decoder can read it.
_SHARED_ESCAPE = re.compile(r"""\\(?:[0-3abfnrtv"'\\]|x[0-9a-fA-F]{2})""")
_SHARED_RUN = {
    quote: re.compile(
        rf"[^{quote}\\\n\0]*"
        rf"(?:{_SHARED_ESCAPE.pattern}[^{quote}\\\n\0]*){{0,{MAX_ESCAPES_PER_MATCH}}}"
    )
    for quote in "\"'"
}
_OTHER_ESCAPE = re.compile(
    r"""\\(?: (?P<octal>[0-7]{1,3})
            | [xX](?P<hex>[0-9a-fA-F]{1,2})
            | (?:u|U0000)(?P<high>[dD][89abAB][0-9a-fA-F]{2})
                     \\u(?P<low>[dD][c-fC-F][0-9a-fA-F]{2})
            | [uU](?P<point>(?<=u)[0-9a-fA-F]{4} | (?<=U)00[01][0-9a-fA-F]{5})
            | \? )""",
    re.VERBOSE,
)


def escape(data: bytes) -> Iterator[str]:
    """Yield, in pieces, what C++ prints between the quotes for `data`."""
    if len(data) < MIN_BYTES_FOR_NUMPY:
        yield data.decode("latin-1").translate(_SPELLINGS)
        return
    codes = np.frombuffer(data, np.uint8)
    for start in range(0, len(data), WRITE_BLOCK_BYTES):
        padded = _PADDED_SPELLINGS.take(codes[start : start + WRITE_BLOCK_BYTES]).view(np.uint8)
        keep = padded != 0
        has_long_runs = np.count_nonzero(keep) > MIN_DENSITY_FOR_RUNS * keep.size
        yield str((padded[keep] if has_long_runs else padded.compress(keep)).data, "ascii")


def decode_python_escapes(data: bytes) -> bytes:
    decoded: object = codecs.escape_decode(data)[0]
    assert isinstance(decoded, bytes)  # Some releases of typeshed say str.
    return decoded


def read_quoted(text: str, start: int, out: bytearray) -> int:
    """Append the bytes of the string that opens at `text[start]` to `out`, and return its end."""
    quote = text[start]
    position = start + 1
    block_length = 0
    while True:
        run = _SHARED_RUN[quote].match(text, position)
        assert run  # It may be empty.
        out += _decode_shared(text, position, run.end())
        position = run.end()
        if text.startswith(quote, position):
            return position + 1
        if _SHARED_ESCAPE.match(text, position):
            # Blocks grow with success, so that text full of rarer escapes does not waste long ones.
            limit = min(2 * block_length + len(run[0]), READ_BLOCK_CHARACTERS)
            block_length = _shared_length(text[position : position + limit], quote)
            out += _decode_shared(text, position, position + block_length)
            position += block_length
        elif match := _OTHER_ESCAPE.match(text, position):
            out += _decode_other(match)
            position = match.end()
        elif text.startswith("\\", position):
            raise unexpected(text, position, r"an escape such as \n, \377, \xff or \u00e9")
        else:
            raise unexpected(text, position, f"the closing {quote}")


def _decode_shared(text: str, start: int, end: int) -> bytes:
    try:
        return decode_python_escapes(text[start:end].encode("utf-8", "surrogateescape"))
    except UnicodeEncodeError as error:
        raise unexpected(text, start + error.start, "a character that UTF-8 can hold") from None


def _shared_length(block: str, quote: str) -> int:
    """Count the leading characters of `block` that are plain, or escapes of the kinds C++ prints.

    The block does not start inside an escape, and the count does not stop inside one.
    """
    # One byte per character, so that indices agree with the text's.
    codes = np.frombuffer(block.encode("ascii", "replace"), np.uint8)
    opens = codes == _BACKSLASH
    # In a run of backslashes, only every other one opens an escape.
    pairs = np.flatnonzero(opens[:-1] & opens[1:])
    run_starts = np.maximum.accumulate(np.where(np.diff(pairs, prepend=-2) > 1, pairs, 0))
    opens[pairs[(pairs - run_starts) & 1 == 0] + 1] = False
    escaped = np.concatenate(([False], opens[:-1]))

    shared = (codes >= ord("0")) & (codes <= ord("3"))
    for letter in _NAMED_ESCAPES.values():
        shared |= codes == ord(letter)
    stops = (escaped & ~shared) | (~escaped & (codes == ord(quote)))
    stops |= (codes == ord("\n")) | (codes == 0)
    length = int(stops.argmax()) if stops.any() else len(block)
    # The last escape may be cut short, so it is left for the next round.
    for index in range(length - 1, max(length - _OCTAL_ESCAPE_LENGTH, -1), -1):
        if opens[index]:
            return index
    return length


def _decode_other(match: re.Match[str]) -> bytes:
    if match["octal"]:
        return bytes([int(match["octal"], 8) % 256])
    if match["hex"]:
        return bytes([int(match["hex"], 16)])
    if match["high"]:
        return bytes.fromhex(match["high"] + match["low"]).decode("utf-16-be").encode()
    if match["point"]:
        point = int(match["point"], 16)
        if point > 0x10FFFF:  # C++ lets these through its tokenizer, then keeps the spelling.
            return b"\\U%08x" % point
        return chr(point).encode("utf-8", "surrogatepass")
    return b"?"
