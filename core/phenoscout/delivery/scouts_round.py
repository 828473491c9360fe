"""The scout's round is the cells to count, as numbered points. It never shows what the model found there."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from phenoscout.delivery.background import BOUNDARY, add_background, boundary_rows
from phenoscout.delivery.language import Language
from phenoscout.delivery.paper import BODY, BOLD, HEIGHT_MM, MARGIN_MM, TEXT_WIDTH_MM, TITLE, Paper
from phenoscout.drawing import draw_shapes, plain_text, save_pdf
from phenoscout.errors import GeoreferenceError, LayerError, OutputError, PhenoscoutError
from phenoscout.ground import WGS84, reprojected
from phenoscout.incidence.shares import USUAL_LEAVES
from phenoscout.raster.overview import Overview
from phenoscout.spray.map_file import MAX_ROUND_POINTS, SprayMap
from phenoscout.vector.geopackage import GeoPackage
from phenoscout.vector.layers import Source, read_features
from phenoscout.vector.schema import Layer, Row
from phenoscout.vector.spreadsheets import write_tables
from phenoscout.vector.styles import rule_style, with_labels, with_read_only, with_tally_form
from phenoscout.vector.tables import read_table
from phenoscout.vector.waypoints import Waypoint, write_gpx, write_kml

_SUFFIXES = (".gpkg", ".gpx", ".kml", ".xlsx", ".pdf")
_FIRST_FIELDS = {"point": "int", "leaves": "int"}
_LAST_FIELDS = {"counted_on": "date", "notes": "str", "lon": "float", "lat": "float", "date": "date"}
"""The crop's diseases come between these. No name has over ten letters, so a Shapefile keeps them whole."""
_WHY_APART = (
    "The thresholds count all these diseases. The drone sees only the first, so the others are kept apart. "
    "A phone can be 5 m off: stay at the point, and don't move to where it looks worse or better."
)
_FIRST_HEADINGS = {"Point": 12, "Latitude, longitude": 38, "Leaves picked": 18}
"""Each of these columns of the printed table has a width in millimetres. The others share the rest."""
_ROW_MM = 6.2
_MAP_MM = 92
_LABEL_MM = 4.2


@dataclass(frozen=True)
class Round:
    """A round leads through `points_m` in order. They are in the metres of the map's frame."""

    spray_map: SprayMap
    name: str
    points_m: NDArray[np.object_]

    @classmethod
    def of(cls, spray_map: SprayMap, field_name: str) -> "Round":
        """Return the round through the map's cells that are marked to_count."""
        if spray_map.crs.is_engineering:
            raise GeoreferenceError(
                f"{spray_map.path} has no place on Earth, so no scout could find its cells."
            )
        rows = spray_map.round_rows
        if not len(rows):
            raise LayerError(
                f"No cell of {spray_map.path} is marked to_count, as its counts suffice. To count more, "
                "mark some in its attribute table."
            )
        points = shapely.point_on_surface(spray_map.features.shapes[rows])
        return cls(spray_map, field_name, spray_map.frame.to_metres(points))

    @property
    def length_m(self) -> float:
        """Return the length of the walk, back to its start."""
        return float(shapely.distance(self.points_m, np.roll(self.points_m, 1)).sum())

    def write(self, drafts: Mapping[str, Path], picture: Overview | None, say: Language) -> None:
        """Write the round in every format, to the path that `drafts` gives for each suffix."""
        on_map = self.spray_map.frame.to_map(self.points_m)
        degrees = shapely.get_coordinates(reprojected(on_map, self.spray_map.crs, WGS84)).round(8).tolist()
        crop = self.spray_map.crop
        diseases = {disease.column: f"Leaves with {disease.name}" for disease in crop.diseases}
        fields = _FIRST_FIELDS | dict.fromkeys(diseases, "int") | _LAST_FIELDS
        first = self.spray_map.first_point
        blank = dict.fromkeys(fields) | {
            "leaves": USUAL_LEAVES,
            "date": self.spray_map.flight_day or self.spray_map.day,
        }
        rows: list[Row] = [
            (point, blank | {"point": number, "lon": lon, "lat": lat})
            for number, (point, (lon, lat)) in enumerate(zip(on_map, degrees, strict=True), first)
        ]
        how = " ".join(map(say, crop.how_to_count))
        layer = Layer("round", "Point", fields, _style(list(diseases)), how, diseases)
        package = GeoPackage(drafts[".gpkg"], self.spray_map.crs, [layer, BOUNDARY])
        package.append(layer, rows)
        package.append(BOUNDARY, boundary_rows(self.spray_map))
        package.record("deliver", {"date": self.spray_map.flight_day, "field_name": self.name})
        add_background(drafts[".gpkg"], self.spray_map, picture)
        write_tables([drafts[".xlsx"]], [(layer, rows)], self.spray_map.crs)
        waypoints = [Waypoint(str(number), lon, lat, how) for number, (lon, lat) in enumerate(degrees, first)]
        title = say("Scout's round") + f": {self.name}"
        write_gpx(drafts[".gpx"], title, waypoints)
        write_kml(drafts[".kml"], title, waypoints)
        with plain_text(title, how, *diseases.values()):
            save_pdf(
                drafts[".pdf"], [paper.figure for paper in self._sheets(title, degrees, say)], title=title
            )

    def _sheets(self, title: str, degrees: list[list[float]], say: Language) -> list[Paper]:
        """Lay out the map, how to count, and a table to fill in, which goes on to more sheets if it must."""
        paper = Paper()
        paper.paragraph(title, TITLE)
        flown = f" Count within a week of the flight of {self.spray_map.flight_day}." * bool(
            self.spray_map.flight_day
        )
        paper.paragraph(say(f"{len(degrees)} points, on a walk of {self.length_m:,.0f} m.{flown}"))
        self._draw_map(paper)
        crop = self.spray_map.crop
        for step in crop.how_to_count:
            paper.paragraph(say(step), BOLD)
        paper.paragraph(say(_WHY_APART), gap_mm=2)
        paper.paragraph(say(f"Counted on {'_' * 24}   by {'_' * 40}"), gap_mm=2)
        sheets = [paper]
        others = [*(disease.name[:1].upper() + disease.name[1:] for disease in crop.diseases), "Notes"]
        headings = [say(heading) for heading in (*_FIRST_HEADINGS, *others)]
        other_mm = (TEXT_WIDTH_MM - sum(_FIRST_HEADINGS.values())) / len(others)
        widths_mm = [*_FIRST_HEADINGS.values(), *[other_mm] * len(others)]
        paper.table_row(headings, widths_mm, BOLD, 1.5 * _ROW_MM)
        for number, (lon, lat) in enumerate(degrees, self.spray_map.first_point):
            if paper.top_mm + _ROW_MM > HEIGHT_MM - MARGIN_MM / 2:
                sheets.append(paper := Paper())
                paper.table_row(headings, widths_mm, BOLD, 1.5 * _ROW_MM)
            paper.table_row([str(number), f"{lat:.6f}, {lon:.6f}"], widths_mm, BODY, _ROW_MM)
        return sheets

    def _draw_map(self, paper: Paper) -> None:
        ground = self.spray_map.ground
        field, excluded = self.spray_map.frame.to_metres(np.array([ground.field, ground.excluded]))
        axes = paper.map_axes(field, paper.top_mm, _MAP_MM)
        limits = {"xlim": axes.get_xlim(), "ylim": axes.get_ylim()}
        draw_shapes(axes, [field - excluded], facecolor="#eef3e8", edgecolor="black", linewidth=1)
        places = shapely.get_coordinates(self.points_m)
        axes.plot(
            *np.vstack([places, places[:1]]).T, color="#555555", linewidth=0.7, linestyle="--", marker="."
        )
        ring = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "linewidth": 0.6}
        label_m = _LABEL_MM * np.ptp(limits["ylim"]) / _MAP_MM
        leader = {"arrowstyle": "-", "linewidth": 0.4, "shrinkA": 0, "shrinkB": 0}
        labels = _spread_out(places, label_m)
        for number, (place, label) in enumerate(zip(places, labels, strict=True), self.spray_map.first_point):
            axes.annotate(
                str(number),
                place,
                tuple(label),
                size=6.5,
                ha="center",
                va="center",
                bbox=ring,
                arrowprops=leader,
            )
        axes.set(**limits)
        paper.top_mm += _MAP_MM + 2


