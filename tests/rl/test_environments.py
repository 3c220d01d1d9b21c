"""The environments follow their libraries' APIs, and simulate the same episodes as `run`."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import SyncVectorEnv
from helpers import make_regions_at, make_room
from pettingzoo.test import parallel_api_test, parallel_seed_test

from plumeswarm import Episode, InputError, load_scenario, rl, run

COMMAND_FIELDS = ["forward", "sideways", "turn", "declared", "declared_x", "declared_y"]
STOP, AHEAD, DECLARE = 0, 1, 9
each_action_type = pytest.mark.parametrize("actions", ["continuous", "discrete", "command"])


def make_declare_room(**overrides):
    return make_room(
        sources=make_regions_at((2, 5)),
        robots={"count": 2, "start": make_regions_at((2.2, 5), (8, 5))},
        task={"rule": "declare", "radius": 0.5, "time_limit": 200, "dt": 0.5},
        **overrides,
    )


@each_action_type
def test_pettingzoo_accepts_the_parallel_environment(actions):
    scenario = load_scenario("yard", {"task.time_limit": 20})
    parallel_api_test(rl.make_parallel_env(scenario, actions=actions), num_cycles=100)
    parallel_seed_test(lambda: rl.make_parallel_env(scenario, actions=actions), num_cycles=20)


@pytest.mark.filterwarnings("ignore:.*(not having a spec|symmetric and normalized)")
@pytest.mark.parametrize("scenario", ["field", "lab"])
@each_action_type
def test_gymnasium_accepts_the_environment(scenario, actions):
    check_env(rl.make_env(scenario, actions=actions, render_mode="rgb_array"))


@pytest.mark.parametrize("scenario", ["field", "yard"])
def test_a_strategys_commands_give_its_digest(scenario):
    episode, env = Episode(scenario, "surge-cast", 1003), rl.make_env(scenario, actions="command")
    env.reset(seed=1003)
    while not episode.done:
        episode.step()
        *_, terminated, truncated, info = env.step(episode.world.commands[COMMAND_FIELDS].tolist())
        assert (terminated or truncated) == episode.done
    assert (info["digest"], info["found"]) == (episode.result.digest, episode.result.found)
    assert episode.result.found


def test_a_vector_equals_its_worlds_stepped_alone_through_restarts():
    scenario = load_scenario("lab", {"task.time_limit": 6})
    native = rl.make_vector_env(scenario, 3, action_repeat=4)
    reference = SyncVectorEnv([lambda: rl.make_env(scenario, action_repeat=4)] * 3)
    np.testing.assert_equal(native.reset(seed=7), reference.reset(seed=7))
    native.action_space.seed(0)
    seeds = set()
    for _ in range(30):
        actions = native.action_space.sample()
        np.testing.assert_equal(result := native.step(actions), reference.step(actions))
        seeds.update(result[-1].get("seed", ()))
    assert len(seeds) == 9


@pytest.mark.parametrize(("actions", "activation"), [("continuous", "tanh"), ("discrete", "relu")])
def test_a_saved_policy_drives_the_path_that_it_drove_in_training(tmp_path, actions, activation):
    generator, output_size = np.random.default_rng(1), 3 if actions == "continuous" else 10
    shapes = (16, len(rl.OBSERVATION_NAMES)), (output_size, 16)
    layers = [(generator.normal(0, 0.3, s), generator.normal(0, 0.3, s[0])) for s in shapes]
    if actions == "discrete":
        layers[1][1][[STOP, DECLARE]] -= 10  # so that the robots move
    rl.save_policy(tmp_path / "policy.yaml", layers, action_repeat=3, activation=activation)
    scenario = load_scenario("yard", {"task.time_limit": 15})
    env = rl.make_env(scenario, actions=actions, action_repeat=3)
    observations, info = env.reset(seed=1000)
    start_state = env.state()
    while not info:
        hidden = observations @ layers[0][0].T + layers[0][1]
        hidden = np.tanh(hidden) if activation == "tanh" else hidden.clip(0)
        outputs = hidden @ layers[1][0].T + layers[1][1]
        observations, *_, info = env.step(outputs if output_size == 3 else outputs.argmax(1))
    episode = Episode(scenario, tmp_path / "policy.yaml", 1000)
    assert episode.run().false_declarations == info["false_declarations"]
    np.testing.assert_allclose(episode.poses.ravel(), env.state()[:24], atol=1e-3)
    assert np.abs(env.state() - start_state)[:24:3].max() > 0.3


def test_declarations_are_rewarded_and_a_find_terminates():
    env = rl.make_parallel_env(make_declare_room(), actions="discrete")
    env.reset(seed=0)
    rewards = env.step({"robot_0": DECLARE, "robot_1": DECLARE})[1]
    assert rewards == pytest.approx({"robot_0": 1 - 0.5 / 200, "robot_1": -1 - 0.5 / 200})
    assert env.state()[-3:].tolist() == [2, 5, 1]
    while env.agents:
        *_, terminations, truncations, infos = env.step(dict.fromkeys(env.agents, STOP))
    assert (terminations["robot_1"], truncations["robot_1"]) == (True, False)
    assert (infos["robot_0"]["success"], infos["robot_0"]["time"]) == (True, 0.5)


def test_the_time_limit_truncates_and_a_custom_reward_sees_the_truth():
    options = {"actions": "discrete", "action_repeat": 1000, "reward": lambda t: t["progress"]}
    env = rl.make_env(make_declare_room(), **options)
    env.reset(seed=0)
    _, reward, terminated, truncated, _ = env.step([STOP, AHEAD])
    x, y = env.state()[3:5]
    assert (terminated, truncated) == (False, True)
    assert reward == pytest.approx(6 - np.hypot(x - 2, y - 5), abs=1e-5)
    with pytest.raises(InputError, match="call reset"):
        env.step([STOP, STOP])


def test_observations_do_not_reveal_a_source_that_cannot_be_smelled():
    def get_observation(source_y):
        scenario = make_room(
            sources=make_regions_at((8, source_y)), robots={"start": make_regions_at((1, 5))}
        )
        env = rl.make_env(scenario)
        return env.reset(seed=0)[0], env.state()[2]

    (observation, heading), (other_observation, _) = get_observation(2), get_observation(8)
    np.testing.assert_array_equal(observation, other_observation)
    features = dict(zip(rl.OBSERVATION_NAMES, observation, strict=True))
    expected = {"x": -0.8, "y": 0, "upwind_ahead": -np.cos(heading), "upwind_left": np.sin(heading)}
    assert {name: features[name] for name in expected} == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("actions", "action", "message"),
    [
        ("continuous", [0, np.nan, 0], "finite"),
        ("continuous", [0, 1], "shape"),
        ("discrete", -1, "0 to 9"),
        ("discrete", 0.5, "0 to 9"),
    ],
)
def test_an_invalid_action_is_refused(actions, action, message):
    env = rl.make_env("field", actions=actions)
    env.reset()
    with pytest.raises(InputError, match=message):
        env.step(action)


def test_a_policy_with_invalid_weights_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"layers\[0\]: expected shapes \(n, 32\)"):
        rl.save_policy(tmp_path / "policy.yaml", [(np.zeros((32, 3)), np.zeros(3))])
    (tmp_path / "policy.yaml").write_text("name: mlp-policy\nweights: AAAAAA==\n")
    with pytest.raises(InputError, match=r"policy\.yaml.*weights: has 1; .* need 99"):
        run("field", tmp_path / "policy.yaml")
