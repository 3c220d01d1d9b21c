"""The `tree` strategy: each robot executes a decision tree, one multi-step action at a time."""

import math
from typing import Any

import numpy as np
from pydantic import Field, field_validator

from plumeswarm.control.exploration import blocked, wander
from plumeswarm.control.local_planner import compute_safety_margin
from plumeswarm.control.robot_state import Maps, drive, move, upwind
from plumeswarm.control.strategy import Parameters, strategy
from plumeswarm.core.geometry import (
    DistanceMap,
    clearance,
    normalize_vector,
    rotate_vector,
    vector_length,
    wrap_angle,
)
from plumeswarm.core.records import NEVER
from plumeswarm.core.rng import uniform
from plumeswarm.jit.decorators import Array, Record, inline_kernel, record
from plumeswarm.strategies.trees import tokens as t
from plumeswarm.strategies.trees.serialization import read_tree

PROGRAM = record(tokens=(np.int32, t.MAX_NODES))

WANDER_LEG_RADII = 15.0
SPIRAL_GAP_RADII = 2.0

MEMORY = record(
    node=int,  # the action in progress
    action=int,
    deadline=float,  # s: the action's timeout
    ux=float,  # initial unit direction of a move
    uy=float,
    goal=float,  # m along that direction, from the origin, at which it is over
    angle=float,  # rad that a rotation has left
    heading=float,  # at its last step
    spiral_length=float,  # m driven in unbroken spiral actions
    jump=(np.uint8, t.MAX_NODES),  # a function's second child; where control goes after an action
)


class Tree(Parameters):
    """Parameters of `tree`."""

    tree: Any = Field(
        {
            "if": "odour-within 4",
            "then": "upwind 0.5",
            "else": {"if": "odour-within 60", "then": "spiral 0.2", "else": "wander 0.2"},
        },
        description="actions, lists of them in sequence, and if / then / else",
    )

    @field_validator("tree")
    @classmethod
    def _is_a_tree(cls, tree: Any) -> Any:
        read_tree(tree)
        return tree

    def pack(self) -> Array:
        """The tree's tokens."""
        return np.array([(read_tree(self.tree),)], PROGRAM)


@inline_kernel
def _build_jump_table(tokens: Array, jump: Array) -> None:
    """Fill `jump`: after an action, the nearest pending sequence's second child, or the root."""
    for node in range(
        t.find_subtree_end(tokens, 0)
    ):  # inner sequences come later, and overwrite outer ones
        if t.is_function(tokens[node]):
            jump[node] = second = t.find_subtree_end(tokens, node + 1)
            if t.get_symbol(tokens[node]) == t.SEQUENCE:
                for inner in range(node + 1, second):
                    jump[inner] = second


@inline_kernel
def _find_action(robot: Record, tokens: Array, jump: Array, node: int) -> int:
    """Return the index of the action that evaluation reaches from `node`."""
    elapsed = robot.time - robot.odour_time
    while t.is_function(tokens[node]):
        symbol, seconds = t.get_symbol(tokens[node]), t.get_value(tokens[node])
        if symbol == t.IF_LOST:
            first = elapsed > seconds and robot.odour_time > NEVER
        else:
            first = symbol == t.SEQUENCE or (elapsed <= seconds and robot.odour_time > NEVER)
        node = node + 1 if first else int(jump[node])
    return node


@inline_kernel
def _get_wind_direction(robot: Record, sign: float) -> tuple[float, float]:
    """Return the upwind (`sign` 1) or downwind (-1) unit vector; the heading in still air."""
    ux, uy = upwind(robot)
    if ux == 0 and uy == 0:
        return rotate_vector(1.0, 0.0, robot.heading)
    return sign * ux, sign * uy


@inline_kernel
def _select_direction(robot: Record, floor: DistanceMap, action: int) -> tuple[float, float]:
    """Return the initial unit direction of the move `action`."""
    if action == t.RANDOM:
        return rotate_vector(1.0, 0.0, uniform(robot, -math.pi, math.pi))
    if action == t.LAST_HIT:
        return normalize_vector(robot.odour_x - robot.x, robot.odour_y - robot.y)
    ux, uy = _get_wind_direction(robot, -1.0 if action == t.DOWNWIND else 1.0)
    if action != t.CROSSWIND:
        return ux, uy
    side = 1.0 if rotate_vector(ux, uy, -robot.heading)[1] <= 0 else -1.0
    if blocked(robot, floor, -uy * side, ux * side):
        side = -side
    return -uy * side, ux * side


