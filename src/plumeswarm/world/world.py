"""`World`: the simulated truth, with readings as its output and commands as its input."""

import functools
from collections.abc import Callable

import numba
import numpy as np
from numpy.typing import ArrayLike

from plumeswarm.core.records import BEACON_HEADER, COMMAND, NEVER
from plumeswarm.jit.decorators import Array
from plumeswarm.scenario import Scenario
from plumeswarm.utils.errors import InputError
from plumeswarm.utils.limits import MAX_SEED
from plumeswarm.world.atmosphere import has_long_warm_up, make_atmosphere, prepare_atmosphere
from plumeswarm.world.kinematics import integrate_motion
from plumeswarm.world.reachability import PlacementError
from plumeswarm.world.scoring import GRACE_PERIOD_S, reset_scorer
from plumeswarm.world.sensors import reset_sensors
from plumeswarm.world.state import make_world_state, observe_team, reset_world, step_world


def validate_seed(seed: int) -> int:
    """Return `seed` as an int, or raise `InputError` if it is out of range."""
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"seed: must be from 0 to 2^62, got {seed}")
    return int(seed)


def make_placement_error(scenario: Scenario, seed: int) -> PlacementError:
    """Return the error for a `seed` on which a source or a robot could not be placed."""
    return PlacementError(
        f"{scenario.origin}: robots.start or sources: no free position for all of them on seed "
        f"{seed}; widen the regions or lower robots.count"
    )


class World:
    """The atmosphere, bodies, sensors, radio and score of a scenario. It runs no controller.

    A step is `observe`, then `apply_commands`, then `advance`. Arrays have a row per robot, and
    are updated in place.

    Args:
        scenario: The scenario to simulate.
        seed: The seed of the first episode.
        beacon_bytes: The size of a beacon, `Strategy.beacon.itemsize`.
        external_motion: If True, `advance` does not move the bodies; `set_poses` or
            `move_bodies` does.
        simulate_gas: If False, no plume is computed and every gas sensor is in clean air.
    """

    def __init__(
        self,
        scenario: Scenario,
        seed: int = 0,
        beacon_bytes: int = BEACON_HEADER.itemsize,
        *,
        external_motion: bool = False,
        simulate_gas: bool = True,
    ) -> None:
        self._template, self._beacon_bytes = scenario, beacon_bytes
        self._external_motion, self._simulate_gas = external_motion, simulate_gas
        self._build_layout(validate_seed(seed))
        self.reset(seed)

    def _build_layout(self, seed: int) -> None:
        """Allocate everything for the scenario's layout on `seed`."""
        scenario = self._template.resolve_layout(seed)
        state = make_world_state(scenario, self._beacon_bytes)
        state.clock.external_motion = self._external_motion
        duration = scenario.task.time_limit + GRACE_PERIOD_S
        self.atmosphere = make_atmosphere(scenario, duration, self._simulate_gas)
        self.scenario, self.state, self.seed, self.floor = (
            scenario,
            state,
            seed,
            self.atmosphere.floor,
        )
        self.readings, self.commands, self.beacons = state.readings, state.commands, state.beacons
        self.bodies, self.radio, self.scorer = state.bodies, state.radio, state.scorer

    def reset(self, seed: int, poses: ArrayLike | None = None) -> None:
        """Start an episode for `seed`, from `poses` (x, y, heading per robot) if they are given.

        If the scenario has a layout per seed, another seed replaces `scenario` and every array.
        """
        seed = validate_seed(seed)
        if self._template.has_layout_per_seed and seed != self.seed:
            self._build_layout(seed)
        self.seed = seed
        state, sources = self.state, self.atmosphere.sources
        prepare_atmosphere(self.atmosphere, self.seed)
        if not reset_world(state, self.atmosphere, self.seed):
            raise make_placement_error(self.scenario, seed)
        self.clear_commands()
        if poses is not None:
            self.set_poses(poses)
            sources["closed"] = False
            reset_sensors(state.sensors, self.seed)
            reset_scorer(state.scorer, sources, state.poses, self.bodies["max_speed"].max())
            observe_team(state, self.atmosphere)

    def observe(self) -> Array:
        """Return the `READING` records of the current step."""
        return self.readings

    def apply_commands(self, commands: Array, beacons: Array | None = None) -> None:
        """Set what the next `advance` executes. Both persist until they are replaced or cleared.

        Args:
            commands: A record per robot with the fields of `COMMAND`.
            beacons: A row of bytes per robot, to be relayed.
        """
        self.commands[:] = commands[list(COMMAND.names or ())]
        if beacons is not None:
            self.beacons[:] = beacons

    def clear_commands(self) -> None:
        """Set every robot to stop, declare nothing and send no beacon."""
        self.commands[:] = 0
        self.beacons[:, : BEACON_HEADER.itemsize].view(BEACON_HEADER)["time"] = NEVER

    def set_poses(
        self, poses: ArrayLike, index: int | slice = slice(None), count_distance: bool = False
    ) -> None:
        """Set true poses from outside, with no collision check. `advance` scores them.

        Args:
            poses: x and y (m) and heading (rad), on the last axis.
            index: The robots to set; all by default.
            count_distance: Whether the displacement adds to the distance driven.
        """
        (x, y, heading), current = np.transpose(poses), self.state.poses
        if count_distance:
            current["travelled"][index] += np.hypot(
                x - current["x"][index], y - current["y"][index]
            )
        current["x"][index], current["y"][index], current["heading"][index] = x, y, heading

    def move_bodies(self, duration: float) -> None:
        """Execute the commands for `duration` (s), with collisions. The clock does not advance."""
        integrate_motion(self.state.poses, self.commands, self.bodies, self.floor, duration)

    def advance(self) -> None:
        """Relay the beacons, execute the commands, step the atmosphere, score and measure."""
        self._step_world(self.state, self.atmosphere)

    @functools.cached_property
    def _step_world(self) -> Callable[..., None]:
        """The entry point of `step_world`. Typing its arguments would cost more than a step."""
        return step_world.compile((numba.typeof(self.state), numba.typeof(self.atmosphere)))  # type: ignore[attr-defined]

    @property
    def resets_in_python(self) -> bool:
        """Whether a seed needs `reset`: `reset_world` cannot rebuild a layout or be interrupted."""
        return self._template.has_layout_per_seed or has_long_warm_up(self.atmosphere)

    @property
    def done(self) -> bool:
        """Whether the episode has ended."""
        return bool(self.state.clock.done)

    @property
    def time(self) -> float:
        """Simulated time (s) since the start."""
        return float(self.state.clock.time)

    @property
    def time_ns(self) -> int:
        """Simulated time (ns) since the start, as in message stamps."""
        return int(self.state.clock.tick * self.state.clock.dt_ns)

    @property
    def poses(self) -> Array:
        """A copy of each robot's true x and y (m) and heading (rad), [robot, 3]."""
        return np.column_stack([self.state.poses[name] for name in ("x", "y", "heading")])
