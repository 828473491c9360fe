"""Damage counts lesions and lost canopy, and keeps rising when severity falls."""

import numpy as np
import pytest

import phenoscout
from phenoscout import PhenoscoutWarning
from phenoscout.season.damage import damage_pct
from tests import farm
from tests.farm import box, crop

NAN = np.nan


@pytest.mark.parametrize(
    ("canopy", "severity_pct", "expected"),
    [
        ([20, 80, 80], [0, 0, 10], [0, 0, 10]),
        ([80, 40, 20], [0, 50, 20], [0, 75, 80]),
        ([80, 20, 60], [0, 0, 0], [0, 75, 75]),
        ([80, 100], [0, 40], [0, 40]),
        ([0, 50, NAN, 0], [NAN, 10, NAN, NAN], [NAN, 10, NAN, 100]),
        ([0, 0], [NAN, NAN], [NAN, NAN]),
    ],
    ids=["growing", "dying", "regrowing", "growing while sick", "unseen, then gone", "never up"],
)
def test_damage_by_hand(canopy, severity_pct, expected):
    damage = damage_pct(np.array(canopy, float), np.array(severity_pct, float))
    assert damage == pytest.approx(expected, nan_ok=True)


def flights(folder, **options):
    """Of 100 leaves, 40 die. Then those and ten more are gone, and the rest look healthy."""
    layer = farm.write_layer(folder / "layer.gpkg", [box(0, 0, 10, 10)], plot=[1])
    paths = []
    for day, diseased, standing in (("01", 0, 100), ("11", 40, 100), ("21", 0, 50)):
        leaves = [
            (shape, own | {"ds_cover_pct": 100 * own["lesions"]}) for shape, own in crop(0, 0, 10, diseased)
        ]
        file = farm.write_leaves(
            folder / f"l{day}.gpkg", leaves[:standing], box(0, 0, 10, 10), date=f"2026-07-{day}"
        )
        output = folder / f"p{day}.gpkg"
        paths.append(
            phenoscout.summarise_plots(
                file, output, plots=layer, id_field="plot", min_leaves=1, **options
            ).output
        )
    return paths


def test_damage_rises_where_severity_falls_and_is_disease_only_if_the_user_says_so(tmp_path):
    dates = flights(tmp_path)
    output = tmp_path / "s.gpkg"
    with pytest.warns(PhenoscoutWarning, match="ripening, drought or hail too"):
        phenoscout.follow_season(dates, output, trait="damage_pct")
    assert farm.column(output, "observations", "ds_cover_pct") == pytest.approx([0, 40, 0])
    assert farm.column(output, "observations", "damage_pct") == pytest.approx([0, 40, 50])
    phenoscout.follow_season(dates, output, trait="damage_pct", lost_as_disease=True, overwrite=True)
    assert farm.column(output, "season", "audpc") == pytest.approx([200 + 450])


def test_a_fixed_number_of_leaves_tells_nothing_of_the_canopy(tmp_path):
    phenoscout.follow_season(flights(tmp_path, sample=30), tmp_path / "s.gpkg", until_peak=True)
    assert farm.column(tmp_path / "s.gpkg", "observations", "damage_pct") == [None] * 3
