"""Runs the optimisation loop: schedule, weight averaging, validation, early stopping and checkpoints."""

import json
import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save_file
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from phenoscout.errors import ModelError
from phenoscout.progress import Progress, ProgressCallback, ignore_progress

_log = logging.getLogger(__name__)
_CHECKPOINT_SECONDS = 60
_WARM_UP_STEPS = 50
_LOG_STEPS = 100
_CHECKS = 10
_CHECKING_SHARE = 0.2

Validate = Callable[[nn.Module], dict[str, float]]
"""A validation gives a network's scores, whose sum is to be as high as can be."""


@dataclass(frozen=True)
class Schedule:
    """A schedule says how long and how fast to learn. A run ends at `steps` or `minutes`, whichever is first.

    `paper` is SGD at a tenth of the rate in the second half (Barreto et al. 2023), not AdamW with a
    linear decay. `bfloat16` is quicker on hardware that has it, and slower elsewhere. A run stops early
    after `patience` checks without a better score, unless that is 0.
    """

    steps: int | None
    learning_rate: float
    seed: int = 0
    bfloat16: bool = False
    minutes: float | None = None
    patience: int = 0
    paper: bool = False

    def share(self, step: int, seconds: float) -> float:
        """Return the share of the run that is done."""
        by_steps = step / self.steps if self.steps else 0
        by_time = seconds / 60 / self.minutes if self.minutes else 0
        return max(by_steps, by_time)

    def rate(self, step: int, seconds: float) -> float:
        """Return the learning rate at this point of the run."""
        share = self.share(step, seconds)
        if self.paper:
            return self.learning_rate * (1 if share <= 0.5 else 0.1)
        warm_up = step / _WARM_UP_STEPS
        decay = float(np.interp(share, [0.45, 1], [1, 0.03]))
        return self.learning_rate * min(warm_up, decay)


@dataclass
class History:
    """A history records a run so far. `inputs` is a hash of all that must be the same for it to resume."""

    inputs: str = ""
    step: int = 0
    seconds: float = 0.0
    checking_seconds: float = 0.0
    losses: dict[str, list[float]] = field(default_factory=dict)
    checks: list[tuple[int, dict[str, float]]] = field(default_factory=list)
    resumed_at: int = 0

    @property
    def best(self) -> int:
        """Return the index of the best check, or of the last among equals."""
        return max(reversed(range(len(self.checks))), key=lambda n: sum(self.checks[n][1].values()))


def optimise(
    network: nn.Module,
    losses: Callable[[], Mapping[str, Tensor]],
    schedule: Schedule,
    checkpoint: Path,
    *,
    history: History | None = None,
    validate: Validate | None = None,
    progress: ProgressCallback = ignore_progress,
) -> nn.Module:
    """Minimise the sum of `losses`, going on from `checkpoint` if it exists, and fill in `history`.

    Returns the network with its weights averaged over the last steps, or as they were at the best check.
    """
    run = _Run(network, schedule, history or History())
    if checkpoint.exists():
        run.load(checkpoint)
    history = run.history
    saved = run.history.seconds
    while (share := schedule.share(history.step, history.seconds)) < 1 and not run.is_out_of_patience():
        try:
            progress(Progress("Training", round(1000 * share), 1000))
        except BaseException:
            run.save(checkpoint)
            raise
        started = time.monotonic()
        run.learn(losses)
        share = schedule.share(history.step, history.seconds + time.monotonic() - started)
        if validate and run.is_check_due(share):
            run.check(validate)
        history.seconds += time.monotonic() - started
        if history.seconds > saved + _CHECKPOINT_SECONDS:
            run.save(checkpoint)
            saved = history.seconds
    if validate and (not history.checks or history.checks[-1][0] < history.step):
        run.check(validate)
    run.save(checkpoint)
    if run.best:
        run.average.module.load_state_dict(run.best)
    return run.average.module.eval()


