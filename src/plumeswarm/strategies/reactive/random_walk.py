"""The blind baseline that any strategy must beat."""

from plumeswarm.control.exploration import wander
from plumeswarm.control.robot_state import Maps
from plumeswarm.control.strategy import Parameters, strategy, tunable
from plumeswarm.jit.decorators import Array, Record


class RandomWalk(Parameters):
    """Parameters of `random-walk`."""

    leg: float = tunable(60.0, 10.0, 300.0, "s: the mean length of a straight run")


@strategy(params=RandomWalk)
def random_walk(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, maps: Maps
) -> None:
    """Long straight legs in random directions; ignores gas."""
    wander(robot, maps.floor, params.leg)
