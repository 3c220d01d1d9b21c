"""CSV export of a run, or of a summary's tables."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from plumeswarm.report.gas_map import GasMap
from plumeswarm.report.recording import Recording
from plumeswarm.report.rescoring import RESULT_KEYS, RunOutcome
from plumeswarm.report.run_page import make_events_table
from plumeswarm.report.topic_series import COLUMNS
from plumeswarm.utils.csv_writer import write_csv
from plumeswarm.visualization.summary import Summary, Table


def _iterate_rows(recording: Recording, name: str) -> Iterator[list[Any]]:
    """Yield the rows of the series `name`. Gas and wind rows end with the robot's position."""
    for index, track in recording.tracks.items():
        rows = track.series[name]
        if name in ("gas", "wind"):
            rows = np.hstack(
                [
                    rows,
                    track.sample_series("pose", rows[:, 0], track.get_gap_threshold("pose"))[:, :2],
                ]
            )
        for row in np.where(np.isnan(rows), None, rows.round(9)).tolist():  # type: ignore
            yield [index, *row]


def export_run(
    directory: Path, recording: Recording, outcome: RunOutcome, gas_map: GasMap | None, gaps: Table
) -> None:
    """Write every reading, the outcome, the events, the gaps and the gas map."""
    info, keys = recording.info, [key for key in RESULT_KEYS if key != "declarations"]
    run_columns = [info.name, info.strategy_name, info.seed, info.version]
    header = ["scenario", "strategy", "seed", "version", *keys]
    write_csv(directory / "run.csv", header, [run_columns + [outcome.result[key] for key in keys]])
    for name, columns in COLUMNS.items():
        position_columns = COLUMNS["pose"][:2] if name in ("gas", "wind") else ()
        header = ["robot", "time_s", *columns, *position_columns]
        write_csv(directory / f"{name}.csv", header, _iterate_rows(recording, name))
    for name, table in ("events", make_events_table(outcome.events)), ("gaps", gaps):
        write_csv(directory / f"{name}.csv", table.columns, table.rows)
    if gas_map:
        x_min, y_min, x_max, _ = gas_map.extent
        resolution = (x_max - x_min) / gas_map.mean.shape[1]
        y, x = (np.indices(gas_map.mean.shape) + 0.5) * resolution
        grids = x_min + x, y_min + y, gas_map.mean, gas_map.variance, gas_map.confidence
        header = ["x_m", "y_m", "mean_ppm", "variance_ppm2", "confidence"]
        write_csv(directory / "gas_map.csv", header, np.dstack(grids).reshape(-1, 5).tolist())


def export_summary(directory: Path, summary: Summary) -> None:
    """Write each table of `summary`, named by its number and caption."""
    tables = [block for block in summary.blocks if isinstance(block, Table)]
    for index, table in enumerate(tables, 1):
        words = re.findall(r"[a-z0-9]+", table.caption.lower())[:6] or ["table"]
        write_csv(directory / f"{index}-{'-'.join(words)[:60]}.csv", table.columns, table.rows)
