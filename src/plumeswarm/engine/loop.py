"""The compiled episode loop. It takes the strategy as a function pointer, so it compiles once."""

from collections.abc import Callable
from typing import Any

import numba

from plumeswarm.control.controllers import (
    ControllerArray,
    load_readings,
    reset_controllers,
    store_commands,
)
from plumeswarm.control.step_compiler import Step, get_step_signature, run_control_step
from plumeswarm.jit.decorators import Array, inline_kernel, kernel
from plumeswarm.world.atmosphere import Atmosphere
from plumeswarm.world.radio import get_table_index
from plumeswarm.world.state import WorldState, reset_world, step_world

_run_control_step = inline_kernel(run_control_step)


@kernel
def run_steps(
    step: Step,
    controllers: ControllerArray,
    state: WorldState,
    atmosphere: Atmosphere,
    max_steps: int,
) -> None:
    """Alternate the controllers and the world until the episode is done, or for `max_steps`."""
    for _ in range(max_steps):
        if state.clock.done:
            return
        load_readings(controllers, state.readings)
        for index in range(controllers.robots.size):
            received = state.radio.received[get_table_index(state.radio, index)]
            _run_control_step(step, controllers, index, received)
        store_commands(controllers, state.commands, state.beacons)
        step_world(state, atmosphere)


@kernel
def run_seeds(
    step: Step,
    controllers: ControllerArray,
    state: WorldState,
    atmosphere: Atmosphere,
    seeds: Array,
    scores: Array,
    declarations: Array,
) -> tuple[int, int]:
    """Run an episode for each of `seeds`, and fill `scores` and `declarations`.

    Return the number of records written to each. It stops at the first seed on which a source or
    a robot cannot be placed.
    """
    scorer, declaration_count = state.scorer, 0
    for index in range(seeds.size):
        if not reset_world(state, atmosphere, seeds[index]):
            return index, declaration_count
        reset_controllers(controllers, seeds[index])
        run_steps(step, controllers, state, atmosphere, 2**62)
        scores[index] = scorer.score
        for row in range(scorer.rules.declaration_count):
            declarations[declaration_count] = scorer.declarations[row]
            declarations[declaration_count].seed = seeds[index]
            declaration_count += 1
    return seeds.size, declaration_count


def compile_entry_point(
    loop_kernel: Any, controllers: ControllerArray, *arguments: Any
) -> Callable[..., Any]:
    """Return `loop_kernel` compiled for any `Step`, then `controllers` and `arguments`."""
    pointer = numba.types.FunctionType(get_step_signature(controllers))
    return loop_kernel.compile((pointer, *map(numba.typeof, (controllers, *arguments))))
