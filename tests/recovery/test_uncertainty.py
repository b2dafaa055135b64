"""`uncertainty` against the truth of simulated problems."""

import numpy as np
import pytest
from support import problem, real_data

import meanwidth as mw


@pytest.mark.parametrize("correlation", [0, 0.8])
@pytest.mark.parametrize("kind", ["l1", "sparse", "whole"])
def test_estimates_match_the_truth(correlation, kind):
    d = 20 if kind == "whole" else 150
    covariance = correlation ** np.abs(np.subtract.outer(np.arange(d), np.arange(d)))
    ratios = []
    for seed in range(11):
        A, y, x0 = problem(100, d, 5, sigma=0.1, correlation=correlation, seed=seed)
        within = {"l1": mw.L1Ball(np.abs(x0).sum()), "sparse": mw.Sparse(5), "whole": None}[kind]
        fit = mw.recover(A, y, within)
        found, miss = mw.uncertainty(A, y, fit, resamples=12), fit.x - x0
        truths = (0.1, np.linalg.norm(miss), 0.01 + miss @ covariance @ miss)
        ratios.append(np.divide((found.sigma, found.error, found.prediction_error), truths))
    medians = np.median(ratios, axis=0)
    assert (medians > 0.8).all() and (medians < 1.25).all()


def test_the_phase_model():
    A, y, x0 = problem(300, 30, sigma=0.1, model="phase", field=complex)
    fit = mw.recover(A, y, model="phase")
    found = mw.uncertainty(A, y, fit, resamples=9)
    assert found.sigma == pytest.approx(0.1, rel=0.15)
    assert found.error == pytest.approx(mw.distance(fit.x, x0, "phase"), rel=0.3)


def test_selection_is_repeated_in_every_resample():
    A, _, _ = problem(80, 100)
    y = 2 * A[:, 7] + np.random.default_rng(1).standard_normal(80)
    fit = mw.recover(A, y, mw.Sparse(4))
    frequency = mw.uncertainty(A, y, fit).selection_frequency
    assert frequency[7] == 1 and frequency.sum() == pytest.approx(4)
    assert frequency[np.setdiff1d(fit.support, 7)].mean() < 0.6


@pytest.mark.parametrize("within", [None, mw.L2Ball(0.6), mw.L1Ball()], ids=repr)
def test_a_dense_signal_from_few_rows_gets_no_error(within):
    A, y, _ = problem(100, 130, sigma=0.05)
    found = mw.uncertainty(A, y, mw.recover(A, y, within), resamples=3)
    assert found.error is None and found.reasons["error"]
    assert found.prediction_error > 0.1


def test_riboflavin_predicts_worse_than_it_fits():
    A, y = real_data("riboflavin")
    fit = mw.recover(A, y, mw.L1Ball(4), intercept=True)
    assert mw.uncertainty(A, y, fit, resamples=3).prediction_error > max(0.15, 4 * fit.risk)


def test_a_fit_of_other_data_is_refused():
    A, y, _ = problem(30, 5, sigma=0.1)
    with pytest.raises(ValueError, match="not made from this A and y"):
        mw.uncertainty(A, y[::-1], mw.recover(A, y))
