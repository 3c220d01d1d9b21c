"""The `plumeswarm` command."""

import atexit
import gc
import importlib
import pkgutil
import sys
from typing import Annotated, Any

import typer

from plumeswarm import __version__, cli
from plumeswarm.utils.errors import InputError

GROUPS = {
    "calibrate": "Measure a camera, marker colours, gas sensors or wheels.",
    "convert": "Convert another simulator's project to a scenario.",
    "reproduce": "Repeat a paper's experiments.",
}


def _build_app() -> typer.Typer:
    """Return the app with each `cli` module's `COMMANDS`, keyed like "run" or "calibrate gas"."""
    options: dict[str, Any] = {"no_args_is_help": True, "rich_markup_mode": None}
    apps = {"": typer.Typer(add_completion=False, pretty_exceptions_enable=False, **options)}
    for module_info in pkgutil.iter_modules(cli.__path__):
        module = importlib.import_module(f"{cli.__name__}.{module_info.name}")
        for full_name, command in getattr(module, "COMMANDS", {}).items():
            group, _, name = full_name.rpartition(" ")
            if group not in apps:
                apps[group] = typer.Typer(help=GROUPS[group], **options)
                apps[""].add_typer(apps[group], name=group)
            apps[group].command(name)(command)
    return apps[""]


app = _build_app()


def _show_version(requested: bool) -> None:
    if requested:
        print(__version__)
        raise typer.Exit


@app.callback()
def parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Robot swarms that find odour and gas sources."""


def main() -> None:
    """Run a command. On an InputError, print one line and exit with status 2."""
    # Numba and Matplotlib allocate long-lived objects; collecting them adds 20% to the start-up.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="plumeswarm")
    except InputError as error:
        print(f"plumeswarm: {' '.join(str(error).splitlines())}", file=sys.stderr)
        sys.exit(2)
