"""Tables with named or unnamed columns: CSV and its kin, xlsx and Parquet."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.encoding import are_words, note
from meanwidth.files import cells, layout
from meanwidth.files.containers import require_room
from meanwidth.files.grids import HEAD_ROWS, TextGrid, WorkbookGrid, decimal_mark
from meanwidth.files.names import folded, listing, position_of
from meanwidth.files.sources import BadFile, Source, from_extra
from meanwidth.files.totals import is_summary

# A column with a name such as id, patient_id or PassengerId may number the rows.
_IDENTIFIER = re.compile(r"(?i:(.*[ _.])?id|row ?names?|unnamed: 0)|.*[a-z]I[dD]")


@dataclass(frozen=True)
class Dialect:
    """What the user has said about a table. None leaves it to the file's contents.

    Attributes:
        drop_missing: Whether a missing value is read as NaN, for the caller to drop its row. It
            is None where the user has no such choice.
    """

    header: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    drop_missing: bool | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, *cells.DECIMAL_MARKS):
            raise ValueError(f"--decimal must be . or , but is {self.decimal!r}")


@dataclass(frozen=True)
class Table:
    """Columns are counted from 0, and only those asked for must hold numbers.

    Attributes:
        frame: The cells as a pandas data frame, whose index holds the file's row numbers.
        row_labels: The columns that only label the rows, by name; "" stands for no name.
        typed: Whether a person may have typed the table, and so added a total below it.
        empty_rows: How many were skipped below the header and above the last row.
    """

    place: str
    frame: Any
    names: Sequence[str] | None
    row_labels: dict[str, Any]
    decimal: str = "."
    typed: bool = True
    drop_missing: bool | None = None
    empty_rows: int = 0

    def __post_init__(self) -> None:
        for name, count in Counter(self.names or ()).items():
            if count > 1:
                numbers = [str(j + 1) for j, other in enumerate(self.names or ()) if other == name]
                raise BadFile(
                    f"{self.place}: columns {' and '.join(numbers)} have the duplicate name "
                    f"{name!r}; rename or delete one"
                )

    @property
    def width(self) -> int:
        return self.frame.shape[1]

    def has(self, name: str) -> bool:
        return folded(name) in map(folded, self.names or ())

    def position(self, name: str) -> int:
        if self.names is None:
            raise BadFile(
                f"{self.place} has no header row that names {name!r}; add one, or pass --header "
                "if the names are numbers"
            )
        return position_of(name, self.names, self.place)

    def positions(self, texts: Sequence[str]) -> set[int]:
        """The columns that are named, each on its own or several between commas."""
        listed = ([text] if self.has(text) else text.split(",") for text in texts)
        return {self.position(name) for names in listed for name in names}

    def columns_but(self, excluded: Collection[int]) -> list[int]:
        """The other columns, less any that is named like an identifier and tells all rows apart."""
        kept = [j for j in range(self.width) if j not in excluded]
        for j, name in enumerate(self.names or ()):
            if _IDENTIFIER.fullmatch(name) and j in kept:
                column = self.frame.iloc[:, j].dropna()
                column = column[~_where(column, cells.is_missing)]
                if column.is_unique and (self._as_numbers(column).real % 1 == 0).all():
                    note(f"the column {name!r} only numbers the rows, and is left out")
                    kept.remove(j)
        return kept

    def _as_numbers(self, column: Any) -> Array:
        """The number in each cell, or NaN."""
        if column.dtype.kind in "iuf":
            return column.to_numpy(float)
        codes, distinct = column.factorize()
        values = [cells.to_number(cell, self.decimal) for cell in [*distinct.tolist(), ""]]
        return np.array([np.nan if value is None else value for value in values])[codes]

    def numbers(self, columns: Sequence[int]) -> Array:
        """These columns as a matrix."""
        picked = self.frame.iloc[:, list(columns)].copy(deep=False)
        truths: list[int] = []
        for k, dtype in enumerate(picked.dtypes):
            if dtype.name == "category":
                raise self._refusal(0, columns[k], "the column holds categories, not quantities")
            if dtype.kind not in "iuf":
                distinct = _distinct(column := picked.iloc[:, k])
                if all(cells.truth_digit(cell) or cells.is_missing(cell) for cell in distinct):
                    column = column.map({cell: cells.truth_digit(cell) for cell in distinct})
                    truths.append(columns[k])
                picked.isetitem(k, self._as_numbers(column))
        is_complex = any(dtype.kind == "c" for dtype in picked.dtypes)
        matrix = picked.to_numpy(complex if is_complex else float)
        if not np.isfinite(matrix).all():
            self._refuse_gaps(~np.isfinite(matrix), columns)
        if truths and self.names:
            named = listing([self.names[j] for j in truths])
            note(f"{self.place}: true and false in {named} are read as 1 and 0")
        if self.typed and len(matrix) > 2 and matrix.size:
            self._refuse_total(matrix)
        if self.width == 1 and self.empty_rows:
            note(f"{self.place}: skipped {self.empty_rows} empty row(s); are values missing?")
        return matrix

    def variables(self, columns: Sequence[int], categorical: Collection[int] = ()) -> Any:
        """These named columns as a data frame, in which words stay text and the rest are numbers.

        The columns in `categorical` hold categories, whatever they look like.
        """
        import pandas as pd

        doubtful = {j for j, dtype in enumerate(self.frame.dtypes) if dtype.kind == "O"}
        worded = [j for j in columns if j in categorical or (j in doubtful and self._has_words(j))]
        numeric, names = [j for j in columns if j not in worded], np.array(self.names, object)
        matrix = self.numbers(numeric)
        frame = pd.DataFrame(matrix.real, columns=names[numeric], copy=False)
        for k in np.flatnonzero(matrix.imag.any(axis=0)) if np.iscomplexobj(matrix) else ():
            frame.isetitem(k, matrix[:, k])
        for j in worded:
            words = self._words(j)
            frame[names[j]] = words.astype("category") if j in categorical else words
        return frame[names[list(columns)]] if worded else frame

    def classes(self, j: int) -> Array:
        """A column of words or of numbers."""
        return self._words(j).to_numpy() if self._has_words(j) else self.numbers([j]).ravel()

    def _words(self, j: int) -> Any:
        import pandas as pd

        codes, distinct = self.frame.iloc[:, j].factorize()
        words = distinct.map(lambda cell: cells.as_category(cell, self.decimal))
        column = pd.Series(pd.Series(words).reindex(codes).array)  # A gap has the code -1.
        self._refuse_gaps(column.isna().to_numpy(copy=True)[:, np.newaxis], [j])
        return column

    def _has_words(self, j: int) -> bool:
        column = self.frame.iloc[:, j]
        if column.dtype.name == "category":
            return True
        if column.dtype.kind != "O" or any(map(cells.is_number, distinct := _distinct(column))):
            return False
        values = [str(cell) for cell in distinct if not cells.is_missing(cell)]
        return are_words(values) and not all(map(cells.truth_digit, values))

    def _refuse_gaps(self, gaps: Array, columns: Sequence[int]) -> None:
        for k in np.flatnonzero(gaps.any(axis=0)).tolist() if self.drop_missing else ():
            found = self.frame.iloc[gaps[:, k], columns[k]]
            gaps[gaps[:, k], k] = ~(found.isna() | _where(found, cells.is_missing))
        for row, k in np.argwhere(gaps):
            raise self._refusal(row, columns[k])

    def labels(self, columns: Sequence[int]) -> Array:
        """These columns as a matrix of text. An empty row of a single column is ""."""
        picked = self.frame.iloc[:, list(columns)]
        text = np.char.strip(picked.to_numpy(object, na_value="").astype(str))
        for row, k in np.argwhere(np.isin(text, ["", "NA", "#N/A", "nan", "NaN"])):
            raise self._refusal(row, columns[k], "the label is missing; fill it in")
        after_gaps = np.flatnonzero(np.diff(picked.index) > 1) + 1
        return np.insert(text, after_gaps, "", axis=0) if self.width == 1 else text

    def _refusal(self, row: int, column: int, cause: str | None = None) -> BadFile:
        found = self.frame.iloc[row].astype(object).where(lambda r: r.notna(), "").tolist()
        cell, remedy = found[column], ""
        if not any(map(cells.is_number, found)) and sum(map(cells.is_text, found)) > 1:
            remedy = " (this row has no number at all; does it hold units or a remark?)"
        elif self.names and (cause or cells.is_text(cell)):
            remedy = f", or leave the column out with --drop {self.names[column]!r}"
            if self.drop_missing is not None and cause is None:
                remedy += ", or declare it --categorical"
        elif cause is None and cells.is_missing(cell) and self.drop_missing is not None:
            remedy = ", or leave such rows out with --drop-missing"
        elif row == 0 and cause is None and cells.is_text(cell):
            remedy = ", or pass --header if this row holds the names"
        name = repr(self.names[column]) if self.names else self.frame.columns[column] + 1
        cause = cause or cells.complaint(cell, self.decimal)
        return BadFile(f"{self.place}, row {self.frame.index[row]}, column {name}: {cause}{remedy}")

    def _refuse_total(self, matrix: Array) -> None:
        """A total's label often stands in a column that is not read, where nothing else sees it."""
        text = (self.frame[j] for j, dtype in self.frame.dtypes.items() if dtype.kind == "O")
        for column in (*self.row_labels.values(), *text):
            if is_summary(column, matrix):
                raise BadFile(
                    f"{self.place}, row {self.frame.index[-1]}: this is a total or an average of "
                    "the rows above, not a measurement; delete the row"
                )


