"""A scout's table as people write it, on a field of 2.4 ha with a count every 40 m."""

import numpy as np
import pandas
import pytest
import shapely

import phenoscout
from phenoscout import errors
from phenoscout.crops.crop import SUGAR_BEET
from phenoscout.ground import WGS84, reprojected
from tests import farm
from tests.test_delivery import text_of

PLACES = 20.0 + 40 * np.indices((5, 3)).reshape(2, -1).T
WHEAT = """
name = "wheat"
height_m = 0.8
leaf_cm2 = [5, 60]
how_to_count = ["Pick the flag leaf of 100 tillers."]
thresholds_name = "our own thresholds"
thresholds = ["30", "50"]
diseases = [
  { column = "septoria", name = "Septoria" },
  { column = "rust", name = "brown rust", headings = ["Braunrost"] },
]
"""


def table(**columns):
    lon, lat = shapely.get_coordinates(reprojected(shapely.points(PLACES), farm.CRS, WGS84)).T
    return pandas.DataFrame({"lon": lon, "lat": lat, "leaves": 200, "counted_on": "2026-07-20", **columns})


def spray(counts, folder, **options):
    field = farm.write_layer(folder / "field.gpkg", [farm.box(0, 0, 200, 120)])
    return phenoscout.prescribe_spray(
        counts, folder / "s.gpkg", field=field, cell_m=20, rate_l_ha=200, overwrite=True, **options
    )


def counted(folder, name="counted_pct"):
    return set(phenoscout.read_layer(folder / "s.gpkg")[name].dropna())


@pytest.mark.parametrize(
    ("columns", "spots_pct", "other_pct"),
    [
        ({"cercospora": 12}, 6, None),
        ({"Cercospora (%)": 6}, 6, None),
        ({"Cercospora": "6 %"}, 6, None),
        ({"incidence": 0.5}, 0.5, None),
        ({"counted_pct": 1}, 1, None),
        ({"cercospora": 12, "Beet rust": 60, "Powdery mildew": 0}, 6, 30),
        ({"Cercospora": 12, "Echter Mehltau": 40, "Rost": 20}, 6, 30),
        ({"cercospora": 12, "Rust [%]": 30}, 6, 30),
        ({"cercospora %": 6, "rust": 30}, 6, 30),
        ({"cercospora": 12, "plot": 4, "BBCH": 39, "notes 2": 7, "crop": "Zuckerrübe"}, 6, None),
    ],
)
def test_headings_and_units_are_read_as_meant(tmp_path, columns, spots_pct, other_pct):
    spray(table(**columns), tmp_path)
    assert (counted(tmp_path), counted(tmp_path, "other_pct")) == ({spots_pct}, {other_pct} - {None})


def test_a_blank_beside_another_diseases_count_is_none(tmp_path):
    spray(table(cercospora=[None] + [0] * 14, mildew=[80] + [0] * 14), tmp_path)
    cells = phenoscout.read_layer(tmp_path / "s.gpkg")
    assert cells[cells.other_pct == 40][["counted_pct", "rate_l_ha"]].to_numpy().tolist() == [[0, 200]]


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"cercospora": 0.06}, "line 2: cercospora is 0.06.*shares of 1"),
        ({"cercospora %": 0.06}, "shares of 1"),
        ({"cercospora": 201}, "line 2: cercospora is 201, but the leaves picked are 200"),
        ({"cercospora": 0, "Falscher Mehltau": 60}, "numbers under Falscher Mehltau"),
        ({"cercospora": 0, "Stemphylium": [None] * 14 + ["30 %"]}, "numbers under Stemphylium"),
        ({"septoria": 0, "rust": 120}, "another crop than sugar beet, give `crop`"),
        ({"diseased": 0, "Yellow rust": 120}, "numbers under Yellow rust.*`crop`"),
        ({"diseased": 0, "crop": "Wheat"}, "the crop is 'Wheat'.*`crop`"),
    ],
)
def test_what_could_be_misread_is_refused_by_name(tmp_path, columns, words):
    with pytest.raises(errors.TableError, match=words):
        spray(table(**columns), tmp_path)


