"""Computes Mask R-CNN's losses for a whole batch at once, where some plants have no labels.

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
from recipes.scene import UNLABELLED

_BACKGROUND_ANCHOR_IOU = 0.3
"""An anchor is background if its IoU with every leaf's box is under this."""
_LEAF_ANCHOR_IOU = 0.6
"""An anchor is a leaf if its IoU with a leaf's box is at least this."""
_BOX_IOU = 0.5
_PROPOSAL_NMS_IOU = 0.7
_BACKGROUND_WEIGHT = 2
_BOX_WEIGHT = 2
_MASK_WEIGHT = 2
_MAX_UNLABELLED = 0.25
"""A box is background only if less than this share of it lies on unlabelled plants."""
_LUMP_LEAVES = 2
"""A box around this many labelled leaves is a plant or a patch of canopy, whatever else it holds."""
_PROPOSALS = 500
"""Each picture gives at most this many proposals, before non-maximum suppression."""
_LEAF_BOXES = 40
"""The box head learns from at most this many boxes of leaves a picture, on average."""
_OTHER_BOXES = 64
"""The box head learns from at most this many boxes of background a picture, on average."""
_MASKS = 20
"""The mask head learns from at most this many masks a picture, on average."""


def mask_rcnn_losses(
    network: MaskRCNN, pictures: Tensor, leaf_ids: Tensor, boxes: Tensor
) -> dict[str, Tensor]:
    """Return the losses of the region proposal network, the box head and the mask head for a batch.

    `leaf_ids` (n, rows, columns) may be finer than the square `pictures`. Leaf k has the box `boxes[:, k -
    1]`. Empty boxes fill up the rest.
    """
    count = len(pictures)
    side_px = pictures.shape[-1]
    mean, std = (pictures.new_tensor(values)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_STD))
    batch = ((pictures.clamp(max=1) - mean) / std).contiguous(memory_format=torch.channels_last)
    boxes = boxes[:, : max(int(leaf_ids.max()), 1)]
    unlabelled = functional.adaptive_avg_pool2d((leaf_ids == UNLABELLED).float(), side_px)
    sums = functional.pad(unlabelled.cumsum(1).cumsum(2), (1, 0, 1, 0))

    levels = network.backbone(batch)
    logits, deltas = concat_box_prediction_layers(*network.rpn.head(list(levels.values())))
    logits = logits.float().view(count, -1)
    deltas = deltas.float().view(count, -1, 4)
    levels = {name: level.float().contiguous() for name, level in levels.items()}
    images = ImageList(batch[:1], [(side_px, side_px)])
    anchors = network.rpn.anchor_generator(images, list(levels.values()))[0].expand(count, -1, -1)
    losses = _proposal_losses(network, anchors, logits, deltas, boxes, sums)

    rois, usable = _proposals(network, anchors, logits.detach(), deltas.detach(), boxes, side_px)
    best_iou, leaf = _ious(rois, boxes).max(dim=2)
    is_leaf = usable & (best_iou >= _BOX_IOU)
    is_known = (_mean_within(sums, rois) < _MAX_UNLABELLED) | (_leaves_within(rois, boxes) >= _LUMP_LEAVES)
    is_other = usable & (best_iou < _BOX_IOU) & is_known
    heads = network.roi_heads
    sizes = [(side_px, side_px)] * count

    def by_picture(chosen: Tensor) -> list[Tensor]:
        return list(rois[chosen].split(chosen.sum(dim=1).tolist()))

    sampled = _subsample(is_leaf, _LEAF_BOXES * count) | _subsample(is_other, _OTHER_BOXES * count)
    box_features = heads.box_roi_pool(levels, by_picture(sampled), sizes)
    scores, box_deltas = heads.box_predictor(heads.box_head(box_features))
    leaves = sampled & is_leaf
    targets = heads.box_coder.encode_single(_gather(boxes, leaf)[leaves], rois[leaves])
    leaf_deltas = box_deltas[is_leaf[sampled], 4:].float()
    regression_loss = functional.smooth_l1_loss(leaf_deltas, targets, beta=1 / 9, reduction="sum")
    sampled_count = max(len(scores), 1)
    class_loss = functional.cross_entropy(scores.float(), is_leaf[sampled].long(), reduction="sum")
    losses["classes"] = class_loss / sampled_count
    losses["boxes"] = _BOX_WEIGHT * regression_loss / sampled_count

    outlined = _subsample(is_leaf, _MASKS * count)
    if outlined.any():
        mask_features = heads.mask_roi_pool(levels, by_picture(outlined), sizes)
        masks = heads.mask_predictor(heads.mask_head(mask_features))
        picture = outlined.nonzero()[:, 0]
        targets = _mask_targets(leaf_ids, picture, rois[outlined] / side_px, leaf[outlined] + 1)
        mask_loss = functional.binary_cross_entropy_with_logits(masks[:, 1].float(), targets)
        losses["masks"] = _MASK_WEIGHT * mask_loss
    return losses


