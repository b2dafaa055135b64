"""The cells of a text table or a spreadsheet, row by row, before any meaning is given to them."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import charset_normalizer

from meanwidth.files import cells
from meanwidth.files.cells import Cell
from meanwidth.files.memory import require_memory
from meanwidth.files.names import folded
from meanwidth.files.sources import BadFile, Source, from_extra, note

# Enough rows to reach the numbers below any title.
HEAD_ROWS = 50
# Enough of each such row to tell how its cells are separated.
_SAMPLED_CHARACTERS = 300
_SEPARATORS = (",", "\t", ";", "|", " ")
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
# Measured peak memory, as a multiple of the size of the file.
_TEXT_MEMORY, _WORKBOOK_MEMORY = 4, 20
_TOO_LARGE = "Save the numbers as .npy, which is memory-mapped."


class Row(NamedTuple):
    number: int
    """As an editor or a spreadsheet shows it."""
    cells: Sequence[Cell]


@dataclass(frozen=True)
class Grid:
    """`rows()` yields the rows that are not empty. `usual_decimal` is None if there is none."""

    place: str
    rows: Callable[[], Iterator[Row]]
    usual_decimal: str | None


def text_grid(source: Source, *, encoding: str | None, one_column: bool) -> Grid:
    """`one_column` says that a line such as 1,5 is expected to hold one number, not two."""
    require_memory(f"Reading {source.path}", _TEXT_MEMORY * source.path.stat().st_size, _TOO_LARGE)
    decoded = charset_normalizer.from_bytes(
        source.path.read_bytes(),
        cp_isolation=[encoding] if encoding else _ENCODINGS,
        threshold=float("inf"),  # tables of numbers look like noise to the default
    ).best()
    if decoded is None:
        raise BadFile(f"{source.path} is not text in the encoding {encoding}")
    data = decoded.output("utf_8")

    def lines() -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")

    head = list(itertools.islice(filter(str.strip, lines()), HEAD_ROWS))
    separator = _separator([line[:_SAMPLED_CHARACTERS] for line in head])
    if one_column and separator == "," and _is_column_with_decimal_commas(head):
        note(f"{source.path}: read as one column with decimal commas")
        separator = ";"

    def rows() -> Iterator[Row]:
        reader = _reader(lines(), separator)
        try:
            yield from _filled(Row(reader.line_num, found) for found in reader)
        except csv.Error as error:
            raise BadFile(
                f"{source.path}, row {reader.line_num}: {error}; is a quotation mark left open?"
            ) from None

    return Grid(str(source.path), rows, "," if separator == ";" else ".")


def _reader(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _separator(lines: list[str]) -> str:
    """The separator that leaves the most digits inside numbers, and then the most numbers."""

    def score(separator: str) -> tuple[int, int]:
        found = itertools.chain.from_iterable(_reader(lines, separator))
        numbers = [cell for cell in found if cells.is_number(cell)]
        return sum(map(str.isdigit, "".join(numbers))), len(numbers)

    # A space in one stray cell must not split a single column in two.
    spaced = 2 * sum(" " in line.strip() for line in lines) > len(lines)
    return max((s for s in _SEPARATORS if s != " " or spaced), key=score)


def _is_column_with_decimal_commas(lines: list[str]) -> bool:
    """Whether the lines hold numbers such as 1,5 that are not a row count and a value."""
    body = list(itertools.dropwhile(lambda line: "," not in line, lines))
    if len(lines) < 2 or not body or not all(cells.to_number(n, ",") is not None for n in body):
        return False
    before_commas = [line.partition(",")[0].strip() for line in body]
    counts = [list(map(str, range(first, first + len(body)))) for first in (0, 1)]
    return before_commas not in counts and not any(re.search('[."]', line) for line in body)


def workbook_grid(source: Source, wanted: Sequence[str]) -> Grid:
    """The sheet that `source` names, or the only one with numbers and the `wanted` columns."""
    size = source.path.stat().st_size
    require_memory(f"Reading {source.path}", _WORKBOOK_MEMORY * size, _TOO_LARGE)
    openpyxl = from_extra("openpyxl", source.path)
    with source.path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        heads = {
            sheet.title: [
                cell
                for row in itertools.islice(_sheet_rows(sheet), HEAD_ROWS)
                for cell in row.cells
            ]
            for sheet in book.worksheets
        }
        titles = [title for title, head in heads.items() if any(map(cells.is_number, head))]
        asked = set(map(folded, wanted))
        fitting = [t for t in titles if asked <= {folded(str(cell)) for cell in heads[t]}]
        title = source.choose(list(heads) if source.part else fitting or titles, "sheet")
        if len(titles) > 1 and source.part is None:
            note(f"{source.path}: read the sheet {title!r}")
        rows = list(_sheet_rows(book[title]))
    return Grid(f"{source.path}, sheet {title!r}", rows.__iter__, None)


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs record a smaller range than they fill
    values = enumerate(sheet.iter_rows(values_only=True), start=1)
    return _filled(Row(number, list(map(_as_cell, found))) for number, found in values)


def _as_cell(value: Any) -> Cell:
    if value is None:
        return ""
    return value if type(value) in (int, float) else str(value)


def _filled(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if not all(map(cells.is_empty, row.cells)))
