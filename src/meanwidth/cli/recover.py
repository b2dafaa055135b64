"""`meanwidth recover`."""

import sys
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

import meanwidth as mw
from meanwidth.cli import measurements
from meanwidth.cli.options import Asked
from meanwidth.cli.output import deliver
from meanwidth.cli.workspace import Matrix, Workspace, blaming
from meanwidth.core import validation
from meanwidth.core.arrays import Array
from meanwidth.core.budget import stop_on_interrupt
from meanwidth.core.encoding import note
from meanwidth.core.frames import is_number
from meanwidth.designs import as_design
from meanwidth.files.estimates import require_savable, save_estimate
from meanwidth.files.names import listing
from meanwidth.files.set_names import parse_shape
from meanwidth.files.sources import Source
from meanwidth.files.writing import atomic_file
from meanwidth.sets import Set

_SCANS = (".cxi", ".npz", ".h5", ".hdf5")
_MOST_FOLDS = 10


def recover(asked: Asked) -> None:
    A_text, y_text = asked.masks or asked.first, asked.second or asked.first
    sources_of_y = sum(each is not None for each in (asked.second, asked.target, asked.masks))
    is_scan = not sources_of_y and Source.parse(A_text).suffix in _SCANS
    _check_options(asked, is_scan, sources_of_y)
    files = Workspace(asked)
    if asked.intercept is None and not is_scan:
        asked.intercept = asked.target is not None
    with blaming(A=A_text, y=y_text, **asked.only("masks", "start", "sample_weight")):
        if is_scan:
            from meanwidth.cli.scans import read_scan_design

            matrix = read_scan_design(files, asked)
        else:
            matrix = measurements.read(files, asked, A_text, y_text)
        _note_baselines(matrix)
        with blaming(A=asked.predict):
            new_rows = asked.predict and _new_rows(files, asked, matrix)
        T = files.set(asked.within, matrix.width, matrix.names)
        start = None if asked.start is None else files.signal(asked.start, matrix.names)
        shape = _signal_shape(matrix, T, asked.shape)
        if asked.out is not None:
            require_savable(asked.out, shape)
        if asked.out_probe is not None:
            require_savable(asked.out_probe, matrix.given.probe.shape)

        if sys.stdout.isatty() and not asked.json:  # The same screen is about to show the doubts.
            warnings.simplefilter("ignore", mw.RecoveryWarning)
        with stop_on_interrupt():
            fit = mw.recover(
                matrix.given,
                _intensities(matrix.target) if asked.amplitudes else matrix.target,
                T,
                sample_weight=matrix.weights,
                ridge="auto" if asked.ridge == "auto" else float(asked.ridge),
                cv=None if asked.cv is None else _folds(asked.cv, matrix),
                start=start,
                **asked.only("model", "noise", "sigma", "dtype", "intercept", "standardize"),
                **asked.only("certify", "tol", "time_limit", "seed"),
            )
            fit = replace(fit, x=fit.x.reshape(shape))
            if fit.classes and fit.classes != (0, 1):
                note(f"the fit gives the probability of {fit.classes[1]!r}")
            if asked.out is not None:
                save_estimate(fit, asked.out)
            if asked.out_probe is not None:
                save_estimate(replace(fit, x=fit.design.probe), asked.out_probe)
    inputs = {"A": A_text, "y": y_text if asked.target is None else f"{y_text}:{asked.target}"}
    deliver(fit, asked, inputs, _predictions(fit, asked, *new_rows) if new_rows else None)


