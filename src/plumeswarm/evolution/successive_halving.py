"""The `race` method: new instances in each generation, and more of them for the better trees.

Evolution overfits a fixed instance. Here no score is carried over to the next generation.
"""

import dataclasses
import math

import numpy as np

from plumeswarm.evolution.fitness import (
    GenerationContext,
    Method,
    Ranking,
    compute_terms,
    compute_weighted_sum,
)
from plumeswarm.evolution.pruning import prune_trees
from plumeswarm.jit.decorators import Array

ROUNDS = ((0.13, 2), (0.06, 7))
"""For each round after the first: the fraction of the population in it, and its seed count."""

TIMEOUT_FACTOR = 1.5
"""In the first round, a tree fails after this multiple of the slowest elite's time."""

SEED_STRIDE = 11
"""The offset between two generations' first seeds. It is odd, so start regions alternate."""


def _compute_costs(context: GenerationContext, trees: Array, seeds: range) -> Array:
    """Return each tree's F1, summed over `seeds`."""
    outcomes = context.evaluator.evaluate_trees(trees, seeds)
    return compute_weighted_sum(compute_terms(outcomes, context.evaluator.scenario)).sum(axis=1)


@dataclasses.dataclass(frozen=True)
class SuccessiveHalving(Method):
    """Successive halving on F1. A tree that reaches a later round ranks higher."""

    def rank_trees(self, context: GenerationContext, trees: Array) -> Ranking:
        """Return the ranking. The elites are evaluated again, and always reach the second round."""
        first_seed = context.first_seed + SEED_STRIDE * context.generation
        seeds, horizon = range(first_seed, first_seed + 1), math.inf
        outcomes = context.evaluator.evaluate_trees(trees[: context.elite_count], seeds)
        if context.elite_count and outcomes["success"].all():
            horizon = TIMEOUT_FACTOR * outcomes["time"].max()
        offspring_outcomes = context.evaluator.evaluate_trees(
            trees[context.elite_count :], seeds, horizon
        )
        outcomes = np.concatenate([outcomes, offspring_outcomes])
        total_costs = compute_weighted_sum(
            compute_terms(outcomes[:, 0], context.evaluator.scenario)
        )
        episode_counts, is_new = (
            np.ones(len(trees), int),
            np.arange(len(trees)) >= context.elite_count,
        )
        order = np.lexsort((total_costs, is_new))
        for round_index, (fraction, seed_count) in enumerate(ROUNDS):
            count = math.ceil(fraction * is_new.sum()) + (
                context.elite_count if round_index == 0 else 0
            )
            entrants, seeds = order[:count], range(seeds.stop, seeds.stop + seed_count)
            total_costs[entrants] += _compute_costs(context, trees[entrants], seeds)
            episode_counts[entrants] += seed_count
            order = np.lexsort((total_costs, -episode_counts))
        return Ranking(
            order,
            np.argsort(order),
            total_costs / episode_counts,
            outcomes,
            int(episode_counts.sum()),
        )

    def select_result(
        self, context: GenerationContext, finalists: Array, episodes: int
    ) -> tuple[Array, int]:
        """Return the winner of successive halving among `finalists`, and the episodes used."""
        candidates = finalists[
            np.sort(np.unique(prune_trees(finalists), axis=0, return_index=True)[1])
        ]
        first_seed = context.first_seed + SEED_STRIDE * context.generation
        total_costs, seeds, used_episodes = (
            np.zeros(len(candidates)),
            range(first_seed, first_seed),
            0,
        )
        while len(candidates) > 1:
            rounds_left = math.ceil(math.log2(len(candidates)))
            seed_count = max(0, episodes - used_episodes) // rounds_left // len(candidates)
            seeds = range(seeds.stop, seeds.stop + seed_count)
            total_costs += _compute_costs(context, candidates, seeds)
            used_episodes += len(candidates) * seed_count
            survivors = np.argsort(total_costs, kind="stable")[: math.ceil(len(candidates) / 2)]
            candidates, total_costs = candidates[survivors], total_costs[survivors]
        return candidates[0], used_episodes


RACE = SuccessiveHalving("race", evaluations=2)
