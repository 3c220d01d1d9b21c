"""A rosbag2 writer whose directory is a complete, valid bag after every flush."""

import contextlib
import json
import struct
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mcap.writer import Writer

from plumeswarm import __version__
from plumeswarm.messages.topics import TYPESTORE
from plumeswarm.utils.errors import StorageError
from plumeswarm.utils.files import write_atomically

BAG_FILE_NAME = "run_0.mcap"
FLUSH_PERIOD_S = 0.5
THROTTLED_TOPICS = ("/plume", "/markers", "/truth/wind")
"""Large display topics, of which a bag stores one message per second."""

_MCAP_TRAILER = struct.pack("<BQI", 0x0F, 4, 0) + struct.pack("<BQQQI", 0x02, 20, 0, 0, 0)
_MCAP_TRAILER += b"\x89MCAP0\r\n"
"""The end of an MCAP file with no index: a Data End record, a Footer and the magic."""


def _make_offered_qos() -> list[dict[str, Any]]:
    """Return the nodes' publisher QoS, so that `ros2 bag play` matches the rviz config."""
    duration_policies = ("deadline", "lifespan", "liveliness_lease_duration")
    profile = {"history": "keep_last", "depth": 10, "reliability": "reliable"}
    profile |= {"durability": "transient_local", "liveliness": "automatic"}
    profile |= {name: {"sec": 9223372036, "nsec": 854775807} for name in duration_policies}
    return [profile | {"avoid_ros_namespace_conventions": False}]


class _TrailerFile:
    """Buffers writes. `flush` appends them to the file, followed by a trailer."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("xb", buffering=0)
        self._flushed_size, self._pending = 0, bytearray()

    def write(self, data: bytes) -> None:
        self._pending += data

    def tell(self) -> int:
        return self._flushed_size + len(self._pending)

    def flush(self, trailer: bytes = _MCAP_TRAILER) -> None:
        try:
            self._write_at_end(self._pending + trailer)
        except OSError:
            with contextlib.suppress(OSError):  # the last trailer's space is still allocated
                self._write_at_end(_MCAP_TRAILER)
                self._file.truncate()
            raise
        self._flushed_size, self._pending = self.tell(), bytearray()

    def _write_at_end(self, data: bytes | bytearray) -> None:
        self._file.seek(self._flushed_size)
        remaining = memoryview(data)
        while remaining:
            remaining = remaining[self._file.write(remaining) :]

    def close(self) -> None:
        self._file.close()


class BagWriter:
    """Writes into an existing `directory`. A disk error ends the bag and sets `error`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.error = ""
        try:
            self._file = _TrailerFile(directory / BAG_FILE_NAME)
        except OSError as error:
            raise StorageError(f"{directory / BAG_FILE_NAME}: {error.strerror}") from None
        self._mcap = Writer(self._file)  # type: ignore[arg-type]
        self._mcap.start("ros2", f"plumeswarm {__version__}")
        self._schemas: dict[str, tuple[int, str]] = {}
        self._channels: dict[tuple[str, str], int] = {}
        self._counts: Counter[int] = Counter()
        self._last_logged_seconds: dict[str, int] = {}
        self._first_ns = self._last_ns = self._flushed_ns = 0
        self._next_flush_time, self._is_open = 0.0, True

    def write(self, topic: str, message_type: str, time_ns: int, data: bytes) -> None:
        """Add serialised `data` on the absolute `topic`. `time_ns` is clamped to be monotonic."""
        if not self._is_open:
            return
        if not self._channels:
            self._first_ns = self._flushed_ns = time_ns
        time_ns = self._last_ns = max(time_ns, self._last_ns)
        if topic.endswith(THROTTLED_TOPICS):
            if self._last_logged_seconds.get(topic) == time_ns // 10**9:
                return
            self._last_logged_seconds[topic] = time_ns // 10**9
        channel = self._channels.get((topic, message_type)) or self._add_channel(
            topic, message_type
        )
        self._counts[channel] += 1
        self._mcap.add_message(channel, time_ns, data, time_ns)

    def flush_if_due(self) -> None:
        """Flush if `FLUSH_PERIOD_S` has passed since the last flush."""
        if self._is_open and time.monotonic() >= self._next_flush_time:
            self._next_flush_time = time.monotonic() + FLUSH_PERIOD_S
            with self._capture_disk_errors():
                self._mcap.flush()
                self._flushed_ns = self._last_ns
                self._write_metadata()

    def close(self) -> None:
        """Flush, write the index, and close the file."""
        self._next_flush_time = 0.0
        self.flush_if_due()
        if self._is_open:
            with self._capture_disk_errors():
                self._mcap.add_metadata(
                    "rosbag2", {"serialized_metadata": json.dumps(self._make_metadata())}
                )
                self._mcap.finish()
                self._file.flush(trailer=b"")
                self._write_metadata()
        self._is_open = False
        self._file.close()

    @contextlib.contextmanager
    def _capture_disk_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            saved_duration = (self._flushed_ns - self._first_ns) / 1e9
            cause = f"{self.directory}: {error.strerror}"
            self.error = f"{cause}; the bag holds the first {saved_duration:.1f} s"
            self._is_open = False

    def _add_channel(self, topic: str, message_type: str) -> int:
        if message_type not in self._schemas:
            definition = TYPESTORE.generate_msgdef(message_type, ros_version=2)[0].encode()
            schema = self._mcap.register_schema(message_type, "ros2msg", definition)
            self._schemas[message_type] = schema, TYPESTORE.hash_rihs01(message_type)
        schema, type_hash = self._schemas[message_type]
        channel_metadata = {
            "offered_qos_profiles": json.dumps(_make_offered_qos()),
            "topic_type_hash": type_hash,
        }
        self._channels[topic, message_type] = self._mcap.register_channel(
            topic, "cdr", schema, channel_metadata
        )
        return self._channels[topic, message_type]

    def _write_metadata(self) -> None:
        """Write `metadata.yaml` in YAML's JSON subset, which is much faster to produce."""
        text = json.dumps({"rosbag2_bagfile_information": self._make_metadata()})
        with write_atomically(self.directory / "metadata.yaml") as temporary_path:
            temporary_path.write_text(text, "utf-8")

    def _make_metadata(self) -> dict[str, Any]:
        """Return rosbag2's metadata in version 9, which is Jazzy's."""

        def make_extent() -> dict[str, Any]:
            return {
                "starting_time": {"nanoseconds_since_epoch": self._first_ns},
                "duration": {"nanoseconds": self._last_ns - self._first_ns},
                "message_count": self._counts.total(),
            }

        topics = [
            {
                "topic_metadata": {
                    "name": topic,
                    "type": message_type,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": _make_offered_qos(),
                    "type_description_hash": self._schemas[message_type][1],
                },
                "message_count": self._counts[channel],
            }
            for (topic, message_type), channel in self._channels.items()
        ]
        return {
            "version": 9,
            "storage_identifier": "mcap",
            **make_extent(),
            "topics_with_message_count": topics,
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [BAG_FILE_NAME],
            "files": [{"path": BAG_FILE_NAME, **make_extent()}],
            "custom_data": {"plumeswarm": __version__},
            "ros_distro": "jazzy",
        }
