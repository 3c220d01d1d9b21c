"""Numba dispatchers that use the disk cache and emit machine code only for calls from Python.

By default Numba optimises each function with its callees, wraps it for Python and emits machine
code, at every level of the call tree. Here a built-in callee stops at LLVM IR, which more than
halves the first compilation.
"""

import contextlib
import functools
import gc
from collections.abc import Iterator
from typing import Any, NamedTuple

import llvmlite.binding as llvm
from numba.core import caching, compiler, sigutils, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from plumeswarm.jit.cache import compute_cache_key, load_entry, save_entry
from plumeswarm.jit.dependencies import is_user_code
from plumeswarm.jit.pipelines import CalleePipeline, IrLibrary, Pipeline, UserPipeline


def _get_argument_types(signature: Any) -> tuple[Any, ...]:
    return tuple(sigutils.normalize_signature(signature)[0])


@contextlib.contextmanager
def _disable_gc() -> Iterator[None]:
    """Suspend garbage collection, which finds nothing among the compiler's long-lived objects."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Overload(NamedTuple):
    """The attributes of a `CompileResult` that a caller reads."""

    signature: Any
    entry_point: str
    objectmode: bool = False


class _Callee(CPUDispatcher):
    """The dispatcher that compiled callers link against."""

    def compile(self, sig: Any) -> str:
        argument_types = _get_argument_types(sig)
        with global_compiler_lock, self._compiling_counter:
            if argument_types not in self.overloads:
                key = compute_cache_key(self, argument_types)
                signature, descriptor, library = self._load_library(key) or self._build_library(
                    key, argument_types
                )
                self.targetctx.insert_user_function(key, descriptor, [library])
                self.overloads[argument_types] = _Overload(signature, key)
            return self.overloads[argument_types].entry_point

    def _load_library(self, key: str) -> tuple[Any, Any, Any] | None:
        if (payload := load_entry(key)) is None:
            return None
        signature, descriptor, bitcode = payload
        library = IrLibrary(self.targetctx.codegen(), descriptor.qualname)
        library._final_module, library._finalized = llvm.parse_bitcode(bitcode), True
        return signature, descriptor, library

    def _build_library(self, key: str, argument_types: tuple[Any, ...]) -> tuple[Any, Any, Any]:
        result = self._compiler.compile(argument_types, None)
        descriptor, library = result.fndesc, result.library
        library._ensure_finalized()
        descriptor.typemap = descriptor.calltypes = None  # large, and unused by callers
        if not library.has_dynamic_globals:
            save_entry(key, (result.signature, descriptor, library._final_module.as_bitcode()))
        return result.signature, descriptor, library


class _MachineCodeCache(caching.NullCache):
    def __init__(self, dispatcher: CPUDispatcher) -> None:
        self._dispatcher = dispatcher

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)  # a full refresh would import the compiler's modules
        payload = load_entry(compute_cache_key(self._dispatcher, _get_argument_types(sig)))
        return payload and compiler.CompileResult._rebuild(target_context, *payload)

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not (cres.library.has_dynamic_globals or cres.lifted):  # these embed process addresses
            key = compute_cache_key(self._dispatcher, _get_argument_types(sig))
            save_entry(key, cres._reduce())


class Kernel(CPUDispatcher):
    """A compiled function. Python calls its machine code; other kernels link its IR.

    A user's function gets bounds checks and interruptible loops. Built-in functions get neither.
    """

    def __init__(self, function: Any, local_types: Any = None, targetoptions: Any = None) -> None:
        pipeline = UserPipeline if is_user_code(function) else Pipeline
        if is_user_code(function):
            targetoptions = targetoptions | {"boundscheck": True}
        super().__init__(function, local_types or {}, targetoptions, pipeline)
        self._cache = _MachineCodeCache(self)

    def compile(self, sig: Any) -> Any:
        """Return the entry point for the signature `sig`, loaded from the cache or compiled."""
        with global_compiler_lock, _disable_gc():
            return super().compile(sig)

    @functools.cached_property
    def _numba_type_(self) -> Any:
        """The type that callers see. Function pointers and users' `print` need machine code."""
        is_pointer_target = not self.targetoptions["no_cfunc_wrapper"]
        if is_pointer_target or is_user_code(self.py_func):
            return types.Dispatcher(self)
        options = self.targetoptions | {"no_cpython_wrapper": True}
        self._callee = _Callee(self.py_func, {}, options, CalleePipeline)  # types hold weakrefs
        return types.Dispatcher(self._callee)
