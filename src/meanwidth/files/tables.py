"""Tables with named or unnamed columns: CSV and its kin, xlsx and Parquet."""

import itertools
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.files import cells
from meanwidth.files.containers import require_room
from meanwidth.files.grids import HEAD_ROWS, Grid, Row, TextGrid, WorkbookGrid
from meanwidth.files.layout import find_layout
from meanwidth.files.names import listing, position_of
from meanwidth.files.sources import BadFile, Source, from_extra, note

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, ".xlsx", ".xlsm", ".parquet")

_SUMMARY_LABEL = re.compile(r"\s*((grand |sub)?totals?|sum|mean|average)\W*", re.IGNORECASE)
# A total is often rounded to fewer digits than the values above it.
_TOTAL_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Dialect:
    """What the user has said about a table. None leaves it to the file's contents."""

    header: bool | None = None
    decimal: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, *cells.DECIMAL_MARKS):
            raise ValueError(f"--decimal must be . or , but is {self.decimal!r}")


class Table(ABC):
    """Columns are counted from 0, and only those asked for must hold numbers."""

    def __init__(self, place: str, names: Sequence[str] | None, width: int, one_row: bool) -> None:
        self.place, self.names, self.width, self.one_row = place, names, width, one_row
        for name, count in Counter(names or ()).items():
            if count > 1:
                numbers = [str(j + 1) for j, other in enumerate(names or ()) if other == name]
                raise BadFile(
                    f"{place}: columns {' and '.join(numbers)} have the duplicate name {name!r}; "
                    "rename or delete one"
                )

    @abstractmethod
    def numbers(self, columns: Sequence[int]) -> Array:
        """These columns as a matrix."""

    @abstractmethod
    def labels(self, columns: Sequence[int]) -> Array:
        """These columns as a matrix of text."""

    def position(self, name: str) -> int:
        if self.names is None:
            raise BadFile(
                f"{self.place} has no header row that names {name!r}; add one, or pass --header "
                "if the names are numbers"
            )
        return position_of(name, self.names, self.place)

    def _at(self, row: int, column: int) -> str:
        label = column + 1 if self.names is None else repr(self.names[column])
        return f"{self.place}, row {row}, column {label}"


def open_table(
    source: Source, dialect: Dialect, *, wanted: Sequence[str] = (), one_column: bool = False
) -> Table:
    """`wanted` names columns that should be there; `one_column` says that a vector is expected."""
    with source.reading():
        if source.suffix == ".parquet":
            return _ParquetTable(source)
        if source.suffix in TEXT_SUFFIXES:
            grid: Grid = TextGrid(source, encoding=dialect.encoding, one_column=one_column)
        else:
            grid = WorkbookGrid(source, wanted)
    return _CellTable(grid, dialect, wanted)


