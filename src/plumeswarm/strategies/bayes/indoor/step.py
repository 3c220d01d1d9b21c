"""The step of the indoor mode, and the test that selects that mode."""

import math

from plumeswarm.control.robot_state import Maps, go_to, is_peer
from plumeswarm.core.geometry import clearance, vector_length
from plumeswarm.jit.decorators import Array, Record, kernel
from plumeswarm.strategies.bayes.indoor.declaration import evaluate_peaks
from plumeswarm.strategies.bayes.indoor.observations import (
    add_observation,
    discount_observations,
    write_observation,
)
from plumeswarm.strategies.bayes.indoor.planner import GOAL_TOLERANCE, select_goal
from plumeswarm.strategies.bayes.indoor.state import LAYER_COUNT, UNEXPLORED
from plumeswarm.strategies.bayes.indoor.transport import relax_transport, update_explained_level
from plumeswarm.strategies.cell_graph import (
    LINKS,
    build_cell_graph,
    compute_length_scale,
    get_cell_position,
)
from plumeswarm.strategies.wind_grid import relax_wind

MAX_MEAN_CLEARANCE = 1.6
"""An arena is indoors if its free cells are on average within this many scales of a wall."""
SWEEP_DISTANCE, PLAN_SWEEPS = 0.15, 3
"""Scales driven between relaxation sweeps, and sweeps between plans."""
MAX_PEERS_PER_STEP = 24
"""In a larger team, each peer's observations are subsampled to about this total."""
MEMORY_DISTANCE, DISCOUNT_STEPS = 300.0, 32
"""Observations lose a factor e of weight per this many scales driven, applied at this period."""


@kernel
def is_indoor_arena(robot: Record, maps: Maps) -> bool:
    """Return whether the arena consists of rooms, and the grid resolves the task radius."""
    if not maps.floor.distances.size or maps.cell > robot.task_radius:
        return False
    total, count = 0.0, 0
    for cell in range(maps.grid[0].size):
        x, y = get_cell_position(maps, cell)
        distance = clearance(maps.floor, x, y)
        total, count = total + max(distance, 0.0), count + (distance > 0)
    return total < count * MAX_MEAN_CLEARANCE * compute_length_scale(robot, maps)


@kernel
def step_indoors(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, maps: Maps
) -> None:
    """Update the map with the team's observations, declare verified peaks and drive to a goal."""
    layers = maps.grid.reshape(LAYER_COUNT, -1)
    if robot.steps == 0:
        build_cell_graph(robot, maps)
        memory.scale, memory.goal_cell = compute_length_scale(robot, maps), -1
        beacon.goal_x, beacon.goal_y = robot.x, robot.y
        for cell in range(layers.shape[1]):
            layers[UNEXPLORED, cell] = layers[LINKS, cell] > 0
    write_observation(robot, params, memory, beacon)
    add_observation(robot, params, memory, beacon, maps)
    slot_count = 1 + robot.team_size // MAX_PEERS_PER_STEP
    for peer in peers:
        is_new = peer.sniff and peer.sniff != memory.last_sequence[peer.id]
        is_due = params.share and (peer.id + robot.steps) % slot_count == 0
        if is_new and is_due and is_peer(robot, peer):
            memory.last_sequence[peer.id] = peer.sniff
            add_observation(robot, params, memory, peer, maps)

    step_length = robot.dt * robot.max_speed / memory.scale
    if robot.steps % DISCOUNT_STEPS == 0:
        discount_observations(layers, math.exp(-DISCOUNT_STEPS * step_length / MEMORY_DISTANCE))
    sweep, phase = divmod(robot.steps, max(1, round(SWEEP_DISTANCE / step_length)))
    if phase == 0:
        relax_wind(maps, layers, sweep % 2 == 1)
        relax_transport(params, memory, maps, layers, sweep % 2 == 1)
        remaining = vector_length(beacon.goal_x - robot.x, beacon.goal_y - robot.y)
        if (sweep + robot.id) % PLAN_SWEEPS == 0 or remaining < GOAL_TOLERANCE * memory.scale:
            if robot.source_count and params.explain:
                update_explained_level(robot, params, memory, maps, layers)
            evaluate_peaks(robot, params, memory, maps, layers)
            select_goal(robot, params, memory, beacon, peers, maps, layers)
    go_to(robot, beacon.goal_x, beacon.goal_y)
