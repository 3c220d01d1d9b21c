import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from bags import (
    EPOCH_NS,
    make_eastward_rows,
    make_row,
    read_bag_rows,
    record_run,
    report_on,
    write_bag,
)
from helpers import get_error_message, make_room, run_command, run_json_command
from mcap.reader import make_reader
from rosbags.rosbag2 import CompressionMode, StoragePlugin

from plumeswarm import InputError
from plumeswarm.bags.run_reader import open_run
from plumeswarm.bags.writer import BagWriter
from plumeswarm.messages.topics import deserialise_message, make_message
from plumeswarm.report.recording import Recording


def test_run_out_leaves_a_standard_bag_whose_report_is_the_runs_json(tmp_path):
    out = tmp_path / "out"
    process = run_command(
        "run", "lab", "--set", "task.time_limit=10", "--seed", 4, "--out", out, "--json"
    )
    assert f"page: {out / 'report.html'}" in process.stderr
    assert run_json_command("report", out) == json.loads(process.stdout)
    rows = read_bag_rows(out)
    messages = {
        topic: deserialise_message(data, message_type) for topic, message_type, _, data in rows
    }
    info = json.loads(messages["/run/info"].data)
    assert (info["seed"], info["scenario"]["task"]["time_limit"]) == (4, 10)
    assert messages["/tf"].transforms[1].child_frame_id == "robot_0/base_link"
    for throttled_topic in "/plume", "/markers":
        assert (
            np.diff([time for topic, _, time, _ in rows if topic == throttled_topic]).min() >= 10**9
        )
    with (out / "run_0.mcap").open("rb") as file:
        assert make_reader(file).get_summary().statistics.message_count == len(rows)


@pytest.mark.parametrize(
    ("storage", "compression"),
    [
        (StoragePlugin.SQLITE3, None),
        (StoragePlugin.SQLITE3, CompressionMode.FILE),
        (StoragePlugin.SQLITE3, CompressionMode.MESSAGE),
        (StoragePlugin.MCAP, CompressionMode.FILE),
    ],
)
def test_split_and_compressed_bags_logged_by_the_wall_clock(
    lab_run, tmp_path, storage, compression
):
    rows = [
        (f"/lab{t}", message_type, EPOCH_NS + time, data)
        for t, message_type, time, data in read_bag_rows(lab_run[0])
    ]
    (bag := tmp_path / "bag").mkdir()
    for file_index in range(11):
        chunk = rows[file_index * len(rows) // 11 : (file_index + 1) * len(rows) // 11]
        directory = write_bag(tmp_path / f"bag_{file_index}", chunk, storage, compression)
        shutil.move(next(directory.glob("bag_*")), bag)
    report = report_on(bag)
    assert (report.data, report.notes) == (lab_run[1], [])


def test_rescoring_a_bag_with_no_result_matches_the_run(lab_run, tmp_path):
    rows = [
        row for row in read_bag_rows(lab_run[0]) if row[0] not in ("/run/result", "/truth/events")
    ]
    distance = pytest.approx(lab_run[1]["distance"], rel=0.02)
    expected = lab_run[1] | {"collisions": None, "distance": distance}
    assert report_on(write_bag(tmp_path / "bag", rows)).data == expected


@pytest.mark.parametrize("writer_name", ["ours", "mcap", "db3", "db3.zstd"])
def test_truncated_bag_yields_its_complete_messages_or_one_error_line(tmp_path, writer_name):
    rows = list(make_eastward_rows(20))
    if writer_name == "ours":
        writer = BagWriter(tmp_path)
        for count, fields in enumerate(rows):
            writer.write(*fields)
            if count % 60 == 0:
                writer._next_flush_time = 0
                writer.flush_if_due()
        writer.close()
        complete_file = tmp_path / "run_0.mcap"
    else:
        storage = StoragePlugin.MCAP if writer_name == "mcap" else StoragePlugin.SQLITE3
        compression = CompressionMode.FILE if "zstd" in writer_name else None
        complete_file = write_bag(tmp_path / "b", rows, storage, compression) / f"b.{writer_name}"
    data, truncated_file, pose_counts = (
        complete_file.read_bytes(),
        tmp_path / f"cut.{writer_name.replace('ours', 'mcap')}",
        [],
    )
    for size in sorted({*range(12), *np.linspace(0, len(data), 40).astype(int), len(data) - 1}):
        truncated_file.write_bytes(data[:size])
        try:
            with open_run(truncated_file) as bag:
                poses = Recording(bag).tracks[0].series["pose"]
        except InputError as error:
            assert str(error).startswith(str(truncated_file)) and "\n" not in str(error)
        else:
            pose_counts.append(len(poses))
            if size < len(data) and len(poses) < 200:
                assert "the rest is shown" in bag.notes[0]
            assert poses[:-1, 1] == pytest.approx(0.02 * np.arange(max(0, len(poses) - 1)))
    assert pose_counts == sorted(pose_counts) and pose_counts[-1] == 201
    assert len(set(pose_counts)) > 5 or writer_name not in ("ours", "db3")


def test_corrupt_chunk_is_skipped_and_later_chunks_are_read(tmp_path):
    writer, file, sizes = BagWriter(tmp_path), tmp_path / "run_0.mcap", []
    for count, fields in enumerate(make_eastward_rows(20), 1):
        writer.write(*fields)
        if count % 150 == 0:
            writer._next_flush_time = 0
            writer.flush_if_due()
            sizes.append(file.stat().st_size)
    writer.close()
    data = bytearray(file.read_bytes())
    data[sizes[0] + 200] ^= 0xFF
    file.write_bytes(data)
    assert "has a damaged part" in report_on(tmp_path, csv=tmp_path / "csv").notes[0]
    assert "0,pose,4.9,10.0" in (tmp_path / "csv/gaps.csv").read_text()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(4))
