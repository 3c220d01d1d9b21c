"""A results directory resumes only with the inputs and models that began it."""

import csv
import hashlib
import json
import shutil
import sqlite3
import sys

import pytest
from helpers import EXAMPLE, ROOT, run_command

from plumeswarm import InputError, compare, load_scenario, load_strategy, run
from plumeswarm.evolution.evolve import evolve_strategy
from plumeswarm.experiments import batch, model_revisions
from plumeswarm.experiments.provenance import Inputs
from plumeswarm.experiments.result_store import open_journal
from plumeswarm.visualization.summary import load_summary

RELEASE_0_1_0 = ROOT / "tests/compatibility/data/0.1.0"
SHORT = {"task.time_limit": 3}


def read_episodes(directory):
    with (directory / "episodes.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def execute_sql(directory, statement, *parameters):
    database = sqlite3.connect(directory / "journal.sqlite", isolation_level=None)
    rows = database.execute(statement, parameters).fetchall()
    database.close()
    return rows


def edit_first_record(directory, edit_record):
    plan = json.loads(execute_sql(directory, "SELECT json FROM plan")[0][0])
    edit_record(plan["cells"][0])
    execute_sql(directory, "UPDATE plan SET json = ?", json.dumps(plan))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    directory = tmp_path_factory.mktemp("original")
    compare("lab", "surge-cast", 9, out=directory)
    return directory


@pytest.fixture
def finished(original, tmp_path):
    return shutil.copytree(original, tmp_path / "finished")


@pytest.fixture(autouse=True)
def skip_figures(monkeypatch):
    monkeypatch.setattr("plumeswarm.experiments.plots.save_comparison_figures", lambda *_: [])


def test_only_missing_seeds_are_run(original, finished):
    execute_sql(finished, "DELETE FROM episodes WHERE seed IN (1000, 1003, 1004, 1008)")
    (finished / "episodes.csv").unlink()
    compare("lab", "surge-cast", 9, out=finished)
    assert read_episodes(finished) == read_episodes(original)


def test_a_finished_directory_is_not_modified(finished):
    (finished / "episodes.csv").write_text("my notes")
    expected = read_files(finished)
    assert compare("lab", "surge-cast", 9, out=finished)[0].episodes == 9
    assert read_files(finished) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"overrides": {"radio.loss": 0.5}}, r"radio.loss: was 0.0, is now 0.5.*never overwritten"),
        ({"overrides": {"sources.0.strength": 2}}, r"sources.0.strength: was 1.0, is now 2"),
        ({"overrides": {"strategy.casts": 17}}, r"parameters.casts: was \d+, is now 17"),
        ({"strategies": ["surge-cast", EXAMPLE]}, r"strategies: was \['surge-cast'\]"),
        ({"sweep": {"radio.loss": [0, 0.5]}}, "the number of rows: was 1, is now 2"),
        ({"first_seed": 7}, "first_seed: was 1000, is now 7"),
    ],
)
def test_another_experiment_is_refused_with_the_difference(finished, arguments, message):
    with pytest.raises(InputError, match=message):
        compare("lab", **{"strategies": "surge-cast"} | arguments, seeds=9, out=finished)


def test_a_key_that_the_journal_predates_matters_only_if_it_is_set(finished):
    def remove_keys(record):
        del record["scenario"]["radio"], record["scenario"]["sources"][0]["strength"]

    edit_first_record(finished, remove_keys)
    assert compare("lab", "surge-cast", 9, out=finished)[0].episodes == 9
    with pytest.raises(InputError, match=r"radio.loss: was absent, is now 0.5"):
        compare("lab", "surge-cast", 9, overrides={"radio.loss": 0.5}, out=finished)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE episodes SET digest = 'other'", "no longer gives its stored result"),
        ("UPDATE plan SET format = 3", "needs a newer plumeswarm"),
        ("UPDATE plan SET json = '[1'", "is damaged"),
        ("UPDATE plan SET json = '{\"cells\": []}'", "is damaged"),
    ],
)
def test_a_journal_from_other_code_is_refused(finished, statement, message):
    execute_sql(finished, statement)
    with pytest.raises(InputError, match=message):
        compare("lab", "surge-cast", 9, out=finished)


