"""Raw messages from a bag's files: MCAP or SQLite, split or compressed, complete or truncated.

`metadata.yaml` is not read, because a recorder that is killed leaves none.
"""

import abc
import contextlib
import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import zstandard
from mcap import records
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader, breakup_chunk

from plumeswarm.utils.errors import StorageError

type StoredMessage = tuple[str, int, bytes]
"""The topic, the log time in ns, and the serialised message."""

type FractionCallback = Callable[[float], None]
"""Receives the fraction of the work that is complete, from 0 to 1."""

SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
MAX_RECORD_BYTES = 2**28
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
PROGRESS_INTERVAL = 256


class _StorageFile(abc.ABC):
    """One file of a bag. Reading it fills in `topic_types` and `damage`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.topic_types: dict[str, str] = {}
        self.damage = ""

    def scan_topics(self) -> None:
        """Fill in `topic_types`."""
        for _ in self.read((), lambda fraction: None):
            pass

    @abc.abstractmethod
    def read(
        self, topics: Collection[str], on_progress: FractionCallback
    ) -> Iterator[StoredMessage]:
        """Yield the messages of `topics`. `on_progress` receives the fraction that is read."""


class _McapFile(_StorageFile):
    def scan_topics(self) -> None:
        with contextlib.suppress(Exception), self.path.open("rb") as file:  # with no index, scan it
            summary = SeekingReader(file, record_size_limit=MAX_RECORD_BYTES).get_summary()
            for channel in summary.channels.values() if summary else ():
                schema = summary and summary.schemas.get(channel.schema_id)
                self.topic_types[channel.topic] = schema.name if schema else ""
        if not self.topic_types:
            super().scan_topics()

    def read(
        self, topics: Collection[str], on_progress: FractionCallback
    ) -> Iterator[StoredMessage]:
        schemas: dict[int, str] = {}
        selected_topics: dict[int, str] = {}
        for batch in self._read_batches(on_progress):
            for record in batch:
                if type(record) is records.Message:
                    if topic := selected_topics.get(record.channel_id):
                        yield topic, record.log_time, record.data
                elif isinstance(record, records.Schema):
                    schemas[record.id] = record.name
                elif isinstance(record, records.Channel):
                    message_type = schemas.get(record.schema_id, "")
                    if (
                        self.topic_types.setdefault(record.topic, message_type) == message_type
                        and record.topic in topics
                    ):
                        selected_topics[record.id] = record.topic

    def _read_batches(self, on_progress: FractionCallback) -> Iterator[list[records.McapRecord]]:
        """Yield each chunk's records. Corrupt bytes can make the library raise any exception."""
        with self.path.open("rb") as file:
            size = max(1, self.path.stat().st_size)
            reader = StreamReader(file, emit_chunks=True, record_size_limit=MAX_RECORD_BYTES)
            try:
                for count, record in enumerate(reader.records):
                    yield (
                        self._unpack_chunk(record)
                        if isinstance(record, records.Chunk)
                        else [record]
                    )
                    if not count % PROGRESS_INTERVAL:
                        on_progress(file.tell() / size)
            except Exception:
                self.damage = "is cut short" if file.tell() >= size else "is damaged"

    def _unpack_chunk(self, chunk: records.Chunk) -> list[records.McapRecord]:
        with contextlib.suppress(Exception):
            if chunk.uncompressed_size <= MAX_RECORD_BYTES:
                return breakup_chunk(chunk, validate_crc=True)
        self.damage = "has a damaged part"
        return []


class _SqliteFile(_StorageFile):
    def read(
        self, topics: Collection[str], on_progress: FractionCallback
    ) -> Iterator[StoredMessage]:
        has_write_ahead_log = Path(f"{self.path}-wal").exists()
        uri = (
            f"{self.path.absolute().as_uri()}?{'mode=ro' if has_write_ahead_log else 'immutable=1'}"
        )
        try:
            with contextlib.closing(sqlite3.connect(uri, uri=True)) as database:
                database.execute("PRAGMA writable_schema = ON")  # or a truncated file fails
                topic_rows = database.execute("SELECT id, name, type FROM topics").fetchall()
                self.topic_types |= {
                    str(name): str(message_type) for _, name, message_type in topic_rows
                }
                if selected_topics := {
                    topic_id: name for topic_id, name, _ in topic_rows if name in topics
                }:
                    yield from self._read_rows(database, selected_topics, on_progress)
        except (sqlite3.Error, UnicodeDecodeError):
            self.damage = "is cut short or damaged"

    def _read_rows(
        self,
        database: sqlite3.Connection,
        selected_topics: dict[int, str],
        on_progress: FractionCallback,
    ) -> Iterator[StoredMessage]:
        last_id = 0
        with contextlib.suppress(sqlite3.Error):
            (last_id,) = database.execute("SELECT max(id) FROM messages").fetchone()
        query = "SELECT id, topic_id, timestamp, data FROM messages ORDER BY id"
        for row_id, topic_id, time_ns, data in database.execute(query):
            if topic_id in selected_topics and isinstance(data, bytes) and isinstance(time_ns, int):
                yield selected_topics[topic_id], time_ns, data
            if last_id and not row_id % PROGRESS_INTERVAL:
                on_progress(row_id / last_id)


