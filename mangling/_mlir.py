"""Finds mangled strings and `dense<...>` constants in MLIR text, and in logs that quote it."""

import binascii
import contextlib
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ._errors import ManglingError, require_str
from ._escapes import MAX_ESCAPES_PER_MATCH, decode_python_escapes
from ._kinds import PREFIXES, MangledKind

DENSE_OPENING = "dense<"
RESOURCE_OPENING = "dense_resource<"


class MangledString(NamedTuple):
    """A string that `find_mangled` found.

    Parameters
    ----------
    text : str
        The mangled string, unescaped.
    start, end : int
        The span of its literal in the MLIR text, quotes included.

    Examples
    --------
    >>> import mangling
    >>> mangling.find_mangled('s = "tfshape$"')
    [MangledString(text='tfshape$', start=4, end=14)]
    """

    text: str
    start: int
    end: int


class Mark(NamedTuple):
    """Something that the scanner saw, and has not read."""

    # A mangled tensor; a mangled dtype or shape; a `dense_resource`; any other MLIR constant.
    kind: Literal["tensor", "attribute", "resource", "dense"]
    start: int
    # After a literal's closing quote, or None if it has none; where a constant's elements stop.
    end: int | None

    @property
    def is_mangled(self) -> bool:
        return self.kind in ("tensor", "attribute")


def _prefix_pattern(prefix: str) -> str:
    """Match the prefix in a quoted literal, where any character may be escaped, or in hex."""
    characters = (rf"(?:{re.escape(c)}|\\(?i:{ord(c):02x}))" for c in prefix)
    return f"{''.join(characters)}|0x(?i:{prefix.encode().hex()})"


# Looking for prefixes, instead of pairing all quotes, keeps a log's stray quote from hiding the
# strings after it.
_OPENING = re.compile(
    rf'"(?<!\\")(?={"|".join(map(_prefix_pattern, PREFIXES.values()))})|{DENSE_OPENING}'
    rf"|{RESOURCE_OPENING}"
    # These cannot be read. They are marked so that each gets a warning.
    r'|sparse<|opaque<(?="(?:_|elided_large_const)")'
)
_TENSOR_PREFIX = re.compile(_prefix_pattern(PREFIXES[MangledKind.TENSOR]))
_END_OF_NAME = re.compile(r"[\w.$]")
_NUMBERS = re.compile(r"[\w\s\[\](),.+-]*", re.ASCII)
_BODY_RUN = re.compile(rf'[^"\\\n]*(?:\\.[^"\\\n]*){{0,{MAX_ESCAPES_PER_MATCH}}}')
_LIST_PUNCTUATION = re.compile(r"[\s\[\],]*")
# The doubled backslash comes first, so that its second half cannot open another escape.
_ESCAPES_AS_HEX = {b"\\\\": rb"\5C", rb"\"": rb"\22", rb"\n": rb"\0A", rb"\t": rb"\09"}


def find_mangled(mlir_text: str) -> list[MangledString]:
    """Return each mangled dtype, shape and tensor string in `mlir_text`, in order.

    Strings are recognised by their prefix and not parsed. A literal that is cut off, or that
    MLIR itself could not unescape, is left out.

    Parameters
    ----------
    mlir_text : str
        An MLIR dump, or a log that quotes one.

    Returns
    -------
    list of MangledString
        Named tuples `(text, start, end)`.

    Examples
    --------
    >>> import mangling
    >>> [found.text for found in mangling.find_mangled('{T = "tfdtype$DT_BOOL", name = "x"}')]
    ['tfdtype$DT_BOOL']
    """
    require_str("mlir_text", mlir_text)
    found = []
    for mark in scan(mlir_text):
        _, start, end = mark
        if mark.is_mangled and end is not None:
            with contextlib.suppress(ManglingError):
                found.append(MangledString(read_literal(mlir_text, start, end), start, end))
    return found


def scan(text: str) -> Iterator[Mark]:
    """Yield, in linear time, whatever starts like a mangled string or a constant."""
    position = 0
    while opening := _OPENING.search(text, position):
        start, position = opening.span()
        if opening[0] == '"':
            is_tensor = _TENSOR_PREFIX.match(text, position)
            position, closed = _skip_literal(text, start)
            yield Mark("tensor" if is_tensor else "attribute", start, position if closed else None)
            continue
        end = _skip_elements(text, position)
        if not (start and _END_OF_NAME.match(text, start - 1)):
            yield Mark("resource" if opening[0] == RESOURCE_OPENING else "dense", start, end)
        # The strings inside a complete constant are its data, even if they look mangled.
        if opening[0] == DENSE_OPENING and text.startswith(">", end):
            position = end


def read_literal(text: str, start: int, end: int | None) -> str:
    """Return the mangled string that a literal holds, escaped or in hex."""
    if end is None:
        raise ManglingError("expected a closing quote, got the end of the line", position=start)
    if text.startswith('"0x', start):
        try:
            data = binascii.a2b_hex(text[start + 3 : end - 1])
        except ValueError:
            raise _bad_literal("pairs of hex digits", start) from None
    else:
        data = unescape(text, start, end)
    return data.decode("utf-8", "surrogateescape")


def unescape(text: str, start: int, end: int) -> bytes:
    """Return the bytes of the literal `text[start:end]`, which includes the quotes."""
    try:
        data = text[start + 1 : end - 1].encode("utf-8", "surrogateescape")
        for escape, in_hex in _ESCAPES_AS_HEX.items():
            data = data.replace(escape, in_hex)
        return decode_python_escapes(data.replace(b"\\", rb"\x"))
    except ValueError:
        raise _bad_literal(r"text with the escapes \XX \\ \" \n \t", start) from None


def _bad_literal(expected: str, start: int) -> ManglingError:
    return ManglingError(f"expected only {expected} in the literal", position=start)


def _skip_literal(text: str, start: int) -> tuple[int, bool]:
    """Return where the literal that opens at `start` stops, and whether a quote closes it."""
    position = start + 1
    while (end := _run_end(_BODY_RUN, text, position)) > position:
        position = end
    closed = text.startswith('"', position)
    return position + closed, closed


def _skip_elements(text: str, start: int) -> int:
    """Return where a list of strings, or else of numbers, stops.

    The scan stays linear even if a `dense<` inside one of these strings is tried next. That try
    pairs the quotes the other way, so its strings are the gaps between these. A gap holds only
    punctuation, so no third try can start there. An unclosed string breaks the pairing, and
    therefore ends the list.
    """
    position = start
    closed = True
    while closed:
        quote = _run_end(_LIST_PUNCTUATION, text, position)
        if not text.startswith('"', quote):
            return _run_end(_NUMBERS, text, quote) if position == start else quote
        position, closed = _skip_literal(text, quote)
    return position


def _run_end(pattern: re.Pattern[str], text: str, start: int) -> int:
    run = pattern.match(text, start)
    assert run  # It may be empty.
    return run.end()
