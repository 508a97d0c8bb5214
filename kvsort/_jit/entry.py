"""What happens between Python's call and a kernel's first instruction."""

from typing import Any

from numba import types
from numba.core import cgutils, pythonapi

from kvsort._jit.span import INT64, SpanType

# Less work takes microseconds. Giving up the GIL for it costs a tenth of one, and getting it back
# from another thread up to five milliseconds.
MIN_ITEMS_TO_RELEASE_THE_GIL = 1 << 10


class EntryAPI(pythonapi.PythonAPI):
    """Numba writes each kernel's entry through one of these."""

    items: Any = None  # Where the arguments' items are counted.

    def to_native_value(self, kind: Any, value: Any) -> Any:
        builder = self.builder
        if kind == types.int64:  # A kernel takes some twenty, and Numba makes four calls for each.
            number = self.long_as_longlong(value)
            failed = cgutils.alloca_once_value(builder, cgutils.false_bit)
            with cgutils.if_unlikely(builder, builder.icmp_signed("==", number, INT64(-1))):
                builder.store(self.c_api_error(), failed)
            return pythonapi.NativeValue(number, is_error=builder.load(failed))
        native = super().to_native_value(kind, value)
        if isinstance(kind, SpanType):
            self.items = self.items or cgutils.alloca_once(builder, INT64, zfill=True)
            size = builder.extract_value(native.value, 1)
            builder.store(builder.add(builder.load(self.items), size), self.items)
        return native

    def save_thread(self) -> Any:
        builder, state = self.builder, cgutils.alloca_once(self.builder, self.voidptr, zfill=True)
        items = builder.load(self.items) if self.items else INT64(-1)
        with builder.if_then(
            builder.icmp_unsigned(">=", items, INT64(MIN_ITEMS_TO_RELEASE_THE_GIL))
        ):
            builder.store(super().save_thread(), state)
        return builder.load(state)

    def restore_thread(self, state: Any) -> None:
        with self.builder.if_then(cgutils.is_not_null(self.builder, state)):
            super().restore_thread(state)
