import json
import math

import cv2
import numpy as np
import pytest
from bags import (
    EPOCH_NS,
    make_eastward_rows,
    make_row,
    read_bag_rows,
    read_csv_rows,
    report_on,
    write_bag,
    write_external_robot_bag,
)
from helpers import get_error_message, run_json_command
from PIL import Image

from plumeswarm import InputError
from plumeswarm.messages import primitives, robot
from plumeswarm.messages.topics import deserialise_message
from plumeswarm.report import animation
from plumeswarm.report.gas_map import compute_kernel_dm_v
from plumeswarm.visualization.summary import Figure, Summary, Table, Text


def test_the_gas_map_is_kernel_dm_v_summed_reading_by_reading():
    generator, kernel = np.random.default_rng(0), 0.4
    cells = generator.integers(5, 25, (60, 2))
    positions, ppm = (cells + 0.5) * 0.1, generator.exponential(5, 60)
    gas_map = compute_kernel_dm_v(np.column_stack([positions, ppm]), (0, 0, 5, 4), kernel)
    y, x = (np.indices((40, 50)) + 0.5) * 0.1
    squared = (x[..., None] - positions[:, 0]) ** 2 + (y[..., None] - positions[:, 1]) ** 2
    weights = np.exp(-squared / (2 * kernel**2))
    alpha = 1 - np.exp(-(weights.sum(-1) ** 2))
    mean = alpha * (weights @ ppm) / weights.sum(-1) + (1 - alpha) * ppm.mean()
    residuals = (ppm - mean[cells[:, 1], cells[:, 0]]) ** 2
    variance = alpha * (weights @ residuals) / weights.sum(-1) + (1 - alpha) * residuals.mean()
    assert gas_map.confidence == pytest.approx(alpha, abs=2e-3)
    assert gas_map.mean == pytest.approx(mean, rel=2e-3)
    assert gas_map.variance == pytest.approx(variance, rel=2e-3)


def test_readings_without_run_info_are_reported_with_their_gaps_and_scored_by_given_sources(
    tmp_path,
):
    bag = write_bag(tmp_path / "bag", make_eastward_rows(gas_gap=(5, 8)))
    unscored = report_on(bag, csv=tmp_path / "csv").data
    assert (unscored["success"], unscored["found"], unscored["digest"]) == (None, None, None)
    assert unscored["distance"] == pytest.approx(4.0)
    assert [list(gap.values()) for gap in read_csv_rows(tmp_path / "csv/gaps.csv")] == [
        ["0", "gas", "5.0", "8.0", "3.0"]
    ]
    gas = read_csv_rows(tmp_path / "csv/gas.csv")
    assert len(gas) == 201 - 29
    assert [float(r["left_ppm"]) for r in gas] == pytest.approx([float(r["x_m"]) for r in gas])
    scored = run_json_command("report", bag, "--source", "3.005,1", "--radius", 0.5)
    assert (scored["success"], scored["found"], scored["time"]) == (True, 1, pytest.approx(12.6))
    assert report_on(bag, sources=[(3, 1), (3, 3)]).data["success"] is False


def test_a_physical_run_counts_from_its_arming_and_its_declarations_are_judged(tmp_path):
    start = EPOCH_NS + 4 * 10**9
    info = {"format": 1, "physical": True, "scenario": {"name": "x", "task": {"rule": "declare"}}}
    result = {"success": None, "time": 16.0, "found": 0, "sources": 0, "digest": "ab"}
    rows = [
        make_row("/run/info", 0, primitives.make_json_message(info | {"waiting": True})),
        make_row("/run/info", 4, primitives.make_json_message(info | {"start_ns": start})),
        make_row("/robot_0/declaration", 6, robot.make_point_message(start + 2 * 10**9, 9, 9)),
        make_row("/robot_0/declaration", 11, robot.make_point_message(start + 7 * 10**9, 3.2, 1)),
        make_row(
            "/diagnostics",
            12,
            primitives.make_diagnostics(start + 8 * 10**9, "robot_0", 2, "=flat"),
        ),
        make_row("/run/result", 20, primitives.make_json_message(result)),
    ]
    bag = write_bag(
        tmp_path / "bag", sorted([*rows, *make_eastward_rows()], key=lambda row: row[2])
    )
    assert report_on(bag).data.items() >= result.items()
    scored = report_on(bag, sources=[(3, 1)], csv=tmp_path / "csv").data
    assert (scored["success"], scored["false_declarations"], scored["digest"]) == (True, 1, "ab")
    assert scored["time"] == pytest.approx(7, abs=1e-3)
    events = [event["event"] for event in read_csv_rows(tmp_path / "csv/events.csv")]
    assert events == ["declared", "false", "declared", "found", "error"]
    assert float(read_csv_rows(tmp_path / "csv/pose.csv")[0]["x_m"]) == pytest.approx(0.8)


