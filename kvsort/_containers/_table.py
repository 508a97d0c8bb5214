"""What a table of any library offers."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np


class Table(NamedTuple):
    names: list[Any]
    column: Callable[[int], object]  # By number, as its library holds it. Index levels come last.
    take: Callable[[np.ndarray], Any]  # A table of the same type, with the rows at some positions.
    levels: Sequence[Any] = ()  # The names of a pandas index's levels.
