"""A bag's `run/info`, parsed without loading the scenario's files or its strategy."""

import json
from typing import Any

from pydantic import AliasPath, BaseModel, ConfigDict, Field

from plumeswarm.runtime.simulation_messages import INFO_FORMAT
from plumeswarm.utils.errors import check_format_version
from plumeswarm.utils.limits import MAX_ROBOTS


def _make_scenario_alias(*keys: str) -> AliasPath:
    return AliasPath("scenario", *keys)


class RunInfo(BaseModel):
    """The run's metadata. The defaults apply to a bag that has no `run/info`."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    version: str | None = None
    seed: int | None = None
    run: str = ""
    physical: bool = False
    """The fleet nodes ran it, on hardware or on the twin."""
    twin: bool = False
    mixed: bool = False
    waiting: bool = False
    start_ns: int = 0
    scenario: dict[str, Any] = {}
    strategy: dict[str, Any] = {}
    name: str | None = Field(None, validation_alias=_make_scenario_alias("name"))
    strategy_name: str | None = Field(None, validation_alias=AliasPath("strategy", "name"))
    robots: int = Field(0, le=MAX_ROBOTS, validation_alias=_make_scenario_alias("robots", "count"))
    robot_radius: float = Field(
        0.15, gt=0, validation_alias=_make_scenario_alias("robots", "radius")
    )
    rule: str | None = Field(None, validation_alias=_make_scenario_alias("task", "rule"))
    radius: float = Field(0.5, gt=0, validation_alias=_make_scenario_alias("task", "radius"))
    time_limit: float | None = Field(
        None, validation_alias=_make_scenario_alias("task", "time_limit")
    )
    threshold: float | None = Field(
        None, gt=0, validation_alias=_make_scenario_alias("sensors", "gas", "threshold")
    )
    sensor_height: float | None = Field(
        None, validation_alias=_make_scenario_alias("sensors", "height")
    )

    @property
    def is_open_arena(self) -> bool:
        """Whether the scenario's arena is a plain rectangle, whose `map` is only its outline."""
        arena = self.scenario.get("arena")
        obstacle_keys = "map", "rectangles", "circles", "meshes"
        return isinstance(arena, dict) and not any(map(arena.get, obstacle_keys))


def parse_run_info(text: str, error_context: str) -> RunInfo:
    """Return the `run/info` in the JSON `text`. Raise ValueError if it is malformed."""
    data = json.loads(text)
    if not (isinstance(data, dict) and isinstance(data.get("format"), int)):
        raise ValueError("run/info has no integer 'format' key")
    check_format_version(data["format"], INFO_FORMAT, f"{error_context}: run/info")
    return RunInfo.model_validate(data)
