"""Writes a message on one line, as the C++ printer does."""

from ._escapes import escape
from ._scalars import Bytes
from ._schema import Message, present_fields, require_shallow


def print_message(prefix: str, message: Message) -> str:
    # Joined once, so that a large tensor's text is copied once however deep it lies.
    pieces: list[str] = []
    _append_fields(message, pieces, depth=0)
    if pieces:
        pieces[0] = pieces[0].removeprefix(" ")
    return "".join([prefix, *pieces])


def _append_fields(message: Message, pieces: list[str], depth: int) -> None:
    """Append each field with a space before it."""
    require_shallow(depth)
    for field, value in present_fields(message):
        items = value if field.repeated else (value,)
        if field.is_message:
            for item in items:
                pieces.append(f" {field.name} {{")
                _append_fields(item, pieces, depth + 1)
                pieces.append(" }")
        elif isinstance(field.kind, Bytes):
            for item in items:
                pieces += (f' {field.name}: "', *escape(field.kind.to_bytes(item)), '"')
        else:
            label = f" {field.name}: "
            pieces += (label, label.join(map(field.kind.spell, items)))
