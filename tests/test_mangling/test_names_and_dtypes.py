import pickle
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import mangling
from mangling import DataType, MangledKind, ManglingError


def test_attribute_names():
    assert mangling.mangle_attribute_name("tf.axis") == "tf.tf.axis"
    assert mangling.demangle_attribute_name("tf.tf.axis") == "tf.axis"
    assert mangling.is_mangled_attribute_name("tf.")
    assert not mangling.is_mangled_attribute_name("TF.axis")


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("tfdtype$nonsense", MangledKind.DATA_TYPE),
        ("tfshape$", MangledKind.TENSOR_SHAPE),
        ("tftensor$}", MangledKind.TENSOR),
        ("tftensor", MangledKind.UNKNOWN),
        ("tf.axis", MangledKind.UNKNOWN),
    ],
)
def test_kind_depends_on_the_prefix_alone(text, kind):
    assert mangling.get_mangled_kind(text) is kind


def test_every_data_type_round_trips():
    assert len(DataType) == 67
    for dtype in DataType:
        assert mangling.mangle_dtype(dtype) == f"tfdtype${dtype.name}"
        assert mangling.demangle(f"tfdtype${dtype.name}") is dtype
        if dtype.name.endswith("_REF"):
            assert DataType(dtype - 100).name == dtype.name.removesuffix("_REF")


@pytest.mark.parametrize(
    ("dtype", "name"),
    [
        (np.float16, "DT_HALF"),
        (">i2", "DT_INT16"),
        (np.int8, "DT_INT8"),
        (np.longlong, "DT_INT64"),
        ("U5", "DT_STRING"),
        (np.dtypes.StringDType(), "DT_STRING"),
        (ml_dtypes.uint2, "DT_UINT2"),
        ([("quint16", "u2")], "DT_QUINT16"),
        (10, "DT_BOOL"),
        (55, ""),
    ],
)
def test_other_spellings_of_a_dtype(dtype, name):
    assert mangling.mangle_dtype(dtype) == f"tfdtype${name}"


@pytest.mark.parametrize("dtype", [None, True, "M8[s]", "spam", "i4,i4", ml_dtypes.float8_e3m4])
def test_dtypes_that_tensorflow_lacks(dtype):
    with pytest.raises(TypeError, match="dtype must be a DataType"):
        mangling.mangle_dtype(dtype)


@pytest.mark.parametrize(
    ("read", "text", "reason", "position"),
    [
        (mangling.demangle_attribute_name, "axis", "NOT_FOUND", 0),
        (mangling.demangle, "tfspam$", "NOT_FOUND", 0),
        (mangling.demangle_shape, "tfdtype$DT_HALF", "NOT_FOUND", 0),
        (mangling.demangle_dtype, "tfdtype$dt_half", "FAILED_PRECONDITION", 8),
        (mangling.demangle_shape, "tfshape$dim { rank: 1 }", "INVALID_ARGUMENT", 14),
    ],
)
def test_errors_give_reason_and_position_and_pickle(read, text, reason, position):
    with pytest.raises(ManglingError, match=f"expected .* at position {position}, got") as caught:
        read(text)
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, ValueError)
    assert (error.reason, error.position, str(error)) == (reason, position, str(caught.value))


@pytest.mark.parametrize("name", [n for n in mangling.__all__ if n.startswith(("de", "is", "get"))])
def test_text_must_be_str(name):
    with pytest.raises(TypeError, match="text must be a str, not bytes"):
        getattr(mangling, name)(b"tfshape$")


def test_import_is_light():
    code = """
import mangling, sys
print(mangling.demangle(mangling.mangle_tensor([1.5])), mangling.mangle_dtype("bfloat16"))
print({"numba", "google", "kvsort", "ml_dtypes"} & set(sys.modules))
print(mangling.demangle("tftensor$dtype: DT_BFLOAT16").to_numpy().dtype)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).splitlines() == [
        "<Tensor float32[1]: 1.5> tfdtype$DT_BFLOAT16",
        "set()",
        "bfloat16",
    ]
