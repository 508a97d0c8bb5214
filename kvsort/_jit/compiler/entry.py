"""What happens between Python's call and a kernel's first instruction."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, pythonapi

from kvsort._jit.compiler.operands import InPlace, Result, box_result, is_operand, unbox_operand
from kvsort._jit.dialect.span import INT64, SpanType

# Less work takes microseconds. Giving up the GIL for it costs a tenth of one, and getting it back
# from another thread up to five milliseconds.
MIN_ITEMS_TO_RELEASE_THE_GIL = 1 << 10


class EntryAPI(pythonapi.PythonAPI):
    """Numba writes each kernel's entry through one of these."""

    items: Any = None  # Where the arguments' items are counted.
    takes_users_arguments = False  # Those of a kernel come from a driver, and need no checks.

    def _count_items(self, size: Any) -> None:
        self.items = self.items or cgutils.alloca_once(self.builder, INT64, zfill=True)
        self.builder.store(self.builder.add(self.builder.load(self.items), size), self.items)

    def _is_bool(self, value: Any) -> Any:
        """Whether it is True, and whether it is either."""
        builder = self.builder
        true, false = (
            builder.icmp_unsigned("==", value, self.get_c_object(f"_Py_{name}Struct"))
            for name in ("True", "False")
        )
        return true, builder.or_(true, false)

    def _refused_if(self, condition: Any) -> Any:
        with cgutils.if_unlikely(self.builder, condition):
            self.err_set_none("PyExc_TypeError")
        return condition

    def to_native_value(self, kind: Any, value: Any) -> Any:
        builder = self.builder
        if is_operand(kind):
            self.takes_users_arguments, native = True, unbox_operand(self, kind, value)
            size = builder.extract_value(native.value, 3)
            self._count_items(INT64(0) if kind.instance_class is InPlace else size)
            return native
        if isinstance(kind, types.BooleanLiteral):
            return pythonapi.NativeValue(cgutils.bool_t(kind.literal_value))
        if kind == types.boolean and self.takes_users_arguments:
            truth, is_bool = self._is_bool(value)
            return pythonapi.NativeValue(truth, is_error=self._refused_if(builder.not_(is_bool)))
        if kind == types.int64:  # A kernel takes some twenty, and Numba makes four calls for each.
            number = self.long_as_longlong(value)
            if self.takes_users_arguments:
                number = builder.select(
                    self._refused_if(self._is_bool(value)[1]), INT64(-1), number
                )
            failed = cgutils.alloca_once_value(builder, cgutils.false_bit)
            with cgutils.if_unlikely(builder, builder.icmp_signed("==", number, INT64(-1))):
                builder.store(self.c_api_error(), failed)
            return pythonapi.NativeValue(number, is_error=builder.load(failed))
        native = super().to_native_value(kind, value)
        if isinstance(kind, SpanType):
            self._count_items(builder.extract_value(native.value, 1))
        return native

    def from_native_value(self, kind: Any, value: Any, environment: Any = None) -> Any:
        if getattr(kind, "instance_class", None) is Result:
            return box_result(self, kind, value)
        return super().from_native_value(kind, value, environment)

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


def _internal(module: Any, kind: Any, name: str) -> tuple[Any, Any]:
    function = ir.Function(module, kind, name)
    function.linkage = "internal"
    return function, ir.IRBuilder(function.append_basic_block())


def shareable(kernel: Any) -> Any:
    """Wrap an LLVM `kernel(start, stop, ...)`, so that a negative start hands it to a team.

    `~start` is then the address of the team's shared state, which begins with that of a function.
    That gets `(shared, run, arguments, stop)`, and has threads call `run(arguments, start, stop)`.
    If any thread fails, the whole call does.
    """
    # By Numba's convention, places for the result and the exception come first. A status above
    # zero is a failure.
    module, (result, exception, _, _, *others) = kernel.module, kernel.ftype.args
    status = kernel.ftype.return_type
    record = ir.LiteralStructType([status, result, exception, *others])

    run, builder = _internal(module, ir.FunctionType(INT64, [INT64] * 3), f"{kernel.name}.run")
    saved = builder.inttoptr(run.args[0], record.as_pointer())
    outcome, *fields = (cgutils.gep_inbounds(builder, saved, 0, i) for i in range(len(record)))
    given = [*map(builder.load, fields)]
    code = builder.call(kernel, [*given[:2], *run.args[1:], *given[2:]], attrs=("noinline",))
    with cgutils.if_unlikely(builder, builder.icmp_signed(">", code, status(0))):
        builder.store(code, outcome)
    builder.ret(INT64(0))

    entry, builder = _internal(module, kernel.ftype, f"{kernel.name}.entry")
    places, (start, stop), rest = entry.args[:2], entry.args[2:4], entry.args[4:]
    saved = builder.alloca(record)
    with builder.if_then(builder.icmp_signed(">=", start, INT64(0))):
        builder.ret(builder.call(kernel, entry.args, attrs=("noinline",)))
    builder.store(cgutils.make_anonymous_struct(builder, [status(0), *places, *rest]), saved)
    shared, kind = builder.not_(start), ir.FunctionType(status, [result, exception, *[INT64] * 4])
    fork_and_join = builder.load(builder.inttoptr(shared, kind.as_pointer().as_pointer()))
    addresses = [builder.ptrtoint(pointer, INT64) for pointer in (run, saved)]
    builder.call(fork_and_join, [*places, shared, *addresses, stop])
    builder.ret(builder.load(cgutils.gep_inbounds(builder, saved, 0, 0)))
    return entry
