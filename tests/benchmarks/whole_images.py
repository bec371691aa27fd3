"""HBNet on four sets of whole images, beside logistic regression, and what costs change.

python -m tests.benchmarks.whole_images [--dev] [--seeds ...] [--sets ...] [--cache DIR]
"""

import argparse
import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dubito.editing.findings import truth_table
from dubito.evaluation.image_metrics import evaluate
from dubito.exchange.cost_table import parsed_rule
from dubito.learning.tasks.whole_image.coverage import stored_embeddings
from dubito.learning.tasks.whole_image.decider import cost_matrices
from dubito.learning.tasks.whole_image.options import change_options, with_costs
from dubito.models.classification import handcrafted
from dubito.study.options import Training
from dubito.study.vocabulary import Split
from tests.benchmarks import image_sets
from tests.benchmarks.harness import Measure, report

TARGETS = {
    "chest-xray": {"accuracy": 0.82, "accuracy on the surest 72%": 0.89},
    "fundus-multilabel": {"mean AUROC": 0.83, "mAP": 0.58},
    "fundus-dr": {"AUROC": 0.79},
    "brain-mri": {"accuracy": 0.89},
}
ONSET = 2
# The usual 512 features, and all that HBNet takes from the backbone. Each has the strength that
# did best on the development splits.
BASELINES = {"last map": (slice(512), 0.01), "all maps": (slice(-handcrafted.SIZE), 0.005)}


def figures_of(result):
    if result.auroc_or_worse:
        by_share = {r.kept: r.value for r in [*result.auroc_or_worse.values()][ONSET - 1]}
        return {"AUROC": by_share.pop(1)} | {
            f"AUROC on the surest {k:.0%}": v for k, v in by_share.items()
        }
    if isinstance(result.confusion, dict):
        return {"mean AUROC": result.auroc, "mAP": result.mean_average_precision}
    surest = next(r.value for r in result.accuracy_under_referral if r.kept == 0.72)
    return {"accuracy": result.accuracy, "accuracy on the surest 72%": surest}


def regression(study, columns, strength):
    def arrays(split):
        labels, ids = study.labels.in_force(split), [c.id for c in study.classes]
        looks = stored_embeddings(study, [label.item_id for label in labels])
        table = truth_table([k.findings for k in labels], ids, study.settings.exclusive)
        return np.array([looks[label.item_id][columns] for label in labels], float), table

    def probabilities(target):
        model = make_pipeline(StandardScaler(), LogisticRegression(C=strength, max_iter=500))
        return model.fit(x, target).predict_proba(x_audit)

    (x, y), (x_audit, y_audit) = arrays(Split.TRAIN), arrays(Split.AUDIT)
    if not study.settings.exclusive:
        p = np.stack([probabilities(column)[:, 1] for column in y.T], 1)
        return {"mean AUROC": roc_auc_score(y_audit, p), "mAP": average_precision_score(y_audit, p)}
    p, truth = probabilities(y.argmax(1)), y_audit.argmax(1)
    if study.options.get().ordered:
        return {"AUROC": roc_auc_score(truth >= ONSET, p[:, ONSET:].sum(1))}
    right, surest = p.argmax(1) == truth, np.diff(np.sort(p)[:, -2:])[:, 0].argsort()[::-1]
    kept = right[surest[: round(0.72 * len(right))]]
    return {"accuracy": right.mean(), "accuracy on the surest 72%": kept.mean()}


def with_viral_priced(study, plain):
    """The mean cost of an item when missing viral pneumonia costs 5, and each other mistake 1."""
    options = with_costs(study.options.get(), parsed_rule("viral=5", True, study.classes, True))
    (costs,) = cost_matrices(options.costs, [c.id for c in study.classes], True)
    found = {"cost, likeliest class": (np.array(plain.confusion) * costs).sum() / plain.n}
    for training in Training:
        if change_options(study, replace(options, training=training)):
            image_sets.learn(study)
        found[f"cost, {training} training"] = evaluate(study).expected_cost
    found["cost saved"] = found["cost, likeliest class"] - found["cost, plain training"]
    return found


def measure(name, options, cache):
    print(name, flush=True)
    found = defaultdict(list)
    for seed in options.seeds:
        with image_sets.labelled_study(name, seed, options.dev, cache) as study:
            image_sets.learn(study)
            ours = figures_of(result := evaluate(study))
            for baseline, how in BASELINES.items():
                for key, value in regression(study, *how).items():
                    ours |= {f"{key}, LR on {baseline}": value}
                    ours |= {f"{key} over LR on {baseline}": ours[key] - value}
            if name == "chest-xray":
                ours |= with_viral_priced(study, result)
        for key, value in ours.items():
            found[key].append(value)
    least = TARGETS[name] | {key: -0.01 for key in found if " over LR" in key} | {"cost saved": 0}
    if name == "fundus-dr":
        least |= {key: np.mean(found["AUROC"]) for key in found if "surest" in key}
    return [Measure(k, v, least.get(k, -np.inf)) for k, v in found.items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    image_sets.add_options(parser)
    parser.add_argument("--sets", nargs="+", default=image_sets.NAMES)
    options = parser.parse_args()
    with image_sets.cache_folder(options) as cache:
        return max([report(measure(name, options, cache)) for name in options.sets])


if __name__ == "__main__":
    sys.exit(main())
