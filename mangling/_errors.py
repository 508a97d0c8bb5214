"""The package's exception, and helpers that word errors alike."""

from typing import Literal

Reason = Literal["NOT_FOUND", "FAILED_PRECONDITION", "INVALID_ARGUMENT"]

# Enough to recognise the place; the text itself may be megabytes long.
MAX_QUOTED_CHARACTERS = 32


class ManglingError(ValueError):
    """Text or bytes that cannot be read, or a message that holds no valid value.

    Parameters
    ----------
    message : str
        What was expected, and what came.
    reason : str
        The status that TensorFlow returns: "NOT_FOUND" for a wrong prefix, "FAILED_PRECONDITION"
        for a bad dtype name and "INVALID_ARGUMENT" for all else. Kept as `.reason`.
    position : int or None
        An index into the text or bytes, or None when the fault is in the value and not its
        spelling. Kept as `.position`.

    Examples
    --------
    >>> import mangling
    >>> try:
    ...     mangling.demangle("tfdtype$DT_SPAM")
    ... except mangling.ManglingError as error:
    ...     error.reason, error.position
    ('FAILED_PRECONDITION', 8)
    """

    def __init__(
        self, message: str, reason: Reason = "INVALID_ARGUMENT", position: int | None = None
    ) -> None:
        super().__init__(message)
        self.reason = reason
        self.position = position


def unexpected(
    text: str, position: int, expected: str, reason: Reason = "INVALID_ARGUMENT"
) -> ManglingError:
    """Return the error for finding something other than `expected` at `text[position]`."""
    end = position + MAX_QUOTED_CHARACTERS
    found = repr(text[position:end]) if position < len(text) else "the end of the text"
    if end < len(text):
        found += "..."
    return ManglingError(
        f"expected {expected} at position {position}, got {found}", reason, position
    )


def wrong_type(name: str, wanted: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {wanted}, not {type(value).__name__}")


def require_str(name: str, value: object) -> None:
    if not isinstance(value, str):
        raise wrong_type(name, "a str", value)
