"""What a sparse prior says about an entry seen through Gaussian noise, for message passing."""

from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import Array, squared_modulus


class Posterior(NamedTuple):
    """The mean and variance of each entry, and the probability that it is not zero."""

    mean: Array
    variance: Array
    probability: Array


def spike_and_slab(
    evidence: Array,
    precision: Array | float,
    slab_variance: Array | float,
    log_odds: Array | float,
) -> Posterior:
    """The posterior of x from r = x + noise, given as `evidence` = r * `precision`.

    `precision` is 1 / E |noise|^2. A priori x is zero, or with odds exp(`log_odds`) Gaussian with
    E |x|^2 = `slab_variance`; both Gaussians are circular if `evidence` is complex. The arguments
    broadcast, and single precision is kept.
    """
    variance = 1 / (precision + 1 / slab_variance)
    mean = evidence * variance
    power = squared_modulus(mean)
    half_dimension = 1.0 if evidence.dtype.kind == "c" else 0.5
    log_ratio = power / variance + np.log(variance / slab_variance, dtype=power.dtype)
    # The logistic function, in a form that cannot overflow.
    probability = 0.5 + 0.5 * np.tanh(0.5 * (log_odds + half_dimension * log_ratio))
    spread = probability * (variance + (1 - probability) * power)
    return Posterior(probability * mean, spread, probability)
