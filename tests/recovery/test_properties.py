"""What holds for every set in both models."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import gaussian, operator

import meanwidth as mw

N, D = 72, 6
GROUPS = np.arange(D) // 2


class Plane(mw.ConvexSet):
    """A user's set, known by its projection alone."""

    def __init__(self, total):
        self.total = total

    def project(self, x):
        return x + (self.total - x.sum()) / x.size


# Each maps a scale to the set, scaled by that much.
SETS = {
    "whole": lambda c: None,
    "l1": lambda c: mw.L1Ball(1.5 * c),
    "weighted l1": lambda c: mw.L1Ball(c, weights=np.arange(D) % 3, nonnegative=True),
    "l2": lambda c: mw.L2Ball(0.8 * c),
    "sparse": lambda c: mw.Sparse(2),
    "kept sparse": lambda c: mw.Sparse(2, nonnegative=True, keep=[1]),
    "box": lambda c: mw.Box(-0.1 * c, 0.7 * c),
    "cone": lambda c: mw.NonNegative(),
    "simplex": lambda c: mw.Simplex(1.5 * c),
    "support": lambda c: mw.Support(GROUPS > 0),
    "group ball": lambda c: mw.GroupBall(c, GROUPS),
    "group sparse": lambda c: mw.GroupSparse(2, GROUPS),
    "nuclear": lambda c: mw.NuclearBall(c, (2, 3)),
    "low rank": lambda c: mw.LowRank(1, (2, 3)),
    "user's": lambda c: Plane(2 * c),
}
every_set = pytest.mark.parametrize("name", SETS)
both_models = pytest.mark.parametrize("model", ["linear", "phase"])
seeds = st.integers(0, 2**32 - 1)
few = settings(max_examples=4)


def measure(A, x, model):
    return np.abs(A @ x) ** 2 if model == "phase" else A @ x


def instance(name, model, seed):
    rng = np.random.default_rng(seed)
    A, within = gaussian(rng, (N, D), complex if seed % 2 else float), SETS[name](1)
    x0 = rng.uniform(0.2, 1, D)
    x0 = x0 if within is None else within.project(x0)
    return A, measure(A, x0, model) + 0.05 * gaussian(rng, N), within, x0, rng


@every_set
@both_models
@few
@given(seed=seeds, intercept=st.booleans(), weighted=st.booleans())
def test_the_fit_is_what_it_says(name, model, seed, intercept, weighted):
    A, y, within, x0, rng = instance(name, model, seed)
    weights = rng.integers(0, 4, N) if weighted else np.ones(N)
    y += intercept
    inputs, copies = (A, y, weights), (A.copy(), y.copy(), weights.copy())
    fit = mw.recover(A, y, within, model=model, intercept=intercept, sample_weight=weights)
    assert within is None or within.contains(fit.x)
    assert_allclose(fit.residual, y - measure(A, fit.x, model) - fit.intercept, atol=1e-12)
    assert fit.risk == pytest.approx(np.mean(weights * np.abs(fit.residual) ** 2), rel=1e-10)
    truth = np.mean(weights * np.abs(y - measure(A, x0, model) - intercept) ** 2)
    assert 0 <= fit.lower_bound <= fit.risk <= truth
    assert fit.status != "stopped"
    assert (fit.status == "optimal") == (fit.risk - fit.lower_bound <= 1e-6 * fit.risk)
    for array, copy in zip(inputs, copies, strict=True):
        assert_array_equal(array, copy)


@every_set
@both_models
@few
@given(seed=seeds, of_A=st.integers(-30, 30), of_x=st.integers(-30, 30))
def test_rescaling_rescales_the_answer(name, model, seed, of_A, of_x):
    A, y, within, *_ = instance(name, model, seed)
    a, c = 10.0**of_A, 10.0**of_x
    gain = (a * c) ** (2 if model == "phase" else 1)
    fit = mw.recover(A, y, within, model=model, sigma=0.05)
    scaled = mw.recover(a * A, gain * y, SETS[name](c), model=model, sigma=0.05 * gain)
    assert mw.distance(scaled.x / c, fit.x, model) < 1e-3
    assert scaled.risk / gain / gain == pytest.approx(fit.risk, rel=1e-5)
    assert (scaled.status, scaled.ok) == (fit.status, fit.ok)


