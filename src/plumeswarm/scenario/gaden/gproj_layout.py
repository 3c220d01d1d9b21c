"""Reading GADEN 3's layout: `gaden.gproj` and `environment_configurations/`."""

from pathlib import Path

from pydantic import AliasChoices, Field

from plumeswarm.scenario.gaden.project import (
    Environment,
    GadenSection,
    Loop,
    Project,
    Simulation,
    select_only,
)
from plumeswarm.utils.yaml_loader import read_yaml, validate_model

PROJECT_FILE, CONFIGURATION_FILE, SIMULATION_FILE = "gaden.gproj", "config.yaml", "sim.yaml"
SCENE_DIRECTORIES = "scenes", "playbacks"


class _SceneEntry(GadenSection):
    sim: str


class _Scene(GadenSection):
    simulations: list[_SceneEntry] = Field(min_length=1)
    initial_iteration: int = Field(
        0, ge=0, validation_alias=AliasChoices("playback_initial_iteration", "initial_iteration")
    )
    playback_loop: Loop = Loop()


def _read_model[M: GadenSection](model: type[M], path: Path) -> M:
    return validate_model(model, read_yaml(path), str(path))


def find_configuration(path: Path) -> Path | None:
    """Return the configuration directory that `path` selects; None if it has another layout."""
    root = path.parent if path.name == PROJECT_FILE else path
    if (root / PROJECT_FILE).is_file():
        name = read_yaml(root / PROJECT_FILE).get("configurationsdirectory")
        files = (root / str(name or "environment_configurations")).glob(f"*/{CONFIGURATION_FILE}")
        return select_only((file.parent for file in files), root, "environment configuration")
    candidates = (path, *path.parents[:3])
    return next((parent for parent in candidates if (parent / CONFIGURATION_FILE).is_file()), None)


def read_gproj_project(path: Path, configuration: Path) -> Project:
    """Return the scene or simulation at `path`, or else the only one in `configuration`."""
    if (path / SIMULATION_FILE).is_file():
        path /= SIMULATION_FILE
    elif path.name != SIMULATION_FILE and path.parent.name not in SCENE_DIRECTORIES:
        scenes = [
            file for name in SCENE_DIRECTORIES for file in configuration.glob(f"{name}/*.yaml")
        ]
        candidates = scenes or configuration.glob(f"simulations/*/{SIMULATION_FILE}")
        path = select_only(candidates, configuration, "scene or simulation")
    files, initial_iteration, loops_playback = [path], 0, False
    if path.parent.name in SCENE_DIRECTORIES:
        scene = _read_model(_Scene, path)
        files = [configuration / "simulations" / e.sim / SIMULATION_FILE for e in scene.simulations]
        initial_iteration, loops_playback = scene.initial_iteration, scene.playback_loop.loop
    environment = _read_model(Environment, configuration / CONFIGURATION_FILE)
    simulations = [_read_model(Simulation, file) for file in files]
    return Project(
        configuration, environment, simulations, initial_iteration, loops_playback, [], []
    )