class _Run:
    """A run holds what a checkpoint stores: the network, its moving average, its optimiser and history."""

    def __init__(self, network: nn.Module, schedule: Schedule, history: History) -> None:
        self.network = network.train()
        self.schedule = schedule
        self.history = history
        self.average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.98), use_buffers=True)
        self.weights = [weight for weight in network.parameters() if weight.requires_grad]
        self.optimiser: torch.optim.Optimizer = (
            torch.optim.SGD(self.weights, momentum=0.9, weight_decay=1e-4)
            if schedule.paper
            else torch.optim.AdamW(self.weights, weight_decay=0.02, fused=True)
        )
        self.best: dict[str, Tensor] = {}

    def learn(self, losses: Callable[[], Mapping[str, Tensor]]) -> None:
        """Take one step of the optimiser, and record its losses."""
        history = self.history
        schedule = self.schedule
        history.step += 1
        self.optimiser.param_groups[0]["lr"] = schedule.rate(history.step, history.seconds)
        with torch.autocast(self.weights[0].device.type, torch.bfloat16, enabled=schedule.bfloat16):
            parts = losses()
        self.optimiser.zero_grad()
        torch.stack(list(parts.values())).sum().backward()
        if not nn.utils.clip_grad_norm_(self.weights, 5.0).isfinite():
            raise ModelError(f"Training broke down at step {history.step}. Lower `learning_rate`.")
        self.optimiser.step()
        self.average.update_parameters(self.network)
        for name, loss in parts.items():
            history.losses.setdefault(name, []).append(round(loss.item(), 4))
        if history.step % _LOG_STEPS == 0:
            recent = {name: values[-_LOG_STEPS:] for name, values in history.losses.items()}
            means = {name: round(float(np.mean(values)), 3) for name, values in recent.items()}
            _log.info("step %d: %s", history.step, means)

    def is_check_due(self, share: float) -> bool:
        """Return whether it is time to validate.

        In a run against the clock, many validation labels must not eat the time for learning.
        """
        history = self.history
        affordable = (
            not self.schedule.minutes or history.checking_seconds <= _CHECKING_SHARE * history.seconds
        )
        return affordable and int(share * _CHECKS) > len(history.checks)

    def check(self, validate: Validate) -> None:
        """Validate the averaged network, and keep its weights if they are the best so far."""
        history = self.history
        started = time.monotonic()
        history.checks.append((history.step, validate(self.average.module.eval())))
        if history.best == len(history.checks) - 1:
            self.best = {name: value.clone() for name, value in self.average.module.state_dict().items()}
        history.checking_seconds += time.monotonic() - started

    def is_out_of_patience(self) -> bool:
        checks = self.history.checks
        return bool(checks and 0 < self.schedule.patience < len(checks) - self.history.best)

    def save(self, path: Path) -> None:
        """Write the checkpoint, whole or not at all."""
        parts = {
            "network": self.network.state_dict(),
            "average": self.average.state_dict(),
            "best": self.best,
        }
        parts |= {str(number): state for number, state in self.optimiser.state_dict()["state"].items()}
        tensors = {
            f"{part}/{name}": value.contiguous() for part in parts for name, value in parts[part].items()
        }
        draft = path.with_name(f"{path.name}.part")
        try:
            save_file(tensors, draft, {"history": json.dumps(asdict(self.history))})
        except SafetensorError as error:
            raise OSError(str(error)) from error
        draft.replace(path)

    def load(self, path: Path) -> None:
        """Resume from a checkpoint, and refuse one that is damaged or from other inputs."""
        parts: dict[str, dict[str, Tensor]] = {"best": {}}
        try:
            with safe_open(path, "pt") as file:
                stored = History(**json.loads(file.metadata()["history"]))
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise ModelError(f"The checkpoint {path} is damaged. Delete it to start afresh.") from error
        if stored.inputs != self.history.inputs:
            raise ModelError(
                f"{path} is from a run with other labels or settings. Repeat those to go on with it, "
                "or delete it to start afresh."
            )
        # `load_file` would keep the file mapped, and Windows would refuse to replace it at the next save.
        for key, value in load(path.read_bytes()).items():
            part, _, name = key.partition("/")
            parts.setdefault(part, {})[name] = value
        vars(self.history).update(vars(stored), resumed_at=stored.step)
        self.network.load_state_dict(parts.pop("network"))
        self.average.load_state_dict(parts.pop("average"))
        self.best = parts.pop("best")
        # The fused optimiser walks its moments in the memory order of their weights.
        moments = {
            int(number): {
                name: torch.empty_like(self.weights[int(number)]).copy_(value) if value.ndim else value
                for name, value in state.items()
            }
            for number, state in parts.items()
        }
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
