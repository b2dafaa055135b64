"""The tables of docs/dask.md: `python -m benchmarks.dask_scaling [linear | phase]`."""

import sys
import time

import dask.array as da
import numpy as np
from distributed import Client, get_task_stream

import meanwidth as mw
from tests.cluster import loopback_cluster

WORKER_BYTES = 500 * 10**6
BLOCK_BYTES = 20 * 10**6
# Each row is the model, N, d and the number of workers.
CASES = {
    "linear": [
        ("linear", 10**6, 100, 1),
        ("linear", 10**6, 100, 2),
        ("linear", 4 * 10**6, 100, 2),
        ("linear", 250_000, 400, 2),
    ],
    "phase": [("phase", 25_000, 200, 2), ("phase", 100_000, 200, 2)],
}


def peak_bytes():
    with open("/proc/self/status") as status:
        return next(1024 * int(line.split()[1]) for line in status if line.startswith("VmHWM"))


def fit(model, n, d):
    """The seconds, passes over A and error of one fit of a signal with 10 nonzeros."""
    x0 = np.where(np.arange(d) < 10, 10**-0.5, 0)
    A = da.random.default_rng(0).standard_normal((n, d), chunks=(BLOCK_BYTES // (8 * d), d))
    z = (A @ x0).compute()
    y = (z if model == "linear" else z**2) + 0.1 * np.random.default_rng(1).standard_normal(n)
    started = time.perf_counter()
    with get_task_stream() as stream:
        found = mw.recover(A, y, mw.Sparse(10) if model == "linear" else None, model=model)
    assert found.ok, found
    passes = sum("block" in str(task["key"]) for task in stream.data) / A.numblocks[0]
    return time.perf_counter() - started, passes, mw.distance(found.x, x0, model)


def main(names):
    print("| model | N | d | A, GB | workers | peak per worker, GB | passes | seconds | error |")
    print("|---" * 9 + "|")
    for model, n, d, workers in (case for name in names for case in CASES[name]):
        with loopback_cluster(WORKER_BYTES, workers) as cluster, Client(cluster) as client:
            client.run(exec, "import meanwidth.designs.row_blocks")
            seconds, passes, error = fit(model, n, d)
            peak = max(client.run(peak_bytes).values())
        print(
            f"| {model} | {n:,} | {d} | {8e-9 * n * d:.2f} | {workers} | {peak / 1e9:.2f} "
            f"| {passes:.0f} | {seconds:.1f} | {error:.1e} |",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:] or CASES)
