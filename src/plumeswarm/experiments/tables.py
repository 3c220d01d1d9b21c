"""Tables of outcomes and paired tests."""

from collections.abc import Sequence

from plumeswarm.experiments import statistics
from plumeswarm.experiments.conditions import BLIND_STRATEGIES, format_sweep_value
from plumeswarm.experiments.outcomes import Outcome
from plumeswarm.experiments.paired_tests import PairedTest
from plumeswarm.visualization.summary import Table

OUTCOME_FORMATS = {
    "seeds": "",
    "success": ".1%",
    "95% interval": "",
    "time (s)": ".1f",
    "+-": ".1f",
    "found": ".2f",
    "path/bound": ".1f",
    "false": ".2f",
    "collisions": ".1f",
}
ERROR_COLUMN = "error (m)"
PAIRED_TEST_FORMATS = {
    "A": "",
    "B": "",
    "success A-B": "+.1%",
    "p (success)": ".2g",
    "time A-B (s)": "+.1f",
    "p (time)": ".2g",
    "better": "",
}
NO_WINNER = "no significant difference"
LEGEND = (
    "Means are over all episodes; a failure counts as the time limit. The success interval is "
    "Wilson's, and +- is the 95% margin of the mean time. path/bound is one robot's path length "
    "over the straight line to the farthest source. Blind strategies ignore their gas sensor."
)
ERROR_LEGEND = f" {ERROR_COLUMN} is the mean distance from a found source to its declaration."
POOLED_LEGEND = (
    " In the pooled table each scenario has equal weight, and both intervals are widened to "
    "Student's over the scenarios' means, so that they describe other scenarios of this kind."
)


def is_blind(outcome: Outcome) -> bool:
    """Return whether the strategy of `outcome` is a baseline that ignores its gas sensor."""
    return outcome.condition.setup.strategy.name in BLIND_STRATEGIES


def get_display_name(outcome: Outcome) -> str:
    """Return the strategy's label in tables and plots."""
    return f"{outcome.strategy} (blind)" if is_blind(outcome) else outcome.strategy


def compute_success_interval(outcome: Outcome) -> tuple[float, float]:
    """Return the 95% interval of the success rate, with episodes grouped by scenario."""
    return statistics.compute_grouped_rate_interval([part.successes for part in outcome.parts])


def compute_time_margin(outcome: Outcome) -> float:
    """Return the 95% margin (s) of the mean time, with episodes grouped by scenario."""
    return statistics.compute_grouped_margin([part.times for part in outcome.parts])


def make_outcome_table(
    caption: str, outcomes: Sequence[Outcome], keys: Sequence[str] = ()
) -> Table:
    """Return a table with a row per outcome, whose first columns are the swept `keys`."""
    has_errors = any(outcome.localisation_error is not None for outcome in outcomes)
    formats = OUTCOME_FORMATS | ({ERROR_COLUMN: ".2f"} if has_errors else {})
    rows = [
        [
            *(format_sweep_value(outcome.condition.sweep_values[key]) for key in keys),
            get_display_name(outcome),
            len(outcome.condition.seeds),
            outcome.success_rate,
            "{:.1%} to {:.1%}".format(*compute_success_interval(outcome)),
            outcome.mean_time,
            compute_time_margin(outcome),
            outcome.found,
            outcome.path_ratio,
            outcome.false_declarations,
            outcome.collisions,
            *[outcome.localisation_error] * has_errors,
        ]
        for outcome in outcomes
    ]
    columns = [*keys, "strategy", *formats]
    return Table(
        caption=caption, columns=columns, rows=rows, formats=formats | dict.fromkeys(keys, "")
    )


def make_paired_test_table(tests: Sequence[PairedTest], keys: Sequence[str] = ()) -> Table:
    """Return a table with a row per pair, whose first columns are the swept `keys`."""
    rows = [
        [
            *(format_sweep_value(test.first.condition.sweep_values[key]) for key in keys),
            test.first.strategy,
            test.second.strategy,
            test.first.success_rate - test.second.success_rate,
            test.success_p,
            test.time_difference,
            test.time_p,
            test.winner.strategy if test.winner else NO_WINNER,
        ]
        for test in tests
    ]
    methods = "McNemar's on success and Wilcoxon's on time"
    if scenario_count := len(tests[0].first.scenarios):
        methods = f"Wilcoxon's on the means of the {scenario_count} scenarios"
        if 2 * len(tests) * 2 / 2**scenario_count >= statistics.SIGNIFICANCE_LEVEL:
            methods += " (too few for any difference to be significant)"
    caption = (
        f"Paired tests at the {statistics.SIGNIFICANCE_LEVEL:.0%} significance level: {methods}, "
        f"with Holm's correction over all {2 * len(tests)}"
    )
    formats = PAIRED_TEST_FORMATS | dict.fromkeys(keys, "")
    return Table(caption=caption, columns=[*keys, *PAIRED_TEST_FORMATS], rows=rows, formats=formats)
