"""`study`: a Monte Carlo sweep that can be interrupted and resumed."""

import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import pandas as pd

from meanwidth.core.progress import progress
from meanwidth.studies.spec import Spec, load_spec
from meanwidth.studies.storage import open_store
from meanwidth.studies.trials import Batch, columns_for, run_batch
from meanwidth.studies.workers import workers_for

# Batches are many, so that workers finish together, and short, so that a kill loses little.
_BATCHES_PER_WORKER, _MAX_BATCH_TRIALS = 32, 25


def study(
    spec: Mapping[str, Any] | str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    scheduler: Any = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Simulate and fit every trial of a sweep, and return one row for each.

    Rows do not depend on where they were computed, apart from their `seconds`. A trial that
    raises has the status "failed". `summarise_study` turns the table into exponents and diagrams.

    Args:
        spec: A mapping, the path of a TOML file, or the name of a bundled study.
        out: A folder that receives each batch of rows as it ends. Running the same specification
            there again does only the trials that are missing; another one is refused.
        scheduler: The address of a Dask scheduler, or a Dask client or cluster.
        n_jobs: How many local cores to use without a scheduler. The default is all of them.

    Example:
        >>> table = study({"set": "none", "d": 5, "n": [3, 8], "trials": 2}, n_jobs=1)
        >>> table["exact"].tolist()
        [False, False, True, True]
    """
    checked = load_spec(spec)
    with ExitStack() as stack:
        workers = stack.enter_context(workers_for(scheduler, n_jobs))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()) if out is None else out)
        columns = columns_for(checked.cells)
        store = stack.enter_context(open_store(folder, checked.record, columns, checked.trials))
        finished = store.finished()
        batches = _batches(checked, finished, workers.cores)
        report = stack.enter_context(progress("Running trials", checked.trials))
        report(len(finished))
        for rows in stack.enter_context(closing(workers.results(run_batch, batches))):
            store.append(rows)
            report(len(rows))
        return store.put_in_order()


def _batches(spec: Spec, finished: set[tuple[int, int]], workers: int) -> list[Batch]:
    share = (spec.trials - len(finished)) // (workers * _BATCHES_PER_WORKER)
    size = min(max(share, 1), _MAX_BATCH_TRIALS)
    batches = []
    for cell in spec.cells:
        missing = [trial for trial in range(cell.trials) if (cell.index, trial) not in finished]
        batches += [(cell, missing[at : at + size]) for at in range(0, len(missing), size)]
    return batches
