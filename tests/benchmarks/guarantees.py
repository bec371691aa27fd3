"""How much review a guarantee spares, and how often it is broken.

python -m tests.benchmarks.guarantees [--dev] [--seeds ...] [--parts ...] [--cache DIR]
"""

import numpy as np

from dubito.decisions.guarantee import cut_offs, last_to_pass
from dubito.evaluation.audit_results import of_images
from dubito.evaluation.guarantees import RISK
from tests.benchmarks import image_sets

CHECKS, ERROR, RESAMPLINGS = 300, 0.1, 1000
TUNE_SHARE = 1 / 8
LEAST = {"median share needing no review": 0.45}
MOST = {f"guarantees broken, at {error}% error": RISK for error in (5, 10, 15)}


def resampled(wrong, unfamiliar, error, rng):
    """`wrong` is in order of DHC. Each draw of checks plays the app's rule, and the plain one."""
    count, broken, plainly_broken, spared = len(wrong), [], [], []
    sizes, wrong_above = cut_offs(count, CHECKS, error, RISK), wrong.cumsum()
    for _ in range(RESAMPLINGS):
        places = np.sort(rng.choice(count, CHECKS, replace=False))
        passed, _ = last_to_pass(places, wrong[places], sizes, error, RISK)
        missed = passed and wrong_above[passed.items - 1] - passed.errors
        broken.append(bool(passed) and missed > error * passed.unchecked)
        spared.append(passed.unchecked / (count + unfamiliar - CHECKS) if passed else 0)
        # The plain cut-off is the loosest at which the checks themselves are within the limit.
        errors = wrong[places].cumsum()
        last = np.flatnonzero(errors <= error * np.arange(1, CHECKS + 1)).max(initial=0)
        plainly_broken.append(
            wrong_above[places[last]] - errors[last] > error * (places[last] - last)
        )
    found = {
        f"guarantees broken, at {error:.0%} error": np.mean(broken),
        f"plain cut-offs broken, at {error:.0%} error": np.mean(plainly_broken),
    }
    return found | ({"median share needing no review": np.median(spared)} if error == ERROR else {})


def guaranteed(seed, options, cache):
    """The model learns from 40% of the patients, and the others' images are the unreviewed."""
    how = {"tune_share": TUNE_SHARE, "held_out": 0.6}
    with image_sets.labelled_study(
        "chest-xray", seed + 100 * options.dev, False, cache, **how
    ) as study:
        image_sets.learn(study)
        evidence = of_images(study)
    familiar = np.array([not p.score.unfamiliar for p in evidence.predictions])
    wrong = ~evidence.right[familiar][np.argsort(-evidence.dhc[familiar], kind="stable")]
    rng = np.random.default_rng(seed)
    found = {"unreviewed items": len(familiar), "of them wrong": wrong.mean()}
    for error in (0.05, ERROR, 0.15):
        found |= resampled(wrong, (~familiar).sum(), error, rng)
    return found


if __name__ == "__main__":
    image_sets.run_parts(__doc__, [guaranteed], LEAST, MOST)
