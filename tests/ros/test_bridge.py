"""The bridge node, on real DDS and a real pseudo-terminal, against the compiled firmware."""

import json

import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped, TwistStamped, Vector3
from helpers import ROOT
from rigs import RequiredRig, write_fleet_file
from ros_client import RosClient, start_node
from rosgraph_msgs.msg import Clock
from std_msgs.msg import String

from plumeswarm.alfath.fleet import load_fleet
from plumeswarm.messages.primitives import get_cloud_points, get_stamp_ns
from plumeswarm.ros import executor
from plumeswarm.ros.nodes.base import make_transient_local_qos

SCENARIO = {
    "arena": {"size": [5, 5]},
    "robots": {"count": 2},
    "sensors": {"sonar": {"angles_deg": [0]}},
    "task": {"dt": 0.2},
}


def test_drives_and_senses_on_simulated_time(graph, probe, tmp_path, monkeypatch):
    monkeypatch.setattr(executor, "SPIN_SLICE_S", 0.002)
    client, wind_source = RosClient(graph, probe), {"source": "topic", "topic": "mast"}
    path = write_fleet_file(tmp_path, 2, wind=wind_source, tracker="cameras.yaml")
    with RequiredRig(load_fleet(path)) as rig:
        parameters = {"fleet": str(path), "scenario": json.dumps(SCENARIO), "port": rig.port}
        bridge = start_node(graph, "bridge", use_sim_time=True, **parameters)
        topics = [f"robot_0/{n}" for n in ("pose", "gas", "wind", "range_0", "odom", "battery")]
        client.subscribe_topics(*topics, "robot_1/pose", "/diagnostics")
        clock = client.connect_publisher(Clock, "/clock")
        commands = [client.connect_publisher(TwistStamped, f"robot_{n}/cmd_vel") for n in (0, 1)]
        camera = client.connect_publisher(PoseWithCovarianceStamped, "robot_0/camera_pose")
        anemometer = probe.create_publisher(Vector3, "mast", 1)
        rig.robots[0].set_gas(20, 20)
        rig.robots[0].set_ranges([1.5])

        def run_for(duration_s):
            for _ in range(round(duration_s / 0.02)):
                rig.advance(0.02)
                tick, camera_pose, twist = Clock(), PoseWithCovarianceStamped(), TwistStamped()
                tick.clock.sec, tick.clock.nanosec = divmod(rig.time_ns, 10**9)
                clock.publish(tick)
                client.wait_until(lambda: bridge.get_time_ns() == rig.time_ns)
                camera_pose.header.stamp = twist.header.stamp = tick.clock
                position = camera_pose.pose.pose.position
                position.x, position.y, twist.twist.linear.x = rig.position[0].real, 1.0, 0.1
                camera.publish(camera_pose)
                anemometer.publish(Vector3(x=0.25, y=-0.5))
                for publisher in commands:
                    publisher.publish(twist)

        run_for(1.5)
        client.wait_for_state(armed=False, estopped=False)
        assert rig.robots[0].travel == (0, 0)
        assert client.set_armed().success
        run_for(2)
        assert rig.robots[0].speed == pytest.approx((0.1, 0.1), rel=0.1)
        assert rig.robots[1].travel == (0, 0), "no camera sees it"
        logs = [client.received[topic] for topic in topics]
        client.wait_until(lambda: all(log and get_stamp_ns(log[-1]) == 34 * 10**8 for log in logs))
        pose, gas, wind, sonar, odom, battery = (log[-1] for log in logs)
        assert pose.pose.pose.position.x == pytest.approx(rig.position[0].real - 0.01, abs=0.005)
        assert odom.pose.pose.position.x == pytest.approx(pose.pose.pose.position.x - 1, abs=0.01)
        assert get_cloud_points(gas)["ppm"] == pytest.approx([20], rel=0.02)
        assert (wind.vector.x, wind.vector.y, sonar.range) == (0.25, -0.5, 1.5)
        assert battery.voltage == pytest.approx(7.2, abs=0.02)
        assert not client.received["robot_1/pose"]
        statuses = [status.message for status in client.received["/diagnostics"][-1].status]
        assert statuses == ["open", "ready", "no camera sees it"]

        result = client.connect_publisher(String, "run/result", make_transient_local_qos(1))
        result.publish(String(data="{}"))
        client.wait_for_state(armed=False, estopped=False)
        run_for(0.4)
        assert rig.is_stationary()


def test_robots_stop_when_the_bridge_is_killed(graph, probe, tmp_path):
    client, path = RosClient(graph, probe), write_fleet_file(tmp_path)
    (tmp_path / "room.yaml").write_text("arena: {size: [50, 5]}")
    with RequiredRig(load_fleet(path)) as rig:
        parameters = {"fleet": path, "scenario": tmp_path / "room.yaml", "port": rig.port}
        rules = [part for name, value in parameters.items() for part in ("-p", f"{name}:={value}")]
        with client.start_process(ROOT / "scripts/bridge", "--ros-args", *rules):
            command, twist = (
                client.connect_publisher(TwistStamped, "robot_0/cmd_vel"),
                TwistStamped(),
            )
            twist.twist.linear.x = 0.2
            probe.create_timer(0.1, lambda: command.publish(twist))
            with rig.run_in_real_time():
                assert client.set_armed().success
                client.wait_until(lambda: min(rig.robots[0].speed) > 0.15)
        rig.advance(0.5)
        assert rig.is_stationary()
