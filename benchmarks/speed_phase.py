"""Phase recovery beside solvephase, hybrid input-output, and a loop over `recover`."""

from functools import partial

import numpy as np
import scipy.fft
from solvephase.algorithms.wirtinger import init_weighted_correlation, wirtinger
from solvephase.backend import get_backend
from solvephase.operators import CodedDiffractionOperator, MatrixOperator

import meanwidth as mw
from benchmarks.harness import Benchmark, Contest
from tests.imaging import (
    aligned_error,
    intensities,
    photograph,
    random_masks,
)
from tests.support import gaussian, problem

EXACT = 1e-8
# solvephase gets the loosest of these tolerances that reaches the accuracy asked for.
TOLERANCES = {"amplitude": (1e-8, 5e-9, 2e-9, 1e-9), "intensity": (1e-4, 1e-5, 1e-6, 1e-7)}
# The power iterations that were fastest; with fewer, coded diffraction takes hundreds of steps.
POWER_ITERATIONS = {MatrixOperator: 10, CodedDiffractionOperator: 30}
FEEDBACK = 0.9  # the fastest of 0.7, 0.9 and 1 for hybrid input-output


def solvephase(single, double, y, is_real, loss, tol):
    """L-BFGS in single precision from a short spectral start, then in double if that is needed.

    Its operators are built beforehand, and not timed.
    """
    start = init_weighted_correlation(single, y, iterations=POWER_ITERATIONS[type(single)], seed=0)
    if is_real:
        start = (start * np.exp(-0.5j * np.angle(np.sum(start**2)))).real
    run = partial(wirtinger, measurements=y, method="lbfgs", loss=loss, check_every=1, tol=tol)
    x = run(single, init=start).x
    return run(double, init=x).x if tol < 1e-6 else x


def solvephase_at(operator, data, y, is_real, loss):
    """The call for each tolerance, loosest first."""
    backends = [get_backend("cpu", precision=name) for name in ("single", "double")]
    operators = [operator(data, backend=backend) for backend in backends]
    return [partial(solvephase, *operators, y, is_real, loss, tol) for tol in TOLERANCES[loss]]


def first_accurate(calls, accurate):
    return {"solvephase": next(call for call in calls if accurate(call()))}


def dense(field, sigma, seed):
    A, y, x0 = problem(6000, 1000, sigma=sigma, model="phase", field=field, seed=seed)
    ours = partial(mw.recover, A, y, model="phase", sigma=sigma or None)
    fit = ours()
    assert fit.ok and mw.distance(fit.x, x0, "phase") < sigma + EXACT
    calls = solvephase_at(
        MatrixOperator, A, y, field is float, "intensity" if sigma else "amplitude"
    )
    if not sigma:
        return Contest(ours, first_accurate(calls, lambda x: mw.distance(x, x0, "phase") <= EXACT))

    def clipped_risk(x):  # solvephase sets negative intensities to zero
        return np.mean((np.maximum(y, 0) - abs(A @ x) ** 2) ** 2)

    least = clipped_risk(calls[-1]())
    peers = first_accurate(calls, lambda x: clipped_risk(x) <= least * (1 + 2e-6))
    return Contest(ours, peers, "each to its own least risk")


def coded_diffraction(kind, seed):
    rng = np.random.default_rng(seed)
    masks, x0 = random_masks(rng, (6, 256, 256), kind), gaussian(rng, (256, 256), complex)
    y = intensities(masks, x0)

    def ours():
        return mw.recover(mw.MaskedFourier(masks), y, model="phase")

    def accurate(x):
        return mw.distance(x, x0, "phase") <= EXACT * np.linalg.norm(x0)

    fit = ours()
    assert fit.ok and accurate(fit.x)
    calls = solvephase_at(CodedDiffractionOperator, masks, y, False, "amplitude")
    return Contest(ours, first_accurate(calls, accurate))


def hybrid_input_output(y, support, steps=20_000, until=None):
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
        state = np.where(allowed, output, state - FEEDBACK * output)
        if until is not None and step % 50 == 0 and until((output * allowed)[window]):
            break
    return (output * allowed)[window], step


def diffraction_imaging(seed):
    rows, columns = np.indices((64, 64))
    support = (rows - 31.5) ** 2 + (columns - 31.5) ** 2 < 32**2
    x0, masks = photograph(64, seed) * support, np.ones((1, 64, 64))
    y = intensities(masks, x0, (128, 128))

    def ours():
        within = mw.Support(support, nonnegative=True)
        return mw.recover(mw.MaskedFourier(masks, (128, 128)), y, within, model="phase").x

    assert aligned_error(ours(), x0) <= 1e-6
    # The baseline is told the true image, to find the least steps that reach the same accuracy.
    steps = hybrid_input_output(y[0], support, until=lambda x: aligned_error(x, x0) <= 1e-6)[1]
    peers = {"hybrid input-output": partial(hybrid_input_output, y[0], support, steps)}
    return Contest(ours, peers, "to error 1e-6")


def transmission_matrix(sigma, seed):
    rng = np.random.default_rng(seed)
    A, X = gaussian(rng, (1024, 256), complex), gaussian(rng, (256, 256), complex) / 16
    Y = abs(A @ X) ** 2 + sigma * gaussian(rng, (1024, 256))
    ours = partial(mw.recover_many, A, Y, model="phase")
    for fit, x0 in zip(ours(), X.T, strict=True):
        assert fit.ok and mw.distance(fit.x, x0, "phase") <= EXACT + 2 * sigma
    loop = {"a loop": lambda: [mw.recover(A, y, model="phase") for y in Y.T]}
    return Contest(ours, loop, "256 columns")


BENCHMARKS = [
    Benchmark("Phase, real 6000 x 1000, exact", partial(dense, float, 0), 8, (0, 1)),
    Benchmark("Phase, complex 6000 x 1000, exact", partial(dense, complex, 0), 3, (0, 1)),
    Benchmark("Phase, real 6000 x 1000, sigma 0.1", partial(dense, float, 0.1), 3, (0, 1)),
    Benchmark("Phase, complex 6000 x 1000, sigma 0.1", partial(dense, complex, 0.1), 2, (0, 1)),
    *(
        Benchmark(f"Phase, 6 {kind} masks, 256 x 256", partial(coded_diffraction, kind), 4, (0, 1))
        for kind in ("unit-modulus", "octanary")
    ),
    Benchmark(
        "Phase, Fourier magnitudes, 64 x 64 with a support", diffraction_imaging, None, range(4)
    ),
    Benchmark("Phase, recover_many, complex 1024 x 256", partial(transmission_matrix, 0), 3, (0,)),
    Benchmark("Phase, recover_many, sigma 0.05", partial(transmission_matrix, 0.05), None, (0,)),
]
