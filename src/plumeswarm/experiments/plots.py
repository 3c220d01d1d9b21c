"""Plots of outcomes."""

import contextlib
import itertools
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from matplotlib.transforms import offset_copy

from plumeswarm.experiments.conditions import format_sweep_value
from plumeswarm.experiments.outcomes import Outcome
from plumeswarm.experiments.tables import (
    compute_success_interval,
    compute_time_margin,
    get_display_name,
    is_blind,
)
from plumeswarm.visualization import summary

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # `$` in a user's label is literal
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": "medium",
    "grid.color": "0.92",
    "font.size": 10,
}
FIGURE_WIDTH_IN = 7.0
"""About the text width of a two-column paper, so that the font prints at its nominal size."""
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c564b", "#000000")
GREY = "0.55"
BLIND_COLOURS = {"random-walk": "0.4", "lawnmower": "0.7"}
LINE_STYLES = ("-", "--", "-.", ":")
MARKERS = "osD^vP*X"
TIME_AXIS_LABEL = "mean time (s)"
MAX_LABEL_LENGTH = 32
MAX_PLOT_LINES = 40
MAX_SCENARIO_ROWS = 200
_UNIT = re.compile(r"(m/sqrt\(s\)|(m|rad)(\^2)?/s(\^2)?|m|s|rad|ppm)(?=$|[ ,:;])")


@contextlib.contextmanager
def open_figure(path: Path, height: float) -> Iterator[Figure]:
    """Yield a figure of `height` inches, then save it as the PNG file `path` and as SVG."""
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(FIGURE_WIDTH_IN, height), dpi=150, layout="constrained")
        yield figure
        figure.savefig(path)
        figure.set_layout_engine("none")  # reuse the layout
        figure.savefig(path.with_suffix(".svg"))


def _shorten_label(value: object) -> str:
    """Return `value` as at most `MAX_LABEL_LENGTH` characters, keeping the end of a path."""
    text = str(value)
    return text if len(text) <= MAX_LABEL_LENGTH else f"...{text[3 - MAX_LABEL_LENGTH :]}"


def _assign_styles(outcomes: Sequence[Outcome]) -> dict[str, dict[str, Any]]:
    """Return a colour and a line style for each strategy label. Blind strategies are grey."""
    styles = {}
    choices = itertools.cycle(itertools.product(LINE_STYLES, COLOURS))
    for label, outcome in {outcome.strategy: outcome for outcome in outcomes}.items():
        grey = BLIND_COLOURS.get(outcome.condition.setup.strategy.name)
        line_style, colour = (":", grey) if grey else next(choices)
        styles[label] = {"color": colour, "linestyle": line_style}
    return styles


def _compute_errors(outcomes: Sequence[Outcome]) -> tuple[Any, Any]:
    """Return the error bars of the success rates, [2, outcome], and of the mean times (s)."""
    success = [np.subtract(compute_success_interval(o), o.success_rate) for o in outcomes]
    return np.abs(success).T, np.nan_to_num([compute_time_margin(o) for o in outcomes])


