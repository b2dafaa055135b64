"""Sets written as text, for the command line and for study files.

The form is `name:argument,argument,...`, with the arguments of the set's constructor in order or
by name: `sparse:10`, `box:0,1`, `l1:2.5,weights=w.npy,nonnegative`, `lowrank:shape=20x30`.
Sets that are joined by `&` make their intersection.
"""

import inspect
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from meanwidth import sets
from meanwidth.core.arrays import Array
from meanwidth.core.encoding import note
from meanwidth.files.arrays import read_array
from meanwidth.files.names import folded, listing, position_of

# Each name's set, and an example that error messages show.
SETS: dict[str, tuple[type[sets.Set], str]] = {
    "none": (sets.WholeSpace, "none"),
    "sparse": (sets.Sparse, "sparse:10,nonnegative,keep=0+3"),
    "l1": (sets.L1Ball, "l1:2.5,nonnegative,weights=w.npy"),
    "l2": (sets.L2Ball, "l2:2.5"),
    "box": (sets.Box, "box:0,1"),
    "nonnegative": (sets.NonNegative, "nonnegative"),
    "simplex": (sets.Simplex, "simplex:1"),
    "support": (sets.Support, "support:mask.png,nonnegative"),
    "groupball": (sets.GroupBall, "groupball:2.5,groups=labels.csv"),
    "groupsparse": (sets.GroupSparse, "groupsparse:3,groups=labels.csv"),
    "nuclear": (sets.NuclearBall, "nuclear:2.5,shape=20x30"),
    "lowrank": (sets.LowRank, "lowrank:2,shape=20x30"),
    "tv": (sets.TotalVariation, "tv:2.5,shape=20x30"),
    "transformed": (sets.Transformed, "transformed:l1:2.5,W=w.npy"),
}
_CLASS_NAMES = {kind.__name__.lower(): name for name, (kind, _) in SETS.items()}


def parse_set(
    text: str,
    *,
    d: int | None = None,
    names: Sequence[str] | None = None,
    read: Callable[..., Array] = read_array,
) -> sets.Set | None:
    """The set that `text` describes; None for the whole space. A size left out is None.

    Args:
        text: Such as `sparse:10` or `l1`.
        d: The number of entries of the signal, which `groups=5` (runs of five entries) needs.
        names: The name of each entry, so that `keep` can name them.
        read: Reads an argument that is a file, as `read_array` does.
    """
    # An ampersand that no set follows is part of the name of a file or a column.
    for place in (found.start() for found in re.finditer("&", text)):
        if _names(text[place + 1 :])[1] in SETS:
            halves = text[:place].strip(), text[place + 1 :].strip()
            first, second = (parse_set(half, d=d, names=names, read=read) for half in halves)
            return first & second if first and second else first or second
    written, name = _names(text)
    listed = text[len(written) + 1 :]
    if name not in SETS:
        raise ValueError(f"unknown set {written!r}; the sets are {', '.join(SETS)}")
    kind, example = SETS[name]
    try:
        given = _bind(kind, listed)
    except TypeError as error:
        raise ValueError(f"set {text!r}: {error}; an example is {example}") from None
    values = _Values(d, names, read)
    try:
        within = kind(**{key: values.convert(key, value) for key, value in given.items()})
    except (TypeError, ValueError) as error:
        raise ValueError(f"set {text!r}: {error}") from None
    return None if name == "none" else within


def _names(text: str) -> tuple[str, str]:
    """The name at the start of the text, as it is written and as `SETS` would have it."""
    written = re.split("[:,&]", text)[0]
    name = re.sub(r"[\s_-]", "", written).lower()
    return written, _CLASS_NAMES.get(name, name)


