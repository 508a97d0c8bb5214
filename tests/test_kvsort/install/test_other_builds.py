"""The kernels again, with every access checked, and for a CPU without the host's vector units."""

import pytest

from tests.test_kvsort.support import finish, run_script, start_python

pytestmark = pytest.mark.builds

# Compiling is most of the time. 16-bit keys have no kernel that other widths do not reach.
SWEEP = """
    from tests import patterns
    from tests.test_kvsort import oracle
    from tests.test_kvsort.operations import test_groups, test_rank, test_searchsorted, test_top_k
    from tests.test_kvsort.support import LENGTHS, LONG, THREADED, check_sorts

    rng = np.random.default_rng(0)
    for dtype in {dtypes}:
        for number, length in enumerate([*range(70), *LENGTHS, THREADED]):
            check_sorts(oracle.awkward(rng, length, dtype), **oracle.OPTIONS[number % 4])
        for pattern in patterns.ALL:
            for length in 777, 3 * LONG + 1:
                check_sorts(pattern(rng, length, dtype))
            check_sorts(pattern(rng, LONG, dtype), threads=3)
        for length in 1, 7, 9, 64, 65, 128, 129:
            for axis in range(3):
                shape = np.roll([length, 3, 11], axis)
                check_sorts(oracle.awkward(rng, shape, dtype), axis)
        offsets = np.cumsum([0, *rng.poisson(9, 99), 0, 129, LONG, 1])
        check_sorts(oracle.awkward(rng, offsets[-1], dtype), offsets=offsets)
        for shape in (13, 61), (3, 1003), (1, THREADED):
            keys = oracle.awkward(rng, shape, dtype)
            test_top_k.check_top_k(keys, [1, 8, 61], **oracle.OPTIONS[3])
        for pattern in patterns.random, patterns.few_values:
            keys, kth = pattern(rng, THREADED + 7, dtype), [0, LONG, THREADED]
            assert (kvsort.partition(keys, kth)[kth] == np.sort(keys)[kth]).all()
            assert kvsort.partition(keys, LONG)[LONG] == np.sort(keys)[LONG]
            assert kvsort.partition(keys[:999], 9)[9] == np.sort(keys[:999])[9]
            assert (kvsort.unique(keys) == np.unique(keys)).all()
        test_rank.test_rank_of_every_dtype(rng, np.dtype(dtype))
        test_groups.test_group_of_every_dtype(rng, np.dtype(dtype), "numpy")
        test_searchsorted.test_searchsorted_agrees_with_sort(rng, np.dtype(dtype), "right")
        columns = tuple(oracle.awkward(rng, 1003, dtype) for _ in range(3))
        expected = np.lexsort(list(map(oracle.levels, columns)))
        assert (kvsort.lexsort(columns, ordering="total") == expected).all()
    print("right")
"""


@pytest.mark.parametrize(
    "setting", [{"NUMBA_BOUNDSCHECK": 1}, {"NUMBA_CPU_NAME": "generic"}], ids=str
)
def test_a_sweep_of_every_strategy(setting):
    assert run_script(SWEEP.format(dtypes=["i1", "f4", "f8"]), **setting) == ["right"]


def test_text_sets_weights_groups_and_windows_within_bounds():
    script = """
    from tests.test_kvsort.keys import test_matrix, test_text
    from tests.test_kvsort.operations import test_time_windows

    test_text.test_many_more_rows_than_a_dictionary_has_entries(np.random.default_rng(0), 20, 2)
    for name in "text", "text views", "float32":
        test_matrix.check_cells(name, "Arrow", 40)
    for name in "text", "float32":
        test_matrix.check_cells(name, "Arrow", test_matrix.LONG, threads=2)
    test_matrix.check_cells("text", "pandas categories", 4000)
    test_matrix.check_cells("text", "NumPy", 4000)
    rng = np.random.default_rng(0)
    keys, weights = rng.random(200_003, "f4"), rng.random(200_003)
    options = {"weights": weights, "method": "inverted_cdf"}
    assert kvsort.quantile(keys, 0.4, **options) == np.quantile(keys, 0.4, **options)
    test_time_windows.test_ranks_count_later_places_of_the_same_time(rng, "average", True)
    test_time_windows.test_several_quantiles_along_any_axis(rng, 1, "C", "f4")
    text = rng.integers(0, 10**9, 20_001).astype("U")
    assert (kvsort.sort(text) == np.sort(text)).all()
    print("right")
    """
    assert run_script(script, NUMBA_BOUNDSCHECK=1) == ["right"]


def test_a_sweep_with_the_registers_of_avx512():
    """LLVM makes these from what this CPU has, so AVX-512's networks and splits run anywhere."""
    widened = "\n    from kvsort._jit import target\n    target.REGISTER_LANES = 16"
    assert run_script(widened + SWEEP.format(dtypes=["f4"])) == ["right"]


def test_bounds_checking_does_catch_an_overrun():
    script = (
        "import numpy as np; from kvsort._sort.presorted import write_run;"
        "from kvsort._sort.layout import Outputs;"
        "write_run(0, 9, np.zeros(9), True, Outputs(np.zeros(99)[:8], np.zeros(0), 0))"
    )
    assert "span overrun" in finish(start_python("-c", script, NUMBA_BOUNDSCHECK=1), 1)[1]
