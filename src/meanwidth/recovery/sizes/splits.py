"""Which measurements each fold of a cross-validation holds out."""

from typing import Any

import numpy as np

from meanwidth.core.arrays import Array, largest, patternless
from meanwidth.core.memory import require_memory
from meanwidth.recovery.dataset import Dataset

# A row that is written out this many times was observed again and again, and not merely copied.
_RECURRING = 10
# Data are discrete if this share of their weight lies in rows of A that occur with several y.
_DISCRETE = 0.25
# A measurement dominates if it is this many times as far from the median as the typical one. At
# most the second share of them is kept out of the folds.
_DOMINANT, _MOST_KEPT_OUT = 7.0, 0.1
# A fold holds about twenty vectors.
_BYTES_PER_ROW = 160


def given_shares(dataset: Dataset, y: Array) -> tuple[Array, Array]:
    """How often each of the user's splits trains on each row, and how often it tests it."""
    cv = dataset.options.cv
    try:
        splits = list(cv.split(np.zeros((y.size, 1)), y)) if hasattr(cv, "split") else cv
    except ValueError as error:
        hint = "; pass cv=splitter.split(A, y, groups)" * ("'groups'" in str(error))
        raise ValueError(f"cv cannot split the rows: {str(error).rstrip('.')}{hint}") from None
    require_room(len(splits), y.size)
    shares = np.reshape([_counted(split, y.size) for split in splits], (-1, 2, y.size))
    shares = shares[(shares @ dataset.row_weights).all(axis=1)]
    if not shares.size:
        raise ValueError("cv gives no split with both training and test rows; was it used up?")
    return shares[:, 0], shares[:, 1]


def require_room(folds: int, rows: int) -> None:
    what = f"Cross-validation with {folds} folds of {rows} rows"
    require_memory(what, _BYTES_PER_ROW * folds * rows, "Give cv fewer folds.")


def _counted(split: Any, rows: int) -> list[Array]:
    try:
        training, test = split
        parts = [np.asarray(part, None if len(part) else int) for part in (training, test)]
        return [np.bincount(np.arange(rows)[part], minlength=rows) * 1.0 for part in parts]
    except (TypeError, ValueError, IndexError) as error:
        raise ValueError(
            f"each split in cv must be a pair (training, test) of positions among the {rows} "
            f"rows, or of masks: {error}"
        ) from None


def held_out_shares(
    dataset: Dataset, y: Array, rng: np.random.Generator, folds: int = 5, deals: int = 1
) -> Array:
    """For each fold of each deal, the share of every row's weight that it holds out.

    Rows are dealt out in the order of y, so that the folds are alike and do not depend on the
    order of the rows. Copies of a row stay together, since apart they would score their own fit.
    In discrete data, equal rows are separate observations, so they are spread over the folds, as
    are the observations that a whole-number weight counts.

    A few rows may hold most of y, as the lowest frequencies of an image do. No other row predicts
    them, and a fit without them is useless, so no fold holds them out.
    """
    used = np.flatnonzero(dataset.row_weights)
    weights, (cell_of, discrete) = dataset.row_weights[used], _cells(dataset, y, used)
    totals, copies = np.bincount(cell_of, weights), np.bincount(cell_of)
    spread = (copies >= _RECURRING) | discrete
    counts = np.where(totals == np.rint(totals), totals, copies)
    counts = np.where(spread, np.minimum(counts, 2.0**53), 1).astype(np.int64)

    values = np.empty(totals.size, y.dtype)
    values[cell_of] = y[used]
    counts[_dominant(values, totals / counts, dataset)] = 0
    folds = int(min(folds, counts.sum(dtype=float)))
    require_room(folds, y.size)
    dealt = np.vstack([_dealt(counts, folds, rng) for _ in range(deals)]) / np.maximum(counts, 1)
    shares = np.zeros((len(dealt), y.size))
    shares[:, used] = dealt[:, cell_of]
    return shares[shares.any(axis=1)]


def _cells(dataset: Dataset, y: Array, used: Array) -> tuple[Array, bool]:
    """The number of each distinct pair (y, row of A), and whether the data are discrete."""
    levels, level_of = np.unique(y[used], return_inverse=True)
    if levels.size == used.size:
        return level_of, False
    design = dataset.design
    probe = design.forward(patternless(design.shape[1]) * design.inverse_column_norms).real[used]
    probe -= np.median(probe)
    # Equal rows may differ in the last bits of a product, so those are rounded off.
    _, row_of = np.unique(np.round(probe / (np.abs(probe).max() or 1), 10), return_inverse=True)
    cells, cell_of = np.unique(level_of * (row_of.max() + 1) + row_of, return_inverse=True)
    cell_levels, cell_rows = np.divmod(cells, row_of.max() + 1)
    shared = (np.bincount(cell_rows)[cell_rows] > 1) & (np.bincount(cell_levels)[cell_levels] > 1)
    discrete = np.average(shared[cell_of], weights=dataset.row_weights[used]) >= _DISCRETE
    return cell_of, bool(discrete)


def _dominant(values: Array, weights: Array, dataset: Dataset) -> Array:
    """The few measurements that dwarf the others."""
    if dataset.options.intercept and values.dtype.kind != "c":
        values = values - np.median(values)
    sizes = (np.abs(values) * np.sqrt(weights)) ** (1 / dataset.options.likelihood.model.degree)
    top = largest(sizes, int(_MOST_KEPT_OUT * sizes.size))
    return top[sizes[top] > _DOMINANT * np.median(sizes[sizes > 0])] if sizes.any() else top[:0]


def _dealt(counts: Array, folds: int, rng: np.random.Generator) -> Array:
    """How many of each cell's observations go to each fold."""
    single, several = np.flatnonzero(counts == 1), counts > 1
    deals = rng.permuted(np.tile(np.arange(folds), (single.size // folds + 1, 1)), axis=1)
    dealt = np.zeros((folds, counts.size))
    dealt[deals.ravel()[: single.size], single] = 1
    dealt[:, several] = rng.multinomial(counts[several], np.full(folds, 1 / folds)).T
    return dealt
