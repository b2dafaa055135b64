"""How a user points at data, and how readers talk back."""

import importlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Self

from meanwidth.files.names import listing, position_of

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", *_WORKBOOK_SUFFIXES, ".parquet")


class BadFile(ValueError):
    """A file cannot be used. The message says where and why."""


@dataclass(frozen=True)
class Source:
    """A file, and perhaps one variable, sheet or column of it: `data.mat:A`."""

    path: Path
    part: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        divided = re.fullmatch(r"(.*?\.\w+):(.+)", text)
        if divided is None or Path(text).exists():
            return cls(Path(text).expanduser())
        return cls(Path(divided[1]).expanduser(), divided[2])

    def __str__(self) -> str:
        return f"{self.path}:{self.part}" if self.part else str(self.path)

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def is_table(self) -> bool:
        return self.suffix in TABLE_SUFFIXES

    @property
    def is_workbook(self) -> bool:
        return self.suffix in _WORKBOOK_SUFFIXES

    @property
    def is_picture(self) -> bool:
        return self.suffix in (".png", ".tif", ".tiff")

    def choose(self, names: Sequence[str], kind: str) -> str:
        """The name that `part` picks, or the only one there is."""
        if not names:
            raise BadFile(f"{self.path} holds no {kind} of numbers")
        if self.part is not None:
            try:
                return names[position_of(self.part, names, str(self.path))]
            except ValueError as error:
                raise BadFile(str(error)) from None
        if len(names) > 1:
            raise BadFile(
                f"{self.path} holds {listing(names)}; name the {kind}, as in {self.path}:{names[0]}"
            )
        return names[0]

    def require_whole(self) -> None:
        if self.part is not None:
            raise BadFile(f"{self.path} is read whole; leave out ':{self.part}'")

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn a reader's complaints, whose types differ from library to library, into BadFile."""
        try:
            if self.path.stat().st_size == 0 and self.path.is_file():
                raise BadFile(f"{self.path} is empty")
            yield
        except (BadFile, ImportError, MemoryError):
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.strerror:
                raise BadFile(f"cannot read {self.path}: {error.strerror}") from None
            raise BadFile(
                f"cannot read {self.path}, which may be damaged or of another type: {error}"
            ) from error


def from_extra(module: str, path: Path) -> ModuleType:
    """Import the optional library that handles this file."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ImportError(f"{path} needs an extra; run: pip install 'meanwidth[files]'") from None
