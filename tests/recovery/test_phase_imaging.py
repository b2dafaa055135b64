import numpy as np
import pytest
from imaging import (
    aligned_error,
    intensities,
    photograph,
    point_spread_function,
    random_masks,
)
from scipy.sparse.linalg import LinearOperator
from support import codes, gaussian, shared_file

import meanwidth as mw

TRIANGLE = np.add.outer(np.arange(32), np.arange(32)) < 36
PLAIN = mw.MaskedFourier(np.ones((1, 32, 32)), (64, 64))


@pytest.mark.parametrize("kind", ["unit-modulus", "octanary"])
@pytest.mark.parametrize(("count", "field"), [(6, complex), (3, complex), (6, float), (2, float)])
def test_coded_diffraction(count, field, kind):
    masks = random_masks(np.random.default_rng(0), (count, 64, 64), kind)
    x0 = photograph(64) * (np.exp(2j * photograph(64, 1)) if field is complex else 1)
    fit = mw.recover(mw.MaskedFourier(masks), intensities(masks, x0), model="phase", dtype=field)
    assert mw.distance(fit.x, x0, "phase") < 1e-8 * np.linalg.norm(x0) and fit.ok


def test_noise_background_and_a_beam_stop():
    rng = np.random.default_rng(0)
    masks, x0 = random_masks(rng, (6, 32, 32), "octanary"), gaussian(rng, (32, 32), complex)
    A = mw.MaskedFourier(masks, centered=True)
    y = np.fft.fftshift(intensities(masks, x0), (1, 2)) + 2 + 0.05 * gaussian(rng, masks.shape)
    weights = np.ones(y.shape)
    y[:, 12:20, 12:20] = weights[:, 12:20, 12:20] = 0
    fit = mw.recover(A, y, model="phase", sigma=0.05, intercept=True, sample_weight=weights)
    assert mw.distance(fit.x, x0, "phase") < 0.05 * np.linalg.norm(x0) and fit.ok
    assert fit.intercept == pytest.approx(2, abs=0.01)


def test_three_masks_as_a_bare_operator():
    rng = np.random.default_rng(0)
    A, x0 = (
        mw.MaskedFourier(random_masks(rng, (3, 64, 64), "octanary")),
        gaussian(rng, 4096, complex),
    )
    operator = LinearOperator(A.shape, A.forward, A.adjoint, dtype=complex)
    fit = mw.recover(operator, abs(A.forward(x0)) ** 2, model="phase")
    assert mw.distance(fit.x, x0, "phase") < 1e-6


@pytest.mark.parametrize("nonnegative", [True, False])
def test_an_asymmetric_support_fixes_an_image(nonnegative):
    x0 = photograph(32) * TRIANGLE * (1 if nonnegative else np.exp(2j * photograph(32, 1)))
    y, within = (
        intensities(PLAIN.masks, x0, (64, 64)),
        mw.Support(TRIANGLE, nonnegative=nonnegative),
    )
    fit = mw.recover(PLAIN, y, within, model="phase")
    assert mw.distance(fit.x, x0, "phase") < 1e-6 * np.linalg.norm(x0) and fit.ok

    noise = 1e-4 * np.random.default_rng(0).standard_normal(y.shape)
    fit = mw.recover(PLAIN, y + noise, within, model="phase", sigma=1e-4)
    assert fit.risk <= np.mean(noise**2) and fit.ok


def test_nonnegativity_leaves_a_flip_open():
    x0 = photograph(32)
    fit = mw.recover(PLAIN, intensities(PLAIN.masks, x0, (64, 64)), mw.NonNegative(), model="phase")
    assert aligned_error(fit.x, x0) < 1e-6
    assert codes(fit) == {"not_unique"} and "flip" in fit.doubts[0].message


def test_a_few_atoms_from_plain_magnitudes():
    rng = np.random.default_rng(0)
    x0, masks = (
        rng.uniform(1, 2, (16, 16)) * (rng.permutation(256) < 8).reshape(16, 16),
        np.ones((1, 16, 16)),
    )
    within = mw.Sparse(8, nonnegative=True)
    fit = mw.recover(mw.MaskedFourier(masks), intensities(masks, x0), within, model="phase")
    assert np.allclose(np.sort(fit.x, None), np.sort(x0, None)) and codes(fit) == {"not_unique"}


def test_a_measured_point_spread_function():
    file = shared_file("data/psf_wl520nm_z300nm_x130nm_na0.85_n1.0.tif")
    masks, y, pupil = point_spread_function(file)
    A = mw.MaskedFourier(masks[::2], centered=True)
    fit = mw.recover(A, y[::2], mw.Support(pupil), model="phase")
    predicted = np.fft.fftshift(intensities(masks[1::2], fit.x), (1, 2))
    assert np.linalg.norm(predicted - y[1::2]) <= 0.21 * np.linalg.norm(y[1::2])
    assert fit.status == "local" and "not_unique" in codes(fit)


@pytest.mark.parametrize("noise", [None, "poisson"])
def test_photon_noise_in_coded_diffraction_is_not_doubted(noise):
    rng = np.random.default_rng(0)
    masks, x0 = random_masks(rng, (6, 32, 32), "octanary"), 10 * gaussian(rng, (32, 32), complex)
    y = rng.poisson(intensities(masks, x0))
    fit = mw.recover(mw.MaskedFourier(masks), y, model="phase", noise=noise)
    assert fit.ok and 0.5 < fit.error / mw.distance(fit.x, x0, "phase") < 2


def test_one_photon_a_pixel_is_imprecise_but_no_poor_fit():
    rng = np.random.default_rng(0)
    masks, x0 = random_masks(rng, (6, 32, 32), "unit-modulus"), gaussian(rng, (32, 32), complex)
    y = rng.poisson(intensities(masks, x0))
    assert codes(mw.recover(mw.MaskedFourier(masks), y, model="phase", noise="poisson")) == {
        "imprecise"
    }
