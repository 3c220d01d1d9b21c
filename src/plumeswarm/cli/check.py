"""`plumeswarm check`."""

import contextlib
import json
import sys
from typing import Annotated

import typer

from plumeswarm.cli.options import AsJson
from plumeswarm.utils.errors import InputError


def _compare_with_ros(strategy: str) -> str:
    """Return how a short episode differs between a batch and ROS 2 nodes; "" if it does not."""
    from plumeswarm.engine.conformance import make_conformance_scenario
    from plumeswarm.engine.episode import run
    from plumeswarm.ros.environment import reserve_free_domain
    from plumeswarm.ros.runner import run_simulation

    scenario = make_conformance_scenario({"radio.loss": 0.3}, strategy)
    try:
        batch_digest = run(scenario).digest
        ros_digest = run_simulation(scenario, 0, reserve_free_domain(), 0.0, lambda _: None)[1][
            "digest"
        ]
    except InputError as error:
        return str(error)
    return (
        ""
        if batch_digest == ros_digest
        else f"the digest is {ros_digest}, and {batch_digest} in a batch"
    )


def check(
    strategy: Annotated[str, typer.Argument(metavar="STRATEGY", help="A name or a file.")],
    ros: Annotated[
        bool, typer.Option("--ros", help="Also compare a run as ROS 2 nodes with a batch run.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check that a strategy keeps the contract. The exit status is 1 if it does not."""
    from plumeswarm.engine import conformance
    from plumeswarm.ros.environment import require_ros

    if ros:
        require_ros()
    with contextlib.redirect_stdout(sys.stderr):  # a strategy may print
        results = conformance.check(strategy)
        if ros:
            results.append(
                conformance.CheckResult("the same under ROS", _compare_with_ros(strategy))
            )
    rows = [{"check": r.name, "passed": not r.fault, "fault": r.fault} for r in results]
    print(json.dumps(rows) if as_json else "\n".join(map(str, results)))
    if any(result.fault for result in results):
        raise typer.Exit(1)


COMMANDS = {"check": check}
