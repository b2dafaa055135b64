"""The search for a best subset, with `Sparse` in the linear model."""

import tracemalloc
from itertools import combinations

import numpy as np
import pytest
import scipy.fft
import scipy.sparse
from scipy.optimize import nnls
from scipy.sparse.linalg import LinearOperator, aslinearoperator
from sklearn.linear_model import orthogonal_mp
from support import codes, gaussian, problem, real_data, shared_file

import meanwidth as mw
from meanwidth.recovery.driver import solve
from meanwidth.recovery.job import Job


def rss(A, y, support):
    columns = A[:, list(support)]
    columns = columns / np.linalg.norm(columns, axis=0)
    return np.linalg.norm(y - columns @ np.linalg.lstsq(columns, y, rcond=1e-15)[0]) ** 2


def search(A, y, within, start=None, **options):
    """The outcome of the search alone, which no proof has had the chance to repair."""
    job = Job(A, y, options)
    posed = job.pose(job.measurements(y), within).problem
    return solve(posed, start, only_start=start is not None, prove=False)


@pytest.mark.parametrize(
    ("A", "y", "within", "x"),
    [
        ([[1, 0, 1], [0, 1, 1], [0, 0, 0.5]], [1, 1, 0], mw.Sparse(1), [0, 0, 8 / 9]),
        ([[1, 0, 1], [0, 1, 1], [0, 0, 0.5]], [1, 1, 0], mw.Sparse(2), [1, 1, 0]),
        (np.eye(3), [-5, 2, 1], mw.Sparse(1, nonnegative=True), [0, 2, 0]),
        (np.diag([10, 1]), [1, 2], mw.Sparse(1), [0, 2]),
        (np.eye(3), [3, 2, 1], mw.Sparse(1, keep=[2]), [3, 0, 1]),
        (np.eye(3), [3, 2, 1], mw.Sparse(0, keep=[1]), [0, 2, 0]),
        (np.eye(3), [3, 2, 1], mw.Sparse(0), [0, 0, 0]),
        (np.eye(3), [0, 0, 0], mw.Sparse(2), [0, 0, 0]),
        (np.zeros((3, 3)), [1, 2, 3], mw.Sparse(2), [0, 0, 0]),
        ([[0, 2, 0]], [4], mw.Sparse(2), [0, 2, 0]),
    ],
)
def test_small_cases(A, y, within, x):
    fit = mw.recover(A, y, within)
    assert fit.status == "optimal"
    np.testing.assert_allclose(fit.x, x, atol=1e-14)


def test_constant_and_zero_columns_are_not_selected():
    fit = mw.recover([[1, 0, t] for t in range(1, 5)], [3, 5, 7, 9], mw.Sparse(1), intercept=True)
    np.testing.assert_allclose([*fit.x, fit.intercept], [0, 0, 2, 1], atol=1e-13)


@pytest.mark.parametrize("field", [float, complex])
@pytest.mark.parametrize("wrap", [np.asfortranarray, scipy.sparse.csr_array, aslinearoperator])
def test_exact_signals_are_found_through_every_interface(wrap, field):
    A, y, x = problem(80, 300, 10, field=field, correlation=0.7)
    fit = mw.recover(wrap(A), y, mw.Sparse(12))
    assert fit.ok
    assert list(fit.support) == list(np.flatnonzero(x))
    np.testing.assert_allclose(fit.x, x, atol=1e-12)


@pytest.mark.parametrize(("a", "b"), [(1e-30, 1e30), (1e30, 1e-30), (1e-30, 1e-30)])
def test_units_do_not_matter(a, b):
    A, y, _ = problem(60, 200, 6, sigma=0.1)
    units = a * 10 ** np.random.default_rng(0).uniform(-6, 6, 200)
    plain, scaled = mw.recover(A, y, mw.Sparse(6)), mw.recover(A * units, b * y, mw.Sparse(6))
    np.testing.assert_allclose(scaled.x * units / b, plain.x, rtol=1e-9)


