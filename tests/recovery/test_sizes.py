"""Sizes chosen from the data, and paths."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.linear_model import LassoCV
from support import codes, gaussian, operator, problem

import meanwidth as mw

GROUPS = np.arange(100) // 4
BALLS = {
    "l1": (mw.L1Ball(), cp.norm1),
    "l2": (mw.L2Ball(), cp.norm),
    "groups": (
        mw.GroupBall(None, GROUPS),
        lambda x: cp.mixed_norm(cp.reshape(x, (25, 4), "C"), 2, 1),
    ),
    "nuclear": (mw.NuclearBall(None, (10, 10)), lambda x: cp.normNuc(cp.reshape(x, (10, 10), "C"))),
    "free entries": (mw.L1Ball(weights=np.arange(100) > 2), lambda x: cp.norm1(x[3:])),
}


@pytest.mark.parametrize("name", BALLS)
@pytest.mark.parametrize("sigma", [0, 0.05])
def test_the_least_radius_agrees_with_cvxpy(name, sigma):
    ball, norm = BALLS[name]
    A, y, _ = problem(50, 100, 5, sigma=sigma)
    x = cp.Variable(100)
    explains = cp.norm(y - A @ x) <= sigma * np.sqrt(50) if sigma else A @ x == y
    least = cp.Problem(cp.Minimize(norm(x)), [explains]).solve("CLARABEL")
    for storage in (np.asarray, scipy.sparse.csc_array, operator):
        fit = mw.recover(storage(A), y, ball, sigma=sigma)
        assert fit.status == "optimal"
        assert fit.within.radius == pytest.approx(least, rel=2e-6)
        assert fit.risk <= sigma**2 + 1e-17 and fit.within.contains(fit.x)
        assert fit.selection.rule == "discrepancy"


@pytest.mark.parametrize("field", [float, complex])
@pytest.mark.parametrize("storage", [np.asarray, operator])
def test_basis_pursuit_returns_a_clean_support_or_a_doubt(field, storage):
    A, y, x0 = problem(80, 200, 8, field=field)
    fit = mw.recover(storage(A), y, mw.L1Ball(), sigma=0)
    assert fit.ok and list(fit.support) == list(np.flatnonzero(x0))
    assert codes(mw.recover(storage(A[:12]), y[:12], mw.L1Ball(), sigma=0)) == {"not_unique"}


def test_the_steered_threshold_finds_the_same_least_radius():
    A, y, _ = problem(400, 1600, 20, sigma=0.02)
    steered, exact = (mw.recover(form, y, mw.L1Ball(), sigma=0.02) for form in (operator(A), A))
    assert steered.status == "optimal" and steered.selection.sizes.size == 2
    assert steered.within.radius == pytest.approx(exact.within.radius, rel=1e-6)


def test_data_exact_in_single_precision_are_exact():
    A, _, x0 = problem(80, 200, 8)
    y = A.astype(np.float32) @ x0.astype(np.float32)
    for within in (mw.L1Ball(), mw.Sparse(), mw.Sparse(8)):
        fit = mw.recover(A.astype(np.float32), y, within, sigma=0)
        assert fit.ok and mw.distance(fit.x, x0) < 1e-5


@pytest.mark.parametrize("within", [mw.L1Ball(), mw.Sparse()], ids=repr)
def test_a_noise_level_out_of_reach_or_above_y(within):
    A, y, _ = problem(100, 5, sigma=1)
    fit = mw.recover(A, y, within, sigma=0.1)
    assert codes(fit) == {"poor_fit"}
    assert_allclose(fit.x, np.linalg.lstsq(A, y)[0], atol=1e-8)
    fit = mw.recover(A, y, within, sigma=10)
    assert fit.within.size == 0 and codes(fit) == {"undetectable"}


def structured(name, rng):
    x0 = np.zeros(100)
    if name in ("l1", "sparse"):
        x0[rng.choice(100, 4, replace=False)] = [1, -1, 1, 1]
    elif name.startswith("group"):
        x0[8:16] = rng.choice([-1, 1], 8)
    else:
        x0 = np.outer(*gaussian(rng, (2, 10))).ravel()
    return x0 / np.linalg.norm(x0)


@pytest.mark.parametrize("model", ["linear", "phase"])
@pytest.mark.parametrize("given", [True, False])
@pytest.mark.parametrize(
    ("name", "within"),
    [
        ("l1", mw.L1Ball()),
        ("sparse", mw.Sparse()),
        ("group ball", mw.GroupBall(None, GROUPS)),
        ("group sparse", mw.GroupSparse(None, GROUPS)),
        ("low rank", mw.LowRank(None, (10, 10))),
    ],
)
def test_the_chosen_size_is_near_the_true_one(model, given, name, within):
    rng = np.random.default_rng(3)
    x0 = structured(name, rng)
    A, y = mw.simulate(x0, n=260, sigma=0.05, model=model, seed=1)
    fit = mw.recover(A, y, within, model=model, sigma=0.05 if given else None)
    assert fit.within.size == pytest.approx(within.size_of(x0), rel=0.1)
    assert mw.distance(fit.x, x0, model) < 0.05
    assert fit.selection.rule == ("discrepancy" if given else "cross-validation")
    assert (np.diff(fit.selection.sizes) > 0).all()


@pytest.mark.parametrize("shape", [(80, 200), (3000, 40)])
def test_cross_validation_predicts_as_well_as_lasso_cv(shape):
    n, errors = shape[0], []
    for seed in range(5):
        A, y, _ = problem(n + 1000, shape[1], 5, sigma=0.3, correlation=0.5, seed=seed)
        fit = mw.recover(A[:n], y[:n] + 5, mw.L1Ball(), intercept=True)
        peer = LassoCV().fit(A[:n], y[:n] + 5)
        guesses = (A[n:] @ fit.x + fit.intercept, peer.predict(A[n:]))
        errors.append(
            [*(np.mean((y[n:] + 5 - guess) ** 2) for guess in guesses), fit.selection.risks.min()]
        )
    ours, theirs, claimed = np.mean(errors, axis=0)
    assert ours < 1.02 * theirs and claimed == pytest.approx(ours, rel=0.25)


def test_cross_validation_ignores_order_units_and_copies():
    A, y, _ = problem(60, 100, 4, sigma=0.3)
    radius = mw.recover(A, y, mw.L1Ball()).within.radius
    for B, z in ((A[::-1, ::-1], y[::-1]), (1e9 * A, 1e9 * y), (np.tile(A, (2, 1)), np.tile(y, 2))):
        assert mw.recover(B, z, mw.L1Ball()).within.radius == pytest.approx(radius, rel=1e-6)


def test_free_entries_that_already_interpolate():
    for seed in range(20):
        A, y, _ = problem(4, 12, seed=seed)
        assert mw.recover(A, y, mw.L1Ball(weights=np.arange(12) % 2)).within.radius < 1e-12


def test_one_measurement_cannot_be_cross_validated():
    with pytest.raises(ValueError, match="give the size, or sigma"):
        mw.recover([[1, 2]], [1], mw.Sparse())


@pytest.mark.parametrize("model", ["linear", "phase"])
def test_a_path_is_never_worse_than_separate_fits(model):
    A, y, _ = problem(60, 16, 6, sigma=0.3, correlation=0.9, model=model)
    sets = [*map(mw.Sparse, (1, 3, 8, 5)), *map(mw.L1Ball, (3, 0.5, 2)), mw.Sparse(), None]
    for within, fit in zip(sets, mw.path(A, y, sets, model=model), strict=True):
        assert fit.risk <= mw.recover(A, y, within, model=model).risk * (1 + 1e-6)
        assert within is None or fit.within.contains(fit.x)


def test_a_cross_validated_phase_radius_does_not_overfit():
    x0 = np.r_[np.ones(4), np.zeros(146)]
    A, y = mw.simulate(x0, n=90, sigma=0.05, model="phase", seed=1)
    fit = mw.recover(A, y, mw.L1Ball(), model="phase")
    assert fit.ok and mw.distance(fit.x, x0, "phase") < 0.03
