"""`compare`: strategies on the same seeds, with confidence intervals and paired tests.

SciPy, Matplotlib and pandas each take up to a second to import, so they are imported on first use.
"""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plumeswarm.experiments import conditions, tables
from plumeswarm.experiments.outcomes import Outcome, pool_outcomes
from plumeswarm.experiments.paired_tests import PairedTest, run_paired_tests
from plumeswarm.experiments.runner import EPISODES_FILE, MAX_LOADED_EPISODES, run_conditions
from plumeswarm.utils.errors import InputError
from plumeswarm.visualization import summary

if TYPE_CHECKING:
    import pandas as pd

MAX_PAIRS = 500
"""Above this number of pairs, each strategy is tested only against the first."""


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison:
    """A sequence of outcomes: one per strategy and point of the sweep, pooled over scenarios."""

    rows: list[Outcome]
    """The outcomes, including the blind baselines that were added for reference."""

    @functools.cached_property
    def _requested(self) -> list[Outcome]:
        return [outcome for outcome in self.rows if not outcome.condition.is_baseline]

    def __iter__(self) -> Iterator[Outcome]:
        return iter(self._requested)

    def __len__(self) -> int:
        return len(self._requested)

    def __getitem__(self, index: int) -> Outcome:
        return self._requested[index]

    @functools.cached_property
    def scenarios(self) -> "dict[str, Comparison]":
        """The comparison within each scenario, by scenario name."""
        return {
            label: Comparison([row.scenarios[label] for row in self.rows])
            for label in self[0].scenarios
        } or {self[0].condition.setup.scenario.name: self}

    @functools.cached_property
    def paired_tests(self) -> list[PairedTest]:
        """The tests between the strategies at each point of the sweep."""
        by_point = itertools.groupby(self, lambda outcome: outcome.condition.sweep_values)
        groups = [list(group) for _, group in by_point]
        pairs = [pair for group in groups for pair in itertools.combinations(group, 2)]
        if len(pairs) > MAX_PAIRS:
            pairs = [(first, other) for first, *others in groups for other in others]
        return run_paired_tests(pairs)

    def as_list(self) -> list[dict[str, Any]]:
        """Return the list that `--json` prints."""
        return [outcome.as_dict() for outcome in self]

    def to_dataframe(self) -> "pd.DataFrame":
        """Return a table with one row per episode and the columns of `episodes.csv`."""
        import pandas as pd

        parts = [part for comparison in self.scenarios.values() for part in comparison]
        if not parts[0].columns:
            raise InputError(
                f"to_dataframe: the limit is {MAX_LOADED_EPISODES:,} episodes; "
                f"pass `out` to `compare`, and read {EPISODES_FILE} in that directory"
            )
        frames = (pd.DataFrame(part.condition.key_columns | part.columns) for part in parts)
        return pd.concat(frames, ignore_index=True)

    def _make_tables(self) -> list[summary.Table]:
        keys = list(self[0].condition.sweep_values)
        tests = (
            [tables.make_paired_test_table(self.paired_tests, keys)] if self.paired_tests else []
        )
        return [tables.make_outcome_table("", self.rows, keys), *tests]

    def _make_summary(self, figures: Iterable[summary.Figure] = ()) -> summary.Summary:
        first, (outcome_table, *test_tables) = self[0], self._make_tables()
        condition, blocks = first.condition, list[summary.Block]()
        legend = tables.LEGEND + tables.ERROR_LEGEND * (
            tables.ERROR_COLUMN in outcome_table.columns
        )
        subject = condition.setup.scenario.name
        if first.scenarios:
            subject, legend = (
                f"{len(first.scenarios)} scenarios",
                legend + tables.POOLED_LEGEND,
            )
            for label, comparison in self.scenarios.items():
                blocks += [summary.Text(heading=label), *comparison._make_tables()]
            blocks.append(summary.Text(heading=f"Pooled over {subject}"))
        elif not condition.sweep_values:
            legend = f"The straight line takes {first.bound:.1f} s on average. {legend}"
        blocks += [outcome_table, summary.Text(text=legend), *test_tables, *figures]
        title = f"{subject}: seeds {condition.seeds[0]} to {condition.seeds[-1]}"
        return summary.Summary(title=title, blocks=blocks, data=self.as_list())

    def __repr__(self) -> str:
        return self._make_summary().format_text()

    def _repr_html_(self) -> str:
        return self._make_summary().format_html()


def compare(
    scenario: conditions.Scenarios,
    strategies: conditions.Strategies = None,
    seeds: int = 100,
    *,
    first_seed: int = conditions.FIRST_SEED,
    overrides: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Iterable[Any]] | None = None,
    baselines: bool = False,
    jobs: int | None = None,
    cluster: Any = None,
    out: str | Path | None = None,
) -> Comparison:
    """Run every strategy on the same seeds, and return their outcomes.

    Args:
        scenario: A name, a file or a `Scenario`, or a list of them, whose results are pooled.
        strategies: Names, files or `Strategy` objects, or a mapping from labels to them.
        seeds: The number of episodes per strategy, scenario and point of the sweep.
        first_seed: The first of those consecutive seeds.
        overrides: Values by dotted key, as for `--set`.
        sweep: Lists of values by dotted key. Every combination is run.
        baselines: Whether to add the blind strategies to the tables.
        jobs: The number of local workers; by default one per core.
        cluster: A Dask scheduler's address, a cluster, a client, or "local".
        out: A directory for the episodes and plots. Repeating the call resumes from it.
    """
    directory = None if out is None else Path(out)
    seed_range = conditions.make_seed_range(seeds, first_seed)
    all_conditions = conditions.make_conditions(
        scenario, strategies, seed_range, overrides or {}, sweep or {}, baselines
    )
    with run_conditions(all_conditions, jobs, cluster, directory) as outcomes:
        if all_conditions[0].scenario_label:
            row_count = len(outcomes) // len({c.scenario_label for c in all_conditions})
            outcomes = [pool_outcomes(outcomes[row::row_count]) for row in range(row_count)]
        comparison = Comparison(outcomes)
        if directory and not (directory / summary.SUMMARY_FILE).exists():
            from plumeswarm.experiments.plots import save_comparison_figures

            figures = save_comparison_figures(directory, outcomes)
            comparison._make_summary(figures).save_json(directory)
    return comparison
