"""Labels as CVAT, labelme and other programs export them, on photos that EXIF may turn."""

import base64
import io
import json

import numpy as np
import pytest
import shapely
from PIL import ExifTags, Image, ImageOps

import phenoscout
from phenoscout import PhenoscoutWarning
from phenoscout.errors import LabelError
from phenoscout.label_formats.boxes import read_boxes
from tests import garden, labelled, paddy
from tests.labelled import PIXEL_MM
from tests.test_labels import assert_the_gardens_leaves, read, rings, run_lengths

PHOTO = Image.fromarray(garden.photograph().transpose(1, 2, 0))
POINTS = [np.reshape(ring, (-1, 2)).tolist() for (ring,) in rings()]


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Image.Image):
        content.save(path)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def coco(notes, size=(320, 240), name="a.png"):
    return {
        "images": [{"id": 0, "file_name": name, "width": size[0], "height": size[1]}],
        "categories": [{"id": 0, "name": "leaf"}],
        "annotations": [{"image_id": 0, "category_id": 0, **note} for note in notes],
    }


def labelme(shapes, name="a.png"):
    shapes = [{"label": "leaf", "shape_type": "polygon", "group_id": None, **shape} for shape in shapes]
    return {"shapes": shapes, "imagePath": name, "imageWidth": 320, "imageHeight": 240}


def cropped_leaf(number):
    mask = labelled.leaf_ids() == number
    top, left = np.argwhere(mask).min(axis=0)
    bottom, right = np.argwhere(mask).max(axis=0)
    return mask[top : bottom + 1, left : right + 1], int(top), int(left)


def cvat_coco(folder):
    saved(folder / "images/default/a.png", PHOTO)
    saved(folder / "images/Test/a.png", PHOTO.rotate(180))
    brushed = {"iscrowd": 1, "attributes": {"occluded": False}}
    notes = [brushed | {"segmentation": runs} for runs in run_lengths(compressed=False)]
    return saved(folder / "annotations/instances_default.json", coco(notes))


def cvat_xml(folder):
    saved(folder / "images/a.png", PHOTO)
    mask, top, left = cropped_leaf(2)
    lengths = np.diff(np.flatnonzero(np.diff(mask.ravel().astype(int), prepend=0, append=2)), prepend=0)
    x, y, radius = np.multiply(garden.LEAVES[2], 1000 / PIXEL_MM)
    return saved(
        folder / "annotations.xml",
        f"""<annotations><image name="a.png" width="320" height="240">
        <polygon label="leaf" points="{";".join(f"{x},{y}" for x, y in POINTS[0])}"/>
        <mask label="leaf" rle="{", ".join(map(str, lengths))}" left="{left}" top="{top}"
            width="{mask.shape[1]}" height="{mask.shape[0]}"/>
        <ellipse label="leaf" cx="{x}" cy="{y}" rx="{radius}" ry="{radius}"/>
        </image></annotations>""",
    )


def labelme_file(folder):
    saved(folder / "photos/a.png", PHOTO)
    mask, top, left = cropped_leaf(2)
    Image.fromarray(mask.astype(np.uint8)).save(png := io.BytesIO(), "PNG")
    x, y, radius = np.multiply(garden.LEAVES[2], 1000 / PIXEL_MM)
    shapes = [
        {"points": POINTS[0][:31], "group_id": 1},
        {"points": [*POINTS[0][30:], POINTS[0][0]], "group_id": 1},
        {
            "shape_type": "mask",
            "points": [[left, top], [0, 0]],
            "mask": base64.b64encode(png.getvalue()).decode(),
        },
        {"shape_type": "circle", "points": [[x, y], [x, y + radius]]},
    ]
    return saved(folder / "labels/a.json", labelme(shapes, "..\\photos\\a.png"))


@pytest.mark.parametrize("export", [cvat_coco, cvat_xml, labelme_file])
def test_an_export_is_read_as_a_file_or_as_its_folder(tmp_path, export):
    for path in (export(tmp_path), tmp_path):
        assert_the_gardens_leaves(path, pixel_size_mm=PIXEL_MM)


def test_an_empty_label_is_left_out_with_a_warning(tmp_path):
    saved(tmp_path / "images/a.png", PHOTO)
    notes = [*({"segmentation": ring} for ring in rings()), {"segmentation": [], "bbox": [0, 0, 0, 0]}]
    with pytest.warns(PhenoscoutWarning, match="1 labels .* are empty"):
        assert_the_gardens_leaves(saved(tmp_path / "result.json", coco(notes)), pixel_size_mm=PIXEL_MM)


def turned_photo(path, orientation):
    """Stored so that it looks like the garden once its EXIF is followed."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = {6: 8, 8: 6}.get(orientation, orientation)
    PHOTO.save(path, exif=exif, quality=98)
    stored = ImageOps.exif_transpose(Image.open(path))
    exif[ExifTags.Base.Orientation] = orientation
    stored.save(path, exif=exif, quality=98, subsampling=0)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_labelmes_shapes_follow_the_photos_rotation(tmp_path, orientation):
    turned_photo(tmp_path / "a.jpg", orientation)
    path = saved(tmp_path / "a.json", labelme([{"points": points} for points in POINTS], "a.jpg"))
    (area,) = read(path, pixel_size_mm=PIXEL_MM)
    columns, rows = (
        ~area.grid.transform @ shapely.get_coordinates(shapely.centroid([one.shape for one in area.labels])).T
    )
    under = np.array(Image.open(tmp_path / "a.jpg"))[rows.astype(int), columns.astype(int)]
    upright = np.array(PHOTO)[*np.mean(POINTS, axis=1).astype(int).T[::-1]]
    assert under == pytest.approx(upright.astype(int), abs=12)


@pytest.mark.parametrize(("orientation", "size"), [(6, (240, 320)), (8, (240, 320)), (3, (320, 240))])
def test_coco_that_may_or_may_not_follow_the_rotation_is_refused(tmp_path, orientation, size):
    turned_photo(tmp_path / "a.jpg", orientation)
    path = saved(
        tmp_path / "c.json", coco([{"segmentation": rings()[0], "bbox": [9, 9, 50, 50]}], size, "a.jpg")
    )
    with pytest.raises(LabelError, match="EXIF rotation"):
        read(path, pixel_size_mm=PIXEL_MM)
    if orientation != 3:
        with pytest.raises(LabelError, match="EXIF rotation"):
            read_boxes(path, None)[0].read()


def test_boxes_come_from_labelme_and_cvat_too(tmp_path):
    saved(tmp_path / "a.png", PHOTO)
    box = '<box label="f" xtl="10" ytl="20" xbr="50" ybr="70"/>'
    for path in (
        saved(tmp_path / "a.json", labelme([{"shape_type": "rectangle", "points": [[50, 20], [10, 70]]}])),
        saved(
            tmp_path / "c.xml",
            f'<annotations><image name="a.png" width="320" height="240">{box}</image></annotations>',
        ),
    ):
        assert read_boxes(path, None)[0].boxes.tolist() == [[10, 20, 50, 70]]


def test_boxes_too_small_for_the_window_are_named_as_the_cause(tmp_path):
    paddy.save(tmp_path / "a.jpg")
    path = saved(tmp_path / "b.json", coco([{"bbox": [22, 22, 96, 96]}], (840, 560), "a.jpg"))
    with pytest.warns(PhenoscoutWarning, match="No box can fill half a window of 140 pixels.*`window_px=96`"):
        phenoscout.evaluate_flowers(path)
