"""Every route for convex linear fits, against cvxpy and against the generic descent."""

import gc
import tracemalloc
from unittest import mock

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso
from support import codes, gaussian, operator, problem

import meanwidth as mw
from meanwidth.designs.row_summary import Rows
from meanwidth.recovery.driver import solve
from meanwidth.recovery.job import Job
from meanwidth.recovery.routes.convex import TABLE
from meanwidth.solvers.convex.barrier import Barrier
from meanwidth.solvers.convex.interior_point import interior_point
from meanwidth.solvers.projected_gradient import projected_gradient

D = 12
WEIGHTS = np.arange(D) % 3
GROUPS = np.arange(D) % 4
MASK = np.arange(D) % 2 == 0
UPPER = np.where(MASK, np.inf, 0.1)
SETS = {
    "whole": (None, lambda x: []),
    "l1": (mw.L1Ball(1), lambda x: [cp.norm1(x) <= 1]),
    "huge l1": (mw.L1Ball(1e15), lambda x: []),
    "endless l1": (mw.L1Ball(np.inf), lambda x: []),
    "weighted l1": (mw.L1Ball(1, weights=WEIGHTS), lambda x: [WEIGHTS @ cp.abs(x) <= 1]),
    "nonnegative l1": (mw.L1Ball(0.5, nonnegative=True), lambda x: [x >= 0, cp.sum(x) <= 0.5]),
    "l2": (mw.L2Ball(0.5), lambda x: [cp.norm(x) <= 0.5]),
    "box": (mw.Box(0.05, UPPER), lambda x: [x >= 0.05, x[~MASK] <= 0.1]),
    "cone": (mw.NonNegative(), lambda x: [x >= 0]),
    "simplex": (mw.Simplex(3), lambda x: [x >= 0, cp.sum(x) == 3]),
    "support": (mw.Support(MASK), lambda x: [x[~MASK] == 0]),
    "signed support": (mw.Support(MASK, nonnegative=True), lambda x: [x[~MASK] == 0, x >= 0]),
    "groups": (
        mw.GroupBall(1, GROUPS),
        lambda x: [sum(cp.norm(x[label == GROUPS]) for label in range(4)) <= 1],
    ),
    "nuclear": (mw.NuclearBall(1, (3, 4)), lambda x: [cp.normNuc(cp.reshape(x, (3, 4), "C")) <= 1]),
}
STORAGES = [np.ascontiguousarray, np.asfortranarray, scipy.sparse.coo_array, operator]


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("field", [float, complex])
@pytest.mark.parametrize("adjusted", [False, True])
def test_agrees_with_cvxpy(name, field, adjusted):
    within, constraints = SETS[name]
    A, y, _ = problem(30, D, sigma=0.3, field=field, correlation=0.8, seed=len(name))
    A = A * np.geomspace(0.3, 3, D) + adjusted
    weights = np.arange(30) % 4 if adjusted else np.ones(30)
    means = weights @ A / weights.sum()
    scaled = adjusted and within and within.as_ball  # Other sets speak of x in its own units.
    units = np.sqrt(weights @ np.abs(A - means) ** 2 / weights.sum()) if scaled else np.ones(D)
    x = cp.Variable(D, complex=field is complex and not (within and within.ordered))
    offset = cp.Variable(complex=field is complex) if adjusted else 0
    misfit = cp.multiply(np.sqrt(weights), y - (A / units) @ x - offset)
    least = cp.Problem(cp.Minimize(cp.sum_squares(misfit)), constraints(x)).solve("CLARABEL") / 30
    options = {"intercept": True, "standardize": True, "sample_weight": weights} if adjusted else {}
    for storage in STORAGES:
        fit = mw.recover(storage(A), y, within, **options)
        assert fit.status == "optimal"
        assert fit.risk == pytest.approx(least, rel=2e-6)
        assert fit.risk * (1 - 1e-6) <= fit.lower_bound <= least * (1 + 1e-7)
        assert within is None or within.contains(fit.x * units)


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("decades", [2, 8])
def test_uneven_columns_are_proved(name, decades):
    A, y, _ = problem(30, D, sigma=0.3)
    fit = mw.recover(A * np.logspace(-decades, decades, D), y, SETS[name][0])
    assert fit.status == "optimal"


