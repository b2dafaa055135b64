"""Linear recovery over groups, low ranks and a user's own nonconvex set."""

from itertools import combinations

import numpy as np
import pytest
import scipy.sparse
from scipy.sparse.linalg import aslinearoperator
from support import codes, gaussian, problem

import meanwidth as mw


def grouped_problem(n, groups, s, field=float, seed=0):
    rng = np.random.default_rng(seed)
    active = np.isin(groups, rng.choice(np.unique(groups), s, replace=False))
    A, x = gaussian(rng, (n, groups.size), field), active * gaussian(rng, groups.size, field)
    return A, A @ x, x


@pytest.mark.parametrize("field", [float, complex])
def test_groups_of_uneven_size_agree_with_enumeration(field):
    groups = np.random.default_rng(0).permutation(np.repeat(np.arange(9), [1, 2, 3] * 3))
    for seed in range(10):
        A, y, _ = problem(25, 18, sigma=0.3, field=field, correlation=0.8, seed=seed)
        A *= 10.0 ** np.linspace(-4, 4, 18)
        least = min(
            np.linalg.lstsq(A[:, np.isin(groups, chosen)], y)[1][0]
            for chosen in combinations(range(9), 3)
        )
        assert 25 * mw.recover(A, y, mw.GroupSparse(3, groups)).risk == pytest.approx(least), seed


@pytest.mark.parametrize("wrap", [np.asarray, scipy.sparse.csc_array, aslinearoperator])
@pytest.mark.parametrize(("n", "s"), [(200, 8), (70, 8), (480, 55)])
def test_exact_groups_are_found(n, s, wrap):
    groups = np.arange(500) // 5
    A, y, x = grouped_problem(n, groups, s)
    np.testing.assert_allclose(mw.recover(wrap(A), y, mw.GroupSparse(s, groups)).x, x, atol=1e-6)


@pytest.mark.parametrize("twin", ["group", "column"])
def test_twins_among_groups_are_a_doubt(twin):
    A, groups = problem(80, 200)[0], np.arange(200) // 4
    y = A[:, :8].sum(axis=1)
    assert mw.recover(A, y, mw.GroupSparse(2, groups)).ok
    if twin == "group":
        A[:, -4:] = A[:, :4]
    else:
        A[:, 1] = A[:, 0]
    fit = mw.recover(A, A[:, :8].sum(axis=1), mw.GroupSparse(2, groups))
    assert (fit.status, codes(fit)) == ("optimal", {"not_unique"})


@pytest.mark.parametrize("field", [float, complex])
def test_low_rank_from_few_more_measurements_than_unknowns(field):
    rng = np.random.default_rng(0)
    x = (gaussian(rng, (12, 2), field) @ gaussian(rng, (2, 15), field)).ravel()
    A = gaussian(rng, (80, 180), field)  # the matrices of rank 2 have 50 free parameters
    np.testing.assert_allclose(mw.recover(A, A @ x, mw.LowRank(2, (12, 15))).x, x, atol=1e-6)


def test_noisy_matrix_completion_fits_at_least_as_well_as_the_truth():
    rng = np.random.default_rng(0)
    x = (gaussian(rng, (30, 2)) @ gaussian(rng, (2, 30))).ravel()
    A = scipy.sparse.eye_array(900, format="csr")[rng.choice(900, 400, replace=False)]
    noise = 0.05 * gaussian(rng, 400)
    fit = mw.recover(A, A @ x + noise, mw.LowRank(2, (30, 30)))
    assert fit.risk < np.mean(noise**2)
    assert mw.distance(fit.x, x) < 0.05 * np.linalg.norm(x)


class Signs(mw.Set):
    def project(self, x):
        return np.where(x < 0, -1.0, 1.0)


@pytest.mark.parametrize("wrap", [np.asarray, aslinearoperator])
@pytest.mark.parametrize("sigma", [0, 0.3])
def test_a_discrete_set_on_which_descent_alone_sticks(sigma, wrap):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        A, x = gaussian(rng, (60, 100)), rng.choice([-1.0, 1.0], 100)
        fit = mw.recover(wrap(A), A @ x + sigma * gaussian(rng, 60), Signs())
        np.testing.assert_array_equal(fit.x, x)
