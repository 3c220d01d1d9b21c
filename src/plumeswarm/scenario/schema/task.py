"""The `task` and `strategy` sections."""

from typing import Literal

from pydantic import ConfigDict, Field

from plumeswarm.utils.yaml_loader import Section


class TaskConfig(Section):
    """The scoring rule and the time limit."""

    rule: Literal["proximity", "declare"] = Field("proximity", description="how a source is found")
    radius: float = Field(0.5, gt=0, description="m: the maximum distance from the source")
    close_found: bool = Field(False, description="a found source stops releasing")
    time_limit: float = Field(600.0, gt=0, description="s")
    dt: float = Field(0.5, ge=0.001, le=10, description="s per step")

    @property
    def dt_ns(self) -> int:
        """`dt` in whole nanoseconds, which every clock counts in."""
        return round(self.dt * 1e9)


class StrategyConfig(Section):
    """The default strategy. Any other key is one of its parameters."""

    model_config = ConfigDict(extra="allow")
    name: str = Field("surge-cast", description="a name, or a .py or .yaml file")
