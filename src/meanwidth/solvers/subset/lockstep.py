"""Quick searches for a best subset under several weightings of the rows, all at once.

The folds of a cross-validation differ only in their weights. Searched one by one, each with its own
`ColumnPool`, they spend most of their time in Python. Here each step is one call for all of them.
"""

from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import Array, reciprocal
from meanwidth.designs import Design
from meanwidth.models.problem import Problem
from meanwidth.solvers.subset.pooled import MAX_SUPPORT, NEGLIGIBLE
from meanwidth.solvers.subset.tableau import NO_DRAWS, excursions, search

# A pool holds three times the support and this many more columns, or all of the second number.
_CANDIDATES, _FEW_COLUMNS = 16, 128
# All the pools together may hold this many entries, or the second share of those of a dense A.
_FREE_ENTRIES, _SHARE = 2**22, 1 / 4
_MAX_ROUNDS = 4
# With a smaller remainder, the normal equations would lose half the digits.
_LEAST_REMAINDER = 1e-8
# This share of a squared norm is rounding.
_ROUNDING = 1e-26


def steps_together(problem: Problem, design: Design, y: Array) -> bool:
    """Whether this is plain least squares over a count of real columns that are cheap to fetch."""
    count = problem.within.column_count
    real = not (problem.is_complex or design.is_complex or np.iscomplexobj(y))
    plain = problem.is_quadratic and not problem.ridge and design.explicit
    return real and plain and count is not None and count.group_of is None


class Fits(NamedTuple):
    """The answers at one size, with a row for each weighting.

    Attributes:
        residuals: Those of every row of A, whatever its weight.
        promise: How much each column deserves a place in the next pool.
        strongest: The most that a column would gain, were it orthogonal to the support.
    """

    x: Array
    residuals: Array
    losses: Array
    promise: Array
    strongest: Array


class Lockstep:
    """Forward selection and swaps, in pools of the columns most correlated with each residual.

    Args:
        problem: The problem of all rows, which gives the set and the norms of the columns.
        design, y: The real matrix and measurements before any centring or weighting.
        weights: One row for each search.
        gain: The factor by which the problem's rows were multiplied.
    """

    def __init__(
        self,
        problem: Problem,
        design: Design,
        y: Array,
        weights: Array,
        intercept: bool,
        gain: float,
    ) -> None:
        self._count = problem.column_count
        self._design, self._weights = design, weights
        self._scales = gain * problem.design.inverse_column_norms
        self.exact_loss, self._zero_loss = problem.exact_loss / gain**2, problem.zero_loss / gain**2
        self._shares = intercept * weights / weights.sum(axis=1, keepdims=True)
        self._y = y - (self._shares @ y)[:, None]
        self._pools = np.empty((len(weights), 0), np.intp)
        self.origin = self._fits(np.zeros((len(weights), problem.d)), self._y)

    def run(self, s: int, fits: Fits) -> Fits | None:
        """Go from these fits to size s, unless the pools would be too large or ill conditioned."""
        (folds, d), places = fits.x.shape, np.arange(len(fits.x))[:, None]
        if not (held := max(s + len(self._count.keep), np.count_nonzero(fits.x, axis=1).max())):
            return fits
        width = d if d <= _FEW_COLUMNS else min(3 * held + _CANDIDATES, d)
        room = max(_FREE_ENTRIES, _SHARE * self._y.shape[1] * d * self._design.dense)
        if held > MAX_SUPPORT or folds * width * (self._y.shape[1] + width) > room:
            return None
        for _ in range(_MAX_ROUNDS):
            if self._pools.shape[1] < d:
                self._fill(fits, width)
            found, inflations, remainders = self._search(s, fits.x[places, self._pools])
            x, entries = np.zeros((folds, d)), found * self._units
            x[places, self._pools] = entries
            fits = self._fits(x, self._y - (entries[:, None] @ self._columns)[:, 0])
            # A column that lies in the span of the support gains nothing, unlike one near it.
            gains = fits.promise[places, self._pools] > _ROUNDING * self.origin.losses[:, None]
            hidden = gains & (np.abs(remainders) < _LEAST_REMAINDER)
            if hidden.any() or inflations.max() * _LEAST_REMAINDER > 1:
                return None
            # Near copies of selected columns hardly show in the residual, but make the best swaps.
            overlaps = 1 - remainders.clip(0, 1)
            fits.promise[places, self._pools] += 2 * overlaps**2 * fits.strongest[:, None]
            cheapest = np.min(found**2 / inflations, axis=1, where=found != 0, initial=np.inf)
            if width == d or (fits.strongest <= cheapest).all():
                break
        return fits

    def _fill(self, fits: Fits, width: int) -> None:
        """Pool the kept columns first, and then the support and the most promising others."""
        keep, (folds, d) = np.array(self._count.keep, np.intp), fits.x.shape
        promise = np.where(fits.x, np.inf, fits.promise)
        promise[:, keep] = -np.inf
        others = np.argpartition(promise, keep.size - width)[:, d + keep.size - width :]
        self._pools = np.hstack([np.tile(keep, (folds, 1)), others])
        self._columns = self._design.columns(self._pools.ravel()).reshape(folds, width, -1)
        self._columns -= (means := self._columns @ self._shares[..., None])
        weighted = self._columns * np.sqrt(self._weights[:, None])
        self._grams = weighted @ weighted.mT
        squares = self._grams.diagonal(axis1=1, axis2=2)
        varies = squares > _ROUNDING * means[..., 0] ** 2 * self._weights.sum(axis=1)[:, None]
        self._units = reciprocal(np.sqrt(squares * varies))
        self._grams *= self._units[:, None] * self._units[..., None]
        self._targets = self._units * np.vecdot(self._columns, (self._weights * self._y)[:, None])

    def _search(self, s: int, starts: Array) -> tuple[Array, Array, Array]:
        """The b, the diagonal of H and the n of `tableau`, for every pooled column."""
        found, inflations, remainders = np.zeros_like(starts), np.ones_like(starts), starts.copy()
        within, trials = (s, len(self._count.keep), self._count.nonnegative), excursions(s)
        for k, loss in enumerate(self.origin.losses):
            data = (self._grams[k], self._targets[k], loss, NEGLIGIBLE * self._zero_loss)
            support, coefficients, inverse, remainders[k], _ = search(
                *data, *within, starts[k].nonzero()[0], trials, 0, NO_DRAWS, 0.0
            )
            found[k, support], inflations[k, support] = coefficients, inverse.diagonal()
        return found, inflations, remainders

    def _fits(self, x: Array, residuals: Array) -> Fits:
        weighted = self._weights * residuals
        gains = np.multiply(self._design.adjoint(weighted.T).T, self._scales, order="C")
        gains *= np.maximum(gains, 0) if self._count.nonnegative else gains
        return Fits(x, residuals, np.vecdot(weighted, residuals), gains, gains.max(axis=1))
