"""Scoring of an episode from true positions, for simulations, physical fleets and recordings."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from plumeswarm.core import rng
from plumeswarm.core.geometry import DistanceMap, in_sight, vector_length
from plumeswarm.core.records import round_to_float32
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel, make_record, record
from plumeswarm.scenario.schema import TaskConfig

GRACE_PERIOD_S = 120.0
"""Under the declare rule, an episode continues for this long after the last find."""

MAX_FALSE_POINTS = 1024
"""Number of false declarations that are kept to recognise repeats."""


class Verdict(IntEnum):
    """What the scorer decided for a robot in one step."""

    NONE = 0
    FOUND = 1
    FALSE = 2
    IGNORED = 3


SCORE = record(
    success=np.bool_,
    time=float,
    found=int,
    sources=int,
    false_declarations=int,
    distance=float,
    collisions=int,
    digest=np.uint64,
    bound=float,  # s: the straight-line lower bound on `time`
    localisation_error=float,  # m: mean over the sources found by declaration; NaN with none
)

DECLARATION = record(
    seed=int,  # set only in the results of several episodes
    time=float,
    robot=int,
    x=float,
    y=float,
    source=int,  # the index of the source that it found, or -1 if it was false
)

RULES = record(
    declare=np.bool_,
    radius=float,
    close_found=np.bool_,
    time_limit=float,
    end_time=float,
    declaration_count=int,  # the rows of `Scorer.declarations` in use
)


class Scorer(NamedTuple):
    """The task's rules and the score so far."""

    rules: Record
    score: Record
    found_times: Array  # s, per source; infinite until it is found
    false_points: Array
    declarations: Array  # every find by declaration, and the first `MAX_FALSE_POINTS` false ones
    verdicts: Array  # a `Verdict` per robot, for the last step
    floor: DistanceMap  # for line of sight; see `reachability.make_sight_map`


def build_scorer(
    task: TaskConfig, floor: DistanceMap, source_count: int, robot_count: int
) -> Scorer:
    """Return a scorer for the rules of `task` on the map `floor`. Call `reset_scorer` first."""
    rules = make_record(
        RULES,
        declare=task.rule == "declare",
        radius=task.radius,
        close_found=task.close_found,
        time_limit=task.time_limit,
    )
    return Scorer(
        rules,
        make_record(SCORE),
        np.zeros(source_count),
        np.zeros((MAX_FALSE_POINTS, 2)),
        np.zeros(source_count + MAX_FALSE_POINTS, DECLARATION),
        np.zeros(robot_count, np.int8),
        floor,
    )


@inline_kernel
def extend_digest(digest: np.uint64, x: float, y: float) -> np.uint64:
    """Return the path hash `digest`, which starts from zero, extended by the position (x, y)."""
    digest = rng.mix_bits(np.uint64(digest) + np.float64(x).view(np.uint64))
    return rng.mix_bits(digest + np.float64(y).view(np.uint64))


@kernel
def reset_scorer(scorer: Scorer, sources: Array, poses: Array, max_speed: float) -> None:
    """Clear the score, and compute the straight-line bound from `poses` at `max_speed` (m/s)."""
    rules, score = scorer.rules, scorer.score
    rules.end_time = score.time = rules.time_limit
    score.found = score.false_declarations = score.digest = rules.declaration_count = 0
    score.localisation_error = math.nan
    score.sources, score.bound = sources.size, 0.0
    scorer.found_times.fill(math.inf)
    for source in sources:
        nearest = math.inf
        for pose in poses:
            nearest = min(nearest, vector_length(pose.x - source.x, pose.y - source.y))
        score.bound = max(score.bound, (nearest - rules.radius) / max_speed)


@inline_kernel
def _mark_found(scorer: Scorer, sources: Array, index: int, time: float) -> None:
    rules, score = scorer.rules, scorer.score
    scorer.found_times[index] = time
    sources[index].closed = rules.close_found
    score.found += 1
    if score.found == score.sources:
        score.time = time
        rules.end_time = time + GRACE_PERIOD_S if rules.declare else time


@inline_kernel
def _log_declaration(
    scorer: Scorer, robot: int, x: float, y: float, time: float, source: int
) -> None:
    row = scorer.declarations[scorer.rules.declaration_count]
    row.time, row.robot, row.x, row.y, row.source = time, robot, x, y, source
    scorer.rules.declaration_count += 1


@kernel
def _evaluate_declaration(
    scorer: Scorer, sources: Array, robot: int, x: float, y: float, time: float
) -> Verdict:
    """Return the `Verdict` on a declaration at (x, y), and count it.

    It finds the nearest unfound source within the task radius. Otherwise it is ignored if it
    repeats a found source or a false declaration, and false if not.
    """
    score, radius = scorer.score, scorer.rules.radius
    nearest, nearest_distance, is_repeat = -1, math.inf, False
    for index in range(sources.size):
        distance = vector_length(sources[index].x - x, sources[index].y - y)
        if distance <= radius and scorer.found_times[index] <= time:
            is_repeat = True
        elif distance <= radius and distance < nearest_distance:
            nearest, nearest_distance = index, distance
    if nearest >= 0:
        previous_mean = score.localisation_error if score.found else 0.0
        _mark_found(scorer, sources, nearest, time)
        score.localisation_error = previous_mean + (nearest_distance - previous_mean) / score.found
        _log_declaration(scorer, robot, x, y, time, nearest)
        return Verdict.FOUND
    points = scorer.false_points
    for k in range(min(score.false_declarations, MAX_FALSE_POINTS)):
        is_repeat |= vector_length(points[k, 0] - x, points[k, 1] - y) <= radius
    if is_repeat:
        return Verdict.IGNORED
    if score.false_declarations < MAX_FALSE_POINTS:
        _log_declaration(scorer, robot, x, y, time, nearest)
    row = score.false_declarations % MAX_FALSE_POINTS
    points[row, 0], points[row, 1] = x, y
    score.false_declarations += 1
    return Verdict.FALSE


@inline_kernel
def score_step(
    scorer: Scorer, sources: Array, poses: Array, commands: Array, readings: Array, time: float
) -> bool:
    """Score `poses` and the declarations in `commands`, and return whether the episode is done.

    A find under the proximity rule is written to the robot's record in `readings`.
    """
    rules, score = scorer.rules, scorer.score
    score.distance, score.collisions = 0.0, 0
    for robot in range(poses.size):
        pose, command, reading = poses[robot], commands[robot], readings[robot]
        score.digest = extend_digest(score.digest, pose.x, pose.y)
        score.distance += pose.travelled
        score.collisions += pose.collisions
        reading.found, verdict = False, Verdict.NONE
        if not rules.declare:
            for index in range(sources.size):
                source = sources[index]
                is_near = (source.x - pose.x) ** 2 + (source.y - pose.y) ** 2 <= rules.radius**2
                if not (is_near and scorer.found_times[index] > time):
                    continue
                if in_sight(scorer.floor, pose.x, pose.y, source.x, source.y):
                    _mark_found(scorer, sources, index, time)
                    reading.found_x = round_to_float32(source.x)
                    reading.found_y = round_to_float32(source.y)
                    reading.found, verdict = True, Verdict.FOUND
        elif command.declared and pose.alive:
            x, y = command.declared_x, command.declared_y
            verdict = _evaluate_declaration(scorer, sources, robot, x, y, time)
        scorer.verdicts[robot] = verdict
    max_false = 1 if score.sources else 0
    score.success = score.found == score.sources and score.false_declarations <= max_false
    return time >= rules.end_time - 1e-9
