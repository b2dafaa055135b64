"""Phase recovery against the signal that made the data, and against SciPy's minimisers."""

import tracemalloc

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator
from support import gaussian, problem

import meanwidth as mw

FIELDS = pytest.mark.parametrize("field", [float, complex])


def recover(A, y, within=None, **options):
    return mw.recover(A, y, within, model="phase", **options)


def error(fit, x0):
    return mw.distance(fit.x, x0, "phase") / np.linalg.norm(x0)


def risk(A, y, x):
    return np.mean((y - abs(A @ x) ** 2) ** 2)


@pytest.mark.parametrize(
    ("n", "d", "s", "field"),
    [
        (333, 256, None, float),
        (551, 256, None, complex),
        (600, 100, None, float),
        (600, 100, None, complex),
        (90, 1000, 10, float),
        (170, 1000, 20, float),
        (120, 1000, 10, complex),
    ],
)
def test_exact_recovery_from_few_measurements(n, d, s, field):
    exact = 0
    for seed in range(10):
        A, y, x0 = problem(n, d, s, model="phase", field=field, seed=seed)
        fit = recover(A, y, s and mw.Sparse(s))
        exact += error(fit, x0) < 1e-7
        assert fit.ok == (error(fit, x0) < 0.1)
    assert exact >= 9


def test_entries_of_equal_magnitude():
    for seed in range(6):
        A, _, x0 = problem(64, 256, 8, seed=seed)
        assert error(recover(A, (A @ np.sign(x0)) ** 2, mw.Sparse(8)), np.sign(x0)) < 1e-7


class FiveLargest(mw.Set):
    def project(self, x):
        return np.where(abs(x) >= np.sort(abs(x))[-5], x, 0)


def structured(kind, rng, field):
    """A signal with 64 entries, its set, and measurements enough for each real part."""
    x, groups = gaussian(rng, 64, field), np.arange(64) // 4
    sparse, grouped = x * (rng.permutation(64) < 5), x * (rng.permutation(16) < 2)[groups]
    matrix = gaussian(rng, (8, 1), field) @ gaussian(rng, (1, 8), field)
    return {
        "sparse": (sparse, mw.Sparse(5), 50),
        "sparse, kept": (sparse, mw.Sparse(4, keep=np.flatnonzero(sparse)[:1]), 50),
        "sparse, nonnegative": (abs(sparse), mw.Sparse(5, nonnegative=True), 50),
        "l1": (sparse, mw.L1Ball(abs(sparse).sum()), 55),
        "weighted l1": (
            sparse,
            mw.L1Ball(abs(sparse) @ (1 + groups % 2), weights=1 + groups % 2),
            55,
        ),
        "simplex": (abs(sparse), mw.Simplex(abs(sparse).sum()), 55),
        "groups": (grouped, mw.GroupSparse(2, groups), 50),
        "group ball": (
            grouped,
            mw.GroupBall(mw.GroupBall(None, groups).size_of(grouped), groups),
            60,
        ),
        "support": (grouped, mw.Support(grouped != 0), 24),
        "low rank": (matrix.ravel(), mw.LowRank(1, (8, 8)), 60),
        "nuclear": (matrix.ravel(), mw.NuclearBall(np.linalg.norm(matrix), (8, 8)), 90),
        "nonnegative": (np.maximum(x.real, 0), mw.NonNegative(), 90),
        "box": (np.clip(x.real + 0.5, 0, 1), mw.Box(0, 1), 90),
        "l2": (x, mw.L2Ball(np.linalg.norm(x)), 130),
        "user": (sparse, FiveLargest(), 60),
    }[kind]


@FIELDS
@pytest.mark.parametrize(
    "kind",
    [
        *("sparse", "sparse, kept", "sparse, nonnegative", "l1", "weighted l1", "simplex"),
        *("groups", "group ball", "support", "low rank", "nuclear", "nonnegative", "box", "l2"),
        "user",
    ],
)
def test_every_set(kind, field):
    rng = np.random.default_rng(1)
    x0, within, n = structured(kind, rng, field)
    n *= 2 if np.iscomplexobj(x0) else 1
    A = gaussian(rng, (2 * n, 64), field)
    y = abs(A @ x0) ** 2
    fit = recover(A[:n], y[:n], within)
    assert error(fit, x0) < 1e-6 and fit.ok and fit.status == "optimal"

    y += 0.05 * y.mean() * rng.standard_normal(y.size)
    fit = recover(A, y, within)
    assert fit.risk <= risk(A, y, x0) and fit.ok and within.contains(fit.x)


