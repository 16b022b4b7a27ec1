"""Train the prior on generated series, and replace the shipped weights: `python -m training`."""

import argparse
import itertools
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from lagcast_core.forecasting.prior import network
from lagcast_core.forecasting.prior.predict import WEIGHTS
from training.examples import HORIZONS, Examples, draw_examples
from training.generator import Plain
from training.loss import loss_of


class Run(NamedTuple):
    steps: int
    learning_rate: float
    plain: Plain


MAIN_RUN = Run(45_000, 2e-3, Plain())
# Each of these goes on from the main run's weights. They sharpen the forecasts of plain series,
# whose small errors hardly show in the loss and are plain to anyone who looks. The mean of their
# weights ships, as it errs less than either.
FINISHING_RUNS = Run(8000, 6e-4, Plain(0.35, calm=1)), Run(10_000, 7e-4, Plain(0.4, calm=3))
BATCH = 1024  # origins
# Examples cost more to make than to learn from, so each is used a few times. They wait in a pool,
# where each new round of them replaces the oldest.
ROUND, ROUNDS_KEPT, USES = 32_768, 16, 3
WEIGHT_DECAY = 0.03
WARM_UP_STEPS = 200
REPORT_STEPS = 1000
HEADS = ("rough", "final", "trends", "biases")  # they start small

Weights = dict[str, torch.Tensor]
Saved = dict[str, np.ndarray]  # in half precision


def initial_weights(sample: Examples) -> Weights:
    weights = {}
    for name, (outputs, inputs) in network.shapes(sample.origin, sample.cell).items():
        gain = 0.1 if name in HEADS else 0.3 if name.endswith(".out") else 1
        weights[name] = gain * torch.randn(outputs, inputs) / inputs**0.5
        if network.has_own_bias(name):
            weights[f"{name}.bias"] = torch.zeros(outputs, 1)
    return {name: weight.requires_grad_() for name, weight in weights.items()}


def batches(random: np.random.Generator, plain: Plain) -> Iterator[Examples]:
    """For ever."""
    pool = [torch.empty(ROUNDS_KEPT * ROUND, *x.shape[:-1]) for x in draw_examples(random).arrays()]
    for number in itertools.count():
        row = number % ROUNDS_KEPT * ROUND
        end = row + ROUND
        while row < end:
            drawn = draw_examples(random, plain).arrays()
            fresh = [torch.from_numpy(x[..., : end - row]) for x in drawn]
            for kept, part in zip(pool, fresh, strict=True):
                kept[row : row + part.shape[-1]] = part.movedim(-1, 0)
            row += fresh[0].shape[-1]
        filled = min(number + 1, ROUNDS_KEPT) * ROUND
        for rows in torch.randint(filled, (USES * ROUND // BATCH, BATCH)):
            yield Examples.of([x.index_select(0, rows).movedim(0, -1).contiguous() for x in pool])


def train(run: Run, seed: int, start: Saved | None = None) -> Saved:
    steps, learning_rate, plain = run
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    if start is None:
        weights = initial_weights(draw_examples(random))
    else:
        weights = {name: torch.from_numpy(w).float().requires_grad_() for name, w in start.items()}
    inner = {name for name in weights if not name.endswith(".bias") and name not in HEADS}
    optimisers = [
        torch.optim.Muon(
            [weights[name] for name in weights if name in inner],
            learning_rate,
            weight_decay=WEIGHT_DECAY,
            adjust_lr_fn="match_rms_adamw",
        ),
        torch.optim.AdamW(
            [weights[name] for name in weights if name not in inner],
            learning_rate,
            betas=(0.9, 0.98),
            weight_decay=WEIGHT_DECAY,
            fused=True,
        ),
    ]
    compiled, scores, skipped = torch.compile(loss_of, dynamic=False), [], 0
    for step, batch in zip(range(1, steps + 1), batches(random, plain), strict=False):
        loss, score = compiled(weights, batch)
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(weights.values(), BATCH * HORIZONS)
        for optimiser in optimisers:
            rate = learning_rate * min(step / WARM_UP_STEPS, 1.001 - step / steps)
            optimiser.param_groups[0]["lr"] = rate
            if norm.isfinite():
                optimiser.step()
            optimiser.zero_grad()
        scores.append(score.item())
        skipped += not norm.isfinite()
        if step % REPORT_STEPS == 0 or step == steps:
            crps, seconds = np.mean(scores[-REPORT_STEPS:]), time.process_time()
            print(
                f"step {step}: log CRPS {crps:.4f}, {skipped} steps skipped, {seconds:.0f} s",
                flush=True,
            )
    return {name: w.detach().half().numpy() for name, w in weights.items()}


def mean_of_runs(runs: list[Saved]) -> Saved:
    return {
        name: np.mean([run[name].astype(np.float32) for run in runs], 0).astype(np.float16)
        for name in runs[0]
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=Path(str(WEIGHTS)))
    given = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    main = train(MAIN_RUN, given.seed)
    finished = [train(run, given.seed + 1, main) for run in FINISHING_RUNS]
    np.savez(given.output, **mean_of_runs(finished))
