"""A physical fleet, or its twin."""

from typing import Any

from plumeswarm.ros.launch import actions

ARGUMENTS = {
    **actions.SCENARIO_ARGUMENTS,
    "scenario": ("lab", "a built-in name or a YAML file"),
    "fleet": ("", "the fleet file; with the twin, three Al-Faths if empty"),
    "arm": ("false", "start as soon as every robot is ready, with no call to swarm/arm"),
    "mixed": ("false", "gas and wind readings come from the simulated plume"),
    "twin": ("false", "run the firmware in simulation, with no hardware"),
    "speed": ("1", "the twin's multiple of real time; 0 is unpaced"),
    "record": ("true", "write a bag"),
    **actions.RUN_ARGUMENTS,
    **actions.RVIZ_ARGUMENT,
}


def make_nodes(run: actions.ResolvedRun) -> list[Any]:
    return [
        *run.make_rviz_nodes(),
        *run.make_nodes("twin"),  # with twin:=true; its process also holds the tracker
        *run.make_nodes("tracker"),  # if the fleet has cameras
        *run.make_nodes("referee"),  # the run ends when it exits
        *run.make_nodes("bridge"),
        *run.make_nodes("adapter"),  # if the fleet has external robots
        *run.make_nodes("controller"),  # for each robot that is neither external nor remote
        *run.make_nodes("visualiser"),
        *run.make_nodes("recorder"),  # unless record:=false
    ]


def generate_launch_description() -> Any:
    return actions.make_launch_description("robots", ARGUMENTS, make_nodes)
