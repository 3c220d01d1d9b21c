"""The conditions of an experiment: each strategy, in each scenario, at each point of a sweep."""

import dataclasses
import functools
import itertools
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from plumeswarm.control.strategy import Strategy
from plumeswarm.engine.episode import ScenarioLike, StrategyLike
from plumeswarm.experiments.batch import Setup
from plumeswarm.experiments.provenance import Inputs
from plumeswarm.scenario import Scenario, load_scenario
from plumeswarm.strategies.registry import load_strategy, resolve_strategy
from plumeswarm.utils.errors import InputError, suggest_name
from plumeswarm.utils.yaml_loader import parse_yaml
from plumeswarm.world.world import validate_seed

FIRST_SEED = 1000
"""The first seed on which results are reported. Tuning uses lower seeds."""
BLIND_STRATEGIES = ("random-walk", "lawnmower")
MAX_BASELINE_SEEDS = 100
MAX_SEEDS = 10_000_000
MAX_STRATEGIES = 100
MAX_CONDITIONS = 5_000

type Scenarios = Sequence[ScenarioLike] | ScenarioLike
type Strategies = Sequence[StrategyLike] | Mapping[str, StrategyLike] | StrategyLike


@dataclasses.dataclass(frozen=True)
class Condition:
    """One setup on a range of seeds: a row of a results table."""

    label: str
    setup: Setup
    seeds: range
    sweep_values: dict[str, Any]
    """The value of each swept key."""
    is_baseline: bool = False
    """Whether it is a blind strategy added for reference: shown, but not tested or exported."""
    scenario_label: str = ""
    """A unique name for its scenario; empty unless the experiment has several."""

    @functools.cached_property
    def inputs(self) -> Inputs:
        """All that determines its results."""
        settings = {
            "strategy": self.label,
            "first_seed": self.seeds.start,
            "seeds": len(self.seeds),
        }
        return Inputs(self.setup.scenario, self.setup.strategy, settings)

    @property
    def key_columns(self) -> dict[str, Any]:
        """The leading columns of its episodes in a table, by column name."""
        scenario = {"scenario": self.scenario_label} if self.scenario_label else {}
        sweep = {key: format_sweep_value(value) for key, value in self.sweep_values.items()}
        return scenario | {"strategy": self.label} | sweep


def format_sweep_value(value: Any) -> Any:
    """Return a swept value as a table cell: a number or text unchanged, anything else as JSON."""
    return value if isinstance(value, int | float | str) else json.dumps(value)


def make_seed_range(count: int, first: int) -> range:
    """Return the range of `count` seeds that starts at `first`."""
    if not 1 <= count <= MAX_SEEDS:
        raise InputError(f"seeds: must be from 1 to {MAX_SEEDS:,}, got {count}")
    return range(validate_seed(first), validate_seed(first + count - 1) + 1)


def parse_sweeps(assignments: Iterable[str]) -> dict[str, list[Any]]:
    """Return the values of `--sweep dotted.key=A,B,C` options by key. The values are YAML."""
    sweeps = {}
    for assignment in assignments:
        key, separator, text = (part.strip() for part in assignment.partition("="))
        if not separator or not key:
            raise InputError(f"--sweep {assignment}: expected KEY=A,B, such as robots.count=2,4,8")
        if key in sweeps:
            raise InputError(f"--sweep {key}: is given twice")
        values = parse_yaml(f"[{text}]", f"--sweep {key}")
        if not isinstance(values, list):
            raise InputError(f"--sweep {key}: expected comma-separated values, got {text!r:.60}")
        sweeps[key] = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    return sweeps


def _expand_sweep(sweep: Mapping[str, Iterable[Any]], rows_per_point: int) -> list[dict[str, Any]]:
    """Return every combination of the values in `sweep`, with NumPy values as Python's."""
    axes = {key: [getattr(v, "tolist", lambda v=v: v)() for v in sweep[key]] for key in sweep}
    if (row_count := rows_per_point * math.prod(map(len, axes.values()))) > MAX_CONDITIONS:
        raise InputError(
            f"the scenarios, strategies and sweep give {row_count:,} rows; "
            f"the limit is {MAX_CONDITIONS:,}"
        )
    for key, values in axes.items():
        if not values or len(set(map(repr, values))) < len(values):
            raise InputError(f"sweep: {key}: needs one or more distinct values, got {values!r:.60}")
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def _label_strategies(strategies: Strategies) -> dict[str, StrategyLike]:
    """Return the strategies by the names that the caller used; the scenario's own has label ""."""
    if isinstance(strategies, Mapping):
        return dict(strategies) or {"": None}
    if strategies is None or isinstance(strategies, Strategy | str | Path):
        strategies = [strategies]
    labelled: dict[str, StrategyLike] = {}
    for choice in strategies:
        name = choice.name if isinstance(choice, Strategy) else str(choice or "")
        labelled[f"{name} ({len(labelled) + 1})" if name in labelled else name] = choice
    return labelled or {"": None}


