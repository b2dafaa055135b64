"""What a sparse prior says about an entry seen through Gaussian noise, for message passing."""

import math
from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import Array, squared_modulus

# Entries of similar magnitude have this share of their power in the centre of their slab.
SIMILAR = 0.95
# A learnt slab's variance stays above this share of its power, so that it can still move.
_LEAST_SPREAD = 1e-3


class Posterior(NamedTuple):
    """The mean and variance of each entry, and the probability that it is not zero."""

    mean: Array
    variance: Array
    probability: Array


class Slab(NamedTuple):
    """The posterior of each entry if it is not zero, and the log of the evidence for that.

    `signed` is the mean of the entry times the sign of its slab.
    """

    mean: Array
    variance: Array | float
    log_ratio: Array
    signed: Array | float


class SpikeAndSlab:
    """Each entry is zero or Gaussian. Its methods take batches, and keep single precision.

    Args:
        log_odds: The log odds that each entry is nonzero.
        power: A nonzero entry's mean square.
        slabs: 0 for one slab at the origin, which is circular if x is complex. Real signals may
            have 1, at a positive centre, or 2, at plus and minus that centre.
        group_of: Each entry's group, if entries vanish in groups.
        centred: The share of the power that lies in the centre.
    """

    def __init__(
        self,
        log_odds: Array | float,
        power: float,
        slabs: int,
        group_of: Array | None = None,
        centred: float | None = None,
    ) -> None:
        self.log_odds, self.power, self.slabs, self.group_of = log_odds, power, slabs, group_of
        self.centre = math.sqrt(power * (SIMILAR * (slabs == 2) if centred is None else centred))

    def slab(self, evidence: Array, precision: Array | float) -> Slab:
        """For r = x + noise, `precision` is 1 / E |noise|^2 and `evidence` is r * `precision`."""
        spread = self.power - self.centre**2
        variance = 1 / (precision + 1 / spread)
        mean = evidence * variance
        log_ratio = (mean * evidence.conj()).real + np.log(variance / spread)
        log_ratio *= 1.0 if evidence.dtype.kind == "c" else 0.5
        if not self.slabs:
            return Slab(mean, variance, log_ratio, 0.0)
        offset = self.centre / spread
        tilt, shift = offset * mean, offset * variance
        sign = np.tanh(tilt) if self.slabs == 2 else 1.0
        # With two slabs this is the logarithm of cosh(tilt), in a form that cannot overflow.
        log_ratio += np.abs(tilt) - np.log(1 + np.abs(sign)) if self.slabs == 2 else tilt
        log_ratio += offset * (shift - self.centre) / 2
        variance = variance + (1 - sign**2) * shift**2
        return Slab(mean + sign * shift, variance, log_ratio, sign * mean + shift)

    def with_spike(self, slab: Slab) -> Posterior:
        log_odds = self.log_odds + pooled(slab.log_ratio, self.group_of)
        probability = 0.5 + 0.5 * np.tanh(0.5 * log_odds)  # This logistic cannot overflow.
        spread = probability * (slab.variance + (1 - probability) * squared_modulus(slab.mean))
        return Posterior(probability * slab.mean, spread, probability)


class LearnedPrior(SpikeAndSlab):
    """The shape of the slabs is re-estimated at each use, by expectation maximisation."""

    def posterior(self, observed: Array, noise_variance: Array | float) -> Posterior:
        slab = self.slab(observed / noise_variance, 1 / noise_variance)
        posterior = self.with_spike(slab)
        if (count := posterior.probability.sum()) > 0.5:
            weights = posterior.probability / count
            self.centre = max(float(np.sum(weights * slab.signed)), 0.0)
            power = float(weights @ (squared_modulus(slab.mean) + slab.variance))
            self.power = max(power, self.centre**2 + _LEAST_SPREAD * power)
        return posterior


def pooled(values: Array, group_of: Array | None) -> Array:
    """Each entry along the last axis, replaced by the sum over its group."""
    if group_of is None:
        return values
    sums = np.apply_along_axis(lambda row: np.bincount(group_of, row), -1, values)
    return sums.astype(values.dtype)[..., group_of]
