import numpy as np
import pytest
from bags import make_row, read_bag_rows, record_run, report_on, write_bag
from helpers import make_regions_at, make_room
from PIL import Image

from plumeswarm import strategies
from plumeswarm.messages.primitives import make_json_message
from plumeswarm.report import images, make_page


@strategies.strategy(compiled=False)
def stand_still(robot):
    strategies.drive(robot, 0.0, 0.0)


@pytest.fixture(scope="module")
def walled_run(tmp_path_factory):
    """A robot that stands 1 m from a source, with a wall from x = 5.0 to 5.1 between them."""
    scenario = make_room(
        arena__rectangles=[{"x": [5, 5.1], "y": [0, 8]}],
        robots={"count": 1, "start": make_regions_at((5.6, 4))},
        sources=make_regions_at((4.6, 4)),
        task={"rule": "proximity", "radius": 0.5, "time_limit": 2},
    )
    directory = tmp_path_factory.mktemp("walled")
    return directory, record_run(directory, scenario, stand_still)


def test_larger_radius_finds_nothing_through_a_wall(walled_run):
    report = report_on(walled_run[0], radius=2.0)
    assert report.data == walled_run[1] and not report.data["success"]
    page = report.page.read_text(encoding="utf-8")
    assert "rescored" in page and "Rescored against the run&#39;s sources, within 2 m" in page
    assert "The run itself was a failure: it found 0 of 1 within 0.5 m." in page
    assert "escored" not in report_on(walled_run[0]).page.read_text(encoding="utf-8")


@pytest.mark.parametrize(("x", "expected_count"), [(4.9, 0), (5.101, 1), (6.2, 1), (6.7, 0)])
def test_given_source_is_found_only_within_the_radius_and_in_sight(walled_run, x, expected_count):
    assert report_on(walled_run[0], sources=[(x, 4)], radius=1.0).data["found"] == expected_count


def test_rescoring_with_the_same_radius_reproduces_the_result(lab_run, lab_bag):
    assert report_on(lab_bag, radius=0.25).data == lab_run[1]


def test_rescoring_sees_a_source_across_the_table_that_holds_it(tmp_path):
    scenario = make_room(
        arena={"size": [4, 3], "rectangles": [{"x": [1, 2], "y": [1, 2], "z": [0, 0.7]}]},
        robots={"count": 1, "start": make_regions_at((2.4, 1.5))},
        sources=[{"x": 1.2, "y": 1.5, "z": 0.75}],
        task={"rule": "proximity", "radius": 1.3, "time_limit": 2},
    )
    result = record_run(tmp_path, scenario, stand_still)
    assert result["success"] and report_on(tmp_path, radius=1.3).data == result


def test_localisation_error_is_computed_for_a_result_that_lacks_it(tmp_path):
    @strategies.strategy(compiled=False)
    def declare_once(robot):
        if robot.time == 1:
            strategies.declare(robot, 2.375, 2.0)

    scenario = make_room(
        sources=make_regions_at((2, 2), (8, 8)), task={"rule": "declare", "time_limit": 3}
    )
    result = record_run(tmp_path / "new", scenario, declare_once)
    old_result = {
        k: v for k, v in result.items() if k not in ("localisation_error", "declarations")
    }
    rows = [row for row in read_bag_rows(tmp_path / "new") if row[0] != "/run/result"]
    rows.append(make_row("/run/result", 3, make_json_message(old_result)))
    report = report_on(write_bag(tmp_path / "old", rows))
    assert report.data == result and result["localisation_error"] == 0.375
    assert "<dt>localisation error</dt><dd>0.38 m</dd>" in report.page.read_text(encoding="utf-8")


def test_picture_shows_the_plume_at_the_end(tmp_path):
    """The robot closes the source at once, so the plume has gone 60 s later."""

    def count_plume_pixels(name, time_limit):
        scenario = make_room(
            robots={"count": 1, "start": make_regions_at((2, 5))},
            sources=[{"x": 2, "y": 5}, {"x": 9.9, "y": 9.9}],
            task={"rule": "proximity", "close_found": True, "time_limit": time_limit},
        )
        record_run(tmp_path / name, scenario, stand_still)
        make_page(tmp_path / name)
        pixels = np.asarray(Image.open(tmp_path / name / "picture.png"), int)[200:700, 300:]
        tint = (255 - pixels) / (255 - np.array(images.PLUME))
        return ((tint[..., 0] > 0.1) & (np.ptp(tint, axis=-1) < 0.02)).sum()

    assert count_plume_pixels("early", 1) > 5000
    assert count_plume_pixels("late", 60) == 0
