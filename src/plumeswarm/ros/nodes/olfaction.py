"""The olfaction node, which republishes each robot's gas and wind as `olfaction_msgs`."""

import functools
import importlib.util
from typing import Any

from rclpy.publisher import Publisher

from plumeswarm.messages import olfaction
from plumeswarm.messages.primitives import get_cloud_points, get_stamp_ns
from plumeswarm.messages.topics import Message, robot_topic, serialise_message
from plumeswarm.ros.nodes.base import (
    QUEUE_DEPTH,
    SwarmNode,
    import_message_class,
    make_transient_local_qos,
)
from plumeswarm.utils.errors import InputError


class Olfaction(SwarmNode):
    """Publishes `robot_N/gas_sensor` and `robot_N/anemometer`. Lock step does not wait for it."""

    def __init__(self, **options: Any) -> None:
        if importlib.util.find_spec("olfaction_msgs") is None:
            raise InputError("olfaction: needs the ROS package olfaction_msgs; build and source it")
        super().__init__("olfaction", **options)
        self.call_on_run_start(self._create_subscriptions)

    def _create_subscriptions(self) -> None:
        for index in range(self.scenario.robots.count):
            for input_name, output_name, message_type, callback in (
                ("gas", "gas_sensor", olfaction.GAS_SENSOR, self._on_gas),
                ("wind", "anemometer", olfaction.ANEMOMETER, self._on_wind),
            ):
                publisher = self.create_publisher(
                    import_message_class(message_type),
                    robot_topic(index, output_name),
                    make_transient_local_qos(QUEUE_DEPTH),
                )
                self.subscribe_topic(
                    robot_topic(index, input_name),
                    functools.partial(callback, publisher),
                    make_transient_local_qos(QUEUE_DEPTH),
                )

    def _on_gas(self, publisher: Publisher, cloud: Message) -> None:
        model, ppm = self.scenario.sensors.gas.model, float(get_cloud_points(cloud)["ppm"].mean())
        reading = olfaction.make_gas_sensor_message(
            get_stamp_ns(cloud), cloud.header.frame_id, model, ppm
        )
        publisher.publish(serialise_message(reading))

    def _on_wind(self, publisher: Publisher, wind: Message) -> None:
        reading = olfaction.make_anemometer_message(
            get_stamp_ns(wind), "plumeswarm", wind.vector.x, wind.vector.y
        )
        publisher.publish(serialise_message(reading))