class _CellTable(Table):
    def __init__(self, grid: Grid, dialect: Dialect, wanted: Sequence[str]) -> None:
        head = list(itertools.islice(grid.rows(), HEAD_ROWS))
        if not head:
            raise BadFile(f"{grid.place} is empty")
        layout = find_layout(head, wanted, dialect.header)
        if layout.first_data_row == len(head):
            raise BadFile(f"{grid.place} has a header but no rows of numbers")
        body = head[layout.first_data_row :]
        super().__init__(grid.place, layout.names, len(layout.columns), len(body) == 1)
        self._first = body[0]
        self._grid, self._layout, self._stated_decimal = (
            grid,
            layout,
            dialect.decimal or grid.only_decimal,
        )
        if layout.title_rows:
            last = head[layout.title_rows - 1].number
            note(f"{self.place}: skipped the title that ends in row {last}")
        if layout.label_column is not None:
            note(f"{self.place}: column {layout.label_column + 1} is taken as labels of the rows")
        if layout.names and all(map(cells.is_number, layout.names)) and not dialect.header:
            note(f"{self.place}: {listing(layout.names)} are taken as names; see --no-header")

    def numbers(self, columns: Sequence[int]) -> Array:
        decimal = self._stated_decimal or self._decimal_mark()
        matrix, last = self._in_bulk(columns, decimal) or self._cell_by_cell(columns, decimal)
        self._refuse_total(last, matrix)
        if self.width == 1 and (empty := last.number - self._first.number + 1 - len(matrix)):
            note(f"{self.place}: skipped {empty} empty row(s), which may be missing values")
        return matrix

    def _in_bulk(self, columns: Sequence[int], decimal: str) -> tuple[Array, Row] | None:
        """Several times as fast as `_cell_by_cell`, but only for a table without a flaw."""
        positions, width = [self._layout.columns[j] for j in columns], len(self._first.cells)
        if width <= self._layout.columns[-1]:
            return None
        found = self._grid.in_bulk(self._first, positions, decimal)
        if found is None or found[0][:, self._unnamed(width)].any():
            return None
        return found[0].take(positions, axis=1), found[1]

    def _cell_by_cell(self, columns: Sequence[int], decimal: str) -> tuple[Array, Row]:
        truths, found = self._truth_columns(columns), []
        for row, picked in self._picked(columns):
            for k in truths:
                picked[k] = cells.truth_digit(picked[k]) or ""
            values = [cells.to_number(cell, decimal) for cell in picked]
            if None in values:
                k = values.index(None)
                raise self._not_a_number(row, columns[k], picked[k], decimal)
            found.append(np.array(values))
        matrix = np.array(found)
        return matrix.astype(np.promote_types(matrix.dtype, float), copy=False), row

    def labels(self, columns: Sequence[int]) -> Array:
        found = []
        for row, picked in self._picked(columns):
            for column, cell in zip(columns, picked, strict=True):
                if cells.is_empty(cell):
                    raise BadFile(f"{self._at(row.number, column)}: {cells.complaint(cell, '.')}")
            found.append([str(cell).strip() for cell in picked])
        return np.array(found)

    def _body(self) -> Iterator[Row]:
        return itertools.islice(self._grid.rows(), self._layout.first_data_row, None)

    def _unnamed(self, width: int) -> list[int]:
        return sorted({*range(width)} - {*self._layout.columns, self._layout.label_column})

    def _picked(self, columns: Sequence[int]) -> Iterator[tuple[Row, list[cells.Cell]]]:
        """Each row with its cells in these columns, once it is known to hold nothing unnamed."""
        end = self._layout.columns[-1] + 1
        gaps = self._unnamed(end)
        positions = [self._layout.columns[j] for j in columns]
        for row in self._body():
            padded = row.cells if len(row.cells) >= end else [*row.cells, *[""] * end]
            for j in (*gaps, *range(end, len(row.cells))):
                if not cells.is_empty(padded[j]):
                    raise BadFile(
                        f"{self.place}, row {row.number}, column {j + 1}: {padded[j]!r} stands in "
                        "a column that has no name or is missing above; name or delete the "
                        "column, and put numbers that contain the separator in quotes"
                    )
            yield row, [padded[j] for j in positions]

    def _truth_columns(self, columns: Sequence[int]) -> list[int]:
        """Which of these columns hold only true and false."""
        found = list(range(len(columns)))
        for _, picked in self._picked(columns):
            if not (found := [k for k in found if cells.truth_digit(picked[k])]):
                return []
        if self.names is not None:
            named = listing([self.names[columns[k]] for k in found])
            note(f"{self.place}: true and false in {named} are read as 1 and 0")
        return found

    def _decimal_mark(self) -> str:
        marked = (row.cells for row in self._body() if re.search("[.,]", _text_of(row)))
        mark, ambiguous = cells.shown_decimal_mark(itertools.chain.from_iterable(marked))
        usual = self._grid.usual_decimal
        if ambiguous is not None and (usual is None or usual not in str(ambiguous)):
            row = next(row for row in self._body() if ambiguous in row.cells)
            raise BadFile(
                f"{self.place}, row {row.number}, column {row.cells.index(ambiguous) + 1}: "
                f"{ambiguous!r} is ambiguous, since its mark may be a decimal mark or separate "
                "thousands; pass --decimal . or --decimal ,"
            )
        return mark or usual or "."

    def _not_a_number(self, row: Row, column: int, cell: cells.Cell, decimal: str) -> BadFile:
        remedy = ""
        if not any(map(cells.is_number, row.cells)):
            remedy = " (this row has no number at all; does it hold units or a remark?)"
        elif cells.is_text(cell):
            if self.names is not None:
                remedy = f", or leave the column out with --drop {self.names[column]!r}"
            elif row.number == self._first.number:
                remedy = ", or pass --header if this row holds the names"
        return BadFile(f"{self._at(row.number, column)}: {cells.complaint(cell, decimal)}{remedy}")

    def _refuse_total(self, last: Row, matrix: Array) -> None:
        """A total's label often stands in a column that is not read, where nothing else sees it."""
        if len(matrix) < 3:
            return
        words = [str(cell) for cell in last.cells if cells.is_text(cell)]
        adds_up = np.allclose(matrix[:-1].sum(0), matrix[-1], _TOTAL_TOLERANCE, atol=0)
        # Without a label, a row that adds up the others may be a measurement.
        if any(map(_SUMMARY_LABEL.fullmatch, words)) or (words and adds_up and len(matrix) > 4):
            raise BadFile(
                f"{self.place}, row {last.number}: this is a total or an average of the rows "
                "above, not a measurement; delete the row"
            )


def _text_of(row: Row) -> str:
    return "".join([cell for cell in row.cells if isinstance(cell, str)])


class _ParquetTable(Table):
    def __init__(self, source: Source) -> None:
        self._source = source
        self._file = from_extra("pyarrow.parquet", source.path).ParquetFile(source.path)
        schema = self._file.schema_arrow
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        if labels := [name for name in schema.names if name in index]:
            note(f"{source.path}: the index {listing(labels)} is taken as labels of the rows")
        self._stored = [name for name in schema.names if name not in index]
        names = [name.strip() for name in self._stored]
        super().__init__(str(source.path), names, len(names), self._file.metadata.num_rows == 1)

    def numbers(self, columns: Sequence[int]) -> Array:
        rows = self._file.metadata.num_rows
        require_room(self._source, 2 * 8 * rows * len(columns))
        matrix = np.empty((rows, len(columns)), order="F")
        for j, (column, values) in enumerate(zip(columns, self._read(columns), strict=True)):
            if values.dtype.kind in "biuf":
                matrix[:, j] = values
            else:
                matrix[:, j] = [_real_number(str(value)) for value in values]
            if not np.isfinite(matrix[:, j]).all():
                row = int(np.isfinite(matrix[:, j]).argmin())
                raise BadFile(
                    f"{self._at(row + 1, column)}: {cells.complaint(str(values[row]), '.')}, "
                    f"or leave the column out with --drop {self._stored[column]!r}"
                )
        return matrix

    def labels(self, columns: Sequence[int]) -> Array:
        return np.column_stack(list(self._read(columns))).astype(str)

    def _read(self, columns: Sequence[int]) -> Iterator[Any]:
        with self._source.reading():
            stored = self._file.read([self._stored[j] for j in columns])
        return (column.to_numpy() for column in stored.columns)


def _real_number(text: str) -> float:
    return value if isinstance(value := cells.to_number(text, "."), float) else np.nan
