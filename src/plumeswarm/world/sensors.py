"""Sensor models: gas, wind, position and sonar range."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from plumeswarm.core import rng
from plumeswarm.core.geometry import (
    DistanceMap,
    cast_ray,
    clamp,
    normalize_vector,
    rotate_vector,
    vector_length,
)
from plumeswarm.core.records import GAS_SENSOR, ppm_to_ratio, ratio_to_ppm, round_to_float32
from plumeswarm.jit.decorators import Array, Record, inline_kernel, kernel, make_record, record
from plumeswarm.scenario import Scenario
from plumeswarm.scenario.kernel_parameters import get_gas_sensor_fields
from plumeswarm.world.atmosphere import Atmosphere, compute_concentration, compute_wind

SENSOR_SPEC = record(
    GAS_SENSOR,
    dt=float,
    height=float,  # m: the z of the gas sensors and the anemometer
    response=float,  # of a linear gas sensor: reading / true ppm
    rise_retention=float,  # of its lag over one step; 0 with no lag
    decay_retention=float,
    direction_noise=float,  # rad, SD
    speed_noise=float,  # m/s, SD
    position_noise=float,  # m, SD
    sonar_noise=float,  # m, SD
)

CHANNEL_STATE = record(rng=np.uint64, level=float)
"""One sensor's noise stream, and the output of its lag: Rs/R0 for a MOX, and ppm for a PID."""


class Channel(IntEnum):
    """Columns of `Sensors.channels`."""

    GAS_LEFT = 0
    GAS_RIGHT = 1
    ANEMOMETER = 2
    POSITION = 3
    SONAR = 4


class Sensors(NamedTuple):
    """The sensors of all robots."""

    specs: Array  # a `SENSOR_SPEC` for each robot
    channels: Array  # `CHANNEL_STATE`, [robot, channel]


def make_sensors(scenario: Scenario) -> Sensors:
    """Return the scenario's sensors. Call `reset_sensors` before use."""
    config, robot_count = scenario.sensors, scenario.robots.count
    gas, dt = config.gas, scenario.task.dt
    specs = np.zeros(robot_count, SENSOR_SPEC)
    specs[:] = make_record(
        SENSOR_SPEC,
        **get_gas_sensor_fields(scenario),
        dt=dt,
        height=config.height,
        response=gas.response,
        rise_retention=math.exp(-dt / gas.rise) if gas.rise else 0.0,
        decay_retention=math.exp(-dt / gas.decay) if gas.decay else 0.0,
        direction_noise=math.radians(config.wind.direction_noise_deg),
        speed_noise=config.wind.speed_noise,
        position_noise=config.position_noise,
        sonar_noise=config.sonar.noise,
    )
    return Sensors(specs, np.zeros((robot_count, len(Channel)), CHANNEL_STATE))


@kernel
def reset_sensors(sensors: Sensors, seed: int) -> None:
    """Seed every noise stream, and set every gas sensor to its clean-air state."""
    robot_count, channel_count = sensors.channels.shape
    for robot in range(robot_count):
        for column in range(channel_count):
            channel = sensors.channels[robot, column]
            channel.rng = rng.make_stream(seed, rng.Stream.SENSORS, robot * channel_count + column)
            channel.level = sensors.specs[robot].mox_air


@inline_kernel
def read_gas(spec: Record, channel: Record, ppm: float) -> float:
    """Expose a gas sensor to `ppm` for one step, and return its reading (ppm)."""
    noise = 1.0 + spec.gas_noise * rng.normal(channel)
    if not spec.mox:
        retention = spec.rise_retention if ppm > channel.level else spec.decay_retention
        channel.level = ppm + (channel.level - ppm) * retention
        return round_to_float32(min(spec.response * channel.level * noise, spec.saturation))
    steady_state = ppm_to_ratio(ppm, spec.mox_air, spec.mox_a, spec.mox_b)
    time_constant = spec.mox_rise if steady_state < channel.level else spec.mox_decay
    retention = math.exp(-spec.dt / time_constant)
    channel.level = steady_state + (channel.level - steady_state) * retention
    reading = ratio_to_ppm(channel.level * noise, spec.mox_a, spec.mox_b)
    return round_to_float32(min(reading, spec.saturation))


