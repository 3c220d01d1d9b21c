import os
import signal
import tempfile

import pytest
from hypothesis import settings

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
_state_directory = tempfile.TemporaryDirectory()  # for fixtures whose scope exceeds one test
os.environ["XDG_STATE_HOME"] = os.environ["XDG_CONFIG_HOME"] = _state_directory.name
for name in "ROS_DOMAIN_ID", "ROS_STATIC_PEERS", "PLUMESWARM_DISCOVERY_RANGE":
    os.environ.pop(name, None)
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:  # a background job's children would too
    signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolate_state_directory(tmp_path_factory, monkeypatch):
    """Give each test its own emergency stop, so that none can reach or release the user's."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