def _check_options(asked: Asked, is_scan: bool, sources_of_y: int) -> None:
    """Refuse options that do not go together, before any file is read."""
    if sources_of_y != 1 and not is_scan:
        raise ValueError(
            "give A and y as two files (or data.mat:A data.mat:y), or one table and --target "
            "COLUMN, or --masks FILE and one file for y, or a scan such as scan.cxi"
        )
    of_y = Source.parse(asked.second or "")
    if of_y.is_table and not of_y.is_workbook and Source.parse(asked.first) == Source(of_y.path):
        raise ValueError(
            f"{asked.first} would give both A and y, so y would be fitted by itself; write "
            f"{asked.first} --target {of_y.part or 'COLUMN'}"
        )
    is_matrix = not (asked.masks or is_scan)
    for names, is_met, need in (
        ("probe modes focus out_probe", is_scan, "one file with a scan"),
        ("padded_shape centered stack_last", asked.masks, "--masks"),
        ("drop categorical drop_missing transpose predict", is_matrix, "a matrix or a table for A"),
        ("amplitudes", asked.model == "phase", "--model phase"),
        ("out_predictions", asked.predict, "--predict"),
    ):
        for name, value in asked.only(*names.split()).items():
            if not is_met and value is not False and value not in (None, ()):
                raise ValueError(f"--{name.replace('_', '-')} needs {need}")
    if asked.out_predictions and asked.out_predictions.suffix.lower() != ".csv":
        raise ValueError("--out-predictions needs a name that ends in .csv")
    if asked.ridge != "auto" and not is_number(asked.ridge):
        raise ValueError(f"--ridge must be a number or auto, not {asked.ridge!r}")


def _note_baselines(matrix: Matrix) -> None:
    if (encoding := matrix.encoding) and encoding.categories:
        firsts = (f"{name}={found[0]}" for name, found in encoding.categories.items())
        baselines = [name for name in firsts if name not in encoding.names]
        note(f"categories became indicators; the baselines are {listing(baselines) or 'none'}")


def _signal_shape(matrix: Matrix, within: Set | None, stated: str | None) -> tuple[int, ...]:
    """The shape that the user stated, or else that of the masks or the set."""
    d = matrix.width
    if stated is not None:
        if np.prod(shape := parse_shape(stated)) != d:
            raise ValueError(f"--shape {stated} has {np.prod(shape)} entries, but x has {d}")
        return shape
    mask = np.squeeze(getattr(within, "mask", 0))
    shape = getattr(matrix.given, "signal_shape", None) or getattr(within, "shape", mask.shape)
    return shape if shape and np.prod(shape) == d else (d,)


def _intensities(amplitudes: Array) -> Array:
    values = validation.finite_array("y", amplitudes, real=True)
    if values.min() < 0:
        raise ValueError(
            f"y has the negative entry {values.min():g}, so it cannot hold amplitudes; leave "
            "out --amplitudes for intensities"
        )
    return values**2


def _folds(cv: str, matrix: Matrix) -> Any:
    """What `--cv` asks for: a number of folds, or pairs of rows to fit and rows to hold out."""
    if cv.isdecimal():
        return int(cv)
    from sklearn.model_selection import GroupKFold, TimeSeriesSplit

    rows = np.arange(matrix.given.shape[0])
    if matrix.clusters is None:
        return list(TimeSeriesSplit().split(rows))
    labels = np.unique(np.asarray(matrix.clusters, str), return_inverse=True)[1]
    if not labels.any():
        raise ValueError(f"--cv {cv} needs at least two different labels")
    return list(GroupKFold(min(labels.max() + 1, _MOST_FOLDS)).split(rows, groups=labels))


def _new_rows(files: Workspace, asked: Asked, fitted: Matrix) -> tuple[Any, Array]:
    """The complete rows to predict, and which they are. A mistake shows before the fit is made."""
    rows = files.new_rows(asked.predict, fitted.encoding, asked.transpose)
    if not (complete := measurements.is_complete(rows)).all():
        note(f"{asked.predict}: {np.sum(~complete)} row(s) with a missing value get no prediction")
        rows = measurements.rows_of(rows, complete)
    design = as_design(fitted.encoding.apply(rows) if fitted.encoding else rows)
    if (d := design.shape[1]) != fitted.width:
        raise ValueError(f"{asked.predict} has {d} columns, but the fit has {fitted.width}")
    return design, complete


def _predictions(fit: mw.Fit, asked: Asked, design: Any, complete: Array) -> Array | None:
    """Save a prediction for each row of the file, and return them if they are to be printed."""
    import pandas as pd

    found = pd.Series(fit.predict(design), np.flatnonzero(complete), name="prediction")
    found = found.reindex(range(complete.size))
    if asked.out_predictions is not None:
        with atomic_file(asked.out_predictions) as file:
            found.to_csv(file, index=False, na_rep="NA")
    return found.to_numpy() if asked.json or asked.out_predictions is None else None
