"""Reads protobuf's text format as the C++ parser does, in one pass and without backtracking."""

import re
from typing import Any, TypeVar

from ._errors import unexpected
from ._escapes import read_quoted
from ._scalars import MAX_NUMBER_CHARACTERS, Bytes
from ._schema import MAX_NESTING, Field, Message, fields_of

M = TypeVar("M", bound=Message)

# A number takes along whatever is glued to it, so that "1L" and "1.5.2" fail as a whole. One
# character over the limit is enough to refuse a token. The token is empty at the end of the text.
_TOKEN = re.compile(
    rf"\s*([0-9.][\w.+-]{{0,{MAX_NUMBER_CHARACTERS}}}|\w{{1,{MAX_NUMBER_CHARACTERS + 1}}}"
    r"|#[^\n\0]*|.|)",
    re.ASCII,
)
_CLOSERS = {"{": "}", "<": ">"}
_QUOTES = ('"', "'")


def parse(message_type: type[M], text: str, start: int) -> M:
    """Read all of `text[start:]` as the fields of one message."""
    return _Parser(text, start).message(message_type, closer="", depth=0)


class _Parser:
    """`token` is the next token, not yet consumed, and ends at `end`. A string's is its quote."""

    def __init__(self, text: str, start: int) -> None:
        self.text = text
        self.token = ""
        self.end = start
        self.advance()

    @property
    def start(self) -> int:
        return self.end - len(self.token)

    def advance(self) -> None:
        while True:
            match = _TOKEN.match(self.text, self.end)
            assert match  # Its last alternative is empty.
            self.token = match[1]
            self.end = match.end()
            if not self.token.startswith("#"):
                return

    def accept(self, symbol: str) -> bool:
        if self.token != symbol:
            return False
        self.advance()
        return True

    def message(self, message_type: type[M], closer: str, depth: int) -> M:
        fields = fields_of(message_type)
        values: dict[str, Any] = {}
        while self.token != closer:
            field = fields.get(self.token)
            if field is None:
                expected = f"a field of {message_type.__qualname__}"
                raise unexpected(
                    self.text, self.start, f"{expected} or '{closer}'" if closer else expected
                )
            # proto3 cannot tell a scalar set to zero from one not set, so that may come again.
            if not field.repeated and values.get(field.name):
                raise unexpected(self.text, self.start, f"only one {field.name}")
            self.advance()
            if not self.accept(":") and not field.is_message:
                raise unexpected(self.text, self.start, f"':' after {field.name}")
            if not field.repeated:
                values[field.name] = self.value(field, depth)
            elif self.accept("["):
                values.setdefault(field.name, []).extend(self.bracketed(field, depth))
            else:
                values.setdefault(field.name, []).append(self.value(field, depth))
            if self.token in (",", ";"):
                self.advance()
        self.advance()
        for name, value in values.items():
            if fields[name].repeated:
                values[name] = tuple(value)
        return message_type._unchecked(values)

    def bracketed(self, field: Field, depth: int) -> list[Any]:
        items: list[Any] = []
        while not self.accept("]"):
            if items and not self.accept(","):
                raise unexpected(self.text, self.start, "',' or ']'")
            items.append(self.value(field, depth))
        return items

    def value(self, field: Field, depth: int) -> Any:
        if field.is_message:
            return self.nested(field, depth + 1)
        if isinstance(field.kind, Bytes):
            return self.string(field)
        start = self.start
        negative = self.accept("-")
        if len(self.token) > MAX_NUMBER_CHARACTERS:
            expected = f"a value of at most {MAX_NUMBER_CHARACTERS} characters for {field.name}"
            raise unexpected(self.text, start, expected)
        value = field.kind.read(self.token, negative)
        if value is None:
            raise unexpected(self.text, start, f"{field.kind.expected} for {field.name}")
        self.advance()
        return value

    def nested(self, field: Field, depth: int) -> Message:
        closer = _CLOSERS.get(self.token)
        if closer is None:
            raise unexpected(self.text, self.start, f"'{{' to open {field.name}")
        if depth > MAX_NESTING:
            raise unexpected(self.text, self.start, f"nesting no deeper than {MAX_NESTING}")
        self.advance()
        return self.message(field.kind, closer, depth)

    def string(self, field: Field) -> Any:
        if self.token not in _QUOTES:
            raise unexpected(self.text, self.start, f"a quoted string for {field.name}")
        data = bytearray()
        while self.token in _QUOTES:
            self.end = read_quoted(self.text, self.start, data)
            self.advance()
        return field.kind.from_bytes(bytes(data))
