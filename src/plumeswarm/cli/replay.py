"""`plumeswarm replay`."""

import contextlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plumeswarm.cli.options import AsJson, Overrides
from plumeswarm.cli.report import FleetOption, NamespaceOption
from plumeswarm.cli.view import ViewOption, start_view
from plumeswarm.utils.errors import InputError

if TYPE_CHECKING:
    from plumeswarm.replay.command_diff import CommandDiff
    from plumeswarm.replay.session import ReplayRequest


def _replay_controllers(
    request: "ReplayRequest", csv: Path | None
) -> tuple["CommandDiff", list[str]]:
    from plumeswarm.bags.run_reader import open_run
    from plumeswarm.replay.command_diff import COLUMNS, CommandDiff, make_csv_row
    from plumeswarm.replay.session import iterate_replay_steps, make_controller_replay
    from plumeswarm.utils.csv_writer import write_csv
    from plumeswarm.utils.progress import show_progress

    with (
        open_run(request.bag, request.fleet, request.namespace) as bag,
        show_progress(100, "%") as update_progress,
    ):
        controller_replay = make_controller_replay(bag, request)
        command_diff = CommandDiff(controller_replay.strategy.name)

        def iterate_rows() -> Iterator[list[Any]]:
            for step in iterate_replay_steps(
                bag,
                controller_replay,
                lambda fraction: update_progress(100 * fraction, "replaying"),
            ):
                command_diff.add_step(step)
                yield make_csv_row(step)

        if csv:
            try:
                write_csv(csv, COLUMNS, iterate_rows())
            except OSError as error:
                raise InputError(f"{csv}: {error.strerror}") from None
        else:
            sum(1 for _ in iterate_rows())
        return command_diff, bag.notes


def _play_bag(request: "ReplayRequest", has_view: bool) -> tuple["CommandDiff | None", list[str]]:
    from plumeswarm.ros.environment import choose_domain, require_ros
    from plumeswarm.visualization.rviz_config import write_rviz_config

    require_ros()
    from plumeswarm.ros.executor import open_graph
    from plumeswarm.ros.nodes.player import Player

    domain = choose_domain()
    with start_view(domain, has_view), open_graph(domain) as graph:
        player = graph.add_node(Player(request, context=graph.context))
        print(f"to watch: ROS_DOMAIN_ID={domain} rviz2 -d {write_rviz_config(player.extent)}")
        graph.spin_until(lambda: player.finished or player.failure)
    if player.failure:
        raise player.failure
    return player.command_diff, player.bag.notes


def replay_bag(
    bag: Annotated[
        Path, typer.Argument(metavar="BAG", help="A bag's directory, or one of its files.")
    ],
    strategy: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="Feed it the readings, and compare its commands."),
    ] = None,
    rate: Annotated[
        float | None,
        typer.Option(
            "--rate",
            "--speed",
            help="Play into rviz at this many times real time; 0 is unpaced. The default is 1, "
            "but with --strategy nothing is played unless this is given.",
        ),
    ] = None,
    scenario: Annotated[
        str | None, typer.Option(help="The strategy's scenario, instead of the recorded one.")
    ] = None,
    overrides: Overrides = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the strategy's every command.")
    ] = None,
    fleet: FleetOption = None,
    namespace: NamespaceOption = None,
    view: ViewOption = False,
    as_json: AsJson = False,
) -> None:
    """Play a bag into rviz, or through a strategy. This never commands a robot."""
    from plumeswarm.replay.session import ReplayRequest

    playback_rate = 1.0 if rate is None else rate
    request = ReplayRequest(
        bag, playback_rate, strategy, scenario, overrides or (), fleet, namespace
    )
    is_played = rate is not None or view or not strategy
    if csv and is_played:
        raise InputError("--csv: is for --strategy without --rate or --view")
    if csv and csv.exists():
        raise InputError(f"{csv}: exists, and is never overwritten")
    with contextlib.redirect_stdout(sys.stderr):  # a strategy may print
        command_diff, notes = (
            _play_bag(request, view) if is_played else _replay_controllers(request, csv)
        )
    for note in notes:
        print(note, file=sys.stderr)
    if as_json:
        print(json.dumps(command_diff.as_dict() if command_diff else {}))
    elif command_diff:
        print(command_diff)


COMMANDS = {"replay": replay_bag}
