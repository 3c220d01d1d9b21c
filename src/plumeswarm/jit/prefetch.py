"""A cache hint for compiled code."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic


@intrinsic
def prefetch_line(typing_context: Any, array: Any, byte_offset: Any) -> Any:
    """Start loading the cache line `byte_offset` into `array`. An invalid offset is harmless."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data, int32 = context.make_array(array)(context, builder, arguments[0]).data, ir.IntType(32)
        address = cgutils.pointer_add(builder, data, arguments[1], cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, int32(0), int32(3), int32(1)])  # read, keep, data
        return context.get_dummy_value()

    return types.void(array, types.intp), codegen
