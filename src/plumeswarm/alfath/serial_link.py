"""A non-blocking serial connection to a radio, which reopens its port after a failure."""

import contextlib
import errno
import math
import os
from collections.abc import Iterator

import serial

from plumeswarm.alfath.protocol import FrameParser, encode_frame

REOPEN_INTERVAL_S = 0.5
READ_SIZE_BYTES = 4096


class SerialLink:
    """Sends and receives framed messages. `error` is empty while the port is open."""

    def __init__(self, device: str, baud: int, fleet_id: int) -> None:
        self.device, self.baud = device, baud
        self.error = "not opened yet"
        self.parser = FrameParser(fleet_id)
        self._port: serial.Serial | None = None
        self._last_open_time = -math.inf

    @contextlib.contextmanager
    def _catch_port_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # pyserial raises platform-specific exception types
            error_number = getattr(error, "errno", None)
            self.error = os.strerror(error_number) if error_number else str(error)
            if error_number in (errno.EAGAIN, errno.EBUSY):
                self.error = "in use by another program"
            self.close()

    def receive_messages(self, now: float) -> list[bytes]:
        """Return the messages received since the last call. `now` (s) times the reopening."""
        data = b""
        with self._catch_port_errors():
            if self._port is None and abs(now - self._last_open_time) >= REOPEN_INTERVAL_S:
                self._last_open_time = now
                self._port = serial.Serial(
                    self.device, self.baud, timeout=0, write_timeout=0, exclusive=True
                )
                self.error = ""
            if self._port:
                data = self._port.read(READ_SIZE_BYTES)
        return list(self.parser.parse_bytes(data)) if data else []

    def send_messages(self, *messages: bytes) -> None:
        """Send `messages` immediately, discarding any output that is still buffered."""
        with self._catch_port_errors():
            if self._port:
                if self._port.out_waiting:
                    self._port.reset_output_buffer()
                self._port.write(b"".join(map(encode_frame, messages)))

    def close(self) -> None:
        """Close the port."""
        port, self._port = self._port, None
        with contextlib.suppress(OSError):
            if port:
                port.close()
