"""Arguments and output handling shared by several commands."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

ScenarioName = Annotated[str, typer.Argument(metavar="SCENARIO", help="A built-in name or a file.")]
StrategyName = Annotated[
    str | None,
    typer.Option("--strategy", metavar="NAME|FILE", help="Instead of the scenario's own."),
]
Seed = Annotated[int, typer.Option("--seed", help="Fixes everything that is random.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a dotted key with a YAML value."),
]
Out = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="A new directory for results.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on stdout.")]


Jobs = Annotated[
    int | None, typer.Option("--jobs", metavar="N", help="Workers here. One per core if absent.")
]
Cluster = Annotated[
    str | None,
    typer.Option("--cluster", metavar="ADDRESS", help="A Dask scheduler, or 'local' to start one."),
]


@contextlib.contextmanager
def redirect_stdout_to_stderr() -> Iterator[None]:
    """Redirect descriptor 1 to stderr, so that a strategy in any worker cannot corrupt JSON."""
    sys.stdout.flush()
    stdout_descriptor = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(stdout_descriptor, 1)
        os.close(stdout_descriptor)
