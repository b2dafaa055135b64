"""Published and certified values, and the hard real data sets."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes
from support import nist, operator, problem, real_data

import meanwidth as mw


@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_array, operator])
@pytest.mark.parametrize(
    ("name", "digits"), [("Longley", 10), ("Filip", 6), ("Norris", 11), ("Wampler1", 8)]
)
def test_nist_certified_coefficients(name, digits, storage):
    A, y, certified = nist(name)
    fit = mw.recover(storage(A), y)
    assert_allclose(fit.x, certified, rtol=10.0**-digits)
    assert fit.status == "optimal" and fit.ok
    fit = mw.recover(storage(A[:, 1:]), y, intercept=True)
    assert_allclose([fit.intercept, *fit.x], certified, rtol=10.0**-digits)


def test_corrected_normal_equations_keep_the_digits():
    A, y, certified = nist("Longley")
    fit = mw.recover(np.tile(A, (50, 1)), np.tile(y, 50))
    assert "normal_equations" in fit.solvers
    assert_allclose(fit.x, certified, rtol=1e-9)


def test_prostate_lasso():
    A, y = real_data("prostate_1996")
    fit = mw.recover(A / A.std(axis=0, ddof=1), y, mw.L1Ball(0.8113533648), intercept=True)
    assert_allclose(fit.x, [0.55876613, 0.09699974, 0, 0, 0.15558749, 0, 0, 0], rtol=1e-6)


def test_diabetes_lasso():
    A, y = load_diabetes(return_X_y=True)
    assert list(mw.recover(A, y, mw.L1Ball(1000), intercept=True).support) == [2, 3, 6, 8]
    assert np.abs(mw.recover(A, y, intercept=True).x).sum() == pytest.approx(3460.0, abs=0.05)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("name", ["gasoline", "riboflavin", "diabetes", "Longley", "Filip"])
def test_every_radius_up_to_interpolation_is_proved(name, intercept):
    A, y = nist(name)[:2] if name.istitle() else real_data(name)
    widest = np.abs(np.linalg.lstsq(A, y, rcond=0)[0]).sum()
    risks = []
    for radius in widest * np.append(np.geomspace(1e-4, 0.2, 6), np.linspace(0.3, 1.1, 9)):
        fit = mw.recover(A, y, mw.L1Ball(radius), intercept=intercept)
        assert fit.status == "optimal" and fit.within.contains(fit.x)
        assert fit.risk - fit.lower_bound <= 1e-6 * fit.risk + 1e-18 * np.mean(y**2)
        risks.append(fit.risk)
    assert (np.diff(risks) <= 1e-6 * np.array(risks[1:]) + 1e-18 * np.mean(y**2)).all()


@pytest.mark.parametrize(
    "within",
    [mw.GroupBall(700, np.arange(400) // 5), mw.NuclearBall(100, (20, 20)), mw.L2Ball(50)],
    ids=lambda within: type(within).__name__,
)
def test_curved_balls_are_proved_on_collinear_spectra(within):
    A, y = real_data("gasoline")
    assert mw.recover(A[:, :400], y, within).status == "optimal"


def test_exact_fits_at_the_threshold_are_right_or_doubted():
    exact = 0
    for seed in range(60):
        A, y, x0 = problem(56, 350, 12, seed=seed)
        fit = mw.recover(A, y, mw.L1Ball(np.abs(x0).sum()))
        assert fit.status == "optimal"
        assert fit.ok == (mw.distance(fit.x, x0) < 1e-9)
        exact += fit.ok
    assert 10 < exact < 50
