"""`plumeswarm tune`."""

from pathlib import Path
from typing import Annotated

import typer

from plumeswarm.cli import options


def tune(
    scenarios: Annotated[
        list[str], typer.Argument(metavar="SCENARIO...", help="Built-in names or files.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="A new YAML file for --strategy, or one to resume.")
    ],
    strategy: options.StrategyName = None,
    trials: Annotated[int, typer.Option(metavar="N", help="Parameter sets to try.")] = 60,
    seeds: Annotated[int, typer.Option(metavar="N", help="Episodes for an unpruned trial.")] = 54,
    parameters: Annotated[
        list[str] | None,
        typer.Option("--parameter", metavar="NAME", help="Tune only this; repeat it for more."),
    ] = None,
    seed: options.Seed = 0,
    overrides: options.Overrides = None,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
) -> None:
    """Search a strategy's declared parameter ranges for the shortest mean time."""
    from plumeswarm.experiments import tuning_session
    from plumeswarm.scenario.loader import parse_overrides

    with options.redirect_stdout_to_stderr():
        result = tuning_session.tune(
            scenarios,
            strategy,
            trials,
            seeds,
            parameters=parameters or (),
            seed=seed,
            overrides=parse_overrides(overrides or []),
            jobs=jobs,
            cluster=cluster,
            out=out,
        )
    print(f"{result}\nsaved: {out}")


COMMANDS = {"tune": tune}
