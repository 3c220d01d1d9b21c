"""The tables of `reproduce macedo`: results beside the paper's, and tests of its findings."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from plumeswarm.evolution.metrics import Metrics, find_best_index
from plumeswarm.evolution.run import EvolutionRun
from plumeswarm.experiments.outcomes import compute_nan_mean
from plumeswarm.experiments.statistics import compute_wilcoxon_p
from plumeswarm.jit.decorators import Array
from plumeswarm.reproductions.macedo.reference_values import ALPHA, BEST, DIFFERENCES, FINAL
from plumeswarm.visualization.summary import Table

FIELDS = {"S_r": "success_rate", "T_s": "time_share", "D_u": "distance_share"}
METRICS = *FIELDS, "T_d"
TIME = "mean time (s)"
FORMATS = {name: ".1%" for metric in METRICS for name in (metric, f"paper's {metric}")}
FORMATS |= {TIME: ".0f", "episodes a run": ",.0f", "CPU s a run": ".1f", "worst run's S_r": ".1%"}


@dataclasses.dataclass(frozen=True)
class MethodRuns:
    """The runs of one method. Run k of every method has the same seed, so runs are paired."""

    runs: list[EvolutionRun]
    scores: list[Metrics]
    selection_scores: list[Metrics]
    """On the seeds that select the best strategy."""
    diversity: Array

    def get_values(self, metric: str) -> Array:
        """Return each run's value of `metric`: one of `METRICS`, or `TIME`."""
        if metric == "T_d":
            return self.diversity
        return np.array([getattr(s, FIELDS.get(metric, "mean_time")) for s in self.scores])

    def compute_mean(self, metric: str) -> float:
        """Return the mean of `metric` over the runs for which it is defined."""
        return compute_nan_mean(self.get_values(metric))

    def compute_p_value(self, other: "MethodRuns", metric: str) -> float:
        """Return Wilcoxon's signed-rank p value, over the pairs for which `metric` is defined."""
        values, other_values = self.get_values(metric), other.get_values(metric)
        is_paired = np.isfinite(values + other_values)
        return compute_wilcoxon_p(values[is_paired], other_values[is_paired])

    @property
    def best(self) -> int:
        """The index of the run with the best strategy."""
        return find_best_index(self.selection_scores)

    @property
    def episodes(self) -> float:
        """The mean number of episodes per run."""
        return compute_nan_mean(run.episodes for run in self.runs)


type RunsByMethod = Mapping[str, MethodRuns]


def _make_table(caption: str, columns: list[str], rows: list[list[Any]]) -> Table:
    formats = {c: ".2g" if c.startswith("p of") else FORMATS.get(c, "") for c in columns}
    return Table(caption=caption, columns=columns, rows=rows, formats=formats)


def _interleave_values(
    values: list[float], other_values: tuple[float | None, ...] = (None,) * 3
) -> list[Any]:
    return [cell for pair in zip(values, other_values, strict=True) for cell in pair]


def _get_paper_metrics(score: Metrics) -> list[float]:
    return [getattr(score, field) for field in FIELDS.values()]


_METRIC_COLUMNS = [name for metric in FIELDS for name in (metric, f"paper's {metric}")]


def make_final_table(methods: RunsByMethod, references: Mapping[str, Metrics]) -> Table:
    """Return the left half of Table 2: the means over the final strategies."""
    rows = []
    for name, paper in FINAL.items():
        means = [methods[name].compute_mean(metric) for metric in FIELDS]
        rows.append(
            [
                name,
                *_interleave_values(means, paper),
                methods[name].compute_mean("T_d"),
                methods[name].compute_mean(TIME),
            ]
        )
    rows += [
        [name, *_interleave_values(_get_paper_metrics(s)), None, s.mean_time]
        for name, s in references.items()
    ]
    return _make_table(
        "Table 2: the final strategies", ["method", *_METRIC_COLUMNS, "T_d", TIME], rows
    )


def make_best_table(methods: RunsByMethod) -> Table:
    """Return the right half of Table 2: each method's best strategy."""
    rows = []
    for name, (count, *paper) in BEST.items():
        method = methods[name]
        tie_count = sum(
            s.success_rate == method.selection_scores[method.best].success_rate
            for s in method.selection_scores
        )
        rows.append(
            [
                name,
                tie_count,
                count,
                *_interleave_values(_get_paper_metrics(method.scores[method.best]), tuple(paper)),
            ]
        )
    return _make_table(
        "Table 2: the best strategy", ["method", "#", "paper's #", *_METRIC_COLUMNS], rows
    )


