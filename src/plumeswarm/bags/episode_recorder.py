"""Recording an episode without ROS: the messages that its nodes would have published."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from plumeswarm.bags.writer import BagWriter
from plumeswarm.engine.episode import Episode
from plumeswarm.messages import primitives, robot
from plumeswarm.messages.topics import robot_topic, serialise_message
from plumeswarm.runtime import simulation_messages
from plumeswarm.runtime.simulation_messages import TopicMessages
from plumeswarm.visualization.markers import MarkerBuilder, ViewConfig
from plumeswarm.visualization.scene_markers import SceneBuilder

PLUME_PERIOD_NS, MARKERS_PERIOD_NS = 10**9, 5 * 10**9
"""Markers are slow to build, and `replay` draws its own."""


class EpisodeRecorder:
    """Call `on_step` with the episode at its start and after every step."""

    def __init__(self, output_directory: Path, episode: Episode) -> None:
        self.bag = BagWriter(output_directory)
        self._marker_builder = builder = MarkerBuilder(ViewConfig.from_scenario(episode.scenario))
        self._marker_topics = {*builder.state_topics, *builder.event_topics}
        self._scene_builder = SceneBuilder(episode.scenario)
        self._time_ns: int | None = None
        self._next_plume_ns = self._next_markers_ns = 0

    def on_step(self, episode: Episode) -> None:
        """Record the controllers' outputs for the previous step, and then the current step."""
        if self.bag.error:
            return
        if self._time_ns is None:
            self._write_messages(0, _make_initial_messages(episode))
            self._write_messages(0, self._scene_builder.make_obstacle_messages())
        else:
            self._write_messages(self._time_ns, _make_controller_messages(self._time_ns, episode))
        self._time_ns = episode.world.time_ns
        self._write_messages(self._time_ns, self._make_step_messages(self._time_ns, episode))
        self.bag.flush_if_due()

    def _make_step_messages(self, time_ns: int, episode: Episode) -> TopicMessages:
        world = episode.world
        yield from simulation_messages.make_step_messages(world, episode.strategy.beacon)
        yield "/tf", simulation_messages.make_tf_message(world)
        if time_ns >= self._next_plume_ns or world.done:
            self._next_plume_ns = time_ns + PLUME_PERIOD_NS
            messages = dict(simulation_messages.make_atmosphere_messages(time_ns, world.atmosphere))
            yield from messages.items()
            yield from self._scene_builder.make_streamline_messages(messages["truth/wind"])
        if time_ns >= self._next_markers_ns or world.done:
            self._next_markers_ns = time_ns + MARKERS_PERIOD_NS
            yield "markers", self._marker_builder.make_markers()
        if world.done:
            yield "run/result", primitives.make_json_message(episode.result.as_dict())

    def _write_messages(self, time_ns: int, messages: TopicMessages) -> None:
        for topic, message in messages:
            if topic in self._marker_topics:
                self._marker_builder.on_message(topic, message)
            absolute_topic = topic if topic[0] == "/" else "/" + topic
            self.bag.write(absolute_topic, message.__msgtype__, time_ns, serialise_message(message))


def _make_initial_messages(episode: Episode) -> TopicMessages:
    run = episode.scenario, episode.strategy, episode.world.seed
    yield "run/info", simulation_messages.make_run_info_message(*run)
    yield "map", simulation_messages.make_map_message(episode.world.floor)


def _make_controller_messages(time_ns: int, episode: Episode) -> TopicMessages:
    for index in range(episode.controllers.robots.size):
        outputs = robot.make_output_messages(time_ns, episode.controllers, index, episode.strategy)
        for name, message in outputs:
            yield robot_topic(index, name), message


def record_episode(
    episode: Episode, output_directory: Path, on_step: Callable[[Episode], None]
) -> str:
    """Run `episode` to its end, into a bag. Return the disk error, or an empty text."""
    recorder = EpisodeRecorder(output_directory, episode)

    def record_step(current: Episode) -> None:
        recorder.on_step(current)
        on_step(current)

    with contextlib.closing(recorder.bag):
        episode.run(record_step)
    return recorder.bag.error
