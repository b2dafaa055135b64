"""The error under a prior that is learnt from the data, for small problems whose fit is unclear."""

import math
from itertools import islice

import numpy as np

from meanwidth.core.arrays import Array, squared_norm
from meanwidth.recovery.doubts.error.curvature import gram_factor
from meanwidth.recovery.doubts.error.local import LocalModel
from meanwidth.solvers.expectation_propagation import SeparateVariances, propagate
from meanwidth.solvers.priors import Posterior

# A round may take this many multiplications, and the reduction of a tall matrix 8 times as many.
_ROUND_WORK = 2**25
# The first rounds do most of the good. Further ones are taken while all fit in that same work.
_LEAST_ROUNDS, _MOST_ROUNDS = 2, 4
# The variances of the prior's components, as shares of the largest.
_LADDER = np.r_[0, 4.0 ** np.arange(-7, 1)]
# Each component is credited with this many entries, so that none dies out for good.
_PSEUDOCOUNT = 0.03
_LEARNING_STEPS = 3
# The sites start wider than the closed form suggests, since narrow ones never open up again.
_WIDTH = 3
# The noise variance stays above this share of the mean square of y.
_LEAST_NOISE = 1e-8
# From this many spare equations, the least-squares residual gives the noise.
_ENOUGH_SPARE = 8


class ScaleMixture:
    """A mixture of centred Gaussians, whose shares are learnt by expectation maximisation.

    It can stand for sparse, compressible and dense signals alike. The entries of a group come from
    the same component. This is the prior of adaptive shrinkage, by Stephens (2017).
    """

    def __init__(self, largest: float, active_share: float, groups: Array) -> None:
        self.power, self._variances = largest / 3, largest * _LADDER[:, None]
        self._shares = np.r_[1, np.full(_LADDER.size - 1, active_share / (_LADDER.size - 1))]
        self._groups = groups if groups.max() + 1 < groups.size else None
        self.variance = np.zeros(groups.size)

    def posterior(self, observed: Array, noise_variance: Array | float) -> Posterior:
        totals = self._variances + noise_variance
        logs = -0.5 * (np.log(totals) + observed**2 / totals)
        if self._groups is not None:
            logs = np.array([np.bincount(self._groups, row) for row in logs])
        likelihoods = np.exp(logs - logs.max(axis=0))
        for _ in range(_LEARNING_STEPS):
            counts = self._shares * (likelihoods @ (1 / (self._shares @ likelihoods)))
            self._shares = (counts + _PSEUDOCOUNT) / counts.sum()
        weights = likelihoods * self._shares[:, None] / (self._shares @ likelihoods)
        if self._groups is not None:
            weights = weights[:, self._groups]
        kept = self._variances / totals
        mean_kept = (weights * kept).sum(axis=0)
        doubt = (weights * (kept - mean_kept) ** 2).sum(axis=0)
        self.variance = mean_kept * noise_variance + doubt * observed**2
        # A site as wide as the cavity allows would make the iteration swing.
        spread = np.minimum(self.variance, 0.9 * noise_variance)
        return Posterior(mean_kept * observed, spread, 1 - weights[0])


def affords_posterior(local: LocalModel, is_plain: bool) -> bool:
    """`is_plain` says that the closed form is about as good, so that little work is worth it."""
    if is_plain and local.equations > local.problem.unknowns:
        return False  # With more equations than unknowns, a prior has nothing to add.
    work = _round_work(local)
    small = local.has_columns and work <= _ROUND_WORK / 16**is_plain
    return small and local.problem.budget.affords(_MOST_ROUNDS * work)


def _round_work(local: LocalModel) -> int:
    rows, unknowns = local.problem.y.size * local.parts, local.movable.size * local.parts
    return min(rows, unknowns) ** 2 * max(unknowns, rows // 8)


def posterior_error(local: LocalModel, guess: float, noise: float) -> Array | None:
    """Each entry's expected squared error, |x - mean|^2 + variance, in unit coordinates.

    Expectation propagation starts with this noise, from sites as wide as the entries of x and a
    `guess` of the whole squared error. That start is good, and later rounds only begin to swing.
    """
    problem, movable, free = local.problem, local.movable, local.free
    assert free is not None
    # A set that depends on units says that the entries are comparable as they stand.
    scales = local.scales[movable].repeat(local.parts)
    units = np.ones(scales.size) if local.within.ignores_units else scales / scales.mean()
    x = problem.zeros()
    x[free] = local.x[free]  # An entry at a bound is measured from that bound.
    x = x[movable].view(float) * scales / units
    matrix = local.columns(movable).T * units
    y, residual = matrix @ x, local.point.residual.view(float)
    y[: residual.size] += residual
    if not (size := squared_norm(y)):
        return None
    # This ridge only says that no entry dwarfs y, and it lets dependent columns be factored.
    ridge = local.misfit / (local.equations * size)
    matrix, y, measured_noise = _independent_rows(matrix, y, local.equations, ridge)
    known = local.known_noise if problem.sigma is not None else measured_noise
    least = _LEAST_NOISE * size / local.equations

    largest = max(2 * np.max(x * x), size / np.mean(units**2) / 4)
    share = min(0.3, local.equations / (4 * x.size))
    prior = ScaleMixture(largest, share, local.real_groups(movable))
    step = SeparateVariances(problem, matrix, y)
    step.variance = x * x + _WIDTH * (guess + local.misfit + least * y.size) / squared_norm(units)
    step.noise = max(noise if known is None else known, least)
    mean, rounds = None, min(max(_ROUND_WORK // _round_work(local), _LEAST_ROUNDS), _MOST_ROUNDS)
    for posterior in islice(propagate(step, prior, np.zeros(x.size)), rounds):
        mean, step.noise = posterior.mean, max(step.noise if known is None else known, least)
    if mean is None:
        return None
    squares = np.zeros(problem.d)
    squares[movable] = local.per_entry(((x - mean) ** 2 + prior.variance) * units**2)
    return squares


def _independent_rows(
    matrix: Array, y: Array, equations: int, ridge: float
) -> tuple[Array, Array, float | None]:
    """The same problem in the fewest rows, and the noise variance if spare equations show it."""
    unknowns = matrix.shape[1]
    if equations >= unknowns + _ENOUGH_SPARE and len(y) > unknowns:
        size = math.sqrt(squared_norm(y))
        triangle = gram_factor(np.vstack([matrix.T, y / size]), min(ridge, _LEAST_NOISE)).T
        y = size * triangle[:, -1]
        return triangle[:-1, :-1], y[:-1], y[-1] ** 2 / (equations - unknowns)
    if len(y) > equations:  # Centring and weights of 0 leave rows that would seem free of noise.
        basis = np.linalg.eigh(matrix @ matrix.T + np.outer(y, y))[1][:, len(y) - equations :]
        return basis.T @ matrix, basis.T @ y, None
    return matrix, y, None