def _distinct(column: Any) -> list[Any]:
    """Cells are examined once each, since a long column of words has few different ones."""
    return column.dropna().unique().tolist()


def _where(column: Any, test: Callable[[Any], bool]) -> Array:
    """Which cells of text pass the test."""
    is_text = column.dtype.kind == "O"
    return column.isin(list(filter(test, _distinct(column))) if is_text else []).to_numpy()


def open_table(
    source: Source,
    dialect: Dialect,
    *,
    wanted: Sequence[str] = (),
    one_column: bool = False,
    as_text: bool = False,
) -> Table:
    """Read a table.

    Args:
        source: The file, and perhaps a sheet of it.
        dialect: What the user has said about it.
        wanted: The names of columns that should be there.
        one_column: Whether a vector is expected.
        as_text: Whether cells stay as they are written, so that the labels 1.1 and 1.10 differ.
    """
    if not source.is_workbook:
        source.require_whole()
    with source.reading():
        if source.suffix == ".parquet":
            table = _read_parquet(source)
        elif source.is_workbook:
            table = _read_grid(WorkbookGrid(source, wanted), dialect, wanted, as_text)
        else:
            grid = TextGrid(source, dialect.encoding, one_column)
            table = _read_grid(grid, dialect, wanted, as_text)
    return replace(table, drop_missing=dialect.drop_missing)