ROUTES = {
    "alternating_least_squares": (80, 120, mw.NuclearBall(1, (12, 10)), None),
    "normal_equations": (300, 40, None, np.asarray),
    "conjugate_gradients": (300, 40, None, operator),
    "pivoted_qr": (30, 8, None, np.asarray),
    "corrected_gradient": (6500, 330, mw.L1Ball(1.5), np.asarray),
    "coordinate_descent": (60, 200, mw.L1Ball(1.5), np.asarray),
    "accelerated_gradient": (200, 600, mw.L1Ball(1.5), operator),
    "block_descent": (60, 200, mw.GroupBall(1.5, np.arange(200) // 4), scipy.sparse.csc_array),
    "brief_projected_gradient": (160, 120, mw.L2Ball(0.5), np.asarray),
    "active_set": (60, 200, mw.Simplex(), operator),
    "unconstrained_fit": (60, 20, mw.L2Ball(5), np.asarray),
    "splitting": (60, 36, mw.NuclearBall(1, (6, 6)), np.asarray),
    "interior_point": (60, 36, mw.NuclearBall(1, (9, 4)), operator),
    "projected_gradient": (60, 20, mw.Box(-0.1, 0.2), operator),
}


@pytest.mark.parametrize(("refiner", "applies"), TABLE.refiners, ids=lambda f: f.__name__)
def test_each_refiner_reaches_the_optimum_by_itself(refiner, applies):
    n, d, within, storage = ROUTES[refiner.__name__]
    A, y, _ = problem(n, d, 5, sigma=0.1)
    if storage:
        posed = Job(storage(A), y, {"intercept": True}).pose(y, within).problem
        A, y = A - A.mean(axis=0), y - y.mean()
    else:
        seen = np.random.default_rng(0).permutation(d) < n
        A, posed = (
            np.eye(d)[seen],
            Job(mw.Entries(seen.reshape(12, 10)), y, {}).pose(y, within).problem,
        )
    start = posed.at(posed.project(posed.zeros()))
    assert applies(posed)
    refined = refiner(posed, start)
    assert refined.converged
    x = refined.point.x
    assert posed.within.holds(x, (d,))
    # The loss and its tangent at the answer of another method are computed from the data alone.
    other = mw.recover(A, y, within, tol=1e-10).x if within else np.linalg.lstsq(A, y)[0]
    other = other.ravel()
    residual = y - A @ other
    reach = within.support_function(A.T @ residual) - residual @ A @ other if within else 0
    assert np.sum((y - A @ x) ** 2) <= (residual @ residual - 2 * reach) * (1 + 2e-6)


@pytest.mark.parametrize(("polisher", "applies"), TABLE.polishers, ids=lambda f: f.__name__)
def test_each_polisher_clears_an_exact_fit_by_itself(polisher, applies):
    A, y, x0 = problem(40, 100, 4)
    posed = Job(A, y, {}).pose(y, mw.L1Ball(np.abs(x0).sum() * (1 + 1e-9))).problem
    assert applies(posed)
    refined = polisher(posed, posed.at(x0 + 1e-12))
    assert refined.converged and np.array_equal(refined.point.x != 0, x0 != 0)


@pytest.mark.parametrize(("bounder", "applies"), TABLE.bounds, ids=lambda f: f.__name__)
def test_each_bound_is_true_everywhere_and_tight_at_the_optimum(bounder, applies):
    y, ball = np.array([3.0, -2, 0.5]), mw.L1Ball(2)
    posed = Job(np.eye(3), y, {}).pose(y, ball).problem
    assert applies(posed)
    assert bounder(posed, posed.at(np.array([1.5, -0.5, 0]))).loss == pytest.approx(4.75)
    for x in gaussian(np.random.default_rng(0), (20, 3)):
        assert bounder(posed, posed.at(ball.project(x))).loss <= 4.75 * (1 + 1e-12)


@pytest.mark.parametrize("field", [float, complex])
def test_the_interior_point_method_leaves_exact_zeros_and_a_tight_ball(field):
    A, y, _ = problem(60, 24, 3, sigma=0.1, field=field)
    for ball in (mw.GroupBall(1, np.arange(24) // 2), mw.NuclearBall(1, (6, 4)), mw.L1Ball(1)):
        posed = Job(A, y, {}).pose(y, ball).problem
        x = interior_point(posed, posed.at(posed.zeros())).point.x
        expected = mw.recover(A, y, ball, tol=1e-12).x
        assert ball.is_tight(x) and mw.distance(x, expected) < 1e-5
        assert ball.structure_dimension(x) == ball.structure_dimension(expected)


@pytest.mark.parametrize("field", [float, complex])
@pytest.mark.parametrize("shape", [(30, 90), (90, 30)])
def test_a_euclidean_ball_gives_the_ridge_regression_of_its_radius(field, shape):
    A, y, _ = problem(*shape, sigma=0.1, correlation=0.99, field=field)
    expected = np.linalg.solve(A.conj().T @ A + 0.3 * np.eye(shape[1]), A.conj().T @ y)
    fit = mw.recover(A, y, mw.L2Ball(np.linalg.norm(expected)))
    assert fit.status == "optimal"
    assert_allclose(fit.x, expected, atol=1e-10)


def test_the_barrier_has_derivatives_wherever_it_is_finite():
    A, y, _ = problem(10, 64)
    ball = mw.NuclearBall(1, (8, 8))
    barrier = Barrier(Job(A, y, {}).pose(y, ball).problem)
    on_boundary = [x / ball.size_of(x) for x in gaussian(np.random.default_rng(0), (60, 64))]
    inside = [x for x in on_boundary if np.isfinite(barrier.value(x))]
    assert inside and all(np.isfinite(barrier.derivatives(x)[1]).all() for x in inside)


def test_a_descent_that_rests_far_from_the_optimum_has_not_converged():
    A, y, _ = problem(40, D, sigma=0.1)
    posed = Job(A * np.logspace(-8, 8, D), y, {}).pose(y, mw.GroupBall(1e7, GROUPS)).problem
    assert not projected_gradient(posed, posed.at(posed.zeros())).converged


@pytest.mark.parametrize("within", [None, mw.NonNegative(), mw.L2Ball(0.5)], ids=repr)
def test_a_fit_with_no_time_to_factor_goes_by_products(within, monkeypatch):
    A, y, _ = problem(300, 60, sigma=0.1, correlation=0.9)
    least = mw.recover(A, y, within).risk
    monkeypatch.setattr("meanwidth.core.budget.Budget.affords", lambda *_: False)
    fit = mw.recover(A, y, within, time_limit=1e3)
    assert not {"normal_equations", "pivoted_qr", "splitting", "interior_point"} & {*fit.solvers}
    assert fit.risk == pytest.approx(least, rel=2e-6)


def test_the_folds_of_a_cross_validation_share_one_allowance(monkeypatch):
    monkeypatch.setattr("meanwidth.solvers.column_pool._FREE_ENTRIES", 0)
    A, y, _ = problem(300, 1500, 30, sigma=0.1)
    expected = mw.recover(A, y, mw.L1Ball())
    tracemalloc.start()
    try:
        fit = mw.recover(A, y, mw.L1Ball())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.5 * A.nbytes and fit.within == expected.within


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", [(801, 3001), (6501, 341)])
def test_large_screened_fits_are_the_lasso_at_their_penalty(order, dtype, shape):
    A, y, x0 = problem(*shape, 60, sigma=0.1)
    A = np.asarray(A + 100, dtype, order)
    fit = mw.recover(A, y, mw.L1Ball(0.9 * np.abs(x0).sum()), intercept=True)
    assert fit.status == "optimal"
    assert_allclose(fit.x, Lasso(fit.penalty, tol=1e-12).fit(A.astype(float), y).coef_, atol=1e-6)


@pytest.mark.parametrize("sigma", [1e-3, 1e-6, 1e-8, 0])
@pytest.mark.parametrize("within", [None, mw.L1Ball(1e3), mw.NonNegative()], ids=repr)
def test_the_gap_closes_at_any_noise_level(sigma, within):
    rng = np.random.default_rng(1)
    A, x0 = gaussian(rng, (200, 30)), np.maximum(gaussian(rng, 30), 0)
    fit = mw.recover(A, A @ x0 + sigma * gaussian(rng, 200), within)
    assert fit.status == "optimal"
    assert mw.distance(fit.x, x0) < sigma + 1e-12


@pytest.mark.parametrize("storage", STORAGES)
def test_least_squares_without_a_unique_answer_is_doubted(storage):
    A, y, _ = problem(200, 30, sigma=0.1)
    assert not mw.recover(storage(A), y).doubts
    for degenerate in (np.column_stack([A, A[:, 0] - A[:, 1]]), A * (np.arange(30) > 0), A[:20]):
        fit = mw.recover(storage(degenerate), y[: len(degenerate)])
        assert codes(fit) == {"not_unique"} and fit.status == "optimal"
        expected = degenerate @ np.linalg.lstsq(degenerate, y[: len(degenerate)])[0]
        assert_allclose(degenerate @ fit.x, expected, atol=1e-9)


@pytest.mark.parametrize("sigma", [0, 0.1])
def test_only_a_copy_of_a_used_column_is_doubted(sigma):
    A, y, x0 = problem(60, 100, 3, sigma=sigma)
    ball = mw.L1Ball(np.abs(x0).sum())
    fit = mw.recover(A, y, ball)
    for column, expected in (
        (np.abs(fit.x).argmax(), {"not_unique"}),
        (np.abs(fit.x).argmin(), set()),
    ):
        assert codes(mw.recover(np.column_stack([A, A[:, column]]), y, ball)) == expected


def test_a_single_precision_operator_ends_without_a_false_proof():
    A, y, _ = problem(3000, 40, 5, sigma=0.001)
    single = A.astype(np.float32)
    rounding = scipy.sparse.linalg.LinearOperator(
        A.shape, lambda x: single @ x.astype("f"), lambda r: r.astype("f") @ single, dtype="f"
    )
    for within in (None, mw.L1Ball(1), mw.L2Ball(0.5)):
        fit, least = mw.recover(rounding, y, within), mw.recover(single, y, within).risk
        assert fit.status != "stopped" and fit.risk == pytest.approx(least, rel=1e-3)
        assert fit.lower_bound <= least * (1 + 1e-3)
    fit = mw.recover(rounding, y, mw.L1Ball(), sigma=0.0011)
    assert fit.ok and fit.risk <= 0.0011**2


def test_pure_noise_is_doubted_and_a_small_ball_is_not():
    rng = np.random.default_rng(0)
    A, y, _ = problem(100, 200, 3, sigma=0.3)
    for within in (mw.L1Ball(0.01), mw.L1Ball(1), mw.Sparse(3)):
        assert "undetectable" not in codes(mw.recover(A, y, within))
        for sigma in (None, 1):
            fits = [mw.recover(A, gaussian(rng, 100), within, sigma=sigma) for _ in range(20)]
            assert sum("undetectable" in codes(fit) for fit in fits) >= 15


@pytest.mark.parametrize("shape", [(800, 8000), (16000, 400)])
@pytest.mark.parametrize("within", [None, mw.L1Ball(3), mw.Sparse(20)], ids=repr)
def test_a_fit_takes_at_most_one_copy_and_gives_it_back(shape, within):
    A, y, _ = problem(*shape, 20, sigma=0.1)
    mw.recover(A, y, within, intercept=True)
    gc.disable()
    tracemalloc.start()
    try:
        mw.recover(A, y, within, intercept=True)
        kept, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert peak < A.nbytes and kept < A.nbytes / 100


@pytest.mark.parametrize("within", [None, mw.L1Ball(5), mw.Sparse(5), mw.NonNegative()], ids=repr)
def test_a_matrix_too_large_to_be_dense(within):
    rng = np.random.default_rng(0)
    A = scipy.sparse.diags_array([np.full(200_000, 2.0), np.full(199_999, 0.3)], offsets=[0, 1])
    x0 = np.zeros(200_000)
    x0[rng.choice(200_000, 5)] = 1
    for form in (A, scipy.sparse.linalg.aslinearoperator(A)):
        assert mw.distance(mw.recover(form, A @ x0, within).x, x0) < 1e-6


@pytest.mark.parametrize(("n", "d"), [(5200, 420), (4200, 420)], ids=["long", "pool overflows"])
def test_tall_correlated_fits_with_dense_solutions_are_exact(n, d, monkeypatch):
    monkeypatch.setattr("meanwidth.solvers.column_pool._FREE_ENTRIES", 2**20)
    A, y, x0 = problem(n, d, sigma=0.01, correlation=0.9)
    weights = np.random.default_rng(0).random(n).round(1)
    ball = mw.L1Ball(0.95 * np.abs(x0).sum())
    fit = mw.recover(A + 3, y, ball, intercept=True, sample_weight=weights)
    assert fit.solvers[-1] == "coordinate_descent" and fit.support.size > 0.8 * d
    slopes = A.T @ (weights * fit.residual) / n
    np.testing.assert_allclose(slopes[fit.support], fit.penalty * np.sign(fit.x[fit.support]), 1e-4)
    assert np.abs(slopes).max() <= fit.penalty * (1 + 1e-4)


def test_refits_of_a_tall_matrix_share_one_summary_and_its_memory(monkeypatch):
    monkeypatch.setattr("meanwidth.solvers.column_pool._FREE_ENTRIES", 0)
    A, y, x0 = problem(1500, 250, sigma=0.01, correlation=0.9)
    posed = Job(A, y, {}).pose(y, mw.L1Ball(1)).problem
    with mock.patch.object(Rows, "summary", autospec=True, side_effect=Rows.summary) as summary:
        for share in (1, 0.98, 0.96):
            outcome = solve(posed.resized(share * np.abs(x0).sum()))
            assert outcome.is_proved and outcome.solvers[-1] == "coordinate_descent"
        assert summary.call_count == 1
        fit = mw.recover(A, y, mw.L1Ball(np.abs(x0).sum()))  # The error estimate refits too.
        assert summary.call_count == 2
    assert 0.5 < fit.error / mw.distance(fit.x, x0) < 2
