"""The thesis's Fig. 3.2: DropWeights beside Bayes by backprop and HMC on a cubic. No targets.

python -m tests.benchmarks.paper_toy [--seeds ...] [--picture FILE]
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from dubito.models.segmentation.architecture import DROP_RATES
from tests.benchmarks import bayesian_networks, hamiltonian
from tests.benchmarks.harness import Measure, report
from tests.benchmarks.paper_regression import trained

POINTS, REACH, NOISE, WIDTH = 20, 6, 3, 100
GRID = np.linspace(-9, 9, 91)
PASSES = 1000
CHAINS, DRAWS, WARM_UP, LEAPS = 4, 1000, 300, 40
BACKPROP_STEPS = 10_000
BAND = 3
"""Standard deviations on each side of the mean, as the thesis draws them."""
DROPPING = {
    "Plain ensemble": (0,) * 4,
    "DropWeights, rate 0.3": DROP_RATES[:1],
    "DropWeights ensemble": DROP_RATES,
    "DropWeights, rate 0.01": (0.01,),
}


@dataclass(frozen=True)
class Toy:
    """The networks see x and y with a mean of 0 and a standard deviation of 1."""

    x: np.ndarray
    y: np.ndarray

    @classmethod
    def drawn(cls, seed):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-REACH, REACH, POINTS)
        return cls(x, rng.normal(x**3, NOISE))

    @property
    def noise(self):
        return NOISE / self.y.std()

    def scaled(self):
        """x, y and the grid."""
        x, grid = ((values - self.x.mean()) / self.x.std() for values in (self.x, GRID))
        return x, (self.y - self.y.mean()) / self.y.std(), grid

    def tensors(self):
        return (torch.tensor(values).float() for values in self.scaled())

    def unscaled(self, functions):
        return np.asarray(functions) * self.y.std() + self.y.mean()


def by_hmc(toy, seed):
    """Functions (draws, chains, grid), and the share of proposals that were accepted."""
    (x, y, grid), rng = toy.scaled(), np.random.default_rng([seed, 1])
    posterior = bayesian_networks.NetworkPosterior(x, y, toy.noise)
    start = rng.normal(size=(CHAINS, 2 * WIDTH))
    chains = hamiltonian.sample(posterior.log_density, start, rng, DRAWS, WARM_UP, LEAPS)
    functions = [posterior.functions(hidden, grid, rng) for hidden in chains.draws]
    return toy.unscaled(functions), chains.acceptance


def by_backprop(toy, seed):
    x, y, grid = toy.tensors()

    def log_likelihood(parameters):
        return -((bayesian_networks.outputs(parameters, x) - y) / toy.noise).square().sum(1) / 2

    size = 3 * WIDTH + 1
    mean, deviation = bayesian_networks.bayes_by_backprop(
        log_likelihood, size, seed, BACKPROP_STEPS
    )
    drawn = mean + deviation * torch.randn(PASSES, size, generator=torch.manual_seed(seed))
    return toy.unscaled(bayesian_networks.outputs(drawn, grid))


def by_dropping(toy, seed, rates):
    (x, y, grid), functions = toy.tensors(), []
    for member, rate in enumerate(rates):
        generator = torch.manual_seed(len(DROP_RATES) * seed + member)
        network = trained(x[:, None], y, WIDTH, rate, generator).requires_grad_(False)
        functions += [network(grid[:, None], generator)[:, 0] for _ in range(PASSES // len(rates))]
    return toy.unscaled(torch.stack(functions))


def figures_of(toy, functions):
    """Of functions (draws, grid). The spread is that of the function, without the noise."""
    errors, spread, found = functions.mean(0) - GRID**3, functions.std(0), {}
    inside = (toy.x.min() <= GRID) & (toy.x.max() >= GRID)
    for name, where in {"inside": inside, "outside": ~inside}.items():
        found |= {
            f"RMSE {name}": np.sqrt(np.mean(errors[where] ** 2)),
            f"spread {name}": spread[where].mean(),
            f"cubic in band {name}": (abs(errors) <= BAND * spread)[where].mean(),
        }
    return found


def measured(toy, seed):
    """Each method's functions, and the figures by name."""
    chains, acceptance = by_hmc(toy, seed)
    methods = {"HMC": np.concatenate(chains), "Bayes by backprop": by_backprop(toy, seed)}
    methods |= {name: by_dropping(toy, seed, rates) for name, rates in DROPPING.items()}
    figures = {name: figures_of(toy, functions) for name, functions in methods.items()}
    figures["HMC"] |= {"acceptance": acceptance, "largest R̂": hamiltonian.split_r_hat(chains).max()}
    return methods, figures


def draw(toy, methods, path):
    figure = Figure(figsize=(10, 6), layout="constrained")
    panels = figure.subplots(2, 3, sharex=True, sharey=True)
    for axes, (name, functions) in zip(panels.flat, methods.items(), strict=True):
        mean, reach = functions.mean(0), BAND * functions.std(0)
        axes.fill_between(
            GRID, mean - reach, mean + reach, color="#9ecae1", label=f"± {BAND} standard deviations"
        )
        axes.plot(GRID, mean, color="#08519c", label="Mean prediction")
        axes.plot(GRID, GRID**3, "--", color="#d95f02", label="The true cubic")
        axes.plot(toy.x, toy.y, ".", color="black", label="Observations")
        axes.set(title=name, xlabel="x", ylabel="y", xlim=(GRID[0], GRID[-1]), ylim=(-600, 600))
        axes.label_outer()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--picture", type=Path, help="of the first seed")
    options, found = parser.parse_args(), defaultdict(list)
    for seed in options.seeds:
        toy = Toy.drawn(seed)
        methods, figures = measured(toy, seed)
        if options.picture and seed == options.seeds[0]:
            draw(toy, methods, options.picture)
        for method, theirs in figures.items():
            for name, value in theirs.items():
                found[f"{method}: {name}"].append(value)
    report([Measure(name, values) for name, values in found.items()])


if __name__ == "__main__":
    main()
