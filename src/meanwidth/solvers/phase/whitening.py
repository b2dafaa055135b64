"""The frame with orthonormal columns, which undoes any correlation or ill conditioning of A."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import scipy

from meanwidth.core.arrays import Array, blocks, squared_norm
from meanwidth.designs import Design
from meanwidth.designs.derived import RealParts
from meanwidth.designs.gram import sum_of_squares
from meanwidth.models.problem import Problem
from meanwidth.solvers.cgls import cgls
from meanwidth.solvers.phase.balancing import TALL, balanced, derived
from meanwidth.solvers.phase.frame import Frame
from meanwidth.solvers.phase.unit_rows import SinglePrecision
from meanwidth.solvers.spectrum import Spectrum, column_spectrum

# The Gram matrix of a design that is not dense may have this many rows, or 64 MiB if complex.
_MAX_MATRIX_FREE_COLUMNS = 2048
# Diagonalising a larger matrix takes minutes.
_MAX_DENSE_SIDE = 6000
# A matrix with more entries is diagonalised in single precision, which resolves eigenvalues down
# to the second share of the largest.
_LARGE_ENTRIES, _SINGLE_FLOOR = 2**22, 1e-5
# This turns the time that a product takes into the unit of a budget.
_MULTIPLICATIONS_PER_SECOND = 2e10
# A random vector has more than this share of its typical part in a null direction 99 times in 100.
_VANISHED = 1e-4
# Each step on a well-conditioned design leaves less than this share of the squared norm.
_SLOWEST_SHRINKAGE = 0.55


def search_frame(problem: Problem) -> Frame:
    """The cheapest frame in which gradient methods converge quickly."""
    if is_well_conditioned(problem) or not can_whiten(problem):
        return balanced(problem)
    return whitened(problem)


def is_well_conditioned(problem: Problem) -> bool:
    """Whether the design is tall, and its nonzero columns are independent by a wide margin.

    Solving B c = 0 from a random c leaves the part of c in the null space, and removes the rest
    quickly only if B is well conditioned.
    """
    return derived(problem, "well conditioned", lambda: _empties_quickly(balanced(problem)))


def can_whiten(problem: Problem, scale_columns: bool = True) -> bool:
    """Whether the whitened frame exists, or can be made within the limits of size and time."""
    base, budget = balanced(problem), problem.budget
    if base.spectrum is not None or scale_columns in derived(problem, "whitened", dict):
        return True
    short, long = sorted(base.scaled.shape)
    if base.scaled.dense:
        cost: float = (2 * long + 4 * short) * short**2 * (4 if base.wave is np.complex64 else 1)
        return short <= _MAX_DENSE_SIDE and budget.affords(cost)
    started = time.perf_counter()
    if budget.timed:  # The Gram matrix takes two products for each column.
        base.forward(np.ones((1, base.size)))
    cost = 2 * base.size * (time.perf_counter() - started) * _MULTIPLICATIONS_PER_SECOND
    return base.size <= _MAX_MATRIX_FREE_COLUMNS and budget.affords(cost + 4 * base.size**3)


def whitened(problem: Problem, scale_columns: bool = True) -> Frame:
    """The frame of U, where U S V' is the singular value decomposition of the balanced design."""
    if (base := balanced(problem)).spectrum is not None:
        return base
    frames: dict[bool, Frame] = derived(problem, "whitened", dict)
    if scale_columns not in frames:
        frames[scale_columns] = _whiten(balanced(problem, scale_columns))
    return frames[scale_columns]


def _whiten(base: Frame) -> Frame:
    scaled = base.scaled
    vars(base.design).pop("array", None)  # This copy makes room for U, and is made again if needed.
    values, basis = _single_spectrum(base) or column_spectrum(
        scaled.inner, scaled.column_scale, scaled.row_scale, real=base.field is np.float32
    )
    basis /= np.sqrt(values)
    design: Design = _InBasis(scaled, basis)
    if scaled.dense:
        design = SinglePrecision(_by_columns(scaled.forward, basis, scaled.shape[0], base.wave))
    return replace(base, design=design, spectrum=values.astype(np.float32), basis=basis)


def _single_spectrum(base: Frame) -> Spectrum | None:
    """The spectrum of a large dense B'B in the memory of one copy of A, if that resolves it."""
    design = RealParts(base.scaled) if base.parts == 2 else base.scaled
    rows, d = design.shape
    if not design.dense or rows * d <= _LARGE_ENTRIES:
        return None
    lines: Iterator[Array] = map(design.rows, blocks(rows, d))
    if rows < d:  # B B' is smaller, and has the same eigenvalues.
        lines = (design.columns(np.arange(d)[block]).conj() for block in blocks(d, rows))
    gram = sum_of_squares((each.astype(base.field) for each in lines), min(rows, d), base.field)
    values, vectors = scipy.linalg.eigh(gram, overwrite_a=True, check_finite=False)
    rank = min(base.parts * int(np.count_nonzero(base.scaled.row_scale)), base.live)
    values, vectors = values[-rank:], vectors[:, -rank:]
    if values[0] < _SINGLE_FLOOR * values[-1]:
        return None
    if rows < d:
        vectors /= np.sqrt(values)
        vectors = _by_columns(design.adjoint, vectors, d, base.field)
    return Spectrum(values, vectors)


def _by_columns(product: Callable[[Array], Array], matrix: Array, rows: int, kind: type) -> Array:
    """`product(matrix)` in single precision, with no double-precision copy of the result."""
    result: Array = np.empty((rows, matrix.shape[1]), kind)
    for block in blocks(matrix.shape[1], rows):
        result[:, block] = product(matrix[:, block])
    return result


class _InBasis(Design):
    """The product of a design and a matrix."""

    def __init__(self, design: Design, basis: Array) -> None:
        self._design, self._basis, self.shape = design, basis, (design.shape[0], basis.shape[1])

    def forward(self, x: Array) -> Array:
        return self._design.forward(self._basis @ x)

    def adjoint(self, r: Array) -> Array:
        return (self._design.adjoint(r).T.conj() @ self._basis).conj().T


def _empties_quickly(frame: Frame) -> bool:
    rows = np.count_nonzero(frame.gains)
    if frame.spectrum is not None or frame.parts * rows < TALL * frame.live:
        return frame.spectrum is not None
    c = frame.random(np.random.default_rng(0)) * (frame.units > 0)
    size = previous = squared_norm(c)
    for size in map(squared_norm, _towards_null_space(frame, c)):
        if not _VANISHED <= size <= _SLOWEST_SHRINKAGE * previous:
            break
        previous = size
    return size < _VANISHED


def _towards_null_space(frame: Frame, c: Array) -> Iterator[Array]:
    """The iterates for B c = 0, by Kaczmarz sweeps if B is stored and otherwise by CGLS."""
    if not frame.is_stored:
        fits = cgls(frame.forward, frame.adjoint, frame.forward(c))
        yield from (c - fitted for fitted, _, _ in islice(fits, 1, None))
        return
    sweep, zeros = frame.design.sweeper(np.random.default_rng(0)), np.zeros(frame.gains.size)
    offsets, steps = zeros * frame.wave(1), (zeros + 1 / frame.parts).astype(np.float32)
    while True:
        sweep(c[0], offsets, zeros, steps)
        yield c
