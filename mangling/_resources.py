"""Reads `dense_resource<name>` constants, whose bytes are a blob elsewhere in the text:

    {-# dialect_resources: { builtin: { name: "0x04000000..." } } #-}

A blob's first four bytes are its alignment, and the rest are the elements.
"""

import binascii
import bisect
import contextlib
import io
import math
import re
from collections import defaultdict
from typing import IO, NamedTuple

from ._errors import MAX_QUOTED_CHARACTERS, ManglingError, unexpected
from ._mlir import RESOURCE_OPENING, Mark, unescape
from ._places import COMMENT, ESCAPE, STRING, Place
from ._types import ShapedType, read_type
from ._values import Elements, check_content_size, from_content, keep_own_bits

_ALIGNMENT_BYTES = 4
_ELIDED = b"__elided__"  # The name that MLIR prints for a constant too large to show.
_PATH_OF_BLOBS = [b"dialect_resources", b"builtin"]

_NAME = rf"[\w$.-]+|{STRING}"
_REFERENCE = re.compile(rf"\s*({_NAME})\s*(?=>)", re.ASCII)
# The lone quote opens a string that is cut off.
_TOKEN = re.compile(rf'\{{-#|#-\}}|{COMMENT}|{_NAME}|{ESCAPE}|[{{}}:,"]', re.ASCII)
# MLIR's tools put this line between modules that have nothing to do with each other.
_SPLIT_MARKER = re.compile(r"// -----\s*")
# MLIR indents inner modules, so one at the start of a line is the whole of a dump.
_OUTER_MODULE = re.compile(r'\ufeff?(?:module\s*(?:[{@]|attributes\b)|"builtin\.module")')


class Reference(NamedTuple):
    """A `dense_resource<name>` constant, before its blob is looked up."""

    name: bytes
    type: ShapedType
    place: Place


class _Blob(NamedTuple):
    line: int
    column: int
    offset: int = 0  # Of its elements in the store.
    size: int = 0
    fault: str = ""  # What it lacks, if it cannot be read.


def read_reference(text: str, mark: Mark, place: Place) -> tuple[Reference, int]:
    """Return the reference at `mark`, and the end of its type."""
    start = mark.start + len(RESOURCE_OPENING)
    if not (match := _REFERENCE.match(text, start)):
        raise unexpected(text, start, "a blob's name, and the '>' that closes dense_resource<")
    shaped_type, end = read_type(text, mark.start, match.end())
    if shaped_type.storage.dtype == object:
        raise ManglingError("a blob must hold numbers or booleans, not strings")
    return Reference(_name(text, *match.span(1)), shaped_type, place), end


def _name(text: str, start: int, end: int) -> bytes:
    return unescape(text, start, end) if text[start] == '"' else text[start:end].encode()


