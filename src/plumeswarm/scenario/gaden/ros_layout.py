"""Reading the layout of ROS parameter files: `simulations/*.yaml` and `params/`."""

import re
from pathlib import Path
from typing import Any

from pydantic import Field

from plumeswarm.scenario.gaden.project import (
    Environment,
    GadenProjectError,
    GadenSection,
    GasSource,
    Loop,
    Project,
    Simulation,
    Vector,
    select_only,
)
from plumeswarm.utils.yaml_loader import read_yaml, validate_model

SIMULATION_PARAMETERS = Path("params/gaden_params.yaml")
PREPROCESSING_PARAMETERS = Path("params/preproc_params.yaml")

_VARIABLE = re.compile(r"\$\(var (\w+)\)")
_SCENARIO_DIRECTORY = "$(var pkg_dir)/scenarios/$(var scenario)"


class _Preprocessing(GadenSection):
    empty_point_x: float
    empty_point_y: float
    empty_point_z: float


class _Simulator(GadenSection):
    """The parameters of gaden_filament_simulator, with that node's defaults."""

    source_position_x: float
    source_position_y: float
    source_position_z: float
    gas_type: int = Field(0, ge=0, le=13)
    time_step: float = Field(0.1, gt=0)
    wind_time_step: float = Field(1.0, gt=0)
    ppm_filament_center: float = Field(20.0, gt=0)
    filament_initial_std: float = Field(1.5, gt=0)
    filament_growth_gamma: float = Field(10.0, ge=0)
    filament_noise_std: float = Field(0.1, ge=0)
    num_filaments_sec: float = Field(100.0, gt=0)
    results_time_step: float = Field(0.5, gt=0)
    allow_looping: bool = False
    loop_from_step: int = 1
    loop_to_step: int = 100
    variable_rate: bool = False
    filament_stop_steps: int = 0


class _Player(GadenSection):
    initial_iteration: int = Field(0, ge=0)
    allow_looping: bool = False
    num_simulators: int = 1


class _Robot(GadenSection):
    position: Vector


class _BasicSim(GadenSection):
    robots: list[_Robot] = Field([])


class _Start(GadenSection):
    start_pos_x: float
    start_pos_y: float
    start_pos_z: float = 0.0


def _substitute_variables(value: Any, variables: dict[str, Any]) -> Any:
    """Return `value` with each `$(var NAME)` that `variables` defines replaced."""
    if isinstance(value, list):
        return [_substitute_variables(item, variables) for item in value]
    if not isinstance(value, str):
        return value
    value = value.replace(_SCENARIO_DIRECTORY, ".")
    if whole := _VARIABLE.fullmatch(value):
        return variables.get(whole[1].lower(), value)
    return _VARIABLE.sub(lambda match: str(variables.get(match[1].lower(), match[0])), value)


def _read_parameters(path: Path, node: str, variables: dict[str, Any]) -> dict[str, Any]:
    section = read_yaml(path).get(node)
    parameters = section.get("ros__parameters") if isinstance(section, dict) else None
    if not isinstance(parameters, dict):
        raise GadenProjectError(f"{path}: {node}.ros__parameters: is required")
    return {key: _substitute_variables(value, variables) for key, value in parameters.items()}


def _read_environment(directory: Path, variables: dict[str, Any]) -> Environment:
    path = directory / PREPROCESSING_PARAMETERS
    parameters = _read_parameters(path, "gaden_preprocessing", variables)
    point = validate_model(_Preprocessing, parameters, str(path)).model_dump().values()
    numbered = {  # as GADEN 2 lists them
        f"{stem}s": [v for key, v in parameters.items() if re.fullmatch(rf"{stem}_\d+", key)]
        for stem in ("model", "outlets_model")
    }
    fields = numbered | parameters | {"empty_point": list(point)}
    return validate_model(Environment, fields, str(path))


def _read_robot_positions(path: Path, variables: dict[str, Any]) -> list[list[float]]:
    """Return the robots' start positions (m) for the simulation file `path`, if it has any."""
    basic_sim = path.parent.parent / "basicSim" / path.name
    if basic_sim.is_file():
        robots = validate_model(_BasicSim, read_yaml(basic_sim), str(basic_sim)).robots
        return [robot.position for robot in robots]
    if "start_pos_x" in variables:
        return [list(validate_model(_Start, variables, str(path)).model_dump().values())]
    return []


def find_scenario_directory(path: Path) -> Path | None:
    """Return the directory with `params/` that `path` is in; None if it has another layout."""
    candidates = (path, *path.parents[:2])
    return next(
        (parent for parent in candidates if (parent / SIMULATION_PARAMETERS).is_file()), None
    )


def read_ros_project(path: Path, directory: Path) -> Project:
    """Return the simulation at `path`, or else the only one in the scenario `directory`."""
    if not (path.is_file() and path.parent.name == "simulations"):
        path = select_only(directory.glob("simulations/*.yaml"), directory, "simulation")
    variables = {
        "pkg_dir": directory.parent.parent,
        "scenario": directory.name,
        "simulation": path.stem,
    }
    variables |= {
        key: _substitute_variables(value, variables) for key, value in read_yaml(path).items()
    }

    def read_node[M: GadenSection](model: type[M], node: str) -> M:
        parameters = _read_parameters(directory / SIMULATION_PARAMETERS, node, variables)
        return validate_model(model, parameters, f"{path}, in {SIMULATION_PARAMETERS}", node)

    node, player = (
        read_node(_Simulator, "gaden_filament_simulator"),
        read_node(_Player, "gaden_player"),
    )
    position = [node.source_position_x, node.source_position_y, node.source_position_z]
    loop = {"loop": node.allow_looping, "from": node.loop_from_step, "to": node.loop_to_step}
    simulation = Simulation(
        source=GasSource(position=position, gastype=node.gas_type),
        deltatime=node.time_step,
        winditerationdeltatime=node.wind_time_step,
        filamentppmcenter=node.ppm_filament_center,
        filamentinitialsigma=node.filament_initial_std,
        filamentgrowthgamma=node.filament_growth_gamma,
        filamentnoise_std=node.filament_noise_std,
        numfilaments_sec=node.num_filaments_sec,
        savedeltatime=node.results_time_step,
        windlooping=Loop.model_validate(loop),
    )
    notes = []
    if node.variable_rate or node.filament_stop_steps:
        notes.append("variable_rate and filament_stop_steps: the release is steady")
    if player.num_simulators > 1:
        notes.append(f"the player's other simulations (num_simulators is {player.num_simulators})")
    return Project(
        directory,
        _read_environment(directory, variables),
        [simulation],
        player.initial_iteration,
        player.allow_looping,
        _read_robot_positions(path, variables),
        notes,
    )
