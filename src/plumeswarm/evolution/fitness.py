"""The paper's evaluation methods, which use the same instances throughout a run, and controls."""

import dataclasses
import enum
import math
from typing import NamedTuple

import numpy as np

from plumeswarm.evolution.evaluator import Evaluator
from plumeswarm.jit.decorators import Array
from plumeswarm.scenario import Scenario


class Term(enum.IntEnum):
    """The indices of the terms of Eq. 1. Lower values of a term are better."""

    DISTANCE = 0  # d/D
    TIME = 1  # t/T
    ODOUR = 2  # 1 - t_p/t
    UPWIND = 3  # 1 - u
    LOST = 4  # 1 - l


F1_WEIGHTS = (1.0, 1.0, 0.0, 0.0, 0.0)

TIE_TOLERANCE = 0.05
"""Under LPP, two terms are tied if they differ by at most this fraction of the larger."""


def compute_diagonal(scenario: Scenario) -> float:
    """Return D, the arena's diagonal (m), which bounds the distance to a source."""
    return math.dist(scenario.arena.extent[:2], scenario.arena.extent[2:])


def compute_terms(outcomes: Array, scenario: Scenario, relative_to_limit: bool = False) -> Array:
    """Return the five terms on a new last axis. `relative_to_limit` uses t_p/T for t_p/t."""
    time_limit = scenario.task.time_limit
    terms = (
        outcomes["final_distance"] / compute_diagonal(scenario),
        np.where(outcomes["success"], outcomes["time"], time_limit) / time_limit,
        1 - (outcomes["odour_time"] / time_limit if relative_to_limit else outcomes["odour_share"]),
        1 - outcomes["upwind"],
        1 - outcomes["lost"],
    )
    return np.stack(terms, axis=-1)


def compute_weighted_sum(terms: Array, weights: tuple[float, ...] = F1_WEIGHTS) -> Array:
    """Return Eq. 1: the sum of `terms` times `weights` over the last axis."""
    return (terms * weights).sum(axis=-1)


class GenerationContext(NamedTuple):
    """The inputs, other than the trees, with which a method ranks a generation."""

    evaluator: Evaluator
    first_seed: int
    """The first of the run's consecutive training seeds."""
    generation: int
    elite_count: int
    """The number of leading trees that come from the previous generation."""


class Ranking(NamedTuple):
    """A method's evaluation of a generation."""

    order: Array
    """The trees' indices, best first."""
    scores: Array
    """[tree, ...]: the values that `Method.wins_tournament` compares."""
    fitness: Array
    """One value per tree, for the fitness curve."""
    outcomes: Array
    """`OUTCOME` records, [tree, seed], of the seeds that all trees ran."""
    episodes: int


@dataclasses.dataclass(frozen=True)
class Method:
    """An evaluation method. This base class minimises Eq. 1, averaged over instances."""

    name: str
    weights: tuple[float, ...] = F1_WEIGHTS
    evaluations: int = 1
    """The number of episodes per tree and generation."""
    fresh_instances: bool = False
    """Whether each generation, including its elites, is evaluated on new seeds."""

    def _run_episodes(self, context: GenerationContext, trees: Array) -> tuple[Array, int]:
        """Return the outcomes, [tree, seed], and the number of episodes that count as new."""
        first_seed, tree_count = context.first_seed, len(trees) - context.elite_count
        if self.fresh_instances:
            first_seed, tree_count = first_seed + context.generation * self.evaluations, len(trees)
        seeds = range(first_seed, first_seed + self.evaluations)
        return context.evaluator.evaluate_trees(trees, seeds), tree_count * len(seeds)

    def rank_trees(self, context: GenerationContext, trees: Array) -> Ranking:
        """Evaluate `trees` and return their ranking. Ties keep their order."""
        outcomes, episodes = self._run_episodes(context, trees)
        fitness = compute_weighted_sum(
            compute_terms(outcomes, context.evaluator.scenario), self.weights
        ).mean(axis=1)
        return Ranking(np.argsort(fitness, kind="stable"), fitness, fitness, outcomes, episodes)

    def wins_tournament(self, challenger: Array, incumbent: Array) -> Array:
        """Return whether `challenger` beats `incumbent`, for each pair of scores."""
        return challenger < incumbent

    def select_result(
        self, context: GenerationContext, finalists: Array, episodes: int
    ) -> tuple[Array, int]:
        """Return the run's result among `finalists`, and how many of `episodes` that used."""
        return finalists[0], 0


