"""Best subset, beside abess and orthogonal matching pursuit.

Each peer is timed whether or not it reaches our residual sum of squares (RSS). The note gives its
RSS over ours, after a least-squares refit of its support, for the last seed.
"""

from functools import partial

import numpy as np
import pylops
import scipy.sparse
from abess import LinearRegression
from sklearn.linear_model import orthogonal_mp
from spgl1 import spg_bp

import meanwidth as mw
from benchmarks.harness import Benchmark, Contest, data_frame, real_data, strided
from tests.support import gaussian, problem


def contest(A, y, s, slack=0.0, store=lambda A: A, **options):
    """Everyone is handed `store(A)`. Our RSS may exceed no peer's by more than `slack`."""
    X = store(A)
    intercept, weights = options.get("intercept", False), options.get("sample_weight")
    roots = np.ones(len(y)) if weights is None else np.sqrt(weights)

    def abess():
        model = LinearRegression(support_size=[s], fit_intercept=intercept)
        return model.fit(X, y, sample_weight=weights).coef_

    def omp():
        if not options:
            return orthogonal_mp(X, y, n_nonzero_coefs=s, precompute=len(y) > 10 * A.shape[1])
        columns = roots[:, None] * (A - np.average(A, axis=0, weights=weights))
        columns /= np.linalg.norm(columns, axis=0)
        target = roots * (y - np.average(y, weights=weights))
        return orthogonal_mp(columns, target, n_nonzero_coefs=s)

    def complex_omp():
        return pylops.optimization.sparsity.omp(
            pylops.MatrixMult(A, dtype=complex), y, niter_outer=s, niter_inner=10, sigma=0
        )[0]

    def rss(x):
        columns = A[:, np.flatnonzero(x)]
        columns = columns.toarray() if scipy.sparse.issparse(A) else columns
        columns = roots[:, None] * np.column_stack([columns, np.full(len(y), float(intercept))])
        fitted = columns @ np.linalg.lstsq(columns, roots * y)[0]
        return np.linalg.norm(roots * y - fitted) ** 2

    peers = {"abess": abess, "OMP": omp}
    if scipy.sparse.issparse(A):
        peers = {"abess": abess}
    elif np.iscomplexobj(A):
        peers = {"PyLops OMP": complex_omp}
    ours = partial(mw.recover, X, y, mw.Sparse(s), **options)
    least = rss(ours().x)
    ratios = {name: rss(call()) / least for name, call in peers.items()}
    assert min(ratios.values()) >= 1 - slack - 1e-9, ratios
    note = ", ".join(f"{name} {ratio:.2f}" for name, ratio in ratios.items())
    return Contest(ours, peers, f"RSS over ours: {note}")


def simulated(n, d, s, seed, *, sigma=0.1, correlation=0.0, dtype=float, slack=0.0, **options):
    """Coefficients of equal size and random sign, with |x| = 1."""
    field = complex if dtype is complex else float
    A, _, x = problem(n, d, s, field=field, correlation=correlation, seed=seed)
    y = A @ (np.sign(x) / s**0.5) + sigma * gaussian(np.random.default_rng(seed + 99), n, field)
    return contest(A.astype(dtype, copy=False), y.astype(dtype), s, slack, **options)


def weighted(seed):
    weights = np.random.default_rng(seed).uniform(0.5, 2, 500)
    return simulated(500, 2000, 20, seed, intercept=True, sample_weight=weights)


def sparse_matrix(seed):
    rng = np.random.default_rng(seed)
    shape = (2000, 5000)
    A = scipy.sparse.random_array(shape, density=0.01, rng=rng, data_sampler=rng.standard_normal)
    x = np.zeros(shape[1])
    x[rng.choice(x.size, 30, replace=False)] = rng.choice([-1, 1], 30)
    return contest(scipy.sparse.csc_matrix(A), A @ x + 0.1 * rng.standard_normal(shape[0]), 30)


