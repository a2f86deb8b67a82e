"""Trains a small convolutional network on scikit-learn's 8 x 8 digits.

Each step, from the forward pass to the update of the weights and the running statistics, is one
compiled function. Usage: `./dev exec python examples/train_digits.py`
"""

from typing import Any

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import trange

import refluent as rf
from refluent import nn

EPOCHS, BATCH = 12, 64


def network() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Dropout(0.2),
        nn.Linear(32 * 4 * 4, 10),
    )


@rf.jit(strict=True)
def train_step(model: nn.Module, optimizer: rf.optim.Optimizer, images: Any, labels: Any) -> Any:
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    return loss.item()


def main() -> float:
    """Gives the accuracy on images that training never saw."""
    digits = load_digits()
    pixels = (digits.images[:, None] / 16).astype(np.float32)
    images, held_out, labels, answers = train_test_split(pixels, digits.target, random_state=0)

    rf.random.seed(0)
    model, shuffler = network(), np.random.default_rng(0)
    optimizer = rf.optim.AdamW(model.parameters(), lr=0.01)
    schedule = rf.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
    with trange(EPOCHS, unit="epoch") as progress:
        for _ in progress:
            order = shuffler.permutation(len(images))[: len(images) // BATCH * BATCH]
            batches = order.reshape(-1, BATCH)
            losses = [train_step(model, optimizer, images[some], labels[some]) for some in batches]
            schedule.step()
            progress.set_postfix(loss=f"{np.mean(losses):.4f}")

    with rf.no_grad():
        guesses = np.argmax(rf.jit(model.eval())(held_out).numpy(), axis=1)
    accuracy = float(np.mean(guesses == answers))
    print(f"{accuracy:.1%} of {len(answers)} held-out digits are read correctly.")
    return accuracy


if __name__ == "__main__":
    main()
