"""A simulated swarm."""

from typing import Any

from plumeswarm.ros.launch import actions

ARGUMENTS = {
    **actions.SCENARIO_ARGUMENTS,
    "speed": ("1", "a multiple of real time; 0 is unpaced"),
    "record": ("false", "write a bag"),
    **actions.RUN_ARGUMENTS,
    **actions.RVIZ_ARGUMENT,
}


def make_nodes(run: actions.ResolvedRun) -> list[Any]:
    return [
        *run.make_rviz_nodes(),
        *run.make_nodes("simulator"),  # the run ends when it exits
        *run.make_nodes("controller"),  # for each robot that is neither external nor remote
        *run.make_nodes("visualiser"),
        *run.make_nodes("olfaction"),  # if olfaction_msgs is installed
        *run.make_nodes("recorder"),  # with record:=true
    ]


def generate_launch_description() -> Any:
    return actions.make_launch_description("sim", ARGUMENTS, make_nodes)
