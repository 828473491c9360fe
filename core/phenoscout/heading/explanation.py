"""Shows what a flower model found in pictures, and where in each window it looked."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from phenoscout.api.public import public
from phenoscout.cameras.pictures import Pixels, files_under, read_header, read_pixels
from phenoscout.errors import OutputError, PictureError, SkippedInputWarning, require_range, warn
from phenoscout.heading.detection import Detections, cut_out, detect
from phenoscout.heading.windows import DEFAULT_THRESHOLD, ScaledPicture, SlidingWindow
from phenoscout.label_formats.boxes import BoxedPicture, write_coco
from phenoscout.models.card import starter_path
from phenoscout.models.flower_model import FlowerModel
from phenoscout.outputs import StrPath, as_paths, require_suffix, staged
from phenoscout.progress import Progress, ProgressCallback, ignore_progress

_MAX_DRAWINGS = 30
_SHOWN = 10
"""At most this many detections are shown closely."""


@dataclass(frozen=True)
class Explanation:
    """An explanation tells the `detections` in `pictures` of so many `windows`, and where that is drawn."""

    output: Path
    detections: int
    windows: int
    limits: list[str]
    pictures: int = 1


@public
def explain_picture(
    picture: StrPath,
    output: StrPath | None = None,
    *,
    coco: StrPath | None = None,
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
        picture: A picture from a camera, or a folder of them, of which up to 30 are drawn.
        output: The PNG file to write, or for a folder another folder. The default is NAME-explained in the
            working folder.
        coco: Also write the boxes of every picture to this COCO file, to correct in a labelling program.
        model: A flower model to use instead of the starter.
        window_px: The side of the sliding window, which is about a panicle's size. The default is the
            model's.
        stride_px: Show the windows of a grid with this step. By default each panicle is shown once.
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
    require_range("`threshold`", threshold, 0.01, 0.999)
    if coco:
        require_suffix(Path(coco), ".json")
    if picture.is_dir():
        output = Path(output or f"{picture.resolve().name}-explained")
        drawings = _drawings(picture, output)
    else:
        read_header(picture)
        output = Path(output or f"{picture.stem}-explained.png")
        require_suffix(output, ".png")
        drawings = {picture: output}
    outputs = [*filter(None, drawings.values()), *as_paths(coco)]
    with staged(outputs, inputs=[*drawings, *as_paths(model)], overwrite=overwrite) as drafts:
        flowers = FlowerModel(Path(model or starter_path("flowers")))
        sliding = SlidingWindow.for_model(flowers.card, window_px, stride_px)
        found = []
        all_windows = 0
        for done, (path, drawing) in enumerate(drawings.items()):
            progress(Progress("Explaining", done, len(drawings)))
            try:
                shrunk, own = _detected(path, sliding, flowers, threshold)
            except PictureError as error:
                if path == picture:
                    raise
                warn(str(error), SkippedInputWarning)
                if drawing:
                    del drafts[drawing]
                continue
            found.append((BoxedPicture(path, shrunk.size_px, own.boxes), own.chances))
            all_windows += own.windows
            if drawing:
                _draw(drafts[drawing], flowers, ScaledPicture(read_pixels(path), shrunk.sides_px), own)
        if not found:
            raise PictureError(f"{picture} holds no picture that can be used.")
        if coco:
            write_coco(drafts[Path(coco)], found, Path(coco).parent, f"Model-labelled by {flowers.card.name}")
    return Explanation(
        output=output,
        detections=sum(len(chances) for _, chances in found),
        windows=all_windows,
        limits=[flowers.card.limits],
        pictures=len(found),
    )


def heat_over(window: Pixels, model: FlowerModel) -> NDArray[np.float32]:
    """Return a window's Grad-CAM on the network's pixels.

    Strided layers centre each cell on the first pixel of its square, and not on the middle one.
    """
    cells = model.grad_cam(window)
    places = np.arange(model.side_px, dtype=np.float32) * len(cells) / model.side_px
    heat = cv2.remap(cells, *np.meshgrid(places, places), cv2.INTER_CUBIC)
    return np.asarray(heat, np.float32).clip(0, 1)


def _drawings(folder: Path, output: Path) -> dict[Path, Path | None]:
    """Return the folder's pictures, and for an even spread of them the file of its drawing."""
    if output.resolve().is_relative_to(folder.resolve()):
        raise OutputError(f"In {output} the drawings would be taken for frames. Choose a folder elsewhere.")
    if output.suffix.lower() == ".png":
        raise OutputError(f"Each picture of {folder} gets a drawing, so `output` must be a folder.")
    paths = files_under(folder)[0]
    drawn = set(np.linspace(0, len(paths) - 1, _MAX_DRAWINGS).round().tolist())
    names = ("-".join(path.relative_to(folder).parts) for path in paths)
    return {
        path: output / f"{name}-explained.png" if number in drawn else None
        for number, (path, name) in enumerate(zip(paths, names, strict=True))
    }


def _detected(
    path: Path, sliding: SlidingWindow, model: FlowerModel, threshold: float
) -> tuple[ScaledPicture, Detections]:
    header = read_header(path)
    shrunk = ScaledPicture(
        read_pixels(path, sliding.scale_for(model.side_px)), (header.long_px, header.short_px)
    )
    found = detect(model, shrunk, sliding, threshold)
    if not found.windows:
        raise PictureError(f"{path} is smaller than the window of {sliding.window_px}. Lower `window_px`.")
    return shrunk, found


def _draw(path: Path, model: FlowerModel, whole: ScaledPicture, detections: Detections) -> None:
    """Save a figure of the picture with its detections, and below it close-ups with their Grad-CAM."""
    from matplotlib.figure import Figure

    from phenoscout.heading.figures import draw_boxes

    boxes, chances = detections.boxes, detections.chances
    found = np.argsort(-chances, kind="stable")
    shown = found[np.linspace(0, len(found) - 1, min(len(found), _SHOWN)).round().astype(int)]
    height = min(12 * whole.size_px[1] / whole.size_px[0], 8)
    figure = Figure(figsize=(12, height + 3.2), layout="constrained")
    grid = figure.add_gridspec(3, _SHOWN, height_ratios=(height, 1.2, 1.2))
    frame = figure.add_subplot(grid[0, :])
    draw_boxes(frame, whole, boxes[found])
    frame.set_title(f"Flowers: {len(found)}. Below: the chance, and Grad-CAM (bright is evidence)")
    for column, number in enumerate(shown):
        left, top = boxes[number, :2]
        window = cut_out(whole, boxes[number])
        frame.text(left, top, f" {column + 1}", color="white", fontweight="bold", verticalalignment="top")
        plain, overlay = (figure.add_subplot(grid[row, column]) for row in (1, 2))
        for axes in (plain, overlay):
            axes.imshow(window, extent=(0, 1, 0, 1))
            axes.set_axis_off()
        heat = heat_over(window, model)
        overlay.imshow(heat, "inferno", extent=(0, 1, 0, 1), alpha=0.55, vmin=0, vmax=1)
        plain.set_title(f"{column + 1}: {chances[number]:.2f}", fontsize="medium")
    figure.savefig(path, dpi=100)
