import numpy as np
import pytest
from scipy.stats import norm

from meanwidth.solvers.priors import LearnedPrior, SpikeAndSlab


def spike_and_slab(evidence, precision, slab_variance, log_odds):
    prior = SpikeAndSlab(log_odds, slab_variance, 0)
    return prior.with_spike(prior.slab(evidence, precision))


@pytest.mark.parametrize("observed", [0.0, -0.7, 2.5, 0.4 - 1.1j])
def test_spike_and_slab_matches_quadrature(observed):
    precision, slab_variance, log_odds = 4.0, 1.5, -2.0
    line = np.linspace(-8, 8, 401)
    is_complex = isinstance(observed, complex)
    grid = (line + 1j * line[:, None]).ravel() if is_complex else line
    half_dimension = 1.0 if is_complex else 0.5
    slab = np.exp(-half_dimension * np.abs(grid) ** 2 / slab_variance)
    values = np.append(grid, 0)
    weights = np.append(np.exp(log_odds) * slab / slab.sum(), 1)
    weights *= np.exp(-half_dimension * precision * np.abs(observed - values) ** 2)
    weights /= weights.sum()
    mean = weights @ values

    found = spike_and_slab(np.array([observed * precision]), precision, slab_variance, log_odds)

    assert found.mean[0] == pytest.approx(mean, abs=1e-9)
    assert found.variance[0] == pytest.approx(weights @ np.abs(values - mean) ** 2)
    assert found.probability[0] == pytest.approx(1 - weights[-1])


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_spike_and_slab_keeps_single_precision_in_batches(dtype):
    evidence = np.full((3, 5), 1e6, dtype)
    found = spike_and_slab(evidence, np.ones((3, 1), np.float32), 0.5, np.zeros(5, np.float32))
    assert found.mean.dtype == dtype
    assert found.variance.dtype == np.float32
    np.testing.assert_allclose(found.variance, 1 / 3, rtol=1e-6)


@pytest.mark.parametrize("slabs", [0, 1, 2])
def test_a_learned_prior_approaches_the_best_possible_denoiser(slabs):
    rng = np.random.default_rng(0)
    centres = [[0.0], [2.0], [2.0, -2.0]][slabs]
    x = (rng.random(20_000) < 0.2) * (rng.choice(centres, 20_000) + 0.5 * rng.normal(size=20_000))
    observed = x + 0.4 * rng.normal(size=x.size)
    weights = [0.2 / len(centres) * norm.pdf(observed, c, np.hypot(0.5, 0.4)) for c in centres]
    means = [c + (observed - c) * 0.25 / 0.41 for c in centres]
    best = np.sum(np.multiply(weights, means), 0) / (
        sum(weights) + 0.8 * norm.pdf(observed, 0, 0.4)
    )

    prior = LearnedPrior(np.log(0.25), 1.0, slabs)
    for _ in range(60):
        found = prior.posterior(observed, 0.16)

    assert np.mean((found.mean - best) ** 2) < 1e-3 * np.mean(best**2)
    assert found.variance.mean() == pytest.approx(np.mean((found.mean - x) ** 2), rel=0.05)
