"""`kvsort.jax` beside JAX's own sorts."""

import ml_dtypes
import numpy as np
import pytest
from numpy.exceptions import AxisError

import kvsort
from kvsort._keys import keys as key_arguments
from tests.test_kvsort import oracle
from tests.test_kvsort.oracle import assert_same_bits
from tests.test_kvsort.support import LONG, run_script

jax = pytest.importorskip("jax")
jnp, lax = jax.numpy, jax.lax

DTYPES = "bool uint8 int8 uint16 int16 uint32 int32 uint64 int64 float16 bfloat16 float32 float64"
RARE_DTYPES = "complex64 complex128 float8_e4m3fn float8_e5m2 float8_e4m3fnuz"
SUB_BYTE = "int4", "float4_e2m1fn"


def awkward(rng, shape, name):
    """With no subnormal numbers, which JAX takes for zeros."""
    dtype = jnp.dtype(name)
    if dtype.kind == "c":
        parts = rng.choice([0.0, -0.0, 1.0, -np.inf, np.nan, -np.nan], (*shape, 2))
        return parts.astype(f"f{dtype.itemsize // 2}").view(dtype)[..., 0]
    if name in ("bool", *SUB_BYTE):
        return rng.integers(-3, 4, shape).astype(dtype)
    keys = oracle.awkward(rng, shape, dtype)
    if "float" in name:
        with np.errstate(invalid="ignore"):
            size = np.abs(keys.astype("f8"))
        keys[(size > 0) & (size < float(ml_dtypes.finfo(dtype).tiny))] = 0
    return keys


def assert_same(actual, expected):
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for mine, theirs in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert isinstance(mine, jax.Array)
        mine, theirs = np.array(mine), np.array(theirs)
        if mine.dtype.name.startswith(("bfloat16", "float8")):  # XLA's sort resets NaNs' bits.
            with np.errstate(invalid="ignore"):
                mine[np.isnan(mine)], theirs[np.isnan(theirs)] = np.nan, np.nan
        assert_same_bits(mine, theirs)


def every_call(sorts, primitives, keys):
    values = jnp.arange(keys.size).reshape(keys.shape)
    results = [
        function(keys, axis, descending=descending)
        for function in (sorts.sort, sorts.argsort)
        for axis, descending in [(0, True), (-1, False), (None, True)]
    ]
    results += primitives.sort_key_val(keys, values, 0)
    if keys.dtype.kind != "c" and keys.dtype.name not in SUB_BYTE:  # `lax.top_k` fails on those.
        for k in min(keys.shape[-1], 3), keys.shape[-1] * 2 // 3:
            results += primitives.top_k(keys, k)
    return results


def check(keys):
    actual = jax.jit(lambda keys: every_call(kvsort.jax, kvsort.jax, keys))(keys)
    assert_same(actual, jax.jit(lambda keys: every_call(jnp, lax, keys))(keys))


@pytest.mark.parametrize("name", [*DTYPES.split(), *RARE_DTYPES.split(), *SUB_BYTE])
def test_equal_to_jaxs_own(rng, name):
    with jax.enable_x64(True):
        check(awkward(rng, (40, 300), name))


@pytest.mark.parametrize("shape", [(0,), (3, 0), (0, 3), (1,), (LONG,)])
def test_shapes_with_32_bit_indices(rng, shape):
    check(awkward(rng, shape, "float32"))


def test_without_jit_and_from_strided_numpy_arrays(rng):
    keys = awkward(rng, (9, 80), "float32").T[::2]
    expected = every_call(jnp, lax, keys)
    assert_same(every_call(kvsort.jax, kvsort.jax, keys), expected)
    with jax.disable_jit():
        assert_same(every_call(kvsort.jax, kvsort.jax, keys), expected)


def test_jaxs_own_keywords_leave_the_sort_stable(rng):
    keys, values = awkward(rng, (6, 50), "int8") % 3, jnp.arange(300).reshape(6, 50)
    for stable in False, True:
        assert_same(kvsort.jax.sort(keys, stable=stable), jnp.sort(keys))
        assert_same(kvsort.jax.argsort(keys, stable=stable), jnp.argsort(keys))
        expected = lax.sort_key_val(keys, values, 0)
        assert_same(kvsort.jax.sort_key_val(keys, values, 0, stable), expected)


