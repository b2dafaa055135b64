"""Where the names and the numbers stand in a grid of cells."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from meanwidth.files import cells
from meanwidth.files.cells import Cell
from meanwidth.files.grids import Row
from meanwidth.files.names import folded

# Enough cells of a row to tell names from numbers.
_SAMPLED_CELLS = 40
# A row of whole numbers hardly counts 0, 1, 2, ... this far by chance.
_TELLING_COUNT = 5
# At the top of a single column, "about 1.5" is a value to complain of, and not a name.
_SPOILT_NUMBER = re.compile(r"(?<![\w.])\d+[.,]\d")


@dataclass(frozen=True)
class Layout:
    """Positions count the nonempty rows, and the cells of a row, from 0."""

    title_rows: int
    names: tuple[str, ...] | None
    """One for each of `columns`, from the row below the title; None if there is no header."""
    columns: tuple[int, ...]
    label_column: int | None
    """A first column that labels the rows, and is not among `columns`."""

    @property
    def first_data_row(self) -> int:
        return self.title_rows + (self.names is not None)


def find_layout(head: Sequence[Row], wanted: Sequence[str], header: bool | None) -> Layout:
    """The layout of a table that begins with these rows.

    `wanted` holds names that the user expects in the header. `header` says whether there is one,
    where the user has said so.
    """
    rows = [row.cells for row in head]
    first_data = next((i for i, row in enumerate(rows) if _holds_data(row, rows[-1])), len(rows))
    if (
        first_data
        and _filled(rows[-1]) == 1
        and _SPOILT_NUMBER.search(str(rows[first_data - 1][0]))
    ):
        first_data -= 1
    at = None if header is False else _find_header(rows, first_data, wanted)
    if at is None and header:
        at = min(first_data, len(rows) - 1)
    if at is None:
        return _without_header(rows, first_data)
    names = {j: _name(cell) for j, cell in enumerate(rows[at]) if not cells.is_empty(cell)}
    left = min(names)
    below = [row[left - 1] for row in rows[at + 1 :] if 0 < left <= len(row)]
    has_labels = not all(map(cells.is_empty, below)) and not any(map(cells.is_fraction, below))
    if names[left] == "#" and len(names) > _filled(rows[-1]):  # numpy.savetxt's "# a b c"
        names = {j - 1: name for j, name in names.items() if j != left}
    names[left] = names[left].removeprefix("# ")
    return Layout(at, tuple(names.values()), tuple(names), left - 1 if has_labels else None)


def _find_header(rows: list[Sequence[Cell]], first_data: int, wanted: Sequence[str]) -> int | None:
    asked = set(map(folded, wanted))
    upper = range(min(first_data + 1, len(rows)))
    naming = [i for i in upper if _mentions(rows[i], asked)]
    if not naming and all(map(cells.is_text, asked)) and asked:  # a title may look like data
        naming = [i for i, row in enumerate(rows) if _mentions(row, asked)][:1]
    if naming:
        return max(reversed(naming), key=lambda i: _filled(rows[i]))
    if first_data + 1 < len(rows) and _is_numbered_header(rows[first_data], rows[first_data + 1]):
        return first_data
    wide = [i for i in range(first_data) if _filled(rows[i]) >= max(1, _filled(rows[-1]) - 1)]
    width = _filled(rows[-1])
    return max(reversed(wide), key=lambda i: min(_filled(rows[i]), width), default=None)


def _mentions(row: Sequence[Cell], folded_names: set[str]) -> bool:
    return any(folded(str(cell)).removeprefix("# ") in folded_names for cell in row)


def _is_numbered_header(row: Sequence[Cell], below: Sequence[Cell]) -> bool:
    """Whether the row is the 0, 1, 2, ... that pandas writes above unnamed columns."""
    names = [_name(cell) for cell in row]
    if names[:1] == [""] and len(names) > 1:
        return names[1:] == list(map(str, range(len(names) - 1))) and not cells.is_empty(below[0])
    if len(names) < 2 or names != list(map(str, range(len(names)))):
        return False
    unlike_data = len(names) >= _TELLING_COUNT and _name(below[0]) != str(len(names))
    return unlike_data or all(map(cells.is_fraction, below))


def _without_header(rows: list[Sequence[Cell]], first_data: int) -> Layout:
    title_rows = first_data if first_data < len(rows) else 0
    body = rows[title_rows:]
    used = [j for row in body for j in _ends(row)]
    left, right = min(used), max(used)
    only = body[0] if len(body) == 1 else None
    labelled = only is not None and cells.is_text(only[left]) and cells.is_number(only[right])
    columns = tuple(range(left + labelled, right + 1))
    return Layout(title_rows, None, columns, left if labelled else None)


def _holds_data(row: Sequence[Cell], last: Sequence[Cell]) -> bool:
    """Whether the row has no text, or is about as wide and as numeric as the last one seen."""
    if not _count(cells.is_text, row):
        return True
    numeric = 2 * _count(cells.is_number, row) > _count(cells.is_number, last)
    return numeric and 2 * _filled(row) > _filled(last)


def _count(test: Callable[[Cell], bool], row: Sequence[Cell]) -> int:
    half = _SAMPLED_CELLS // 2
    return sum(map(test, row if len(row) <= _SAMPLED_CELLS else [*row[:half], *row[-half:]]))


def _filled(row: Sequence[Cell]) -> int:
    return len(row) - sum(map(cells.is_empty, row))


def _ends(row: Sequence[Cell]) -> tuple[int, int]:
    """The positions of the first and last cells that are not empty."""
    first, last = (
        next(j for j in order if not cells.is_empty(row[j]))
        for order in (range(len(row)), reversed(range(len(row))))
    )
    return first, last


def _name(cell: Cell) -> str:
    return str(cell).strip()
