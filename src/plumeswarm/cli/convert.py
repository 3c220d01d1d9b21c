"""`plumeswarm convert`."""

from pathlib import Path
from typing import Annotated

import typer


def convert_gaden(
    path: Annotated[
        Path, typer.Argument(help="A project's directory, or one of its scenes or simulations.")
    ],
    out: Annotated[Path, typer.Option(help="The scenario file to create.")],
) -> None:
    """Write a scenario for a GADEN project, and list what it does not carry over."""
    from plumeswarm.scenario.gaden.converter import convert_gaden_project

    notes = convert_gaden_project(path, out)
    print(f"Wrote {out}. Not carried over:", *(f"- {note}" for note in notes), sep="\n")


COMMANDS = {"convert gaden": convert_gaden}
