"""A user's ROS node for tests: it subscribes, calls services and runs commands beside a graph."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from types import MappingProxyType

from geometry_msgs.msg import PoseStamped, Twist
from rclpy.parameter import Parameter
from std_msgs.msg import Float32
from std_srvs.srv import SetBool

from plumeswarm.messages.topics import deserialise_message, get_topic_type
from plumeswarm.ros.nodes.base import import_message_class, make_transient_local_qos

TIMEOUT_S = 300


def start_node(graph, executable, robots=(), options=None, **parameters):
    """Start an executable in `graph` with these node parameters, and return its first node."""
    overrides = [Parameter(name, value=value) for name, value in parameters.items()]
    return graph.start_executable(
        executable, robots, parameter_overrides=overrides, **options or {}
    )[0]


def get_node(graph, name):
    return next(node for node in graph.nodes if node.get_name() == name)


class RosClient:
    """Each method that waits spins the graph meanwhile."""

    def __init__(self, graph, node):
        self.graph, self.node, self.received = graph, node, defaultdict(list)
        self._clients = {}

    def wait_until(self, condition):
        self.graph.spin_until(condition, TIMEOUT_S)

    def subscribe_topics(self, *topics):
        """Append each message of these topics to `received[topic]`."""
        for topic in topics:
            message_type, messages = get_topic_type(topic), self.received[topic]
            self.node.create_subscription(
                import_message_class(message_type),
                topic,
                lambda data, t=message_type, m=messages: m.append(deserialise_message(data, t)),
                make_transient_local_qos(100),
                raw=True,
            )

    def connect_publisher(self, message_class, topic, qos=1):
        """Return a publisher, once it has a subscriber."""
        publisher = self.node.create_publisher(message_class, topic, qos)
        self.wait_until(publisher.get_subscription_count)
        return publisher

    def call_service(self, service_class, name, **fields):
        """Return the service's response."""
        if name not in self._clients:
            self._clients[name] = self.node.create_client(service_class, name)
        self.wait_until(self._clients[name].service_is_ready)
        future = self._clients[name].call_async(service_class.Request(**fields))
        self.wait_until(future.done)
        return future.result()

    def set_armed(self, armed=True):
        return self.call_service(SetBool, "swarm/arm", data=armed)

    def wait_for_state(self, **expected):
        if "swarm/state" not in self.received:
            self.subscribe_topics("swarm/state")
        states = self.received["swarm/state"]
        self.wait_until(lambda: states and json.loads(states[-1].data) == expected)

    @contextlib.contextmanager
    def start_process(self, *arguments, **options):
        """Yield Python running in the graph's domain. `read_output()` gives both its streams."""
        environment = os.environ | {"ROS_DOMAIN_ID": str(self.graph.context.get_domain_id())}
        command = [sys.executable, *map(str, arguments)]
        options = {"stdin": subprocess.DEVNULL} | options
        with (
            tempfile.NamedTemporaryFile("a") as log,
            subprocess.Popen(
                command, env=environment, stdout=log, stderr=log, **options
            ) as process,
        ):
            process.read_output = Path(log.name).read_text
            try:
                yield process
            finally:
                process.kill()

    def wait_for_exit(self, process):
        """Return the exit status and output of a process from `start_process`."""
        self.wait_until(lambda: process.poll() is not None)
        return process.returncode, process.read_output()

    def run_command(self, *arguments):
        """Return the exit status and output of a `plumeswarm` command."""
        with self.start_process("-P", "-m", "plumeswarm", *arguments) as process:
            return self.wait_for_exit(process)


class StandInRobot:
    """An external robot that stays at (5, 5), facing upwind in gas, and logs its commands."""

    TOPICS = MappingProxyType({"pose": "/tb/pose", "gas": "/tb/ppm", "cmd_vel": "/tb/cmd_vel"})

    def __init__(self, node, period_s=0.05):
        self.speeds, self.is_tracked = [], True
        self._pose_publisher = node.create_publisher(PoseStamped, self.TOPICS["pose"], 1)
        self._gas_publisher = node.create_publisher(Float32, self.TOPICS["gas"], 1)
        node.create_subscription(
            Twist, self.TOPICS["cmd_vel"], lambda twist: self.speeds.append(twist.linear.x), 100
        )
        if period_s:
            node.create_timer(period_s, self.publish_readings)

    def publish_readings(self):
        self._gas_publisher.publish(Float32(data=30.0))
        if self.is_tracked:
            message = PoseStamped()
            message.header.frame_id = "map"
            message.pose.position.x = message.pose.position.y = 5.0
            message.pose.orientation.z, message.pose.orientation.w = 1.0, 0.0
            self._pose_publisher.publish(message)

    @property
    def speed(self):
        return self.speeds[-1] if self.speeds else 0.0
