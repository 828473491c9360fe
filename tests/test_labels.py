"""Labels in every format, their split, and their export."""

import json
from itertools import product

import numpy as np
import pyproj
import pytest
import shapely
from PIL import Image
from pycocotools import mask as runs
from pycocotools.coco import COCO

import phenoscout
from phenoscout import PhenoscoutError, PhenoscoutWarning
from phenoscout.labels.options import LabelOptions
from phenoscout.labels.reading import read_labels
from phenoscout.labels.splitting import hold_out
from phenoscout.progress import ignore_progress
from tests import garden, labelled
from tests.labelled import DISCS, PIXEL_MM
from tests.stand_ins import ColourDetector

COLOURS = np.array([(0, 0, 0), (255, 0, 0), (0, 255, 0), (255, 0, 1)], np.uint8)


def read(path, task="leaves", **options):
    return read_labels([path], task, LabelOptions(**options), ignore_progress)


def assert_the_gardens_leaves(path, **options):
    """They have the true sizes, and lie where the colour rule sees the leaves."""
    (area,) = read(path, **options)
    sizes = sorted(area.size_mm2(label.shape) for label in area.labels)
    assert sizes == pytest.approx([1e6 * np.pi * radius**2 for *_, radius in garden.LEAVES], rel=0.01)
    assert phenoscout.evaluate_leaves(path, model=ColourDetector(), **options).scores.ap == 1


def rings():
    turn = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    circles = [np.c_[x + r * np.cos(turn), y + r * np.sin(turn)] for x, y, r in garden.LEAVES]
    return [[(circle * 1000 / PIXEL_MM).ravel().tolist()] for circle in circles]


def run_lengths(compressed):
    for number in (1, 2, 3):
        mask = np.asfortranarray(labelled.leaf_ids() == number, np.uint8)
        ends = np.flatnonzero(np.diff(mask.ravel("F"), prepend=0, append=2))
        counts = runs.encode(mask)["counts"].decode() if compressed else np.diff(ends, prepend=0).tolist()
        yield {"size": list(mask.shape), "counts": counts}


def test_polygons_in_the_mosaics_crs_or_another(ortho, tmp_path):
    assert_the_gardens_leaves(labelled.polygons(tmp_path), ortho=ortho)
    to_degrees = pyproj.Transformer.from_crs(garden.UTM, 4326, always_xy=True).transform
    shapes = shapely.transform(DISCS, to_degrees, interleaved=False)
    path = labelled.add_layer(tmp_path / "Blätter.shp", "Blätter", shapes, crs="EPSG:4326")
    assert_the_gardens_leaves(path, ortho=ortho, whole=True)


@pytest.mark.parametrize(
    ("subfolder", "mask"),
    [
        ("labels", labelled.leaf_ids().astype(np.uint8)),
        ("masks", COLOURS[labelled.leaf_ids()]),
        ("leaf_instances", (256 * labelled.leaf_ids()).astype(np.uint16)),
    ],
    ids=["numbers", "colours", "PhenoBench"],
)
def test_masks(tmp_path, subfolder, mask):
    assert_the_gardens_leaves(labelled.masks(tmp_path, mask, subfolder=subfolder), pixel_size_mm=PIXEL_MM)


@pytest.mark.parametrize(
    ("segmentations", "encoding"),
    [(rings(), "utf-8-sig"), (list(run_lengths(True)), "utf-8"), (list(run_lengths(False)), "utf-16")],
    ids=["polygons", "compressed runs", "runs"],
)
def test_coco(tmp_path, segmentations, encoding):
    assert_the_gardens_leaves(labelled.coco(tmp_path, segmentations, encoding), pixel_size_mm=PIXEL_MM)


def test_an_export_is_read_by_pycocotools_and_by_us(ortho, tmp_path):
    holed = [DISCS[0] - labelled.disc(0.16, 0.15, 0.004), *DISCS[1:]]
    path = labelled.polygons(tmp_path, holed, **{"class": ["leaf", "Damaged", None], "stage": "aab"})
    exported = phenoscout.export_labels(path, tmp_path / "coco", ortho=ortho).output
    coco = COCO(exported)
    for note in coco.anns.values():
        mask = coco.annToMask(note) > 0
        true = labelled.leaf_ids() == note["id"]
        assert (mask & true).sum() / (mask | true).sum() > 0.97
    assert [coco.cats[note["category_id"]]["name"] for note in coco.anns.values()] == [
        "leaf",
        "damaged",
        "leaf",
    ]
    assert_the_gardens_leaves(exported)
    assert [label.attributes["stage"] for label in read(exported)[0].labels] == ["a", "a", "b"]


def test_only_accepted_labels_count_unless_drafts_are_asked_for(ortho, tmp_path):
    path = labelled.polygons(tmp_path, status=["accepted", None, "model-labelled"])
    with pytest.warns(PhenoscoutWarning, match="1 leaves .* still model-labelled"):
        result = phenoscout.evaluate_leaves(path, ortho=ortho, model=ColourDetector())
    assert (result.scores.leaves, result.scores.counts[0].outlines) == (2, 2)
    exported = phenoscout.export_labels(path, tmp_path / "coco", ortho=ortho, with_drafts=True).output
    with pytest.raises(PhenoscoutError, match="are partly model-labelled"):
        read(exported)


