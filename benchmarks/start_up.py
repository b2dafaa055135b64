"""`python -m benchmarks.start_up`: whole-process times, and each interface on one large problem."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np

import meanwidth as mw
from benchmarks.harness import seconds
from meanwidth.estimators import L1BallRegressor
from tests.support import problem

DATA = (
    "import numpy as np; A = np.random.default_rng(0).random((50, 100)) - 0.5; y = A[:, :3].sum(1)"
)
FIT = f"{DATA}; import meanwidth as mw; mw.recover(A, y, mw.L1Ball(2.5))"


def python(*arguments, **environment):
    command = [sys.executable, *arguments]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)


def cold(script):
    with tempfile.TemporaryDirectory() as cache:
        python("-c", script, NUMBA_CACHE_DIR=cache)


with tempfile.TemporaryDirectory() as folder:
    A, y, x0 = problem(1000, 10000, 50, sigma=0.1)
    radius, files = np.abs(x0).sum(), [f"{folder}/A.npy", f"{folder}/y.npy"]
    for file, array in zip(files, (A, y), strict=True):
        np.save(file, array)
    calls = {
        "`import meanwidth`": partial(python, "-c", "import meanwidth"),
        "`meanwidth --help`": partial(python, "-m", "meanwidth", "--help"),
        "Import and a first small l1 fit": partial(python, "-c", FIT),
        "The same with celer": partial(
            python, "-c", f"{DATA}; import celer; celer.Lasso(0.01).fit(A, y)"
        ),
        "The first l1 fit after installation": partial(cold, FIT),
        "The first best subset after installation": partial(
            cold, FIT.replace("L1Ball(2.5)", "Sparse(3)")
        ),
        "l1 ball, 1000 x 10000, intercept: `recover`": partial(
            mw.recover, A, y, mw.L1Ball(radius), intercept=True
        ),
        "The same through `L1BallRegressor`": partial(L1BallRegressor(radius).fit, A, y),
        "The same through `meanwidth recover`": partial(
            python, "-m", "meanwidth", "recover", *files, "--intercept", "--set", f"l1:{radius}"
        ),
    }
    print("| Call | Seconds |\n|---|--:|")
    for name, call in calls.items():
        if call.func is not cold:
            call()
        print(f"| {name} | {seconds(call, budget=6, most=7):.2g} |")