class Blobs:
    """The blobs of one text. `scan` all of it, in order, and then `read` its references.

    The decoded bytes go to `store`, which may be a file, so that they need not fit in memory.
    """

    def __init__(self, store: IO[bytes]) -> None:
        self._store = store
        self._by_name: defaultdict[bytes, list[_Blob]] = defaultdict(list)
        self._dump_ends: list[tuple[int, int]] = []  # Lines and columns. No blob is read past one.
        self._elided_dumps: set[int] = set()
        self._has_module = False  # Whether this dump's outer module has begun,
        self._has_section = False  # and whether a `{-# ... #-}` has followed it.
        self._section_is_empty = False
        self._already_read: set[_Blob] = set()
        # Remembered so that many references to one bad blob do not each go through its bytes.
        self._bad_bools: dict[_Blob, str] = {}
        # The parser's state: the keys of the open braces, or None outside `{-# ... #-}`; the last
        # name seen; and that name again once a colon has made it a key.
        self._path: list[bytes | None] | None = None
        self._name: bytes | None = None
        self._key: bytes | None = None

    def scan(self, text: str, first_line: int = 1) -> None:
        """Take the next whole lines of the text."""
        start, line = 0, first_line
        while start < len(text):
            end = text.find("\n", start) + 1 or len(text)
            if _SPLIT_MARKER.fullmatch(text, start, end):
                self._end_dump(line, 0)
            elif _OUTER_MODULE.match(text, start, end):
                if self._has_section:
                    self._end_dump(line, 0)
                self._has_module = True
            if self._path is not None or text.find("{-#", start, end) >= 0:
                for token in _TOKEN.finditer(text, start, end):
                    self._take(text, *token.span(), line, token.start() - start + 1)
            start, line = end, line + 1

    def _end_dump(self, line: int, column: int) -> None:
        self._dump_ends.append((line, column))
        self._path, self._has_module, self._has_section = None, False, False

    def _take(self, text: str, start: int, end: int, line: int, column: int) -> None:
        """Advance the parser by the token `text[start:end]`. It passes over what does not fit."""
        if text.startswith("//", start):
            return
        name, key, self._name, self._key = self._name, self._key, None, None
        first = text[start]
        if text.startswith("{-#", start):
            self._path, self._has_section, self._section_is_empty = [], self._has_module, True
        elif self._path is None:
            return
        elif first == "#":
            self._path = None
            if self._section_is_empty:  # MLIR prints this after a dump whose blobs it has elided.
                self._elided_dumps.add(len(self._dump_ends))
                self._end_dump(line, column)
        elif first == "{":
            self._path.append(key)
        elif first == "}":
            del self._path[-1:]
        elif first == ":":
            self._key = name
        elif key is not None:
            self._section_is_empty = False
            if self._path == _PATH_OF_BLOBS:
                self._by_name[key].append(self._stored(text, start, end, _Blob(line, column)))
        elif first not in ",\\":
            with contextlib.suppress(ManglingError):  # No reference can have such a name either.
                self._name = _name(text, start, end)

    def _stored(self, text: str, start: int, end: int, blob: _Blob) -> _Blob:
        if not text.startswith('"0x', start, end):
            return blob._replace(fault='be a whole string of hex digits, as "0x..." is')
        try:
            data = binascii.a2b_hex(text[start + 3 : end - 1])
        except ValueError:
            return blob._replace(fault="have only pairs of hex digits")
        alignment = int.from_bytes(data[:_ALIGNMENT_BYTES], "little")
        # MLIR itself writes an alignment of 0 for an empty blob.
        if len(data) < _ALIGNMENT_BYTES or alignment.bit_count() > 1:
            return blob._replace(fault="start with its alignment, a power of 2 in four bytes")
        offset = self._store.seek(0, io.SEEK_END)
        size = self._store.write(memoryview(data)[_ALIGNMENT_BYTES:])
        return blob._replace(offset=offset, size=size)

    def _find(self, reference: Reference) -> _Blob:
        """A log may define a name once for each dump, and MLIR prints blobs after their uses.

        So take the next definition, or failing that the last, but none from another dump.
        """
        blobs, (line, column, _) = self._by_name.get(reference.name, []), reference.place
        following = bisect.bisect(blobs, (line, column))
        dump = bisect.bisect(self._dump_ends, (line, column))
        first = following if dump in self._elided_dumps else max(following - 1, 0)
        for blob in reversed(blobs[first : following + 1]):
            if bisect.bisect(self._dump_ends, (blob.line, blob.column)) == dump:
                return blob
        if reference.name == _ELIDED:
            raise ManglingError("its blob was elided: print a dump that lists its elements")
        raise ManglingError(f"{_label(reference)} is missing from dialect_resources, or was elided")

    def size_of(self, reference: Reference) -> int:
        """Return the constant's size in bytes, having checked its blob without reading it."""
        blob, label, shaped_type = self._find(reference), _label(reference), reference.type
        if blob.fault:
            raise ManglingError(f"{label}, at line {blob.line}, must {blob.fault}")
        check_content_size(blob.size, shaped_type.storage, math.prod(shaped_type.shape), label)
        if shaped_type.element == "i1" and blob in self._bad_bools:
            raise ManglingError(self._bad_bools[blob])
        return math.prod(shaped_type.shape) * shaped_type.storage.dtype.itemsize

    def was_read(self, reference: Reference) -> bool:
        """Whether an earlier reference has read the same blob."""
        return self._find(reference) in self._already_read

    def read(self, reference: Reference) -> Elements:
        self.size_of(reference)  # Checks the blob.
        blob = self._find(reference)
        shape, storage = reference.type.shape, reference.type.storage
        self._store.seek(blob.offset)
        try:
            stored = from_content(
                self._store.read(blob.size), storage, math.prod(shape), _label(reference)
            )
        except ManglingError as error:
            self._bad_bools[blob] = str(error)
            raise
        self._already_read.add(blob)
        return Elements(shape, stored.size, keep_own_bits(stored, storage))


def _label(reference: Reference) -> str:
    # PyTorch's names are long, and differ at their ends.
    name = reference.name.decode("utf-8", "replace")
    shown = name[-2 * MAX_QUOTED_CHARACTERS :]
    return f"the blob {shown if shown == name else '...' + shown!r}"
