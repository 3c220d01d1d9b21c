import numpy as np
import pytest

from plumeswarm import Episode, load_scenario
from plumeswarm.experiments.episode_plot import plot_episode


def test_the_figure_shows_the_episode_that_run_gives():
    scenario = load_scenario("lab", {"name": "$x^$"})
    figure, episode = (
        plot_episode(scenario, "surge-cast", 1000),
        Episode(scenario, "surge-cast", 1000),
    )
    start, result = episode.poses[:, :2], episode.run()
    (axes,) = figure.axes
    lines = {line.get_label(): line.get_xydata() for line in axes.lines}
    assert lines["start"] == pytest.approx(start)
    assert lines["source"] == pytest.approx(episode.sources)
    assert lines["path"][-1] == pytest.approx(episode.poses[0, :2])
    assert np.mean(axes.collections[0].U) == pytest.approx(scenario.wind.speed, rel=0.3)
    assert axes.get_title() == f"surge-cast in $x^$, seed 1000: found 1 of 1 in {result.time:g} s"
    assert figure._repr_png_().startswith(b"\x89PNG")