def make_tests_table(methods: RunsByMethod) -> Table:
    """Return the tests of each method against Fb."""
    rows = []
    for name in list(FINAL)[1:]:
        method, baseline = methods[name], methods["Fb"]
        p_values = {metric: method.compute_p_value(baseline, metric) for metric in METRICS}
        is_higher = {m: method.compute_mean(m) > baseline.compute_mean(m) for m in METRICS}
        differences = [
            f"{metric} {'higher' if is_higher[metric] else 'lower'}"
            for metric, p in p_values.items()
            if p < ALPHA
        ]
        rows.append([name, *p_values.values(), ", ".join(differences) or "none"])
    columns = ["method", *(f"p of {metric}" for metric in METRICS), "significant"]
    return _make_table(f"Wilcoxon tests against Fb; significant under {ALPHA:.4f}", columns, rows)


def _format_comparison(method: MethodRuns, baseline: MethodRuns, metric: str) -> str:
    p = method.compute_p_value(baseline, metric)
    mean, baseline_mean = method.compute_mean(metric), baseline.compute_mean(metric)
    return f"{metric} {mean:.1%} against Fb's {baseline_mean:.1%}, p = {p:.2g}"


def _evaluate_findings(methods: RunsByMethod) -> Iterator[list[str]]:
    baseline, f2 = methods["Fb"], methods["F2"]
    for name, metric, sign, claim in DIFFERENCES:
        agrees = sign * (methods[name].compute_mean(metric) - baseline.compute_mean(metric)) > 0
        result = (
            "holds"
            if methods[name].compute_p_value(baseline, metric) < ALPHA
            else "not significant"
        )
        yield [
            claim,
            result if agrees else "does not hold",
            _format_comparison(methods[name], baseline, metric),
        ]
    differing = [metric for metric in METRICS if f2.compute_p_value(baseline, metric) < ALPHA]
    yield [
        "F2 is level with Fb, on a third of the episodes",
        "does not hold" if differing else "holds",
        "; ".join(_format_comparison(f2, baseline, metric) for metric in differing or ["S_r"]),
    ]
    above = [
        name for name in FINAL if methods[name].compute_mean("S_r") > baseline.compute_mean("S_r")
    ]
    yield [
        "Only F2 has a higher mean S_r than Fb",
        "holds" if above == ["F2"] else "does not hold",
        f"above Fb: {', '.join(above) or 'none'}",
    ]
    values, other_values = (method.scores[method.best].success_rate for method in (f2, baseline))
    yield [
        "F2's best strategy is more robust than Fb's",
        "holds" if values > other_values else "does not hold",
        f"S_r {values:.1%} against Fb's {other_values:.1%}",
    ]


def make_findings_table(methods: RunsByMethod) -> Table:
    """Return the paper's claims, each with its result and evidence."""
    return _make_table(
        "The paper's findings", ["finding", "here", "evidence"], list(_evaluate_findings(methods))
    )


def make_extension_table(methods: RunsByMethod, equal_budgets: Mapping[str, str]) -> Table:
    """Return, per budget: the paper's method, its fresh-instance control, and `race`."""
    rows = []
    for race_name, paper_name in equal_budgets.items():
        previous = None
        for name in paper_name, f"{paper_name}-fresh", race_name:
            method = methods[name]
            p_values = [previous and method.compute_p_value(previous, m) for m in ("S_r", TIME)]
            cost = method.episodes, compute_nan_mean(run.cpu_seconds for run in method.runs)
            rates = method.compute_mean("S_r"), min(method.get_values("S_r"))
            rows.append([name, *cost, *rates, method.compute_mean(TIME), *p_values])
            previous = method
    columns = ["method", "episodes a run", "CPU s a run", "S_r", "worst run's S_r", TIME]
    caption = (
        "Beyond the paper: new instances in each generation, then race, at similar episode "
        "budgets. Each p is uncorrected, against the row above"
    )
    return _make_table(caption, [*columns, "p of S_r", "p of time"], rows)
