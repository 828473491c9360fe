"""SAM 2.1 outlines whatever it is pointed at. It needs the `sam` extra, and one download."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from phenoscout.extras import require_extra
from phenoscout.models.hub import REVISIONS, SAM_MODEL, download_error


def require_sam() -> None:
    """Refuse to go on without the `sam` extra. The check is quick, so it can come before any work."""
    require_extra("sam", "Outlining leaves with SAM")


class Sam:
    """This class prompts SAM on one picture at a time.

    Encoding a picture takes seconds. Each prompt on it is then quick.
    """

    def __init__(self) -> None:
        require_sam()
        from transformers import Sam2Model, Sam2Processor
        from transformers.utils import logging

        from phenoscout.models.devices import best_device

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            self._processor = Sam2Processor.from_pretrained(SAM_MODEL, revision=REVISIONS[SAM_MODEL])
            self._network = Sam2Model.from_pretrained(
                SAM_MODEL, revision=REVISIONS[SAM_MODEL], use_safetensors=True
            )
        except OSError as error:
            raise download_error(SAM_MODEL, error) from error
        self._device = best_device()
        self._network.requires_grad_(False).to(self._device)

    def look_at(self, photo: NDArray[np.uint8]) -> None:
        """Encode a picture (rows, columns, 3) for the prompts that follow."""
        inputs = self._processor(images=Image.fromarray(photo), return_tensors="pt")
        self._sizes = inputs["original_sizes"]
        self._features = self._network.get_image_embeddings(inputs["pixel_values"].to(self._device))

    def masks(
        self, point: Sequence[float], box: Sequence[float] | None = None
    ) -> list[tuple[NDArray[np.bool_], float]]:
        """Return masks with SAM's own scores: up to three for a point (x, y), or one with a box too.

        Each mask is cut down to its largest part, and its holes are filled. Empty masks are left out.
        """
        prompts = {"input_points": [[[list(point)]]], "input_labels": [[[1]]]}
        boxes = {"input_boxes": [[list(box)]]} if box else {}
        inputs = self._processor(**prompts, **boxes, original_sizes=self._sizes, return_tensors="pt")
        found = self._network(
            **{name: inputs[name].to(self._device) for name in (*prompts, *boxes)},
            image_embeddings=self._features,
            multimask_output=not box,
        )
        masks = self._processor.post_process_masks(found.pred_masks.cpu(), self._sizes)[0][0].numpy()
        return [
            (ndimage.binary_fill_holes(largest_component(mask)), score)
            for mask, score in zip(masks, found.iou_scores.ravel().tolist(), strict=True)
            if mask.any()
        ]


def largest_component(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return the largest connected component of a mask that isn't empty."""
    parts, _ = ndimage.label(mask)
    return np.asarray(parts == 1 + np.bincount(parts.ravel())[1:].argmax())