def test_numbers_that_can_be_no_counts_are_named_too(tmp_path):
    with pytest.warns(errors.SkippedInputWarning, match="not read: yield"):
        spray(table(cercospora=0, **{"yield": 80_000}), tmp_path)


@pytest.mark.parametrize("lat", [np.nan, 51.3])
def test_a_count_with_no_place_in_the_field_is_named_and_a_high_one_is_never_dropped(tmp_path, lat):
    counts = table(cercospora=0)
    counts.loc[6, "lat"] = lat
    with pytest.warns(errors.SkippedInputWarning, match="no place in the field, and are left out: 8"):
        spray(counts, tmp_path)
    counts.loc[6, "cercospora"] = 80
    with pytest.raises(errors.TableError, match="line 8: a count that reaches the threshold has no place"):
        spray(counts, tmp_path)


def test_a_table_gives_the_same_map_with_value_as_without(tmp_path):
    counts = table(cercospora=[0] * 12 + [4, 20, 60])
    plain = spray(counts, tmp_path)
    named = spray(counts, tmp_path, value="cercospora")
    assert (named.verdict, named.sprayed_ha) == (plain.verdict, plain.sprayed_ha)


def test_a_ditch_that_takes_whole_cells_leaves_a_map_and_a_round(tmp_path):
    summary = spray(
        table(cercospora=[0] * 9 + [8, 10, 8, 12, 10, 8]),
        tmp_path,
        exclude=farm.write_layer(tmp_path / "d.gpkg", [farm.box(75, -5, 125, 125)]),
    )
    cells = phenoscout.read_layer(summary.output)
    assert summary.decided_ha["excluded"] == pytest.approx(0.6, rel=0.01)
    assert cells.to_count.any()
    assert (
        not cells[cells.to_count].intersects(cells[cells.decision == "excluded"].centroid.union_all()).any()
    )


def test_a_users_own_crop_sets_the_headings_the_threshold_and_the_round(tmp_path):
    (crop := tmp_path / "wheat.toml").write_text(WHEAT)
    table(Septoria=0, Braunrost=120, crop="Wheat").to_csv(tmp_path / "c.csv", index=False)
    summary = spray(tmp_path / "c.csv", tmp_path, crop=crop)
    assert (summary.decided_by, summary.verdict.verdict) == ("30 % incidence (our own thresholds)", "spray")
    assert summary.saving_pct == 0
    crop.unlink()
    later = phenoscout.prescribe_spray(summary.output, tmp_path / "later.gpkg", treatment=2)
    assert later.threshold_pct == 50
    cells = phenoscout.read_layer(later.output).assign(to_count=lambda cells: cells.cell_id < 4)
    files = phenoscout.deliver_map(cells, round=tmp_path).files
    assert list(phenoscout.read_layer(files[0]))[:4] == ["point", "leaves", "septoria", "rust"]
    text = text_of(files[-1])
    assert ("flag leaf" in text, "Brown rust" in text, "Cercospora" in text) == (True, True, False)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("height_m", "hight_m", "hight_m"),
        ('column = "rust"', 'column = "Beet rust"', "Beet rust"),
        ("thresholds = [", "thresholds = [5, ", "list of texts"),
        ("[20, 400]", "[400, 20]", "leaf_cm2"),
        ("[[diseases]]", "[[diseases]", "line"),
    ],
)
def test_a_mistake_in_a_crops_file_is_named(tmp_path, old, new, words):
    (crop := tmp_path / "c.toml").write_text(SUGAR_BEET.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(errors.SettingError, match=f"is no crop's file.*{words}"):
        spray(table(cercospora=0), tmp_path, crop=crop)
