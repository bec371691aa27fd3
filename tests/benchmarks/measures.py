"""A benchmark's figures and its closing table. A server has no Qt, so none is imported here."""

from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import numpy as np

DATA = Path(__file__).parents[3] / "shared" / "data"


@dataclass(frozen=True)
class Measure:
    name: str
    values: list[float]
    at_least: float = -np.inf
    at_most: float = np.inf


def report(measures):
    """Print the mean and range of each measure. Returns 1 if a mean misses its target."""
    missed = False
    for measure in measures:
        mean = np.mean(measure.values)
        target = {"at least": measure.at_least, "at most": measure.at_most}
        words = ", ".join(f"{k} {v:g}" for k, v in target.items() if np.isfinite(v))
        met = measure.at_least <= mean <= measure.at_most
        missed |= not met
        spread = f"({min(measure.values):.3f} to {max(measure.values):.3f})" * (
            len(measure.values) > 1
        )
        print(f"{measure.name:<52}{mean:9.3f} {spread:<24}{words}{'' if met else '  MISSED'}")
    return int(missed)


def timed(*works, repeats=15):
    """Seconds of each, a row for each turn, after one turn to warm up."""
    rows = []
    for _ in range(1 + repeats):
        rows.append([])
        for work in works:
            began = perf_counter()
            work()
            rows[-1].append(perf_counter() - began)
    return np.array(rows[1:]).T
