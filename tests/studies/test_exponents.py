"""Fitted exponents and thresholds, against data whose law is known."""

import numpy as np
import pytest

from meanwidth.studies.exponents import exponent, halfway, interval, resampled_means


def test_intervals_cover_the_true_exponent_about_95_times_in_100():
    rng, n = np.random.default_rng(0), np.array([50.0, 100, 200, 400, 800])
    covered = []
    for _ in range(400):
        squared_errors = rng.chisquare(5, (n.size, 12)) / n[:, None]
        errors = np.sqrt([resampled_means(cell, rng) for cell in squared_errors])
        low, high = interval(exponent(n, errors))
        covered.append(low <= -0.5 <= high)
    assert 0.92 <= np.mean(covered) <= 0.98


def test_one_trial_gives_a_mean_and_no_interval():
    means = resampled_means(np.array([3.0]), np.random.default_rng(0))
    assert means[0] == 3
    assert np.isnan(interval(means)).all()


def test_two_points_or_an_infinite_rate_give_no_exponent():
    assert np.isnan(exponent(np.array([1.0, 2]), np.array([1.0, 4])))
    assert np.isnan(exponent(np.array([1.0, 2, 4]), np.array([np.inf, 4, 16])))
    assert exponent(np.array([1.0, 2, 4]), np.array([3.0, 12, 48])) == pytest.approx(2)


@pytest.mark.parametrize(
    ("success", "expected"),
    [
        ([0, 0.25, 0.75, 1], 25),
        ([0, 0.75, 0.25, 1], 25),
        ([0, np.nan, 1, 1], 20),
        ([0, 0, 0.1, 0.4], np.nan),
        ([0.6, 1, 1, 1], np.nan),
    ],
)
def test_the_threshold_is_interpolated_and_never_extrapolated(success, expected):
    found = halfway(np.array([10, 20, 30, 40]), np.array(success)[:, None])
    np.testing.assert_allclose(found, expected)
