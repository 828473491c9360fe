"""Fields, exclusions and tramlines are copied into the farm, so that no later week can lose them."""

import warnings
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import shapely

from phenoscout.errors import GeoreferenceError, LayerError, SettingError, listed, require_range
from phenoscout.farm.book import SHAPE, Book, Entry
from phenoscout.farm.layers import EXCLUSIONS, FIELDS, LAYERS
from phenoscout.ground import Frame, polygons_of, reprojected, simple_parts
from phenoscout.spray.rates import Rates
from phenoscout.vector.boundaries import read_boundary
from phenoscout.vector.isoxml import checked_name
from phenoscout.vector.layers import Features, Source, read_features
from phenoscout.vector.schema import Layer, kept_fields
from phenoscout.vector.tables import id_key

MAX_FIELDS = 1000
_NAME_COLUMNS = ("name", "field", "field_name", "Schlag", "Schlagname", "parcelle")
_FAR_M = 2000
_SLIVER_SHARE = 0.05
_MOST_OVERLAP = 0.05


def name_key(name: object) -> str:
    """Return the text by which a field's name is matched."""
    return id_key(name).casefold()


def read_fields(source: Source, id_field: str | None) -> Features:
    """Read one feature for each name. A polygon inside a field is an obstacle, and is left out of it."""
    boundary = read_boundary(source)
    if boundary.crs.is_engineering:
        raise GeoreferenceError(f"{source.path} has no place on Earth, so no photo could be found in it.")
    # The boundary was warned of already.
    with warnings.catch_warnings(action="ignore"):
        features = read_features(source, parts_apart=True)
    table = features.as_table()
    if not (column := table.find(*([id_field] if id_field else _NAME_COLUMNS))):
        raise LayerError(f"Give the column that names each field as `id_field`: {listed(features.fields)}.")
    parts: dict[str, list[int]] = defaultdict(list)
    shapes = shapely.intersection(features.shapes, boundary.shapes[0])
    for row in np.flatnonzero(shapely.area(shapes) > _SLIVER_SHARE * shapely.area(features.shapes)).tolist():
        if not table.columns[column][row]:
            raise LayerError(
                f"Feature {features.feature_ids[row]} of {source.path} has no {column}. Name it."
            )
        parts[name_key(table.columns[column][row])].append(row)
    if len(parts) > MAX_FIELDS:
        raise LayerError(f"{source.path} has {len(parts):,} fields, and the limit is {MAX_FIELDS:,}.")
    theirs = {name: kind for name, kind in features.fields.items() if name != column}
    kept = kept_fields(theirs, FIELDS.fields, source.path)
    rows = [
        {new: features.rows[first][old] for old, (new, _) in kept.items()}
        | {"name": checked_name("A field's name", table.columns[column][first].removesuffix(".0"))}
        for first, *_ in parts.values()
    ]
    merged = np.array([polygons_of(shapely.union_all(shapes[own])) for own in parts.values()])
    return Features(source, features.crs, merged, dict(kept.values()), rows, list(range(len(rows))))


def add_fields(book: Book, features: Features) -> list[Entry]:
    """Add the fields, and return their entries. One whose name the farm has gets the new boundary."""
    known = {name_key(own["name"]): own for own in book[FIELDS]}
    book.columns[FIELDS.name] = features.fields | book.columns[FIELDS.name]
    added = []
    for shape, values in zip(features.to_crs(book.crs, "the farm").shapes, features.rows, strict=True):
        if (own := known.get(name_key(values["name"]))) is None:
            book[FIELDS].append(own := dict.fromkeys(FIELDS.fields))
        own |= values | {SHAPE: shape}
        added.append(own)
    return added


def settle_fields(book: Book) -> None:
    """Give each new field its number and the farm's settings, and refuse fields that can't be told apart."""
    entries = (entry for layer in LAYERS for entry in book[layer])
    last = max((entry.get("field_id") or 0 for entry in entries), default=0)
    for own in book[FIELDS]:
        if not own["field_id"]:
            own["field_id"] = last = last + 1
        for name in ("cell_m", "rate_l_ha"):
            if (value := book.settings[name] if own[name] is None else own[name]) is None:
                raise SettingError(f"A new farm needs `{name}`.")
            own[name] = float(value)
        require_range("`cell_m`", own["cell_m"], 0.1, 1000)
    for rate_l_ha in {own["rate_l_ha"] for own in book[FIELDS]}:
        Rates.parse(rate_l_ha, None, None, None)
    names = [name_key(own["name"]) for own in book[FIELDS]]
    if twice := [own["name"] for own in book[FIELDS] if names.count(name_key(own["name"])) > 1]:
        raise LayerError(f"Two fields of {book.path} are called {twice[0]}. Rename one.")
    shapes = np.array([own[SHAPE] for own in book[FIELDS]])
    for one, other in shapely.STRtree(shapes).query(shapes, "intersects").T.tolist():
        if one != other and (shapes[one] & shapes[other]).area > _MOST_OVERLAP * shapes[one].area:
            raise LayerError(
                f"The fields {book[FIELDS][one]['name']} and {book[FIELDS][other]['name']} overlap. If they "
                "are one field, give both the same name."
            )
    for entry in book[EXCLUSIONS]:
        require_range("`exclude_buffer_m`", entry["buffer_m"] or 0, 0, 1000)
        if not (entry["buffer_m"] or shapely.area(simple_parts(entry[SHAPE])).all()):
            raise LayerError(
                "An exclusion is a line or a point, which has no width. Give one with `exclude_buffer_m`, or "
                "as its buffer_m in the farm's layer."
            )


def add_shapes(book: Book, layer: Layer, sources: Sequence[Source], **values: object) -> None:
    """Add the shapes that lie near any field to a layer. One that is there already gets the `values`."""
    known = {entry[SHAPE].wkb: entry for entry in book[layer] if entry[SHAPE]}
    fields_m = reprojected(np.array([own[SHAPE] for own in book[FIELDS]]), book.crs, book.utm)
    for source in sources:
        shapes = read_features(source, "any", with_columns=False).whole().to_crs(book.crs, "the farm").shapes
        shapes_m = reprojected(shapes, book.crs, book.utm)
        near = np.unique(shapely.STRtree(shapes_m).query(fields_m, "dwithin", _FAR_M)[1])
        if not len(near):
            raise source.misplaced("the fields")
        for shape in shapes[near]:
            if shape.wkb not in known:
                book[layer].append(known.setdefault(shape.wkb, dict.fromkeys(layer.fields) | {SHAPE: shape}))
            known[shape.wkb].update({name: value for name, value in values.items() if value is not None})


def area_ha(book: Book, shape: shapely.Geometry) -> float:
    """Return the area of a shape that is in the farm's CRS."""
    return float(Frame(book.crs, shape).to_metres(shape).area / 1e4)
