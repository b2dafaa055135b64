"""`recover` for a design that is a scan, whose frames are too many to hold as a `Problem` does."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from meanwidth.core import validation
from meanwidth.core.allocator import expect_churn
from meanwidth.core.arrays import Array
from meanwidth.core.budget import Budget
from meanwidth.core.memory import require_memory
from meanwidth.core.results import Fit, Progress, Status
from meanwidth.designs.ptychography import Ptychography
from meanwidth.recovery.doubts.ptychography import assess_scan
from meanwidth.recovery.frames import Frames
from meanwidth.recovery.gate import verify_scan
from meanwidth.recovery.options import Options
from meanwidth.sets import Set, as_set
from meanwidth.solvers.ptychography.search import Search

# Without a time limit, a search makes at most this many passes over the frames.
_MAX_PASSES = 1000
# The solver's copy of the frames and of their weights.
_BYTES_PER_COUNT = 8
# What one pass over the frames allocates and frees again.
_BYTES_OF_WAVES, _BYTES_PER_PIXEL = 2**22, 64
_NOT_FOR_SCANS = ("standardize", "certify", "ridge", "cv")


def recover_scan(
    scan: Ptychography, y: Any, within: Set | None, given: dict[str, Any], report: Callable
) -> Fit:
    options = _options(given)
    budget, checked = Budget(options.time_limit), _checked_set(within, scan, options)
    needed = _BYTES_PER_COUNT * scan.shape[0]
    require_memory(f"A fit of {scan.shape[0]} counts", needed, "Crop the frames.")
    expect_churn(_BYTES_OF_WAVES + _BYTES_PER_PIXEL * scan.shape[1])
    frames = Frames(scan, y, options.sample_weight)
    is_real = options.dtype is float or checked.real_only

    def project(x: Array) -> Array:
        return checked.projected((x.real if is_real else x).ravel(), x.shape).reshape(x.shape)

    background = None if given.get("intercept") is None else options.intercept
    search = Search(frames.counts(), scan, background, _start(options.start, scan), options.tol)
    status: Status = "settled" if options.tol is None else "local"
    for passes, misfit in enumerate(search.run(np.random.default_rng(options.seed), project), 1):
        risk = 4 * misfit * frames.mean * frames.heaviest / scan.shape[0]
        report(note=f"{passes} passes, risk {risk:.4g}")
        is_halted = options.callback is not None and options.callback(
            Progress(search.estimate.x, risk, 2 * passes, budget.elapsed)
        )
        if is_halted or budget.exhausted() or (passes >= _MAX_PASSES and not budget.timed):
            status = "stopped"
            break
    (x, design, offset), photon, variances = search.estimate, search.photon, search.variances
    del search  # Its copy of the frames makes room for the residual.
    verdict = verify_scan(frames, options.likelihood, design, project(x), offset, status)
    error, checks = assess_scan(frames, design, verdict, photon, variances, options.sigma)
    return Fit(
        x=verdict.x,
        intercept=verdict.intercept,
        within=within,
        risk=verdict.risk,
        lower_bound=verdict.lower_bound,
        status=verdict.status,
        checks=checks,
        error=error,
        model="phase",
        residual=verdict.residual,
        design=design,
        solvers=("sweeps",) if variances is None else ("sweeps", "lbfgs"),
        seconds=budget.elapsed,
        products=2 * passes,
        request={"within": within, **given, "model": "phase", "noise": "poisson", "callback": None},
        _predict=_expected_frames,
    )


def _expected_frames(fit: Fit, A: Any) -> Array:
    """`Fit.predict`. A probe that was to be refined is replaced by the refined one."""
    if not getattr(A, "scan", None):
        raise TypeError("A must be a scan, such as fit.design.at(positions)")
    design = fit.design.at(A.positions) if A.refine_probe else A
    return design.intensities(fit.x) + fit.intercept


def _options(given: dict[str, Any]) -> Options:
    options = Options.parse(given)
    # "linear" is the default of `recover`, and means nothing for a scan.
    if options.model not in ("linear", "phase") or options.noise not in (None, "poisson"):
        raise ValueError(
            "a scan is fitted in the phase model under Poisson noise, whose gain and dark level "
            "are found from the frames; leave out model and noise"
        )
    for name in _NOT_FOR_SCANS:
        if given.get(name):
            raise ValueError(f"{name} does not apply to a scan; leave it out")
    return replace(options, model="phase", noise="poisson")


def _checked_set(within: Set | None, scan: Ptychography, options: Options) -> Set:
    checked = as_set("within", within)
    checked.check_dimension(scan.shape[1])
    if checked.has_open_size:
        raise ValueError(f"within is {checked!r}, but for a scan the set needs a size")
    if options.dtype is complex and checked.real_only:
        raise ValueError(f"dtype is complex, but {checked!r} holds only real signals")
    return checked


def _start(value: Any, scan: Ptychography) -> Array | None:
    if value is None:
        return None
    start = validation.finite_array("start", value)
    if start.size != scan.shape[1]:
        raise ValueError(f"start has shape {start.shape}, but x has shape {scan.signal_shape}")
    return start if start.any() else None  # No gradient leads away from zero.
