"""`tune`: a parameter search from its inputs to a saved strategy file, with resumption."""

import contextlib
import dataclasses
import itertools
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from plumeswarm.control.strategy import Strategy
from plumeswarm.engine.episode import StrategyLike
from plumeswarm.experiments import conditions, tuning
from plumeswarm.experiments.batch import Setup, collect_batch, open_pool_for
from plumeswarm.experiments.provenance import Inputs
from plumeswarm.experiments.result_store import Journal, open_journal_file
from plumeswarm.strategies.registry import save_strategy
from plumeswarm.utils.errors import InputError, StorageError
from plumeswarm.utils.hashing import hash_file
from plumeswarm.utils.progress import show_progress
from plumeswarm.visualization.summary import Summary, Table, Text

_PARTIAL_RESULT_KEY = "partial result"
"""The journal's key for the hash of the output file that Ctrl-C saved."""
_FORMATS = {"success": ".1%", "tuned": ".1%", "time (s)": ".1f", "tuned (s)": ".1f"}


@dataclasses.dataclass(frozen=True, repr=False)
class TuningResult:
    """The initial and the best parameter values, evaluated on the validation seeds."""

    initial_strategy: Strategy
    scenario_labels: list[str]
    seeds: range
    before: tuning.TrialResult
    after: tuning.TrialResult

    @property
    def values(self) -> dict[str, Any]:
        """The tuned values by parameter name; empty if they were no better than the initial."""
        return dict(self.after.values) if self.after.cost < self.before.cost else {}

    @property
    def strategy(self) -> Strategy:
        """The strategy with `values`."""
        return self.initial_strategy.configured(self.values)

    def _make_summary(self) -> Summary:
        before, after, initial = self.before, self.after, self.initial_strategy.params
        columns = before.success_rates, after.success_rates, before.mean_times, after.mean_times
        rows = [list(row) for row in zip(self.scenario_labels, *columns, strict=True)]
        changes = [f"{name}: {getattr(initial, name)} -> {v}" for name, v in self.values.items()]
        return Summary(
            title=f"On seeds {self.seeds[0]} to {self.seeds[-1]}, which the search did not see:",
            blocks=[
                Table(columns=["scenario", *_FORMATS], rows=rows, formats=_FORMATS),
                Text(text="\n".join(changes) or "no gain, so the starting values are kept"),
            ],
        )

    def __repr__(self) -> str:
        return self._make_summary().format_text()

    def _repr_html_(self) -> str:
        return self._make_summary().format_html()


def _prepare_output(path: Path) -> Path:
    """Return the journal's path for the output file `path`, whose directory is created."""
    journal_path = path.with_name(f"{path.name}.journal")
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{path}: must end in .yaml, so that it can be loaded as a strategy")
    try:
        if not journal_path.exists():
            _check_not_overwritten(path, None)
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StorageError(f"{path}: {error.strerror}") from None
    return journal_path


def _check_not_overwritten(path: Path, journal: Journal | None) -> None:
    """Raise StorageError if `path` exists, unless it is this search's unedited partial result."""
    partial_hash = journal.load_metadata().get(_PARTIAL_RESULT_KEY, "") if journal else ""
    if os.path.lexists(path) and hash_file(path) != partial_hash:
        raise StorageError(f"{path}: exists, and results are never overwritten")


def tune(
    scenario: conditions.Scenarios,
    strategy: StrategyLike = None,
    trials: int = 60,
    seeds: int = 54,
    *,
    parameters: Sequence[str] = (),
    seed: int = 0,
    overrides: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    cluster: Any = None,
    out: str | Path | None = None,
) -> TuningResult:
    """Search a strategy's `tunable` ranges for the lowest mean time, and return the result.

    Args:
        scenario: A name, a file or a `Scenario`, or a list of them.
        strategy: A name, a file or a `Strategy`; by default the first scenario's own.
        trials: The number of parameter sets to try.
        seeds: The number of episodes per scenario for a trial that is not pruned.
        parameters: The names to tune; by default all that change a path and are not overridden.
        seed: The seed of the search.
        overrides: Values by dotted key, as for `--set`.
        jobs: The number of local workers; by default one per core.
        cluster: A Dask scheduler's address, a cluster, a client, or "local".
        out: A new YAML file for the tuned strategy. Repeating an interrupted call resumes it.
    """
    if not 1 <= trials <= tuning.MAX_TRIALS:
        raise InputError(f"trials: must be from 1 to {tuning.MAX_TRIALS:,}, got {trials}")
    if out is not None and isinstance(strategy, Strategy):
        raise InputError("out: needs `strategy` as a name or a file, to which the YAML file refers")
    tuning.check_seed_count(seeds)
    (source, *other_sources), overrides = conditions.list_scenarios(scenario), overrides or {}
    first, (initial,) = conditions.load_inputs(source, [strategy], overrides)
    scenarios = [
        first,
        *(conditions.load_inputs(s, [initial], overrides)[0] for s in other_sources),
    ]
    labels, origin = conditions.label_scenarios(scenarios), str(strategy or first.strategy.name)
    ranges = tuning.get_tunable_ranges(
        initial, [parameters] if isinstance(parameters, str) else parameters
    )
    path = None if out is None else Path(out)
    journal_path = path and _prepare_output(path)
    setups = [Setup(scenario, initial) for scenario in scenarios]
    for setup in setups:
        setup.compile_episode(0)
    inputs = [Inputs(scenario, initial, {"command": "tune"}) for scenario in scenarios]
    with (
        open_pool_for(setups, jobs, cluster) as pool,
        show_progress(trials, "trials") as update_progress,
        open_journal_file(journal_path, inputs, str(journal_path)) as journal,
    ):
        if path:
            _check_not_overwritten(path, journal)
            journal.check_models(is_finished=False)
            probes = collect_batch(pool, [(setup, range(1)) for setup in setups])
            journal.check_probe(" ".join(f"{scores['digest'][0]:016x}" for scores in probes))
        tuner, completed = (
            tuning.Tuner(pool, scenarios, [initial], seeds, journal),
            itertools.count(1),
        )
        if not parameters:
            fixed_keys = {key.lower() for key in overrides}
            ranges = {k: r for k, r in ranges.items() if f"strategy.{k}" not in fixed_keys}
            ranges = tuner.filter_effective_ranges(ranges)
        try:
            if ranges:
                tuner.run_search(
                    ranges, trials, seed, lambda: update_progress(next(completed), initial.name)
                )
                validation_seeds = range(tuning.FIRST_VALIDATION_SEED, conditions.FIRST_SEED)[
                    :seeds
                ]
                result = TuningResult(initial, labels, validation_seeds, *tuner.validate_best())
        except KeyboardInterrupt:
            if path and tuner.best:
                _save_result(path, origin, initial.configured(tuner.best.values), journal)
                print(f"stopped; the best so far, unvalidated, is in {path}", file=sys.stderr)
            raise
        if path and ranges:
            _save_result(path, origin, result.strategy, journal)
    if journal_path:
        with contextlib.suppress(OSError):
            journal_path.unlink()
    if not ranges:
        raise InputError(f"{initial.name}: no free `tunable` parameter changes any path here")
    return result


def _save_result(path: Path, origin: str, strategy: Strategy, journal: Journal) -> None:
    _check_not_overwritten(path, journal)
    save_strategy(path, origin, strategy)
    journal.save_metadata({_PARTIAL_RESULT_KEY: hash_file(path)})
