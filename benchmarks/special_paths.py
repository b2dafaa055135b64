"""What each special path gains: `python -m benchmarks.special_paths [TEXT]`.

A row times one call as it is, and with the path turned off. A path stays while that ratio is 1.5 on
work of over 10 ms, or while a row of the README would lose 15% without it.
"""

import sys
from dataclasses import replace
from functools import partial
from importlib import import_module
from unittest import mock

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import aslinearoperator

import meanwidth as mw
from benchmarks.harness import Benchmark, Contest, print_table
from benchmarks.speed_convex import subsampled_dct
from benchmarks.speed_likelihoods import bikeshare_counts, outcomes
from benchmarks.speed_use import diffraction
from tests.imaging import intensities, photograph
from tests.support import problem


def without(route, solver):
    module = import_module(f"meanwidth.recovery.routes.{route}")
    rows = {
        role: [row for row in getattr(module.TABLE, role) if row[0].__name__ != solver]
        for role in ("starts", "refiners")
    }
    return mock.patch.object(module, "TABLE", replace(module.TABLE, **rows))


def setting(name, value):
    return mock.patch(f"meanwidth.{name}", value)


def nothing(*_):
    return None


def fit(n, d, s=None, within=None, store=np.asfortranarray, intercept=False, **drawn):
    """A class in place of a set stands for its smallest member that holds the signal."""

    def make():
        A, y, x0 = problem(n, d, s, **{"sigma": 0.1} | drawn)
        T = within().resized(within().size_of(x0)) if isinstance(within, type) else within
        model = drawn.get("model", "linear")
        return partial(mw.recover, store(A), y, T, intercept=intercept, model=model)

    return make


def sparse_counts():
    A, y, x0 = outcomes("loglinear", 4000, 4000, 30, 0, density=0.01)
    ball = mw.L1Ball(0.8 * np.abs(x0).sum())
    return partial(mw.recover, A, y, ball, model="loglinear", intercept=True)


def bikeshare():
    return partial(mw.recover, *bikeshare_counts(), mw.L1Ball(3), model="loglinear", intercept=True)


def dct(within, sigma, known):
    def make():
        A, y, x0 = subsampled_dct(2**16, 0, sigma)
        T = within if known else within.resized(within.size_of(x0))
        return partial(mw.recover, A, y, T, sigma=sigma if known else None)

    return make


def thinned(A):
    return scipy.sparse.csc_array(A * (np.abs(A) > 2.3))


def uneven(A):
    return A * np.geomspace(1e-4, 1e2, A.shape[1])


def noisy_magnitudes():
    rows, columns = np.indices((64, 64))
    disc, mask = (rows - 31.5) ** 2 + (columns - 31.5) ** 2 < 32**2, np.ones((1, 64, 64))
    y = intensities(mask, photograph(64) * disc, (128, 128))
    y = y + 1e-3 * np.random.default_rng(0).standard_normal(y.shape)
    A = mw.MaskedFourier(mask, (128, 128))
    return partial(mw.recover, A, y, mw.Support(disc, nonnegative=True), model="phase")


def blas_gram(vectors, first, lower):
    lower += vectors[first:] @ vectors.T


L1, C_ORDER = mw.L1Ball, np.ascontiguousarray
WIDE, TALL = fit(1000, 10000, 50, L1, C_ORDER), fit(20000, 500, 50, L1, C_ORDER)
VERY_TALL = fit(50000, 200, 20, L1, correlation=0.8)
GROUPS, PHASE = mw.GroupSparse(20, np.arange(5000) // 5), fit(6000, 1000, model="phase", sigma=0)
WORKING_SET, SWEEPS = "solvers.convex.working_set", "solvers.convex.coordinate_descent"

SOLVERS = {
    ("convex", "normal_equations"): fit(3000, 1000),
    ("convex", "conjugate_gradients"): fit(10000, 1000, store=thinned),
    ("convex", "corrected_gradient"): TALL,
    ("convex", "coordinate_descent"): WIDE,
    ("convex", "accelerated_gradient"): dct(L1(), 0, known=True),
    ("convex", "block_descent"): fit(600, 5000, 30, L1, field=complex),
    ("convex", "brief_projected_gradient"): fit(1000, 4000, None, mw.L2Ball(0.3)),
    ("convex", "unconstrained_fit"): fit(600, 300, None, mw.L2Ball(1e6), uneven),
    ("convex", "splitting"): fit(600, 300, None, mw.L2Ball(50), uneven),
    ("nonconvex", "subspace_pursuit"): fit(1000, 5000, 20, GROUPS, sigma=0),
    ("phase", "kaczmarz"): PHASE,
    ("phase", "mask_sweeps"): partial(diffraction, 256),
    ("phase", "spectral"): fit(3000, 500, store=aslinearoperator, model="phase", sigma=0),
    ("phase", "bounded_descent"): noisy_magnitudes,
    ("phase", "exact_vertex"): fit(200, 1000, 8, L1, model="phase", sigma=0),
}
SHORTCUTS = {
    "summary of rows": ("designs.dense._TALL", np.inf, VERY_TALL),
    "Gram kernel": ("designs.tall_columns.add_products", blas_gram, VERY_TALL),
    "dot products off BLAS": ("core.arrays._THREADED_DOT", np.inf, VERY_TALL),
    "bfloat16 copy": ("designs.Dense.screened", lambda design: design, TALL),
    "16-bit rows": ("solvers.phase.unit_rows._QUANTISED", np.float32, PHASE),
    "products with few columns": (
        "designs.dense._GATHER_COST",
        10**9,
        fit(1000, 10000, 20, mw.Sparse(), C_ORDER),
    ),
    "rough solves": (f"{SWEEPS}.solve_roughly", None, WIDE),
    "sweeps to the tolerance": (
        f"{SWEEPS}._solve_to_tolerance",
        nothing,
        fit(3000, 20000, 150, L1),
    ),
    "near misses": (f"{WORKING_SET}.NEAR_MISS", 1.0, WIDE),
    "swept_newton": ("recovery.routes.general.is_sum_of_norms", nothing, sparse_counts),
    "compressed sweeps": ("solvers.swept_newton._TALL", np.inf, bikeshare),
    "steered threshold": (
        "recovery.sizes.least_radius.by_products",
        nothing,
        dct(L1(), 0.01, known=True),
    ),
    "folds in lockstep": (
        "recovery.sizes.cross_validation.steps_together",
        nothing,
        fit(200, 1000, 10, mw.Sparse()),
    ),
    "rows in runs": ("solvers.phase.unit_rows._RUN", 1, PHASE),
}


def row(name, make, turned_off):
    def contest(seed):
        call = make()

        def plain():
            with turned_off:
                return call()

        assert call().risk <= plain().risk * (1 + 1e-4) + 1e-15
        return Contest(call, {"turned off": plain})

    return Benchmark(name, contest, 1.5, [0, 0, 0])


if __name__ == "__main__":
    rows = [row(key[1], make, without(*key)) for key, make in SOLVERS.items()]
    rows += [row(name, make, setting(*change)) for name, (*change, make) in SHORTCUTS.items()]
    print_table(rows, *sys.argv[1:2] or [""], peer="Against")
