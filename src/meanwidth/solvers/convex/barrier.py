"""A self-concordant barrier for the balls whose norm is a sum of singular values.

Each block of entries is read as a matrix: a group is a single row, and an entry of a complex l1
ball is 1 x 1. With s for the weighted singular values of all blocks, the barrier is the minimum
over t of -sum log(t^2 - s^2) - log(R - sum t). That minimum has t = e + sqrt(e^2 + s^2), where
the slack e = R - sum t is the root of one scalar equation.
"""

import math

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.roots import newton_root
from meanwidth.designs.derived import stack_parts
from meanwidth.models.problem import Problem
from meanwidth.sets import Set


def has_barrier(within: Set) -> bool:
    norms = within.sum_of_norms
    of_groups = within.is_euclidean_ball or (norms and not norms.nonnegative)
    return bool((of_groups or within.nuclear_shape) and within.as_ball.size)


class Barrier:
    """The barrier as a function of the real unknowns: a complex x is viewed as pairs of them."""

    def __init__(self, problem: Problem) -> None:
        self._radius, self._dtype = problem.ball.known_size, problem.dtype
        self._blocks = _blocks(problem.within, problem.d)

    def _matrices(self, x: Array) -> list[Array]:
        return [weights * x.view(self._dtype)[..., places] for places, weights in self._blocks]

    def value(self, x: Array) -> float:
        """The barrier up to a constant. It is infinite outside the ball."""
        # Without its vectors the SVD rounds otherwise, and could admit an x with no slack.
        values = _joined([np.linalg.svd(stack).S for stack in self._matrices(x)])
        if (slack := self._slack(values)) <= 0:
            return math.inf
        return -np.log(slack + np.hypot(slack, values)).sum() - (values.size + 1) * math.log(slack)

    def _slack(self, values: Array) -> float:
        room = self._radius - values.sum()

        def excess(slack: float) -> tuple[float, float]:
            roots = np.hypot(slack, values)
            spent = slack * (1 + (1 + slack / (roots + values)).sum())
            return spent - room, 1 + (1 + slack / roots).sum()

        return newton_root(excess, room / (values.size + 1)) if room > 0 else 0.0

    def derivatives(self, x: Array) -> tuple[Array, Array, Array]:
        """The gradient, a matrix L whose L'L is the Hessian, and the rank-one terms of x as rows.

        In the bases of the singular vectors, the Hessian weighs the Hermitian and the skew part
        of each entry separately. Writing s = e sinh(2a) gives those weights without cancellation.
        """
        factors = [np.linalg.svd(stack) for stack in self._matrices(x)]
        values = _joined([factor.S for factor in factors])
        slack, rows, slopes = self._slack(values), [], []
        for (left, own, right), units in zip(factors, self._matrices(np.eye(x.size)), strict=True):
            rotated = left.mT.conj() @ units @ right.mT.conj()
            slopes.append(rotated.diagonal(axis1=2, axis2=3).real.reshape(x.size, -1))
            side, angles = own.shape[1], np.zeros((len(own), max(units.shape[2:])))
            angles[:, :side] = np.arcsinh(own / slack) / 2
            a, b = angles[:, : units.shape[2], None], angles[:, None, : units.shape[3]]
            common = 8 * np.cosh(a) * np.cosh(b)
            hermitian, skew = ((common * np.cosh(a + sign * b)) ** -0.5 / slack for sign in (1, -1))
            root = (hermitian + skew) * rotated
            square = np.s_[..., :side, :side]
            root[square] += (hermitian - skew)[square] * rotated[square].mT.conj()
            root = root.reshape(x.size, -1).T
            rows.append(stack_parts(root) if self._dtype is complex else root)
        gradients, roots = np.hstack(slopes).T, np.hypot(slack, values)
        # The slack depends on x too, which adds one row.
        coupling = (values / roots) @ gradients / (slack * math.sqrt(1 + (1 + slack / roots).sum()))
        terms = gradients * (values / (gradients**2).sum(axis=1))[:, None]
        return (values / (slack * (slack + roots))) @ gradients, np.vstack([coupling, *rows]), terms


def _blocks(within: Set, d: int) -> list[tuple[Array, Array]]:
    """For each shape of block, a stack of matrices of indices and the weights of those blocks."""
    if (norms := within.sum_of_norms) is None:
        return [(np.arange(d).reshape(1, *within.nuclear_shape or (1, d)), np.ones((1, 1, 1)))]
    group_of = np.arange(d) if norms.group_of is None else norms.group_of
    sizes, members = np.bincount(group_of), np.argsort(group_of, kind="stable")
    weights = np.ones(sizes.size) if norms.weights is None else norms.weights
    masks = {size: (sizes == size) & (weights > 0) for size in np.unique(sizes)}
    return [
        (members[mask[group_of[members]]].reshape(-1, 1, size), weights[mask, None, None])
        for size, mask in masks.items()
    ]


def _joined(stacks: list[Array]) -> Array:
    return np.concatenate([stack.ravel() for stack in stacks])
