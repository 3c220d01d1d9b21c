"""A top view of one episode: walls, gas, robot paths, sources and declarations."""

import io
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from plumeswarm.engine.episode import Episode, ScenarioLike, StrategyLike
from plumeswarm.engine.result import Declaration
from plumeswarm.experiments.plots import COLOURS, FIGURE_WIDTH_IN, STYLE
from plumeswarm.jit.decorators import Array
from plumeswarm.scenario import Scenario
from plumeswarm.visualization import palette
from plumeswarm.world.atmosphere import Atmosphere

MAX_PATH_POINTS = 3000
MAX_GAS_POINTS = 5000
WIND_ARROWS_PER_SIDE = 12


class NotebookFigure(Figure):
    """A figure that a notebook displays even if pyplot has not been imported."""

    def _repr_png_(self) -> bytes:
        stream = io.BytesIO()
        self.savefig(stream, format="png")
        return stream.getvalue()


def draw_search(axes: Axes, scenario: Scenario, atmosphere: Atmosphere, paths: Array) -> None:
    """Draw the walls, current gas and sources, and `paths` (m), [frame, robot, x or y]."""
    x_min, y_min, x_max, y_max = scenario.arena.extent
    if scenario.arena.has_obstacles:
        grid = scenario.arena.occupancy_grid
        left, bottom, right, top = grid.extent
        axes.imshow(
            ~grid.free, "Greys", vmin=0, vmax=1.5, origin="lower", extent=(left, right, bottom, top)
        )
    gas = atmosphere.get_display_points(MAX_GAS_POINTS)
    axes.plot(gas["x"], gas["y"], ".", color=COLOURS[4], markersize=2, alpha=0.5, label="gas")
    line_width = 0.9 if paths.shape[1] <= 4 else 0.4
    lines = axes.plot(paths[..., 0], paths[..., 1], color=COLOURS[0], linewidth=line_width)
    lines[0].set_label("path")
    axes.plot(*paths[0].T, "o", color=COLOURS[0], fillstyle="none", markersize=5, label="start")
    sources = atmosphere.get_sources()
    axes.plot(sources["x"], sources["y"], "*", color=palette.SOURCE, label="source", zorder=4)
    for centre in sources[["x", "y"]].tolist():
        axes.add_patch(
            Circle(centre, scenario.task.radius, color=palette.SOURCE, fill=False, zorder=3)
        )
    axes.set(xlim=(x_min, x_max), ylim=(y_min, y_max), aspect="equal")
    axes.grid(False)


def _draw_wind(axes: Axes, scenario: Scenario, atmosphere: Atmosphere) -> None:
    x_min, y_min, x_max, y_max = scenario.arena.extent
    spacing = max(x_max - x_min, y_max - y_min) / WIND_ARROWS_PER_SIDE
    x, y = np.mgrid[x_min + spacing / 2 : x_max : spacing, y_min + spacing / 2 : y_max : spacing]
    velocities = atmosphere.sample_wind(np.column_stack([x.ravel(), y.ravel()]))[:, :2]
    if speed := float(np.linalg.norm(velocities, axis=1).max(initial=0)):
        scaling: dict[str, Any] = {
            "scale": speed / (0.6 * spacing),
            "scale_units": "xy",
            "width": 0.003,
        }
        axes.quiver(x.ravel(), y.ravel(), *velocities.T, color=palette.WIND, **scaling)
        label = f"wind, up to {speed:.2g} m/s"
        axes.plot([], [], marker=">", markersize=4, color=palette.WIND, label=label)


def _draw_declarations(axes: Axes, declarations: Sequence[Declaration]) -> None:
    styles = ("declared", "+", palette.FOUND), ("declared falsely", "x", palette.FALSE_DECLARATION)
    for is_false, (label, marker, colour) in enumerate(styles):
        if points := [(d.x, d.y) for d in declarations if (d.source is None) == is_false]:
            axes.plot(*np.transpose(points), marker, color=colour, label=label, zorder=5, mew=1.5)


def plot_episode(scenario: ScenarioLike, strategy: StrategyLike = None, seed: int = 0) -> Figure:
    """Run one episode, and return a Matplotlib figure of its paths and its final gas and wind."""
    episode = Episode(scenario, strategy, seed)
    task, frames = episode.scenario.task, [episode.poses]
    while not episode.done:
        episode.step(1 + int(task.time_limit / task.dt / MAX_PATH_POINTS))
        frames.append(episode.poses)
    layout, result = episode.scenario.resolve_layout(seed), episode.result
    x_min, y_min, x_max, y_max = layout.arena.extent
    height = 1.4 + float(np.clip(6.3 * (y_max - y_min) / (x_max - x_min), 1.0, 6.3))
    with matplotlib.rc_context(STYLE):
        figure = NotebookFigure(figsize=(FIGURE_WIDTH_IN, height), layout="constrained")
        axes = figure.subplots()
        draw_search(axes, layout, episode.world.atmosphere, np.array(frames)[..., :2])
        _draw_wind(axes, layout, episode.world.atmosphere)
        _draw_declarations(axes, result.declarations)
        subject = f"{episode.strategy.name} in {episode.scenario.name}, seed {seed}"
        title = f"{subject}: found {result.found} of {result.sources} in {result.time:g} s"
        axes.set(title=title, xlabel="x (m)", ylabel="y (m)")
        figure.legend(loc="outside lower center", ncols=4, frameon=False)
    return figure
