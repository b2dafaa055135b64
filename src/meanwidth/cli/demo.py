"""`meanwidth demo`."""

import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.sparse
from sklearn.datasets import load_diabetes, load_sample_image

import meanwidth as mw
from meanwidth.cli.options import NOT_OK, Asked, say
from meanwidth.cli.terminal import show
from meanwidth.core.arrays import Array
from meanwidth.files.writing import require_writable

# This patch of scikit-learn's china.jpg shows the pagoda's roofs. It is averaged down for speed.
_PATCH, _SIDE = (slice(40, 360), slice(30, 350)), 64
# Total variation fills in the picture from this share of its pixels, which have this much noise.
_SEEN, _PIXEL_NOISE = 0.5, 0.02
# The scan has square frames of this side, at steps of this many pixels, with this many photons for
# each pixel at the centre of the probe.
_FRAME, _STEP, _PHOTONS = 24, 5, 1000


def demo(asked: Asked) -> None:
    report = asked.report or Path("meanwidth-demo.html")
    try:
        require_writable(report)
    except ValueError as error:
        if asked.report:
            raise
        report = None
        say("warning", f"{error}; name another place with --report")
    fits = {}
    for example in (_diabetes, _inpainting, _ptychography):
        # Each summary shows the doubts, so a warning would only repeat them.
        with warnings.catch_warnings(action="ignore", category=mw.RecoveryWarning):
            title, fit = example()
        fits[title] = fit
        show(replace(mw.report.summary(fit), title=title))
        print()
    if report:
        mw.report.write(fits, report)
        say("wrote", str(report))
    if any(fit.status == "stopped" for fit in fits.values()):
        sys.exit(NOT_OK)


def _diabetes() -> tuple[str, mw.Fit]:
    A, y = load_diabetes(return_X_y=True, as_frame=True)
    fit = mw.recover(A, y, mw.Sparse(5), intercept=True, certify=True)
    return "Diabetes: the best 5 of 10 predictors, which 442 patients fix only roughly", fit


def _photograph() -> Array:
    grey = load_sample_image("china.jpg")[_PATCH].mean(axis=2) / 255
    step = len(grey) // _SIDE
    return grey.reshape(_SIDE, step, _SIDE, step).mean(axis=(1, 3))


def _inpainting() -> tuple[str, mw.Fit]:
    x0, rng = _photograph(), np.random.default_rng(0)
    seen = rng.random(x0.shape) < _SEEN
    y = rng.normal(x0[seen], _PIXEL_NOISE)
    A = scipy.sparse.eye_array(x0.size, format="csr")[seen.ravel()]
    fit = mw.recover(A, y, mw.TotalVariation(shape=x0.shape), sigma=_PIXEL_NOISE)
    fit = replace(fit, x=fit.x.reshape(x0.shape))
    error = mw.distance(fit.x, x0)
    return f"Total variation: a photograph from half its pixels (true error {error:.2g})", fit


def _ptychography() -> tuple[str, mw.Fit]:
    picture, rng = _photograph(), np.random.default_rng(0)
    x0 = (1 + picture) / 2 * np.exp(1j * picture.T)
    # The true probe is a defocused spot. The fit starts from one of the wrong width and focus.
    axis = np.linspace(-1, 1, _FRAME)
    squares = np.add.outer(axis**2, axis**2)
    probe, guess = (np.sqrt(_PHOTONS) * np.exp(-c * squares) for c in (3 - 6j, 4 - 5j))
    grid = np.arange(1, _SIDE - _FRAME, _STEP)
    positions = np.stack(np.meshgrid(grid, grid), axis=-1).reshape(-1, 2)
    positions += rng.integers(-1, 2, positions.shape)  # A regular grid would leave a pattern free.
    y = rng.poisson(mw.Ptychography(probe, positions, shape=x0.shape).intensities(x0))
    fit = mw.recover(mw.Ptychography(guess, positions, shape=x0.shape), y)
    error = mw.distance(x0, fit.x, design=fit.design)
    return f"Ptychography: object and probe from {len(y)} frames (true error {error:.2g})", fit
