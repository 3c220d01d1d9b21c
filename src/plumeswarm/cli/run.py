"""`plumeswarm run`."""

import contextlib
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plumeswarm.cli.options import (
    AsJson,
    Out,
    Overrides,
    ScenarioName,
    Seed,
    StrategyName,
)
from plumeswarm.cli.view import ViewOption, start_view
from plumeswarm.utils.errors import InputError

if TYPE_CHECKING:
    from plumeswarm.world.world import World

VIEW_SPEED = 5.0


def run(
    scenario: ScenarioName,
    strategy: StrategyName = None,
    seed: Seed = 0,
    overrides: Overrides = None,
    ros: Annotated[
        bool, typer.Option("--ros", help="Run as ROS 2 nodes; --view implies it.")
    ] = False,
    speed: Annotated[
        float | None,
        typer.Option(
            help="With --ros: times real time. Unpaced; 5 with --view, 1 with external robots."
        ),
    ] = None,
    out: Out = None,
    view: ViewOption = False,
    as_json: AsJson = False,
) -> None:
    """Run one episode."""
    from plumeswarm.scenario.loader import load_scenario, parse_overrides

    loaded_scenario = load_scenario(scenario, parse_overrides(overrides or []), strategy)

    from plumeswarm.engine.episode import Episode
    from plumeswarm.ros.environment import choose_domain, require_ros
    from plumeswarm.utils.files import create_output_directory
    from plumeswarm.utils.progress import show_progress

    if ros := ros or view:
        require_ros()
    recording_error = ""
    with contextlib.redirect_stdout(sys.stderr):  # a strategy may print
        episode = Episode(loaded_scenario, seed=seed)
        episode.step(0)  # compiles, so that a faulty strategy is refused before anything starts
        if out:
            create_output_directory(out)
        if ros:
            from plumeswarm.visualization.rviz_config import write_rviz_config

            domain, rviz_config = choose_domain(), write_rviz_config(episode.scenario.arena.extent)
            print(f"ROS_DOMAIN_ID={domain}\nto watch, in that domain: rviz2 -d {rviz_config}")
        with show_progress(loaded_scenario.task.time_limit, "s simulated") as update_progress:

            def on_progress(world: "World") -> None:
                status = f"{world.scorer.score.found} of {len(loaded_scenario.sources)} found"
                update_progress(world.time, status)

            def on_step(current: Episode) -> None:
                on_progress(current.world)

            if ros:
                from plumeswarm.ros.runner import run_simulation

                default_speed = 1.0 if loaded_scenario.robots.external else VIEW_SPEED * view
                speed_factor = default_speed if speed is None else speed
                with start_view(domain, view):
                    result, outcome, recording_error = run_simulation(
                        loaded_scenario, seed, domain, speed_factor, on_progress, out
                    )
            else:
                if out:
                    from plumeswarm.bags.episode_recorder import record_episode

                    recording_error = record_episode(episode, out, on_step)
                else:
                    episode.run(on_step, every_step=False)
                result, outcome = episode.result, episode.result.as_dict()
    print(json.dumps(outcome) if as_json else result, flush=True)
    if recording_error:
        raise InputError(f"the run finished, but its recording is incomplete: {recording_error}")
    if out:
        print(
            f"page: {_write_result_and_page(out, outcome)}",
            file=sys.stderr if as_json else sys.stdout,
        )


def _write_result_and_page(out: Path, outcome: dict[str, Any]) -> Path:
    from plumeswarm.report import make_page

    try:
        (out / "result.json").write_text(json.dumps({"format": 1, **outcome}, indent=2) + "\n")
    except OSError as error:
        raise InputError(f"{out / 'result.json'}: {error.strerror}") from None
    return make_page(out).absolute()


COMMANDS = {"run": run}
