"""`mlp-policy`: a multilayer perceptron whose weights are a strategy file's parameters."""

import base64
import itertools
import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from plumeswarm.control.robot_state import Maps
from plumeswarm.control.strategy import Parameters, strategy
from plumeswarm.core.geometry import clamp
from plumeswarm.jit.decorators import Array, Record, kernel, record
from plumeswarm.strategies.learned.actions import (
    DISCRETE_ACTIONS,
    MAX_ACTION_REPEAT,
    SETPOINT,
    continue_action,
    start_action,
)
from plumeswarm.strategies.learned.observation import OBSERVATION_SIZE, encode_observation

MAX_LAYERS = 8
MAX_WIDTH = 256
MAX_WEIGHTS = 45_000
"""As base64, this many fit in a strategy file."""

NETWORK = record(
    action_repeat=int,
    is_discrete=np.bool_,
    uses_relu=np.bool_,
    layer_count=int,
    sizes=(int, MAX_LAYERS + 1),
    weights=(np.float32, MAX_WEIGHTS),
)
MEMORY = record(SETPOINT, activations=(np.float32, (2, MAX_WIDTH)))


class MlpParameters(Parameters):
    """Parameters of `mlp-policy`. With no weights the robot stands still."""

    actions: Literal["continuous", "discrete"] = "continuous"
    action_repeat: int = Field(1, ge=1, le=MAX_ACTION_REPEAT, description="steps per action")
    activation: Literal["tanh", "relu"] = Field("tanh", description="of the hidden layers")
    hidden_sizes: list[Annotated[int, Field(ge=1, le=MAX_WIDTH)]] = Field(
        [], max_length=MAX_LAYERS - 1, description="the width of each hidden layer"
    )
    weights: str = Field(
        "", description="base64 of little-endian float32: per layer and output, weights then bias"
    )

    @property
    def sizes(self) -> list[int]:
        """The width of every layer, from the observation to the action."""
        output_size = len(DISCRETE_ACTIONS) if self.actions == "discrete" else 3
        return [OBSERVATION_SIZE, *self.hidden_sizes, output_size]

    def _decode_weights(self) -> Array:
        try:
            return np.frombuffer(base64.b64decode(self.weights, validate=True), "<f4")
        except ValueError as error:
            raise ValueError(f"weights: is not base64 of float32 values ({error})") from None

    @model_validator(mode="after")
    def _validate_weights(self) -> Self:
        expected = sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(self.sizes))
        if expected > MAX_WEIGHTS:
            raise ValueError(f"hidden_sizes: needs {expected:,} weights; at most {MAX_WEIGHTS:,}")
        weights = self._decode_weights()
        if self.weights and weights.size != expected:
            raise ValueError(f"weights: has {weights.size}; layers {self.sizes} need {expected}")
        if not np.isfinite(weights).all():
            raise ValueError("weights: must be finite")
        return self

    def pack(self) -> Array:
        """Return the network as an array of one `NETWORK` record."""
        packed, weights, sizes = np.zeros(1, NETWORK), self._decode_weights(), self.sizes
        network = packed[0]
        network.action_repeat, network.layer_count = self.action_repeat, len(sizes) - 1
        network.is_discrete = self.actions == "discrete"
        network.uses_relu = self.activation == "relu"
        network.sizes[: len(sizes)], network.weights[: weights.size] = sizes, weights
        return packed


@kernel
def _evaluate_network(network: Record, activations: Array) -> None:
    """Evaluate `network` on row 0 of `activations`. Layer n writes row n % 2, counting from 1."""
    offset = 0
    for layer in range(network.layer_count):
        inputs, input_size = activations[layer % 2], network.sizes[layer]
        for output in range(network.sizes[layer + 1]):
            total: float = np.float64(network.weights[offset + input_size])
            for index in range(input_size):
                total += network.weights[offset + index] * inputs[index]
            if layer < network.layer_count - 1:
                total = max(total, 0.0) if network.uses_relu else math.tanh(total)
            activations[1 - layer % 2, output] = total
            offset += input_size + 1


@strategy(params=MlpParameters, memory=MEMORY, declares=True)
def mlp_policy(
    robot: Record, params: Record, memory: Record, beacon: Record, peers: Array, maps: Maps
) -> None:
    """A trained multilayer perceptron; see `plumeswarm.rl.save_policy`."""
    if robot.steps % params.action_repeat == 0:
        encode_observation(robot, peers, maps.floor, memory.activations[0])
        _evaluate_network(params, memory.activations)
        outputs, best = memory.activations[params.layer_count % 2], 0
        for index in range(len(DISCRETE_ACTIONS) if params.is_discrete else 0):
            best = index if outputs[index] > outputs[best] else best
        for index in range(3):
            clipped = clamp(outputs[index], -1.0, 1.0)
            outputs[index] = DISCRETE_ACTIONS[best, index] if params.is_discrete else clipped
        start_action(robot, memory, outputs)
    continue_action(robot, memory)