def _proposal_losses(
    network: MaskRCNN, anchors: Tensor, logits: Tensor, deltas: Tensor, boxes: Tensor, sums: Tensor
) -> dict[str, Tensor]:
    """Return the objectness and box losses of the region proposal network."""
    ious = _ious(anchors[:1], boxes)
    best_iou, leaf = ious.max(dim=2)
    is_best_for_a_leaf = (ious >= ious.amax(dim=1, keepdim=True).clamp(min=0.05) - 1e-4).any(dim=2)
    is_leaf = (best_iou >= _LEAF_ANCHOR_IOU) | is_best_for_a_leaf
    is_labelled = _mean_within(sums, anchors) < _MAX_UNLABELLED
    is_other = ~is_leaf & (best_iou < _BACKGROUND_ANCHOR_IOU) & is_labelled
    # A lone leaf counts for more than each of a crowd.
    weights = is_leaf / is_leaf.sum(dim=1, keepdim=True).clamp(min=20).sqrt()
    weights = weights / weights.sum().clamp(min=1e-6)
    missed = (functional.softplus(-logits) * weights).sum()
    false = (functional.softplus(logits) * is_other).sum() / is_other.sum().clamp(min=1)
    targets = network.rpn.box_coder.encode_single(_gather(boxes, leaf)[is_leaf], anchors[is_leaf])
    errors = functional.smooth_l1_loss(deltas[is_leaf], targets, beta=1 / 9, reduction="none").sum(dim=1)
    return {"objectness": missed + _BACKGROUND_WEIGHT * false, "anchors": (errors * weights[is_leaf]).sum()}


def _proposals(
    network: MaskRCNN, anchors: Tensor, logits: Tensor, deltas: Tensor, boxes: Tensor, side_px: int
) -> tuple[Tensor, Tensor]:
    """Return the likeliest proposals with the leaves' own boxes, jittered, and which of them are usable."""
    scores, best = logits.topk(min(_PROPOSALS, logits.shape[1]), dim=1)
    best_deltas = _gather(deltas, best).flatten(0, 1)
    best_anchors = _gather(anchors, best).flatten(0, 1)
    flat = network.rpn.box_coder.decode_single(best_deltas, best_anchors)
    flat = flat.clamp(0, side_px)
    picture = torch.arange(len(flat), device=flat.device) // best.shape[1]
    kept = torch.zeros(len(flat), dtype=torch.bool, device=flat.device)
    # Moved apart, the pictures' boxes can't suppress each other, and one call serves them all.
    apart = flat + (side_px + 1) * picture[:, None]
    kept[nms(apart, scores.flatten(), _PROPOSAL_NMS_IOU)] = True
    sides = (boxes[..., 2:] - boxes[..., :2]).repeat(1, 1, 2)
    jittered = (boxes + 0.06 * sides * torch.randn_like(boxes)).clamp(0, side_px)
    rois = torch.cat([flat.view(len(boxes), -1, 4), jittered], dim=1)
    kept = functional.pad(kept.view(len(boxes), -1), (0, boxes.shape[1]), value=True)
    return rois, kept & (rois[..., 2:] - rois[..., :2] > 1).all(dim=2)


def _ious(ours: Tensor, theirs: Tensor) -> Tensor:
    """Return, for each picture, the IoU of each box of `ours` with each box of `theirs`."""
    left, top, right, bottom = ours[:, :, None].unbind(dim=-1)
    other_left, other_top, other_right, other_bottom = theirs[:, None].unbind(dim=-1)
    shared = (right.minimum(other_right) - left.maximum(other_left)).clamp_(min=0)
    shared *= (bottom.minimum(other_bottom) - top.maximum(other_top)).clamp_(min=0)
    areas = (right - left) * (bottom - top) + (other_right - other_left) * (other_bottom - other_top)
    return shared / (areas - shared).clamp_(min=1e-6)


def _leaves_within(rois: Tensor, boxes: Tensor) -> Tensor:
    """Return how many of each picture's leaves lie within each of its `rois`, but for their tips."""
    inset = 0.15 * (boxes[..., 2:] - boxes[..., :2])
    starts_inside = (boxes[..., :2] + inset)[:, None] > rois[:, :, None, :2]
    ends_inside = (boxes[..., 2:] - inset)[:, None] < rois[:, :, None, 2:]
    return (starts_inside & ends_inside).all(dim=3).sum(dim=2)


def _gather(boxes: Tensor, indices: Tensor) -> Tensor:
    """Return each picture's boxes at that picture's `indices`."""
    return boxes.gather(1, indices[..., None].expand(-1, -1, 4))


def _mean_within(sums: Tensor, boxes: Tensor) -> Tensor:
    """Return the mean within each box of the pictures whose summed-area tables are `sums`."""
    width = sums.shape[-1]
    left, top, right, bottom = boxes.round().long().clamp(0, width - 1).unbind(dim=-1)

    def at(row: Tensor, column: Tensor) -> Tensor:
        return sums.flatten(1).gather(1, row * width + column)

    total = at(bottom, right) - at(top, right) - at(bottom, left) + at(top, left)
    return total / ((right - left) * (bottom - top)).clamp(min=1)


def _subsample(allowed: Tensor, count: int) -> Tensor:
    """Choose at most `count` of the `allowed` at random. Those of a picture with few are the likelier."""
    priorities = torch.rand(allowed.shape, device=allowed.device) * allowed.sum(dim=1, keepdim=True).sqrt()
    priorities = priorities.where(allowed, torch.inf)
    return allowed & (
        priorities <= priorities.flatten().topk(min(count, priorities.numel()), largest=False).values[-1]
    )


def _mask_targets(leaf_ids: Tensor, picture: Tensor, boxes: Tensor, leaf: Tensor) -> Tensor:
    """Return the share of each cell of each mask that its leaf fills.

    `boxes` are in shares of the picture's side.
    """
    samples = 4 * MASK_BINS
    side = leaf_ids.shape[-1]
    steps = (torch.arange(samples, device=boxes.device) + 0.5) / samples
    columns, rows = (
        (side * torch.lerp(boxes[:, axis, None], boxes[:, axis + 2, None], steps)).long().clamp(max=side - 1)
        for axis in (0, 1)
    )
    inside = leaf_ids[picture[:, None, None], rows[:, :, None], columns[:, None]] == leaf[:, None, None]
    return functional.avg_pool2d(inside.float(), 2)
