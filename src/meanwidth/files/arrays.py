"""An array from any file that a user may bring."""

import glob
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.files import containers, images
from meanwidth.files.names import listing
from meanwidth.files.row_labels import Labels, in_order, possible_labels
from meanwidth.files.sources import TABLE_SUFFIXES, BadFile, Source
from meanwidth.files.tables import Dialect, open_table

_READERS: dict[str, Callable[[Source], Any]] = {
    ".npy": containers.read_npy,
    ".npz": containers.read_npz,
    ".mat": containers.read_matlab,
    ".h5": containers.read_hdf5,
    ".hdf5": containers.read_hdf5,
    ".mtx": containers.read_matrix_market,
    ".png": images.read_png,
    ".tif": images.read_tiff,
    ".tiff": images.read_tiff,
}


def read_array(
    text: str,
    *,
    labels: bool = False,
    classes: bool = False,
    vector: bool = False,
    dialect: Dialect | None = None,
    order: Labels | None = None,
) -> Array:
    """The dense array in a file.

    Args:
        text: `file`, `file:variable`, `table:column`, `workbook:sheet`, `workbook:sheet:column`,
            or a pattern such as `frames/*.png`, whose files are stacked in numerical order.
        labels: Whether the values may be text.
        classes: Whether a column may hold words, with the header and the gaps of one of numbers.
        vector: Whether a table is expected to hold one row or column.
        dialect: What the user has said about tables.
        order: Labels that decide the order of the rows, if the table has labels too.
    """
    source = Source.parse(text)
    parts = []
    for each in matching_files(source):
        if each.is_table:
            parts.append(_table_values(each, dialect or Dialect(), labels, classes, vector, order))
            continue
        stored = read_stored(each, labels=labels or classes)
        if not isinstance(stored, np.ndarray):
            containers.require_room(each, 8 * stored.shape[0] * stored.shape[1])
            stored = stored.toarray()
        parts.append(stored)
    return images.stacked(parts, source)


def read_stored(source: Source, *, labels: bool = False) -> Any:
    """The array or sparse matrix in a file that is not a table."""
    with source.reading():
        if source.path.is_dir():
            raise BadFile(f"{source.path} is a folder; name a file, or '{source.path}/*.png'")
        if source.suffix not in _READERS:
            known = " ".join([*_READERS, *TABLE_SUFFIXES])
            raise BadFile(f"{source.path} is of an unknown type; save it as one of {known}")
        stored = _READERS[source.suffix](source)
    if stored.dtype.kind not in ("biufcUS" if labels else "biufc"):
        raise BadFile(f"{source} holds values of type {stored.dtype}, not numbers")
    return stored


def matching_files(source: Source) -> list[Source]:
    """The files that a pattern matches, frame2 before frame10; otherwise `source` itself."""

    def numerical_order(name: str) -> list[Any]:
        return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]

    matches = [] if source.path.exists() else glob.glob(str(source.path))
    found = [Source(Path(name), source.part) for name in sorted(matches, key=numerical_order)]
    return found or [source]


def _table_values(
    source: Source,
    dialect: Dialect,
    labels: bool,
    classes: bool,
    vector: bool,
    order: Labels | None,
) -> Array:
    sheet, column = "", source.part
    if source.is_workbook and source.part:
        sheet, _, column = source.part.partition(":")
    source = Source(source.path, sheet or None)
    if labels and dialect.header is None and not column:
        dialect = replace(dialect, header=False)  # A name looks like a label.
    wanted = [column] if column else []
    table = open_table(
        source, dialect, wanted=wanted, one_column=vector and not column, as_text=labels
    )
    columns = [table.position(column)] if column else range(table.width)
    if vector and table.names and len(columns) > 1 and len(table.frame) > 1:
        raise BadFile(
            f"{table.place} has the columns {listing(table.names)}; name one, as in "
            f"{source}:{table.names[-1]}"
        )
    if classes and len(columns) == 1:
        values = table.classes(columns[0])[:, np.newaxis]
    else:
        values = table.labels(columns) if labels else table.numbers(columns)
    if order and table.names and len(values) == 1 < len(columns):  # The names label a single row.
        return in_order(values.T, table.place, {"header": table.names}, order).T
    return (
        in_order(values, table.place, possible_labels(table, columns), order) if order else values
    )
