"""Leibig's Figs. S1 and S3: Dubito beside a Gaussian process on retinopathy. It has no targets.

python -m tests.benchmarks.paper_referral [--dev] [--seeds ...] [--cache DIR]
"""

import numpy as np
import torch
from scipy.stats import bernoulli, spearmanr
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import ConstantKernel

from dubito.metrics.calibration import calibration
from dubito.metrics.findings import auroc, most_confident
from dubito.uncertainty.dhc import class_dhc, label_dhc
from dubito.uncertainty.passes import PassSummary
from tests.benchmarks import image_sets
from tests.benchmarks.gaussian_process import ArcSine, ExpectationPropagation
from tests.benchmarks.paper_images import named, summary_of
from tests.benchmarks.rivals import Part, flat, heads, parts_and_model

ONSETS = 1, 2
SHARES = 1, 0.9, 0.8, 0.7, 0.5
RANDOM_ORDERS = 200
KERNEL = ConstantKernel(10, (0.1, 1e4)) * ArcSine(1, (0.01, 100))
LOGISTIC_OVER_PROBIT = 8 / np.pi
"""The ratio of latent variances at which the two links agree."""


def aurocs(present, probabilities, *orders):
    """For each share that is kept, the mean over some ways of scoring the items as sure."""
    return {
        f"AUROC on {share:.0%}": np.mean(
            [
                auroc(present[kept], probabilities[kept])
                for kept in (most_confident(sureness, share) for sureness in orders)
            ]
        )
        for share in SHARES
    }


def of_two_classes(train, train_present, audit, seed):
    """Probabilities and DHC from Dubito's heads, taught only the Gaussian process's question."""
    two_classes = Part(train.vectors, train_present[:, None].astype(int))
    summary, probabilities = summary_of(heads(two_classes, seed)(audit))
    return probabilities[:, 1], class_dhc(summary).numpy()


def at_onset(onset, grades, train, audit, seed, rng):
    """`grades` (passes, grades, items) are Dubito's probabilities for the audit items."""
    train_present, present = (part.truth[:, 0] >= onset for part in (train, audit))
    (x, x_audit), passes = flat(train, audit), grades[:, onset:].sum(1).clamp_max(1)
    mean, sigma = passes.mean(0), passes.std(0, correction=0)
    dhc = label_dhc(mean, sigma, torch.tensor(0.5)).numpy()
    process = ExpectationPropagation(KERNEL).fit(x, train_present)
    laplace = GaussianProcessClassifier(LOGISTIC_OVER_PROBIT * process.kernel_, optimizer=None)
    models = {
        "Dubito": mean.double().numpy(),
        "EP": process.predict_proba(x_audit)[:, 1],
        "Laplace": laplace.fit(x, train_present).predict_proba(x_audit)[:, 1],
    }
    entropies = {name: bernoulli.entropy(p) for name, p in models.items()}
    orders, ours = rng.random((RANDOM_ORDERS, len(present))), models["Dubito"]
    found = named("Dubito by DHC", aurocs(present, ours, dhc))
    of_grade = class_dhc(PassSummary(grades)).numpy()
    found |= named("Dubito by the grade's DHC", aurocs(present, ours, of_grade))
    found |= named("Dubito by σ", aurocs(present, ours, -sigma.numpy()))
    two_classes = of_two_classes(train, train_present, audit, seed)
    found |= named("two classes by DHC", aurocs(present, *two_classes))
    for name, p in models.items():
        fit = calibration(np.c_[1 - p, p], present.astype(int))
        found |= named(f"{name} by entropy", aurocs(present, p, -entropies[name]))
        found |= named(f"{name} at random", aurocs(present, p, *orders))
        found |= named(name, {"ECE": fit["ece"], "NLPD": fit["nlpd"]})
    for share in SHARES:
        ahead, behind = (f"{k}: AUROC on {share:.0%}" for k in ("EP by entropy", "Dubito by DHC"))
        found[f"EP's lead on {share:.0%}"] = found[ahead] - found[behind]
    return found | {
        "share where Dubito's entropy is higher": (entropies["Dubito"] > entropies["EP"]).mean(),
        "Spearman of the entropies": spearmanr(entropies["Dubito"], entropies["EP"]).statistic,
        "the kernel's height": process.kernel_.k1.constant_value,
        "the kernel's variance": process.kernel_.k2.variance,
    }


def referral(seed, options, cache):
    (train, _, audit), model = parts_and_model("fundus-dr", seed, options, cache)
    grades = model.passes.probabilities(audit.vectors)[:, :, 0]
    found, rng = {}, np.random.default_rng(seed)
    for onset in ONSETS:
        found |= named(f"onset {onset}", at_onset(onset, grades, train, audit, seed, rng))
    return found


if __name__ == "__main__":
    image_sets.run_parts(__doc__, (referral,))
