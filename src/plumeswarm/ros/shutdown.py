"""How a process that spins nodes ends: on terminal signals, as an orphan, or with a hung step."""

import contextlib
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator

LAUNCHER_VARIABLE = "PLUMESWARM_LAUNCHER"
"""The ID of the process that started this one, if this one must not outlive it."""
LAUNCHER_POLL_PERIOD_S = 0.2
SHUTDOWN_TIMEOUT_S = 5.0


def terminate_with_launcher() -> None:
    """Send this process SIGTERM when its launcher exits, since a killed launcher sends nothing."""

    def watch_parent(launcher_id: int) -> None:
        while os.getppid() == launcher_id:
            time.sleep(LAUNCHER_POLL_PERIOD_S)
        os.kill(os.getpid(), signal.SIGTERM)

    if launcher := os.environ.get(LAUNCHER_VARIABLE):
        threading.Thread(target=watch_parent, args=[int(launcher)], daemon=True).start()


@contextlib.contextmanager
def terminate_on_terminal_signals() -> Iterator[None]:
    """Treat a closed terminal, Ctrl-Z and Ctrl-\\ as SIGTERM, so that motors get a stop command."""
    numbers = [
        number
        for number in (signal.SIGHUP, signal.SIGTSTP, signal.SIGQUIT)
        if signal.getsignal(number) is signal.SIG_DFL  # `nohup` keeps its effect
    ]
    for number in numbers:
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGTERM))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


@contextlib.contextmanager
def force_exit_if_hung() -> Iterator[None]:
    """End the process if the block outlasts SIGINT or SIGTERM by `SHUTDOWN_TIMEOUT_S`.

    Python's signal handlers do not run during a foreign call, so a thread reads the wake-up socket.
    """
    receiver, sender = socket.socketpair()
    has_ended = threading.Event()

    def watch_signals() -> None:
        while data := receiver.recv(1):
            if data[0] in (signal.SIGINT, signal.SIGTERM) and not has_ended.wait(
                SHUTDOWN_TIMEOUT_S
            ):
                print("plumeswarm: a strategy's step does not return; exiting", file=sys.stderr)
                os._exit(128 + data[0])

    thread = threading.Thread(target=watch_signals, daemon=True)
    sender.setblocking(False)
    previous_fd = signal.set_wakeup_fd(sender.fileno())
    thread.start()
    try:
        yield
    finally:
        has_ended.set()
        signal.set_wakeup_fd(previous_fd)
        sender.close()
        thread.join()
        receiver.close()