@pytest.mark.parametrize("axis", [0, 1, -1, -3])
def test_top_k_along_any_axis(rng, axis):
    def results(primitives, keys):
        def top(x):
            return tuple(primitives.top_k(x, 2, axis=axis))

        slopes = jax.grad(lambda x: top(x)[0].sum())(keys[0])
        return top(keys[0]), jax.vmap(top)(keys), slopes

    keys = rng.choice(np.float32([0.0, -0.0, 1, 2, np.inf]), (2, 4, 5, 3))
    assert_same(*(jax.jit(results, static_argnums=0)(each, keys) for each in (kvsort.jax, lax)))


def test_subnormal_numbers_keep_their_order():
    keys = np.float32([2e-45, 0, -1e-44, 1e-44])
    assert kvsort.jax.argsort(keys).tolist() == [2, 1, 0, 3]
    assert_same_bits(np.asarray(kvsort.jax.sort(keys)), keys[[2, 1, 0, 3]])


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: jax.grad(lambda x: f(x).sum()),
        jax.jacfwd,
        lambda f: jax.hessian(lambda x: f(x).sum()),
        lambda f: jax.vmap(f, 1),
        lambda f: jax.vmap(jax.vmap(jax.grad(lambda x: f(x).sum()), 1)),
        lambda f: lambda x: lax.map(f, x),
    ],
    ids=["grad", "jacfwd", "hessian", "vmap", "nested", "loop"],
)
def test_derivatives_and_batches(rng, transform):
    def using(sorts, primitives):
        def function(x):
            keys, values = primitives.sort_key_val(x, x * x.cumsum(0), 0)
            mixed = (sorts.sort(x, descending=True) * values + keys).cumsum(-1)
            return primitives.top_k(mixed + sorts.argsort(x), 2)[0]

        return jax.jit(transform(function))

    x = rng.integers(1, 4, (4, 3, 5)).astype("f4")
    np.testing.assert_array_equal(using(kvsort.jax, kvsort.jax)(x), using(jnp, lax)(x))


def test_other_devices_are_refused():
    traced = jax.jit(kvsort.jax.sort).trace(jnp.ones(3))
    with pytest.raises(TypeError, match="on the CPU, not on cuda"):
        traced.lower(lowering_platforms=("cuda",))


def test_arrays_sharded_over_cpu_devices():
    assert (
        run_script("""
        import jax
        jax.config.update("jax_num_cpu_devices", 2)
        keys = np.float32([[3, 1, 2, 0], [1, 2, 0, 3]])
        for kind in jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit:
            mesh = jax.make_mesh((2,), ("x",), (kind,))
            rows = jax.device_put(keys, jax.NamedSharding(mesh, jax.P("x")))
            print(kvsort.jax.argsort(rows).tolist(), np.asarray(kvsort.jax.sort(rows))[1])
    """)
        == ["[[3, 1, 2, 0], [2, 0, 1, 3]] [0. 1. 2. 3.]"] * 2
    )


def test_xlas_thread_setting_is_kept(monkeypatch):
    asked, keys = [], jnp.ones(3)
    monkeypatch.setattr(key_arguments, "thread_limit", lambda threads: asked.append(threads) or 1)
    monkeypatch.delenv("PJRT_NPROC", raising=False)
    for name, count in ("NPROC", "5"), ("PJRT_NPROC", "1"):
        monkeypatch.setenv(name, count)
        kvsort.jax.argsort(keys).block_until_ready()
    assert asked == [5, 1]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: kvsort.jax.sort([1, 2]), TypeError, "a must be a JAX or NumPy array"),
        (lambda x: kvsort.jax.sort(np.ma.array([1])), TypeError, "a is a masked array"),
        (lambda x: kvsort.jax.sort(x, 1), AxisError, "axis 1"),
        (lambda x: kvsort.jax.argsort(x, descending=1), TypeError, "descending must"),
        (lambda x: kvsort.jax.sort_key_val(x, x[1:]), ValueError, "values must have the keys'"),
        (lambda x: kvsort.jax.sort_key_val(x, x, 1), AxisError, "dimension: axis 1"),
        (lambda x: kvsort.jax.sort(x, stable="yes"), TypeError, "stable must"),
        (lambda x: kvsort.jax.sort_key_val(x, x, 0, 1), TypeError, "is_stable must"),
        (lambda x: kvsort.jax.top_k(x, 1, axis=1), AxisError, "axis 1"),
        (lambda x: kvsort.jax.top_k(x, 4), ValueError, "k must"),
        (lambda x: kvsort.jax.top_k(x * 1j, 1), TypeError, "operand must be real"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call(jnp.ones(3))
