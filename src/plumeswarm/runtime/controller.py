"""One robot's controller as a function from input messages to output messages."""

from collections.abc import Iterator, Mapping

import numpy as np

from plumeswarm.control.controllers import make_controllers, reset_controllers
from plumeswarm.control.step_compiler import make_step, run_control_step, wrap_strategy_errors
from plumeswarm.control.strategy import Strategy
from plumeswarm.messages.robot import get_input_names, make_output_messages, read_input
from plumeswarm.messages.topics import Message
from plumeswarm.scenario import Scenario
from plumeswarm.world.radio import clear_beacons


class RobotController:
    """Runs the batch engine's compiled step for one robot. The constructor compiles all of it."""

    def __init__(self, scenario: Scenario, strategy: Strategy, robot_index: int, seed: int) -> None:
        self.strategy = strategy
        self.start_ns = 0
        """The stamp at which the run began; a physical run's clock does not start at zero."""
        self.controllers = make_controllers(scenario, strategy, [robot_index])
        self.inputs = get_input_names(len(scenario.sensors.sonar.angles_deg))
        self._step = make_step(strategy, self.controllers)
        tables = np.zeros((1, scenario.robots.count, strategy.beacon.itemsize), np.uint8)
        clear_beacons(tables)
        self._received_beacons = tables[0]
        # This compiles the stages around the strategy without calling it, as it may keep state.
        run_control_step(lambda *_: None, self.controllers, 0, self._received_beacons)
        reset_controllers(self.controllers, seed)

    def step(self, time_ns: int, inputs: Mapping[str, Message]) -> Iterator[tuple[str, Message]]:
        """Run one step on a message for each of `inputs`, and return the outputs by name."""
        robot = self.controllers.robots[0]
        robot.time = (time_ns - self.start_ns) / 1e9
        for name, message in inputs.items():
            read_input(name, message, robot, self._received_beacons)
        with wrap_strategy_errors(self.strategy):
            run_control_step(self._step, self.controllers, 0, self._received_beacons)
        return make_output_messages(time_ns, self.controllers, 0, self.strategy)

    def get_state(self) -> dict[str, int | float]:
        """Return the beacon's `niche`, `role` and `best`, and any integer `phase` in memory."""
        beacon = self.controllers.beacons[0].view(self.strategy.beacon)[0]
        state = {name: beacon[name].item() for name in ("niche", "role", "best")}
        memory = self.controllers.memories[0].view(self.strategy.memory)[0]
        if "phase" in (memory.dtype.names or ()) and isinstance(memory["phase"], np.integer):
            state["phase"] = memory["phase"].item()
        return state
