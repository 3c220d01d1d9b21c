"""Emulated robots: the compiled firmware in simavr, behind pseudo-terminals.

The rig models each robot's MCUs, motors, encoders and sensors, and each port's radio channel. It
has no world model: the caller advances it, reads the track travel, and sets the sensor inputs.
"""

import cmath
import contextlib
import math
import os
import subprocess
import tempfile
import tty
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from plumeswarm.alfath.fleet import Fleet
from plumeswarm.alfath.protocol import FLEET_ID_BYTES, parse_defines
from plumeswarm.alfath.toolchain import build_rig
from plumeswarm.alfath.units import SUPPLY_VOLTS
from plumeswarm.core.mox_sensor import ppm_to_ratio
from plumeswarm.utils.package_data import FIRMWARE

BOARD = parse_defines((FIRMWARE / "board.h").read_text())
LEFT, RIGHT, MAIN = range(3)
"""The indices of a robot's MCUs."""

NOMINAL_VOLTS = 7.2
SONAR_RANGE_CM = 3, 600
"""The minimum and maximum range of an SRF08."""


class RigChannel:
    """One harness process: a radio channel and its robots, on a pseudo-terminal at `device`."""

    def __init__(self, fleet: Fleet, port: int, device: Path, seed: int) -> None:
        build_directory, radio, robot_indices = build_rig(), fleet.ports[port], fleet.channels[port]
        programs = [build_directory / name for name in ("rig", "main.elf", "wheel.elf")]
        settings = radio.baud, radio.turnaround, seed % 2**31, len(fleet.body.sonars_deg)
        self._process = subprocess.Popen(
            [*map(str, (*programs, *settings, *map(fleet.get_radio_id, robot_indices)))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # ignores the parent's Ctrl-C; exits at EOF on stdin
        )
        self.device, self.collision_count = device, 0
        self._pending_commands: list[str] = []
        self._pty_descriptors: tuple[int, ...] = ()
        self.robots = {n: RigRobot(fleet, n, self, slot) for slot, n in enumerate(robot_indices)}
        self.connect_port()

    def connect_port(self) -> None:
        """Create the pseudo-terminal and its link at `device`."""
        self._pty_descriptors = master, slave = os.openpty()
        tty.setraw(slave)
        os.set_blocking(master, False)
        self.device.symlink_to(os.ttyname(slave))

    def disconnect_port(self) -> None:
        """Remove the port, like unplugging a USB adapter."""
        self.device.unlink(missing_ok=True)
        for descriptor in self._pty_descriptors:
            os.close(descriptor)
        self._pty_descriptors = ()

    def set_noise(self, probability: float) -> None:
        """Drop or corrupt each byte with `probability`, independently for each receiver."""
        self.queue_command("noise", 0, 0, probability)

    def queue_command(self, name: str, slot: int, part: int, value: float) -> None:
        """Queue a command for the harness; `firmware/rig/rig.c` lists them."""
        self._pending_commands.append(f"{name} {slot} {part} {float(value)}\n")

    def advance(self, milliseconds: int) -> None:
        """Transmit the host's output, simulate `milliseconds`, and deliver the host's input."""
        with contextlib.suppress(BlockingIOError):
            for byte in os.read(self._pty_descriptors[0], 4096) if self._pty_descriptors else b"":
                self.queue_command("send", 0, 0, byte)
        self.queue_command("run", 0, 0, milliseconds)
        lines, self._pending_commands = self._pending_commands, []
        requests, responses = self._process.stdin, self._process.stdout
        assert requests and responses
        requests.writelines(lines)
        requests.flush()
        if not (response := responses.readline()):
            raise RuntimeError(f"the rig's harness ended with status {self._process.wait()}")
        received, collisions, *tracks = response.split()
        with contextlib.suppress(BlockingIOError):  # the host is not reading
            if self._pty_descriptors and received[1:]:
                os.write(self._pty_descriptors[0], bytes.fromhex(received[1:]))
        self.collision_count, values = int(collisions), map(float, tracks)
        for robot in self.robots.values():
            left, right = ([next(values) for _ in range(3)] for _ in range(2))
            robot.travel, robot.speed, robot.duty = zip(left, right, strict=True)

    def close(self) -> None:
        """Terminate the harness."""
        self.disconnect_port()
        self._process.communicate()


class RigRobot:
    """One emulated robot with the fleet file's parameters, initially warm and in clean air."""

    travel: tuple[float, ...] = (0.0, 0.0)
    """The true signed distances of the left and right tracks, m."""
    speed: tuple[float, ...] = (0.0, 0.0)
    duty: tuple[float, ...] = (0.0, 0.0)

    def __init__(self, fleet: Fleet, robot_index: int, channel: RigChannel, slot: int) -> None:
        self.channel, self._slot = channel, slot
        self._body, self._config, self._r0 = (
            fleet.body,
            fleet.robots[robot_index],
            fleet.get_r0(robot_index),
        )
        self._north_deg = 90.0 if fleet.north_deg is None else fleet.north_deg
        for side, ticks in enumerate(self._config.ticks_per_metre):
            self.set_input("ticks_per_metre", ticks, side)
        self.set_fleet_id(fleet.get_fleet_id())
        start = self._config.start
        self.set_heading(math.radians((start and start.heading_deg) or 0.0))
        self.set_gas(0.0, 0.0)
        self.set_battery(NOMINAL_VOLTS)

    def set_input(self, name: str, value: float = 1, part: int = MAIN) -> None:
        """Set the harness input `name` of `part`. A `value` of 0 clears a fault.

        Robot faults: `radio_cut`, `compass_hung`. Sonar: `sonar_hung`. Track: `load` (a fraction of
        the stall torque), `encoder_broken`. MCU: `frozen` (its clock stops), `hang` (an infinite
        loop), `reset` (1 for a power cycle, 0 for the reset pin).
        """
        self.channel.queue_command(name, self._slot, part, value)

    def set_fleet_id(self, fleet_id: int) -> None:
        """Write `fleet_id` to the EEPROM, which the firmware reads 0.2 s after a reset."""
        for offset, byte in enumerate(
            fleet_id.to_bytes(FLEET_ID_BYTES, "little"), BOARD.EEPROM_FLEET_ID
        ):
            self.set_input("eeprom", byte, offset)

    def set_resistance(self, left: float, right: float) -> None:
        """Set Rs of the gas sensors, in ohms."""
        load = self._body.load_ohm
        self.set_input("analogue", load / (load + left), BOARD.ADC_GAS_LEFT)
        self.set_input("analogue", load / (load + right), BOARD.ADC_GAS_RIGHT)

    def set_gas(self, left: float, right: float) -> None:
        """Set the gas sensors to their steady state at these concentrations, in ppm."""
        sheet = self._body.gas_sheet
        ratios = [ppm_to_ratio(ppm, sheet.air, sheet.a, sheet.b) for ppm in (left, right)]
        self.set_resistance(ratios[0] * self._r0[0], ratios[1] * self._r0[1])

    def set_heading(self, heading: float) -> None:
        """Set the compass for `heading`, in rad in `map`."""
        self.set_input("compass", round(10 * (self._north_deg - math.degrees(heading))) % 3600)

    def set_ranges(self, metres: Sequence[float]) -> None:
        """Set the true range of each sonar, in m; infinite for no obstacle."""
        nearest, farthest = SONAR_RANGE_CM
        for k, cm in enumerate(100 * distance for distance in metres):
            self.set_input("sonar", round(max(cm, nearest)) if cm <= farthest else 0, k)

    def set_wind(self, forward: float, left: float) -> None:
        """Set the air velocity relative to the robot, in m/s in the robot frame."""
        speed, source_bearing = cmath.polar(-complex(forward, left))
        vane = (self._config.vane_offset_deg - math.degrees(source_bearing)) / 360 % 1
        self.set_input("analogue", speed / self._body.anemometer_full_scale, BOARD.ADC_WIND_SPEED)
        self.set_input("analogue", vane, BOARD.ADC_WIND_VANE)

    def set_battery(self, volts: float) -> None:
        """Set the supply voltage of the motors, which the ADC also measures."""
        self.set_input("volts", volts)
        self.set_input(
            "analogue", volts / self._body.battery_divider / SUPPLY_VOLTS, BOARD.ADC_BATTERY
        )


class Rig:
    """Emulates every Al-Fath of `fleet`. Pass `port` to the bridge, and call `advance`."""

    def __init__(self, fleet: Fleet, seed: int = 0) -> None:
        self._port_directory = tempfile.TemporaryDirectory(prefix="plumeswarm-rig-")
        self.channels = [
            RigChannel(fleet, port, Path(self._port_directory.name, f"radio_{port}"), seed + port)
            for port in fleet.channels
        ]
        self.robots = {n: robot for c in self.channels for n, robot in c.robots.items()}
        self.port = ",".join(str(channel.device) for channel in self.channels)
        self.time_ns = 0

    def advance(self, seconds: float) -> None:
        """Simulate every MCU for `seconds`, rounded to whole milliseconds."""
        milliseconds = round(seconds * 1000)
        for channel in self.channels:
            channel.advance(milliseconds)
        self.time_ns += milliseconds * 10**6

    def close(self) -> None:
        """Terminate the harnesses, and remove the ports."""
        for channel in self.channels:
            channel.close()
        self._port_directory.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
