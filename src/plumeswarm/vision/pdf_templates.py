"""PDF templates to print at true size: robot markers, floor marks and the chessboard."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from plumeswarm.vision.config import PRINTED_COLOURS, Markers
from plumeswarm.vision.intrinsic_calibration import BOARD
from plumeswarm.vision.markers import (
    BLACK,
    CORNERS,
    Shape,
    get_floor_mark_positions,
    make_floor_mark_shapes,
    make_marker_shapes,
)

A4 = (0.21, 0.297)
INCH = 0.0254
BOARD_SQUARE_M = 0.02
"""The side of a chessboard square."""


def make_page(shapes: list[Shape], title: str) -> Figure:
    """Return a page with `shapes` centred and facing up. It is A4 unless they need a larger one."""
    extent = max(np.abs(shape.outline).max() for shape in shapes)
    width, height = max(A4[0], 2 * extent + 0.01), max(A4[1], 2 * extent + 0.09)
    figure = Figure((width / INCH, height / INCH))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set(xlim=(-width / 2, width / 2), ylim=(-height / 2, height / 2))
    axes.set_axis_off()
    for outline, rgb in shapes:
        colour = "#{:02x}{:02x}{:02x}".format(*rgb)
        axes.add_patch(Polygon(outline[:, ::-1] * (-1, 1), color=colour, linewidth=0.1))
    axes.text(0, extent + 0.012, title, ha="center", size=13)
    scale_bar_y = -extent - 0.012
    axes.plot([-0.05, 0.05], [scale_bar_y, scale_bar_y], "k|-", linewidth=0.8)
    axes.text(0, scale_bar_y - 0.008, "Print at 100%: this line is 100 mm.", ha="center", size=9)
    return figure


def _write_pdf(path: Path, pages: Iterable[tuple[list[Shape], str]]) -> Path:
    with PdfPages(path) as pdf:
        for shapes, title in pages:
            pdf.savefig(make_page(shapes, title))
    return path


def write_robot_sheets(output_directory: Path, markers: Markers, count: int) -> Path:
    """Write `robots.pdf` with one page per robot, and return its path."""
    shapes = make_marker_shapes(
        markers, {name: [colour] for name, colour in PRINTED_COLOURS.items()}, corners=180
    )
    pages = ((shapes[n], f"↑  Front of robot {n}  ↑") for n in range(count))
    return _write_pdf(output_directory / "robots.pdf", pages)


def write_floor_points(output_directory: Path, arena: Sequence[float], grid: int) -> Path:
    """Write the floor marks' positions to `floor.yaml`, and return its path."""
    marks = get_floor_mark_positions(arena, grid)
    lines = [f"  - {{mark: {mark}, x: {x}, y: {y}}}\n" for mark, (x, y) in marks.items()]
    comment = "# Where each mark's centre lies, in metres. Correct any that you put elsewhere.\n"
    (output_directory / "floor.yaml").write_text("".join([comment, "format: 1\npoints:\n", *lines]))
    return output_directory / "floor.yaml"


def write_floor_sheets(output_directory: Path, arena: Sequence[float], grid: int) -> list[Path]:
    """Write `floor.pdf` with one page per mark, and `floor.yaml`. Return both paths."""
    pages = (
        (make_floor_mark_shapes(mark), f"Floor mark {mark}: centre at x = {x} m, y = {y} m")
        for mark, (x, y) in get_floor_mark_positions(arena, grid).items()
    )
    return [
        _write_pdf(output_directory / "floor.pdf", pages),
        write_floor_points(output_directory, arena, grid),
    ]


def make_board_shapes() -> list[Shape]:
    """Return the chessboard's black squares."""
    cells = np.argwhere(np.indices((BOARD[0] + 1, BOARD[1] + 1)).sum(axis=0) % 2 == 0)
    return [Shape((CORNERS + cell - np.array(BOARD) / 2) * BOARD_SQUARE_M, BLACK) for cell in cells]


def write_board(output_directory: Path) -> Path:
    """Write the chessboard for lens calibration to `board.pdf`, and return its path."""
    return _write_pdf(
        output_directory / "board.pdf",
        [(make_board_shapes(), "Lens board: glue it to something flat")],
    )
