from itertools import pairwise

import numpy as np
import pytest
from support import codes, gaussian, operator, problem

import meanwidth as mw
from meanwidth.designs import as_design
from meanwidth.designs.row_summary import Rows

TALL = (6000, 12)


def moments(rows):
    extended = np.column_stack([np.ones(len(rows.y)), rows.A, rows.y])
    return (extended.conj().T * rows.weights) @ extended


@pytest.mark.parametrize("seed", range(12))
def test_summaries_and_their_merges_keep_every_weighted_sum(seed):
    rng = np.random.default_rng(seed)
    A = 5 + gaussian(rng, (60, rng.integers(1, 40)), complex if seed % 2 else float)
    y = gaussian(rng, 60, complex if seed % 3 else float)
    rows = Rows(A, y, rng.random(60) * (np.arange(60) >= 10))
    cuts = pairwise([0, 10, rng.integers(11, 60), 60])
    parts = [Rows(*(each[a:b] for each in rows)).summary() for a, b in cuts]
    merged = Rows.stacked(parts).summary()
    np.testing.assert_allclose(moments(merged), moments(rows), rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("condition", [1, 1e2, 1e5, 1e9, 1e13, np.inf])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("many_columns", [0, 384], ids=["BLAS", "kernel"])
def test_a_summary_keeps_the_singular_values_as_qr_does(
    condition, order, many_columns, monkeypatch
):
    monkeypatch.setattr("meanwidth.designs.tall_columns._MANY_COLUMNS", many_columns)
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(gaussian(rng, (n, 30)))[0] for n in (5000, 30))
    values = np.geomspace(1, 1 / min(condition, 1e13), 30)
    values[-3:] *= condition < np.inf
    A = np.asarray(left * values @ right, order=order)
    few = Rows(A, left[:, 0], np.ones(5000)).summary()
    found = np.linalg.svd(few.A * np.sqrt(few.weights[:, None]), compute_uv=False)
    np.testing.assert_allclose(found, values, rtol=0, atol=2e-14)


@pytest.mark.parametrize("sigma", [1, 1e-3, 1e-7])
@pytest.mark.parametrize("field", [float, complex])
def test_tall_least_squares_matches_lapack(sigma, field):
    A, y, _ = problem(*TALL, sigma=sigma, correlation=0.999, field=field)
    A *= np.geomspace(1e-100, 1e100, 12)
    units = np.abs(A).max(axis=0)
    expected, loss = np.linalg.lstsq(A / units, y)[:2]
    fit = mw.recover(A, y)
    assert fit.status == "optimal" and fit.ok == (sigma < 1)  # Such noise leaves x imprecise.
    np.testing.assert_allclose(fit.x * units, expected, rtol=1e-9)
    np.testing.assert_allclose([fit.risk, fit.lower_bound], loss[0] / len(y), rtol=1e-7)


@pytest.mark.parametrize(
    "within", [mw.L1Ball(0.8), mw.Sparse(3), mw.Box(-0.1, 0.3), mw.L2Ball(0.5)], ids=repr
)
def test_tall_fits_match_those_through_an_operator(within):
    A, y, _ = problem(*TALL, 3, sigma=0.05, correlation=0.8)
    A += np.arange(12)
    weights = np.random.default_rng(0).random(len(y)).round(1)
    options = {"intercept": True, "standardize": True, "sample_weight": weights, "tol": 1e-10}
    fit, expected = (mw.recover(each, y + 7, within, **options) for each in (A, operator(A)))
    np.testing.assert_allclose(fit.x, expected.x, atol=1e-6)
    assert fit.risk == pytest.approx(expected.risk) and fit.residual.shape == y.shape


def test_dummies_that_add_up_to_the_intercept_are_found_dependent():
    A, y, _ = problem(*TALL, sigma=0.1)
    A[:, :3] = np.eye(3)[np.arange(len(y)) % 3]
    assert codes(mw.recover(A, y, intercept=True)) == {"not_unique"}
    assert mw.recover(A, y).ok


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_a_tall_matrix_of_extreme_scale_is_refused(scale):
    A, y, _ = problem(*TALL)
    with pytest.raises(ValueError, match="A is too"):
        mw.recover(scale * A, y)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_an_entry_that_is_not_finite_is_named_even_in_a_row_of_no_weight(value):
    A, y, _ = problem(*TALL)
    A[4321, 5] = value
    with pytest.raises(ValueError, match="row 4321, column 5"):
        mw.recover(A, y, sample_weight=np.arange(len(y)) != 4321)


@pytest.mark.parametrize("wrap", [np.asarray, np.asfortranarray, operator])
@pytest.mark.parametrize("shape", [(30, 600), (600, 30)])
def test_gram_matrices_match_their_definitions(wrap, shape):
    rng = np.random.default_rng(0)
    A, weights, scales = gaussian(rng, shape, complex), *map(rng.random, shape)
    design = as_design(wrap(A))
    np.testing.assert_allclose(design.gram(weights), (A.conj().T * weights) @ A, atol=1e-11)
    np.testing.assert_allclose(design.row_gram(scales), (A * scales**2) @ A.conj().T, atol=1e-11)


@pytest.mark.parametrize("field", [float, complex])
@pytest.mark.parametrize("within", [None, mw.L1Ball(0.8), mw.Sparse(3)], ids=repr)
def test_columns_that_share_a_summary_are_fitted_as_they_are_alone(within, field):
    A, y, x0 = problem(*TALL, 3, sigma=0.1, field=field)
    Y = np.column_stack([y, y, A @ x0, 1e20 * y[::-1], np.zeros_like(y)])
    for fit, column in zip(mw.recover_many(A, Y, within, intercept=True), Y.T, strict=True):
        alone = mw.recover(A, column, within, intercept=True)
        assert (fit.status, codes(fit)) == (alone.status, codes(alone))
        assert fit.risk == pytest.approx(alone.risk, rel=1e-6, abs=1e-17)


def test_a_path_on_one_summary_matches_single_fits():
    A, y, _ = problem(2400, 240, 5, sigma=0.1)
    sets = [mw.L1Ball(radius) for radius in np.linspace(0, 3, 13)]
    risks = [fit.risk for fit in mw.path(A, y, sets)]
    np.testing.assert_allclose(risks, [mw.recover(A, y, each).risk for each in sets], rtol=1e-6)
