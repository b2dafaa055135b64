"""What the tests share: simulated problems, and the real data sets where they are present."""

from pathlib import Path

import numpy as np
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def shared_file(name):
    """The path of a file in the optional shared folder beside the checkout; skips without it."""
    if not (SHARED / name).exists():
        pytest.skip(f"{name} is not present")
    return SHARED / name


def real_data(name, matrix="X"):
    with np.load(shared_file(f"data/{name}.npz")) as data:
        return data[matrix], data["y"].ravel()


def gaussian(rng, shape, field=float):
    """Independent entries of unit variance."""
    if field is complex:
        return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)) / np.sqrt(2)
    return rng.standard_normal(shape)


def problem(n, d, s=None, *, sigma=0.0, model="linear", field=float, correlation=0.0, seed=0):
    """(A, y, x0): Gaussian rows with autoregressive columns, and a unit x0 with s nonzeros."""
    rng = np.random.default_rng(seed)
    A = gaussian(rng, (n, d), field)
    for j in range(1, d if correlation else 0):
        A[:, j] = correlation * A[:, j - 1] + np.sqrt(1 - correlation**2) * A[:, j]
    x0 = np.zeros(d, field)
    x0[rng.choice(d, s or d, replace=False)] = gaussian(rng, s or d, field)
    x0 /= np.linalg.norm(x0)
    if model == "phase":
        return A, np.abs(A @ x0) ** 2 + sigma * gaussian(rng, n), x0
    return A, A @ x0 + sigma * gaussian(rng, n, field), x0


def codes(result):
    return {doubt.code for doubt in result.doubts}
