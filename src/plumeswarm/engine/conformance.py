"""The conformance check: short episodes that test a strategy against the contract."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from plumeswarm.control.robot_state import SetpointType
from plumeswarm.control.strategy import Strategy
from plumeswarm.core.records import BODY, GAS_SENSOR
from plumeswarm.engine.episode import Episode
from plumeswarm.jit.decorators import Array
from plumeswarm.scenario import Scenario, load_scenario
from plumeswarm.strategies.registry import load_strategy
from plumeswarm.utils.errors import InputError

CONFORMANCE_SCENARIO = {
    "name": "check",
    "arena": {"size": [8, 6]},
    "wind": {"speed": 0.5},
    "plume": {"filament_ppm": 1000},
    "sources": [{"x": [1, 2], "y": [1, 2]}, {"x": [3, 4], "y": [4, 5]}],
    "robots": {"count": 4, "max_speed": 0.3, "start": [{"x": [6, 7.5], "y": [1, 5]}]},
    "sensors": {"gas": {"model": "tgs2620", "noise": 0.03}, "wind": {"direction_noise_deg": 10}},
    "task": {"rule": "declare", "time_limit": 90},
}

READ_ONLY_FIELDS = (
    *(BODY.names or ()),
    *(GAS_SENSOR.names or ()),
    "id",
    "team_size",
    "dt",
    "task_radius",
)
"""The fields of `robot` that a strategy must not write."""

FAILURE_TIME_S = 15.0
MIN_DISTANCE_FRACTION = 0.2
"""After a fault, the other robots must drive this fraction of their nominal distance."""
IDLE_DISTANCE_M = 3.0
"""A team whose nominal distance is below this is assumed to be stationary by design."""


@dataclasses.dataclass(frozen=True)
class CheckResult:
    """The result of one check."""

    name: str
    fault: str = ""
    """The cause of the failure; empty if the check passed."""

    def __str__(self) -> str:
        return f"FAILED  {self.name}: {self.fault}" if self.fault else f"ok      {self.name}"


class _ContractError(Exception):
    """A strategy has violated the contract."""


def make_conformance_scenario(
    overrides: dict[str, Any] | None = None, name: str | None = None
) -> Scenario:
    """Return the check's scenario with `overrides`, and with the strategy `name` if given."""
    return load_scenario(CONFORMANCE_SCENARIO, overrides, name)


def _find_nan_fields(label: str, rows: Array, dtype: np.dtype[Any]) -> Iterator[str]:
    records = rows.view(dtype)
    for name in dtype.names or ():
        if dtype[name].base.kind == "f" and np.isnan(records[name]).any():
            yield f"{label}.{name}"


def _check_episode(episode: Episode, history: Array, paths: Array) -> None:
    """Raise _ContractError at the first violation in a finished episode."""
    controllers, strategy, robots = episode.controllers, episode.strategy, episode.scenario.robots
    for name in READ_ONLY_FIELDS:
        if (history[name] != controllers.initial_robots[name]).any():
            raise _ContractError(f"it writes to robot.{name}, which is read-only")
    is_non_finite = (history["setpoint_type"] != SetpointType.STOP) & ~np.isfinite(
        history["setpoint_x"] + history["setpoint_y"]
    )
    if is_non_finite.any():
        step, index = np.argwhere(is_non_finite)[0]
        time = step * episode.scenario.task.dt
        raise _ContractError(f"robot {index} requests a motion that is not finite at {time:g} s")
    nan_fields = [*_find_nan_fields("memory", controllers.memories, strategy.memory)]
    nan_fields += [*_find_nan_fields("beacon", controllers.beacons, strategy.beacon)]
    nan_fields += ["maps.grid"] * bool(np.isnan(controllers.grids).any())
    if nan_fields:
        raise _ContractError(f"{nan_fields[0]} is NaN at the end of the episode")
    speed = np.hypot(*np.diff(paths[..., :2], axis=0).T).max() / episode.scenario.task.dt
    turn = np.abs(history["turn"]).max()
    if not (speed <= 1.0001 * robots.max_speed and turn <= 1.0001 * robots.max_turn_rate):
        raise _ContractError(f"a robot reaches {speed:g} m/s and {turn:g} rad/s, above its limits")


