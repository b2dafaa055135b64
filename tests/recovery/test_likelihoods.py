"""Counts and yes/no outcomes, against statsmodels, cvxpy and enumeration."""

import itertools

import cvxpy as cp
import dask.array as da
import numpy as np
import pytest
import scipy.sparse
import statsmodels.api as sm
from scipy.sparse.linalg import aslinearoperator

import meanwidth as mw
from meanwidth.models import as_likelihood

D = 8
GROUPS = np.arange(D) // 2
KINDS = {
    "logistic": {"model": "logistic"},
    "loglinear": {"model": "loglinear"},
    "poisson": {"noise": "poisson"},
}
SETS = {
    "space": (None, lambda x: []),
    "l1": (mw.L1Ball(1.5), lambda x: [cp.norm1(x) <= 1.5]),
    "l2": (mw.L2Ball(0.8), lambda x: [cp.norm(x) <= 0.8]),
    "box": (mw.Box(0, 0.6), lambda x: [x >= 0, x <= 0.6]),
    "nonnegative": (mw.NonNegative(), lambda x: [x >= 0]),
    "simplex": (mw.Simplex(2), lambda x: [x >= 0, cp.sum(x) == 2]),
    "groups": (
        mw.GroupBall(1.2, GROUPS),
        lambda x: [cp.sum(cp.norm(cp.reshape(x, (4, 2), "C"), axis=1)) <= 1.2],
    ),
}


def draw(kind, rows=120, seed=0):
    rng = np.random.default_rng(seed)
    x0, A = np.r_[1, 0.8, 0, 0, 0.5, np.zeros(D - 5)], rng.standard_normal((rows, D))
    if kind == "logistic":
        return A, 1.0 * (rng.random(rows) < 1 / (1 + np.exp(-A @ x0)))
    A = A if kind == "loglinear" else 2 * np.abs(A)
    return A, 1.0 * rng.poisson(np.exp(A @ x0) if kind == "loglinear" else A @ x0)


def deviances(kind, y, z):
    """As a cvxpy expression."""
    if kind == "logistic":
        return 2 * cp.logistic(cp.multiply(1 - 2 * y, z))
    saturated = y * np.log(np.maximum(y, 1)) - y
    if kind == "loglinear":
        return 2 * (saturated + cp.exp(z) - cp.multiply(y, z))
    return 2 * (saturated + z - cp.multiply(y, cp.log(z)))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("adjusted", [False, True])
def test_convex_fits_are_proved_and_agree_with_cvxpy(kind, name, adjusted):
    (within, constraints), (A, y) = SETS[name], draw(kind, seed=len(name))
    weights = np.arange(y.size) % 4 if adjusted else np.ones(y.size)
    x, used = cp.Variable(D), weights > 0
    z = A[used] @ x + (cp.Variable() if adjusted else 0)
    loss = weights[used] @ deviances(kind, y[used], z) / y.size
    least = cp.Problem(cp.Minimize(loss), constraints(x)).solve("CLARABEL")
    for storage in (np.asarray, scipy.sparse.csr_array, aslinearoperator):
        fit = mw.recover(
            storage(A), y, within, intercept=adjusted, sample_weight=weights, **KINDS[kind]
        )
        assert fit.status == "optimal"
        assert fit.lower_bound <= least * (1 + 1e-6)
        assert fit.risk == pytest.approx(least, rel=1e-5)


