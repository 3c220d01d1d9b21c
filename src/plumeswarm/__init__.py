"""Robot swarms that find odour and gas sources.

The names below are imported on first use, so that the command line starts quickly.
"""

import pkgutil
from typing import Any

__version__ = "0.1.0"

_PUBLIC = {
    "InputError": "utils.errors",
    "Scenario": "scenario",
    "load_scenario": "scenario",
    "load_strategy": "strategies.registry",
    "Episode": "engine.episode",
    "run": "engine.episode",
    "Result": "engine.result",
    "compare": "experiments.comparison",
    "tune": "experiments.tuning_session",
    "plot_episode": "experiments.episode_plot",
    "check": "engine.conformance",
    "Plume": "engine.plume_sampler",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'plumeswarm' has no attribute '{name}'")
    return pkgutil.resolve_name(f"plumeswarm.{_PUBLIC[name]}:{name}")
