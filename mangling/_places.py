"""Gives the scanner's marks their lines and columns, in one pass however long the lines are."""

from collections.abc import Iterator

from ._mlir import Mark, scan


def located_marks(text: str) -> Iterator[tuple[Mark, int, int]]:
    """Yield each mark with its line and column, from 1, except a `dense<` inside a string."""
    line = line_start = line_end = counted = quotes_before = 0
    quotes_pair_up = False
    for mark in scan(text):
        if mark.start >= line_end:
            line += text.count("\n", line_start, mark.start)
            line_start = counted = text.rfind("\n", 0, mark.start) + 1
            line_end = text.find("\n", mark.start) + 1 or len(text)
            # With a stray quote, as logs have, there is no telling what is inside a string.
            quotes_pair_up = _count_quotes(text[line_start:line_end]) % 2 == 0
            quotes_before = 0
        if mark.kind == "dense":
            quotes_before += _count_quotes(text[counted : mark.start])
            counted = mark.start
            if quotes_pair_up and quotes_before % 2:
                continue
        yield mark, line + 1, mark.start - line_start + 1


def _count_quotes(text: str) -> int:
    return text.count('"') - text.replace("\\\\", "").count('\\"')
