"""The base station: every radio channel of a fleet, and the switch that arms it.

It has no clock and no thread. Its owner calls `poll_radio` every few milliseconds.
"""

import math
import struct

from plumeswarm.alfath.fleet import Fleet
from plumeswarm.alfath.link_monitor import LinkMonitor
from plumeswarm.alfath.protocol import BITS_PER_BYTE, COMMAND, READING, WIRE, encode_frame
from plumeswarm.alfath.robot_proxy import MAX_READING_AGE_S, RobotProxy
from plumeswarm.alfath.serial_link import SerialLink
from plumeswarm.runtime.safety import ArmSwitch, Interlock, SafetyLimits
from plumeswarm.utils.errors import InputError

ENCODER_LATENCY_S = 0.02
"""The mean age of a reading's encoder counts when it is sent."""
REPLY_MARGIN_S = 0.015
"""Extra time for the last robot's reply: a busy host or a slow adapter delays a whole cycle."""


class RadioChannel:
    """One radio's cycle: a broadcast of all setpoints, then each robot's reply in its slot."""

    def __init__(self, fleet: Fleet, port: int, device: str, robots: list[RobotProxy]) -> None:
        self.fleet_id, baud = fleet.get_fleet_id(), fleet.ports[port].baud
        self.radio, self.robots = SerialLink(device, baud, self.fleet_id), robots
        self.monitor = LinkMonitor(self.fleet_id, baud, robots)
        self._query_time = -math.inf
        self.schedule = fleet.compute_schedule(port)
        self._body = fleet.body
        self._range_format = struct.Struct(f"<{len(fleet.body.sonars_deg)}H")
        self._slots = {robot.id: slot for slot, robot in enumerate(robots)}
        self.broadcast_count = 0
        self._broadcast_times = [-math.inf] * 256

    @property
    def _sequence(self) -> int:
        return self.broadcast_count % 256

    def poll_radio(self, now: float) -> None:
        """Receive pending messages, and broadcast if the last slot has ended by `now` (s)."""
        for message in self.radio.receive_messages(now):
            self._on_message(message, now)
        broadcast_time = self._broadcast_times[self._sequence]
        has_last_reply = self.robots[-1].reading_times[-1] > broadcast_time - ENCODER_LATENCY_S
        cycle_s = self.schedule.cycle_s + (0.0 if has_last_reply else REPLY_MARGIN_S)
        if 0 <= now - max(broadcast_time, self._query_time) < cycle_s:
            return
        if query := self.monitor.get_due_query(now):
            self._query_time = now
            self.radio.send_messages(query)
        else:
            self._query_time = -math.inf
            self.broadcast_count += 1
            self._broadcast_times[self._sequence] = now
            setpoints = b"".join(robot.pack_setpoint(now) for robot in self.robots)
            self.radio.send_messages(self._pack_header() + setpoints)

    def _pack_header(self) -> bytes:
        return COMMAND.pack_message(
            sequence=self._sequence,
            fleet_id=self.fleet_id,
            slot_ms=self.schedule.slot_ms,
            sonar_count=len(self._body.sonars_deg),
            guard_mask=self._body.guard_mask,
        )

    def _on_message(self, message: bytes, now: float) -> None:
        """Timestamp a reading by the broadcast that it replies to, so buffering adds no error."""
        reading = READING.unpack_message(message, self._range_format.size)
        if not (reading and reading.version == WIRE.PROTOCOL_VERSION and reading.id in self._slots):
            self.monitor.on_message(message, now)
            return
        slot, broadcast_time = self._slots[reading.id], self._broadcast_times[reading.sequence]
        slot_offset_s = self.schedule.broadcast_s + slot * self.schedule.slot_ms / 1000
        robot, time = self.robots[slot], broadcast_time + slot_offset_s - ENCODER_LATENCY_S
        is_duplicate = time <= robot.reading_times[-1] < now + MAX_READING_AGE_S
        if broadcast_time <= now < time + MAX_READING_AGE_S and not is_duplicate:
            robot.on_reading(time, reading, self._range_format.unpack_from(message, READING.size))

    def close(self) -> None:
        """Send a stop for a whole cycle, since replies may occupy the channel; close the port."""
        stop_message = self._pack_header()
        airtime_s = len(encode_frame(stop_message)) * BITS_PER_BYTE / self.radio.baud
        self.radio.send_messages(*[stop_message] * math.ceil(self.schedule.cycle_s / airtime_s))
        self.radio.close()


class BaseStation(ArmSwitch):
    """A fleet's Al-Faths, which start disarmed. `port` replaces the fleet's devices."""

    def __init__(
        self, fleet: Fleet, limits: SafetyLimits, port: str = "", interlock: Interlock | None = None
    ) -> None:
        super().__init__(interlock or Interlock())
        self.fleet = fleet
        self.robots = {
            index: RobotProxy(fleet, index, limits, self.interlock) for index in fleet.alfaths
        }
        groups = fleet.channels
        devices = port.split(",") if port else [fleet.ports[index].device for index in groups]
        if len(devices) != len(groups):
            raise InputError(
                f"port: names {len(devices)} devices, but {fleet.origin} uses {len(groups)}"
            )
        self.channels = [
            RadioChannel(fleet, port_index, device.strip(), [self.robots[i] for i in indices])
            for (port_index, indices), device in zip(groups.items(), devices, strict=True)
        ]

    def poll_radio(self, now: float) -> None:
        """Check the emergency stop, then receive and broadcast on every channel at `now` (s)."""
        self.interlock.poll_latch()
        for channel in self.channels:
            channel.poll_radio(now)

    def set_armed(self, armed: bool) -> bool:
        """Arm or disarm every robot. Return False if the interlock refuses to arm."""
        success = super().set_armed(armed)
        for robot in self.robots.values():
            robot.set_armed(self.armed)
        return success

    def close(self) -> None:
        """Stop and disarm every robot, and close the ports."""
        self.set_armed(False)
        for channel in self.channels:
            channel.close()