def test_other_files_and_concurrent_runs_are_protected(tmp_path):
    inputs = [Inputs(load_scenario("lab"), load_strategy("pso"), {})]
    with open_journal(tmp_path / "busy", inputs), pytest.raises(InputError, match="another run"):
        compare("lab", "pso", 1, out=tmp_path / "busy")
    with pytest.raises(InputError, match="is not empty"):
        compare("lab", "pso", 1, out=tmp_path)
    (tmp_path / "journal.sqlite").write_text("not a database" * 20)
    with pytest.raises(InputError, match="file is not a database"):
        compare("lab", "pso", 1, out=tmp_path)


def test_a_changed_model_opens_finished_results_and_refuses_to_resume(
    tmp_path, monkeypatch, capsys
):
    stored = shutil.copytree(RELEASE_0_1_0, tmp_path / "stored")
    before = {path: read_files(path) for path in stored.glob("[ce]*-*")}
    model = model_revisions.Model(2, lambda scenario, strategy: True)
    monkeypatch.setitem(model_revisions.MODELS, "the wheels", model)

    def run_compare(state):
        return compare("lab", ["surge-cast", "pso"], 8, out=stored / f"compare-{state}")

    def run_evolve(state):
        sizes = {"population": 10, "generations": 6, "seeds": 4}
        return evolve_strategy(load_scenario("field"), stored / f"evolve-{state}", **sizes)

    expected = json.loads((stored / "compare.json").read_text())
    assert [o.mean_time for o in run_compare("finished")] == [row["mean_time"] for row in expected]
    assert run_evolve("finished").data == json.loads((stored / "evolve.json").read_text())
    assert capsys.readouterr().err.count("has changed the model of the wheels") == 2
    for resume in run_compare, run_evolve:
        with pytest.raises(InputError, match=r"cannot be resumed.*the model of the wheels"):
            resume("interrupted")
    assert {path: read_files(path) for path in before} == before


@pytest.mark.parametrize(
    ("scenario", "strategy", "expected"),
    [
        ("lab", "surge-cast", []),
        ("yard", "bayes-swarm", []),
        ("yard", "surge-cast", ["the default declarer"]),
        ("field", "infotaxis", ["infotaxis"]),
        ("office", "bayes-swarm", ["the solved wind", "the gas", "bayes-swarm"]),
    ],
)
def test_only_the_models_in_use_are_recorded(scenario, strategy, expected):
    models = model_revisions.get_model_revisions(load_scenario(scenario), load_strategy(strategy))
    assert [name.partition(" among")[0] for name in models] == expected


def test_an_indoor_comparison_of_release_0_1_0_is_not_resumed_in_3d_gas(tmp_path):
    directory = shutil.copytree(RELEASE_0_1_0 / "compare-office", tmp_path / "stored")
    (record,) = json.loads(execute_sql(directory, "SELECT json FROM plan")[0][0])["cells"]
    settings = {key: record[key] for key in ("strategy", "first_seed", "seeds")}
    inputs = Inputs(load_scenario("office"), load_strategy(record["strategy"]), settings)
    message = "changed the model of the solved wind among walls and of the gas among walls"
    with pytest.raises(InputError, match=message), open_journal(directory, [inputs]) as journal:
        journal.check_models(is_finished=False)


def test_a_resumed_format_1_journal_is_migrated(tmp_path):
    directory = shutil.copytree(RELEASE_0_1_0 / "compare-interrupted", tmp_path / "stored")
    expected = compare("lab", ["surge-cast", "pso"], 8).to_dataframe()
    for _ in range(2):
        assert (
            compare("lab", ["surge-cast", "pso"], 8, out=directory).to_dataframe().equals(expected)
        )
        assert execute_sql(directory, "SELECT format FROM plan") == [(2,)]


STRATEGY = """
import json
from pathlib import Path
from plumeswarm import strategies as s
import steering.limits

SETTINGS = json.loads((Path(__file__).parent / "settings.json").read_text())

@s.strategy(compiled=False)
def mine(robot):
    if robot.time < min(steering.limits.TIMEOUT, SETTINGS["timeout"]):
        s.drive(robot, steering.limits.SPEED, 0.0)
"""


