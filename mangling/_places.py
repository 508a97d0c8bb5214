"""Gives the scanner's marks their lines and columns, in one pass however long the lines are."""

import bisect
import re
from collections.abc import Iterator
from typing import NamedTuple

from ._mlir import Mark, scan

STRING = r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'
# An escaped quote opens no string. Skipping it also keeps a search for strings linear.
ESCAPE = r'\\["\\]'
# The `//` must follow white space, a byte order mark or nothing, so a URL starts no comment.
COMMENT = r"(?<![^\s\ufeff])//[^\r\n]*"
_STRING_OR_COMMENT = re.compile(f"{STRING}|{ESCAPE}|(?P<comment>{COMMENT})", re.ASCII)


class Place(NamedTuple):
    line: int
    column: int  # From 1.
    in_comment: bool  # Never for a mangled string, which is read wherever it stands.


def located_marks(text: str, first_line: int = 1) -> Iterator[tuple[Mark, Place]]:
    """Yield each mark with its place, except a `dense<` or the like inside a string."""
    line = first_line
    line_start = line_end = counted = quotes_before = 0
    quotes_pair_up = False
    comment_bounds: list[int] = []
    for mark in scan(text):
        if mark.start >= line_end:
            line += text.count("\n", line_start, mark.start)
            line_start = counted = text.rfind("\n", 0, mark.start) + 1
            line_end = text.find("\n", mark.start) + 1 or len(text)
            # With a stray quote, as logs have, there is no telling what is inside a string.
            quotes_pair_up = _count_quotes(text[line_start:line_end]) % 2 == 0
            quotes_before = 0
            comment_bounds = _comment_bounds(text, line_start, line_end)
        in_comment = False
        if not mark.is_mangled:
            quotes_before += _count_quotes(text[counted : mark.start])
            counted = mark.start
            if quotes_pair_up and quotes_before % 2:
                continue
            in_comment = bisect.bisect(comment_bounds, mark.start) % 2 == 1
        yield mark, Place(line, mark.start - line_start + 1, in_comment)


def _count_quotes(text: str) -> int:
    return text.count('"') - text.replace("\\\\", "").count('\\"')


def _comment_bounds(text: str, start: int, end: int) -> list[int]:
    """The start and end of each comment in a line. A lone carriage return ends one too."""
    if text.find("//", start, end) < 0:
        return []
    found = _STRING_OR_COMMENT.finditer(text, start, end)
    return [bound for match in found if match.lastgroup for bound in match.span()]
