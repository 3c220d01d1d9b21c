"""Scoring of evolved strategies on unseen seeds, with the paper's metrics."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from plumeswarm.engine.episode import Episode
from plumeswarm.evolution.fitness import Term, compute_diagonal, compute_terms
from plumeswarm.evolution.population_kernel import OUTCOME, compute_final_distance
from plumeswarm.evolution.runner import EvaluationContext
from plumeswarm.experiments.batch import Setup, collect_batch
from plumeswarm.experiments.conditions import FIRST_SEED
from plumeswarm.experiments.executor import Pool
from plumeswarm.experiments.outcomes import compute_nan_mean
from plumeswarm.jit.decorators import Array
from plumeswarm.scenario import Scenario
from plumeswarm.strategies.registry import load_strategy
from plumeswarm.utils.progress import show_progress

SEEDS_PER_JOB = 5
PATH_SAMPLES = 150
PATH_POINTS = 20


@dataclasses.dataclass(frozen=True)
class Metrics:
    """One strategy's results on a range of seeds. The field names are columns of `runs.csv`."""

    success_rate: float
    """S_r."""
    time_share: float
    """T_s: the mean t/T of the successes; NaN if there are none."""
    distance_share: float
    """D_u: the mean d/D of the failures; NaN if there are none."""
    mean_time: float
    """In s; a failure counts as the time limit."""

    @classmethod
    def from_outcomes(cls, outcomes: Array, scenario: Scenario) -> "Metrics":
        """Return the metrics of one `OUTCOME` record per seed."""
        terms, successes = compute_terms(outcomes, scenario), outcomes["success"]
        mean_time = float(terms[:, Term.TIME].mean() * scenario.task.time_limit)
        return cls(
            float(successes.mean()),
            compute_nan_mean(terms[successes, Term.TIME]),
            compute_nan_mean(terms[~successes, Term.DISTANCE]),
            mean_time,
        )


def get_scoring_seeds(count: int) -> range:
    """Return the `count` seeds on which results are reported."""
    return range(FIRST_SEED, FIRST_SEED + count)


def get_selection_seeds(count: int) -> range:
    """Return up to `count` seeds, on which the best of several runs is selected."""
    return range(min(count, FIRST_SEED))


def _map_seeds(
    pool: Pool,
    function: Callable[[Any], Array],
    context: EvaluationContext,
    trees: Any,
    seeds: range,
) -> Array:
    """Return `function((context, trees, seeds))`, computed in jobs along its last axis."""
    jobs = (
        (context, trees, seeds[k : k + SEEDS_PER_JOB]) for k in range(0, len(seeds), SEEDS_PER_JOB)
    )
    columns = {}
    with show_progress(len(seeds), "seeds") as update_progress:
        for (_, _, job_seeds), result in pool.map_unordered(function, jobs):
            columns[job_seeds.start] = result
            update_progress(SEEDS_PER_JOB * len(columns), "scoring")
    return np.concatenate([columns[start] for start in sorted(columns)], axis=-1)


def _evaluate_trees(job: tuple[EvaluationContext, Array, range]) -> Array:
    context, trees, seeds = job
    return context.evaluator.evaluate_trees(trees, seeds)


def score_trees(
    pool: Pool, context: EvaluationContext, trees: Array, seeds: range
) -> list[Metrics]:
    """Return each tree's metrics on `seeds`."""
    outcomes = _map_seeds(pool, _evaluate_trees, context, trees, seeds)
    return [Metrics.from_outcomes(row, context.scenario) for row in outcomes]


def _run_outcomes(episode: Episode, seeds: range) -> Array:
    """Return the success, time and final distance of each seed as `OUTCOME` records."""
    outcomes = np.zeros(len(seeds), OUTCOME)
    for outcome, seed in zip(outcomes, seeds, strict=True):
        episode.reset(seed)
        result = episode.run()
        outcome.success, outcome.time = result.success, result.time
        sources = episode.world.atmosphere.get_sources()
        outcome.final_distance = compute_final_distance(episode.world.state, sources)
    return outcomes


def score_named(pool: Pool, context: EvaluationContext, name: str, seeds: range) -> Metrics:
    """Return the metrics of the built-in strategy `name` on `seeds`."""
    setup = Setup(context.scenario, load_strategy(name))
    (outcomes,) = collect_batch(pool, [(setup, seeds)], _run_outcomes)
    return Metrics.from_outcomes(outcomes, context.scenario)


def find_best_index(metrics: Sequence[Metrics]) -> int:
    """Return the index of the highest success rate, with ties broken by mean time."""
    return min(range(len(metrics)), key=lambda k: (-metrics[k].success_rate, metrics[k].mean_time))


def compute_diversity(paths: Sequence[Array], scale: float) -> Array:
    """Return T_d: each path's mean distance from the other `paths`, divided by `scale` (m).

    Paths are compared at equal fractions of their own durations.
    """
    fractions = np.linspace(0, 1, PATH_POINTS)
    points = np.array([path[np.round(fractions * (len(path) - 1)).astype(int)] for path in paths])
    distance_sums = [
        np.linalg.norm(points - path_points, axis=-1).mean(axis=(1, 2)).sum()
        for path_points in points
    ]
    return np.array(distance_sums) / (scale * (len(paths) - 1) or math.nan)


def _compare_paths(job: tuple[EvaluationContext, Array, range]) -> Array:
    context, groups, seeds = job
    count, size, nodes = groups.shape
    columns = []
    for seed in seeds:
        paths = context.evaluator.record_paths(groups.reshape(-1, nodes), seed, PATH_SAMPLES)
        by_group = [paths[size * group : size * (group + 1)] for group in range(count)]
        columns.append(
            [compute_diversity(group, compute_diagonal(context.scenario)) for group in by_group]
        )
    return np.stack(columns, axis=-1)


def score_diversity(pool: Pool, context: EvaluationContext, groups: Array, seeds: range) -> Array:
    """Return T_d, [group, run], of each tree in `groups` among the others of its group."""
    return _map_seeds(pool, _compare_paths, context, groups, seeds).mean(axis=-1)
