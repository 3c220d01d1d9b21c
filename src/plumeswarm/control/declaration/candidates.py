"""Tracks candidate plume heads from readings. Lengths are in task radii.

A reading is (time, x, y, upwind x, upwind y, gas). Candidate updates are idempotent, so a beacon
that is repeated after packet loss does no harm.
"""

import math

from plumeswarm.control.declaration.records import MAX_CANDIDATES, MAX_PASSES
from plumeswarm.control.robot_state import nearest_source
from plumeswarm.core.geometry import vector_length
from plumeswarm.jit.decorators import Record, inline_kernel, kernel

Reading = tuple[float, float, float, float, float, float]

MIN_GAS_FRACTION = 0.25
"""A hit under this fraction of a head's gas belongs to another plume and does not move the head."""
ASSOCIATION_RADIUS, PLUME_SLOPE = 5.0, 0.4
"""A hit is associated with a head within this distance, inside a cone of this slope."""
UPWIND_EXTENT, DOWNWIND_EXTENT = 1.6, 2.0
"""Readings this far upwind and downwind of a head are evidence about it."""
HALF_WIDTH, STRIP_COUNT = 0.85, 12
"""Half-width of a crossing, and the number of strips into which it is divided."""
ALL_STRIPS_MASK = (1 << STRIP_COUNT) - 1
EDGE_RADIUS = 2.0
"""Weak gas within this distance of a head shows that the room is not uniformly filled."""
BRACKET_DECAY = 0.8
"""Factor applied to a head's gas and background at each bracket, so that outliers decay."""
MIN_SOURCE_SEPARATION = 2.0
"""Assumed minimum distance between two sources."""
REASSIGNMENT_DISTANCE = 80.0
"""A candidate is reassigned to a new robot after the time needed to drive this distance."""


@inline_kernel
def compute_radius_time(robot: Record) -> float:
    """Return the time (s) needed to drive one task radius."""
    return robot.task_radius / robot.max_speed


@kernel
def _reset_passes(candidate: Record) -> None:
    """Discard the passes recorded for `candidate`."""
    candidate.bracketed, candidate.downwind_strips = False, 0
    for k in range(MAX_PASSES):
        candidate.peaks[k] = 0.0


@kernel
def _initialise_candidate(candidate: Record, reading: Reading, robot_id: int) -> None:
    """Restart `candidate` at the hit `reading`, owned by `robot_id`."""
    (
        candidate.assigned_time,
        candidate.x,
        candidate.y,
        candidate.upwind_x,
        candidate.upwind_y,
        candidate.gas,
    ) = reading
    candidate.owner_id, candidate.last_hit, candidate.background = (
        robot_id,
        candidate.assigned_time,
        0.0,
    )
    _reset_passes(candidate)
    candidate.peaks[0], candidate.upwind_strips, candidate.has_edge = candidate.gas, 0, False


@kernel
def _record_hit(robot: Record, candidate: Record, reading: Reading, robot_id: int) -> None:
    """Record a hit at or just downwind of the head. After a bracket it starts a new pass."""
    time, gas = reading[0], reading[5]
    if candidate.bracketed:
        for k in range(MAX_PASSES - 1, 0, -1):
            candidate.peaks[k] = candidate.peaks[k - 1]
        candidate.peaks[0], candidate.bracketed = 0.0, False
    candidate.peaks[0], candidate.gas = max(candidate.peaks[0], gas), max(candidate.gas, gas)
    candidate.last_hit, candidate.downwind_strips = max(time, candidate.last_hit), 0
    if (
        time - candidate.assigned_time > REASSIGNMENT_DISTANCE * compute_radius_time(robot)
        and gas >= MIN_GAS_FRACTION * candidate.gas
    ):
        candidate.assigned_time, candidate.owner_id = time, robot_id


@kernel
def _record_miss(candidate: Record, ahead: float, left: float, half_step: float) -> None:
    """Mark clean strips. A full upwind crossing is a bracket; a downwind one resets the passes."""
    per_radius, strips = STRIP_COUNT / (2 * HALF_WIDTH), 0
    first = max(int((left - half_step + HALF_WIDTH) * per_radius), 0)
    for strip in range(
        first, min(math.ceil((left + half_step + HALF_WIDTH) * per_radius), STRIP_COUNT)
    ):
        strips |= 1 << strip
    if ahead > 0:
        candidate.upwind_strips |= strips
    else:
        candidate.downwind_strips |= strips
    if candidate.upwind_strips == ALL_STRIPS_MASK:
        candidate.bracketed, candidate.upwind_strips = True, 0
        candidate.gas, candidate.background = (
            BRACKET_DECAY * candidate.gas,
            BRACKET_DECAY * candidate.background,
        )
    if candidate.downwind_strips == ALL_STRIPS_MASK:
        _reset_passes(candidate)


