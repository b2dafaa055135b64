"""`python -m benchmarks.subset_proofs [--peers]`: the time that proofs of best subset take.

l0bnb and el0ps solve the penalised problem and need a bound on the coefficients. They are given
the penalty at which the best support has the same size, 1.5 times its largest coefficient as the
bound, and that support as a start. With `--peers` the run takes several minutes.
"""

import sys
import time
import warnings
from contextlib import suppress
from functools import partial

import numpy as np

import meanwidth as mw
from benchmarks.harness import real_data
from tests.support import gaussian, problem

PEER_SECONDS, PEER_GAP = 30, 1e-4


def correlated(seed):
    """500 x 200, correlation 0.9, ten equal and evenly spaced nonzeros, signal-to-noise ratio 3."""
    A = problem(500, 200, correlation=0.9, seed=seed)[0]
    signal = A[:, 10::20].sum(axis=1)
    y = signal + gaussian(np.random.default_rng(seed + 99), 500) * signal.std() / 3**0.5
    return A / np.linalg.norm(A, axis=0), y / np.linalg.norm(y)


def ours(A, y, s, **options):
    fit = mw.recover(A, y, mw.Sparse(s), certify=True, **options)
    return 1 - fit.lower_bound / fit.risk


def l0bnb(A, y, penalty, bound, start):
    np.Inf = np.inf  # l0bnb 1.0 predates NumPy 2
    from l0bnb import BNBTree

    options = {"gap_tol": PEER_GAP, "warm_start": start, "time_limit": PEER_SECONDS}
    return BNBTree(A, y).solve(penalty, 0.0, bound, **options).gap


def el0ps(A, y, penalty, bound, start):
    sys.modules["mpi4py"] = None  # its tree search then runs in one process, with no MPI library
    import pybnb
    from el0ps.datafit import Leastsquares
    from el0ps.penalty import Bigm
    from el0ps.solver import BnbSolver

    pybnb.Solver = partial(pybnb.solver.Solver, comm=None)
    solver = BnbSolver(relative_gap=PEER_GAP, time_limit=PEER_SECONDS)
    result = solver.solve(Leastsquares(y), Bigm(bound), A, penalty, x_init=start)
    return 0.0 if result.status.value == "optimal" else np.nan


def timed(name, call):
    started = time.process_time()
    gap = call()
    outcome = "proved" if gap <= PEER_GAP else "not proved"
    print(f"| {name} | {time.process_time() - started:.3f} | {outcome} |", flush=True)


def main(peers):
    warnings.simplefilter("ignore", mw.RecoveryWarning)
    ours(*correlated(0), 2), ours(*problem(30, 10)[:2], 2)  # compile
    print("| Problem | CPU seconds | Outcome |\n|---|--:|---|")
    with suppress(FileNotFoundError):
        for name, matrix, sizes in (("diabetes", "X64", range(1, 13)), ("gasoline", "X", (3, 4))):
            A, y = real_data(name, matrix)
            ours(A, y, 2, intercept=True)
            for s in sizes:
                timed(f"{name}, s = {s}", partial(ours, A, y, s, intercept=True))
    for seed in range(4):
        A, y = correlated(seed)
        timed(f"500 x 200, seed {seed}", partial(ours, A, y, 10))
        fewer, best, more = (mw.recover(A, y, mw.Sparse(s)) for s in (9, 10, 11))
        penalty = len(y) / 2 * np.sqrt((fewer.risk - best.risk) * (best.risk - more.risk))
        bound = 1.5 * np.abs(best.x).max()
        for peer in (l0bnb, el0ps) if peers else ():
            peer(A[:, :5].copy(), y, penalty, bound, np.zeros(5))  # compile
            timed(f"the same by {peer.__name__}", partial(peer, A, y, penalty, bound, best.x))


if __name__ == "__main__":
    main("--peers" in sys.argv)