@inline_kernel
def _start_action(robot: Record, memory: Record, floor: DistanceMap, token: int) -> None:
    """Start the action `token`. Every action lasts at least one step."""
    action, metres = t.get_symbol(token), t.get_value(token) * robot.task_radius
    if action == t.LAST_HIT:
        metres = min(metres, vector_length(robot.odour_x - robot.x, robot.odour_y - robot.y))
        if robot.odour_time <= NEVER or metres < 0.5 * robot.max_speed * robot.dt:
            action = t.STOP
    if action != t.SPIRAL:
        memory.spiral_length = 0.0
    memory.action, seconds = action, metres / robot.max_speed
    if action == t.STOP:
        seconds = 0.0
    elif action == t.ROTATE:
        memory.angle, memory.heading = math.radians(t.get_value(token)), robot.heading
        seconds = 2 * (abs(memory.angle) / robot.max_turn_rate + robot.dt)
    elif action <= t.LAST_HIT:
        ux, uy = _select_direction(robot, floor, action)
        memory.ux, memory.uy = ux, uy
        memory.goal = robot.x * ux + robot.y * uy + metres
        seconds = 2 * seconds + math.pi / robot.max_turn_rate
    memory.deadline = robot.time + seconds - 1e-9


@inline_kernel
def _is_action_finished(robot: Record, memory: Record, floor: DistanceMap) -> bool:
    """Return whether the action has reached its distance, angle or deadline, or a wall."""
    if robot.time >= memory.deadline:
        return True
    if memory.action == t.ROTATE:
        previous_angle = memory.angle
        memory.angle -= wrap_angle(robot.heading - memory.heading)
        memory.heading = robot.heading
        return abs(memory.angle) < 0.01 or memory.angle * previous_angle < 0
    if memory.action > t.LAST_HIT:
        return False
    reached = robot.x * memory.ux + robot.y * memory.uy >= memory.goal
    return reached or blocked(robot, floor, memory.ux, memory.uy)


@inline_kernel
def _drive_spiral(robot: Record, memory: Record, floor: DistanceMap) -> None:
    """Spiral outwards anticlockwise from the minimum turning radius; a wall restarts the spiral."""
    if clearance(floor, robot.x, robot.y) < robot.radius + 5 * compute_safety_margin(robot):
        ux, uy = rotate_vector(1.0, 0.0, robot.heading)
        if blocked(robot, floor, ux, uy):
            memory.spiral_length = 0.0
    swept = SPIRAL_GAP_RADII * robot.task_radius * memory.spiral_length / math.pi
    radius = math.sqrt((robot.max_speed / robot.max_turn_rate) ** 2 + swept)
    drive(robot, robot.max_speed, robot.max_speed / radius)
    memory.spiral_length += robot.max_speed * robot.dt


@inline_kernel
def step_tree(robot: Record, tokens: Array, memory: Record, floor: DistanceMap) -> None:
    """Run one control step: continue the current action, or start the next if it has finished."""
    starting = robot.steps == 0
    if starting:
        _build_jump_table(tokens, memory.jump)
    if starting or _is_action_finished(robot, memory, floor):
        start = 0 if starting else int(memory.jump[memory.node])
        memory.node = _find_action(robot, tokens, memory.jump, start)
        _start_action(robot, memory, floor, tokens[memory.node])
    if memory.action in (t.UPWIND, t.DOWNWIND):  # these follow the wind as it swings
        ux, uy = _get_wind_direction(robot, 1.0 if memory.action == t.UPWIND else -1.0)
        move(robot, ux * robot.max_speed, uy * robot.max_speed)
    elif memory.action <= t.LAST_HIT:
        move(robot, memory.ux * robot.max_speed, memory.uy * robot.max_speed)
    elif memory.action == t.ROTATE:
        drive(robot, 0.0, memory.angle / robot.dt)
    elif memory.action == t.SPIRAL:
        _drive_spiral(robot, memory, floor)
    elif memory.action == t.WANDER:
        wander(robot, floor, WANDER_LEG_RADII * robot.task_radius / robot.max_speed)


@strategy(params=Tree, memory=MEMORY)
def tree(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, maps: Maps
) -> None:
    """A decision tree of simple actions, written by hand or by `evolve`."""
    step_tree(robot, params.tokens, memory, maps.floor)
