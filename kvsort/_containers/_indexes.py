"""pandas pairs columns by label and kvsort by position, so the two ways must agree."""

import sys
from typing import Any


def check_indexes(paired: dict[str, Any], axis: Any = 0) -> None:
    """`paired` has arguments by name, some perhaps tuples. A series runs along a frame's `axis`."""
    if (pandas := sys.modules.get("pandas")) is None:
        return
    labelled = pandas.Series, pandas.DataFrame
    found = [
        (f"{name}[{number}]" if isinstance(given, tuple) else name, each)
        for name, given in paired.items()
        for number, each in enumerate(given if isinstance(given, tuple) else [given])
        if isinstance(each, labelled)
    ]
    for name, other in found[1:]:
        first_name, first = found[0]
        runs_across = first.ndim == 2 and axis in (1, -1) and (other.ndim == 1 or name == "by")
        if not (first.columns if runs_across else first.index).equals(other.index):
            raise ValueError(
                f"{first_name} and {name} have different indexes: to pair them by label, "
                ".reindex() one to the other's, and to pair them by position, pass .array or "
                ".to_numpy()"
            )
