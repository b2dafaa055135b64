"""Gaussian draws whose cost does not grow with the dimension."""

import math

import numpy as np
from numpy.random import Generator

from meanwidth.core.arrays import Array

# Numbers drawn for one average, and the limits on the draws that share them. A larger draw
# varies less, so the precision is about the same at every size.
ENTRIES = 300_000
_FEWEST_DRAWS, _FEW_DRAWS, _MOST_DRAWS = 2, 400, 4000
# Magnitudes are rounded to this spacing, which moves a width by about 1 part in 10,000.
_SPACING = 0.05
# No draw strays further than this from its typical magnitude: the odds are below 1e-22.
_REACH = 10
# Blocks of a kind are merged once they outnumber the magnitudes that they commonly take.
_MERGE_ABOVE = 120
# Among this many blocks, weights within 5% of each other are replaced by their mean. The effect
# is of second order: about 0.1% of a statistical dimension.
_POOL_ABOVE, _POOL_SPACING = 3000, 0.05
# Singular values of larger matrices are those of this size, stretched; the largest is 0.3% low.
_LARGEST_MATRIX = 1000
_MATRIX_ENTRIES, _FEWEST_MATRICES = 1_500_000, 16
# A draw's overhead, in entries of a matrix.
_MATRIX_OVERHEAD = 600
# The midpoint rule on this many points gives a tail's integral to rounding.
_QUADRATURE_POINTS = 8001


def draw_count(entries_each: int, entries: int = ENTRIES) -> int:
    """As many draws as `entries` allows, or up to three times that where they would be few."""
    allowed = entries / max(entries_each, 1)
    return int(min(max(allowed, min(3 * allowed, _FEW_DRAWS), _FEWEST_DRAWS), _MOST_DRAWS))


def mean_norm(d: int) -> float:
    """E |g| for a standard Gaussian in d dimensions."""
    from scipy.special import poch

    return math.sqrt(2) * float(poch(d / 2, 0.5))


def mean_largest_magnitude(d: int) -> float:
    """E max |g_j| over d standard Gaussians: the integral of its tail."""
    from scipy.special import erfc

    edges, spacing = np.linspace(0, 2 * _REACH, _QUADRATURE_POINTS, retstep=True)
    tails = erfc((edges + spacing / 2) / math.sqrt(2))
    return float(-np.expm1(d * np.log1p(-tails)).sum() * spacing)


def at_mean_norm(draws: Array, d: int) -> Array:
    """Each row scaled to E |g|, which keeps a support function's mean and cuts its variance."""
    norms = np.sqrt(np.einsum("ij,ij->i", draws, draws))
    return draws * (mean_norm(d) / np.where(norms > 0, norms, 1))[:, None]


def kinds_of_block(count: int, weights: Array | float, sizes: Array | int) -> list[Array]:
    """The distinct weights and sizes, of which at most one varies, and the blocks of each."""
    if np.ndim(weights):
        weights, repeats = np.unique(weights, return_counts=True)
    elif np.ndim(sizes):
        sizes, repeats = np.unique(sizes, return_counts=True)
    else:
        repeats = np.array([count])
    return list(np.broadcast_arrays(weights, sizes, repeats))


def gaussian_blocks(
    rng: Generator,
    count: int,
    *,
    weights: Array | float = 1.0,
    sizes: Array | int = 1,
    signed: bool = False,
    beside: int = 0,
    entries: int = ENTRIES,
) -> tuple[Array, Array]:
    """Draws of the norms of `count` Gaussian blocks, or of single entries if `signed`.

    Returns values and weights, with a row for each draw. Where many blocks are alike, the c of
    them that have magnitude z appear once, with value z sqrt(c) and their weight times sqrt(c).
    Every norm and threshold treats that one block as it would the c. `beside` counts the other
    numbers that the caller adds to each draw.
    """
    if np.size(weights) > _POOL_ABOVE:
        weights = _pooled(np.asarray(weights))
    weight, size, repeats = kinds_of_block(count, weights, sizes)
    merged = repeats > _MERGE_ABOVE * (1 + signed)
    single_size = np.repeat(size[~merged], repeats[~merged])
    single_weight = np.repeat(weight[~merged], repeats[~merged])
    draws = draw_count(
        beside + single_size.size + _MERGE_ABOVE * (1 + signed) * int(merged.sum()), entries
    )
    shape = (draws, single_size.size)
    if (size == 1).all():
        values = [rng.standard_normal(shape) if signed else np.abs(rng.standard_normal(shape))]
    else:
        values = [np.sqrt(rng.chisquare(single_size, shape))]
    all_weights = [np.broadcast_to(single_weight, shape)]
    for kind in np.flatnonzero(merged):
        levels, counts = _histograms(rng, draws, repeats[kind], size[kind], signed)
        roots = np.sqrt(counts)
        values.append(levels * roots)
        all_weights.append(np.where(counts > 0, weight[kind], 0.0) * roots)
    return np.hstack(values), np.hstack(all_weights)


def _pooled(weights: Array) -> Array:
    pooled, plain = weights.copy(), (weights > 0) & (weights < np.inf)
    logs = np.log(weights[plain])
    pool = ((logs - logs.min(initial=0)) / _POOL_SPACING).astype(int)
    pooled[plain] = (np.bincount(pool, weights[plain]) / np.maximum(np.bincount(pool), 1))[pool]
    return pooled


def _histograms(
    rng: Generator, draws: int, count: int, size: int, signed: bool
) -> tuple[Array, Array]:
    """A grid of magnitudes, and how many of `count` blocks fall on each in each draw."""
    lowest = -_REACH if signed else max(math.sqrt(size) - _REACH, 0)
    levels = np.arange(math.sqrt(size) + _REACH, lowest, -_SPACING)
    levels += lowest + _SPACING / 2 - levels[-1]
    log_density = (size - 1) * np.log(np.abs(levels)) - levels**2 / 2
    density = np.exp(log_density - log_density.max())
    counts = rng.multinomial(count, density / density.sum(), draws)
    used = counts.any(axis=0)
    return levels[used], counts[:, used]


def gaussian_spectra(
    rng: Generator, shape: tuple[int, ...], is_complex: bool = False
) -> tuple[Array, Array]:
    """Singular values of Gaussian matrices, in the form that `gaussian_blocks` returns.

    They are those of a bidiagonal matrix of chi variables, which takes far less work.
    """
    from scipy.linalg.lapack import dsterf

    short, long = sorted(shape)
    stretch = max(short / _LARGEST_MATRIX, 1)
    short, parts = min(short, _LARGEST_MATRIX), 1 + is_complex
    draws = max(draw_count(short**2 + _MATRIX_OVERHEAD, _MATRIX_ENTRIES), _FEWEST_MATRICES)
    steps = np.arange(short)
    squares = rng.chisquare(parts * (long / stretch - steps), (draws, short))
    if short > 1:
        below = rng.chisquare(parts * steps[:0:-1], (draws, short - 1))
        couplings = np.sqrt(squares[:, :-1] * below)
        squares[:, 1:] += below
        squares = np.array([dsterf(*pair)[0] for pair in zip(squares, couplings, strict=True)])
    return stretch * np.sqrt(np.abs(squares)), np.full(squares.shape, math.sqrt(stretch))
