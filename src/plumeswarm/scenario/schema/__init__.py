"""The scenario format. Lengths are m and times s; angles are counterclockwise from the x axis."""

from plumeswarm.scenario.schema.arena import Arena
from plumeswarm.scenario.schema.regions import Normal, Region, get_coordinate_range
from plumeswarm.scenario.schema.robots import RadioConfig, RobotsConfig
from plumeswarm.scenario.schema.scenario import Scenario
from plumeswarm.scenario.schema.sensors import GasSensor, SensorsConfig
from plumeswarm.scenario.schema.sources import PlumeConfig, Source
from plumeswarm.scenario.schema.task import StrategyConfig, TaskConfig
from plumeswarm.scenario.schema.wind import Vent, WindConfig

__all__ = [
    "Arena",
    "GasSensor",
    "Normal",
    "PlumeConfig",
    "RadioConfig",
    "Region",
    "RobotsConfig",
    "Scenario",
    "SensorsConfig",
    "Source",
    "StrategyConfig",
    "TaskConfig",
    "Vent",
    "WindConfig",
    "get_coordinate_range",
]
