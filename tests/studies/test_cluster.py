"""Fits and studies on a real two-worker cluster."""

import socket

import dask.array as da
import numpy as np
import pandas as pd
import psutil
import pytest
from cluster import loopback_cluster
from distributed import Client
from support import problem

import meanwidth as mw
from meanwidth.studies import storage, workers

WORKER_BYTES = 450 * 10**6
SPEC = {"set": "l1", "d": 30, "s": 2, "n": [25, 50], "sigma": 0.1, "trials": 100}


@pytest.fixture(scope="module")
def cluster():
    with loopback_cluster(WORKER_BYTES) as running:
        yield running


def test_a_matrix_larger_than_the_workers_memory_is_fitted(cluster):
    A = da.random.default_rng(0).random((3_000_000, 40), chunks=(50_000, 40))
    assert A.nbytes > 2 * WORKER_BYTES
    x0 = np.where(np.arange(40) % 10 == 3, 1.0, 0)
    with Client(cluster) as client:
        before = client.nthreads()
        y = (A @ x0).compute() + 0.1 * np.random.default_rng(1).standard_normal(len(A))
        fit = mw.recover(A, y, mw.Sparse(4))
        assert client.nthreads() == before  # no worker was restarted for lack of memory
        assert not any(client.run(lambda dask_worker: len(dask_worker.data.slow)).values())
    assert fit.ok
    np.testing.assert_allclose(fit.x, x0, atol=2e-3)
    assert fit.risk == pytest.approx(0.01, rel=0.01)


def test_phase_recovery_iterates_over_blocks_on_the_workers(cluster):
    A, y, x0 = problem(300, 5, model="phase")
    with Client(cluster):
        fit = mw.recover(da.from_array(A, chunks=(150, 5)), y, model="phase")
    assert mw.distance(fit.x, x0, "phase") < 1e-6


def test_a_study_survives_a_workers_death_with_the_rows_of_a_local_run(cluster, monkeypatch):
    expected = mw.study(SPEC, n_jobs=1)
    append, victims = storage.Store.append, [next(iter(cluster.workers.values())).pid]

    def append_then_kill(store, rows):
        append(store, rows)
        while victims:
            psutil.Process(victims.pop()).kill()

    monkeypatch.setattr(storage.Store, "append", append_then_kill)
    table = mw.study(SPEC, scheduler=cluster.scheduler_address)
    assert not victims
    pd.testing.assert_frame_equal(
        table.drop(columns="seconds"), expected.drop(columns="seconds"), check_exact=True
    )


def test_a_client_that_is_passed_in_stays_open(cluster):
    with Client(cluster) as client:
        assert len(mw.study(SPEC | {"trials": 1}, scheduler=client)) == 2
        assert client.status == "running"


def test_an_absent_scheduler_is_reported_before_any_work(monkeypatch, tmp_path):
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:  # ours, and not listening
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ValueError, match="scheduler: cannot reach"):
            mw.study(SPEC, out=tmp_path / "out", scheduler=address)
    assert not (tmp_path / "out").exists()
