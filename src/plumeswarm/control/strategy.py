"""The strategy contract: one step function, and the record types that it declares."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from pydantic import Field

from plumeswarm.core.records import BEACON_HEADER
from plumeswarm.jit.decorators import Array, record
from plumeswarm.jit.dependencies import is_user_code
from plumeswarm.utils.errors import StrategyError
from plumeswarm.utils.limits import MAX_PAYLOAD_BYTES
from plumeswarm.utils.yaml_loader import Section, validate_model

type StepFunction = Callable[..., None]
"""`step(robot, params, memory, beacon, peers, maps)`. Trailing arguments may be omitted."""

EMPTY_RECORD = record(unused=np.uint8)


class Parameters(Section):
    """A strategy's parameters: `float`, `int` and `bool` fields. Others need their own `pack`."""

    def pack(self) -> Array:
        """Return the parameters as an array of one record, whose dtype is independent of them."""
        fields = type(self).model_fields
        dtype = record(EMPTY_RECORD, **{name: field.annotation for name, field in fields.items()})
        return np.array([(0, *(getattr(self, name) for name in fields))], dtype)


def tunable(default: float, low: float, high: float, description: str) -> Any:
    """Return a parameter field that `plumeswarm tune` searches between `low` and `high`.

    Values outside that range are valid, but must be positive if `low` is, and non-negative if
    `low` is zero.
    """
    bounds: dict[str, Any] = {"gt": 0} if low > 0 else {"ge": 0} if low == 0 else {}
    schema_extra: dict[str, Any] = {"tune": [low, high]}
    return Field(default, description=description, json_schema_extra=schema_extra, **bounds)


def switch(default: bool, description: str) -> Any:
    """Return a Boolean parameter field that enables or disables a mechanism."""
    return Field(default, description=description)


@dataclasses.dataclass(frozen=True)
class Grid:
    """A per-robot grid over the arena: layers of float32 cells, initially zero."""

    layers: int = 1
    cells: int = 4096
    """The approximate number of square cells in a layer."""
    belief: int | None = None
    """The index of the layer that rviz and reports display."""


@dataclasses.dataclass(frozen=True)
class Strategy:
    """A step function with its parameter values, as returned by the `strategy` decorator."""

    name: str
    summary: str
    step: StepFunction
    params: Parameters
    memory: np.dtype[Any]
    payload: np.dtype[Any] | None
    grid: Grid | None
    declares: bool
    compiled: bool

    @functools.cached_property
    def beacon(self) -> np.dtype[Any]:
        """The dtype of its beacons: the common header, then the payload."""
        return BEACON_HEADER if self.payload is None else record(BEACON_HEADER, self.payload)

    @property
    def is_built_in(self) -> bool:
        """Whether plumeswarm defines the step function."""
        return not is_user_code(self.step)

    def configured(
        self, values: Mapping[str, Any], error_context: str = "", key_prefix: str = ""
    ) -> Self:
        """Return a copy with the parameters in `values` replaced.

        An error message starts with `error_context`, and puts `key_prefix` before the key.
        """
        merged = self.params.model_dump() | dict(values)
        params = validate_model(type(self.params), merged, error_context or self.name, key_prefix)
        return dataclasses.replace(self, params=params)

    def preset(self, name: str, summary: str, **values: Any) -> Self:
        """Return a copy with a new `name` and `summary`, and these parameter `values`."""
        return dataclasses.replace(self.configured(values), name=name, summary=summary)


def _check_payload(name: str, payload: np.dtype[Any]) -> None:
    if payload.itemsize > MAX_PAYLOAD_BYTES:
        raise StrategyError(
            f"{name}: payload: {payload.itemsize} bytes; the limit is {MAX_PAYLOAD_BYTES}"
        )
    for field in payload.names or ():
        if field in (BEACON_HEADER.names or ()):
            raise StrategyError(f"{name}: payload.{field}: is already a field of the beacon header")
        if payload[field].base.kind not in "biuf":
            raise StrategyError(f"{name}: payload.{field}: must be a number or an array of numbers")


def strategy(
    *,
    params: type[Parameters] = Parameters,
    memory: np.dtype[Any] = EMPTY_RECORD,
    payload: np.dtype[Any] | None = None,
    grid: Grid | None = None,
    declares: bool = False,
    compiled: bool = True,
) -> Callable[[StepFunction], Strategy]:
    """Return a decorator that turns a step function into a `Strategy`.

    The strategy has the function's name, with hyphens for underscores.

    Args:
        params: The class that declares its parameters.
        memory: The `record` dtype of each robot's private state.
        payload: The `record` dtype that it adds to each beacon.
        grid: The per-robot grid that it receives as `maps.grid`.
        declares: Whether it calls `declare` itself, which disables the default declarer.
        compiled: Whether Numba compiles it. If False, it runs as plain Python.
    """

    def make_strategy(step: StepFunction) -> Strategy:
        name = step.__name__.replace("_", "-")
        if payload is not None:
            _check_payload(name, payload)
        summary = (step.__doc__ or "").strip().partition("\n")[0]
        return Strategy(name, summary, step, params(), memory, payload, grid, declares, compiled)

    return make_strategy
