"""Reads one run from a bag, with relative topic names and each message's own time."""

import contextlib
import heapq
import itertools
import re
import struct
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from operator import attrgetter
from pathlib import Path

from plumeswarm.bags.bag_message import BagMessage
from plumeswarm.bags.external_poses import RecordedPoseResolver
from plumeswarm.bags.run_info import RunInfo, parse_run_info
from plumeswarm.bags.storage_reader import BagStorage, FractionCallback, open_storage
from plumeswarm.messages.external_robot import (
    ACCEPTED_TYPES,
    ExternalRobotConfig,
    ExternalTopics,
    check_type,
    read_external_robots,
)
from plumeswarm.messages.pose_tracker import PoseUnavailableError
from plumeswarm.messages.topics import (
    TOPIC_TYPES,
    TYPESTORE,
    deserialise_message,
    robot_topic,
)
from plumeswarm.messages.transforms import get_frame_id
from plumeswarm.utils.errors import InputError
from plumeswarm.utils.limits import MAX_ROBOTS

RUN_TOPIC_PATTERN = re.compile(r"(?:/?(.*)/)?(?:robot_\d+/(?:pose|gas)|run/info)")
"""Topics that identify a plumeswarm run. The group is their namespace."""
ROBOT_TOPIC_PATTERN = re.compile(r"robot_(\d+)/(.+)")
REORDER_BUFFER_SIZE = 50_000
"""Messages by which one may be logged late, and still be sorted correctly."""
_STAMP = struct.Struct("<iI")


def split_topic(topic: str) -> tuple[int | None, str]:
    """Return the robot index in `topic`, or None, and the rest of its name."""
    match = ROBOT_TOPIC_PATTERN.fullmatch(topic)
    return (int(match[1]), match[2]) if match else (None, topic)


def _is_known_topic(topic: str, message_type: str) -> bool:
    index, name = split_topic(topic)
    if index is not None and index >= MAX_ROBOTS:
        return False
    other_types = ACCEPTED_TYPES.get(name, ())
    own_type = TOPIC_TYPES.get(re.sub(r"_\d+", "_N", topic))
    return own_type is not None and (message_type == own_type or message_type in other_types)