def test_corrupt_messages_are_skipped(lab_run, tmp_path, seed):
    generator, rows = np.random.default_rng(seed), []
    for topic, message_type, time, data in read_bag_rows(lab_run[0])[:300]:
        damaged = bytearray(data)
        if topic != "/run/info" and generator.random() < 0.3:
            damaged[generator.integers(12, len(data) + 12) % len(data)] = 0x7F
        rows.append((topic, message_type, time, bytes(damaged)))
    assert "Unreadable messages" in report_on(write_bag(tmp_path / "bag", rows)).notes[0]


def test_bag_without_run_topics_is_refused_with_its_topic_list(tmp_path):
    rows = [
        make_row(topic, 0, make_message("std_msgs/String", "hello"))
        for topic in ("/chatter", "/robot_0/pose")
    ]
    message = get_error_message("report", write_bag(tmp_path / "bag", rows))
    assert "none of plumeswarm's topics" in message and "/chatter, /robot_0/pose" in message
    assert not list(tmp_path.rglob("*.html"))


def test_two_namespaces_require_the_namespace_option(tmp_path):
    rows = [
        (f"/{name}{topic}", *rest)
        for name, n in (("a", 2), ("b", 5))
        for topic, *rest in make_eastward_rows(n)
    ]
    bag = write_bag(tmp_path / "bag", rows)
    with pytest.raises(InputError, match="/a, /b; choose one with --namespace"):
        report_on(bag)
    assert report_on(bag, namespace="b").data["distance"] == pytest.approx(1.0)


def test_a_newer_format_is_refused(tmp_path):
    info = make_row("/run/info", 0, make_message("std_msgs/String", '{"format": 2}'))
    with pytest.raises(InputError, match="needs a newer plumeswarm"):
        report_on(write_bag(tmp_path / "bag", [info, *make_eastward_rows(1)]))


def test_report_needs_neither_the_strategy_file_nor_the_map_file(tmp_path):
    (map_image := tmp_path / "plan.pgm").write_text(
        "P2 40 40 255 " + ("255 " * 20 + "0 " + "255 " * 19) * 20 + "255 " * 800
    )
    (map_file := tmp_path / "plan.yaml").write_text(
        "image: plan.pgm\nresolution: 0.1\norigin: [-1, -2, 0]\nnegate: 0\n"
        "occupied_thresh: 0.65\nfree_thresh: 0.2\n"
    )
    (strategy := tmp_path / "mine.yaml").write_text("name: random-walk")
    scenario = make_room(
        arena={"map": str(map_file)}, task__time_limit=3, strategy__name=str(strategy)
    )
    result = record_run(tmp_path / "bag", scenario)
    for file in map_image, map_file, strategy:
        file.unlink()
    assert report_on(tmp_path / "bag").data == result
    with open_run(tmp_path / "bag") as bag:
        assert Recording(bag).walls.data.max() == 100


WRITER = """
import os, resource, signal, sys, time
from pathlib import Path
from plumeswarm.bags.writer import BagWriter
from plumeswarm.messages.topics import make_message, serialise_message
bag = BagWriter(Path(sys.argv[1]))
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
for count in range(int(sys.argv[2])):
    noise = serialise_message(make_message("std_msgs/String", os.urandom(29_000).hex()))
    bag.write("/a", "std_msgs/msg/String", count * 10**9, noise)
    time.sleep(0.5)
    bag.flush_if_due()
print(bag.error, flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.parametrize(
    ("message_count", "expected_error"),
    [(2, ""), (5, "File too large; the bag holds the first 2.0 s")],
)
def test_writer_leaves_a_valid_bag_after_sigkill_or_a_full_disk(
    tmp_path, message_count, expected_error
):
    process = subprocess.run(
        [sys.executable, "-c", WRITER, tmp_path, str(message_count)], capture_output=True, text=True
    )
    assert process.returncode == -9 and process.stdout.strip().endswith(expected_error), (
        process.stderr
    )
    assert [time for _, _, time, _ in read_bag_rows(tmp_path)] == [0, 10**9, 2 * 10**9][
        :message_count
    ]
