"""`Episode`: a world and the controllers of its robots."""

import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from plumeswarm.control.controllers import (
    load_readings,
    make_controllers,
    reset_controllers,
    store_commands,
)
from plumeswarm.control.step_compiler import Step, make_step, run_control_step, wrap_strategy_errors
from plumeswarm.control.strategy import Strategy
from plumeswarm.engine import loop
from plumeswarm.engine.result import Result
from plumeswarm.jit.decorators import Array
from plumeswarm.scenario import Scenario, load_scenario
from plumeswarm.strategies.registry import resolve_strategy
from plumeswarm.world.radio import get_table_index
from plumeswarm.world.scoring import DECLARATION, SCORE
from plumeswarm.world.world import World, make_placement_error, validate_seed

ScenarioLike = Scenario | str | Path
StrategyLike = Strategy | str | Path | None

ROBOT_STEPS_PER_CALL = 200_000
"""Compiled code cannot be interrupted, so it returns after about this many robot steps."""
SEEDS_PER_CALL = 1000


def resolve_scenario(scenario: ScenarioLike) -> Scenario:
    """Return `scenario`, loaded first if it is a name or a path."""
    return scenario if isinstance(scenario, Scenario) else load_scenario(scenario)


class Episode:
    """A scenario, a strategy and a seed. Its arrays are reused from seed to seed."""

    def __init__(self, scenario: ScenarioLike, strategy: StrategyLike = None, seed: int = 0):
        scenario = resolve_scenario(scenario)
        self._has_layout_per_seed = scenario.has_layout_per_seed
        self.strategy = resolve_strategy(scenario, strategy)
        self.world = World(scenario, seed, self.strategy.beacon.itemsize)
        self.controllers = make_controllers(self.scenario, self.strategy)
        reset_controllers(self.controllers, self.world.seed)

    def reset(self, seed: int, poses: ArrayLike | None = None) -> None:
        """Start an episode for `seed`, from `poses` (x, y, heading per robot) if they are given."""
        self.world.reset(seed, poses)
        if self._has_layout_per_seed:
            self.controllers = make_controllers(self.scenario, self.strategy)
        reset_controllers(self.controllers, self.world.seed)

    @functools.cached_property
    def _step(self) -> Step:
        return make_step(self.strategy, self.controllers)

    @property
    def _loop_arguments(self) -> tuple[Any, ...]:
        return self.controllers, self.world.state, self.world.atmosphere

    @functools.cached_property
    def _run_steps(self) -> Callable[..., None]:
        return loop.compile_entry_point(loop.run_steps, *self._loop_arguments, 1)

    def step(self, steps: int = 1) -> None:
        """Advance by `steps`, or until the episode is done."""
        if self.strategy.compiled:
            with wrap_strategy_errors(self.strategy):
                self._run_steps(self._step, *self._loop_arguments, steps)
        else:
            for _ in range(steps):
                if self.done:
                    break
                self.step_in_order(range(self.controllers.robots.size))

    def step_in_order(self, robot_indices: Iterable[int]) -> None:
        """Advance by one step from Python, running the controllers in the given order."""
        world = self.world
        load_readings(self.controllers, world.observe())
        for index in robot_indices:
            received = world.radio.received[get_table_index(world.radio, index)]
            with wrap_strategy_errors(self.strategy):
                run_control_step(self._step, self.controllers, index, received)
        store_commands(self.controllers, world.commands, world.beacons)
        world.advance()

    def run(self, watch: Callable[[Self], None] | None = None, every_step: bool = True) -> Result:
        """Run until the episode is done, and return its result.

        Args:
            watch: Called with the episode before the first step and after each later one.
            every_step: If False, `watch` is called only after each batch of steps.
        """
        stride = 1 + ROBOT_STEPS_PER_CALL // self.controllers.robots.size**2
        while True:
            if watch:
                watch(self)
            if self.done:
                return self.result
            self.step(1 if watch and every_step else stride)

    def run_seeds(self, seeds: Sequence[int]) -> Array:
        """Run an episode for each of `seeds`, without the GIL, and return their `SCORE` records."""
        return self.run_seeds_with_declarations(seeds)[0]

    def run_seeds_with_declarations(self, seeds: Sequence[int]) -> tuple[Array, Array]:
        """Return `run_seeds`, and the `DECLARATION` records of all those episodes, in order."""
        seed_array = np.array([validate_seed(seed) for seed in seeds], np.int64)
        if self.strategy.compiled and not self.world.resets_in_python:
            chunks = np.array_split(seed_array, 1 + seed_array.size // SEEDS_PER_CALL)
            parts = [self._run_compiled_seeds(chunk) for chunk in chunks]
        else:
            parts = [(np.zeros(0, SCORE), np.zeros(0, DECLARATION))]
            parts += map(self._run_seed, seed_array)
        scores, declarations = zip(*parts, strict=True)
        return np.concatenate(scores, dtype=SCORE), np.concatenate(declarations, dtype=DECLARATION)

    def _run_seed(self, seed: int) -> tuple[Array, Array]:
        self.reset(seed)
        self.run()
        scorer = self.world.scorer
        declarations = scorer.declarations[: scorer.rules.declaration_count].copy()
        declarations["seed"] = seed
        return np.array([scorer.score], SCORE), declarations

    def _run_compiled_seeds(self, seeds: Array) -> tuple[Array, Array]:
        scores = np.zeros(seeds.size, SCORE)
        declarations = np.empty(seeds.size * self.world.scorer.declarations.size, DECLARATION)
        arguments: tuple[Any, ...] = (*self._loop_arguments, seeds, scores, declarations)
        with wrap_strategy_errors(self.strategy):
            entry_point = loop.compile_entry_point(loop.run_seeds, *arguments)
            run_count, declaration_count = entry_point(self._step, *arguments)
        if run_count < seeds.size:
            raise make_placement_error(self.scenario, seeds[run_count])
        return scores, declarations[:declaration_count].copy()

    @property
    def scenario(self) -> Scenario:
        """The scenario, with the layout of the current seed."""
        return self.world.scenario

    @property
    def seed(self) -> int:
        """The seed of the last reset."""
        return self.world.seed

    @property
    def done(self) -> bool:
        """Whether the episode has ended."""
        return self.world.done

    @property
    def time(self) -> float:
        """Simulated time (s) since the start."""
        return self.world.time

    @property
    def time_ns(self) -> int:
        """Simulated time (ns) since the start, as in message stamps."""
        return self.world.time_ns

    @property
    def result(self) -> Result:
        """The score so far."""
        return Result.from_scorer(self.world.scorer)

    @property
    def poses(self) -> Array:
        """Each robot's true x and y (m) and heading (rad), [robot, 3]."""
        return self.world.poses

    @property
    def sources(self) -> Array:
        """Each source's x and y (m), [source, 2]."""
        return np.column_stack([self.world.atmosphere.get_sources()[name] for name in "xy"])


def run(scenario: ScenarioLike, strategy: StrategyLike = None, seed: int = 0) -> Result:
    """Run one episode, and return its result."""
    return Episode(scenario, strategy, seed).run()
