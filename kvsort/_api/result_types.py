"""For type checkers: the results of functions whose arguments decide what those are."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, TypeVar, Unpack, cast, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kvsort._api.operation import AnyKeys, Indices, Lazy, Scalar
from kvsort._ops.results import ByGroup

Axes: TypeAlias = int | tuple[int, ...] | None
# In the order of `definition.METHODS`, since compiled callers pass a choice as its number.
Method: TypeAlias = Literal[
    "inverted_cdf",
    "closest_observation",
    "lower",
    "higher",
    "nearest",
    "averaged_inverted_cdf",
    "midpoint",
    "linear",
    "hazen",
    "weibull",
    "median_unbiased",
    "normal_unbiased",
    "interpolated_inverted_cdf",
]
Signature = TypeVar("Signature")
Real: TypeAlias = NDArray[np.floating[Any] | np.integer[Any]] | Sequence[float]


class _Options(TypedDict, total=False):
    overwrite_input: bool
    threads: int | None


class _Shaping(_Options, total=False):
    keepdims: bool
    offsets: ArrayLike | None


class _Picking(_Shaping, total=False):
    method: Method
    weights: ArrayLike | None


class Median(Protocol):
    @overload
    def __call__(self, a: Lazy, axis: Axes = None, **options: Unpack[_Shaping]) -> Any: ...
    @overload
    def __call__(self, a: Real, **options: Unpack[_Options]) -> np.floating[Any]: ...
    @overload
    def __call__(
        self, a: ArrayLike, axis: Axes = None, *, by: AnyKeys, **options: Unpack[_Options]
    ) -> ByGroup: ...
    @overload
    def __call__(
        self,
        a: ArrayLike,
        axis: Axes = None,
        out: Any = None,
        *others: bool,
        by: None = None,
        **options: Unpack[_Shaping],
    ) -> NDArray[Any] | Any: ...


class Quantile(Protocol):
    @overload
    def __call__(
        self, a: Lazy, q: ArrayLike, axis: Axes = None, **options: Unpack[_Picking]
    ) -> Any: ...
    @overload
    def __call__(self, a: Real, q: float, **options: Unpack[_Options]) -> np.floating[Any]: ...
    @overload
    def __call__(
        self,
        a: ArrayLike,
        q: ArrayLike,
        axis: Axes = None,
        *,
        by: AnyKeys,
        **options: Unpack[_Picking],
    ) -> ByGroup: ...
    @overload
    def __call__(
        self, a: ArrayLike, q: Real, axis: Axes = None, out: Any = None, **options: Unpack[_Picking]
    ) -> NDArray[Any]: ...
    @overload
    def __call__(
        self,
        a: ArrayLike,
        q: ArrayLike,
        axis: Axes = None,
        out: Any = None,
        *others: bool | Method,
        by: None = None,
        **options: Unpack[_Picking],
    ) -> NDArray[Any] | Any: ...


class _Distinctness(TypedDict, total=False):
    axis: int | None
    equal_nan: bool
    sorted: bool
    threads: int | None


class Unique(Protocol):
    @overload
    def __call__(
        self, ar: NDArray[Scalar], **options: Unpack[_Distinctness]
    ) -> NDArray[Scalar]: ...
    @overload
    def __call__(
        self, ar: NDArray[Scalar], *, return_counts: Literal[True], **options: Unpack[_Distinctness]
    ) -> tuple[NDArray[Scalar], Indices]: ...
    @overload
    def __call__(
        self,
        ar: NDArray[Scalar],
        *,
        return_inverse: Literal[True],
        **options: Unpack[_Distinctness],
    ) -> tuple[NDArray[Scalar], Indices]: ...
    @overload
    def __call__(
        self, ar: NDArray[Scalar], return_index: Literal[True], **options: Unpack[_Distinctness]
    ) -> tuple[NDArray[Scalar], Indices]: ...
    @overload
    def __call__(
        self,
        ar: ArrayLike,
        return_index: bool = False,
        return_inverse: bool = False,
        return_counts: bool = False,
        *others: int | None,
        **options: Unpack[_Distinctness],
    ) -> Any: ...


def typed_as(signature: Callable[[], Signature]) -> Callable[[Callable[..., Any]], Signature]:
    return lambda function: cast(Signature, function)
