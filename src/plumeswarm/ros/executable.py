"""The package's ROS executables. Each is a two-line script that calls `main`."""

import argparse
import contextlib
import gc
import pkgutil
import signal
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from plumeswarm.ros.environment import require_ros
from plumeswarm.ros.shutdown import (
    force_exit_if_hung,
    terminate_on_terminal_signals,
    terminate_with_launcher,
)
from plumeswarm.utils.errors import InputError

if TYPE_CHECKING:
    from plumeswarm.ros.executor import Graph

PER_ROBOT_EXECUTABLES = ("adapter", "controller")


def spin_process(
    start_nodes: Callable[["Graph"], object], domain: int | None, arguments: Sequence[str] = ()
) -> None:
    """Spin the nodes that `start_nodes` adds until they end or a signal comes. Raise a failure."""
    from plumeswarm.ros.executor import open_graph

    terminate_with_launcher()
    with contextlib.suppress(KeyboardInterrupt), open_graph(domain, arguments) as graph:
        start_nodes(graph)
        nodes = [node for node in graph.nodes if node.companions] or list(graph.nodes)
        runs_strategy = nodes[0].get_name().startswith("controller")
        gc.freeze()  # or each process spends a second collecting Numba's objects at exit
        # `spin_until` handles the first SIGINT. Launch sends a second, during the shutdown.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        with force_exit_if_hung() if runs_strategy else terminate_on_terminal_signals():
            graph.spin_until(lambda: all(node.finished or node.failure for node in nodes))
        for node in nodes:
            if node.failure:
                raise node.failure


def _parse_robot_indices(executable: str, arguments: Sequence[str]) -> list[int]:
    """Return the robot indices in `arguments`. Print the help or a usage error, and exit."""
    node_class = pkgutil.resolve_name(f"plumeswarm.ros.nodes.{executable}:{executable.title()}")
    parser = argparse.ArgumentParser(
        f"ros2 run plumeswarm {executable}",
        description=node_class.__doc__,
        epilog="Set parameters with --ros-args -p NAME:=VALUE, or --ros-args --params-file FILE.",
    )
    if executable in PER_ROBOT_EXECUTABLES:
        parser.add_argument("robots", nargs="+", type=int, metavar="N", help="the N of robot_N")
    indices = getattr(parser.parse_args(arguments), "robots", [])
    if min(indices, default=0) < 0:
        parser.error(f"N must be 0 or more, got {min(indices)}")
    return indices


def main(executable: str) -> int:
    """Run an executable, and return its exit status."""
    try:
        require_ros()
        from rclpy.impl.implementation_singleton import rclpy_implementation as rcl
        from rclpy.utilities import remove_ros_args

        try:
            robots = _parse_robot_indices(executable, remove_ros_args()[1:])
            spin_process(lambda graph: graph.start_executable(executable, robots), None, sys.argv)
        except (rcl.RCLError, rcl.RCLInvalidROSArgsError, rcl.UnknownROSArgsError) as error:
            raise InputError(f"ROS: {str(error).partition(', at ')[0]}") from None
    except InputError as error:
        print(f"plumeswarm: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return 2
    return 0