def awkward(kind, rng, n, d, field):
    A = gaussian(rng, (n, d), field)
    rotation = np.linalg.qr(gaussian(rng, (d, d)))[0]
    return {
        "Rademacher": np.sign(A.real),
        "0/1": (A.real > 0).astype(int),
        "ill-conditioned": A @ (rotation * np.logspace(0, -5, d)) @ rotation.T,
        "uneven columns": A * np.logspace(-3, 3, d),
        "uneven rows": A * np.append(np.logspace(-3, 3, n - 2), [0, 0])[:, None],
        "tiny": 1e-30 * A,
        "huge": 1e30 * A,
        "strided": np.repeat(A, 2, axis=1)[:, ::2],
        "by columns": np.asfortranarray(A),
        "mostly zero": A * (rng.random((n, d)) < 0.3),
    }[kind]


@pytest.mark.parametrize("oversampling", [2, 6])
@pytest.mark.parametrize("wrap", [np.asarray, scipy.sparse.csr_array, aslinearoperator])
@pytest.mark.parametrize(
    "kind",
    [
        *("Rademacher", "0/1", "ill-conditioned", "uneven columns", "uneven rows", "tiny", "huge"),
        *("strided", "by columns", "mostly zero"),
    ],
)
def test_real_designs(kind, wrap, oversampling):
    rng = np.random.default_rng(0)
    for field in (float,) if kind in ("Rademacher", "0/1") else (float, complex):
        A = awkward(kind, rng, 40 * oversampling * (2 if field is complex else 1), 40, field)
        x0 = gaussian(rng, 40, field)
        fit = recover(wrap(A), abs(A @ x0) ** 2)
        assert error(fit, x0) < 1e-6 and fit.ok


def test_a_large_operator_is_only_multiplied():
    rng = np.random.default_rng(0)
    A = scipy.sparse.random_array(
        (18000, 3000), density=0.01, rng=rng, data_sampler=rng.standard_normal
    )
    A, x0, products = A.tocsr(), gaussian(rng, 3000), []
    operator = LinearOperator(A.shape, lambda x: products.append(1) or A @ x, A.T.dot, dtype=float)
    assert error(recover(operator, (A @ x0) ** 2), x0) < 1e-7
    assert len(products) < A.shape[1] / 2  # far fewer than fetching the columns would take


@pytest.mark.parametrize("n", [100, 400])
def test_a_real_signal_under_complex_measurements(n):
    rng = np.random.default_rng(0)
    A, x0 = gaussian(rng, (n, 50), complex), gaussian(rng, 50)
    fit = recover(A, abs(A @ x0) ** 2, dtype=float)
    assert fit.x.dtype == float and error(fit, x0) < 1e-7 and fit.ok


@FIELDS
def test_single_precision_data_are_fitted_to_their_precision(field):
    A, y, x0 = problem(400, 50, model="phase", field=field)
    fit = recover(A.astype("F" if field is complex else "f"), y.astype("f"), sigma=0)
    assert error(fit, x0) < 1e-6 and fit.ok


@FIELDS
@pytest.mark.parametrize("within", [None, mw.Sparse(8), mw.L2Ball(100)])
def test_weights_background_and_standardising(within, field):
    rng = np.random.default_rng(2)
    A, _, x0 = problem(200, 8, model="phase", field=field)
    A *= rng.uniform(0.5, 2, 8)
    weights = rng.uniform(0.2, 5, 200) * (np.arange(200) > 9)
    y = abs(A @ x0) ** 2 + 7 + 0.1 * rng.standard_normal(200) + 50 * (weights == 0)
    fit = recover(A, y, within, sample_weight=weights, intercept=True, standardize=True)

    def residuals(p):
        return np.sqrt(weights) * (y - abs(A @ p[1:].view(field)) ** 2 - p[0])

    reference = scipy.optimize.least_squares(residuals, np.append(7, x0.view(float)))
    assert fit.ok and fit.risk == pytest.approx(2 * reference.cost / 200, rel=2e-6)
    assert fit.intercept == pytest.approx(reference.x[0], abs=1e-3)


def test_bounds_give_the_minimum_that_scipy_finds():
    A, y, x0 = problem(300, 30, sigma=0.2, model="phase")
    x0 = np.maximum(x0, 0)
    y += (A @ x0) ** 2 - problem(300, 30, model="phase")[1]
    reference = scipy.optimize.least_squares(lambda x: y - (A @ x) ** 2, x0, bounds=(0, np.inf))
    assert recover(A, y, mw.NonNegative()).risk == pytest.approx(reference.cost / 150, rel=1e-5)


