"""One PSO iteration: Eq. 1, then each term and limit that is switched on."""

import math

from plumeswarm.control.robot_state import is_peer, nearest_source, upwind
from plumeswarm.core.geometry import limit_vector, normalize_vector, rotate_vector, vector_length
from plumeswarm.core.records import Role
from plumeswarm.core.rng import uniform
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel
from plumeswarm.strategies.pso import additions, equations
from plumeswarm.strategies.pso.membership import compute_niche_centre, is_niche_member
from plumeswarm.strategies.pso.state import (
    NO_NICHE,
    SIGNIFICANT_FRACTION,
    Mechanism,
    count_activation,
)


@inline_kernel
def _draw_direction(robot: Record) -> tuple[float, float]:
    """Return a uniformly random unit vector."""
    return rotate_vector(1.0, 0.0, uniform(robot, -math.pi, math.pi))


@kernel
def compute_attraction(
    robot: Record, params: Record, memory: Record, beacon: Record
) -> tuple[float, float]:
    """Return V (m) by Eq. 1; for a main robot with the modified movement, Eq. 18 without a."""
    follows = params.main_follows_best and beacon.role == Role.MAIN
    own_x, own_y = memory.own_x - robot.x, memory.own_y - robot.y
    best_x, best_y = beacon.best_x - robot.x, beacon.best_y - robot.y
    c1, c2 = params.c1 if memory.own > 0 and not follows else 0.0, params.c2
    if params.wind_weights:
        c1 *= equations.compute_wind_weight(own_x, own_y, robot.wind_x, robot.wind_y)
        c2 *= equations.compute_wind_weight(best_x, best_y, robot.wind_x, robot.wind_y)
    vx = equations.compute_velocity(
        params.chi, memory.vx, uniform(robot, 0.0, c1), own_x, uniform(robot, 0.0, c2), best_x
    )
    vy = equations.compute_velocity(
        params.chi, memory.vy, uniform(robot, 0.0, c1), own_y, uniform(robot, 0.0, c2), best_y
    )
    count_activation(memory, Mechanism.MAIN_MOVEMENT, follows)
    if follows:  # b: a stride in a random direction keeps it near the best, and not on it
        ux, uy = _draw_direction(robot)
        stride = params.stride * robot.task_radius
        return vx + ux * stride, vy + uy * stride
    return vx, vy


@kernel
def compute_repulsion(
    robot: Record, params: Record, beacon: Record, peers: Array
) -> tuple[float, float]:
    """Return the repulsion (m) from peers with the same role, charged or main (Eq. 12)."""
    ax, ay, scale, core = 0.0, 0.0, robot.task_radius, params.core_radius
    for peer in peers:
        if peer.role == beacon.role and is_peer(robot, peer):
            dx, dy = (robot.x - peer.x) / scale, (robot.y - peer.y) / scale
            if beacon.role == Role.MAIN:
                force = equations.compute_main_force(dx, dy, params.charge, core)
            else:
                force = equations.compute_charge_force(dx, dy, params.charge, core, 2 * core)
            if force > 0:
                ux, uy = (
                    normalize_vector(dx, dy)
                    if vector_length(dx, dy) > 1e-9
                    else _draw_direction(robot)
                )
                ax, ay = ax + ux * force, ay + uy * force
    return ax * scale, ay * scale


@kernel
def compute_niche_repulsion(
    robot: Record, params: Record, beacon: Record, peers: Array, x: float, y: float
) -> tuple[float, float]:
    """Return the repulsion (m) of better niches on this one, centred at (x, y) (Eq. 23, 24)."""
    ax, ay, scale = 0.0, 0.0, robot.task_radius
    for niche in range(math.ceil(robot.team_size / max(1, params.niche_size))):
        weaker = False
        for peer in peers:
            weaker |= peer.niche == niche and peer.best >= beacon.best and is_peer(robot, peer)
        if weaker and niche != beacon.niche:
            other_x, other_y = compute_niche_centre(robot, beacon, peers, niche)
            dx, dy = (x - other_x) / scale, (y - other_y) / scale
            force = equations.compute_niche_force(
                dx, dy, params.charge, params.niche_radius, weaker
            )
            ux, uy = normalize_vector(dx, dy)
            ax, ay = ax + ux * force, ay + uy * force
    return ax * scale, ay * scale


@kernel
def compute_niche_charge_repulsion(
    robot: Record, params: Record, beacon: Record, peers: Array
) -> tuple[float, float]:
    """Return the repulsion (m) from the members of other niches: Eq. 11 with per-niche charges."""
    ax, ay, scale, core = 0.0, 0.0, robot.task_radius, params.core_radius
    own_charge = equations.compute_niche_charge(params.charge, beacon.niche, robot.team_size)
    for peer in peers:
        if peer.niche != beacon.niche and peer.niche != NO_NICHE and is_peer(robot, peer):
            dx, dy = (robot.x - peer.x) / scale, (robot.y - peer.y) / scale
            peer_charge = equations.compute_niche_charge(params.charge, peer.niche, robot.team_size)
            unit_force = equations.compute_charge_force(dx, dy, 1.0, core, 2 * core)
            ux, uy = normalize_vector(dx, dy)
            force = own_charge * peer_charge * unit_force
            ax, ay = ax + ux * force, ay + uy * force
    return ax * scale, ay * scale


