import numpy as np
import pytest
from scipy import stats

from meanwidth.solvers.channels import modulus_channel, modulus_log_likelihood


@pytest.mark.parametrize("noise", [0.0, 0.3])
@pytest.mark.parametrize("field", [np.float32, np.complex64])
def test_the_message_matches_quadrature_over_the_phase(field, noise):
    rng = np.random.default_rng(0)
    moduli = rng.uniform(0.05, 2, (1, 40))
    guesses = rng.standard_normal((1, 80), np.float32).view(field)[:, :40].copy()
    turns = (
        np.exp(2j * np.pi * np.arange(400) / 400) if field is np.complex64 else np.array([1, -1])
    )
    offsets = moduli.T * turns - guesses.T

    def moments(variance):
        total = variance + noise
        weights = np.exp(-(abs(offsets) ** 2) / (total if field is np.complex64 else 2 * total))
        weights /= weights.sum(axis=1, keepdims=True)
        mean = (weights * offsets).sum(axis=1)
        spread = (weights * abs(offsets) ** 2).sum(axis=1) - abs(mean) ** 2
        return mean / total, (1 - spread / total) / total

    message = modulus_channel(moduli, np.full((1, 40), noise, np.float32), guesses, np.array([0.7]))
    score, curvature = moments(0.7)
    assert np.isclose(message.variance, 0.7 + 0.49 * np.mean(abs(score) ** 2 - curvature), 1e-3)
    score, curvature = moments(message.variance.item())
    assert np.allclose(message.score, score, atol=1e-3)
    assert np.allclose(message.curvature, curvature, atol=1e-3)


@pytest.mark.parametrize("field", [np.float32, np.complex64])
def test_the_log_likelihood_is_the_folded_normal_or_the_rice_density(field):
    rng = np.random.default_rng(0)
    moduli, noise = rng.uniform(0.05, 2, (1, 40)), np.full((1, 40), 0.1, np.float32)
    guesses = rng.standard_normal((3, 80), np.float32).view(field)[:, :40]
    law, parts = (stats.rice, 2) if field is np.complex64 else (stats.foldnorm, 1)
    scale = np.sqrt(0.5 / parts)
    expected = law.logpdf(moduli, abs(guesses) / scale, scale=scale).sum(axis=1) / parts
    assert np.ptp(modulus_log_likelihood(moduli, noise, guesses, 0.4) - expected) < 1e-3
