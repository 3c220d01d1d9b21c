"""`plumeswarm practise`."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer


def run_sandbox(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A new directory.")],
) -> None:
    """Power up three uncalibrated twin robots, to try `doctor` and `calibrate` on."""
    from plumeswarm.alfath.rig_clock import ClockServer
    from plumeswarm.twin.calibration_sandbox import (
        DisplacementReporter,
        make_true_fleet,
        write_sandbox_files,
    )
    from plumeswarm.twin.free_space_rig import FreeSpaceRig
    from plumeswarm.utils.files import create_output_directory
    from plumeswarm.utils.signals import defer_interrupts

    with contextlib.suppress(KeyboardInterrupt), FreeSpaceRig(make_true_fleet()) as rig:
        height_options = write_sandbox_files(create_output_directory(directory), rig.port)
        reporter = DisplacementReporter(rig)
        with defer_interrupts() as is_interrupted, contextlib.closing(ClockServer(rig)) as server:
            print(
                f"The robots are on until Ctrl-C. In another terminal, in {directory}:\n"
                "  plumeswarm calibrate camera floor.png --points floor.yaml "
                f"--config cameras.yaml {height_options}\n"
                "  plumeswarm calibrate colours robots.png --config cameras.yaml\n"
                "  plumeswarm calibrate gas fleet.yaml\n"
                "  plumeswarm calibrate wheels fleet.yaml --robot 0\n"
                "  plumeswarm doctor fleet.yaml\n"
                "  plumeswarm twin lab --fleet fleet.yaml --out search\n"
                "Each move's true distances appear here, as answers for `calibrate wheels`.",
                flush=True,
            )
            while not is_interrupted():
                server.serve_step()
                for line in reporter.report_displacements():
                    print(line, flush=True)


COMMANDS = {"practise": run_sandbox}
