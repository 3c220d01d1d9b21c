"""Reading and updating fleet files."""

import pytest
from helpers import ROOT, make_room
from rigs import make_fleet, write_fleet_file

from plumeswarm import load_scenario
from plumeswarm.alfath.fleet import (
    BodyConfig,
    Fleet,
    PortConfig,
    RobotConfig,
    StartPose,
    WindSource,
    load_fleet,
)
from plumeswarm.alfath.fleet_writer import update_fleet_file
from plumeswarm.utils.errors import InputError
from plumeswarm.utils.package_data import CONFIG

TOPICS = {"pose": "p", "gas": "g", "cmd_vel": "c"}


def test_the_example_runs_the_lab():
    fleet = load_fleet(CONFIG / "fleet.yaml")
    fleet.check_scenario(load_scenario("lab"))
    assert fleet.channels == {0: [0, 1, 2]}


@pytest.mark.parametrize(
    "keys, configured, expected",
    [
        ({}, 0, 0.1),
        ({}, 0.3, 0.3),
        ({"body": {"sonars_deg": []}}, 0, 0),
        ({"robots": [{"topics": TOPICS}]}, 0, 0),
    ],
)
def test_steering_stays_outside_the_firmwares_guard(tmp_path, keys, configured, expected):
    fleet = load_fleet(write_fleet_file(tmp_path, **keys))
    assert fleet.apply_guard_distance(make_room(robots__standoff=configured)) == make_room(
        robots__standoff=expected
    )


@pytest.mark.parametrize(
    "section", [Fleet, PortConfig, BodyConfig, WindSource, RobotConfig, StartPose]
)
def test_every_key_is_documented(section):
    text = (ROOT / "docs/fleet.md").read_text()
    assert [key for key in section.model_fields if f"{key}`" not in text] == []


def test_external_robots_have_no_channel_and_the_tracker_path_is_relative(tmp_path):
    fleet = load_fleet(
        write_fleet_file(tmp_path, robots=[{"topics": TOPICS}, {}], tracker="c.yaml")
    )
    assert (fleet.channels, fleet.get_radio_id(1), fleet.tracker_file) == (
        {0: [1]},
        1,
        tmp_path / "c.yaml",
    )


@pytest.mark.parametrize(
    "keys, message",
    [
        ({"robots": [{}] * 6}, "ports.0: has 6 robots, but 19200 baud carries 5"),
        ({"robots": [{"id": 1}, {}]}, "robots.1.id: robot 0 is 1"),
        ({"ports": []}, "robots.0.port: `ports` has no entry 0"),
        ({"ports": [{"device": "a", "baud": 1234}]}, "ports.0.baud: should be 9600"),
        ({"ports": [{"device": "a"}] * 2, "robots": [{}, {"port": 1}]}, "is listed twice"),
        ({"robots": [{"trackwidth": 1}]}, "did you mean 'track_width'"),
        ({"robots": [{"topics": TOPICS, "id": 1}]}, "robots.0: id: is for an Al-Fath"),
        ({"robots": [{"start": {"x": 1, "y": 1}}]}, "heading_deg: is required without north_deg"),
        ({"wind": {"topic": "mast"}}, "has no effect without 'source: topic'"),
        ({"wind": {"source": "topic"}}, "wind: topic: is required"),
        ({"body": {"sonars_deg": [90, 0]}}, "the first must face forward"),
        ({"format": 2}, "format: should be 1"),
    ],
)
def test_a_bad_fleet_is_refused_with_its_key(tmp_path, keys, message):
    with pytest.raises(InputError, match=f"fleet.yaml: .*{message}"):
        load_fleet(write_fleet_file(tmp_path, **keys))


@pytest.mark.parametrize(
    "scenario, message",
    [
        ({"robots__count": 2}, "robots.count"),
        ({"robots__drive": "omni"}, "robots.drive"),
        ({"sensors__sonar__angles_deg": [30]}, "no sonar at 30"),
        ({"sensors__gas__threshold": 0.2}, "reads in clean air"),
    ],
)
def test_a_scenario_must_match_the_fleet(scenario, message):
    with pytest.raises(InputError, match=message):
        make_fleet().check_scenario(make_room(**scenario))


def test_an_update_changes_only_the_measured_values(tmp_path):
    path = tmp_path / "fleet.yaml"
    lines = "# ours", "ports: [{device: a}]", "Robots:", "- &first", "  R0_Ohm: [1, 2] # old"
    original = "\ufeff" + "\r\n".join([*lines, "- *first", "- {<<: *first, track_width: 0.3}", ""])
    path.write_bytes(original.encode())
    backup_path = update_fleet_file(path, {0: {"r0_ohm": [3, 4]}})
    assert [robot.r0_ohm for robot in load_fleet(path).robots] == [[3, 4], [1, 2], [1, 2]]
    assert "# ours" in path.read_text() and backup_path.read_bytes() == original.encode()
    with pytest.raises(InputError, match="left as it was"):
        update_fleet_file(path, {0: {"track_width": -1}})
    assert update_fleet_file(path, {2: {"track_width": 0.25}}) != backup_path
    assert load_fleet(path).robots[2].track_width == 0.25