@inline_kernel
def _read_wind(spec: Record, channel: Record, u: float, v: float) -> tuple[float, float]:
    """Return the anemometer's reading (m/s) of the wind (u, v)."""
    if spec.direction_noise > 0 or spec.speed_noise > 0:
        direction_error, speed_error = rng.draw_normal_pair(channel)
        speed = max(0.0, vector_length(u, v) + spec.speed_noise * speed_error)
        u, v = normalize_vector(u, v)
        u, v = rotate_vector(u * speed, v * speed, spec.direction_noise * direction_error)
    return round_to_float32(u), round_to_float32(v)


@kernel
def measure_sonar_range(
    poses: Array, bodies: Array, index: int, floor: DistanceMap, bearing: float
) -> float:
    """Return the distance (m) from body `index`'s edge to a wall or a robot along `bearing` (rad).

    It is infinite beyond the sonar's range.
    """
    pose, body = poses[index], bodies[index]
    max_range = body.radius + body.sonar_range
    nearest = cast_ray(floor, pose.x, pose.y, pose.heading + bearing, max_range)
    ray_x, ray_y = rotate_vector(1.0, 0.0, pose.heading + bearing)
    for other in range(poses.size):
        dx, dy, radius = poses[other].x - pose.x, poses[other].y - pose.y, bodies[other].radius
        along, across = dx * ray_x + dy * ray_y, dy * ray_x - dx * ray_y
        if along > 0 and abs(across) < radius:
            nearest = min(nearest, along - math.sqrt(radius**2 - across**2))
    return nearest - body.radius if nearest < max_range else math.inf


@inline_kernel
def update_readings(
    sensors: Sensors, atmosphere: Atmosphere, poses: Array, bodies: Array, readings: Array
) -> None:
    """Write every robot's measurements for this step to `readings`."""
    for index in range(poses.size):
        pose, body, reading = poses[index], bodies[index], readings[index]
        spec, channels = sensors.specs[index], sensors.channels[index]
        if spec.gas_offset > 0:
            dx, dy = rotate_vector(0.0, spec.gas_offset, pose.heading)
            left = compute_concentration(atmosphere, pose.x + dx, pose.y + dy, spec.height)
            right = compute_concentration(atmosphere, pose.x - dx, pose.y - dy, spec.height)
            reading.gas_left = read_gas(spec, channels[Channel.GAS_LEFT], left)
            reading.gas_right = read_gas(spec, channels[Channel.GAS_RIGHT], right)
        else:
            ppm = compute_concentration(atmosphere, pose.x, pose.y, spec.height)
            reading.gas_left = reading.gas_right = read_gas(spec, channels[Channel.GAS_LEFT], ppm)
        u, v = compute_wind(atmosphere, pose.x, pose.y, spec.height)[:2]
        reading.wind_x, reading.wind_y = _read_wind(spec, channels[Channel.ANEMOMETER], u, v)
        x_error, y_error = rng.draw_normal_pair(channels[Channel.POSITION])
        reading.x = round_to_float32(pose.x + spec.position_noise * x_error)
        reading.y = round_to_float32(pose.y + spec.position_noise * y_error)
        reading.heading = round_to_float32(pose.heading)
        for k in range(body.sonar_count):
            distance = measure_sonar_range(
                poses, bodies, index, atmosphere.floor, body.sonar_angles[k]
            )
            error = spec.sonar_noise * rng.normal(channels[Channel.SONAR])
            measured = round_to_float32(clamp(distance + error, 0, body.sonar_range))
            reading.ranges[k] = measured if math.isfinite(distance) else distance
