"""TensorFlow's messages as real protobuf classes: an oracle for tests, a peer for benchmarks."""

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from mangling import DataType

# Each field is "type name", with a star if it is repeated. They are numbered in order.
MESSAGES = {
    "Dim": "int64 size, string name",
    "Shape": "Dim* dim, bool unknown_rank",
    "Variant": "string type_name, bytes metadata, Tensor* tensors",
    "DtypeAndShape": "DataType dtype, Shape shape",
    "Handle": "string device, string container, string name, uint64 hash_code, "
    "string maybe_type_name, DtypeAndShape* dtypes_and_shapes",
    "Tensor": "DataType dtype, Shape tensor_shape, int32 version_number, bytes tensor_content, "
    "float* float_val, double* double_val, int32* int_val, bytes* string_val, "
    "float* scomplex_val, int64* int64_val, bool* bool_val, double* dcomplex_val, "
    "int32* half_val, Handle* resource_handle_val, Variant* variant_val, uint32* uint32_val, "
    "uint64* uint64_val, bytes float8_val",
}
FIRST_NUMBERS = {"Shape": 2}


def _tensor_class():
    file = descriptor_pb2.FileDescriptorProto(name="peer.proto", syntax="proto3")
    enum = file.enum_type.add(name="DataType")
    for member in DataType:
        enum.value.add(name=member.name, number=member.value)
    for message_name, fields in MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for number, declaration in enumerate(
            fields.split(", "), FIRST_NUMBERS.get(message_name, 1)
        ):
            kind, name = declaration.split()
            field = message.field.add(name=name, number=number)
            field.label = field.LABEL_REPEATED if kind.endswith("*") else field.LABEL_OPTIONAL
            kind = kind.removesuffix("*")
            if kind.islower():
                field.type = getattr(field, f"TYPE_{kind.upper()}")
            else:
                field.type = field.TYPE_ENUM if kind == "DataType" else field.TYPE_MESSAGE
                field.type_name = f".{kind}"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Tensor"))


TensorProto = _tensor_class()
