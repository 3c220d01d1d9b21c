"""Evidence that the paper's mechanisms act: activation counts, and presets that share a path."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from plumeswarm.control.strategy import Strategy
from plumeswarm.engine.episode import Episode
from plumeswarm.experiments.outcomes import Outcome
from plumeswarm.jit.decorators import Array
from plumeswarm.scenario import Scenario
from plumeswarm.strategies.pso.state import Mechanism
from plumeswarm.visualization.summary import Table


def count_activations(scenario: Scenario, strategy: Strategy, seeds: range) -> Array:
    """Return the team's count for each seed and `Mechanism`, [seed, mechanism]."""
    episode, counts = Episode(scenario, strategy, seeds[0]), []
    for seed in seeds:
        episode.run_seeds([seed])
        memories = episode.controllers.memories.view(strategy.memory)[:, 0]
        counts.append(memories["activations"].sum(axis=0))
    return np.array(counts)


def make_activation_table(means: Mapping[str, Array]) -> Table:
    """Return a row per mechanism, with a column for each label's mean counts in `means`."""
    return Table(
        columns=["mechanism", *means],
        rows=[
            [mechanism.name.lower().replace("_", " ")]
            + [round(float(counts[mechanism]), 1) for counts in means.values()]
            for mechanism in Mechanism
        ],
    )


def find_most_similar_pair(outcomes: Sequence[Outcome]) -> tuple[float, str, str]:
    """Return the largest fraction of seeds with equal digests, and that pair's labels."""
    return max(
        (float(np.mean(a.columns["digest"] == b.columns["digest"])), a.strategy, b.strategy)
        for a, b in itertools.combinations(outcomes, 2)
    )
