"""GrGSL: a Bayes filter over source cells, whose directional likelihood bends around walls."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from plumeswarm.control.robot_state import Maps, go_to, upwind
from plumeswarm.control.strategy import Grid, strategy, tunable
from plumeswarm.core.geometry import clamp, normalize_vector, vector_length
from plumeswarm.core.rng import uniform
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel, record
from plumeswarm.strategies.cell_graph import DRIVABLE, build_cell_graph, get_cell_position
from plumeswarm.strategies.inference.observations import accumulate_observation, select_peers
from plumeswarm.strategies.ojeda import common
from plumeswarm.strategies.ojeda.common import BEARING_X, BEARING_Y, DISTANCE, POSTERIOR, QUEUE

MOVE_STATE = common.FIRST_FREE_LAYER
"""Layer: whether a cell is `UNSEEN`, an `OPEN` goal candidate, or `CLOSED` after a visit."""
UNSEEN, OPEN, CLOSED = range(3)
LAYER_COUNT = MOVE_STATE + 1
MOVE_RANGE = 5.0
"""Cells within this path length of the robot become goal candidates."""
MIN_WIND_SPEED = 0.02
"""Speed (m/s) under which a hit gives no direction."""
INFOTACTIC_CANDIDATES = 12
SECTOR_X = np.cos(np.arange(8) * math.tau / 8)
SECTOR_Y = np.sin(np.arange(8) * math.tau / 8)

MEMORY = record(common.STATE, hit_x=float, hit_y=float, sector_masses=(float, 8))


class Grgsl(common.OjedaParameters):
    """Parameters of `grgsl`."""

    hit_sd: float = tunable(1.0, 0.4, 3.0, "rad: SD of the likelihood around upwind, after a hit")
    miss_sd: float = tunable(1.2, 0.6, 5.0, "rad: SD around the last hit's bearing, after a miss")
    infotactic: Annotated[int, Field(ge=0, le=1)] = tunable(
        1, 0, 1, "1 moves by expected information gain; 0 to the most probable open cell"
    )


@inline_kernel
def compute_likelihood(cosine: float, sd: float) -> float:
    """Return a Gaussian, with peak 1 and SD `sd` (rad), of the angle that has `cosine`."""
    return math.exp(-0.5 * (math.acos(clamp(cosine, -1.0, 1.0)) / sd) ** 2)


@kernel
def update_posterior(
    robot: Record, params: Record, memory: Record, maps: Maps, layers: Array, observation: Record
) -> None:
    """Apply Bayes' rule: a hit points upwind, and a miss points to the last hit."""
    x, y, is_hit = 1.0 * observation.sniff_x, 1.0 * observation.sniff_y, observation.sniff_gas > 0
    if is_hit:
        memory.has_hit, memory.hit_x, memory.hit_y = True, x, y
        ux, uy, sd = 1.0 * observation.sniff_east, 1.0 * observation.sniff_north, params.hit_sd
    else:
        (ux, uy), sd = normalize_vector(memory.hit_x - x, memory.hit_y - y), params.miss_sd
    if not memory.has_hit or (is_hit and observation.wind_speed < MIN_WIND_SPEED):
        return
    cosine, likelihood = 2.0, 1.0
    for index in range(common.propagate_from(maps, layers, x, y, 1.0)):
        cell = int(layers[QUEUE, index])
        cell_cosine = layers[BEARING_X, cell] * ux + layers[BEARING_Y, cell] * uy
        if layers[DISTANCE, cell] < 0.5:
            cell_cosine = 1.0 if is_hit and robot.must_declare else -1.0
        if cell_cosine != cosine:
            cosine, likelihood = cell_cosine, compute_likelihood(cell_cosine, sd)
        layers[POSTERIOR, cell] *= likelihood
    common.normalise_posterior(layers)


@kernel
def _compute_divergence(memory: Record, ux: float, uy: float, sd: float) -> float:
    """Return the KL divergence (nats) that an observation along (ux, uy) would cause."""
    total, weighted_log = 1e-300, 0.0
    for sector in range(8):
        likelihood = compute_likelihood(SECTOR_X[sector] * ux + SECTOR_Y[sector] * uy, sd)
        total += memory.sector_masses[sector] * likelihood
        weighted_log += memory.sector_masses[sector] * likelihood * math.log(likelihood + 1e-300)
    return weighted_log / total - math.log(total)


