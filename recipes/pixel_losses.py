"""The pixel network learns classes from labelled pixels, and evidence from verdicts on whole leaves."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from phenoscout.classes import PixelClass
from phenoscout.models.lesion_network import EVIDENCE

BAGS = 128
"""A bag is a leaf, or a square of what has no outline. A picture has this many. Bag 0 is not judged."""
_SICK_PX = 0.6
"""A leaf is diseased if its lesions fill this many pixels. With less, it is neither diseased nor healthy."""
_FALSE_ALARM_WEIGHT = 2
_SPOT_WEIGHT = 0.08
_EVIDENCE_LIMITS = (-40.0, 30.0)
"""Within these, the odds of a pixel neither vanish nor overflow."""
_DISEASED_SHARE = 0.3
"""A pixel is diseased from this share of it up. Small spots fill no pixel, and would vanish at a half."""
_CLASSES_WEIGHT = 10
_CLASS_WEIGHTS = (0.7, 1.0, 1.5, 0.4)
_AROUND_PX = 15
_WORST_PX = 4


def pixel_losses(
    network: nn.Module, pictures: Tensor, shares: Tensor, bags: Tensor, outlined: Tensor
) -> dict[str, Tensor]:
    """Return the losses of the classes and of the leaves' verdicts, on a batch of examples."""
    scores = network(pictures.contiguous(memory_format=torch.channels_last)).float()
    shares = shares / 255
    doubtful = (1 - shares.sum(dim=1)).clamp(min=0) > 0.15
    return _class_losses(scores[:, :EVIDENCE], shares, doubtful) | _verdict_losses(
        scores[:, EVIDENCE], shares[:, PixelClass.DISEASED], doubtful, bags.long(), outlined.long()
    )


def _verdict_losses(
    evidence: Tensor, diseased: Tensor, doubtful: Tensor, bags: Tensor, outlined: Tensor
) -> dict[str, Tensor]:
    """A diseased leaf must be judged so by its lesions, and all other tissue must be judged healthy.

    So the network can't go by a sick leaf's colour or framing, which differ from a healthy one's in the
    photos. A neighbour's lesion within a stray outline counts as other tissue.
    """
    odds = evidence.clamp(*_EVIDENCE_LIMITS).exp()

    def total(values: Tensor, numbers: Tensor) -> Tensor:
        return values.new_zeros(len(values), BAGS).scatter_add(1, numbers.flatten(1), values.flatten(1))

    def log_odds(counted: Tensor) -> Tensor:
        """As in a survey, a leaf's odds are the sum of its pixels'."""
        return torch.log(total(odds * counted, outlined) + 1e-20)

    def is_near(mask: Tensor, reach_px: int) -> Tensor:
        return functional.max_pool2d(mask.float(), 2 * reach_px + 1, 1, reach_px) > 0

    suspect = (diseased > 0) | doubtful
    is_suspect = total(suspect.float(), bags) > 0
    is_sick = total(diseased, bags) >= _SICK_PX
    clean = ~(is_near(suspect, 2) & is_suspect.gather(1, outlined.flatten(1)).view_as(outlined))
    on_lesions = is_near(diseased > 0, 1)
    is_sick &= total(on_lesions.float(), outlined) > 0
    is_clean = total(clean.float(), outlined) > 0
    missed = functional.softplus(-log_odds(on_lesions))
    false = functional.softplus(log_odds(clean))
    is_sick[:, 0] = is_clean[:, 0] = False
    # A picture of many small leaves counts for more than one of a large leaf, but not in proportion.
    weights = (total(torch.ones_like(diseased), outlined) > 0).sum(dim=1, keepdim=True) ** -0.5
    around = torch.log(_sum_around(odds, 5) + 1e-20)
    missed_spots = (functional.softplus(-around) * _spot_centres(diseased)).sum(dim=(1, 2))
    return {
        # A leaf with many spots is easy, but each of them is practice for a leaf that has only that one.
        "spots_without_evidence": _SPOT_WEIGHT * (missed_spots * weights[:, 0]).mean(),
        "missed_leaves": (missed * is_sick * weights).sum(dim=1).mean(),
        "flagged_leaves": _FALSE_ALARM_WEIGHT * (false * is_clean * weights).sum(dim=1).mean(),
    }


def _class_losses(scores: Tensor, shares: Tensor, doubtful: Tensor) -> dict[str, Tensor]:
    """A young spot is a few pixels, which an average hardly feels.

    So the best pixel of each lone spot, and each picture's worst false alarms, count many times over.
    """
    diseased = shares[:, PixelClass.DISEASED]
    known = ~doubtful | (diseased > _DISEASED_SHARE)
    weights = scores.new_tensor(_CLASS_WEIGHTS)
    classes = functional.cross_entropy(scores, _targets(shares), weights, reduction="none")

    others = [code for code in PixelClass if code != PixelClass.DISEASED]
    odds = scores[:, PixelClass.DISEASED] - scores[:, others].logsumexp(dim=1)
    missed = functional.softplus(-functional.max_pool2d(odds, 3, 1, 1)) * _spot_centres(diseased)
    is_clean = functional.max_pool2d(diseased + doubtful, 5, 1, 2) == 0
    worst = (functional.softplus(odds) * is_clean).flatten(1).topk(_WORST_PX).values
    return {
        "classes": _CLASSES_WEIGHT * (classes * known).mean(),
        "missed_spots": _CLASSES_WEIGHT * 16 * missed.mean(),
        "false_spots": _CLASSES_WEIGHT * 12 * worst.sum() / odds.numel(),
    }


def _spot_centres(diseased: Tensor) -> Tensor:
    """Return weights that add up to 1 on the middle of each lone spot."""
    is_lone = _sum_around(diseased, _AROUND_PX) < 0.25 * _AROUND_PX**2
    is_centre = (diseased > _DISEASED_SHARE) & (diseased == functional.max_pool2d(diseased, 3, 1, 1))
    centres = (is_lone & is_centre).float()
    # A spot that fills several pixels has several centres, which share its weight.
    return centres / _sum_around(centres, 5).clamp(min=1)


def _sum_around(values: Tensor, side_px: int) -> Tensor:
    """Return the sum over the square around each pixel."""
    rows = functional.avg_pool2d(values, (1, side_px), 1, (0, side_px // 2))
    return functional.avg_pool2d(rows, (side_px, 1), 1, (side_px // 2, 0)) * side_px**2


def _targets(shares: Tensor) -> Tensor:
    """Soft labels, so that a trace of a spot in a pixel is neither demanded nor punished."""
    diseased = torch.clamp(0.5 + (shares[:, PixelClass.DISEASED] - _DISEASED_SHARE) / 0.4, 0, 1)
    others = shares.clone()
    others[:, PixelClass.DISEASED] = 0
    targets = others / others.sum(dim=1, keepdim=True).clamp(min=1e-6) * (1 - diseased[:, None])
    targets[:, PixelClass.DISEASED] = diseased
    return targets
