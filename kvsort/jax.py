"""JAX's stable sorts of CPU arrays, under `jit`, `vmap` and `grad` too.

Subnormal numbers keep their order here, though JAX's CPU sort ties them with zero.
kvsort supplies only the positions, and JAX gathers by them, so every derivative is its own.
"""

import functools
import os
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from kvsort._encoding.rules import KeyOrder, is_number
from kvsort._frameworks import framework_keys, needing_extra
from kvsort._jit.dialect.absence import absent
from kvsort._keys.keys import Keys
from kvsort._keys.layout import check_k
from kvsort._keys.options import flag, index_type, integer, thread_limit
from kvsort._ops.top_k import first_keys
from kvsort._sort.compound import sort_columns
from kvsort._sort.layout import Outputs

with needing_extra("jax"):
    import jax
    import jax.numpy as jnp
    from jax.experimental.buffer_callback import buffer_callback
    from jax.extend.core import Primitive
    from jax.interpreters import batching, mlir
    from jax.typing import ArrayLike

__all__ = ["argsort", "sort", "sort_key_val", "top_k"]


def _threads() -> int:
    """The size of XLA's thread pool. JAX does not report it, so read the variables that set it."""
    for setting in map(os.environ.get, ("PJRT_NPROC", "NPROC")):
        if setting and setting.isdecimal():
            return max(int(setting), 1)
    return thread_limit(None)


def _top_k_keys(array: np.ndarray, axis: int) -> Keys:
    """Keys as `lax.top_k` orders them: descending, in IEEE 754's total order.

    XLA also orders float16, float32 and float64 NaNs by their payloads. It first converts the
    other float types to a wider one, which makes NaNs of the same sign tie.
    """
    keys = Keys(array, axis, True, "total", None, _threads())
    if array.dtype.char in "efd":
        ((bits, total),) = keys.encoded
        # Without a `nan_mask`, a NaN is ordered by its bits like any number. `usual_nan` is then
        # the key whose code is 0: the positive NaN with every payload bit set.
        order = KeyOrder(total.flip, add=total.add, direction=total.direction, usual_nan=total.flip)
        keys.encoded = ((bits, order),)
    return keys


def _fill_positions(
    context: Any, out: Any, buffer: Any, *, axis: int, descending: bool, k: int | None
) -> None:
    """Runs on XLA's own buffers, so nothing is copied. A `k` asks for `top_k`, in total order."""
    array, positions = np.asarray(buffer), np.asarray(out)
    if k is not None:
        positions[...] = first_keys(_top_k_keys(array, axis), k, positions.dtype)[1]
        return
    parts = [array.real, array.imag] if array.dtype.kind == "c" else [array]
    keys = framework_keys(parts, axis, descending, _threads())
    outputs = Outputs(positions.ravel(), absent(keys.encoded[0][0]), 0)
    sort_columns(keys.encoded, keys.layout.rows, outputs, keys.threads)


def _result_type(keys: Any, *, axis: int, k: int | None, dtype: np.dtype, **_: Any) -> Any:
    shape = keys.shape if k is None else (*keys.shape[:axis], k, *keys.shape[axis + 1 :])
    return keys.update(shape=shape, dtype=dtype, weak_type=False)


def _on_cpu(keys: jax.Array, *, dtype: np.dtype, **options: Any) -> jax.Array:
    result = _result_type(jax.typeof(keys), dtype=dtype, **options)
    if not result.size:
        return jnp.zeros(result.shape, dtype)
    return buffer_callback(functools.partial(_fill_positions, **options), result)(keys)


def _refuse_other_platforms(context: Any, *_: Any, **__: Any) -> Any:
    platforms = ", ".join(context.module_context.platforms)
    raise TypeError(
        f"kvsort.jax sorts arrays on the CPU, not on {platforms}: "
        "use JAX's own sort there, or jax.device_put them first"
    )


def _run_without_jit(keys: jax.Array, **options: Any) -> jax.Array:
    """Evaluate the primitive under `jax.disable_jit`. Its callback needs a compiled program."""
    with jax.disable_jit(False):
        return jax.jit(functools.partial(_primitive.bind, **options))(keys)


def _batched(arguments: Any, batch_axes: Any, *, axis: int, **options: Any) -> tuple[Any, int]:
    keys = jnp.moveaxis(arguments[0], batch_axes[0], 0)
    return _primitive.bind(keys, axis=axis + 1, **options), 0


# A primitive has a lowering for each platform, so it can refuse an accelerator's arrays. A bare
# callback would be given those too.
_primitive = Primitive("kvsort_positions")
_primitive.def_abstract_eval(_result_type)
_primitive.def_impl(_run_without_jit)
mlir.register_lowering(_primitive, _refuse_other_platforms)
mlir.register_lowering(_primitive, mlir.lower_fun(_on_cpu, multiple_results=False), platform="cpu")
batching.primitive_batchers[_primitive] = _batched


def _positions(keys: jax.Array, axis: int, descending: bool, k: int | None, dtype: Any) -> Any:
    if keys.dtype.name.endswith("fnuz"):  # Their one NaN has the sign bit, and XLA puts it lowest.
        keys = jnp.where(jnp.isnan(keys), -np.inf, keys.astype(np.float32))
    elif keys.dtype.kind != "c" and not is_number(keys.dtype):  # Narrower than a byte.
        keys = keys.astype(np.float32)
    dtype = index_type(dtype, keys.shape[axis])
    keys = jax.lax.stop_gradient(keys)
    return _primitive.bind(keys, axis=axis, descending=descending, k=k, dtype=dtype)


