"""A ptychographic scan in one file: CXI, or named arrays in .npz or HDF5.

CXI is the format of Maia (2012). Its lengths are in metres, its energies in joules, and its
translations are those of the sample.
"""

import math
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import constants, spatial

from meanwidth.core import validation
from meanwidth.core.arrays import Array
from meanwidth.core.encoding import note
from meanwidth.designs.fresnel import Fresnel
from meanwidth.files import containers
from meanwidth.files.sources import BadFile, Source, from_extra

_DETECTOR, _SOURCE = "entry_1/instrument_1/detector_1/", "entry_1/instrument_1/source_1/"
_DATA = "entry_1/data_1/"
# These bits of a CXI mask say that a pixel has signal or lies in the support. Others mark a fault.
_HARMLESS_BITS = 0x11000
# No photon or electron has this many joules, so a larger number is in electronvolts.
_LARGEST_ENERGY = 1e-10


@dataclass(frozen=True)
class StoredScan:
    """What a file holds. `positions` are in pixels, and `options` are those of the design."""

    frames: Array
    positions: Array
    probe: Array | None
    valid: Array | None
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _Arrays:
    source: Source
    names: Container[str]

    def optional(self, *places: str) -> Any:
        read = containers.read_npz if self.source.suffix == ".npz" else containers.read_hdf5
        found = (read(Source(self.source.path, name)) for name in places if name in self.names)
        return next(found, None)

    def required(self, what: str, *places: str) -> Array:
        if (found := self.optional(*places)) is None:
            raise BadFile(f"{self.source} lacks {what}, at {' or '.join(places)}")
        return found

    def length(self, what: str, *places: str) -> float:
        """One positive number, which a file may repeat for each frame."""
        value = float(np.median(self.required(what, *places)))
        if not 0 < value < math.inf:
            raise BadFile(f"{self.source} gives {what} as {value:g}, but it must be positive")
        return value


def read_scan(source: Source, focus: float | None = None) -> StoredScan:
    """`focus` is the distance from the beam's focus to the sample, for a near-field CXI file."""
    source.require_whole()
    with source.reading(), _opened(source) as arrays:
        if source.suffix == ".cxi" or "entry_1" in arrays.names:
            return _from_cxi(arrays, focus)
        if focus is not None:
            raise BadFile(f"--focus is for CXI files; {source} gives its positions in pixels")
        return _from_names(arrays)


@contextmanager
def _opened(source: Source) -> Iterator[_Arrays]:
    if source.suffix == ".npz":
        with np.load(source.path, allow_pickle=False) as archive:
            yield _Arrays(source, archive.files)
    else:
        with from_extra("h5py", source.path).File(source.path, "r") as file:
            yield _Arrays(source, file)


def _from_names(arrays: _Arrays) -> StoredScan:
    if "intensities" not in arrays.names:
        raise BadFile(
            f"{arrays.source} is no scan, since it has no variable 'intensities'; for a matrix, "
            "give A and y as two files (or data.npz:A data.npz:y)"
        )
    positions = arrays.required("the positions in pixels", "positions")
    frames = _stack(arrays, arrays.optional("intensities"), positions)
    options: dict[str, Any] = {}
    if "origin" in arrays.names:
        options["origin"] = arrays.optional("origin")
        arrays.required("the pupil, which Fourier ptychography needs", "probe")
    elif "distance" in arrays.names:
        wavelength = arrays.length("the wavelength", "wavelength")
        pixel = arrays.required("the size of a pixel", "pixel_size")
        distance = arrays.optional("distance")
        options["propagator"] = Fresnel(frames.shape[1:], distance, wavelength, pixel)
    positions = positions - np.floor(np.nanmin(positions, axis=0)).clip(max=0)
    probe, valid = arrays.optional("probe"), arrays.optional("valid")
    return StoredScan(frames, positions, probe, valid, options)


