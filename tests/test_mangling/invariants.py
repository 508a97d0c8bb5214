"""What must hold for any text at all. The mutation test and the fuzzer share these."""

import contextlib

import numpy as np

import mangling
from mangling import ManglingError, Tensor, TensorShape

MAX_BYTES = 1 << 16
MAX_REPR_LENGTH = 2000

VALUE_SEEDS = [
    "tfdtype$DT_BFLOAT16_REF",
    "tfshape$dim { size: -1 name: 'batch' } dim: <size: 0x1c>; unknown_rank: f # note\n",
    "tftensor$dtype: DT_FLOAT tensor_shape { dim [{size: 5}] } float_val: [2.5e-3f, -inf, .25]",
    "tftensor$dtype: DT_COMPLEX128 dcomplex_val: 1e300, dcomplex_val: -nan version_number: 07",
    r'tftensor$dtype: DT_STRING tensor_shape { dim { size: 2 } } tensor_content: "\002\001hi!"',
    r"""tftensor$dtype: 7 string_val: "\u20ac\ud83c\udf0d\X9\501\?" '\U0001F30D"é'""",
    r'tftensor$dtype: DT_INT2 tensor_shape { dim { size: 3 } } tensor_content: "\376\001\n"',
    "tftensor$dtype: DT_BFLOAT16 tensor_shape { dim { size: 9 } dim { size: 2 } } half_val: -99",
    "tftensor$dtype: DT_BOOL tensor_shape { dim { size: 3 } } bool_val: [t, False, 1]",
    "tftensor$dtype: DT_UINT64 uint64_val: 18446744073709551615 int64_val: -4 uint32_val: 4",
    r'tftensor$dtype: DT_FLOAT8_E5M2 tensor_shape { dim { size: 4 } } float8_val: "\175<"',
    "tftensor$dtype: DT_VARIANT variant_val { type_name: 'v' metadata: 'm' tensors { int_val: 1 }}",
    "tftensor$dtype: DT_RESOURCE resource_handle_val { device: 'cpu' hash_code: 9 "
    "dtypes_and_shapes { dtype: DT_HALF shape { dim { } } } }",
    'tftensor$dtype: DT_STRING string_val: "' + r"\\\"\20a" * 100 + '"',
]
MLIR_SEEDS = [
    r'%0 = "tf.Cast"(%x) {to = "tfdtype$DT_HALF", s = "tfshape$dim { name: \22n\" }\0A"}',
    f'value = #tf_type<tensor_proto : "0x{b"tftensor$dtype: DT_INT8 int_val: 3".hex()}">',
    r'dense<["a\\", "tfshape$"]> : tensor<2x!tf_type.string>, "tfshape\24dim {\n\t}"',
]


def check_value(text):
    """Return whether `text` was read. If so it prints to a fixed point; if not, it says where."""
    try:
        value = mangling.demangle(text)
    except ManglingError as error:
        assert 0 <= error.position <= len(text)
        return False
    assert len(repr(value)) < MAX_REPR_LENGTH
    if isinstance(value, TensorShape):
        assert mangling.demangle(mangling.mangle_shape(value)) == value
        with contextlib.suppress(ManglingError):
            value.to_tuple()
    elif isinstance(value, Tensor):
        printed = mangling.mangle_tensor(value)
        assert mangling.mangle_tensor(mangling.demangle(printed)) == printed
        check_array(value)
    else:
        assert mangling.mangle_dtype(value) == text
    return True


def check_array(tensor):
    try:
        array = tensor.to_numpy(MAX_BYTES)
    except ManglingError:
        return
    assert array.nbytes <= MAX_BYTES
    packed = mangling.mangle_tensor(array, dtype=tensor.dtype, packed=True)
    assert_same_array(mangling.demangle(packed).to_numpy(), array)


def check_mlir(text):
    """Spans are whole literals, in order, and each is found again when it stands alone."""
    previous_end = 0
    for found in mangling.find_mangled(text):
        literal = text[found.start : found.end]
        assert found.start >= previous_end
        assert literal[0] == literal[-1] == '"'
        assert mangling.get_mangled_kind(found.text) is not mangling.MangledKind.UNKNOWN
        assert mangling.find_mangled(literal) == [(found.text, 0, len(literal))]
        check_value(found.text)
        previous_end = found.end


def assert_same_array(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype == np.dtype(object):
        assert actual.ravel().tolist() == expected.ravel().tolist()
    else:
        assert actual.tobytes() == expected.tobytes()
