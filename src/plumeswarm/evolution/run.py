"""One run of GSynGP, advanced one generation at a time."""

import dataclasses
import time
from typing import Any, NamedTuple, Self

import numpy as np

from plumeswarm.evolution.config import RunConfig
from plumeswarm.evolution.evaluator import Evaluator
from plumeswarm.evolution.fitness import GenerationContext
from plumeswarm.evolution.operators import make_offspring
from plumeswarm.evolution.pruning import prune_trees
from plumeswarm.jit.decorators import Array
from plumeswarm.strategies.trees.tokens import MAX_NODES

ELITE_COUNT = 3
MAX_FINALISTS = 32
"""The number of most recent elites from which a method selects the result."""

TRAINING_SEEDS = 2**40, 2**50
"""The range of a run's first training seed, far above any seed used for scoring."""


class Generation(NamedTuple):
    """A point of the fitness curve."""

    number: int
    episodes: int
    """Cumulative over the run, including episodes whose outcome was cached."""
    best: float
    mean: float
    success_rate: float
    """Over the whole population."""
    nodes: int
    """The size of the best tree after pruning."""


def _pad_trees(trees: list[list[int]]) -> Array:
    padded = np.zeros((len(trees), MAX_NODES), np.int32)
    for row, tree in zip(padded, trees, strict=True):
        row[: len(tree)] = tree
    return padded


@dataclasses.dataclass(frozen=True)
class EvolutionRun:
    """The complete state of a run. A generation's randomness depends only on the seed."""

    config: RunConfig
    trees: Array
    """The population, best first."""
    scores: Array
    finalists: Array
    """The elites of recent generations, newest first; only the result once the run is done."""
    generation: int = 0
    episodes: int = 0
    cpu_seconds: float = 0.0

    @classmethod
    def from_config(cls, config: RunConfig) -> Self:
        """Return the state before the first generation."""
        return cls(config, _pad_trees([]), np.zeros(0), _pad_trees([]))

    @classmethod
    def from_checkpoint(cls, config: RunConfig, checkpoint: dict[str, Any]) -> Self:
        """Return the state that `to_checkpoint` serialised."""
        trees, finalists = _pad_trees(checkpoint["trees"]), _pad_trees(checkpoint["leaders"])
        counts = checkpoint["generation"], checkpoint["episodes"], checkpoint["cpu_seconds"]
        return cls(config, trees, np.array(checkpoint["scores"]), finalists, *counts)

    def to_checkpoint(self) -> dict[str, Any]:
        """Return the state as JSON values."""
        return {
            "trees": [tree[tree != 0].tolist() for tree in self.trees],
            "scores": self.scores.tolist(),
            "leaders": [tree[tree != 0].tolist() for tree in self.finalists],
            "generation": self.generation,
            "episodes": self.episodes,
            "cpu_seconds": self.cpu_seconds,
        }

    @property
    def done(self) -> bool:
        """Whether the last generation has been evaluated."""
        return self.generation == self.config.generations

    @property
    def best(self) -> Array:
        """The best tree so far, pruned."""
        return prune_trees(self.finalists[:1])[0]

    def breed_offspring(self) -> Array:
        """Return immigrants and the children of the winners of binary tournaments."""
        generator = np.random.default_rng([self.config.seed, self.generation + 1])
        parent_indices = np.zeros((self.config.population, 2), np.int64)
        if len(self.trees):
            incumbents, challengers = generator.integers(
                len(self.trees), size=(2, *parent_indices.shape)
            )
            challenger_wins = self.config.method.wins_tournament(
                self.scores[challengers], self.scores[incumbents]
            )
            parent_indices = np.where(challenger_wins, challengers, incumbents)
        return make_offspring(self.trees, parent_indices, generator)

    def run_generation(self, evaluator: Evaluator) -> tuple["EvolutionRun", Generation]:
        """Return the next state and its curve point. The elites replace the worst offspring."""
        start_time, config, elites = time.thread_time(), self.config, self.trees[:ELITE_COUNT]
        random_seed = int(np.random.default_rng(config.seed).integers(*TRAINING_SEEDS))
        first_seed = random_seed - random_seed % len(
            evaluator.scenario.start_regions
        )  # in the first start region
        context = GenerationContext(evaluator, first_seed, self.generation, len(elites))
        trees = np.concatenate([elites, self.breed_offspring()])
        ranking = config.method.rank_trees(context, trees)
        is_new = ranking.order >= len(elites)
        survivors = ranking.order[~is_new | (is_new.cumsum() <= config.population - len(elites))]
        trees, scores = trees[survivors], ranking.scores[survivors]
        finalists = np.concatenate([trees[:ELITE_COUNT], self.finalists])[:MAX_FINALISTS]
        number, episodes = self.generation + 1, self.episodes + ranking.episodes
        point = Generation(
            number,
            episodes,
            float(ranking.fitness[survivors[0]]),
            float(ranking.fitness[survivors].mean()),
            float(ranking.outcomes["success"][survivors].mean()),
            int(np.count_nonzero(prune_trees(trees[:1]))),
        )
        if number == config.generations:
            remaining_episodes = config.method.evaluations * config.population * number - episodes
            best, selection_episodes = config.method.select_result(
                context._replace(generation=number), finalists, remaining_episodes
            )
            trees, scores, finalists, episodes = (
                trees[:0],
                scores[:0],
                best[None],
                episodes + selection_episodes,
            )
        cpu_seconds = self.cpu_seconds + time.thread_time() - start_time
        return EvolutionRun(config, trees, scores, finalists, number, episodes, cpu_seconds), point
