"""Penalties and ridges, against scikit-learn, cvxpy, closed forms and enumeration."""

import itertools

import numpy as np
import pytest
import scipy.sparse
from scipy.sparse.linalg import aslinearoperator
from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression, PoissonRegressor, Ridge

import meanwidth as mw
from tests.support import problem

pytestmark = pytest.mark.filterwarnings("ignore::meanwidth.RecoveryWarning")

FORMS = {"dense": np.asarray, "sparse": scipy.sparse.csc_array, "operator": aslinearoperator}
EXACTLY = {"tol": 1e-13, "max_iter": 10**5}


def data(n=40, d=60, seed=0, correlation=0.5):
    A, y, _ = problem(n, d, 5, sigma=0.5, correlation=correlation, seed=seed)
    return A + 1, y + 3


def assert_matches(fit, reference, share=1e-4):
    assert fit.status == "optimal"
    assert np.abs(fit.x - reference).max() <= share * np.abs(reference).max()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("alpha", "positive"), [(0.2, False), (0.01, False), (0.05, True)])
def test_a_penalty_is_the_alpha_of_the_lasso(form, alpha, positive):
    A, y = data()
    within = mw.L1Ball(penalty=alpha, nonnegative=positive)
    fit = mw.recover(FORMS[form](A), y, within, intercept=True)
    assert_matches(fit, Lasso(alpha, positive=positive, **EXACTLY).fit(A, y).coef_)
    assert fit.within == mw.L1Ball(np.abs(fit.x).sum(), nonnegative=positive)
    assert fit.penalty == pytest.approx(alpha)
    assert fit.risk == pytest.approx(np.mean(fit.residual**2))
    assert 0 <= fit.risk - fit.lower_bound <= 1e-6 * fit.risk


def test_a_penalty_is_a_constant_slope_where_bounds_keep_x_positive():
    A, y = data(40, 8)
    shifted = y - A @ np.linalg.solve(A.T @ A, np.full(8, 40 * 0.1))
    fit = mw.recover(A, y, mw.L1Ball(penalty=0.1) & mw.Box(0.5, 2))
    assert_matches(fit, mw.recover(A, shifted, mw.Box(0.5, 2)).x)


def test_the_ends_of_the_range_of_penalties():
    A, y = data(40, 8)
    none, huge = (mw.recover(A, y, mw.L1Ball(penalty=a)) for a in (0, 1e6))
    assert_matches(none, np.linalg.lstsq(A, y)[0])
    assert (huge.status, huge.support.size, huge.within.radius) == ("optimal", 0, 0)


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_a_penalty_and_a_ridge_follow_the_units_of_the_data(unit):
    A, y = data()
    plain = mw.recover(A, y, mw.L1Ball(penalty=0.1), ridge=0.2)
    fit = mw.recover(unit * A, unit * y, mw.L1Ball(penalty=0.1 * unit**2), ridge=0.2 * unit**2)
    assert_matches(fit, plain.x)
    assert (fit.risk / unit**2, fit.ridge / unit**2) == pytest.approx((plain.risk, 0.2))


def test_a_ball_with_its_own_projection_keeps_it_under_a_penalty():
    class Positive(mw.L2Ball):
        def project(self, x):
            return super().project(np.maximum(x, 0))

        def dual_norm(self, g):
            return np.linalg.norm(np.maximum(g, 0))

    A, y = data(40, 8)
    fit = mw.recover(A, y, Positive(penalty=0.1))
    other = mw.recover(A, y, mw.L2Ball(penalty=0.1) & mw.NonNegative())
    np.testing.assert_allclose(fit.x, other.x, atol=1e-3)


def other_balls(cp):
    groups, weights = np.arange(12) // 3, np.arange(12) / 6
    return {
        "weights": (mw.L1Ball(weights=weights, penalty=0.2), lambda x: weights @ cp.abs(x)),
        "l2": (mw.L2Ball(penalty=0.2), cp.norm),
        "groups": (
            mw.GroupBall(groups=groups, penalty=0.2),
            lambda x: sum(cp.norm(x[groups == g]) for g in range(4)),
        ),
        "nuclear": (
            mw.NuclearBall(None, (3, 4), penalty=0.2),
            lambda x: cp.normNuc(cp.reshape(x, (3, 4), order="C")),
        ),
        "variation": (mw.TotalVariation(shape=12, penalty=0.2), cp.tv),
        "box": (mw.L1Ball(penalty=0.2) & mw.Box(-0.3, 0.4), cp.norm1),
    }