@dataclasses.dataclass(frozen=True)
class Pareto(Method):
    """A challenger wins only if it dominates in the five terms."""

    def _compute_objectives(self, outcomes: Array, scenario: Scenario) -> Array:
        return compute_terms(outcomes, scenario)

    def rank_trees(self, context: GenerationContext, trees: Array) -> Ranking:
        """Return the ranking by the number of trees that beat each, then by F1."""
        outcomes, episodes = self._run_episodes(context, trees)
        scores = self._compute_objectives(outcomes[:, 0], context.evaluator.scenario)
        fitness = compute_weighted_sum(scores)
        defeat_counts = self.wins_tournament(scores[:, None], scores[None]).sum(axis=0)
        return Ranking(np.lexsort((fitness, defeat_counts)), scores, fitness, outcomes, episodes)

    def wins_tournament(self, challenger: Array, incumbent: Array) -> Array:
        """Return whether `challenger` is no worse in any term and better in at least one."""
        return (challenger <= incumbent).all(axis=-1) & (challenger < incumbent).any(axis=-1)


@dataclasses.dataclass(frozen=True)
class Lexicographic(Pareto):
    """LPP: the terms are compared one at a time, in a priority order."""

    priority: tuple[Term, ...] = ()

    def _compute_objectives(self, outcomes: Array, scenario: Scenario) -> Array:
        return compute_terms(outcomes, scenario, relative_to_limit=True)

    def wins_tournament(self, challenger: Array, incumbent: Array) -> Array:
        """Return whether `challenger` is better in the first term that is not tied."""
        wins: Array = np.array(False)
        for term in reversed(self.priority):
            challenger_term, incumbent_term = challenger[..., term], incumbent[..., term]
            is_tied = abs(challenger_term - incumbent_term) <= TIE_TOLERANCE * np.maximum(
                abs(challenger_term), abs(incumbent_term)
            )
            wins = np.where(is_tied, wins, challenger_term < incumbent_term)
        return wins


PAPER_METHODS = (
    Method("Fb", evaluations=3),
    Method("F1"),
    Method("F2", (1.0, 1.0, 1.0, 0.0, 0.0)),
    Method("F3", (1.0, 1.0, 0.0, 1.0, 1.0)),
    Method("F4", (1.0, 1.0, 1.0, 1.0, 1.0)),
    Lexicographic("LPP1", priority=(Term.DISTANCE, Term.TIME, Term.ODOUR, Term.UPWIND, Term.LOST)),
    Lexicographic("LPP2", priority=(Term.TIME, Term.UPWIND, Term.LOST, Term.ODOUR, Term.DISTANCE)),
    Lexicographic("LPP3", priority=(Term.ODOUR, Term.TIME, Term.DISTANCE, Term.LOST, Term.UPWIND)),
    Lexicographic("LPP4", priority=(Term.LOST, Term.UPWIND, Term.ODOUR, Term.TIME, Term.DISTANCE)),
    Pareto("P"),
)
"""Table 1, with the baseline and the Pareto method."""

CONTROL_METHODS = tuple(
    dataclasses.replace(method, name=f"{method.name}-fresh", fresh_instances=True)
    for method in PAPER_METHODS
    if method.name in ("F2", "Fb")
)
"""They separate the effect of new instances from that of successive halving."""
