"""PMFS: probabilistic mapping of gas hits, and filament simulation of candidate sources."""

import math

from plumeswarm.control.robot_state import Maps, go_to
from plumeswarm.control.strategy import Grid, strategy, tunable
from plumeswarm.core.geometry import vector_length
from plumeswarm.core.rng import uniform
from plumeswarm.jit.decorators import Array, Record, kernel, record
from plumeswarm.strategies.cell_graph import DRIVABLE, build_cell_graph, get_cell_position
from plumeswarm.strategies.inference.observations import accumulate_observation, select_peers
from plumeswarm.strategies.ojeda import common
from plumeswarm.strategies.ojeda import pmfs_model as model
from plumeswarm.strategies.ojeda.common import DISTANCE, POSTERIOR, QUEUE

INITIAL_EXPLORATION_MOVES = 2
UPDATE_DISTANCE = 5.0
"""Task radii driven between updates of the posterior."""

MEMORY = record(common.STATE, update_time=float, max_score=float, weight_sum=float)


class Pmfs(common.OjedaParameters):
    """Parameters of `pmfs`."""

    hit_prior: float = tunable(0.3, 0.15, 0.5, "prior probability of a hit in a cell")
    kernel_sd: float = tunable(1.5, 0.7, 3.0, "cells: SD of an observation's kernel in still air")
    confidence_sd: float = tunable(1.0, 0.5, 3.0, "cells: SD of the confidence around it")
    discrimination: float = tunable(
        0.3, 0.03, 0.6, "likelihood lost in a cell that fully disagrees"
    )
    spread: float = tunable(0.16, 0.03, 0.4, "m/sqrt(s): random walk of a simulated filament")
    hit_gain: float = tunable(
        0.5, 0.1, 2.0, "hit probability per simulated filament step in a cell"
    )
    smoothing: float = tunable(
        0.5, 0.0, 0.7, "weight of the last posterior, against sampling noise"
    )
    exploration: float = tunable(0.05, 0.01, 0.5, "probability of moving to unmeasured cells")
    distance_weight: float = tunable(0.15, 0.0, 1.5, "exponent of the path length in a goal's cost")


@kernel
def _select_goal(robot: Record, params: Record, memory: Record, maps: Maps, layers: Array) -> None:
    """Go to the unmeasured cell on which the simulated plumes disagree the most."""
    exploring = not memory.has_hit or memory.move_count <= INITIAL_EXPLORATION_MOVES
    exploring |= uniform(robot, 0.0, 1.0) < params.exploration
    best_cell, best_score = -1, -1.0
    for index in range(common.propagate_from(maps, layers, robot.x, robot.y, 2.0)):
        cell = int(layers[QUEUE, index])
        if not layers[DRIVABLE, cell] or layers[DISTANCE, cell] < 2.0:
            continue
        interest = uniform(robot, 0.5, 1.0) if exploring else layers[model.HIT_VARIANCE, cell]
        if not (exploring or robot.must_declare):  # the proximity rule needs a visit to the source
            interest = layers[POSTERIOR, cell]
        score = (interest + 1e-9) * math.exp(-min(layers[model.EXPOSURE, cell], 100.0))
        if score > best_score:
            score /= layers[DISTANCE, cell] ** params.distance_weight
            if score > best_score:
                best_cell, best_score = cell, score
    if best_cell >= 0:
        x, y = get_cell_position(maps, best_cell)
        common.set_goal(robot, memory, maps, x, y)


@kernel
def _reset_search(robot: Record, memory: Record, layers: Array) -> None:
    """Clear the hit map to search for another source. The wind map is kept."""
    memory.known_source_count, memory.has_hit, memory.move_count = robot.source_count, False, 0
    layers[model.LOG_ODDS : model.MEASURED + 1].fill(0.0)
    layers[POSTERIOR].fill(0.0)
    common.normalise_posterior(layers)


@strategy(
    params=Pmfs,
    memory=MEMORY,
    payload=common.PAYLOAD,
    grid=Grid(model.LAYER_COUNT, common.CELL_COUNT, belief=POSTERIOR),
    declares=True,
)
def pmfs(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, maps: Maps
) -> None:
    """PMFS (Ojeda et al.): match a map of gas hits to simulated plumes of candidate sources."""
    if common.has_stopped(robot, params):
        return
    layers = maps.grid.reshape(model.LAYER_COUNT, -1)
    if robot.steps == 0:
        build_cell_graph(robot, maps)
        memory.goal_x, memory.goal_y = robot.x, robot.y
    if robot.steps == 0 or robot.source_count > memory.known_source_count:
        _reset_search(robot, memory, layers)
    if accumulate_observation(robot, params, memory, beacon):
        beacon.wind_speed = vector_length(robot.mean_wind_x, robot.mean_wind_y)
        model.update_hit_map(params, maps, layers, beacon)
        memory.has_hit |= beacon.sniff_gas > 0
        for peer in memory.selected_peers[: select_peers(robot, params, memory, peers)]:
            model.update_hit_map(params, maps, layers, peers[peer])
            memory.has_hit |= peers[peer].sniff_gas > 0
    is_ready = memory.has_hit and memory.move_count > INITIAL_EXPLORATION_MOVES
    if is_ready and robot.time >= memory.update_time:
        memory.update_time = robot.time + UPDATE_DISTANCE * robot.task_radius / robot.max_speed
        model.update_posterior(robot, params, memory, maps, layers)
        if common.declare_if_converged(robot, params, memory, maps, layers):
            _reset_search(robot, memory, layers)
    if common.is_move_finished(robot, memory, maps):
        _select_goal(robot, params, memory, maps, layers)
    go_to(robot, memory.goal_x, memory.goal_y)
