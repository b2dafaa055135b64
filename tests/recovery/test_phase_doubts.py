import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from scipy.sparse.linalg import aslinearoperator
from support import codes, gaussian, problem

import meanwidth as mw
from meanwidth.recovery.driver import Outcome
from meanwidth.recovery.job import Job
from meanwidth.solvers.roles import Refined

WRAPS = pytest.mark.parametrize("wrap", [np.asarray, scipy.sparse.csr_array, aslinearoperator])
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
    assert len(wrong) > 20 and np.mean(wrong) <= 0.05
    assert len(right) > 20 and all(right)


def test_a_close_fit_of_wrong_signs_is_doubted():
    rng = np.random.default_rng(5)
    A, x0 = rng.standard_normal((38, 30)), rng.standard_normal(30)
    fit = recover(A, (A @ x0) ** 2)
    assert fit.ok == (mw.distance(fit.x, x0, "phase") < 1e-6)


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
    assert codes(recover(A, y, sigma=0.05)) == {"imprecise"}


def test_photon_noise_is_no_outlier():
    for seed in range(10):
        A, y, _ = problem(400, 40, model="phase", seed=seed)
        assert recover(A, np.random.default_rng(seed).poisson(200 * y)).ok


def noisy_fit(A, x, within=None, noise=0.01, wrap=np.asarray, **options):
    y = abs(A @ x) ** 2
    return recover(
        wrap(A), y + noise * np.random.default_rng(1).standard_normal(y.size), within, **options
    )


