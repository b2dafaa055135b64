"""A problem on the few columns that its answer is likely to use.

Unlike a `ColumnPool`, which lives inside one solver, a shortlist is a whole problem with a smaller
set. Any table can solve it, whatever the likelihood and whether the set is a ball or a count.
"""

from dataclasses import replace

import numpy as np

from meanwidth.core.arrays import Array, largest
from meanwidth.models.problem import Point, Problem
from meanwidth.sets import L1Ball, Set, Sparse

# A shortlist holds this multiple of the columns in use. It saves nothing beyond the second share of
# all columns.
_GROWTH, _MOST_COLUMNS = 1.6, 0.6


def promise(problem: Problem, point: Point) -> Array | None:
    """How much each column has to offer, or infinity if in use. None unless the set is sparse."""
    within = problem.within
    parts = within.sum_of_norms if within.as_ball else within.column_count
    if not parts or parts.group_of is not None or within.is_composite or not problem.design.dense:
        return None
    slopes = np.maximum(point.score, 0) if parts.nonnegative else np.abs(point.score)
    if within.as_ball:
        weights = 1.0 if (given := problem.sum_of_norms.weights) is None else given
        in_use = (point.x != 0) | (weights == 0)
        return np.where(in_use, np.inf, slopes / (weights + in_use))
    slopes /= np.sqrt(problem.design.squared_column_norms + problem.ridge)
    slopes[[*np.flatnonzero(point.x), *problem.column_count.keep]] = np.inf
    return slopes


def shortlist(problem: Problem, offers: Array | None, least: int) -> tuple[Problem, Array]:
    """The problem on the columns of most promise, and those. It may be the problem itself."""
    used = problem.d if offers is None else np.count_nonzero(offers == np.inf)
    if offers is None or (count := max(least, int(_GROWTH * used))) > _MOST_COLUMNS * problem.d:
        return problem, np.arange(problem.d)
    columns = np.sort(largest(offers, count))
    design = problem.design.take_columns(columns)
    return replace(problem, design=design, within=_restricted(problem, columns)), columns


def _restricted(problem: Problem, columns: Array) -> Set:
    if problem.within.as_ball:
        radius, _, weights, nonnegative = problem.sum_of_norms
        weights = None if weights is None else weights[columns]
        return L1Ball(radius, weights=weights, nonnegative=nonnegative)
    count = problem.column_count
    keep = np.searchsorted(columns, count.keep)
    return Sparse(count.size, nonnegative=count.nonnegative, keep=keep)


def scattered(problem: Problem, columns: Array, entries: Array) -> Array:
    x = problem.zeros()
    x[columns] = entries
    return x
