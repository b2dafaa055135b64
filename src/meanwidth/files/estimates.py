"""Saving an estimate, and reading a named one again."""

import csv
import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.encoding import note
from meanwidth.core.results import Fit
from meanwidth.files import cells
from meanwidth.files.names import folded, position_of
from meanwidth.files.sources import Source, from_extra
from meanwidth.files.tables import Dialect, open_table
from meanwidth.files.writing import atomic_file

_WHITE = 2**16 - 1
_NAMED_HEADER, _INTERCEPT = ("name", "x"), "(intercept)"


def require_savable(path: Path, shape: tuple[int, ...]) -> None:
    """Raise now if `save_estimate` could not write a signal of this shape in this format."""
    suffix = path.suffix.lower()
    if suffix not in _WRITERS:
        raise ValueError(f"cannot write {path}: its name must end in one of {' '.join(_WRITERS)}")
    if Source(path).is_picture and (len(shape) < 2 or (suffix == ".png" and len(shape) > 2)):
        raise ValueError(
            f"cannot write {path}: a picture needs rows and columns, but the signal has shape "
            f"{shape}; give them with --shape, as in --shape 64x64"
        )
    if suffix.startswith(".tif"):
        from_extra("tifffile", path)


def save_estimate(fit: Fit, path: Path) -> None:
    """Write `fit.x` in the format that the name of `path` asks for."""
    require_savable(path, fit.x.shape)
    with atomic_file(path) as file:
        _WRITERS[path.suffix.lower()](fit, file)


def save_table(table: Any, path: Path) -> None:
    """Write a data frame as CSV, without its index."""
    text = table.select_dtypes(exclude="number")
    shown = table.assign(**text.map(lambda cell: _inert(cell) if cells.is_text(cell) else cell))
    with atomic_file(path) as file:
        shown.rename(columns=_inert).to_csv(file, index=False, quoting=csv.QUOTE_NONNUMERIC)


def read_named_estimate(source: Source, names: Sequence[str], dialect: Dialect) -> Array | None:
    """The entries for these names, if the file is a table of names and values; 0 if absent."""
    if not source.is_table or source.part:
        return None
    table = open_table(source, dialect, wanted=_NAMED_HEADER, as_text=True)
    if not set(_NAMED_HEADER) <= set(map(folded, table.names or ())):
        return None
    of_names, of_values = map(table.position, _NAMED_HEADER)
    values, as_saved = table.numbers([of_values]).ravel(), list(map(_inert, names))
    x = np.zeros(len(names), values.dtype)
    for label, value in zip(table.labels([of_names]).ravel().tolist(), values, strict=True):
        if folded(label) != _INTERCEPT:
            x[position_of(_inert(label), as_saved, table.place)] = value
    return x


def as_seen(fit: Fit) -> tuple[str, Array]:
    """The real values that a picture of the estimate shows, and their name."""
    if np.iscomplexobj(fit.x):
        return "|x|", np.abs(fit.x)
    if fit.model == "phase" and fit.x.sum() < 0:  # Intensities cannot tell x from -x.
        return "-x", -fit.x
    return "x", fit.x


def _write_npy(fit: Fit, file: BinaryIO) -> None:
    np.save(file, fit.x, allow_pickle=False)


def _write_matlab(fit: Fit, file: BinaryIO) -> None:
    from scipy.io import savemat

    fields = {name: getattr(fit, name) for name in ("x", "intercept", "risk", "status", "ok")}
    if fit.names is not None:
        fields["names"] = np.array(fit.names, dtype=object)
    savemat(file, fields, oned_as="column")


def _write_csv(fit: Fit, file: BinaryIO) -> None:
    text = io.StringIO()
    # With every name in quotes, a spreadsheet that splits at semicolons cannot split a name.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    if fit.names is None:
        writer.writerows(fit.x.reshape(len(fit.x), -1).tolist())
    else:
        writer.writerow(_NAMED_HEADER)
        writer.writerows(zip(map(_inert, fit.names), fit.x.ravel().tolist(), strict=True))
        if fit.request.get("intercept"):
            writer.writerow([_INTERCEPT, np.asarray(fit.intercept).item()])
    file.write(text.getvalue().encode())


def _inert(name: str) -> str:
    """The name in a form that a spreadsheet shows as text, never runs as a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def _write_png(fit: Fit, file: BinaryIO) -> None:
    from PIL import Image

    shown, values = as_seen(fit)
    black, white = min(values.min(), 0.0), max(values.max(), 0.0)
    levels = np.rint((values - black) / ((white - black) or 1) * _WHITE)
    Image.fromarray(levels.astype(np.uint16)).save(file, "PNG")
    note(f"the picture shows {shown} from {black:.6g} (black) to {white:.6g} (white)")


def _write_tiff(fit: Fit, file: BinaryIO) -> None:
    import tifffile

    # Image programs read single precision, but few of them double.
    values = fit.x.astype(np.complex64 if fit.x.dtype.kind == "c" else np.float32)
    tifffile.imwrite(file, values, photometric="minisblack")


_WRITERS: dict[str, Callable[[Fit, BinaryIO], None]] = {
    ".npy": _write_npy,
    ".mat": _write_matlab,
    ".csv": _write_csv,
    ".png": _write_png,
    ".tif": _write_tiff,
    ".tiff": _write_tiff,
}
