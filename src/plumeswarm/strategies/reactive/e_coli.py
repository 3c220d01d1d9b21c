"""Bacterial chemotaxis: run on while the gas rises, tumble when it does not. It uses no wind."""

import math

from plumeswarm.control.declaration.detector import confirm
from plumeswarm.control.exploration import wander
from plumeswarm.control.robot_state import Maps, nearest_source
from plumeswarm.control.strategy import Parameters, strategy, tunable
from plumeswarm.core.rng import uniform
from plumeswarm.jit.decorators import Array, Record, record


class EColi(Parameters):
    """Parameters of `e-coli`."""

    run: float = tunable(1.5, 0.3, 6.0, "task radii: the length of a run")
    wobble_deg: float = tunable(5.0, 0.0, 45.0, "maximum turn after a rise")
    least_tumble_deg: float = tunable(90.0, 0.0, 170.0, "minimum turn after a fall")
    ignore: float = tunable(4.0, 1.0, 20.0, "task radii round a known source to ignore")


@strategy(
    params=EColi, memory=record(total=float, count=int, previous_mean=float, run_end_time=float)
)
def e_coli(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, maps: Maps
) -> None:
    """Run on while the gas rises, and tumble when it falls."""
    known = nearest_source(robot, robot.x, robot.y)[1] < params.ignore * robot.task_radius
    memory.total += robot.fresh_gas if robot.odour and not known else 0.0
    memory.count += 1
    run_s = params.run * robot.task_radius / robot.max_speed
    if robot.time >= memory.run_end_time:
        mean, turn = memory.total / memory.count, 0.0
        if mean > memory.previous_mean:
            turn = uniform(robot, -params.wobble_deg, params.wobble_deg)
        elif memory.previous_mean > 0:
            turn = uniform(robot, params.least_tumble_deg, 360.0 - params.least_tumble_deg)
        turn = math.radians(turn - 360.0 if turn > 180.0 else turn)
        memory.total, memory.count, memory.previous_mean = 0.0, 0, mean
        memory.run_end_time = (
            robot.time + run_s + (0 if robot.omni else abs(turn) / robot.max_turn_rate)
        )
        if turn:
            robot.leg_heading, robot.leg_end_time = (
                robot.leg_heading + turn,
                robot.time + 20 * run_s,
            )
    wander(robot, maps.floor, 20 * run_s)
    confirm(robot)
