"""The compile cache never returns stale or damaged code."""

import subprocess
import sys

import pytest

from plumeswarm.jit.decorators import compile_cached, kernel


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("PLUMESWARM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


CALLER = """
from plumeswarm.jit.decorators import kernel
from callee import value
print(kernel(lambda: value() + 1)())
"""


def test_an_edited_callee_in_another_file_is_recompiled(tmp_path, cache_directory):
    def run_with(number):
        callee = f"from plumeswarm.jit.decorators import kernel\nvalue = kernel(lambda: {number})"
        (tmp_path / "callee.py").write_text(callee)
        process = subprocess.run(
            [sys.executable, "-B", tmp_path / "caller.py"], capture_output=True
        )
        return int(process.stdout), b"compiling" in process.stderr

    (tmp_path / "caller.py").write_text(CALLER)
    assert [run_with(1), run_with(1), run_with(5)] == [(2, True), (2, False), (6, True)]


HELPERS = {
    "vectorize": """
@numba.vectorize
def scale(x):
    return GAIN * x
""",
    "vectorize with a signature": """
@numba.vectorize(["float64(float64)"])
def scale(x):
    return GAIN * x
""",
    "overload": """
def scale(x): ...
@numba.extending.overload(scale)
def overload_scale(x):
    return lambda x: GAIN * x
""",
    "overload that reads a class attribute": """
class Settings:
    gain = GAIN
def scale(x): ...
@numba.extending.overload(scale)
def overload_scale(x):
    gain = Settings.gain
    return lambda x: gain * x
""",
    "register_jitable": """
@numba.extending.register_jitable
def scale(x):
    return GAIN * x
""",
    "jitclass": """
@numba.experimental.jitclass([])
class Amplifier:
    def __init__(self): ...
    def apply_gain(self, x):
        return GAIN * x
@numba.njit
def scale(x):
    return Amplifier().apply_gain(x)
""",
}


@pytest.mark.parametrize("helper", HELPERS)
def test_an_edited_numba_extension_is_recompiled(helper, cache_directory):
    def run_with(gain):
        namespace = {"__name__": "helper"}
        exec(f"import numba.experimental\n{HELPERS[helper]}".replace("GAIN", str(gain)), namespace)
        scale = namespace["scale"]
        return compile_cached(lambda: scale(10.0))()

    assert [run_with(2.0), run_with(8.0), run_with(2.0)] == [20.0, 80.0, 20.0]
    assert len(list(cache_directory.iterdir())) == 2 or helper == "jitclass"


OVERLOADED_METHOD = """
import sys
import numba
from plumeswarm.jit.decorators import kernel
GAIN = float(sys.argv[1])
numba.extending.overload_method(numba.types.Float, "amplify")(lambda x: lambda x: GAIN * x)
print(kernel(lambda x: x.amplify())(10.0))
"""


def test_an_edited_method_overload_is_recompiled(cache_directory):
    command = [sys.executable, "-c", OVERLOADED_METHOD]
    assert [float(subprocess.check_output([*command, gain])) for gain in "28"] == [20.0, 80.0]


@pytest.mark.parametrize("position", [0.0, 0.3, 0.6, 0.99])
def test_a_damaged_entry_is_recompiled_and_replaced(position, cache_directory):
    def compile_and_call():
        function = kernel(lambda x: 3 * x + 1)
        return function(4), sum(function.stats.cache_hits.values())

    assert compile_and_call() == (13, 0)
    (entry,) = cache_directory.iterdir()
    content = bytearray(entry.read_bytes())
    start = int(position * len(content))
    content[start : start + 512] = bytes(len(content[start : start + 512]))
    entry.write_bytes(content)
    assert [compile_and_call(), compile_and_call()] == [(13, 0), (13, 1)]


DRAWS = """
import sys
import numpy as np
from plumeswarm.core.rng import uniform
from plumeswarm.jit.decorators import kernel, make_record, record
layouts = {"a": record(rng=np.uint64, other=np.uint64), "b": record(other=np.uint64, rng=np.uint64)}
for name in sys.argv[1:]:
    holder = make_record(layouts[name], rng=7, other=9)
    print(kernel(lambda holder: uniform(holder, 0.0, 1.0))(holder), holder.other)
"""


def test_symbols_of_two_record_layouts_from_two_processes_do_not_collide(cache_directory):
    def run_with(*layouts):
        command = [sys.executable, "-c", DRAWS, *layouts]
        return subprocess.check_output(command, text=True).splitlines()

    separate = run_with("a") + run_with("b")
    assert separate[0] == separate[1]
    assert separate[0].endswith(" 9")
    assert run_with("a", "b") == separate
