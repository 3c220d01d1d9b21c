"""The generator of random buildings."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from plumeswarm import Episode, InputError, load_scenario, run
from plumeswarm.world.wind.grid_builder import plan_wind


@given(
    seed=st.integers(0, 2**62), size=st.none() | st.lists(st.floats(6, 14), min_size=2, max_size=2)
)
def test_a_robot_can_reach_every_room_and_air_can_pass(seed, size):
    scenario = load_scenario("building", {"building.size": size}).resolve_layout(seed)
    grid, voxels = scenario.arena.occupancy_grid, scenario.build_voxel_grid()
    clearance = (ndimage.distance_transform_edt(grid.free) - 0.5) * grid.resolution
    assert ndimage.label(clearance > 0.3)[1] == ndimage.label(voxels.free)[1] == 1
    assert all(voxels.free[voxels.get_cell_index(s.x, s.y, s.z)] for s in scenario.sources)
    assert plan_wind(scenario).frames.assumptions == []


def test_each_seed_has_its_own_layout_and_sources_have_several_heights():
    scenario = load_scenario("building")
    layouts = [scenario.resolve_layout(seed) for seed in range(20)]
    assert len({layout.arena.model_dump_json() for layout in layouts}) == 20
    heights = [layout.sources[0].z for layout in layouts]
    assert min(heights) < 0.4 < 1 < max(heights)
    assert layouts[7].model_dump() == scenario.resolve_layout(7).model_dump()


def test_a_fixed_seed_gives_one_layout_for_every_episode():
    fixed = load_scenario(load_scenario("building"), {"building.seed": 7})
    assert not fixed.has_layout_per_seed
    assert fixed.resolve_layout(1).arena == load_scenario("building").resolve_layout(7).arena


def test_both_forms_survive_a_round_trip_through_json():
    scenario = load_scenario("building", {"building.source_count": 3, "arena.resolution": 0.05})
    for form in scenario, scenario.resolve_layout(3):
        document = json.loads(form.model_dump_json())
        assert ("building" in document) != ("rectangles" in document["arena"])
        copy = load_scenario(document)
        assert (copy.arena, copy.wind, copy.sources) == (form.arena, form.wind, form.sources)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"arena.size": [5, 5]}, "arena.size: is set by `building`"),
        ({"wind.inlets": [{"x": 0, "y": 1}]}, "wind.inlets: is set by `building`"),
        ({"sources": [{"x": 1, "y": 1}]}, "set building.source_count to 0"),
        ({"building.size": [2, 2]}, r"building.size.0: .* 6"),
        ({"building.rooms": 3}, "building.rooms: unknown key"),
    ],
)
def test_conflicting_or_invalid_keys_are_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        load_scenario("building", overrides)


def test_an_episode_runs_in_the_layout_of_its_seed():
    overrides = {"building.size": [6, 6], "wind.resolution": 0.4, "task.time_limit": 10}
    scenario = load_scenario("building", overrides)
    episode = Episode(scenario, "random-walk", 1)
    episode.reset(2)
    expected = run(scenario.resolve_layout(2), "random-walk", seed=2)
    assert episode.run().digest == expected.digest
    source = scenario.resolve_layout(2).sources[0]
    assert np.array(episode.sources)[0, :2] == pytest.approx((source.x, source.y))
