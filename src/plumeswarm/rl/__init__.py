"""Gymnasium and PettingZoo environments, and the export of trained policies as strategies."""

import importlib.util

from plumeswarm.utils.errors import InputError

if not all(map(importlib.util.find_spec, ("gymnasium", "pettingzoo"))):
    raise InputError("plumeswarm.rl needs the rl extra: in the checkout, pip install '.[rl]'")

from plumeswarm.rl.export import save_policy
from plumeswarm.rl.gymnasium_env import make_env, make_vector_env
from plumeswarm.rl.parallel_env import make_parallel_env
from plumeswarm.rl.world_batch import compute_default_reward
from plumeswarm.strategies.learned.observation import OBSERVATION_NAMES

__all__ = [
    "OBSERVATION_NAMES",
    "compute_default_reward",
    "make_env",
    "make_parallel_env",
    "make_vector_env",
    "save_policy",
]
