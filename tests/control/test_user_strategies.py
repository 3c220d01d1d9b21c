"""A user's strategy cannot corrupt memory or block Ctrl-C."""

import io
import signal
import sys
import threading

import pytest
from helpers import wait_until

from plumeswarm import InputError, check, compare, run
from plumeswarm import strategies as s
from plumeswarm.experiments.executor import THREAD_NAME
from plumeswarm.utils import signals


def test_an_out_of_bounds_write_in_a_kernel_helper_is_reported():
    @s.kernel
    def record_position(memory, robot):
        memory.trail[robot.steps % 4] = robot.x

    @s.strategy(memory=s.record(trail=(float, 3)))
    def keep_trail(robot, params, memory):
        record_position(memory, robot)

    with pytest.raises(InputError, match="IndexError"):
        run("lab", keep_trail)
    assert "IndexError" in check(keep_trail)[0].fault


def loop_forever(robot):
    print("looping")
    while robot.max_speed > 0:
        s.drive(robot, 0.1, 0.0)


@pytest.fixture(params=[True, False], ids=["compiled", "plain"])
def make_endless(request, monkeypatch):
    """A factory for an endless strategy. The process receives SIGINT once it is in its loop."""

    def interrupt_when_looping():
        wait_until(lambda: "looping" in output.getvalue(), timeout=600)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    def make_strategy():
        monkeypatch.setattr(sys, "stdout", output)
        threading.Thread(target=interrupt_when_looping, daemon=True).start()
        return s.strategy(compiled=request.param)(loop_forever)

    output = io.StringIO()
    return make_strategy


def test_ctrl_c_stops_an_endless_strategy(make_endless):
    with pytest.raises(KeyboardInterrupt):
        run("lab", make_endless())


def test_ctrl_c_stops_an_endless_strategy_in_a_worker_thread(make_endless):
    def list_workers():
        return {thread for thread in threading.enumerate() if thread.name == THREAD_NAME}

    earlier_workers = list_workers()
    with pytest.raises(KeyboardInterrupt):
        compare("lab", make_endless(), 1, jobs=1)
    wait_until(lambda: list_workers() <= earlier_workers)


def test_ctrl_c_stops_an_endless_strategy_while_signals_are_deferred(make_endless, monkeypatch):
    monkeypatch.setattr(signals, "STRATEGY_GRACE_PERIOD_S", 0.01)
    with pytest.raises(KeyboardInterrupt), signals.defer_interrupts():
        run("lab", make_endless())


def test_repeated_signals_stay_deferred_outside_a_strategy():
    with pytest.raises(KeyboardInterrupt), signals.defer_interrupts() as is_interrupted:
        observed = [is_interrupted()]
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGINT:
            signal.raise_signal(number)
            observed.append(is_interrupted())
    assert observed == [False, True, True, True]
