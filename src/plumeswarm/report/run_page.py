"""The page of one run."""

import cmath
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from plumeswarm.core.records import Role
from plumeswarm.jit.decorators import Array
from plumeswarm.messages.grids import get_grid_extent
from plumeswarm.report import images
from plumeswarm.report.events import Event
from plumeswarm.report.frame_sampler import SampledRun, format_ticks
from plumeswarm.report.gas_map import GasMap
from plumeswarm.report.html_renderer import render_template
from plumeswarm.report.recording import Recording
from plumeswarm.utils.yaml_loader import dump_yaml
from plumeswarm.visualization import palette
from plumeswarm.visualization.summary import Table

MAX_PLUME_BYTES, MAX_BELIEF_BYTES = 5_000_000, 2_500_000
MAX_TABLE_ROWS = 200
MAX_EVENT_MARKERS = 2000
"""Rows of a table, and events on the floor, that the page shows. The CSV files have them all."""


def get_run_title(recording: Recording) -> str:
    """Return the strategy and scenario names, or the bag's name if it has no `run/info`."""
    info = recording.info
    return (
        f"{info.strategy_name} on {info.name}" if info.name else recording.bag.path.resolve().name
    )


def get_result_label(result: dict[str, Any]) -> str:
    """Return "success", "failure", "unfinished" or "not scored"."""
    if result["success"] is None:
        return "unfinished" if result["sources"] else "not scored"
    return "success" if result["success"] else "failure"


def make_events_table(events: list[Event]) -> Table:
    """Return the table of declarations, finds and status changes."""
    columns = ["time (s)", "event", "robot", "x (m)", "y (m)", "detail"]
    formats = {"time (s)": ".1f", "x (m)": ".2f", "y (m)": ".2f"}
    return Table(columns=columns, rows=[list(event) for event in events], formats=formats)


def _to_json_numbers(values: Array, decimals: int) -> Any:
    """Return `values` as nested lists of rounded numbers, with None for NaN."""
    cells = values.round(decimals).astype(object)
    cells[~np.isfinite(values)] = None
    return cells.tolist()


