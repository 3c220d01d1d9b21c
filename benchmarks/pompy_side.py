"""The pompy half of `plume.py`. It needs a separate venv, with numpy<2.4."""

import json
import sys
import time

import numpy as np
from pompy import models, processors

job, rng = json.loads(sys.argv[1]), np.random.RandomState(0)
region = models.Rectangle(0, 40, 0, 40)
wind = models.WindModel(region, 9, 9, k_x=2, k_y=2, noise_gain=0.5, rng=rng)
plume = models.PlumeModel(
    region,
    (11, 20, 0),
    wind,
    model_z_disp=False,
    centre_rel_diff_scale=0.08 / 0.5**0.5,
    puff_spread_rate=0.01,
    puff_release_rate=job["rate"],
    max_num_puffs=10**6,
    rng=rng,
)
calculator, (x, y) = processors.ConcentrationValueCalculator(1.0), np.array(job["points"]).T


def step():
    wind.update(0.5)
    plume.update(0.5)
    calculator.calc_conc_list(plume.puff_array, x, y)


for _ in range(70):
    step()
start_time = time.perf_counter()
for _ in range(job["steps"]):
    step()
print(json.dumps([(time.perf_counter() - start_time) / job["steps"], len(plume.puffs)]))
