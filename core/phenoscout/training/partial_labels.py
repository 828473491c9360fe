"""Mask R-CNN's losses for a whole batch at once, where some plants have no labels.

torchvision would teach that an unlabelled leaf is background. Here a box that lies on such leaves is
left out, unless it matches a labelled one.
"""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.rpn import concat_box_prediction_layers
from torchvision.ops import nms

from phenoscout.models.architectures import IMAGENET_MEAN, IMAGENET_STD, MASK_BINS
from phenoscout.training.scene import UNLABELLED

_ANCHOR_IOUS = (0.3, 0.6)
"""Under the first an anchor is background, and over the second a leaf."""
_BOX_IOU = 0.5
_PROPOSAL_NMS_IOU = 0.7
_BACKGROUND_WEIGHT = 2
_BOX_WEIGHT = 2
_MASK_WEIGHT = 2
_MOST_UNLABELLED = 0.25
_PROPOSALS = 500
_LEAF_BOXES = 40
_OTHER_BOXES = 64
_MASKS = 20
"""For each picture, on average."""


def mask_rcnn_losses(
    network: MaskRCNN, pictures: Tensor, leaf_ids: Tensor, boxes: Tensor
) -> dict[str, Tensor]:
    """`leaf_ids` (n, rows, columns) may be finer than the square `pictures`.

    Leaf k has the box `boxes[:, k - 1]`. Empty boxes fill up the rest.
    """
    count = len(pictures)
    side_px = pictures.shape[-1]
    mean, spread = (pictures.new_tensor(values)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_STD))
    batch = ((pictures.clamp(max=1) - mean) / spread).contiguous(memory_format=torch.channels_last)
    boxes = boxes[:, : max(int(leaf_ids.max()), 1)]
    unlabelled = functional.adaptive_avg_pool2d((leaf_ids == UNLABELLED).float(), side_px)
    sums = functional.pad(unlabelled.cumsum(1).cumsum(2), (1, 0, 1, 0))

    levels = network.backbone(batch)
    logits, shifts = concat_box_prediction_layers(*network.rpn.head(list(levels.values())))
    logits = logits.float().view(count, -1)
    shifts = shifts.float().view(count, -1, 4)
    levels = {name: level.float().contiguous() for name, level in levels.items()}
    images = ImageList(batch[:1], [(side_px, side_px)])
    anchors = network.rpn.anchor_generator(images, list(levels.values()))[0].expand(count, -1, -1)
    losses = _proposal_losses(network, anchors, logits, shifts, boxes, sums)

    candidates, usable = _candidates(network, anchors, logits.detach(), shifts.detach(), boxes, side_px)
    best_iou, leaf = _ious(candidates, boxes).max(dim=2)
    is_leaf = usable & (best_iou >= _BOX_IOU)
    is_other = usable & (best_iou < _BOX_IOU) & (_mean_within(sums, candidates) < _MOST_UNLABELLED)
    heads = network.roi_heads
    sizes = [(side_px, side_px)] * count

    def by_picture(chosen: Tensor) -> list[Tensor]:
        return list(candidates[chosen].split(chosen.sum(dim=1).tolist()))

    judged = _drawn(is_leaf, _LEAF_BOXES * count) | _drawn(is_other, _OTHER_BOXES * count)
    scores, moves = heads.box_predictor(heads.box_head(heads.box_roi_pool(levels, by_picture(judged), sizes)))
    leaves = judged & is_leaf
    wanted = heads.box_coder.encode_single(_of(boxes, leaf)[leaves], candidates[leaves])
    moved = functional.smooth_l1_loss(moves[is_leaf[judged], 4:].float(), wanted, beta=1 / 9, reduction="sum")
    boxes_judged = max(len(scores), 1)
    losses["classes"] = (
        functional.cross_entropy(scores.float(), is_leaf[judged].long(), reduction="sum") / boxes_judged
    )
    losses["boxes"] = _BOX_WEIGHT * moved / boxes_judged

    if (outlined := _drawn(is_leaf, _MASKS * count)).any():
        masks = heads.mask_predictor(
            heads.mask_head(heads.mask_roi_pool(levels, by_picture(outlined), sizes))
        )
        wanted = _masks(
            leaf_ids, outlined.nonzero()[:, 0], candidates[outlined] / side_px, leaf[outlined] + 1
        )
        losses["masks"] = _MASK_WEIGHT * functional.binary_cross_entropy_with_logits(
            masks[:, 1].float(), wanted
        )
    return losses


