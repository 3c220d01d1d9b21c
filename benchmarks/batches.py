"""`compare`: two threads against one, and peak memory from 1,000 to 100,000 episodes."""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np

from plumeswarm import compare

ROUNDS = 4


def measure_command(*arguments):
    """Return the wall time (s) and peak memory (MB) of a command with a new `--out` directory."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-P", "-m", "plumeswarm", *map(str, arguments), "--out", out]
        start_time = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start_time, usage.ru_maxrss / 1024


def compare_thread_counts(scenario, strategy, seeds):
    """Print the speed-up of two threads. The counts alternate, since the machine's speed drifts."""
    compare(scenario, strategy, 2)
    rounds = []
    for jobs in [1, 2] * ROUNDS:
        wall, cpu = time.perf_counter(), time.process_time()
        compare(scenario, strategy, seeds, jobs=jobs)
        rounds.append([time.perf_counter() - wall, time.process_time() - cpu])
    (one, _), (two, cpu) = np.reshape(rounds, (ROUNDS, 2, 2)).sum(axis=0)
    print(
        f"{strategy} on {scenario}: {ROUNDS * seeds / one:.0f} episodes/s; "
        f"two threads: {one / two:.2f}x, with {cpu / two:.2f} cores busy"
    )


# Memory comes first: a child's peak starts from the size of its parent.
for count in 2, 1_000, 100_000:
    wall, peak = measure_command("compare", "field", "--seeds", count, "--jobs", 2)
    if count > 2:
        print(f"{count:,} episodes of field, with CSV and plots: {wall:.1f} s, {peak:.0f} MB")
compare_thread_counts("field", "surge-cast", 8_000)
compare_thread_counts("yard", "adaptive-niche-pso", 200)
