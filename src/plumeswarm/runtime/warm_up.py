"""Filling the compile cache before nodes start, so that their processes do not each compile."""

from plumeswarm.runtime import simulation_messages
from plumeswarm.runtime.controller import RobotController
from plumeswarm.scenario import Scenario
from plumeswarm.strategies.registry import resolve_strategy
from plumeswarm.world.world import World, validate_seed


def warm_up_controller(scenario: Scenario, seed: int) -> None:
    """Compile the scenario's strategy without calling it. Raise `InputError` if it is invalid."""
    RobotController(
        scenario.resolve_layout(seed), resolve_strategy(scenario), 0, validate_seed(seed)
    )


def warm_up_world(scenario: Scenario, seed: int) -> None:
    """Compile the world's step and its display. Raise `InputError` if it cannot be set up."""
    world = World(scenario.resolve_layout(seed), seed)
    world.advance()
    list(simulation_messages.make_atmosphere_messages(0, world.atmosphere))
