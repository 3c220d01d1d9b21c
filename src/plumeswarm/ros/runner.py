"""A whole launch spec under one command, as `run --ros`, `drive` and `twin` start it."""

import dataclasses
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

from plumeswarm.engine.result import Result
from plumeswarm.ros.child_process import start_children
from plumeswarm.ros.executor import open_graph
from plumeswarm.ros.launch.spec import LaunchSpec, make_simulation_spec
from plumeswarm.ros.shutdown import force_exit_if_hung, terminate_on_terminal_signals
from plumeswarm.scenario import Scenario
from plumeswarm.world.world import World

REQUIRED_NODES = ("simulator", "referee", "bridge", "twin")
"""A run ends if one of these fails. If another does, only the robots that need it stand still."""


def run_graph(spec: LaunchSpec, domain: int, on_poll: Callable[[Any], None]) -> dict[str, Any]:
    """Run `spec` to its end, and return this process's nodes by name.

    `on_poll` receives the simulator or referee about ten times a second. In a spec with a bridge
    the controllers run in child processes; everything else runs in this one.
    """
    has_bridge = any(process.executable == "bridge" for process in spec.processes)
    isolated = [p for p in spec.processes if has_bridge and p.executable == "controller"]
    local_spec = dataclasses.replace(
        spec, processes=[p for p in spec.processes if p not in isolated]
    )
    child_specs = [dataclasses.replace(spec, processes=[process]) for process in isolated]
    with start_children(child_specs, domain) as children, open_graph(domain) as graph:
        leader = graph.start_spec(local_spec)
        nodes = {node.get_name(): node for node in graph.nodes}
        controllers = children or [nodes[name] for name in nodes if name.startswith("controller")]

        def is_finished() -> bool:
            on_poll(leader)
            for name in REQUIRED_NODES:
                if name in nodes and nodes[name].failure:
                    raise nodes[name].failure
            failures = [controller.failure for controller in controllers if controller.failure]
            if failures and (len(failures) == len(controllers) or not leader.has_started):
                raise failures[0]
            return leader.finished

        with terminate_on_terminal_signals() if has_bridge else force_exit_if_hung():
            graph.spin_until(is_finished)
    return nodes


def run_simulation(
    scenario: Scenario,
    seed: int,
    domain: int,
    speed: float,
    on_progress: Callable[[World], None],
    output_directory: Path | None = None,
) -> tuple[Result, dict[str, Any], str]:
    """Run a simulation. Return its result, `run/result`, and the recorder's error or ""."""
    is_recorded, run_id = output_directory is not None, secrets.token_hex()
    spec = make_simulation_spec(scenario, seed, speed, "", run_id, is_recorded, output_directory)
    nodes = run_graph(spec, domain, lambda simulator: on_progress(simulator.world))
    error = str(nodes["recorder"].failure or nodes["recorder"].bag.error) if is_recorded else ""
    return nodes["simulator"].result, nodes["simulator"].outcome, error
