"""How often a phase fit is `ok`, against its true error: `python -m benchmarks.phase_doubts`."""

import sys
import warnings
from collections import Counter

import numpy as np

import meanwidth as mw
from tests.support import problem

NOISE_LEVELS = (0, 0, 0.003, 0.03, 0.1, 0.3, 1, 3)


def draw(seed):
    """A problem near or far from its threshold, and the measurements for each of its parameters."""
    rng = np.random.default_rng(seed)
    field = rng.choice([float, complex])
    parts = 2 if field is complex else 1
    kind = rng.choice(["dense", "dense", "sparse", "l1"])
    if kind == "dense":
        d, s = rng.choice([4, 10, 30, 100]), None
        parameters = parts * d
        oversampling = rng.choice([0.8, 1.05, 1.15, 1.3, 1.6, 2, 3, 4, 6, 12])
    else:
        d, s = 200, rng.choice([3, 6, 10])
        parameters = s * (parts + np.log(d / s))
        oversampling = rng.choice([0.5, 0.8, 1.1, 1.5, 2, 3, 4, 6])
    sigma = rng.choice(NOISE_LEVELS)
    n = round(oversampling * parameters)
    A, y, x0 = problem(n, d, s, sigma=sigma, model="phase", field=field, seed=seed)
    within = {"dense": None, "sparse": mw.Sparse(s), "l1": mw.L1Ball(abs(x0).sum())}[kind]
    return A, y, x0, within, sigma, oversampling


def verdict(error, oversampling):
    if error > 0.5:
        return "Wrong: error above 0.5"
    if error < 1e-6 or (error < 0.15 and oversampling >= 3):
        return "Right: exact, or error below 0.15 from 3 measurements a parameter"
    return "In between"


def main(count=1000):
    warnings.simplefilter("ignore", mw.RecoveryWarning)
    counts = Counter()
    for seed in range(int(count)):
        A, y, x0, within, sigma, oversampling = draw(seed)
        for given in (sigma, None):
            fit = mw.recover(A, y, within, model="phase", sigma=given)
            row = verdict(mw.distance(fit.x, x0, "phase"), oversampling)
            counts[row, given is None, fit.ok] += 1
    print("| Fit | sigma given: ok | doubted | sigma not given: ok | doubted |")
    print("|---|--:|--:|--:|--:|")
    for row in sorted({key[0] for key in counts}):
        cells = (counts[row, unknown, ok] for unknown in (False, True) for ok in (True, False))
        print(f"| {row} | {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
