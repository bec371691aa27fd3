"""The thesis's Table 3.1, with Dubito's DropWeights layer. It has no targets.

python -m tests.benchmarks.paper_regression
"""

import numpy as np
import torch

from dubito.models.classification.head_training import rate_share
from dubito.models.segmentation.head import Head
from tests.benchmarks.harness import DATA

WIDTH, STEPS, BATCH, PASSES = 50, 3000, 128, 200
RATES = 0.005, 0.01, 0.05, 0.1


def trained(x, y, width, rate, generator):
    """On scaled x (rows, inputs) and y."""
    network = Head(x.shape[1], width, 1, rate)
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = 0.02 * rate_share(step, STEPS)
        drawn = torch.randint(len(x), (BATCH,))
        optimiser.zero_grad()
        (network(x[drawn], generator)[:, 0] - y[drawn]).square().mean().backward()
        optimiser.step()
    return network


def rmse(x, y, train, test, rate, seed):
    generator = torch.manual_seed(seed)
    x, centre, spread = (x - x[train].mean(0)) / x[train].std(0), y[train].mean(), y[train].std()
    scaled = (y - centre) / spread
    network = trained(x[train], scaled[train], WIDTH, rate, generator)
    with torch.no_grad():
        mean = torch.stack([network(x[test], generator)[:, 0] for _ in range(PASSES)]).mean(0)
    return float(spread * (mean - scaled[test]).square().mean().sqrt())


def measure(folder):
    table = torch.tensor(np.loadtxt(folder / "data.txt")).float()
    x, y = (table[:, np.loadtxt(folder / f"index_{n}.txt", int)] for n in ("features", "target"))
    trains, tests = (
        torch.tensor(np.load(folder / "splits.npz")[n]).long() for n in ("train", "test")
    )
    # The rate is chosen on a fifth of the first split's training rows.
    first, second = trains[0].tensor_split([len(trains[0]) * 4 // 5])
    rate = min(RATES, key=lambda rate: rmse(x, y, first, second, rate, 0))
    errors = [rmse(x, y, *rows, rate, k) for k, rows in enumerate(zip(trains, tests, strict=True))]
    error = np.std(errors, ddof=1) / len(errors) ** 0.5
    print(f"{folder.name:<20}RMSE {np.mean(errors):.2f} ± {error:.2f} at rate {rate}", flush=True)


if __name__ == "__main__":
    for folder in sorted((DATA / "uci").iterdir()):
        measure(folder)
