"""`plumeswarm report`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from plumeswarm.cli.options import AsJson

FleetOption = Annotated[
    Path | None,
    typer.Option("--fleet", metavar="FILE", help="A fleet file that names other robots' topics."),
]
NamespaceOption = Annotated[
    str | None, typer.Option("--namespace", help="Which run, if the bag has several at once.")
]


def report(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="DIR_OR_BAG", help="A bag, or a compare, evolve or reproduce directory."
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.html|DIR", help="Where the page goes; beside the input if absent."
        ),
    ] = None,
    csv: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also export CSV files, into a new directory."),
    ] = None,
    animation: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also make an animation: .gif or .mp4.")
    ] = None,
    sources: Annotated[
        list[str] | None,
        typer.Option("--source", metavar="X,Y", help="Where a source was; once for each."),
    ] = None,
    radius: Annotated[
        float | None, typer.Option(help="Metres within which a source counts as found.")
    ] = None,
    kernel: Annotated[float | None, typer.Option(help="The gas map's kernel width, m.")] = None,
    fleet: FleetOption = None,
    namespace: NamespaceOption = None,
    as_json: AsJson = False,
) -> None:
    """Write one HTML page about a recorded run or a results directory."""
    from plumeswarm.report.builder import ReportRequest, make_report, parse_source

    points = [parse_source(text) for text in sources] if sources else None
    report_output = make_report(
        ReportRequest(path, out, csv, animation, None, points, radius, kernel, fleet, namespace)
    )
    print(json.dumps(report_output.data) if as_json else report_output.headline)
    for note in report_output.notes:
        print(note, file=sys.stderr)
    for name, file in ("csv", csv), ("animation", animation), ("page", report_output.page):
        if file:
            print(f"{name}: {file}", file=sys.stderr if as_json else sys.stdout)


COMMANDS = {"report": report}
