"""Splitting the measurements, so that fits are scored on rows that they have not seen."""

from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import Array, reciprocal, squared_modulus
from meanwidth.core.budget import Budget
from meanwidth.designs import Dense
from meanwidth.designs.row_summary import RowSummary
from meanwidth.models import LINEAR
from meanwidth.recovery.dataset import Dataset
from meanwidth.sets import Set

# With this many rows for each column, a fold is replaced by a summary of its rows.
_TALL = 15
_FEW_ENTRIES = 2**16
# Added to each variance, for each column, so that rounding leaves a Gram matrix definite.
_JITTER = 1e-14


def fold_labels(dataset: Dataset, y: Array, rng: np.random.Generator, folds: int = 5) -> Array:
    """Each row's fold, or -1 for a row of no weight.

    Rows are dealt out in the order of y, so that the folds are alike and do not depend on the
    order of the rows. Copies of a row stay together: apart, they would score their own fit.
    """
    used = np.flatnonzero(dataset.all_weights)
    _, ranks = np.unique(y[used], return_inverse=True)
    if ranks.max() + 1 < used.size:
        probe = np.random.default_rng(0).standard_normal(dataset.design.shape[1])
        signature = dataset.design.forward(probe).real[used]
        # Equal rows may differ in the last bits of a product, so those are rounded off.
        signature = (signature / (np.abs(signature).max() or 1)).astype(np.float32)
        _, ranks = np.unique(ranks + 1j * signature.astype(float), return_inverse=True)
    distinct = ranks.max() + 1
    folds = min(folds, distinct)
    deals = rng.permuted(np.tile(np.arange(folds), (distinct // folds + 1, 1)), axis=1)
    labels = np.full(dataset.rows, -1)
    labels[used] = deals.ravel()[ranks]
    return labels


class Fold:
    """The problem without some rows, and the error of its solutions on them."""

    def __init__(
        self, dataset: Dataset, y: Array, held: Array, within: Set, budget: Budget
    ) -> None:
        self._training, self._y = dataset.reweighted(~held), y
        self._held_weights = dataset.all_weights * held
        self.weight = float(self._held_weights.sum())
        self._posed = self._training.pose(y, within, budget)
        self.problem = self._posed.problem

    def held_out_error(self, x: Array) -> float:
        """The weighted sum of squared errors on the rows left out, in the user's units."""
        errors = self._y - self._training.predict(self._posed.to_user(x))
        if self._training.options.intercept:
            errors -= self._training.mean(errors)
        return float(squared_modulus(errors) @ self._held_weights)


def make_folds(
    dataset: Dataset, y: Array, labels: Array, within: Set, budget: Budget
) -> list[Fold]:
    masks = [labels == label for label in range(labels.max() + 1)]
    moments = [_moments(dataset, y, held) for held in masks]
    if moments[0] is None:
        return [Fold(dataset, y, held, within, budget) for held in masks]
    # A tall design: each fold is replaced by a few rows that pose the same least-squares problems.
    folds, parts = [], [part for part in moments if part is not None]
    for part in parts:
        sides = (_merged([other for other in parts if other is not part]), part)
        rows, weights = map(np.concatenate, zip(*map(_equivalent_rows, sides), strict=True))
        A = rows[:, :-1] if dataset.design.is_complex else rows[:, :-1].real
        small = Dataset(Dense(np.asfortranarray(A)), weights, dataset.options)
        held = np.arange(len(rows)) >= len(rows) // 2
        folds.append(Fold(small, rows[:, -1], held, within, budget))
    return folds


class _Moments(NamedTuple):
    """Of the rows of [A y]. A Gram matrix loses digits that only a proof would need."""

    weight: float
    mean: Array
    scatter: Array

    @classmethod
    def of(cls, rows: Array, weights: Array) -> "_Moments":
        origin = rows[0].copy()  # measured from a row, a constant column stays exactly constant
        rows -= origin
        shift = weights @ rows / weights.sum()
        rows -= shift
        rows *= np.sqrt(weights)[:, None]
        return cls(weights.sum(), origin + shift, rows.conj().T @ rows)


def _moments(dataset: Dataset, y: Array, held: Array) -> _Moments | None:
    design, (rows, d) = dataset.design, dataset.design.shape
    if dataset.model is not LINEAR:
        return None
    if design.dense and rows >= _TALL * d and rows * d > _FEW_ENTRIES:
        places = np.flatnonzero(held)
        design, y, weights = design.take_rows(places), y[places], dataset.all_weights[places]
    elif summary := design.summarise(y, dataset.all_weights * held):
        design, y, weights = summary
    else:
        return None
    return _Moments.of(np.column_stack([design.to_array(), y]), weights)


def _merged(parts: list[_Moments]) -> _Moments:
    weights, means, scatters = zip(*parts, strict=True)
    between = _Moments.of(np.array(means), np.array(weights))
    return between._replace(scatter=sum(scatters, between.scatter))


def _equivalent_rows(moments: _Moments) -> tuple[Array, Array]:
    spreads = np.sqrt(moments.scatter.diagonal().real)
    inverses = reciprocal(spreads)
    correlations = moments.scatter * np.outer(inverses, inverses)
    np.fill_diagonal(correlations, 1 + _JITTER * spreads.size)
    factor = np.linalg.cholesky(correlations).conj().T * spreads
    return RowSummary(moments.weight, moments.mean, factor).equivalent_rows()
