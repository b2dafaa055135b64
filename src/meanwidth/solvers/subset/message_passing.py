"""Starts for a support that is large for the number of measurements, by expectation propagation.

The prior is a spike at zero with slabs for the nonzero entries, whose shape is learnt on the way.
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from meanwidth.core.arrays import Array, squared_norm
from meanwidth.models.problem import Problem
from meanwidth.solvers.expectation_propagation import (
    GaussianStep,
    SeparateVariances,
    SharedVariance,
    propagate,
)
from meanwidth.solvers.priors import LearnedPrior
from meanwidth.solvers.spectrum import Spectrum, row_spectrum
from meanwidth.solvers.subset.scales import inverse_norms
from meanwidth.solvers.subset.stopping import is_crowded, support_share

# Kicks search a support of fewer columns well enough.
_LEAST_CROWD = 16
_SHARED_STEPS, _SEPARATE_STEPS = 150, 80
# The iteration ends once a step moves x by less than this share of its squared norm.
_SETTLED = 1e-6
# These are the log odds that a kept entry is nonzero.
_CERTAIN = 10.0
# The Gram matrix of the rows may be this large. Unless A is dense, each row costs two products.
_MAX_ROWS, _MAX_ROWS_BY_PRODUCTS, _MAX_ENTRIES = 2048, 1024, 2**25
# It and its eigenvectors may hold this many entries, or as many as A if that is more.
_FREE_ENTRIES = 2**22
# Diagonalising it takes about this many times rows^3 multiplications.
_EIGH_COST = 10


def passes_messages(problem: Problem) -> bool:
    """Whether message passing may find a support that greedy searches miss."""
    size = support_share(problem) * problem.d if problem.within.column_count else 0
    return _LEAST_CROWD <= size < problem.n < problem.d and is_crowded(problem)


def has_spectrum(problem: Problem) -> bool:
    """Whether there is the memory and the time to diagonalise A A'."""
    rows, d = problem.design.shape
    most = _MAX_ROWS if problem.design.dense else _MAX_ROWS_BY_PRODUCTS
    fits = rows <= most and 2 * rows**2 <= max(_FREE_ENTRIES, rows * d) <= _MAX_ENTRIES
    return fits and problem.budget.affords(rows**2 * (d + _EIGH_COST * rows))


def vamp(problem: Problem) -> Iterator[Array]:
    """Vector approximate message passing, by Rangan, Schniter and Fletcher (2019)."""
    scales, spectrum = inverse_norms(problem), _spectrum(problem) if has_spectrum(problem) else None
    return _starts(problem, lambda: SharedVariance(problem, scales, spectrum), _SHARED_STEPS)


def expectation_propagation(problem: Problem) -> Iterator[Array]:
    """Expectation propagation with a variance for each entry, by Minka (2001)."""
    spectrum = _spectrum(problem)  # Its basis leaves out the rows that repeat others.
    matrix, y = spectrum.vectors.conj().T @ problem.design.to_array(), spectrum.rotate(problem.y)
    matrix *= inverse_norms(problem)
    return _starts(problem, lambda: SeparateVariances(problem, matrix, y), _SEPARATE_STEPS)


def _spectrum(problem: Problem) -> Spectrum:
    return problem.derived(_spectrum, lambda: row_spectrum(problem.design, inverse_norms(problem)))


def _starts(problem: Problem, new_step: Callable[[], GaussianStep], rounds: int) -> Iterator[Array]:
    """The posterior mean, moved into the set, for each shape of prior that suits the signal."""
    (_, group_of, keep, nonnegative), share = problem.column_count, support_share(problem)
    kept = np.isin(np.arange(problem.d) if group_of is None else group_of, keep)
    log_odds = np.where(kept, _CERTAIN, math.log(share / (1 - share)))
    for slabs in (1,) if nonnegative else (0,) if problem.is_complex else (0, 2):
        prior = LearnedPrior(log_odds, problem.null_loss / (share * problem.d), slabs, group_of)
        x = problem.zeros()
        for posterior in islice(propagate(new_step(), prior, x), rounds):
            change, x = squared_norm(posterior.mean - x), posterior.mean
            if change <= _SETTLED * squared_norm(x) or problem.budget.exhausted():
                break
        yield inverse_norms(problem) * problem.project(x)