@kernel
def compute_return_vector(
    robot: Record, params: Record, beacon: Record, peers: Array
) -> tuple[float, float]:
    """Return the offset (m) to the main robot if outside the safe area; otherwise zero."""
    charged, dx, dy = 1, 0.0, 0.0
    for peer in peers:
        if is_niche_member(robot, beacon, peer):
            charged += peer.role == Role.CHARGED
            if peer.role == Role.MAIN:
                dx, dy = peer.x - robot.x, peer.y - robot.y
    area = params.charged_area * 2 * params.core_radius
    safe = equations.compute_safe_radius(params.attract_radius, area, charged)
    return (dx, dy) if vector_length(dx, dy) > safe * robot.task_radius else (0.0, 0.0)


@kernel
def compute_taboo_exit(robot: Record, params: Record) -> tuple[float, float]:
    """Return the displacement (m) out of a known source's taboo area (Eq. 27); zero outside."""
    nearest, _ = nearest_source(robot, robot.x, robot.y)
    if not params.taboo or nearest < 0:
        return 0.0, 0.0
    dx, dy = robot.x - robot.sources[nearest, 0], robot.y - robot.sources[nearest, 1]
    scale = robot.task_radius
    return equations.compute_taboo_velocity(
        dx, dy, params.taboo_radius * scale, params.stride * scale
    )


@kernel
def compute_wind_gain(robot: Record, params: Record, memory: Record, vx: float, vy: float) -> float:
    """Return the factor on the velocity (vx, vy) of the wind rules that are on (Eq. 6 and 8)."""
    cosine, gain = equations.compute_wind_cosine(vx, vy, robot.wind_x, robot.wind_y), 1.0
    if params.wind_forbidden:
        gain = equations.compute_forbidden_gain(cosine, math.radians(params.forbidden_deg))
        count_activation(memory, Mechanism.WIND_FORBIDDEN, gain == 0)
    if params.wind_braking and gain > 0:
        gain = equations.compute_braking_gain(cosine)
        count_activation(memory, Mechanism.WIND_BRAKING, gain <= 1 - SIGNIFICANT_FRACTION)
    return gain


@kernel
def update_particle(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, in_odour: bool
) -> None:
    """Compute the next displacement and its target position (Eq. 2)."""
    stride = params.stride * robot.task_radius
    min_force = SIGNIFICANT_FRACTION * stride
    count_activation(memory, Mechanism.ITERATION, True)
    vx, vy = compute_attraction(robot, params, memory, beacon)
    if beacon.role != Role.NEUTRAL:
        ax, ay = compute_repulsion(robot, params, beacon, peers)
        vx, vy = vx + ax, vy + ay
        mechanism = Mechanism.MAIN_REPULSION if beacon.role == Role.MAIN else Mechanism.CHARGE
        count_activation(memory, mechanism, vector_length(ax, ay) >= min_force)
    if params.niche_charges:
        ax, ay = compute_niche_charge_repulsion(robot, params, beacon, peers)
        vx, vy = vx + ax, vy + ay
        count_activation(memory, Mechanism.NICHE_REPULSION, vector_length(ax, ay) >= min_force)
    if params.cast:
        vx, vy = additions.apply_cast(robot, params, memory, beacon, vx, vy)
    if in_odour:
        ux, uy = upwind(robot)
        vx, vy = vx + params.upwind_gain * stride * ux, vy + params.upwind_gain * stride * uy
    if params.ranged:
        x, y = compute_niche_centre(robot, beacon, peers, beacon.niche)
        ax, ay = compute_niche_repulsion(robot, params, beacon, peers, x, y)
        count_activation(memory, Mechanism.NICHE_REPULSION, vector_length(ax, ay) >= min_force)
        free_velocity = limit_vector(vx + ax, vy + ay, stride)
        radius = params.niche_radius * robot.task_radius
        vx, vy = equations.restrict_velocity(
            free_velocity[0], free_velocity[1], x - robot.x, y - robot.y, radius
        )
        count_activation(memory, Mechanism.RESTRICTION, (vx, vy) != free_velocity)
    if params.charge_limit and beacon.role == Role.CHARGED:
        dx, dy = compute_return_vector(robot, params, beacon, peers)
        if dx or dy:
            vx, vy = dx, dy
            count_activation(memory, Mechanism.CHARGE_LIMIT, True)
    vx, vy = limit_vector(vx, vy, stride)
    if in_odour:
        gain = compute_wind_gain(robot, params, memory, vx, vy)
        vx, vy = vx * gain, vy * gain
    memory.vx, memory.vy = vx, vy
    memory.target_x, memory.target_y = robot.x + vx, robot.y + vy