def list_bag_files(path: Path) -> list[Path]:
    """Return the storage files at `path`, a bag's directory or one file, in recording order."""
    candidates = [path] if path.is_file() else list(path.iterdir())
    files = {file for file in candidates if file.name.lower().endswith(SUFFIXES)}
    files -= {file.with_name(f"{file.name}.zstd") for file in files}  # left by `ros2 bag play`
    return sorted(files, key=lambda f: re.sub(r"\d+", lambda n: n[0].zfill(12), f.name))


class BagStorage:
    """The files of a bag, read as one stream."""

    def __init__(self, path: Path, temporary_directory: Path) -> None:
        self.path = path
        self._files: dict[str, _StorageFile] = {}
        for file in list_bag_files(path):
            uncompressed_path = (
                _decompress_file(file, temporary_directory)
                if file.suffix.lower() == ".zstd"
                else file
            )
            is_mcap = uncompressed_path.suffix.lower() == ".mcap"
            self._files[file.name] = (
                _McapFile(uncompressed_path)
                if is_mcap
                else _SqliteFile(_truncate_partial_page(uncompressed_path, temporary_directory))
            )
        if not self._files:
            raise StorageError(f"{path}: is not a bag: found no .mcap or .db3 file")
        self.topic_types: dict[str, str] = {}
        """The message type of each topic."""
        for storage_file in self._files.values():
            storage_file.scan_topics()
            self.topic_types |= storage_file.topic_types

    @property
    def damage(self) -> list[str]:
        """A description of each truncated or corrupt file that has been read so far."""
        return [f"{name} {file.damage}" for name, file in self._files.items() if file.damage]

    def read(
        self, topics: Collection[str], on_progress: FractionCallback = lambda fraction: None
    ) -> Iterator[StoredMessage]:
        """Yield the messages of `topics`, in the order in which they were written."""
        for file_index, file in enumerate(self._files.values()):

            def on_file_progress(fraction: float, file_index: int = file_index) -> None:
                on_progress((file_index + fraction) / len(self._files))

            for stored in file.read(topics, on_file_progress):
                yield _decompress_message(stored) if stored[2].startswith(ZSTD_MAGIC) else stored


def _decompress_message(stored: StoredMessage) -> StoredMessage:
    """Return a message that was compressed by itself, decompressed; unchanged if that fails."""
    try:
        with zstandard.ZstdDecompressor().stream_reader(stored[2]) as reader:
            return stored[0], stored[1], reader.read(zstandard.frame_content_size(stored[2]))
    except (zstandard.ZstdError, MemoryError):
        return stored


def _decompress_file(file: Path, temporary_directory: Path) -> Path:
    """Decompress `file` as far as possible, and return the path of the result."""
    uncompressed_path = temporary_directory / file.stem
    with (
        zstandard.open(file, "rb") as compressed,
        uncompressed_path.open("wb") as copy,
        contextlib.suppress(zstandard.ZstdError),
    ):
        shutil.copyfileobj(compressed, copy)
    return uncompressed_path


def _truncate_partial_page(database: Path, temporary_directory: Path) -> Path:
    """Return `database`, or a copy without its partial last page, which SQLite would zero-fill."""
    with database.open("rb") as file:
        page_size = int.from_bytes(file.read(18)[16:], "big")
    size = database.stat().st_size
    if not (excess_size := size % (65536 if page_size < 2 else page_size)):
        return database
    copy = shutil.copyfile(database, temporary_directory / f"cut-{database.name}")
    os.truncate(copy, size - excess_size)
    return copy


@contextlib.contextmanager
def open_storage(path: Path) -> Iterator[BagStorage]:
    """Yield the bag at `path`. Compressed files are decompressed into a temporary directory."""
    with tempfile.TemporaryDirectory(prefix="plumeswarm-") as temporary_directory:
        try:
            storage = BagStorage(path, Path(temporary_directory))
        except OSError as error:
            raise StorageError(f"{error.filename or path}: {error.strerror}") from None
        yield storage
