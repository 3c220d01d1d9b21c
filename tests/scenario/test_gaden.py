import math

import numpy as np
import pytest
from helpers import run_command
from meshes import make_box, make_shell, write_stl

from plumeswarm import InputError, Plume, load_scenario
from plumeswarm.scenario.gaden.converter import convert_gaden_project
from plumeswarm.world.wind.file_loader import read_wind

CONFIGURATION = "environment_configurations/open"
GPROJ_FILES = {
    "gaden.gproj": "versionMajor: 3\n",
    f"{CONFIGURATION}/config.yaml": """
models: ["!color [1, 1, 1]", ../../cad/room.stl]
outlets_models: [../../cad/window.stl]
unprocessed_wind_files: ../../wind/draught
empty_point: [3, 1, 0]
cell_size: 0.2
""",
    f"{CONFIGURATION}/scenes/both.yaml": """
playback_initial_iteration: 2
simulations: [{sim: leak}, {sim: pipe}]
""",
    f"{CONFIGURATION}/simulations/leak/sim.yaml": """
source: {sourceType: point, position: [1.5, 1.5, 0.1], gasType: 1}
deltaTime: 0.04
windIterationDeltaTime: 2
filamentPPMcenter: 30
filamentInitialSigma: 5
filamentGrowthGamma: 12
filamentNoise_std: 0.03
numFilaments_sec: 4
windLooping: {loop: true, from: 0, to: 2}
""",
    f"{CONFIGURATION}/simulations/pipe/sim.yaml": """
source: {sourceType: line, position: [2, 1, 0], lineEnd: [4, 2, 1], gasType: 1}
filamentPPMcenter: 15
filamentInitialSigma: 10
numFilaments_sec: 2
""",
}
ROS_FILES = {
    "params/preproc_params.yaml": """
gaden_preprocessing:
  ros__parameters:
    cell_size: 0.2
    models: $(var models)
    outlets_model_0: "$(var pkg_dir)/scenarios/$(var scenario)/cad/window.stl"
    empty_point_x: 3.0
    empty_point_y: 1.0
    empty_point_z: 0.0
    wind_files: "$(var pkg_dir)/scenarios/$(var scenario)/wind/$(var wind_name)"
""",
    "params/gaden_params.yaml": """
gaden_filament_simulator:
  ros__parameters:
    source_position_x: $(var source_x)
    source_position_y: 1.5
    source_position_z: 0.1
    gas_type: 1
    time_step: 0.04
    ppm_filament_center: 30.0
    filament_initial_std: 5.0
    filament_growth_gamma: 12.0
    filament_noise_std: $(var noise)
    num_filaments_sec: 4
    variable_rate: true
gaden_player:
  ros__parameters: {initial_iteration: 40}
""",
    "simulations/leak.yaml": """
source_x: 1.5
noise: 0.03
wind_name: draught
models: ["$(var pkg_dir)/scenarios/$(var scenario)/cad/room.stl"]
""",
    "basicSim/leak.yaml": "robots: [{position: [5, 3, -0.9]}]",
}


@pytest.fixture
def convert_files(tmp_path):
    """Write a 6 x 4 m room whose floor is at z = -1, and return its scenario and notes."""
    root = tmp_path / "project"
    write_stl(root / "cad/room.stl", make_shell(6, 4, 3, -1), make_box((1, 2), (1, 2), (-1, 0)))
    write_stl(root / "cad/window.stl", make_box((6, 6.2), (1, 2), (0, 1)))
    corners = np.mgrid[0:6:2j, 0:4:2j, -1:2:2j].reshape(3, -1).T
    wind_files = {
        f"wind/draught_{index}.csv": "U:0,U:1,U:2,Points:0,Points:1,Points:2\n"
        + "".join(f"{index + 1},0,0.5,{x},{y},{z}\n" for x, y, z in corners)
        for index in range(3)
    }

    def convert_files(files, selection="."):
        for name, text in (wind_files | files).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        notes = convert_gaden_project(root / selection, tmp_path / "out/room.yaml")
        return load_scenario(tmp_path / "out/room.yaml"), "\n".join(notes)

    return convert_files


def read_frames(scenario):
    recorded = read_wind(scenario, scenario.build_voxel_grid())
    return recorded.times.tolist(), recorded.velocities.mean(axis=(1, 2, 3), dtype=float)


