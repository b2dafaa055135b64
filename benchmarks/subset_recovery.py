"""`python -m benchmarks.subset_recovery`: how often hard sparse problems are solved exactly."""

import time
import warnings

import numpy as np

import meanwidth as mw
from tests.support import problem

TRIALS = 20
SETTINGS = [
    ("Gaussian", 0.0, (100, 110, 120, 130)),
    ("Gaussian", 0.9, (80, 90, 100, 110)),
    ("equal size", 0.0, (60, 70, 80)),
    ("positive", 0.0, (120, 130, 140)),
]
SHAPES = {"Gaussian": np.asarray, "equal size": np.sign, "positive": np.abs}


def trial(coefficients, correlation, s, seed):
    A, _, x = problem(250, 1000, s, correlation=correlation, seed=seed)
    x = SHAPES[coefficients](x)
    fit = mw.recover(A, A @ x, mw.Sparse(s, nonnegative=coefficients == "positive"), sigma=0)
    return mw.distance(fit.x, x) < 1e-6 * np.linalg.norm(x)


def main():
    warnings.simplefilter("ignore", mw.RecoveryWarning)
    print(f"| Nonzeros | Column correlation | s | Exact, of {TRIALS} | CPU seconds a fit |")
    print("|---|--:|--:|--:|--:|")
    for coefficients, correlation, sizes in SETTINGS:
        for s in sizes:
            started = time.process_time()
            exact = sum(trial(coefficients, correlation, s, seed) for seed in range(TRIALS))
            seconds = (time.process_time() - started) / TRIALS
            print(f"| {coefficients} | {correlation} | {s} | {exact} | {seconds:.2f} |", flush=True)


if __name__ == "__main__":
    main()
