"""Every set in every function of the theory, against plain draws and its own projection."""

import numpy as np
import pytest
from set_catalogue import BUILT_IN, CONVEX, Borrowed, D, Signs, Slab, each
from support import gaussian

import meanwidth as mw

LONG = 600
TWO_WEIGHTS = np.where(np.arange(LONG) < 150, 0, 2.0)
# Long enough for like entries to be merged in the draws.
MERGED = {
    "l1": mw.L1Ball(3),
    "two weights": mw.L1Ball(3, weights=TWO_WEIGHTS),
    "nonnegative, two weights": mw.L1Ball(3, weights=TWO_WEIGHTS, nonnegative=True),
    "simplex": mw.Simplex(3),
    "groups of two sizes": mw.GroupBall(3, np.maximum(np.arange(LONG) // 3, np.arange(LONG) - 300)),
    "box": mw.Box(0, np.where(np.arange(LONG) < 300, 0.05, np.inf)),
}
MERGED_COUNTS = {
    "sparse": mw.Sparse(9, keep=range(4)),
    "nonnegative sparse": mw.Sparse(9, nonnegative=True),
    "group-sparse": mw.GroupSparse(4, np.arange(LONG) // 3),
    "low rank": mw.LowRank(2, (20, 30)),
}


def point_of(within, d, field=float):
    return within.project(gaussian(np.random.default_rng(0), d, field))


def assert_agree(first, second):
    allowed = 4 * np.hypot(first.stderr, second.stderr) + 0.004 * first + 1e-6
    assert abs(first - second) <= allowed


def plain_width(within, d, radius):
    draws = within.local_support(gaussian(np.random.default_rng(1), (500, d)))(radius)
    return mw.Estimate(draws.mean(), stderr=draws.std() / 500**0.5)


@each(BUILT_IN)
def test_width_is_the_mean_support_function(case):
    for radius in (0.05, 1, 30):
        assert_agree(mw.width(case.within, D, radius), plain_width(case.within, D, radius))


@each(MERGED | MERGED_COUNTS)
def test_merged_draws_give_the_same_width(case):
    for radius in (0.6, 3):
        assert_agree(mw.width(case, LONG, radius), plain_width(case, LONG, radius))


def test_pooled_weights_give_the_same_width():
    within = mw.L1Ball(3, weights=np.linspace(1, 1.3, 4000))
    assert_agree(mw.width(within, 4000, 0.5), plain_width(within, 4000, 0.5))


def assert_shortcuts_match_projection(within, x0, n):
    borrowed = Borrowed(within)
    assert_agree(*(mw.statistical_dimension(T, x0) for T in (within, borrowed)))
    for model in ("linear", "phase") if x0.dtype == float else ("linear",):
        setting = {"n": n, "sigma": 0.4, "model": model, "method": "formula"}
        own, plain = (mw.predict(T, x0, **setting).error for T in (within, borrowed))
        if own is not None and plain is not None:
            assert_agree(own, plain)
        assert (own is not None and plain is not None) or not x0.any()


@each(CONVEX)
def test_cones_and_errors_match_those_of_the_projection(case):
    for field in (float,) if case.within.ordered else (float, complex):
        assert_shortcuts_match_projection(case.within, point_of(case.within, D, field), 200)


@each(MERGED)
def test_merged_draws_give_the_same_cones_and_errors(case):
    assert_shortcuts_match_projection(case, point_of(case, LONG), 5000)


@each(BUILT_IN)
@pytest.mark.parametrize("model", ["linear", "phase"])
def test_rates_plans_and_diagnoses_exist(case, model):
    within, x0 = case.within, point_of(case.within, D)
    rates = mw.rates(within, d=D, n=400, sigma=0.1, model=model, signal_norm=np.linalg.norm(x0))
    assert rates.r_star == 0
    assert 0 <= (rates.minimax_bound or 0) <= rates.rate <= 0.3
    assert rates.sudakov <= 2 * mw.width(within, D, 4 * rates.rate)

    diagnosis = mw.diagnose(mw.simulate(x0, n=200)[0], within, model=model)
    assert diagnosis.ok
    assert diagnosis.quadratic.lower <= diagnosis.quadratic.upper <= diagnosis.isotropy * 1.001
    assert np.mean(diagnosis.multiplier) == pytest.approx(mw.width(within, D, 1) / 200**0.5, 0.12)

    if x0.any():
        plan = mw.plan(within, x0, sigma=0.1, error=0.01, model=model, trials=20)
        setting = {"n": plan.n, "sigma": 0.1, "model": model, "trials": 20, "seed": 1}
        found = mw.predict(within, x0, method="simulation", **setting).error
        assert abs(found - 0.01) <= 0.002 + 3 * found.stderr


def test_none_is_the_whole_space():
    assert mw.width(None, 50, 2) == pytest.approx(mw.width(mw.NonNegative(), 50, 2))
    assert mw.statistical_dimension(None, np.ones(7) * 1j) == 14
    assert mw.plan(None, np.ones(7)).n == mw.plan(None, np.ones(7) * 1j).n == 7
    assert mw.rates(None, d=10, n=5, sigma=0).rate == np.inf


@pytest.mark.parametrize("size", [1e-20, 1, 1e5])
def test_a_users_convex_set_has_the_same_rates(size):
    own, borrowed = (
        mw.rates(T, d=400, n=60, sigma=size) for T in (mw.L2Ball(size), Borrowed(mw.L2Ball(size)))
    )
    for name in ("r_star", "s_star"):
        assert getattr(borrowed, name) == pytest.approx(getattr(own, name), rel=0.002)
    assert borrowed.minimax_bound is None


def test_an_unbounded_users_set_away_from_the_origin():
    x0 = np.full(30, 1 / 30)
    assert mw.width(Slab(), 30, 0.1) == pytest.approx(mw.width(None, 30, 0.1), rel=1e-3)
    assert mw.statistical_dimension(Slab(), x0) == pytest.approx(29.5, abs=0.2)
    assert mw.rates(Slab(), d=30, n=20, sigma=1).r_star == np.inf
    assert mw.plan(Slab(), x0, sigma=1, error=0.3).n == pytest.approx(29.5 * (1 + 1 / 0.09), 0.02)


def test_a_users_projection_may_be_inexact():
    class Bisected(mw.ConvexSet):
        def project(self, x):
            low, high = 0, np.abs(x).max()
            while high - low > 1e-8:
                middle = (low + high) / 2
                outside = np.maximum(np.abs(x) - middle, 0).sum() > 1
                low, high = (middle, high) if outside else (low, middle)
            return np.sign(x) * np.maximum(np.abs(x) - low, 0)

    x0 = (np.arange(1000) < 10) / 10
    assert_agree(*(mw.statistical_dimension(T, x0) for T in (Bisected(), mw.L1Ball(1))))


def test_a_users_nonconvex_set_is_simulated_and_has_no_width():
    x0 = np.ones(8)
    assert mw.width(Signs(), 8, 1) is None
    assert mw.statistical_dimension(Signs(), x0) is None
    assert mw.rates(Signs(), d=8, n=20, sigma=1).rate is None
    assert mw.diagnose(mw.simulate(x0, n=50)[0], Signs()).multiplier.upper > 0
    predicted = mw.predict(Signs(), x0, n=200, sigma=0)
    assert (predicted.kind, predicted.probability) == ("simulation", pytest.approx(1, abs=0.1))
