"""Steps per CPU second of the vector environment, beside the compiled batch, on `field`."""

import time

import numpy as np

from plumeswarm import Episode, rl

WORLD_COUNT, STEP_COUNT = 256, 2000


def measure_batch(strategy, seed_count):
    episode = Episode("field", strategy)
    episode.run_seeds([0])
    start = time.process_time()
    simulated_s = episode.run_seeds(range(1000, 1000 + seed_count))["time"].sum()
    return simulated_s / episode.scenario.task.dt / (time.process_time() - start)


def measure_environment():
    env = rl.make_vector_env("field", WORLD_COUNT)
    env.reset(seed=1000)
    actions = np.random.default_rng(0).uniform(-1, 1, (50, WORLD_COUNT, 3)).astype(np.float32)
    start = time.process_time()
    for step in range(STEP_COUNT):
        env.step(actions[step % len(actions)])
    return WORLD_COUNT * STEP_COUNT / (time.process_time() - start)


rate = measure_environment()
print(f"{WORLD_COUNT} worlds: {rate:,.0f} steps/s")
for strategy, seed_count in ("surge-cast", 2000), ("random-walk", 300):
    batch_rate = measure_batch(strategy, seed_count)
    print(f"batch, {strategy}: {batch_rate:,.0f} steps/s; ratio {rate / batch_rate:.2f}")
