"""Problems without some of their rows, whose fits are scored on those rows."""

import math
from dataclasses import replace

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.caching import cached_property
from meanwidth.core.results import Selection
from meanwidth.designs import Dense
from meanwidth.designs.row_summary import Rows
from meanwidth.models.problem import Problem
from meanwidth.recovery.dataset import Dataset, Posed
from meanwidth.recovery.sizes.splits import given_shares, held_out_shares
from meanwidth.sets import Set

_FOLDS = 5
# With this many rows for each column, and this many entries, a fold is replaced by its summary.
_TALL, _LEAST_SUMMARISED = 15, 2**16
# No prediction is charged more than this many times the worst one that a constant makes.
_CAP = 2.0
# A fold with this share of a column's spread holds a row of high leverage.
_LOPSIDED = 0.75
# Rows that no fold holds out are scored on fits that have seen them, so that a size must explain
# them. Beyond the cap they count only for this share, so that fitting an outlier does not pay.
_SEEN = 0.1
# A prediction below this share of the largest fitted value is zero.
_ROUNDING = 1e-9


class Fold:
    """The problem on the `kept` share of each row, and the error of its fits on the `held` share.

    Args:
        seen: The share of each row that is scored although it is not left out.
        cap: The most that one row's deviance counts. A row of high leverage is predicted wildly by
            any fit that has not seen it, and would otherwise decide the size alone.

    Attributes:
        training, scored: The weight of each row in the fit, and in its error.
        weight, share: The weight that is held out, and its share of all.
    """

    def __init__(
        self,
        dataset: Dataset,
        y: Array,
        held: Array,
        seen: Array,
        within: Set,
        cap: float,
        kept: Array | None = None,
    ) -> None:
        weights = dataset.row_weights
        self.dataset, self._y, self._within, self._held = dataset, y, within, held
        self.training = weights * (1 - held if kept is None else kept)
        self.scored, self._seen = weights * (held + seen), seen > 0
        self._caps = self.scored * np.where(self.scored, cap, 0)
        self.weight = float(weights @ held)
        self.share = self.weight / weights.sum()
        self._training_share = float(self.training.sum() / weights.sum())

    @cached_property
    def _posed(self) -> Posed:
        ridge = self._training_share * self.dataset.ridge
        return replace(self.dataset, weights=self.training, ridge=ridge).pose(self._y, self._within)

    @cached_property
    def problem(self) -> Problem:
        return self._posed.problem

    @property
    def gain(self) -> float:
        return self._posed.gain

    @property
    def scale(self) -> float:
        """What turns a ridge or a penalty for all rows into that of this fold's problem."""
        return self._training_share * self.gain**2

    def predicts(self, x: Array) -> bool:
        """Whether x says anything about the rows left out."""
        z = np.abs(self.dataset.design.forward(x))
        return bool(z[self._held > 0].max(initial=0) > _ROUNDING * z.max())

    def held_out_error(self, x: Array) -> float:
        """The loss on the rows left out, in the user's units."""
        z, likelihood = self.dataset.design.forward(self._posed.to_user(x)), self._posed.likelihood
        scoring = replace(likelihood, weights=self.scored)
        return self.error_of(scoring.row_losses(z, likelihood.offset(z)))

    def error_of(self, losses: Array) -> float:
        """The error from the loss of each row, at its `scored` weight."""
        capped = np.fmin(losses, self._caps)
        beyond = self._seen & (losses > capped)
        return float(capped.sum() + _SEEN * (losses[beyond] - capped[beyond]).sum())


