"""Yes/no outcomes, counts and photons, beside the fastest tuned peers."""

from functools import partial

import abess
import numpy as np
import pandas as pd
import scipy.sparse
import skglm
from sklearn.linear_model import LogisticRegression

import meanwidth as mw
from benchmarks.harness import Benchmark, Contest, real_data
from benchmarks.speed_convex import GAP, adelie, adelie_worker, loosest
from meanwidth.models import as_likelihood
from tests.support import SHARED, gaussian, problem


def l1_contest(A, y, model, radius):
    """liblinear would penalise an intercept, so only the log-linear model has one."""
    intercept = model == "loglinear"
    ours = partial(mw.recover, A, y, mw.L1Ball(radius), model=model, intercept=intercept)
    fit, best = ours(), ours(tol=1e-10)
    assert fit.status == "optimal"
    alpha, likelihood = best.penalty, as_likelihood(model)(y, intercept=intercept)

    def accurate(x):
        excess = (
            likelihood.loss(A @ x) / y.size - best.risk + 2 * alpha * (np.abs(x).sum() - radius)
        )
        return excess <= GAP * best.risk

    def prox_newton(tol):
        loss = skglm.datafits.Poisson() if intercept else skglm.datafits.Logistic()
        solver = skglm.solvers.ProxNewton(tol=tol, max_iter=100, fit_intercept=intercept)
        estimator = skglm.GeneralizedLinearEstimator(loss, skglm.penalties.L1(alpha), solver)
        return estimator.fit(A, y).coef_.ravel()

    def liblinear(tol):
        options = {"l1_ratio": 1, "solver": "liblinear", "fit_intercept": False, "tol": tol}
        return LogisticRegression(C=1 / (alpha * y.size), **options).fit(A, y).coef_.ravel()

    calls = {"skglm": prox_newton} | ({} if intercept else {"liblinear": liblinear})
    # On sparse counts adelie takes a thousand times as long as skglm, so it is not tuned there.
    if adelie_worker() and not (intercept and scipy.sparse.issparse(A)):
        calls["adelie"] = adelie(A, y, model=model, penalties=[alpha], intercept=intercept)
    return Contest(ours, {name: loosest(call, accurate) for name, call in calls.items()})


def outcomes(model, n, d, s, seed, density=1.0):
    A, _, x0 = problem(n, d, s, seed=seed)
    rng, x0 = np.random.default_rng(seed), x0 * (3 if model == "logistic" else 1)
    A = np.asfortranarray(A)
    if density < 1:
        A = scipy.sparse.csc_matrix(A * (rng.random(A.shape) < density) / (4 * density) ** 0.5)
    return A, as_likelihood(model)(np.zeros(n)).draw(A @ x0, rng), x0


def simulated_l1(model, n, d, s, density=1.0):
    def contest(seed):
        A, y, x0 = outcomes(model, n, d, s, seed, density)
        return l1_contest(A, y, model, 0.8 * np.abs(x0).sum())

    kind = "sparse " if density < 1 else ""
    return Benchmark(f"{model.capitalize()} l1, {kind}{n} x {d}, {s}", contest, 2)


def leukemia(seed):
    A, y = real_data("leukemia")
    return l1_contest(np.asfortranarray((A - A.mean(0)) / A.std(0)), 1.0 * y, "logistic", 3 + seed)


def bikeshare_counts():
    table = pd.read_csv(SHARED / "data" / "bikeshare.csv", dtype={"hr": str})
    A = pd.get_dummies(table.drop(columns=["bikers", "casual", "registered"])).to_numpy(float)
    return np.asfortranarray((A - A.mean(0)) / A.std(0)), table.bikers.to_numpy(float)


def bikeshare(seed):
    return l1_contest(*bikeshare_counts(), "loglinear", 2 + seed)


def logistic_subset(n, d, s):
    ratios = []

    def contest(seed):
        A, y, _ = outcomes("logistic", n, d, s, seed)
        ours = partial(mw.recover, A, y, mw.Sparse(s), model="logistic", intercept=True)
        peer = partial(abess.LogisticRegression(support_size=s, thread=0).fit, A, y)
        likelihood = as_likelihood("logistic")(y, intercept=True)
        ratios.append(likelihood.loss(A @ peer().coef_) / n / ours().risk)
        note = f"deviance over ours: {min(ratios):.3f} to {max(ratios):.3f}"
        return Contest(ours, {"abess": peer}, note)

    return Benchmark(f"Logistic best subset, {n} x {d}, {s}", contest, 2)


def photons(count, side):
    def contest(seed):
        rng = np.random.default_rng(seed)
        x0 = count**0.5 * gaussian(rng, (side, side), complex)
        A = mw.MaskedFourier(np.exp(2j * np.pi * rng.random((6, side, side))))
        y = rng.poisson(np.abs(A.forward(x0.ravel())) ** 2)
        ours, squares = (
            partial(mw.recover, A, y, model="phase", noise=noise) for noise in ("poisson", None)
        )
        errors = [mw.distance(fit.x, x0, "phase") for fit in (ours(), squares())]
        return Contest(
            ours, {"our squared loss": squares}, f"error {errors[0] / errors[1]:.2f} of its"
        )

    return Benchmark(f"Poisson phase, 6 masks, {side} x {side}, {count} photons", contest, 0.5, [0])


SHAPES = [(200, 50, 5), (500, 5000, 20), (20000, 200, 20), (4000, 4000, 30, 0.01)]
BENCHMARKS = [
    *(simulated_l1(model, *shape) for model in ("logistic", "loglinear") for shape in SHAPES),
    Benchmark("Logistic l1, leukemia", leukemia, 2),
    Benchmark("Loglinear l1, bikeshare", bikeshare, 2),
    *(logistic_subset(*shape) for shape in [(300, 100, 5), (1000, 5000, 10), (10000, 200, 10)]),
    *map(photons, (1, 10, 1000), (48, 128, 128)),
]
