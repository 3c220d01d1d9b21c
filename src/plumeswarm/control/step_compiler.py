"""Adapts every strategy to one signature, so that the episode loop is compiled only once."""

import contextlib
import functools
import inspect
import re
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np

from plumeswarm.control.controllers import ControllerArray, begin_control_step, finish_control_step
from plumeswarm.control.robot_state import ROBOT, Maps
from plumeswarm.control.strategy import StepFunction, Strategy
from plumeswarm.jit.decorators import COMPILATION_ERRORS, Array, compile_cached, view_records
from plumeswarm.jit.dependencies import is_user_code
from plumeswarm.utils.errors import InputError, StrategyError, describe_exception, suggest_name
from plumeswarm.utils.signals import mark_interruptible

Step = Callable[[ControllerArray, int, Array], None]
"""`step(controllers, index, received)`: runs one robot's strategy on its received beacons."""

_signatures: dict[type, Any] = {}


def get_step_signature(controllers: ControllerArray) -> Any:
    """Return the Numba signature of a `Step`."""
    if ControllerArray not in _signatures:
        _signatures[ControllerArray] = numba.void(
            numba.typeof(controllers), numba.int64, numba.uint8[:, ::1]
        )
    return _signatures[ControllerArray]


@functools.cache
def _compile_step(
    function: StepFunction,
    params: np.dtype[Any],
    memory: np.dtype[Any],
    beacon: np.dtype[Any],
    signature: Any,
) -> Step:
    may_allocate = is_user_code(function)
    compiled_function = compile_cached(function, may_allocate)
    argument_count = function.__code__.co_argcount

    def step(controllers: ControllerArray, index: int, received: Array) -> None:
        arguments = (
            controllers.robots[index],
            view_records(controllers.params, params)[0],
            view_records(controllers.memories, memory)[index],
            view_records(controllers.beacons, beacon)[index],
            view_records(received, beacon),
            Maps(controllers.floor, controllers.grids[index], controllers.cell),
        )
        compiled_function(*arguments[:argument_count])

    compiled: Any = compile_cached(step, may_allocate, no_cfunc_wrapper=False)
    compiled.compile(signature)
    compiled.disable_compile()
    return compiled


def _wrap_python_step(strategy: Strategy, params: np.dtype[Any]) -> Step:
    argument_count = len(inspect.signature(strategy.step).parameters)

    def step(controllers: ControllerArray, index: int, received: Array) -> None:
        peers = received.view(strategy.beacon)[:, 0].view(np.recarray)
        peers.flags.writeable = False
        arguments = (
            controllers.robots[index],
            controllers.params.view(params)[0, 0],
            controllers.memories.view(strategy.memory)[index, 0],
            controllers.beacons.view(strategy.beacon)[index, 0],
            peers,
            Maps(controllers.floor, controllers.grids[index], controllers.cell),
        )
        strategy.step(*arguments[:argument_count])

    return step


def make_step(strategy: Strategy, controllers: ControllerArray) -> Step:
    """Return `strategy` as a `Step`, compiled unless it has `compiled=False`."""
    params = strategy.params.pack().dtype
    if not strategy.compiled:
        return _wrap_python_step(strategy, params)
    try:
        return _compile_step(
            strategy.step, params, strategy.memory, strategy.beacon, get_step_signature(controllers)
        )
    except KeyError as error:  # how Numba reports an assignment to a field that a record lacks
        record_types = ROBOT, params, strategy.memory, strategy.beacon
        field_names = {name for dtype in record_types for name in dtype.names or ()}
        file, hint = (
            strategy.step.__code__.co_filename,
            suggest_name(str(error.args[0]), field_names),
        )
        raise StrategyError(f"{file}: no record has a field {error}; {hint}") from error
    except COMPILATION_ERRORS as error:
        text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
        cause = next(
            line for line in text.splitlines() if line and not line.startswith("Failed in")
        )
        location = re.search(r'File "(.*)", line (\d+)', text)
        error_context = f"{location[1]}: line {location[2]}" if location else strategy.name
        cause = cause.partition(" of type Record")[0]
        raise StrategyError(
            f"{error_context}: Numba cannot compile this ({cause:.200}); "
            "to run it as plain Python, write @strategy(compiled=False)"
        ) from error


@contextlib.contextmanager
def wrap_strategy_errors(strategy: Strategy) -> Iterator[None]:
    """Convert an exception from a user's step function into a one-line StrategyError."""
    try:
        with mark_interruptible():
            yield
    except Exception as error:
        if isinstance(error, InputError) or strategy.is_built_in:
            raise
        file = strategy.step.__code__.co_filename
        raise StrategyError(describe_exception(file, error)) from error


def run_control_step(step: Step, controllers: ControllerArray, index: int, received: Array) -> None:
    """Run one robot's control step, from its reading to its command and beacon."""
    begin_control_step(controllers, index, received)
    step(controllers, index, received)
    finish_control_step(controllers, index, received)
