"""Linear recovery over convex sets, beside the fastest tuned peers."""

import json
import logging
import os
import subprocess
import tempfile
from bisect import bisect
from functools import cache, partial
from pathlib import Path

import celer
import cvxpy
import numpy as np
import pylops
import scipy.optimize
import scipy.sparse
import skglm
import spgl1
from scipy.sparse.linalg import aslinearoperator
from sklearn import linear_model
from threadpoolctl import ThreadpoolController

import meanwidth as mw
from benchmarks.harness import Benchmark, Contest, data_frame, real_data, strided
from tests.support import gaussian, problem

logging.disable()  # spgl1 reports every failed line search

GAP = 1e-6
PATH = np.linspace(0.05, 1, 20)
TOLERANCES = 10.0 ** -np.arange(2, 14.1, 0.5)


def loosest(call, accurate):
    """`call` at the loosest tolerance whose answer is accurate, or else at the tightest."""
    first = bisect(TOLERANCES[:-1], False, key=lambda tol: bool(accurate(call(tol))))
    return partial(call, TOLERANCES[first])


@cache
def adelie_worker():
    """None unless ADELIE_PYTHON names an interpreter that has adelie, as `make bench` arranges."""
    if python := os.environ.get("ADELIE_PYTHON"):
        command = [python, Path(__file__).with_name("adelie_worker.py")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, **pipes)
    return None


def adelie(A, y, **request):
    """A call that gives x for each penalty. With `answer=False` no time goes into sending them."""
    folder, sparse = tempfile.TemporaryDirectory(), scipy.sparse.issparse(A)
    (scipy.sparse.save_npz if sparse else np.save)(f"{folder.name}/A", A)
    np.save(f"{folder.name}/y", y)

    def call(tol, answer=True):
        given = {"folder": folder.name, "sparse": sparse, "tol": tol, "answer": answer}
        print(json.dumps(given | request), file=adelie_worker().stdin, flush=True)
        if not (parts := json.loads(adelie_worker().stdout.readline())):
            return None
        shape = (len(parts[2]) - 1, A.shape[1])
        return scipy.sparse.csr_array(tuple(parts), shape).toarray().squeeze()

    return call


def closes_gap(A, y, ball, x):
    """Whether x, once pulled inside the ball, is within `GAP` of the bound from its residual."""
    residual = y - A @ x
    inside = y - A @ (x * min(1, ball.radius / max(ball.size_of(x), 1e-300)))
    reach = ball.support_function(aslinearoperator(A).rmatvec(residual))
    bound = max(np.vdot(residual, y).real - reach, 0) ** 2 / np.vdot(residual, residual).real
    return bound >= (1 - GAP) * np.vdot(inside, inside).real


def spgl1_lasso(A, y, ball):
    def call(tol):
        limits = {"opt_tol": tol, "bp_tol": 1e-14, "ls_tol": 1e-14, "iter_lim": 3000}
        return spgl1.spg_lasso(A, y, ball.radius, iscomplex=np.iscomplexobj(y), **limits)[0]

    return loosest(call, partial(closes_gap, A, y, ball))


def lasso_contest(X, y, radius, intercept=False, weights=None, with_spgl1=False):
    """Everyone is handed X as it is, except that peers need double precision to close the gap."""
    ball = mw.L1Ball(radius)
    ours = partial(mw.recover, X, y, ball, intercept=intercept, sample_weight=weights)
    fit, alpha = ours(), ours(tol=1e-11).penalty
    A, target = X if scipy.sparse.issparse(X) else np.asarray(X, float), y
    if intercept:
        A, target = A - np.average(A, 0, weights), y - np.average(y, 0, weights)
    if weights is not None:
        A, target = A * np.sqrt(weights)[:, None], target * np.sqrt(weights)
    accurate = partial(closes_gap, A, target, ball)
    assert fit.status == "optimal" and accurate(fit.x)
    single = getattr(X, "dtype", None) == np.float32
    weighted = {} if weights is None else {"sample_weight": weights}

    def lasso(kind, **options):
        def call(tol):
            model = kind(alpha=alpha, fit_intercept=intercept, tol=tol, **options)
            return model.fit(X.astype(float) if single else X, y, **weighted).coef_

        return loosest(call, accurate)

    peers = {}
    if weights is None:  # only scikit-learn takes them
        peers["skglm"] = lasso(skglm.Lasso, max_iter=200)
        peers["celer"] = lasso(celer.Lasso, max_iter=200)
    if A.size < 1e8:  # beyond this, its lack of a working set leaves it far behind
        plain = partial(lasso, linear_model.Lasso, max_iter=100_000, copy_X=intercept)
        peers["scikit-learn"] = plain()
        if A.shape[0] > A.shape[1]:
            peers["scikit-learn, Gram"] = plain(precompute=True)
    if with_spgl1:
        peers["spgl1"] = spgl1_lasso(X, y, ball)
    return Contest(ours, peers)


