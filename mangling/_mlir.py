"""Finds the string literals that hold mangled values in MLIR text and in logs that quote it."""

import binascii
import contextlib
import re
from collections.abc import Iterator
from typing import NamedTuple

from ._errors import ManglingError, require_str
from ._escapes import MAX_ESCAPES_PER_MATCH, decode_python_escapes
from ._kinds import PREFIXES


class MangledString(NamedTuple):
    """An unescaped mangled string. `mlir_text[start:end]` is its literal, quotes included."""

    text: str
    start: int
    end: int


def _prefix_pattern(prefix: str) -> str:
    """Match the prefix in a quoted literal, where any character may be escaped, or in hex."""
    characters = (rf"(?:{re.escape(c)}|\\(?i:{ord(c):02x}))" for c in prefix)
    return f"{''.join(characters)}|0x(?i:{prefix.encode().hex()})"


# Looking for prefixes, instead of pairing all quotes, keeps a log's stray quote from hiding the
# strings after it.
_OPENING = re.compile(rf'"(?<!\\")(?={"|".join(map(_prefix_pattern, PREFIXES.values()))})|dense<')
_BODY_RUN = re.compile(rf'[^"\\\n]*(?:\\.[^"\\\n]*){{0,{MAX_ESCAPES_PER_MATCH}}}')
_LIST_PUNCTUATION = re.compile(r"[\s\[\],]*")
# The doubled backslash comes first, so that its second half cannot open another escape.
_ESCAPES_AS_HEX = {b"\\\\": rb"\5C", rb"\"": rb"\22", rb"\n": rb"\0A", rb"\t": rb"\09"}


def find_mangled(mlir_text: str) -> list[MangledString]:
    """Return each mangled dtype, shape and tensor string in `mlir_text`, in order.

    Strings are recognised by their prefix and not parsed. A literal that is cut off, or that
    MLIR itself could not unescape, is left out.
    """
    require_str("mlir_text", mlir_text)
    found = []
    for start, end in literal_spans(mlir_text):
        if end is not None:
            with contextlib.suppress(ManglingError):
                found.append(MangledString(read_literal(mlir_text, start, end), start, end))
    return found


def literal_spans(text: str) -> Iterator[tuple[int, int | None]]:
    """Yield the spans of literals that start like a mangled string. One cut off has no end."""
    position = 0
    while opening := _OPENING.search(text, position):
        if opening[0] == '"':
            position, closed = _skip_literal(text, opening.start())
            yield opening.start(), position if closed else None
        else:
            position = _skip_dense_strings(text, opening.end())


def read_literal(text: str, start: int, end: int | None) -> str:
    if end is None:
        raise ManglingError("expected a closing quote, got the end of the line", position=start)
    is_hex = text.startswith('"0x', start)
    try:
        if is_hex:
            data = binascii.a2b_hex(text[start + 3 : end - 1])
        else:
            data = text[start + 1 : end - 1].encode("utf-8", "surrogateescape")
            for escape, in_hex in _ESCAPES_AS_HEX.items():
                data = data.replace(escape, in_hex)
            data = decode_python_escapes(data.replace(b"\\", rb"\x"))
    except ValueError:
        expected = "pairs of hex digits" if is_hex else r"text with the escapes \XX \\ \" \n \t"
        raise ManglingError(f"expected only {expected} in the literal", position=start) from None
    return data.decode("utf-8", "surrogateescape")


def _skip_literal(text: str, start: int) -> tuple[int, bool]:
    """Return where the literal that opens at `start` stops, and whether a quote closes it."""
    position = start + 1
    while (run := _BODY_RUN.match(text, position)) and run.end() > position:
        position = run.end()
    closed = text.startswith('"', position)
    return position + closed, closed


def _skip_dense_strings(text: str, start: int) -> int:
    """Return the end of the strings after `dense<`, or `start` if this is no such constant."""
    position = start
    while punctuation := _LIST_PUNCTUATION.match(text, position):
        position = punctuation.end()
        if not text.startswith('"', position):
            break
        position, _ = _skip_literal(text, position)
    return position if text.startswith(">", position) else start
