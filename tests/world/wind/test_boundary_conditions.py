"""The selection of inlets and outlets. Nothing here runs the solver."""

import math

import numpy as np
import pytest
from floors import make_rectangles, write_map
from helpers import make_regions_at, make_room

from plumeswarm import InputError
from plumeswarm.world.wind.boundary_conditions import VentSelection
from plumeswarm.world.wind.grid_builder import plan_wind

SHELL = make_rectangles((0, 8, 0, 0.2), (0, 8, 7.8, 8), (0, 0.2, 0, 8), (7.8, 8, 0, 8))
CLOSED_ARENA = {"size": [8, 8], "rectangles": SHELL}
WINDOWED_ARENA = {  # a 1 m window in the west, and a 2 m window in the east
    "size": [8, 8],
    "rectangles": SHELL[:2]
    + make_rectangles((0, 0.2, 0, 2), (0, 0.2, 3, 8), (7.8, 8, 0, 4), (7.8, 8, 6, 8)),
}


def make_domain(**overrides):
    scenario = make_room(**overrides)
    problem, towards = plan_wind(scenario).frames, math.radians(scenario.wind.towards_deg)
    return VentSelection(problem.boundary, problem.wind, towards).make_domain()


def get_bounds(faces):
    """Return the lower and upper corners (m) of the box round the faces."""
    centres, half_size = faces.voxels[::-1] + 0.5 + faces.normals / 2, (faces.normals == 0) / 2
    corners = (centres - half_size).min(axis=1), (centres + half_size).max(axis=1)
    return (np.array(corners) * 0.1).round(6).tolist()


def test_named_vents_have_their_width_and_height(capsys):
    inlet = {"x": 4, "y": 0.1, "width": 1.2, "z": [0.9, 2]}
    domain = make_domain(
        arena=CLOSED_ARENA, wind={"inlets": [inlet], "outlets": [{"x": 0, "y": 6}]}
    )
    assert get_bounds(domain.inlets) == [[3.4, 0.2, 0.9], [4.6, 0.2, 2]]
    assert get_bounds(domain.outlets) == [[0.2, 5.5, 0], [0.2, 6.5, 2.5]]
    assert np.unique(domain.inlet_velocity, axis=1).T.tolist() == [[0, 1, 0]]
    assert "opening" not in capsys.readouterr().err


def test_a_vent_beside_a_corner_or_furniture_stays_on_its_wall():
    cabinet = {"x": [0.2, 0.7], "y": [1.2, 2], "z": [0, 1]}
    arena = {"size": [8, 8], "rectangles": [*SHELL, cabinet]}
    domain = make_domain(arena=arena, wind__inlets=[{"x": 0.2, "y": 0.8, "width": 2}])
    assert get_bounds(domain.inlets) == [[0.2, 0.2, 0], [0.2, 1.8, 2.5]]


def test_a_vent_smaller_than_a_voxel_has_one_face():
    inlet = {"x": 4.03, "y": 0.2, "width": 0.02, "z": [1.01, 1.02]}
    domain = make_domain(arena=CLOSED_ARENA, wind__inlets=[inlet])
    assert get_bounds(domain.inlets) == [[4, 0.2, 1], [4.1, 0.2, 1.1]]


def test_a_vent_in_a_thin_wall_opens_on_the_side_of_its_point():
    arena = {"size": [8, 8], "rectangles": SHELL + make_rectangles((4, 4.1, 0, 7))}
    domain = make_domain(arena=arena, wind__inlets=[{"x": 4.15, "y": 3}])
    assert get_bounds(domain.inlets) == [[4.1, 2.5, 0], [4.1, 3.5, 2.5]]


@pytest.mark.parametrize("slope_deg", [20, 45, 65])
def test_an_inlet_in_an_oblique_wall_blows_along_its_normal(tmp_path, slope_deg):
    normal = np.array([-math.sin(math.radians(slope_deg)), math.cos(math.radians(slope_deg))])
    y, x = (np.indices((120, 120)) + 0.5) * 0.05 - 3
    arena = {"map": write_map(tmp_path, x * normal[0] + y * normal[1] > 0)}
    domain = make_domain(arena=arena, wind__inlets=[{"x": 3, "y": 3, "width": 2}])
    assert domain.inlet_velocity.mean(axis=1)[:2] == pytest.approx(normal, abs=0.05)
    assert domain.inlet_flux.sum() * 0.1**2 == pytest.approx(2 * 2.5, rel=0.08)


@pytest.mark.parametrize(("towards", "inlet_x", "outlet_x"), [(0, 0, 8), (170, 8, 0)])
def test_air_enters_by_the_upwind_opening(towards, inlet_x, outlet_x):
    domain = make_domain(arena=WINDOWED_ARENA, wind__towards_deg=towards)
    assert {corner[0] for corner in get_bounds(domain.inlets)} == {inlet_x}
    assert {corner[0] for corner in get_bounds(domain.outlets)} == {outlet_x}
    assert (domain.inlet_flux == 1).all()


def test_one_named_list_leaves_the_openings_to_the_other():
    domain = make_domain(arena=WINDOWED_ARENA, wind__inlets=make_regions_at((4, 0.2)))
    assert domain.outlets.axis.size == (10 + 20) * 25


@pytest.mark.parametrize("towards", [0, 90, 180, 270])
def test_a_closed_building_gets_vents_with_a_message(towards, capsys):
    domain = make_domain(name=f"closed {towards}", arena=CLOSED_ARENA, wind__towards_deg=towards)
    assert "no usable opening, so air enters by the most upwind wall" in capsys.readouterr().err
    direction = np.array([math.cos(math.radians(towards)), math.sin(math.radians(towards)), 0])
    assert direction @ domain.inlets.normals == pytest.approx(-np.ones(76 * 25))
    assert direction @ domain.outlets.normals == pytest.approx(np.ones(76 * 25))


@pytest.mark.parametrize(
    ("wind", "message"),
    [
        ({"inlets": make_regions_at((2, 4))}, r"wind.inlets.0: is 1.8 m from any wall"),
        (
            {"inlets": make_regions_at((0, 4)), "outlets": make_regions_at((0, 4.5))},
            r"wind.outlets: overlap an inlet, near \(0.2, 4.\d\)",
        ),
        (
            {"inlets": make_regions_at((0, 4)), "outlets": make_regions_at((8, 4))},
            r"wind.inlets: no air can pass the inlet near \(0.2, 4.0\)",
        ),
    ],
)
def test_invalid_vents_are_refused_with_the_cause(wind, message):
    divided = {"size": [8, 8], "rectangles": SHELL + make_rectangles((5, 5.1, 0, 8))}
    with pytest.raises(InputError, match=message):
        make_domain(arena=divided, wind=wind)
