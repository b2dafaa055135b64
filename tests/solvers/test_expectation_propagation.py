"""The loop of expectation propagation, against the closed form for a Gaussian prior."""

from itertools import islice

import numpy as np
from support import problem

import meanwidth as mw
from meanwidth.recovery.job import Job
from meanwidth.solvers.expectation_propagation import SeparateVariances, propagate
from meanwidth.solvers.priors import SpikeAndSlab


class StandardGaussian(SpikeAndSlab):
    def __init__(self):
        super().__init__(np.inf, 1.0, 0)

    def posterior(self, observed, noise_variance):
        return self.with_spike(self.slab(observed / noise_variance, 1 / noise_variance))


def separate_variances(A, y):
    job = Job(A, y, {})
    return SeparateVariances(job.pose(job.measurements(y), mw.Sparse(3)).problem, A, y)


def test_a_gaussian_prior_gives_the_exact_posterior():
    A, y, _ = problem(15, 20, sigma=0.5, correlation=0.7)
    step = separate_variances(A, y)
    step.noise = 0.25
    for posterior in islice(propagate(step, StandardGaussian(), np.zeros(20)), 60):
        step.noise, last = 0.25, posterior
    covariance = np.linalg.inv(A.T @ A / 0.25 + np.eye(20))
    np.testing.assert_allclose(last.mean, covariance @ A.T @ y / 0.25, atol=1e-8)
    np.testing.assert_allclose(last.variance, covariance.diagonal(), atol=1e-8)


def test_a_singular_covariance_ends_the_iteration():
    step = separate_variances(np.ones((2, 4)), np.ones(2))
    step.variance, step.noise = np.ones(4), 0.0
    assert not list(islice(propagate(step, StandardGaussian(), np.zeros(4)), 1))
