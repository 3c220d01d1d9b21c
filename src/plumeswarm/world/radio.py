"""The radio model: range, loss and delay of beacons."""

import math
from typing import NamedTuple

import numpy as np

from plumeswarm.core import rng
from plumeswarm.core.records import BEACON_HEADER, NEVER
from plumeswarm.jit.decorators import (
    Array,
    Record,
    copy_bytes,
    inline_kernel,
    kernel,
    make_record,
    record,
    view_records,
)
from plumeswarm.scenario import Scenario

RADIO_STATE = record(rng=np.uint64, range=float, loss=float, step_count=int)


class Radio(NamedTuple):
    """Delayed beacons, and the latest beacon that each robot has received from each sender.

    A robot always receives its own. With no loss and no range limit, all robots share one table.
    """

    state: Record
    in_flight: Array  # bytes, [delay step, sender]
    received: Array  # bytes, [table, sender]
    arrived: Array  # whether a beacon arrived in the last step, [table, sender]


def make_radio(scenario: Scenario, beacon_bytes: int) -> Radio:
    """Return a radio for beacons of `beacon_bytes`. Call `reset_radio` before use."""
    config, robot_count = scenario.radio, scenario.robots.count
    max_range = math.inf if config.range is None else config.range
    table_count = 1 if config.loss == 0 and config.range is None else robot_count
    depth = math.ceil(config.delay / scenario.task.dt - 1e-9) + 1
    return Radio(
        make_record(RADIO_STATE, range=max_range, loss=config.loss),
        np.zeros((depth, robot_count, beacon_bytes), np.uint8),
        np.zeros((table_count, robot_count, beacon_bytes), np.uint8),
        np.zeros((table_count, robot_count), np.bool_),
    )


@kernel
def clear_beacons(tables: Array) -> None:
    """Mark every beacon in `tables`, [table, sender, byte], as never sent."""
    for table in range(tables.shape[0]):
        beacons = view_records(tables[table], BEACON_HEADER)
        for sender in range(beacons.size):
            for byte in range(tables.shape[2]):
                tables[table, sender, byte] = 0
            beacons[sender].time, beacons[sender].id = NEVER, sender


@kernel
def reset_radio(radio: Radio, seed: int) -> None:
    """Clear all beacons, and seed the loss stream."""
    radio.state.rng, radio.state.step_count = rng.make_stream(seed, rng.Stream.RADIO, 0), 0
    clear_beacons(radio.in_flight)
    clear_beacons(radio.received)
    radio.arrived.fill(False)


@inline_kernel
def relay_beacons(radio: Radio, beacons: Array, poses: Array) -> None:
    """Queue the `beacons` of robots that are alive, and deliver those whose delay has elapsed."""
    state, depth = radio.state, radio.in_flight.shape[0]
    copy_bytes(radio.in_flight[state.step_count % depth], beacons)
    sent = view_records(radio.in_flight[state.step_count % depth], BEACON_HEADER)
    for sender in range(poses.size):
        if not poses[sender].alive:
            sent[sender].time = NEVER
    state.step_count += 1
    due = radio.in_flight[state.step_count % depth]
    headers = view_records(due, BEACON_HEADER)
    for receiver in range(radio.received.shape[0]):
        for sender in range(poses.size):
            dx, dy = poses[sender].x - poses[receiver].x, poses[sender].y - poses[receiver].y
            is_kept = rng.uniform(state, 0.0, 1.0) >= state.loss and dx**2 + dy**2 <= state.range**2
            has_arrived = headers[sender].time > NEVER and (is_kept or sender == receiver)
            radio.arrived[receiver, sender] = has_arrived
            if has_arrived:
                copy_bytes(radio.received[receiver, sender], due[sender])


@inline_kernel
def get_table_index(radio: Radio, receiver: int) -> int:
    """Return the index of robot `receiver`'s table in `radio.received` and `radio.arrived`."""
    return receiver if radio.received.shape[0] > 1 else 0