@pytest.mark.parametrize("ridge", [0, 0.3])
@pytest.mark.parametrize("name", ["weights", "l2", "groups", "nuclear", "variation", "box"])
def test_every_ball_takes_a_penalty(name, ridge):
    cp = pytest.importorskip("cvxpy")
    (A, y), (within, norm), x = data(30, 12), other_balls(cp)[name], cp.Variable(12)
    objective = (cp.sum_squares(A @ x - y) / 30 + ridge * cp.sum_squares(x)) / 2 + 0.2 * norm(x)
    least = cp.Problem(cp.Minimize(objective), [x >= -0.3, x <= 0.4] * (name == "box")).solve(
        cp.CLARABEL
    )
    fit = mw.recover(A, y, within, ridge=ridge)
    assert_matches(fit, x.value, 2e-3)
    assert fit.risk / 2 + 0.2 * fit.within.as_ball.size == pytest.approx(least, rel=2e-6)


@pytest.mark.parametrize(("alpha", "ridge"), [(0.03, 0), (0.03, 0.1), (0, 0.1)])
def test_logistic_regression_has_the_lambda_of_glmnet(alpha, ridge):
    A, y = data(60, 100)
    A, y = A - A.mean(axis=0), y > np.median(y)
    reference = LogisticRegression(
        C=1 / (60 * (alpha + ridge)), l1_ratio=alpha / (alpha + ridge), solver="saga", tol=1e-8,
        max_iter=10**5, random_state=0,
    )  # fmt: skip
    within = mw.L1Ball(penalty=alpha) if alpha else None
    fit = mw.recover(A, y, within, model="logistic", intercept=True, ridge=ridge)
    assert_matches(fit, reference.fit(A, y).coef_[0], 2e-3)


def test_a_ridge_is_the_alpha_of_poisson_regression():
    A, y = data(60, 10)
    y = np.random.default_rng(0).poisson(np.exp(y / 4))
    fit = mw.recover(A, y, model="loglinear", intercept=True, ridge=0.5)
    assert_matches(fit, PoissonRegressor(alpha=0.5, tol=1e-10).fit(A, y).coef_, 1e-3)


def test_a_path_and_many_columns_match_single_fits():
    A, y = data()
    alphas = [0.05, 0.5, 0.02]
    for ridge in (0, 0.1):
        fits = mw.path(A, y, [mw.L1Ball(penalty=a) for a in alphas], ridge=ridge)
        fits += mw.recover_many(A, np.c_[y, y], mw.L1Ball(penalty=0.5), ridge=ridge)
        for a, fit in zip([*alphas, 0.5, 0.5], fits, strict=True):
            assert_matches(fit, mw.recover(A, y, mw.L1Ball(penalty=a), ridge=ridge).x)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(60, 20), (30, 1200)])
def test_a_ridge_gives_ridge_regression_and_the_elastic_net(form, shape):
    A, y = data(*shape)
    fit = mw.recover(FORMS[form](A), y, ridge=0.3, intercept=True)
    assert_matches(fit, Ridge(0.3 * y.size).fit(A, y).coef_)
    assert fit.risk == pytest.approx(np.mean(fit.residual**2) + 0.3 * fit.x @ fit.x)
    assert "not_unique" not in [doubt.code for doubt in fit.doubts]
    net = mw.recover(FORMS[form](A), y, mw.L1Ball(penalty=0.03), ridge=0.27, intercept=True)
    assert_matches(net, ElasticNet(0.3, l1_ratio=0.1, **EXACTLY).fit(A, y).coef_, 2e-3)


