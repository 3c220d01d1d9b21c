"""The PettingZoo parallel environment, with an agent for each robot."""

import copy
from typing import Any, Unpack

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from plumeswarm.engine.episode import ScenarioLike
from plumeswarm.jit.decorators import Array
from plumeswarm.rl.world_batch import METADATA, EnvOptions, WorldBatch
from plumeswarm.utils.errors import InputError


class PlumeParallelEnv(ParallelEnv[str, Array, Any]):
    """One world. Its agents are `robot_0`, `robot_1` and so on, and all finish together."""

    metadata = METADATA | {"name": "plumeswarm_v0"}

    def __init__(self, scenario: ScenarioLike, **options: Unpack[EnvOptions]) -> None:
        self._batch = batch = WorldBatch(scenario, 1, **options)
        self.possible_agents = agents = [f"robot_{index}" for index in range(batch.robot_count)]
        self.agents: list[str] = []
        self.observation_spaces = {
            agent: copy.deepcopy(batch.observation_space) for agent in agents
        }
        self.action_spaces = {agent: copy.deepcopy(batch.action_space) for agent in agents}
        self.state_space = spaces.Box(-np.inf, np.inf, self.state().shape, np.float32)
        self.render_mode = batch.render_mode

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        """Return the observation space of `agent`."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """Return the action space of `agent`."""
        return self.action_spaces[agent]

    def _key_by_agent(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=True))

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        """Start the episode that `plumeswarm.run` has on `seed`, or a random one."""
        observations, self.agents = self._batch.reset(seed)[0], self.possible_agents.copy()
        return self._key_by_agent(observations), {agent: {} for agent in self.agents}

    def step(self, actions: dict[str, Any]) -> Any:
        """Return the observations, rewards, terminations, truncations and infos, by agent."""
        if not self.agents:
            raise InputError("step: no episode is running; call reset first")
        if mismatched := set(actions) ^ set(self.agents):
            raise InputError(f"actions: expected one per agent; {min(mismatched)!r} does not match")
        observations, rewards = self._batch.step([actions[agent] for agent in self.agents])
        status, info, agents = self._batch.statuses[0], self._batch.get_info(), self.agents
        self.agents = [] if info else agents
        return (
            self._key_by_agent(observations[0]),
            self._key_by_agent(rewards[0].tolist()),
            dict.fromkeys(agents, bool(status.terminated)),
            dict.fromkeys(agents, bool(status.truncated)),
            {agent: dict(info) for agent in agents},
        )

    def state(self) -> Array:
        """Return the true poses and sources, for a critic."""
        return self._batch.get_state()[0]

    def render(self) -> Array | None:
        """Return a top view as an RGB array."""
        return self._batch.render_frame()


def make_parallel_env(scenario: ScenarioLike, **options: Unpack[EnvOptions]) -> PlumeParallelEnv:
    """Return a PettingZoo parallel environment of `scenario`."""
    return PlumeParallelEnv(scenario, **options)