@pytest.mark.filterwarnings("ignore:The Identity link")
@pytest.mark.parametrize("kind", KINDS)
def test_unconstrained_fits_match_statsmodels(kind):
    A, y = draw(kind, 300)
    A = A * np.geomspace(1e-3, 1e3, D)
    family = {
        "logistic": sm.families.Binomial(),
        "loglinear": sm.families.Poisson(),
        "poisson": sm.families.Poisson(sm.families.links.Identity()),
    }[kind]
    expected = sm.GLM(y, sm.add_constant(A), family).fit(tol=1e-13)
    for design in (A, da.from_array(A, chunks=(100, -1))):
        fit = mw.recover(design, y, intercept=True, **KINDS[kind])
        assert np.abs((np.r_[fit.intercept, fit.x] - expected.params) / expected.bse).max() < 1e-4
        assert fit.risk == pytest.approx(expected.deviance / y.size, rel=1e-9)
        np.testing.assert_allclose(fit.residual, y - expected.mu, atol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_the_best_subset_is_that_of_enumeration(kind):
    A, y = draw(kind)
    options = {"intercept": True, **KINDS[kind]}
    risks = [mw.recover(A[:, S], y, **options).risk for S in itertools.combinations(range(D), 2)]
    assert mw.recover(A, y, mw.Sparse(2), **options).risk == pytest.approx(min(risks))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("within", [mw.L1Ball(), mw.Sparse()], ids=repr)
def test_sizes_are_chosen_from_the_data(kind, within):
    A, y = draw(kind, 600)
    fit = mw.recover(A, y, within, **KINDS[kind])
    np.testing.assert_allclose(fit.x, np.r_[1, 0.8, 0, 0, 0.5, 0, 0, 0], atol=0.3)


@pytest.mark.parametrize("kind", KINDS)
def test_paths_and_many_columns_match_single_fits(kind):
    A, y = draw(kind)
    sets, Y = [mw.L1Ball(0.5), mw.L1Ball(2), mw.Sparse(2)], np.c_[y, y[::-1]]
    for fit, within in zip(mw.path(A, y, sets, **KINDS[kind]), sets, strict=True):
        assert fit.risk == pytest.approx(mw.recover(A, y, within, **KINDS[kind]).risk, rel=2e-6)
    for fit, own in zip(mw.recover_many(A, Y, sets[1], **KINDS[kind]), Y.T, strict=True):
        assert fit.risk == pytest.approx(mw.recover(A, own, sets[1], **KINDS[kind]).risk)


@pytest.mark.parametrize("within", [None, mw.Sparse(2), mw.L1Ball(1e6)], ids=repr)
@pytest.mark.parametrize("complete", [True, False])
def test_separable_classes_are_doubted(within, complete):
    A, y = draw("logistic")
    A[:, 0] = 2 * y - 1 if complete else y * (np.arange(y.size) % 2)
    fit = mw.recover(A, y, within, model="logistic", intercept=True)
    assert "separable" in [doubt.code for doubt in fit.doubts]
    assert np.isfinite([*fit.x, fit.risk, fit.intercept]).all()


def test_a_ball_that_binds_mends_separable_classes():
    A, y = draw("logistic")
    A[:, 0] = 2 * y - 1
    fit = mw.recover(A, y, mw.L1Ball(3), model="logistic")
    assert fit.status == "optimal"
    assert "separable" not in [check.code for check in fit.checks]


@pytest.mark.parametrize("kind", ["logistic", "loglinear"])
@pytest.mark.parametrize(("rows", "d"), [(60, 300), (2000, 30)])
def test_sweeps_reach_the_fit_of_exact_steps(kind, rows, d):
    rng = np.random.default_rng(0)
    A = rng.standard_normal((rows, d)).cumsum(axis=1) / 10 + rng.standard_normal((rows, d)) + 3
    y = rng.poisson(np.exp((A[:, 0] - A[:, 5]) / 2))
    y, options = y > 0 if kind == "logistic" else y, {"model": kind, "intercept": True}
    options["sample_weight"] = np.arange(rows) % 3
    for within in (mw.L1Ball(0.7), mw.L1Ball(penalty=0.1), mw.GroupBall(0.5, np.arange(d) % 15)):
        exact = mw.recover(aslinearoperator(A), y, within, **options)
        for storage in (np.asarray, scipy.sparse.csc_array):
            fit = mw.recover(storage(A), y, within, **options)
            assert (fit.status, fit.solvers[-1]) == ("optimal", "swept_newton")
            np.testing.assert_allclose(fit.x, exact.x, atol=2e-3)


@pytest.mark.parametrize("twin", [lambda column: column, lambda column: 1 - column])
def test_columns_that_can_trade_places_are_doubted(twin):
    A, y = draw("logistic", 2000)
    for design, is_tied in ((A, False), (np.c_[A, twin(A[:, 0])], True)):
        fit = mw.recover(design, y, mw.L1Ball(2), model="logistic", intercept=True)
        assert ("not_unique" in [doubt.code for doubt in fit.doubts]) == is_tied


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("within", [None, mw.NonNegative()], ids=repr)
def test_a_mean_may_reach_zero(within, seed):
    rng = np.random.default_rng(seed)
    A = np.exp(-(np.subtract.outer(np.linspace(0, 12, 150), np.arange(12)) ** 2))
    y = rng.poisson(A @ np.r_[5, 0, 0, 0, 0, 20, np.zeros(6)])
    x = cp.Variable(12, nonneg=within is not None)
    loss = cp.sum(A @ x) - y[y > 0] @ cp.log(A[y > 0] @ x)
    cp.Problem(cp.Minimize(loss), [A @ x >= 0]).solve("CLARABEL")
    fit = mw.recover(A, y, within, noise="poisson")
    assert fit.status == "optimal"
    np.testing.assert_allclose(fit.x, x.value, atol=0.05)


@pytest.mark.parametrize("kind", ["poisson", "loglinear"])
def test_dark_subtracted_counts_are_fitted(kind):
    A, y = draw(kind, 2000)
    noisy = y + 0.3 * np.random.default_rng(1).standard_normal(y.size)
    fits = [mw.recover(A, each, **KINDS[kind]) for each in (y, noisy)]
    np.testing.assert_allclose(fits[1].x, fits[0].x, atol=0.03)


@pytest.mark.parametrize("model", ["linear", "phase"])
@pytest.mark.parametrize("gain", [1e-8, 1e40])
def test_counts_may_come_in_any_unit(model, gain):
    A, _ = draw("poisson", 200)
    y = np.random.default_rng(0).poisson(A[:, :2].sum(axis=1) ** (1 + (model == "phase")))
    plain, scaled = (mw.recover(A, c * y, model=model, noise="poisson") for c in (1, gain))
    unit = gain**0.5 if model == "phase" else gain
    assert mw.distance(scaled.x / unit, plain.x, model) < 1e-3


@pytest.mark.parametrize("kind", ["logistic", "loglinear"])
def test_the_best_step_does_not_depend_on_the_length_of_the_direction(kind):
    A, y = draw(kind)
    likelihood, line = as_likelihood(kind)(y, intercept=True), A[:, 0] + 3
    steps = [unit * likelihood.best_step(0 * y, unit * line) for unit in (1e-6, 1, 1e7, 1e30)]
    np.testing.assert_allclose(steps, steps[1], rtol=1e-9)


def test_poisson_phase_recovery_beats_squares():
    rng = np.random.default_rng(0)
    x0 = 4 * (rng.standard_normal((24, 24)) + 1j * rng.standard_normal((24, 24)))
    masks = np.exp(2j * np.pi * rng.random((6, 24, 24)))
    y = rng.poisson(np.abs(np.fft.fft2(masks * x0, norm="ortho")) ** 2)
    squares, counts = (
        mw.recover(mw.MaskedFourier(masks), y, model="phase", noise=noise)
        for noise in (None, "poisson")
    )
    assert mw.distance(counts.x, x0, "phase") < 0.85 * mw.distance(squares.x, x0, "phase")


@pytest.mark.parametrize(
    ("y", "options", "words"),
    [
        (np.ones(4), {"model": "logistic"}, "class"),
        ([0, 1, 2, 1], {"model": "logistic"}, "class"),
        ([0, 1, 0, 1], {"model": "logistic", "sigma": 1}, "sigma"),
        ([0, 1, 0, 1], {"model": "logistic", "noise": "poisson"}, "noise"),
        ([0, 1, 0, 1], {"noise": "laplace"}, "noise"),
        ([-3, 1, -2, 1], {"noise": "poisson"}, "counts"),
        ([1j, 1, 2, 1], {"model": "loglinear"}, "complex"),
    ],
)
def test_bad_input_is_named(y, options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        mw.recover(np.arange(8.0).reshape(4, 2), y, **options)
