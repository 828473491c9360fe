"""The results of the leaf and simulation jobs, in words."""

from phenoscout.cli.decision_summaries import spray_figures
from phenoscout.cli.rice_summaries import describe_date
from phenoscout.cli.wording import share, table
from phenoscout.demo.comparison import SMALLEST_TRUE_CM2
from phenoscout.demo.job import DemoResult
from phenoscout.demo.rice import TRUE_DATES
from phenoscout.leaves.inspection import RasterReport
from phenoscout.leaves.summary import LeafSummary
from phenoscout.simulation.job import SimulatedField


def describe_leaves(summary: LeafSummary) -> str:
    """The totals of a leaf job."""
    rows = {
        "Surveyed": f"{summary.surveyed_m2:,.2f} m² at {summary.lesion_resolution_mm:g} mm a pixel"
        + f", outlined at {summary.resolution_mm:g}"
        * (summary.resolution_mm != summary.lesion_resolution_mm),
        "Leaf area": f"{summary.leaf_area_m2:,.2f} m²"
        + ("" if summary.with_slope else " (plan area, with no slopes)"),
    }
    if summary.unreadable_m2:
        rows["Can't show young spots"] = f"{summary.unreadable_m2:,.2f} m² ({', '.join(summary.faults_m2)})"
    if summary.scouted_cells:
        rows["Scouted"] = f"{summary.scouted_cells:,} plots or cells; these totals are the sample's"
    if summary.resumed_blocks:
        rows["Resumed"] = f"after {summary.resumed_blocks:,} finished blocks"
    if summary.scored:
        rows["With a lesion"] = share(summary.with_lesions, summary.scored)
        rows["Mean severity"] = f"{summary.mean_ds_cover_pct:.2f} %"
    return "\n".join([f"Wrote {summary.leaves:,} leaves to {summary.output}", table(rows), *summary.limits])


def describe_field(field: SimulatedField) -> str:
    """The files of a simulated field."""
    heading = f"Simulated {field.leaves:,} visible leaves with {field.lesions:,} spots"
    files = {"Mosaic": field.ortho, "DSM": field.dsm, "Truth": field.truth, "Field book": field.field_book}
    return "\n".join([heading, table({name: path for name, path in files.items() if path})])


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


def describe_demo(result: DemoResult) -> str:
    """The demo's files, and how its result compares with the truth."""
    found = result.comparison
    rows = {
        f"True leaves found (over {SMALLEST_TRUE_CM2:g} cm²)": share(found.true_found, found.true_leaves),
        "Outlines that are a true leaf": share(found.measured_right, found.measured_leaves),
        "Healthy leaves given a lesion": share(found.false_alarms, found.healthy_matched),
    }
    for name, pair, unit in (
        ("Leaves with a lesion", found.incidence_pct, "%"),
        ("Mean severity", found.mean_severity_pct, "%"),
        ("Mean area, matched leaves", found.matched_area_cm2, "cm²"),
        ("Mean slope, matched leaves", found.matched_slope_deg, "degrees"),
    ):
        if pair:
            rows[name] = f"{pair[1]:.1f} {unit} measured, {pair[0]:.1f} true"
    if found.severity_r2 is not None:
        rows["Severity r², leaf by leaf"] = f"{found.severity_r2:.2f}"
    files: dict[str, object] = {
        "Leaves": result.summary.output,
        "Classes": result.classes,
        "Picture": result.preview,
    }
    files |= {"Plot table": result.plot_table, "Report": str(result.season.report)}
    files |= {"Spray map": f"{result.spray.output}, {', '.join(map(str, result.spray.exports))}"}
    return "\n".join([
        describe_field(result.field),
        f"Measured {result.summary.leaves:,} leaves",
        table(files),
        "Against the truth (simulated, and like the training data: real fields are harder)",
        table(rows),
        "The spray map, which is uncalibrated",
        table(spray_figures(result.spray)),
        *result.summary.limits,
        f"Rice heading dates from simulated cameras, in {result.heading.output} and {result.heading.report}",
        table({
            f"{row['camera']}, truly {TRUE_DATES[row['camera']]}": describe_date(row)
            for row in result.heading.cameras
        }),
    ])  # fmt: skip