@pytest.mark.parametrize("variant", ["real", "complex", "nonnegative", "keep"])
def test_the_search_alone_nearly_always_finds_what_enumeration_does(variant):
    field, keep = complex if variant == "complex" else float, [3] if variant == "keep" else []
    within = mw.Sparse(3, nonnegative=variant == "nonnegative", keep=keep)
    ratios = []
    for seed in range(12):
        A, y, _ = problem(12, 14, 8, sigma=0.3, field=field, correlation=0.9, seed=seed)
        supports = [[*keep, *s] for s in combinations(set(range(14)) - set(keep), 3)]
        if within.nonnegative:
            least = min(nnls(A[:, support], y)[1] ** 2 for support in supports)
        else:
            least = min(rss(A, y, support) for support in supports)
        ratios.append(search(A, y, within).point.loss / least)
    assert sorted(ratios)[:-1] == pytest.approx([1] * 11, rel=1e-9)


@pytest.mark.parametrize("field", [float, complex])
def test_no_swap_improves_a_quick_fit_on_coherent_columns(field):
    A, y, _ = problem(100, 400, 5, sigma=0.3, field=field, correlation=0.95)
    point = search(A, y, mw.Sparse(5), start=np.zeros(400)).point
    support = set(np.flatnonzero(point.x))
    swaps = (support - {i} | {j} for i in support for j in set(range(400)) - support)
    assert min(rss(A, y, swapped) for swapped in swaps) > point.loss


def test_effort_is_spent_by_need():
    easy = search(*problem(200, 1000, 5, sigma=0.001)[:2], mw.Sparse(5))
    assert [attempt.decisive for attempt in easy.attempts] == [True]
    A, y = real_data("gasoline")
    hard = search(A, y, mw.Sparse(3), intercept=True)
    assert hard.point.loss < 0.9 * hard.attempts[0].point.loss


def test_a_step_along_a_path_leaves_no_trace_on_a_fit_from_scratch():
    A, y, _ = problem(60, 300, 20, sigma=0.3, correlation=0.8)
    sets = [mw.Sparse(s) for s in (2, 4, 8, 12, 6)]
    for within, fit in zip(sets, mw.path(A, y, sets), strict=True):
        assert fit.risk <= mw.recover(A, y, within).risk


@pytest.mark.parametrize("distance", [1e-3, 1e-5, 1e-8])
def test_nearly_dependent_columns_are_found_and_fitted_as_by_qr(distance):
    rng = np.random.default_rng(0)
    A = gaussian(rng, (60, 100))
    A[:, 1] = A[:, 0] + distance * A[:, 1]
    x = np.zeros(100)
    x[[0, 1, 2]] = 1 / distance + 10, -1 / distance, 5
    y = A @ x + 1e-3 * gaussian(rng, 60)
    found = search(A, y, mw.Sparse(3)).point.x
    assert list(np.flatnonzero(found)) == [0, 1, 2]
    np.testing.assert_allclose(found[:3], np.linalg.lstsq(A[:, :3], y)[0], rtol=1e-13 / distance)


@pytest.mark.parametrize("sigma", [0, 0.01])
@pytest.mark.parametrize("twin", ["copy", "sum"])
def test_a_rival_in_the_span_of_the_support_is_a_doubt(twin, sigma):
    A, _, _ = problem(100, 600)
    y = A[:, :4] @ [1, 1, -1, 2] + sigma * gaussian(np.random.default_rng(1), 100)
    assert mw.recover(A, y, mw.Sparse(4)).ok
    A[:, -1] = -2 * A[:, 0] if twin == "copy" else A[:, 0] - 1.1 * A[:, 1]
    assert codes(mw.recover(A, y, mw.Sparse(4))) == {"not_unique"}


def test_twins_outside_the_support_are_no_doubt():
    A, y, x = problem(100, 600, 4, sigma=0.01)
    first, second = np.flatnonzero(x == 0)[:2]
    A[:, second] = A[:, first]
    assert mw.recover(A, y, mw.Sparse(4)).ok


