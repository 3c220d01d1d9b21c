"""The step of every PSO variant. A robot's beacon also stores its niche state."""

import math

from plumeswarm.control.declaration.detector import confirm
from plumeswarm.control.exploration import wander
from plumeswarm.control.robot_state import Maps, go_to
from plumeswarm.control.strategy import strategy
from plumeswarm.core.geometry import DistanceMap, rotate_vector
from plumeswarm.core.records import Role
from plumeswarm.jit.decorators import Array, Record, kernel
from plumeswarm.strategies.pso import additions, membership, phases
from plumeswarm.strategies.pso.state import MEMORY, NO_NICHE, PAYLOAD, Pso, compute_iteration_time
from plumeswarm.strategies.pso.update import compute_taboo_exit, update_particle


@kernel
def _update_bests(
    robot: Record, params: Record, memory: Record, beacon: Record, fitness: float
) -> None:
    """Update the personal best and the niche best with the current reading's `fitness`."""
    memory.hit_time = robot.time
    if fitness > memory.own:
        memory.own = fitness
        memory.own_x, memory.own_y = additions.compute_best_position(robot, params)
    if memory.own > beacon.best:
        beacon.best, beacon.best_x, beacon.best_y = memory.own, memory.own_x, memory.own_y


@kernel
def _update_niche(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, floor: DistanceMap
) -> None:
    """Apply the membership and phase rules; called once per iteration."""
    if params.draft and not params.private_best and beacon.role != Role.MAIN:
        membership.apply_draft(robot, params, memory, beacon, peers)
    if params.main_spread and beacon.role == Role.MAIN:
        phases.apply_main_spread(robot, params, memory, beacon, peers, floor)
    if params.detect_respond:
        phases.detect_and_respond(robot, params, memory, beacon)
    if params.adaptive and beacon.best > 0:
        if not params.private_best:
            membership.merge_niches(robot, params, memory, beacon, peers)
        membership.shed_members(robot, params, memory, beacon, peers)


@kernel
def _set_leg_direction(robot: Record, dx: float, dy: float, end_time: float) -> None:
    """Set the exploration leg to direction (dx, dy) until `end_time`; a zero vector is ignored."""
    if dx or dy:
        robot.leg_heading, robot.leg_end_time = math.atan2(dy, dx), end_time


@strategy(params=Pso, memory=MEMORY, payload=PAYLOAD)
def pso(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, maps: Maps
) -> None:
    """Standard particle swarm optimisation, with the gas reading as fitness."""
    if robot.steps == 0:
        membership.assign_initial_role(robot, params, beacon)
    was_spreading = robot.time < beacon.spread_until
    exit_dx, exit_dy = compute_taboo_exit(robot, params)
    in_taboo = exit_dx != 0 or exit_dy != 0
    fitness = 0.0 if in_taboo else additions.compute_fitness(robot, params)
    in_odour = fitness > 0
    due = robot.time >= memory.next_iteration - 1e-9

    if beacon.niche == NO_NICHE and robot.time >= memory.rejoin_time:
        membership.form_niche(robot, params, memory, beacon, peers, in_odour)
    if beacon.niche != NO_NICHE:
        if not params.private_best:
            membership.synchronise_niche(robot, memory, beacon, peers)
        if params.forget_found:
            phases.reset_on_found_source(robot, params, memory, beacon)
        if due:
            _update_niche(robot, params, memory, beacon, peers, maps.floor)

    spreading = robot.time < beacon.spread_until
    if spreading and not was_spreading:
        x, y = membership.compute_niche_centre(robot, beacon, peers, beacon.niche)
        _set_leg_direction(robot, robot.x - x, robot.y - y, beacon.spread_until)
    if spreading and params.adaptive:
        membership.leave_niche(robot, params, memory, beacon)
    leaving = robot.time < beacon.leaving_until and (
        beacon.role == Role.MAIN or params.members_follow
    )
    if in_odour and not spreading and not leaving and beacon.niche != NO_NICHE:
        _update_bests(robot, params, memory, beacon, fitness)

    if due:
        memory.next_iteration = robot.time + compute_iteration_time(robot, params)
        _set_leg_direction(robot, exit_dx, exit_dy, robot.time + params.search_leg)
    if leaving:
        go_to(robot, beacon.goal_x, beacon.goal_y)
    elif spreading or in_taboo or beacon.best == 0:
        if params.crosswind_search:
            additions.search_across_wind(robot, params, maps.floor)
        else:
            wander(robot, maps.floor, params.search_leg)
        stride = params.stride * robot.task_radius
        memory.vx, memory.vy = rotate_vector(stride, 0.0, robot.leg_heading)
        memory.target_x, memory.target_y = robot.x + memory.vx, robot.y + memory.vy
    else:
        if due:
            update_particle(robot, params, memory, beacon, peers, in_odour)
            _set_leg_direction(robot, memory.vx, memory.vy, robot.time + params.search_leg)
        go_to(robot, memory.target_x, memory.target_y)
    if additions.may_confirm(robot, params, memory):
        confirm(robot)
    beacon.own, beacon.vx, beacon.vy = memory.own, memory.vx, memory.vy
