"""Takes dated pictures, or their counts, to heading dates."""

import collections
import datetime
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from phenoscout.api.public import public
from phenoscout.api.types import LayerInput, TableInput
from phenoscout.cameras.times import TimeSource
from phenoscout.cameras.videos import Timing
from phenoscout.charts import chart_paths
from phenoscout.days import parse_day
from phenoscout.errors import (
    DateWarning,
    ModelWarning,
    PictureError,
    SettingError,
    listed,
    require_choice,
    require_range,
    warn,
)
from phenoscout.heading.cache import open_cache
from phenoscout.heading.counting import SKIP_REASONS, FlowerCounter, count_frames
from phenoscout.heading.dating import Method, Signal
from phenoscout.heading.folders import Clock
from phenoscout.heading.layers import NAMES, Result, write_layers
from phenoscout.heading.learned import learned_dates
from phenoscout.heading.pairing import sliding_of, stations_of, with_transplanting
from phenoscout.heading.series import chart_names
from phenoscout.heading.series_dates import date_series, require_series_after
from phenoscout.heading.sources import Sources
from phenoscout.heading.stations import Stations, read_stations
from phenoscout.heading.tables import read_counts
from phenoscout.heading.windows import DEFAULT_THRESHOLD
from phenoscout.models.card import starter_path
from phenoscout.models.flower_model import FlowerModel
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.progress import ProgressCallback, ignore_progress
from phenoscout.vector.layers import Source
from phenoscout.vector.records import describe_file
from phenoscout.vector.spreadsheets import table_paths
from phenoscout.vector.tables import DateOrder
from phenoscout.workers import check_workers, open_workers


@dataclass(frozen=True)
class HeadingSummary:
    """The summary tells what `estimate_heading` found and wrote.

    `cameras` holds the rows of the layer `heading`. Of the usable `frames`, `cached` were not read again
    and `rescaled` were brought to their series' size. `skipped` counts the other frames by reason.
    """

    output: Path
    report: Path | None
    cameras: list[dict[str, Any]]
    frames: int
    cached: int
    rescaled: int
    other_files: int
    skipped: dict[str, int]
    limits: list[str]