@kernel
def _move_candidate(
    robot: Record, candidate: Record, reading: Reading, robot_id: int, ahead: float
) -> None:
    """Move the head `ahead` radii upwind to `reading`. Only a small move keeps its passes."""
    gas = max(reading[5], candidate.gas * math.exp(-0.5 * ahead))
    if ahead < 0.3:
        _record_hit(robot, candidate, reading, robot_id)
        candidate.x, candidate.y = reading[1], reading[2]
        if candidate.peaks[1] == 0:
            candidate.assigned_time, candidate.owner_id = reading[0], robot_id
    else:
        _initialise_candidate(candidate, reading, robot_id)
    candidate.gas = gas
    for k in range(MAX_CANDIDATES):  # merge coincident heads
        if robot.candidates[k].x == candidate.x and robot.candidates[k].y == candidate.y:
            gas, robot.candidates[k].gas = max(gas, robot.candidates[k].gas), 0.0
    candidate.gas = gas


@inline_kernel
def _compute_priority(robot: Record, time: float, x: float, y: float, gas: float) -> float:
    """Return a retention priority that rises with `gas` and falls with age and distance."""
    distance = vector_length(x - robot.x, y - robot.y) / robot.task_radius
    return gas / (
        1.0 + distance / 30.0 + (robot.time - time) / (300.0 * compute_radius_time(robot))
    )


@kernel
def _add_candidate(robot: Record, reading: Reading, robot_id: int) -> None:
    """Replace the lowest-priority candidate with an unassociated hit, if the hit ranks higher."""
    lowest_index, lowest_priority = (
        -1,
        _compute_priority(robot, reading[0], reading[1], reading[2], reading[5]),
    )
    for k in range(MAX_CANDIDATES):
        existing = robot.candidates[k]
        priority = _compute_priority(robot, existing.last_hit, existing.x, existing.y, existing.gas)
        if priority < lowest_priority:
            lowest_index, lowest_priority = k, priority
    if lowest_index >= 0:
        _initialise_candidate(robot.candidates[lowest_index], reading, robot_id)


@inline_kernel
def update_candidates(robot: Record, reading: Reading, robot_id: int) -> None:
    """Update every candidate with one reading from the robot `robot_id`."""
    _, x, y, ux, uy, gas = reading
    scale, hit = 1.0 / robot.task_radius, gas >= robot.threshold
    robot.reference_gas += 0.5 * max(gas - robot.reference_gas, 0.0)  # damps single outliers
    associated = known = hit and nearest_source(robot, x, y)[1] * scale < MIN_SOURCE_SEPARATION
    for k in range(MAX_CANDIDATES):
        candidate = robot.candidates[k]
        dx, dy = (x - candidate.x) * scale, (y - candidate.y) * scale
        if dx * dx + dy * dy > ASSOCIATION_RADIUS**2 or candidate.gas == 0:
            continue
        if dx * dx + dy * dy < EDGE_RADIUS**2:
            candidate.has_edge |= not hit or gas < MIN_GAS_FRACTION * candidate.gas
        ahead, left = dx * ux + dy * uy, dy * ux - dx * uy
        half_step = 0.7 * robot.max_speed * robot.dt * scale
        if not hit:
            if 0.2 < abs(ahead) < UPWIND_EXTENT and abs(left) < HALF_WIDTH + half_step:
                _record_miss(candidate, ahead, left, half_step)
        elif abs(left) < 1.0 + PLUME_SLOPE * abs(ahead):
            is_weak = gas < MIN_GAS_FRACTION * candidate.gas * max(ahead, 1.0) or (
                known and ahead > UPWIND_EXTENT
            )
            associated |= ahead < UPWIND_EXTENT or not is_weak
            if ahead > 0.05 and not is_weak:
                _move_candidate(robot, candidate, reading, robot_id, ahead)
            elif gas > 5 * candidate.gas:
                _initialise_candidate(candidate, reading, robot_id)
            elif -DOWNWIND_EXTENT < ahead <= 0.05:
                _record_hit(robot, candidate, reading, robot_id)
            elif 0.3 < ahead < UPWIND_EXTENT:
                candidate.background = max(candidate.background, gas)
                _record_miss(candidate, ahead, left, half_step)
    if hit and not associated:
        _add_candidate(robot, reading, robot_id)
