"""The visualiser node, which converts the run's topics to markers for rviz."""

import functools
from typing import Any

from plumeswarm.messages.topics import deserialise_message, get_topic_type
from plumeswarm.ros.nodes.base import QUEUE_DEPTH, SwarmNode, make_transient_local_qos
from plumeswarm.visualization.markers import MarkerBuilder, ViewConfig
from plumeswarm.visualization.scene_markers import OBSTACLES_TOPIC, STREAMLINES_TOPIC, SceneBuilder


class Visualiser(SwarmNode):
    """Publishes every `display_period` s. Only each state topic's latest message is decoded."""

    def __init__(self, **options: Any) -> None:
        super().__init__("visualiser", **options)
        self._marker_builder = MarkerBuilder(ViewConfig.from_scenario(self.scenario))
        self._scene_builder = SceneBuilder(self.scenario)
        self._period = self.declare_readonly_parameter("display_period", 0.5)
        self._pending: dict[str, bytes] = {}
        self.call_on_run_start(self._create_subscriptions)

    def _create_subscriptions(self) -> None:
        for topic in "markers", OBSTACLES_TOPIC, STREAMLINES_TOPIC:
            self.advertise_topic(topic, depth=1)
        self.publish_messages(self._scene_builder.make_obstacle_messages())
        for topic in self._marker_builder.state_topics:
            self.subscribe_raw(
                topic,
                functools.partial(self._pending.__setitem__, topic),
                make_transient_local_qos(1),
            )
        for topic in self._marker_builder.event_topics:
            self.subscribe_topic(
                topic,
                functools.partial(self._marker_builder.on_message, topic),
                make_transient_local_qos(QUEUE_DEPTH),
            )
        self.subscribe_raw(
            "run/result", lambda _: self._publish_markers(), make_transient_local_qos(1)
        )
        self.create_guarded_timer(self._period, self._publish_markers)

    def _publish_markers(self) -> None:
        for topic, data in self._pending.items():
            message = deserialise_message(data, get_topic_type(topic))
            self._marker_builder.on_message(topic, message)
            if topic == "truth/wind":
                self.publish_messages(self._scene_builder.make_streamline_messages(message))
        self._pending.clear()
        self.publish_message("markers", self._marker_builder.make_markers())
