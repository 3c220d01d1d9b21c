"""Compile-time selection of a kernel by the class of its first argument."""

from collections.abc import Callable, Mapping
from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic


def dispatch_on_type(implementations: Mapping[type, Callable[..., Any]]) -> Callable[..., Any]:
    """Return a function for compiled code that calls the kernel for its first argument's class.

    Only the selected kernel is compiled, so an unused implementation costs no time.

    Args:
        implementations: A kernel for each `NamedTuple` class, and optionally for `NoneType`.
    """
    pairs = tuple(implementations.items())

    def resolve_call(typing_context: Any, *arguments: Any) -> Any:
        callee = dict[type, Any](pairs)[getattr(arguments[0], "instance_class", type(None))]
        callee_type = callee._numba_type_
        signature = typing_context.resolve_function_type(callee_type, arguments, {})

        def codegen(context: Any, builder: Any, _signature: Any, packed: Any) -> Any:
            values = zip(cgutils.unpack_tuple(builder, packed[0]), arguments, signature.args)  # noqa: B905
            converted = [context.cast(builder, *value) for value in values]
            return context.get_function(callee_type, signature)(builder, converted)

        return signature.return_type(types.StarArgTuple(arguments)), codegen

    return intrinsic(resolve_call)