def _read_grid(
    grid: TextGrid | WorkbookGrid, dialect: Dialect, wanted: Sequence[str], as_text: bool
) -> Table:
    if not (head := list(itertools.islice(grid.rows(), HEAD_ROWS))):
        raise BadFile(f"{grid.place} is empty")
    rows = [row.cells for row in head]
    top, has_header = layout.find_top(rows, wanted, dialect.header)
    if not (body := rows[top + has_header :]):
        raise BadFile(f"{grid.place} has a header but no rows of numbers")
    if has_header:
        named, label = layout.named_columns(rows[top], body, grid.may_be_from_r)
        columns, names = list(named), tuple(named.values())
    else:
        unnamed, label = layout.unnamed_columns(body)
        columns, names = list(unnamed), None
    if top:
        note(f"{grid.place}: skipped the title that ends in row {head[top - 1].number}")
    if label is not None:
        note(f"{grid.place}: column {label + 1} is taken as labels of the rows")
    if names and any(map(cells.is_number, names)) and not dialect.header:
        note(f"{grid.place}: {listing(names)} are taken as names; see --no-header")

    decimal = dialect.decimal or decimal_mark(grid, top + has_header)
    width = max(columns[-1] + 1, *map(len, body))
    # A spare column shows any row that is too long, even where pandas would cut it short.
    frame = grid.frame(head[top + has_header].number, width + 1, None if as_text else decimal)
    frame = frame.copy()  # This joins columns of one type, which makes a wide table much faster.
    empty = frame.isna().to_numpy(copy=True)
    for j in np.flatnonzero([dtype.kind == "O" for dtype in frame.dtypes]):
        empty[:, j] |= _where(frame[j], cells.is_empty)
    nameless = np.setdiff1d(frame.columns, columns if label is None else [label, *columns])
    for row, k in np.argwhere(~empty[:, nameless]):
        raise BadFile(
            f"{grid.place}, row {frame.index[row]}, column {nameless[k] + 1}: "
            f"{str(frame.iloc[row, nameless[k]])!r} stands in a column that has no name or is "
            "missing above; name or delete the column, and put numbers that contain the "
            "separator in quotes"
        )
    frame = frame[~empty.all(axis=1)]
    row_labels = {} if label is None else {"": frame[label]}
    skipped = frame.index[-1] - head[top].number + 1 - has_header - len(frame)
    return Table(grid.place, frame[columns], names, row_labels, decimal, empty_rows=skipped)


def _read_parquet(source: Source) -> Table:
    file = from_extra("pyarrow.parquet", source.path).ParquetFile(source.path)
    require_room(source, 2 * 8 * file.metadata.num_rows * file.metadata.num_columns)
    frame = file.read().to_pandas()
    # Arrow restores only categories of text, although pandas has recorded all of them.
    recorded = (file.schema_arrow.pandas_metadata or {}).get("columns", [])
    categories = {c["name"] for c in recorded if c["pandas_type"] == "categorical"}
    frame = frame.astype({name: "category" for name in frame if str(name) in categories})
    nested = {field.name for field in file.schema_arrow if field.type.num_fields}
    frame = frame.astype({name: str for name in frame if name in nested})
    index = frame.index.to_flat_index().to_series()
    row_labels = {str(frame.index.name or ""): index} if recorded else {}
    if len(file.schema_arrow) > frame.shape[1]:
        note(f"{source.path}: its index is taken as labels of the rows")
    names = [str(name).strip() for name in frame]
    numbered = frame.set_axis(range(1, len(frame) + 1))
    return Table(str(source.path), numbered, names, row_labels, typed=False)