def test_a_lesion_drawn_on_top_of_a_leaf_wins(ortho, tmp_path):
    lesion = labelled.disc(*garden.LEAVES[1][:2], garden.LESION_RADIUS_M)
    path = labelled.add_layer(tmp_path / "c.gpkg", "mine", [lesion, DISCS[1]], Class=["CLS", "Healthy "])
    areas = read(path, "pixels", ortho=ortho, classes="cls=diseased")
    assert {area.labels[0].kind: area.outline.area for area in areas} == pytest.approx(
        {"diseased": lesion.area, "healthy": DISCS[1].area - lesion.area}
    )


@pytest.mark.parametrize("seed", range(5))
def test_tiles_that_overlap_are_never_parted(ortho, tmp_path, seed):
    spots = [labelled.disc(0.05 + 0.1 * x, 0.05 + 0.1 * y, 0.02) for x, y in product(range(8), range(6))]
    tiles = [
        garden.rectangle(x + shift, y, x + shift + 0.1, y + 0.2)
        for x, y, shift in product((0, 0.2, 0.4, 0.6), (0, 0.3), (0, 0.08))
    ]
    areas = read(labelled.polygons(tmp_path, spots, tiles), ortho=ortho)
    learned, held = hold_out(areas, 0.25, None, np.random.default_rng(seed))
    assert (len(learned), len(held)) == (12, 4)
    assert min(a.outline.distance(b.outline) for a, b in product(learned, held)) > 0.01


def test_a_lone_area_is_cut_in_two(ortho, tmp_path):
    (area,) = read(labelled.polygons(tmp_path), ortho=ortho)
    (learned,), (held,) = hold_out([area], 0.3, None, np.random.default_rng(0))
    assert (learned.outline & held.outline).area == 0
    assert learned.outline.area + held.outline.area == pytest.approx(area.outline.area)
    assert held.labels[-1] is area.labels[-1]


def test_pictures_are_split_by_a_group_from_their_names_or_a_table(tmp_path):
    folder = labelled.masks(tmp_path, names=[f"{plant}_{day}" for plant in "abc" for day in (1, 2)])
    table = tmp_path / "t.csv"
    table.write_text("Picture;Bed\n" + "".join(f"{p}_{d}.png;{d}\n" for p in "abc" for d in (1, 2)))
    areas = read(folder, pixel_size_mm=PIXEL_MM, attributes=table)
    for field, part in (("name_1", 0), ("bed", 2)):
        sides = hold_out(areas, 0.3, field, np.random.default_rng(0))
        learned, held = ({area.name[part] for area in side} for side in sides)
        assert (len(held), learned & held) == (1, set())


def write_json(folder, content):
    (path := folder / "other.json").write_text(json.dumps(content))
    return path


def without_its_mask(folder):
    (labelled.masks(folder, names="ab") / "labels/b.png").unlink()
    return folder


def blurred_colours():
    return np.array(Image.fromarray(COLOURS[labelled.leaf_ids()]).rotate(3, Image.Resampling.BICUBIC))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda folder: labelled.polygons(folder, []), "holds no labels"),
        (lambda folder: labelled.polygons(folder, [labelled.disc(50, 50, 0.1)]), "the mosaic"),
        (lambda folder: labelled.polygons(folder, areas=[garden.rectangle(9, 9, 10, 10)]), "the mosaic"),
        (lambda folder: labelled.add_layer(folder / "l.gpkg", "l", DISCS), "`areas`, or give `whole=True`"),
        (lambda folder: labelled.polygons(folder, status=["model-labelled"] * 3), "still model-labelled"),
        (lambda folder: labelled.polygons(folder, label=["beet", "weed", "weed"]), "beet, weed"),
        (lambda folder: labelled.masks(folder, np.zeros(garden.SHAPE, np.uint8)), "holds no labels"),
        (lambda folder: labelled.masks(folder, labelled.leaf_ids() > 0), "one value for all"),
        (lambda folder: labelled.masks(folder, 255 - COLOURS[labelled.leaf_ids()]), "#ffffff=skip"),
        (lambda folder: labelled.masks(folder, blurred_colours()), "blended edges"),
        (lambda folder: labelled.masks(folder, np.eye(9, dtype=np.uint8)), "not 9 by 9 pixels"),
        (without_its_mask, "lack a picture or a mask.*b"),
        (lambda folder: labelled.coco(folder, []), "holds no labels"),
        (lambda folder: labelled.coco(folder, [[]], bbox=[9, 9, 40, 30]), "boxes without outlines"),
        (lambda folder: labelled.coco(folder, [[[900, 0, 950, 0, 950, 50]]]), "lies outside"),
        (lambda folder: labelled.coco(folder, [{"size": [240, 320], "counts": [5, 10**6]}]), "damaged"),
        (lambda folder: write_json(folder, {"shapes": []}), "not a COCO file"),
    ],
)
def test_labels_that_dont_suit_are_refused_with_their_cause(ortho, tmp_path, make, message):
    path = make(tmp_path)
    options = {"ortho": ortho} if path.suffix == ".gpkg" else {"pixel_size_mm": PIXEL_MM}
    with pytest.raises(PhenoscoutError, match=message):
        phenoscout.train_leaves(path, tmp_path / "m.safetensors", **options)
    assert not list(tmp_path.glob("m[.-]*"))
