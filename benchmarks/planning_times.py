"""How long the theory takes: python -m benchmarks.planning_times formulas|simulations [text].

Prints the tables of docs/theory.md.
"""

import sys
import time

import numpy as np
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import extract_patches_2d

import meanwidth as mw
from benchmarks.harness import seconds
from benchmarks.prediction_grid import at_own_size, low_rank, signal


def formulas(text=""):
    for d in (10**4, 10**6):
        side, sparse = round(d**0.5), signal(d, 50, flat=True)
        for name, within, x0 in (
            ("l1, 50 nonzeros", mw.L1Ball(), sparse),
            ("l1, d distinct weights", mw.L1Ball(weights=np.linspace(1, 2, d)), sparse),
            ("l1, dense x0", mw.L1Ball(), signal(d, d)),
            ("simplex", mw.Simplex(sparse.sum()), sparse),
            ("groups of 4", mw.GroupBall(None, np.arange(d) // 4), sparse),
            ("box", mw.Box(0, 1), sparse),
            ("sparse", mw.Sparse(), sparse),
            ("nuclear, rank 1", mw.NuclearBall(None, (side, side)), sparse),
            ("nuclear, rank 10", mw.NuclearBall(None, (side, side)), low_rank(side, 10)),
        ):
            if text in (label := f"| {d:,} | {name} |"):
                print(label, " | ".join(formula_times(within, x0)), "|", flush=True)
    if text in "photograph":
        grey = load_sample_image("china.jpg").mean(axis=2)
        case = at_own_size(mw.NuclearBall(None, grey.shape), grey.ravel() / np.linalg.norm(grey))
        taken = seconds(lambda: mw.plan(*case, sigma=0.1, error=0.1))
        print(f"plan, a photograph of {grey.shape} in a nuclear ball: {taken:.2f} s")
    for within in (mw.L1Ball(1), mw.Sparse(100)):
        taken = seconds(lambda within=within: mw.rates(within, d=10**9, n=50_000, sigma=1))
        print(f"rates({within}, d=1e9): {taken:.2f} s")


def formula_times(within, x0):
    as_given, (within, _) = within, at_own_size(within, x0)
    calls = (
        lambda: mw.rates(within, d=x0.size, n=5000, sigma=1),
        lambda: mw.statistical_dimension(within, x0),
        lambda: mw.predict(within, x0, n=2 * x0.size, sigma=0.1),
        lambda: mw.plan(within, x0, sigma=0.1, error=0.02),
        lambda: mw.plan(as_given, x0, sigma=0.1, error=0.02, method="formula"),
    )
    return (f"{seconds(call, budget=0.5, most=3):.2f}" for call in calls)


def simulations(text=""):
    def own(n, rng):
        return rng.standard_normal((n, 1000))

    # The correlations of 300 neighbouring pixels in the patches of a photograph.
    grey = load_sample_image("china.jpg").mean(axis=2)
    patches = extract_patches_2d(grey, (15, 20), max_patches=5000, random_state=0)
    covariance = np.corrcoef(patches.reshape(-1, 300).T)
    noisy = {"sigma": 0.1, "error": 0.2}
    for within, x0 in (at_own_size(mw.L1Ball(), signal(300, 10)), (mw.L1Ball(), signal(300, 10))):
        mw.plan(within, x0, design=covariance, trials=2, **noisy)  # This loads the kernels.
    for name, within, nonzeros, options in (
        ("l1, 50 nonzeros, own design, exact", mw.L1Ball(), 50, {"design": own}),
        ("l1, 50 nonzeros, own design, noisy", mw.L1Ball(), 50, {"design": own, **noisy}),
        ("l1, 10 of 300, a real covariance", mw.L1Ball(), 10, {"design": covariance, **noisy}),
        ("the same covariance, open radius", mw.L1Ball(), 10, {"design": covariance, **noisy}),
        ("sparse, 50 nonzeros, exact", mw.Sparse(), 50, {}),
        ("sparse, 50 nonzeros, noisy", mw.Sparse(), 50, noisy),
        ("phase, sparse, 10 nonzeros, exact", mw.Sparse(), 10, {"model": "phase"}),
        ("phase, whole space, exact", None, 1000, {"model": "phase"}),
    ):
        if text in name:
            started = time.perf_counter()
            x0 = signal(300 if "covariance" in name else 1000, nonzeros)
            T = within if "open" in name else at_own_size(within, x0)[0]
            plan = mw.plan(T, x0, **options)
            print(f"| {name} | {plan.n} | {plan.trials} | {time.perf_counter() - started:.1f} |")


if __name__ == "__main__":
    {"formulas": formulas, "simulations": simulations}[sys.argv[1]](*sys.argv[2:])
