"""Niche membership and niche state, which each robot derives from beacons."""

import math

from plumeswarm.control.robot_state import is_peer
from plumeswarm.core.geometry import vector_length
from plumeswarm.core.records import Role
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel
from plumeswarm.strategies.pso import equations
from plumeswarm.strategies.pso.state import (
    NO_NICHE,
    Mechanism,
    compute_iteration_time,
    count_activation,
    reset_bests,
)

FORMATION_ITERATIONS = 3
"""Number of iterations during which a new adaptive niche accepts members."""


@inline_kernel
def is_niche_member(robot: Record, beacon: Record, peer: Record) -> bool:
    """Return whether `peer` is a recent beacon of another member of the robot's niche."""
    return peer.niche == beacon.niche and is_peer(robot, peer)


@kernel
def assign_initial_role(robot: Record, params: Record, beacon: Record) -> None:
    """Assign the initial niche and role from `robot.id`."""
    niches = math.ceil(robot.team_size / params.niche_size) if params.niche_size else 1
    rank = robot.id // niches
    beacon.niche = NO_NICHE if params.adaptive else robot.id % niches
    beacon.role = Role.CHARGED if params.charged and rank % 2 == 1 else Role.NEUTRAL
    if params.main_robot and rank == 0:
        beacon.role = Role.MAIN


@kernel
def join_niche(memory: Record, beacon: Record, peer: Record) -> None:
    """Copy the niche, phase and best of `peer`."""
    reset_bests(memory, beacon)
    beacon.niche, beacon.epoch, beacon.criticals = peer.niche, peer.epoch, peer.criticals
    beacon.spread_until, beacon.leaving_until = peer.spread_until, peer.leaving_until
    beacon.goal_x, beacon.goal_y, beacon.born = peer.goal_x, peer.goal_y, peer.born
    beacon.best, beacon.best_x, beacon.best_y = peer.best, peer.best_x, peer.best_y


@kernel
def synchronise_niche(robot: Record, memory: Record, beacon: Record, peers: Array) -> None:
    """Adopt the niche's newest epoch and the highest best among its members."""
    for peer in peers:
        if is_niche_member(robot, beacon, peer):
            if peer.epoch > beacon.epoch:
                join_niche(memory, beacon, peer)
            elif peer.epoch == beacon.epoch and peer.best > beacon.best:
                beacon.best, beacon.best_x, beacon.best_y = peer.best, peer.best_x, peer.best_y


@kernel
def apply_draft(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array
) -> None:
    """Join the niche of the nearest main robot, when inside its attract area."""
    nearest, minimum = -1, params.attract_radius * robot.task_radius
    for peer in peers:
        distance = vector_length(peer.x - robot.x, peer.y - robot.y)
        if peer.role == Role.MAIN and is_peer(robot, peer) and distance < minimum:
            nearest, minimum = peer.id, distance
    if nearest >= 0 and peers[nearest].niche != beacon.niche:
        join_niche(memory, beacon, peers[nearest])
        count_activation(memory, Mechanism.DRAFT, True)


@kernel
def leave_niche(robot: Record, params: Record, memory: Record, beacon: Record) -> None:
    """Return to Zhang's main swarm, and join no niche for `spread_iterations`."""
    reset_bests(memory, beacon)
    beacon.niche, beacon.spread_until = NO_NICHE, 0.0
    memory.rejoin_time = robot.time + params.spread_iterations * compute_iteration_time(
        robot, params
    )


@kernel
def form_niche(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, in_odour: bool
) -> None:
    """Join a forming niche nearby, or start one if `in_odour` (Zhang's formation)."""
    formation_time = FORMATION_ITERATIONS * compute_iteration_time(robot, params) + 2 * robot.dt
    for peer in peers:
        is_forming = peer.niche != NO_NICHE and robot.time - peer.born <= formation_time
        if is_forming and peer.best > 0 and is_peer(robot, peer) and not params.private_best:
            distance = vector_length(peer.best_x - robot.x, peer.best_y - robot.y)
            if distance < params.niche_radius * robot.task_radius:
                join_niche(memory, beacon, peer)
                return
    if in_odour:
        # Use a new ID: this robot's previous niche may still have members.
        memory.founded = (memory.founded + 1) % (2**15 // robot.team_size)
        beacon.niche = memory.founded * robot.team_size + robot.id
        beacon.born, beacon.criticals, beacon.epoch = robot.time, 0, beacon.epoch + 1


@kernel
def merge_niches(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array
) -> None:
    """Join a better niche that moves in the same direction (Zhang's merging, Eq. 31)."""
    vx, vy, best_fitness = memory.vx, memory.vy, memory.own
    for peer in peers:
        if is_niche_member(robot, beacon, peer) and peer.own > best_fitness:
            vx, vy, best_fitness = peer.vx, peer.vy, peer.own
    radius = params.niche_radius * robot.task_radius
    for peer in peers:
        better = peer.niche != beacon.niche and peer.own >= peer.best > beacon.best
        if better and peer.niche != NO_NICHE and is_peer(robot, peer):
            distance = vector_length(peer.best_x - beacon.best_x, peer.best_y - beacon.best_y)
            if equations.should_merge(distance, radius, vx, vy, peer.vx, peer.vy):
                join_niche(memory, beacon, peer)
                count_activation(memory, Mechanism.MERGING, True)
                return


@kernel
def shed_members(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array
) -> None:
    """Leave a crowded niche if among its farthest members (Zhang's evolution, Eq. 28 to 30)."""
    radius = params.niche_radius * robot.task_radius
    own_distance = vector_length(robot.x - beacon.best_x, robot.y - beacon.best_y)
    size, farther_count, aggregation = (
        1,
        0,
        equations.compute_crowding(own_distance, radius, params.crowding_power),
    )
    for peer in peers:
        if is_niche_member(robot, beacon, peer):
            distance = vector_length(peer.x - beacon.best_x, peer.y - beacon.best_y)
            size, farther_count = size + 1, farther_count + (distance > own_distance)
            aggregation += equations.compute_crowding(distance, radius, params.crowding_power)
    age = (robot.time - beacon.born) / compute_iteration_time(robot, params)
    crowded = aggregation > params.crowding_limit
    if crowded and farther_count < equations.compute_shed_count(
        size, params.shed_share, age, aggregation
    ):
        leave_niche(robot, params, memory, beacon)
        count_activation(memory, Mechanism.SHEDDING, True)


@kernel
def compute_niche_centre(
    robot: Record, beacon: Record, peers: Array, niche: int
) -> tuple[float, float]:
    """Return the bounding-box centre of a niche's uncharged robots (Eq. 22), else own position."""
    left, right, bottom, top = math.inf, -math.inf, math.inf, -math.inf
    if niche == beacon.niche and beacon.role != Role.CHARGED:
        left, right, bottom, top = robot.x, robot.x, robot.y, robot.y
    for peer in peers:
        if peer.niche == niche and peer.role != Role.CHARGED and is_peer(robot, peer):
            left, right = min(left, peer.x), max(right, peer.x)
            bottom, top = min(bottom, peer.y), max(top, peer.y)
    if left > right:
        return robot.x, robot.y
    return equations.compute_midpoint(left, right), equations.compute_midpoint(bottom, top)