def _from_cxi(arrays: _Arrays, focus: float | None) -> StoredScan:
    places = (_DATA, "entry_1/sample_1/geometry_1/", _DETECTOR)
    moves = arrays.required("the translations", *(place + "translation" for place in places))
    moves = moves.T if moves.ndim == 2 and len(moves) == 3 < moves.shape[1] else moves
    if moves.ndim != 2 or moves.shape[1] != 3 or not np.isfinite(moves).all():
        raise BadFile(f"{arrays.source} needs a finite translation (x, y, z) for each frame")
    frames = arrays.required("the frames", _DATA + "data", _DETECTOR + "data")
    frames = _stack(arrays, frames, moves)
    basis, wavelength = _basis(arrays), _wavelength(arrays)
    if _DETECTOR + "distance" in arrays.names or _DETECTOR + "corner_position" not in arrays.names:
        distance = arrays.length("the distance to the detector", _DETECTOR + "distance")
    else:
        normal = np.cross(*basis)
        corner = arrays.optional(_DETECTOR + "corner_position").ravel()
        distance = abs(corner @ normal) / np.linalg.norm(normal)
    pitch = np.linalg.norm(basis, axis=1)
    metres = -moves @ basis.T / pitch  # The probe moves against the sample.
    step = np.median(spatial.KDTree(metres).query(metres, 2)[0][:, 1])
    pixel, options = wavelength * distance / (pitch * frames.shape[1:]), {}
    if focus is None and step >= (pixel * frames.shape[1:]).min():
        focus = math.inf
        note(f"{arrays.source}: far-field frames would not overlap, so these are near-field ones")
    if focus is not None:  # A diverging beam magnifies, by the Fresnel scaling theorem.
        magnification = 1 + distance / focus
        pixel = pitch / magnification
        options["propagator"] = Fresnel(
            frames.shape[1:], distance / magnification, wavelength, pixel
        )
    if step >= (pixel * frames.shape[1:]).min():
        raise BadFile(
            f"{arrays.source} has steps of {step:.3g} m, so its frames do not overlap; CXI gives "
            "every length in metres"
        )
    if (dark := arrays.optional(_DETECTOR + "data_dark")) is not None:
        frames = frames - dark.reshape(-1, *frames.shape[1:]).mean(axis=0, dtype=np.float32)
        note(f"{arrays.source}: the mean dark frame is subtracted")
    mask = arrays.optional(_DETECTOR + "mask")
    valid = None if mask is None else mask.astype(np.int64) & ~_HARMLESS_BITS == 0
    return StoredScan(frames, (metres - metres.min(axis=0)) / pixel, None, valid, options)


def _stack(arrays: _Arrays, frames: Array, positions: Array) -> Array:
    """The frames with one axis that counts them, though a raster may be stored with two."""
    if frames.ndim < 3 or positions.ndim != 2:
        raise BadFile(
            f"{arrays.source} has frames of shape {frames.shape} and positions of shape "
            f"{positions.shape}, but needs a stack of images and one row for each position"
        )
    frames = frames.reshape(-1, *frames.shape[-2:])
    if len(frames) != len(positions):
        raise BadFile(f"{arrays.source} has {len(frames)} frames but {len(positions)} positions")
    return frames


def _basis(arrays: _Arrays) -> Array:
    """The step in space from one row of the detector to the next, and from one column."""
    if (basis := arrays.optional(_DETECTOR + "basis_vectors")) is not None:
        basis = validation.finite_array("basis_vectors", basis.T if len(basis) == 3 else basis)
        if basis.shape != (2, 3) or not np.cross(*basis).any():
            raise BadFile(f"{arrays.source} needs two basis_vectors that span the detector")
        return basis
    names = (_DETECTOR + "y_pixel_size", _DETECTOR + "x_pixel_size")
    height, width = (arrays.length("the size of a pixel", *each) for each in (names, names[::-1]))
    return np.array([[0, -height, 0], [-width, 0, 0]])


def _wavelength(arrays: _Arrays) -> float:
    if _SOURCE + "wavelength" in arrays.names:
        return arrays.length("the wavelength", _SOURCE + "wavelength")
    energy = arrays.length("the energy or wavelength", _SOURCE + "energy", _SOURCE + "wavelength")
    if energy > _LARGEST_ENERGY:
        raise BadFile(f"{arrays.source} has an energy of {energy:g}, but CXI gives it in joules")
    return constants.h * constants.c / energy
