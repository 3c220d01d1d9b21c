"""The intervals in which a robot's readings are missing."""

from typing import Any

import numpy as np

from plumeswarm.report.recording import Recording
from plumeswarm.visualization.summary import Table

READINGS = ("pose", "gas", "wind")


def find_gaps(recording: Recording) -> Table:
    """Return each interval over its topic's gap threshold, longest first, including at the ends."""
    rows: list[list[Any]] = []
    for robot_index, track in recording.tracks.items():
        for name in READINGS:
            times = np.concatenate([[0.0], track.series[name][:, 0], [recording.duration]])
            threshold = track.get_gap_threshold(name) if times.size > 2 else -1.0
            for index in np.flatnonzero(np.diff(times) > threshold).tolist():
                rows.append(
                    [
                        robot_index,
                        name,
                        times[index],
                        times[index + 1],
                        times[index + 1] - times[index],
                    ]
                )
    columns = ["robot", "topic", "from (s)", "to (s)", "length (s)"]
    rows.sort(key=lambda row: (-round(row[4], 3), row[2]))
    return Table(columns=columns, rows=rows, formats=dict.fromkeys(columns[2:], ".1f"))