def _bind(kind: type[sets.Set], listed: str) -> dict[str, str]:
    """The text of each argument of the constructor that is given."""
    signature = inspect.signature(kind)
    in_order, by_name = [], {}
    for argument in map(str.strip, listed.split(",") if listed.strip() else []):
        key, equals, value = map(str.strip, argument.partition("="))
        if key in by_name:
            raise TypeError(f"{key} is given twice")
        if equals:
            by_name[key] = value
        elif key == "nonnegative":
            by_name[key] = "true"
        else:
            in_order.append(argument)
    if hasattr(kind, "size_field") and not in_order:
        by_name.setdefault(kind.size_field, "")
    return signature.bind(*in_order, **by_name).arguments


@dataclass(frozen=True)
class _Values:
    """Turns the text of an argument into its value."""

    d: int | None
    names: Sequence[str] | None
    read: Callable[..., Array]

    def convert(self, key: str, text: str) -> Any:
        match key:
            case "nonnegative":
                return {"true": True, "false": False}.get(text.lower(), text)
            case "shape":
                return parse_shape(text)
            case "within":
                return parse_set(text, d=self.d, names=self.names, read=self.read)
            case "W":
                return self.read(text)
            case "keep":
                return [self._entry(entry) for entry in text.split("+")]
            case "groups":
                return self._groups(text)
            case "mask":
                return self._mask(text)
            case "weights" | "lower" | "upper":
                return self._numbers(text)
        return _number(key, text) if text else None

    def _numbers(self, text: str) -> Any:
        """One number, several joined by +, or a file."""
        try:
            numbers = [float(entry) for entry in re.split(r"(?<=[^eE])\+", text)]
        except ValueError:
            return self.read(text)
        return numbers if len(numbers) > 1 else numbers[0]

    def _mask(self, text: str) -> Array:
        mask = np.asarray(self._numbers(text))
        if np.unique(mask[mask != 0]).size > 1:
            raise ValueError("mask must hold 0 outside the support and one other value inside it")
        return mask != 0

    def _entry(self, entry: str) -> int | str:
        """An index, or the name of a column of categories, which stands for all its indicators."""
        if self.names is not None:
            for column, is_indicator, _ in (name.partition("=") for name in self.names):
                if is_indicator and folded(column) == folded(entry) and entry not in self.names:
                    return column
            return position_of(entry, self.names, "keep")
        if not entry.strip().isdecimal():
            raise ValueError(f"keep takes indices from 0 when columns have no names, not {entry!r}")
        return int(entry)

    def _groups(self, text: str) -> Any:
        if not text.isdecimal():
            if "+" in text and "." not in text:
                return text.split("+")
            labels = self.read(text, labels=True).ravel()
            return self._written_labels(labels) if labels.dtype.kind == "U" else labels
        if self.d is None or int(text) == 0:
            raise ValueError("groups as a number needs a known dimension and must be at least 1")
        return np.arange(self.d) // int(text)

    def _written_labels(self, written: Array) -> Array:
        """The labels in a file, without the name of their column or any stray empty rows."""
        written = np.array([unicodedata.normalize("NFKC", label) for label in written])
        for labels in (written, written[written != ""]):
            # A column's name looks like one more label, which no entry shares.
            labels = labels[int(labels.size - 1 == self.d and labels[0] not in labels[1:]) :]
            if labels.size == self.d:
                break
        if "" in labels:
            raise ValueError(f"the label of entry {labels.tolist().index('')} is missing")
        if len(distinct := sorted(set(labels.tolist()))) > len(set(map(folded, distinct))):
            note(f"labels that differ only in case are different groups: {listing(distinct)}")
        return labels


def _number(key: str, text: str) -> float:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        raise ValueError(f"{key} must be a number, not {text!r}") from None


def parse_shape(text: str) -> tuple[int, ...]:
    """The shape written as `20x30`."""
    sides = re.split(r"[xX,]", text)
    if not all(side.strip().isdecimal() for side in sides):
        raise ValueError(f"a shape is written like 20x30, not {text!r}")
    return tuple(map(int, sides))
