"""Tensor and TensorShape as Python objects."""

import dataclasses
import pickle

import ml_dtypes
import numpy as np
import pytest

from mangling import DataType, Tensor, TensorShape, demangle, mangle_tensor


def test_built_and_parsed_messages_are_interchangeable():
    built = Tensor(1, TensorShape([TensorShape.Dim(np.int8(2), "n")]), float_val=[0.1, 3])
    parsed = demangle(mangle_tensor(built))
    assert built.dtype is DataType.DT_FLOAT
    assert built == parsed == pickle.loads(pickle.dumps(parsed))
    assert hash(built) == hash(parsed)
    assert dataclasses.replace(parsed, float_val=[8]).to_numpy().tolist() == [8, 8]
    with pytest.raises(dataclasses.FrozenInstanceError):
        parsed.dtype = DataType.DT_HALF


@pytest.mark.parametrize(
    ("field", "value", "error"),
    [
        ("dtype", "DT_FLOAT", TypeError),
        ("tensor_shape", (2, 3), TypeError),
        ("tensor_content", "text", TypeError),
        ("string_val", b"ab", TypeError),
        ("float_val", 1.0, TypeError),
        ("bool_val", [2], TypeError),
        ("int_val", [2**31], ValueError),
        ("double_val", [10**400], ValueError),
    ],
)
def test_fields_are_checked(field, value, error):
    with pytest.raises(error, match=f"{field} must"):
        Tensor(**{field: value})


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("tfshape$", "<TensorShape []>"),
        ("tfshape$unknown_rank: true", "<TensorShape unknown rank>"),
        ("tfshape$dim { size: -1 name: 'n' } dim { size: 3 }", "<TensorShape ['n'=?, 3]>"),
        (mangle_tensor(0.1), "<Tensor float32[]: 0.1>"),
        (mangle_tensor(np.zeros((0, 2))), "<Tensor float64[0, 2]: empty>"),
        (mangle_tensor(np.array([1.5], ml_dtypes.bfloat16)), "<Tensor bfloat16[1]: 1.5>"),
        (mangle_tensor(np.arange(9)), "<Tensor int64[9]: 0, 1, 2, ..., 6, 7, 8>"),
        (mangle_tensor(["x" * 99]), f"<Tensor string[1]: b'{'x' * 20}'...>"),
        (
            "tftensor$dtype: DT_QINT8 tensor_shape { dim { size: 1000000000000 } } int_val: [1, 2]",
            "<Tensor qint8[1000000000000]: 1, 2, 2, ..., 2, 2, 2>",
        ),
        ("tftensor$dtype: DT_VARIANT tensor_content: 'abc'", "<Tensor variant[]: 3 opaque bytes>"),
        ("tftensor$dtype: 21 variant_val { type_name: 'List' }", "<Tensor variant[]: 'List'>"),
        (
            "tftensor$dtype: DT_BOOL tensor_content: 'A'",
            "<Tensor bool[]: no value (tensor_content of DT_BOOL must hold bytes 0 and 1, not 65)>",
        ),
    ],
)
def test_repr(text, shown):
    assert repr(demangle(text)) == shown


def test_large_messages_print_briefly():
    content = bytes(10_000_000)
    shape = TensorShape([TensorShape.Dim(2_500_000)])
    for message in [
        Tensor(DataType.DT_FLOAT, shape, tensor_content=content),
        Tensor(DataType.DT_DOUBLE, shape, tensor_content=content),
        Tensor.Variant(metadata=content),
        TensorShape([TensorShape.Dim(1)] * 1000),
    ]:
        assert len(repr(message)) < 150
        assert str(message) == repr(message)
