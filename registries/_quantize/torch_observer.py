"""A calibrator in the form that torchao inserts into an exported graph."""

import dataclasses
import functools
import warnings
from typing import Any

from .._checks import integer_between, real
from .._kvsort import choice
from .calibrator import Calibrator
from .extras import require
from .ranges import DEFAULT_PERCENTILE, METHODS, without_mask
from .scheme import Scheme

torch = require("torch", "torch")
_observers = require("torchao.quantization.pt2e.observer", "torch")
_ObserverBase: Any = _observers.ObserverBase

_PER_CHANNEL = (torch.per_channel_affine, torch.per_channel_symmetric)
_SYMMETRIC = (torch.per_tensor_symmetric, torch.per_channel_symmetric)
_NAME = "values"


class Observer(_ObserverBase):
    """An observer for `prepare_pt2e`: give it, or `Observer.with_args(...)`, to a QuantizationSpec.

    What it has seen is in its `calibrator`, under the name "values", and in its state dict.

    Parameters
    ----------
    dtype : torch.dtype
    qscheme : torch.qscheme
        Per tensor or per channel, affine or symmetric. Each channel gets its whole range.
    quant_min, quant_max : int, optional
        The integers to use, if not all of `dtype`.
    method, percentile
        As in `Calibrator.get_range`.
    ch_axis : int, optional
        The axis of the channels: that given to `with_args`, or else the spec's, or else 0.
    eps : float
        The least scale.
    is_dynamic : bool
        Must be False: dynamic quantization has no use for calibration.

    Examples
    --------
    >>> observer = Observer(torch.uint8, method="minmax")
    >>> output = observer(torch.tensor([-2.0, 508.0]))
    >>> observer.calculate_qparams()
    (tensor([2.]), tensor([1], dtype=torch.int32))
    """

    __module__ = "registries.torch"  # Pickles name the public path.

    def __init__(
        self,
        dtype: Any = torch.uint8,
        qscheme: Any = torch.per_tensor_affine,
        quant_min: int | None = None,
        quant_max: int | None = None,
        *,
        method: str = "mse",
        percentile: float = DEFAULT_PERCENTILE,
        ch_axis: int | None = None,
        eps: float = 0.0,
        is_dynamic: bool = False,
    ) -> None:
        if is_dynamic:
            raise ValueError("is_dynamic must be False: use torchao's PlaceholderObserver for that")
        super().__init__(dtype)
        self.qscheme = torch.per_tensor_affine if qscheme is None else qscheme
        if self.qscheme not in (torch.per_tensor_affine, *_SYMMETRIC, *_PER_CHANNEL):
            raise ValueError(
                f"qscheme must be affine or symmetric, with integer zeros, not {qscheme}"
            )
        whole = Scheme.of_dtype(dtype, False)
        self.quant_min, self.quant_max = whole.qmin, whole.qmax
        if quant_min is not None and not whole.is_float:
            self.quant_min = integer_between(quant_min, "quant_min", whole.qmin, 0)
        if quant_max is not None and not whole.is_float:
            self.quant_max = integer_between(quant_max, "quant_max", 1, whole.qmax)
        self.method, self.percentile = choice(method, "method", METHODS), percentile
        self.ch_axis, self.eps = 0 if ch_axis is None else ch_axis, real(eps, "eps")
        self.calibrator = Calibrator(histogram=method != "minmax")

    @classmethod
    def with_args(cls, **options: Any) -> Any:
        """Return a maker of observers with these options, for a QuantizationSpec.

        Parameters
        ----------
        **options
            For `Observer`.

        Examples
        --------
        >>> Observer.with_args(method="entropy")().method
        'entropy'
        """
        # torchao would overwrite a given axis with the spec's, even with None, but for the name.
        make = cls if options.get("ch_axis") is None else cls._with_own_axis
        return _observers.PartialWrapper(functools.partial(make, **options))

    @classmethod
    def _with_own_axis(cls, *arguments: Any, **options: Any) -> "Observer":
        return cls(*arguments, **options)

    def forward(self, x: Any) -> Any:
        """Observe a tensor, and return it unchanged.

        Parameters
        ----------
        x : torch.Tensor

        Examples
        --------
        >>> Observer()(torch.ones(2))
        tensor([1., 1.])
        """
        self.calibrator.observe(_NAME, x.cpu(), self.ch_axis if self._per_channel else None)
        return x

    def calculate_qparams(self) -> tuple[Any, Any]:
        """Return the scales as float32 and the zero points as int32: one, or one for each channel.

        Examples
        --------
        >>> observer = Observer(torch.int8, torch.per_channel_symmetric)
        >>> output = observer(torch.tensor([[127.0], [-254.0]]))
        >>> observer.calculate_qparams()[0]
        tensor([1., 2.])
        """
        whole = Scheme.of_dtype(self.dtype, self.qscheme in _SYMMETRIC)
        scheme = dataclasses.replace(whole, qmin=self.quant_min, qmax=self.quant_max)
        if self.calibrator.get_min_max(_NAME) is None:  # torchao's own observers go on too.
            warnings.warn("the observer has seen no finite value, so its scale is 1", stacklevel=2)
            scale, zero_point = scheme.scale_and_zero_point(0.0, 0.0)
        else:
            method = "minmax" if self._per_channel else self.method
            ends = self.calibrator._range(_NAME, method, scheme, self.percentile)
            scale, zero_point = scheme.scale_and_zero_point(*without_mask(_NAME, ends))
        scales = torch.tensor(scale.reshape(-1), dtype=torch.float32).clamp(min=self.eps)
        return scales, torch.tensor(zero_point.reshape(-1), dtype=torch.int32)

    @property
    def _per_channel(self) -> bool:
        return self.qscheme in _PER_CHANNEL

    def get_extra_state(self) -> dict[str, Any]:
        """Return what has been seen as plain data, for `state_dict`.

        Examples
        --------
        >>> Observer().get_extra_state()["names"]
        []
        """
        return self.calibrator.__getstate__()

    def set_extra_state(self, state: dict[str, Any]) -> None:
        """Replace what has been seen, for `load_state_dict`.

        Parameters
        ----------
        state : dict
            From `get_extra_state`.

        Examples
        --------
        >>> Observer().load_state_dict(Observer().state_dict())
        <All keys matched successfully>
        """
        self.calibrator.__setstate__(state)


# torchao passes a spec's `ch_axis` only to a class with "PerChannel" in its `__name__`. Pickles go
# by `__qualname__`, which stays.
Observer.__name__ = "PerTensorOrPerChannelObserver"
