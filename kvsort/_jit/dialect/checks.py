"""Refusing an argument in a driver."""

from typing import Any

from numba import types

from kvsort._jit.dialect.intrinsic import intrinsic_for


def check(condition: Any, message: str, details: str, values: tuple[Any, ...]) -> None:
    """Raise a `ValueError` unless the condition holds. Compiled code leaves the details out."""
    if not condition:
        raise ValueError(message + details.format(*values))


@intrinsic_for(check)
def _check(typing: Any, condition: Any, message: Any, details: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        with builder.if_then(builder.not_(arguments[0]), likely=False):
            context.call_conv.return_user_exc(builder, ValueError, (message.literal_value,))
        return context.get_dummy_value()

    return types.none(types.boolean, message, details, values), generate
