"""A small call from Python enters the compiled driver that `@njit` callers get, once.

Interpreting a driver takes some microseconds, which is ten times as long as a few keys need. An
entry is used only if it is stored already, since it would take far longer to compile than the
kernels of one call do. Whatever it does not take, or refuses, is interpreted, which words errors.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numba import from_dtype, types

from kvsort._containers import as_array
from kvsort._jit.compiler.callers import (
    Resolve,
    call_driver,
    choices_of,
    plain_signature,
    result_type,
    type_of_constant,
)
from kvsort._jit.compiler.compilation import Compilations
from kvsort._jit.compiler.operands import (
    MAX_ITEMS,
    MAX_ITEMS_TO_SELECT,
    AnyItems,
    AnyNumbers,
    InPlace,
    Operand,
    operand_type,
)
from kvsort._jit.dialect.intrinsic import literal_intrinsic
from kvsort._njit.forms import DTYPES

_INTEGER_OR_NONE = types.Optional(types.int64)
# How an entry takes each argument but the keys. Any that is not here must have its default.
_OPERANDS = {
    "q": operand_type(Operand, types.float64),
    "kth": operand_type(Operand, types.int64),
    "values": operand_type(AnyItems, types.uint8),
    "queries": operand_type(AnyNumbers, types.uint8),
    "test_elements": operand_type(AnyNumbers, types.uint8),
}
_OPTIONS = dict.fromkeys(("axis", "min_count"), _INTEGER_OR_NONE)
_OPTIONS |= dict.fromkeys(("k", "window"), types.int64)
_OPTIONS |= dict.fromkeys(("descending", "center", "pct", "invert"), types.boolean)
# These decide how many results there are, so each set of them has an entry of its own.
_CONSTANTS = ("return_index", "return_inverse", "return_counts")
_MAX_ARRAYS_IN_KEY = 4

_CALLER = """
def {name}{signature}:
    if {conditions} and (threads is None or type(threads) is int and threads > 0):
        try:
            return _entries[{key}]({arguments})
        except (TypeError, ValueError, LookupError, AttributeError, OverflowError):
            pass
    return _interpreted({forwarded})
