"""The cells of a text table or a spreadsheet, before any meaning is given to them."""

import csv
import itertools
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from mmap import ACCESS_READ, mmap
from typing import Any, NamedTuple, TextIO

import charset_normalizer
import numpy as np

from meanwidth.core.encoding import note
from meanwidth.core.memory import require_memory
from meanwidth.files import cells
from meanwidth.files.cells import Cell
from meanwidth.files.names import folded
from meanwidth.files.sources import BadFile, Source, from_extra

# This many rows reach the numbers below any title.
HEAD_ROWS = 50
# This much of each such row tells how its cells are separated.
_SAMPLED_CHARACTERS = 300
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_UTF8 = "utf_8_sig"  # This reads UTF-8 with a byte-order mark or without one.
_PLAIN_LINE = re.compile(rb'(?:[^"\r\n]|(?<! )"[^"\r\n]*")++\r?\n')
# From this many columns on, parsing in pieces costs more than it saves.
_WIDE = 1000
# Reading needs about this much memory, as a multiple of the size of the file.
_TEXT_MEMORY, _WORKBOOK_MEMORY = 4, 20
_TOO_LARGE = "Save the numbers as .npy, which is memory-mapped."


class Row(NamedTuple):
    number: int
    """The rows count from 1, as a spreadsheet shows them."""
    cells: Sequence[Cell]


class TextGrid:
    """`one_column` says that a line such as 1,5 is expected to hold one number, not two."""

    def __init__(self, source: Source, encoding: str | None, one_column: bool) -> None:
        self._path, self.place, size = source.path, str(source.path), source.path.stat().st_size
        require_memory(f"Reading {source.path}", _TEXT_MEMORY * size, _TOO_LARGE)
        with self._path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
            self._encoding = _encoding_of(content, encoding, self.place)
            with self._open() as lines:
                head = list(itertools.islice(filter(str.strip, lines), HEAD_ROWS))
            self._separator = _separator([line[:_SAMPLED_CHARACTERS] for line in head])
            if one_column and self._separator == "," and _is_column_with_decimal_commas(head):
                note(f"{source.path}: read as one column with decimal commas")
                self._separator = ";"
            self.usual_decimal: str | None = "," if self._separator == ";" else "."
            # Between commas, only a cell in quotation marks can hold a comma.
            other_mark = {",": b'"', ";": b"."}.get(self._separator, b",")
            self.lacks_other_mark = content.find(other_mark) < 0
            self._is_plain = self._encoding == _UTF8 and bool(_PLAIN_LINE.match(content))
        # R labels each row with a word or its number, which it quotes unless it is told not to.
        first = head[-1].split()[0] if head else ""
        is_label = cells.is_text(first) or first == str(len(head) - 1)
        self.may_be_from_r = first.startswith('"') or (self._separator.isspace() and is_label)

    def _open(self) -> TextIO:
        return self._path.open(encoding=self._encoding)

    def rows(self) -> Iterator[Row]:
        """The rows that are not empty."""
        with self._open() as lines:
            yield from _filled_rows(_reader(lines, self._separator))

    def frame(self, first: int, width: int, decimal: str | None) -> Any:
        """The rows from number `first` on. A column of plain numbers is parsed, given a mark."""
        import pandas as pd

        # Before version 3.1, pandas may get the last digit wrong unless it is told otherwise.
        old = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
        # pandas uses several threads only on a file that it opens itself. It must then skip the
        # top of the file too, which it miscounts after odd quotation marks or line ends.
        by_name = self._is_plain and first <= 2

        def parsed(width: int) -> Any:
            mixed_types = warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning)
            with self._open() as lines, mixed_types:
                top = list(itertools.islice(_reader(lines, self._separator), first - 1))
                return pd.read_csv(
                    self._path if by_name else lines,
                    sep=self._separator,
                    skipinitialspace=True,
                    skiprows=len(top) if by_name else 0,
                    skip_blank_lines=False,
                    names=range(width),
                    low_memory=width < _WIDE,
                    dtype=None if decimal else str,
                    decimal=decimal or ".",
                    keep_default_na=False,
                    na_values=[""],
                    **({"float_precision": "round_trip"} if old else {}),
                )

        try:
            frame = parsed(width)
        except pd.errors.ParserError:  # A row far down may be longer than all those above it.
            with self._open() as lines:
                frame = parsed(max(map(len, _reader(lines, self._separator))))
        frame.index += first
        return frame


