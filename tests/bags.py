"""Bags for tests: recorded runs, and bags that the independent `rosbags` library writes."""

import csv
import math
import shutil

import pytest
from rosbags.rosbag2 import CompressionFormat, Reader, StoragePlugin, Writer

from plumeswarm import Episode, load_scenario
from plumeswarm.bags.episode_recorder import record_episode
from plumeswarm.messages import primitives, robot
from plumeswarm.messages.topics import TYPESTORE, make_message, serialise_message
from plumeswarm.messages.transforms import Pose2D
from plumeswarm.report import ReportRequest, make_report

EPOCH_NS = 1_700_000_000 * 10**9


def record_run(directory, scenario, strategy=None, seed=1):
    """Record a run into `directory`, and return its result."""
    directory.mkdir(exist_ok=True)
    episode = Episode(scenario, strategy, seed)
    assert not record_episode(episode, directory, lambda episode: None)
    return episode.result.as_dict()


def report_on(path, **options):
    return make_report(ReportRequest(path, **options))


def read_bag_rows(directory):
    """Return rows of topic, type, log time and bytes, as `rosbags` reads them."""
    with Reader(directory) as reader:
        return [
            (connection.topic, connection.msgtype, time, bytes(data))
            for connection, time, data in reader.messages()
        ]


def read_csv_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_bag(directory, rows, storage=StoragePlugin.MCAP, compression=None):
    writer, connections = Writer(directory, version=9, storage_plugin=storage), {}
    if compression:
        writer.set_compression(compression, CompressionFormat.ZSTD)
    with writer:
        for topic, message_type, time, data in rows:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message_type, typestore=TYPESTORE)
            writer.write(connections[topic], time, data)
    return directory


def make_row(topic, seconds, message):
    return topic, message.__msgtype__, EPOCH_NS + round(seconds * 1e9), serialise_message(message)


def make_eastward_rows(seconds=20, gas_gap=(0, 0)):
    """Yield 10 Hz readings of a robot that drives east from (0, 1) at 0.2 m/s and reads x ppm."""
    for step in range(10 * seconds + 1):
        time, stamp_ns = step / 10, EPOCH_NS + step * 10**8
        x = 0.2 * time
        yield make_row(
            "/robot_0/pose", time, robot.make_pose_message(stamp_ns, Pose2D(x, 1, 0), 0, 0)
        )
        yield make_row("/robot_0/wind", time, robot.make_wind_message(stamp_ns, -0.5, 0))
        if not gas_gap[0] < time < gas_gap[1]:
            yield make_row("/robot_0/gas", time, robot.make_gas_message(stamp_ns, 0, x, x, 0))


def write_external_robot_bag(directory):
    """Return a bag of the same path on an external robot's topics, and its fleet file."""
    rows = []
    for step in range(201):
        time = step / 10
        header = primitives.make_header(step)  # its clock differs from the recorder's
        pose = make_message(
            "geometry_msgs/PoseStamped", header, primitives.make_pose(0.2 * time, 1, math.pi / 6)
        )
        rows += [
            make_row("/tb/pose", time, pose),
            make_row("/tb/ppm", time, make_message("std_msgs/Float32", 0.2 * time)),
            make_row(
                "/tb/cmd_vel",
                time,
                make_message(
                    "geometry_msgs/Twist",
                    primitives.make_vector(0.2, 0),
                    primitives.make_vector(0, 0),
                ),
            ),
        ]
    fleet = directory.with_suffix(".yaml")
    fleet.write_text("robots:\n- topics: {pose: /tb/pose, gas: tb/ppm, cmd_vel: /tb/cmd_vel}\n")
    return write_bag(directory, rows, StoragePlugin.SQLITE3), fleet


@pytest.fixture(scope="session")
def lab_run(tmp_path_factory):
    """A short run that finds its source, with markup and a formula in its name."""
    directory = tmp_path_factory.mktemp("lab")
    name = "=cmd()</script><script>alert(1)</script>"
    overrides = {"robots.start": [{"x": [1.0, 1.8], "y": [2, 3]}], "sources.0.y": 2.5}
    result = record_run(directory, load_scenario("lab", overrides | {"name": name, "task.dt": 0.5}))
    assert result["success"]
    return directory, result, name


@pytest.fixture
def lab_bag(lab_run, tmp_path):
    return shutil.copytree(lab_run[0], tmp_path / "run")
