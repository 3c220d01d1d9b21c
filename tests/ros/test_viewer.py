"""The live view as a process of its own, beside real nodes, in headless Chromium."""

import contextlib
import re
import socket
import subprocess
import sys
import time

import psutil
import pytest
from browser import CHROMIUM, open_browser
from helpers import make_regions_at, make_room
from rigs import require_rig
from ros_client import RosClient, get_node
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from plumeswarm import load_scenario, run
from plumeswarm.ros.launch.fleet_spec import TWIN_FLEET, FleetRunConfig, make_fleet_spec
from plumeswarm.ros.launch.spec import make_simulation_spec
from plumeswarm.visualization.view_server import ViewServer

URL_PATTERN = re.compile(r"http://127\.0\.0\.1:\d+")
POLL_PERIOD_S = 0.2
LABEL_POSITION = "window.__viserMutable.nodePoseData['/swarm labels 0']?.position[0]"

needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


class Page:
    """Each method that waits keeps the graph spinning."""

    def __init__(self, client, browser):
        self.client, self.browser = client, browser

    def wait_until(self, script):
        next_poll_time = 0

        def is_true():
            nonlocal next_poll_time
            if time.monotonic() < next_poll_time:
                return False
            value, next_poll_time = (
                self.browser.evaluate_script(script),
                time.monotonic() + POLL_PERIOD_S,
            )
            return value

        self.client.wait_until(is_true)

    def wait_for_field(self, pattern):
        self.wait_until(
            f"[...document.querySelectorAll('input')].some(i => /{pattern}/.test(i.value))"
        )

    def click_button(self, label):
        button = f"[...document.querySelectorAll('button')].find(b => b.textContent == '{label}')"
        self.wait_until(f"Boolean({button})")
        self.browser.evaluate_script(f"{button}.click()")

    def list_buttons(self):
        script = "[...document.querySelectorAll('button')].map(button => button.textContent)"
        return set(self.browser.evaluate_script(script))


@contextlib.contextmanager
def open_view(client, profile):
    with (
        client.start_process("-P", "-m", "plumeswarm", "view", "--port", 0) as process,
        open_browser(profile) as browser,
    ):
        client.wait_until(lambda: URL_PATTERN.search(process.read_output()) or process.poll())
        url = URL_PATTERN.search(process.read_output())[0]
        browser.open(url, 700, 420)
        yield Page(client, browser)
        assert all(u.startswith((url, "data:", "blob:")) for u in browser.requested_urls)
        assert "is not shown" not in process.read_output()


@needs_chromium
def test_robots_move_pause_pauses_and_a_name_stays_text(graph, probe, tmp_path):
    name = "<script>document.title = 'injected'</script> **x**"
    overrides = {"robots": {"count": 1, "start": make_regions_at((5, 5))}, "name": name}
    scenario = make_room(strategy__name="random-walk", task__time_limit=3000, **overrides)
    simulator = graph.start_spec(make_simulation_spec(scenario, 1, 1, "", "a"))
    with open_view(RosClient(graph, probe), tmp_path) as page:
        page.wait_for_field(f"^random-walk on {re.escape(name).replace('/', r'\/')}$")
        page.wait_for_field("ppm$")
        page.wait_until(f"Math.abs((window.firstX ??= {LABEL_POSITION}) - {LABEL_POSITION}) > 0.2")
        page.click_button("Pause")
        page.wait_until("document.body.innerText.includes('Resume')")
        paused_time = simulator.world.time
        page.click_button("Step")
        page.client.wait_until(lambda: simulator.world.time > paused_time)
        page.wait_until("(window.pollCount = (window.pollCount ?? 0) + 1) > 8")
        assert simulator.world.time == paused_time + scenario.task.dt
        page.click_button("Resume")
        page.wait_for_field(f"t={round(paused_time) + 3}s|t=\\d{{3}}s")
        assert "Emergency stop" not in page.list_buttons()
        assert page.browser.evaluate_script("document.title") != "injected"


@needs_chromium
def test_emergency_stop_stops_the_twins_motors_and_nothing_can_arm(graph, probe, tmp_path):
    require_rig()
    scenario = load_scenario("lab", {"task.time_limit": 3000, "sources": []}, "random-walk")
    config = FleetRunConfig(TWIN_FLEET, scenario, 2, arm=True, twin_speed=0.5, record=False)
    client = RosClient(graph, probe)
    with open_view(client, tmp_path) as page:
        graph.start_spec(make_fleet_spec(config))
        rig = get_node(graph, "twin").twin_world.rig

        def measure_travel(seconds):
            first, end_ns = (
                [tuple(r.travel) for r in rig.robots.values()],
                rig.time_ns + seconds * 1e9,
            )
            client.wait_until(lambda: rig.time_ns >= end_ns)
            pairs = zip(first, rig.robots.values(), strict=True)
            return max(
                abs(a - b) for start, r in pairs for a, b in zip(start, r.travel, strict=True)
            )

        page.wait_for_field("^armed$")
        while measure_travel(0.5) < 0.01:
            assert rig.time_ns < 30e9
        page.click_button("Emergency stop")
        page.wait_for_field("^stopped$")
        measure_travel(1.0)
        assert measure_travel(0.5) == 0
        assert not {"Pause", "Step"} & page.list_buttons()
        services = {name for name, _ in probe.get_client_names_and_types_by_node("viewer", "/")}
        assert {name for name in services if "swarm" in name} == {"/swarm/estop"}
        topics = {name for name, _ in probe.get_publisher_names_and_types_by_node("viewer", "/")}
        assert topics <= {"/rosout", "/parameter_events"}


def test_server_listens_on_loopback_and_refuses_other_origins():
    with contextlib.ExitStack() as stack:
        server = ViewServer(0)
        stack.callback(server.stop)
        port, address = server.get_port(), server.url.replace("http", "ws")
        sockets = psutil.Process().net_connections("tcp")
        assert {s.laddr.ip for s in sockets if s.laddr.port == port} == {"127.0.0.1"}
        with connect(address, origin=server.url):
            pass
        for origin in "http://example.org", "null", f"http://127.0.0.1:{port + 1}":
            with pytest.raises(InvalidStatus, match="403"):
                connect(address, origin=origin)
        rebound = f"example.org:{port}"
        connection = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
        with pytest.raises(InvalidStatus, match="403"):
            connect(f"ws://{rebound}", sock=connection, origin=f"http://{rebound}")
        assert server.request_share_url() is None


def test_run_with_view_ends_by_itself_with_no_browser():
    command = [
        sys.executable,
        "-m",
        "plumeswarm",
        "run",
        "lab",
        "--set",
        "task.time_limit=2",
        "--view",
    ]
    process = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert process.stdout.strip() == str(run(load_scenario("lab", {"task.time_limit": 2})))
    assert URL_PATTERN.search(process.stderr) and "Traceback" not in process.stderr
