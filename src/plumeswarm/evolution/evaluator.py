"""Evaluation of a population's episodes, without simulating an outcome twice."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np

from plumeswarm.control.controllers import make_controllers
from plumeswarm.evolution import population_kernel
from plumeswarm.evolution.pruning import prune_trees, simplify_without_odour
from plumeswarm.jit.decorators import Array
from plumeswarm.jit.tuple_table import ROW_WORDS
from plumeswarm.scenario import Scenario
from plumeswarm.strategies.trees.interpreter import tree
from plumeswarm.strategies.trees.tokens import MAX_NODES
from plumeswarm.world.atmosphere import make_atmosphere, prepare_atmosphere
from plumeswarm.world.scoring import GRACE_PERIOD_S
from plumeswarm.world.state import make_world_state
from plumeswarm.world.world import make_placement_error

MAX_BATCH_ROBOTS = 400
"""The total over all slots. A larger population runs in several batches."""
MAX_CACHED_OUTCOMES = 100_000


def _make_tree_keys(trees: Array) -> list[bytes]:
    return [tree.tobytes().rstrip(b"\0") for tree in trees]


class Evaluator:
    """Runs trees on a scenario's seeds. It is not thread-safe."""

    def __init__(self, scenario: Scenario):
        self.scenario = scenario
        self._outcome_cache: dict[tuple[int, int, bytes], bytes] = {}
        # Closing a source changes the atmosphere, so each tree then needs its own.
        self._batch_size = (
            1 if scenario.task.close_found else MAX_BATCH_ROBOTS // scenario.robots.count or 1
        )
        self._load_layout(0)

    def _load_layout(self, seed: int) -> None:
        """Build the atmosphere and the first slot for the layout of `seed`."""
        self._layout_seed, self.layout = seed, self.scenario.resolve_layout(seed)
        self.atmosphere = make_atmosphere(self.layout, self.layout.task.time_limit + GRACE_PERIOD_S)
        self._table = np.zeros((self._batch_size, ROW_WORDS), np.uint64)
        self._slots: list[population_kernel.Slot] = []  # the table holds only their addresses
        self._add_slot()
        self._slot_table = population_kernel.SlotTable(
            self._table, self._slots[0], np.zeros(self._batch_size, np.int64)
        )
        trees, outcomes = np.zeros((1, MAX_NODES), np.int32), np.zeros(1, population_kernel.OUTCOME)
        self._reset_slots = self._bind_kernel(population_kernel.reset_slots, trees, 0)
        self._run_slots = self._bind_kernel(population_kernel.run_slots, 0, 0, outcomes)
        self._truncate_slots = self._bind_kernel(population_kernel.score_running_slots, 0, outcomes)

    def _bind_kernel(self, kernel: Any, *example_arguments: Any) -> Callable[..., Any]:
        """Return `kernel` bound to the slots and the atmosphere, without per-call typing."""
        arguments = self._slot_table, self.atmosphere
        entry_point = kernel.compile(tuple(map(numba.typeof, (*arguments, *example_arguments))))
        return functools.partial(entry_point, *arguments)

    def _add_slot(self) -> None:
        slot = population_kernel.Slot(
            make_world_state(self.layout, tree.beacon.itemsize),
            make_controllers(self.layout, tree)._replace(floor=self.atmosphere.floor),
            np.zeros(self.scenario.robots.count, population_kernel.MOTION_STATISTICS),
        )
        population_kernel.store_slot(self._table, len(self._slots), slot)
        self._slots.append(slot)

    def _start_batch(self, trees: Array, seed: int) -> Array:
        """Reset one slot per tree for `seed`, and return an array for their outcomes."""
        if self.scenario.has_layout_per_seed and seed != self._layout_seed:
            self._load_layout(seed)
        while len(self._slots) < len(trees):
            self._add_slot()
        prepare_atmosphere(self.atmosphere, seed)
        if not self._reset_slots(np.array(trees, np.int32, order="C"), seed):
            raise make_placement_error(self.scenario, seed)
        return np.zeros(len(trees), population_kernel.OUTCOME)

    def _run_batches(self, trees: Array, seed: int, steps: int) -> Iterator[tuple[bytes, float]]:
        """Yield each tree's `OUTCOME` as bytes, and the fraction of its time in odour."""
        for start in range(0, len(trees), self._batch_size):
            outcomes = self._start_batch(trees[start : start + self._batch_size], seed)
            running_count = self._run_slots(len(outcomes), steps, outcomes)
            self._truncate_slots(running_count, outcomes)
            packed = outcomes.view(np.uint8).view(f"V{outcomes.itemsize}").tolist()
            yield from zip(packed, outcomes["odour_share"].tolist(), strict=True)

    def evaluate_trees(self, trees: Array, seeds: range, horizon: float = math.inf) -> Array:
        """Return `OUTCOME` records, [tree, seed]. An episode is truncated after `horizon` s.

        Trees that are equal after pruning share one episode per seed. So do trees that behave
        identically until their first hit, if they have no hit on that seed.
        """
        if len(self._outcome_cache) > MAX_CACHED_OUTCOMES:
            self._outcome_cache.clear()
        steps = int(min(horizon / self.scenario.task.dt + 1, 2**62))
        pruned, cache = prune_trees(trees), self._outcome_cache
        simplified = simplify_without_odour(pruned, self.scenario.sensors.gas.separation > 0)
        keys = [
            (a, b"\0" + b)
            for a, b in zip(_make_tree_keys(pruned), _make_tree_keys(simplified), strict=True)
        ]
        columns = []
        for seed in seeds:
            outcomes_by_tree = {
                full_key: cache.get((seed, steps, full_key))
                or cache.get((seed, steps, odourless_key))
                for full_key, odourless_key in keys
            }
            missing_indices = list(
                {key[0]: n for n, key in enumerate(keys) if not outcomes_by_tree[key[0]]}.values()
            )
            new_outcomes = self._run_batches(pruned[missing_indices], seed, steps)
            for index, (outcome, odour_fraction) in zip(missing_indices, new_outcomes, strict=True):
                full_key, odourless_key = keys[index]
                cache[
                    seed, steps, full_key if odour_fraction else odourless_key
                ] = outcomes_by_tree[full_key] = outcome
            columns += [outcomes_by_tree[full_key] or b"" for full_key, _ in keys]
        return (
            np.frombuffer(b"".join(columns), population_kernel.OUTCOME)
            .reshape(len(seeds), len(trees))
            .T
        )

    def record_paths(self, trees: Array, seed: int, max_points: int) -> list[Array]:
        """Return each tree's robot positions (m), [frame, robot, x or y], in about `max_points`."""
        task = self.scenario.task
        stride = math.ceil(task.time_limit / task.dt / max_points)
        paths = []
        for start in range(0, len(trees), self._batch_size):
            outcomes = self._start_batch(trees[start : start + self._batch_size], seed)
            poses = [slot.state.poses for slot in self._slots[: len(outcomes)]]
            snapshots = [[pose.tobytes()] for pose in poses]
            running_count = len(outcomes)
            while running_count:
                running_indices = self._slot_table.running[:running_count].tolist()
                running_count = self._run_slots(running_count, stride, outcomes)
                for index in running_indices:
                    snapshots[index].append(poses[index].tobytes())
            for frames in snapshots:
                path: Array = np.frombuffer(b"".join(frames), poses[0].dtype).reshape(
                    len(frames), -1
                )
                paths.append(np.stack([path["x"], path["y"]], axis=-1))
        return paths
