"""Widths, fixed points and bounds, against their definitions and against fits."""

import copy
import json
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import meanwidth as mw
from meanwidth.theory.bounds import log_packing_number


def test_an_estimate_is_a_float_that_keeps_its_labels():
    width = mw.width(mw.Sparse(3), 100, 1)
    assert json.loads(json.dumps(width)) == width.value == float(f"{width}")
    for twin in (copy.deepcopy(width), pickle.loads(pickle.dumps(width))):
        assert (twin, twin.kind, twin.stderr) == (width, "simulation", width.stderr)
    with pytest.raises(AttributeError):
        width.kind = "bound"


def test_standard_errors_match_the_scatter_between_seeds():
    x0 = np.arange(60) < 5
    for estimate in (
        lambda seed: mw.width(mw.L1Ball(1), 60, 0.8, seed=seed),
        lambda seed: mw.rates(mw.L1Ball(1), d=60, n=20, sigma=0, seed=seed).r_star,
        lambda seed: mw.predict(mw.L1Ball(), x0, n=90, sigma=0.1, seed=seed).error,
    ):
        repeats = [estimate(seed) for seed in range(12)]
        assert 0.45 < np.std(repeats, ddof=1) / repeats[0].stderr < 1.7


def test_one_seed_gives_a_concave_width_at_every_radius():
    radii = np.linspace(0, 1.8, 10)
    widths = [mw.width(mw.L1Ball(1), 1000, radius) for radius in radii]
    assert np.all(np.diff(widths) > 0)
    assert np.all(np.diff(widths, 2) < 0)
    assert all(width <= width.upper + 3 * width.stderr for width in widths[1:])
    assert mw.width(mw.L1Ball(1), 1000, np.inf) == mw.width(mw.L1Ball(1), 1000, 2)
    assert mw.width(mw.Sparse(1), 1000, np.inf) == np.inf


@given(power=st.integers(-30, 30), phase=st.booleans())
def test_rates_follow_the_units(power, phase):
    def rates(unit):
        model, sigma = ("phase", unit**2) if phase else ("linear", unit)
        setting = {"model": model, "sigma": 0.3 * sigma, "signal_norm": 0.5 * unit}
        return mw.rates(mw.L1Ball(unit), d=8, n=5, **setting)

    plain, scaled = rates(1), rates(10.0**power)
    for name in ("r_star", "s_star", "rate", "minimax_bound", "sudakov"):
        assert getattr(scaled, name) / 10.0**power == pytest.approx(getattr(plain, name), rel=1e-6)


def test_fixed_points_solve_their_equations():
    within, d, n, q, norm = mw.L1Ball(2), 500, 100, 1.5, 0.7
    rates = mw.rates(
        within, d=d, n=n, sigma=0.8, model="phase", signal_norm=norm, q=q, log_factor=False
    )
    level = q * math.sqrt(n)
    inner = math.sqrt(norm**2 + rates.r2_star) - norm
    for radius, width in (
        (rates.r_star, level * rates.r_star),
        (rates.s_star, level * norm / 0.8 * rates.s_star**2),
        (rates.v_star, level / 0.8 * rates.v_star**3),
        (inner, level / 0.8 * rates.r2_star * inner),
    ):
        assert mw.width(within, d, radius) == pytest.approx(width, rel=1e-6)
    assert rates.r0_star == pytest.approx(rates.r_star * (rates.r_star + 2 * norm))


@pytest.mark.parametrize(
    ("within", "setting", "regime", "decided_by"),
    [
        (mw.Sparse(5), {"sigma": 0}, "exact recovery", "r_star"),
        (mw.Sparse(100), {"sigma": 0.1}, "projection", "r_star"),
        (mw.L1Ball(1), {"sigma": 0.3}, "projection", "r_star"),
        (mw.L1Ball(1), {"sigma": 0.4}, "noise", "s_star"),
        (mw.Sparse(5), {"sigma": 0.1, "model": "phase", "signal_norm": 1}, "noise", "s_star"),
        (mw.Sparse(5), {"sigma": 1, "model": "phase", "signal_norm": 0}, "weak signal", "v_star"),
        (mw.L1Ball(1), {"sigma": 1e-9, "model": "phase", "signal_norm": 0}, "projection", "r_star"),
    ],
)
def test_regimes(within, setting, regime, decided_by):
    rates = mw.rates(within, d=1000, n=200, **setting)
    assert rates.regime.endswith(regime)
    assert rates.rate == getattr(rates, decided_by)
    assert rates.rate.kind == "rate"