@FIELDS
@pytest.mark.parametrize("strength", [0, 0.3, 1, 3])
def test_the_risk_is_no_larger_than_the_true_signal_s(strength, field):
    for seed in range(10):
        A, y, x0 = problem(120, 40, model="phase", field=field, seed=seed)
        y = strength**2 * y + 0.3 * np.random.default_rng(seed).standard_normal(120)
        assert (y < 0).any() or strength == 3
        fit = recover(A, y)
        assert fit.risk <= risk(A, y, strength * x0) and fit.status == "local"


def test_an_operator_given_as_two_functions():
    A = np.array([[1.0, 0], [0, 1], [1, 1]])
    fit = recover(LinearOperator((3, 2), A.dot, A.T.dot), [1, 4, 9])
    assert error(fit, [1, 2]) < 1e-8 and fit.ok


@pytest.mark.parametrize(
    "within",
    [
        None,
        mw.Sparse(2),
        mw.Sparse(0),
        mw.L1Ball(1),
        mw.L1Ball(0),
        mw.NonNegative(),
        mw.Support(np.zeros(5, bool)),
    ],
)
def test_degenerate_input(within):
    A, y, _ = problem(30, 5, model="phase")
    for dark in (np.zeros(30), -y):
        assert not recover(A, dark, within).x.any()
    assert recover(0 * A, y, within).risk == pytest.approx(np.mean(y**2))
    assert recover(A[:1], y[:1], within).risk <= y[0] ** 2
    assert recover(A, np.full(30, 3.0), within, intercept=True).risk < 1e-20


@pytest.mark.parametrize("A", [[[2.0]], [[2j]], [[2.0], [2.0], [0.0]]])
def test_one_entry(A):
    fit = recover(A, abs(np.ravel(A)) ** 2 * 9)
    assert abs(fit.x) == pytest.approx(3) and fit.ok


@pytest.mark.parametrize("within", [None, mw.Sparse(3), mw.L1Ball(1), mw.Box(-1, 1)])
def test_a_time_limit_leaves_a_point_of_the_set(within):
    A, y, _ = problem(100, 50, 3, model="phase", sigma=0.1)
    fit = recover(A, y, within, time_limit=0)
    assert fit.status == "stopped" and (within is None or within.contains(fit.x))


@pytest.mark.parametrize("wrap", [np.asarray, aslinearoperator])
def test_message_passing_survives_degenerate_designs(wrap):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        A, y = np.eye(4)[rng.integers(4, size=6)] * rng.uniform(1, 2, 4), gaussian(rng, 6)
        fit = recover(wrap(A), y, mw.L1Ball(0.1) if seed % 2 else mw.Sparse(2), intercept=True)
        assert fit.risk <= y.var() * (1 + 1e-9)


def test_a_start_is_used_and_a_seed_repeats():
    A, y, x0 = problem(110, 100, model="phase")
    assert error(recover(A, y, start=x0 + 1e-5), x0) < 1e-6
    assert np.array_equal(recover(A, y, seed=3).x, recover(A, y, seed=3).x)


def test_a_dense_fit_takes_less_than_a_copy_of_the_design():
    A, y, _ = problem(3000, 400, model="phase", sigma=0.1)
    recover(A, y, sigma=0.1)  # compiling allocates too
    tracemalloc.start()
    recover(A, y, sigma=0.1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < A.nbytes


@FIELDS
def test_a_sparse_signal_among_correlated_columns(field):
    for seed in range(6):
        A, y, x0 = problem(
            110, 144, 5, sigma=0.02, model="phase", field=field, correlation=0.9, seed=seed
        )
        assert recover(A, y, mw.Sparse(5)).risk <= risk(A, y, x0)


def test_a_sparse_signal_under_a_very_tall_operator():
    A, x0 = gaussian(np.random.default_rng(0), (33000, 100)), (np.arange(100) < 10) / 10**0.5
    y = (A @ x0) ** 2 + 0.1 * np.random.default_rng(1).standard_normal(len(A))
    fit = recover(aslinearoperator(A), y, mw.Sparse(10))
    assert fit.ok and error(fit, x0) < 0.01


@pytest.mark.filterwarnings("error")
def test_a_start_of_far_too_large_a_scale():
    A, y, x0 = problem(200, 20, model="phase", field=complex)
    assert error(recover(A, y, start=1e20 * (x0 + 1)), x0) < 1e-6
    A, x0 = A.real, abs(x0)
    assert error(recover(A, (A @ x0) ** 2, mw.NonNegative(), start=1e20 * (x0 + 1)), x0) < 1e-6
