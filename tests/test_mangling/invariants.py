"""What must hold for any input at all. The mutation test and the fuzzer share these."""

import contextlib
import re
import warnings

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
DENSE_SEEDS = [
    "dense<[[1.5, -2.e-3], [0x7FC00001, 0.0]]> : tensor<2x2xf32>",
    "dense<[(1.0,0xFFF0000000000000), (-0.0,2.5)]> : tensor<2xcomplex<f64>>",
    'dense<"0x0F08"> : vector<2xi4>, dense<"0x0501"> : tensor<9xi1>',
    "dense<[true, false]> : tensor<2xi1> dense<> : tensor<3x0xbf16>",
    "dense<-0x80> : tensor<99999x99999xsi8>, dense<[448.0]> : tensor<1xf8E4M3FN>",
    r'dense<[["a>\00", "\\"], ["", "dense<"]]> : tensor<2x2x!tf_type.string>',
    'v = "tftensor$dtype: DT_QINT8 tensor_shape { dim { size: 40 } } int_val: 5"',
    'dense<[0x7F, 4.0]> : memref<2xf8E8M0FNU, strided<[1]>, 1> "a // b" // dense<1>\n',
    "memref.global @g : memref<2xf6E2M3FN> = dense<[0.5, -7.5]>",
]
RESOURCE_SEEDS = [
    "c = dense_resource<w> : tensor<2xf32>\n"
    '{-# dialect_resources: { builtin: { w: "0x040000000000803F00000040" } } #-}',
    "{-#\n external_resources: { x: { b: true } },\n dialect_resources: {\n builtin: { // note\n"
    ' "a\\20b": "0x010000000100", e: "0x00000000" } }\n#-}\n'
    'dense_resource<"a b"> : memref<2xi1>, dense_resource<e> : vector<0xi4>\n// -----\n',
]
BINARY_SEEDS = [
    mangling.demangle(text).to_bytes() for text in VALUE_SEEDS if text.startswith("tftensor$")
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


def constants_and_warnings(text, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        constants = mangling.find_constants(text, **options)
    assert all(warning.category is UserWarning for warning in caught)
    return constants, [str(warning.message) for warning in caught]


def check_constants(text):
    """Return whether nothing was skipped. Each constant reads the same when it stands alone.

    One whose blob or type is outside its span must at least have bytes or a type in the text.
    """
    constants, skipped = constants_and_warnings(text, max_bytes=MAX_BYTES)
    assert all(len(message) < MAX_REPR_LENGTH for message in skipped)
    assert sum(value.nbytes for value, _, _ in constants if value.flags.owndata) <= MAX_BYTES
    for value, start, end in constants:
        if text.startswith("dense_resource<", start):
            assert value.flags.writeable
            # The spare bits of a type narrower than a byte are cleared.
            assert value.dtype.kind == "V" or value.tobytes().hex() in text.lower()
            continue
        if text.startswith("dense<", start) and not re.search(r">\s*:", text[start:end]):
            assert text[:start].rstrip().endswith("=")
            assert "memref<" in text[:start]
            continue
        (alone, *span), *_ = constants_and_warnings(text[start:end])[0]
        assert span == [0, end - start]
        assert alone.shape == value.shape
        if value.nbytes <= MAX_BYTES:
            assert_same_array(alone, value)
    return not skipped


def check_binary(data):
    """Return whether `data` was read. If so it writes to a fixed point; if not, it says where."""
    try:
        tensor = Tensor.from_bytes(data)
    except ManglingError as error:
        assert 0 <= error.position <= len(data)
        return False
    written = tensor.to_bytes()
    assert Tensor.from_bytes(written).to_bytes() == written
    check_value(mangling.mangle_tensor(tensor))
    return True


def assert_same_array(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype == np.dtype(object):
        assert actual.ravel().tolist() == expected.ravel().tolist()
    else:
        assert actual.tobytes() == expected.tobytes()
