"""Deferral of Ctrl-C and SIGTERM to a point at which stopping is safe."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

STRATEGY_GRACE_PERIOD_S = 2.0
"""After a deferred signal, the time after which a strategy that is still running is interrupted."""

_thread_state = threading.local()


@contextlib.contextmanager
def mark_interruptible() -> Iterator[None]:
    """Mark code that may never return, in which a repeated signal is not deferred."""
    _thread_state.is_interruptible = True
    try:
        yield
    finally:
        _thread_state.is_interruptible = False


@contextlib.contextmanager
def defer_interrupts() -> Iterator[Callable[[], bool]]:
    """Yield a function that returns whether SIGINT or SIGTERM has been received.

    If one has, KeyboardInterrupt is raised on exit, or after `STRATEGY_GRACE_PERIOD_S` in a
    `mark_interruptible` block.
    """
    received: list[int] = []
    repeat_timer = threading.Timer(
        STRATEGY_GRACE_PERIOD_S, lambda: signal.raise_signal(received[0])
    )
    repeat_timer.daemon = True

    def handle_signal(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:
            repeat_timer.start()
        elif getattr(_thread_state, "is_interruptible", False):
            raise KeyboardInterrupt

    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    previous_handlers = {number: signal.signal(number, handle_signal) for number in numbers}
    try:
        yield lambda: bool(received)
    finally:
        repeat_timer.cancel()
        if repeat_timer.is_alive():
            repeat_timer.join()
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
    if received:
        raise KeyboardInterrupt
