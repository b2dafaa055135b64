"""Radii that one descent finds as it goes, by moving the penalty on the norm."""

import math
from dataclasses import replace

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.results import Selection
from meanwidth.models.problem import Point, Problem
from meanwidth.recovery.dataset import Dataset, Posed
from meanwidth.recovery.driver import Outcome, solve
from meanwidth.recovery.sizes.folds import Fold, folds_for, selection_of
from meanwidth.recovery.sizes.splits import held_out_shares
from meanwidth.solvers.composite.accelerated_gradient import Ending, accelerated_gradient, finish
from meanwidth.solvers.composite.descent import Descent, may_settle

# A large problem holds out one part in this many of its rows, once.
_PARTS = 10
_MAX_LEVELS = 40
# At each penalty, a fit takes between these numbers of steps to settle.
_LEAST_STEPS, _MOST_STEPS = 3, 60
# A held-out error is better if it is below this share of the best so far.
_BETTER = 0.98
# A close fit leaves less than the noise, which is taken to be at least this share of that error.
_OF_HELD_OUT = 1 / 64


def steers_penalty(problem: Problem) -> bool:
    """Whether the size is a radius that a `Descent` should choose."""
    within = problem.within
    return bool(
        problem.is_quadratic and within.as_ball and (within.is_composite or may_settle(problem))
    )


def _origin(problem: Problem, start: Array | None) -> Point:
    return problem.at(problem.zeros() if start is None else problem.in_field(start))


def _outcome(descent: Descent, ending: Ending) -> Outcome:
    problem, refined = descent.problem, ending.refined
    return Outcome(
        problem.resized(problem.ball.size_of(refined.point.x)),
        refined,
        refined.bound,
        stopped=not refined.converged or problem.budget.cut_short,
        solvers=(accelerated_gradient.__name__,),
        attempts=(refined,),
        size_is_proved=ending.gap <= 1 or descent.noise is None,
    )


def at_noise_level(problem: Problem, noise: float, start: Array | None) -> Outcome:
    """The least ball whose fit has a loss of `noise`, or the best fit if none does."""
    origin = _origin(problem, None)
    if not origin.score.any():
        least = problem.resized(math.inf).project(problem.zeros())
        return solve(problem.resized(problem.ball.size_of(least)))
    descent = Descent(problem, origin if start is None else _origin(problem, start), noise)
    outcome = _outcome(descent, ending := finish(descent))
    if not ending.misses_noise or outcome.point.loss > noise:
        return outcome
    # Even the least ball leaves less than the noise.
    radius = outcome.problem.ball.size if descent.step.parameters else 0.0
    return replace(solve(problem.resized(radius), outcome.point.x), size_is_proved=not radius)


def by_held_out_rows(
    dataset: Dataset, posed: Posed, start: Array | None
) -> tuple[Outcome, Selection] | None:
    """Lower the penalty until held-out rows are predicted no better, then fit all rows with it.

    Returns None if no row says anything about another, as in denoising.
    """
    problem, total = posed.problem, float(dataset.row_weights.sum())
    path = _Path(folds := _folds(dataset, posed.likelihood.y, problem), total)
    best = path.search(0, 1) or path.search(0, -1)
    if (last := path.signals[max(path.signals)]).any() and not folds[0].predicts(last):
        return None
    # The noise in A'r, which the penalty must hold back, grows with the root of the rows.
    growth = (posed.gain / folds[0].gain) ** 2 / math.sqrt(folds[0].scale / folds[0].gain ** 2)
    descent = Descent(problem, _origin(problem, path.signals[best] if start is None else start))
    descent.step.penalty = growth * path.penalty(path.vertex(best))
    descent.least_noise = _OF_HELD_OUT * path.risk(best) * total * posed.gain**2
    outcome = _outcome(descent, finish(descent))
    curve = {problem.ball.size_of(x): path.errors[level] for level, x in path.signals.items()}
    return outcome, selection_of(curve, folds, dataset.row_weights.mean())


def _folds(dataset: Dataset, y: Array, problem: Problem) -> list[Fold]:
    if dataset.options.cv is not None or not may_settle(replace(problem, settles=True)):
        return folds_for(dataset, y, problem)
    held = held_out_shares(dataset, y, problem.rng, _PARTS)[0]
    return [Fold(dataset, y, held, np.zeros(y.size), problem.within, math.inf)]


class _Path:
    """Each fold's descent, and its held-out errors at penalties that halve from level to level."""

    def __init__(self, folds: list[Fold], total_weight: float) -> None:
        self._folds, self._total = folds, total_weight
        self._descents = [Descent(fold.problem, _origin(fold.problem, None)) for fold in folds]
        self._first = float(np.mean([descent.step.penalty for descent in self._descents]))
        self.errors: dict[int, list[float]] = {}
        self.signals: dict[int, Array] = {}
        self._visit(0)

    def penalty(self, level: float) -> float:
        return self._first * 0.5**level

    def risk(self, level: int) -> float:
        return sum(self.errors[level]) / sum(fold.weight for fold in self._folds)

    def _visit(self, level: int) -> None:
        for descent in self._descents:
            descent.step.penalty = self.penalty(level)
            descent.restart()
            while descent.steps < _MOST_STEPS and not descent.problem.budget.exhausted():
                descent.advance()
                if descent.steps >= _LEAST_STEPS and descent.is_settled():
                    break
        signals = [descent.point.x for descent in self._descents]
        self.signals[level] = signals[0]
        self.errors[level] = list(map(Fold.held_out_error, self._folds, signals))

    def search(self, level: int, way: int) -> int:
        """The best level, going one way from this one until two in a row are of no use."""
        best, misses, fold, descent = level, 0, self._folds[0], self._descents[0]
        while misses < 2 and len(self.errors) < _MAX_LEVELS:
            if descent.problem.budget.exhausted():
                break
            before = descent.point.loss
            self._visit(level := level + way)
            seen_risk = descent.point.loss / (fold.scale * self._total)
            # The first large penalties may fit only rows that dwarf the held-out ones.
            overfits = seen_risk < _BETTER * self.risk(level)
            is_stuck = descent.step.parameters and descent.point.loss > _BETTER * before
            if self.risk(level) < _BETTER * self.risk(best):
                best, misses = level, 0
            elif way < 0 or overfits or is_stuck:
                misses += 1
        return best

    def vertex(self, best: int) -> float:
        """The level at which a parabola through the best risk and its neighbours is least."""
        if best - 1 not in self.errors or best + 1 not in self.errors:
            return best
        left, middle, right = (self.risk(best + offset) for offset in (-1, 0, 1))
        bend = left - 2 * middle + right
        return best + float(np.clip((left - right) / (2 * bend), -0.5, 0.5)) if bend > 0 else best
