"""The cells of a text table or a spreadsheet, row by row, before any meaning is given to them."""

import csv
import io
import itertools
import math
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import charset_normalizer
import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.memory import require_memory
from meanwidth.files import cells
from meanwidth.files.cells import Cell
from meanwidth.files.names import folded
from meanwidth.files.sources import BadFile, Source, from_extra, note

# Enough rows to reach the numbers below any title.
HEAD_ROWS = 50
# Enough of each such row to tell how its cells are separated.
_SAMPLED_CHARACTERS = 300
_SEPARATORS = (",", "\t", ";", "|", " ")
_SWAPPED_MARKS = bytes.maketrans(b",.", b".,")
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
# Typical peak memory, as a multiple of the size of the file.
_TEXT_MEMORY, _WORKBOOK_MEMORY = 4, 20
_TOO_LARGE = "Save the numbers as .npy, which is memory-mapped."


class Row(NamedTuple):
    number: int
    """As an editor or a spreadsheet shows it."""
    cells: Sequence[Cell]


class Grid(ABC):
    place: str
    usual_decimal: str | None = None
    """The decimal mark of files like this one, if they have a usual one."""
    only_decimal: str | None = None
    """The decimal mark, if no cell can hold the other."""

    @abstractmethod
    def rows(self) -> Iterator[Row]:
        """The rows that are not empty."""

    def in_bulk(self, first: Row, wanted: Sequence[int], decimal: str) -> tuple[Array, Row] | None:
        """The rows from `first` on as a matrix, and the last of them; None if that is not simple.

        Where a column is not `wanted`, the matrix holds the length of each cell.
        """
        return None


class TextGrid(Grid):
    """`one_column` says that a line such as 1,5 is expected to hold one number, not two."""

    def __init__(self, source: Source, *, encoding: str | None, one_column: bool) -> None:
        self.place = str(source.path)
        size = source.path.stat().st_size
        require_memory(f"Reading {source.path}", _TEXT_MEMORY * size, _TOO_LARGE)
        decoded = charset_normalizer.from_bytes(
            source.path.read_bytes(),
            cp_isolation=[encoding] if encoding else _ENCODINGS,
            # Numbers show no language, so nothing is sampled: the first valid encoding is taken.
            threshold=math.inf,
            steps=1,
            chunk_size=1,
        ).best()
        if decoded is None:
            raise BadFile(f"{source.path} is not text in the encoding {encoding}")
        self._utf8 = decoded.output("utf_8")
        head = list(itertools.islice(filter(str.strip, _lines(self._utf8)), HEAD_ROWS))
        self._separator = _separator([line[:_SAMPLED_CHARACTERS] for line in head])
        if one_column and self._separator == "," and _is_column_with_decimal_commas(head):
            note(f"{source.path}: read as one column with decimal commas")
            self._separator = ";"
        self.usual_decimal = "," if self._separator == ";" else "."
        if self._separator == "," and b'"' not in self._utf8:
            self.only_decimal = "."

    def rows(self) -> Iterator[Row]:
        reader = _reader(_lines(self._utf8), self._separator)
        try:
            yield from _filled(Row(reader.line_num, found) for found in reader)
        except csv.Error as error:
            raise BadFile(
                f"{self.place}, row {reader.line_num}: {error}; is a quotation mark left open?"
            ) from None

    def in_bulk(self, first: Row, wanted: Sequence[int], decimal: str) -> tuple[Array, Row] | None:
        if decimal == self._separator:
            return None
        try:
            matrix = np.loadtxt(
                _lines(self._utf8 if decimal == "." else self._utf8.translate(_SWAPPED_MARKS)),
                delimiter=self._separator.strip(" ") or None,
                skiprows=first.number - 1,
                converters=dict.fromkeys({*range(len(first.cells))} - {*wanted}, len),
                comments=None,
                quotechar='"',
                ndmin=2,
            )
        except ValueError:
            return None
        if matrix.shape[1] != len(first.cells) or not np.isfinite(matrix).all():
            return None
        filled = ((n, line) for n, line in enumerate(_lines(self._utf8), 1) if not line.isspace())
        number, line = deque(filled, maxlen=1).pop()
        return matrix, Row(number, next(_reader([line], self._separator)))


def _lines(utf8: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(utf8), "utf-8")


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


class WorkbookGrid(Grid):
    """The sheet that `source` names, or the only one with numbers and the `wanted` columns."""

    def __init__(self, source: Source, wanted: Sequence[str]) -> None:
        size = source.path.stat().st_size
        require_memory(f"Reading {source.path}", _WORKBOOK_MEMORY * size, _TOO_LARGE)
        openpyxl = from_extra("openpyxl", source.path)
        with source.path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            heads = {sheet.title: _head_cells(sheet) for sheet in book.worksheets}
            titles = [title for title, head in heads.items() if any(map(cells.is_number, head))]
            asked = set(map(folded, wanted))
            fitting = [t for t in titles if asked <= {folded(str(cell)) for cell in heads[t]}]
            title = source.choose(list(heads) if source.part else fitting or titles, "sheet")
            self._rows = list(_sheet_rows(book[title]))
        if len(titles) > 1 and source.part is None:
            note(f"{source.path}: read the sheet {title!r}")
        self.place = f"{source.path}, sheet {title!r}"

    def rows(self) -> Iterator[Row]:
        return iter(self._rows)


def _head_cells(sheet: Any) -> list[Cell]:
    return [cell for row in itertools.islice(_sheet_rows(sheet), HEAD_ROWS) for cell in row.cells]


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
