"""How the columns of a data frame become the columns of A, and two classes become 0 and 1."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from meanwidth.core import frames
from meanwidth.core.arrays import Array
from meanwidth.core.caching import cached_property
from meanwidth.core.memory import require_memory

# Text of these forms is a date, a time, or a number with a sign or unit such as $5 or 1.5 kg.
_DATE = r"\d+[-/.](\d+|[a-z]{3})[-/.]\d+.*|\d{4}-[01]\d|\d+:\d\d.*|(\d+\.? \w+|\w+\.? \d+),? \d{4}"
_QUANTITY = re.compile(rf"{_DATE}|\W*\d[\d.,' ]*(\W*| \S+|[.,]\d+\S+)", re.IGNORECASE)
# Text with more values than this, most of them in one row only, is more likely a remark or a name.
_MANY_CATEGORIES = 20


class ReadingNote(UserWarning):
    """A reader left something out, or chose between two readings."""


def note(message: str) -> None:
    warnings.warn(message, ReadingNote, stacklevel=2)


@dataclass(frozen=True)
class Encoding:
    """Treatment coding: each category of a column but its first has an indicator of its own.

    Attributes:
        columns: The columns of the table that are used, in order.
        categories: The categories of each column that has any. The first is the baseline.
        complete: The column whose baseline has an indicator too, in place of an intercept.
        left_out: The columns that only name the rows.
    """

    columns: tuple[str, ...]
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)
    complete: str | None = None
    left_out: tuple[str, ...] = ()

    @classmethod
    def of(cls, frame: Any, intercept: bool) -> Self | None:
        """The encoding whose indicators are independent; None if this is not a data frame."""
        if (names := frames.column_names(frame)) is None:
            return None
        if not (doubtful := frames.doubtful_columns(frame)):
            return cls(names)
        frame, categories, left_out = frames.as_pandas(frame), {}, []
        for j, (_, column) in zip(
            doubtful, frames.in_memory(frame.iloc[:, doubtful]).items(), strict=True
        ):
            if found := _categories(names[j], column):
                categories[names[j]] = found
            elif found is not None:
                left_out.append(names[j])
                note(f"the column {names[j]!r} only names the rows, and is left out")
        needs_constant = categories and not (intercept or _has_constant(frame))
        complete = next(iter(categories)) if needs_constant else None
        columns = tuple(name for name in names if name not in left_out)
        return cls(columns, categories, complete, tuple(left_out))

    @cached_property
    def sources(self) -> tuple[str, ...]:
        """For each column of A, the column of the table that it comes from."""
        return tuple(column for column in self.columns for _ in self._names_from(column))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each column of A. That of an indicator reads `column=category`."""
        if not self.categories:
            return self.columns
        return tuple(name for column in self.columns for name in self._names_from(column))

    def _names_from(self, column: str) -> list[str]:
        if column not in self.categories:
            return [column]
        return [f"{column}={each}" for each in self.categories[column][column != self.complete :]]

    @property
    def is_plain(self) -> bool:
        """Whether the columns of A are those of the table, unchanged."""
        return not self.categories and not self.left_out

    def apply(self, frame: Any) -> Any:
        """A data frame with the columns of A, from one that has those of the table by name."""
        if (given := frames.column_names(frame)) is None:
            return frame
        if given == self.columns and not self.categories:
            return frame
        frame = frames.as_pandas(frame).iloc[:, _places("A", given, self.columns)]
        if not frames.is_distributed(frame):
            return self._with_indicators(frame)
        from dask.dataframe.utils import make_meta

        meta = self._with_indicators(make_meta(frame))
        return frame.map_partitions(self._with_indicators, meta=meta)

    def _with_indicators(self, frame: Any) -> Any:
        import pandas as pd

        needed = 8 * len(frame) * len(self.names)
        require_memory("A with its indicators", needed, "Merge categories, or drop their column.")
        frame = frame.set_axis(self.columns, axis=1)
        for name, known in self.categories.items():
            codes, values = pd.factorize(frame[name])
            labels = [*map(_label, values), ""]
            if (places := pd.Index(known).get_indexer(labels)[codes]).min(initial=0) < 0:
                label = labels[codes[places.argmin()]]
                cause = f"the category {label!r}, which the fit has not seen"
                raise ValueError(
                    f"A has {cause if label else 'a missing value'}, in its column {name!r} at row "
                    f"{places.argmin()}"
                )
            frame[name] = pd.Categorical.from_codes(places, known)
        if self.categories:
            frame = pd.get_dummies(frame, prefix_sep="=", columns=list(self.categories))
        return frame[list(self.names)]

    def order(self, name: str, labels: Sequence[str] | None) -> Array | None:
        """Where each column of A stands among these labels; None to pair them by position.

        The label of a column of the table stands for all of its indicators.
        """
        if labels is None or tuple(labels) == self.names:
            return None
        # The numbers 0, 1, 2, ... that pandas gives by default are no labels beside other names.
        if "0" not in self.names and list(labels) == list(map(str, range(len(labels)))):
            return None
        given, pairs = set(labels), zip(self.names, self.sources, strict=True)
        places = _places(name, labels, [own if own in given else source for own, source in pairs])
        if unknown := given - {*self.names, *self.columns, *self.left_out}:
            raise ValueError(f"{name} has the label {min(unknown)!r}, but A has no such column")
        return np.array(places)


