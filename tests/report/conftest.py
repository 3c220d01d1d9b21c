import shutil

import pytest
from bags import record_run

from plumeswarm import load_scenario


@pytest.fixture(scope="session")
def lab_run(tmp_path_factory):
    """A short run that finds its source, with a hostile name."""
    folder = tmp_path_factory.mktemp("lab")
    name = "=cmd()</script><script>alert(1)</script>"
    near = {"robots.start": [{"x": [1.0, 1.8], "y": [2, 3]}], "sources.0.y": 2.5}
    result = record_run(folder, load_scenario("lab", near | {"name": name, "task.dt": 0.5}))
    assert result["success"]
    return folder, result, name


@pytest.fixture
def lab_bag(lab_run, tmp_path):
    return shutil.copytree(lab_run[0], tmp_path / "run")
