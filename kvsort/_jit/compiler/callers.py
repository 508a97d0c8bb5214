"""A Numba type for a public function, so that `@njit` code can call it.

An `@overload` would retry a misspelt constant option as a run-time string instead of refusing it,
and would compile a function of its own in every process.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, Literal, get_args, get_origin

from numba import TypingError, typeof, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model

from kvsort._jit.declare import compilations_of, driver, parameter_names
from kvsort._jit.dialect.span import INT64

Kinds = dict[str, Any]  # The Numba type of each argument, by name.
# Checks the arguments' types, and returns the driver to call. That takes those of them that it
# names, with a choice among strings as its number, and any constants that this adds to the types.
Resolve = Callable[[Kinds], Callable[..., Any]]


def choices_of(function: Callable[..., Any]) -> dict[str, tuple[str, ...]]:
    return {
        name: get_args(kind)
        for name, annotation in function.__annotations__.items()
        for kind in (annotation, *get_args(annotation))
        if get_origin(kind) is Literal
    }


@driver
def _same_text(first: str, second: str) -> bool:
    return first == second


def _number(
    context: Any, builder: Any, name: str, choices: Sequence[str], kind: Any, value: Any
) -> Any:
    if kind == types.none:  # Its number follows those of the strings.
        return INT64(len(choices))
    if isinstance(kind, types.Literal):
        return INT64(choices.index(kind.literal_value))
    number, compare = INT64(-1), compilations_of(_same_text)
    for place, choice in enumerate(choices):
        text = context.get_constant_generic(builder, kind, choice)
        same = compare.call(context, builder, [kind, kind], [value, text])
        number = builder.select(same, INT64(place), number)
    with cgutils.if_unlikely(builder, builder.icmp_signed("<", number, INT64(0))):
        message = f"{name} must be one of {', '.join(map(repr, choices))}"
        context.call_conv.return_user_exc(builder, ValueError, (message,))
    return number


def plain_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Numba has no type for a default whose class derives from `int`."""
    declared = inspect.signature(function)
    parameters = [
        each.replace(default=int(each.default))
        if isinstance(each.default, int) and not isinstance(each.default, bool)
        else each
        for each in declared.parameters.values()
    ]
    return declared.replace(parameters=parameters)


def call_driver(
    context: Any, builder: Any, chosen: Callable[..., Any], kinds: Kinds, values: dict[str, Any]
) -> Any:
    """An argument that has no value is a constant, which its type says all about."""
    names = parameter_names(chosen)
    given = [values[n] if n in values else _constant(context, builder, kinds[n]) for n in names]
    return compilations_of(chosen).call(context, builder, [kinds[n] for n in names], given)


def _constant(context: Any, builder: Any, kind: Any) -> Any:
    if isinstance(kind, types.Literal):
        return context.get_constant_generic(builder, kind, kind.literal_value)
    return context.get_dummy_value()


def result_type(chosen: Callable[..., Any], kinds: Kinds) -> Any:
    return compilations_of(chosen).return_type([kinds[name] for name in parameter_names(chosen)])


class _PublicFunction(types.Callable, types.Opaque):
    # The cache of a function that takes one of ours as an argument holds this name.
    __module__ = "kvsort"

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        super().__init__(f"kvsort.{function.__name__}")

    def callee(self, kinds: Kinds) -> tuple[Callable[..., Any], Kinds]:
        """The driver, and the types of its arguments. It runs on the calling thread."""
        chosen = vars(self.function)["_resolve"](kinds := dict(kinds))
        numbered = dict.fromkeys(choices_of(self.function), types.int64)
        return chosen, kinds | numbered | {"threads": types.none}

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        public = plain_signature(self.function)
        try:
            given = public.bind(*arguments, **keywords).arguments
            kinds = {
                name: given[name] if name in given else type_of_constant(each.default)
                for name, each in public.parameters.items()
            }
            chosen, taken = self.callee(kinds)
        except (TypeError, ValueError) as error:
            raise TypingError(f"{self}: {error}") from None
        signature = result_type(chosen, taken)(*kinds.values())
        # Numba cannot match arguments to keyword-only parameters.
        plain = [p.replace(kind=p.POSITIONAL_OR_KEYWORD) for p in public.parameters.values()]
        return signature.replace(pysig=public.replace(parameters=plain))

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return self.function


register_model(_PublicFunction)(models.OpaqueModel)


def type_of_constant(value: Any) -> Any:
    try:
        return types.maybe_literal(value) or typeof(value)
    except ValueError as error:
        raise TypingError(str(error)) from None


def compile_form(function: Callable[..., Any], arguments: dict[str, Any]) -> None:
    """Compile the driver that an `@njit` call would use, or raise the `TypingError` it would."""
    kind = vars(function).get("_numba_type_")
    if kind is None:
        raise TypingError(f"{function.__name__} has no compiled form")
    kinds = {name: type_of_constant(value) for name, value in arguments.items()}
    call = inspect.BoundArguments(inspect.signature(function), kinds)
    kind.get_call_type(None, call.args, call.kwargs)


def admit_compiled_callers(function: Callable[..., Any], resolve: Resolve) -> None:
    kind = _PublicFunction(function)
    function.__dict__.update(_numba_type_=kind, _resolve=resolve)

    @lower_builtin(function, types.VarArg(types.Any))
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        parameters = inspect.signature(function).parameters
        kinds = dict(zip(parameters, signature.args, strict=True))
        values = dict(zip(parameters, arguments, strict=True))
        for name, choices in choices_of(function).items():
            values[name] = _number(context, builder, name, choices, kinds[name], values[name])
        del values["threads"]
        return call_driver(context, builder, *kind.callee(kinds), values)
