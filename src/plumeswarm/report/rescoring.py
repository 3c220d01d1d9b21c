"""A recording's outcome: the recorded one, or the run's own scorer applied to the recording."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from plumeswarm.core.geometry import BOUNDS, DistanceMap
from plumeswarm.core.records import COMMAND, READING
from plumeswarm.engine.result import Result
from plumeswarm.jit.decorators import Array, make_record
from plumeswarm.messages.grids import get_grid_extent, widen_float32
from plumeswarm.messages.topics import Message
from plumeswarm.report.events import Event, annotate_events
from plumeswarm.report.recording import Recording
from plumeswarm.runtime.simulation_messages import EVENT_NAMES
from plumeswarm.scenario.schema import Arena, TaskConfig
from plumeswarm.utils.errors import InputError
from plumeswarm.utils.yaml_loader import validate_model
from plumeswarm.world.gas.sources import SOURCE
from plumeswarm.world.kinematics import POSE
from plumeswarm.world.reachability import make_sight_map
from plumeswarm.world.scoring import Scorer, Verdict, build_scorer, reset_scorer, score_step

RESULT_KEYS = [field.name for field in dataclasses.fields(Result)]
PATH_KEYS = ("distance", "collisions", "digest")
"""The results that depend on neither the sources nor the task's radius."""
MAX_TICKS = 200_000


class RunOutcome(NamedTuple):
    """`result` has the keys of `run --json`, with None for what the bag does not determine."""

    result: dict[str, Any]
    sources: Array
    radius: float
    events: list[Event]
    find_times: list[float | None]
    """When each source was found, in s."""
    notes: list[str]
    is_rescored: bool


def _get_paths(recording: Recording) -> tuple[Array, Array, bool]:
    """Return times (s), positions [time, robot, 2] (m), and whether they are the full truth."""
    tracks = recording.tracks.values()

    def get_positions(message: Message) -> Array:
        positions = [(pose.position.x, pose.position.y) for pose in message.poses]
        return np.array(positions).reshape(len(tracks), 2)

    if truth := recording.decode_messages(recording.truth, get_positions):
        times = np.array([time for time, _ in truth])
        is_complete = times[0] == 0 and np.ptp(np.diff(times) if times.size > 1 else 0) < 1e-6
        return times, np.array([positions for _, positions in truth]), bool(is_complete)
    pose_period = min(track.get_gap_threshold("pose") for track in tracks) / 2.5
    period = max(pose_period, recording.duration / MAX_TICKS)
    declaration_times = [track.series["declaration"][:, 0] + 1e-6 for track in tracks]
    ticks = np.arange(0, recording.duration + period, period)
    times = np.unique(np.concatenate([ticks, *declaration_times]))
    paths = [track.sample_series("pose", times)[:, :2] for track in tracks]
    return times, np.stack(paths, axis=1), False


def _make_floor(recording: Recording) -> DistanceMap:
    """Return the bag's `map` for line-of-sight tests, which need only each distance's sign."""
    grid, no_roadmap = recording.walls, np.zeros(0, np.int16)
    if grid is None or recording.info.is_open_arena:
        return DistanceMap(make_record(BOUNDS), np.zeros((0, 0), np.float32), no_roadmap)
    edges = dict(zip(("x_min", "y_min", "x_max", "y_max"), get_grid_extent(grid), strict=True))
    resolution = float(widen_float32(grid.info.resolution))
    distances = np.where(grid.data > 50, -resolution / 2, resolution / 2).astype(np.float32)
    return DistanceMap(make_record(BOUNDS, cell=resolution, **edges), distances, no_roadmap)


def _make_sight_map(recording: Recording, sources: Array, notes: list[str]) -> DistanceMap:
    """Return the map without the furniture that holds any of `sources`, as the run's scorer had.

    With the run's own sources, that needs their heights and the arena's 3D geometry.
    """
    floor = _make_floor(recording)
    sight_map = make_sight_map(floor, sources.tolist())
    is_unchanged = sight_map.distances is floor.distances
    is_recorded = sources is recording.sources
    if is_unchanged or not (is_recorded and recording.info.scenario):
        return sight_map
    try:
        arena = validate_model(Arena, recording.info.scenario.get("arena"), "run/info")
        points = np.column_stack([sources, recording.source_heights]).tolist()
        return make_sight_map(floor, points, arena.build_voxel_grid())
    except InputError as error:
        notes.append(f"Furniture that holds a source may block more than in the run: {error}.")
        return sight_map


def _make_scorer(
    recording: Recording, rule: str, sources: Array, radius: float, notes: list[str]
) -> Scorer:
    time_limit = recording.info.time_limit or math.inf
    task = TaskConfig().model_copy(
        update={"rule": rule, "radius": radius, "time_limit": time_limit}
    )
    floor = (
        _make_sight_map(recording, sources, notes)
        if rule == "proximity"
        else _make_floor(recording)
    )
    return build_scorer(task, floor, len(sources), len(recording.tracks))


