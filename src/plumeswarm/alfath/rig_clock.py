"""Lock step between a rig and a `doctor` or `calibrate` process, over a Unix socket.

The socket is beside the rig's port. The client sends a duration, and the server simulates it and
replies with the simulated time. A loaded machine therefore slows both down, and no timeout expires.
"""

import contextlib
import os
import select
import socket
import struct
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from plumeswarm.alfath.fleet import Fleet
from plumeswarm.alfath.standalone_session import StandaloneSession
from plumeswarm.utils.errors import HardwareError

if TYPE_CHECKING:
    from plumeswarm.alfath.rig import Rig

SOCKET_NAME = "plumeswarm-clock"
SECONDS = struct.Struct("d")
FREE_RUN_STEP_S = 0.005
IDLE_WAIT_S = 0.05
SERVER_TIMEOUT_S = 120.0


class ClockServer:
    """Advances `rig` no faster than real time: as its clients request, or freely without any."""

    def __init__(self, rig: "Rig") -> None:
        self._rig, self._due_time = rig, time.monotonic()
        self._clients: list[socket.socket] = []
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._path = rig.channels[0].device.with_name(SOCKET_NAME)
        with contextlib.chdir(self._path.parent):  # a socket's path is limited to 107 bytes
            self._listener.bind(SOCKET_NAME)
        self._listener.listen()

    def serve_step(self) -> None:
        """Serve the pending requests, or advance by one free-running step if there is no client."""
        timeout = IDLE_WAIT_S if self._clients else 0.0
        for connection in select.select([self._listener, *self._clients], [], [], timeout)[0]:
            if connection is self._listener:
                self._clients.append(self._listener.accept()[0])
                continue
            try:
                self._advance_rig(*SECONDS.unpack(connection.recv(SECONDS.size)))
                connection.send(SECONDS.pack(self._rig.time_ns / 1e9))
            except (ConnectionError, struct.error):  # the client has exited
                self._clients.remove(connection)
                connection.close()
        if not self._clients:
            self._advance_rig(FREE_RUN_STEP_S)

    def _advance_rig(self, seconds: float) -> None:
        self._rig.advance(seconds)
        now = time.monotonic()
        self._due_time = max(self._due_time + seconds, now - IDLE_WAIT_S)
        time.sleep(max(0.0, self._due_time - now))

    def close(self) -> None:
        """Remove the socket, and close every connection."""
        self._path.unlink()
        for connection in self._listener, *self._clients:
            connection.close()


@contextlib.contextmanager
def open_session(fleet: Fleet, port: str = "") -> Iterator[StandaloneSession]:
    """Yield a session for `fleet`, on simulated time if its port is a served rig's."""
    with contextlib.ExitStack() as stack:
        session = stack.enter_context(StandaloneSession(fleet, port))
        channels = session.station.channels
        path = Path(channels[0].radio.device).parent / SOCKET_NAME if channels else None
        if path and os.access(path, os.F_OK) and path.is_socket():
            connection = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
            connection.settimeout(SERVER_TIMEOUT_S)
            now = 0.0

            def advance_time(seconds: float) -> None:
                nonlocal now
                try:
                    connection.send(SECONDS.pack(seconds))
                    (now,) = SECONDS.unpack(connection.recv(SECONDS.size))
                except (OSError, struct.error):
                    raise HardwareError(f"{path}: `plumeswarm practise` has stopped") from None

            with contextlib.chdir(path.parent):
                connection.connect_ex(SOCKET_NAME)  # a failure is reported by the first send
            advance_time(0.0)
            session.clock, session.sleep = lambda: now, advance_time
        yield session
