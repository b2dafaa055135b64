import pickle

import numpy as np
import pytest
from support import gaussian

import meanwidth as mw

LAYOUTS = [((7,), None), ((5,), (12,)), ((4, 5), (4, 5)), ((4, 3), (9, 6)), ((2, 3, 2), (3, 3, 5))]


def reference(masks, x, padded_shape, centered):
    axes = tuple(range(1, masks.ndim))
    spectra = np.fft.fftn(masks * x, padded_shape or x.shape, axes, norm="ortho")
    return np.fft.fftshift(spectra, axes) if centered else spectra


@pytest.mark.parametrize("centered", [False, True])
@pytest.mark.parametrize(("shape", "padded_shape"), LAYOUTS)
def test_products_and_norms_match_numpy(shape, padded_shape, centered):
    rng = np.random.default_rng(0)
    masks = gaussian(rng, (3, *shape), complex)
    A = mw.MaskedFourier(masks, padded_shape, centered)
    units = np.eye(A.shape[1]).reshape(-1, *shape)
    matrix = np.stack([reference(masks, x, padded_shape, centered).ravel() for x in units], 1)
    x, r = gaussian(rng, (A.shape[1], 2), complex), gaussian(rng, (A.shape[0], 2), complex)
    assert np.allclose(A.forward(x), matrix @ x)
    assert np.allclose(A.forward(x[:, 0].real), matrix @ x[:, 0].real)
    assert np.allclose(A.adjoint(r), matrix.conj().T @ r)
    assert np.allclose(A.adjoint(r[:, 0].real), matrix.conj().T @ r[:, 0].real)
    weights = rng.random(A.shape[0])
    assert np.allclose(A.column_squares(weights, x[:, 0]), weights @ abs(matrix - x[:, 0]) ** 2)
    assert np.allclose(pickle.loads(pickle.dumps(A)).forward(x), matrix @ x)


def test_the_linear_model_inverts_it():
    rng = np.random.default_rng(0)
    masks, x0 = gaussian(rng, (2, 6, 5), complex), gaussian(rng, (6, 5), complex)
    fit = mw.recover(mw.MaskedFourier(masks), reference(masks, x0, None, False))
    assert np.allclose(fit.x, x0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones(4),), "masks must be a stack"),
        (([[1, np.nan]],), "masks contains NaN"),
        ((np.ones((1, 4, 4)), (3, 8)), "padded_shape must be at least"),
        ((np.ones((4, 4)), (8, 8)), "single mask in a list"),
        ((np.ones((1, 4)), (4.5,)), "padded_shape must be an integer"),
        ((np.ones((1, 4, 4)), (10**6, 10**6)), "padded_shape asks for more"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        mw.MaskedFourier(*arguments)
