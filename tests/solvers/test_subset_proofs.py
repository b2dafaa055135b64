"""Proofs for best subset, against enumeration."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import nnls
from support import gaussian, problem, real_data, shared_file

import meanwidth as mw
from meanwidth.recovery.job import Job
from meanwidth.solvers.subset import branch_and_bound

KINDS = ["plain", "correlated", "uneven", "duplicates", "near", "low rank", "wide", "quiet", "zero"]


def nasty_problem(kind, rng, field=float):
    d = int(rng.integers(4, 11))
    n = int(rng.integers(3, d)) if kind == "wide" else int(rng.integers(d + 2, 30))
    A = gaussian(rng, (n, d), field)
    if kind == "correlated":
        A = np.cumsum(A, axis=1) + 5 * gaussian(rng, (n, 1))
    elif kind == "duplicates":
        A[:, 1], A[:, -1] = -3 * A[:, 0], A[:, 0] + A[:, 2]
    elif kind == "near":
        A[:, 1] = A[:, 0] + 10 ** rng.uniform(-7, -3) * A[:, 1]
    elif kind == "low rank":
        A = A[:, :3] @ gaussian(rng, (3, d))
    elif kind == "zero":
        A[:, rng.choice(d, 2)] = 0
    noise = 1e-7 if kind == "quiet" else 1.0
    y = A @ (gaussian(rng, d, field) * (rng.random(d) < 0.4)) + noise * gaussian(rng, n, field)
    return (A * 10 ** rng.uniform(-8, 8, d) if kind == "uneven" else A), y


def least_rss(A, y, within):
    norms = np.linalg.norm(A, axis=0)
    A = A / np.where(norms > 0, norms, 1)
    free = [j for j in range(A.shape[1]) if j not in within.keep]
    losses = []
    for subset in combinations(free, min(within.s, len(free))):
        B = A[:, [*within.keep, *subset]]
        if within.nonnegative and B.size:
            losses.append(nnls(B, y)[1] ** 2)
        else:
            losses.append(np.linalg.norm(y - B @ np.linalg.lstsq(B, y, rcond=1e-12)[0]) ** 2)
    return min(losses)


def bound_from_the_origin(A, y, within):
    """The proof on its own, with no search before it to find the best support."""
    job = Job(A, y, {"certify": True})
    posed = job.pose(job.measurements(y), within).problem
    bound = branch_and_bound.branch_and_bound(posed, posed.at(posed.zeros()))
    return bound.loss, posed.null_loss if bound.x is None else posed.at(bound.x).loss


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("variant", ["real", "complex", "nonnegative", "keep"])
def test_certified_fits_agree_with_enumeration(kind, variant):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        A, y = nasty_problem(kind, rng, complex if variant == "complex" else float)
        keep = (2,) if variant == "keep" or (variant == "nonnegative" and seed % 2) else ()
        s = int(rng.integers(0, A.shape[1] - len(keep)))
        within = mw.Sparse(s, nonnegative=variant == "nonnegative", keep=keep)
        least, rounding = least_rss(A, y, within), 1e-20 * np.vdot(y, y).real

        fit = mw.recover(A, y, within, certify=True)
        bound, loss = bound_from_the_origin(A, y, within)

        assert fit.status == "optimal", seed
        assert within.contains(fit.x)
        assert [len(y) * fit.risk, loss] == pytest.approx([least] * 2, rel=1e-6, abs=rounding), seed
        assert max(len(y) * fit.lower_bound, bound) <= least * (1 + 1e-13) + rounding, seed


@pytest.mark.parametrize("variant", ["real", "complex", "nonnegative"])
def test_the_perspective_bound_agrees_with_enumeration(variant, monkeypatch):
    monkeypatch.setattr(branch_and_bound, "_LEAPS_COLUMNS", 0)
    field = complex if variant == "complex" else float
    for seed in range(15):
        A, y, _ = problem(40, 11, 5, sigma=0.5, field=field, correlation=0.6, seed=seed)
        within = mw.Sparse(2 + seed % 5, nonnegative=variant == "nonnegative", keep=[0][: seed % 2])
        least = least_rss(A, y, within)
        bound, loss = bound_from_the_origin(A, y, within)
        assert loss == pytest.approx(least, rel=1e-6)
        assert least * (1 - 1e-6) <= bound <= least


@pytest.mark.parametrize("leaps_columns", [0, 100])
def test_a_proof_cut_short_gives_a_true_bound(leaps_columns, monkeypatch):
    monkeypatch.setattr(branch_and_bound, "_LEAPS_COLUMNS", leaps_columns)
    A, y, _ = problem(60, 30, 20, sigma=1.0, correlation=0.5)
    proved = mw.recover(A, y, mw.Sparse(8), certify=True)
    monkeypatch.setattr(branch_and_bound, "_CERTIFY_WORK", 2e4)
    fit = mw.recover(A, y, mw.Sparse(8), certify=True)
    assert (proved.status, fit.status) == ("optimal", "local")
    assert 0 < fit.lower_bound < 0.99 * proved.risk


def exact_losses(A, y):
    """The least loss for each number of columns, by rational arithmetic."""
    table = np.array([[Fraction(value) for value in row] for row in np.column_stack([A, y])])
    least = {}

    def extend(gram, size):
        least[size] = min(least.get(size, np.inf), float(gram[-1, -1]))
        for j in range(len(gram) - 1):
            rest = gram[j + 1 :, j + 1 :] - np.outer(
                gram[j, j + 1 :], gram[j, j + 1 :] / gram[j, j]
            )
            extend(rest, size + 1)

    extend(table.T @ table, 0)
    return least


def test_filip_gets_no_false_proof():
    y, t = np.loadtxt(shared_file("data/nist/Filip.dat"), skiprows=60).T
    A = np.vander(t, 11, increasing=True)
    least = exact_losses(A, y)
    for s in range(1, 11):
        fit = mw.recover(A, y, mw.Sparse(s), certify=True)
        assert len(y) * fit.risk == pytest.approx(least[s], rel=1e-6)
        assert least[s] * (1 - 1e-4) <= len(y) * fit.lower_bound <= least[s]


@pytest.mark.parametrize(("s", "rss"), [(5, 1287878.728), (8, 1205933.485), (12, 1155280.020)])
def test_diabetes_is_proved(s, rss):
    A, y = real_data("diabetes", "X64")
    fit = mw.recover(A, y, mw.Sparse(s), intercept=True, certify=True)
    assert fit.status == "optimal"
    assert len(y) * fit.risk == pytest.approx(rss, abs=1e-3)


def test_many_correlated_columns_are_proved():
    A, noise, _ = problem(500, 200, 1, sigma=100.0, correlation=0.9)
    signal = A[:, 10::20].sum(axis=1)
    fit = mw.recover(A, signal + noise / 100 * signal.std() / 3**0.5, mw.Sparse(10), certify=True)
    assert fit.status == "optimal"


def test_cheap_proofs_are_made_by_default_and_hopeless_ones_never_claimed():
    assert mw.recover(*problem(50, 15, 4, sigma=0.5)[:2], mw.Sparse(4)).status == "optimal"
    assert mw.recover(*problem(20, 50, 3, sigma=0.5)[:2], mw.Sparse(3)).status == "optimal"
    fit = mw.recover(*problem(50, 300, 8, sigma=0.5)[:2], mw.Sparse(8), certify=True)
    assert (fit.status, fit.lower_bound) == ("local", 0)


def test_a_count_that_the_signs_leave_slack_is_proved_at_any_size():
    A, y, _ = problem(200, 400, 30, sigma=0.5)
    A, y = np.abs(A), np.abs(y)
    x, distance = nnls(A, y)
    fit = mw.recover(A, y, mw.Sparse(np.count_nonzero(x) + 5, nonnegative=True))
    assert fit.status == "optimal"
    assert 200 * fit.risk == pytest.approx(distance**2)
