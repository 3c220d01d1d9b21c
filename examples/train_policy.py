"""Train a policy with Stable-Baselines3, save it as a strategy, and compare it with baselines.

Needs the rl extra and `pip install stable-baselines3`. Usage: python train_policy.py policy.yaml
"""

import sys

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

import plumeswarm
from plumeswarm import rl

ACTION_REPEAT = 8
scenario = plumeswarm.load_scenario("field", {"sources": [{"x": [4, 14], "y": [8, 32]}]})


def compute_reward(transitions):
    """Return the default reward, shaped by the true progress towards the source."""
    shaping = 0.05 * transitions["progress"] - 0.005 * transitions["duration"]
    return rl.compute_default_reward(transitions) + shaping


torch.set_num_threads(1)
options = {"actions": "discrete", "action_repeat": ACTION_REPEAT, "reward": compute_reward}
env = make_vec_env(lambda: rl.make_env(scenario, **options), n_envs=32, seed=0)
model = PPO(
    "MlpPolicy", env, n_steps=128, batch_size=512, n_epochs=6, gamma=0.98, learning_rate=1e-3
)
model.learn(400_000)

modules = [*model.policy.mlp_extractor.policy_net[::2], model.policy.action_net]
layers = [(module.weight.detach().numpy(), module.bias.detach().numpy()) for module in modules]
rl.save_policy(sys.argv[1], layers, action_repeat=ACTION_REPEAT)
print(plumeswarm.compare(scenario, [sys.argv[1], "surge-cast", "random-walk"], seeds=200))
