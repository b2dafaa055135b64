"""Many l1 balls at once, against scikit-learn's homotopy and against single fits."""

import numpy as np
import pytest
from sklearn.linear_model import lars_path
from support import problem

import meanwidth as mw
from meanwidth.recovery.job import Job
from meanwidth.solvers.convex.radius_path import has_radius_path, radius_path


def posed(A, y, within, **options):
    return Job(A, y, options).pose(y, within).problem


@pytest.mark.parametrize("shape", [(60, 400), (300, 40)])
@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize("by_radius", [False, True])
def test_the_fits_lie_on_the_path_of_the_homotopy(shape, nonnegative, by_radius):
    A, y, x0 = problem(*shape, 8, sigma=0.1, correlation=0.9)
    y += nonnegative * A @ (np.abs(x0) - x0)
    weights = np.random.default_rng(0).uniform(0.5, 2, shape[1])
    alphas, _, knots = lars_path(A / weights, y, method="lasso", positive=nonnegative, max_iter=30)
    # Halfway between two knots no column is about to enter or leave.
    order = np.random.default_rng(0).permutation(alphas.size - 2)
    expected = ((knots.T[1:] + knots.T[:-1]) / 2)[order] / weights
    multipliers = len(y) * ((alphas[1:] + alphas[:-1]) / 2)[order]
    task = posed(A, y, mw.L1Ball(1, weights=weights, nonnegative=nonnegative))
    assert has_radius_path(task)
    sizes = {"radii": np.abs(expected) @ weights} if by_radius else {"multipliers": multipliers}
    found = radius_path(task, **sizes)
    assert found.clear.all()
    np.testing.assert_allclose(found.signals, expected, atol=1e-9)
    np.testing.assert_allclose(found.multipliers, multipliers, rtol=1e-8)
    losses = ((y - expected @ A.T) ** 2).sum(axis=1)
    np.testing.assert_allclose([found.losses, found.bounds], [losses, losses], rtol=1e-8)


def test_a_fit_that_ties_or_is_exact_is_not_clear_but_lies_in_its_ball():
    A, y, x0 = problem(30, 80, 3, sigma=0.1)
    radii = np.array([0, 0.5, 1, 1e3, np.inf])
    found = radius_path(posed(A, y, mw.L1Ball(1)), radii)
    assert found.clear[1:].tolist() == [True, True, False, False]
    twin = np.column_stack([A, A[:, np.abs(x0).argmax()]])
    tied = radius_path(posed(twin, y, mw.L1Ball(1)), radii)
    assert not tied.clear[1:].any()
    for each in (found, tied):
        assert (np.abs(each.signals).sum(axis=1) <= radii * (1 + 1e-12)).all()
        assert (each.bounds[1:3] <= found.losses[1:3] * (1 + 1e-12)).all()


def test_other_problems_are_declined():
    A, y, _ = problem(30, 8, 3, sigma=0.1)
    free = mw.L1Ball(1, weights=np.arange(8))
    for within in (free, mw.Simplex(), mw.L2Ball(1), mw.GroupBall(1, np.arange(8) // 2), None):
        assert not has_radius_path(posed(A, y, within))
    assert not has_radius_path(posed(A, y, mw.L1Ball(1), ridge=1))
    assert not has_radius_path(posed(A, y + 1j, mw.L1Ball(1)))
