import os
import signal

import dask
import dask.array as da
import numpy as np
import pytest
from click.testing import CliRunner
from conftest import save_ome, specimen
from distributed import Client, LocalCluster, get_task_stream

from napari_scfnet import Notice, fuse, fuse_batch, read, write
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


def test_the_wells_of_a_batch_are_spread_over_the_workers(cluster, tmp_path):
    (tmp_path / "in").mkdir()
    for seed in range(6):
        save_ome(tmp_path / "in" / f"A0{seed}.tif", specimen(seed=seed))
    local = fuse_batch(tmp_path / "in", tmp_path / "local").written
    with Client(cluster) as client:
        client.wait_for_workers(2)
        with get_task_stream() as tasks:
            written = fuse_batch(tmp_path / "in", tmp_path / "out").written
    assert len({task["worker"] for task in tasks.data if "as_task" in task["key"]}) == 2
    for name, path in local.items():
        np.testing.assert_allclose(read(written[name]).load(), read(path).load(), atol=1)


def test_persisted_arrays(cluster):
    with Client(cluster):
        fused = fuse([da.from_array(source, 100).persist() + 0 for source in specimen()])
        np.testing.assert_allclose(fused.compute(), fuse(specimen()), atol=1)


def test_waiting_for_workers_is_said_and_can_be_cancelled(source, tmp_path):
    told = []

    def cancel(phase, done, total):
        told.append(phase)
        if len(told) > 2:
            raise KeyboardInterrupt

    with (
        Client(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0"),
        pytest.raises(KeyboardInterrupt),
    ):
        write(read(source), tmp_path / "a.zarr", progress=cancel)
    assert set(told) == {"Waiting for workers"}


def test_notes_come_back_from_the_workers(cluster, tmp_path):
    (tmp_path / "in").mkdir()
    for seed, name in enumerate("ab"):
        noise = np.random.default_rng(seed).integers(0, 255, (2, 64, 64), np.uint8)
        save_ome(tmp_path / "in" / f"{name}.tif", noise)
    with Client(cluster), pytest.warns(Notice, match="^a, b: GFP is not alignable"):
        fuse_batch(tmp_path / "in", tmp_path / "out", method="max", align="shift")
