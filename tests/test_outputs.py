import datetime
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from PIL import Image

import phenoscout
from phenoscout.errors import OutputError
from phenoscout.outputs import staged
from phenoscout.raster.file import RasterFile
from phenoscout.raster.grid import Box, Grid
from phenoscout.raster.writing import class_map
from phenoscout.vector.reading import read_rows
from tests import farm, garden
from tests.garden import assert_true_leaves, measure


def query(path, sql):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(sql).fetchall()


def test_the_file_has_the_promised_fields_index_style_and_record(tmp_path, ortho):
    rows = measure(ortho, date=datetime.date(2026, 7, 31), confidence=0.6)
    output = tmp_path / "leaves.gpkg"
    assert set(rows[0][1]) >= {
        "leaf_id", "confidence", "plan_area_cm2", "area_cm2", "slope_deg", "healthy_cm2", "diseased_cm2",
        "ds_cover_pct", "ds_area_pct", "lesions", "lesion_mean_cm2",
    }  # fmt: skip
    assert {fields["date"] for _, fields in rows} == {"2026-07-31"}
    assert query(output, "SELECT count(*) FROM rtree_leaves_geom") == [(3,)]
    styles = dict(query(output, "SELECT f_table_name, styleQML FROM layer_styles WHERE useAsDefault"))
    assert {name: ElementTree.fromstring(qml).tag for name, qml in styles.items()} == dict.fromkeys(
        ["leaves", "lesions", "surveyed"], "qgis"
    )
    record = phenoscout.read_record(output)
    assert (record["format_version"], record["settings"]["confidence"]) == (2, 0.6)
    assert record["inputs"]["ortho"][0]["path"] == str(ortho)
    assert record["models"]["leaves"]["fingerprint"] == "colour"


def test_a_second_run_gives_the_same_leaves_and_ids(tmp_path, ortho):
    assert measure(ortho, tile_px=96, overlap_px=16) == measure(
        ortho, tile_px=96, overlap_px=16, overwrite=True
    )


def test_bare_ground_is_surveyed_and_has_no_leaves(tmp_path):
    ortho = garden.write(tmp_path / "o.tif", garden.photograph()[:, 200:])
    with pytest.warns(phenoscout.PhenoscoutWarning, match="No leaves"):
        assert measure(ortho) == []
    assert garden.surveyed_m2(tmp_path) == pytest.approx(0.08, rel=0.002)


def test_the_class_map_is_a_cog_that_agrees_with_the_leaves(tmp_path, ortho):
    rows = measure(ortho, classes=tmp_path / "c.tif", tile_px=96, overlap_px=16)
    with rasterio.open(tmp_path / "c.tif") as classes:
        assert classes.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert (classes.transform, classes.crs) == (garden.TRANSFORM, garden.UTM)
        counts = np.bincount(classes.read(1).ravel())
    for code, name in ((1, "healthy_cm2"), (2, "diseased_cm2")):
        assert counts[code] * 0.0625 == pytest.approx(sum(fields[name] for _, fields in rows), rel=0.002)


def test_the_preview_marks_lesions(tmp_path, ortho):
    measure(ortho, preview=tmp_path / "p.png")
    with Image.open(tmp_path / "p.png") as preview:
        assert (np.abs(np.array(preview, int)[..., :3] - (230, 30, 160)).max(axis=2) < 3).sum() > 1000


def test_progress_counts_up_to_its_total(ortho):
    steps = []
    measure(ortho, tile_px=160, overlap_px=32, progress=steps.append)
    assert [(step.done, step.total) for step in steps] == [(done, 6) for done in range(7)]


@pytest.mark.parametrize("name", ["Rübe 北 50% #1", "-dash", "it's a & b!", 'a;b?c:d "e"'])
def test_any_name_serves_for_folders_and_files(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).mkdir()
    ortho = garden.write(tmp_path / "o.tif").rename(tmp_path / name / f"{name}.tif").relative_to(tmp_path)
    area = garden.write_layer(tmp_path / "a.gpkg", [garden.rectangle(0, 0, 1, 1)]).rename(
        ortho.with_suffix(".gpkg")
    )
    extras = {"classes": ortho.with_name(f"{name} c.tif"), "preview": ortho.with_suffix(".png")}
    leaves = ortho.with_name(f"{name} out.gpkg")
    assert_true_leaves(measure(ortho, leaves, area=area, **extras))
    plots = ortho.with_name(f"{name} plots.gpkg")
    loose = {"min_leaves": 1, "min_surveyed_pct": 1}
    phenoscout.summarise_plots(leaves, plots, plots=area, id_field="number", **loose)
    assert [fields["n_leaves"] for _, fields in read_rows(plots.absolute(), "plots")] == [3]


def test_an_output_is_replaced_only_on_request_and_never_by_a_job_that_stops(tmp_path, ortho):
    def cancel(progress):
        if progress.done == 3:
            raise KeyboardInterrupt

    output = tmp_path / "leaves.gpkg"
    output.write_text("earlier")
    with pytest.raises(OutputError, match="`overwrite=True`"):
        measure(ortho)
    with pytest.raises(KeyboardInterrupt):
        measure(ortho, overwrite=True, tile_px=96, overlap_px=16, classes=tmp_path / "c.tif", progress=cancel)
    assert output.read_text() == "earlier"
    assert set(tmp_path.iterdir()) == {ortho, output, tmp_path / "leaves.gpkg.resume"}
    assert_true_leaves(measure(ortho, overwrite=True, tile_px=96, overlap_px=16, classes=tmp_path / "c.tif"))
    assert set(tmp_path.iterdir()) == {ortho, output, tmp_path / "c.tif", tmp_path / "c.qml"}