@every_set
@both_models
@few
@given(seed=seeds)
def test_permuting_permutes_the_answer(name, model, seed):
    A, y, within, _, rng = instance(name, model, seed)
    rows = rng.permutation(N)
    symmetric = name not in ("weighted l1", "kept sparse", "support")
    columns = np.arange(D)[:: -1 if symmetric else 1]
    fit = mw.recover(A, y, within, model=model)
    permuted = mw.recover(A[rows][:, columns], y[rows], within, model=model)
    assert mw.distance(permuted.x, fit.x[columns], model) < 1e-3


@every_set
@both_models
@pytest.mark.parametrize("seed", [0, 1])
def test_storage_formats_agree(name, model, seed):
    A, y, within, *_ = instance(name, model, seed)
    single = A.astype(np.complex64 if seed else np.float32)
    A = single.astype(A.dtype)
    expected = mw.recover(A, y, within, model=model, intercept=True)
    strided, swapped = np.repeat(A, 2, axis=1)[:, ::2], A.astype(A.dtype.newbyteorder())
    forms = [np.asfortranarray(A), single, strided, swapped, A.tolist(), pd.DataFrame(A)]
    for form in (*forms, scipy.sparse.csr_matrix(A), operator(A)):
        fit = mw.recover(form, y, within, model=model, intercept=True)
        assert fit.risk == pytest.approx(expected.risk, rel=1e-5)
        assert mw.distance(fit.x, expected.x, model) < 1e-3


@every_set
@both_models
@pytest.mark.parametrize("flaw", ["y = 0", "A = 0", "one row", "zero column", "copied column"])
@pytest.mark.parametrize("intercept", [False, True])
def test_degenerate_input_gets_an_answer(name, model, flaw, intercept):
    A, y, within, x0, _ = instance(name, model, 0)
    A, y = {
        "y = 0": (A, 0 * y),
        "A = 0": (0 * A, y),
        "one row": (A[:1], y[:1]),
        "zero column": (A * (np.arange(D) != 2), y),
        "copied column": (A[:, [0, 1, 2, 3, 4, 2]], y),
    }[flaw]
    fit = mw.recover(A, y, within, model=model, intercept=intercept)
    assert within is None or within.contains(fit.x)
    assert fit.status != "stopped"
    for rival in (x0, np.zeros(D) if within is None else within.project(np.zeros(D))):
        misfit = y - measure(A, rival, model)
        risk = np.mean((misfit - intercept * misfit.mean()) ** 2)
        assert fit.risk <= risk * (1 + 1e-6) + 1e-16 * np.mean(y**2)


@both_models
@pytest.mark.parametrize(
    "within", [None, mw.L1Ball(5), mw.Sparse(1), mw.Sparse(9), mw.NonNegative()], ids=repr
)
def test_one_unknown(model, within):
    A = np.array([[1.0], [2], [-1]])
    assert (
        mw.distance(mw.recover(A, measure(A, [3], model), within, model=model).x, [3], model) < 1e-7
    )


def every_estimate(seed):
    tasks = [(name, model) for name in SETS for model in ("linear", "phase")]
    return [mw.recover(*instance(name, model, seed)[:3], model=model).x for name, model in tasks]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # forking beside threads is the point
def test_threads_and_forked_workers_get_the_same_answers():
    expected = every_estimate(2)
    with ThreadPoolExecutor(3) as threads:
        results = threads.map(every_estimate, [2] * 3)
        forked = []
        if hasattr(os, "fork"):
            with multiprocessing.get_context("fork").Pool(2) as workers:
                forked = workers.map_async(every_estimate, [2] * 2).get(timeout=200)
    for result in (*results, *forked):
        for x, reference in zip(result, expected, strict=True):
            assert_allclose(x, reference, rtol=0, atol=1e-9)
