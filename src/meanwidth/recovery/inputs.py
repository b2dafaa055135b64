"""The user's A, and the arrays that must agree with it."""

from typing import Any

import numpy as np

from meanwidth.core import frames, validation
from meanwidth.core.arrays import Array
from meanwidth.core.caching import cached_property
from meanwidth.core.encoding import Encoding, class_numbers, two_classes
from meanwidth.designs import as_design


class Inputs:
    """A as a design, with the checks of everything that is given for its rows or columns.

    Values that carry labels, as a pandas series does, are put in the order of the labels of A.

    Attributes:
        encoding: How the columns were made, if A is a table.
        names: The name of each column, if A is a table.
        classes: The labels in y that stand for 0 and 1, if it holds two classes.
        weights: The weight of each row, if any were given.
    """

    def __init__(
        self, A: Any, sample_weight: Any, intercept: bool = False, outcomes: Any = None
    ) -> None:
        """`outcomes` is y, if that holds two classes."""
        self._A = A if frames.is_distributed(A) else frames.in_memory(A)
        self.encoding = Encoding.of(self._A, intercept)
        self.classes: tuple[Any, Any] | None = None
        encoding = None if self.encoding is None or self.encoding.is_plain else self.encoding
        self.design = as_design(encoding.apply(self._A) if encoding else self._A)
        self.names = self.encoding.names if self.encoding else None
        sample_weight = frames.in_memory(sample_weight)
        self._weight_labels = frames.row_labels(sample_weight)
        self.weights = None if sample_weight is None else self._checked_weights(sample_weight)
        if outcomes is not None:
            self.classes = two_classes(self.by_label("y", outcomes), self.weights)

    def measurements(self, y: Any) -> Array:
        """y as a flat array in the order of the rows of A, which may be NaN at a weight of 0."""
        y = frames.in_memory(y)
        values = self._per_row("y", y)
        self._require_finite_where_weighted("y", values, np.shape(y))
        return values

    def measurement_columns(self, Y: Any) -> Array:
        """Y with one measurement vector in each row, in the precision that it came in."""
        Y, design = self.by_label("Y", Y), self.design
        array = np.asarray(Y) if self.classes else validation.numeric_array("Y", Y)
        if array.ndim < 2 or array.shape[:-1] not in (design.measurement_shape, design.shape[:1]):
            raise ValueError(
                f"Y has shape {array.shape}, but needs one column for each signal and a row for "
                f"each of the {design.shape[0]} rows of A"
            )
        columns = array.reshape(design.shape[0], -1)
        if not self.classes:
            self._require_finite_where_weighted("Y", columns, array.shape)
        return columns.T

    def starting_signal(self, value: Any, name: str = "start") -> Array:
        value = frames.in_memory(value)
        start, d = validation.finite_array(name, value).ravel(), self.design.shape[1]
        order = self.encoding.order(name, frames.series_labels(value)) if self.encoding else None
        if order is None and start.size != d:
            raise ValueError(f"{name} has {start.size} entries, but the signal has {d}")
        return start.copy() if order is None else start[order]

    def by_position(self, within: Any) -> Any:
        """The set, with what it says about named columns put in the order of those of A."""
        by_name = self.encoding and hasattr(within, "for_columns") and not isinstance(within, type)
        return within.for_columns(self.encoding) if by_name else within

    def _checked_weights(self, value: Any) -> Array:
        weights = self._per_row("sample_weight", value)
        weights = validation.finite_array("sample_weight", weights, real=True)
        if weights.min() < 0:
            raise ValueError(
                f"sample_weight must be nonnegative, but entry {weights.argmin()} is not"
            )
        if not weights.any():
            raise ValueError("sample_weight is all zero, so no measurement is left")
        return weights

    @cached_property
    def _row_labels(self) -> Any:
        """These are fetched only when needed, since that takes a pass over a Dask data frame."""
        return frames.row_labels(self._A)

    def by_label(self, name: str, value: Any) -> Any:
        """The value with its rows in the order of those of A, if both carry labels."""
        value, rows = frames.in_memory(value), self.design.shape[0]
        if frames.row_labels(value) is None:
            return value
        if value.shape == (1, rows) and name != "Y":
            value = value.T
        if len(value) != rows:  # The caller reports the shape.
            return value
        order = frames.matching_order(name, value.index, "A", self._row_labels)
        if order is not None:
            return value.iloc[order]
        # Where A has no labels, y and the weights must at least agree with each other.
        unlabelled = self._row_labels is None or frames.is_default(self._row_labels)
        if unlabelled and self._weight_labels is not None and len(self._weight_labels) == rows:
            order = frames.matching_order(name, value.index, "sample_weight", self._weight_labels)
            if order is not None:
                raise ValueError(
                    f"{name} and sample_weight have their labels in different orders, and A has "
                    "none that could decide; put both in the order of the rows of A"
                )
        return value

    def _per_row(self, name: str, value: Any) -> Array:
        value = self.by_label(name, value)
        if name == "y" and self.classes:
            value = class_numbers(value, self.classes)
        array = validation.numeric_array(name, value)
        rows, d = self.design.shape
        shape = self.design.measurement_shape
        # An operator that states no shape takes measurements of any.
        any_shape = array.size == rows and not self.design.explicit and len(shape) == 1
        if array.shape == shape or any_shape or _is_vector(array, rows):
            return array.astype(complex if array.dtype.kind == "c" else float, copy=False).ravel()
        hint = ""
        if _is_vector(array, d):
            hint = "; is A transposed?"
        elif name == "y" and array.ndim == 2 and len(array) == rows:
            hint = "; recover_many takes several columns"
        raise ValueError(
            f"{name} has shape {array.shape}, but A ({rows} x {d}) makes measurements of shape "
            f"{shape}{hint}"
        )

    def _require_finite_where_weighted(
        self, name: str, values: Array, shape: tuple[int, ...]
    ) -> None:
        if self.weights is not None:
            values = np.where(self.weights > 0, values.T, 0).T
        validation.require_finite(name, values.reshape(shape))


def _is_vector(array: Array, length: int) -> bool:
    return array.size == length and np.squeeze(array).ndim <= 1
