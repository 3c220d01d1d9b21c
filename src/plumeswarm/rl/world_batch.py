"""`WorldBatch`: the worlds, spaces and rewards that all three environments share."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypedDict

import numba
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from plumeswarm.control.controllers import ControllerArray, make_controllers
from plumeswarm.control.strategy import Parameters
from plumeswarm.engine.episode import ScenarioLike, resolve_scenario
from plumeswarm.engine.result import Result
from plumeswarm.jit.decorators import Array
from plumeswarm.jit.tuple_table import ROW_WORDS
from plumeswarm.rl.batch_kernel import STATUS, TRANSITION, BatchArrays, step_batch, store_world
from plumeswarm.strategies.learned.actions import DISCRETE_ACTIONS, MAX_ACTION_REPEAT, SETPOINT
from plumeswarm.strategies.learned.mlp import mlp_policy
from plumeswarm.strategies.learned.observation import OBSERVATION_SIZE
from plumeswarm.utils.errors import InputError, suggest_name
from plumeswarm.world.world import World, make_placement_error, validate_seed

MAX_WORLDS = 16_384
FIRST_TRAINING_SEED = 2**40
"""Seeds that the caller did not choose start here, so they never overlap `compare`'s."""

ACTION_TYPES = "continuous", "discrete", "command"
RESULT_KEYS = "success", "time", "found", "false_declarations", "digest"
METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 10}

type RewardFunction = Callable[[Array], ArrayLike]

_EXTERNAL_POLICY = dataclasses.replace(mlp_policy, params=Parameters(), memory=SETPOINT)
"""Sizes the controllers. Its step never runs, since actions come from the caller."""


class EnvOptions(TypedDict, total=False):
    """The keywords of every environment; see `WorldBatch`."""

    actions: Literal["continuous", "discrete", "command"]
    action_repeat: int
    reward: RewardFunction
    render_mode: str | None


def compute_default_reward(transitions: Array) -> Array:
    """Return +1 per find, -1 per false declaration, -0.05 per collision, -1 per time limit."""
    events = transitions["found"] - transitions["false_declarations"]
    return events - 0.05 * transitions["collisions"] - transitions["time_fraction"]


def _check_range(name: str, value: int, maximum: int) -> None:
    if not (isinstance(value, int | np.integer) and 1 <= value <= maximum):
        raise InputError(f"{name}: must be an integer from 1 to {maximum:,}, got {value!r}")