"""


def _converted(value: Any) -> np.ndarray:
    if not isinstance(value, np.generic | list | tuple):
        raise TypeError
    return np.asarray(value) if isinstance(value, np.generic) else as_array(value, "")


class Entries(dict[Any, Any]):
    """One function's entries, by the keys' `dtype.num` and any constants. None if there is none."""

    # For compiling ahead of time, which has to reach both the entries and what serves without them.
    may_load: ClassVar[bool] = True
    may_compile: ClassVar[bool] = False

    def __init__(self, function: Callable[..., Any], resolve: Resolve, gives_float32: bool) -> None:
        declared, choices = plain_signature(function).parameters, choices_of(function)
        self.keys_name, self.resolve, self.gives_float32 = (
            next(iter(declared)),
            resolve,
            gives_float32,
        )
        self.is_compound = function.__name__ == "lexsort"
        self.kinds = {
            name: None if each.default is each.empty else type_of_constant(each.default)
            for name, each in declared.items()
        }
        self.taken = {self.keys_name: None} | {
            name: types.int64 if name in choices else (_OPERANDS | _OPTIONS).get(name)
            for name in declared
            if name in (*choices, *_OPERANDS, *_OPTIONS, *_CONSTANTS)
            and (function.__name__, name) != ("unique", "axis")  # It compares whole slices.
        }
        scope, names = {"driver": literal_intrinsic(self._define())}, ", ".join(self.taken)
        exec(f"def enter_{function.__name__}({names}): return driver(({names},))", scope)
        entry = scope[f"enter_{function.__name__}"]
        entry.__module__ = function.__module__
        self.compilations = Compilations(entry, _nrt=False)

    def _define(self) -> Callable[..., Any]:
        def call(typing: Any, arguments: Any) -> Any:
            kinds = self.kinds | dict(zip(self.taken, arguments, strict=True))
            chosen = self.resolve(kinds)

            def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
                given = {
                    name: builder.extract_value(values[0], at) for at, name in enumerate(self.taken)
                }
                return call_driver(context, builder, chosen, kinds, given)

            return result_type(chosen, kinds)(arguments), generate

        return call

    def _parameters(self, num: int, *constants: Any) -> tuple[Any, ...]:
        dtype = DTYPES[num]
        items = from_dtype(
            dtype if self.gives_float32 and dtype.char == "f" else np.dtype(f"u{dtype.itemsize}")
        )
        keys = operand_type(InPlace if self.keys_name == "sorted_keys" else Operand, items)
        if self.is_compound:
            keys = types.UniTuple(keys, range(_MAX_ARRAYS_IN_KEY + 1)[constants[0]])
        flags = (types.literal(bool(each)) for each in constants)
        return keys, *(kind or next(flags) for kind in [*self.taken.values()][1:])

    def __missing__(self, key: Any) -> Any:
        parameters = self._parameters(*(key if isinstance(key, tuple) else [key]))
        unit = self.compilations.if_stored(parameters) if self.may_load else None
        if self.may_compile and not unit:
            self.resolve(self.kinds | dict(zip(self.taken, parameters, strict=True)))  # May refuse.
            unit = self.compilations.get(parameters)
        return self.setdefault(key, unit and unit.result.entry_point)


def _suits_entry(entries: Entries, selects: bool) -> str:
    """The condition on the keys. An entry that would refuse them is not even loaded."""
    keys = entries.keys_name
    if entries.is_compound:
        is_array = f"type({keys}) is tuple and {keys} and type({keys}[0]) is _ndarray"
        return f"{is_array} and {keys}[0].size <= {MAX_ITEMS}"
    one_row = f" or {keys}.ndim == 1 and {keys}.size <= {MAX_ITEMS_TO_SELECT}" * selects
    is_small = "True" if keys == "sorted_keys" else f"{keys}.size <= {MAX_ITEMS}{one_row}"
    return f"type({keys}) is _ndarray and ({is_small})"


def with_entries(
    function: Callable[..., Any], entries: Entries, selects: bool
) -> Callable[..., Any]:
    """The same function, written out: passing `*arguments` on would double a small call's time."""
    declared, keys = inspect.signature(function), entries.keys_name
    scope = {"_entries": entries, "_interpreted": function, "_converted": _converted}
    scope |= {"_ndarray": np.ndarray, "_as_they_are": {np.ndarray, float, int}}
    conditions, arguments, forwarded, bare = [_suits_entry(entries, selects)], [], [], []
    key = [f"{keys}[0].dtype.num, len({keys})" if entries.is_compound else f"{keys}.dtype.num"]
    for name, each in declared.parameters.items():
        scope[f"_{name}"] = each.default
        forwarded.append(f"{name}={name}" if each.kind is each.KEYWORD_ONLY else name)
        bare.append(each.replace(default=each.empty, annotation=each.empty))
        if choices := choices_of(function).get(name):
            numbered = [*choices, None] if each.default is None else choices
            scope[f"_{name}"] = {choice: number for number, choice in enumerate(numbered)}
            arguments.append(f"_{name}[{name}]")
        elif name in _OPERANDS and name != "values":
            arguments.append(f"{name} if type({name}) in _as_they_are else _converted({name})")
        elif name in entries.taken:
            arguments.append(name)
            key += [name] if name in _CONSTANTS else []
        elif name != "threads":
            conditions.append(f"{name} is _{name}")
    source = _CALLER.format(
        name=function.__name__,
        signature=inspect.Signature(bare),
        conditions=" and ".join(conditions),
        key=", ".join(key),
        arguments=", ".join(arguments),
        forwarded=", ".join(forwarded),
    )
    exec(compile(source, f"<kvsort.{function.__name__}>", "exec"), scope)
    caller: Any = scope[function.__name__]
    caller.__defaults__, caller.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    return functools.wraps(function)(caller)
