import numpy as np
import pytest
import scipy.linalg
from support import codes, gaussian, problem

import meanwidth as mw

SIGMA_GIVEN = pytest.mark.parametrize("given", [True, False])


def recover(A, y, within=None, **options):
    return mw.recover(A, y, within, model="phase", **options)


@SIGMA_GIVEN
def test_wrong_fits_are_doubted_and_right_ones_are_not(given):
    wrong, right = [], []
    for seed in range(70):
        rng = np.random.default_rng(seed)
        sigma, ratio = rng.choice([0, 0.02, 0.1, 2]), rng.choice([1.1, 1.3, 4, 8])
        d, s, field = [(20, None, float), (15, None, complex), (100, 4, float)][seed % 3]
        n = round(ratio * (12 if s else 30 if field is complex else 20))
        A, y, x0 = problem(n, d, s, sigma=sigma, model="phase", field=field, seed=seed)
        fit = recover(A, y, s and mw.Sparse(s), sigma=sigma if given else None)
        error = mw.distance(fit.x, x0, "phase")
        if error > 0.5:
            wrong.append(fit.ok)
        elif error < 0.1 and ratio >= 4:
            right.append(fit.ok)
    assert len(wrong) > 20 and not any(wrong)
    assert len(right) > 20 and all(right)


def test_too_few_measurements():
    with pytest.warns(mw.RecoveryWarning, match="not_unique.*more measurements"):
        assert codes(recover(np.eye(2), [1, 4])) == {"not_unique"}
    for n, field in ((20, float), (30, float), (32, float), (50, complex), (61, complex)):
        A, y, x0 = problem(n, 30, model="phase", field=field)
        fit = recover(A, y)
        assert "not_unique" in codes(fit) or mw.distance(fit.x, x0, "phase") < 1e-6


@SIGMA_GIVEN
@pytest.mark.parametrize("size", [30, 100, 1e4])
@pytest.mark.parametrize(
    ("n", "d", "field"), [(600, 100, float), (300, 10, float), (400, 50, complex)]
)
def test_a_gross_outlier(n, d, field, size, given):
    A, y, _ = problem(n, d, sigma=0.05, model="phase", field=field)
    y[17] += size
    (doubt,) = [
        d for d in recover(A, y, sigma=0.05 if given else None).doubts if d.code == "poor_fit"
    ]
    assert "Measurement 17" in doubt.message
    assert recover(A, y, sample_weight=np.arange(n) != 17).ok


@SIGMA_GIVEN
@pytest.mark.parametrize("within", [None, mw.Sparse(3)])
@pytest.mark.parametrize("field", [float, complex])
def test_pure_noise(field, within, given):
    for seed, n in enumerate((90, 200, 2000)):
        rng = np.random.default_rng(seed)
        A, noise = gaussian(rng, (n, 30), field), rng.standard_normal(n)
        assert "undetectable" in codes(recover(A, noise, within, sigma=1 if given else None))
        assert not recover(A, noise**2, within).ok


def test_a_wrong_noise_level():
    A, y, _ = problem(200, 20, sigma=0.1, model="phase")
    assert codes(recover(A, y, sigma=0.01)) == codes(recover(A, y, sigma=0)) == {"poor_fit"}


def test_designs_that_hide_a_second_signal():
    rng = np.random.default_rng(0)
    A, x0, first = gaussian(rng, (120, 10)), gaussian(rng, 10), np.eye(10)[0]
    repeated, blind = A[:, [0, *range(9)]], A * (np.arange(10) > 0)
    cases = {
        "separate signs": (scipy.linalg.block_diag(A[:60, :5], A[60:, 5:]), x0, None),
        "repeated rows": (np.tile(np.linalg.qr(A[:10])[0], (6, 1)), x0, None),
        "repeated column": (repeated, x0, None),
        "repeated column in use": (repeated, first + 2 * first[::-1], mw.Sparse(2)),
        "zero column": (blind, x0, None),
        "zero column in a cone": (blind, abs(x0), mw.NonNegative()),
        "Rademacher": (np.sign(A), first, mw.Sparse(1)),
        "conjugate": (A, gaussian(rng, 10, complex), None),
    }
    for name, (design, x, within) in cases.items():
        fit = recover(design, abs(design @ x) ** 2, within, dtype=x.dtype)
        assert "not_unique" in codes(fit), name


def test_noise_that_ill_conditioning_magnifies():
    A, _, x0 = problem(300, 20, model="phase")
    A[:, 1] = A[:, 0] + 1e-4 * A[:, 1]
    y = (A @ x0) ** 2 + 0.05 * np.random.default_rng(0).standard_normal(300)
    assert codes(recover(A, y, sigma=0.05)) == {"not_unique"}


def test_photon_noise_is_no_outlier():
    for seed in range(10):
        A, y, _ = problem(400, 40, model="phase", seed=seed)
        assert recover(A, np.random.default_rng(seed).poisson(200 * y)).ok