def _proposal_losses(
    network: MaskRCNN, anchors: Tensor, logits: Tensor, shifts: Tensor, boxes: Tensor, sums: Tensor
) -> dict[str, Tensor]:
    ious = _ious(anchors[:1], boxes)
    best_iou, leaf = ious.max(dim=2)
    is_best_for_a_leaf = (ious >= ious.amax(dim=1, keepdim=True).clamp(min=0.05) - 1e-4).any(dim=2)
    is_leaf = (best_iou >= _ANCHOR_IOUS[1]) | is_best_for_a_leaf
    is_other = ~is_leaf & (best_iou < _ANCHOR_IOUS[0]) & (_mean_within(sums, anchors) < _MOST_UNLABELLED)
    # A lone leaf counts for more than each of a crowd.
    weights = is_leaf / is_leaf.sum(dim=1, keepdim=True).clamp(min=20).sqrt()
    weights = weights / weights.sum().clamp(min=1e-6)
    missed = (functional.softplus(-logits) * weights).sum()
    false = (functional.softplus(logits) * is_other).sum() / is_other.sum().clamp(min=1)
    wanted = network.rpn.box_coder.encode_single(_of(boxes, leaf)[is_leaf], anchors[is_leaf])
    moved = functional.smooth_l1_loss(shifts[is_leaf], wanted, beta=1 / 9, reduction="none").sum(dim=1)
    return {"objectness": missed + _BACKGROUND_WEIGHT * false, "anchors": (moved * weights[is_leaf]).sum()}


def _candidates(
    network: MaskRCNN, anchors: Tensor, logits: Tensor, shifts: Tensor, boxes: Tensor, side_px: int
) -> tuple[Tensor, Tensor]:
    """The likeliest proposals and the leaves' own boxes, a little shaken; and which of them are of use."""
    scores, best = logits.topk(min(_PROPOSALS, logits.shape[1]), dim=1)
    flat = network.rpn.box_coder.decode_single(*(_of(part, best).flatten(0, 1) for part in (shifts, anchors)))
    flat = flat.clamp(0, side_px)
    picture = torch.arange(len(flat), device=flat.device) // best.shape[1]
    kept = torch.zeros(len(flat), dtype=torch.bool, device=flat.device)
    # Moved apart, the pictures' boxes can't suppress each other, and one call serves them all.
    apart = flat + (side_px + 1) * picture[:, None]
    kept[nms(apart, scores.flatten(), _PROPOSAL_NMS_IOU)] = True
    sides = (boxes[..., 2:] - boxes[..., :2]).repeat(1, 1, 2)
    shaken = (boxes + 0.06 * sides * torch.randn_like(boxes)).clamp(0, side_px)
    candidates = torch.cat([flat.view(len(boxes), -1, 4), shaken], dim=1)
    kept = functional.pad(kept.view(len(boxes), -1), (0, boxes.shape[1]), value=True)
    return candidates, kept & (candidates[..., 2:] - candidates[..., :2] > 1).all(dim=2)


def _ious(ours: Tensor, theirs: Tensor) -> Tensor:
    """For each picture, of each of our boxes with each of theirs."""
    left, top, right, bottom = ours[:, :, None].unbind(dim=-1)
    other_left, other_top, other_right, other_bottom = theirs[:, None].unbind(dim=-1)
    shared = (right.minimum(other_right) - left.maximum(other_left)).clamp_(min=0)
    shared *= (bottom.minimum(other_bottom) - top.maximum(other_top)).clamp_(min=0)
    areas = (right - left) * (bottom - top) + (other_right - other_left) * (other_bottom - other_top)
    return shared / (areas - shared).clamp_(min=1e-6)


def _of(boxes: Tensor, indices: Tensor) -> Tensor:
    return boxes.gather(1, indices[..., None].expand(-1, -1, 4))


def _mean_within(sums: Tensor, boxes: Tensor) -> Tensor:
    """The mean over each box of the pictures whose summed-area tables are `sums`."""
    width = sums.shape[-1]
    left, top, right, bottom = boxes.round().long().clamp(0, width - 1).unbind(dim=-1)

    def at(row: Tensor, column: Tensor) -> Tensor:
        return sums.flatten(1).gather(1, row * width + column)

    total = at(bottom, right) - at(top, right) - at(bottom, left) + at(top, left)
    return total / ((right - left) * (bottom - top)).clamp(min=1)


def _drawn(allowed: Tensor, count: int) -> Tensor:
    """At most `count` of the `allowed`, at random. Those of a picture with few are the likelier."""
    lots = torch.rand(allowed.shape, device=allowed.device) * allowed.sum(dim=1, keepdim=True).sqrt()
    lots = lots.where(allowed, torch.inf)
    return allowed & (lots <= lots.flatten().topk(min(count, lots.numel()), largest=False).values[-1])


def _masks(leaf_ids: Tensor, picture: Tensor, boxes: Tensor, leaf: Tensor) -> Tensor:
    """The share of each cell of each mask that its leaf fills. `boxes` are shares of the picture's side."""
    samples = 4 * MASK_BINS
    side = leaf_ids.shape[-1]
    steps = (torch.arange(samples, device=boxes.device) + 0.5) / samples
    columns, rows = (
        (side * torch.lerp(boxes[:, axis, None], boxes[:, axis + 2, None], steps)).long().clamp(max=side - 1)
        for axis in (0, 1)
    )
    inside = leaf_ids[picture[:, None, None], rows[:, :, None], columns[:, None]] == leaf[:, None, None]
    return functional.avg_pool2d(inside.float(), 2)
