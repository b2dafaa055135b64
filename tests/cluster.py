"""A real Dask cluster that listens only on loopback and has no dashboard."""

from distributed import LocalCluster


def loopback_cluster(memory_limit="auto", workers=2):
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=memory_limit,
        host="127.0.0.1",
        dashboard_address=None,
        # The scheduler serves health checks even without a dashboard, by default on a fixed port.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs="ERROR",
    )
