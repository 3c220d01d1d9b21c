import pytest
from helpers import make_room

from plumeswarm import InputError
from plumeswarm.ros.launch.spec import make_simulation_spec


@pytest.mark.parametrize(("count", "process_count"), [(14, 13), (201, 20)])
def test_each_driven_robot_has_a_controller_within_the_discovery_limit(count, process_count):
    spec = make_simulation_spec(make_room(robots={"count": count, "external": [0]}), 0, 1, "", "")
    groups = [process.robots for process in spec.processes if process.executable == "controller"]
    assert [index for group in groups for index in group] == list(range(1, count))
    assert len(groups) == process_count


def test_a_bad_namespace_is_refused():
    with pytest.raises(InputError, match="namespace"):
        make_simulation_spec(make_room(), 0, 1, "my lab", "")
