"""Planar kinematics of circular bodies, which slide along walls and each other on contact."""

import math

import numpy as np

from plumeswarm.core.geometry import (
    DistanceMap,
    clamp,
    clearance,
    compute_wall_normal,
    limit_vector,
    normalize_vector,
    rotate_vector,
    vector_length,
    wrap_angle,
)
from plumeswarm.jit.decorators import Array, Record, inline_kernel, record

POSE = record(
    x=float,
    y=float,
    heading=float,
    forward=float,  # the current velocity, in the body frame
    sideways=float,
    turn=float,
    travelled=float,  # m
    collisions=int,  # number of contacts that have begun
    touching=np.bool_,
    failure_time=float,  # s
    alive=np.bool_,
)


@inline_kernel
def _update_velocity(pose: Record, command: Record, body: Record, dt: float) -> None:
    """Move the velocity of `pose` towards `command` for `dt` (s), within the limits of `body`."""
    forward, sideways, turn = 0.0, 0.0, 0.0
    if pose.alive and math.isfinite(command.forward + command.sideways + command.turn):
        sideways = command.sideways if body.omni else 0.0
        forward, sideways = limit_vector(command.forward, sideways, body.max_speed)
        turn = clamp(command.turn, -body.max_turn_rate, body.max_turn_rate)
    forward_change, sideways_change = limit_vector(
        forward - pose.forward, sideways - pose.sideways, body.max_acceleration * dt
    )
    pose.forward += forward_change
    pose.sideways += sideways_change
    max_turn_change = body.max_turn_acceleration * dt
    pose.turn += clamp(turn - pose.turn, -max_turn_change, max_turn_change)


@inline_kernel
def _find_contact(
    poses: Array, bodies: Array, index: int, floor: DistanceMap, x: float, y: float
) -> tuple[bool, float, float]:
    """Return whether body `index` would overlap an obstacle at (x, y), and the contact normal."""
    radius = bodies[index].radius
    if clearance(floor, x, y) < radius:
        normal_x, normal_y = compute_wall_normal(floor, x, y)
        return True, normal_x, normal_y
    for other_index in range(poses.size):
        other, min_distance = poses[other_index], radius + bodies[other_index].radius
        if (x - other.x) ** 2 + (y - other.y) ** 2 < min_distance**2 and other_index != index:
            dx, dy = poses[index].x - other.x, poses[index].y - other.y
            normal_x, normal_y = normalize_vector(dx, dy)
            return True, normal_x, normal_y
    return False, 0.0, 0.0


@inline_kernel
def integrate_motion(
    poses: Array, commands: Array, bodies: Array, floor: DistanceMap, dt: float
) -> None:
    """Move every body for `dt` (s), in substeps shorter than its radius to prevent tunnelling."""
    for index in range(poses.size):
        pose, body = poses[index], bodies[index]
        _update_velocity(pose, commands[index], body, dt)
        substep_count, substep_s, is_touching = 1, dt, False
        if (pose.forward**2 + pose.sideways**2) * dt**2 > 0.99 * body.radius**2:
            substep_count = int(vector_length(pose.forward, pose.sideways) * dt / body.radius) + 1
            substep_s = dt / substep_count
        for _ in range(substep_count):
            dx, dy = pose.forward * substep_s, pose.sideways * substep_s
            if dx or dy:  # rotation in place needs no sine
                dx, dy = rotate_vector(dx, dy, pose.heading + 0.5 * pose.turn * substep_s)
            pose.heading = wrap_angle(pose.heading + pose.turn * substep_s)
            for _attempt in range(2):  # the full displacement, then its tangential component
                x, y = pose.x + dx, pose.y + dy
                is_blocked, normal_x, normal_y = _find_contact(poses, bodies, index, floor, x, y)
                if not is_blocked:
                    pose.x, pose.y = x, y
                    pose.travelled += vector_length(dx, dy)
                    break
                is_touching, normal_component = True, dx * normal_x + dy * normal_y
                dx, dy = dx - normal_component * normal_x, dy - normal_component * normal_y
        pose.collisions += is_touching and not pose.touching
        pose.touching = is_touching
