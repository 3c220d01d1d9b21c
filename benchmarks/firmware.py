"""The compiled firmware in the rig: speed control, stop times, radio, memory and CPU cost."""

import os
import subprocess
import sys
import time
from pathlib import Path

sys.path.extend(str(Path(__file__).parents[1] / part) for part in ("tests", "tests/alfath"))

from rigs import RigWithStation, make_fleet
from test_channel import measure_link
from test_firmware_stops import measure_stop_time
from test_motion import drive_square, measure_speeds_under_load

from plumeswarm import load_scenario
from plumeswarm.alfath.message_adapter import MessageAdapter
from plumeswarm.alfath.toolchain import build_rig
from plumeswarm.messages.topics import serialise_message

subprocess.run(["avr-size", "main.elf", "wheel.elf"], cwd=build_rig(), check=True)

for speed in 0.05, 0.1, 0.25:
    second = abs(measure_speeds_under_load(speed, 0.25, window_s=1) / speed - 1)
    quarter = abs(measure_speeds_under_load(speed, 0.25) / speed - 1)
    print(
        f"load step at {speed} m/s: worst second {second.max():.1%}, worst quarter second "
        f"{quarter.max():.1%}, and {quarter[15:].max():.1%} from 0.15 s on"
    )

with RigWithStation(make_fleet()) as rig:
    drive_square(rig)
    print(f"1 m square closes within {abs(rig.position[0] - (1 + 1j)) * 1000:.1f} mm")

for fault in "killed", "radio_cut", "hang", "frozen":
    worst = max(measure_stop_time(fault, phase=step / 100) for step in range(14))
    print(f"{fault}: at rest after {worst:.2f} s at worst")

for noise, seconds in (0, 10), (0.01, 200):
    rates, error_count, collisions = measure_link(noise, seconds, seed=1000)
    print(
        f"{noise:.0%} bad bytes: {rates} readings/s, {error_count} wrong, "
        f"{collisions} collided bytes"
    )

SECONDS = 40
before = os.times()
with RigWithStation(make_fleet(3)) as rig:
    adapter, start_time = (
        MessageAdapter(rig.accelerate_to(0.1).station, load_scenario("lab"), True, True),
        time.process_time(),
    )
    for _ in range(SECONDS * 5):
        rig.run(0.2, (0.1, 0.3))
        for _, message in adapter.make_step_messages(rig.time_ns):
            serialise_message(message)
    python_seconds = time.process_time() - start_time
harness_seconds = sum(os.times()[2:4]) - sum(before[2:4])
print(
    f"three driving robots at real time: {harness_seconds / SECONDS:.1%} of a core in simavr, "
    f"{python_seconds / SECONDS:.1%} in the rig's Python, the station and its messages"
)
