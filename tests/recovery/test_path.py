"""A path of l1 balls, which is solved and checked as a whole, against separate fits."""

import warnings

import numpy as np
import pytest

import meanwidth as mw
from tests.support import problem

pytestmark = pytest.mark.filterwarnings("ignore::meanwidth.RecoveryWarning")

SHARES = [0.5, 0.0, 0.1, 0.3, 0.7, 0.9, 1.0, 1.1]
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, 1200)
CASES = {
    "wide": (60, 150, {}, {}),
    "tall": (1200, 60, {}, {"intercept": True, "sample_weight": WEIGHTS}),
    "standardised": (80, 60, {}, {"intercept": True, "standardize": True, "sigma": 0.1}),
    "weighted ball": (80, 60, {"weights": WEIGHTS[:60], "nonnegative": True}, {}),
}


@pytest.mark.parametrize("scale", [1, 1e-40])
@pytest.mark.parametrize("by", ["radius", "penalty"])
@pytest.mark.parametrize("case", CASES)
def test_it_agrees_with_separate_fits(case, by, scale):
    n, d, shape, options = CASES[case]
    A, y, x0 = problem(n, d, 6, sigma=0.1, correlation=0.5, seed=1)
    y = scale * (y + 3 * options.get("intercept", 0))
    options = options | ({"sigma": 0.1 * scale} if "sigma" in options else {})
    sizes = np.abs(x0).sum() * np.array(SHARES) if by == "radius" else 0.02 * 2.0 ** np.arange(8)
    balls = [mw.L1Ball(**{by: scale * size}, **shape) for size in sizes]
    fits = mw.path(A, y, balls, **options)
    assert sum(fit.solvers == ("radius_path",) for fit in fits) >= 3
    for fit, ball in zip(fits, balls, strict=True):
        alone = mw.recover(A, y, ball, **options)
        for name in ("x", "intercept", "residual", "penalty"):
            assert getattr(fit, name) / scale == pytest.approx(
                getattr(alone, name) / scale, abs=2e-3
            )
        assert fit.risk / alone.risk == pytest.approx(1, abs=2e-6)
        assert fit.status == "optimal" and fit.lower_bound <= alone.risk * (1 + 1e-12)
        assert fit.within.radius / scale == pytest.approx(alone.within.radius / scale, abs=2e-3)
        assert fit.request["within"] == ball
        assert {c.code for c in fit.checks} == {c.code for c in alone.checks}


@pytest.mark.parametrize("correlation", [0, 0.8])
def test_the_errors_along_it_are_about_right(correlation):
    ratios = []
    for seed in range(5):
        A, y, x0 = problem(80, 200, 6, sigma=0.15, correlation=correlation, seed=seed)
        fits = mw.path(A, y, [mw.L1Ball(np.abs(x0).sum() * share) for share in SHARES[2:]])
        ratios += [fit.error / mw.distance(fit.x, x0) for fit in fits]
        assert not fits[0].ok
    assert np.mean(np.abs(np.log2(ratios)) < 1) > 0.9


def test_repeated_columns_and_outliers_are_doubted_all_along_it():
    A, y, x0 = problem(100, 30, 3, sigma=0.05, seed=0)
    balls = [mw.L1Ball(np.abs(x0).sum() * share) for share in np.linspace(0.8, 1, 6)]
    for fit in mw.path(np.column_stack([A, A]), y, balls):
        assert "not_unique" in {doubt.code for doubt in fit.doubts}
    y[7] += 5
    for fit in mw.path(A, y, balls):
        assert any("Measurement 7" in doubt.message for doubt in fit.doubts)


def test_it_warns_of_imprecision_only_if_no_fit_is_ok():
    A, y, x0 = problem(100, 30, 3, sigma=0.05, seed=0)
    balls = [mw.L1Ball(np.abs(x0).sum() * share) for share in (0.1, 0.2, 1)]
    with warnings.catch_warnings(action="error"):
        assert [fit.ok for fit in mw.path(A, y, balls)] == [False, False, True]
    with pytest.warns(mw.RecoveryWarning, match="2 of 2 fits.*imprecise"):
        mw.path(A, y, balls[:2])
