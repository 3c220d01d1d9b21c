"""The rviz configuration, with its view fitted to an arena."""

from pathlib import Path

from ruamel.yaml import YAML

from plumeswarm.jit.cache import get_cache_directory
from plumeswarm.utils.files import write_atomically
from plumeswarm.utils.package_data import CONFIG

VIEWPORT_PIXELS = 900, 720
"""What the configuration's window leaves for the 3D view, beside its panels."""
MARGIN = 0.08
"""On every side, as a fraction of the arena's longer side. It holds the status line."""


def write_rviz_config(extent: tuple[float, float, float, float]) -> Path:
    """Return a cached configuration file that shows `extent`: x_min, y_min, x_max, y_max (m)."""
    x_min, y_min, x_max, y_max = map(float, extent)
    margin = 2 * MARGIN * max(x_max - x_min, y_max - y_min)
    sizes = x_max - x_min + margin, y_max - y_min + margin
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = False
    config = yaml.load(CONFIG / "plumeswarm.rviz")
    config["Visualization Manager"]["Views"]["Current"] |= {
        "X": (x_min + x_max) / 2,
        "Y": (y_min + y_max) / 2,
        "Scale": min(pixels / size for pixels, size in zip(VIEWPORT_PIXELS, sizes, strict=True)),
    }
    path = get_cache_directory() / "rviz" / f"{x_min:g}_{y_min:g}_{x_max:g}_{y_max:g}.rviz"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(path) as temporary_path:
            yaml.dump(config, temporary_path)
    except OSError:  # a read-only cache must not stop a run
        return CONFIG / "plumeswarm.rviz"
    return path
