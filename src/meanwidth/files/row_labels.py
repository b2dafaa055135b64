"""Matching the rows of two files by their labels."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from meanwidth.core import frames
from meanwidth.core.arrays import Array
from meanwidth.files.names import folded
from meanwidth.files.tables import Table

Labels = Mapping[str, Any]
"""The columns that may label a table's rows, by their folded names; "" stands for no name."""

_REMEDY = "correct the labels, or delete them from one file to pair the rows by position"


def possible_labels(table: Table, read: Collection[int]) -> Labels:
    """The labels of the rows, and each column that is not read and tells all rows apart."""
    unread = sorted({*range(table.width)} - {*read})
    columns = {table.names[j]: table.frame.iloc[:, j] for j in unread} if table.names else {}
    found = {name: column for name, column in columns.items() if column.is_unique}
    return {folded(name): column for name, column in (found | table.row_labels).items()}


def in_order(values: Array, place: str, labels: Labels, reference: Labels) -> Array:
    """The rows of `values` in the order of the reference, if the two have labels in common."""
    # Labels of one name must match. Those without a name may be the same as any others.
    pairs = [(name, name) for name in labels if name in reference]
    pairs += [(own, other) for own in labels for other in reference if bool(own) != bool(other)]
    for own, other in pairs:
        ours, theirs = _as_index(own, labels[own]), _as_index(other, reference[other])
        comparable = len(ours) == len(theirs) and (own == other or set(ours) == set(theirs))
        if comparable and not (_only_counts(ours, theirs) or _only_counts(theirs, ours)):
            order = frames.matching_order(place, ours, "A", theirs, _REMEDY)
            return values if order is None else values[order]
    return values


def _as_index(name: str, column: Any) -> Any:
    """Labels in one form, whether their file stored them as numbers or as text."""
    import pandas as pd

    text = pd.Index([str(label).strip() for label in column], name=name or None)
    numbers = pd.to_numeric(text, errors="coerce", downcast="integer")
    return text if numbers.hasnans else numbers


def _only_counts(labels: Any, other: Any) -> bool:
    """Whether these are the row numbers that pandas or R adds, and say nothing about `other`."""

    def counts(index: Any) -> bool:
        runs = (np.arange(len(index)) + first for first in (0, 1))
        return index.name is None and any(np.array_equal(index, run) for run in runs)

    return counts(labels) and (counts(other) or bool(other.name) or other.dtype.kind == "O")
