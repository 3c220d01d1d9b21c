"""Traversal of the functions and constants that a compiled function depends on."""

import hashlib
import inspect
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core import imputils, types
from numba.core.dispatcher import Dispatcher
from numba.core.typing import templates

_VERSIONED_PACKAGES = ("builtins", "math", "numba", "numpy")
"""Packages whose code is identified by a version number in the cache key."""

_DEFINITION_ATTRIBUTES = (
    "_defn",  # intrinsic
    "_dispatcher",  # vectorize
    "gufunc_builder",  # guvectorize
    "py_func",  # njit, and the two above
    "_pyfunc",  # cfunc
)
"""Attributes in which Numba's wrapper objects store their Python definition."""


def get_package(value: object) -> str:
    """Return the top-level package that defines a function or class, or "" if it has none."""
    return (getattr(value, "__module__", None) or "").partition(".")[0]


def is_user_code(value: object) -> bool:
    """Return whether a function or class is defined outside plumeswarm, Numba and NumPy."""
    return get_package(value) not in ("plumeswarm", *_VERSIONED_PACKAGES)


def walk_code_objects(code: CodeType) -> Iterator[CodeType]:
    """Yield `code` and the code objects of its nested functions."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from walk_code_objects(constant)


def _list_user_overloads() -> list[Any]:
    """Return the templates that users registered with `overload` and its variants."""
    registered = templates.builtin_registry.functions + templates.builtin_registry.attributes
    return [t for t in registered if is_user_code(getattr(t, "_overload_func", len))]


def walk_dependencies(value: Any, names: tuple[str, ...], seen: set[object]) -> Iterator[Any]:
    """Yield `value` and, depth first, every value that its compiled code can depend on.

    `names` are the attribute names that the referring function reads. `seen` accumulates the
    functions, modules and classes that were already expanded.
    """
    yield value
    if isinstance(value, FunctionType):
        if value in seen or get_package(value) in _VERSIONED_PACKAGES:
            return
        seen.add(value)
        names = tuple(name for code in walk_code_objects(value.__code__) for name in code.co_names)
        children = _list_function_references(value, names)
    elif isinstance(value, ModuleType) or inspect.isclass(value):
        is_module = isinstance(value, ModuleType)
        is_opaque = value.__name__ in _VERSIONED_PACKAGES if is_module else not is_user_code(value)
        if is_opaque or (value, names) in seen:
            return
        seen.add((value, names))
        children = [vars(value)[name] for name in names if name in vars(value)]
        if jitclass := vars(value).get("class_type"):
            children += [repr(jitclass.struct), *jitclass.methods.values()]
            children += [f for p in jitclass.jit_props.values() for f in p.values()]
            children += jitclass.jit_static_methods.values()
    elif isinstance(value, tuple | types.BaseTuple):
        children = list(value)
    elif isinstance(value, Dispatcher) or get_package(type(value)) == "numba":
        children = [getattr(value, a) for a in _DEFINITION_ATTRIBUTES if hasattr(value, a)]
    else:
        return
    for child in children:
        yield from walk_dependencies(child, names, seen)


def _list_function_references(function: FunctionType, names: tuple[str, ...]) -> list[Any]:
    """Return the constants, globals, closure values, defaults and overloads of `function`."""
    codes = walk_code_objects(function.__code__)
    references = [c for code in codes for c in code.co_consts if not isinstance(c, CodeType)]
    references += [function.__globals__[name] for name in names if name in function.__globals__]
    references += [cell.cell_contents for cell in function.__closure__ or ()]
    references += [function.__defaults__, *(function.__kwdefaults__ or {}).values()]
    if is_user_code(function):
        # An overload of a method, an operator or a library function can apply to any user code.
        references += [
            template._overload_func
            for template in _list_user_overloads()
            if template.key is function or not _is_user_function(template.key)
        ]
        references += [f for f, key, _ in imputils.builtin_registry.functions if key is function]
    return references


def _is_user_function(value: object) -> bool:
    return isinstance(value, FunctionType) and is_user_code(value)


def describe_value(value: Any) -> str:
    """Return text that identifies `value` across processes, excluding its dependencies."""
    if isinstance(value, Dispatcher):
        options = value.targetoptions
        if is_user_code(value.py_func):  # `UserPipeline` sets this during the compilation
            options = options | {"boundscheck": True}
        return repr((sorted(options.items()), value.locals))
    if isinstance(value, FunctionType):
        codes = walk_code_objects(value.__code__)
        bytecode = [(code.co_names, code.co_varnames, code.co_code) for code in codes]
        return f"{value.__module__}.{value.__qualname__}{bytecode}"
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, np.ndarray | np.void):
        return f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    if isinstance(value, tuple | types.BaseTuple):
        return repr((getattr(value, "fields", getattr(value, "_fields", "tuple")), len(value)))
    if inspect.isclass(value):
        members = [(k, v.value) for k, v in getattr(value, "__members__", {}).items()]
        return f"{value.__qualname__}{getattr(value, '_fields', '')}{members}"
    if get_package(type(value)) == "numba" and not isinstance(value, types.Type):
        # A wrapper's repr contains an address. Explicit signatures select the ufunc's loops.
        signatures = value.types if getattr(value, "_frozen", False) else getattr(value, "_sig", "")
        return f"{type(value).__name__}{signatures}{getattr(value, 'signature', '')}"
    return repr(sorted(value, key=repr) if isinstance(value, frozenset) else value)


def compute_fingerprint(value: object) -> str:
    """Return a hexadecimal hash that changes whenever the code compiled from `value` can."""
    descriptions = map(describe_value, walk_dependencies(value, (), set()))
    return hashlib.sha256("\0".join(descriptions).encode()).hexdigest()
