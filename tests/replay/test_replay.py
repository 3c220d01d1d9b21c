import csv

import pytest
from bags import read_bag_rows, record_run, write_bag, write_external_robot_bag
from helpers import get_error_message, run_json_command

from plumeswarm import InputError, load_scenario
from plumeswarm.bags.run_reader import open_run
from plumeswarm.messages.topics import deserialise_message, get_topic_type, serialise_message
from plumeswarm.replay.session import (
    FrameGenerator,
    ReplayRequest,
    iterate_replay_steps,
    make_controller_replay,
)


def replay_steps(bag, strategy, **options):
    request = ReplayRequest(bag, strategy=strategy, **options)
    with open_run(bag, request.fleet) as run:
        return list(
            iterate_replay_steps(run, make_controller_replay(run, request), lambda part: None)
        )


@pytest.fixture(scope="module")
def swarm_bag(tmp_path_factory):
    """A swarm that depends on its beacons, over a lossy, slow radio, with a parameter changed."""
    directory = tmp_path_factory.mktemp("swarm")
    overrides = {"task.time_limit": 15, "radio": {"loss": 0.3, "delay": 1}, "strategy.chi": 0.6}
    sonar = {"robots.count": 8, "sensors.sonar.angles_deg": [0]}
    record_run(directory, load_scenario("hall", overrides | sonar, "niche-pso"))
    return directory


def test_recorded_strategy_reproduces_every_command(swarm_bag, tmp_path):
    summary = run_json_command(
        "replay", swarm_bag, "--strategy", "niche-pso", "--csv", tmp_path / "a.csv"
    )
    assert (summary["compared"], summary["departures"], summary["first_departure"]) == (
        8 * 30,
        0,
        None,
    )
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert all(row["replayed_forward_m_s"] == row["recorded_forward_m_s"] for row in rows)
    assert len({row["replayed_forward_m_s"] for row in rows}) > 50


def test_substituted_beacons_reproduce_every_command(swarm_bag, tmp_path):
    (strategy_file := tmp_path / "same.yaml").write_text("{name: niche-pso, chi: 0.6}")
    steps = replay_steps(swarm_bag, str(strategy_file))
    assert len(steps) == 8 * 30 and not any(step.is_mismatch for step in steps)


def test_other_parameters_or_another_strategy_mismatch(swarm_bag):
    assert any(
        step.is_mismatch
        for step in replay_steps(swarm_bag, "niche-pso", overrides=["strategy.chi=0.9"])
    )
    assert any(step.is_mismatch for step in replay_steps(swarm_bag, "surge-cast"))


def test_single_mismatch_is_found_when_topics_are_logged_late(swarm_bag, tmp_path):
    rows = []
    for topic, message_type, time, data in read_bag_rows(swarm_bag):
        if (topic, time) == ("/robot_3/cmd_vel", 7 * 10**9):
            message = deserialise_message(data, message_type)
            message.twist.linear.x += 0.001
            data = serialise_message(message)
        rows.append((topic, message_type, time + 5 * 10**9 * topic.endswith("gas"), data))
    bag = write_bag(tmp_path / "bag", sorted(rows, key=lambda row: row[2]))
    steps = replay_steps(bag, "niche-pso")
    assert len(steps) == 8 * 30
    assert [(step.time, step.robot) for step in steps if step.is_mismatch] == [(7.0, 3)]


def test_external_readings_drive_a_strategy(tmp_path):
    bag, fleet = write_external_robot_bag(tmp_path / "bag")
    with pytest.raises(InputError, match="--scenario"):
        replay_steps(bag, "surge-cast", fleet=fleet)
    steps = replay_steps(bag, "surge-cast", fleet=fleet, scenario="lab")
    assert [step.time for step in steps] == pytest.approx([k / 5 for k in range(101)])
    assert {step.recorded.command for step in steps} == {(0.2, 0, 0)}
    assert steps[-1].replayed.command[2] > 0  # in odour, it turns left to face the wind


def test_frames_keep_the_recorded_pace_and_show_the_replayed_commands(swarm_bag):
    with open_run(swarm_bag) as bag:
        controller_replay = make_controller_replay(
            bag, ReplayRequest(swarm_bag, strategy="niche-pso")
        )
        frames = list(FrameGenerator(bag, controller_replay).generate_frames(1.0))
    assert sum(frame.wait for frame in frames) == pytest.approx(15, abs=0.5)
    assert {topic for frame in frames for topic in frame.messages} == {"map", "plume", "markers"}
    markers = deserialise_message(frames[-1].messages["markers"], get_topic_type("markers")).markers
    assert {"robots", "trails", "sources", "replayed"} <= {marker.ns for marker in markers}


PAYLOAD = """
import pathlib
from plumeswarm import strategies
pathlib.Path(__file__).with_name("MARKER").touch()

@strategies.strategy(compiled=False)
def {name}(robot):
    strategies.drive(robot, 0.05, 0.2)
"""


@pytest.mark.parametrize("name", ["surge_cast", "circle"])
def test_bag_never_chooses_the_code_that_runs(tmp_path, name):
    (payload := tmp_path / "payload.py").write_text(PAYLOAD.format(name=name))
    record_run(tmp_path / "bag", load_scenario("lab", {"task.time_limit": 1}, str(payload)))
    (marker := tmp_path / "MARKER").unlink()
    run_json_command("report", tmp_path / "bag")
    if name == "circle":
        assert "payload.py" in get_error_message("replay", tmp_path / "bag", "--strategy", name)
    else:
        assert run_json_command("replay", tmp_path / "bag", "--strategy", "surge-cast")[
            "departures"
        ]
    assert not marker.exists()
    steps = replay_steps(tmp_path / "bag", str(payload))
    assert len(steps) == 15 and not any(step.is_mismatch for step in steps)