def test_external_topics_are_mapped_by_a_fleet_file(tmp_path):
    bag, fleet = write_external_robot_bag(tmp_path / "bag")
    with pytest.raises(InputError, match=r"/tb/cmd_vel, /tb/pose, /tb/ppm; --fleet"):
        report_on(bag)
    assert report_on(bag, fleet=fleet, csv=tmp_path / "csv").data["distance"] == pytest.approx(4)
    last = read_csv_rows(tmp_path / "csv/pose.csv")[-1]
    assert [float(value) for value in last.values()] == pytest.approx([0, 20, 4, 1, math.pi / 6])
    assert read_csv_rows(tmp_path / "csv/gaps.csv")[0]["topic"] == "wind"
    fleet.write_text(fleet.read_text().replace("tb/ppm", "tb/cmd_vel"))
    with pytest.raises(InputError, match=r"robots.0.topics.gas: tb/cmd_vel is a geometry_msgs"):
        report_on(bag, fleet=fleet)


def test_csv_holds_each_reading_and_a_name_stays_text(lab_run, lab_bag, tmp_path):
    report_on(lab_bag, csv=tmp_path / "csv")
    assert read_csv_rows(tmp_path / "csv/run.csv")[0]["scenario"] == f"'{lab_run[2]}"
    rows = read_bag_rows(lab_bag)
    for name, column, get_value in (
        (
            "pose",
            "heading_rad",
            lambda m: math.remainder(primitives.get_planar_pose(m.pose.pose)[2], math.tau),
        ),
        ("gas", "left_ppm", lambda m: primitives.get_cloud_points(m)["ppm"][0]),
        ("wind", "north_m_s", lambda m: m.vector.y),
        ("cmd_vel", "turn_rad_s", lambda m: m.twist.angular.z),
        ("beacon", "best_x", lambda m: primitives.get_cloud_points(m)["best_x"][0]),
    ):
        recorded_values = [
            get_value(deserialise_message(d, k))
            for topic, k, _, d in rows
            if topic == f"/robot_2/{name}"
        ]
        exported_values = [
            float(r[column])
            for r in read_csv_rows(tmp_path / f"csv/{name}.csv")
            if r["robot"] == "2"
        ]
        assert recorded_values and exported_values == pytest.approx(recorded_values, abs=1e-6)


def test_animations_have_the_configured_frame_counts(lab_bag, tmp_path, monkeypatch):
    monkeypatch.setattr(animation, "FORMATS", {".gif": (200, 4, 10), ".mp4": (200, 4, 2)})
    report_on(lab_bag, animation=tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames == 4
    report_on(lab_bag, animation=tmp_path / "a.mp4")
    assert cv2.VideoCapture(str(tmp_path / "a.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 4 + 3


def test_only_a_generated_page_is_overwritten(lab_bag, tmp_path):
    (user_file := tmp_path / "mine.html").write_text("my notes")
    (tmp_path / "a.gif").touch()
    for options in {"out": user_file}, {"csv": lab_bag}, {"animation": tmp_path / "a.gif"}:
        with pytest.raises(InputError, match="never overwritten"):
            report_on(lab_bag, **options)
    assert user_file.read_text() == "my notes"
    assert report_on(lab_bag).page == report_on(lab_bag).page == lab_bag / "report.html"


def test_invalid_source_and_missing_bag_are_refused(tmp_path):
    assert "expected X,Y" in get_error_message("report", tmp_path, "--source", "1;2")
    for path, cause in (tmp_path, "holds no bag"), (tmp_path / "gone", "No such file"):
        with pytest.raises(InputError, match=cause):
            report_on(path)


def test_a_summary_gets_its_page_csv_and_json(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "plot.png")
    table = Table(columns=["name", "rate"], rows=[["=cmd()", 0.125]], formats={"rate": ".0%"})
    blocks = [
        Text(heading="<b>", text="<script>"),
        table,
        Figure(file="plot.png"),
    ]
    Summary(title="<script>", blocks=blocks, data=[{"a": 1}]).save_json(tmp_path)
    report = report_on(tmp_path, csv=tmp_path / "csv")
    page = report.page.read_text(encoding="utf-8")
    assert report.data == [{"a": 1}]
    assert "<script>" not in page and "12%" in page and "data:image/png" in page
    assert read_csv_rows(tmp_path / "csv/1-table.csv") == [{"name": "'=cmd()", "rate": "0.125"}]
    Summary(title="", blocks=[Figure(file="../plot.png")]).save_json(tmp_path)
    with pytest.raises(InputError, match="not an image in this directory"):
        report_on(tmp_path)
    (tmp_path / "summary.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match="newer plumeswarm"):
        report_on(tmp_path)