def test_an_input_is_never_overwritten(tmp_path, ortho):
    before = ortho.read_bytes()
    with pytest.raises(OutputError, match="one of the inputs"):
        measure(ortho, classes=tmp_path / "." / ortho.name, overwrite=True)
    assert ortho.read_bytes() == before


def open_as_qgis_does(path):
    database = sqlite3.connect(path)
    database.execute("PRAGMA journal_mode=WAL")
    database.execute("SELECT count(*) FROM leaves")
    return database


def test_an_output_that_is_open_elsewhere_is_refused_before_the_work(tmp_path, ortho):
    measure(ortho)
    with (
        closing(open_as_qgis_does(tmp_path / "leaves.gpkg")),
        pytest.raises(OutputError, match="open in another"),
    ):
        measure(ortho, overwrite=True, progress=lambda _: pytest.fail("work began"))


def test_an_output_that_is_opened_during_the_job_costs_neither_result(tmp_path, ortho):
    measure(ortho)
    opened = []
    with pytest.raises(OutputError, match="the new result is in"):
        measure(
            ortho,
            overwrite=True,
            progress=lambda _: opened.append(open_as_qgis_does(tmp_path / "leaves.gpkg")),
        )
    for database in opened:
        database.close()
    assert [len(list(read_rows(path, "leaves"))) for path in tmp_path.glob("*.gpkg")] == [3, 3]


def test_a_folder_that_cannot_be_written_is_named(tmp_path, ortho):
    with pytest.raises(OutputError, match="Can't write in"):
        measure(ortho, ortho / "leaves.gpkg")


@contextmanager
def room_for(size_bytes):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("room_bytes", [2_000, 60_000, 130_000])
def test_a_full_disk_gives_a_message_and_keeps_the_earlier_output(tmp_path, ortho, room_bytes):
    (output := tmp_path / "leaves.gpkg").write_text("earlier")
    with room_for(room_bytes), pytest.raises(OutputError, match="room"):
        measure(ortho, overwrite=True)
    assert output.read_text() == "earlier"


@pytest.mark.parametrize("share", [0.02, 0.3, 0.7, 0.9, 0.999])
def test_a_class_map_that_does_not_fit_never_replaces_a_good_one(tmp_path, share):
    grid = Grid(farm.CRS, garden.TRANSFORM, Box(0, 0, 700, 700))
    output = tmp_path / "c.tif"

    def write():
        with staged([output], overwrite=True) as drafts, class_map(drafts[output], grid) as put:
            put(grid.box, np.random.default_rng(0).integers(0, 4, grid.box.shape, np.uint8))

    write()
    earlier = output.read_bytes()
    with room_for(int(share * len(earlier))), pytest.raises(OutputError, match="room"):
        write()
    assert output.read_bytes() == earlier


def test_a_tiled_copy_that_does_not_fit_is_not_blamed_on_the_mosaic(tmp_path):
    ortho = garden.write(
        tmp_path / "o.tif", np.random.default_rng(0).integers(1, 255, (3, 400, 400), np.uint8)
    )
    for room_bytes in (50_000, 470_000):
        with closing(RasterFile(ortho)) as file, room_for(room_bytes), pytest.raises(OSError):  # noqa: PT011
            file.read_from_tiled_copy(tmp_path / "copy.tif")


def test_another_failure_is_not_blamed_on_the_disk(tmp_path):
    with (
        pytest.raises(OutputError, match=r"absent\.txt") as caught,
        staged([tmp_path / "a"], overwrite=False),
    ):
        (tmp_path / "absent.txt").read_text()
    assert "room" not in str(caught.value)


def test_a_file_that_an_input_vrt_reads_is_never_overwritten(tmp_path, ortho):
    before = ortho.read_bytes()
    rasterio.shutil.copy(ortho, inner := tmp_path / "inner.vrt", driver="VRT")
    (outer := tmp_path / "outer.vrt").write_text(inner.read_text().replace(ortho.name, inner.name))
    for mosaic in (inner, outer):
        with pytest.raises(OutputError, match=f"is read by the input .*{mosaic.name}"):
            measure(mosaic, classes=ortho, overwrite=True)
    assert ortho.read_bytes() == before


def test_an_output_that_another_process_only_reads_is_refused(tmp_path, ortho):
    measure(ortho)
    script = f"file = open({str(tmp_path / 'leaves.gpkg')!r}); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        with pytest.raises(OutputError, match="open in another"):
            measure(ortho, overwrite=True)
        holder.communicate(b"\n")


@pytest.mark.parametrize("held", [(".shp", ".dbf"), (".shx",), (".prj",)])
@pytest.mark.parametrize("has_links", [True, False])
def test_several_files_are_replaced_all_or_none(tmp_path, monkeypatch, held, has_links):
    """Windows refuses to replace a file that is held open."""
    outputs = [tmp_path / f"r{suffix}" for suffix in (".shp", ".shx", ".dbf", ".prj", ".cpg")]
    replace = Path.replace
    for output in outputs[:-1]:
        output.write_text("old")

    def refuse(*paths):
        if not paths or (paths[1] in outputs and paths[1].suffix in held):
            raise PermissionError(13, "in use")
        return replace(*paths)

    monkeypatch.setattr(Path, "replace", refuse)
    if not has_links:
        monkeypatch.setattr("os.link", lambda *_: refuse())
    with pytest.raises(OutputError, match="nothing was replaced"), staged(outputs, overwrite=True) as drafts:  # noqa: PT012
        for draft in drafts.values():
            draft.write_text("new")
    (kept,) = tmp_path.glob("new-*")
    assert {path.name: path.read_text() for path in kept.iterdir()} == {path.name: "new" for path in outputs}
    assert {p: p.read_text() for p in tmp_path.iterdir() if p != kept} == dict.fromkeys(outputs[:-1], "old")
