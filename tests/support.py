"""What the tests share: simulated problems, and the real data sets where they are present."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse.linalg import LinearOperator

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


def operator(A):
    """A as two functions that accept only flat vectors."""

    def product(matrix):
        def apply(vector):
            assert vector.ndim == 1
            return matrix @ vector

        return apply

    return LinearOperator(A.shape, product(A), product(A.conj().T), dtype=A.dtype)


def nist(name):
    """(A, y, certified coefficients) of a NIST regression; A begins with a column of ones."""
    lines = shared_file(f"data/nist/{name}.dat").read_text().splitlines()
    certified = [float(line.split()[1]) for line in lines[:60] if re.match(r"\s*B\d", line)]
    table = np.loadtxt(lines[60:])
    if table.shape[1] == 2:
        return np.vander(table[:, 1], len(certified), increasing=True), table[:, 0], certified
    return np.column_stack([np.ones(len(table)), table[:, 1:]]), table[:, 0], certified
