"""Rasters by URL, from a server of our own."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import phenoscout
from phenoscout.errors import RasterError
from tests import farm, garden
from tests.test_cli import run

COG = {"driver": "COG", "blocksize": 128, "compress": "deflate"}


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The address at which `tmp_path` is served."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    command = [sys.executable, Path(__file__).with_name("range_server.py"), tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        yield f"http://127.0.0.1:{server.stdout.readline().strip()}"
        server.kill()


@pytest.mark.parametrize("workers", [1, 2])
def test_a_mosaic_and_its_dsm_give_by_url_what_they_give_as_files(site, tmp_path, workers):
    ortho = garden.write(tmp_path / "Rüben 1.tif", **COG)
    east, _ = garden.ground_metres()
    dsm = garden.write(tmp_path / "dsm.tif", east[None].astype(np.float32), **COG)
    options = {"tile_px": 160, "overlap_px": 32}
    rows = garden.measure(
        f"{site}/Rüben 1.tif", tmp_path / "far.gpkg", dsm=f"{site}/dsm.tif", workers=workers, **options
    )
    assert [fields["slope_deg"] for _, fields in rows] == pytest.approx([45] * 3, abs=0.1)
    assert rows == garden.measure(ortho, dsm=dsm, **options)


def test_only_the_area_and_some_samples_of_the_exposure_are_fetched(site, tmp_path):
    ground = np.tile(np.random.default_rng(0).integers(100, 102, (3, 500, 500), np.uint8), (1, 14, 14))
    ground[2] += 100
    ground[:, :240, :320] = garden.photograph()
    ortho = garden.write(tmp_path / "large.tif", ground, **COG | {"overviews": "none", "level": 1})
    area = garden.rectangle(0, 0, 0.8, 0.6)
    garden.assert_true_leaves(
        garden.measure(f"{site}/large.tif", tmp_path / "l.gpkg", area=area, tile_px=320)
    )
    assert sum(map(int, (tmp_path / "sent").read_text().split())) < ortho.stat().st_size / 2


def test_a_signature_opens_the_file_and_is_neither_recorded_nor_shown(site, tmp_path):
    garden.write(tmp_path / "private.tif", **COG)
    output = tmp_path / "leaves.gpkg"
    garden.assert_true_leaves(garden.measure(f"{site}/private.tif?signature=s3cret", output))
    assert phenoscout.read_record(output)["inputs"]["ortho"][0]["path"] == f"{site}/private.tif"
    assert b"s3cret" not in output.read_bytes()
    shown = run("inspect", f"{site}/private.tif?signature=s3cret", "--json")
    assert json.loads(shown.stdout.splitlines()[-1])["event"] == "result"
    (tmp_path / "private.tif").write_text("no raster")
    refused = [run("inspect", f"{site}/private.tif?signature={word}") for word in ("s3cret", "s3cret2")]
    assert [result.exit_code for result in refused] == [1, 1]
    assert "s3cret" not in "".join(result.output for result in (shown, *refused))


def test_a_file_that_has_changed_on_the_server_is_read_anew(site, tmp_path):
    plots = {"plots": garden.rectangle(0, 0, 0.8, 0.6), "id_field": "fid", "overwrite": True}
    closed = np.broadcast_to(np.array(garden.LEAF, np.uint8)[:, None, None], (3, *garden.SHAPE))
    covers = []
    for picture in (garden.photograph(), closed):
        garden.write(tmp_path / "field.tif", picture)
        phenoscout.measure_canopy(f"{site}/field.tif", tmp_path / "c.gpkg", date="2026-07-20", **plots)
        covers += farm.column(tmp_path / "c.gpkg", "canopy", "cover_pct")
    assert covers == pytest.approx([19.7, 100], abs=0.3)


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("{site}/absent.tif", "can't be fetched: HTTP Error 404"),
        ("{site}/whole.tif", "sends no parts of a file. Download it"),
        ("http://me:word@{host}/whole.tif", "has a password in its address"),
    ],
)
def test_an_address_that_cant_be_read_in_parts_is_refused(site, tmp_path, address, words):
    garden.write(tmp_path / "whole.tif")
    with pytest.raises(RasterError, match=words) as refusal:
        garden.measure(address.format(site=site, host=site.removeprefix("http://")), tmp_path / "l.gpkg")
    assert "me:word" not in str(refusal.value)