def _run_checked_episode(strategy: Strategy, overrides: dict[str, Any]) -> Array:
    """Run and check one episode, and return its poses, [step, robot, 3]."""
    episode = Episode(make_conformance_scenario(overrides), strategy)
    rows, history, paths = episode.controllers.robots.view(np.uint8), [], [episode.poses]
    while not episode.done:
        episode.step()
        history.append(rows.tobytes())
        paths.append(episode.poses)
    records = np.frombuffer(b"".join(history), episode.controllers.robots.dtype)
    _check_episode(episode, records.reshape(len(history), -1), np.array(paths))
    return np.array(paths)


def _check_deterministic(strategy: Strategy) -> None:
    episode = Episode(make_conformance_scenario(), strategy)
    digests = []
    for seed in 0, 1, 0:
        episode.reset(seed)
        digests.append(episode.run().digest)
    if digests[0] != digests[2]:
        raise _ContractError(
            "one seed gives two paths; draw only with `uniform` and `normal`, "
            "and keep all state in `memory`"
        )


def _check_decentralised(strategy: Strategy) -> None:
    """Check that the order in which the robots step does not change their paths."""
    if strategy.compiled:  # compiled code cannot write to a global
        return
    episode = Episode(make_conformance_scenario(), strategy)
    digest = episode.run().digest
    episode.reset(0)
    while not episode.done:
        episode.step_in_order(reversed(range(episode.controllers.robots.size)))
    if episode.result.digest != digest:
        raise _ContractError("paths depend on which robot steps first; share only through `beacon`")


def _compute_late_distance(paths: Array) -> float:
    """Return the distance (m) that all robots except robot 0 drive in the second half."""
    return float(np.hypot(*np.diff(paths[len(paths) // 2 :, 1:, :2], axis=0).T).sum())


def _make_fault_check(overrides: dict[str, Any]) -> Callable[[Strategy], None]:
    def run_check(strategy: Strategy) -> None:
        # Without a source, a stationary robot is stalled rather than finished.
        _run_checked_episode(strategy, overrides)
        nominal_distance, fault_distance = (
            _compute_late_distance(_run_checked_episode(strategy, o | {"sources": []}))
            for o in ({}, overrides)
        )
        if (
            fault_distance < MIN_DISTANCE_FRACTION * nominal_distance
            and nominal_distance > IDLE_DISTANCE_M
        ):
            raise _ContractError(
                f"the team stalls: it drives {fault_distance:.1f} m, "
                f"and {nominal_distance:.1f} m without the fault"
            )

    return run_check


def _make_scenario_check(overrides: dict[str, Any]) -> Callable[[Strategy], object]:
    return lambda strategy: _run_checked_episode(strategy, overrides)


CHECKS: dict[str, Callable[[Strategy], object]] = {
    "deterministic": _check_deterministic,
    "decentralised": _check_decentralised,
    "within limits": _make_scenario_check(
        {"robots.max_acceleration": 0.5, "robots.max_turn_rate": math.pi / 8}
    ),
    "proximity rule, omni wheels": _make_scenario_check(
        {"task.rule": "proximity", "robots.drive": "omni"}
    ),
    "one robot": _make_scenario_check({"robots.count": 1}),
    "among walls": _make_scenario_check({"arena.rectangles": [{"x": [4.8, 5.2], "y": [1.5, 4.5]}]}),
    "no wind and no odour": _make_scenario_check(
        {"wind.speed": 0, "sources": [], "sensors": {"gas": {"model": "ideal"}}}
    ),
    "30% beacon loss": _make_fault_check({"radio.loss": 0.3}),
    "a robot dies": _make_fault_check({"robots.failures": [{"robot": 0, "at": FAILURE_TIME_S}]}),
}


def check(strategy: Strategy | str | Path) -> list[CheckResult]:
    """Return the result of every check. Raise InputError if `strategy` cannot be compiled."""
    loaded = strategy if isinstance(strategy, Strategy) else load_strategy(strategy)
    Episode(make_conformance_scenario(), loaded).step(0)
    results = []
    for name, run_check in CHECKS.items():
        try:
            run_check(loaded)
            results.append(CheckResult(name))
        except (_ContractError, InputError) as error:
            results.append(CheckResult(name, str(error)))
    return results
