"""Recording, reporting and replaying; and the report of a one-hour bag of 14 robots at 10 Hz.

The hour is 30 recorded seconds of `hall`, repeated with new stamps. They are far longer than a
compressed chunk, so the bag is as large as a real one.
"""

import os
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from plumeswarm.bags.storage_reader import open_storage
from plumeswarm.bags.writer import BagWriter

RECORDED_S, HOUR_S = 30, 3600
ONCE = ("/run/info", "/map", "/truth/sources", "/run/result")
UNSTAMPED = ("/markers", "/tf", "/truth/events")


def timed(label, *arguments):
    started = time.perf_counter()
    command = [sys.executable, "-P", "-m", "plumeswarm", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    print(
        f"{label}: {time.perf_counter() - started:.1f} s "
        f"({usage.ru_utime + usage.ru_stime:.1f} s of CPU), {usage.ru_maxrss / 1024:.0f} MB"
    )


def repeat(short, hour):
    with open_storage(short) as storage:
        rows, kinds = list(storage.read(storage.topic_types)), storage.topic_types
    bag, count = BagWriter(hour), 0
    for start in range(0, HOUR_S, RECORDED_S):
        for topic, time_ns, data in rows:
            if (start and topic in ONCE) or (time_ns >= RECORDED_S * 10**9 and topic not in ONCE):
                continue
            time_ns = 0 if topic in ONCE else time_ns + start * 10**9
            if topic not in ONCE + UNSTAMPED:
                data = data[:4] + struct.pack("<iI", *divmod(time_ns, 10**9)) + data[12:]
            bag.write(topic, kinds[topic], time_ns, data)
            count += 1
        bag.flush_if_due()
    bag.close()
    return count


with tempfile.TemporaryDirectory() as scratch:
    short, hour = Path(scratch, "short"), Path(scratch, "hour")
    hall = [
        "hall",
        "--seed",
        1001,
        "--set",
        "task.dt=0.1",
        "--set",
        f"task.time_limit={RECORDED_S}",
    ]
    timed("run, with any compiling", "run", *hall)
    timed(f"run --out, {RECORDED_S} s of 14 robots at 10 Hz", "run", *hall, "--out", short)
    timed("report of that", "report", short)
    timed("replay --strategy of that", "replay", short, "--strategy", "upwind-niche-pso")
    hour.mkdir()
    messages = repeat(short, hour)
    timed(f"report of one hour ({messages:,} messages)", "report", hour)
    for file in "run_0.mcap", "report.html":
        print(f"  {file}: {(hour / file).stat().st_size / 1e6:.1f} MB")
