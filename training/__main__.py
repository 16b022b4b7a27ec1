"""Train the prior on generated series, and replace the shipped weights: `python -m training`."""

import argparse
import itertools
import time
from pathlib import Path

import numpy as np
import torch

from lagcast_core.forecasting.distribution.quantiles import LEVELS
from lagcast_core.forecasting.prior import network
from lagcast_core.forecasting.prior.predict import WEIGHTS
from training.examples import GENERAL, HORIZONS, OBVIOUS, examples

BATCH = 1024  # origins
FRESH, KEPT, USES = 65_536, 12, 4  # origins drawn at a time; draws in the pool; uses of an origin
RATE, WARM_UP = 2.5e-3, 200
MOST_PULL = 20.0
POLISH_STEPS, POLISH_RATE = 0.2, 0.25  # of the first stage's
QUANTILES = torch.tensor(LEVELS, dtype=torch.float32)[:, None, None]


class Bounded(torch.autograd.Function):
    """Limits each example's gradient, so that one wild outcome does not take over a batch."""

    @staticmethod
    def forward(_, values):
        return values.float()

    @staticmethod
    def backward(_, gradient):
        return gradient / (gradient.norm(dim=0) / MOST_PULL).clamp(min=1)


@torch.compile(dynamic=False)
def loss_of(weights, of_origin, of_target, candidates, outcome):
    """Each error counts in units of its expected size, so calm series matter as wild ones do."""
    with torch.autocast("cpu", torch.bfloat16):
        out = network.forward(
            weights, of_origin, of_target, candidates, torch, torch.detach, Bounded.apply
        )
    known, outcome = outcome.isfinite(), outcome.nan_to_num()
    # Rare events are large beside the usual error, and must not seem wild.
    unit = (out.error + 0.08 * (1 + out.knots[-1] - out.knots[0])).detach()
    miss = (outcome - out.knots) / unit
    pinball = torch.maximum(QUANTILES * miss, (QUANTILES - 1) * miss)
    quantiles = (pinball * (QUANTILES * (1 - QUANTILES)) ** -0.3).mean(0)
    rough = (outcome - out.rough).abs()
    size = 300 * torch.log1p(rough.detach() / out.error / 300) + out.error.log()
    mean = torch.nn.functional.huber_loss(
        out.mean / unit, outcome / unit, reduction="none", delta=15.0
    )
    total = 3 * quantiles + 0.3 * rough / unit + 0.1 * size + 0.5 * mean
    crps = 2 * pinball[3:-3].mean(0).detach() * unit
    return (total * known).sum(), ((crps + 0.01).log() * known).mean()


def initial_weights(sample, width):
    weights = {}
    for name, (outputs, inputs) in network.shapes(*map(len, sample[:3]), width).items():
        gain = 0.05 if name in network.HEADS else 0.3 if name.endswith(".out") else 1
        weights[name] = gain * torch.randn(outputs, inputs) / inputs**0.5
        weights[f"{name}.bias"] = torch.zeros(outputs, 1)
    return {name: weight.requires_grad_() for name, weight in weights.items()}


def batches(random, courses):
    """For ever, from a pool in which fresh examples replace the oldest."""
    drawn = (examples(random, course) for course in itertools.cycle(courses))
    pool = [torch.empty(KEPT * FRESH, *part.shape[:-1]) for part in next(drawn)]
    for draw in itertools.count():
        at, end = draw % KEPT * FRESH, (draw % KEPT + 1) * FRESH
        while at < end:
            parts = [torch.from_numpy(part[..., : end - at]).movedim(-1, 0) for part in next(drawn)]
            for whole, part in zip(pool, parts, strict=True):
                whole[at : at + len(part)] = part
            at += len(parts[0])
        for rows in torch.randint(min(draw + 1, KEPT) * FRESH, (USES * FRESH // BATCH, BATCH)):
            yield [part.index_select(0, rows).movedim(0, -1).contiguous() for part in pool]


def train(steps, width, seed, output):
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    weights = initial_weights(examples(random, GENERAL), width)
    descend(weights, batches(random, 4 * [GENERAL] + [OBVIOUS]), steps, RATE, output)
    polish(round(POLISH_STEPS * steps), seed + 1, output)


def polish(steps, seed, output):
    """A second, gentler stage. Halfway between its start and its end is better than either."""
    torch.manual_seed(seed)
    with np.load(output) as saved:
        start = {name: torch.tensor(saved[name]).float() for name in saved}
    weights = {name: weight.clone().requires_grad_() for name, weight in start.items()}
    lessons = batches(np.random.default_rng(seed), [GENERAL, OBVIOUS])
    descend(weights, lessons, steps, POLISH_RATE * RATE, output)
    save({name: (start[name] + weights[name].half()) / 2 for name in start}, output)


def save(weights, output):
    np.savez(output, **{name: w.detach().half().numpy() for name, w in weights.items()})


def descend(weights, lessons, steps, rate, output):
    inner = {name for name in weights if not name.endswith(".bias") and name not in network.HEADS}
    groups = [
        [w for name, w in weights.items() if (name in inner) == wanted] for wanted in (True, False)
    ]
    optimisers = [
        torch.optim.Muon(groups[0], rate, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(groups[1], rate, betas=(0.9, 0.98), weight_decay=0.03, fused=True),
    ]
    scores = []
    for step, batch in zip(range(1, steps + 1), lessons, strict=False):
        loss, score = loss_of(weights, *batch)
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(weights.values(), BATCH * HORIZONS)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min(step / WARM_UP, 1.001 - step / steps)
            if norm.isfinite():
                optimiser.step()
            optimiser.zero_grad()
        scores.append(score.item())
        if step % 500 == 0 or step == steps:
            print(
                f"step {step}: log CRPS {np.mean(scores[-500:]):.4f}, {time.process_time():.0f} s",
                flush=True,
            )
            save(weights, output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=21_000)
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=Path(str(WEIGHTS)))
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    train(**vars(parser.parse_args()))
