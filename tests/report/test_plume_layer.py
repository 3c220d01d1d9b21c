"""The report's plume layer against known concentrations, without the run's input files."""

import numpy as np
import pytest
from bags import record_run, report_on
from helpers import make_regions_at, make_room

from plumeswarm.bags.run_reader import open_run
from plumeswarm.replay.session import ReplayRequest, iterate_replay_steps, make_controller_replay
from plumeswarm.report.frame_sampler import DECADES, SampledRun
from plumeswarm.report.images import SHADES
from plumeswarm.report.recording import Recording
from plumeswarm.report.rescoring import score_recording

THRESHOLD_PPM = 0.3


def sample_run(directory):
    with open_run(directory) as bag:
        recording = Recording(bag)
        return SampledRun(recording, score_recording(recording))


def read_drawn_ppm(sampled_run, points, x, y):
    shades, (x_min, y_min, x_max, y_max) = sampled_run.rasterize_plume(points), sampled_run.extent
    row = int((y - y_min) / (y_max - y_min) * shades.shape[0])
    column = int((x - x_min) / (x_max - x_min) * shades.shape[1])
    return THRESHOLD_PPM / 3 * 10 ** (DECADES * shades[row, column])


@pytest.fixture(scope="module")
def field_run(tmp_path_factory):
    """A run in a field of 2x + y ppm and a logged wind, whose files are then deleted."""
    directory, axis = tmp_path_factory.mktemp("field"), np.linspace(0, 10, 41)
    field, wind_log = directory / "field.npz", directory / "wind.csv"
    np.savez(field, ppm=[2 * axis + axis[:, None]] * 2, t=[0.0, 1.0], x=axis, y=axis)
    wind_log.write_text("time,u,v\n0,0.5,0\n100,0.5,0.1\n")
    scenario = make_room(
        sources=[{"x": 1, "y": 1, "field": str(field)}],
        robots={"count": 1, "start": make_regions_at((8, 8))},
        wind={"file": str(wind_log)},
        sensors__gas__threshold=THRESHOLD_PPM,
        task__time_limit=3,
    )
    result = record_run(directory / "bag", scenario, "surge-cast")
    field.unlink(), wind_log.unlink()
    return directory / "bag", result


def test_recorded_field_is_drawn_at_its_concentration(field_run):
    assert report_on(field_run[0]).data == field_run[1]
    sampled_run = sample_run(field_run[0])
    for x, y in (2, 2), (8, 3), (3, 8):
        drawn_ppm = read_drawn_ppm(sampled_run, sampled_run.recording.plumes[-1][1], x, y)
        assert drawn_ppm == pytest.approx(2 * x + y, rel=10 ** (DECADES / SHADES) - 1)  # a shade


def test_run_in_a_recorded_field_replays_without_its_files(field_run):
    with open_run(field_run[0]) as bag:
        replay = make_controller_replay(bag, ReplayRequest(field_run[0], strategy="surge-cast"))
        steps = list(iterate_replay_steps(bag, replay, lambda fraction: None))
    assert len(steps) == 6 and not any(step.is_mismatch for step in steps)


def test_gas_above_the_sensors_is_drawn_as_they_would_read_it(field_run):
    sampled_run = sample_run(field_run[0])
    height = sampled_run.recording.info.sensor_height
    rows = [(3, 5, height, 0.5, 50), (7, 5, height + 1, 0.5, 50)]
    points = np.array(rows, [(name, "f4") for name in ("x", "y", "z", "radius", "ppm")])
    drawn_ppm = [read_drawn_ppm(sampled_run, points, x, 5) for x in (3, 7)]
    assert drawn_ppm == pytest.approx([50, 50 * np.exp(-2)], rel=0.02)
