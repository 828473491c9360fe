"""These functions put the results of the simulator and of the demo in words."""

from phenoscout.cli.decision_summaries import farm_list, spray_figures
from phenoscout.cli.rice_summaries import describe_date
from phenoscout.cli.wording import counted, share, table
from phenoscout.demo.comparison import SMALLEST_TRUE_CM2
from phenoscout.demo.job import DemoResult
from phenoscout.demo.rice import TRUE_DATES
from phenoscout.simulation.job import SimulatedField


def describe_field(field: SimulatedField) -> str:
    """Say how many leaves and spots a simulated field has, and list its files."""
    if field.photos:
        return "\n".join(
            ["Simulated a flight of spot photos", table({"Photos": field.photos, "Truth": field.truth})]
        )
    leaves = counted(field.leaves, "visible leaf", "visible leaves")
    heading = f"Simulated {leaves} with {counted(field.lesions, 'spot')}"
    files = {"Mosaic": field.ortho, "DSM": field.dsm, "Truth": field.truth, "Field book": field.field_book}
    return "\n".join([heading, table({name: path for name, path in files.items() if path})])


def describe_demo(result: DemoResult) -> str:
    """List the demo's files, and compare its results with the truth."""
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
            true, measured = pair
            rows[name] = f"{measured:.1f} {unit} measured, {true:.1f} true"
    if found.severity_r2 is not None:
        rows["Severity r², leaf by leaf"] = f"{found.severity_r2:.2f}"
    files: dict[str, object] = {
        "Leaves": result.summary.output,
        "Classes": result.classes,
        "Picture": result.preview,
        "Plot table": result.plot_table,
        "Report": str(result.season.report),
        "Spray map": f"{result.spray.output}, {', '.join(map(str, result.spray.exports))}",
    }
    dates = {
        f"{row['camera']}, truly {TRUE_DATES[row['camera']]}": describe_date(row)
        for row in result.heading.cameras
    }
    lines = [
        describe_field(result.field),
        f"Measured {counted(result.summary.leaves, 'leaf', 'leaves')}",
        table(files),
        "Against the truth (simulated, and like the training data: real fields are harder)",
        table(rows),
        f"The spray map, which is uncalibrated: {result.spray.verdict}",
        table(spray_figures(result.spray)),
        f"Another field, from spot photos, in {result.farm.output}: {result.farm.verdict}",
        table(spray_figures(result.farm)),
        f"An adviser's three fields in their third week, in {result.week.output}",
        farm_list(result.week),
        *result.summary.limits,
        f"Rice heading dates from simulated cameras, in {result.heading.output} and {result.heading.report}",
        table(dates),
    ]
    return "\n".join(lines)
