"""The thesis's Table 5.2: binary relevance and chains beside Dubito. It has no targets.

python -m tests.benchmarks.paper_findings [--dev] [--seeds ...] [--cache DIR]
"""

import numpy as np
from sklearn import metrics
from sklearn.decomposition import PCA

from dubito.models.segmentation.architecture import DROP_RATES
from tests.benchmarks import image_sets, label_chains
from tests.benchmarks.paper_images import matthews_thresholds, named
from tests.benchmarks.rivals import DropoutHead, flat, heads, parts_and_model

STRENGTHS = 0.0005, 0.0015, 0.005, 0.015, 0.05
"""The regressions' C."""


def regression_features(train, tune, audit):
    """Scaled by the root of the C that gives binary relevance its best log loss on the tune split.

    That is the same as setting C, but leaves a chain's earlier answers almost free of the penalty.
    The PCA keeps every direction of the train items, so it only makes the fits quicker.
    """
    features = flat(train, tune, audit)
    rotation = PCA(svd_solver="full").fit(features[0])
    features = [rotation.transform(x) for x in features]

    def tune_loss(strength):
        x, x_tune, _ = (x * strength**0.5 for x in features)
        predicted = label_chains.binary_relevance(x, train.truth).predict_proba(x_tune)
        return metrics.log_loss(tune.truth.ravel(), predicted.ravel())

    strength = min(STRENGTHS, key=tune_loss)
    return strength, [x * strength**0.5 for x in features]


def figures_of(truth, decided, probabilities):
    """Over items, as the thesis's are. Saying no finding where there is none scores 1."""
    return {
        "Hamming loss": metrics.hamming_loss(truth, decided),
        "rank loss": metrics.label_ranking_loss(truth, probabilities),
        "F1": metrics.f1_score(truth, decided, average="samples", zero_division=1),
        "accuracy": metrics.jaccard_score(truth, decided, average="samples", zero_division=1),
    }


def findings(seed, options, cache):
    (train, tune, audit), model = parts_and_model("fundus-multilabel", seed, options, cache)
    strength, (x, *others) = regression_features(train, tune, audit)
    separate = label_chains.binary_relevance(x, train.truth)
    chain = label_chains.classifier_chain(x, train.truth, seed)
    joints = [label_chains.joint_probabilities(chain, other) for other in others]
    dropout = heads(train, seed, DropoutHead, DROP_RATES)
    each = {
        "BR": [separate.predict_proba(other) for other in others],
        "CC": [chain.predict_proba(other) for other in others],
        "PCC": [joint @ sets for sets, joint in joints],
        "MC dropout": [dropout(part)[:, 1].mean(0).T.numpy() for part in (tune, audit)],
        "Dubito": [
            model.passes.probabilities(part.vectors)[:, 1].mean(0).T.numpy()
            for part in (tune, audit)
        ],
    }
    found = {"1,000 × C": 1000 * strength}
    for name, (tuned, p) in each.items():
        limits = model.decider.thresholds if name == "Dubito" else matthews_thresholds(tuned, tune)
        found |= named(f"{name}, Matthews", figures_of(audit.truth, p > limits, p))
        found |= named(f"{name}, 0.5", figures_of(audit.truth, p > 0.5, p))
    sets, joint = joints[1]
    likeliest = figures_of(audit.truth, sets[joint.argmax(1)], joint @ sets)
    nothing = np.zeros_like(audit.truth)
    found |= named("PCC, likeliest set", likeliest)
    found |= named("no finding", figures_of(audit.truth, nothing, nothing))
    for measure in likeliest:
        ours, theirs = (found[f"{name}, Matthews: {measure}"] for name in ("Dubito", "BR"))
        found[f"Dubito minus BR: {measure}"] = ours - theirs
    return found


if __name__ == "__main__":
    image_sets.run_parts(__doc__, (findings,))
