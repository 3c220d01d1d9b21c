import contextlib

import numpy as np
import pytest
from helpers import make_regions_at, make_room

from plumeswarm import Episode, InputError, Plume
from plumeswarm.world import atmosphere, warm_up


@pytest.mark.parametrize(
    ("overrides", "key"),
    [
        ({"plume__release_rate": 5000, "task__dt": 0.001, "wind__speed": 0.1}, "release_rate"),
        ({"wind": {"grid": 100, "diffusivity": 1e5}}, "wind.diffusivity"),
    ],
)
def test_excessive_warm_up_is_refused(overrides, key):
    with pytest.raises(InputError, match=rf"plume.warm_up: .* the limit is 1e\+10; .*{key}"):
        Plume(make_room(sources=make_regions_at((1, 5)), **overrides))


def test_long_warm_up_reports_progress_between_calls_and_changes_nothing(monkeypatch):
    scenario = make_room(sources=[{"x": 1, "y": [2, 8]}], plume__warm_up=20)
    expected, times = Episode(scenario).run_seeds([1, 2]), []
    monkeypatch.setattr(warm_up, "UPDATES_PER_CALL", 5000)
    callback = contextlib.nullcontext(lambda time, description: times.append(time))
    monkeypatch.setattr(atmosphere, "show_progress", lambda total, unit: callback)
    episode = Episode(scenario)
    assert (len(times) > 2, times[0], np.diff(times).min() > 0) == (True, 0, True)
    assert episode.run_seeds([1, 2])["digest"].tolist() == expected["digest"].tolist()
