"""`evolve`: one or more runs of one method, and the best strategy among their results."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from plumeswarm.evolution import export, metrics
from plumeswarm.evolution.config import RunConfig, check_sizes, parse_fitness
from plumeswarm.evolution.metrics import Metrics
from plumeswarm.evolution.runner import (
    EvaluationContext,
    RunHistory,
    complete_runs,
    open_experiment,
)
from plumeswarm.experiments.conditions import BLIND_STRATEGIES
from plumeswarm.experiments.outcomes import compute_nan_mean
from plumeswarm.jit.decorators import Array
from plumeswarm.scenario import Scenario
from plumeswarm.strategies.trees.serialization import format_tree, write_tree
from plumeswarm.visualization import summary
from plumeswarm.world.world import validate_seed

COLUMNS = {"success": ".1%", "T_s": ".1%", "D_u": ".1%", "mean time (s)": ".1f"}
LEGEND = (
    "T_s is the time of the successes as a fraction of the limit, and D_u the final distance of "
    "the failures as a fraction of the diagonal. In the mean time, a failure counts as the limit."
)


def _make_table_cells(scores: Sequence[Metrics]) -> list[float]:
    names = "success_rate", "time_share", "distance_share", "mean_time"
    return [compute_nan_mean(getattr(score, name) for score in scores) for name in names]


def _save_figures(
    directory: Path,
    context: EvaluationContext,
    histories: Sequence[RunHistory],
    best: Array,
    seeds: range,
) -> Iterator[summary.Figure]:
    from plumeswarm.evolution import plots

    plots.plot_curve(directory / "fitness.png", [history.curve for history in histories])
    suffix = "; the median and quartiles over the runs" if len(histories) > 1 else ""
    yield summary.Figure(file="fitness.png", caption=f"Fitness by generation{suffix}")
    plots.plot_paths(directory / "paths.png", context.evaluator, best, seeds[0])
    yield summary.Figure(file="paths.png", caption="The best strategy on unseen seeds")


def evolve_strategy(
    scenario: Scenario,
    out: Path,
    fitness: str | Sequence[float] = "race",
    *,
    seed: int = 0,
    population: int = 100,
    generations: int = 100,
    runs: int = 1,
    seeds: int = 100,
    jobs: int | None = None,
    cluster: Any = None,
) -> summary.Summary:
    """Evolve strategies into the directory `out`, or resume there, and return the summary."""
    sizes = {"population": population, "generations": generations, "runs": runs, "seeds": seeds}
    check_sizes(**sizes)
    method, context = parse_fitness(fitness), EvaluationContext(scenario)
    configs = [
        RunConfig(method, validate_seed(seed) + k, population, generations) for k in range(runs)
    ]
    settings = {"command": "evolve", "fitness": method.name, "seed": seed, **sizes}
    with open_experiment(context, settings, out, jobs, cluster) as (pool, journal):
        if (out / summary.SUMMARY_FILE).exists():
            return summary.load_summary(out)
        histories = complete_runs(context, configs, journal, pool)
        trees, scoring_seeds = (
            np.array([h.run.best for h in histories]),
            metrics.get_scoring_seeds(seeds),
        )
        best = 0
        if runs > 1:
            for config, tree in zip(configs, trees, strict=True):
                export.save_tree(out / "runs" / f"seed-{config.seed}.yaml", tree)
            selection_seeds = metrics.get_selection_seeds(seeds)
            best = metrics.find_best_index(
                metrics.score_trees(pool, context, trees, selection_seeds)
            )
        export.save_tree(out / "best.yaml", trees[best])
        scores = metrics.score_trees(pool, context, trees, scoring_seeds)
        export.save_tables(out, histories, scores)
        rows: list[list[Any]] = [["best.yaml", *_make_table_cells([scores[best]])]]
        rows += [[f"mean of the {runs} runs", *_make_table_cells(scores)]] if runs > 1 else []
        for name in BLIND_STRATEGIES:
            blind = metrics.score_named(pool, context, name, scoring_seeds)
            rows.append([f"{name} (blind)", *_make_table_cells([blind])])
        episodes = sum(history.run.episodes for history in histories)
        caption = (
            f"On seeds {scoring_seeds[0]} to {scoring_seeds[-1]}, which evolution has not seen"
        )
        result = summary.Summary(
            title=f"{scenario.name}: evolved with {configs[best].key}, in {episodes:,} episodes",
            blocks=[
                summary.Text(text=format_tree(trees[best]).rstrip()),
                summary.Table(
                    caption=caption, columns=["strategy", *COLUMNS], rows=rows, formats=COLUMNS
                ),
                summary.Text(text=LEGEND),
                *_save_figures(out, context, histories, trees[best], scoring_seeds),
            ],
            data={
                "tree": write_tree(trees[best]),
                "fitness": method.name,
                "seed": configs[best].seed,
                "episodes": episodes,
                "success_rate": scores[best].success_rate,
                "mean_time": scores[best].mean_time,
                "runs": [
                    {"seed": d.seed, "success_rate": s.success_rate, "mean_time": s.mean_time}
                    for d, s in zip(configs, scores, strict=True)
                ],
            },
        )
        result.save_json(out)
    return result
