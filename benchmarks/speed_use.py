"""Start-up, the estimators, the command line, the second core, and features with no peer."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import Lasso, OrthogonalMatchingPursuit
from threadpoolctl import threadpool_limits

import meanwidth as mw
from benchmarks.harness import Benchmark, Contest, data_frame
from benchmarks.speed_convex import closes_gap, loosest
from meanwidth.estimators import BestSubsetRegressor, L1BallRegressor
from tests.imaging import intensities, random_masks
from tests.support import SHARED, gaussian, problem

SCRATCH = tempfile.TemporaryDirectory()
DATA = (
    "import numpy as np; A = np.random.default_rng(0).random((50, 100)) - 0.5; y = A[:, :3].sum(1)"
)
FIT = f"{DATA}; import meanwidth as mw; mw.recover(A, y, mw.L1Ball(2.5))"
CELER = f"{DATA}; import celer; celer.Lasso(0.01).fit(A, y)"
SKGLM = f"{DATA}; import skglm; skglm.Lasso(0.01).fit(A, y)"


def python(*arguments, **environment):
    command = [sys.executable, *arguments]
    options = {"check": True, "capture_output": True, "cwd": SCRATCH.name}
    subprocess.run(command, env=os.environ | environment, **options)


def cold(script):
    with tempfile.TemporaryDirectory() as cache:
        python("-c", script, NUMBA_CACHE_DIR=cache)


def processes(arguments, peer_name, script):
    ours = partial(python, *arguments)
    ours(PYTHONDONTWRITEBYTECODE="")  # caches the kernels, and the bytecode as pip does
    return Contest(ours, {peer_name: partial(python, "-c", script)})


def start_up(name, arguments, peer_name, script, target=None):
    return Benchmark(name, lambda seed: processes(arguments, peer_name, script), target, range(3))


def after_installation(name, script):
    contest = Contest(partial(cold, script), {"skglm": partial(cold, SKGLM)}, "compiles")
    return Benchmark(f"First {name} after installation", lambda seed: contest, None, [0])


def lasso_problem(n, d, s, seed):
    A, y, x0 = problem(n, d, s, sigma=0.1, seed=seed)
    ball = mw.L1Ball(np.abs(x0).sum())
    alpha = mw.recover(A, y, ball, intercept=True, tol=1e-11).penalty
    accurate = partial(closes_gap, A - A.mean(0), y - y.mean(), ball)
    return A, y, ball.radius, alpha, accurate


def l1_estimator(n, d, s, store, seed):
    A, y, radius, alpha, accurate = lasso_problem(n, d, s, seed)
    X = store(A)
    assert accurate(L1BallRegressor(radius).fit(X, y).coef_)
    peer = loosest(lambda tol: Lasso(alpha, tol=tol, max_iter=10**5).fit(X, y).coef_, accurate)
    return Contest(lambda: L1BallRegressor(radius).fit(X, y), {"scikit-learn": peer})


def subset_estimator(n, d, s, store, seed):
    A, y, _ = problem(n, d, s, sigma=0.1, seed=seed)
    X, models = store(A), (BestSubsetRegressor(s), OrthogonalMatchingPursuit(n_nonzero_coefs=s))
    ours, theirs = (partial(model.fit, X, y) for model in models)
    assert ours().score(X, y) >= theirs().score(X, y) - 1e-12
    return Contest(ours, {"OMP": theirs})


def command_line(n, d, s, suffix, seed):
    """The peer is a script that reads the same file and fits scikit-learn's default Lasso."""
    A, y, radius, alpha, _ = lasso_problem(n, d, s, seed)
    if suffix == "csv":
        data_frame(A).assign(y=y).to_csv(Path(SCRATCH.name, "table.csv"), index=False)
        files, read = "table.csv --target y", "import pandas; A = pandas.read_csv('table.csv')"
        read += "; y = A.pop('y')"
    else:
        np.save(Path(SCRATCH.name, "A.npy"), A), np.save(Path(SCRATCH.name, "y.npy"), y)
        files = "A.npy y.npy --intercept"
        read = "import numpy; A, y = numpy.load('A.npy'), numpy.load('y.npy')"
    script = f"{read}; from sklearn.linear_model import Lasso; Lasso({alpha}).fit(A, y)"
    command = f"-m meanwidth recover {files} --set l1:{radius}".split()
    return processes(command, "a script", script)


