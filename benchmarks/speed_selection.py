"""Sizes by cross-validation, beside the peers' own, with the error on new data in the note."""

from functools import partial

import abess
import numpy as np
from sklearn.linear_model import LassoCV

from benchmarks.harness import Benchmark, Contest, real_data
from meanwidth.estimators import BestSubsetRegressor, L1BallRegressor
from tests.support import problem

FRESH_ROWS = 2000


def simulated(n, d, s, sigma, correlation=0.0):
    def split(seed):
        A, y, _ = problem(n + FRESH_ROWS, d, s, sigma=sigma, correlation=correlation, seed=seed)
        return A[:n].copy(), y[:n], A[n:], y[n:]

    return split


def real(name, matrix="X"):
    def split(seed):
        A, y = real_data(name, matrix)
        train, test = np.split(np.random.default_rng(seed).permutation(y.size), [4 * y.size // 5])
        return A[train], y[train], A[test], y[test]

    return split


def row(name, split, ours, peer_name, peer):
    errors = []

    def contest(seed):
        A, y, fresh_A, fresh_y = split(seed)
        calls = [partial(make(A).fit, A, y) for make in (lambda A: ours(), peer)]
        errors.append([np.mean((fresh_y - call().predict(fresh_A)) ** 2) for call in calls])
        mine, theirs = np.mean(errors, axis=0)
        return Contest(
            calls[0], {peer_name: calls[1]}, f"test error {mine / theirs:.2f} of the peer's"
        )

    return Benchmark(name, contest, 2, range(5))


def lasso_cv(A):
    return LassoCV(cv=5)


def abess_cv(A):
    """Its golden-section search, which is faster than its default sequence of sizes."""
    return abess.LinearRegression(cv=5, path_type="gs")


PROBLEMS = {
    "200 x 1000, 10": simulated(200, 1000, 10, 0.3),
    "200 x 1000, 10, correlation 0.9": simulated(200, 1000, 10, 0.3, 0.9),
    "500 x 2000, 20": simulated(500, 2000, 20, 0.3),
    "5000 x 200, 20": simulated(5000, 200, 20, 1),
    "diabetes-64": real("diabetes", "X64"),
    "riboflavin": real("riboflavin"),
}
BENCHMARKS = [
    *(
        row(f"Radius by cross-validation, {name}", split, L1BallRegressor, "LassoCV", lasso_cv)
        for name, split in PROBLEMS.items()
    ),
    *(
        row(f"Sparsity by cross-validation, {name}", split, BestSubsetRegressor, "abess", abess_cv)
        for name, split in PROBLEMS.items()
    ),
]
