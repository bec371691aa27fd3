"""The papers' claims about whole images. It has no targets.

python -m tests.benchmarks.paper_images [--dev] [--seeds ...] [--parts ...] [--cache DIR]
"""

import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from dubito.decisions.costs import cheapest
from dubito.decisions.thresholds import best_threshold
from dubito.metrics.calibration import calibration, relative_entropy
from dubito.metrics.findings import auroc, most_confident
from dubito.metrics.multilabel import multilabel
from dubito.metrics.referral import error_detection, kept_means
from dubito.models.classification import handcrafted
from dubito.models.segmentation.architecture import DROP_RATES
from dubito.models.segmentation.head import Head
from dubito.uncertainty.dhc import class_dhc, label_dhc
from dubito.uncertainty.passes import PassSummary
from tests.benchmarks import image_sets
from tests.benchmarks.rivals import DropoutHead, Part, flat, gaussian_process, heads, parts_of

METHODS = {
    "DropWeights": (Head, DROP_RATES[:1]),
    "DropWeights ensemble": (Head, DROP_RATES),
    "MC dropout": (DropoutHead, DROP_RATES[:1]),
    "MC dropout ensemble": (DropoutHead, DROP_RATES),
    "plain ensemble": (Head, [0] * 4),
}
KEPT = 0.72
LABEL_ACCURACY = 0.95


def named(name, figures):
    return {f"{name}: {key}": value for key, value in figures.items()}


def margin(probabilities):
    return np.diff(np.sort(probabilities)[:, -2:])[:, 0]


def referred(sureness, right):
    kept = right[most_confident(sureness, KEPT)]
    return {"accuracy on 72%": kept.mean(), "error AUROC": auroc(right, sureness)}


def summary_of(passes):
    summary = PassSummary(passes[:, :, 0])
    return summary, summary.mean.T.double().numpy()


def matthews_thresholds(probabilities, part):
    columns = zip(probabilities.T, part.truth.T == 1, strict=True)
    return np.array([best_threshold(*column) or 0.5 for column in columns])


def methods(seed, options, cache):
    found = {}
    for name in ("chest-xray", "fundus-dr"):
        train, _, audit = parts_of(name, seed, options, cache)
        if name == "fundus-dr":
            train, audit = (Part(p.vectors, (p.truth >= 2).astype(int)) for p in (train, audit))
        truth, probabilities = audit.truth[:, 0], gaussian_process(train, audit)
        each = {"Gaussian process": (probabilities, margin(probabilities))}
        for method, how in METHODS.items():
            summary, probabilities = summary_of(heads(train, seed, *how)(audit))
            each[method] = probabilities, class_dhc(summary).numpy()
        for method, (probabilities, sureness) in each.items():
            right, fit = probabilities.argmax(1) == truth, calibration(probabilities, truth)
            figures = {"accuracy": right.mean(), **referred(sureness, right)}
            if name == "fundus-dr":
                parts = {"AUROC": slice(None), "AUROC on 72%": most_confident(sureness, KEPT)}
                figures = {n: auroc(truth[k] == 1, probabilities[k, 1]) for n, k in parts.items()}
            found |= named(f"{name}, {method}", figures | {"ECE": fit["ece"], "NLPD": fit["nlpd"]})
    return found


def scores(seed, options, cache):
    found = {}
    for name in ("chest-xray", "brain-mri"):
        train, _, audit = parts_of(name, seed, options, cache)
        summary, probabilities = summary_of(heads(train, seed)(audit))
        right = probabilities.argmax(1) == audit.truth[:, 0]
        for score, sureness in {
            "DHC": class_dhc(summary),
            "margin": margin(probabilities),
            "entropy": -summary.entropy,
            "entropy, jackknifed": -summary.jackknifed_entropy,
            "deviation": -summary.epistemic.sqrt().mean(0),
            "information": -summary.information,
            "information, jackknifed": -summary.corrected_information,
        }.items():
            found |= named(f"{name}, {score}", referred(np.asarray(sureness), right))
    return found


