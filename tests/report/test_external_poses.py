import math

import pytest
from bags import make_row, read_csv_rows, report_on, write_bag
from external_robots import make_odometry, make_pose_stamped, make_tf

from plumeswarm import InputError
from plumeswarm.messages.primitives import make_header, make_vector
from plumeswarm.messages.topics import make_message


def make_gas_row(seconds, ppm):
    return make_row("/tb/ppm", seconds, make_message("std_msgs/Float32", ppm))


def report_rows(directory, rows, topics="pose: /tb/pose", start="", **options):
    fleet = directory / "fleet.yaml"
    fleet.write_text(f"robots:\n- topics: {{{topics}, gas: /tb/ppm, cmd_vel: /c}}\n  {start}")
    bag = write_bag(directory / "bag", sorted(rows, key=lambda row: row[2]))
    return report_on(bag, fleet=fleet, csv=directory / "csv", **options)


def read_columns(path, *names):
    return [[float(row[name] or "nan") for name in names] for row in read_csv_rows(path)]


def make_odometry_frame_rows(pose_topic="/tb/pose"):
    """Yield a drive of 2 m along the x axis of `tb/odom`, in 10 s."""
    for step in range(101):
        yield make_row(pose_topic, step / 10, make_pose_stamped(step / 10, "tb/odom", step / 50, 0))
        yield make_gas_row(step / 10, 1.0)


@pytest.mark.parametrize("anchor", ["/tf_static", "/tf", "start"])
def test_pose_in_an_odometry_frame_is_transformed(tmp_path, anchor):
    transform = make_tf("map", "tb/odom", 3, 1, (0, 0, math.sqrt(0.5), math.sqrt(0.5)))
    times = {"/tf_static": [0], "/tf": range(10), "start": []}[anchor]
    rows = [*(make_row(anchor, time, transform) for time in times), *make_odometry_frame_rows()]
    start = "start: {x: 3, y: 1, heading_deg: 90}" * (anchor == "start")
    result = report_rows(tmp_path, rows, start=start, sources=[(3, 3.01)]).data
    path = read_columns(tmp_path / "csv/pose.csv", "x_m", "y_m", "heading_rad")
    assert path[-1] == pytest.approx([3, 3, math.pi / 2])
    assert (result["success"], result["time"]) == (True, pytest.approx(7.6))


def test_pose_in_an_unconnected_frame_is_refused_with_or_without_a_fleet_file(tmp_path):
    with pytest.raises(InputError, match=r"/tb/pose is in frame 'tb/odom'.*robots\.0\.start"):
        report_rows(tmp_path, make_odometry_frame_rows())
    with pytest.raises(InputError, match="robot_0/pose is in frame 'tb/odom'"):
        report_on(write_bag(tmp_path / "other", make_odometry_frame_rows("/robot_0/pose")))


@pytest.mark.parametrize("has_odometry", [False, True])
def test_readings_at_rest_after_on_motion_poses_are_on_the_gas_map(tmp_path, has_odometry):
    rows = []
    for step in range(250):
        time, distance = step / 10, min(step, 85) * 0.025
        if step <= 80 and step % 10 == 0:
            rows.append(
                make_row(
                    "/tb/amcl_pose", time, make_pose_stamped(time, "map", 2, distance, math.pi / 2)
                )
            )
        if has_odometry:
            rows.append(make_row("/tb/odom", time, make_odometry(time, 7 + distance, 7)))
        rows.append(make_gas_row(time, 30.0 if step >= 90 else 0.0))
    report = report_rows(tmp_path, rows, "pose: /tb/amcl_pose")
    rest_y = 2.125 if has_odometry else 2.0
    readings = read_columns(tmp_path / "csv/gas.csv", "x_m", "y_m")
    assert readings[90:] == [pytest.approx([2, rest_y])] * 160
    cells = read_columns(tmp_path / "csv/gas_map.csv", "mean_ppm", "x_m", "y_m")
    assert max(cells)[0] > 27 and math.dist(max(cells)[1:], (2, rest_y)) < 0.2
    assert any("only on motion" in note for note in report.notes) != has_odometry


def test_readings_after_a_periodic_pose_is_lost_are_left_off_the_gas_map(tmp_path):
    rows = [make_gas_row(step / 10, 5.0) for step in range(100)]
    for step in range(50):
        rows.append(
            make_row("/tb/pose", step / 10, make_pose_stamped(step / 10, "map", step / 50, 1))
        )
    notes = report_rows(tmp_path, rows).notes
    assert "48 of 100 gas readings have no recent pose, and are left off the gas map." in notes


@pytest.mark.parametrize(
    ("frame", "expected"), [("map", [1, 0]), ("tb/odom", [-1, 0]), ("tb/base_link", [0, -1])]
)
def test_wind_vector_is_rotated_from_its_frame(tmp_path, frame, expected):
    wind = make_message("geometry_msgs/Vector3Stamped", make_header(0, frame), make_vector(1, 0))
    rows = [
        make_row("/tb/pose", 0, make_pose_stamped(0, "tb/odom", 0, 0, math.pi / 2)),
        make_gas_row(0, 1.0),
        make_row("/tb/wind", 0.1, wind),
    ]
    start = "start: {x: 3, y: 1, heading_deg: 270}"
    report_rows(tmp_path, rows, "pose: /tb/pose, wind: /tb/wind", start)
    winds = read_columns(tmp_path / "csv/wind.csv", "east_m_s", "north_m_s")
    assert winds == [pytest.approx(expected, abs=1e-6)]
