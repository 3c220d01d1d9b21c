import pytest
from floors import count_wall_violations


@pytest.mark.parametrize("seed", range(25))
def test_no_filament_or_robot_is_ever_inside_a_wall(tmp_path, seed):
    violation_count, position_count = count_wall_violations(tmp_path, seed)
    assert violation_count == 0
    assert position_count > 500