def real_table(copies, seed):
    """The bike-share table, with its two columns of words, repeated to 90 MB."""
    table = pd.read_csv(SHARED / "data" / "bikeshare.csv").drop(columns=["casual", "registered"])
    pd.concat([table] * copies).to_csv(Path(SCRATCH.name, "bikes.csv"), index=False)
    alpha = mw.recover(table, table.pop("bikers"), mw.L1Ball(800), intercept=True).penalty
    script = (
        "import pandas; from sklearn.linear_model import Lasso; A = pandas.read_csv('bikes.csv'); "
        "y = A.pop('bikers'); A = pandas.get_dummies(A, drop_first=True); "
        f"Lasso({alpha}, precompute=True).fit(A, y)"
    )
    command = "-m meanwidth recover bikes.csv --target bikers --set l1:800"
    return processes(command.split(), "a script", script)


def dense_fit(n, d, s, within=None, **setting):
    A, y, x0 = problem(n, d, s, sigma=0.1, **setting)
    within = within and within.resized(within.size_of(x0))
    return partial(mw.recover, A, y, within, model=setting.get("model", "linear"))


def diffraction(side):
    rng = np.random.default_rng(0)
    masks = random_masks(rng, (6, side, side), "octanary")
    y = intensities(masks, gaussian(rng, (side, side), complex))
    return lambda: mw.recover(mw.MaskedFourier(masks), y, model="phase")


def two_cores(name, make):
    def contest(seed):
        call, limit = make(), threadpool_limits.wrap(limits=1)
        call()
        return Contest(call, {"one thread": limit(call)})

    return Benchmark(f"Two cores, {name}", contest, None, [0])


def intervals(seed):
    A, y, x0 = problem(200, 1000, 10, sigma=0.1, seed=seed)
    fit = partial(mw.recover, A, y, mw.L1Ball(np.abs(x0).sum()))
    return Contest(partial(mw.uncertainty, A, y, fit()), {"one fit": fit}, "no peer")


def diagnosis(seed):
    A = problem(1000, 5000, seed=seed)[0]
    return Contest(
        partial(mw.diagnose, A), {"one SVD": partial(np.linalg.svd, A, False)}, "no peer"
    )


BENCHMARKS = [
    start_up("`import meanwidth`", ["-c", "import meanwidth"], "celer", "import celer"),
    start_up("`meanwidth --help`", ["-m", "meanwidth", "--help"], "bare Python", "pass"),
    start_up("Import and a first small l1 fit", ["-c", FIT], "celer", CELER, 1.5),
    after_installation("l1 fit", FIT),
    after_installation("best subset", FIT.replace("L1Ball(2.5)", "Sparse(3)")),
    *(
        Benchmark(f"`{name}`, {n} x {d}, {s}{form}", partial(contest, n, d, s, store), 2)
        for name, contest in (
            ("L1BallRegressor", l1_estimator),
            ("BestSubsetRegressor", subset_estimator),
        )
        for n, d, s, store, form in (
            (20, 50, 3, np.asarray, ""),
            (700, 5000, 30, data_frame, ", data frame"),
        )
    ),
    *(
        Benchmark(
            f"`meanwidth recover`, l1, {n} x {d}, .{suffix}",
            partial(command_line, n, d, s, suffix),
            2,
            [0],
        )
        for n, d, s, suffix in (
            (100, 8, 3, "csv"),
            (100000, 50, 10, "csv"),
            (1000, 10000, 50, "npy"),
        )
    ),
    Benchmark("`meanwidth recover`, l1, bike share x 200, .csv", partial(real_table, 200), 2, [0]),
    two_cores("l1 ball, 200 x 1000", partial(dense_fit, 200, 1000, 10, mw.L1Ball())),
    two_cores("l1 ball, 3000 x 20000", partial(dense_fit, 3000, 20000, 150, mw.L1Ball())),
    two_cores("l1 ball, 100000 x 100", partial(dense_fit, 100000, 100, 10, mw.L1Ball())),
    two_cores("best subset, 3000 x 20000", partial(dense_fit, 3000, 20000, 50, mw.Sparse())),
    two_cores(
        "phase, complex 6000 x 1000",
        partial(dense_fit, 6000, 1000, None, model="phase", field=complex),
    ),
    *(two_cores(f"6 masks, {side} x {side}", partial(diffraction, side)) for side in (64, 512)),
    Benchmark("`uncertainty`, l1 ball, 200 x 1000", intervals, None, [0]),
    Benchmark("`diagnose`, 1000 x 5000", diagnosis, None, [0]),
]