def simulated_lasso(n, d, s, order="F", correlation=0.0, sigma=0.1, intercept=False):
    def contest(seed):
        A, y, x0 = problem(n, d, s, sigma=sigma, correlation=correlation, seed=seed)
        return lasso_contest(np.asarray(A, order=order), y, np.abs(x0).sum(), intercept)

    return contest


def stored_as(store, n=700, d=5000, s=30):
    def contest(seed):
        A, y, x0 = problem(n, d, s, sigma=0.1, seed=seed)
        return lasso_contest(store(A), y, np.abs(x0).sum())

    return contest


def weighted_lasso(seed):
    A, y, x0 = problem(700, 5000, 30, sigma=0.1, seed=seed)
    weights = np.random.default_rng(seed).uniform(0.5, 1.5, y.size)
    return lasso_contest(A, y + 1, np.abs(x0).sum(), True, weights / weights.mean())


def lasso_path(n, d, s):
    def contest(seed):
        A, y, x0 = problem(n, d, s, sigma=0.1, seed=seed)
        A, balls = np.asfortranarray(A), list(map(mw.L1Ball, np.abs(x0).sum() * PATH))
        ours = partial(mw.path, A, y, balls)
        alphas = [fit.penalty for fit in ours(tol=1e-11)]
        calls = {
            "celer": lambda tol: celer.celer_path(A, y, "lasso", alphas=alphas, tol=tol)[1],
            "scikit-learn": lambda tol: linear_model.lasso_path(A, y, alphas=alphas, tol=tol)[1],
        }

        def accurate(signals):
            return all(map(partial(closes_gap, A, y), balls, signals.T))

        assert accurate(np.transpose([fit.x for fit in ours()]))
        return Contest(ours, {name: loosest(call, accurate) for name, call in calls.items()})

    return contest


def path_against_adelie(make):
    """Both run on one thread. adelie's tolerance bounds a squared step, so it has to be tiny."""

    def contest(seed):
        if not adelie_worker():
            raise FileNotFoundError("ADELIE_PYTHON is not set")
        A, y, radius = make(seed)
        A, balls = np.asfortranarray(A), list(map(mw.L1Ball, radius * np.linspace(0.02, 1, 50)))
        ours = ThreadpoolController().wrap(limits=1)(partial(mw.path, A, y, balls))
        penalties = [fit.penalty for fit in ours(tol=1e-11)]
        call = adelie(A, y, model="linear", penalties=penalties, intercept=False)

        def accurate(signals):
            return len(signals) == len(balls) and all(
                map(partial(closes_gap, A, y), balls, signals)
            )

        assert accurate([fit.x for fit in ours()])
        peer = loosest(lambda tol, **how: call(tol**2, **how), accurate)
        return Contest(ours, {"adelie": partial(peer, answer=False)})

    return contest


def simulated(n, d, s, correlation=0.0):
    def make(seed):
        A, y, x0 = problem(n, d, s, sigma=0.1, correlation=correlation, seed=seed)
        return A, y, np.abs(x0).sum()

    return make


def centred(name, radius):
    def make(seed):
        A, y = real_data(name)
        return A - A.mean(0), y - y.mean(), radius

    return make


def many_lassos(n, d, s, count):
    """scikit-learn shares one Gram matrix among the columns of Y."""

    def contest(seed):
        A, rng = np.asfortranarray(problem(n, d, seed=seed)[0]), np.random.default_rng(seed)
        X = rng.permuted(np.tile(np.arange(d) < s, (count, 1)), axis=1).T / s**0.5
        Y, ball = A @ X + 0.1 * gaussian(rng, (n, count)), mw.L1Ball(s**0.5)
        ours = partial(mw.recover_many, A, Y, ball)
        alphas = [fit.penalty for fit in ours(tol=1e-11)]

        def call(tol):
            fit = partial(
                linear_model.lasso_path, A, precompute=A.T @ A, tol=tol, check_input=False
            )
            each = zip(Y.T.copy(), Y.T @ A, alphas, strict=True)
            return [fit(y, Xy=Xy, alphas=[alpha])[1].ravel() for y, Xy, alpha in each]

        def accurate(signals):
            return all(closes_gap(A, y, ball, x) for y, x in zip(Y.T, signals, strict=True))

        return Contest(ours, {"scikit-learn, Gram": loosest(call, accurate)})

    return contest


