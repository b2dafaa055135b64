"""Simulated diffraction, and the classical algorithm for it."""

import numpy as np
import scipy.fft
from sklearn.datasets import load_sample_image

_MAX_STEPS = 20_000


def photograph(side, seed=0):
    """A grey square from scikit-learn's china.jpg (danielbuechele on Flickr, CC BY 2.0)."""
    grey = load_sample_image("china.jpg").mean(axis=2) / 255
    step = 256 // side
    return grey[100 + 20 * seed :: step, 60 + 50 * seed :: step][:side, :side]


def random_masks(rng, shape, kind):
    if kind == "octanary":
        return 1j ** rng.integers(4, size=shape) * rng.choice(
            [0.5**0.5, 3**0.5], shape, p=[0.8, 0.2]
        )
    return np.exp(2j * np.pi * rng.random(shape))


def intensities(masks, x, padded_shape=None):
    return abs(scipy.fft.fft2(masks * x, padded_shape, norm="ortho")) ** 2


def aligned_error(x, x0):
    """The relative error of an image, up to a global phase, a shift and a flip."""
    shape = np.multiply(x0.shape, 2)
    target = scipy.fft.fft2(x0, shape)
    best = max(
        abs(scipy.fft.ifft2(target * scipy.fft.fft2(image, shape).conj())).max()
        for image in (x, np.flip(x).conj())
    )
    return np.sqrt(max(np.vdot(x, x).real + np.vdot(x0, x0).real - 2 * best, 0)) / np.linalg.norm(
        x0
    )


def hybrid_input_output(y, support, feedback, steps=_MAX_STEPS, until=None):
    """Fienup's iteration for a nonnegative image, on real FFTs: the image and the steps taken."""
    window = tuple(map(slice, support.shape))
    moduli = np.sqrt(np.maximum(y[:, : y.shape[1] // 2 + 1], 0))
    inside = np.zeros(y.shape, bool)
    inside[window] = support
    state = np.random.default_rng(0).random(y.shape) * inside
    for step in range(1, steps + 1):
        spectrum = scipy.fft.rfft2(state, norm="ortho")
        spectrum *= moduli / (abs(spectrum) + 1e-300)
        output = scipy.fft.irfft2(spectrum, y.shape, norm="ortho")
        allowed = inside & (output >= 0)
        state = np.where(allowed, output, state - feedback * output)
        if until is not None and step % 50 == 0 and until((output * allowed)[window]):
            break
    return (output * allowed)[window], step
