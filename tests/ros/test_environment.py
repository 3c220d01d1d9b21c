import importlib.util
import subprocess
import sys

import pytest

from plumeswarm import InputError
from plumeswarm.ros.environment import require_ros, reserve_free_domain

PRINT_DOMAINS = """
from plumeswarm.ros.environment import reserve_free_domain
print(*(reserve_free_domain() for _ in range(2000)))
"""


def test_a_domain_is_reserved_before_dds_binds_it():
    reserved = reserve_free_domain()
    process = subprocess.run([sys.executable, "-c", PRINT_DOMAINS], capture_output=True, check=True)
    others = set(map(int, process.stdout.split()))
    assert len(others) > 50 and reserved not in others


@pytest.mark.parametrize(("version", "has_wheels"), [((3, 14, 2), True), ((3, 15, 0), False)])
def test_missing_ros_names_the_python_to_use(monkeypatch, version, has_wheels):
    with monkeypatch.context() as patch, pytest.raises(InputError) as raised:
        patch.setattr(importlib.util, "find_spec", lambda name: None)
        patch.setattr(sys, "version_info", version)
        require_ros()
    (message,) = str(raised.value).splitlines()
    assert "plumeswarm[ros]" in message and "Lyrical (Python 3.14)" in message
    assert ("use Python 3.14" in message) != has_wheels