def dense_solution(n, d, make_set):
    """Nearly every entry is free, on correlated columns. The yardstick is A'A, not a solver."""

    def contest(seed):
        A, y, x0 = problem(n, d, sigma=0.1, correlation=0.9, seed=seed)
        ours = partial(mw.recover, A, y, make_set(x0))
        assert ours().status == "optimal"
        return Contest(ours, {"one Gram matrix": lambda: A.T @ A}, "no peer")

    return contest


def real_lasso(name, radius, matrix="X"):
    def contest(seed):
        A, y = real_data(name, matrix)
        return lasso_contest(np.asfortranarray(A - A.mean(0)), y - y.mean(), radius)

    return contest


def subsampled_dct(d, seed, sigma):
    rng = np.random.default_rng(seed)
    rows = np.sort(rng.choice(d, d // 4, replace=False))
    A = pylops.Restriction(d, rows) @ pylops.signalprocessing.DCT(d)
    x0 = np.zeros(d)
    x0[rng.choice(d, d // 64, replace=False)] = rng.standard_normal(d // 64)
    return aslinearoperator(A), A @ x0 + sigma * rng.standard_normal(rows.size), x0


def sparse_matrix(n, d, s, density, seed):
    rng = np.random.default_rng(seed)
    A = scipy.sparse.random(n, d, density, "csc", rng=rng, data_rvs=rng.standard_normal)
    x0 = np.zeros(d)
    x0[rng.choice(d, s, replace=False)] = rng.standard_normal(s)
    y = A @ x0 + 0.1 * rng.standard_normal(n)
    return lasso_contest(A, y, np.abs(x0).sum(), with_spgl1=True)


def against_spgl1(make):
    def contest(seed):
        A, y, x0 = make(seed)
        ball = mw.L1Ball(np.abs(x0).sum())
        ours = partial(mw.recover, A, y, ball, tol=GAP)
        assert closes_gap(A, y, ball, ours().x)
        return Contest(ours, {"spgl1": spgl1_lasso(A, y, ball)})

    return contest


def basis_pursuit(make, sigma):
    """The peer must reach the noise level, with a radius that is least to within `GAP`.

    With noise its own residual must prove that, as ours does. Without, ours is the yardstick.
    """

    def contest(seed):
        A, y, _ = make(seed, sigma)
        ours = partial(mw.recover, A, y, mw.L1Ball(), sigma=sigma, tol=GAP)
        fit, noise = ours(), sigma * np.sqrt(y.size)
        assert fit.status == "optimal"

        def call(tol):
            return spgl1.spgl1(A, y, sigma=noise, opt_tol=tol, bp_tol=tol, iter_lim=3000)[0]

        def accurate(x):
            residual = y - A @ x
            length, least = np.linalg.norm(residual), fit.within.radius
            if noise:
                slope = np.abs(aslinearoperator(A).rmatvec(residual)).max()
                least = (residual @ y - noise * length) / slope
            reached = length - noise <= GAP * (noise or np.linalg.norm(y))
            return reached and np.abs(x).sum() <= least * (1 + GAP)

        return Contest(ours, {"spgl1": loosest(call, accurate)})

    return contest


def bounded(within, peers):
    def contest(seed):
        rng = np.random.default_rng(seed)
        A = rng.standard_normal((1500, 600))
        y = A @ rng.standard_normal(600) + rng.standard_normal(1500)
        ours = partial(mw.recover, A, y, within)
        fit = ours()
        calls = {name: partial(peer, A, y) for name, peer in peers.items()}
        assert all(
            fit.risk <= (1 + GAP) * np.mean((y - A @ call()) ** 2) for call in calls.values()
        )
        return Contest(ours, calls)

    return contest


def lsq_linear(bounds, method):
    return lambda A, y: scipy.optimize.lsq_linear(A, y, bounds, method, tol=1e-7).x


def group_ball(n, d, active, size):
    def contest(seed):
        rng = np.random.default_rng(seed)
        A, x0 = np.asfortranarray(gaussian(rng, (n, d))), np.zeros((d // size, size))
        x0[rng.choice(len(x0), active, replace=False)] = gaussian(rng, (active, size))
        y = A @ x0.ravel() + 0.1 * np.linalg.norm(x0) * gaussian(rng, n)
        ball = mw.GroupBall(np.linalg.norm(x0, axis=1).sum(), np.arange(d) // size)
        ours = partial(mw.recover, A, y, ball)
        assert closes_gap(A, y, ball, ours().x)
        make = partial(skglm.GroupLasso, size, ours(tol=1e-11).penalty, fit_intercept=False)
        peer = loosest(lambda tol: make(tol=tol).fit(A, y).coef_, partial(closes_gap, A, y, ball))
        return Contest(ours, {"skglm": peer})

    return contest


def against_cvxpy(n, d, within, constraint):
    def contest(seed):
        rng = np.random.default_rng(seed)
        A = gaussian(rng, (n, d))
        y = A @ within.project(gaussian(rng, d) / 3) + 0.1 * gaussian(rng, n)

        def solve(solver, **options):
            x = cvxpy.Variable(d)
            task = cvxpy.Problem(cvxpy.Minimize(cvxpy.sum_squares(A @ x - y)), constraint(x))
            task.solve(solver, **options)
            return within.project(x.value)

        def accurate(x):
            return np.mean((y - A @ x) ** 2) <= (1 + GAP) * fit.risk

        ours = partial(mw.recover, A, y, within)
        fit = ours()
        assert fit.status == "optimal"
        scs = loosest(lambda tol: solve("SCS", eps=tol), accurate)
        return Contest(ours, {"cvxpy, SCS": scs, "cvxpy, Clarabel": partial(solve, "CLARABEL")})

    return contest


def least_squares(n, d):
    def contest(seed):
        A, y, _ = problem(n, d, sigma=0.1, seed=seed)
        ours = partial(mw.recover, A, y)
        gelsy = partial(scipy.linalg.lstsq, A, y, lapack_driver="gelsy")
        assert np.allclose(ours().x, gelsy()[0], rtol=0, atol=1e-12)
        return Contest(ours, {"SciPy lstsq": gelsy, "NumPy lstsq": partial(np.linalg.lstsq, A, y)})

    return contest


def dense(n, d, s, field=float):
    return lambda seed, sigma=0.1: problem(n, d, s, sigma=sigma, field=field, seed=seed)


ONCE = [0]
BENCHMARKS = [
    Benchmark("l1 ball, 20 x 50, 3", simulated_lasso(20, 50, 3), 2),
    Benchmark("l1 ball, 200 x 1000, 10", simulated_lasso(200, 1000, 10), 2),
    Benchmark("l1 ball, riboflavin, radius 3", real_lasso("riboflavin", 3), 2, ONCE),
    Benchmark("l1 ball, gasoline, radius 150", real_lasso("gasoline", 150), 2, ONCE),
    Benchmark("l1 ball, diabetes-64, radius 2500", real_lasso("diabetes", 2500, "X64"), 2, ONCE),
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
    Benchmark(
        "l1 ball, 500 x 4000, 30, intercept", simulated_lasso(500, 4000, 30, "C", intercept=True), 2
    ),
    Benchmark("l1 ball, 500 x 4000, 30, high noise", simulated_lasso(500, 4000, 30, sigma=1), 2),
    Benchmark("l1 ball, 1000 x 1000, dense solution", simulated_lasso(1000, 1000, 400), 2),
    Benchmark("l1 ball, 5000 x 50000, 200", simulated_lasso(5000, 50000, 200), 2, ONCE),
    Benchmark("l1 ball, 700 x 5000, 30, float32", stored_as(np.float32), 2),
    Benchmark("l1 ball, 700 x 5000, 30, strided view", stored_as(strided), 2),
    Benchmark("l1 ball, 700 x 5000, 30, data frame", stored_as(data_frame), 2),
    Benchmark("l1 ball, 700 x 5000, 30, intercept and weights", weighted_lasso, 2),
    *(
        Benchmark(
            f"l1 ball, {n} x {d}, {s}, intercept, correlation {correlation}",
            simulated_lasso(n, d, s, "C", correlation, intercept=True),
            2,
            (0, 1),
        )
        for n, d, s, correlation in (
            (3000, 1000, 50, 0),
            (10000, 100, 10, 0),
            (20000, 500, 50, 0.8),
            (50000, 200, 20, 0.8),
            (200000, 50, 10, 0),
        )
    ),
    *(
        Benchmark(f"l1 ball, sparse matrix {n} x {d}, {s}", partial(sparse_matrix, n, d, s, p), 2)
        for n, d, s, p in ((700, 5000, 30, 0.02), (5000, 50000, 100, 0.002))
    ),
    *(
        Benchmark(f"Path of 20 l1 balls, {n} x {d}, {s}", lasso_path(n, d, s), 2, ONCE)
        for n, d, s in ((200, 1000, 10), (1000, 5000, 30), (50000, 100, 10))
    ),
    *(
        Benchmark(f"Path of 50 l1 balls on one thread, {name}", path_against_adelie(make), 2, ONCE)
        for name, make in (
            ("200 x 1000, 10", simulated(200, 1000, 10)),
            ("1000 x 10000, 50", simulated(1000, 10000, 50)),
            ("1000 x 10000, 50, correlation 0.9", simulated(1000, 10000, 50, 0.9)),
            ("riboflavin", centred("riboflavin", 3)),
            ("gasoline", centred("gasoline", 150)),
        )
    ),
    Benchmark("50 l1 fits with one A, 50000 x 100, 10", many_lassos(50000, 100, 10, 50), 2, ONCE),
    *(
        Benchmark(f"Dense solution, {name}, {n} x {d}", dense_solution(n, d, make), 0.33, ONCE)
        for name, make in (
            ("l1 ball", lambda x0: mw.L1Ball(np.abs(x0).sum())),
            ("box", lambda x0: mw.Box(-x0.std(), x0.std())),
        )
        for n, d in ((3800, 500), (12000, 1600))
    ),
    Benchmark("l1 ball, complex 200 x 1000, 10", against_spgl1(dense(200, 1000, 10, complex)), 2),
    Benchmark(
        "l1 ball, complex 600 x 5000, 30", against_spgl1(dense(600, 5000, 30, complex)), 2, ONCE
    ),
    Benchmark(
        "l1 ball, DCT operator, d = 2^18",
        against_spgl1(partial(subsampled_dct, 2**18, sigma=0.01)),
        4,
        ONCE,
    ),
    Benchmark("Basis pursuit, 250 x 1000, 30", basis_pursuit(dense(250, 1000, 30), 0), 3),
    Benchmark("Basis pursuit, noisy, 250 x 1000, 30", basis_pursuit(dense(250, 1000, 30), 0.05), 3),
    Benchmark(
        "Basis pursuit, DCT operator, d = 2^16",
        basis_pursuit(partial(subsampled_dct, 2**16), 0),
        3,
        ONCE,
    ),
    Benchmark(
        "Basis pursuit, noisy, DCT operator, d = 2^16",
        basis_pursuit(partial(subsampled_dct, 2**16), 0.01),
        3,
        ONCE,
    ),
    Benchmark("Least squares, 50 x 20", least_squares(50, 20), 2),
    Benchmark("Least squares, 100000 x 50", least_squares(100000, 50), 2, ONCE),
    Benchmark("Least squares, 5000 x 500", least_squares(5000, 500), 2),
    Benchmark(
        "Nonnegative, 1500 x 600",
        bounded(mw.NonNegative(), {"nnls": lambda A, y: scipy.optimize.nnls(A, y)[0]}),
        2,
    ),
    Benchmark(
        "Box, 1500 x 600",
        bounded(
            mw.Box(-1, 1), {f"lsq_linear, {m}": lsq_linear((-1, 1), m) for m in ("trf", "bvls")}
        ),
        2,
        ONCE,
    ),
    Benchmark("Group ball, 200 x 1000, 4 groups of 5", group_ball(200, 1000, 4, 5), 2),
    Benchmark("Group ball, 1000 x 10000, 10 groups of 10", group_ball(1000, 10000, 10, 10), 2),
    Benchmark(
        "Simplex, 200 x 500",
        against_cvxpy(200, 500, mw.Simplex(), lambda x: [x >= 0, cvxpy.sum(x) == 1]),
        10,
        ONCE,
    ),
    Benchmark(
        "l2 ball, 200 x 500",
        against_cvxpy(200, 500, mw.L2Ball(0.3), lambda x: [cvxpy.norm(x) <= 0.3]),
        10,
        ONCE,
    ),
    Benchmark(
        "Nuclear ball, 300 x (20 x 20)",
        against_cvxpy(
            300,
            400,
            mw.NuclearBall(2, (20, 20)),
            lambda x: [cvxpy.normNuc(cvxpy.reshape(x, (20, 20), "C")) <= 2],
        ),
        10,
        ONCE,
    ),
]
