"""Flat starts, shrink-wrap, and searches that use their time."""

import numpy as np
import pytest
from imaging import aligned_error, diffraction, photograph
from scipy.sparse.linalg import LinearOperator

import meanwidth as mw
from meanwidth.recovery.job import Job
from meanwidth.solvers.phase.shrink_wrap import shrink_wrap

PADDED = mw.MaskedFourier(np.ones((1, 32, 32)), (64, 64))


def stack(seed):
    x = (0.4 + 0.6 * photograph(32, seed)) * np.exp(2j * photograph(32, seed + 1))
    design = mw.Fresnel(x.shape, (1 + seed / 2) * np.array([10, 22, 43, 75]), 1, 1)
    return design, np.abs(design.forward(x.ravel())) ** 2, x


@pytest.mark.parametrize("seed", range(3))
def test_an_exact_fresnel_stack_is_solved(seed):
    design, y, x = stack(seed)
    fit = mw.recover(design, y, model="phase")
    assert fit.ok and mw.distance(fit.x, x, "phase") < 1e-6 * np.linalg.norm(x)


def test_an_operator_starts_flat_and_takes_few_products():
    design, y, x = stack(0)
    A = LinearOperator(design.shape, design.forward, design.adjoint, dtype=complex)
    fit = mw.recover(A, y, model="phase")
    assert fit.solvers[0] == "flat" and fit.products < 1000
    assert mw.distance(fit.x, x, "phase") < 1e-6 * np.linalg.norm(x)


def test_a_loose_support_tightens():
    y, x, outline = diffraction(1)
    fit = mw.recover(PADDED, y, mw.NonNegative(), model="phase")
    assert fit.support.size < 1.3 * outline.sum()
    assert aligned_error(fit.x, x) < 0.12
    assert mw.distance(fit.x, x, design=PADDED) < 0.12 * np.linalg.norm(x)


def test_a_faint_part_is_not_cut_away():
    rows, columns = np.indices((16, 16))
    x = 3e4 * np.where(np.hypot(rows - 6, columns - 7) < 4, 1, 0.01) * (1 + photograph(16))
    A = mw.MaskedFourier(np.ones((1, 16, 16)), (32, 32))
    job = Job(A, None, {"model": "phase"})
    y = np.random.default_rng(0).poisson(np.abs(A.forward(x.ravel())) ** 2)
    problem = job.pose(job.measurements(y), mw.NonNegative()).problem
    assert shrink_wrap(problem, x.ravel())[1] is None


def test_an_unsolved_search_goes_on_under_a_time_limit():
    rng = np.random.default_rng(4)
    A, x = rng.standard_normal((38, 30)), rng.standard_normal(30)
    first, second = (mw.recover(A, (A @ x) ** 2, model="phase", time_limit=t) for t in (None, 1e6))
    assert not first.ok
    assert mw.distance(second.x, x, "phase") < 1e-6