@pytest.mark.parametrize(
    ("files", "selection"),
    [
        (GPROJ_FILES, "."),
        (GPROJ_FILES, "gaden.gproj"),
        (GPROJ_FILES, f"{CONFIGURATION}/simulations/leak"),
        (ROS_FILES, "."),
        (ROS_FILES, "simulations/leak.yaml"),
    ],
)
def test_both_layouts_give_the_geometry_and_the_plume_in_si_units(convert_files, files, selection):
    scenario, _ = convert_files(files, selection)
    plume, source, grid = scenario.plume, scenario.sources[0], scenario.build_voxel_grid()
    assert (plume.release_rate, plume.filament_ppm) == (4, 30)
    assert (plume.filament_radius, plume.growth) == (0.05, 0.0012)
    # In 1 s, GADEN takes 25 independent steps of N(0, 0.3 m/s) * 0.04 s.
    assert plume.spread == pytest.approx(math.sqrt(25) * 0.3 * 0.04)
    assert (source.x, source.y, source.z) == (1.5, 1.5, 0.1)
    assert source.specific_gravity == pytest.approx(16.04 / 28.96, abs=1e-3)
    assert scenario.arena.floor == -1
    assert grid.free.sum() * 0.2**3 == pytest.approx(72 - 1)
    assert grid.outlet.sum() == 25


def test_a_scene_keeps_each_mass_flow_and_the_looping_wind(convert_files):
    scenario, notes = convert_files(GPROJ_FILES)
    pipe = scenario.sources[1]
    assert (pipe.x, pipe.y, pipe.z, pipe.strength) == (3, 1.5, 0.5, 2)
    assert "the line becomes its centre" in notes
    assert (scenario.plume.warm_up, scenario.wind.loop, scenario.sensors.height) == (1, True, -0.5)
    times, velocities = read_frames(scenario)
    assert times == [0, 2, 4]
    assert velocities == pytest.approx(np.array([(1, 0, 0.5), (2, 0, 0.5), (3, 0, 0.5)]))


def test_a_series_that_ends_before_playback_becomes_its_last_frame(convert_files):
    scenario, notes = convert_files(ROS_FILES)
    assert read_frames(scenario)[1] == pytest.approx(np.array([(3, 0, 0.5)]))
    assert (scenario.plume.warm_up, scenario.sensors.height) == (20, -0.4)
    assert scenario.robots.start[0].x == [4.6, 5.4]
    assert "first 2 wind frames" in notes
    assert "variable_rate" in notes


def test_a_uniform_wind_keeps_its_three_components(convert_files):
    name = f"{CONFIGURATION}/config.yaml"
    changes = {
        name: GPROJ_FILES[name] + "uniformWind: true",
        "wind/draught_0.csv": "1, 2, 3\n4, 5, 6",
    }
    scenario, _ = convert_files(GPROJ_FILES | changes)
    assert read_frames(scenario)[1] == pytest.approx(np.array([(1, 2, 3), (4, 5, 6)]))
    assert not scenario.wind.loop  # GADEN never passes frame `to`, so it holds the last


def test_an_existing_file_is_not_overwritten(convert_files, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/room.yaml").write_text("mine")
    with pytest.raises(InputError, match=r"room\.yaml: exists"):
        convert_files(ROS_FILES)
    assert (tmp_path / "out/room.yaml").read_text() == "mine"


LEAK = ROS_FILES["simulations/leak.yaml"]


@pytest.mark.parametrize(
    ("changes", "selection", "message"),
    [
        ({}, "absent", "no such file"),
        ({}, "..", "is not in a GADEN project"),
        ({"simulations/b.yaml": LEAK}, ".", "name one of simulations/b.yaml, simulations/leak"),
        ({"simulations/leak.yaml": LEAK.replace("noise", "n")}, ".", r"noise_std: .*var noise"),
        ({"simulations/leak.yaml": LEAK.replace("room", "hall")}, ".", "hall.stl: No such file"),
        ({"simulations/leak.yaml": LEAK.replace("draught", "gale")}, ".", "gale.*no such file"),
        ({"simulations/leak.yaml": LEAK.replace("1.5", "15")}, ".", "sources.0.x: is outside"),
        ({"params/preproc_params.yaml": "a: 1"}, ".", "ros__parameters: is required"),
    ],
    ids=range(8),
)
def test_an_invalid_project_is_refused(convert_files, tmp_path, changes, selection, message):
    with pytest.raises(InputError, match=message):
        convert_files(ROS_FILES | changes, selection)
    assert not (tmp_path / "out").exists()


def test_the_command_writes_a_scenario_that_runs(convert_files, tmp_path):
    convert_files(ROS_FILES)
    process = run_command("convert", "gaden", "project", "--out", "cli.yaml", cwd=tmp_path)
    assert "variable_rate" in process.stdout, process.stderr
    plume = Plume(tmp_path / "cli.yaml")
    assert plume.wind([4, 2]) == pytest.approx((3, 0), abs=0.01)
    assert len(plume.filaments) > 0
