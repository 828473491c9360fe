"""Fits a leaf network to a user's labels."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torchvision.models.detection import MaskRCNN

from phenoscout.labels.matching import LeafScores, outline_sample, score_leaves
from phenoscout.labels.samples import Sample
from phenoscout.models.card import Card
from phenoscout.models.devices import best_device
from phenoscout.models.leaf_model import LeafModel
from phenoscout.models.protocols import LeafDetector
from phenoscout.models.torch_engine import torch_stages
from phenoscout.progress import ProgressCallback
from phenoscout.training.leaf_plan import Plan
from phenoscout.training.loop import History, Schedule, optimise
from phenoscout.training.strategies import TrainingSet

Example = tuple[Tensor, dict[str, Tensor]]
_BOX_WEIGHT = 2
"""The box loss has this weight: a mask is drawn only within its box, so a tight box cuts the leaf."""


def prepare_for_training(network: MaskRCNN) -> MaskRCNN:
    """Move the network to a CUDA device if there is one, and freeze its first layer.

    That layer knows edges and colours already.
    """
    network.to(best_device(), memory_format=torch.channels_last)
    for name in ("conv1", "bn1"):
        network.backbone.body[name].requires_grad_(False)
    return network


def leaf_losses(network: MaskRCNN, batch: Sequence[Example]) -> dict[str, Tensor]:
    """Return Mask R-CNN's losses on a batch of square pictures of one size, which are not rescaled."""
    device = best_device()
    side_px = batch[0][0].shape[-1]
    network.transform.min_size = (side_px,)
    network.transform.max_size = side_px
    targets = [{name: value.to(device) for name, value in target.items()} for _, target in batch]
    parts = dict(network([picture.to(device) for picture, _ in batch], targets))
    return parts | {"loss_box_reg": _BOX_WEIGHT * parts["loss_box_reg"]}


def score_detector(detector: LeafDetector, samples: Sequence[Sample]) -> LeafScores:
    """Score a detector as `evaluate leaves` would."""
    return score_leaves([outline_sample(detector, sample) for sample in samples])


def fit_leaves(
    network: MaskRCNN,
    card: Card,
    pictures: TrainingSet,
    held: Sequence[Sample],
    plan: Plan,
    *,
    is_new: bool,
    checkpoint: Path,
    history: History,
    progress: ProgressCallback,
) -> nn.Module:
    """Train the network by the plan, and return it with its averaged weights at their best check.

    Each step has random numbers of its own, so a resumed run ends as an unbroken one would.
    """
    prepare_for_training(network)
    if plan.rois and plan.anchors:
        network.roi_heads.fg_bg_sampler.batch_size_per_image = plan.rois
        network.rpn.fg_bg_sampler.batch_size_per_image = plan.anchors

    @lru_cache(1)
    def order(epoch: int) -> NDArray[np.int64]:
        return np.random.default_rng([plan.seed, 3, epoch]).permutation(pictures.size)

    def losses() -> dict[str, Tensor]:
        torch.manual_seed(int(np.random.default_rng([plan.seed, 4, history.step]).integers(2**31)))
        # A few small pictures give poor statistics, so those that were learned before are kept.
        pretrained = network.backbone.body if is_new else network
        for layer in pretrained.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.eval()
        batch = []
        for number in range(plan.batch):
            epoch, place = divmod((history.step - 1) * plan.batch + number, pictures.size)
            batch.append(pictures.example(int(order(epoch)[place])))
        return leaf_losses(network, batch)

    def validate(averaged: nn.Module) -> dict[str, float]:
        scores = score_detector(LeafModel(card, torch_stages(averaged, card)), held)
        return {"AP50": scores.ap50 or 0.0, "AP": scores.ap or 0.0}

    schedule = Schedule(
        steps=plan.steps,
        learning_rate=plan.learning_rate,
        seed=plan.seed,
        minutes=plan.minutes,
        patience=plan.patience,
        paper=plan.paper,
    )
    return optimise(
        network,
        losses,
        schedule,
        checkpoint,
        history=history,
        validate=validate if held else None,
        progress=progress,
    )