def write_project(directory, speed=0.1):
    """Write a strategy with imports and a data file, a wind log and a map; return the overrides."""
    files = {
        "mine.py": STRATEGY,
        "settings.json": '{"timeout": 900}',
        "steering/__init__.py": "",
        "steering/limits.py": f"from .constants import TIMEOUT\nSPEED = {speed}\n",
        "steering/constants.py": "TIMEOUT = 900\n",
        "wind.csv": "time,u,v\n0,0.4,0\n800,0.4,0\n900,0.4,0\n",
        "map.yaml": "image: map.pgm\nresolution: 1.0\norigin: [0, 0, 0]\n",
        "map.pgm": "P2 6 6 255\n" + "254 " * 36,
    }
    (directory / "steering").mkdir(parents=True)
    for name, text in files.items():
        (directory / name).write_text(text)
    return SHORT | {"wind.file": str(directory / "wind.csv")}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return tmp_path / "project"


def compare_project(directory):
    overrides = SHORT | {"wind.file": str(directory / "wind.csv")}
    strategies = {"mine": directory / "mine.py"}
    return compare("lab", strategies, 2, overrides=overrides, jobs=1, out=directory / "out")


@pytest.mark.parametrize("name", ["mine.py", "steering/constants.py", "settings.json", "wind.csv"])
def test_an_edit_that_no_stored_episode_reaches_is_refused_by_file_name(project, name):
    write_project(project)
    expected, text = compare_project(project).as_list(), (project / name).read_text()
    (project / name).write_text(text.replace("900", "9000") + "\n")
    with pytest.raises(InputError, match=f"{project / name} has changed"):
        compare_project(project)
    (project / name).write_text(text)
    assert compare_project(project).as_list() == expected


def test_a_directory_resumes_after_it_is_moved_with_its_inputs(project):
    write_project(project)
    expected = compare_project(project).as_list()
    execute_sql(project / "out", "DELETE FROM episodes WHERE seed = 1001")
    assert compare_project(project.rename(project.with_name("moved"))).as_list() == expected


def test_a_format_1_journal_of_a_users_strategy_is_checked_on_every_stored_episode(project):
    def convert_record(record):
        source_hash = hashlib.sha256(STRATEGY.encode()).hexdigest()[:16]
        record["code"] = f"strategy_{source_hash}.mine"
        del record["files"], record["models"]

    def run_compare():
        return compare("lab", project / "mine.py", 3, overrides=SHORT, jobs=1, out=project / "out")

    write_project(project)
    expected = run_compare().as_list()
    edit_first_record(project / "out", convert_record)
    execute_sql(project / "out", "UPDATE plan SET format = 1")
    assert run_compare().as_list() == expected
    execute_sql(project / "out", "UPDATE episodes SET digest = 'other' WHERE seed = 1002")
    with pytest.raises(InputError, match="stored result on seed 1002"):
        run_compare()
    (project / "mine.py").write_text(f"{STRATEGY}\n")
    with pytest.raises(InputError, match=r"mine.py has changed"):
        run_compare()


def test_evolve_refuses_an_edited_wind_log(project):
    scenario = load_scenario("lab", write_project(project))
    sizes = {"population": 10, "generations": 1, "seeds": 1}
    evolve_strategy(scenario, project / "out", **sizes)
    (project / "wind.csv").write_text("time,u,v\n0,0.4,0\n800,0.4,0\n900,0,0.45\n")
    with pytest.raises(InputError, match=r"wind.csv has changed"):
        evolve_strategy(scenario, project / "out", **sizes)


def test_an_edited_map_is_refused_by_file_name(project):
    def open_with_map():
        scenario = load_scenario({"arena": {"map": str(project / "map.yaml")}})
        with open_journal(project / "out", [Inputs(scenario, load_strategy("pso"), {})]):
            pass

    write_project(project)
    open_with_map()
    (project / "map.pgm").write_text("P2 6 6 255\n" + "254 " * 14 + "0 " + "254 " * 21)
    with pytest.raises(InputError, match=r"map.yaml has changed"):
        open_with_map()