def folds_for(dataset: Dataset, y: Array, problem: Problem, deals: int = 1) -> list[Fold]:
    """The folds that `cv` asks for. Unless they are given, each call deals the rows afresh."""
    cv, within = dataset.options.cv, problem.within
    if cv is not None and not isinstance(cv, int):
        kept, held = given_shares(dataset, y)
        if len(held) > 1 and (kept + held == 1).all() and (held.sum(axis=0) == 1).all():
            return _partition(dataset, y, held, within, 1)
        cap, unseen = _cap(dataset, y, np.ones(y.size)), np.zeros(y.size)
        pairs = zip(held, kept, strict=True)
        return [Fold(dataset, y, test, unseen, within, cap, training) for test, training in pairs]
    if len(shares := held_out_shares(dataset, y, problem.rng, cv or _FOLDS, deals)) <= deals:
        raise ValueError(
            f"a fit over {within!r} cannot be cross-validated from 1 sample, that is, one "
            "distinct measurement; give the size, or sigma"
        )
    return _partition(dataset, y, shares, within, deals)


def _cap(dataset: Dataset, y: Array, scored: Array) -> float:
    constant, z = dataset.likelihood(y).reweighted(scored), np.zeros(y.size)
    losses, weights = constant.row_losses(z, constant.offset(z)), constant.row_weights
    return _CAP * (losses[weights > 0] / weights[weights > 0]).max() or math.inf


def _partition(dataset: Dataset, y: Array, shares: Array, within: Set, deals: int) -> list[Fold]:
    """A fold for each row of `shares`. Those of a tall matrix are made of summaries of its rows."""
    kept_out = np.where(shares.any(axis=0), 0.0, 1.0)
    groups = [*shares, kept_out] if (kept_out * dataset.row_weights).any() else list(shares)
    seen = deals / len(shares)
    parts = [part for held in groups if deals == 1 and (part := _summary(dataset, y, held))]
    if len(parts) < len(groups) or _is_lopsided(parts):
        cap = _cap(dataset, y, 1 - kept_out)
        return [Fold(dataset, y, held, seen * kept_out, within, cap) for held in shares]
    folds = []
    for part in parts[: len(shares)]:
        training = Rows.stacked(
            [other for other in parts[: len(shares)] if other is not part]
        ).summary()
        pieces = [training, part, *parts[len(shares) :]]
        rows = Rows.stacked(pieces)
        piece_of = np.repeat(np.arange(len(pieces)), [piece.y.size for piece in pieces])
        small = dataset.with_rows(Dense(rows.A), rows.weights)
        held, scored = 1.0 * (piece_of == 1), _SEEN * seen * (piece_of == 2)
        folds.append(Fold(small, rows.y, held, scored, within, math.inf))
    return folds


def selection_of(
    errors: dict[float, list[float]], folds: list[Fold], mean_weight: float
) -> Selection:
    """The curve of held-out risks, from each fold's error at each size."""
    sizes, weights = sorted(errors), np.array([fold.weight for fold in folds])
    table = mean_weight * np.array([errors[size] for size in sizes])
    # Holding out the same rows again adds no information.
    distinct = min(len(folds), 1 / np.mean([fold.share for fold in folds]))
    spread = (table / weights).std(axis=1, ddof=1) / math.sqrt(distinct) if folds[1:] else None
    return Selection("cross-validation", np.array(sizes), table.sum(axis=1) / weights.sum(), spread)


def _summary(dataset: Dataset, y: Array, held: Array) -> Rows | None:
    """A few rows that stand for the held ones, if the design is tall."""
    design, (rows, d), weights = dataset.design, dataset.design.shape, dataset.row_weights * held
    if not dataset.options.likelihood.is_quadratic():
        return None
    if design.array is None:
        return design.summarise(y, weights)
    if rows < _TALL * d or rows * d < _LEAST_SUMMARISED:
        return None
    places = np.flatnonzero(weights)
    return Rows(design.take_rows(places).to_array(), y[places], weights[places]).summary()


def _is_lopsided(parts: list[Rows]) -> bool:
    """Whether some row needs the cap, which a summary cannot apply."""
    spreads = np.array([part.weights.sum() * part.A.var(axis=0) for part in parts])
    largest, total = spreads.max(axis=0), spreads.sum(axis=0)
    return bool(((largest > _LOPSIDED * total) & (largest < total)).any())
