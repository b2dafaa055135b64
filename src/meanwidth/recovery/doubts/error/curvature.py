"""How much the Hessian H of the free entries magnifies noise, exactly or from a probe."""

import math
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import Array, inner, patternless, squared_norm
from meanwidth.recovery.doubts.error.local import LocalModel

# H is formed outright for the first number of multiplications. It is formed for the second, or for
# so many for each entry of A, if a probe leaves doubt or every entry is free.
_TINY_GRAM, _SMALL_GRAM, _GRAM_PER_ENTRY = 2**20, 2**25, 8
# A large operator is asked for no more columns than this.
_FEW_COLUMNS = 16
# Below this pivot, a Cholesky factor has lost too many digits.
_LEAST_PIVOT = 1e-5
# An eigenvalue this small is a rounding error.
UNMEASURED = 1e-28
# Eigenvalues with a larger relative variance than this may come close to zero.
_WIDEST_SPECTRUM = 0.75
# If A x keeps less than this share of what orthogonal columns would give, x may be amplified noise.
_CANCELLING = 0.6


class Response(NamedTuple):
    """What the Hessian says of each free real number, in unit coordinates.

    Attributes:
        spreads: The diagonal of inv(H).
        used: The degrees of freedom of the fit.
        step: The Newton step that would undo a ball's shrinkage.
        leverages: For each row, the share of its noise that the fit absorbs, if known.
        is_guess: Whether H is too large to form and may be ill conditioned. The figures are then
            those of random columns, or 0 where a curved boundary makes even that unsafe.
    """

    spreads: Array
    used: float
    step: Array | float = 0.0
    leverages: Array | None = None
    is_guess: bool = False


def response(local: LocalModel, free: Array) -> Response:
    problem, count = local.problem, free.size * local.parts
    if not count or (count > local.equations + 1 and not local.is_curved):
        return Response(np.ones(count), count)
    rows, d = problem.design.shape
    work = max(rows, count) * count**2
    if not local.has_columns and free.size > _FEW_COLUMNS:
        return _probed(local, free)
    affordable = work <= max(_SMALL_GRAM, _GRAM_PER_ENTRY * rows * d) and problem.budget.affords(
        work
    )
    if not affordable or (work > _TINY_GRAM and not local.is_unbiased):
        found = _probed(local, free)
        if not (found.is_guess and affordable):
            return found
    if local.is_unbiased and not problem.model.phaseless:  # H is then the same for every y.
        key = (response, local.parts, free.tobytes())
        return problem.derived(key, partial(_factored, local, free))
    return _factored(local, free)


def _factored(local: LocalModel, free: Array) -> Response:
    columns, ridge = local.columns(free), UNMEASURED
    if not local.is_unbiased and local.signal:
        # Along an unmeasured direction, the error is taken to be about as large as the signal.
        noise = max(local.misfit / max(local.equations - len(columns), 1), local.known_noise)
        ridge += noise / (2 * local.signal)
    bending = _bending(local, free) if local.is_curved else None
    stiffened = columns if bending is None else np.hstack([columns, bending])
    root = np.linalg.inv(gram_factor(stiffened, ridge))
    used = len(root) - (0 if bending is None else squared_norm(root @ bending))
    step = root.T @ (root @ _free_score(local, free)) if local.is_shrunk else 0.0
    leverages = None
    if local.is_unbiased and columns.size * len(root) <= _TINY_GRAM:
        leverages = ((root @ columns) ** 2).sum(axis=0)
        if not local.problem.model.phaseless:
            leverages = leverages[:: local.parts]  # The two parts of a row have the same one.
    return Response(np.einsum("ij,ij->j", root, root), used, step, leverages)


def gram_factor(columns: Array, ridge: float) -> Array:
    """The lower triangle L with L L' = C C' + ridge I, for C with rows of about unit norm."""
    gram = columns @ columns.T
    gram.flat[:: len(gram) + 1] += ridge
    with suppress(np.linalg.LinAlgError):
        if (factor := np.linalg.cholesky(gram)).diagonal().min(initial=1) >= _LEAST_PIVOT:
            return factor
    stacked = np.vstack([columns.T, math.sqrt(ridge) * np.eye(len(gram))])
    return np.transpose(np.linalg.qr(stacked, "r"))


def _free_score(local: LocalModel, free: Array) -> Array:
    """The score of the free real numbers, against which a ball holds them."""
    if local.exact:
        return np.zeros(free.size * local.parts)
    return (local.point.score[free] / local.scales[free]).view(float)


def _stiffness(local: LocalModel, free: Array) -> tuple[Array, Array, Array]:
    """For each free real number: its group, its part in the group's direction, and a stiffness.

    On a ball's boundary a group x_g turns against the stiffness <score_g, x_g> / |x_g|^2, so a
    complex entry or a group that is barely in use counts as one parameter.
    """
    x, score = local.x[free].view(float), local.point.score[free].view(float)
    groups = local.real_groups(free) * (not local.within.is_euclidean_ball)
    squares = np.maximum(np.bincount(groups, x * x)[groups], np.finfo(float).tiny)
    stiffness = np.maximum(np.bincount(groups, x * score)[groups], 0) / squares
    return groups, x / np.sqrt(squares), stiffness / local.scales[free].repeat(local.parts) ** 2


def _bending(local: LocalModel, free: Array) -> Array:
    """B such that B B' is what the ball's boundary adds to the Hessian."""
    groups, direction, stiffness = _stiffness(local, free)
    turning = np.eye(groups.size) - (groups[:, None] == groups) * np.outer(direction, direction)
    return turning * np.sqrt(stiffness)[:, None]


def _probed(local: LocalModel, free: Array) -> Response:
    """A typical response, from the mean m and the variance v m^2 of the eigenvalues of H.

    Under the Marchenko-Pastur law, the mean of their reciprocals is 1 / (m (1 - v)).
    """
    count = free.size * local.parts
    if local.exact:
        return Response(np.ones(count), count)
    unknown = Response(np.zeros(count), 0, is_guess=True)
    if local.is_curved and local.within.is_euclidean_ball:
        return unknown
    kept = np.ones(count)
    if local.is_curved:  # These shares are exact for orthogonal columns.
        groups, _, stiffness = _stiffness(local, free)
        members = np.bincount(groups)[groups]
        kept = (1 + (members - 1) / (1 + stiffness)) / members

    def moments() -> tuple[float, float]:
        probe = local.problem.zeros()
        probe[free] = (np.sign(patternless(count)) * np.sqrt(kept)).view(probe.dtype)
        image = local.hessian_product(probe, free)
        mean = inner(probe[free], image) / kept.sum()
        return mean, inner(kept, (image - mean * probe[free]).view(float) ** 2) / kept.sum()

    same_for_every_y = local.is_unbiased and not local.problem.model.phaseless
    key = (_probed, local.parts, free.tobytes())
    mean, variance = local.problem.derived(key, moments) if same_for_every_y else moments()
    if variance >= _WIDEST_SPECTRUM * mean**2 or local.kept_share < _CANCELLING * mean:
        spare = max(local.equations - kept.sum(), 1)
        guess = Response(kept * local.equations / spare, count, is_guess=True)
        return unknown if local.is_curved else guess
    spreads = kept / (mean - variance / mean)
    step = spreads * _free_score(local, free) if local.is_shrunk else 0.0
    return Response(spreads, kept.sum(), step)
