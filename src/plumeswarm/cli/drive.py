"""`plumeswarm drive` and `plumeswarm twin`."""

import contextlib
import json
import os
import select
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plumeswarm.cli.options import AsJson, Out, Overrides, ScenarioName, Seed, StrategyName
from plumeswarm.cli.view import ViewOption, start_view

if TYPE_CHECKING:
    from plumeswarm.ros.launch.fleet_spec import FleetRunConfig
    from plumeswarm.ros.nodes.referee import Referee

Mixed = Annotated[
    bool, typer.Option("--mixed", help="Gas and wind readings come from the simulated plume.")
]


class ArmPrompt:
    """Asks for Enter on a terminal, without blocking the nodes."""

    def __init__(self) -> None:
        self._is_shown = False

    def poll_enter(self, is_expected: bool) -> bool:
        """Return whether Enter was pressed since the prompt, which shows while `is_expected`."""
        if not (is_expected and sys.stdin.isatty()):
            self._is_shown = False
            return False
        has_input = False
        while select.select([sys.stdin], [], [], 0)[0] and os.read(sys.stdin.fileno(), 4096):
            has_input = True
        if self._is_shown:
            self._is_shown = not has_input
            return has_input
        self._is_shown = True  # input from before the prompt was discarded above
        print("Press Enter to arm the robots. Ctrl-C stops them.")
        return False


def _run_fleet(config: "FleetRunConfig", domain: int, view: bool, as_json: bool) -> None:
    from plumeswarm.ros.launch.fleet_spec import make_fleet_spec
    from plumeswarm.ros.runner import run_graph
    from plumeswarm.runtime.warm_up import warm_up_controller
    from plumeswarm.utils.progress import show_progress
    from plumeswarm.visualization.rviz_config import write_rviz_config

    scenario, prompt = config.scenario, ArmPrompt()
    with contextlib.redirect_stdout(sys.stderr):  # a strategy's file may print
        warm_up_controller(scenario, config.seed)
        spec = make_fleet_spec(config)
        rviz_config = write_rviz_config(scenario.resolve_layout(config.seed).arena.extent)
        print(f"ROS_DOMAIN_ID={domain}\nto watch, in that domain: rviz2 -d {rviz_config}")
        with (
            start_view(domain, view),
            show_progress(scenario.task.time_limit, "s") as update_progress,
        ):

            def on_poll(referee: "Referee") -> None:
                if referee.has_started:
                    status = f"{referee.scorer.result.found} of {len(scenario.sources)} found"
                    update_progress(referee.scorer.world.time, status)
                elif prompt.poll_enter(referee.awaits_operator):
                    referee.arm_requested = True

            scorer = run_graph(spec, domain, on_poll)["referee"].scorer
    print(json.dumps(scorer.outcome) if as_json else scorer)
    if config.record:
        from plumeswarm.report import make_page

        print(f"report: {make_page(Path(spec.processes[-1].parameters['out']))}", file=sys.stderr)


def drive(
    fleet: Annotated[Path, typer.Argument(metavar="FLEET", help="The fleet file.")],
    scenario: ScenarioName,
    strategy: StrategyName = None,
    seed: Seed = 0,
    overrides: Overrides = None,
    mixed: Mixed = False,
    arm: Annotated[
        bool, typer.Option("--arm", help="Start as soon as every robot is ready.")
    ] = False,
    record: Annotated[bool, typer.Option(help="Write a bag and a report.")] = True,
    out: Out = None,
    view: ViewOption = False,
    as_json: AsJson = False,
) -> None:
    """Run a search on physical robots."""
    from plumeswarm.ros.environment import read_domain_id, require_ros
    from plumeswarm.ros.launch.fleet_spec import FleetRunConfig
    from plumeswarm.scenario.loader import load_scenario, parse_overrides

    loaded_scenario = load_scenario(scenario, parse_overrides(overrides or []), strategy)
    require_ros()
    domain = read_domain_id() or 0  # a lab's other nodes are in ROS's default domain
    config = FleetRunConfig(
        fleet, loaded_scenario, seed, mixed, arm, record=record or bool(out), output_directory=out
    )
    _run_fleet(config, domain, view, as_json)


def twin(
    scenario: ScenarioName,
    fleet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your own fleet; else three Al-Faths.")
    ] = None,
    strategy: StrategyName = None,
    seed: Seed = 0,
    overrides: Overrides = None,
    mixed: Mixed = False,
    speed: Annotated[float, typer.Option(help="Times real time; 0 is unpaced.")] = 0.0,
    out: Out = None,
    view: ViewOption = False,
    as_json: AsJson = False,
) -> None:
    """Run `drive` with no hardware: the real firmware, tracker and bridge."""
    from plumeswarm.ros.environment import choose_domain, require_ros
    from plumeswarm.ros.launch.fleet_spec import TWIN_FLEET, FleetRunConfig
    from plumeswarm.scenario.loader import load_scenario, parse_overrides

    loaded_scenario = load_scenario(scenario, parse_overrides(overrides or []), strategy)
    require_ros()
    config = FleetRunConfig(
        fleet or TWIN_FLEET, loaded_scenario, seed, mixed, True, speed, "", bool(out), out
    )
    _run_fleet(config, choose_domain(), view, as_json)


COMMANDS = {"drive": drive, "twin": twin}
