"""The `rgb_array` frames of the environments."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from plumeswarm.experiments.episode_plot import draw_search
from plumeswarm.jit.decorators import Array
from plumeswarm.world.world import World


def render_world(world: World) -> Array:
    """Return a top view of the walls, gas, sources and robots, uint8 [480, 480, RGB]."""
    canvas = FigureCanvasAgg(figure := Figure(figsize=(4.8, 4.8), dpi=100))
    axes, (x, y, heading) = figure.subplots(), world.poses.T
    draw_search(axes, world.scenario, world.atmosphere, world.poses[None, :, :2])
    axes.quiver(x, y, np.cos(heading), np.sin(heading), width=0.004, scale=30)
    axes.set(title=f"{world.time:g} s", xlabel="x (m)", ylabel="y (m)")
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]
