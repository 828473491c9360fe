"""Draws the chart of a training run."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from phenoscout.drawing import plain_text
from phenoscout.labels.matching import LeafScores
from phenoscout.training.loop import History

_NAMES = {
    "loss_classifier": "Leaf or not",
    "loss_box_reg": "Box",
    "loss_mask": "Mask",
    "loss_objectness": "Proposal",
    "loss_rpn_box_reg": "Proposal's box",
}
_POINTS = 40


@plain_text()
def draw_curves(path: Path, history: History, before: LeafScores | None, title: str) -> None:
    """Draw the losses on the training pictures, and beside them the scores on the validation labels."""
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    losses, scores = figure.subplots(1, 2, sharex=True)
    for name, values in history.losses.items():
        spans = np.array_split(np.arange(len(values)), min(len(values), _POINTS))
        means = [np.take(values, span).mean() for span in spans]
        losses.plot([span.mean() + 1 for span in spans], means, label=_NAMES[name])
    losses.set(title="Training losses", xlabel="Step", ylim=(0, None))
    losses.legend()
    checks = [(0, {"AP50": before.ap50 or 0.0, "AP": before.ap or 0.0})] if before else []
    checks = checks + history.checks
    if checks:
        for name in checks[0][1]:
            scores.plot([step for step, _ in checks], [found[name] for _, found in checks], "o-", label=name)
        scores.axvline(history.checks[history.best][0], color="grey", linestyle=":", label="Kept")
        scores.legend()
    scores.set(title="Validation" if checks else "No labels were held out", xlabel="Step", ylim=(0, 1.02))
    figure.suptitle(title)
    figure.savefig(path, dpi=110)