class RunBag:
    """One run in a bag. `topics` maps each relative topic name to its name in the bag."""

    def __init__(self, storage: BagStorage, fleet: Path | None, namespace: str | None) -> None:
        self.path, self._storage = storage.path, storage
        self._names = {"/" + name.lstrip("/"): name for name in storage.topic_types}
        self._prefix = f"/{self._select_namespace(namespace)}/".replace("//", "/")
        self.topics = self._find_known_topics()
        self.external_topics: set[str] = set()
        """The keys of `topics` whose stamps may come from another clock."""
        configs = self._map_external_topics(fleet) if fleet else {}
        if not (self.external_topics or any(map(RUN_TOPIC_PATTERN.fullmatch, self.topics))):
            raise self._make_topic_error("has none of plumeswarm's topics, such as robot_0/pose")
        self._decode_error_counts: Counter[str] = Counter()
        self._has_more_runs = False
        self.info = self._read_info()
        indices = {split_topic(topic)[0] for topic in self.topics} - {None}
        self.robot_indices: list[int] = sorted({*range(self.info.robots), *indices})  # type: ignore
        self._converted: dict[str, list[BagMessage]] = {}
        """Poses and winds in the arena's frame, which replace those that are stored."""
        self._pose_notes: list[str] = []
        if not self.info.scenario:
            configs = self._find_robots_in_other_frames() | configs
        if configs:
            self._convert_to_arena_frame(configs)

    def get_message_type(self, topic: str) -> str | None:
        """Return the stored type of the relative `topic`, or None if the bag lacks it."""
        return self._storage.topic_types.get(self.topics.get(topic, ""))

    def _make_topic_error(self, cause: str) -> InputError:
        names = sorted(self._names)
        topic_list = ", ".join(names[:100]) + (f" and {len(names) - 100} more" * (len(names) > 100))
        if damage := self._storage.damage:
            cause = f"{damage[0]}, and what is left {cause}"
        hint = "; --fleet FILE maps other robots' topics" if names else ""
        return InputError(f"{self.path}: {cause}; its topics: {topic_list or 'none'}{hint}")

    def _select_namespace(self, namespace: str | None) -> str:
        namespaces = sorted(
            {m[1] or "" for m in map(RUN_TOPIC_PATTERN.fullmatch, self._names) if m}
        )
        if namespace is not None:
            return namespace.strip("/")
        if len(namespaces) > 1:
            runs = ", ".join(f"/{name}" for name in namespaces)
            raise InputError(f"{self.path}: has runs in {runs}; choose one with --namespace")
        return namespaces[0] if namespaces else ""

    def _find_known_topics(self) -> dict[str, str]:
        topics = {}
        for name in sorted(self._names, key=len):  # a namespaced /clock overrides the global one
            relative = name.removeprefix(self._prefix)
            for topic in relative, f"/{relative}":
                if _is_known_topic(topic, self._storage.topic_types[self._names[name]]):
                    topics[topic] = self._names[name]
        return topics

    def _find_stored_topic(self, topic: str) -> str | None:
        return self._names.get(topic if topic.startswith("/") else self._prefix + topic)

    def _map_external_topics(self, fleet: Path) -> dict[int, ExternalRobotConfig]:
        """Add the topics that `fleet` names, and return the robots whose poses are among them."""
        configs = {}
        for index, config in read_external_robots(fleet).items():
            topics = config.topics.reading_topics | {"cmd_vel": config.topics.cmd_vel}
            if "run/info" in self.topics and robot_topic(index, "pose") in self.topics:
                continue  # the adapter has published them already
            configs[index] = config
            for name, topic in topics.items():
                if (stored_topic := self._find_stored_topic(topic)) is None:
                    if name == "cmd_vel" or robot_topic(index, name) in self.topics:
                        continue
                    key = f"robots.{index}.topics.{name}"
                    raise self._make_topic_error(f"has no {topic}, which {fleet} names in {key}")
                try:
                    check_type(name, topic, self._storage.topic_types[stored_topic])
                except InputError as error:
                    raise InputError(f"{fleet}: robots.{index}.{error}") from None
                self.topics[robot_topic(index, name)] = stored_topic
                self.external_topics.add(robot_topic(index, name))
        return configs

    def _find_robots_in_other_frames(self) -> dict[int, ExternalRobotConfig]:
        """Return the robots whose first `robot_N/pose` is not in `map`."""
        configs = {}
        for index in self.robot_indices:
            pose, cmd_vel = robot_topic(index, "pose"), robot_topic(index, "cmd_vel")
            for first_message in itertools.islice(self.read_messages(pose.__eq__), 1):
                with contextlib.suppress(Exception):  # the main pass counts malformed messages
                    if get_frame_id(first_message.decode_message()) not in ("", "map"):
                        topics = ExternalTopics.model_validate({"pose": pose, "cmd_vel": cmd_vel})
                        configs[index] = ExternalRobotConfig(topics=topics)
        return configs

    def _convert_to_arena_frame(self, configs: dict[int, ExternalRobotConfig]) -> None:
        """Read the poses, odometry, transforms and winds of these robots into `_converted`."""
        resolvers = {i: RecordedPoseResolver(config, i) for i, config in configs.items()}
        for index, config in configs.items():
            for name, topic in config.topics.optional_topics.items():
                stored_topic = self._find_stored_topic(topic) or ""
                if self._storage.topic_types.get(stored_topic) in ACCEPTED_TYPES[name]:
                    self.topics[robot_topic(index, name)] = stored_topic
        self.external_topics |= {t for t in self.topics if split_topic(t)[0] in configs}
        for bag_message in self.read_messages(self.external_topics.__contains__):
            index, name = split_topic(bag_message.topic)  # type: ignore[assignment]
            with self.skip_decode_errors(bag_message.topic):
                resolvers[index].on_message(name, bag_message)
        for index, resolver in resolvers.items():
            try:
                converted = resolver.finish_messages()
            except PoseUnavailableError as error:
                raise InputError(f"{self.path}: {error}") from None
            self._converted |= {robot_topic(index, name): rows for name, rows in converted.items()}
            self._pose_notes += resolver.notes

    def _read_info(self) -> RunInfo:
        """Return the run's info. A physical run publishes it twice; the one after arming counts."""
        info = RunInfo()
        if "run/info" in self.topics:
            for _, _, data in self._storage.read([self.topics["run/info"]]):
                with self.skip_decode_errors("run/info"):
                    info = parse_run_info(
                        deserialise_message(data, TOPIC_TYPES["run/info"]).data, str(self.path)
                    )
                    if not info.waiting:
                        break
        self._decode_error_counts.clear()
        return info

    @contextlib.contextmanager
    def skip_decode_errors(self, topic: str) -> Iterator[None]:
        """Count and suppress any exception but InputError, as a bad message on `topic`."""
        try:
            yield
        except InputError:
            raise
        except Exception:
            self.count_decode_error(topic)

    def count_decode_error(self, topic: str) -> None:
        """Count a malformed message on `topic`."""
        self._decode_error_counts[topic] += 1

    @property
    def notes(self) -> list[str]:
        """Warnings about the bag, for the reader of the results."""
        notes = [f"{damage}; the rest is shown." for damage in self._storage.damage]
        if self._decode_error_counts:
            topics = ", ".join(sorted(self._decode_error_counts)[:5])
            error_count = self._decode_error_counts.total()
            notes.append(f"Unreadable messages were left out: {error_count} ({topics}).")
        if self._has_more_runs:
            notes.append("The bag goes on into another run. Only the first is shown.")
        return notes + self._pose_notes

    def read_messages(
        self,
        is_requested: Callable[[str], bool],
        on_progress: FractionCallback = lambda fraction: None,
    ) -> Iterator[BagMessage]:
        """Yield the messages of the topics for which `is_requested` is true, in logged order."""
        converted = [rows for topic, rows in self._converted.items() if is_requested(topic)]
        stored = self._read_stored_messages(
            lambda topic: is_requested(topic) and topic not in self._converted, on_progress
        )
        return heapq.merge(*converted, stored, key=attrgetter("time_ns")) if converted else stored

    def _read_stored_messages(
        self, is_requested: Callable[[str], bool], on_progress: FractionCallback
    ) -> Iterator[BagMessage]:
        routes: dict[str, list[tuple[str, str, bool]]] = defaultdict(list)
        for topic, stored_topic in self.topics.items():
            if is_requested(topic):
                message_type = self._storage.topic_types[stored_topic]
                is_stamped = (
                    TYPESTORE.fielddefs[message_type][1][0][0] == "header"
                    and topic not in self.external_topics
                )
                routes[stored_topic].append((topic, message_type, is_stamped))
        clock, info = self.topics.get("/clock"), self.topics.get("run/info")
        clock_ns, has_begun, zero_stamped_topics = None, False, set[str]()
        for stored_topic, logged_ns, data in self._storage.read(
            {*routes, clock or "", info or ""}, on_progress
        ):
            seconds, nanoseconds = _STAMP.unpack_from(data, 4) if len(data) >= 12 else (0, 0)
            stamp_ns = seconds * 10**9 + nanoseconds
            if stored_topic == clock:
                clock_ns = stamp_ns
            elif stored_topic == info:
                with self.skip_decode_errors("run/info"):
                    run_id = parse_run_info(
                        deserialise_message(data, TOPIC_TYPES["run/info"]).data, ""
                    ).run
                    self._has_more_runs = has_begun and run_id != self.info.run
                    has_begun |= run_id == self.info.run
                if self._has_more_runs:
                    return
            for topic, message_type, is_stamped in routes.get(stored_topic, ()):
                if is_stamped and (stamp_ns or topic not in zero_stamped_topics):
                    if not stamp_ns:  # only the first zero stamp is a real time
                        zero_stamped_topics.add(topic)
                    yield BagMessage(stamp_ns, topic, message_type, data)
                else:
                    yield BagMessage(
                        logged_ns if clock_ns is None else clock_ns, topic, message_type, data
                    )

    def read_sorted_messages(
        self,
        is_requested: Callable[[str], bool],
        on_progress: FractionCallback = lambda fraction: None,
    ) -> Iterator[BagMessage]:
        """Yield the same messages as `read_messages`, sorted by `time_ns`."""
        heap: list[tuple[int, int, BagMessage]] = []
        for count, bag_message in enumerate(self.read_messages(is_requested, on_progress)):
            heapq.heappush(heap, (bag_message.time_ns, count, bag_message))
            if len(heap) > REORDER_BUFFER_SIZE:
                yield heapq.heappop(heap)[2]
        yield from (item[2] for item in sorted(heap))


@contextlib.contextmanager
def open_run(
    path: Path, fleet: Path | None = None, namespace: str | None = None
) -> Iterator[RunBag]:
    """Yield the run in the bag at `path`. The file `fleet` names external robots' topics."""
    with open_storage(path) as storage:
        yield RunBag(storage, fleet, namespace)
