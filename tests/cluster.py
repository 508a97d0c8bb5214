"""A Dask cluster of worker processes on loopback, for tests and benchmarks."""

import contextlib
import logging
import warnings

import distributed


@contextlib.contextmanager
def local_client(directory, workers=2, memory_limit=None):
    with (
        warnings.catch_warnings(action="ignore"),  # Dask's own, about ports and large graphs.
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=str(directory),
            memory_limit=memory_limit,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client
