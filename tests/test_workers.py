"""The real models, in real processes that get killed."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import rasterio
from distributed import LocalCluster

import phenoscout
from phenoscout import workers
from phenoscout.errors import SettingError, WorkerError
from phenoscout.vector.reading import read_rows
from tests import garden, paddy

TILE_PX = 320


@pytest.fixture(scope="module")
def job(demo, tmp_path_factory):
    """Runs the leaf job on the demo's flight, and returns all that it wrote."""

    def run(output, **options):
        if options:
            dsm = demo[0] / "dsm.tif"
            options = {"tile_px": TILE_PX} | options
            phenoscout.measure_leaves(demo[0] / "ortho.tif", output, dsm=dsm, **options)
        return [list(read_rows(output, layer)) for layer in ("leaves", "surveyed")]

    run.alone = run(tmp_path_factory.mktemp("alone") / "leaves.gpkg", workers=1)
    assert len(run.alone[0]) > 500
    return run


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as running:
        yield running


def test_two_workers_give_the_same_leaves_as_one(tmp_path, job):
    assert job(tmp_path / "two.gpkg", workers=2) == job.alone


def test_two_workers_scout_the_same_leaves_as_one(tmp_path, job):
    one, two = (job(tmp_path / f"{n}.gpkg", workers=n, sample=20, cell_m=2) for n in (1, 2))
    assert one == two
    assert len(one[0]) >= 80


def test_two_workers_draw_the_same_class_map_as_one(tmp_path, job):
    maps = []
    for count in (1, 2):
        job(tmp_path / f"{count}.gpkg", workers=count, classes=tmp_path / f"{count}.tif", tile_px=768)
        with rasterio.open(tmp_path / f"{count}.tif") as classes:
            maps.append(classes.read(1))
    assert np.array_equal(*maps)
    assert set(np.unique(maps[0])) <= set(phenoscout.PixelClass)


def test_a_run_that_is_killed_at_random_points_gives_the_same_leaves(tmp_path, demo, job):
    rng = np.random.default_rng(0)
    output = tmp_path / "leaves.gpkg"
    command = [sys.executable, "-m", "phenoscout", "leaves", demo[0] / "ortho.tif", "-o", output, "--json"]
    command += ["--dsm", demo[0] / "dsm.tif", f"--tile={TILE_PX}"]
    for count, how in ((2, signal.SIGKILL), (1, signal.SIGKILL), (2, signal.SIGINT)):
        with psutil.Popen(
            [*command, f"--workers={count}"],
            stdout=subprocess.PIPE,
            text=True,
            # A shell's background job ignores Ctrl-C, and so would its children.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            steps = map(json.loads, process.stdout)
            next(step for step in steps if step.get("stage") == "Measuring leaves" and step["done"])
            time.sleep(rng.uniform(0, 0.1))
            children = process.children(recursive=True)
            process.send_signal(how)
            assert process.wait(60) != 0
        assert not output.exists()
        deadline = time.monotonic() + 30
        while any(map(is_at_work, children)):
            assert time.monotonic() < deadline
            time.sleep(0.1)
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1])
    assert result["resumed_blocks"] >= 3
    assert job(output) == job.alone
    assert list(tmp_path.iterdir()) == [output]


def is_at_work(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_killed_worker_gives_a_message_and_the_next_run_goes_on(tmp_path, job):
    before = set(psutil.Process().children())

    def kill(progress):
        if progress.done == 3:
            new = set(psutil.Process().children()) - before
            next(child for child in new if "LokyProcess" in " ".join(child.cmdline())).kill()

    with pytest.raises(WorkerError, match="A worker was killed"):
        job(tmp_path / "leaves.gpkg", workers=2, progress=kill)
    assert job(tmp_path / "leaves.gpkg", workers=1) == job.alone


def test_a_cluster_that_loses_a_worker_gives_the_same_leaves(tmp_path, job, cluster):
    def kill(progress):
        if progress.done == 3:
            killed.append(psutil.Process(cluster.workers[0].pid))
            killed[0].kill()

    killed = []
    assert job(tmp_path / "leaves.gpkg", scheduler=cluster.scheduler_address, progress=kill) == job.alone
    assert not is_at_work(killed[0])


def test_camera_series_are_counted_alike_by_workers_and_a_cluster(tmp_path, cluster):
    folder = paddy.camera(tmp_path / "camera")
    counts = []
    for number, options in enumerate([{}, {"workers": 2}, {"scheduler": cluster.scheduler_address}]):
        output = tmp_path / str(number) / "heading.gpkg"
        summary = phenoscout.estimate_heading(folder, output, **options)
        assert not summary.cached
        counts.append([row["count"] for row in paddy.table(output, "frames")])
    assert counts[0] == counts[1] == counts[2]
    assert max(counts[0]) > 0


def test_a_scheduler_that_is_gone_is_named(tmp_path, ortho, monkeypatch):
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as gone:
        address = gone.scheduler_address
    monkeypatch.setattr(workers, "_CONNECT_S", 0.5)
    with pytest.raises(WorkerError, match="No Dask scheduler answers"):
        phenoscout.measure_leaves(ortho, tmp_path / "leaves.gpkg", scheduler=address)
    assert list(tmp_path.iterdir()) == [ortho]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "`workers`"),
        ({"workers": 2, "scheduler": "127.0.0.1:1"}, "not both"),
    ],
)
def test_options_that_cannot_be_met_are_refused(ortho, options, message):
    with pytest.raises(SettingError, match=message):
        garden.measure(ortho, **options)
