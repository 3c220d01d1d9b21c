"""Storage of tuples of arrays in rows of a uint64 table, since Numba has no array of tuples."""

from collections.abc import Callable
from typing import Any

from numba.core import types
from numba.extending import intrinsic

from plumeswarm.jit.decorators import compile_cached

ROW_WORDS = 336
"""Columns of the table: capacity for one tuple's addresses, shapes and strides."""


def _get_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    row = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(row.data, context.get_value_type(signature.args[1]).as_pointer())


@intrinsic
def store_tuple(typing_context: Any, row: Any, value: Any) -> Any:
    """Write the tuple `value` to `row`. The caller must keep its arrays alive."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        assert context.get_abi_sizeof(context.get_value_type(value)) <= 8 * ROW_WORDS
        builder.store(arguments[1], _get_pointer(context, builder, signature, arguments))
        return context.get_dummy_value()

    return types.void(row, value), codegen


@intrinsic
def load_tuple(typing_context: Any, row: Any, prototype: Any) -> Any:
    """Return the tuple stored in `row`, which has the type of `prototype`."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_get_pointer(context, builder, signature, arguments))

    return prototype(row, prototype), codegen


def inline_accessor[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` by IR substitution, since Numba cannot return a tuple with a record."""
    return compile_cached(function, _nrt=False, inline="always")
