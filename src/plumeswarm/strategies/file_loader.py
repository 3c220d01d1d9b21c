"""Loading of strategies from users' Python files, and pickling of strategies for workers."""

import contextlib
import copyreg
import dataclasses
import functools
import hashlib
import importlib
import pickle
import pkgutil
import sys
import threading
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from plumeswarm.control.strategy import StepFunction, Strategy
from plumeswarm.strategies.user_files import find_user_modules, hash_dependencies, record_data_files
from plumeswarm.utils.errors import StrategyError, describe_exception
from plumeswarm.utils.hashing import hash_file


class StrategySource(NamedTuple):
    """A Python file as it was executed. Its module stores this as `__strategy_file__`."""

    path: Path
    source: bytes
    hashes: dict[str, str | None]
    """The SHA-256 of the file and of those that it depends on, by path."""

    def is_current(self) -> bool:
        """Return whether all of those files still have the same content."""
        return all(hash_file(Path(path)) == digest for path, digest in self.hashes.items())


_modules: dict[tuple[Path, bytes], types.ModuleType] = {}
"""The latest execution of each file, by path and source."""
_helper_importers: dict[str, StrategySource] = {}
"""The modules that strategy files have imported from their directories, and by which file."""
_execution_lock = threading.RLock()


@contextlib.contextmanager
def _import_helpers_from(directory: Path) -> Iterator[None]:
    """Make `import` find the current version of the modules in `directory`."""
    importers = _helper_importers.values()
    if not all(source.path.parent == directory and source.is_current() for source in importers):
        for name in _helper_importers:
            sys.modules.pop(name, None)
        _helper_importers.clear()
    sys.path.insert(0, str(directory))
    importlib.invalidate_caches()
    # A .pyc file misses an edit that keeps the source's size within the same second.
    previous, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = previous
        sys.path.remove(str(directory))
        if str(directory) not in sys.path:  # for imports inside functions
            sys.path.append(str(directory))


def _execute_source(path: Path, source: bytes) -> types.ModuleType:
    """Return a new module in which `source`, the content of `path`, has been executed."""
    module = types.ModuleType(f"strategy_{hashlib.sha256(source).hexdigest()[:16]}")
    module.__file__ = str(path)
    with _execution_lock, _import_helpers_from(path.parent):
        sys.modules[module.__name__], already_imported = module, set(sys.modules)
        try:
            with record_data_files():
                exec(compile(source, path, "exec"), vars(module))
            executed = StrategySource(path, source, hash_dependencies(path, source))
        except Exception as error:
            raise StrategyError(describe_exception(str(path), error)) from error
        for name, file in find_user_modules(path, source).items():
            if name not in already_imported and file.is_relative_to(path.parent):
                _helper_importers[name] = executed
        vars(module)["__strategy_file__"], _modules[path, source] = executed, module
    return module


def load_python_strategy(path: Path) -> Strategy:
    """Return the last strategy that the Python file `path` defines."""
    try:
        key = path.absolute(), path.read_bytes()
    except OSError as error:
        raise StrategyError(f"{path}: {error.strerror}") from None
    module = _modules.get(key)
    if module is None or not module.__strategy_file__.is_current():
        module = _execute_source(*key)
    strategies = [value for value in vars(module).values() if isinstance(value, Strategy)]
    if not strategies:
        raise StrategyError(f"{path}: defines no strategy; put @strategy() on its step function")
    return strategies[-1]


def _load_from_source(expected: StrategySource, attribute: str) -> Strategy:
    """Return a strategy of the file `expected` in a worker, with the same dependencies."""
    key = expected.path, expected.source
    with _execution_lock:
        module = _modules.get(key)
        if module is None or module.__strategy_file__ != expected:
            module = _execute_source(*key)
    for path, digest in expected.hashes.items():
        if digest not in module.__strategy_file__.hashes.values():
            raise StrategyError(f"{path}: a worker has another version of this file")
    return getattr(module, attribute)


_unpickle_code = functools.cache(pickle.loads)
"""Cached, so that a worker gets one step function and compiles it once."""


@functools.cache
def _pickle_code(step: StepFunction, params: type) -> bytes:
    return cloudpickle.dumps((step, params))


def _get_code(strategy: Strategy) -> tuple[StepFunction, type]:
    return strategy.step, type(strategy.params)


def _get_code_reference(strategy: Strategy) -> tuple[Any, ...]:
    """Return how a worker obtains the code: from source text, by import, or by value."""
    module_name, namespace = strategy.step.__module__, strategy.step.__globals__
    imported_namespace = getattr(sys.modules.get(module_name), "__dict__", None)
    for attribute, value in namespace.items():
        if isinstance(value, Strategy) and _get_code(value) == _get_code(strategy):
            if "__strategy_file__" in namespace:
                return _load_from_source, namespace["__strategy_file__"], attribute
            if module_name != "__main__" and imported_namespace is namespace:
                return pkgutil.resolve_name, f"{module_name}:{attribute}"
    return (_pickle_code(*_get_code(strategy)),)


def _rebuild_strategy(
    reference: tuple[Any, ...], values: dict[str, Any], fields: dict[str, Any]
) -> Strategy:
    loader, *arguments = reference
    step, params = _get_code(loader(*arguments)) if arguments else _unpickle_code(loader)
    return Strategy(step=step, params=params(**values), **fields)


def _reduce_strategy(strategy: Strategy) -> tuple[Any, ...]:
    names = [f.name for f in dataclasses.fields(strategy) if f.name not in ("step", "params")]
    fields = {name: getattr(strategy, name) for name in names}
    return _rebuild_strategy, (_get_code_reference(strategy), strategy.params.model_dump(), fields)


copyreg.pickle(Strategy, _reduce_strategy)
