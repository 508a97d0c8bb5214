"""Stored objects outlive any rearranging of the private modules."""

import pickle
import typing
from pathlib import Path

import pytest

import mangling
from mangling import DataType, MangledKind, ManglingError, Tensor, TensorShape

# `pickle.dumps(samples(), 4)`, run on that commit. Never make it again.
OLD_PICKLE = Path(__file__).with_name("pickled_by_9bcb225.pickle")


def samples():
    shape = TensorShape([TensorShape.Dim(2, "rows")])
    handle = Tensor.ResourceHandle("cpu", dtypes_and_shapes=[Tensor.DtypeAndShape(1, shape)])
    parsed = mangling.demangle("tftensor$dtype: DT_INT8 int_val: -3")
    with pytest.raises(ManglingError) as caught:
        mangling.demangle("tfdtype$DT_SPAM")
    return [
        DataType.DT_HALF,
        MangledKind.TENSOR,
        shape,
        parsed,
        Tensor(resource_handle_val=[handle], variant_val=[Tensor.Variant("v", b"m", [parsed])]),
        *mangling.find_mangled('x = "tfshape$"'),
        mangling.demangle,
        Tensor.to_numpy,
        caught.value,
    ]


def assert_whole(loaded):
    *values, error = loaded
    *expected, expected_error = samples()
    assert values == expected
    assert list(map(type, values)) == list(map(type, expected))
    assert type(error) is ManglingError
    assert error.args == expected_error.args
    assert (error.reason, error.position) == ("FAILED_PRECONDITION", 8)


def test_old_pickles_open_whole():
    assert_whole(pickle.loads(OLD_PICKLE.read_bytes()))


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_new_pickles_name_only_the_package(protocol):
    assert_whole(pickle.loads(pickle.dumps(samples(), protocol)))
    public = [getattr(mangling, name) for name in mangling.__all__]
    assert b"mangling._" not in pickle.dumps([samples(), public], protocol)


def test_annotations_resolve_under_the_public_name():
    assert typing.get_type_hints(Tensor)["tensor_shape"] == TensorShape | None
    assert typing.get_type_hints(Tensor.Variant)["tensors"] == tuple[Tensor, ...]