@pytest.mark.parametrize("seed", range(2))
def test_noise_does_not_hide_repeated_measurements(seed):
    rng = np.random.default_rng(seed)
    A, x0 = gaussian(rng, (120, 12)), gaussian(rng, 12)
    for rows in (12, 13):
        assert not noisy_fit(np.tile(A[:rows], (6, 1)), x0).ok
    assert noisy_fit(np.tile(A, (2, 1)), x0).ok
    assert "not_unique" in codes(noisy_fit(np.fft.fft(np.eye(48))[:, :12], x0, dtype=float))
    assert "not_unique" in codes(noisy_fit(np.sign(A), np.r_[1, -3, np.zeros(10)], mw.Sparse(2)))
    assert noisy_fit(np.sign(A), np.r_[1, -3, 2, 1, np.zeros(8)], mw.Sparse(4)).ok

    masks = np.tile(np.exp(2j * np.pi * rng.random((8, 8))), (4, 1, 1))
    y = abs(np.fft.fft2(masks * gaussian(rng, (8, 8), complex), norm="ortho")) ** 2
    y += 1e-3 * rng.standard_normal(y.shape)
    assert "not_unique" in codes(recover(mw.MaskedFourier(masks), y))


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("stored", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("within", [mw.Sparse(4), mw.L1Ball(4)])
def test_entries_that_share_no_row_have_separate_signs(within, stored, noise):
    rng = np.random.default_rng(0)
    A = scipy.linalg.block_diag(*gaussian(rng, (4, 60, 10)))
    x0 = np.zeros(40)
    x0[::10] = 1, -1, 1, -1
    (doubt,) = noisy_fit(A, x0, within, noise, stored).doubts
    assert doubt.code == "not_unique" and "share no measurement" in doubt.message

    chain = np.zeros((180, 40))
    for k in range(3):
        chain[60 * k : 60 * k + 60, 10 * k : 10 * k + 20] = gaussian(rng, (60, 20))
    fit = noisy_fit(np.r_[A, chain], x0, within, noise, stored)
    assert fit.ok and mw.distance(fit.x, x0, "phase") < 0.05


def test_a_false_minimum_that_two_starts_share_does_not_end_the_search():
    x0 = np.zeros(100)
    x0[10::25] = 1, -1, 1, -1
    A, y = mw.simulate(x0, n=200, model="phase", design="correlated:0.99", seed=0)
    assert mw.distance(recover(A, y, mw.Sparse(4)).x, x0, "phase") < 1e-6

    rng = np.random.default_rng(9)
    A, x0 = rng.standard_normal((200, 100)).cumsum(axis=1), np.zeros(100)
    x0[rng.choice(100, 4, replace=False)] = rng.standard_normal(4)
    assert mw.distance(noisy_fit(A, x0, mw.Sparse(4), 0).x, x0, "phase") < 1e-6


@WRAPS
@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_real_design_in_another_basis_hides_the_conjugate(noise, wrap):
    rng = np.random.default_rng(0)
    real, x0 = gaussian(rng, (200, 20)), gaussian(rng, 20, complex)
    mixing, phases = gaussian(rng, (20, 20), complex), np.exp(2j * np.pi * rng.random(200))
    unitary = np.linalg.qr(mixing)[0]
    for basis in (np.diag(phases[:20]), unitary, np.eye(20) + 0.05 * mixing, mixing):
        for A in (real @ basis, phases[:, None] * real @ basis):
            doubts = noisy_fit(A, x0, noise=noise, wrap=wrap).doubts
            assert any("conjugate" in doubt.message for doubt in doubts)


def test_a_residual_that_is_signal_needs_no_sigma_to_be_doubted():
    rng = np.random.default_rng(0)
    A, C = rng.standard_normal((300, 30)), gaussian(rng, (300, 30), complex)
    fits = {
        "too small a set": noisy_fit(A, 1.0 * (np.arange(30) < 6), mw.Sparse(4), 0),
        "wrong field": noisy_fit(C, gaussian(rng, 30, complex), noise=0, dtype=float),
        "amplitudes": recover(A, abs(A @ gaussian(rng, 30))),
    }
    for name, fit in fits.items():
        assert "poor_fit" in codes(fit), name


def test_few_photons_are_rarely_doubted():
    verdicts = []
    for n, photons in ((2000, 1), (500, 5), (150, 30), (150, 1000)):
        for seed in range(40):
            A, y, _ = problem(n, 10, model="phase", field=(float, complex)[seed % 2], seed=seed)
            counts = np.random.default_rng([seed, n]).poisson(photons * y / y.mean())
            verdicts.append(recover(A, counts).ok)
    assert np.mean(verdicts) >= 0.97


@WRAPS
@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("field", [float, complex])
def test_separate_signs_in_any_basis(field, noise, wrap):
    rng = np.random.default_rng(0)
    blocks, x0 = (
        scipy.linalg.block_diag(*gaussian(rng, (2, 160, 16), field)),
        gaussian(rng, 32, field),
    )
    mixing = gaussian(rng, (32, 32), field)
    for basis in (np.linalg.qr(mixing)[0], np.eye(32) + 0.05 * mixing, mixing):
        assert "not_unique" in codes(noisy_fit(blocks @ basis, x0, noise=noise, wrap=wrap))


def test_separate_signs_beyond_a_long_chain_of_rows():
    rng = np.random.default_rng(0)
    rows = [np.roll(np.r_[gaussian(rng, 2), np.zeros(158)], j) for j in np.arange(954) // 6]
    A, x0 = np.array(rows), rng.uniform(1, 2, 160)
    assert noisy_fit(A, x0, start=x0, sigma=0.01).ok
    fit = noisy_fit(A[np.arange(954) // 6 != 90], x0, start=x0, sigma=0.01)
    assert any("share no measurement" in doubt.message for doubt in fit.doubts)


def test_masks_that_share_no_pixel_have_separate_phases():
    rng = np.random.default_rng(0)
    masks, x0 = gaussian(rng, (12, 64), complex), gaussian(rng, 64, complex)
    masks[:6, :32] = masks[6:, 32:] = 0
    y = abs(np.fft.fft(masks * x0, norm="ortho")) ** 2
    assert "share no measurement" in recover(mw.MaskedFourier(masks), y).doubts[0].message


@pytest.mark.parametrize("within", [None, mw.Sparse(4), mw.NonNegative()])
def test_the_units_of_the_columns_do_not_change_the_verdict(within):
    for seed in range(8):
        A, _, x0 = problem(120, 20, 4 if within else None, model="phase", seed=seed)
        units, noise = np.logspace(-3, 3, 20), (0.05, 10)[seed % 2]
        plain = noisy_fit(A, abs(x0), within, noise)
        scaled = noisy_fit(A * units, abs(x0) / units, within, noise)
        assert plain.ok == scaled.ok == (noise < 1)


@pytest.mark.parametrize("intercept", [False, True])
def test_a_small_misfit_that_hides_a_large_error(intercept):
    x0 = np.zeros(40)
    x0[[5, 6, 20, 30]] = 1, -0.7, 1, 1
    A, y = mw.simulate(x0, n=300, model="phase", design="correlated:0.98", seed=0)
    fit = recover(A, y, mw.Sparse(3), intercept=intercept)
    assert mw.distance(fit.x, x0, "phase") > 0.5 and not fit.ok


def test_a_better_fit_that_the_checks_find_is_returned():
    A, y, x0 = problem(200, 20, sigma=0.01, model="phase")
    job = Job(A, y, {"model": "phase"})
    posed = job.pose(y, None)
    false = Refined(posed.problem.at(np.roll(x0, 1)), converged=True)
    fit = job.conclude(None, posed, Outcome(posed.problem, false, 0.0, False, ("start",), (false,)))
    assert mw.distance(fit.x, x0, "phase") < 0.01 and fit.ok and fit.solvers[0] != "start"
    assert np.allclose(fit.residual, y - (A @ fit.x) ** 2)


def test_some_rows_of_one_transform_do_not_pass_as_random():
    for seed in range(3):
        rng = np.random.default_rng(seed)
        A = (np.fft.fft(np.eye(100)) * gaussian(rng, 100, complex))[:50] / 10
        x0 = problem(1, 100, 4, field=complex, seed=seed)[2]
        fit = noisy_fit(A, x0, mw.Sparse(4), 1e-4)
        assert not fit.ok or mw.distance(fit.x, x0, "phase") < 0.1