@public
def estimate_heading(
    pictures: StrPath | Sequence[StrPath] | None = None,
    output: StrPath | None = None,
    *,
    counts: TableInput | None = None,
    cameras: LayerInput | TableInput | None = None,
    id_field: str | None = None,
    regions: TableInput | None = None,
    model: StrPath | None = None,
    window_px: int | None = None,
    stride_px: int | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    signal: Signal | None = None,
    method: Method = "corrected",
    transplanted: datetime.date | str | None = None,
    no_flowers_until: datetime.date | str | None = None,
    report: StrPath | None = None,
    table: StrPath | None = None,
    charts: StrPath | None = None,
    cache: StrPath | None = None,
    each_subfolder: bool = False,
    time_source: TimeSource | None = None,
    video_start: str | None = None,
    interval_minutes: float | None = None,
    video_hours: str | None = None,
    dates: str | Sequence[str] | None = None,
    bands: str | Sequence[str] | None = None,
    count_column: str | None = None,
    date_order: DateOrder | None = None,
    cameras_layer: str | None = None,
    cameras_crs: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> HeadingSummary:
    """Give each camera or plot of rice its heading date.

    It writes the layer `heading`.

    Args:
        pictures: A folder or a time-lapse video for each camera, or dated mosaics. Leave it out to
            start from `counts`.
        output: The GeoPackage to write. The default is heading.gpkg in the working folder.
        counts: A table of times and counts, to start from instead of pictures.
        cameras: Points, plots or a table, with the place of each camera. It may also give each a window, a
            stride and a day on which it was transplanted.
        id_field: The field that names each camera or plot. The default is camera, plot_id, name or id.
        regions: A table with each plot's part of its camera's frames, in pixels. Its columns are camera,
            plot, and left, top, right and bottom, or wkt.
        model: A flower model to use instead of the starter.
        window_px: The side of the sliding window, which is about a panicle's size. The default is the
            model's.
        stride_px: Count the windows of a grid with this step. By default each panicle is counted once,
            wherever it lies.
        threshold: The least chance that counts as flowering.
        signal: A flowering signal comes and goes, and a rise stays. The default is the model's.
        method: Allow for gaps and false detections, or take the paper's windows and their plain sum.
        transplanted: The day of transplanting.
        no_flowers_until: The last day that is sure to have no flowers. Each camera's false alarms are learned
            from its frames until then. By default that is three days before its first flowers.
        report: Also write a report to this HTML file.
        table: Also write the dates, days and frames to this CSV, xlsx or GeoParquet file.
        charts: Also write each chart into this folder, as SVG and PDF.
        cache: The file that keeps each frame's count. The default lies beside the output.
        each_subfolder: Take each subfolder for a camera or plot.
        time_source: Take the pictures' times from EXIF alone, or from their names alone.
        video_start: The time of a time-lapse video's first frame, as in 2026-08-01T08:00, if its
            name lacks it.
        interval_minutes: The minutes between a video's frames.
        video_hours: Each day's first and last frame, as in 8-16, if the camera rests at night.
        dates: The days of the mosaics, if their names lack them.
        bands: The bands in order, such as blue,green,red,rededge,nir; or a preset: metashape, micasense, odm,
            sequoia or rgb.
        count_column: The heading of the column that holds the counts.
        date_order: Whether the day or the month comes first in a date such as 03/04/2026.
        cameras_layer: Which layer of `cameras` to read, if the file has several.
        cameras_crs: The true CRS of `cameras`.
        workers: How many processes share the work. The default is one.
        scheduler: The address of a Dask scheduler, whose workers then share the work.
        overwrite: Replace existing outputs, once the new ones are whole.
        progress: A function that is called with each `Progress`. Raise from it to cancel.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.

    Examples:
        >>> result = phenoscout.estimate_heading("cameras/middle", "mine.gpkg", transplanted="2026-05-30")
        >>> result.cameras[0]["heading_date"]
        datetime.date(2026, 8, 22)
    """
    if bool(as_paths(pictures)) == bool(counts):
        raise SettingError(
            "Give either folders of pictures, or dated mosaics, or a table with `counts`. "
            "The file to write is `output`."
        )
    clock = Clock(time_source, Timing(video_start, interval_minutes, video_hours))
    sources = Sources(as_paths(pictures), each_subfolder, clock, dates, bands, regions)
    check_workers(workers, scheduler)
    if (scheduler or (workers or 1) > 1) and (counts or sources.are_mosaics):
        raise SettingError("`workers` and `scheduler` are for folders of pictures. Leave them out.")
    require_range("`threshold`", threshold, 0.01, 0.999)
    require_choice("`method`", method, ("corrected", "paper"))
    require_choice("`signal`", signal or "rise", ("flowering", "rise"))
    output = Path(output or "heading.gpkg")
    page = as_paths(report)
    day = parse_day(transplanted, "`transplanted`")
    until = parse_day(no_flowers_until, "`no_flowers_until`")
    cache_file = Path(cache or output.with_suffix(".cache"))
    tables = table_paths(table, NAMES)
    require_suffix(output, ".gpkg")
    require_suffix(cache_file, ".cache")
    for path in page:
        require_suffix(path, ".html")
    inputs = [*sources.paths, *as_paths(counts), *as_paths(cameras), *as_paths(model), *as_paths(regions)]
    stations = Stations()
    if cameras:
        stations = read_stations(
            Source(Path(cameras), "cameras", cameras_layer, cameras_crs), id_field, date_order
        )

    flowers = None
    if counts:
        signal = signal or "flowering"
    else:
        flowers, signal = _load_model(model, signal, sources.are_mosaics)
    if signal == "rise" and method == "paper":
        raise SettingError("`method='paper'` sums flowering, and doesn't go with a signal that rises.")
    if until and (signal == "rise" or method == "paper"):
        raise SettingError(
            "`no_flowers_until` corrects counts of flowers, but not a rise or the paper's sum."
        )

    with ExitStack() as stack:
        drafts = stack.enter_context(staged([output, *tables, *page], inputs=inputs, overwrite=overwrite))
        counters: Sequence[FlowerCounter | None]
        if flowers:
            frame_cache = stack.enter_context(open_cache(cache_file))
            all_series, _ = sources.read(stack, stations, flowers.card.resolution_mm, frame_cache, progress)
        else:
            all_series = read_counts(as_paths(counts)[0], count_column, date_order, id_field)
        if until:
            require_series_after(until, all_series)
        own_stations = stations_of(all_series, stations, Path(cameras) if cameras else None)
        chart_drafts = stack.enter_context(
            staged(chart_paths(charts, chart_names(all_series)), overwrite=overwrite)
        )
        counters = [None] * len(all_series)
        cached = set()
        if flowers:
            counters = [
                FlowerCounter(
                    flowers,
                    sliding_of(
                        series,
                        station,
                        flowers.card,
                        window_px,
                        stride_px,
                        on_a_grid=method == "paper" or signal == "rise",
                    ),
                    threshold,
                )
                for series, station in zip(all_series, own_stations, strict=True)
            ]
            counted = [
                (series, counter) for series, counter in zip(all_series, counters, strict=True) if counter
            ]
            with open_workers(workers, scheduler, 1, __name__) as pool:
                cached = count_frames(counted, Path(model) if model else None, frame_cache, pool, progress)
        # A frame that several regions skip counts once.
        skips = dict.fromkeys((s.name, frame.name, frame.skipped) for s in all_series for frame in s.frames)
        skipped = collections.Counter(reason for *_, reason in skips if reason)
        if not any(series.usable for series in all_series):
            reasons = "; ".join(f"{count:,} {SKIP_REASONS[reason]}" for reason, count in skipped.items())
            raise PictureError(
                f"Nothing can be used: {reasons or 'there are no JPEG, PNG or TIFF pictures'}."
            )

        results = [
            Result(
                series,
                with_transplanting(station, series, day),
                counter,
                date_series(series, signal, method, until),
            )
            for series, station, counter in zip(all_series, own_stations, counters, strict=True)
        ]
        too_young = [
            result.series.label for result in results if (result.age(result.dating.heading_date) or 0) < 0
        ]
        if too_young:
            warn(
                f"These would head before they were transplanted: {listed(too_young)}. Check both dates.",
                DateWarning,
            )
        limits = [flowers.card.limits] if flowers else []
        settings = {"signal": signal, "method": method, "threshold": threshold, "time_source": time_source}
        record = {
            "inputs": [describe_file(path) for path in inputs],
            "settings": settings | {"no_flowers_until": until},
            "models": flowers and {"flowers": {"name": flowers.card.name, "sha256": flowers.fingerprint}},
            "regions": [(series.name, series.plot) for series in all_series if series.plot],
            "learned": learned_dates(flowers.card) if flowers else [],
            "limits": limits,
        }
        write_layers(drafts[output], [drafts[path] for path in tables], results, stations, record)
        for path in page:
            from phenoscout.heading.report import write_report

            write_report(drafts[path], results, signal, method, limits, progress)
        if charts:
            from phenoscout.heading.report import write_charts

            write_charts(chart_drafts, charts, results, signal, progress)
    return HeadingSummary(
        output=output,
        report=page[0] if page else None,
        cameras=[result.row() for result in results],
        frames=len({(series.name, frame.name) for series in all_series for _, frame in series.usable}),
        cached=len(cached),
        rescaled=len({(s.name, frame.name) for s in all_series for _, frame in s.usable if frame.rescaled}),
        other_files=sum(series.other_files for series in all_series),
        skipped=dict(skipped),
        limits=limits,
    )


def _load_model(path: StrPath | None, signal: Signal | None, are_mosaics: bool) -> tuple[FlowerModel, Signal]:
    """Load the flower model, and return it with the signal to use, which by default is the model's own."""
    model = FlowerModel(Path(path or starter_path("flowers")))
    own: Signal = "rise" if model.card.settings.get("rises") else "flowering"
    if are_mosaics and own != "rise":
        raise SettingError(
            "Mosaics don't show flowers. Train a model on plots before and after heading, with "
            "`phenoscout train flowers --observed`, and give it with `model`."
        )
    if signal not in (None, own):
        warn(
            f"{model.card.name} was trained for the signal '{own}', not '{signal}'. Look at the curves.",
            ModelWarning,
        )
    return model, signal or own
