"""Nodes on one executor in this process: those of one executable, or of a whole launch spec."""

import contextlib
import math
import pkgutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future

from plumeswarm.ros.launch.spec import LaunchSpec
from plumeswarm.ros.nodes.actuator import ActuatorNode
from plumeswarm.utils.signals import defer_interrupts

try:
    from rclpy.experimental import EventsExecutor as Executor
except ImportError:  # early Jazzy releases lack it
    Executor = SingleThreadedExecutor

SPIN_SLICE_S = 0.1
"""The interval at which `spin_until` checks its condition and for interrupts."""


def _make_parameter_overrides(parameters: Mapping[str, Any]) -> list[Parameter]:
    return [Parameter(name, value=value) for name, value in parameters.items()]


def _construct_node(node_class: Any, *arguments: Any, **options: Any) -> Any:
    """Return a new `node_class`. If its constructor raises, destroy only the rclpy node.

    From Kilted on, the context would call the subclass's `destroy_node` on the partial object.
    """
    node = node_class.__new__(node_class)
    try:
        node.__init__(*arguments, **options)
    except BaseException:
        with contextlib.suppress(AttributeError):  # rclpy's own constructor did not finish
            Node.destroy_node(node)
        raise
    return node


class Graph:
    """Nodes on one executor. A node that fails is logged and removed, and the rest continue."""

    def __init__(self, context: rclpy.Context) -> None:
        self.context = context
        self.nodes: list[Any] = []
        self._executor = Executor(context=context)
        self._slice, self._slice_deadline = Future(), 0.0
        self._is_interrupted: Callable[[], bool] = lambda: False

    def _end_slice_if_due(self) -> None:
        """The events executor checks its timeout only when it is idle, which it may never be."""
        if time.monotonic() > self._slice_deadline and not self._slice.done():
            self._slice.set_result(None)

    def add_node[NodeType: Node](self, node: NodeType) -> NodeType:
        """Add `node` to the executor, and return it."""
        node.after_callback = self._end_slice_if_due
        node.is_interrupted = lambda: self._is_interrupted()
        self._executor.add_node(node)
        self.nodes.append(node)
        return node

    def start_executable(self, executable: str, robots: Sequence[int], **options: Any) -> list[Any]:
        """Add and return an executable's nodes: one for each of `robots`, or one if it is empty."""
        node_class = pkgutil.resolve_name(f"plumeswarm.ros.nodes.{executable}:{executable.title()}")
        argument_lists: list[tuple[int, ...]] = [(index,) for index in robots] or [()]
        nodes = [
            self.add_node(_construct_node(node_class, *arguments, context=self.context, **options))
            for arguments in argument_lists
        ]
        for name, parameters in nodes[0].companions.items():
            overrides = {"parameter_overrides": _make_parameter_overrides(parameters)}
            self.start_executable(name, (), **options | overrides)
        return nodes

    def start_spec(self, spec: LaunchSpec) -> Any:
        """Add every node of `spec`. Return the required one, or None if there is none."""
        rules = [part for old, new in spec.remappings.items() for part in ("-r", f"{old}:={new}")]
        required_node = None
        for process in spec.processes:
            nodes = self.start_executable(
                process.executable,
                process.robots,
                namespace=spec.namespace,
                cli_args=["--ros-args", *rules],
                parameter_overrides=_make_parameter_overrides(process.parameters),
            )
            if process.is_required:
                required_node = nodes[0]
        return required_node

    def remove_node(self, node: Node) -> None:
        """Remove `node` from the executor, and destroy it."""
        self.nodes.remove(node)
        self._executor.remove_node(node)
        node.destroy_node()

    def spin_until(self, condition: Callable[[], object], timeout_s: float = math.inf) -> None:
        """Run callbacks until `condition` is true. SIGINT and SIGTERM raise KeyboardInterrupt."""
        deadline = time.monotonic() + timeout_s
        with defer_interrupts() as self._is_interrupted:
            while not (condition() or self._is_interrupted()):
                if time.monotonic() > deadline:
                    raise TimeoutError(f"the condition is still false after {timeout_s:g} s")
                self._slice, self._slice_deadline = Future(), time.monotonic() + SPIN_SLICE_S
                self._executor.spin_until_future_complete(self._slice, timeout_sec=SPIN_SLICE_S)
                for node in [node for node in self.nodes if getattr(node, "failure", None)]:
                    if not node.is_required:
                        node.get_logger().error(str(node.failure))
                    self.remove_node(node)

    def close(self) -> None:
        """Destroy every node, even if one raises, starting with those that stop motors."""
        with contextlib.ExitStack() as stack:  # it unwinds in reverse
            stack.callback(self._executor.shutdown)
            for node in sorted(self.nodes, key=lambda node: isinstance(node, ActuatorNode)):
                stack.callback(self.remove_node, node)


@contextlib.contextmanager
def open_graph(domain: int | None = None, arguments: Sequence[str] = ()) -> Iterator[Graph]:
    """Yield an empty graph in its own ROS context, and shut both down afterwards."""
    context = rclpy.Context()
    rclpy.init(
        args=list(arguments),
        context=context,
        domain_id=domain,
        signal_handler_options=SignalHandlerOptions.NO,
    )
    graph = Graph(context)
    try:
        yield graph
    finally:
        with defer_interrupts():  # robots disarm and bags close here
            graph.close()
            context.shutdown()
