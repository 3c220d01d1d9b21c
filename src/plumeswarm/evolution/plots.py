"""Fitness curves, sample paths, and the spread of results over runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from plumeswarm.evolution.evaluator import Evaluator
from plumeswarm.evolution.run import Generation
from plumeswarm.experiments.episode_plot import draw_search
from plumeswarm.experiments.plots import COLOURS, GREY, open_figure
from plumeswarm.jit.decorators import Array

PATH_POINTS = 1500


def plot_curve(path: Path, curves: Sequence[Sequence[Generation]]) -> None:
    """Save the best and mean fitness per generation; for several runs, median and quartiles."""
    with open_figure(path, 3.4) as figure:
        axes = figure.subplots()
        numbers = [point.number for point in curves[0]]
        for name, colour in ("mean", GREY), ("best", COLOURS[0]):
            values = [[getattr(point, name) for point in curve] for curve in curves]
            low, median, high = np.percentile(values, (25, 50, 75), axis=0)
            axes.fill_between(numbers, low, high, color=colour, alpha=0.2, linewidth=0)
            axes.plot(numbers, median, ".-", color=colour, markersize=2, label=name)
        axes.set(xlabel="generation", ylabel="fitness (lower is better)", ylim=0)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend(frameon=False)


def plot_paths(path: Path, evaluator: Evaluator, tree: Array, first_seed: int) -> None:
    """Save the paths of `tree` on six seeds from `first_seed`, with the final gas."""
    x_min, y_min, x_max, y_max = evaluator.scenario.arena.extent
    height = np.clip(4.3 * (y_max - y_min) / (x_max - x_min), 1.5, 9.0) + 1.2
    with open_figure(path, height) as figure:
        panels = figure.subplots(2, 3, sharex=True, sharey=True).ravel()
        for seed, axes in enumerate(panels, first_seed):
            outcome = evaluator.evaluate_trees(tree[None], range(seed, seed + 1))[0, 0]
            (paths,) = evaluator.record_paths(tree[None], seed, PATH_POINTS)
            draw_search(axes, evaluator.layout, evaluator.atmosphere, paths)
            result = f"{outcome['time']:g} s" if outcome["success"] else "failed"
            axes.set_title(f"seed {seed}: {result}")
        figure.supxlabel("x (m)", fontsize="medium")
        figure.supylabel("y (m)", fontsize="medium")
        figure.legend(
            *axes.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
        )


def plot_success(
    path: Path,
    rates: Mapping[str, Array],
    paper_rates: Mapping[str, float],
    blind_rate: float,
) -> None:
    """Save each run's success rate by method, with the methods' means and the paper's."""
    with open_figure(path, 4.2) as figure:
        axes = figure.subplots()
        axes.axhline(blind_rate, color=GREY, linestyle="--", label="random-walk")
        for position, values in enumerate(rates.values()):
            x_positions = position + np.linspace(-0.25, 0.25, len(values) + 2)[1:-1]
            label = "one run" if position == 0 else None
            axes.plot(x_positions, values, ".", color=COLOURS[0], alpha=0.45, label=label)
        marker_style: Any = {"marker": "_", "markersize": 24, "markeredgewidth": 2, "linestyle": ""}
        means = [np.mean(values) for values in rates.values()]
        axes.plot(means, color="black", label="mean", **marker_style)
        published = [paper_rates.get(name, np.nan) for name in rates]
        axes.plot(published, color=COLOURS[1], label="the paper's mean", **marker_style)
        axes.set_xticks(range(len(rates)), rates, rotation=40, ha="right")
        axes.set(ylabel="success on unseen seeds", ylim=(-0.03, 1.03))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(loc="outside lower center", ncols=4, frameon=False)