@pytest.mark.parametrize("shape", [(20, 10), (12, 200)])
def test_best_subset_with_a_ridge_matches_enumeration(shape):
    A, y = data(*shape, correlation=0.8)
    pairs = np.array(list(itertools.combinations(range(shape[1]), 2)))
    gram, g = A.T @ A + 0.2 * y.size * np.eye(shape[1]), (A.T @ y)[pairs, None]
    gains = (g * np.linalg.solve(gram[pairs[:, :, None], pairs[:, None]], g)).sum(axis=(1, 2))
    least = (y @ y - gains.max()) / y.size
    found, proved = (mw.recover(A, y, mw.Sparse(2), ridge=0.2, certify=c) for c in (False, True))
    assert found.lower_bound <= least * (1 + 1e-9)
    assert (found.risk, proved.risk, proved.lower_bound) == pytest.approx([least] * 3, rel=1e-6)


@pytest.mark.parametrize("within", [None, mw.Sparse(3), mw.L1Ball(penalty=0.1)])
def test_with_standardize_the_units_of_columns_do_not_matter(within):
    (A, y), units = data(40, 10), np.logspace(-3, 3, 10)
    options = {"ridge": 0.5, "standardize": True, "intercept": True}
    plain, scaled = (mw.recover(B, y, within, **options) for B in (A, A * units))
    assert np.allclose(scaled.x * units, plain.x)
    assert plain.risk == pytest.approx(
        np.mean(plain.residual**2) + np.sum((plain.x * A.std(0)) ** 2) / 2
    )


@pytest.mark.parametrize("within", [mw.L1Ball(3), mw.Simplex(), mw.Box(-0.01, 0.1)])
def test_a_ridge_on_a_wide_matrix_matches_its_rows_written_out(within):
    A, y = data(20, 200)
    rows = mw.recover(np.vstack([A, 20**0.5 * np.eye(200)]), np.pad(y, (0, 200)), within)
    fit = mw.recover(A, y, within, ridge=1)
    assert_matches(fit, rows.x)
    assert fit.solvers == ("dual_newton",)
    assert fit.lower_bound == pytest.approx(rows.risk * 11, rel=1e-6)


def test_a_ridge_in_the_phase_model_balances_the_gradient():
    x0 = np.random.default_rng(0).standard_normal(8)
    A, y = mw.simulate(x0, n=80, sigma=0.1, model="phase")
    fit = mw.recover(A, y, model="phase", ridge=2)
    z = A @ fit.x
    assert fit.risk == pytest.approx(np.mean((y - z**2) ** 2) + 2 * fit.x @ fit.x)
    assert np.allclose(2 * A.T @ ((y - z**2) * z) / 80, 2 * fit.x, atol=1e-2)
    assert mw.distance(fit.x, x0, "phase") < 0.2 * np.linalg.norm(x0)


def test_an_automatic_ridge_follows_the_noise():
    rng = np.random.default_rng(0)
    A, x0 = rng.standard_normal((80, 60)), rng.standard_normal(60) / 8
    assert mw.recover(A, A @ x0, ridge="auto").ridge == 0
    assert mw.recover(0 * A, A @ x0, ridge="auto").ridge == 0
    # For this prior and this noise, the ridge of the posterior mean is 64 / 80.
    y = A @ x0 + rng.standard_normal(80)
    assert 0.25 < mw.recover(A, y, ridge="auto").ridge < 2.5
    for within in (mw.L1Ball(), mw.L1Ball(penalty=0.02), mw.Sparse(30)):
        fit = mw.recover(A, y, within, ridge="auto")
        assert fit.ridge > 0
        assert np.linalg.norm(fit.x - x0) < 0.9 * np.linalg.norm(x0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda A, y: mw.L1Ball(1, penalty=1), "radius or a penalty"),
        (lambda A, y: mw.L2Ball(penalty=-1), "penalty must be nonnegative"),
        (lambda A, y: mw.recover(A, y**2, mw.L1Ball(penalty=1), model="phase"), "convex"),
        (lambda A, y: mw.predict(mw.L1Ball(penalty=1), A[0], n=20), "not a penalty"),
        (lambda A, y: mw.recover(A, y, ridge=-1), "ridge must be nonnegative"),
        (lambda A, y: mw.recover(A, y, ridge="best"), "number or 'auto'"),
        (lambda A, y: mw.recover(A, y, mw.Box(0, 1), ridge=1, standardize=True), "standardize"),
    ],
)
def test_what_cannot_work_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(*data(20, 8))
