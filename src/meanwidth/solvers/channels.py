"""What a measured modulus says about a value seen through Gaussian noise, for message passing."""

from typing import NamedTuple

import numpy as np
import scipy

from meanwidth.core.arrays import Array
from meanwidth.core.jit import kernel, modulus

# Moduli have a mean square of about 1. A variance stays above what single precision can divide by,
# and below the level at which a run has merely diverged.
_LEAST_VARIANCE, _MOST_VARIANCE = 1e-9, 4.0


class Message(NamedTuple):
    """The first derivative of each log-likelihood in the guess, and minus the second.

    The posterior of z has mean guess + variance * score, and variance
    variance * (1 - variance * curvature).
    """

    score: Array
    curvature: Array
    variance: Array


def modulus_channel(moduli: Array, noise: Array, guesses: Array, variances: Array) -> Message:
    """The message about each z ~ N(guess, variance), given the modulus of z + N(0, noise).

    Each row of `guesses` is one run, with one variance; `moduli` and `noise` have a row for each
    run, or one for all. The variances are first re-estimated by a step of expectation
    maximisation, which absorbs unknown noise and the errors of a finite problem.
    """
    message = Message(
        np.empty_like(guesses), np.empty(guesses.shape, np.float32), variances.astype(float).ravel()
    )
    _pass_messages(moduli, noise, guesses, guesses.dtype.kind == "c", *message)
    return message._replace(variance=message.variance[:, None].astype(np.float32))


def modulus_log_likelihood(moduli: Array, noise: Array, guesses: Array, variance: float) -> Array:
    """The log-likelihood of each row of guesses, less a constant; halved if they are complex."""
    sizes, precisions = np.abs(guesses), 1 / (float(variance) + noise)
    q = sizes * (moduli * precisions).astype(np.float32)
    is_real = np.isrealobj(guesses)  # Then q + rest is log cosh q, and otherwise log I0(2 q) / 2.
    rest = -np.log(1 + np.tanh(q)) if is_real else np.log(scipy.special.i0e(2 * q)) / 2
    return (q + rest).sum(axis=1) - np.vecdot(sizes**2, precisions / 2)


@kernel
def _pass_messages(
    moduli: Array,
    noise: Array,
    guesses: Array,
    is_complex: bool,
    scores: Array,
    curvatures: Array,
    variances: Array,
) -> None:
    for run in range(len(guesses)):
        b, extra = moduli[run % len(moduli)], noise[run % len(moduli)]
        guess, score, curvature = guesses[run], scores[run], curvatures[run]
        for estimating in range(1, -1, -1):
            variance, surprise = variances[run], 0.0
            for i in range(b.size):
                precision = 1 / (variance + extra[i])
                size = modulus(guess[i])
                # The mean cosine between z and the guess is q / sqrt(q^2 + spread).
                q = b[i] * size * precision
                if is_complex:  # This rational fit to I1 / I0 at 2 q errs by under 3e-5.
                    q *= 2
                    above = 4 + q * (
                        0.40904648 + q * (0.29129373 + q * (0.0938407 + q * 0.02502077))
                    )
                    spread = above / (1 + q * (0.10226162 + q * (0.07194937 + q * 0.02502077)))
                else:  # This is tanh, through the series of sinh.
                    square, spread = q * q, 1.0
                    q *= 1 + square * (
                        1 / 6 + square * (1 / 120 + square * (1 + square / 72) / 5040)
                    )
                share = 1 / (q * q + spread)
                radial = precision * (b[i] * q * np.sqrt(share) - size)
                bend = precision * (1 - precision * b[i] * b[i] * spread * share)
                score[i], curvature[i] = guess[i] * (radial / size), bend
                surprise += radial * radial - bend
            if estimating:
                variance *= 1 + variance * surprise / b.size
                variances[run] = min(max(variance, _LEAST_VARIANCE), _MOST_VARIANCE)
