"""Douglas-Rachford splitting, for any convex set, on designs too ill conditioned for gradients."""

import math
from collections import deque

import numpy as np

from meanwidth.core.arrays import Array, squared_modulus, squared_norm
from meanwidth.core.roots import newton_root
from meanwidth.designs import Design
from meanwidth.models.duality import gap_is_closed
from meanwidth.models.problem import Point, Problem
from meanwidth.solvers.douglas_rachford import douglas_rachford
from meanwidth.solvers.roles import Refined
from meanwidth.solvers.spectrum import Spectrum, column_spectrum, diagonalise, row_spectrum

# A design of up to this many entries may be copied several times, for an accurate spectrum.
_SMALL = 5_000_000
# A larger one goes by the Gram matrix of its short side. With its eigenvectors and the rough copy,
# that takes less memory than A if the long side is this many times longer.
_OBLONG, _MAX_SIDE = 2.9, 3000
_MAX_STEPS = 2000
# The gap costs two products, so it is measured once in this many steps.
_CHECK_PERIOD = 5
# The search ends after this many steps, or as many again as it has taken, without a lower loss.
_PATIENCE = 100
# The stiffness is set so that |v - x| is this share of |x|. It changes only if it is off by
# the second factor, and then by no more than the third.
_BALANCE, _IMBALANCE, _MAX_CHANGE = 1 / 3, 3, 100
# With exact data it would fall for ever; it stops at this share of the least curvature.
_SOFTEST = 0.1
_ANDERSON_MEMORY, _ANDERSON_RIDGE = 15, 1e-10
# The stiffness is reconsidered after this many steps, or half as many again as have been taken.
_BALANCE_PERIOD = 10


def splitting(problem: Problem, start: Point) -> Refined:
    """The splitting of Lions and Mercier (1979), with Anderson acceleration: Walker and Ni (2011).

    It alternates the projection on the set with the map from w to the minimiser of
    |y - A x|^2 + rho |x - w|^2. One spectrum of A gives that map for every stiffness rho, so
    correlated columns matter little and rho can adapt freely. Over a Euclidean ball, the image
    of 0 is already the optimum if rho is the ball's multiplier.
    """
    spectrum = problem.derived(splitting, lambda: _spectrum(problem.design))
    if not (curvatures := spectrum.values).size:
        return Refined(start, converged=True)
    stiffness, by_rows = float(np.median(curvatures)), len(spectrum.vectors) < problem.d
    target = spectrum.rotate(problem.y if by_rows else problem.adjoint(problem.y))

    def nearest(v: Array) -> Array:
        return problem.proximal(v, 1 / stiffness)

    def proximal(w: Array) -> Array:
        fitted = spectrum.rotate(problem.forward(w)) if by_rows else curvatures * spectrum.rotate(w)
        step = spectrum.unrotate((target - fitted) / (curvatures + stiffness))
        return w + (problem.adjoint(step) if by_rows else step)

    if problem.within.is_euclidean_ball and (radius := problem.ball.size):
        shares = squared_modulus(target) * (curvatures if by_rows else 1)
        unit = problem.penalty or radius
        stiffness = _multiplier(curvatures, shares / unit / unit, bool(problem.penalty))
        point = problem.at(problem.project(proximal(problem.zeros())))
        if gap_is_closed(problem, point):
            return Refined(point, converged=True)
        stiffness = float(np.median(curvatures))
    iterates = douglas_rachford(nearest, proximal, start.x, advance=_Anderson().next)
    best, last_gain, next_balance = start, 0, _BALANCE_PERIOD
    for step in range(_MAX_STEPS):
        v, x, _ = next(iterates)
        if step % _CHECK_PERIOD == 0:
            point = problem.at(x)
            if gap_is_closed(problem, point):
                return Refined(point, converged=True)
            if point.loss < best.loss:
                best, last_gain = point, step
            if step - last_gain > max(_PATIENCE, last_gain) or problem.budget.exhausted():
                break
        if step == next_balance:
            next_balance += max(_BALANCE_PERIOD, step // 2)
            change = (
                math.sqrt(squared_norm(v - x) / squared_norm(x)) / _BALANCE if x.any() else math.inf
            )
            floor = _SOFTEST * curvatures[0] / stiffness
            change = min(max(change, 1 / _MAX_CHANGE, floor), _MAX_CHANGE)
            if not 1 / _IMBALANCE < change < _IMBALANCE:
                stiffness *= change
                v = x + (v - x) / max(change, 1)
                iterates = douglas_rachford(nearest, proximal, v, advance=_Anderson().next)
    return Refined(best, converged=False)


def _multiplier(curvatures: Array, shares: Array, is_penalised: bool) -> float:
    """The least m >= 0 with sum(shares / (curvatures + m)^2) <= 1, or = 1 / m^2 for a penalty.

    The inverse root of that sum is nearly linear in m, as Moré and Sorensen (1983) observe.
    """

    def excess(m: float) -> tuple[float, float]:
        terms = shares / (curvatures + m) ** 2
        root, slope = terms.sum() ** -0.5, (terms / (curvatures + m)).sum() * terms.sum() ** -1.5
        return (m - root, 1 - slope) if is_penalised else (root - 1, slope)

    with np.errstate(all="ignore"):  # The gap judges the result.
        return newton_root(excess, 0.0) if excess(0.0)[0] < 0 else 0.0


def can_diagonalise(design: Design) -> bool:
    """Whether the spectrum fits in the memory that a fit may use, and takes only seconds."""
    short, long = sorted(design.shape)
    oblong = design.dense and short <= min(_MAX_SIDE, long / _OBLONG)
    return oblong or short * long <= _SMALL


def _spectrum(design: Design) -> Spectrum:
    rows, d = design.shape
    if rows * d <= _SMALL:
        return column_spectrum(design, np.ones(d))
    return row_spectrum(design, np.ones(d)) if rows < d else diagonalise(design.gram())


class _Anderson:
    """Extrapolates a fixed-point iteration to where its recent moves would cancel."""

    def __init__(self) -> None:
        self._moves: deque[Array] = deque(maxlen=_ANDERSON_MEMORY)
        self._images: deque[Array] = deque(maxlen=_ANDERSON_MEMORY)

    def next(self, v: Array, move: Array) -> Array:
        if len(self._moves) > 1 and squared_norm(move) > squared_norm(self._moves[-1]):
            plain = self._images[-1].view(v.dtype)  # The extrapolation failed, so go back.
            self._moves.clear()
            self._images.clear()
            return plain
        self._moves.append(move.view(float))
        self._images.append((v + move).view(float))
        turns = np.diff(self._moves, axis=0)
        gram = turns @ turns.T
        if not (ridge := _ANDERSON_RIDGE * gram.trace()):
            return v + move
        gram += ridge * np.eye(len(gram))
        shares = np.linalg.solve(gram, turns @ self._moves[-1])
        return (self._images[-1] - shares @ np.diff(self._images, axis=0)).view(v.dtype)
