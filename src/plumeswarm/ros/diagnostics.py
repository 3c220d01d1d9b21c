"""The ROS checks of `doctor`. They run in subprocesses, since a broken ROS can crash Python."""

import importlib.metadata
import importlib.util
import json
import os
import subprocess
import sys
from collections.abc import Iterator

from plumeswarm.alfath.diagnostics import DiagnosticResult
from plumeswarm.alfath.fleet import Fleet
from plumeswarm.messages.primitives import ERROR, OK, WARN
from plumeswarm.ros.environment import choose_domain, require_ros
from plumeswarm.utils.errors import InputError

PROBE_SCRIPT = (
    "import rclpy; rclpy.init(); rclpy.create_node('doctor').destroy_node(); rclpy.shutdown()"
)
PROBE_TIMEOUT_S = 60


def _run_python(domain: int, *arguments: str) -> str:
    """Return the stdout of a Python subprocess in `domain`. Raise InputError if it fails."""
    environment = os.environ | {"ROS_DOMAIN_ID": str(domain)}
    try:
        process = subprocess.run(
            [sys.executable, *arguments],
            env=environment,
            capture_output=True,
            errors="replace",
            timeout=PROBE_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"a node did not start within {PROBE_TIMEOUT_S} s") from None
    if process.returncode:
        error_lines = process.stderr.splitlines() or [f"exit status {process.returncode}"]
        raise InputError(f"a node does not start: {error_lines[-1]}")
    return process.stdout


def _check_node_starts(domain: int) -> DiagnosticResult:
    try:
        _run_python(domain, "-c", PROBE_SCRIPT)
    except InputError as error:
        return DiagnosticResult(ERROR, "ROS", str(error))
    distribution = os.environ.get("ROS_DISTRO") or "the wheels"
    return DiagnosticResult(OK, "ROS", f"a node starts, on {distribution}")


def check_ros(needed: bool) -> Iterator[DiagnosticResult]:
    """Yield whether a node starts, and how far discovery reaches."""
    try:
        require_ros()
        domain = choose_domain()
    except InputError as error:
        yield DiagnosticResult(ERROR if needed else WARN, "ROS", str(error))
        return
    has_wheels = any(
        any(importlib.metadata.distributions(name=f"ros-{name}-rclpy"))
        for name in ("jazzy", "kilted")
    )
    if has_wheels and os.path.isdir(f"/opt/ros/{os.environ.get('ROS_DISTRO') or 'none'}"):
        yield DiagnosticResult(
            WARN, "ROS", "the `ros` extra crashes beside a sourced ROS: use one of them"
        )
    yield _check_node_starts(domain)
    if (discovery_range := os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"]) == "LOCALHOST":
        yield DiagnosticResult(OK, "ROS", "discovery stays on this machine")
    else:
        yield DiagnosticResult(
            WARN, "ROS", f"discovery range is {discovery_range}: other machines may drive robots"
        )
    for module, feature in ("launch_ros", "`ros2 launch`"), ("tf2_msgs", "/tf"):
        if importlib.util.find_spec(module) is None:
            yield DiagnosticResult(OK, "ROS", f"no {module}, which only {feature} needs")


def check_external_robots(fleet: Fleet) -> Iterator[DiagnosticResult]:
    """Yield whether each robot with `topics` is ready, in the domain that `drive` uses."""
    if not any(robot.topics for robot in fleet.robots):
        return
    try:
        require_ros()
        domain = choose_domain() if os.environ.get("ROS_DOMAIN_ID") else 0
        probe = "-P", "-m", "plumeswarm.ros.external_robot_probe", str(fleet.origin), str(domain)
        problems = json.loads(_run_python(domain, *probe).splitlines()[-1])
    except InputError as error:
        yield DiagnosticResult(ERROR, "external robots", f"not checked: {error}")
        return
    for index, texts in problems.items():
        yield from (DiagnosticResult(ERROR, f"robot_{index}", text) for text in texts)
        if not texts:
            yield DiagnosticResult(OK, f"robot_{index}", "every topic is live, and it has a pose")