def _encoding_of(content: mmap, stated: str | None, place: str) -> str:
    if not stated and np.frombuffer(content, np.uint8).max() < 128:
        return _UTF8  # This saves a copy of a large file.
    allowed = [stated] if stated else _ENCODINGS
    # Numbers show no language, so nothing is sampled: the first valid encoding is taken.
    found = charset_normalizer.from_bytes(
        content[:], cp_isolation=allowed, threshold=math.inf, steps=1, chunk_size=1
    ).best()
    if found is None:
        raise BadFile(f"{place} is not text in the encoding {stated}")
    return _UTF8 if found.encoding == "utf_8" else found.encoding


def _reader(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _separator(lines: list[str]) -> str:
    """The separator that leaves the most digits inside numbers, and then the most numbers.

    In a table of words alone, it is one that splits the last lines alike.
    """

    def score(separator: str) -> tuple[int, int, bool]:
        rows = list(_reader(lines, separator))
        numbers = list(filter(cells.is_number, itertools.chain(*rows)))
        widths = set(map(len, rows[len(rows) // 2 :]))
        alike = not numbers and separator != " " and len(widths) == 1 and widths != {1}
        return sum(map(str.isdigit, "".join(numbers))), len(numbers), alike

    # A space in one stray cell must not split a single column in two.
    spaced = 2 * sum(" " in line.strip() for line in lines) > len(lines)
    return max(",\t;| " if spaced else ",\t;|", key=score)


def _is_column_with_decimal_commas(lines: list[str]) -> bool:
    """Whether the lines hold numbers such as 1,5 that are not a row count and a value."""
    body = list(itertools.dropwhile(lambda line: "," not in line, lines))
    if len(lines) < 2 or not body or not all(cells.to_number(n, ",") is not None for n in body):
        return False
    before_commas = [line.partition(",")[0].strip() for line in body]
    counts = [list(map(str, range(first, first + len(body)))) for first in (0, 1)]
    return before_commas not in counts and not any(re.search('[."]', line) for line in body)


class WorkbookGrid:
    """The sheet that `source` names, or the only one with numbers and the `wanted` columns."""

    usual_decimal, lacks_other_mark, may_be_from_r = None, False, False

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

    def frame(self, first: int, width: int, decimal: str | None) -> Any:
        import pandas as pd

        body = {row.number: row.cells for row in self._rows if row.number >= first}
        frame = pd.DataFrame(list(body.values()), list(body), dtype=object)
        return frame.reindex(columns=range(max(width, frame.shape[1])))


def decimal_mark(grid: TextGrid | WorkbookGrid, first: int) -> str:
    """The mark of the first number that can be read in only one way, or else the usual mark."""
    usual, ambiguous = grid.usual_decimal, None
    for row in () if grid.lacks_other_mark else itertools.islice(grid.rows(), first, None):
        if not re.search("[.,]", "".join([cell for cell in row.cells if isinstance(cell, str)])):
            continue
        for j, cell in enumerate(row.cells):
            with_point, with_comma = (cells.to_number(cell, mark) for mark in cells.DECIMAL_MARKS)
            if (with_point is None) != (with_comma is None):
                return "," if with_point is None else "."
            if with_point != with_comma and not (ambiguous or (usual and usual in str(cell))):
                ambiguous = f"row {row.number}, column {j + 1}: {cell!r}"
    if ambiguous:
        raise BadFile(
            f"{grid.place}, {ambiguous} is ambiguous, since its mark may be a decimal mark or "
            "separate thousands; pass --decimal . or --decimal ,"
        )
    return usual or "."


def _head_cells(sheet: Any) -> list[Cell]:
    return [cell for row in itertools.islice(_sheet_rows(sheet), HEAD_ROWS) for cell in row.cells]


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs record a smaller range than they fill.
    return _filled_rows(list(map(_as_cell, row)) for row in sheet.iter_rows(values_only=True))


def _as_cell(value: Any) -> Cell:
    if value is None:
        return ""
    return value if type(value) in (int, float) else str(value)


def _filled_rows(rows: Iterable[Sequence[Cell]]) -> Iterator[Row]:
    return (Row(n, row) for n, row in enumerate(rows, 1) if not all(map(cells.is_empty, row)))
