import os
import signal

import dask
import numpy as np
import pytest
from click.testing import CliRunner
from conftest import save_ome, specimen
from distributed import Client, LocalCluster

from napari_scfnet import fuse, read, write
from napari_scfnet.cli import main


@pytest.fixture(scope="module")
def cluster():
    with (
        dask.config.set({"distributed.worker.multiprocessing-method": "spawn"}),
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
    ):
        yield cluster


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("cluster") / "in.tif"
    return save_ome(path, np.tile(specimen((512, 512)), (1, 3, 5)), compression="zlib")


def test_the_command_line_runs_on_a_cluster(cluster, source, tmp_path):
    words = [
        "fuse",
        str(source),
        "-o",
        str(tmp_path / "a.tif"),
        "--tile",
        "512",
        "--scheduler",
        cluster.scheduler_address,
    ]
    assert CliRunner().invoke(main, words, catch_exceptions=False).exit_code == 0
    assert cluster.scheduler.n_tasks >= 15
    np.testing.assert_array_equal(
        read(tmp_path / "a.tif").load(), fuse(read(source), tile=512).load()
    )


def test_the_lazy_result_computes_on_a_cluster(cluster, source):
    fused = fuse(read(source), tile=1024)
    with Client(cluster):
        np.testing.assert_array_equal(fused.data.compute(), fused.load())


def test_a_killed_worker_changes_nothing(cluster, source, tmp_path):
    fused = fuse(read(source), tile=512)
    with Client(cluster) as client:
        victims = list(client.run(os.getpid).values())[:1]

        def kill_midway(phase, done, total):
            if done >= 4 and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        write(fused, tmp_path / "a.zarr", progress=kill_midway)
    assert not victims
    np.testing.assert_array_equal(read(tmp_path / "a.zarr").load(), fused.load())