def test_an_edit_during_the_experiment_stops_it_before_a_result_is_stored(project, monkeypatch):
    def edit_and_run_job(job, run_job=batch._run_job):
        (project / "wind.csv").write_text("time,u,v\n0,0,0.4\n900,0,0.4\n")
        return run_job(job)

    write_project(project)
    monkeypatch.setattr(batch, "_run_job", edit_and_run_job)
    with pytest.raises(InputError, match=r"wind.csv: has changed during the experiment"):
        compare_project(project)
    assert execute_sql(project / "out", "SELECT count(*) FROM episodes") == [(0,)]


@pytest.mark.parametrize("jobs", [1, 2])
def test_strategies_in_two_directories_each_import_their_own_helper(project, jobs):
    write_project(project / "slow", speed=0.02)
    write_project(project / "fast", speed=0.04)
    files = [project / "slow/mine.py", project / "fast/mine.py"]
    slow, fast = compare("field", files, 2, overrides=SHORT, jobs=jobs)
    assert (slow.distance, fast.distance) == pytest.approx((0.06, 0.12), rel=1e-3)


def test_loading_again_picks_up_an_edited_helper(project):
    write_project(project, speed=0.02)
    scenario = load_scenario("field", SHORT)
    assert run(scenario, project / "mine.py").distance == pytest.approx(0.06, rel=1e-3)
    (project / "steering/limits.py").write_text("TIMEOUT = 900\nSPEED = 0.04\n")
    assert run(scenario, project / "mine.py").distance == pytest.approx(0.12, rel=1e-3)


def test_the_compile_cache_and_shipped_files_are_not_inputs(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import plumeswarm\n"
        "from plumeswarm import strategies as s\n"
        "SPEED = s.kernel(lambda: 0.1)() * plumeswarm.load_scenario('lab').robots.max_speed\n"
        "mine = s.strategy()(lambda robot: s.drive(robot, SPEED, 0.0))\n"
    )
    inputs = Inputs(load_scenario("lab"), load_strategy(tmp_path / "mine.py"), {})
    assert list(inputs.file_hashes) == [str(tmp_path / "mine.py")]


NOTEBOOK_CELL = """
from plumeswarm import strategies as s
def is_active(robot):
    return robot.time < TIMEOUT
@s.strategy(compiled=False)
def mine(robot):
    s.drive(robot, 0.1 * is_active(robot), 0.0)
"""


def test_a_strategy_in_a_notebook_is_identified_by_its_functions_and_constants(tmp_path):
    def run_cell(source, **variables):
        namespace = {"__name__": "__main__", **variables}
        exec(source, namespace)
        return compare("lab", namespace["mine"], 1, overrides=SHORT, jobs=1, out=tmp_path)

    expected = run_cell(NOTEBOOK_CELL, TIMEOUT=900).as_list()
    assert run_cell(NOTEBOOK_CELL, TIMEOUT=900, unrelated=1).as_list() == expected
    with pytest.raises(InputError, match="the constant TIMEOUT has changed"):
        run_cell(NOTEBOOK_CELL, TIMEOUT=901)
    with pytest.raises(InputError, match="the function is_active has changed"):
        run_cell(NOTEBOOK_CELL.replace("<", "<="), TIMEOUT=900)


def test_opening_a_directory_never_runs_the_code_that_it_names(tmp_path):
    marker, payload, out = tmp_path / "marker", tmp_path / "payload.py", tmp_path / "out"
    payload.write_text(f"open({str(marker)!r}, 'w').close()\n{NOTEBOOK_CELL}\nTIMEOUT = 9")
    compare("lab", {"surge-cast": payload}, 1, overrides=SHORT, jobs=1, out=out)
    marker.unlink()
    assert run_command("report", out).returncode == 0 and load_summary(out).data
    arguments = "--strategy", "surge-cast", "--seeds", 1, "--set", "task.time_limit=3"
    process = run_command("compare", "lab", *arguments, "--no-baselines", "--out", out)
    assert "payload.py is no longer an input" in process.stderr and not marker.exists()
