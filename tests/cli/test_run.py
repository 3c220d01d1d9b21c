import subprocess
import sys

import pytest
from helpers import get_error_message, run_command, run_json_command

from plumeswarm import load_scenario, run


def test_json_is_the_python_result():
    printed = run_json_command(
        "run", "lab", "--seed", 2, "--strategy", "pso", "--set", "robots.count=4"
    )
    assert printed == run(load_scenario("lab", {"robots.count": 4}), "pso", 2).as_dict()
    keys = "success time found sources false_declarations distance collisions digest"
    keys += " localisation_error declarations"
    assert list(printed) == keys.split()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["hal"], "did you mean 'hall'"),
        (["hall", "--strategy", "surgecast"], "did you mean 'surge-cast'"),
        (["hall", "--set", "strategy.chii=1"], "hall: strategy.chii: unknown key"),
        (["hall", "--seed", "-1"], "seed: must be"),
    ],
)
def test_bad_input(arguments, message):
    assert message in get_error_message("run", *arguments)


def test_results_are_never_overwritten(tmp_path):
    assert run_command("run", "lab", "--out", tmp_path).returncode == 0
    before = (tmp_path / "result.json").read_text()
    assert "never overwritten" in get_error_message("run", "lab", "--seed", 1, "--out", tmp_path)
    assert (tmp_path / "result.json").read_text() == before
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")


def test_help_imports_nothing_heavy():
    code = "import sys, plumeswarm.cli.main; print({'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