@kernel
def _compute_information_gain(
    robot: Record, params: Record, memory: Record, maps: Maps, layers: Array, goal: int
) -> float:
    """Return the expected divergence (nats) of an observation in the cell `goal`."""
    x, y = get_cell_position(maps, goal)
    memory.sector_masses.fill(0.0)
    for cell in range(layers.shape[1]):
        if layers[POSTERIOR, cell] > 1e-6:
            to_x, to_y = get_cell_position(maps, cell)
            sector = round(math.atan2(to_y - y, to_x - x) * 8 / math.tau) % 8
            memory.sector_masses[sector] += layers[POSTERIOR, cell]
    ux, uy = upwind(robot)
    hit_gain = _compute_divergence(memory, ux, uy, params.hit_sd)
    ux, uy = normalize_vector(memory.hit_x - x, memory.hit_y - y)
    miss_gain = _compute_divergence(memory, ux, uy, params.miss_sd)
    return float(layers[POSTERIOR, goal] * (hit_gain - miss_gain) + miss_gain)


@kernel
def _select_goal(robot: Record, params: Record, memory: Record, maps: Maps, layers: Array) -> None:
    """Open the cells near the robot, and set the best open cell as the goal."""
    count = common.propagate_from(maps, layers, robot.x, robot.y, 1.0)
    infotactic = params.infotactic and memory.has_hit
    best_cell, best_score = -1, -math.inf
    for index in range(count):
        cell = int(layers[QUEUE, index])
        distance = layers[DISTANCE, cell]
        if distance < 1.5 and not infotactic:
            layers[MOVE_STATE, cell] = CLOSED
        elif distance < MOVE_RANGE and layers[MOVE_STATE, cell] == UNSEEN:
            layers[MOVE_STATE, cell] = OPEN
        if layers[MOVE_STATE, cell] != OPEN or not layers[DRIVABLE, cell]:
            continue
        if not memory.has_hit:
            score = uniform(robot, 0.0, 1.0) - abs(distance - MOVE_RANGE)
        elif not infotactic:
            score = layers[POSTERIOR, cell] * (1.0 + 1e-4 * distance)
        elif not 1.5 < distance < MOVE_RANGE:
            continue
        elif uniform(robot, 0.0, math.pi * MOVE_RANGE**2) < INFOTACTIC_CANDIDATES:
            score = _compute_information_gain(robot, params, memory, maps, layers, cell)
        else:
            continue
        if score > best_score:
            best_cell, best_score = cell, score
    if best_cell < 0:
        layers[MOVE_STATE].fill(UNSEEN)
        return
    layers[MOVE_STATE, best_cell] = CLOSED
    x, y = get_cell_position(maps, best_cell)
    common.set_goal(robot, memory, maps, x, y)


@kernel
def _reset_search(robot: Record, memory: Record, layers: Array) -> None:
    """Return to the uniform prior, to search for another source."""
    memory.known_source_count, memory.has_hit = robot.source_count, False
    layers[POSTERIOR].fill(0.0)
    common.normalise_posterior(layers)


@strategy(
    params=Grgsl,
    memory=MEMORY,
    payload=common.PAYLOAD,
    grid=Grid(LAYER_COUNT, common.CELL_COUNT, belief=POSTERIOR),
    declares=True,
)
def grgsl(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, maps: Maps
) -> None:
    """GrGSL (Ojeda et al.): a source map from the directions of hits, propagated around walls."""
    if common.has_stopped(robot, params):
        return
    layers = maps.grid.reshape(LAYER_COUNT, -1)
    if robot.steps == 0:
        build_cell_graph(robot, maps)
        memory.goal_x, memory.goal_y = robot.x, robot.y
    if robot.steps == 0 or robot.source_count > memory.known_source_count:
        _reset_search(robot, memory, layers)
    if accumulate_observation(robot, params, memory, beacon):
        beacon.wind_speed = vector_length(robot.mean_wind_x, robot.mean_wind_y)
        update_posterior(robot, params, memory, maps, layers, beacon)
        for peer in memory.selected_peers[: select_peers(robot, params, memory, peers)]:
            update_posterior(robot, params, memory, maps, layers, peers[peer])
        if common.declare_if_converged(robot, params, memory, maps, layers):
            _reset_search(robot, memory, layers)
    if common.is_move_finished(robot, memory, maps):
        _select_goal(robot, params, memory, maps, layers)
    go_to(robot, memory.goal_x, memory.goal_y)
