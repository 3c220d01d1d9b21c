"""One robot's controller, for a run that was launched elsewhere with `remote:=N`."""

from typing import Any

from plumeswarm.ros.launch import actions

ARGUMENTS = {"robot": (None, "the N of robot_N"), **actions.SCENARIO_ARGUMENTS}
del ARGUMENTS["seed"]  # it comes from the run


def make_nodes(run: actions.ResolvedRun) -> list[Any]:
    return run.make_nodes("controller")


def generate_launch_description() -> Any:
    return actions.make_launch_description("controller", ARGUMENTS, make_nodes)
