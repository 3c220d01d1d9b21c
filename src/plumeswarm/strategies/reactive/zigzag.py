"""The single robot of Jatmiko et al. (2016), section III."""

from plumeswarm.control.declaration.detector import confirm
from plumeswarm.control.robot_state import Maps, go_to
from plumeswarm.control.strategy import strategy, tunable
from plumeswarm.core.geometry import vector_length
from plumeswarm.jit.decorators import Array, Record, record
from plumeswarm.strategies import plume_tracking
from plumeswarm.strategies.plume_tracking import RECOVER, SEARCH, TRACKING_STATE
from plumeswarm.strategies.reactive.dung_beetle import DungBeetle, traverse_plume


class Zigzag(DungBeetle):
    """Parameters of `zigzag`."""

    samples: int = tunable(3, 1, 10, "n: readings that are averaged to judge an area")
    returns: int = tunable(1, 1, 4, "returns to one mark before it is dropped")


MEMORY = record(
    TRACKING_STATE,
    total=float,  # of the readings in the present area
    count=int,
    mark=float,  # the mean reading in the marked area; 0 for none
    mark_x=float,
    mark_y=float,
    returns=int,
    return_deadline=float,  # s
)


@strategy(params=Zigzag, memory=MEMORY)
def zigzag(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, maps: Maps
) -> None:
    """Zigzag upwind, mark where the gas rose, and go back to the mark when it is lost."""
    memory.total += (
        robot.fresh_gas if plume_tracking.detects_unexplained_odour(robot, params) else 0.0
    )
    memory.count += 1
    if memory.count >= params.samples:
        if memory.total / memory.count > memory.mark:
            memory.mark, memory.returns = memory.total / memory.count, 0
            memory.mark_x, memory.mark_y, memory.return_deadline = robot.x, robot.y, 0.0
        memory.total, memory.count = 0.0, 0

    distance = vector_length(memory.mark_x - robot.x, memory.mark_y - robot.y) / robot.task_radius
    if distance > 0.5 and robot.time < memory.return_deadline:
        go_to(robot, memory.mark_x, memory.mark_y)
    else:
        memory.return_deadline, was_tracking = 0.0, memory.phase != SEARCH
        traverse_plume(robot, params, memory, maps.floor)
        if was_tracking and memory.phase == SEARCH:
            if memory.mark > 0 and memory.returns < params.returns:
                memory.returns, memory.return_deadline = (
                    memory.returns + 1,
                    plume_tracking.compute_leg_deadline(robot, distance),
                )
                memory.phase, memory.turns = RECOVER, 0
                memory.hit_x, memory.hit_y = memory.mark_x, memory.mark_y
            else:
                memory.mark = 0.0
    confirm(robot)
