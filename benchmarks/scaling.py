"""What ten times the size costs, through each interface. The usual size is 300 s of `yard`."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

from plumeswarm import Episode, load_scenario
from plumeswarm.utils.package_data import CONFIG
from plumeswarm.utils.yaml_loader import read_yaml

SEED = 1000
ANYWHERE = {"x": [3, 21], "y": [3, 27]}
USUAL = {
    "task.time_limit": 300,
    "sources": [ANYWHERE] * 4,
    "robots.start": [{"x": [23, 29], "y": [3, 27]}],
    "task.rule": "proximity",
    "task.radius": 0.01,  # so that no run ends early
    "strategy.name": "surge-cast",
}
TENFOLD = {
    "usual": {},
    "robots": {"robots.count": 80},
    "robots, lossless radio": {"robots.count": 80, "radio.loss": 0},
    "sources": {"sources": [ANYWHERE] * 40},
    "filaments": {"plume.release_rate": 50},
    "duration": {"task.time_limit": 3000},
}


def in_python(name, overrides):
    def once():
        started = time.perf_counter()
        Episode(load_scenario(name, overrides), seed=SEED).run()
        return time.perf_counter() - started

    return min(once() for _ in range(3))


def as_command(name, overrides, *options):
    settings = [f"--set={key}={json.dumps(value)}" for key, value in overrides.items()]
    command = [sys.executable, "-P", "-m", "plumeswarm", "run", name, f"--seed={SEED}", *settings]
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        subprocess.run([*command, *options], cwd=folder, capture_output=True, check=True)
        return time.perf_counter() - started


def measure(name, overrides):
    ways = [], ["--out=run"], ["--ros"]
    return [in_python(name, overrides), *(as_command(name, overrides, *way) for way in ways)]


def office_map(folder, fineness):
    """The office's floor plan, with so many times the pixels along each side."""
    keys, path = read_yaml(CONFIG / "maps/office.yaml"), folder / f"{fineness}.yaml"
    image = Image.open(CONFIG / "maps" / keys["image"])
    size = [round(side * fineness) for side in image.size]
    image.resize(size, Image.Resampling.NEAREST).save(path.with_suffix(".png"))
    changed = {"image": f"{fineness}.png", "resolution": keys["resolution"] / fineness}
    path.write_text(json.dumps(keys | changed))
    return {"arena.map": str(path), "strategy.name": "surge-cast"}


def show(label, seconds, usual):
    cells = (
        f"{s:.3g} s" if usual is seconds else f"{s / u:.1f}x"
        for s, u in zip(seconds, usual, strict=True)
    )
    print("|", label, "|", " | ".join(cells), "|", flush=True)


measure("yard", USUAL | {"task.time_limit": 1})
print("| | Python | `run` | `run --out` | `run --ros` |")
usual = measure("yard", USUAL)
for label, change in TENFOLD.items():
    show(label, measure("yard", USUAL | change) if change else usual, usual)
with tempfile.TemporaryDirectory() as folder:
    usual = measure("office", office_map(Path(folder), 1))
    show("office", usual, usual)
    show("map cells", measure("office", office_map(Path(folder), 10**0.5)), usual)
