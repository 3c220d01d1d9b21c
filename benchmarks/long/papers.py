"""Both papers' experiments, whole: their tables, and how long each takes."""

import subprocess
import sys
import tempfile
import time

for paper in "jatmiko", "macedo":
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        command = [sys.executable, "-P", "-m", "plumeswarm", "reproduce", paper, "--out", out]
        subprocess.run(command, check=True)
        print(f"reproduce {paper}: {time.perf_counter() - started:.0f} s", flush=True)
