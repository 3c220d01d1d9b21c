"""Shared test helpers."""

import json
import subprocess
import sys
import time
from pathlib import Path

from plumeswarm import load_scenario

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples" / "upwind_or_join.py"
STRICT_MAIN = """
import runpy, warnings
for category in DeprecationWarning, PendingDeprecationWarning, FutureWarning:
    warnings.filterwarnings("error", category=category, module="plumeswarm")
runpy.run_module("plumeswarm", run_name="__main__", alter_sys=True)
"""
"""`python -m plumeswarm` with our deprecations as errors; `-W` cannot match a package prefix."""


def run_command(*arguments, timeout=300, **options):
    """Run the CLI in a subprocess and return the CompletedProcess."""
    command = [sys.executable, "-P", "-c", STRICT_MAIN]
    command += map(str, arguments)
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)


def run_json_command(*arguments, **options):
    """Run a command with --json, assert that it succeeds, and return the parsed output."""
    process = run_command(*arguments, "--json", **options)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def get_error_message(*arguments, **options):
    """Run a command, assert that it exits with status 2, and return its one-line error."""
    process = run_command(*arguments, **options)
    lines = [line for line in process.stderr.splitlines() if "plumeswarm: compiling" not in line]
    assert (process.returncode, len(lines), process.stdout) == (2, 1, ""), process.stderr
    return lines[0]


def wait_until(condition, timeout=120):
    """Poll `condition` and return its first truthy value. Fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"condition not met within {timeout} s"
        time.sleep(0.01)
    return value


def make_room(**overrides):
    """Return a 10 m square with steady wind and no source. `robots__count` sets `robots.count`."""
    defaults = {"arena": {"size": [10, 10]}, "wind": {"meander_deg": 0}}
    return load_scenario(defaults, {key.replace("__", "."): v for key, v in overrides.items()})


def make_regions_at(*points):
    """Return start regions or sources at fixed (x, y) points."""
    return [{"x": x, "y": y} for x, y in points]


def apply_command(world, steps=1, **fields):
    """Advance `world` by `steps`, with `fields` set in every robot's command."""
    for name, value in fields.items():
        world.commands[name] = value
    for _ in range(steps):
        world.advance()
