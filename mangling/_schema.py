"""Turns a dataclass's annotations into the description that drives the text and binary formats."""

import reprlib
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, NamedTuple, Self, get_args, get_origin, get_type_hints

from ._errors import ManglingError, wrong_type

# protobuf's own default. It also keeps recursion well inside Python's limit.
MAX_NESTING = 100


class Field(NamedTuple):
    name: str
    number: int
    kind: Any  # A scalar type from _scalars, or a Message class.
    repeated: bool
    is_message: bool


class Message:
    """Base of the frozen dataclasses. Every field defaults to something false, and is absent then.

    A field is annotated `Annotated[type, scalar]`, `SomeMessage | None`, or a tuple of either.
    The binary format numbers the fields as they are declared, from `_FIRST_NUMBER`.
    """

    _FIRST_NUMBER = 1

    def __post_init__(self) -> None:
        for field in fields_of(type(self)).values():
            value = getattr(self, field.name)
            if field.repeated:
                if isinstance(value, str | bytes) or not isinstance(value, Iterable):
                    raise wrong_type(field.name, "a sequence", value)
                value = tuple(_check(field, item, f"each of {field.name}") for item in value)
            elif not (field.is_message and value is None):
                value = _check(field, value, field.name)
            object.__setattr__(self, field.name, value)

    @classmethod
    def _unchecked(cls, values: dict[str, Any]) -> Self:
        """Build from values known to be in range and in their stored types."""
        message = object.__new__(cls)
        vars(message).update(values)  # The rest fall back on the class's defaults.
        return message

    def __repr__(self) -> str:
        shown = (f"{field.name}={reprlib.repr(value)}" for field, value in present_fields(self))
        return f"{type(self).__qualname__}({', '.join(shown)})"


def _check(field: Field, value: Any, name: str) -> Any:
    if not field.is_message:
        return field.kind.check(value, name)
    if not isinstance(value, field.kind):
        raise wrong_type(name, f"a {field.kind.__qualname__}", value)
    return value


_FIELDS: dict[type, dict[str, Field]] = {}


def fields_of(message_type: type[Message]) -> dict[str, Field]:
    """Return a message's fields by name, in printing order."""
    # Resolved on first use, because Tensor and Variant name each other.
    if message_type not in _FIELDS:
        _FIELDS[message_type] = _read_annotations(message_type)
    return _FIELDS[message_type]


def _read_annotations(message_type: type[Message]) -> dict[str, Field]:
    fields = {}
    hints = get_type_hints(message_type, include_extras=True)
    for number, (name, hint) in enumerate(hints.items(), message_type._FIRST_NUMBER):
        repeated = get_origin(hint) is tuple
        if get_origin(hint) is not Annotated:
            hint = get_args(hint)[0]
        is_message = get_origin(hint) is not Annotated
        kind = hint if is_message else get_args(hint)[1]
        fields[name] = Field(name, number, kind, repeated, is_message)
    return fields


def require_shallow(depth: int) -> None:
    """Refuse to write what could not be read back."""
    if depth > MAX_NESTING:
        raise ManglingError(f"tensor must have nesting no deeper than {MAX_NESTING}, but has more")


def present_fields(message: Message) -> Iterator[tuple[Field, Any]]:
    for field in fields_of(type(message)).values():
        if value := getattr(message, field.name):
            yield field, value