@pytest.mark.parametrize(("s", "correlation"), [(110, 0.0), (90, 0.9)])
def test_hard_exact_problems(s, correlation):
    exact = 0
    for seed in range(4):
        A, y, x = problem(250, 1000, s, correlation=correlation, seed=seed)
        exact += np.allclose(mw.recover(A, y, mw.Sparse(s), sigma=0).x, x, atol=1e-8)
    assert exact >= 3


@pytest.mark.parametrize("variant", ["signs", "nonnegative", "complex", "intercept"])
def test_message_passing_finds_what_the_greedy_search_misses(variant):
    s = {"signs": 35, "nonnegative": 66, "complex": 62, "intercept": 52}[variant]
    A, _, x = problem(125, 500, s, field=complex if variant == "complex" else float, seed=1)
    x = {"signs": np.sign, "nonnegative": np.abs}.get(variant, np.asarray)(x)
    within = mw.Sparse(s, nonnegative=variant == "nonnegative")
    units = 10 ** np.random.default_rng(0).uniform(-3, 3, 500)
    offset = 3.0 * (variant == "intercept")
    fit = mw.recover(A * units, A @ x + offset, within, intercept=bool(offset))
    assert fit.solvers[0] in ("vamp", "expectation_propagation")
    np.testing.assert_allclose(fit.x * units, x, atol=1e-8)


@pytest.mark.parametrize("s", [400, 1500])
def test_large_supports_through_an_operator(s):
    n, d, rng = 2**12, 2**14, np.random.default_rng(0)
    rows = rng.choice(d, n, replace=False)
    A = LinearOperator(
        (n, d),
        lambda x: scipy.fft.dct(x, norm="ortho")[rows],
        lambda r: scipy.fft.idct(np.bincount(rows, r, d), norm="ortho"),
        dtype=float,
    )
    x = np.zeros(d)
    x[rng.choice(d, s, replace=False)] = rng.standard_normal(s)
    tracemalloc.start()
    fit = mw.recover(A, A @ x, mw.Sparse(s))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(fit.x, x, atol=1e-6)
    assert peak < n * d * 8 / 20


@pytest.mark.parametrize("kind", ["plain", "complex", "collinear", "zero column", "exact"])
def test_a_very_tall_problem_is_proved(kind):
    field = complex if kind == "complex" else float
    A, y, _ = problem(30_000, 6, 3, sigma=float(kind != "exact"), field=field, correlation=0.8)
    if kind == "collinear":
        A[:, 1] = A[:, 0] + 1e-6 * A[:, 1]
    least = min(rss(A, y, support) for support in combinations(range(6), 4))
    fit = mw.recover(np.pad(A, ((0, 0), (0, int(kind == "zero column")))), y, mw.Sparse(4))
    assert fit.status == "optimal"
    assert len(y) * fit.risk == pytest.approx(least, rel=1e-9, abs=1e-20)


@pytest.mark.parametrize(
    ("n", "d", "s"), [(16_000, 500, 150), (250_000, 20, 15), (500, 10_000, 30)]
)
def test_a_dense_fit_takes_less_memory_than_a_copy(n, d, s):
    A, y, _ = problem(n, d, s, sigma=0.01)
    mw.recover(A[:50, :20], y[:50], mw.Sparse(2))  # compiling takes memory too
    tracemalloc.start()
    mw.recover(A, y, mw.Sparse(s))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < A.nbytes


def test_a_time_limit_leaves_a_point_of_the_set():
    A, y, _ = problem(250, 1000, 150)
    fit = mw.recover(A, y, mw.Sparse(120), time_limit=1e-9)
    assert fit.status == "stopped"
    assert 0 < fit.support.size <= 120


