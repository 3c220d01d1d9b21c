"""Builds the report files of a bag or a results directory."""

import dataclasses
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plumeswarm.bags.run_reader import open_run
from plumeswarm.bags.storage_reader import list_bag_files
from plumeswarm.report import csv_export, html_renderer
from plumeswarm.report.data_gaps import find_gaps
from plumeswarm.report.frame_sampler import SampledRun
from plumeswarm.report.gas_map import compute_kernel_dm_v, get_located_readings
from plumeswarm.report.recording import Recording
from plumeswarm.report.rescoring import score_recording
from plumeswarm.report.run_page import get_result_label, get_run_title, render_run_page
from plumeswarm.utils.errors import InputError
from plumeswarm.utils.files import create_output_directory
from plumeswarm.utils.limits import MAX_ARENA_M, MAX_SOURCES
from plumeswarm.utils.progress import show_progress
from plumeswarm.visualization import summary

PAGE_FILE_NAME = "report.html"
MAX_UNLOCATED = 0.02
"""The fraction of gas readings that may lack a position without a note."""
READING_PERCENT = 70
"""The progress bar's value once the bag is read."""


@dataclasses.dataclass(frozen=True)
class ReportRequest:
    """The options of `plumeswarm report`."""

    path: Path
    out: Path | None = None
    csv: Path | None = None
    animation: Path | None = None
    picture: Path | None = None
    sources: list[tuple[float, float]] | None = None
    radius: float | None = None
    kernel: float | None = None
    fleet: Path | None = None
    namespace: str | None = None


class Report(NamedTuple):
    """The page's path, and the text that `report` prints."""

    page: Path
    data: Any
    """The output of `--json`."""
    headline: str
    notes: list[str]


def make_page(directory: Path) -> Path:
    """Write the page and `picture.png` into the bag's `directory`, and return the page's path."""
    return make_report(ReportRequest(directory, picture=directory / "picture.png")).page


def make_report(request: ReportRequest) -> Report:
    """Write the page and the other requested files, and return the report."""
    try:
        _validate_request(request)
        if (request.path / summary.SUMMARY_FILE).is_file():
            return _make_summary_report(request)
        if request.path.is_dir() and not list_bag_files(request.path):
            raise InputError(
                f"{request.path}: holds no bag (.mcap or .db3), "
                f"nor the {summary.SUMMARY_FILE} of a finished compare, evolve or reproduce"
            )
        return _make_run_report(request)
    except OSError as error:
        raise InputError(f"{error.filename or request.path}: {error.strerror}") from None


def _get_page_path(request: ReportRequest) -> Path:
    if request.out:
        return (
            request.out if request.out.suffix.lower() == ".html" else request.out / PAGE_FILE_NAME
        )
    path = request.path
    return path / PAGE_FILE_NAME if path.is_dir() else path.with_name(f"{path.name}.html")


def _validate_request(request: ReportRequest) -> None:
    """Raise InputError for invalid options or occupied output paths, before the bag is read."""
    request.path.stat()
    for name, length in ("--radius", request.radius), ("--kernel", request.kernel):
        if length is not None and not 1e-3 <= length <= MAX_ARENA_M:
            raise InputError(f"{name}: must be from 0.001 to {MAX_ARENA_M:,} m, got {length}")
    if len(request.sources or ()) > MAX_SOURCES:
        raise InputError(f"--source: at most {MAX_SOURCES}")
    if request.animation and request.animation.suffix.lower() not in (".gif", ".mp4"):
        raise InputError(f"--animation: {request.animation}: must end in .gif or .mp4")
    if request.animation and request.animation.exists():
        raise InputError(f"{request.animation}: exists, and is never overwritten")
    if request.csv and request.csv.exists():
        create_output_directory(request.csv)
    html_renderer.check_page_path(_get_page_path(request))


def _create_output_directories(request: ReportRequest) -> Path:
    if request.csv:
        create_output_directory(request.csv)
    for file in filter(None, (_get_page_path(request), request.animation)):
        file.parent.mkdir(parents=True, exist_ok=True)
    return _get_page_path(request)


def _make_summary_report(request: ReportRequest) -> Report:
    if request.animation or request.sources or request.fleet:
        raise InputError(f"{request.path}: --animation, --source and --fleet are for a bag")
    loaded_summary = summary.load_summary(request.path)
    text, page = (
        html_renderer.render_summary_page(loaded_summary, request.path),
        _create_output_directories(request),
    )
    html_renderer.save_page(page, text)
    if request.csv:
        csv_export.export_summary(request.csv, loaded_summary)
    return Report(page, loaded_summary.data, loaded_summary.title, [])


def _make_run_report(request: ReportRequest) -> Report:
    with (
        show_progress(100, "%") as update_progress,
        open_run(request.path, request.fleet, request.namespace) as bag,
    ):
        recording = Recording(
            bag, lambda fraction: update_progress(READING_PERCENT * fraction, "reading the bag")
        )
        if not any(
            rows.size for track in recording.tracks.values() for rows in track.series.values()
        ):
            damage = "".join(f" ({note.partition(';')[0]})" for note in bag.notes[:1])
            raise InputError(f"{request.path}: holds no reading of any robot{damage}")
        update_progress(READING_PERCENT, "making the page")
        given_sources = None if request.sources is None else np.array(request.sources, float)
        outcome = score_recording(recording, given_sources, request.radius)
        sampled_run, gaps = SampledRun(recording, outcome), find_gaps(recording)
        readings = get_located_readings(recording)
        gas_map = compute_kernel_dm_v(readings, sampled_run.extent, request.kernel)
        notes, page = bag.notes + outcome.notes, _create_output_directories(request)
        if (unlocated_count := np.isnan(readings[:, 0]).sum()) > MAX_UNLOCATED * len(readings):
            notes.append(
                f"{unlocated_count:,} of {len(readings):,} gas readings have no recent pose, and "
                "are left off the gas map."
            )
        html_renderer.save_page(page, render_run_page(sampled_run, gas_map, gaps, notes))
        if request.csv:
            update_progress(85, "writing CSV")
            csv_export.export_run(request.csv, recording, outcome, gas_map, gaps)
        if request.picture or request.animation:
            from plumeswarm.report import animation

            if request.picture:
                animation.save_picture(sampled_run, request.picture)
            if request.animation:
                animation.save_animation(
                    sampled_run,
                    request.animation,
                    lambda fraction: update_progress(90 + 10 * fraction, "animating"),
                )
    result = outcome.result
    headline = f"{get_run_title(recording)}: {get_result_label(result)}"
    if result["sources"]:
        headline += f"; found {result['found']} of {result['sources']} in {result['time']:g} s"
    return Report(page, result, headline, notes)


def parse_source(text: str) -> tuple[float, float]:
    """Return the x and y (m) in the value of a `--source` option."""
    try:
        x, y = map(float, text.split(","))
    except ValueError:
        x = y = math.nan
    if not (abs(x) <= 1e7 and abs(y) <= 1e7):
        raise InputError(f"--source {text}: expected X,Y in metres, such as 0.5,2.4")
    return x, y
