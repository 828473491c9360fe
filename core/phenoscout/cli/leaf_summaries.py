"""The results of the commands that read a mosaic for its leaves, in words."""

from phenoscout.cli.wording import area, counted, share, table
from phenoscout.leaves.inspection import RasterReport
from phenoscout.leaves.summary import LeafSummary


def describe_leaves(summary: LeafSummary) -> str:
    """The totals of a leaf job."""
    rows = {
        "Surveyed": f"{area(summary.surveyed_m2)} at {summary.lesion_resolution_mm:g} mm a pixel"
        + f", outlined at {summary.resolution_mm:g}"
        * (summary.resolution_mm != summary.lesion_resolution_mm),
        "Leaf area": f"{area(summary.leaf_area_m2)}"
        + ("" if summary.with_slope else " (plan area, with no slopes)"),
    }
    if summary.unreadable_m2:
        rows["Can't show young spots"] = f"{area(summary.unreadable_m2)} ({', '.join(summary.faults_m2)})"
    if summary.scouted_cells:
        rows["Scouted"] = (
            counted(summary.scouted_cells, "plot or cell", "plots or cells")
            + "; these totals are the sample's"
        )
    if summary.resumed_blocks:
        rows["Resumed"] = f"after {counted(summary.resumed_blocks, 'finished block')}"
    if summary.scored:
        rows["With a lesion"] = share(summary.with_lesions, summary.scored)
        rows["Mean severity"] = f"{summary.mean_ds_cover_pct:.2f} %"
    return "\n".join(
        [
            f"Wrote {counted(summary.leaves, 'leaf', 'leaves')} to {summary.output}",
            table(rows),
            *summary.limits,
        ]
    )


def describe_raster(report: RasterReport) -> str:
    """What a raster is, and the verdict."""
    rows = {
        "Size": f"{report.columns:,} by {report.rows:,} pixels, {report.band_count} x {report.dtype}",
        "Nodata": report.nodata or "none declared",
        "CRS": report.crs or "unknown",
    }
    if report.pixel_mm and report.extent_m:
        rows["Pixel"] = "{:,.2f} by {:,.2f} mm".format(*report.pixel_mm)
        rows["Extent"] = "{:,.2f} by {:,.2f} m".format(*report.extent_m)
    if report.kind == "mosaic":
        rows["Bands"] = f"{', '.join(report.bands)} ({report.encoding} values)" if report.bands else "unknown"
    if report.detail_mm:
        in_colour = f", {report.colour_detail_mm:.1f} mm in colour" if report.colour_detail_mm else ""
        rows["Real detail"] = f"{report.detail_mm:.1f} mm in brightness{in_colour}"
    if report.fly_at_pct:
        height = (
            f"{report.fly_at_m:g} m"
            if report.fly_at_m
            else f"{report.fly_at_pct:g} % of this flight's height"
        )
        rows["For young spots"] = f"with this camera and export, fly no higher than {height}"
    use = "phenoscout leaves" + " --dsm" * (report.kind == "dsm")
    verdict = f"It suits `{use}`." if report.suitable else f"It doesn't suit `{use}` as it is:"
    if report.suitable and report.shows_young_spots is False:
        verdict = f"`{use}` can outline its leaves, but can't call them healthy:"
    return "\n".join([
        f"{report.path}: {'a mosaic' if report.kind == 'mosaic' else 'one band of numbers, taken for a DSM'}",
        table(rows),
        verdict,
        *(f"  - {text}" for text in report.problems + report.cautions),
    ])  # fmt: skip