def _add_legend(figure: Figure, handles: Sequence[Any], labels: Sequence[str]) -> None:
    column_count = max(1, min(4, 75 // (8 + max(map(len, labels)))))
    figure.set_figheight(figure.get_figheight() + 0.22 * -(-len(labels) // column_count))
    figure.legend(handles, labels, loc="outside lower center", ncols=column_count, frameon=False)


def plot_solved(path: Path, outcomes: Sequence[Outcome]) -> None:
    """Save the fraction of episodes that had succeeded, against time."""
    styles = _assign_styles(outcomes)
    with open_figure(path, 3.6) as figure:
        axes, lines = figure.subplots(), []
        for outcome in outcomes:
            time_limit = max(p.condition.setup.scenario.task.time_limit for p in outcome.parts)
            times = np.linspace(0, time_limit, 1000)
            counts = np.searchsorted(np.sort(outcome.times[outcome.successes]), times, "right")
            lines += axes.plot(times, counts / outcome.episodes, **styles[outcome.strategy])
        axes.set(xlabel="time (s)", ylabel="episodes solved", xlim=0, ylim=(-0.01, 1.01))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        _add_legend(figure, lines, [_shorten_label(get_display_name(o)) for o in outcomes])


def _draw_bars(success_axes: Axes, time_axes: Axes, outcomes: Sequence[Outcome]) -> None:
    rows, (success_errors, time_errors) = range(len(outcomes)), _compute_errors(outcomes)
    colours = ["0.75" if is_blind(outcome) else COLOURS[5] for outcome in outcomes]
    success_axes.barh(rows, [o.success_rate for o in outcomes], xerr=success_errors, color=colours)
    time_axes.barh(rows, [o.mean_time for o in outcomes], xerr=time_errors, color=colours)
    success_axes.set_yticks(rows, [_shorten_label(get_display_name(o)) for o in outcomes])
    success_axes.set(xlim=(0, 1.01), ylim=(len(outcomes) - 0.4, -0.6))
    success_axes.xaxis.set_major_formatter(PercentFormatter(1))
    time_axes.set_xlim(left=0)


def plot_bars(path: Path, panels: Mapping[str, Sequence[Outcome]]) -> None:
    """Save bars of success and mean time with 95% intervals, for each titled panel."""
    heights = [len(outcomes) + 0.5 for outcomes in panels.values()]
    with open_figure(path, 0.22 * sum(heights) + 0.6 * len(panels) + 0.4) as figure:
        rows = figure.subplots(len(panels), 2, sharey="row", squeeze=False, height_ratios=heights)
        for (title, outcomes), (success_axes, time_axes) in zip(panels.items(), rows, strict=True):
            _draw_bars(success_axes, time_axes, outcomes)
            success_axes.set_title(textwrap.shorten(title, 64), loc="left", weight="bold")
        success_axes.set_xlabel("success")
        time_axes.set_xlabel(TIME_AXIS_LABEL)


def plot_scenarios(path: Path, outcomes: Sequence[Outcome]) -> None:
    """Save the success and mean time of pooled `outcomes` in each scenario, with 95% intervals."""
    labels, styles = list(outcomes[0].scenarios), _assign_styles(outcomes)
    with open_figure(path, 0.8 + len(labels) * (0.12 + 0.07 * len(outcomes))) as figure:
        (success_axes, time_axes), handles = figure.subplots(1, 2, sharey=True), []
        for index, outcome in enumerate(outcomes):
            y = np.arange(len(labels)) + 0.8 * ((index + 0.5) / len(outcomes) - 0.5)
            marker = {"linestyle": "", "marker": MARKERS[index % len(MARKERS)], "markersize": 4}
            parts, style = outcome.parts, styles[outcome.strategy] | marker
            success_errors, time_errors = _compute_errors(parts)
            success_axes.errorbar([p.success_rate for p in parts], y, None, success_errors, **style)
            times = [part.mean_time for part in parts]
            handles.append(time_axes.errorbar(times, y, None, time_errors, **style))
        success_axes.set_yticks(range(len(labels)), map(_shorten_label, labels))
        success_axes.set(xlabel="success", xlim=(-0.03, 1.03), ylim=(len(labels) - 0.5, -0.5))
        success_axes.xaxis.set_major_formatter(PercentFormatter(1))
        time_axes.set(xlabel=TIME_AXIS_LABEL, xlim=0)
        for axes in success_axes, time_axes:
            axes.grid(False, axis="y")
            for row in range(1, len(labels), 2):
                axes.axhspan(row - 0.5, row + 0.5, color="0.96", zorder=0)
        _add_legend(figure, handles, [_shorten_label(get_display_name(o)) for o in outcomes])


def format_axis_label(key: str, outcomes: Sequence[Outcome]) -> str:
    """Return the dotted `key` as words, with the unit that its field's description starts with."""
    *parents, name = key.lower().split(".")
    label = " ".join([*parents, name.removesuffix("_deg")]).replace("_", " ")
    if name.endswith("_deg"):
        return f"{label} (degrees)"
    for setup in (outcome.condition.setup for outcome in outcomes):
        section: Any = setup.strategy.params if parents == ["strategy"] else setup.scenario
        for part in parents if section is setup.scenario else ():
            is_index = isinstance(section, list)
            section = section[int(part)] if is_index else getattr(section, part, None)
        field = getattr(type(section), "model_fields", {}).get(name)
        if unit := _UNIT.match(getattr(field, "description", None) or ""):
            return f"{label} ({unit[0]})"
    return label


def plot_sweep(path: Path, outcomes: Sequence[Outcome], key: str) -> None:
    """Save success and mean time against the swept `key`.

    A strategy has one colour. Markers and line styles distinguish the values of the other keys.
    """
    series: dict[tuple[str, str], list[Outcome]] = {}
    for outcome in outcomes:
        values = outcome.condition.sweep_values
        others = ", ".join(f"{k}={format_sweep_value(v)}" for k, v in values.items() if k != key)
        series.setdefault((outcome.strategy, others), []).append(outcome)
    styles, variants = _assign_styles(outcomes), list(dict.fromkeys(o for _, o in series))
    value_types = {type(outcome.condition.sweep_values[key]) for outcome in outcomes}
    with open_figure(path, 3.3) as figure:
        panels, handles, labels = figure.subplots(1, 2), [], []
        ordered = sorted(series.items(), key=lambda item: list(styles).index(item[0][0]))
        for index, ((strategy, others), points) in enumerate(ordered):
            if value_types <= {int, float}:
                points = sorted(points, key=lambda o: o.condition.sweep_values[key])
            x = [format_sweep_value(point.condition.sweep_values[key]) for point in points]
            variant = variants.index(others)
            style = styles[strategy] | {"marker": MARKERS[variant % len(MARKERS)], "markersize": 4}
            style |= {"linestyle": LINE_STYLES[variant % len(LINE_STYLES)]} if others else {}
            # A horizontal offset, in points, keeps the error bars of different lines apart.
            offset = min(3.0, 24 / len(series)) * (index - (len(series) - 1) / 2)
            means = [p.success_rate for p in points], [p.mean_time for p in points]
            positions = x if value_types <= {int, float} else range(len(x))
            for axes, y, errors in zip(panels, means, _compute_errors(points), strict=True):
                transform = offset_copy(axes.transData, figure, offset, units="points")
                handle = axes.errorbar(positions, y, errors, elinewidth=0.8, **style)
                for artist in handle.get_children():
                    artist.set_transform(transform)
            handles.append(handle)
            labels.append(
                ", ".join(filter(None, [_shorten_label(get_display_name(points[0])), others]))
            )
        for axes in panels:
            axes.set_xlabel(format_axis_label(key, outcomes))
            axes.margins(x=0.1)
            if positions is not x:
                axes.set_xticks(positions, map(_shorten_label, x), rotation=30, ha="right")
            elif value_types == {int}:
                axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
        panels[0].set(ylabel="success", ylim=(-0.02, 1.02))
        panels[0].yaxis.set_major_formatter(PercentFormatter(1))
        panels[1].set(ylabel=TIME_AXIS_LABEL, ylim=0)
        _add_legend(figure, handles, labels)


def save_comparison_figures(directory: Path, rows: Sequence[Outcome]) -> list[summary.Figure]:
    """Save the figures of a comparison's `rows` in `directory`, and return their descriptions."""
    keys, captions = list(rows[0].condition.sweep_values), {}
    note = "with 95% intervals. A failure counts as the time limit"
    if not keys:
        plot_bars(directory / "results.png", {"": rows})
        plot_solved(directory / "solved.png", rows)
        captions = {"results.png": f"Means, {note}", "solved.png": "Episodes solved, against time"}
        if 0 < len(rows[0].scenarios) <= MAX_SCENARIO_ROWS and len(rows) <= MAX_PLOT_LINES:
            plot_scenarios(directory / "scenarios.png", rows)
            captions["scenarios.png"] = f"Means in each scenario, {note}"
    for number, key in enumerate(keys, 1):
        values = {repr(row.condition.sweep_values[key]) for row in rows}
        if len(rows) <= MAX_PLOT_LINES * len(values):
            plot_sweep(directory / f"sweep-{number}.png", rows, key)
            captions[f"sweep-{number}.png"] = f"Means against {key}, {note}"
    return [summary.Figure(file=file, caption=caption) for file, caption in captions.items()]
