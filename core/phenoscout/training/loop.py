"""The optimisation loop that both networks share: schedule, weight averaging and checkpoints."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

_log = logging.getLogger(__name__)
_CHECKPOINT_STEPS = 100
_WARM_UP_STEPS = 50


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to learn. `bfloat16` is quicker on hardware that has it, and slower elsewhere."""

    steps: int
    learning_rate: float
    seed: int = 0
    bfloat16: bool = False


def optimise(
    network: nn.Module, losses: Callable[[], Mapping[str, Tensor]], schedule: Schedule, checkpoint: Path
) -> nn.Module:
    """Minimise the sum of `losses`, and return the network with its weights averaged over the last steps.

    A run goes on from `checkpoint` if it exists, with the optimiser's moments started afresh.
    """
    first, steps, learning_rate = 0, schedule.steps, schedule.learning_rate
    if checkpoint.exists():
        state = load_file(checkpoint)
        first = int(state.pop("step"))
        network.load_state_dict(state)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.98), use_buffers=True)
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(weights, learning_rate, weight_decay=0.02, fused=True)
    totals: Counter[str] = Counter()
    network.train()
    for step in range(first + 1, steps + 1):
        share = min((step - first) / _WARM_UP_STEPS, float(np.interp(step / steps, [0.55, 1], [1, 0.03])))
        optimiser.param_groups[0]["lr"] = learning_rate * share
        with torch.autocast(weights[0].device.type, torch.bfloat16, enabled=schedule.bfloat16):
            parts = losses()
        optimiser.zero_grad()
        torch.stack(list(parts.values())).sum().backward()
        nn.utils.clip_grad_norm_(weights, 5.0)
        optimiser.step()
        average.update_parameters(network)
        totals.update({name: loss.item() / _CHECKPOINT_STEPS for name, loss in parts.items()})
        if step % _CHECKPOINT_STEPS == 0 or step == steps:
            state = {name: value.contiguous() for name, value in average.module.state_dict().items()}
            save_file(state | {"step": torch.tensor(step)}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            _log.info("step %d of %d: %s", step, steps, {k: round(v, 3) for k, v in totals.items()})
            totals.clear()
    return average.module.eval()
