import json
import shutil

import pytest
from helpers import EXAMPLE

from plumeswarm import InputError, load_scenario
from plumeswarm.runtime.run_agreement import get_code_id, match_run
from plumeswarm.runtime.simulation_messages import make_run_info_message
from plumeswarm.strategies.registry import resolve_strategy


def join_run(own_scenario, run_scenario):
    strategy = resolve_strategy(run_scenario)
    message = make_run_info_message(run_scenario, strategy, 0, strategy_code=get_code_id(strategy))
    return match_run(own_scenario, resolve_strategy(own_scenario), json.loads(message.data))


@pytest.mark.parametrize(
    ("name", "overrides", "expected"),
    [
        ("hall", {}, "name: is hall for this controller, but lab in the run"),
        ("lab", {"robots.max_speed": 1}, "robots.max_speed: is 1.0 for this controller"),
        ("lab", {"sensors.gas.threshold": 7}, "sensors.gas.threshold: is 7.0"),
        ("lab", {"strategy": {"name": "surge-cast"}}, "strategy.name: is surge-cast"),
        ("lab", {"strategy.chi": 0.123}, "strategy.chi: is 0.123"),
    ],
)
def test_the_first_difference_is_named(name, overrides, expected):
    with pytest.raises(InputError, match=expected):
        join_run(load_scenario(name, overrides, "pso"), load_scenario("lab", strategy="pso"))


def test_keys_that_a_run_derives_are_adopted():
    derived = {"robots.standoff": 0.1, "robots.external": [1], "task.rule": "declare"}
    run_scenario = load_scenario("lab", derived)
    assert join_run(load_scenario("lab"), run_scenario).model_dump() == run_scenario.model_dump()


def test_a_strategy_file_may_be_in_another_directory_but_not_edited(tmp_path):
    copy, run_scenario = shutil.copy(EXAMPLE, tmp_path), load_scenario("lab", {}, str(EXAMPLE))
    assert join_run(load_scenario("lab", {}, copy), run_scenario).strategy.name == copy
    (tmp_path / EXAMPLE.name).write_text(EXAMPLE.read_text() + "\nEDITED = True\n")
    with pytest.raises(InputError, match="strategy code"):
        join_run(load_scenario("lab", {}, copy), run_scenario)
