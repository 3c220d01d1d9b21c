"""A search of a strategy's `tunable` parameter ranges, with Optuna."""

import dataclasses
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from plumeswarm.control.strategy import Strategy
from plumeswarm.experiments.batch import Setup, collect_batch
from plumeswarm.experiments.conditions import FIRST_SEED
from plumeswarm.experiments.executor import Pool
from plumeswarm.experiments.result_store import Journal
from plumeswarm.scenario import Scenario
from plumeswarm.utils.errors import ClusterError, InputError, StorageError, suggest_name

FIRST_VALIDATION_SEED = FIRST_SEED // 2
"""The search uses seeds from 0, and the validation of its result uses seeds from this one."""
MAX_TRIALS = 10_000
REDUCTION_FACTOR = 3
"""Of successive halving: each round has this many times the seeds, for this fraction of trials."""
PROBE_SEEDS = 6

type Values = Mapping[str, Any]
type _Episodes = list[tuple[bool, float, int]]
"""The success, time (s) and digest of each seed."""


def _import_optuna() -> Any:
    try:
        import optuna
    except ImportError:
        raise InputError("tune: needs Optuna: pip install 'plumeswarm[tune]'") from None
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna


def get_tunable_ranges(strategy: Strategy, names: Iterable[str] = ()) -> dict[str, Any]:
    """Return Optuna's distribution for each `tunable` parameter, or only for `names`."""
    distributions, ranges = _import_optuna().distributions, {}
    for name, field in type(strategy.params).model_fields.items():
        extra: Any = field.json_schema_extra
        if isinstance(extra, dict) and "tune" in extra:
            low, high = extra["tune"]
            if not low <= high:
                raise InputError(f"{strategy.name}: {name}: low ({low}) is above high ({high})")
            is_integer = field.annotation is int
            factory = (
                distributions.IntDistribution if is_integer else distributions.FloatDistribution
            )
            ranges[name] = factory(low, high, log=low > 0 and high >= 10 * low)
    if not ranges:
        raise InputError(f"{strategy.name}: has no `tunable` parameter")
    for name in sorted(set(names) - ranges.keys()):
        raise InputError(f"{strategy.name}: {name}: is not tunable; {suggest_name(name, ranges)}")
    return {name: ranges[name] for name in names or ranges}


def check_seed_count(seeds: int) -> None:
    """Raise InputError unless `seeds` training seeds end before the validation seeds."""
    if not 1 <= seeds <= FIRST_VALIDATION_SEED:
        raise InputError(f"seeds: must be from 1 to {FIRST_VALIDATION_SEED}, got {seeds}")


@dataclasses.dataclass(frozen=True)
class TrialResult:
    """Parameter values, with their success rate and mean time (s) in each scenario."""

    values: Values
    success_rates: list[float]
    mean_times: list[float]

    @property
    def cost(self) -> float:
        """The geometric mean of `mean_times` (s), in which each scenario has equal weight."""
        return math.exp(np.mean(np.log(np.maximum(self.mean_times, 1e-3))))


