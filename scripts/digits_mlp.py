"""The training task of curves_trial.py: an MLP on scikit-learn's digits, which prints its loss as it goes."""

import math
import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

STEPS = 12000
SETTINGS = {
    "rate": 0.02,
    "momentum": 0.5,
    "decay": 0.0001,
    "dropout": 0.0,
    "width": 24,
    "batch": 16,
    "warm_up": 0.0,  # the share of the steps over which the rate rises from 0
    "schedule": "constant",
}
SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda share: 1.0,
    "cosine": lambda share: (1 + math.cos(math.pi * share)) / 2,
    "linear": lambda share: 1 - share,
    "drops": lambda share: 0.1 ** ((share > 0.5) + (share > 0.75)),
    "late": lambda share: min(1, 5 * (1 - share)),
}


def train(data: Any, seed: int, steps: int, settings: dict[str, Any]) -> Iterator[str]:
    """`data` has a row for each image, with its digit last. The first 1,200 are for training."""
    random, width, batch = np.random.default_rng(seed), settings["width"], settings["batch"]
    images, digits = (data[:, :-1] / 8 - 0.6).astype("f"), data[:, -1].astype(int)
    weights = np.zeros(75 * width + 10, "f")
    slope, speed, wanted = np.zeros_like(weights), np.zeros_like(weights), np.eye(10, dtype="f")[digits]
    (w1, w2, b1, b2), (g1, g2, h1, h2) = (
        np.split(each, [64 * width, 74 * width, 75 * width]) for each in (weights, slope)
    )
    w1, w2, g1, g2 = w1.reshape(64, -1), w2.reshape(-1, 10), g1.reshape(64, -1), g2.reshape(-1, 10)
    w1[:], w2[:] = random.normal(0, 0.17, w1.shape), random.normal(0, width**-0.5, w2.shape)
    masks = (random.random((97, batch, width)) >= settings["dropout"]).astype("f") / (1 - settings["dropout"])

    def chances(hidden: Any) -> Any:
        logits = hidden @ w2 + b2
        raised = np.exp(logits - logits.max(1, keepdims=True))
        return raised / raised.sum(1, keepdims=True)

    for step, rows in enumerate(random.integers(1200, size=(steps, batch)), 1):
        x, mask = images[rows], masks[step % 97]
        hidden = np.maximum(x @ w1 + b1, 0) * mask
        error = (chances(hidden) - wanted[rows]) / batch
        back = error @ w2.T * mask * (hidden > 0)
        g1[:], g2[:], h1[:], h2[:] = x.T @ back, hidden.T @ error, back.sum(0), error.sum(0)
        speed *= settings["momentum"]
        speed += slope + settings["decay"] * weights
        rising = min(1, step / (settings["warm_up"] * steps + 1))
        weights -= settings["rate"] * rising * SCHEDULES[settings["schedule"]](step / steps) * speed
        if step % (steps // 25) == 0:
            right = (chances(np.maximum(images[1200:] @ w1 + b1, 0)) * wanted[1200:]).sum(1)
            yield f"step {step} val_loss {-np.log(right + 1e-9).mean():.5f}"


if __name__ == "__main__":
    for line in train(np.load("digits.npy"), int(os.environ["AUTORESEARCH_SEED"]), STEPS, SETTINGS):
        print(line)
