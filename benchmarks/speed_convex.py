"""Linear recovery over convex sets, beside the fastest tuned peers."""

from functools import partial

import celer
import numpy as np
import skglm
from sklearn import linear_model

import meanwidth as mw
from benchmarks.harness import Benchmark, Contest, real_data
from tests.support import problem

GAP = 1e-6
TOLERANCES = 10.0 ** -np.arange(2, 14.1, 0.5)


def loosest(call, accurate):
    """`call` at the loosest tolerance whose answer is accurate, or else at the tightest."""
    tolerance = next((tol for tol in TOLERANCES if accurate(call(tol))), TOLERANCES[-1])
    return partial(call, tolerance)


def closes_gap(A, y, ball, x):
    """Whether x, once pulled inside the ball, is within `GAP` of the bound from its residual."""
    residual = y - A @ x
    inside = y - A @ (x * min(1, ball.radius / max(ball.size_of(x), 1e-300)))
    reach = ball.support_function(A.conj().T @ residual)
    bound = max(np.vdot(residual, y).real - reach, 0) ** 2 / np.vdot(residual, residual).real
    return bound >= (1 - GAP) * np.vdot(inside, inside).real


def lasso_contest(A, y, radius, intercept=False):
    ball = mw.L1Ball(radius)
    ours = partial(mw.recover, A, y, ball, intercept=intercept)
    fit = ours()
    centred = (A - A.mean(0), y - y.mean()) if intercept else (A, y)
    accurate = partial(closes_gap, *centred, ball)
    assert fit.status == "optimal" and accurate(fit.x)
    alpha = mw.recover(A, y, ball, intercept=intercept, tol=1e-11).penalty

    def lasso(kind, **options):
        make = partial(kind, alpha=alpha, fit_intercept=intercept, **options)
        return loosest(lambda tol: make(tol=tol).fit(A, y).coef_, accurate)

    peers = {
        "skglm": lasso(skglm.Lasso, max_iter=200),
        "celer": lasso(celer.Lasso, max_iter=200),
        "scikit-learn": lasso(linear_model.Lasso, max_iter=100_000, copy_X=intercept),
    }
    return Contest(ours, peers)


def simulated_lasso(n, d, s, order="F", correlation=0.0, sigma=0.1, intercept=False):
    def contest(seed):
        A, y, x0 = problem(n, d, s, sigma=sigma, correlation=correlation, seed=seed)
        return lasso_contest(np.asarray(A, order=order), y, np.abs(x0).sum(), intercept)

    return contest


def real_lasso(name, radius, matrix="X"):
    def contest(seed):
        A, y = real_data(name, matrix)
        return lasso_contest(np.asfortranarray(A - A.mean(0)), y - y.mean(), radius)

    return contest


BENCHMARKS = [
    Benchmark("l1 ball, 200 x 1000, 10", simulated_lasso(200, 1000, 10), 2),
    Benchmark("l1 ball, riboflavin, radius 3", real_lasso("riboflavin", 3), 2, [0]),
    *(
        Benchmark(
            f"l1 ball, 1000 x 10000, 50, {order} order, correlation {correlation}",
            simulated_lasso(1000, 10000, 50, order, correlation),
            3,
        )
        for order in "CF"
        for correlation in (0, 0.9)
    ),
    *(
        Benchmark(
            f"l1 ball, 20000 x 500, 50, {order} order", simulated_lasso(20000, 500, 50, order), 1.5
        )
        for order in "CF"
    ),
]
