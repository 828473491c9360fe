"""Shows what a flower model found in one picture, and where in each window it looked."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from phenoscout.api.public import public
from phenoscout.cameras.boxes import Boxes
from phenoscout.cameras.pictures import Pixels, read_header, read_pixels
from phenoscout.errors import PictureError, require_range
from phenoscout.heading.windows import DEFAULT_THRESHOLD, ScaledPicture, SlidingWindow
from phenoscout.models.card import starter_path
from phenoscout.models.flower_model import FlowerModel
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.progress import Progress, ProgressCallback, ignore_progress

_SHOWN = 10
"""At most this many detections are shown closely."""


@dataclass(frozen=True)
class Explanation:
    """An explanation tells how many of a picture's `windows` were `detections`, and where it is drawn."""

    output: Path
    detections: int
    windows: int
    limits: list[str]


@public
def explain_picture(
    picture: StrPath,
    output: StrPath | None = None,
    *,
    model: StrPath | None = None,
    window_px: int | None = None,
    stride_px: int | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> Explanation:
    """Draw the flowers that are found in a picture, and where the model looked (Grad-CAM).

    Up to ten detections are shown closely, from the surest to the least sure.

    Args:
        picture: A picture from a camera.
        output: The PNG file to write. The default is NAME-explained.png in the working folder.
        model: A flower model to use instead of the starter.
        window_px: The side of the sliding window, which is about a panicle's size. The default is the
            model's.
        stride_px: The window's step. The default is its side, or half of that for a rising signal.
        threshold: The least chance that counts as flowering.
        overwrite: Replace existing outputs, once the new ones are whole.
        progress: A function that is called with each `Progress`. Raise from it to cancel.

    Raises:
        PhenoscoutError: An input or option doesn't suit. Earlier outputs are left as they were.

    Examples:
        >>> from pathlib import Path
        >>> frame = min(Path("cameras/middle").glob("20260822*.jpg"))
        >>> explanation = phenoscout.explain_picture(frame, "explained.png")
        >>> 0 < explanation.detections < explanation.windows
        True
    """
    picture = Path(picture)
    output = Path(output or f"{picture.stem}-explained.png")
    header = read_header(picture)
    require_suffix(output, ".png")
    require_range("--threshold", threshold, 0.01, 0.999)
    with staged([output], inputs=[picture, *as_paths(model)], overwrite=overwrite) as drafts:
        progress(Progress("Explaining", 0, 1))
        flowers = FlowerModel(Path(model or starter_path("flowers")))
        sides_px = (header.long_px, header.short_px)
        sliding = SlidingWindow.for_model(flowers.card, window_px, stride_px)
        shrunk = ScaledPicture(read_pixels(picture, sliding.scale_for(flowers.side_px)), sides_px)
        boxes, windows = shrunk.windows(sliding)
        if not windows:
            raise PictureError(
                f"{picture} is smaller than the window of {sliding.window_px}. Lower --window."
            )
        chances = flowers.chances(windows)
        whole = ScaledPicture(read_pixels(picture), sides_px)
        _draw(drafts[output], flowers, whole, boxes, windows, chances, threshold)
    return Explanation(
        output=output,
        detections=int((chances >= threshold).sum()),
        windows=len(windows),
        limits=[flowers.card.limits],
    )


def _draw(
    path: Path,
    model: FlowerModel,
    whole: ScaledPicture,
    boxes: Boxes,
    windows: list[Pixels],
    chances: NDArray[np.float32],
    threshold: float,
) -> None:
    """Save a figure of the picture with its detections, and below it close-ups with their Grad-CAM."""
    from matplotlib.figure import Figure

    from phenoscout.heading.figures import draw_boxes

    found = np.argsort(-chances, kind="stable")[: (chances >= threshold).sum()]
    shown = found[np.linspace(0, len(found) - 1, min(len(found), _SHOWN)).round().astype(int)]
    height = min(12 * whole.size_px[1] / whole.size_px[0], 8)
    figure = Figure(figsize=(12, height + 3.2), layout="constrained")
    grid = figure.add_gridspec(3, _SHOWN, height_ratios=(height, 1.2, 1.2))
    frame = figure.add_subplot(grid[0, :])
    draw_boxes(frame, whole, boxes[found])
    frame.set_title(
        f"{len(found)} of {len(boxes)} windows. Below: the chance, and Grad-CAM (bright is evidence)"
    )
    for column, number in enumerate(shown):
        left, top, right, bottom = boxes[number].astype(int)
        frame.text(left, top, f" {column + 1}", color="white", fontweight="bold", verticalalignment="top")
        plain, overlay = (figure.add_subplot(grid[row, column]) for row in (1, 2))
        for axes in (plain, overlay):
            axes.imshow(whole.pixels[top:bottom, left:right], extent=(0, 1, 0, 1))
            axes.set_axis_off()
        heatmap = model.grad_cam(windows[number])
        overlay.imshow(
            heatmap, "inferno", extent=(0, 1, 0, 1), interpolation="bicubic", alpha=0.55, vmin=0, vmax=1
        )
        plain.set_title(f"{column + 1}: {chances[number]:.2f}", fontsize="medium")
    figure.savefig(path, dpi=100)
