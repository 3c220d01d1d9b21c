"""Compilation decorators, record types, and intrinsics that view bytes as records."""

import warnings
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.core import cgutils, errors, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from plumeswarm.jit.dispatcher import Kernel

type Record = Any
"""One element of a structured array. Its fields are attributes, in compiled code and in Python."""
type Array = NDArray[Any]
"""A NumPy array of any shape and dtype, including arrays of records."""

COMPILATION_ERRORS = errors.NumbaError, errors.UnsupportedBytecodeError

# Numba warns while it ranks a kernel's overloads, and then selects the exact match regardless.
warnings.filterwarnings("ignore", "(?s).*considered a subtype", numba.NumbaWarning)


def compile_cached[F: Callable[..., Any]](function: F, allocates: bool = True, **options: Any) -> F:
    """Return `function` compiled on first use, without the GIL, through the disk cache.

    Reference counting is disabled unless the function `allocates` arrays. `options` are Numba's.
    Fast-math is off: a kernel must give identical bits wherever it is inlined, or a ROS run would
    diverge from the batch run.
    """
    defaults = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    options |= {} if allocates else {"_nrt": False}
    return cast(F, Kernel(function, targetoptions=defaults | options))


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Return `function` compiled without reference counting. It must not allocate arrays.

    Outside plumeswarm, an index that is out of bounds raises IndexError.
    """
    return compile_cached(function, allocates=False)


def inline_kernel[F: Callable[..., Any]](function: F) -> F:
    """Return `function` as a `kernel` that is always inlined into its callers."""
    return compile_cached(function, allocates=False, forceinline=True)


def record(*bases: np.dtype[Any], **fields: Any) -> np.dtype[Any]:
    """Return a record dtype: the fields of `bases`, then `name=float` or `name=(np.float32, 8)`."""
    inherited = [(name, base[name]) for base in bases for name in base.names or ()]
    return np.dtype((np.record, np.dtype([*inherited, *fields.items()], align=True)))


def make_record(dtype: np.dtype[Any], **values: Any) -> Record:
    """Return a writable record of `dtype` whose fields are zero except for `values`."""
    holder = np.zeros(1, dtype)
    for name, value in values.items():
        holder[name] = value
    return holder[0]


@intrinsic
def view_records(typing_context: Any, rows: Any, dtype: Any) -> Any:
    """Return a `dtype` view of the start of each row of a 2D byte array. Compiled code only."""
    result = types.Array(dtype.dtype, 1, "A")

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(rows)(context, builder, arguments[0])
        view = context.make_array(result)(context, builder)
        context.populate_array(
            view,
            data=builder.bitcast(source.data, view.data.type),
            shape=cgutils.unpack_tuple(builder, source.shape)[:1],
            strides=cgutils.unpack_tuple(builder, source.strides)[:1],
            itemsize=dtype.dtype.size,
            meminfo=None,
        )
        return view._getvalue()

    return result(rows, dtype), codegen


@intrinsic
def copy_bytes(typing_context: Any, target: Any, source: Any) -> Any:
    """Copy `source` over `target`: contiguous arrays of equal byte size. Compiled code only."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target_array = context.make_array(target)(context, builder, arguments[0])
        source_array = context.make_array(source)(context, builder, arguments[1])
        cgutils.raw_memcpy(
            builder,
            target_array.data,
            source_array.data,
            target_array.nitems,
            target_array.itemsize,
        )
        return context.get_dummy_value()

    return types.void(target, source), codegen
