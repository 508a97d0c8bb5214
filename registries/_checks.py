"""Argument checks that more than one registry makes."""

from ._kvsort import integer


def integer_between(value: object, name: str, lowest: int, highest: int) -> int:
    """Return `value` as a plain int, if it is a Python or NumPy integer within the bounds."""
    number = integer(value, name)
    if not lowest <= number <= highest:
        raise ValueError(f"{name} must be from {lowest} to {highest}, not {number}")
    return number


def check_version(found: object, newest: int, subject: str) -> None:
    """Refuse stored data unless its format version is one that this release reads."""
    if type(found) is not int or found < 1:
        raise ValueError(f"{subject} is damaged: its format version is {found!r}")
    if found > newest:
        raise ValueError(
            f"{subject} has format version {found}, newer than version {newest}, "
            "which this release reads; upgrade kvsort"
        )
