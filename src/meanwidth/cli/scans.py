"""The design and the frames of a ptychographic scan, from its file."""

from functools import partial
from typing import Any

import numpy as np

from meanwidth.cli.options import Asked
from meanwidth.cli.workspace import Matrix, Workspace
from meanwidth.core.arrays import Array
from meanwidth.designs.ptychography import FourierPtychography, Ptychography
from meanwidth.files.scans import read_scan
from meanwidth.recovery.frames import Frames
from meanwidth.solvers.ptychography.first_probe import guess_probe


def read_scan_design(files: Workspace, asked: Asked) -> Matrix:
    """The scan with its frames and weights. Without a probe, one is guessed from the frames."""
    if asked.focus is not None and not asked.focus > 0:
        raise ValueError(f"--focus must be a positive distance or inf, not {asked.focus:g}")
    stored = read_scan(files.source(asked.first), asked.focus)
    frames, options = stored.frames, stored.options
    valid = stored.valid if asked.sample_weight is None else files.array(asked.sample_weight)
    first = stored.probe if asked.probe is None else files.array(asked.probe)
    kind: Any = FourierPtychography if "origin" in options else Ptychography
    make = partial(kind, positions=stored.positions, **(options or _centring(frames, valid)))
    if first is None:
        blank = make(np.ones(frames.shape[1:]))
        first = guess_probe(Frames(blank, frames, valid).counts(), blank.optics())
    return Matrix(make(first, modes=asked.modes), target=frames, weights=valid)


def _centring(frames: Array, valid: Array | None) -> dict[str, bool]:
    """A far-field beam lands where zero frequency is: in the middle, or in the corners."""
    mean = np.nan_to_num(frames.mean(axis=0, dtype=float))
    if valid is not None and valid.shape[-2:] == mean.shape:
        mean *= valid.reshape(-1, *mean.shape).all(axis=0)
    middle = tuple(slice(side // 4, side - side // 4) for side in mean.shape)
    return {"centered": bool(mean[middle].sum() > np.fft.fftshift(mean)[middle].sum())}