def subsampled_dct(seed, d=2**18, s=4000):
    rng = np.random.default_rng(seed)
    A = pylops.Restriction(d, rng.choice(d, d // 4, replace=False)) @ pylops.signalprocessing.DCT(d)
    x = np.zeros(d)
    x[rng.choice(d, s, replace=False)] = rng.standard_normal(s)
    y = A @ x
    ours, spgl1 = partial(mw.recover, A, y, mw.Sparse(s)), partial(spg_bp, A, y)
    errors = [np.linalg.norm(found - x) / np.linalg.norm(x) for found in (ours().x, spgl1()[0])]
    assert errors[0] <= min(errors[1], 1e-8)
    return Contest(ours, {"spgl1": spgl1}, "errors {:.0e} and {:.0e}".format(*errors))


def grouped(n, d, s, correlation, seed):
    rng, groups = np.random.default_rng(seed), np.arange(d) // 5
    A = problem(n, d, correlation=correlation, seed=seed)[0]
    x = rng.choice([-1, 1], d) * np.isin(groups, rng.choice(d // 5, s, replace=False))
    y = A @ x + gaussian(np.random.default_rng(seed + 99), n)
    ours = partial(mw.recover, A, y, mw.GroupSparse(s, groups))

    def abess():
        return LinearRegression(support_size=[s], group=groups, fit_intercept=False).fit(A, y).coef_

    ratio = np.mean((y - A @ abess()) ** 2) / ours().risk
    assert ratio >= 1 - 1e-9
    return Contest(ours, {"abess": abess}, f"RSS over ours: abess {ratio:.2f}")


def real(name, matrix, s, seed):
    return contest(*real_data(name, matrix), s, intercept=True)


def row(name, n, d, s, target=2, seeds=(0, 1, 2), **options):
    label = f"Best subset, {n} x {d}, {s}" + (f", {name}" if name else "")
    return Benchmark(label, partial(simulated, n, d, s, **options), target, seeds)


BENCHMARKS = [
    *(
        row(f"correlation {correlation}", 200, 1000, s, correlation=correlation)
        for s in (10, 20)
        for correlation in (0, 0.5, 0.9)
    ),
    row("", 1000, 10000, 50, target=5, seeds=(0, 1)),
    row("correlation 0.9", 1000, 10000, 50, seeds=(0,), correlation=0.9),
    row("float32", 1000, 10000, 50, seeds=(0,), dtype=np.float32),
    row("strided view", 700, 5000, 30, store=strided),
    row("data frame", 700, 5000, 30, store=data_frame),
    row("tiny", 20, 50, 3),
    row("large", 5000, 50000, 100, seeds=(0,)),
    row("tall", 20000, 500, 50, seeds=(0,)),
    row("very tall", 200000, 50, 10, seeds=(0,)),
    row("complex", 500, 2000, 20, dtype=complex),
    row("noise as strong as the signal", 200, 1000, 10, sigma=1.0, slack=0.02),
    Benchmark("Best subset, 500 x 2000, 20, intercept and weights", weighted, 2),
    Benchmark("Best subset, sparse 2000 x 5000, 30", sparse_matrix, 2, (0,)),
    Benchmark("Best subset, DCT operator, d = 2^18, 4000, exact", subsampled_dct, 2, (0,)),
    Benchmark("Best groups, 200 x 1000, 5 of size 5", partial(grouped, 200, 1000, 5, 0), 2),
    Benchmark(
        "Best groups, 1000 x 5000, 20, correlation 0.5",
        partial(grouped, 1000, 5000, 20, 0.5),
        2,
        (0,),
    ),
    Benchmark("Best subset, diabetes-64, 8", partial(real, "diabetes", "X64", 8), seeds=(0,)),
    Benchmark("Best subset, gasoline, 3", partial(real, "gasoline", "X", 3), seeds=(0,)),
    Benchmark("Best subset, riboflavin, 6", partial(real, "riboflavin", "X", 6), seeds=(0,)),
]
