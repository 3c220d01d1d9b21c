"""`reproduce macedo`: the paper's experiment on `field`, extended with `race` and controls."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from plumeswarm.evolution import export, metrics, plots
from plumeswarm.evolution.config import RunConfig, check_sizes
from plumeswarm.evolution.fitness import CONTROL_METHODS, PAPER_METHODS
from plumeswarm.evolution.metrics import Metrics
from plumeswarm.evolution.runner import (
    EvaluationContext,
    RunHistory,
    complete_runs,
    open_experiment,
)
from plumeswarm.evolution.successive_halving import RACE
from plumeswarm.experiments.executor import Pool
from plumeswarm.reproductions.macedo import reference_values
from plumeswarm.reproductions.macedo import tables as findings
from plumeswarm.reproductions.macedo.tables import MethodRuns, RunsByMethod
from plumeswarm.scenario import load_scenario
from plumeswarm.visualization import summary

REFERENCE_STRATEGIES = "random-walk", "surge-cast"
EQUAL_BUDGET_METHODS = {"race (as F2)": "F2", "race (as Fb)": "Fb"}
"""The labels of the runs of `race`, and the paper's method whose episode budget each has."""

NOTES = (
    "S_r is the success rate, T_s the time of the successes as a fraction of the limit, and D_u "
    "the final distance of the failures as a fraction of the diagonal. T_d is our measure of path "
    "diversity: the paper gives no formula, so its values are not shown. The best strategy is "
    "selected on other seeds than those that score it, where # of the runs tie for the "
    "highest S_r; the paper selects and scores on the same ones. random-walk is blind."
)


def _make_run_configs(runs: int, population: int, generations: int) -> dict[str, list[RunConfig]]:
    methods = {method.name: (method, generations) for method in (*PAPER_METHODS, *CONTROL_METHODS)}
    for name, paper_name in EQUAL_BUDGET_METHODS.items():
        methods[name] = (
            RACE,
            math.ceil(generations * methods[paper_name][0].evaluations / RACE.evaluations),
        )
    return {
        name: [RunConfig(method, seed, population, generation_count) for seed in range(runs)]
        for name, (method, generation_count) in methods.items()
    }


def _score_methods(
    pool: Pool,
    context: EvaluationContext,
    histories: list[RunHistory],
    names: list[str],
    seeds: int,
) -> RunsByMethod:
    runs, scoring_seeds = [history.run for history in histories], metrics.get_scoring_seeds(seeds)
    trees, size = np.array([run.best for run in runs]), len(runs) // len(names)
    scores = metrics.score_trees(pool, context, trees, scoring_seeds)
    selection_scores = metrics.score_trees(pool, context, trees, metrics.get_selection_seeds(seeds))
    diversity = metrics.score_diversity(
        pool, context, trees.reshape(len(names), size, -1), scoring_seeds
    )
    parts = [slice(start, start + size) for start in range(0, len(runs), size)]
    return {
        name: MethodRuns(runs[part], scores[part], selection_scores[part], diversities)
        for name, part, diversities in zip(names, parts, diversity, strict=True)
    }


def _make_summary(
    out: Path, title: str, methods: RunsByMethod, references: dict[str, Metrics]
) -> summary.Summary:
    rates = {name: method_runs.get_values("S_r") for name, method_runs in methods.items()}
    paper = {name: row[0] for name, row in reference_values.FINAL.items()}
    plots.plot_success(out / "success.png", rates, paper, references["random-walk"].success_rate)
    tables = {
        "final": findings.make_final_table(methods, references),
        "best": findings.make_best_table(methods),
        "tests": findings.make_tests_table(methods),
        "findings": findings.make_findings_table(methods),
        "beyond": findings.make_extension_table(methods, EQUAL_BUDGET_METHODS),
    }
    figure = summary.Figure(file="success.png", caption="The final strategy of every run")
    data = {
        name: [dict(zip(table.columns, row, strict=True)) for row in table.rows]
        for name, table in tables.items()
    }
    blocks: list[summary.Block] = [summary.Text(text=NOTES), *tables.values(), figure]
    return summary.Summary(title=title, blocks=blocks, data=data)


def run_reproduction(
    out: Path,
    *,
    runs: int = 30,
    population: int = 100,
    generations: int = 100,
    seeds: int = 30,
    jobs: int | None = None,
    cluster: Any = None,
) -> summary.Summary:
    """Run the experiment into the directory `out`, or resume there; return the summary."""
    sizes = {"runs": runs, "population": population, "generations": generations, "seeds": seeds}
    check_sizes(**sizes)
    context, settings = EvaluationContext(load_scenario("field")), {"command": "reproduce macedo"}
    configs = _make_run_configs(runs, population, generations)
    with open_experiment(context, settings | sizes, out, jobs, cluster) as (pool, journal):
        if (out / summary.SUMMARY_FILE).exists():
            return summary.load_summary(out)
        all_configs = [config for group in configs.values() for config in group]
        histories = complete_runs(context, all_configs, journal, pool)
        methods = _score_methods(pool, context, histories, list(configs), seeds)
        scoring_seeds = metrics.get_scoring_seeds(seeds)
        references = {
            name: metrics.score_named(pool, context, name, scoring_seeds)
            for name in REFERENCE_STRATEGIES
        }
        export.save_tables(
            out,
            histories,
            [score for method_runs in methods.values() for score in method_runs.scores],
        )
        for method_runs in methods.values():
            run = method_runs.runs[method_runs.best]
            name = f"{run.config.method.name}-{run.config.generations}.yaml"
            export.save_tree(out / "best" / name, run.best)
        title = (
            f"Macedo et al. 2021: {runs} runs of {population} trees for {generations} generations, "
            f"scored on seeds {scoring_seeds[0]} to {scoring_seeds[-1]}"
        )
        result = _make_summary(out, title, methods, references)
        result.save_json(out)
    return result