def round_files(folder: Path, stem: str, first_point: int) -> dict[str, Path]:
    """Return the path of the round in each format, by its suffix. A later round has its first number too."""
    later = f"_from_{first_point}" if first_point > 1 else ""
    return {suffix: folder / f"{stem.removeprefix('UNCAL_')}_round{later}{suffix}" for suffix in _SUFFIXES}


def refuse_to_lose_counts(files: Mapping[str, Path]) -> None:
    """Refuse to replace a round into which anything was typed."""
    for path in (files[".gpkg"], files[".xlsx"]):
        if not path.exists():
            continue
        try:
            table = (
                read_table(path, "point")
                if path.suffix == ".xlsx"
                else read_features(Source(path, "round"), "any").as_table()
            )
        except PhenoscoutError as error:
            raise OutputError(f"{path} may hold counts, so it isn't replaced. {error}") from error
        ours = ("point", "leaves", "lon", "lat", "date")
        if any(any(cells) for name, cells in table.columns.items() if name not in ours):
            raise OutputError(f"{path} holds counts that would be lost. Choose another folder for `round`.")


def _spread_out(places: NDArray[np.float64], apart: float) -> list[NDArray[np.float64]]:
    """Return the place of each point's label: the nearest on a spiral that keeps `apart` from the others."""
    turns = np.arange(4 * MAX_ROUND_POINTS)
    # The golden angle spreads the candidates evenly.
    spiral = apart / 2 * np.sqrt(turns)[:, None] * np.column_stack([np.cos(2.4 * turns), np.sin(2.4 * turns)])
    labels = [places[0]]
    for place in places[1:]:
        is_free = cdist(place + spiral, labels).min(axis=1) >= apart
        labels.append(place + spiral[is_free.argmax()])
    return labels


def _style(diseases: list[str]) -> str:
    rules = [
        ("To count", f'"{diseases[0]}" IS NULL', "255,200,0,255"),
        ("Counted", f'"{diseases[0]}" IS NOT NULL', "0,158,115,255"),
    ]
    style = with_labels(rule_style(rules, points=True), '"point"')
    return with_read_only(
        with_tally_form(style, diseases, "leaves", "counted_on"), ("point", "lon", "lat", "date")
    )
