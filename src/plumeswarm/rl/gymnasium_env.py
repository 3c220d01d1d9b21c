"""Gymnasium environments, in which one policy controls a whole team for the sum of its rewards."""

from typing import Any, Unpack

import gymnasium
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from plumeswarm.engine.episode import ScenarioLike
from plumeswarm.jit.decorators import Array
from plumeswarm.rl.world_batch import METADATA, EnvOptions, WorldBatch

type Info = dict[str, Any]


def _make_team_spaces(batch: WorldBatch) -> list[gymnasium.Space[Any]]:
    """Return the observation and action spaces, with a robot axis unless there is one robot."""
    robot_spaces, count = (batch.observation_space, batch.action_space), batch.robot_count
    return [space if count == 1 else batch_space(space, count) for space in robot_spaces]


def _drop_single_robot_axis(observations: Array) -> Array:
    return observations[:, 0] if observations.shape[1] == 1 else observations


class PlumeEnv(gymnasium.Env[Array, Any]):
    """One world."""

    metadata = METADATA

    def __init__(self, scenario: ScenarioLike, **options: Unpack[EnvOptions]) -> None:
        self._batch = WorldBatch(scenario, 1, **options)
        self.observation_space, self.action_space = _make_team_spaces(self._batch)
        self.render_mode = self._batch.render_mode

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        """Start the episode that `plumeswarm.run` has on `seed`, or a random one."""
        observations = self._batch.reset(seed)
        super().reset(seed=seed)
        return _drop_single_robot_axis(observations)[0], {}

    def step(self, action: ArrayLike) -> tuple[Array, float, bool, bool, Info]:
        """Return the observation, reward, terminated, truncated and info after `action`."""
        (observations, rewards), status = self._batch.step(action), self._batch.statuses[0]
        flags = bool(status.terminated), bool(status.truncated)
        observation = _drop_single_robot_axis(observations)[0]
        return observation, float(rewards.sum()), *flags, dict(self._batch.get_info())

    def state(self) -> Array:
        """Return the true poses and sources, for a critic."""
        return self._batch.get_state()[0]

    def render(self) -> Any:
        """Return a top view as an RGB array."""
        return self._batch.render_frame()


class PlumeVectorEnv(VectorEnv[Array, Any, Array]):
    """Many worlds. One that is done restarts on the next step."""

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(self, scenario: ScenarioLike, num_envs: int, **options: Unpack[EnvOptions]):
        self._batch = WorldBatch(scenario, num_envs, **options)
        self.num_envs, self.render_mode = num_envs, self._batch.render_mode
        self.single_observation_space, self.single_action_space = _make_team_spaces(self._batch)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        """Start world i on `seed` + i, or on random seeds."""
        observations = self._batch.reset(seed)
        super().reset(seed=seed)
        return _drop_single_robot_axis(observations), {}

    def step(self, actions: ArrayLike) -> tuple[Array, Array, Array, Array, Info]:
        """Return the observations, rewards, terminations, truncations and infos of all worlds."""
        observations, rewards = self._batch.step(actions, autoreset=True)
        infos: Info = {}
        for index in self._batch.get_finished_indices():
            infos = self._add_info(infos, dict(self._batch.get_info(index)), index)
        terminated, truncated = (
            self._batch.statuses[k].copy() for k in ("terminated", "truncated")
        )
        return _drop_single_robot_axis(observations), rewards.sum(1), terminated, truncated, infos

    def state(self) -> Array:
        """Return the true poses and sources of each world, for a critic."""
        return self._batch.get_state()

    def render(self) -> Any:
        """Return a top view of each world as an RGB array."""
        return self.render_mode and tuple(map(self._batch.render_frame, range(self.num_envs)))


def make_env(scenario: ScenarioLike, **options: Unpack[EnvOptions]) -> PlumeEnv:
    """Return a Gymnasium environment of `scenario`."""
    return PlumeEnv(scenario, **options)


def make_vector_env(
    scenario: ScenarioLike, num_envs: int = 1, **options: Unpack[EnvOptions]
) -> PlumeVectorEnv:
    """Return a Gymnasium vector environment that steps `num_envs` worlds in one compiled call."""
    return PlumeVectorEnv(scenario, num_envs, **options)