class Tuner:
    """A search for the parameter values with the lowest `TrialResult.cost`.

    Several `variants` of one strategy take the seeds in rotation, and get common values. The search
    is deterministic, so it resumes by repeating itself on the episodes stored in `journal`.
    """

    def __init__(
        self,
        pool: Pool,
        scenarios: Sequence[Scenario],
        variants: Sequence[Strategy],
        seeds: int,
        journal: Journal | None = None,
    ) -> None:
        check_seed_count(seeds)
        self._pool, self._scenarios, self._variants = pool, scenarios, variants
        self._seed_count, self._journal = seeds, journal
        self._episodes: dict[str, _Episodes] = journal.load_metadata() if journal else {}
        self.best: TrialResult | None = None
        """The best trial so far that ran on every seed."""

    def _run_seeds(self, values: Values, seeds: range, indices: Iterable[int]) -> list[_Episodes]:
        """Return the episodes of `values` on `seeds`, in each scenario of `indices`."""
        keys = {
            i: json.dumps([i, seeds.start, seeds.stop, sorted(values.items())]) for i in indices
        }
        missing = [index for index, key in keys.items() if key not in self._episodes]
        variants, count = [v.configured(values) for v in self._variants], len(self._variants)
        subsets = [seeds[offset::count] for offset in range(min(count, len(seeds)))]
        work = [
            (Setup(self._scenarios[index], variants[subset[0] % count]), subset)
            for index in missing
            for subset in subsets
        ]
        parts, order = iter(collect_batch(self._pool, work)), np.argsort(np.concatenate(subsets))
        new_episodes = {}
        for index in missing:
            scores = np.concatenate([next(parts) for _ in subsets])[order]
            new_episodes[keys[index]] = scores[["success", "time", "digest"]].tolist()
        if self._journal and new_episodes:
            self._journal.save_metadata(new_episodes)
        self._episodes |= new_episodes
        return [self._episodes[key] for key in keys.values()]

    def _evaluate_values(self, values: Values, seed_ranges: Iterable[range]) -> TrialResult:
        """Return the result of `values` on the union of `seed_ranges`."""
        indices = range(len(self._scenarios))
        rounds = [self._run_seeds(values, seeds, indices) for seeds in seed_ranges if seeds]
        success_rates, mean_times = [], []
        for scenario, *parts in zip(self._scenarios, *rounds, strict=True):
            successes, times, _ = zip(*(episode for part in parts for episode in part), strict=True)
            success_rates.append(float(np.mean(successes)))
            mean_times.append(float(np.where(successes, times, scenario.task.time_limit).mean()))
        return TrialResult(values, success_rates, mean_times)

    def filter_effective_ranges(self, ranges: Values) -> dict[str, Any]:
        """Return the `ranges` of the parameters that change a path on some probe seed."""

        def get_digests(values: Values, seeds: range, scenario_index: int) -> list[int]:
            try:
                (episodes,) = self._run_seeds(values, seeds, [scenario_index])
            except (ClusterError, StorageError):
                raise
            except InputError:  # the strategy rejects this end of the range
                return []
            return [digest for _, _, digest in episodes]

        probe_count = max(PROBE_SEEDS, len(self._variants))
        return {
            name: distribution
            for name, distribution in ranges.items()
            if any(
                get_digests({name: bound}, seeds, index) != get_digests({}, seeds, index)
                for seeds in (range(1), range(1, 1 + probe_count))  # one seed usually suffices
                for bound in (distribution.low, distribution.high)
                for index in range(len(self._scenarios))
            )
        }

    def _run_trial(self, trial: Any, values: Values) -> TrialResult | None:
        """Return the result of `values` on all seeds, or None if Optuna prunes the trial."""
        seed_ranges = [range(0)]
        for step in 1, REDUCTION_FACTOR, REDUCTION_FACTOR**2:
            seed_count = math.ceil(self._seed_count * step / REDUCTION_FACTOR**2)
            seed_ranges.append(range(seed_ranges[-1].stop, seed_count))
            result = self._evaluate_values(values, seed_ranges)
            trial.report(result.cost, step)
            if seed_count < self._seed_count and trial.should_prune():
                return None
        return result

    def run_search(
        self, ranges: Values, trials: int, seed: int, on_trial: Callable[[], None]
    ) -> None:
        """Run `trials` trials within `ranges`, the first with the current values. Sets `best`."""
        optuna, initial = _import_optuna(), self._variants[0].params.model_dump()
        study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=seed % 2**32),
            pruner=optuna.pruners.SuccessiveHalvingPruner(1, REDUCTION_FACTOR),
        )
        study.enqueue_trial({k: min(max(initial[k], r.low), r.high) for k, r in ranges.items()})
        for _ in range(trials):
            trial = study.ask(dict(ranges))
            values = {
                k: v if type(v) is int else float(f"{v:.3g}") for k, v in trial.params.items()
            }
            result = self._run_trial(trial, values) if self._is_valid(values) else None
            if result is None:
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            else:
                study.tell(trial, result.cost)
                self.best = min(self.best or result, result, key=lambda candidate: candidate.cost)
            on_trial()

    def _is_valid(self, values: Values) -> bool:
        try:
            self._variants[0].configured(values)
        except InputError:
            return False
        return True

    def validate_best(self) -> tuple[TrialResult, TrialResult]:
        """Return the results of the initial and the best values on the validation seeds."""
        seeds = [range(FIRST_VALIDATION_SEED, FIRST_VALIDATION_SEED + self._seed_count)]
        best_values = self.best.values if self.best else {}
        return self._evaluate_values({}, seeds), self._evaluate_values(best_values, seeds)