class WorldBatch:
    """Independent worlds of one scenario, stepped in one compiled call.

    Args:
        scenario: A `Scenario`, a built-in name or a file.
        world_count: The number of worlds.
        actions: The action space of a robot, one of `ACTION_TYPES`.
        action_repeat: The simulation steps for which an action is held.
        reward: Maps `TRANSITION` records, [world, robot], to rewards of that shape.
        render_mode: None or "rgb_array".
    """

    def __init__(
        self,
        scenario: ScenarioLike,
        world_count: int,
        actions: str = "continuous",
        action_repeat: int = 1,
        reward: RewardFunction = compute_default_reward,
        render_mode: str | None = None,
    ) -> None:
        _check_range("num_envs", world_count, MAX_WORLDS)
        _check_range("action_repeat", action_repeat, MAX_ACTION_REPEAT)
        if actions not in ACTION_TYPES:
            raise InputError(f"actions: no type {actions!r}; {suggest_name(actions, ACTION_TYPES)}")
        if render_mode not in (None, *METADATA["render_modes"]):
            raise InputError(f"render_mode: must be None or 'rgb_array', got {render_mode!r}")
        self.scenario, self.render_mode = resolve_scenario(scenario), render_mode
        self.action_type, self._reward = actions, reward
        self.worlds = [World(self.scenario) for _ in range(world_count)]
        self.robot_count = len(self.worlds[0].commands)
        self.action_space = self._make_action_space()
        self.observation_space = spaces.Box(-1.0, 1.0, (OBSERVATION_SIZE,), np.float32)
        shape = world_count, self.robot_count
        self._arrays = BatchArrays(
            np.zeros((world_count, 3, ROW_WORDS), np.uint64),
            np.zeros(world_count, STATUS),
            np.zeros((*shape, 6 if actions == "command" else 3), np.float32),
            np.zeros((*shape, OBSERVATION_SIZE), np.float32),
            np.zeros(shape, TRANSITION),
            int(action_repeat),
            actions == "command",
        )
        self.statuses, self.transitions = self._arrays.statuses, self._arrays.transitions
        first = self.worlds[0]
        self._controllers: dict[int, ControllerArray] = {}
        for index in range(world_count):
            self._store_world(index)
        self._arguments = self._arrays, first.state, first.atmosphere, self._controllers[0]
        self._step_batch = step_batch.compile(tuple(map(numba.typeof, self._arguments)))  # type: ignore[attr-defined]
        self._generators: list[np.random.Generator] = []

    def _make_action_space(self) -> spaces.Space[Any]:
        if self.action_type == "discrete":
            return spaces.Discrete(len(DISCRETE_ACTIONS))
        if self.action_type == "continuous":
            return spaces.Box(-1.0, 1.0, (3,), np.float32)
        speed, turn_rate = (
            self.worlds[0].bodies[key].max() for key in ("max_speed", "max_turn_rate")
        )
        x_min, y_min, x_max, y_max = self.worlds[0].scenario.arena.extent
        low = np.array([-speed, -speed, -turn_rate, 0, x_min, y_min], np.float32)
        return spaces.Box(low, np.array([speed, speed, turn_rate, 1, x_max, y_max], np.float32))

    def _store_world(self, index: int) -> None:
        world = self.worlds[index]
        controllers = make_controllers(world.scenario, _EXTERNAL_POLICY)
        store_world(self._arrays.table[index], world.state, world.atmosphere, controllers)
        self._controllers[index] = controllers

    def _queue_episode(self, index: int, seed: int | None) -> None:
        """Make the next compiled call start world `index` on `seed`, or on a random one."""
        if seed is None:
            seed = FIRST_TRAINING_SEED + int(self._generators[index].integers(FIRST_TRAINING_SEED))
        status = self.statuses[index]
        status.seed, status.must_start = validate_seed(seed), True
        if self.worlds[index].resets_in_python:
            try:
                self.worlds[index].reset(status.seed)
            finally:
                self._store_world(index)  # a reset may have freed the stored arrays
            status.is_reset = True

    def _run_kernel(self) -> Array:
        if (index := self._step_batch(*self._arguments)) >= 0:
            raise make_placement_error(self.scenario, self.statuses[index].seed)
        return self._arrays.observations.copy()

    def reset(self, seed: int | None) -> Array:
        """Start world i on `seed` + i, and return the observations, [world, robot, feature].

        With None, and after an episode, each world draws from a generator seeded likewise.
        """
        seeds = [None if seed is None else validate_seed(seed + i) for i in range(len(self.worlds))]
        if seed is not None or not self._generators:
            self._generators = [np.random.default_rng(world_seed) for world_seed in seeds]
        for index, world_seed in enumerate(seeds):
            self._queue_episode(index, world_seed)
        return self._run_kernel()

    def _store_actions(self, actions: ArrayLike) -> None:
        values, target = np.asarray(actions), self._arrays.actions
        is_discrete = self.action_type == "discrete"
        expected_shape = target.shape[:2] if is_discrete else target.shape
        if values.size != np.prod(expected_shape) or not (
            is_discrete or values.shape[-1:] == target.shape[-1:]
        ):
            raise InputError(f"actions: expected shape {expected_shape}, got {values.shape}")
        values = values.reshape(expected_shape)
        if is_discrete:
            if values.dtype.kind not in "iu" or not 0 <= values.min() <= values.max() <= 9:
                raise InputError(f"actions: expected integers from 0 to 9, got {values.ravel()}")
            target[:] = DISCRETE_ACTIONS[values]
        elif not np.isfinite(values).all():
            raise InputError(f"actions: must be finite, got {values[~np.isfinite(values)][0]}")
        else:
            target[:] = values if self.action_type == "command" else values.clip(-1.0, 1.0)

    def step(self, actions: ArrayLike, autoreset: bool = False) -> tuple[Array, Array]:
        """Return the observations and the rewards, [world, robot], after `actions`.

        With `autoreset`, a world that is done ignores its action, restarts and gives reward 0.
        """
        if not self._generators:
            raise InputError("step: call reset first")
        self._store_actions(actions)
        finished_indices = self.get_finished_indices()
        if finished_indices.size and not autoreset:
            raise InputError("step: the episode is done; call reset first")
        for index in finished_indices:
            self._queue_episode(index, None)
        observations = self._run_kernel()
        rewards = np.array(self._reward(self.transitions), float)
        if rewards.shape != self.transitions.shape:
            raise InputError(
                f"reward: expected shape {self.transitions.shape}, got {rewards.shape}"
            )
        rewards[finished_indices] = 0.0
        return observations, rewards

    def get_finished_indices(self) -> Array:
        """Return the indices of the worlds whose episode is terminated or truncated."""
        return np.flatnonzero(self.statuses["terminated"] | self.statuses["truncated"])

    def get_info(self, index: int = 0) -> Mapping[str, Any]:
        """Return the seed and the result of world `index`; nothing until its episode is done."""
        status = self.statuses[index]
        if not (status.terminated or status.truncated):
            return {}
        result = Result.from_scorer(self.worlds[index].scorer)
        return {"seed": int(status.seed)} | {key: getattr(result, key) for key in RESULT_KEYS}

    def get_state(self) -> Array:
        """Return a row per world: x, y and heading per robot, then x, y and found per source."""
        rows = []
        for world in self.worlds:
            sources, is_found = world.atmosphere.get_sources(), world.scorer.found_times < np.inf
            rows.append(np.vstack([world.poses, np.c_[sources["x"], sources["y"], is_found]]))
        return np.array(rows, np.float32).reshape(len(rows), -1)

    def render_frame(self, index: int = 0) -> Array | None:
        """Return a top view of world `index`, uint8 [row, column, RGB]; None if not enabled."""
        if self.render_mode is None:
            return None
        from plumeswarm.rl.rendering import render_world

        return render_world(self.worlds[index])
