"""The files that a user's strategy depends on: its source, its imports and the data it loads."""

import ast
import collections
import contextlib
import functools
import hashlib
import importlib.util
import inspect
import os
import site
import sys
import sysconfig
import threading
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

import plumeswarm
from plumeswarm.control.strategy import StepFunction
from plumeswarm.jit.cache import get_cache_directory
from plumeswarm.jit.dependencies import describe_value, is_user_code, walk_code_objects
from plumeswarm.utils.hashing import hash_file
from plumeswarm.utils.package_data import CONFIG

_data_files: dict[str, dict[Path, None]] = collections.defaultdict(dict)
"""The files that each module opened while it was imported, in order, by the module's file."""
_recording = threading.local()


def _is_user_file(path: Path) -> bool:
    """Return whether `path` is a regular file outside Python, installed packages and caches."""
    libraries = sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()
    excluded: list[str | Path] = [*libraries, *plumeswarm.__path__, CONFIG, get_cache_directory()]
    is_excluded = any(path.resolve().is_relative_to(Path(root).resolve()) for root in excluded)
    return path.is_file() and not is_excluded and "__pycache__" not in path.parts


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    """Attribute a file that is opened for reading to the module whose top level is running."""
    if event != "open" or not getattr(_recording, "is_active", False):
        return
    name, _, flags = arguments
    if isinstance(name, int) or flags & (os.O_WRONLY | os.O_RDWR):
        return
    frame: Any = sys._getframe()
    while (
        frame and frame.f_code.co_name != "<module>" and "importlib" not in frame.f_code.co_filename
    ):
        frame = frame.f_back
    if frame and not (path := Path(os.fsdecode(name)).absolute()).is_relative_to("/proc"):
        _data_files[frame.f_code.co_filename][path] = None


@functools.cache
def _install_audit_hook() -> None:
    sys.addaudithook(_on_audit_event)


@contextlib.contextmanager
def record_data_files() -> Iterator[None]:
    """Record the files that modules read while this thread imports them."""
    _install_audit_hook()
    was_active, _recording.is_active = getattr(_recording, "is_active", False), True
    try:
        yield
    finally:
        _recording.is_active = was_active


def _list_imported_names(source: bytes, package: str) -> Iterator[str]:
    """Yield the absolute name of each module that `source` may import, parent packages too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = ""
            if isinstance(node, ast.ImportFrom):
                parents = package.rsplit(".", node.level - 1)[:1] if node.level else []
                prefix = ".".join(filter(None, (*parents, node.module)))
            for alias in node.names:
                parts = f"{prefix}.{alias.name}".strip(".").split(".")
                yield from (".".join(parts[: count + 1]) for count in range(len(parts)))


def _find_module_file(name: str) -> Path | None:
    """Return the file of the module `name`, or None. Nothing is imported."""
    if name in sys.modules:
        origin = getattr(sys.modules[name], "__file__", None)
    else:  # an import inside a function that has not run yet
        origin = "." not in name and getattr(importlib.util.find_spec(name), "origin", None)
    return Path(origin) if origin else None


def find_user_modules(path: Path, source: bytes, package: str = "") -> dict[str, Path]:
    """Return the user's modules that `source` imports, directly or not, by module name."""
    modules: dict[str, Path] = {}
    pending = [(source, package)]
    for module_source, module_package in pending:
        for name in _list_imported_names(module_source, module_package):
            file = None if name in modules else _find_module_file(name)
            is_same_package = name.partition(".")[0] == package.partition(".")[0]
            if file and file != path and (is_same_package or _is_user_file(file)):
                modules[name] = file
                if file.suffix == ".py":
                    parent = name if file.stem == "__init__" else name.rpartition(".")[0]
                    pending.append((file.read_bytes(), parent))
    return modules


def hash_dependencies(path: Path, source: bytes, package: str = "") -> dict[str, str | None]:
    """Return the SHA-256 of `source`, of its imports and of their data files, by path."""
    modules = list(find_user_modules(path, source, package).values())
    data_files = [file for module in (path, *modules) for file in _data_files[str(module)]]
    hashes = {str(file): hash_file(file) for file in (*modules, *filter(_is_user_file, data_files))}
    return hashes | {str(path): hashlib.sha256(source).hexdigest()}


def _hash_definitions(function: FunctionType, hashes: dict[str, str | None]) -> None:
    """Add to `hashes` the code of `function` and the constants and functions that it uses."""
    codes = list(walk_code_objects(function.__code__))
    try:
        text = inspect.getsource(function)
    except OSError:  # an interactive session
        text = describe_value(function) + repr([c for c in codes[0].co_consts if c not in codes])
    hashes[f"the function {function.__qualname__}"] = hashlib.sha256(text.encode()).hexdigest()
    scope = {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
    for name in (name for code in codes for name in (*code.co_names, *code.co_freevars)):
        value: Any = getattr(scope.get(name), "py_func", scope.get(name))
        if isinstance(value, int | float | np.number | np.ndarray):
            text = describe_value(value)
            hashes[f"the constant {name}"] = hashlib.sha256(text.encode()).hexdigest()
        is_user_function = isinstance(value, FunctionType) and is_user_code(value)
        if is_user_function and f"the function {value.__qualname__}" not in hashes:
            _hash_definitions(value, hashes)


@functools.cache
def hash_user_code(step: StepFunction) -> dict[str, str | None]:
    """Return the SHA-256 of each part of a user's `step`, by path or description.

    The result is empty for a built-in step. A step in a script or notebook is identified by its
    functions and constants, so that the rest of the script can be edited.
    """
    if not (isinstance(step, FunctionType) and is_user_code(step)):
        return {}
    namespace = step.__globals__
    if "__strategy_file__" in namespace:
        return namespace["__strategy_file__"].hashes
    if step.__module__ != "__main__" and (path := Path(namespace.get("__file__", ""))).is_file():
        return hash_dependencies(path, path.read_bytes(), namespace.get("__package__") or "")
    hashes: dict[str, str | None] = {}
    _hash_definitions(step, hashes)
    return hashes
