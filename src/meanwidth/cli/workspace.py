"""The files of one command: what it reads, and what it will write."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from meanwidth.cli.options import Asked
from meanwidth.core import validation
from meanwidth.core.arrays import Array
from meanwidth.core.encoding import Encoding
from meanwidth.files.arrays import matching_files, read_array, read_stored
from meanwidth.files.estimates import read_named_estimate
from meanwidth.files.row_labels import Labels, possible_labels
from meanwidth.files.set_names import parse_set
from meanwidth.files.sources import Source
from meanwidth.files.tables import Dialect, Table, open_table
from meanwidth.files.writing import require_writable
from meanwidth.sets import Set


@dataclass(frozen=True)
class Matrix:
    """A, and the columns that were taken out of its table.

    Attributes:
        given: An array, or a data frame if the columns have names.
        intercept: Whether the fit has one, which decides the indicators of categories.
    """

    given: Any
    target: Any = None
    weights: Any = None
    clusters: Any = None
    row_labels: Labels | None = None
    intercept: bool = False

    @cached_property
    def encoding(self) -> Encoding | None:
        return Encoding.of(self.given, self.intercept)

    @property
    def names(self) -> tuple[str, ...] | None:
        return self.encoding.names if self.encoding else None

    @property
    def width(self) -> int:
        """The number of columns of A, in which each indicator counts."""
        return len(self.names) if self.names else self.given.shape[1]


class Workspace:
    """Checks the outputs at once, and refuses to read a file that one of them would overwrite."""

    def __init__(self, asked: Asked) -> None:
        self._outputs = asked.outputs
        self.dialect = Dialect(*(getattr(asked, field.name, None) for field in fields(Dialect)))
        self._beside_A = replace(self.dialect, header=None)  # --header is about A alone.
        plot = getattr(asked, "plot", None)
        if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise ValueError(f"cannot write {plot}: a plot's name must end in .png, .svg or .pdf")
        resolved = [path.resolve() for path in self._outputs]
        for path in self._outputs:
            require_writable(path)
            if resolved.count(path.resolve()) > 1:
                raise ValueError(f"two outputs are both named {path}; rename one")

    def source(self, text: str) -> Source:
        """The input that the text names, which must not be an output."""
        source = Source.parse(text)
        for output in filter(Path.exists, self._outputs):
            if any(s.path.exists() and s.path.samefile(output) for s in matching_files(source)):
                raise ValueError(
                    f"{output} is an input and is never overwritten; rename the output"
                )
        return source

    def array(self, text: str, **options: Any) -> Array:
        """The array in a file, with the options of `read_array`."""
        self.source(text)
        return read_array(text, dialect=self._beside_A, **options)

    def signal(self, text: str, names: Sequence[str] | None) -> Array:
        """An array, or the table of names and values that `--out` writes for named columns."""
        named = read_named_estimate(self.source(text), names, self._beside_A) if names else None
        return self.array(text, order=_as_labels(names)) if named is None else named

    def set(self, text: str, d: int, names: Sequence[str] | None = None) -> Set | None:
        return parse_set(text, d=d, names=names, read=partial(self.array, order=_as_labels(names)))

    def matrix(
        self,
        text: str,
        *,
        drop: Sequence[str] = (),
        categorical: Sequence[str] = (),
        target: str | None = None,
        transpose: bool = False,
        **others: str | None,
    ) -> Matrix:
        """A, less its table's columns `drop` and `target`, and any that `others` name."""
        source = self.source(text)
        if source.is_table:
            if transpose and target:
                raise ValueError("--target names a column, so it cannot go with --transpose")
            wanted = [target] if target else [name for text in drop for name in text.split(",")]
            table = open_table(source, self.dialect, wanted=wanted)
            matrix = _divide(table, drop, categorical, target, others)
        elif target or drop or categorical:
            raise ValueError(f"--target, --drop and --categorical need a table, not {text}")
        else:
            matrix = Matrix(read_stored(source))
        if matrix.given.ndim != 2:
            raise ValueError(
                f"{text} has shape {matrix.given.shape}, but A must be a matrix with one row per "
                "measurement; Fourier masks go after --masks"
            )
        if not transpose:
            return matrix
        values = validation.numeric_array("A", matrix.given) if matrix.names else matrix.given
        return Matrix(values.T, row_labels=_as_labels(matrix.names))

    def new_rows(self, text: str, encoding: Encoding | None, transpose: bool) -> Any:
        """Rows to predict. Of a table with names, only the columns of the fit are read."""
        if encoding is None or not (source := self.source(text)).is_table:
            return self.matrix(text, transpose=transpose).given
        table = open_table(source, self.dialect, wanted=encoding.columns)
        columns = list(map(table.position, encoding.columns))
        frame = table.variables(columns, set(map(table.position, encoding.categories)))
        return frame.set_axis(encoding.columns, axis=1)


def _as_labels(names: Sequence[str] | None) -> Labels | None:
    return {"": names} if names else None


def _divide(
    table: Table,
    drop: Sequence[str],
    categorical: Sequence[str],
    target: str | None,
    others: dict[str, str | None],
) -> Matrix:
    taken = {} if target is None else {"target": table.position(target)}
    for role, name in others.items():  # Each is a column, or else a file.
        if name is not None and (table.has(name) or not Source.parse(name).suffix):
            taken[role] = table.position(name)
    kept = table.columns_but({*table.positions(drop), *taken.values()})
    declared = table.positions(categorical) - {*taken.values()} | {taken.get("clusters", -1)}
    if table.names is None:
        return Matrix(table.numbers(kept), row_labels=table.row_labels)
    frame = table.variables(read := [*kept, *{*taken.values()}], declared)
    roles = {role: frame[table.names[j]] for role, j in taken.items()}
    encoding = Encoding.of(A := frame.iloc[:, : len(kept)], intercept=True)
    if encoding is None or not encoding.columns:
        raise ValueError(f"{table.place} has no column left for A")
    if encoding.left_out or encoding.categories:
        # This settles what each column is, so that nothing is noted or decided a second time.
        A = A[list(encoding.columns)].astype(dict.fromkeys(encoding.categories, "category"))
    row_labels = possible_labels(table, {*read} - {*map(table.position, encoding.left_out)})
    return Matrix(A, row_labels=row_labels, **roles)


@contextmanager
def blaming(**files: str | None) -> Iterator[None]:
    """Put the file's name before an error about the library argument that was read from it."""
    try:
        yield
    except (ValueError, TypeError) as error:
        if file := files.get(str(error).partition(" ")[0]):
            raise ValueError(f"{file}: {error}") from error
        raise
