"""Timing a call beside its peers, in one run."""

import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tests.support import SHARED

# Longer than BLAS threads spin after a call, so that one contender's threads do not slow the next.
_REST_SECONDS = 0.15


@dataclass(frozen=True)
class Contest:
    """One seeded problem: our call and the peers' calls, each already tuned to equal accuracy."""

    ours: Callable[[], object]
    peers: dict[str, Callable[[], object]]
    note: str = ""


@dataclass(frozen=True)
class Benchmark:
    """A row of the table. `contest(seed)` sets up a problem and asserts each accuracy."""

    name: str
    contest: Callable[[int], Contest]
    target: float | None = None
    seeds: Iterable[int] = (0, 1, 2)


def seconds(call, budget=0.3, most=15):
    """The median time of a warm call, repeated until `budget` seconds are spent.

    A call under a second runs at least three times, since the first may pay for fresh memory.
    """
    time.sleep(_REST_SECONDS)
    times = []
    while len(times) < most and (sum(times) < budget or (len(times) < 3 and times[0] < 1)):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def _milliseconds(times):
    return np.format_float_positional(1e3 * np.median(times), 3, fractional=False, trim="-")


def _times(ratio):
    return f"{ratio:.{2 if ratio < 0.2 else 1 if ratio < 20 else 0}f}x"


def run(benchmark):
    """A Markdown row: the median times over the seeds, and the median and worst ratio."""
    ours, theirs, winners = [], [], []
    for seed in benchmark.seeds:
        contest = benchmark.contest(seed)
        ours.append(seconds(contest.ours))
        best, winner = min((seconds(call), name) for name, call in contest.peers.items())
        theirs.append(best)
        winners.append(winner)
    ratios = np.divide(theirs, ours)
    cells = (
        benchmark.name,
        _milliseconds(ours),
        statistics.mode(winners),
        _milliseconds(theirs),
        f"**{_times(np.median(ratios))}**",
        _times(ratios.min()),
        f"{benchmark.target:g}x" if benchmark.target else "",
        contest.note,
    )
    return "| " + " | ".join(cells) + " |"


def print_table(benchmarks, text, peer="Fastest peer"):
    """The rows whose names hold `text`."""
    warnings.simplefilter("ignore")
    print(f"| Problem | Ours, ms | {peer} | Its ms | Ratio | Worst seed | Target | Note |")
    print("|---|--:|---|--:|--:|--:|--:|---|")
    for benchmark in benchmarks:
        if text in benchmark.name:
            try:
                with redirect_stdout(None):  # some peers narrate their work
                    row = run(benchmark)
                print(row, flush=True)
            except FileNotFoundError as missing:
                print(f"Skipped {benchmark.name}: {missing}", file=sys.stderr)


def strided(A):
    """The same entries, as every other column of a wider array."""
    return np.repeat(A, 2, axis=1)[:, ::2]


def data_frame(A):
    return pd.DataFrame(A).add_prefix("column ")


def real_data(name, matrix="X"):
    """Raises FileNotFoundError, which skips the row, without the shared folder."""
    with np.load(SHARED / "data" / f"{name}.npz") as data:
        return data[matrix], data["y"].ravel()
