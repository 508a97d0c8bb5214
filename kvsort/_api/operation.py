"""Declaring a public function, for Python, `@njit`, `help()`, pickles and `--compile` at once."""

import functools
import inspect
import string
from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kvsort._host.limits import keep_freed_memory
from kvsort._host.tracing import keep_untraced
from kvsort._jit.compiler.callers import Kinds, admit_compiled_callers
from kvsort._njit.checks import checked_form
from kvsort._njit.entries import Entries, with_entries
from kvsort._ops.results import Indices as Indices
from kvsort._ops.results import public

Function = TypeVar("Function", bound=Callable[..., Any])
Scalar = TypeVar("Scalar", bound=np.generic)

Ordering: TypeAlias = Literal["total", "numpy"]
Descending: TypeAlias = bool | Sequence[bool]
Compound: TypeAlias = tuple[NDArray[Any] | Sequence[Any], ...]
AnyKeys: TypeAlias = ArrayLike | Compound


class Lazy(Protocol):
    """A Dask array. Its results are Dask arrays, which cannot be named without importing Dask."""

    def __dask_graph__(self) -> Any: ...


# A docstring's `$name` stands for one of these.
_PARAMETERS = {
    "keys": """keys : array_like, or a tuple of them
    Numbers, bools, times, text or records. A tuple of equally shaped arrays is one compound key,
    the first primary.""",
    "axis": """axis : int or None
    The axis to work along. None flattens the keys.""",
    "descending": """descending : bool, or one for each array of a compound key
    Whether the largest key comes first. Equal keys keep their order either way.""",
    "ordering": """ordering : "total" or "numpy"
    "total" puts -NaN first, -0.0 before 0.0 and +NaN last. "numpy" ties the zeros, and puts
    every NaN last in both directions.""",
    "default_ordering": """ordering : "total", "numpy" or None
    "total" puts -NaN first, -0.0 before 0.0 and +NaN last. "numpy" ties the zeros, and puts
    every NaN and null last in both directions. None is "numpy" for the columns of pandas, Polars
    and Arrow, masked and object arrays and lists with None, and "total" for other keys.""",
    "offsets": """offsets : array_like of int, optional
    Cuts 1-D keys into the segments `offsets[i]:offsets[i + 1]`, each taken by itself.""",
    "by": """by : 1-D array_like, or a tuple of them, optional
    A label for each place along the axis. Equal labels make a group, taken by itself.""",
    "index_dtype": """index_dtype : int32 or int64
    The dtype of the indices returned.""",
    "partitioned": """a : array_like
    The keys, of any key type.
kth : int, or a sequence of them
    The places that get their sorted keys. Negative ones count from the end.
axis : int or None
    The axis to work along. None flattens the keys.
kind : "introselect"
    NumPy's only choice. It has no effect.
order : str or list of str, optional
    The fields of records to compare first. The others break ties.""",
    "reduced": """axis : int, tuple of int, or None
    The axes to reduce. None is all of them.
out : ndarray, optional
    Where to write the result, whose shape it must have.
overwrite_input : bool
    Has no effect: the input is never changed.""",
    "keepdims": """keepdims : bool
    Whether the reduced axes stay, with length 1.""",
    "method": """method : str
    One of the 13 that `np.quantile` has.""",
    "weights": """weights : array_like, optional
    Non-negative, in the shape of `a` or of its reduced axes. Needs `method="inverted_cdf"`.""",
    "series": """a : array_like
    Numbers or bools. NaNs and nulls are skipped, and infinities are values.
window : int, or with `on` a duration or a number
    How many places a window has, at least 1, or how far back in time it reaches. It is cut off at
    the ends of the series.""",
    "on": """on : 1-D array_like, optional
    A time or a number for each place along the axis, in any order. Place `i` then has the places
    whose `on` is in `(on[i] - window, on[i]]`. A place with no time gets NaN.""",
    "closed": """closed : "right", "left", "both" or "neither"
    With `on`, which ends of that interval belong to it.""",
    "windowed_axis": """axis : int
    The axis that the window moves along.""",
    "min_count": """min_count : int, optional
    A window with fewer values than this gives NaN. From 1 to `window`, the default. With
    `on` it has no upper bound, and is 1 by default.""",
    "center": """center : bool
    Whether the window of place `i` ends at `i + (window - 1) // 2` instead, as in pandas.""",
    "threads": """threads : int, optional
    The most threads to use. By default, one for each CPU that the process may use.""",
}

keep_freed_memory()

WARM_UPS: dict[str, functools.partial[object]] = {}


def operation(
    *,
    compiled: Callable[[Kinds], Callable[..., Any]] | None = None,
    warm_up: Callable[[Any, np.ndarray], object] | None = None,
    gives_float32: bool = False,
    selects: bool = False,
) -> Callable[[Function], Function]:
    """`compiled` picks the front end for arguments of some types, or raises `TypeError`. That takes
    the arguments that it names. It serves `@njit` callers, and small calls from Python.

    `warm_up(function, keys)` makes each kind of call, along the first axis, for `--compile`. An
    operation that has no kernels of its own needs none. With `gives_float32`, keys of that dtype
    have a result of their own type, and so an entry of their own. One that `selects` is too light
    for threads up to a longer row, and its entries take those.
    """

    def declare(function: Any) -> Any:
        def resolve(kinds: Kinds) -> Callable[..., Any]:
            assert compiled is not None
            return checked_form(function, compiled, kinds)

        text = string.Template(inspect.cleandoc(function.__doc__ or ""))
        function.__doc__ = text.substitute(_PARAMETERS)
        declared = function
        if compiled:
            declared = with_entries(function, Entries(function, resolve, gives_float32), selects)
            admit_compiled_callers(declared, resolve)
        if warm_up:
            WARM_UPS[function.__name__] = functools.partial(warm_up, declared)
        keep_untraced(declared)
        return public(declared)

    return declare
