"""Plain Python, so it may call SciPy: make for where the upwind lines from recent hits meet."""

import numpy as np
from scipy.optimize import least_squares

from plumeswarm import strategies as s

MEMORY = s.record(hits=(float, (8, 4)), seen=int, goal=(float, 2))


def compute_residuals(point, hits, guess):
    """Return the distances from `point` to each hit's upwind line, and a weak prior at `guess`."""
    x, y, east, north = hits.T
    return np.append((point[1] - y) * east - (point[0] - x) * north, 0.5 * (point - guess))


@s.strategy(memory=MEMORY, compiled=False)
def triangulate(robot, params, memory, beacon, peers, maps):
    if robot.odour and not s.explained(robot, robot.x, robot.y, 6.0):
        memory.hits[memory.seen % 8] = robot.x, robot.y, *s.upwind(robot)
        if memory.seen % 4 == 0:
            guess = np.array([robot.x, robot.y]) + 4 * robot.task_radius * np.array(s.upwind(robot))
            hits = memory.hits[: memory.seen + 1]
            memory.goal = least_squares(compute_residuals, guess, args=(hits, guess)).x
        memory.seen += 1
    if memory.seen and robot.time - robot.odour_time < 4 * robot.task_radius / robot.max_speed:
        s.go_to(robot, *memory.goal)
    else:
        s.cross_wind(robot, maps.floor, 0.5)
    s.confirm(robot)