def test_the_rate_stops_at_the_diameter():
    rates = mw.rates(mw.L2Ball(1), d=100, n=50, sigma=1)
    assert rates.r_star > rates.rate == rates.error_bound == 2


@pytest.mark.parametrize("within", [mw.L1Ball(0.5), mw.L1Ball(3), mw.Sparse(8)], ids=repr)
@pytest.mark.parametrize(("d", "n"), [(20, 10**7), (10**4, 2000), (10**9, 10**5)])
def test_closed_forms_are_within_a_constant_of_the_computed_values(within, d, n):
    rates = mw.rates(within, d=d, n=n, sigma=0.2, model="phase", signal_norm=0.5)
    for name, (low, high) in {"r_star": (2, 4), "s_star": (0.9, 2), "v_star": (0.9, 1.5)}.items():
        assert low * rates.closed_forms[name] <= getattr(rates, name)
        assert getattr(rates, name) <= high * rates.closed_forms[name]


def test_sudakov_shows_minimaxity_only_where_it_is_sharp():
    def minimax(within, sigma, d=10**4):
        return mw.rates(within, d=d, n=10**4, sigma=sigma).minimax

    assert minimax(mw.Sparse(10), 1)
    assert minimax(mw.L1Ball(1), 1)
    assert minimax(None, 1, d=100)
    assert not minimax(mw.L1Ball(1), 100)  # the width has stopped growing
    assert not minimax(mw.Sparse(5000), 1, d=10**5)


@pytest.mark.parametrize(("places", "weight", "distance"), [(9, 4, 1), (300, 90, 20), (99, 49, 24)])
def test_packing_number_is_the_exact_sum_or_just_below(places, weight, distance):
    near = sum(math.comb(weight, i) * math.comb(places - weight, i) for i in range(distance))
    exact = math.log(math.comb(places, weight)) - math.log(near)
    found = log_packing_number(places, np.array([weight]), np.array([distance]))[0]
    assert exact - 1e-6 <= found <= exact + 1e-9


@pytest.mark.parametrize("within", [mw.L1Ball(1), mw.Sparse(3), mw.Simplex(), None], ids=repr)
def test_fits_lie_between_the_bounds(within):
    x0, n, sigma = (np.arange(40) < 3) / 3, 1000, 0.1
    rates = mw.rates(within, d=40, n=n, sigma=sigma, confidence=0.8)
    fits = (mw.recover(*mw.simulate(x0, n=n, sigma=sigma, seed=seed), within) for seed in range(50))
    errors = np.array([mw.distance(fit.x, x0) for fit in fits])
    assert np.mean(errors <= rates.error_bound) >= 0.8
    assert 0 < rates.minimax_bound < errors.mean() < rates.error_bound < 30 * errors.mean()


def test_the_upper_bound_is_where_its_inequality_begins_to_hold():
    n, sigma, t = 3000, 0.5, math.sqrt(2 * math.log(3 / 0.05))
    for within, factor in ((mw.L1Ball(1), 1), (mw.Sparse(4), 2)):
        radius = mw.rates(within, d=500, n=n, sigma=sigma).error_bound
        width = mw.width(within, 500, radius)
        left = (radius * (math.sqrt(n - 0.5) - t) - width) ** 2
        right = factor * sigma * (math.sqrt(n) + t) * (width + radius * t)
        assert right <= left <= 1.01 * right


@pytest.mark.parametrize(
    ("within", "changes", "message"),
    [
        (mw.Sparse(11), {}, "s = 11.*at most 10"),
        (mw.LowRank(3, (2, 5)), {}, "rank = 3.*at most 2"),
        (mw.L1Ball(), {}, "needs a radius"),
        (mw.Box(0, [1, 1]), {}, "covers 2 entries"),
        (None, {"n": 0}, "n must be at least 1"),
        (None, {"d": 2.5}, "d must be an integer"),
        (None, {"sigma": -1}, "sigma must be nonnegative"),
        (None, {"q": 0}, "q must be positive"),
        (None, {"confidence": 1}, "confidence must lie"),
        (None, {"model": "phase"}, "signal_norm is needed"),
    ],
)
def test_impossible_arguments(within, changes, message):
    with pytest.raises(ValueError, match=message):
        mw.rates(within, **{"d": 10, "n": 5, "sigma": 1} | changes)


def test_a_signal_too_long_for_the_ball_is_refused():
    with pytest.raises(ValueError, match="signal_norm is 5"):
        mw.rates(mw.L1Ball(1), d=200, n=100, sigma=1, model="phase", signal_norm=5)
