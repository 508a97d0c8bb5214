"""How results go back to the library that their keys or values came from."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Origin(NamedTuple):
    """Each of these makes a column of the given one's class."""

    take: Callable[[np.ndarray], Any]  # Its rows at some positions.
    # Only for bare numbers or times, which kernels sort quicker than any library takes them by
    # position: an array of such items, as the adapter reads them.
    wrap: Callable[[np.ndarray], Any] | None
    floats: Callable[[np.ndarray], Any] = np.asarray  # Ranks or statistics. NaN is a missing one.
