"""A count within a polyhedron beside cvxpy, and matrix completion beside its textbook methods.

The completion peers are written here in NumPy. Each takes the fewest steps that bring it within 1%
of our held-out error, or else runs until its loss has settled, but for 100 steps at most.
"""

from functools import partial
from itertools import islice

import cvxpy as cp
import numpy as np
import scipy.sparse

import meanwidth as mw
from benchmarks.harness import Benchmark, Contest, real_data
from tests.support import SHARED

MAX_STEPS, SCORED_ENTRIES = 100, 100_000


def index_tracking(seed, s=30, cap=0.05):
    X, y = (part[:126] for part in real_data("sp500"))

    def pruning():
        """Drop the smallest weights, a fifth at a time, and refit."""
        held = np.arange(X.shape[1])
        while True:
            w = cp.Variable(held.size, bounds=[0, cap])
            misfit = cp.sum_squares(100 * (X[:, held] @ w - y))
            cp.Problem(cp.Minimize(misfit), [cp.sum(w) == 1]).solve(cp.CLARABEL)
            if held.size == s:
                return np.mean((X[:, held] @ w.value - y) ** 2)
            held = held[np.argsort(-w.value)[: max(s, 4 * held.size // 5)]]

    ours = partial(mw.recover, X, y, mw.Sparse(s) & mw.Simplex() & mw.Box(0, cap), seed=seed)
    risk = ours().risk
    assert risk <= 2.4e-7
    return Contest(ours, {"cvxpy, pruning": pruning}, f"Risk {risk:.2g} against {pruning():.2g}")


def alternating(M, seen, rank):
    """Solve the normal equations of all rows at once, then those of all columns."""
    weights, values = (scipy.sparse.csr_array(a) for a in (1.0 * seen, np.where(seen, M, 0)))
    sides = [(weights, values), (weights.T.tocsr(), values.T.tocsr())]
    factors = [None, np.random.default_rng(0).standard_normal((M.shape[1], rank))]
    while True:
        for k, (weights, values) in enumerate(sides):
            V = factors[1 - k]
            grams = weights @ (V[:, :, None] * V[:, None]).reshape(len(V), -1)
            grams = grams.reshape(-1, rank, rank) + 1e-9 * np.eye(rank)
            factors[k] = np.linalg.solve(grams, (values @ V)[..., None])[..., 0]
        yield factors[0], factors[1].T


def soft_impute(M, seen, threshold):
    """Fill the gaps from the last estimate, and shrink the singular values."""
    X = np.zeros(M.shape)
    while True:
        U, s, Vt = np.linalg.svd(np.where(seen, M, X), full_matrices=False)
        factors = (U * (s - threshold))[:, s > threshold], Vt[s > threshold]
        X = np.matmul(*factors)
        yield factors


def completion(M, seen, held, within):
    def ours():
        return mw.recover(mw.Entries(seen), M[seen], within)

    def sample(mask):
        places = np.flatnonzero(mask)
        return np.divmod(places[:: places.size // SCORED_ENTRIES + 1], M.shape[1])

    def error(factors, places):
        entries = np.vecdot(factors[0][places[0]], factors[1].T[places[1]])
        return np.sqrt(np.mean((entries - M[places]) ** 2))

    fit, loss, tested, trained = ours(), np.inf, sample(held), sample(seen)
    target = np.sqrt(np.mean((fit.x[tested] - M[tested]) ** 2))
    if within.convex:
        name, method = "soft-impute", partial(soft_impute, M, seen, fit.penalty * seen.sum())
    else:
        name, method = "alternating least squares", partial(alternating, M, seen, within.rank)
    for steps, factors in enumerate(islice(method(), MAX_STEPS)):  # noqa: B007
        before, loss, reached = loss, error(factors, trained) ** 2, error(factors, tested)
        if abs(reached / target - 1) <= 0.01 or abs(before - loss) < 1e-6 * loss:
            break
    peers = {name: lambda: np.matmul(*next(islice(method(), steps, None)))}
    return Contest(ours, peers, f"Held-out error {target:.3g} against {reached:.3g}")


def fertility(kind, size, seed):
    with np.load(SHARED / "data" / "fertility.npz") as data:
        M = data["M"]
    held = np.isfinite(M) & (np.random.default_rng(seed).random(M.shape) < 0.1)
    return completion(M, np.isfinite(M) & ~held, held, kind(size, M.shape))


def simulated(side, rank, share, convex, seed):
    """The singular values fall by a factor of 10, and the noise is a tenth of an entry."""
    rng = np.random.default_rng(seed)
    U, V = (np.linalg.qr(rng.standard_normal((side, rank)))[0] for _ in range(2))
    values = np.geomspace(10, 1, rank)
    values *= side / np.linalg.norm(values)
    M, seen = (U * values) @ V.T, rng.random((side, side)) < share
    M[seen] += 0.1 * rng.standard_normal(seen.sum())
    within = mw.NuclearBall(0.9 * values.sum(), M.shape) if convex else mw.LowRank(rank, M.shape)
    return completion(M, seen, ~seen, within)


BENCHMARKS = [
    Benchmark("Index tracking, 126 x 386, 30 stocks capped at 5%", index_tracking, 2),
    Benchmark("Completion, fertility, rank 3", partial(fertility, mw.LowRank, 3), 2),
    Benchmark("Completion, fertility, nuclear ball", partial(fertility, mw.NuclearBall, 560), 2),
    Benchmark(
        "Completion, 500 x 500, 20%, nuclear ball", partial(simulated, 500, 5, 0.2, True), 2, (0,)
    ),
    Benchmark(
        "Completion, 1000 x 1000, 5%, rank 10", partial(simulated, 1000, 10, 0.05, False), 2, (0,)
    ),
    Benchmark(
        "Completion, 5000 x 5000, 2%, rank 10", partial(simulated, 5000, 10, 0.02, False), 2, (0,)
    ),
]