def _evaluate_recording(
    recording: Recording, scorer: Scorer, source_positions: Array
) -> tuple[dict[str, Any], list[Event]]:
    """Return the scorer's result and events for the recorded paths and declarations."""
    robot_indices, declarations = list(recording.tracks), _list_declarations(recording)[::-1]
    times, paths, is_true_path = _get_paths(recording)
    sources = np.zeros(len(source_positions), SOURCE)
    poses, commands, readings = (np.zeros(len(robot_indices), t) for t in (POSE, COMMAND, READING))
    (sources["x"], sources["y"]), poses["alive"] = source_positions.T, True
    reset_scorer(scorer, sources, poses, 1.0)
    events, is_done, step_count = [], False, 0
    for time, positions in zip(times.tolist(), paths, strict=True):
        (poses["x"], poses["y"]), commands["declared"] = positions.T, False
        while declarations and declarations[-1].time < time:
            event = declarations.pop()
            command = commands[robot_indices.index(event.robot or 0)]
            command.declared, command.declared_x, command.declared_y = True, event.x, event.y
        is_done = score_step(scorer, sources, poses, commands, readings, time)
        for row in np.flatnonzero(scorer.verdicts):
            reading, command = readings[row], commands[row]
            if reading.found:
                position = float(reading.found_x), float(reading.found_y)
            else:
                position = float(command.declared_x), float(command.declared_y)
            if (verdict := scorer.verdicts[row]) != Verdict.IGNORED:
                events.append(Event(time, EVENT_NAMES[verdict], robot_indices[row], *position))
        step_count += 1
        if is_done:
            break
    result = Result.from_scorer(scorer).as_dict()
    for declaration in result["declarations"]:
        declaration["robot"] = robot_indices[declaration["robot"]]
    steps = np.diff(paths[:step_count], axis=0)
    result |= {"distance": float(np.nansum(np.hypot(steps[..., 0], steps[..., 1])))}
    result |= {"collisions": None, "digest": result["digest"] if is_true_path else None}
    if not is_done and (result["found"] < len(sources) or not len(sources)):
        result["time"] = recording.duration
    if not is_done and recording.info.scenario and recording.result is None:
        result["success"] = None
    return result, events


def _list_declarations(recording: Recording) -> list[Event]:
    """Return every declaration, in time order."""
    return sorted(
        Event(time, "declared", index, x, y)
        for index, track in recording.tracks.items()
        for time, x, y in track.series["declaration"].tolist()
    )


def _list_unique_declarations(recording: Recording, radius: float) -> list[Event]:
    """Return each robot's first declaration in each cell of a quarter of `radius` (m)."""
    first_events: dict[tuple[int | None, int, int], Event] = {}
    for event in _list_declarations(recording):
        column, row = (round((value or 0) / radius * 4) for value in (event.x, event.y))
        first_events.setdefault((event.robot, column, row), event)
    return list(first_events.values())


def _describe_rescoring(recording: Recording, has_given_sources: bool, radius: float) -> str:
    """Return a note on what was changed, and on the result that the run itself recorded."""
    sources = "the sources that you gave" if has_given_sources else "the run's sources"
    verb = "Rescored" if recording.sources is not None else "Scored"
    note = f"{verb} against {sources}, within {radius:g} m"
    note += " and on the recorded map." if _make_floor(recording).distances.size else "."
    if (result := recording.result) and result.get("success") is not None:
        note += (
            f" The run itself was a {'success' if result['success'] else 'failure'}: it found "
            f"{result.get('found')} of {result.get('sources')} within {recording.info.radius:g} m."
        )
    return note


def score_recording(
    recording: Recording, given_sources: Array | None = None, radius: float | None = None
) -> RunOutcome:
    """Return the outcome, rescored if there are `given_sources` [source, 2] or a `radius` (m)."""
    known_sources = recording.sources if given_sources is None else given_sources
    is_rescored = known_sources is not None and (given_sources is not None or radius is not None)
    sources = np.zeros((0, 2)) if known_sources is None else known_sources
    radius = radius or recording.info.radius
    declarations = _list_unique_declarations(recording, radius)
    rule = recording.info.rule or ("declare" if declarations else "proximity")
    result, events, notes = recording.result, recording.events, []
    if result is None and recording.info.scenario:
        notes.append("The bag ends before the run did: the figures are for the part that it holds.")
    is_replaced = is_rescored or result is None
    lacks_declarations = "declarations" not in (result or {}) and known_sources is not None
    if recording.tracks and (is_replaced or (lacks_declarations and declarations)):
        scorer = _make_scorer(recording, rule, sources, radius, notes)
        new_result, new_events = _evaluate_recording(recording, scorer, sources)
        if known_sources is None:
            new_result = {key: new_result[key] for key in PATH_KEYS} | {"time": recording.duration}
        elif is_replaced:
            events = [event for event in events if event.event not in EVENT_NAMES.values()]
            events += new_events
        recorded = result or {}
        result = new_result | {
            k: v for k, v in recorded.items() if k in PATH_KEYS or not is_replaced
        }
    if is_rescored:
        notes.append(_describe_rescoring(recording, given_sources is not None, radius))
    elif known_sources is None:
        notes.append("The sources' positions are not known. To score the run, give --source X,Y.")
    events = sorted([*declarations, *events], key=lambda event: event.time)
    events, find_times = annotate_events(events, sources, radius, rule)
    result = dict.fromkeys(RESULT_KEYS) | {"declarations": []} | (result or {})
    is_rescored &= recording.sources is not None
    return RunOutcome(result, sources, radius, events, find_times, notes, is_rescored)
