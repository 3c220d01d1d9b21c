"""Against real time: 200 robots and 16 sources in a 100 x 100 m `yard`; and `bayes-swarm`."""

import time

from plumeswarm import Episode, load_scenario

SOURCES = [
    {"x": [5 + 20 * i, 20 + 20 * i], "y": [5 + 24 * j, 23 + 24 * j]}
    for i in range(4)
    for j in range(4)
]
LARGE = {
    "arena.size": [100, 100],
    "sources": SOURCES,
    "robots.count": 200,
    "robots.start": [{"x": [88, 99], "y": [30, 70]}],
}

episode = Episode(load_scenario("yard", LARGE), "adaptive-niche-pso", seed=1000)
episode.step(0)
wall, cpu = time.perf_counter(), time.process_time()
result = episode.run()
wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
print(f"{episode.time:g} s simulated in {wall:.1f} s: {episode.time / wall:.0f}x real time")
print(f"by CPU time, {cpu:.1f} s: {episode.time / cpu:.0f}x")
print(result)

episode = Episode("yard", "bayes-swarm")
episode.run_seeds([])
wall = time.perf_counter()
searched = episode.run_seeds(range(1000, 1050))["time"].sum()
print(f"bayes-swarm on yard, to the last find: {searched / (time.perf_counter() - wall):.0f}x")
