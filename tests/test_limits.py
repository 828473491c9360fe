"""Input past a stated limit is refused, in a process whose memory and processor time are capped."""

import json
import struct
import subprocess
import sys
import zipfile
import zlib

import openpyxl
import pytest
import rasterio

from phenoscout.errors import LayerError
from phenoscout.models.card import starter_path
from phenoscout.vector import layers
from tests import garden, labelled, paddy

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Needs Linux's caps.")

CAPPED = """if True:
    import json, resource, sys
    from typer.testing import CliRunner
    from phenoscout.cli.app import app
    import torch

    held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (held + (2 << 30),) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
    for command in sys.argv[1:]:
        result = CliRunner().invoke(app, command.split())
        print(json.dumps([result.exit_code, result.stderr]), flush=True)
"""
REFUSALS = {
    "leaves km2_at_1_mm.vrt -o o.gpkg": "claims 1,000,000 by 1,000,000 pixels",
    "inspect km2_at_1_mm.vrt": "250 gigapixels",
    "canopy km2_at_1_mm.vrt --plots km2.gpkg --id number -o o.gpkg": "250 gigapixels",
    "draft km2_at_1_mm.vrt -o o.gpkg": "250 gigapixels",
    "leaves km2.vrt --resolution 1 -o o.gpkg": "has 1,001 gigapixels",
    "leaves km2.vrt -o o.gpkg": "is empty",
    "leaves ortho.tif --dsm km2_at_1_mm.vrt -o o.gpkg": "250 gigapixels",
    "leaves one_block.tif -o o.gpkg": "limit of 1 GB",
    "leaves ortho.tif --tile 100000 -o o.gpkg": "--tile must be between",
    "leaves km2.vrt --sample 100 --cell 0.1 -o o.gpkg": "too many",
    "grid --field km2.gpkg --cell 0.001 -o o.gpkg": "--cell must be between",
    "grid --field km2.gpkg --cell 0.1 -o o.gpkg": "too many",
    "grid --corners km2.gpkg --rows 100000 --columns 100000 -o o.gpkg": "must be between",
    "spray leaves.gpkg --field km2.gpkg --cell 0.1 --rate 200 --threshold 5 -o o.gpkg": "too many",
    "simulate field --width 200 --length 200": "must be between",
    "heading camera --stride 1 -o o.gpkg": "--stride must be between",
    "explain terapixel.png": "over 150 megapixels",
    "heading --counts far_cell.xlsx -o o.gpkg": "2,000,000 cells",
    "heading --counts swollen.xlsx -o o.gpkg": "unpacks to over 50 MB",
    "heading --counts large.csv -o o.gpkg": "is over 50 MB",
    "leaves ortho.tif --leaf-model long_header.safetensors -o o.gpkg": "not a Phenoscout model",
    "leaves ortho.tif --leaf-model large_tensor.safetensors -o o.gpkg": "not a Phenoscout model",
    "leaves ortho.tif --leaf-model large.safetensors -o o.gpkg": "limit of 2 GB",
    "evaluate leaves coco/coco.json --pixel-size 2.5": "not a COCO file",
}


def write_vrt(path, side_px, pixel_m):
    bands = "".join(f'<VRTRasterBand dataType="Byte" band="{band}"/>' for band in (1, 2, 3))
    place = f"{garden.WEST},{pixel_m},0,{garden.NORTH},0,{-pixel_m}"
    path.write_text(
        f'<VRTDataset rasterXSize="{side_px}" rasterYSize="{side_px}"><SRS>{garden.UTM}</SRS>'
        f"<GeoTransform>{place}</GeoTransform>{bands}</VRTDataset>"
    )


def write_png_header(path, side_px):
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", side_px, side_px, 8, 2, 0, 0, 0), b"IDAT"]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def write_models(folder):
    whole = starter_path("leaves").read_bytes()
    header = json.loads(whole[8 : 8 + struct.unpack("<Q", whole[:8])[0]])
    tensor = {"dtype": "F32", "shape": [10**6, 10**6], "data_offsets": [0, 4 * 10**12]}
    text = json.dumps({"__metadata__": header["__metadata__"], "weight": tensor}).encode()
    (folder / "large_tensor.safetensors").write_bytes(struct.pack("<Q", len(text)) + text)
    (folder / "long_header.safetensors").write_bytes(struct.pack("<Q", 10**12) + text)


def write_workbooks(folder):
    workbook = openpyxl.Workbook()
    workbook.active.append(["time", "count"])
    workbook.active["XFD1048576"] = 1
    workbook.save(folder / "far_cell.xlsx")
    with zipfile.ZipFile(folder / "swollen.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(51_000_000))


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    garden.measure(garden.write(folder / "ortho.tif"))
    garden.write_layer(folder / "km2.gpkg", [garden.rectangle(0, 0, 1000, 1000)])
    write_vrt(folder / "km2_at_1_mm.vrt", 10**6, 0.001)
    write_vrt(folder / "km2.vrt", 400_000, 0.0025)
    blocks = {"tiled": True, "blockxsize": 24_000, "blockysize": 24_000, "sparse_ok": True, "compress": "lzw"}
    place = {"crs": garden.UTM, "transform": garden.TRANSFORM}
    rasterio.open(
        folder / "one_block.tif", "w", "GTiff", 24_000, 24_000, 3, dtype="uint8", **place, **blocks
    ).close()
    paddy.save(folder / "camera/202608011100.jpg")
    labelled.coco(folder / "coco", [{"size": [10**6, 10**6], "counts": [10**9, 10**9]}])
    write_png_header(folder / "terapixel.png", 10**6)
    write_models(folder)
    write_workbooks(folder)
    for name, size in (("large.csv", 51_000_000), ("large.safetensors", 3 * 10**9)):
        with (folder / name).open("wb") as file:
            file.truncate(size)
    before = set(folder.iterdir())
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, *REFUSALS], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert set(folder.iterdir()) - {folder / "o.cache"} == before
    return dict(zip(REFUSALS, map(json.loads, done.stdout.splitlines()), strict=True))


@pytest.mark.parametrize("command", REFUSALS)
def test_it_is_refused_with_the_limit(answers, command):
    status, message = answers[command]
    assert status == 1
    assert REFUSALS[command] in message


def test_a_layer_with_too_many_features_is_refused(tmp_path, ortho, monkeypatch):
    monkeypatch.setattr(layers, "MAX_FEATURES", 2)
    with pytest.raises(LayerError, match="has 3 features, and the limit is 2"):
        garden.measure(ortho, area=garden.write_layer(tmp_path / "a.gpkg", labelled.DISCS))