def list_scenarios(scenarios: Scenarios) -> list[ScenarioLike]:
    """Return one scenario or a sequence of them as a non-empty list."""
    is_single = isinstance(scenarios, Scenario | str | Path | Mapping)
    sources: list[Any] = [scenarios] if is_single else list(scenarios)  # type: ignore[arg-type]
    if not sources:
        raise InputError("scenario: expected one or more, got none")
    return sources


def label_scenarios(scenarios: Sequence[Scenario]) -> list[str]:
    """Return a unique label for each scenario: its name, else its file, else a numbered name."""
    for index, scenario in enumerate(scenarios):
        if any(
            scenario.model_dump() == s.model_dump()
            for s in scenarios[:index]
            if s.name == scenario.name
        ):
            raise InputError(f"{scenario.origin}: is given twice")
    for labels in [s.name for s in scenarios], [s.origin for s in scenarios]:
        if len(set(filter(None, labels))) == len(labels):
            return labels
    return [f"{scenario.name} ({number})" for number, scenario in enumerate(scenarios, 1)]


def _is_parameter(key: str) -> bool:
    return key.lower().startswith("strategy.") and key.lower() != "strategy.name"


def load_inputs(
    source: ScenarioLike, choices: Iterable[StrategyLike], overrides: Mapping[str, Any]
) -> tuple[Scenario, list[Strategy]]:
    """Return the scenario and strategies. An override `strategy.KEY` applies to each with KEY."""
    scenario = load_scenario(source, {k: v for k, v in overrides.items() if not _is_parameter(k)})
    values = {k.lower().partition(".")[2]: v for k, v in overrides.items() if _is_parameter(k)}
    strategies = [resolve_strategy(scenario, choice) for choice in choices]
    all_fields = [type(strategy.params).model_fields for strategy in strategies]
    known_keys = set[str]().union(*all_fields)
    for key in sorted(values.keys() - known_keys):
        hint = suggest_name(key, known_keys)
        raise InputError(f"{scenario.origin}: strategy.{key}: unknown key; {hint}")
    return scenario, [
        strategy.configured({k: v for k, v in values.items() if k in fields}, "", "strategy")
        for strategy, fields in zip(strategies, all_fields, strict=True)
    ]


def make_conditions(
    scenarios: Scenarios,
    strategies: Strategies,
    seeds: range,
    overrides: Mapping[str, Any],
    sweep: Mapping[str, Iterable[Any]],
    baselines: bool,
) -> list[Condition]:
    """Return the conditions, ordered by scenario, then by point of the sweep, then by strategy."""
    sources, choices = list_scenarios(scenarios), _label_strategies(strategies)
    if len(choices) > MAX_STRATEGIES:
        raise InputError(f"strategies: got {len(choices)}; the limit is {MAX_STRATEGIES}")
    points = _expand_sweep(sweep, len(sources) * len(choices))
    loaded = [
        [load_inputs(source, choices.values(), {**overrides, **point}) for point in points]
        for source in sources
    ]
    labels = label_scenarios([rows[0][0] for rows in loaded]) if len(sources) > 1 else [""]
    conditions = []
    for scenario_label, rows in zip(labels, loaded, strict=True):
        for point, (scenario, resolved) in zip(points, rows, strict=True):
            for label, strategy in zip(choices, resolved, strict=True):
                setup, label = Setup(scenario, strategy), label or strategy.name
                conditions.append(Condition(label, setup, seeds, point, False, scenario_label))
            for name in BLIND_STRATEGIES if baselines else ():
                if name not in [strategy.name for strategy in resolved]:
                    setup, subset = Setup(scenario, load_strategy(name)), seeds[:MAX_BASELINE_SEEDS]
                    conditions.append(Condition(name, setup, subset, point, True, scenario_label))
    _check_same_strategies(conditions)
    return conditions


def _check_same_strategies(conditions: Sequence[Condition]) -> None:
    """Refuse scenarios whose default strategies differ, because their rows cannot be pooled."""
    groups = itertools.groupby(conditions, lambda condition: condition.scenario_label)
    (first_scenario, expected), *others = ((name, [c.label for c in rows]) for name, rows in groups)
    for scenario, labels in others:
        for first_label, label in zip(expected, labels, strict=False):
            if label != first_label:
                raise InputError(
                    f"{scenario} uses the strategy {label}, and {first_scenario} uses "
                    f"{first_label}; name the strategies to compare"
                )
