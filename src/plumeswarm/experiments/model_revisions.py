"""Revision numbers of the models whose results a journal can hold.

Increment a model's revision when the same inputs and seed give a different episode than in the
previous release. A directory that was written with another revision still opens, but is not
resumed. Every model has revision 1 in release 0.1.0.
"""

from collections.abc import Callable
from typing import NamedTuple

from plumeswarm.control.strategy import Strategy
from plumeswarm.scenario import Scenario


class Model(NamedTuple):
    """A part of the simulator or a built-in strategy."""

    revision: int
    is_used: Callable[[Scenario, Strategy], bool]


def _has_step(strategy: Strategy, name: str) -> bool:
    """Return whether `strategy` is the built-in step function `name`, with any parameters."""
    return strategy.is_built_in and strategy.step.__name__ == name


MODELS = {
    "the solved wind among walls": Model(
        revision=2,
        is_used=lambda scenario, _: (
            scenario.arena.has_obstacles or bool(scenario.wind.inlets or scenario.wind.outlets)
        ),
    ),
    "the gas among walls, vents or a wind file": Model(
        revision=2,
        is_used=lambda scenario, _: scenario.has_gridded_wind,
    ),
    "the default declarer": Model(
        revision=2,
        is_used=lambda scenario, strategy: (
            scenario.task.rule == "declare" and not strategy.declares
        ),
    ),
    "bayes-swarm among walls": Model(
        revision=2,
        is_used=lambda scenario, strategy: (
            scenario.arena.has_obstacles and _has_step(strategy, "bayes_swarm")
        ),
    ),
    "infotaxis": Model(
        revision=2,
        is_used=lambda _, strategy: _has_step(strategy, "infotaxis"),
    ),
}


def get_model_revisions(scenario: Scenario, strategy: Strategy) -> dict[str, int]:
    """Return the revision of each model that `strategy` uses in `scenario`, by model name."""
    return {
        name: model.revision for name, model in MODELS.items() if model.is_used(scenario, strategy)
    }
