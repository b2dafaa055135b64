"""One trial of a study: draw a problem, fit it, and set the outcome beside the theory."""

import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before it can be held to one thread)
from threadpoolctl import threadpool_limits

from meanwidth.core.results import RecoveryWarning
from meanwidth.models import distance
from meanwidth.recovery.job import Job
from meanwidth.studies.cells import Cell
from meanwidth.studies.experiment import EXACT_SHARE
from meanwidth.studies.prediction import predict
from meanwidth.studies.processes import BOUNDS, PROCESSES, measure_processes, process_bounds
from meanwidth.studies.simulation import simulate
from meanwidth.theory.rates import rates

_SETTINGS = {
    "sweep": "string",
    **dict.fromkeys(("cell", "trial"), "integer"),
    **dict.fromkeys(("model", "set", "signal", "design", "dtype"), "string"),
    **dict.fromkeys(("n", "d", "s"), "integer"),
    **dict.fromkeys(("sigma", "signal_norm"), "number"),
}
_OUTCOME = {
    "error": "number",
    "exact": "boolean",
    **dict.fromkeys(("risk", "true_risk"), "number"),
    **dict.fromkeys(("status", "doubts"), "string"),
    "seconds": "number",
    "message": "string",
}
_FIXED_POINTS = ("rate", "r_star", "s_star", "v_star")
_THEORY = {
    "regime": "string",
    **dict.fromkeys((*_FIXED_POINTS, "predicted_error", "predicted_probability"), "number"),
}
_PROCESSES = dict.fromkeys(("radius", *PROCESSES, *BOUNDS.values()), "number")


Batch = tuple[Cell, list[int]]
"""A cell, and the numbers of some of its trials."""


def columns_for(cells: Sequence[Cell]) -> dict[str, str]:
    """Return the name and type of each column of a study's table."""
    processes = _PROCESSES if any(cell.radius for cell in cells) else {}
    noise = {"noise": "string"} if any(cell.noise for cell in cells) else {}
    return _SETTINGS | noise | _OUTCOME | _THEORY | processes


def run_batch(batch: Batch) -> list[dict[str, Any]]:
    """Return a row for each trial. On one thread, workers share no core and sums repeat exactly."""
    cell, trials = batch
    with threadpool_limits(1):
        return [_settings(cell, trial) | _theory(cell) | _outcome(cell, trial) for trial in trials]


def _settings(cell: Cell, trial: int) -> dict[str, Any]:
    numbered = {"cell": cell.index, "trial": trial, "s": cell.parts}
    named = {key: getattr(cell, key) for key in _SETTINGS if key not in numbered}
    optional = {key: value for key in ("radius", "noise") if (value := getattr(cell, key))}
    return numbered | named | optional


def _outcome(cell: Cell, trial: int) -> dict[str, Any]:
    try:
        x0, within, seed = cell.draw(trial)
        norm = cell.signal_norm or float(f"{np.linalg.norm(x0):.12g}")  # Equal norms stay equal.
        A, y = simulate(x0, n=cell.n, design=cell.ensemble, seed=seed, **cell.statistics)
        options = {"seed": seed, **cell.statistics, **dict(cell.options)}
        fit = Job(A, y, options).fit(y, within)  # This is `recover` without warnings or a bar.
        error = distance(fit.x, x0, cell.model)
        return {
            "signal_norm": norm,
            "error": error,
            "exact": error <= EXACT_SHARE * norm,
            "risk": fit.risk,
            "true_risk": float(cell.likelihood(y).deviance(A @ x0).mean()),
            "status": fit.status,
            "doubts": " ".join(doubt.code for doubt in fit.doubts),
            "seconds": fit.seconds,
            **(measure_processes(A, y - A @ x0, within, cell.radius, seed) if cell.radius else {}),
        }
    except Exception as error:
        return {"exact": False, "status": "failed", "message": _message(error)}


@lru_cache(maxsize=4)  # A worker often gets several batches of a cell in a row.
def _theory(cell: Cell) -> dict[str, Any]:
    """Return the theory's numbers, for a least-squares fit to the signal of the first trial."""
    if not cell.likelihood.squared:
        return {}
    try:
        x0, within, _ = cell.draw(0)
        shared: dict[str, Any] = {"n": cell.n, "sigma": cell.sigma or 0, "model": cell.model}
        norm = float(np.linalg.norm(x0))
        found = rates(within, d=cell.d, signal_norm=norm, log_factor=False, **shared)
        with warnings.catch_warnings(action="ignore", category=RecoveryWarning):
            predicted = predict(within, x0, design=cell.ensemble, method="formula", **shared)
        numbers = {name: getattr(found, name) for name in _FIXED_POINTS}
        numbers |= {"predicted_error": predicted.error}
        numbers |= {"predicted_probability": predicted.probability}
        if cell.radius:
            numbers |= process_bounds(within, cell.d, cell.n, shared["sigma"], cell.radius)
    except Exception as error:  # The fits are worth having without the theory.
        return {"message": f"No theory. {_message(error)}"}
    known = {name: float(value) for name, value in numbers.items() if value is not None}
    return {"regime": found.regime, **known}


def _message(error: Exception) -> str:
    """Write the error on one line. Ctrl-C, which Numba wraps in SystemErrors, is raised again."""
    cause: BaseException = error
    while cause.__cause__ is not None:
        cause = cause.__cause__
    if isinstance(cause, KeyboardInterrupt):
        raise cause from None
    return " ".join(f"{type(error).__name__}: {error}".split())
