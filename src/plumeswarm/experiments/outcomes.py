"""The aggregated results of one strategy, in one scenario or pooled over several."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from plumeswarm.experiments.conditions import Condition
from plumeswarm.experiments.result_store import COLUMNS, Journal
from plumeswarm.jit.decorators import Array

MEAN_COLUMNS = "found", "false_declarations", "collisions", "distance", "bound"
_COLUMN_TYPES: dict[str, type] = {
    **dict.fromkeys(("seed", "found", "sources", "false_declarations", "collisions"), int),
    **dict.fromkeys(("digest", "declarations"), object),
    "success": bool,
}


@dataclasses.dataclass(frozen=True)
class Outcome:
    """The results of one strategy. Means are over all episodes, including failures."""

    condition: Condition = dataclasses.field(repr=False)
    """For a pooled outcome, that of the first scenario."""
    strategy: str
    successes: Array = dataclasses.field(repr=False)
    """By seed; for a pooled outcome, by scenario and then by seed."""
    times: Array = dataclasses.field(repr=False)
    """In s, ordered as `successes`. A failed episode counts as the time limit."""
    found: float
    false_declarations: float
    collisions: float
    distance: float
    """The total path length of all robots, in m."""
    bound: float
    """The straight-line travel time to the farthest source, in s."""
    localisation_error: float | None = None
    """The mean, in m, over the episodes in which a declaration found a source; None if none did."""
    scenarios: "dict[str, Outcome]" = dataclasses.field(default_factory=dict, repr=False)
    """For a pooled outcome, the outcome in each scenario, by scenario label."""
    columns: dict[str, Array] = dataclasses.field(default_factory=dict, repr=False)
    """The journal's columns, if they were loaded."""

    @property
    def episodes(self) -> int:
        """The number of episodes."""
        return int(self.times.size)

    @property
    def success_rate(self) -> float:
        """The fraction of episodes that succeeded."""
        return float(self.successes.mean())

    @property
    def mean_time(self) -> float:
        """The mean of `times`, in s."""
        return float(self.times.mean())

    @property
    def parts(self) -> "list[Outcome]":
        """The outcome in each scenario: only itself, unless it is pooled."""
        return list(self.scenarios.values()) or [self]

    @property
    def path_ratio(self) -> float:
        """One robot's path length divided by the straight line to the farthest source."""
        if self.scenarios:
            return compute_nan_mean(part.path_ratio for part in self.parts)
        robots = self.condition.setup.scenario.robots
        straight_distance = self.bound * robots.max_speed
        return self.distance / robots.count / straight_distance if self.bound > 0 else math.nan

    def as_dict(self) -> dict[str, Any]:
        """Return the entry that `--json` prints."""
        keys = "episodes", "success_rate", "mean_time", "false_declarations", "localisation_error"
        entry = {"strategy": self.strategy} | {key: getattr(self, key) for key in keys}
        if self.condition.sweep_values:
            entry["sweep"] = self.condition.sweep_values
        if self.scenarios:
            entry["scenarios"] = [
                {"scenario": label} | {key: getattr(part, key) for key in keys}
                for label, part in self.scenarios.items()
            ]
        return entry


def compute_nan_mean(values: Iterable[float]) -> float:
    """Return the mean of the `values` that are not NaN, or NaN if there are none."""
    numbers = np.fromiter(values, float)
    return math.nan if np.isnan(numbers).all() else float(np.nanmean(numbers))


def load_outcome(journal: Journal, index: int, condition: Condition, keep_columns: bool) -> Outcome:
    """Return the outcome of the condition at `index` in `journal`."""
    names = COLUMNS if keep_columns else ("success", "time", "localisation_error", *MEAN_COLUMNS)
    columns = {
        name: journal.read_column(index, name, _COLUMN_TYPES.get(name, float)) for name in names
    }
    successes, error = columns["success"], compute_nan_mean(columns["localisation_error"])
    times = np.where(successes, columns["time"], condition.setup.scenario.task.time_limit)
    means: dict[str, Any] = {name: float(columns[name].mean()) for name in MEAN_COLUMNS}
    return Outcome(
        condition,
        condition.label,
        successes,
        times,
        localisation_error=None if math.isnan(error) else error,
        columns=columns if keep_columns else {},
        **means,
    )


def pool_outcomes(parts: Sequence[Outcome]) -> Outcome:
    """Return one strategy's outcome over several scenarios, each of which has equal weight."""
    errors = [part.localisation_error for part in parts if part.localisation_error is not None]
    means: dict[str, Any] = {
        name: float(np.mean([getattr(part, name) for part in parts])) for name in MEAN_COLUMNS
    }
    return Outcome(
        parts[0].condition,
        parts[0].strategy,
        np.concatenate([part.successes for part in parts]),
        np.concatenate([part.times for part in parts]),
        localisation_error=float(np.mean(errors)) if errors else None,
        scenarios={part.condition.scenario_label: part for part in parts},
        **means,
    )