def _gathered(array: jax.Array, positions: jax.Array, axis: int) -> jax.Array:
    return jnp.take_along_axis(array, positions, axis, mode="promise_in_bounds")


@functools.partial(jax.jit, static_argnums=(1, 2))
def _argsort(keys: jax.Array, axis: int, descending: bool) -> jax.Array:
    return _positions(keys, axis, descending, None, jax.dtypes.canonicalize_dtype(np.int64))


@functools.partial(jax.jit, static_argnums=(1, 2))
def _sorted_by_first(arrays: list[jax.Array], axis: int, flipped: bool) -> list[jax.Array]:
    positions = _argsort(arrays[0], axis, False)
    positions = jnp.flip(positions, axis) if flipped else positions
    return [_gathered(array, positions, axis) for array in arrays]


@functools.partial(jax.jit, static_argnums=(1, 2))
def _top_k(keys: jax.Array, k: int, axis: int) -> tuple[jax.Array, jax.Array]:
    positions = _positions(keys, axis, True, k, np.int32)
    return _gathered(keys, positions, axis), positions


def _read(array: Any, name: str) -> jax.Array:
    if not isinstance(array, jax.Array | np.ndarray | np.generic | int | float | complex):
        raise TypeError(f"{name} must be a JAX or NumPy array, not {type(array)}")
    if isinstance(array, np.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array: use .filled() or .compressed() first")
    return jnp.asarray(array)


def _read_along(a: Any, axis: int | None) -> tuple[jax.Array, int]:
    keys = _read(a, "a")
    if axis is None:
        return keys.ravel(), 0
    return keys, normalize_axis_index(integer(axis, "axis"), keys.ndim, "axis")


def sort(
    a: ArrayLike, axis: int | None = -1, *, stable: bool = True, descending: bool = False
) -> jax.Array:
    """As `jnp.sort`: a sorted copy of the array.

    Parameters
    ----------
    a : Array
        On the CPU. NaNs count as the largest values, and the zeros tie.
    axis : int or None
        The axis to sort along. None flattens the array.
    stable : bool
        Has no effect: the sort is always stable.
    descending : bool
        Whether to reverse the result, as JAX does.

    Examples
    --------
    >>> sort(jnp.array([2.5, -1.0, 0.5]))
    Array([-1. ,  0.5,  2.5], dtype=float32)
    """
    flag(stable, "stable")
    keys, along = _read_along(a, axis)
    return _sorted_by_first([keys], along, flag(descending, "descending"))[0]


def argsort(
    a: ArrayLike, axis: int | None = -1, *, stable: bool = True, descending: bool = False
) -> jax.Array:
    """As `jnp.argsort`: the indices that sort the array stably.

    Parameters
    ----------
    a : Array
        On the CPU. NaNs count as the largest values, and the zeros tie.
    axis : int or None
        The axis to sort along. None flattens the array.
    stable : bool
        Has no effect: the sort is always stable.
    descending : bool
        Whether the largest value comes first. Equal values keep their order either way.

    Examples
    --------
    >>> argsort(jnp.array([0, 1, 0]), descending=True)
    Array([1, 0, 2], dtype=int32)
    """
    flag(stable, "stable")
    return _argsort(*_read_along(a, axis), flag(descending, "descending"))


def sort_key_val(
    keys: ArrayLike, values: ArrayLike, dimension: int = -1, is_stable: bool = True
) -> tuple[jax.Array, jax.Array]:
    """As `lax.sort_key_val`: the stably sorted keys, and the values moved with them.

    Parameters
    ----------
    keys : Array
        On the CPU. NaNs count as the largest keys, and the zeros tie.
    values : Array
        Of the keys' shape, and any dtype.
    dimension : int
        The axis to sort along.
    is_stable : bool
        Has no effect: the sort is always stable.

    Examples
    --------
    >>> sort_key_val(jnp.array([2, 1]), jnp.array([20, 10]))
    (Array([1, 2], dtype=int32), Array([10, 20], dtype=int32))
    """
    flag(is_stable, "is_stable")
    pair = [_read(keys, "keys"), _read(values, "values")]
    if pair[1].shape != pair[0].shape:
        raise ValueError(f"values must have the keys' shape, {pair[0].shape}, not {pair[1].shape}")
    along = normalize_axis_index(integer(dimension, "dimension"), pair[0].ndim, "dimension")
    sorted_keys, moved = _sorted_by_first(pair, along, False)
    return sorted_keys, moved


def top_k(operand: ArrayLike, k: int, *, axis: int = -1) -> tuple[jax.Array, jax.Array]:
    """As `lax.top_k`: the `k` largest values along an axis, and their int32 indices.

    Parameters
    ----------
    operand : Array
        Real, and on the CPU. It is taken in total order: +NaN, then 0.0 before -0.0, then -NaN.
    k : int
        How many to keep, from 0 to the axis's length. The lowest index wins a tie.
    axis : int
        The axis to choose along.

    Examples
    --------
    >>> top_k(jnp.array([3, 9, 1, 9]), 2)
    (Array([9, 9], dtype=int32), Array([1, 3], dtype=int32))
    """
    keys, k = _read(operand, "operand"), integer(k, "k")
    if keys.dtype.kind == "c":
        raise TypeError(f"operand must be real, not {keys.dtype}")
    axis = normalize_axis_index(integer(axis, "axis"), keys.ndim, "axis")
    check_k(k, keys.shape[axis])
    return _top_k(keys, k, axis)
