"""`plumeswarm doctor`."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plumeswarm.utils.errors import InputError

if TYPE_CHECKING:
    from plumeswarm.alfath.diagnostics import DiagnosticResult

Device = Annotated[
    str,
    typer.Option("--port", metavar="DEVICE", help="Instead of the fleet's; commas for several."),
]


def _run_diagnostics(path: Path | None, port: str) -> Iterator["DiagnosticResult"]:
    from serial.tools.list_ports import comports

    from plumeswarm.alfath.diagnostics import DiagnosticResult, diagnose_fleet
    from plumeswarm.alfath.fleet import load_fleet
    from plumeswarm.alfath.rig_clock import open_session
    from plumeswarm.messages.primitives import ERROR, OK, WARN
    from plumeswarm.ros.diagnostics import check_external_robots, check_ros

    if path is None:
        if port:
            raise InputError("--port: needs a FLEET, which lists the robots on it")
        yield from check_ros(needed=False)
        for tool in "avr-gcc", "avrdude":
            executable = shutil.which(tool)
            yield DiagnosticResult(
                OK if executable else WARN, tool, executable or "missing; only flashing needs it"
            )
        ports = [f"{device.device} ({device.description})" for device in comports()]
        yield DiagnosticResult(OK, "serial ports", ", ".join(ports) or "none")
        return
    fleet = load_fleet(path)
    with open_session(fleet, port) as session:
        yield from check_ros(needed=True)
        yield from check_external_robots(fleet)
        if fleet.tracker_file and not fleet.tracker_file.is_file():
            yield DiagnosticResult(
                ERROR, "tracker", f"no {fleet.tracker_file}: `plumeswarm calibrate camera`"
            )
        yield from diagnose_fleet(session)


def run_doctor(
    fleet: Annotated[
        Path | None, typer.Argument(metavar="[FLEET]", help="Also check its ports and robots.")
    ] = None,
    port: Device = "",
) -> None:
    """Check ROS, ports, firmware and sensors. Nothing moves. Exit status 1 if a check fails."""
    failed = False
    for level, subject, text in _run_diagnostics(fleet, port):
        label = ("ok", "warn", "FAIL")[level]
        print(f"{label:6}{subject}: {text}", flush=True)
        failed |= label == "FAIL"
    raise typer.Exit(int(failed))


COMMANDS = {"doctor": run_doctor}
