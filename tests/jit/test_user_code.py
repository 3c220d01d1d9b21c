"""Users' compiled code gets bounds checks and can be interrupted."""

import signal
import threading

import numba
import numpy as np
import pytest

from plumeswarm.jit.decorators import compile_cached, kernel


def compile_as_overload(function):
    def overloaded_function(values, index): ...

    numba.extending.overload(overloaded_function, strict=False)(lambda values, index: function)
    return overloaded_function


DECORATORS = [kernel, numba.njit, numba.extending.register_jitable, compile_as_overload]


@pytest.mark.parametrize("decorator", DECORATORS)
def test_a_helper_cannot_write_past_the_end_of_an_array(decorator):
    @decorator
    def set_element(values, index):
        values[index] = 1.0

    caller, memory = compile_cached(lambda values, i: set_element(values, i)), np.zeros(8)
    caller(memory[:4], 3)
    with pytest.raises(IndexError):
        caller(memory[:4], 4)
    assert memory.tolist() == [0, 0, 0, 1, 0, 0, 0, 0]


@pytest.mark.parametrize("decorator", DECORATORS)
def test_sigint_interrupts_an_endless_loop_in_a_helper(decorator):
    @decorator
    def count_forever(values, index):
        while values[1] >= 0:
            values[index] += 1

    def interrupt_when_running():
        while not counter[0]:
            pass
        signal.raise_signal(signal.SIGINT)

    caller, counter = compile_cached(lambda values, i: count_forever(values, i)), np.zeros(2)
    threading.Thread(target=interrupt_when_running, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        caller(counter, 0)


def test_polling_does_not_change_the_result_of_nested_loops_or_generators():
    @kernel
    def yield_integers(count):
        for number in range(count):  # noqa: UP028
            yield number

    @kernel
    def sum_products(count):
        total = 0
        for row in yield_integers(count):
            for column in range(count):
                total += row * column
        return total

    assert sum_products(1000) == (999 * 1000 // 2) ** 2
