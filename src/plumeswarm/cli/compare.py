"""`plumeswarm compare`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from plumeswarm.cli.options import (
    AsJson,
    Cluster,
    Jobs,
    Overrides,
    redirect_stdout_to_stderr,
)


def compare(
    scenarios: Annotated[
        list[str],
        typer.Argument(metavar="SCENARIO...", help="Built-in names or files. Several are pooled."),
    ],
    strategies: Annotated[
        list[str] | None,
        typer.Option("--strategy", metavar="NAME|FILE", help="Repeat it for each strategy."),
    ] = None,
    seeds: Annotated[int, typer.Option(metavar="N", help="Episodes for each strategy.")] = 100,
    first_seed: Annotated[
        int, typer.Option(metavar="K", help="Tuning uses seeds below 1000.")
    ] = 1000,
    overrides: Overrides = None,
    sweeps: Annotated[
        list[str] | None,
        typer.Option("--sweep", metavar="KEY=A,B,...", help="Compare at each value of a key."),
    ] = None,
    baselines: Annotated[
        bool, typer.Option(help="Show the blind strategies too, on at most 100 seeds.")
    ] = True,
    jobs: Jobs = None,
    cluster: Cluster = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="A new directory for episodes and plots, or one to resume."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run strategies on the same seeds, and test the differences."""
    from plumeswarm.experiments import comparison
    from plumeswarm.experiments.conditions import parse_sweeps
    from plumeswarm.scenario.loader import parse_overrides

    with redirect_stdout_to_stderr():
        result = comparison.compare(
            scenarios,
            strategies,
            seeds,
            first_seed=first_seed,
            overrides=parse_overrides(overrides or []),
            sweep=parse_sweeps(sweeps or []),
            baselines=baselines and (out is not None or not as_json),
            jobs=jobs,
            cluster=cluster,
            out=out,
        )
    print(json.dumps(result.as_list()) if as_json else result)
    if out:
        print(f"episodes and plots: {out}", file=sys.stderr)


COMMANDS = {"compare": compare}