def test_prostate_has_its_published_subsets():
    table = np.genfromtxt(shared_file("data/prostate.csv"), delimiter=",", names=True, dtype=None)
    names = ["lcavol", "lweight", "age", "lbph", "svi", "lcp", "gleason", "pgg45"]
    A, y, train = np.column_stack([table[n] for n in names]), table["lpsa"], table["train"] == "T"
    fits = [mw.recover(A[train], y[train], mw.Sparse(s), intercept=True) for s in range(1, 5)]
    assert {fit.status for fit in fits} == {"optimal"}
    known = [44.528583, 37.091846, 34.907749, 32.814995]
    assert [67 * fit.risk for fit in fits] == pytest.approx(known, abs=1e-6)
    assert list(fits[1].support) == [0, 1]
    errors = y[~train] - A[~train] @ fits[1].x - fits[1].intercept
    assert np.mean(errors**2) == pytest.approx(0.492, abs=5e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_default_search_finds_the_optima_of_diabetes(seed):
    A, y = real_data("diabetes", "X64")
    known = {5: 1287878.728, 6: 1251706.053, 8: 1205933.485, 10: 1177782.760, 12: 1155280.020}
    for s, least in known.items():
        fit = mw.recover(A, y, mw.Sparse(s), intercept=True, seed=seed)
        assert len(y) * fit.risk == pytest.approx(least, abs=1e-3)


def test_the_default_search_finds_the_optima_of_gasoline():
    A, y = real_data("gasoline")
    for s in (1, 2, 3):
        proved = mw.recover(A, y, mw.Sparse(s), intercept=True, certify=True)
        assert proved.status == "optimal"
        for seed in range(3):
            found = search(A, y, mw.Sparse(s), intercept=True, seed=seed)
            assert found.point.loss == pytest.approx(len(y) * proved.risk, rel=1e-9)


@pytest.mark.parametrize("s", [5, 6, 7])
def test_riboflavin_is_fitted_better_than_by_matching_pursuit(s):
    A, y = real_data("riboflavin")
    columns, centred = (A - A.mean(axis=0)) / A.std(axis=0), y - y.mean()
    pursuit = rss(columns, centred, orthogonal_mp(columns, centred, n_nonzero_coefs=s).nonzero()[0])
    assert len(y) * mw.recover(A, y, mw.Sparse(s), intercept=True).risk < 0.95 * pursuit


def test_a_blur_is_searched_as_well_as_its_matrix():
    """The support is too large for a pool of the columns of an incoherent operator."""
    rng, d, s = np.random.default_rng(0), 1500, 120
    A = np.exp(-0.5 * (np.subtract.outer(np.arange(d), np.arange(d)) / 1.5) ** 2)
    x = np.zeros(d)
    x[rng.choice(d, s, replace=False)] = rng.choice([-1, 1], s) * rng.uniform(0.3, 1, s)
    y = A @ x + 0.01 * rng.standard_normal(d)
    by_products = mw.recover(
        aslinearoperator(scipy.sparse.csr_array(A * (A > 1e-16))), y, mw.Sparse(s)
    )
    assert by_products.risk <= 1.02 * mw.recover(A, y, mw.Sparse(s)).risk


def test_spikes_under_a_wavelet_are_not_built_from_columns_that_cancel():
    rng, d, s = np.random.default_rng(0), 3000, 120
    t = (0.05 * np.pi * np.arange(-50, 51)) ** 2
    wavelet = (1 - 2 * t) * np.exp(-t)
    A = scipy.sparse.diags(wavelet / np.linalg.norm(wavelet), np.arange(-50, 51), (d, d))
    x = np.zeros(d)
    x[rng.choice(d, s, replace=False)] = rng.choice([-1, 1], s) * rng.uniform(0.3, 1, s)
    fit = mw.recover(A, A @ x + 0.01 * rng.standard_normal(d), mw.Sparse(s))
    assert fit.solvers[0] == "l1_start"
    assert np.linalg.norm(fit.x - x) < np.linalg.norm(x)  # Swaps alone leave 1.6 times that.
