"""Fits a flower network to labelled windows."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.transforms.v2.functional import gaussian_blur

from phenoscout.models.architectures import ANCHORS, COMPACT_RESNET, PAPER_RESNET
from phenoscout.models.devices import best_device
from phenoscout.models.engines import Floats
from phenoscout.models.flower_model import as_batch
from phenoscout.models.flower_network import DenseFlowerNetwork, FlowerNetwork
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.training.flower_corrections import FEW_WINDOWS
from phenoscout.training.flower_examples import Example
from phenoscout.training.variations import through_a_camera

COMPACT_STEPS = 600
_FEW_STEPS = 200
"""Few windows are corrections. They get this many steps at a lower rate, so that little is forgotten."""
COMPACT_BATCH = 32
PAPER_EPOCHS = 3
PAPER_BATCH = 4
"""This batch size is our choice, since the paper states none."""
_CALIBRATION_WINDOWS = 128
_LAST_KERNEL = "layer3.0.conv2.weight"


def fit(
    network: FlowerNetwork,
    examples: Sequence[Example],
    *,
    epochs: int | None,
    keep_colour: bool,
    seed: int,
    progress: ProgressCallback,
) -> list[float]:
    """Train the network in place, and return the loss of each step.

    ResNet-50 learns as in the paper. The compact network learns from balanced, augmented batches,
    which go through a random camera and its light.
    """
    rng = np.random.default_rng(seed)
    labels = np.array([example.flower for example in examples])
    torch.manual_seed(seed)
    network.train().to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser: torch.optim.Optimizer
    paper = network.architecture == PAPER_RESNET
    if paper:
        # Small batches give noisy statistics, so batch normalisation keeps those of ImageNet.
        network.eval()
        order = np.concatenate([rng.permutation(len(labels)) for _ in range(epochs or PAPER_EPOCHS)])
        batches = np.array_split(order, max(len(order) // PAPER_BATCH, 1))
        optimiser = torch.optim.SGD(network.parameters(), momentum=0.9)
        rates = np.full(len(batches), 0.001)
    else:
        are_corrections = len(labels) <= FEW_WINDOWS and not (epochs or keep_colour)
        steps = _FEW_STEPS if are_corrections else COMPACT_STEPS
        if epochs:
            steps = -(-epochs * len(labels) // COMPACT_BATCH)
        halves = [rng.choice(np.flatnonzero(labels == kind), (steps, COMPACT_BATCH // 2)) for kind in (1, 0)]
        batches = list(np.hstack(halves))
        optimiser = torch.optim.AdamW(network.parameters(), fused=True)
        rates = np.interp((np.arange(steps) + 0.5) / steps, [0, 0.08, 0.4, 1], [0.05, 1, 1, 0.01])
        rates *= 3e-4 if are_corrections else 1e-3
    losses = []
    for step, (batch, rate) in enumerate(zip(batches, rates, strict=True)):
        progress(Progress("Training", step, len(batches)))
        pixels = as_batch([examples[number].pixels for number in batch], len(examples[0].pixels))
        if not paper:
            pixels = np.stack([through_a_camera(window, rng) for window in pixels])
        windows = torch.from_numpy(pixels).to(best_device())
        if not paper:
            windows = _augmented(windows, network.side_px, keep_colour)
        logits = network(windows.contiguous(memory_format=torch.channels_last))
        loss = functional.binary_cross_entropy_with_logits(logits, logits.new_tensor(labels[batch]))
        optimiser.param_groups[0]["lr"] = float(rate)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    network.eval()
    if isinstance(network, DenseFlowerNetwork):
        _anchor(network, examples, rng)
    return losses


def for_a_rise(network: FlowerNetwork) -> FlowerNetwork:
    """Return a dense network as a compact one, which judges a window of several panicles as a whole."""
    if not isinstance(network, DenseFlowerNetwork):
        return network
    compact = FlowerNetwork(COMPACT_RESNET)
    weights = network.body.state_dict()
    weights[_LAST_KERNEL] = functional.pad(weights[_LAST_KERNEL], [1] * 4)
    compact.body.load_state_dict(weights)
    return compact


@torch.no_grad()
def _anchor(network: DenseFlowerNetwork, examples: Sequence[Example], rng: np.random.Generator) -> None:
    """Store the features of some of these windows, at their surest cells, for later corrections."""
    for anchors, kind in zip(network.anchors, (True, False), strict=True):
        own = [example.pixels for example in examples if example.flower == kind]
        chosen = [own[number] for number in np.resize(rng.permutation(len(own)), ANCHORS)]
        for first in range(0, ANCHORS, COMPACT_BATCH):
            batch = torch.from_numpy(as_batch(chosen[first : first + COMPACT_BATCH], network.side_px))
            cells = network.cells(batch.to(anchors.device))[:, 1:, 1:].flatten(1, 2)
            surest = network.head(cells)[..., 0].argmax(dim=1)
            anchors[first : first + COMPACT_BATCH] = cells[range(len(cells)), surest]


def calibration_windows(examples: Sequence[Example], side_px: int) -> list[Floats]:
    """Return an even spread of the examples, as the network takes them, to calibrate its quantisation."""
    chosen = examples[:: max(len(examples) // _CALIBRATION_WINDOWS, 1)]
    return list(as_batch([example.pixels for example in chosen], side_px))


def _augmented(windows: Tensor, side_px: int, keep_colour: bool) -> Tensor:
    """Augment a batch whose first half shows flowers, and whose second half doesn't.

    Patches of the two classes tend to differ in scale, sharpness and colour. Varying those leaves the flowers
    as the only cue. In pictures from a drone the panicles' colour is the cue, and is kept.
    """
    count = len(windows)
    half = len(windows) // 2

    def uniform(low: float, high: float, channels: int = 1) -> Tensor:
        return low + (high - low) * torch.rand(count, channels, 1, 1, device=windows.device)

    spans = uniform(0.85, 1.15) if keep_colour else uniform(0.7, 1.5)
    if not keep_colour:
        spans[half:] *= uniform(0.8, 1.8)[half:]
    turn = uniform(0, 2 * np.pi)
    cos = spans * turn.cos()
    sin = spans * turn.sin()
    mirror = uniform(-1, 1).sign()
    shift_x = uniform(-0.4, 0.4)
    shift_y = uniform(-0.4, 0.4)
    matrices = torch.cat([mirror * cos, -sin, shift_x, mirror * sin, cos, shift_y], 1)
    grid = functional.affine_grid(matrices.view(count, 2, 3), list(windows.shape), align_corners=False)
    windows = functional.grid_sample(windows, grid, padding_mode="reflection", align_corners=False)
    windows = functional.interpolate(windows, side_px, mode="bilinear", antialias=True)
    if not keep_colour:
        # A leaf in front hides a part, and makes a hard edge that is no flower.
        cover = torch.arange(side_px, device=windows.device) < side_px * uniform(-0.5, 0.35)
        cover = torch.where(uniform(0, 1) < 0.5, cover, cover.transpose(2, 3))
        windows = torch.where(cover, windows[torch.randint(half, count, (count,))], windows)
        windows = torch.lerp(windows, _histogram_matched(windows), uniform(-1, 2).clamp(0, 1))
        windows = torch.lerp(windows.mean(dim=1, keepdim=True), windows, uniform(0.5, 1.3))
    windows = torch.lerp(windows, gaussian_blur(windows, [5, 5], [1.0, 1.0]), uniform(-0.8, 0.9))
    gamma = uniform(0.75, 1.3)
    gain = uniform(0.7, 1.3)
    tint = uniform(0.95, 1.05, 3)
    windows = windows.clamp(0, 1) ** gamma * gain * tint
    return (windows + uniform(0, 0.015) * torch.randn_like(windows)).clamp(0, 1)


def _histogram_matched(windows: Tensor) -> Tensor:
    """Give each window the colour histograms of one from the batch's other half."""
    values, order = windows.flatten(2).sort()
    return torch.empty_like(values).scatter(2, order, values.roll(len(windows) // 2, 0)).view_as(windows)
