"""A bag, played into the rviz view. It starts nothing that commands a robot."""

from typing import Any

from plumeswarm.ros.launch import actions

ARGUMENTS = {
    "bag": (None, "a bag's directory, or one of its files"),
    "rate": ("1", "a multiple of real time; 0 is unpaced"),
    "strategy": ("", "a name or a file: also show what it would have commanded and declared"),
    "scenario": ("", "that strategy's scenario; the recorded one if empty"),
    "set": ("", "overrides of that scenario, separated by spaces"),
    "fleet": ("", "a fleet file that names external robots' topics"),
    "bag_namespace": ("", "the run's namespace, if the bag has several"),
    **actions.RVIZ_ARGUMENT,
}


def make_nodes(run: actions.ResolvedRun) -> list[Any]:
    return [*run.make_rviz_nodes(), *run.make_nodes("player")]


def generate_launch_description() -> Any:
    return actions.make_launch_description("replay", ARGUMENTS, make_nodes)