def _places(name: str, labels: Sequence[str], wanted: Sequence[str]) -> list[int]:
    counts, places = Counter(labels), {label: j for j, label in enumerate(labels)}
    for label in wanted:
        if counts[label] != 1:
            found = "more than one" if counts[label] else "no"
            raise ValueError(f"{name} has {found} {label!r}, and columns are matched by name")
    return [places[label] for label in wanted]


def are_words(values: Collection[Any]) -> bool:
    """Whether these distinct values are text, with no number in it and few dates or amounts."""
    if not all(isinstance(value, str) and not frames.is_number(value) for value in values):
        return False
    return 2 * sum(bool(_QUANTITY.fullmatch(value.strip())) for value in values) < len(values)


def _categories(name: str, column: Any) -> tuple[str, ...] | None:
    """The categories in a column; () if it only names the rows, and None if it holds neither."""
    import pandas as pd

    column = column.dropna()
    if str(column.dtype).startswith(("category", "dictionary")):
        ordered = column if str(column.dtype) == "category" else column.astype(object)
        labels = map(_label, pd.factorize(ordered, sort=True)[1])
        return tuple(dict.fromkeys(filter(None, labels))) or None
    if column.empty or not isinstance(column.iloc[0], str):
        return None
    if not are_words(distinct := column.unique().tolist()):
        return None
    found = sorted(set(map(_label, distinct)) - {""})
    if len(found) == len(column):
        return ()
    if len(found) > max(_MANY_CATEGORIES, len(column) / 2):
        raise ValueError(
            f"A has {len(found)} different texts in the {len(column)} rows of its column {name!r}, "
            "too many for categories; drop the column, or declare it categorical"
        )
    if len({label.casefold().rstrip(".") for label in found}) < len(found):
        note(f"the column {name!r} has categories that differ only in case or a full stop: {found}")
    return tuple(found) or None


def _label(value: Any) -> str:
    """A category as text, which is the same for 1 and 1.0, and for any padding."""
    is_whole = isinstance(value, float | np.floating) and value.is_integer()
    return unicodedata.normalize("NFKC", str(int(value) if is_whole else value)).strip()


def _has_constant(frame: Any) -> bool:
    """Whether the user has added a column of ones, or the like, for an intercept."""
    numbers = frame.select_dtypes(["number", "bool"], exclude=["timedelta", complex]).astype(float)
    low, high = frames.in_memory(numbers.min()), frames.in_memory(numbers.max())
    return bool(((low == high) & (low != 0)).any())


def two_classes(y: Any, weights: Array | None) -> tuple[Any, Any]:
    """The labels that stand for 0 and 1: in the order of a pandas category, or else sorted."""
    import pandas as pd

    is_declared = str(getattr(y, "dtype", "")) == "category"
    labels = pd.Categorical(y) if is_declared else _class_labels(y)
    if weights is not None and len(labels) == weights.size:
        labels = labels[weights > 0]
    found = pd.factorize(labels if is_declared else labels.ravel(), sort=True)[1]
    found = [label.item() if isinstance(label, np.generic) else label for label in found]
    if len(found) != 2:
        count = "only one class" if len(found) == 1 else f"{len(found)} classes"
        shown = ", ".join([*map(repr, found[:4]), *["..."] * (len(found) > 4)])
        raise ValueError(f"y has {count} ({shown}), but the logistic model needs two")
    return found[0], found[1]


def class_numbers(y: Any, classes: tuple[Any, Any]) -> Array:
    """0 or 1 for each label in y, and NaN for any other."""
    import pandas as pd

    codes, found = pd.factorize((labels := _class_labels(y)).ravel())
    numbers = [classes.index(label) if label in classes else np.nan for label in found]
    return np.array([*numbers, np.nan])[codes].reshape(labels.shape)


def _class_labels(y: Any) -> Array:
    """Beside text, NumPy would turn a NaN of a list into the word "nan"."""
    if np.ma.isMaskedArray(y):
        return np.ma.filled(y.astype(object), np.nan)
    return np.asarray(y, None if hasattr(y, "dtype") else object)
