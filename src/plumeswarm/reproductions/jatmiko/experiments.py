"""The conditions of the paper's experiments. Values that it does not state are our choice."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from plumeswarm.control.strategy import Strategy
from plumeswarm.experiments.batch import Setup
from plumeswarm.experiments.conditions import BLIND_STRATEGIES, Condition
from plumeswarm.scenario import load_scenario
from plumeswarm.strategies.registry import load_strategy, load_untuned_strategy

STEADY_ONE = "one robot, steady wind"
SHIFTING_ONE = "one robot, shifting wind"
UNSTABLE_ONE = "one robot, unstable wind"
UNSTABLE = "three robots, unstable wind"
OPPOSING_STATIC = "opposing, static wind"
OPPOSING_DYNAMIC = "opposing, dynamic wind"
OPPOSING_BLOWER = "opposing, swivelling blower"
PARALLEL_STATIC = "parallel, static wind"
SINGLE = "one source, one change at a time"
ABLATION = "the ladder"
OPEN = "sources left open"
TABLE_2 = "Table 2"
ABLATION_WITH_ADDITIONS = "the ladder, with our additions"
TABLE_2_WITH_ADDITIONS = "Table 2, with our additions"

COMBINATIONS = ("jatmiko-base", *(f"jatmiko-{number}" for number in range(1, 8)))
UPWIND = {"upwind_gain": 1.0}
ADDITIONS = {"upwind_best": True, "fresh_fitness": True, "ignore_known": True}
"""Our additions to the fitness. They leave the paper's equations of motion unchanged."""
BLOWER = {"wind.swivel_deg": 30, "wind.swivel_period": 60}
ABLATION_STEPS: dict[str, dict[str, Any]] = {
    "standard PSO": {},
    "+ detect and respond": {"detect_respond": True},
    "+ wind rules I and II": {"wind_forbidden": True, "wind_braking": True},
    "+ declare and close": {"forget_found": True},
    "+ charged robots": {"charged": True},
    "+ spread phase": {"spread_phase": True},
    "+ parallel niches": {"niche_size": 7},
    "+ main robot and draft": {"main_robot": True, "draft": True},
    "+ main robot movement": {"main_follows_best": True},
    "+ charge limit": {"charge_limit": True},
}
"""Each step keeps the switches of the preceding steps."""


@dataclasses.dataclass(frozen=True)
class Experiment:
    """Strategies that are compared in one scenario."""

    name: str
    scenario: str
    overrides: Mapping[str, Any]
    strategies: Mapping[str, Strategy]

    def make_conditions(self, seeds: range) -> list[Condition]:
        """Return a condition for each strategy and each blind baseline."""
        scenario = load_scenario(self.scenario, self.overrides)
        return [
            Condition(label, Setup(scenario, strategy), seeds, {"experiment": self.name})
            for label, strategy in {
                **self.strategies,
                **_load_strategies(*BLIND_STRATEGIES),
            }.items()
        ]


def _load_strategies(*names: str) -> dict[str, Strategy]:
    return {name: load_strategy(name) for name in names}


def _enable_additions(strategies: Mapping[str, Strategy]) -> dict[str, Strategy]:
    return {label: strategy.configured(ADDITIONS) for label, strategy in strategies.items()}


def make_ablation_strategies() -> dict[str, Strategy]:
    """Return the strategy of each ablation step, by label, all with Table 2's constants."""
    complete, standard = load_strategy("niche-pso"), load_strategy("pso").params
    strategy = complete.configured(
        {k: getattr(standard, k) for step in ABLATION_STEPS.values() for k in step}
    )
    strategies = {}
    for label, switches in ABLATION_STEPS.items():
        strategies[label] = strategy = strategy.configured(switches)
    return strategies


def make_experiments() -> list[Experiment]:
    """Return all experiments, in the paper's order."""
    pso, zigzag = {"pso": load_untuned_strategy("pso")}, _load_strategies("zigzag")
    one_robot, steady, unstable = (
        {"robots.count": 1},
        {"wind.meander_deg": 0},
        {"wind.meander_deg": 45},
    )
    side_wall = {"robots.start": [{"x": [1.5, 4.4], "y": [0.3, 0.9]}]}
    changed = {
        "pso + wind rule I": pso["pso"].configured({"wind_forbidden": True}),
        "pso + wind rule II": pso["pso"].configured({"wind_braking": True}),
        "pso + Gong's weights": pso["pso"].configured({"wind_weights": True}),
        "pso + upwind term (ours)": pso["pso"].configured(UPWIND),
        "pso + our additions": pso["pso"].configured(ADDITIONS),
    }
    niches = _load_strategies("parallel-pso", "niche-pso", "ranged-niche-pso", "adaptive-niche-pso")
    ranged = niches["ranged-niche-pso"]
    niches["ranged + per-niche charges"] = ranged.configured({"niche_charges": True})
    niches["ranged, switched off"] = ranged.configured({"ranged": False, "taboo": False})
    ladder, table_2 = make_ablation_strategies(), _load_strategies(*COMBINATIONS)
    return [
        Experiment(STEADY_ONE, "lab", one_robot | steady, zigzag),
        Experiment(SHIFTING_ONE, "lab", one_robot, zigzag),
        Experiment(UNSTABLE_ONE, "lab", one_robot | unstable, zigzag),
        Experiment(UNSTABLE, "lab", unstable, pso),
        Experiment(OPPOSING_STATIC, "lab", steady, pso),
        Experiment(OPPOSING_DYNAMIC, "lab", {}, pso),
        Experiment(OPPOSING_BLOWER, "lab", steady | BLOWER, pso),
        Experiment(PARALLEL_STATIC, "lab", {**steady, **side_wall}, pso),
        Experiment(SINGLE, "lab", {}, pso | changed | _load_strategies("dr-pso", "charged-pso")),
        Experiment(ABLATION, "hall", {}, ladder),
        Experiment(ABLATION_WITH_ADDITIONS, "hall", {}, _enable_additions(ladder)),
        Experiment(OPEN, "hall", {"task.close_found": False}, niches),
        Experiment(TABLE_2, "hall", {}, table_2),
        Experiment(TABLE_2_WITH_ADDITIONS, "hall", {}, _enable_additions(table_2)),
    ]
