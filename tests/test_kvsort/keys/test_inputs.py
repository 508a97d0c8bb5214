"""What is taken as an array, and what is refused."""

import numpy as np
import pytest
from numpy.exceptions import AxisError

import kvsort
from tests.test_kvsort import oracle
from tests.test_kvsort.matrix.kinds import items_of
from tests.test_kvsort.oracle import assert_same_bits
from tests.test_kvsort.support import LONG, check_sorts, run_script


def unaligned(keys):
    return np.frombuffer(b"." + keys.tobytes(), keys.dtype, offset=1).reshape(keys.shape)


def swapped(keys):
    return keys.byteswap().view(keys.dtype.newbyteorder())


LAYOUTS = {
    "strided": lambda keys: keys[..., ::2],
    "reversed": np.flip,
    "fortran": np.asfortranarray,
    "rolled axes": lambda keys: np.moveaxis(keys, 0, -1),
    "broadcast": lambda keys: np.broadcast_to(keys[:1], keys.shape),
    "unaligned and read-only": unaligned,
    "swapped": swapped,
    "swapped, unaligned and read-only": lambda keys: unaligned(swapped(keys)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["i2", "f4", "f8", "M8[s]"])
def test_memory_layouts(rng, layout, dtype):
    for shape in (50,), (2 * LONG,), (3, 140, 5):
        keys = LAYOUTS[layout](oracle.awkward(rng, shape, dtype))
        for axis in range(keys.ndim):
            check_sorts(keys, axis)
        assert_same_bits(kvsort.argsort(keys, None), oracle.argsort(keys.ravel()))


@pytest.mark.parametrize("shape", [(0,), (2, 0), (0, 2), (3, 0, 200), (1, 1)])
def test_empty_and_single_axes(shape):
    keys = np.zeros(shape, np.float32)
    for axis in range(len(shape)):
        check_sorts(keys, axis)
        assert kvsort.lexsort((keys, keys), axis).shape == shape
        assert kvsort.rank(keys, axis).shape == shape
        assert kvsort.top_k(keys, shape[axis], axis).values.shape == shape


def test_scalars_and_sequences():
    assert kvsort.sort(5, None).tolist() == [5]
    assert kvsort.sort((3, 1, 2)).tolist() == [1, 2, 3]
    assert kvsort.sort(range(3, 0, -1)).tolist() == [1, 2, 3]
    assert kvsort.sort([[2, 1], [0, 3]]).tolist() == [[1, 2], [0, 3]]
    assert kvsort.sort([]).shape == (0,)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float8_e4m3fn"])
def test_torch_tensors(dtype):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor([[2.0, -1], [0.5, 4]]).to(getattr(torch, dtype)).T
    keys, values = kvsort.sort_by_key(tensor, tensor)
    assert_same_bits(keys, np.array([[0.5, 2], [-1, 4]]).astype(dtype))
    assert_same_bits(values, keys)


def test_tensors_on_other_devices():
    torch = pytest.importorskip("torch")
    with pytest.raises(TypeError, match=r"\.cpu\(\)"):
        kvsort.sort(torch.empty(3, device="meta"))


COLUMNS = {
    "pandas": lambda items, kind: pytest.importorskip("pandas").Series(items, dtype=kind),
    "polars": lambda items, kind: pytest.importorskip("polars").Series(items),
    "arrow": lambda items, kind: pytest.importorskip("pyarrow").array(items),
    "chunked": lambda items, kind: pytest.importorskip("pyarrow").chunked_array([items]),
}


@pytest.mark.parametrize("library", COLUMNS)
def test_columns_of_data_frames(library):
    column, large = COLUMNS[library], 2**60
    keys, words = column([large + 1, large], "Int64"), column(["b", "a"], "str")
    assert items_of(kvsort.sort(keys)) == [large, large + 1]
    assert items_of(kvsort.sort_by_key(keys, words)[1]) == ["a", "b"]
    assert kvsort.argsort((column([0, 0], "Int64"), keys)).tolist() == [1, 0]
    assert kvsort.argsort(column([None, 1.5], "float64"), ordering="numpy").tolist() == [1, 0]
    assert items_of(kvsort.sort(column([None, large + 1], "Int64"))) == [large + 1, None]
    assert items_of(kvsort.sort_by_key([2, 1], column([large, None], "Int64"))[1]) == [None, large]


def test_nulls_in_dictionary_columns():
    arrow, pandas = pytest.importorskip("pyarrow"), pytest.importorskip("pandas")
    floats, integers = (arrow.chunked_array([[x, None]]).dictionary_encode() for x in (0.5, 5))
    for column in floats, floats.chunk(0):
        assert kvsort.sort(column).to_pylist() == [0.5, None]
    for column in (
        integers,
        integers.chunk(0),
        pandas.Series([5, None], dtype="Int64").astype("category"),
    ):
        assert items_of(kvsort.sort(column)) == [5, None]


@pytest.mark.parametrize("library", ["pandas.DataFrame", "polars.DataFrame", "pyarrow.table"])
def test_tables_whose_integers_would_be_rounded(library):
    module, name = library.split(".")
    table = getattr(pytest.importorskip(module), name)
    exact = table({"id": [3, 1], "points": [0.5, 1.5]})
    assert kvsort.sort_by_key([1, 0], exact)[1].tolist() == [[1, 1.5], [3, 0.5]]
    assert kvsort.sort(table({"int64": [1e300, 1.0]}), 0).tolist() == [[1], [1e300]]
    with pytest.raises(TypeError, match="values has integers that NumPy would round"):
        kvsort.sort_by_key([1, 0], table({"id": [2**53 + 1, 1], "points": [0.5, 1.5]}))


def test_lists_get_the_same_checks_as_what_they_hold():
    assert kvsort.sort([1e300, 2**60, 0.5]).tolist() == [0.5, 2**60, 1e300]
    for keys in [2**63 + 1, 2**63, -1], [np.array([2**53 + 1]), np.array([0.5])]:
        with pytest.raises(TypeError, match="would round"):
            kvsort.argsort(keys)
    with pytest.raises(TypeError, match="masked"):
        kvsort.sort([[np.ma.array([3, 1], mask=[0, 1])]])


def test_times_in_a_zone_sort_as_utc():
    pandas = pytest.importorskip("pandas")
    times = pandas.Series(pandas.to_datetime(["2024-01-02", None, "2024-01-01"]).tz_localize("UTC"))
    assert kvsort.argsort(times).tolist() == [2, 0, 1]


def test_other_libraries_are_not_imported():
    loaded = run_script("""
        import sys
        print("numba" in sys.modules)
        kvsort.sort_by_key([[2.0, 1.0]], [[0, 1]])
        print(*{"torch", "pandas", "polars", "pyarrow", "dask", "ml_dtypes"} & sys.modules.keys())
    """)
    assert loaded == ["False", ""]


FUNCTIONS = {
    "sort": kvsort.sort,
    "argsort": kvsort.argsort,
    "sort_by_key": lambda keys, **options: kvsort.sort_by_key(keys, None, **options),
    "lexsort": lambda keys, **options: kvsort.lexsort((keys,), **options),
    "top_k": lambda keys, **options: kvsort.top_k(keys, 1, **options),
    "rank": kvsort.rank,
    "group": kvsort.group,
    "searchsorted": lambda keys, **options: kvsort.searchsorted(keys, 1, **options),
}


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(
    ("keys", "options", "error", "message"),
    [
        pytest.param(
            *(np.zeros(2, np.longdouble), {}, TypeError, "keys.* must be bool"),
            marks=pytest.mark.skipif(np.longdouble().itemsize == 8, reason="it is float64 here"),
        ),
        (np.zeros(2, "V3"), {}, TypeError, "keys.* must be bool"),
        ([1, "a"], {}, TypeError, "holds int, str"),
        ([[1], [1, 2]], {}, ValueError, "rectangular"),
        (np.ones(2), {"ordering": "ieee"}, ValueError, "ordering must be one of 'total', 'numpy'"),
        (np.ones(2), {"ordering": 1}, TypeError, "ordering"),
        (np.ones(2), {"threads": 0}, ValueError, "threads must be at least 1"),
        (np.ones(2), {"threads": 1.0}, TypeError, "threads must be an integer"),
        (np.ones(2), {"threads": True}, TypeError, "threads must be an integer"),
    ],
)
def test_bad_arguments_to_any_function(function, keys, options, error, message):
    with pytest.raises(error, match=message):
        FUNCTIONS[function](keys, **options)


@pytest.mark.parametrize("function", list(FUNCTIONS)[:6])
@pytest.mark.parametrize(
    ("shape", "axis", "error"),
    [((2,), 1, AxisError), ((2, 2), -3, AxisError), ((), -1, AxisError), ((2,), 0.0, TypeError)],
)
def test_bad_axes(function, shape, axis, error):
    with pytest.raises(error, match="axis"):
        FUNCTIONS[function](np.ones(shape, order="F"), axis=axis)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"descending": "yes"}, TypeError, "descending must be True or False"),
        ({"descending": [True]}, TypeError, "descending must be True or False"),
        ({"index_dtype": np.uint32}, ValueError, "int32 or int64"),
        ({"index_dtype": "nonsense"}, TypeError, "int32 or int64"),
        ({"offsets": []}, ValueError, "start with 0"),
        ({"offsets": [[0, 3]]}, ValueError, "1-D"),
        ({"offsets": [0.0, 3.0]}, TypeError, "integers"),
        ({"offsets": [1, 3]}, ValueError, "from 0 to len"),
        ({"offsets": [0, 4]}, ValueError, "from 0 to len"),
        ({"offsets": [0, 2, 1, 3]}, ValueError, r"offsets\[1\] is 2"),
        ({"offsets": [0, 9, 3]}, ValueError, r"offsets\[1\] is 9"),
        ({"offsets": [0, -1, 3]}, ValueError, r"offsets\[1\] is -1"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        kvsort.argsort(np.ones(3), **options)


def test_offsets_need_one_dimension():
    with pytest.raises(ValueError, match="1-D keys"):
        kvsort.sort(np.ones((2, 2)), offsets=[0, 2])


def test_int32_cannot_index_a_longer_axis():
    with pytest.raises(ValueError, match="cannot count 2147483649 keys"):
        kvsort.argsort(np.broadcast_to(np.uint8(0), 2**31 + 1), index_dtype=np.int32)
