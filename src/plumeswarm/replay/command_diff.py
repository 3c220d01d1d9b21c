"""A comparison of a strategy's replayed commands with the recorded ones."""

from collections import Counter
from typing import Any

from plumeswarm.replay.controller_replay import ControllerOutput, ReplayStep
from plumeswarm.visualization.summary import Table, format_table

COLUMNS = [
    "time_s",
    "robot",
    *(
        f"{origin}_{quantity}"
        for origin in ("replayed", "recorded")
        for quantity in (
            "forward_m_s",
            "sideways_m_s",
            "turn_rad_s",
            "declared_x_m",
            "declared_y_m",
        )
    ),
]
MAX_TABLE_ROWS = 40


def make_csv_row(step: ReplayStep) -> list[Any]:
    """Return the values of `step`, in the order of `COLUMNS`."""
    cells: list[Any] = [step.time, step.robot]
    for output in step.replayed, step.recorded:
        cells += [*output.command, *(output.declared or (None, None))] if output else [None] * 5
    return cells


def _format_output(output: ControllerOutput) -> str:
    forward, sideways, turn = (speed + 0.0 for speed in output.command)  # no "-0"
    text = f"forward {forward:.4g} m/s, sideways {sideways:.4g} m/s, turn {turn:.4g} rad/s"
    return text + (
        ", declares ({:.2f}, {:.2f})".format(*output.declared) if output.declared else ""
    )


class CommandDiff:
    """Counts steps and mismatches, and stores each robot's first mismatch and every declaration."""

    def __init__(self, strategy: str) -> None:
        self.strategy = strategy
        self.declarations: list[ReplayStep] = []
        self._step_counts, self._compared_counts, self._mismatch_counts = (
            Counter[int](),
            Counter[int](),
            Counter[int](),
        )
        self._first_mismatches: dict[int, ReplayStep] = {}

    def add_step(self, step: ReplayStep) -> None:
        """Count the next replayed step."""
        self._step_counts[step.robot] += 1
        self._compared_counts[step.robot] += step.recorded is not None
        if step.is_mismatch:
            self._mismatch_counts[step.robot] += 1
            self._first_mismatches.setdefault(step.robot, step)
        if step.replayed.declared:
            self.declarations.append(step)

    def as_dict(self) -> dict[str, Any]:
        """Return the output of `replay --json`."""
        first_mismatch = next(iter(self._first_mismatches.values()), None)
        return {
            "strategy": self.strategy,
            "commands": self._step_counts.total(),
            "compared": self._compared_counts.total(),
            "departures": self._mismatch_counts.total(),
            "first_departure": first_mismatch
            and {
                "time": first_mismatch.time,
                "robot": first_mismatch.robot,
                "recorded": first_mismatch.recorded and first_mismatch.recorded._asdict(),
                "replayed": first_mismatch.replayed._asdict(),
            },
            "declarations": [
                dict(zip(("time", "robot", "x", "y"), row, strict=True))
                for row in self._get_declaration_rows()
            ],
        }

    def _get_declaration_rows(self) -> list[list[Any]]:
        return [
            [step.time, step.robot, *(step.replayed.declared or ())] for step in self.declarations
        ]

    def __str__(self) -> str:
        first_mismatch, compared_count = (
            next(iter(self._first_mismatches.values()), None),
            self._compared_counts.total(),
        )
        if first_mismatch and first_mismatch.recorded:
            lines = [
                f"{self.strategy} first departs from the recording at {first_mismatch.time:g} s, "
                f"on robot {first_mismatch.robot}:",
                f"  recorded: {_format_output(first_mismatch.recorded)}",
                f"  replayed: {_format_output(first_mismatch.replayed)}",
                "",
                format_table(self._make_mismatch_table()),
            ]
        elif compared_count:
            lines = [f"{self.strategy} reproduces all {compared_count:,} recorded commands"]
        else:
            lines = [
                f"{self.strategy} gave {self._step_counts.total():,} commands; the bag has none"
            ]
        rows, columns = self._get_declaration_rows(), ["declares at (s)", "robot", "x (m)", "y (m)"]
        if rows:
            lines += ["", format_table(Table(columns=columns, rows=rows[:MAX_TABLE_ROWS]))]
            lines += [f"and {len(rows) - MAX_TABLE_ROWS} more"] * (len(rows) > MAX_TABLE_ROWS)
        return "\n".join(lines if rows else [*lines, "It declares nothing."])

    def _make_mismatch_table(self) -> Table:
        rows: list[list[Any]] = [
            [
                robot_index,
                self._compared_counts[robot_index],
                self._mismatch_counts[robot_index],
                first_mismatch.time,
            ]
            for robot_index, first_mismatch in sorted(self._first_mismatches.items())
        ]
        columns = ["robot", "commands", "that differ", "the first at (s)"]
        return Table(columns=columns, rows=rows[:MAX_TABLE_ROWS], formats={columns[3]: ".1f"})
