"""`meanwidth complete`."""

from dataclasses import replace
from typing import Any

import pandas as pd

import meanwidth as mw
from meanwidth.cli.options import Asked
from meanwidth.cli.output import deliver
from meanwidth.cli.workspace import Workspace
from meanwidth.core.budget import stop_on_interrupt
from meanwidth.core.encoding import note
from meanwidth.files.arrays import read_stored
from meanwidth.files.estimates import require_savable, save_estimate, save_table
from meanwidth.files.sources import BadFile, Source
from meanwidth.files.tables import Dialect, open_table


def complete(asked: Asked) -> None:
    files, out = Workspace(asked), asked.out
    table, whole = _read_with_gaps(files.source(asked.table), files.dialect, asked.drop)
    seen = table.notna()
    if out is not None:
        require_savable(out, table.shape)
    T = files.set("{},shape={}x{}".format(asked.within, *table.shape), table.size)
    with stop_on_interrupt():
        fit = mw.recover(mw.Entries(seen), table.to_numpy()[seen], T, **asked.only("sigma", "seed"))
        filled = table.where(seen, fit.x)
        if whole is not None and out is not None and out.suffix.lower() == ".csv":
            save_table(whole.assign(**filled.set_axis(whole.index)), out)
        elif out is not None:
            save_estimate(replace(fit, x=filled.to_numpy()), out)
    deliver(fit, asked, {"y": asked.table})


def _read_with_gaps(source: Source, dialect: Dialect, drop: tuple[str, ...]) -> tuple[Any, Any]:
    """A data frame of the numbers and, if the columns have names, one of the whole table.

    Columns of words are left out of the numbers, and the first of them labels the rows.
    """
    if not source.is_table:
        if (values := read_stored(source)).ndim != 2 or hasattr(values, "tocsr") or drop:
            raise BadFile(f"{source} must hold a dense matrix with NaN in its gaps, used whole")
        return pd.DataFrame(values), None
    wanted = [name for text in drop for name in text.split(",")]
    table = open_table(source, dialect := replace(dialect, drop_missing=True), wanted=wanted)
    top = pd.to_numeric(table.frame.iloc[0, 1:], errors="coerce")
    like_years = top.size > 1 and top.mod(1).eq(0).all() and top.diff().iloc[1:].gt(0).all()
    if like_years and table.names is None and dialect.header is None:
        if table.frame.dtypes.iloc[0].kind != "O":
            raise BadFile(f"{table.place}: row 1 may hold names; pass --header or --no-header")
        table = open_table(source, replace(dialect, header=True))
    if table.empty_rows:
        note(f"{table.place}: left out {table.empty_rows} empty row(s)")
    kept = table.columns_but(table.positions(drop))
    if table.names is None:
        return pd.DataFrame(table.numbers(kept)), None
    read, whole = table.variables(kept), table.frame.set_axis(table.names, axis=1)
    numbers = read.select_dtypes("number")
    words = [*table.row_labels.values(), *(read[name] for name in read if name not in numbers)]
    whole = pd.concat([pd.DataFrame(table.row_labels), whole], axis=1)
    return numbers.set_axis(words[0]) if words else numbers, whole
