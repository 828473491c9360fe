"""A reviewer's verdicts on whole leaves teach the pixel network's evidence.

In all else the network is held to what it said before, so that it forgets nothing.
"""

import copy
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from phenoscout.classes import PixelClass
from phenoscout.models.card import Card, ModelFile, save_model
from phenoscout.models.devices import best_device
from phenoscout.models.export import add_graphs
from phenoscout.models.lesion_model import CALIBRATION, pixel_weight
from phenoscout.models.lesion_network import EVIDENCE
from phenoscout.models.pixel_model import fill_nodata
from phenoscout.models.torch_engine import load_network, weights_of
from phenoscout.progress import Progress, ProgressCallback
from phenoscout.review.pictures import LeafPicture
from phenoscout.training.loop import Schedule, optimise

_LEARNING_RATE = 1e-4
_LEAVES_OF_EACH = 2
_FALSE_ALARM_WEIGHT = 2
"""A review shows about as many sick leaves as healthy ones, and a field has far fewer."""
_HOLDING_WEIGHT = 10
_CALIBRATION_LEAVES = 24


def fine_tune(
    first: ModelFile,
    card: Card,
    leaves: Sequence[tuple[LeafPicture, bool]],
    path: Path,
    steps: int,
    seed: int,
    progress: ProgressCallback,
) -> None:
    """Go on from the model `first`, and save the result with its graphs, under this `card`."""
    device = best_device()
    network = load_network(first).to(device)
    teacher = copy.deepcopy(network).requires_grad_(False)
    slope, offset = first.settings(*CALIBRATION)
    rng = np.random.default_rng(seed)
    kinds = {kind: [picture for picture, own in leaves if own == kind] for kind in (True, False)}

    def losses() -> dict[str, Tensor]:
        # So few leaves would ruin the statistics of batch normalisation.
        network.eval()
        verdicts = []
        holding = []
        for is_diseased, pictures in kinds.items():
            for index in rng.integers(len(pictures), size=_LEAVES_OF_EACH):
                pixels, mask = (part.to(device) for part in _varied(pictures[index], rng))
                scores = network(pixels)[0]
                weight = pixel_weight(pictures[index].pixel_mm)
                logit = slope * (scores[EVIDENCE][mask].logsumexp(dim=0) + float(np.log(weight))) + offset
                verdicts.append(
                    functional.softplus(-logit)
                    if is_diseased
                    else _FALSE_ALARM_WEIGHT * functional.softplus(logit)
                )
                holding.append(_change_of_classes(scores, teacher(pixels)[0], mask & (not is_diseased)))
        return {
            "verdicts": torch.stack(verdicts).mean(),
            "holding": _HOLDING_WEIGHT * torch.stack(holding).mean(),
        }

    schedule = Schedule(steps, _LEARNING_RATE, seed)
    trained = optimise(network, losses, schedule, path.with_name("checkpoint"), progress=progress).cpu()
    progress(Progress("Exporting", 0, 1))
    save_model(path, card, weights_of(trained))
    chosen = rng.permutation(len(leaves))[:_CALIBRATION_LEAVES]
    add_graphs(path, [fill_nodata(leaves[index][0].patch) for index in chosen])


def _varied(picture: LeafPicture, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Return a leaf's pixels and mask, turned, mirrored and a little lighter or darker."""
    planes = np.concatenate([fill_nodata(picture.patch) * rng.uniform(0.9, 1.1), picture.mask[None]])
    planes = np.rot90(planes[:, :: rng.choice([-1, 1])], int(rng.integers(4)), (1, 2))
    both = torch.from_numpy(planes.astype(np.float32).copy())[None]
    return both[:, :-1], both[0, -1] > 0


def _change_of_classes(scores: Tensor, earlier: Tensor, healthy: Tensor) -> Tensor:
    """Return how far the classes are from the `earlier` ones, less any lesions on `healthy` pixels."""
    wanted = earlier[:EVIDENCE].softmax(dim=0)
    wanted[PixelClass.HEALTHY] += wanted[PixelClass.DISEASED] * healthy
    wanted[PixelClass.DISEASED] *= ~healthy
    return functional.kl_div(scores[:EVIDENCE].log_softmax(dim=0), wanted, reduction="none").sum(dim=0).mean()
