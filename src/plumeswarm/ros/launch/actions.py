"""What the launch files share. It imports only the standard library and `launch` packages."""

import json
import os
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ament_index_python import get_package_prefix
from launch.actions import DeclareLaunchArgument, EmitEvent, OpaqueFunction, Shutdown
from launch.events.process import ShutdownProcess
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription  # type: ignore[attr-defined]
from plumeswarm.ros.environment import get_discovery_range
from plumeswarm.ros.shutdown import LAUNCHER_VARIABLE

type ArgumentTable = Mapping[str, tuple[str | None, str]]
"""Each launch argument's default (None if it is required) and description."""

SCENARIO_ARGUMENTS = {
    "scenario": ("hall", "a built-in name or a YAML file"),
    "strategy": ("", "a name or a file; the scenario's own if empty"),
    "seed": ("0", "the seed of everything that is random"),
    "set": ("", "overrides, separated by spaces: 'robots.count=5 wind.speed=1'"),
    "params_file": ("", "a ROS parameter file for every node; `gains` sets the strategy's"),
}
RUN_ARGUMENTS = {
    "remote": ("", "robots whose controller is started elsewhere, separated by spaces"),
    "out": ("", "a new directory for the bag; out/run-DATE-TIME if empty"),
}
RVIZ_ARGUMENT = {"rviz": ("false", "also start rviz2, and keep running until it is closed")}
COMMON_ARGUMENTS = {
    "namespace": ("", "for every node and topic, inside any namespace that was pushed"),
    "shutdown": ("true", "end the whole launch with the run; false ends only this file's nodes"),
}


def _join_namespaces(pushed: str, own: str) -> str:
    """Return `own` inside `pushed`. A parent that pushes its own `namespace` passes it on too."""
    if own.startswith("/"):
        return own
    return pushed if f"/{pushed}".endswith(f"/{own}") else f"{pushed}/{own}"


class ResolvedRun:
    """The processes that the `plan` executable derives from a launch file's arguments."""

    def __init__(self, launch_name: str, arguments: Mapping[str, str]) -> None:
        resolver = Path(get_package_prefix("plumeswarm"), "lib", "plumeswarm", "plan")
        command: list[Any] = [resolver, launch_name, json.dumps(arguments)]
        process = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        if process.returncode:
            raise RuntimeError("nothing was started; the cause is above")
        self._spec = json.loads(process.stdout.splitlines()[-1])
        self._nodes: list[Node] = []
        self._has_ended = False

    def make_nodes(self, executable: str) -> list[Node]:
        """Return an action for each process of `executable` that the run needs, if any."""
        return [
            self._make_node(
                package="plumeswarm",
                executable=executable,
                arguments=[str(index) for index in process["robots"]],
                parameters=[_quote_strings(process["parameters"]), *self._spec["params_files"]],
                on_exit=self._on_required_exit if process["is_required"] else None,
                output="screen",
            )
            for process in self._spec["processes"]
            if process["executable"] == executable
        ]

    def make_rviz_nodes(self) -> list[Node]:
        """Return rviz2's action if it was requested, with its view fitted to the arena."""
        if not self._spec["rviz_config"]:
            return []
        processes = self._spec["processes"]
        use_sim_time = any(process["parameters"].get("use_sim_time") for process in processes)
        return [
            self._make_node(
                package="rviz2",
                executable="rviz2",
                arguments=["-d", self._spec["rviz_config"]],
                parameters=[{"use_sim_time": use_sim_time}],
                on_exit=lambda event, context: self._end_run(),
            )
        ]

    def _make_node(self, **options: Any) -> Node:
        environment = {
            LAUNCHER_VARIABLE: str(os.getpid()),
            "ROS_AUTOMATIC_DISCOVERY_RANGE": get_discovery_range(),
        }
        namespace, remappings = self._spec["namespace"], list(self._spec["remappings"].items())
        node = Node(
            namespace=namespace, remappings=remappings, additional_env=environment, **options
        )
        self._nodes.append(node)
        return node

    def _on_required_exit(self, event: Any, context: LaunchContext) -> list[Any]:
        if event.returncode > 0 and self._spec["shutdown"] and not context.is_shutdown:
            raise RuntimeError(f"{event.process_name} failed; its message is above")
        return [] if self._spec["rviz_config"] and event.returncode == 0 else self._end_run()

    def _end_run(self) -> list[Any]:
        """Return the actions that end the launch, or only this run's nodes."""
        had_ended, self._has_ended = self._has_ended, True
        if had_ended:
            return []
        if self._spec["shutdown"]:
            return [Shutdown(reason="the run is over")]
        return [EmitEvent(event=ShutdownProcess(process_matcher=self._nodes.__contains__))]


def _quote_strings(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return `parameters` with each string marked, so that launch does not parse it as YAML."""
    return {
        name: ParameterValue(value, value_type=str) if isinstance(value, str) else value
        for name, value in parameters.items()
    }


def make_launch_description(
    launch_name: str, arguments: ArgumentTable, make_nodes: Callable[[ResolvedRun], list[Node]]
) -> LaunchDescription:
    """Return a description that declares `arguments`, resolves them, and starts `make_nodes`."""
    arguments = {**arguments, **COMMON_ARGUMENTS}

    def start_nodes(context: LaunchContext) -> list[Node]:
        values = {name: context.launch_configurations[name] for name in arguments}
        pushed_namespace = context.launch_configurations.get("ros_namespace") or ""
        values["namespace"] = _join_namespaces(pushed_namespace, values["namespace"])
        return make_nodes(ResolvedRun(launch_name, values))

    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in arguments.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=start_nodes)])
