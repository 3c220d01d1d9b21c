"""Infotaxis: move to where the expected entropy of the source map falls the most."""

import math

import numpy as np

from plumeswarm.control.declaration.detector import confirm
from plumeswarm.control.robot_state import Maps, go_to, upwind
from plumeswarm.control.strategy import Grid, strategy, tunable
from plumeswarm.core.geometry import clearance, rotate_vector, vector_length
from plumeswarm.core.rng import uniform
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel
from plumeswarm.strategies import plume_tracking
from plumeswarm.strategies.inference.observations import (
    OBSERVATION,
    STRIDE_STATE,
    InferenceParameters,
    accumulate_observation,
    compute_plume_probability,
    select_peers,
)

MOVE_COUNT = 6
ENTROPY = np.array(
    [-sum(q * math.log(q) for q in (p, 1 - p) if q > 0) for p in np.linspace(0, 1, 257)]
)
"""Lookup table of the binary entropy (nats) by hit probability."""


class Infotaxis(InferenceParameters):
    """Parameters of `infotaxis`."""

    forgetting: float = tunable(0.002, 0.0001, 0.05, "the share of belief spread out each stride")
    greed: float = tunable(0.1, 0.0, 1.0, "nats for each stride nearer the likeliest cell")


@inline_kernel
def _compute_binary_entropy(probability: float) -> float:
    """Return the entropy (nats) of a Bernoulli variable, interpolated from `ENTROPY`."""
    position = min(probability, 0.999) * 256
    low = int(position)
    return ENTROPY[low] + (position - low) * (ENTROPY[low + 1] - ENTROPY[low])


@inline_kernel
def _get_grid_offset(robot: Record, maps: Maps, x: float, y: float) -> tuple[float, float, float]:
    """Return the first cell's centre relative to (x, y), and the cell size, in task radii."""
    bounds, scale = maps.floor.bounds, 1.0 / robot.task_radius
    x, y = bounds.x_min + 0.5 * maps.cell - x, bounds.y_min + 0.5 * maps.cell - y
    return x * scale, y * scale, maps.cell * scale


@kernel
def update_belief(robot: Record, params: Record, maps: Maps, observation: Record) -> None:
    """Apply Bayes' rule for `observation`. Cells within a task radius are also discounted."""
    belief, ux, uy = maps.grid[0], observation.sniff_east, observation.sniff_north
    x, y, cell = _get_grid_offset(robot, maps, observation.sniff_x, observation.sniff_y)
    visited_factor = 0.6 if robot.must_declare else 0.2
    for row in range(belief.shape[0]):
        for column in range(belief.shape[1]):
            dx, dy = x + column * cell, y + row * cell
            shape = compute_plume_probability(params, dx * ux + dy * uy, dy * ux - dx * uy)
            probability = min(params.stray + shape, 0.95)
            likelihood = probability if observation.sniff_gas > 0 else 1.0 - probability
            belief[row, column] *= likelihood * (visited_factor if dx * dx + dy * dy < 1.0 else 1.0)


@kernel
def _normalise_belief(maps: Maps, forgetting: float) -> tuple[float, float, float]:
    """Normalise, mixing in `forgetting` of a uniform prior. Return the mode's x, y and mass."""
    belief, bounds, total = maps.grid[0], maps.floor.bounds, 1e-300
    for row in range(belief.shape[0]):
        for column in range(belief.shape[1]):
            total += belief[row, column]
    x = y = maximum = 0.0
    scale, uniform_term = (1.0 - forgetting) / total, forgetting / belief.size
    for row in range(belief.shape[0]):
        for column in range(belief.shape[1]):
            probability = (scale * belief[row, column] + uniform_term) * maps.grid[1, row, column]
            belief[row, column] = probability
            if probability > maximum:
                x, y, maximum = column + 0.5, row + 0.5, probability
    return bounds.x_min + x * maps.cell, bounds.y_min + y * maps.cell, maximum


@kernel
def _mark_free_cells(maps: Maps) -> None:
    """Set layer 1 to 1 in cells that can hold a source."""
    bounds, free = maps.floor.bounds, maps.grid[1]
    for row in range(free.shape[0]):
        for column in range(free.shape[1]):
            x, y = bounds.x_min + (column + 0.5) * maps.cell, bounds.y_min + (row + 0.5) * maps.cell
            free[row, column] = clearance(maps.floor, x, y) > -0.4 * maps.cell


@kernel
def compute_information_gain(
    robot: Record, params: Record, maps: Maps, at_x: float, at_y: float
) -> float:
    """Return the expected entropy reduction (nats) at a point, from a hit, a miss or a find."""
    belief, (ux, uy) = maps.grid[0], upwind(robot)
    x, y, cell = _get_grid_offset(robot, maps, at_x, at_y)
    clutter_entropy = _compute_binary_entropy(params.stray)
    hit, noise, found = params.stray, clutter_entropy, 0.0
    for row in range(belief.shape[0]):
        for column in range(belief.shape[1]):
            dx, dy = x + column * cell, y + row * cell
            shape = compute_plume_probability(params, dx * ux + dy * uy, dy * ux - dx * uy)
            if shape > 0:
                hit += belief[row, column] * shape
                noise += belief[row, column] * (
                    _compute_binary_entropy(params.stray + shape) - clutter_entropy
                )
            found += belief[row, column] if dx * dx + dy * dy < 1.0 else 0.0
    return _compute_binary_entropy(found) + (1.0 - found) * (_compute_binary_entropy(hit) - noise)


@kernel
def _select_goal(robot: Record, params: Record, memory: Record, maps: Maps) -> None:
    """Set the goal to the best of `MOVE_COUNT` points one stride away."""
    x, y, maximum = _normalise_belief(maps, min(params.forgetting, 1.0))
    stride, best = params.stride * robot.task_radius, -math.inf
    distance_weight = params.greed * math.sqrt(maximum) / stride
    first = uniform(robot, 0.0, math.tau)
    memory.goal_x, memory.goal_y = x, y
    for move in range(MOVE_COUNT):
        dx, dy = rotate_vector(stride, 0.0, first + move * math.tau / MOVE_COUNT)
        to_x, to_y = robot.x + dx, robot.y + dy
        if clearance(maps.floor, to_x, to_y) > robot.radius:
            gain = compute_information_gain(
                robot, params, maps, to_x, to_y
            ) - distance_weight * vector_length(x - to_x, y - to_y)
            if gain > best:
                memory.goal_x, memory.goal_y, best = to_x, to_y, gain


@strategy(params=Infotaxis, memory=STRIDE_STATE, payload=OBSERVATION, grid=Grid(2, 1024, belief=0))
def infotaxis(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, maps: Maps
) -> None:
    """Keep a map of where the source may be, and move to lower its expected entropy the most."""
    if robot.steps == 0:
        _mark_free_cells(maps)
    if robot.steps == 0 or robot.source_count > memory.known_source_count:
        memory.known_source_count = robot.source_count
        _normalise_belief(maps, 1.0)
    if accumulate_observation(robot, params, memory, beacon):
        update_belief(robot, params, maps, beacon)
        for peer in memory.selected_peers[: select_peers(robot, params, memory, peers)]:
            update_belief(robot, params, maps, peers[peer])
        _select_goal(robot, params, memory, maps)
    if upwind(robot) == (0.0, 0.0):  # the plume model is undefined in still air
        plume_tracking.search_for_plume(robot, params, maps.floor)
    elif not confirm(robot):
        go_to(robot, memory.goal_x, memory.goal_y)
