"""What `_values` and `_describe` read of a message. The messages' methods call those modules."""

from collections.abc import Sequence
from typing import Protocol


class Named(Protocol):
    @property
    def name(self) -> str: ...


class DimFields(Named, Protocol):
    @property
    def size(self) -> int: ...


class VariantFields(Protocol):
    @property
    def type_name(self) -> str: ...


class ShapeFields(Protocol):
    @property
    def dim(self) -> Sequence[DimFields]: ...
    @property
    def unknown_rank(self) -> bool: ...


class TensorFields(Protocol):
    """It also has the lists of values, which are read by the name in `Storage.field`."""

    @property
    def dtype(self) -> int: ...
    @property
    def tensor_shape(self) -> ShapeFields | None: ...
    @property
    def tensor_content(self) -> bytes: ...
    @property
    def resource_handle_val(self) -> Sequence[Named]: ...
    @property
    def variant_val(self) -> Sequence[VariantFields]: ...
