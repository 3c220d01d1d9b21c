"""Each of the paper's equations against values worked by hand."""

import math

import pytest
from pytest import approx

from plumeswarm.strategies.pso import equations as eq


def test_eq_1_velocity():
    assert eq.compute_velocity(0.5, 0.2, 1.0, 0.4, 1.5, -2.0) == approx(0.5 * (0.2 + 0.4 - 3.0))


def test_eq_3_to_5_angle_to_the_wind():
    assert eq.compute_wind_cosine(3.0, 4.0, 2.0, 0.0) == approx(0.6)
    assert (
        eq.compute_wind_cosine(0.0, 0.0, 2.0, 0.0)
        == eq.compute_wind_cosine(3.0, 4.0, 0.0, 0.0)
        == 0
    )


@pytest.mark.parametrize(("degrees", "gain"), [(0, 0), (44, 0), (46, 1), (180, 1)])
def test_eq_6_forbidden_area(degrees, gain):
    assert eq.compute_forbidden_gain(math.cos(math.radians(degrees)), math.pi / 4) == gain


@pytest.mark.parametrize(("degrees", "gain"), [(0, 0), (60, 0.25), (90, 0.5), (180, 1)])
def test_eq_8_braking(degrees, gain):
    assert eq.compute_braking_gain(math.cos(math.radians(degrees))) == approx(gain)


def test_gong_trusts_a_best_that_is_upwind():
    weights = [
        eq.compute_wind_weight(dx, dy, 1.0, 0.0) for dx, dy in [(-2.0, 0.0), (0.0, 2.0), (2.0, 0.0)]
    ]
    assert weights == approx([1.5, 1.0, 0.5])


@pytest.mark.parametrize(("gap", "force"), [(0.0, 9 / 4), (1.0, 9 / 4), (3.0, 1.0), (4.1, 0.0)])
def test_eq_11_charge(gap, force):
    assert eq.compute_charge_force(0.6 * gap, 0.8 * gap, 3.0, 2.0, 4.0) == approx(force)


def test_eq_15_main_robots_repel_only_when_near():
    assert eq.compute_main_force(0.0, 3.9, 3.0, 2.0) == approx(9 / 4)
    assert eq.compute_main_force(0.0, 4.1, 3.0, 2.0) == 0


def test_eq_19_to_21_safe_area():
    assert eq.compute_safe_radius(5.0, 1.0, 3) == 5
    assert eq.compute_safe_radius(1.0, 1.5, 1) == 3
    assert eq.compute_safe_radius(1.0, 1.5, 4) == 6


def test_eq_22_centre():
    assert eq.compute_midpoint(-1.0, 5.0) == 2


def test_eq_23_only_the_weaker_of_overlapping_niches_is_pushed():
    assert eq.compute_niche_force(3.0, 4.0, 10.0, 3.0, True) == approx(4.0)
    assert eq.compute_niche_force(3.0, 4.0, 10.0, 3.0, False) == 0
    assert eq.compute_niche_force(3.0, 4.0, 10.0, 2.4, True) == 0


def test_eq_26_a_move_out_of_the_niche_goes_to_its_centre():
    assert eq.restrict_velocity(1.0, 0.0, -1.5, 0.0, 2.0) == (-1.5, 0.0)
    assert eq.restrict_velocity(0.4, 0.0, -1.5, 0.0, 2.0) == (0.4, 0.0)


def test_eq_27_taboo():
    assert eq.compute_taboo_velocity(0.6, 0.8, 2.0, 0.5) == approx((0.6, 0.8))
    assert eq.compute_taboo_velocity(0.06, 0.08, 2.0, 0.5) == approx((0.3, 0.4))
    assert math.hypot(*eq.compute_taboo_velocity(0.0, 0.0, 2.0, 0.5)) == approx(0.5)
    assert eq.compute_taboo_velocity(3.0, 0.0, 2.0, 0.5) == (0, 0)


def test_eq_28_and_29_aggregation():
    assert [eq.compute_crowding(gap, 4.0, 2.0) for gap in (0.0, 2.0, 5.0)] == approx([1, 0.75, 0])


def test_eq_30_shedding_grows_with_age():
    # 10 * 0.5 / (1 + exp(-age * 0.4)) is 2.5, 3.45 and 4.91.
    assert [eq.compute_shed_count(10, 0.5, age, 4.0) for age in (0.0, 2.0, 10.0)] == [2, 3, 4]


def test_eq_31_merging_needs_both_conditions():
    assert eq.should_merge(3.9, 2.0, 1.0, 0.0, 1.0, 5.0)
    assert not eq.should_merge(4.1, 2.0, 1.0, 0.0, 1.0, 5.0)
    assert not eq.should_merge(3.9, 2.0, 1.0, 0.0, -1.0, 5.0)
