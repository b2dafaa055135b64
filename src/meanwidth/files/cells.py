"""Numbers as people write them in the cells of a table."""

import cmath
import math
import re
import unicodedata
from typing import TypeAlias

Cell: TypeAlias = str | float
"""Text, or a number that the file stores as one. An empty cell is ""."""

DECIMAL_MARKS = (".", ",")

_MISSING = re.compile(r"|[-?.]|[+-]?nan|n/?a|<na>|null|none|#.+[!?]|#n/a", re.IGNORECASE)
_TRUTH = {"true": "1", "false": "0", "t": "1", "f": "0"}
_COMPLEX = re.compile(r"\(?([-+\d.eE ]*\d *)[ij]\)?")


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+|\d+"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?")


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


def to_number(cell: Cell, decimal: str) -> complex | None:
    """The finite number in the cell, written with this decimal mark; None if there is none."""
    if type(cell) in (int, float):
        return float(cell) if math.isfinite(float(cell)) else None
    if (cell := str(cell))[:1].isalpha():
        return None
    if "_" not in cell and (decimal == "." or "." not in cell):  # `float` takes either.
        try:
            return to_number(float(cell.replace(decimal, ".")), decimal)
        except ValueError:
            pass
    text = unicodedata.normalize("NFKC", cell).strip().replace("\N{MINUS SIGN}", "-")
    value: complex
    if _GRAMMARS[decimal].fullmatch(text):
        value = float(text.translate(_TO_PYTHON[decimal]))
    elif written := _COMPLEX.fullmatch(text):
        try:
            value = complex(written[1].replace(" ", "") + "j")
        except ValueError:
            return None
    else:
        return None
    return value if cmath.isfinite(value) else None


def truth_digit(cell: Cell) -> str | None:
    """The 1 or 0 for TRUE or FALSE, or for the T or F that R writes; None for anything else."""
    return _TRUTH.get(str(cell).strip().lower())


def as_category(cell: Cell, decimal: str) -> Cell | complex | None:
    """The number or the word in a cell, or None if it is missing. "None" is a usual category."""
    if (value := to_number(cell, decimal)) is not None:
        return value
    word = cell.strip() if isinstance(cell, str) else cell
    return None if is_missing(word) and str(word).lower() != "none" else word


def is_empty(cell: Cell) -> bool:
    return isinstance(cell, str) and not cell.strip()


def is_missing(cell: Cell) -> bool:
    return bool(_MISSING.fullmatch(str(cell).strip()))


def is_number(cell: Cell) -> bool:
    return any(to_number(cell, mark) is not None for mark in DECIMAL_MARKS)


def is_text(cell: Cell) -> bool:
    is_truth = len(str(cell).strip()) > 1 and truth_digit(cell)  # T and F are also names.
    return not (is_number(cell) or is_missing(cell) or _is_infinite(cell) or is_truth)


def is_fraction(cell: Cell) -> bool:
    """Whether the cell holds a number that is not written as a whole one."""
    return is_number(cell) and not str(cell).strip().lstrip("+-").isdecimal()


def complaint(cell: Cell, decimal: str) -> str:
    """Why `to_number` refuses the cell, and what to do."""
    if is_missing(cell):
        written = "" if is_empty(cell) else f" ({cell!r})"
        return f"the value is missing{written}; fill it in or delete the row"
    if _is_infinite(cell):
        return f"{str(cell)!r} is not finite; correct it or delete the row"
    if is_number(cell):
        return (
            f"{cell!r} does not go with the decimal mark {decimal!r} of the other numbers; "
            "correct it, or state the mark with --decimal"
        )
    return f"{str(cell)!r} is not a number; write a plain number such as -1{decimal}5"


def _is_infinite(cell: Cell) -> bool:
    try:
        return math.isinf(float(str(cell)))
    except ValueError:
        return False
