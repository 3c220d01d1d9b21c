"""Export of a trained network as a strategy file."""

import base64
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from plumeswarm.strategies.learned.actions import DISCRETE_ACTIONS
from plumeswarm.strategies.learned.mlp import mlp_policy
from plumeswarm.strategies.learned.observation import OBSERVATION_SIZE
from plumeswarm.strategies.registry import save_strategy
from plumeswarm.utils.errors import InputError, StorageError


def save_policy(
    path: str | Path,
    layers: Sequence[tuple[ArrayLike, ArrayLike]],
    *,
    action_repeat: int = 1,
    activation: str = "tanh",
) -> None:
    """Write a multilayer perceptron to the new strategy file `path`.

    Args:
        path: A `.yaml` file that does not exist yet.
        layers: Each layer's weights, [output, input], and biases, as in `torch.nn.Linear`. The
            last has 3 outputs for continuous actions, or 10 logits for discrete ones.
        action_repeat: The value that the training environment had.
        activation: "tanh" or "relu", for the hidden layers.
    """
    path, sizes, blocks = Path(path), [OBSERVATION_SIZE], [np.zeros(0)]
    if path.suffix.lower() not in (".yaml", ".yml") or path.exists():
        raise StorageError(f"{path}: must be a new file whose name ends in .yaml")
    for index, layer in enumerate(layers):
        weights, biases = map(np.asarray, layer)
        if biases.ndim != 1 or weights.shape != (biases.size, sizes[-1]):
            raise InputError(
                f"layers[{index}]: expected shapes (n, {sizes[-1]}) and (n,), "
                f"got {weights.shape} and {biases.shape}"
            )
        sizes.append(biases.size)
        blocks.append(np.column_stack([weights, biases]).ravel())
    if sizes[-1] not in (3, len(DISCRETE_ACTIONS)):
        raise InputError(f"layers: expected 3 or {len(DISCRETE_ACTIONS)} outputs, got {sizes[-1]}")
    values = {
        "actions": "continuous" if sizes[-1] == 3 else "discrete",
        "action_repeat": action_repeat,
        "activation": activation,
        "hidden_sizes": sizes[1:-1],
        "weights": base64.b64encode(np.concatenate(blocks).astype("<f4").tobytes()).decode(),
    }
    save_strategy(path, mlp_policy.name, mlp_policy.configured(values, str(path)))
