"""The held-out error at the sizes tried so far, and what it says of the sizes not yet tried."""

import math
from collections.abc import Callable

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.caching import cached_property
from meanwidth.models.problem import Problem
from meanwidth.recovery.driver import Outcome
from meanwidth.recovery.noise import luckiest_column
from meanwidth.recovery.sizes.folds import Fold
from meanwidth.recovery.sizes.trials import Trials
from meanwidth.solvers.subset.lockstep import Fits, Lockstep

# A curve has turned once it is this much above its minimum, this many sizes after it.
_RISE, _PAST_BEST = 1.01, 2
# Held-out errors that differ by less than this share of the error of x = 0 count as equal.
_TIE = 1e-12
# Only the ranking of the sizes matters, so the folds are solved to this relative gap.
_TOLERANCE = 1e-4
# The signal is found once the held-out error is this share of that of x = 0. In the phase model,
# where a constant explains much of y, it takes the second share.
_FOUND, _PHASE_FOUND = 0.5, 0.15
# Two classes count as separated once this share of the deviance is left.
_SEPARATED = 1e-3
# The best size is unclear if one that differs by this share is within two standard errors of it.
_DIFFERENT = 0.15


class Curve:
    """Every fold's answer and held-out error, at the sizes tried so far.

    Args:
        lockstep: A search of all folds at once, which is used for as long as it is able.

    Attributes:
        latest: The driver's outcomes at the last size for which it was called.
    """

    def __init__(
        self,
        problem: Problem,
        folds: list[Fold],
        report: Callable[..., None] | None,
        lockstep: Lockstep | None = None,
    ) -> None:
        self.problem, self.folds, self._report, self._lockstep = problem, folds, report, lockstep
        self.errors: dict[float, list[float]] = {}
        self.answers: dict[float, list[Array]] = {}
        self.totals: dict[float, float] = {}
        self._fits: dict[float, Fits] = {}
        self.latest: list[Outcome] = []
        self._last: float = 0
        self.best: float = 0
        self.add(0)

    @cached_property
    def _trials(self) -> list[Trials]:
        return [Trials(fold.problem, None, self._report) for fold in self.folds]

    def add(self, size: float, origin: "Curve | None" = None) -> None:
        """Solve every fold at this size, from the best answers of `origin` or else its last."""
        if self._lockstep:
            start = self._fits.get(origin.best if origin else self._last, self._lockstep.origin)
            if fits := self._lockstep.run(int(size), start):
                self._fits[size] = fits
                losses = zip(self.folds, fits.residuals**2, strict=True)
                errors = [fold.error_of(fold.scored * squares) for fold, squares in losses]
                self._record(size, list(fits.x), errors)
                if self._report is not None:
                    self._report(note=f"size {size}")
                return
            self._lockstep = None
            for trials, x in zip(self._trials, start.x, strict=True):
                trials.x = x
        self.latest = []
        for index, trials in enumerate(self._trials):
            if origin:
                trials.x = origin.answers[origin.best][index]
            search = size > 0 and not origin and self._is_lost(index)
            self.latest.append(trials.solve(size, search=search, tol=_TOLERANCE))
        answers = [outcome.point.x for outcome in self.latest]
        self._record(size, answers, list(map(Fold.held_out_error, self.folds, answers)))

    def _record(self, size: float, answers: list[Array], errors: list[float]) -> None:
        self.answers[size], self.errors[size], self.totals[size] = answers, errors, sum(errors)
        good_enough = min(self.totals.values()) + _TIE * self.totals[0]
        self.best = min(size for size, total in self.totals.items() if total <= good_enough)
        self._last = size

    def _is_lost(self, index: int) -> bool:
        if self.problem.likelihood.convex:
            return False
        least = min(errors[index] for errors in self.errors.values())
        return least > _PHASE_FOUND * self.errors[0][index]

    @property
    def is_lost(self) -> bool:
        return any(map(self._is_lost, range(len(self.folds))))

    @property
    def is_blind(self) -> bool:
        answers = self.answers[max(self.answers)]
        return any(map(np.any, answers)) and not any(map(Fold.predicts, self.folds, answers))

    @property
    def is_unclear(self) -> bool:
        """Whether another deal of the rows might well choose a very different size."""
        rivals = [size for size in self.totals if abs(size - self.best) > _DIFFERENT * self.best]
        errors = np.array([self.errors[size] for size in [self.best, *rivals]])
        excesses = errors[1:] - errors[0]
        is_close = excesses.mean(axis=1) < 2 * excesses.std(axis=1) / math.sqrt(len(self.folds))
        return bool(is_close.any()) and self.totals[self.best] > _TIE * self.totals[0]

    def has_turned(self, size: float) -> bool:
        """Whether sizes beyond this one are of no use."""
        past_best = sum(other > self.best for other in self.totals)
        risen = self.totals[size] > _RISE * self.totals[self.best]
        # A signal of many equal parts may show only at its full size, so look further for it.
        unexplained = self.totals[self.best] > _FOUND * self.totals[0]
        turned = risen and past_best >= _PAST_BEST * (1 + (unexplained or self.is_lost))
        return self.fits_exactly or (turned and not self.leaves_signal)

    @property
    def fits_exactly(self) -> bool:
        if self._lockstep:
            return bool(self._fits[self._last].losses.max() <= self._lockstep.exact_loss)
        # Separable classes are never fitted exactly, however far x grows.
        share = _SEPARATED * self.problem.model.binary
        return all(
            each.point.loss <= max(each.problem.exact_loss, share * each.problem.null_loss)
            for each in self.latest
        )

    @property
    def leaves_signal(self) -> bool:
        """Whether a column still stands out from the residual, as a small one does for long."""
        # A column that measures one entry sees only its own residual.
        if not self.problem.is_quadratic or self.problem.design.sampling or self.fits_exactly:
            return False
        if self._lockstep:
            fits = self._fits[self._last]
            gain, loss = fits.strongest[0], fits.losses[0]
        else:
            gain, loss = self.latest[0].point.best_column_gain, self.latest[0].point.loss
        rows = max(np.count_nonzero(self.folds[0].training) - 1, 1)
        return bool(gain > 2 * luckiest_column(self.problem) * loss / rows)

    def neighbours_of_best(self) -> tuple[float, float]:
        below = max((size for size in self.totals if size < self.best), default=self.best)
        return below, min((size for size in self.totals if size > self.best), default=self.best)
