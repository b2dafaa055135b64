"""What a report says, apart from how a terminal or a page shows it."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeAlias

from meanwidth.core.results import Check

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Figures: TypeAlias = Iterator[tuple[str, "Figure"]]

# Longer tables belong in a data file.
MOST_ROWS = 200

_NUMERIC = re.compile(r"[-+]?(\d|inf)[\d.,e%j+\- ]*( ± .*)?|-|")


@dataclass(frozen=True)
class Section:
    """A table. `total` counts its rows, of which `rows` may be only the first."""

    title: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    total: int
    note: str = ""
    bars: tuple[float, ...] = ()
    """A share for each row, which a terminal draws in place of a figure."""

    def is_numeric(self, column: int) -> bool:
        return bool(self.header) and all(_NUMERIC.fullmatch(row[column]) for row in self.rows)


@dataclass
class Summary:
    title: str
    verdict: str
    """The one thing that a reader should take away."""
    ok: bool = True
    notes: tuple[str, ...] = ()
    wide: bool = False
    """Whether the tables need a page's whole width."""
    sections: tuple[Section, ...] = ()

    def add(
        self, title: str, rows: Iterable[Sequence[Any]], header: Sequence[str] = (), **more: Any
    ) -> None:
        """Add a table, unless it has no rows. `more` holds further fields of its `Section`."""
        if listed := list(rows):
            shown = tuple(tuple(map(written, row)) for row in listed[:MOST_ROWS])
            more.setdefault("total", len(listed))
            self.sections += (Section(title, tuple(header), shown, **more),)

    def add_facts(self, title: str, values: dict[str, Any]) -> None:
        """Add labelled values, without those that are None."""
        self.add(title, [pair for pair in values.items() if pair[1] is not None])

    def add_checks(self, checks: Sequence[Check]) -> None:
        doubts = [("DOUBT", c.code, f"{c.message} {c.remedy}") for c in checks if not c.passed]
        mark = ("passed", "") if doubts else ("passed",)
        self.add("Checks", [*doubts, *((*mark, check.message) for check in checks if check.passed)])


def in_doubt(doubts: Iterable[Check]) -> str:
    return f"In doubt ({', '.join(dict.fromkeys(doubt.code for doubt in doubts))})."


def written(value: Any, digits: int = 6) -> str:
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if stderr := getattr(value, "stderr", 0):
        return f"{value:.3g} ± {stderr:.1g}"
    return f"{value:.{digits}g}" if isinstance(value, Real | complex) else str(value)


def rounded(value: Any) -> str:
    """Write a value with the three digits that a prediction or a measured share supports."""
    return written(value, 3)


def set_name(within: Any) -> str:
    if within is None or (within.is_subspace and within.support_mask is None):
        return "the whole space"
    return re.sub(r"\d+\.\d{7,}", lambda long: f"{float(long[0]):.7g}", repr(within))