def _encode_frames(
    max_bytes: int, frames: list[Any], encode_frame: Callable[[Any], list[Any]]
) -> list[list[Any]]:
    """Return `[time, data URI, ...]` for each frame, or for every n-th to fit in `max_bytes`."""
    sample = [len(encode_frame(frame)[0]) for _, frame in frames[:: 1 + len(frames) // 5]]
    stride = max(1, math.ceil(len(frames) * max(sample, default=0) / max_bytes))
    return [[round(time, 3), *encode_frame(frame)] for time, frame in frames[::stride]]


def _encode_belief(grid: Any) -> list[Any]:
    shades = grid.data.clip(0, 100) / 100
    opacity = 0.85 - 0.65 * shades.mean()  # a flat belief must not hide the other layers
    return [images.encode_tinted_image(shades, images.BELIEF, opacity), get_grid_extent(grid)]


def _format_hex_colour(colour: palette.Colour) -> str:
    return "#" + bytes(round(255 * channel) for channel in colour).hex()


def _make_script_data(sampled_run: SampledRun) -> dict[str, Any]:
    recording, outcome = sampled_run.recording, sampled_run.outcome
    low, high = np.log10(sampled_run.gas_range)
    gas = np.log10(np.maximum(sampled_run.gas, sampled_run.gas_range[0]))
    belief_count = max(1, sum(bool(track.beliefs) for track in recording.tracks.values()))
    robots = [
        {
            "index": robot_index,
            "pose": _to_json_numbers(sampled_run.poses[row].T, 3),
            "logGas": _to_json_numbers(gas[row], 3),
            "wind": _to_json_numbers(sampled_run.wind[row].T, 3),
            "beacon": _to_json_numbers(sampled_run.beacons[row].T, 2),
            "belief": _encode_frames(
                MAX_BELIEF_BYTES // belief_count, track.beliefs, _encode_belief
            ),
        }
        for row, (robot_index, track) in enumerate(recording.tracks.items())
    ]

    def encode_plume(points: Array) -> list[Any]:
        return [
            images.encode_tinted_image(
                sampled_run.rasterize_plume(points), images.PLUME, images.PLUME_OPACITY
            )
        ]

    walls = recording.walls
    return {
        "extent": [float(edge) for edge in sampled_run.extent],
        "duration": float(sampled_run.times[-1]),
        "frameCount": sampled_run.times.size,
        "robots": robots,
        "robotRadius": recording.info.robot_radius,
        "radius": outcome.radius,
        "sources": [
            [*position, time]
            for position, time in zip(outcome.sources.tolist(), outcome.find_times, strict=True)
        ],
        "declarations": [
            [event.time, event.event, event.x, event.y]
            for event in outcome.events
            if event.event in ("declared", "false") and event.x is not None
        ][:MAX_EVENT_MARKERS],
        "events": [[event.time, event.robot] for event in outcome.events[:MAX_TABLE_ROWS]],
        "streamlines": [line.round(3).tolist() for line in sampled_run.streamlines],
        "plume": _encode_frames(MAX_PLUME_BYTES, recording.plumes, encode_plume),
        "walls": walls
        and images.encode_tinted_image(images.compute_wall_mask(walls.data), images.WALL),
        "logGasRange": [low, high],
        "nicheColours": [_format_hex_colour(colour) for colour in palette.NICHES],
        "noNicheColour": _format_hex_colour(palette.NO_NICHE),
    }


def _compute_colour_scale(values: Array, low: float, high: float) -> tuple[Array, list[str]]:
    """Return `values` from 0 to 1 on a log scale, and labels for its ends and middle.

    The scale starts at `low`, because a MOX sensor does not read zero in clean air.
    """
    high = max(high, 1e-6)
    low = min(low, high / 2)
    shades = np.log(np.maximum(values, low) / low) / math.log(high / low)
    return shades, format_ticks([low, math.sqrt(low * high), high])


def _make_gas_strip(sampled_run: SampledRun) -> dict[str, Any]:
    gas, (floor, _) = sampled_run.gas[::-1], sampled_run.gas_range
    known = np.maximum(gas[np.isfinite(gas)], floor)
    low = known.min() if known.size else floor
    shades, ticks = _compute_colour_scale(gas, low, known.max(initial=10 * low))
    return {"image": images.encode_colour_mapped_image(shades, np.isfinite(gas)), "ticks": ticks}


def _make_map_panel(gas_map: GasMap, name: str, unit: str, decades: int) -> dict[str, Any]:
    values = getattr(gas_map, name)
    confident_values = values[gas_map.confidence >= gas_map.confidence.max() / 2]
    shades, ticks = _compute_colour_scale(
        values,
        max(confident_values.min(), confident_values.max() / 10**decades, 1e-7),
        confident_values.max(),
    )
    opacity = gas_map.confidence**20  # a gentler fade would show the overall mean as a rim
    image = images.encode_colour_mapped_image(shades, opacity)
    return {"name": name, "unit": unit, "ticks": ticks, "image": image, "extent": gas_map.extent}


def _make_tiles(sampled_run: SampledRun) -> list[tuple[str, str]]:
    result, recording = sampled_run.outcome.result, sampled_run.recording
    is_scored = result["success"] is not None or bool(result["sources"])
    declared = sum(event.event == "declared" for event in sampled_run.outcome.events)
    is_complete = is_scored and result["sources"] and result["found"] == result["sources"]
    tiles = [
        ("sources found", "{found} of {sources}", is_scored),
        ("to the last find", "{time:,.1f} s", is_complete),
        (
            "false declarations",
            "{false_declarations}",
            is_scored and recording.info.rule != "proximity",
        ),
        (
            "localisation error",
            "{localisation_error:.2f} m",
            result.get("localisation_error") is not None,
        ),
        ("declarations", str(declared), not is_scored),
        (
            "recorded",
            f"{recording.duration:,.1f} s",
            not is_complete or result["time"] != recording.duration,
        ),
        ("driven in all", "{distance:,.1f} m", result["distance"] is not None),
        ("collisions", "{collisions}", result["collisions"] is not None),
    ]
    return [(label, text.format(**result)) for label, text, is_shown in tiles if is_shown]


def _make_legend(sampled_run: SampledRun) -> list[tuple[str, str, str]]:
    """Return the glyph, CSS colour and label of each symbol that occurs in this run."""
    glyphs, roles = {"disc": "●", "star": "★", "diamond": "◆"}, sampled_run.beacons[..., 1]
    entries = [
        (glyphs[shape], colour, label) for shape, colour, label in sampled_run.list_legend_entries()
    ]
    for role, glyph in (Role.MAIN, "■"), (Role.CHARGED, "⬢"):
        if (roles == role).any():
            entries.append((glyph, palette.NO_NICHE, f"{role.name.lower()} robot"))
    if sampled_run.streamlines:
        entries.append(("→", palette.WIND, "mean wind"))
    return [(glyph, _format_hex_colour(colour), label) for glyph, colour, label in entries]


def _format_fade(colour: images.Colour, opacity: float) -> list[str]:
    """Return the CSS stops of a gradient from transparent to `colour`."""
    return ["#" + bytes([*colour, round(255 * alpha)]).hex() for alpha in (0, opacity)]


def _truncate_table(table: Table) -> Table:
    omitted_count = len(table.rows) - MAX_TABLE_ROWS
    caption = f"{omitted_count:,} more are in the CSV export." if omitted_count > 0 else ""
    return table.model_copy(update={"rows": table.rows[:MAX_TABLE_ROWS], "caption": caption})


def render_run_page(
    sampled_run: SampledRun, gas_map: GasMap | None, gaps: Table, notes: list[str]
) -> str:
    """Return the HTML of the run's page."""
    recording, outcome = sampled_run.recording, sampled_run.outcome
    info = recording.info
    facts = [
        ("on the twin" if info.twin else "physical") if info.physical else None,
        "simulated" if info.scenario and not info.physical else None,
        "simulated plume" if info.mixed else None,
        f"{len(recording.tracks)} robot{'s' * (len(recording.tracks) != 1)}",
        None if info.seed is None else f"seed {info.seed}",
        info.rule and f"{info.rule} rule, {outcome.radius:g} m",
        "rescored" if outcome.is_rescored else None,
        outcome.result["digest"] and f"digest {outcome.result['digest']}",
    ]
    arena = {
        key: value
        for key, value in info.scenario.get("arena", {}).items()
        if not key.endswith("_copy")
    }
    scenario = info.scenario | {"arena": arena}
    configuration = {"version": info.version, "strategy": info.strategy, "scenario": scenario}
    panels = ("mean", "ppm", 2), ("variance", "ppm²", 4)
    return render_template(
        "run.html",
        title=get_run_title(recording),
        facts=[fact for fact in facts if fact],
        verdict=get_result_label(outcome.result),
        tiles=_make_tiles(sampled_run),
        notes=notes,
        data=_make_script_data(sampled_run),
        legend=_make_legend(sampled_run),
        has_niches=bool((sampled_run.beacons[..., 0] >= 0).any()),
        has_bests=bool((sampled_run.beacons[..., 2] > 0).any()),
        plume_scale=(_format_fade(images.PLUME, images.PLUME_OPACITY), sampled_run.plume_ticks),
        belief_ramp=_format_fade(images.BELIEF, 0.85),
        wind_speed=abs(sampled_run.mean_wind),
        wind_degrees=round(math.degrees(cmath.phase(sampled_run.mean_wind))) % 360,
        ramp=images.RAMP,
        strip=_make_gas_strip(sampled_run),
        kernel=gas_map and gas_map.kernel,
        maps=[_make_map_panel(gas_map, *panel) for panel in panels] if gas_map else [],
        events=_truncate_table(make_events_table(outcome.events)),
        gaps=_truncate_table(gaps),
        configuration=dump_yaml(configuration) if info.scenario else "",
    )