def training(seed, options, cache):
    """Missing viral pneumonia, the last class, costs 5."""
    train, _, audit = parts_of("chest-xray", seed, options, cache)
    costs, truth, found = (1 - np.eye(4)) * [[1], [1], [1], [5]], audit.truth[:, 0], {}
    for kind in ("plain", "weighted", "loss-calibrated"):
        summary, probabilities = summary_of(heads(train, seed, aim=(kind, costs))(audit))
        likeliest, fit = probabilities.argmax(1), calibration(probabilities, truth)
        right, decided = likeliest == truth, cheapest(probabilities, costs)
        figures = {
            "accuracy": right.mean(),
            "viral found": right[truth == 3].mean(),
            "cost of the likeliest": costs[truth, likeliest].mean(),
            "cost of the cheapest": costs[truth, decided].mean(),
            "ECE": fit["ece"],
            "UCE": fit["uce"],
            "AURC": error_detection(class_dhc(summary).numpy(), right, 0)["aurc"],
        }
        found |= named(kind, figures)
    return found


def thresholds(seed, options, cache):
    """The imbalanced set keeps all of one class, a third of the next and a tenth of the last."""
    rows, found = image_sets.rows_of("brain-mri"), {}
    every = dict(zip(sorted({row["label"] for row in rows}), (1, 3, 10), strict=True))
    fewer = [r for k, n in every.items() for r in [r for r in rows if r["label"] == k][::n]]
    for name, some in {"balanced": rows, "imbalanced": fewer}.items():
        train, _, audit = parts_of("brain-mri", seed, options, cache, some)
        _, probabilities = summary_of(heads(train, seed)(audit))
        right = probabilities.argmax(1) == audit.truth[:, 0]
        found[f"{name}: accuracy"] = right.mean()
        for most in (0.1, 0.3, 0.5, 0.7, 0.9):
            figures = error_detection(-relative_entropy(probabilities), right, -most)
            found |= named(f"{name}, {most}", {k: figures[k] for k in list(figures)[:3]})
    return found


def features(seed, options, cache):
    train, tune, audit = parts_of("fundus-multilabel", seed, options, cache)
    last, each = train.vectors.shape[2] - handcrafted.SIZE, {}
    kinds = {"hand-crafted": slice(last, None), "CNN": slice(last), "hybrid": slice(None)}
    for name, columns in kinds.items():
        model = heads(train, seed, columns=columns)
        passes = [model(part)[:, 1] for part in (tune, audit)]
        each[name] = [p.mean(0).T.numpy() for p in passes]
    x, *others = flat(train, tune, audit)
    for name, model in {
        "nearest neighbours": KNeighborsClassifier(15, weights="distance"),
        "forest": RandomForestClassifier(300, random_state=seed),
    }.items():
        model.fit(x, train.truth)
        each[name] = [np.array(model.predict_proba(other))[..., 1].T for other in others]
    svm = OneVsRestClassifier(SVC()).fit(x, train.truth)
    each["SVM"] = [1 / (1 + np.exp(-svm.decision_function(other))) for other in others]
    found, limits = {}, {}
    for name, (tuned, p) in each.items():
        limits[name] = matthews_thresholds(tuned, tune)
        figures = multilabel(audit.truth, (p > limits[name]).astype(int), p)
        found |= named(name, figures | {"mAP": average_precision_score(audit.truth, p)})
    return found | cut_offs(passes, limits["hybrid"], tune, audit)


def cut_offs(passes, limits, *parts):
    """For each finding, the lowest DHC above which the tune split is 95% right."""
    limits, found = torch.tensor(limits).float()[:, None], {}
    dhcs = [label_dhc(p.mean(0), p.std(0, correction=0), limits).numpy() for p in passes]
    rights = [
        (p.mean(0) > limits).numpy() == part.truth.T for p, part in zip(passes, parts, strict=True)
    ]
    for k, name in enumerate(list(image_sets.rows_of("fundus-multilabel")[0])[2:]):
        good = kept_means(dhcs[0][k], rights[0][k]) >= LABEL_ACCURACY
        cut_off = np.sort(dhcs[0][k])[::-1][good].min(initial=1)
        kept = dhcs[1][k] >= cut_off
        figures = {"cut-off": cut_off, "referred": 1 - kept.mean(), "right": rights[1][k].mean()}
        rest = {"right of the rest": rights[1][k][kept].mean() if kept.any() else None}
        found |= named(name, figures | rest)
    return found


if __name__ == "__main__":
    image_sets.run_parts(__doc__, (methods, scores, training, thresholds, features))
