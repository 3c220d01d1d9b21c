"""Wall time of whole commands: cold, warm and through ROS."""

import json
import os
import subprocess
import sys
import tempfile
import time


def timed(cache, *arguments):
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-P", "-m", "plumeswarm", *arguments],
        env=os.environ | {"PLUMESWARM_CACHE": cache},
        capture_output=True,
        check=True,
    )
    return time.perf_counter() - started, done.stdout


with tempfile.TemporaryDirectory() as cache:
    hall = ["run", "hall", "--seed", "1000", "--json"]
    print(f"--help: {timed(cache, '--help')[0]:.2f} s")
    print(f"run hall, first: {timed(cache, *hall)[0]:.1f} s")
    print(f"run hall, warm: {timed(cache, *hall)[0]:.2f} s")
    timed(cache, *hall, "--ros", "--set", "task.time_limit=1")
    wall, printed = timed(cache, *hall, "--ros")
    print(f"run hall --ros, start-up included: {json.loads(printed)['time'] / wall:.0f}x real time")
