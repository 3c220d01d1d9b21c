"""Coupling of a `World` to the firmware rig: track travel moves bodies, readings feed sensors."""

import math
from collections.abc import Iterator

import numpy as np

from plumeswarm.alfath.fleet import Fleet
from plumeswarm.alfath.rig import Rig
from plumeswarm.core.geometry import rotate_vector
from plumeswarm.scenario import Scenario, load_scenario
from plumeswarm.vision.config import TrackerConfig
from plumeswarm.vision.render import Renderer
from plumeswarm.world.world import World

STEP_NS = 20_000_000
FRAME_NS = 100_000_000


class TwinWorld:
    """The emulated robots in a `World` with the plume and start poses of a batch run of `seed`."""

    def __init__(
        self, scenario: Scenario, seed: int, fleet: Fleet, cameras: TrackerConfig, rig: Rig
    ) -> None:
        overrides = {
            "sensors.sonar.angles_deg": list(fleet.body.sonars_deg),
            "task.close_found": False,  # only the referee scores, and it uses measured poses
        }
        self.world = World(load_scenario(scenario, overrides), seed, external_motion=True)
        self.rig, self.cameras_covered = rig, False
        self._track_widths = np.array([robot.track_width for robot in fleet.robots])
        self._travel = np.zeros((len(fleet.robots), 2))
        self._sonar_count, radius = len(fleet.body.sonars_deg), scenario.robots.radius
        self._renderers = [Renderer(cameras, k, radius) for k in range(len(cameras.cameras))]
        for limit in "max_speed", "max_turn_rate", "max_acceleration", "max_turn_acceleration":
            self.world.bodies[limit] = math.inf  # the emulated motors limit the motion
        self._write_sensor_inputs()

    def step(self) -> None:
        """Advance by `STEP_NS`. Against a wall the tracks slip, and the encoders keep counting."""
        world, dt = self.world, STEP_NS / 1e9
        self.rig.advance(dt)
        travel = np.array([self.rig.robots[index].travel for index in range(len(self._travel))])
        left, right = (travel - self._travel).T / dt
        self._travel = travel
        world.commands["forward"] = (left + right) / 2
        world.commands["turn"] = (right - left) / self._track_widths
        world.move_bodies(dt)
        for index, heading in enumerate(world.state.poses["heading"].tolist()):
            self.rig.robots[index].set_heading(heading)
        for _ in range((self.rig.time_ns - world.time_ns) // world.scenario.task.dt_ns):
            world.advance()
            self._write_sensor_inputs()

    def _write_sensor_inputs(self) -> None:
        for index, reading in enumerate(self.world.observe()):
            robot, pose = self.rig.robots[index], self.world.state.poses[index]
            robot.set_gas(reading.gas_left, reading.gas_right)
            robot.set_heading(pose.heading)
            robot.set_ranges(reading.ranges[: self._sonar_count].tolist())
            forward, left = rotate_vector(reading.wind_x, reading.wind_y, -pose.heading)
            robot.set_wind(forward - pose.forward, left)

    def render_frames(self) -> Iterator[np.ndarray]:
        """Yield each camera's BGR frame if the time is a multiple of `FRAME_NS`."""
        if self.rig.time_ns % FRAME_NS == 0:
            for renderer in self._renderers:
                frame = renderer.render(self.world.poses)
                yield np.zeros_like(frame) if self.cameras_covered else frame
