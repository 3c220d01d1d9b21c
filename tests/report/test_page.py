import numpy as np
import pytest
from bags import read_bag_rows, record_run, report_on, write_external_robot_bag
from browser import CHROMIUM, open_browser
from helpers import make_regions_at, make_room

from plumeswarm.control.strategy import Grid, strategy
from plumeswarm.messages import primitives
from plumeswarm.messages.topics import deserialise_message
from plumeswarm.strategies import declare
from plumeswarm.visualization.summary import Summary, Table

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium, which `make test` installs")

ROBOTS = """[...document.querySelectorAll('#floor .robot')].map(robot => {
    const at = robot.getScreenCTM();
    const floor = document.getElementById('floor').getBoundingClientRect();
    return [(at.e - floor.left) / floor.width, (floor.bottom - at.f) / floor.height]})"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with open_browser(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.mark.parametrize("width", [1366, 375])
def test_the_slider_moves_the_robots_to_where_they_were(browser, lab_run, lab_bag, width):
    browser.open(report_on(lab_bag).page, width)
    truth = [
        deserialise_message(d, message_type)
        for topic, message_type, _, d in read_bag_rows(lab_bag)
        if topic == "/truth/poses"
    ]
    first, last = (
        [primitives.get_planar_pose(pose)[:2] for pose in truth[k].poses] for k in (0, -1)
    )
    assert np.abs(np.subtract(first, last)).max() > 0.3
    assert 4.88 * np.array(browser.evaluate_script(ROBOTS)) == pytest.approx(
        np.array(first), abs=0.06
    )
    assert browser.evaluate_script("document.querySelectorAll('#floor .found').length") == 0
    browser.click_element("#time", x_fraction=0.999)
    assert 4.88 * np.array(browser.evaluate_script(ROBOTS)) == pytest.approx(
        np.array(last), abs=0.06
    )
    assert browser.evaluate_script("document.querySelectorAll('#floor .found').length") == 1
    browser.click_element("#strip", y_fraction=0.55)
    assert browser.evaluate_script("document.querySelector('.robot-name').textContent") == "robot 2"
    assert browser.evaluate_script("document.querySelector('h1').textContent").endswith(lab_run[2])
    assert browser.evaluate_script("document.documentElement.scrollWidth") == width
    assert browser.errors == []


def test_a_run_with_no_truth_and_no_wind_plays(browser, tmp_path):
    bag, fleet = write_external_robot_bag(tmp_path / "bag")
    browser.open(report_on(bag, fleet=fleet).page)
    before = browser.evaluate_script(ROBOTS)
    browser.click_element("#play")
    browser.wait_until("position > 2")
    assert browser.evaluate_script(ROBOTS)[0][0] > before[0][0]
    assert browser.errors == []


def test_the_chosen_robots_belief_is_drawn_where_it_lies(browser, tmp_path):
    @strategy(grid=Grid(cells=100, belief=0), compiled=False)
    def fill_belief(robot, params, memory, beacon, peers, maps):
        maps.grid[0, :5, 5 * robot.id : 5 + 5 * robot.id] = 1  # the south-west, or the south-east

    record_run(tmp_path, make_room(robots__count=2, task__time_limit=2), fill_belief)
    browser.open(report_on(tmp_path).page)
    wait_for_tint = """new Promise(done => setInterval(() => {
        const pen = document.querySelectorAll('#floor canvas')[0].getContext('2d');
        const cells = pen.getImageData(0, 0, 1000, 1000).data;
        const seen = [750250, 750750, 250250].map(pixel => cells[4 * pixel + 3] > 100);
        if (seen[%d]) done(seen)}, 50))"""
    assert browser.evaluate_script(wait_for_tint % 0) == [True, False, False]
    browser.click_element("#robot-buttons button:last-child")
    assert browser.evaluate_script(wait_for_tint % 1) == [False, True, False]


def get_texts(browser, selector):
    script = f"[...document.querySelectorAll({selector!r})].map(node => node.textContent.trim())"
    return browser.evaluate_script(script)


@pytest.fixture(scope="module")
def declarations_page(tmp_path_factory):
    """Three robots in a wind towards 180 degrees: a find, a repeat of it, and a false one."""

    @strategy(compiled=False)
    def declare_in_turn(robot):
        if robot.time == 1 + robot.id:
            declare(robot, *[(2.0, 2.2), (2.1, 1.8), (8.0, 5.0)][robot.id])

    scenario = make_room(
        robots__count=3,
        sources=make_regions_at((8, 8), (2, 2)),
        wind__towards_deg=180,
        task={"rule": "declare", "time_limit": 5},
    )
    directory = tmp_path_factory.mktemp("declarations")
    record_run(directory, scenario, declare_in_turn)
    return report_on(directory).page


def test_events_name_their_source_and_select_their_robot_and_time(browser, declarations_page):
    browser.open(declarations_page)
    assert get_texts(browser, "#events td:last-child") == [
        "near S1",
        "S1, 0.20 m off",
        "ignored: S1 was already found",
        "",
        "3.00 m from S0, the nearest source",
    ]
    assert get_texts(browser, "#floor .robot-label") == ["0", "1", "2"]
    assert get_texts(browser, "#floor .source text") == ["S0", "S1"]
    browser.click_element("#events tbody tr:nth-child(3)")
    assert get_texts(browser, "#clock, [aria-pressed=true]") == ["2.0 s", "1"]
    browser.press_key("#events tbody tr:nth-child(4)", "Enter")
    assert get_texts(browser, "#clock, [aria-pressed=true]") == ["3.0 s", "2"]
    assert browser.errors == []


def test_key_scales_and_wind_axis_match_the_run(browser, declarations_page):
    browser.open(declarations_page)
    key = [text[2:] for text in get_texts(browser, ".key li")]
    assert key == ["robot", "source", "found", "declared", "false"]
    assert get_texts(browser, "#plume-scale span")[-1].endswith("ppm")
    assert get_texts(browser, "#belief-scale") == []
    assert get_texts(browser, "#direction .tick") == ["0°", "90°", "180°", "270°", "0°"]
    assert "0.5 m/s, towards 180°" in get_texts(browser, "#mean-wind")[0]


def test_controls_match_the_drawing_after_going_back(browser, declarations_page, lab_bag):
    browser.open(declarations_page)
    browser.click_element("#show-wind")
    browser.click_element("#time")
    browser.open(report_on(lab_bag).page)
    browser.go_back()
    slider, frame, is_checked, display = browser.evaluate_script(
        """[+getElement('time').value, position, isChecked('show-wind'),
            document.querySelector('#floor .arrow').style.display]"""
    )
    assert (slider, is_checked) == (frame, display != "none")


def test_on_a_phone_a_swipe_scrolls_and_a_tap_selects(browser, declarations_page):
    browser.open(declarations_page, 375)
    assert browser.evaluate_script("getElement('time').clientWidth") > 300
    browser.touch_element("#strip", swipe_px=100)
    assert get_texts(browser, "#clock, [aria-pressed=true]") == ["0.0 s", "0"]
    browser.open(declarations_page, 375)
    browser.touch_element("#strip", swipe_px=0)
    browser.wait_until("position > 0")
    assert get_texts(browser, "#clock, [aria-pressed=true]") == ["2.0 s", "1"]


def test_on_a_phone_no_cell_of_a_wide_results_table_is_clipped(browser, tmp_path):
    columns = [f"long column name {index}" for index in range(8)]
    Summary(title="wide", blocks=[Table(columns=columns, rows=[[12345.5] * 8])]).save_json(tmp_path)
    browser.open(report_on(tmp_path).page, 375)
    script = "[...document.querySelectorAll('td')].map(cell => cell.getBoundingClientRect().right)"
    right_edges = browser.evaluate_script(script)
    assert len(right_edges) == 8 and 0 < max(right_edges) < 375
