"""Splitting the measurements, so that fits are scored on rows that they have not seen."""

import numpy as np

from meanwidth.core.arrays import Array, squared_modulus
from meanwidth.core.budget import Budget
from meanwidth.designs import Dense, Design
from meanwidth.designs.row_summary import RowSummary
from meanwidth.models import LINEAR
from meanwidth.recovery.dataset import Dataset
from meanwidth.sets import Set

# With this many rows for each column, a fold is replaced by a summary of its rows.
_TALL = 15
_FEW_ENTRIES = 2**16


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
    count = labels.max() + 1
    summaries = _summaries(dataset, y, labels) if dataset.model is LINEAR else []
    if len(summaries) == count:
        designs, targets, weights = zip(*summaries, strict=True)
        rows = np.asfortranarray(np.concatenate([design.to_array() for design in designs]))
        dataset = Dataset(Dense(rows), np.concatenate(weights), dataset.options)
        y = np.concatenate(targets)
        labels = np.repeat(np.arange(count), [len(target) for target in targets])
    return [Fold(dataset, y, labels == label, within, budget) for label in range(count)]


def _summaries(dataset: Dataset, y: Array, labels: Array) -> list[tuple[Design, Array, Array]]:
    """For a tall design, a few rows for each fold that pose the same least-squares problems."""
    design, summaries = dataset.design, []
    rows, d = design.shape
    for label in range(labels.max() + 1):
        held = labels == label
        if design.dense and rows >= _TALL * d and rows * d > _FEW_ENTRIES:
            places = np.flatnonzero(held)
            table = np.column_stack([design.take_rows(places).to_array(), y[places]])
            equivalent, weights = RowSummary.of(
                table, dataset.all_weights[places]
            ).equivalent_rows()
            A = equivalent[:, :-1] if design.is_complex else equivalent[:, :-1].real
            summaries.append((Dense(A), equivalent[:, -1], weights))
        elif summary := design.summarise(y, dataset.all_weights * held):
            summaries.append(summary)
        else:
            break
    return summaries
