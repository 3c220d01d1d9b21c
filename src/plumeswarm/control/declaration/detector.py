"""The default declarer: a source is the upwind end of strong gas, with clean air upwind of it.

`detect_sources` only reads the team's measurements, so it works with any motion. A strategy may
call `confirm` to collect the missing evidence sooner. Lengths are in task radii.
"""

import math

from plumeswarm.control.declaration.candidates import (
    MIN_SOURCE_SEPARATION,
    compute_radius_time,
    update_candidates,
)
from plumeswarm.control.declaration.records import MAX_CANDIDATES, MAX_PASSES
from plumeswarm.control.perception import explained
from plumeswarm.control.robot_state import declare, is_peer, move, nearest_source, upwind
from plumeswarm.core.geometry import DistanceMap, clearance, normalize_vector, rotate_vector
from plumeswarm.jit.decorators import Array, Record, kernel

STRONG_GAS_RATIO = 8.0
"""A head under this multiple of the threshold requires an extra pass."""
REQUIRED_PASSES, MIN_CONTRAST = 3, 3.0
"""Downwind passes required to declare, and the minimum ratio of each to the upwind gas."""
LARGE_TEAM_SIZES = (16, 64)
"""Each of these team sizes adds a required pass."""
MIN_REFERENCE_FRACTION, WEAK_HEAD_PASSES = 0.15, 2
"""A head under this fraction of `reference_gas` requires this many more passes."""
REFERENCE_DECAY_RADII = 300.0
"""`reference_gas` decays by a factor e in the time needed to drive this distance."""
SOURCE_OFFSET = 0.25
"""Assumed distance from the head upwind to the source."""
ORBIT_RADIUS, MAX_LAPS = 1.05, 5.0
"""Radius of the orbit of `confirm`, and its maximum number of laps."""


@kernel
def _count_valid_passes(candidate: Record) -> int:
    """Return the number of passes whose peak exceeds the upwind background by `MIN_CONTRAST`."""
    min_peak, count = max(MIN_CONTRAST * candidate.background, 0.03 * candidate.gas), 0
    for k in range(MAX_PASSES):
        count += candidate.peaks[k] >= min_peak
    return count


@kernel
def _count_required_passes(robot: Record, candidate: Record, is_ambiguous: bool) -> int:
    """Return the number of valid passes that `candidate` needs, at most `MAX_PASSES`.

    A large team completes chance brackets in a plume's gaps more often. A head that is far weaker
    than the team's strongest gas is more likely a plume's tail, or gas that has pooled.
    """
    count = REQUIRED_PASSES + (is_ambiguous or candidate.gas < STRONG_GAS_RATIO * robot.threshold)
    for team_size in LARGE_TEAM_SIZES:
        count += robot.team_size >= team_size
    peak = 0.0
    for k in range(MAX_PASSES):
        peak = max(peak, candidate.peaks[k])
    if peak < MIN_REFERENCE_FRACTION * robot.reference_gas:
        count += WEAK_HEAD_PASSES
    return int(min(count, MAX_PASSES))


@kernel
def _evaluate_candidate(robot: Record, candidate: Record, floor: DistanceMap) -> None:
    """Declare `candidate` if it has enough valid passes.

    Where a wall prevents a bracket, a pause between hits replaces it, provided that the gas has an
    edge near the head.
    """
    ux, uy = candidate.upwind_x * robot.task_radius, candidate.upwind_y * robot.task_radius
    x, y = candidate.x + SOURCE_OFFSET * ux, candidate.y + SOURCE_OFFSET * uy
    if nearest_source(robot, x, y)[1] < MIN_SOURCE_SEPARATION * robot.task_radius:
        candidate.gas = 0.0
        return
    wall_distance = clearance(floor, candidate.x + 0.4 * ux, candidate.y + 0.4 * uy)
    near_wall = wall_distance < 1.25 * robot.radius
    has_paused = robot.time - candidate.last_hit > compute_radius_time(robot)
    candidate.bracketed |= near_wall and has_paused and candidate.has_edge
    is_ambiguous = near_wall or explained(robot, x, y, 20.0)
    if _count_valid_passes(candidate) >= _count_required_passes(robot, candidate, is_ambiguous):
        declare(robot, x, y)
        candidate.gas = 0.0


@kernel
def detect_sources(robot: Record, peers: Array, floor: DistanceMap) -> None:
    """Update the candidates with own and peer readings, and declare a confirmed one."""
    robot.reference_gas /= 1.0 + robot.dt / (REFERENCE_DECAY_RADII * compute_radius_time(robot))
    ux, uy = upwind(robot)
    own = robot.time, robot.x, robot.y, ux, uy, robot.fresh_gas
    for peer in peers:
        reading = own
        if is_peer(robot, peer):
            ux, uy = normalize_vector(-1.0 * peer.wind_x, -1.0 * peer.wind_y)
            reading = peer.time, 1.0 * peer.x, 1.0 * peer.y, ux, uy, 1.0 * peer.fresh_gas
        elif peer.id != robot.id:
            continue
        update_candidates(robot, reading, 1 * peer.id)
    slot_count = min(robot.team_size, 8)  # time slots avoid duplicate declarations
    if robot.steps % (2 * slot_count) == 2 * (robot.id % slot_count):
        for k in range(MAX_CANDIDATES):
            if robot.candidates[k].gas > 0 and not robot.declared:
                _evaluate_candidate(robot, robot.candidates[k], floor)


@kernel
def confirm(robot: Record) -> bool:
    """Orbit a candidate that this robot owns, for a few laps. Return whether it is orbiting.

    The orbit starts once the head has stopped moving, so the strategy still tracks the plume. It
    ends when a downwind pass has no hit.
    """
    if not robot.uses_declarer:
        return False
    radius = ORBIT_RADIUS * robot.task_radius
    rate = min(0.9 * robot.max_speed / radius, 0.8 * robot.max_turn_rate)
    for k in range(MAX_CANDIDATES):
        candidate = robot.candidates[k]
        orbit_angle = (robot.time - candidate.assigned_time - compute_radius_time(robot)) * rate
        if candidate.owner_id != robot.id or not 0 < orbit_angle < MAX_LAPS * math.tau:
            continue
        if candidate.gas * _count_valid_passes(candidate) >= STRONG_GAS_RATIO * robot.threshold:
            if robot.time - robot.orbit_time > 1.5 * robot.dt:
                robot.orbit = math.atan2(robot.y - candidate.y, robot.x - candidate.x)
            robot.orbit, robot.orbit_time = robot.orbit + rate * robot.dt, robot.time
            dx, dy = rotate_vector(radius, 0.0, robot.orbit)
            dx, dy = candidate.x + dx - robot.x, candidate.y + dy - robot.y
            move(robot, dx / robot.dt, dy / robot.dt)
            return True
    return False
